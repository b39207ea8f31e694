"""Finding the code that a grader's `function` names."""

from pathlib import Path
from typing import NamedTuple

from tracekit.core.errors import TracekitError
from tracekit.core.text import did_you_mean


class UncallableFunction(TracekitError):
    """A grader's `function` can't be found or imported, or doesn't take its `arguments`."""


class Target(NamedTuple):
    """A function, and what a worker imports to get it."""

    source: str  # the absolute path of a file, or the name of a module
    name: str  # it may have dots, as in `bot.answer`


def find_target(function: str, *, grader_folder: Path, root: Path) -> Target:
    """Resolve `file.py:name` or `module:name`. Raises UncallableFunction if there is no such file."""
    source, _, name = function.rpartition(":")
    is_module = not source.endswith(".py") and all(part.isidentifier() for part in source.split("."))
    if is_module:
        return Target(source, name)

    grader_folder = grader_folder.absolute()
    candidates = [folder / source for folder in (grader_folder, root.absolute(), grader_folder.parent)]
    for path in candidates:
        if path.is_file():
            return Target(str(path.resolve()), name)
    neighbours = {other.name for path in candidates for other in path.parent.glob("*.py")}
    hint = did_you_mean(Path(source).name, neighbours) if neighbours else ""
    raise UncallableFunction(
        f"can't call {function}: there is no file {source} beside its grader or in the project's folder{hint}"
    )
