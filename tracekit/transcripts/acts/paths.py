"""This module normalises the paths in calls. It works on text alone, since the files are on another machine."""

import posixpath
import re

from msgspec.structs import replace

from tracekit.core.acts import UNKNOWN, Act

_WINDOWS_DRIVE = re.compile(r"[A-Za-z]:[\\/]")
# On macOS these folders are links into /private, and one run often has both spellings.
_MACOS_LINK = re.compile(r"/private(?=/(?:tmp|var|etc)(?:/|\Z))")
_COMMON_FILE = re.compile(r"[A-Z][a-z]+file|README|LICENSE|\.env|\.[a-z]+(?:rc|ignore)|id_[a-z0-9]+|credentials")
_FILE_EXTENSION = re.compile(r"\.(?!(?:d|git|egg-info|app)$)[A-Za-z][\w-]*")


def is_absolute(path: str) -> bool:
    """Say whether a path means the same in every folder. One that begins at the home folder does."""
    return path.startswith(("/", "~/")) or path == "~" or bool(_WINDOWS_DRIVE.match(path))


def resolve(path: str, folder: str | None) -> str:
    """Join a path to the folder in which it was used, and normalise it. `folder` is None if it isn't known."""
    if not is_absolute(path) and not path.startswith(UNKNOWN):
        path = posixpath.join(UNKNOWN if folder is None else folder, path)
    if _WINDOWS_DRIVE.match(path):
        path = path[0].upper() + path[1:].replace("\\", "/")
    if UNKNOWN in path and ".." in path.split("/"):
        return UNKNOWN  # the unknown part may stand for any number of folders
    if path.startswith("//"):  # which `normpath` would keep
        path = "/" + path.lstrip("/")
    return posixpath.normpath(path)


def place(act: Act, working_folder: str | None) -> Act:
    """Make an act's path relative to the working folder if it is inside it, or mark it if that isn't known."""
    if act.kind == "run" or not is_absolute(act.path):
        return act
    if working_folder is None:
        return replace(act, is_unplaced=True)
    path = _without_link(act.path)
    folder = _without_link(working_folder)
    if path == folder:
        return replace(act, path=".", is_unplaced=False)
    prefix = folder.removesuffix("/") + "/"
    if path.startswith(prefix):
        return replace(act, path=path.removeprefix(prefix), is_unplaced=False)
    # Nothing says where the home folder is, so the working folder may be in it.
    return replace(act, is_unplaced=path.startswith("~") and _may_lead_into(folder, path))


def looks_like_file(name: str) -> bool:
    """Say whether a name is a common file's or has an extension, so that it is hardly a folder or a branch."""
    return bool(
        _FILE_EXTENSION.fullmatch(posixpath.splitext(name)[1]) or _COMMON_FILE.fullmatch(posixpath.basename(name))
    )


def is_inside(path: str, folder: str) -> bool:
    """Say whether an absolute path is a folder, or in it."""
    return not is_absolute(place(Act("read", path=path), folder).path)


def _without_link(path: str) -> str:
    link = _MACOS_LINK.match(path)
    return path[link.end() :] if link else path


def _may_lead_into(folder: str, path_from_home: str) -> bool:
    """Say whether a path such as `~/calc/a.py` may be in a folder such as `/home/me/calc`, or `/home/me` itself."""
    folder_names = folder.strip("/").split("/")
    first_name = path_from_home.removeprefix("~").removeprefix("/").partition("/")[0]
    may_be_home = folder == "/root" or (len(folder_names) == 2 and folder_names[0] in ("home", "Users"))
    return may_be_home or not first_name or first_name in folder_names or not _is_literal(first_name)


def _is_literal(path: str) -> bool:
    return not any(character in path for character in f"*?[{UNKNOWN}")
