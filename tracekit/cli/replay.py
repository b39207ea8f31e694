"""The `replay` command."""

from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option

from tracekit.cli import completion, console, options

if TYPE_CHECKING:
    from tracekit.project.project import Project


def replay(
    project: "Project",
    command: Annotated[list[str], Argument(metavar="-- CMD...", show_default=False)],
    recording: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="The recording to replay. [default: the latest with the scenario]",
            autocompletion=completion.RECORDINGS,
        ),
    ] = None,
    scenario: Annotated[
        str | None,
        Option(
            metavar="NAME", help="Start CMD once for each trial of this scenario.", autocompletion=completion.SCENARIOS
        ),
    ] = None,
    trial: Annotated[int | None, Option(min=1, metavar="N", help="Only this trial.")] = None,
    on_miss: Annotated[
        Literal["fail", "record"], Option(help="Fail, or go live from the first difference and store a new run.")
    ] = "fail",
    pace: Annotated[bool, Option("--pace", help="Answer at the recorded pace, not at once.")] = False,
    mask_path: options.MaskPathOption = None,
    mask_pattern: options.MaskPatternOption = None,
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="Keep the replay as a new recording, and grade it.")
    ] = None,
    workspace: options.WorkspaceOption = None,
    verifier: options.VerifierOption = None,
    jobs: options.JobsOption = 1,
    timeout: options.TimeoutOption = None,
    upstream: options.UpstreamOption = None,
    intercept: options.InterceptOption = False,
) -> None:
    """Run a command against stored responses, with no key and no upstream.

    \b
    Example:
      tracekit replay --scenario refund -- python agent.py
    """
    from tracekit.record.log import make_stderr_never_fail
    from tracekit.record.output import print_verifications
    from tracekit.replay.output import MissPrinter, print_replay
    from tracekit.replay.replaying import ReplayOptions, replay_command

    make_stderr_never_fail()
    replay_options = ReplayOptions(
        on_miss=on_miss,
        paced=pace,
        mask_paths=mask_path or (),
        mask_patterns=mask_pattern or (),
        upstreams=options.upstreams(upstream),
        intercept=intercept,
    )
    summary = replay_command(
        project,
        command,
        replay_options,
        on_miss=MissPrinter(console.err(), goes_live=replay_options.goes_live),
        recording=recording,
        scenario=scenario,
        trial=trial,
        keep_as=name,
        jobs=jobs,
        timeout=timeout,
        workspace=workspace,
        verifier=verifier,
    )
    print_verifications(console.err(), summary.verifications)
    print_replay(console.err(), summary)
    raise Exit(summary.exit_status)
