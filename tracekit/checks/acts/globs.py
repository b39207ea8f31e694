"""Globs over paths, in which `**` crosses folders and `*` doesn't.

A command may name files by a glob too, so a glob is compared with another glob as well as with a path.
"""

import posixpath
from collections.abc import Callable
from fnmatch import fnmatchcase

from tracekit.checks.values import InvalidValue
from tracekit.core.lazy_regex import lazy_regex

# A path or a glob, cut at each `/`. An absolute one starts with an empty name.
Glob = tuple[str, ...]

ANY_FOLDERS = "**"

_WILDCARD = lazy_regex(r"[*?]|\[.+?\]")
_CHOICE = lazy_regex(r"\{([^{}]*,[^{}]*)\}")
_MAX_CHOICES = 1000
# A call may write out what a grader calls `~`.
_HOME_FOLDERS = "{~,/home/*,/Users/*,/root}"
# Stands for whatever a wildcard matches. Only a `*` matches it in turn: it is too long for any likely run of `?`.
_ANY_TEXT = "\0" * 32


def split(path: str) -> Glob:
    """Cut a path or a glob into its names. The working folder itself has none."""
    path = posixpath.normpath(path)
    if path == ".":
        return ()
    return tuple(path.removesuffix("/").split("/"))


def read_globs(text: str) -> list[Glob]:
    """Read a glob from a grader. It gives several if it has choices, as `*.{js,ts}` does."""
    texts = []
    pending = [_HOME_FOLDERS + text[1:] if text.startswith("~/") else text]
    while pending:
        one = pending.pop()
        choice = _CHOICE.search(one)
        if choice:
            pending += [one[: choice.start()] + option + one[choice.end() :] for option in choice[1].split(",")]
        else:
            texts.append(one + ANY_FOLDERS if one.endswith("/") else one)
        if len(texts) + len(pending) > _MAX_CHOICES:
            raise InvalidValue(f"a glob may have at most {_MAX_CHOICES:,} choices")
    return [split(one) for one in reversed(texts)]


def is_absolute(glob: Glob) -> bool:
    return glob[:1] in (("",), ("~",))


def has_wildcard(name: str) -> bool:
    return _WILDCARD.search(name) is not None


def matches(glob: Glob, path: Glob) -> bool:
    """Say whether a glob matches a path, whose names are taken as they are."""
    return _align(glob, path, _matches_name)


def covers(glob: Glob, other: Glob) -> bool:
    """Say whether a glob matches every path that another does."""
    return _align(glob, other, _covers_name)


def overlaps(glob: Glob, other: Glob) -> bool:
    """Say whether two globs may match the same path."""
    return _align(glob, other, _overlaps_name, other_crosses_folders=True)


def _align(glob: Glob, other: Glob, fits: Callable[[str, str], bool], *, other_crosses_folders: bool = False) -> bool:
    """Say whether the names of two globs can be lined up. Each pair of places is visited once, so it can't blow up."""
    pending = [(0, 0)]
    visited = set()
    while pending:
        places = pending.pop()
        place, other_place = places
        if places in visited or place > len(glob) or other_place > len(other):
            continue
        visited.add(places)
        name = glob[place] if place < len(glob) else None
        other_name = other[other_place] if other_place < len(other) else None
        if name is None and other_name is None:
            return True
        if name == ANY_FOLDERS or (other_crosses_folders and other_name == ANY_FOLDERS):
            pending += [(place + 1, other_place), (place, other_place + 1)]
        elif name is not None and other_name is not None and fits(name, other_name):
            pending.append((place + 1, other_place + 1))
    return False


def _matches_name(pattern: str, name: str) -> bool:
    # Real names have brackets too, as in `app/[id]/page.tsx`. No wildcard stands for the root or the parent folder.
    return pattern == name or (name not in ("", "..") and fnmatchcase(name, pattern))


def _covers_name(pattern: str, other: str) -> bool:
    return other != ANY_FOLDERS and (pattern == other or _matches_name(pattern, _WILDCARD.sub(_ANY_TEXT, other)))


def _overlaps_name(pattern: str, other: str) -> bool:
    if not has_wildcard(pattern):
        return _matches_name(other, pattern)
    if not has_wildcard(other):
        return _matches_name(pattern, other)
    start, *_, end = _WILDCARD.split(pattern)
    other_start, *_, other_end = _WILDCARD.split(other)
    starts_agree = start.startswith(other_start) or other_start.startswith(start)
    return starts_agree and (end.endswith(other_end) or other_end.endswith(end))
