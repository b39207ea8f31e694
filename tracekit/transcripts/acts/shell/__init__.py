"""This package finds the acts of a shell command: what it runs, and the files that it reads and edits.

`syntax` parses the text, `walk` goes through it as a shell would, and `programs` knows what each program does. Nothing
is run, and no file is opened. Importing it loads tree-sitter, so that waits until a run has a shell call.

A `folder` is where a command starts: absolute, relative to the working folder, or None if it isn't known.
"""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from tracekit.core.acts import UNKNOWN_COMMAND, Act
from tracekit.transcripts.acts.shell.limits import UnreadableError
from tracekit.transcripts.acts.shell.programs.command import Command
from tracekit.transcripts.acts.shell.walk import Walk


def follow_script(text: str, folder: str | None, repository: str | None = None) -> tuple[list[Act], str | None]:
    """Return the acts of a command that is written for a shell, and the folder that it leaves the shell in.

    `repository` is the folder that git is taken to name as the top of its work tree.
    """
    return _follow(Walk(folder, repository), lambda walk: walk.text(text))


def acts_of_words(argv: Sequence[str], folder: str | None) -> list[Act]:
    """Return the acts of a program that is started with these arguments, and with no shell to read them."""
    if not argv:
        return []
    acts, _ = _follow(Walk(folder), lambda walk: walk.command(Command(list(argv), folder)))
    return acts


def _follow(walk: Walk, start: Callable[[Walk], object]) -> tuple[list[Act], str | None]:
    try:
        start(walk)
        walk.run_exit_traps()
    except UnreadableError:
        return [replace(act, status="hidden") for act in (*walk.acts, *UNKNOWN_COMMAND)], None
    return walk.acts, walk.state.folder
