"""The `fork` command."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from tracekit.cli import console, options
from tracekit.core.errors import TracekitError

if TYPE_CHECKING:
    from tracekit.project.project import Project


def fork(
    project: "Project",
    run: options.RunArgument,
    command: Annotated[
        list[str] | None, Argument(metavar="[-- CMD...]", help="The agent's command, to run it for real.")
    ] = None,
    round_number: Annotated[
        int | None,
        Option("--round", metavar="N", help="The first round to go live. [default: the first a failed check cites]"),
    ] = None,
    model: Annotated[
        str | None, Option(metavar="PROVIDER/MODEL", help="The model to continue with. [default: the run's own]")
    ] = None,
    # Typer has no annotation for a repeated pair.
    replace: Annotated[
        list[Any] | None,
        Option(
            click_type=(str, str),
            metavar="OLD NEW",
            help="Replace text in the system prompt and the tools' descriptions. Repeatable.",
        ),
    ] = None,
    repeat: options.RepeatOption = 1,
    jobs: options.JobsOption = 1,
    name: options.NameOption = None,
    dry_run: options.DryRunOption = False,
    timeout: options.TimeoutOption = None,
    max_cost: options.MaxCostOption = None,
    upstream: options.UpstreamOption = None,
    mask_path: options.MaskPathOption = None,
    mask_pattern: options.MaskPatternOption = None,
    workspace: options.WorkspaceOption = None,
    verifier: options.VerifierOption = None,
    intercept: options.InterceptOption = False,
    format: options.TextOrJson = "text",
) -> None:
    """Keep a run's first rounds, and go live from there with another model or prompt.

    With no command, tool results come from the scenario's stored runs. With one, the agent runs for real.

    \b
    Examples:
      tracekit fork 3fa85f64 --model anthropic/claude-sonnet-4-5 --repeat 3
      tracekit fork 3fa85f64 --round 4 --replace "Be brief." "Check the order first."
      tracekit fork 3fa85f64 -- python agent.py
    """
    from tracekit.forking import output
    from tracekit.forking.command.launching import CommandForks
    from tracekit.forking.plan import plan_fork
    from tracekit.forking.request import request_to_resend
    from tracekit.forking.resending import fork_without_command

    plan = plan_fork(project, run, round_number=round_number, model=model, replacements=replace or ())
    if command:
        forks = CommandForks(
            project,
            plan,
            command,
            mask_paths=mask_path or (),
            mask_patterns=mask_pattern or (),
            workspace=workspace,
            verifier=verifier,
        )
        make_forks = partial(forks.run, intercept=intercept)
    elif mask_path or mask_pattern or workspace or verifier or intercept:
        raise TracekitError("masks, --workspace, --verifier and --intercept are for a fork with a command: -- CMD")
    else:
        make_forks = partial(fork_without_command, project, plan, request_to_resend(plan, project))
    if dry_run:
        if format == "json":
            console.print_json(output.plan_json(plan, repeat))
        else:
            output.print_plan(console.out(), plan, repeat)
        return

    output.print_heading(console.err(), plan)
    summary = make_forks(
        name=name, repeat=repeat, jobs=jobs, timeout=timeout, max_cost=max_cost, upstreams=options.upstreams(upstream)
    )

    report = output.ForkReport.of(plan, summary.recording)
    if format == "json":
        console.print_json(output.report_json(report))
    else:
        output.print_report(console.out(), report)
    if not command and any(fork.round and fork.transcript.run.incomplete for fork in report.forks):
        console.err().line("To have the agent itself go on, with its real tools, add its command after `--`.")
    if summary.not_started:
        reason = summary.cap_reason or "it was interrupted"
        console.err().line((f"Stopped with {summary.not_started:,} of {repeat:,} not started: {reason}", "unknown"))
    raise Exit(summary.exit_status)
