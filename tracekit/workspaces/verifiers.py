"""Telling whether a kept result is that of today's verifier.

A verifier is its command, together with its *inputs*: the files and folders that the command names outside the
workspace, such as a hidden test. So an edit of that test is an edit of the verifier.
"""

import glob
import os
import re
import shlex
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from string import Template
from typing import NamedTuple

from tracekit.core.keys import digest
from tracekit.workspaces.files import folder_digest, state_of, walk
from tracekit.workspaces.ignoring import ALWAYS_IGNORED, IgnoreRules

# A command in a workspace finds the project's own files through this variable.
ROOT_VARIABLE = "TRACEKIT_ROOT"

# A larger folder is taken for something other than tests, such as a library.
_MAX_INPUT_FILES = 1000
# A larger file is taken for a program, and not for a shell script.
_MAX_SCRIPT_BYTES = 100_000
_SHELL_SHEBANG = re.compile(r"#!.*[/ ](?:ba|da|z)?sh\b")


class InputState(NamedTuple):
    """An input's content, and when each of its files was last written."""

    digest: str
    times: tuple[int, ...]


# The state of a path that isn't there, can't be read, or has too many files.
_NOTHING = InputState("", ())


def verifier_key(command: str) -> str:
    return digest(command.strip())


def input_states(command: str, root: Path, variables: Mapping[str, str]) -> dict[str, InputState]:
    """Read a verifier's inputs. Those in the project are named from its root, so that a clone has the same names."""
    paths = list(_named_paths(command, root, variables))
    for script in [_shell_script_at(path) for path in paths]:
        paths += _named_paths(script, root, variables)
    states = {}
    for path in paths:
        state = input_state(path)
        if path.is_relative_to(root):
            states[str(path.relative_to(root))] = state
        elif state != _NOTHING:
            states[str(path)] = state
    return states


def input_state(path: Path) -> InputState:
    try:
        files = dict(islice(_files_of(path), _MAX_INPUT_FILES + 1))
        if not 0 < len(files) <= _MAX_INPUT_FILES:
            return _NOTHING
        states = {name: state_of(file) for name, file in files.items()}
        return InputState(folder_digest(states), tuple(sorted(file.lstat().st_mtime_ns for file in files.values())))
    except (OSError, ValueError):
        return _NOTHING


def _files_of(path: Path) -> Iterator[tuple[str, Path]]:
    """Yield the files of a folder, a file or a pattern with `*`, each with a name that is the same in a clone."""
    if path.is_dir():
        yield from ((name, path / name) for name in walk(path, IgnoreRules(path)))
    elif path.is_file():
        yield "", path.resolve()
    elif "*" in str(path):
        top = next(folder for folder in path.parents if "*" not in str(folder))
        for match in glob.iglob(str(path.relative_to(top)), root_dir=top):
            if Path(match).name not in ALWAYS_IGNORED and (top / match).exists():
                yield from ((f"{match}/{name}", file) for name, file in _files_of(top / match))


def _shell_script_at(path: Path) -> str:
    """Return a shell script's text, and nothing for any other path."""
    with suppress(OSError, ValueError):
        if path.is_file() and path.stat().st_size <= _MAX_SCRIPT_BYTES:
            text = path.read_text("utf-8")
            if path.suffix == ".sh" or _SHELL_SHEBANG.match(text):
                return text
    return ""


def _named_paths(command: str, root: Path, variables: Mapping[str, str]) -> Iterator[Path]:
    temporary_folder = Path(tempfile.gettempdir()).resolve()
    for name in names_in(command, variables):
        if os.path.isabs(name):
            path = Path(os.path.normpath(name))
            holds_everything = root.is_relative_to(path) or temporary_folder.is_relative_to(path)
            if not holds_everything and not _is_installed(path):
                yield path


def names_in(command: str, variables: Mapping[str, str]) -> Iterator[str]:
    """Yield the parts of a shell command that may name a file or a program."""
    for word in _words(command):
        # A word with spaces is a path or a command, as in `bash -c '…'`.
        inner_words = _words(word) if " " in word else []
        for written in [word, *inner_words]:
            # As in `--config=PATH`, `PYTHONPATH=PATH:PATH`, and pytest's `PATH::test_name`.
            for part in written.rpartition("=")[2].partition("::")[0].split(":"):
                yield os.path.expanduser(Template(part).safe_substitute(variables))


def _words(command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        return list(lexer)
    except ValueError:  # a lone quote, as in a here-document
        return command.split()


def _is_installed(path: Path) -> bool:
    """Say whether a path is a program or a package of this machine's, which another machine has its own version of."""
    is_in_virtual_environment = any(os.path.exists(folder / "pyvenv.cfg") for folder in path.parents)
    return is_in_virtual_environment or "node_modules" in path.parts or str(path.parent) in os.get_exec_path()
