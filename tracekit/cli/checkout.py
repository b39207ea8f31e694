"""The `checkout` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from tracekit.cli import console, options
from tracekit.core.text import plural
from tracekit.core.verdicts import INCONCLUSIVE

if TYPE_CHECKING:
    from tracekit.project.project import Project


def checkout(
    project: "Project",
    run: options.RunArgument,
    folder: Annotated[Path, Argument(metavar="DIR", help="A new or empty folder.", show_default=False)],
    workspace: Annotated[
        Path | None, Option(metavar="DIR", help="The workspace as the run began with it, if it has changed since.")
    ] = None,
) -> None:
    """Rebuild the files that a run left in its workspace.

    It exits with 3 if some are missing, since the diff was over a limit.

    \b
    Example:
      tracekit checkout 3fa8 /tmp/trial
    """
    from tracekit.upkeep.checkout import check_out

    transcript = project.catalog.find(run)
    diff = check_out(project, transcript, folder, workspace)
    console.err().line(f"Rebuilt {transcript.run.title} in {folder}, with {plural(len(diff.files), 'changed file')}")
    if diff.redaction:
        console.warn(diff.redaction)
    for lack in diff.lacks:
        console.warn(lack)
    if diff.lacks:
        raise Exit(INCONCLUSIVE)
