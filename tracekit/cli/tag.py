"""The `tag` command."""

from typing import TYPE_CHECKING, Annotated

from msgspec.structs import replace
from typer import Argument, Option

from tracekit.cli import console, options
from tracekit.core.errors import TracekitError
from tracekit.core.text import plural

if TYPE_CHECKING:
    from tracekit.project.project import Project
    from tracekit.project.selection import Selection


def tag(
    project: "Project",
    selection: "Selection",
    name: Annotated[str, Argument(metavar="TAG", help="One word, such as fixture-bug.")],
    runs: options.RunsArgument = None,
    note: Annotated[str | None, Option(metavar="TEXT", help="Why. It replaces the tag's earlier note.")] = None,
    remove: Annotated[bool, Option("--remove", help="Take the tag away. With no RUN or filter, from all.")] = False,
) -> None:
    """Tag runs, or all that some filters choose. A tag changes no verdict.

    \b
    Examples:
      tracekit tag fixture-bug 3fa8 91c2 --note "the order A17 is missing"
      tracekit tag fixture-bug --check confirms
      tracekit list --tag fixture-bug
    """
    from tracekit.upkeep.tagging import tag_runs, untag_runs

    if remove and note is not None:
        raise TracekitError("--note doesn't go with --remove")
    if not (runs or selection.has_filters or remove):
        raise TracekitError(
            f"say which runs get the tag {name!r}: give their ids after it, or a filter such as --check"
        )
    project.require_store()
    selected = project.select_or_warn(replace(selection, ids=tuple(runs or ())))
    if remove:
        untagged = untag_runs(project, selected, name)
        console.err().line(f"Took the tag {name} from {plural(len(untagged), 'run')}")
    else:
        tag_runs(project, selected, name, note or "")
        console.err().line(f"Tagged {plural(len(selected), 'run')} as {name}")
