"""What the baseline's process is asked, and what it answers."""

from msgspec import Struct

from tracekit.grading.state import State
from tracekit.project.selection import Selection


class Place(Struct, kw_only=True):
    """Where a baseline is. Paths are absolute, or relative to `folder`."""

    folder: str  # the working folder
    store: str | None = None  # None leaves it to the baseline's own settings
    graders: str | None = None
    # Today's tree, and the one that stands for it. They are None where only the graders differ.
    todays_root: str | None = None
    root: str | None = None
    changed_files: list[str] = []  # today's files that the baseline doesn't have in the same version
    # Whether it takes today's runs if it has none. It doesn't if they were added to git since.
    may_borrow_runs: bool = True
    missing_files: list[str] = []  # those that it should have, but that couldn't be checked out


class Request(Struct, kw_only=True):
    place: Place
    selection: Selection
    judge: str | None
    cluster: str | None
    no_cache: bool
    todays_store: str
    todays_cache: str
    todays_runs: list[str]  # the ids of the runs whose flips are wanted
    module_path: list[str]


class Answer(Struct):
    state: State | None = None
    error: str | None = None
