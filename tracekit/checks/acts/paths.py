"""Whether the files that a call read or edited are among those that a grader names."""

import glob as shell_glob
import re
from functools import lru_cache
from typing import Any

from tracekit.checks.acts import globs
from tracekit.checks.acts.globs import ANY_FOLDERS, Glob
from tracekit.checks.doubt import agreed
from tracekit.checks.shapes import TEXT, Shape, list_of
from tracekit.core.acts import UNKNOWN, Act
from tracekit.core.lazy_regex import lazy_regex

# A name that ends like this is taken for a file's, even after `rm -r`. Folders such as `conf.d` are the exception.
_FILE_ENDING = lazy_regex(r"[^/]\.(?!d$)[A-Za-z]\w{0,4}$")


class PathFilter:
    """Some globs, of which a path must match one. It must match none of those that start with `!`."""

    def __init__(self, texts: list[str]) -> None:
        self.texts = texts
        wanted = [text for text in texts if not text.startswith("!")]
        if texts and not wanted:
            wanted = [ANY_FOLDERS]
        self._wanted_texts = wanted
        self._excluded_texts = [text[1:] for text in texts if text.startswith("!")]
        self.globs = [glob for text in wanted for glob in globs.read_globs(text)]
        self._excluded = [glob for text in self._excluded_texts for glob in globs.read_globs(text)]
        # A run names the same few files again and again.
        self.has_all_of = lru_cache(maxsize=4096)(self._has_all_of)

    def __str__(self) -> str:
        wanted = "a file" if self._wanted_texts == [ANY_FOLDERS] else ", ".join(self._wanted_texts)
        return f"{wanted} outside {', '.join(self._excluded_texts)}" if self._excluded_texts else wanted

    def has(self, path: str) -> bool:
        """Say whether it takes in one file, whose path is known."""
        names = globs.split(path)
        if any(globs.matches(glob, names) for glob in self._excluded):
            return False
        return any(globs.matches(glob, names) for glob in self.globs)

    def has_any_of(self, act: Act) -> bool | None:
        """Say whether it takes in some file of a read or an edit."""
        has_all = self.has_all_of(act)
        if has_all is None and act.is_unplaced and self._names_in_full(act):
            return True
        if has_all or not (act.is_tree or act.is_glob) or act.is_unplaced or UNKNOWN in act.path:
            return has_all
        return True if any(self._names_part_of(glob, act) for glob in self.globs) else has_all

    def _has_all_of(self, act: Act) -> bool | None:
        """Return True if it takes in all the files of a read or an edit, False if none, and otherwise None."""
        if act.path == UNKNOWN:  # there may be no file at all
            return None if self.globs else False
        # Beside `src/**`, `/tmp/**` isn't meant to allow all of a working folder that happens to be under /tmp.
        if act.is_unplaced and all(map(globs.is_absolute, self.globs)) and self._names_in_full(act):
            return True
        if is_one_file(act):
            return agreed([self.has(path) for path in _placings(act)])
        return agreed([self._has_all_matching(reach) for reach in reaches(act)])

    def _names_in_full(self, act: Act) -> bool:
        """Say whether an absolute glob takes in an act, so that it doesn't matter where the working folder is."""
        reach = reaches(act)[0]
        is_named = any(globs.is_absolute(glob) and globs.covers(glob, reach) for glob in self.globs)
        return is_named and self._has_all_matching(reach) is True

    def _has_all_matching(self, reach: Glob) -> bool | None:
        if any(globs.covers(glob, reach) for glob in self._excluded):
            return False
        if not any(globs.overlaps(glob, reach) for glob in self.globs):
            return False
        if any(globs.overlaps(glob, reach) for glob in self._excluded):
            return None
        return True if any(globs.covers(glob, reach) for glob in self.globs) else None

    def _names_part_of(self, glob: Glob, act: Act) -> bool:
        """Say whether a glob spells out something that an act reaches. What a grader names is taken to exist."""
        if any(globs.covers(excluded, glob) for excluded in self._excluded):
            return False
        names = globs.split(act.path)
        if act.is_tree and names and glob[: len(names)] == names:
            return True
        if not act.is_glob or any(map(globs.has_wildcard, glob)):
            return False
        # A shell's wildcard passes over hidden files, unless an option is set.
        return globs.matches(names, glob) and (_has_hidden_name(names) or not _has_hidden_name(glob))


def _has_hidden_name(glob: Glob) -> bool:
    return any(name.startswith(".") for name in glob)


def is_one_file(act: Act) -> bool:
    """Say whether a read or an edit is of one file that it names in full."""
    return not (act.is_glob or UNKNOWN in act.path or _may_be_folder(act))


def _may_be_folder(act: Act) -> bool:
    return act.is_tree and not _FILE_ENDING.search(act.path)


def _placings(act: Act) -> list[str]:
    """List what an act's path may be. Where the working folder isn't known, it may be any folder on the way."""
    if not act.is_unplaced:
        return [act.path]
    return [act.path, *[act.path[slash.end() :] for slash in re.finditer("/", act.path)]]


def reaches(act: Act) -> list[Glob]:
    """List globs that between them match every file that a read or an edit may be of."""
    texts = []
    for path in _placings(act):
        text = path if act.is_glob else shell_glob.escape(path)
        if UNKNOWN in text:
            start = text.partition(UNKNOWN)[0]
            end = text.rpartition(UNKNOWN)[2]
            texts += [f"{start}*{end}", f"{start}*/**/*{end}" if start else f"**/*{end}"]
        else:
            texts.append(text)
    if not _may_be_folder(act):
        return [globs.split(text) for text in texts]
    if act.is_unplaced:  # it may be the working folder itself
        texts.append(".")
    return [(*globs.split(text), ANY_FOLDERS) for text in texts]


def format_path(act: Act) -> str:
    return "a file that can't be known" if act.path == UNKNOWN else act.path.replace(UNKNOWN, "…")


def _paths(*, may_be_empty: bool) -> Shape:
    texts = list_of(TEXT, may_be_empty=may_be_empty)

    def read(value: Any) -> PathFilter:
        return PathFilter(texts.read(value))

    return Shape(texts.schema, read)


PATHS = _paths(may_be_empty=False)
# For a list of what is allowed, which may be nothing.
ALLOWED_PATHS = _paths(may_be_empty=True)
