"""Opening a file at a line in the user's editor."""

import os
import shlex
import subprocess
from pathlib import Path

from tracekit.core.errors import TracekitError

# The editors that take `FILE:LINE`, with the flags that must come before it. The rest take `+LINE FILE`, as vi does.
_FILE_COLON_LINE = {"subl": [], "zed": [], "hx": [], "code": ["--goto"], "codium": ["--goto"], "cursor": ["--goto"]}


def editor_command(path: str, line: int) -> list[str]:
    editor = os.environ.get("EDITOR", "").strip() or os.environ.get("VISUAL", "").strip() or "vi"
    words = shlex.split(editor)
    path = os.path.abspath(path)
    flags = _FILE_COLON_LINE.get(Path(words[0]).stem)
    if flags is None:
        return [*words, f"+{line}", path]
    return [*words, *flags, f"{path}:{line}"]


def edit(path: str, line: int) -> TracekitError | None:
    """Run the editor and wait for it. An error is returned, since raising one would leave the app suspended."""
    try:
        status = subprocess.call(editor_command(path, line))
    except (OSError, ValueError) as error:
        return TracekitError(f"can't start the editor: {error}; set $EDITOR")
    return TracekitError(f"the editor exited with {status}") if status else None
