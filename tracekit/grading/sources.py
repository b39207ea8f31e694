"""One version of the graders' files: today's, those at a git ref, or those from before the last edit."""

import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tracekit.checks.user_python.loading import YAML_SUFFIXES
from tracekit.core.errors import FileError
from tracekit.core.jsonish import one_or_many
from tracekit.core.keys import digest
from tracekit.grading.yaml_reader import decode_yaml, read_yaml

PINS = "pins.yaml"
# Python checks may read files beside them, so those belong to a version too, up to this size.
_MAX_DATA_BYTES = 1 << 20
MAX_TABLE_BYTES = 64 << 20
# A table may be YAML, and may lie outside the graders, so it has a key that is no file's path.
_TABLE_MARK = " (cases)"
_CASES_KEY = re.compile(r"""cases["']? *:""")

Files = dict[str, bytes]  # by path within the graders, or by `table_key`


class Sources(NamedTuple):
    """The content of the graders' files."""

    files: Files
    label: str  # put before their paths in messages
    root: Path | None = None  # where they are on this machine, if they are
    table_paths: Mapping[str, str] = {}  # where each table of cases is, by its key

    @property
    def files_but_tables(self) -> Files:
        return {path: content for path, content in self.files.items() if not is_table(path)}

    @property
    def tables(self) -> list[bytes]:
        return [content for path, content in sorted(self.files.items()) if is_table(path)]

    @property
    def tables_by_name(self) -> Files:
        return {path.removesuffix(_TABLE_MARK): content for path, content in self.files.items() if is_table(path)}

    @property
    def digest(self) -> str:
        return digest(*(value for path_and_content in sorted(self.files.items()) for value in path_and_content))

    def shown(self, path: str) -> str:
        """Return a file's path as messages show it."""
        return os.path.join(self.label, path)


def is_grader_file(path: str) -> bool:
    return path.lower().endswith(YAML_SUFFIXES) and os.path.basename(path) not in (PINS, "pins.yml")


def table_key(folder: str, name: str) -> str:
    """Make the key of the table that a grader in this folder names in its `cases`."""
    return posixpath.join(folder, name) + _TABLE_MARK


def is_table(key: str) -> bool:
    return key.endswith(_TABLE_MARK)


def read_sources(graders: Path, project_root: Path = Path()) -> Sources:
    """Read a folder of graders, or a single file, with their tables. A folder that isn't there has no graders."""
    root, only_file = _split(graders)
    try:
        sizes = _file_sizes(root, only_file)
        files = {path: (root / path).read_bytes() for path in _paths_in_version(sizes, only_file)}
        table_paths = _add_tables(files, root, project_root)
    except OSError as error:
        raise FileError(error.filename or str(root), None, f"can't be read: {error.strerror}") from None
    label = "" if root == Path() else str(root)
    return Sources(files, label, root, table_paths)


def _file_sizes(root: Path, only_file: str | None) -> dict[str, int]:
    """List the files under a folder. What may hold a grader is never passed over, since its checks would be too."""
    sizes = {}
    for folder, subfolders, names in os.walk(root, onerror=_raise_unless_missing, followlinks=True):
        subfolders[:] = [] if only_file else [name for name in subfolders if not _is_ignored(name)]
        for name in names:
            path = Path(folder, name)
            try:
                sizes[path.relative_to(root).as_posix()] = path.stat().st_size
            except FileNotFoundError:  # an editor may replace a file while this runs
                if path.is_symlink() and is_grader_file(name) and not (only_file or _is_ignored(name)):
                    raise FileError(str(path), None, f"it is a link to {path.readlink()}, which isn't there") from None
    return sizes


def _raise_unless_missing(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error


def _add_tables(files: Files, root: Path, project_root: Path) -> dict[str, str]:
    """Read the tables that the graders name into `files`, and return where they are."""
    table_paths = {}
    for grader_path, content in list(files.items()):
        folder = posixpath.dirname(grader_path)
        if not is_grader_file(grader_path):
            continue
        for name in _tables_named_in(content, grader_path):
            for base in (root / folder, Path(os.path.relpath(project_root)), root / os.pardir):
                path = os.path.normpath(base / name)
                if os.path.isfile(path):
                    with open(path, "rb") as file:
                        files[table_key(folder, name)] = file.read(MAX_TABLE_BYTES + 1)
                    table_paths[table_key(folder, name)] = path
                    break
    for path in table_paths.values():
        if is_grader_file(path):
            files.pop(Path(os.path.relpath(path, root)).as_posix(), None)
    return table_paths


def _tables_named_in(content: bytes, path: str) -> Iterator[str]:
    # A mistake in the file is reported when it is loaded.
    with suppress(FileError):
        documents = read_yaml(content, path) if _CASES_KEY.search(decode_yaml(content, path)) else []
        for document in documents:
            for grader in one_or_many(document):
                if isinstance(grader, dict) and isinstance(grader.get("cases"), str):
                    yield grader["cases"]


def _split(graders: Path) -> tuple[Path, str | None]:
    """Return the graders' folder, and the file's name if they are a single file."""
    if graders.is_file():
        return graders.parent, graders.name
    return graders, None


def _paths_in_version(sizes: Mapping[str, int], only_file: str | None) -> list[str]:
    """Choose the files that belong to a version. With `only_file`, they are that grader and the Python beside it."""
    visible = [path for path in sizes if not any(map(_is_ignored, path.split("/")))]
    if only_file:
        return [path for path in visible if path == only_file or path.endswith(".py")]

    has_python = any(path.endswith(".py") for path in visible)
    paths = []
    for path in sorted(visible):
        may_be_read_by_python = has_python and sizes[path] <= _MAX_DATA_BYTES and not path.endswith(YAML_SUFFIXES)
        if is_grader_file(path) or may_be_read_by_python:
            paths.append(path)
    return paths


def _is_ignored(name: str) -> bool:
    """Return whether a file is hidden, or something that editors and Python leave behind."""
    return name.startswith((".", "#")) or name.endswith("~") or name == "__pycache__"
