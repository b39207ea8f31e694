"""Opening a file at a line in the user's editor."""

import os
import shlex
import subprocess
from pathlib import Path

from tracekit.core.errors import TracekitError

# The rest take `+LINE FILE`, as vi does.
_FILE_COLON_LINE = {"subl": [], "zed": [], "hx": [], "code": ["--goto"], "codium": ["--goto"], "cursor": ["--goto"]}


def editor_command(path: str, line: int) -> list[str]:
    words = shlex.split(os.environ.get("EDITOR", "").strip() or os.environ.get("VISUAL", "").strip() or "vi")
    path = os.path.abspath(path)
    if (flags := _FILE_COLON_LINE.get(Path(words[0]).stem)) is not None:
        return [*words, *flags, f"{path}:{line}"]
    return [*words, f"+{line}", path]


def edit(path: str, line: int) -> TracekitError | None:
    """The error is returned: one that is raised while an app is suspended leaves it so."""
    try:
        status = subprocess.call(editor_command(path, line))
    except (OSError, ValueError) as error:
        return TracekitError(f"can't start the editor: {error}; set $EDITOR")
    return TracekitError(f"the editor exited with {status}") if status else None
