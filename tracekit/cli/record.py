"""The `record` command."""

import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from tracekit.cli import completion, console, options
from tracekit.core.errors import TracekitError

if TYPE_CHECKING:
    from tracekit.project.project import Project


def record(
    project: "Project",
    command: Annotated[list[str] | None, Argument(metavar="[-- CMD...]", show_default=False)] = None,
    scenario: Annotated[
        str | None,
        Option(
            metavar="NAME", help="Make each start of CMD one run of this scenario.", autocompletion=completion.SCENARIOS
        ),
    ] = None,
    repeat: options.RepeatOption = 1,
    jobs: options.JobsOption = 1,
    timeout: options.TimeoutOption = None,
    name: options.NameOption = None,
    workspace: options.WorkspaceOption = None,
    verifier: options.VerifierOption = None,
    upstream: options.UpstreamOption = None,
    intercept: options.InterceptOption = False,
    listen: Annotated[
        str | None, Option(metavar="HOST:PORT", help="Where to listen. [default: a free port on 127.0.0.1]")
    ] = None,
    advertise: Annotated[
        str | None, Option(metavar="HOST", help="The name by which clients reach this machine.")
    ] = None,
    token: Annotated[
        str | None, Option(metavar="TEXT", help="The secret in the proxy's URL. [default: $TRACEKIT_TOKEN, or random]")
    ] = None,
    env_file: Annotated[
        Path | None, Option(metavar="FILE", dir_okay=False, help="Write the variables here, as NAME=VALUE lines.")
    ] = None,
    idle: Annotated[
        float, Option(min=0.01, metavar="SEC", help="With no CMD, end a run after this long with no request.")
    ] = 300,
) -> None:
    """Run a command behind the recording proxy.

    With no command, stay up and print the variables that clients need. Otherwise it exits as the
    command did, and shows the verdicts of any graders that match.

    \b
    Example:
      tracekit record --scenario refund --repeat 3 -- python agent.py
    """
    from tracekit.project.workspaces import setup_from_options
    from tracekit.record.log import make_stderr_never_fail
    from tracekit.record.output import TrialPrinter, print_recording
    from tracekit.record.recording import Access, record_command, record_standing

    make_stderr_never_fail()
    access = Access(
        intercept=intercept,
        listen=listen,
        advertise=advertise,
        token=token or os.environ.get("TRACEKIT_TOKEN"),
        env_file=env_file,
    )
    listens_everywhere = (listen or "").startswith(("0.0.0.0:", "[::]:"))
    if listens_everywhere and not command and not advertise:
        console.warn("the variables name this machine's loopback address; for other machines, add --advertise HOST")
    upstreams = options.upstreams(upstream)
    if command:
        summary = record_command(
            project,
            command,
            name=name,
            scenario=scenario,
            repeat=repeat,
            jobs=jobs,
            timeout=timeout,
            upstreams=upstreams,
            access=access,
            on_finish=TrialPrinter(console.err(), repeat) if repeat > 1 else None,
            setup=setup_from_options(project, workspace, verifier),
        )
    elif workspace or verifier:
        raise TracekitError("--workspace and --verifier need a command, as in `tracekit record --workspace DIR -- CMD`")
    elif repeat != 1 or jobs != 1 or timeout is not None:
        raise TracekitError("--repeat, --jobs and --timeout need a command, as in `tracekit record --repeat 3 -- CMD`")
    else:
        summary = record_standing(
            project, _announce, name=name, scenario=scenario, idle_seconds=idle, upstreams=upstreams, access=access
        )
    print_recording(console.err(), summary)
    raise Exit(summary.exit_status)


def _announce(variables: dict[str, str]) -> None:
    print("\n".join(f"export {name}={shlex.quote(value)}" for name, value in variables.items()), flush=True)
    console.err().line("Recording. Export these where your agent runs, and press Ctrl-C to stop.")
