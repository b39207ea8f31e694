"""Adding a tag to runs, and removing it."""

from collections.abc import Sequence

from tracekit.core.run import Run
from tracekit.core.text import printable
from tracekit.project.project import Project
from tracekit.store.tags import TagChange, check_tag_name, read_tags, write_tags


def tag_runs(project: Project, runs: Sequence[Run], name: str, note: str = "") -> None:
    """Give runs a tag. A run that has it already keeps its note, unless there is a new one."""
    check_tag_name(name)
    secrets = project.secrets()
    name = secrets.text(name)
    note = secrets.text(printable(note))
    write_tags(project.store, [TagChange(run.id, name, note) for run in runs])


def untag_runs(project: Project, runs: Sequence[Run], name: str) -> list[Run]:
    """Take a tag from runs, and return the ones that had it."""
    tags = read_tags(project.store)
    tagged = [run for run in runs if name in tags.get(run.id, ())]
    write_tags(project.store, [TagChange(run.id, name, removed=True) for run in tagged])
    return tagged
