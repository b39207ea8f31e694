"""Telling whether a kept result is that of today's verifier.

A verifier is its command, together with its *inputs*: the files and folders that the command names outside the
workspace, such as a hidden test. So an edit of that test is an edit of the verifier.
"""

import os
import shlex
import tempfile
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from string import Template
from typing import NamedTuple

from tracekit.core.keys import digest
from tracekit.workspaces.files import folder_digest, state_of, walk
from tracekit.workspaces.ignoring import IgnoreRules

# A command in a workspace finds the project's own files through this variable.
ROOT_VARIABLE = "TRACEKIT_ROOT"

# A larger folder is taken for something other than tests, such as a library.
_MAX_INPUT_FILES = 1000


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
    states = {}
    for path in _named_paths(command, root, variables):
        state = input_state(path)
        if path.is_relative_to(root):
            states[str(path.relative_to(root))] = state
        elif state != _NOTHING:
            states[str(path)] = state
    return states


def input_state(path: Path) -> InputState:
    try:
        if path.is_dir():
            files = {name: path / name for name in islice(walk(path, IgnoreRules(path)), _MAX_INPUT_FILES + 1)}
        else:
            files = {"": path.resolve()} if path.is_file() else {}
        if not 0 < len(files) <= _MAX_INPUT_FILES:
            return _NOTHING
        states = {name: state_of(file) for name, file in files.items()}
        return InputState(folder_digest(states), tuple(sorted(file.lstat().st_mtime_ns for file in files.values())))
    except (OSError, ValueError):
        return _NOTHING


def _named_paths(command: str, root: Path, variables: Mapping[str, str]) -> Iterator[Path]:
    temporary_folder = Path(tempfile.gettempdir()).resolve()
    for word in _words(command):
        # As in `--config=PATH`, and pytest's `PATH::test_name`.
        written = word.rpartition("=")[2].partition("::")[0]
        written = os.path.expanduser(Template(written).safe_substitute(variables))
        if not os.path.isabs(written):
            continue
        path = Path(os.path.normpath(written))
        for match in _matches(path):
            holds_everything = root.is_relative_to(match) or temporary_folder.is_relative_to(match)
            if not holds_everything and not _is_installed(match):
                yield match


def _matches(path: Path) -> list[Path]:
    return sorted(Path("/").glob(str(path.relative_to(path.anchor)))) if "*" in path.name else [path]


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
