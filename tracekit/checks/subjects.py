"""A subject is what a call is about, for `same` in `waits_for`: one of its files, or an argument's value."""

import posixpath
from collections.abc import Iterable, Iterator
from itertools import chain, takewhile
from typing import NamedTuple

from tracekit.checks.acts import globs
from tracekit.checks.acts.paths import format_path, is_one_file, reaches
from tracekit.checks.calls import CallPattern
from tracekit.checks.values import whole_as_int, written
from tracekit.core import jsonish
from tracekit.core.acts import UNKNOWN, Act
from tracekit.core.grouping import grouped
from tracekit.core.text import clip
from tracekit.core.transcript import PLACEHOLDER, Call

# The value of `same` that means the files of a call's acts, whatever its arguments are named.
PATH = "path"


class Subject(NamedTuple):
    """A path or a value. The flags are those of an `Act`, and the text may hold `UNKNOWN` as an act's path may."""

    text: str
    is_glob: bool = False
    is_tree: bool = False
    is_unplaced: bool = False

    def __str__(self) -> str:
        return clip(format_path(self.as_act()))

    def as_act(self) -> Act:
        return Act("read", path=self.text, is_glob=self.is_glob, is_tree=self.is_tree, is_unplaced=self.is_unplaced)

    @property
    def is_one_thing(self) -> bool:
        return is_one_file(self.as_act())


def subject_of(act: Act) -> Subject:
    return Subject(act.path, is_glob=act.is_glob, is_tree=act.is_tree, is_unplaced=act.is_unplaced)


def subjects_of(call: Call, pattern: CallPattern, same: str) -> dict[Subject, bool | None]:
    """Return what a call that may fit a pattern is about. Each has True, or None if the pattern may leave it out."""
    subjects: dict[Subject, bool | None] = {}
    if same == PATH:
        acts = pattern.acts if pattern.acts and pattern.acts.paths else None
        for act in call.acts:
            if act.kind == "run":
                continue
            fits = acts.test(act) if acts else True
            if fits is not False:
                subjects[subject_of(act)] = subjects.get(subject_of(act)) or fits
    return subjects or dict.fromkeys(_argument_subjects(call, same), True)


def _argument_subjects(call: Call, name: str) -> list[Subject]:
    """List an argument's value, or the items of one that is a list."""
    args = call.args
    if call.hides_arguments or not isinstance(args, dict):
        return [Subject(UNKNOWN)]
    value = args.get(name)
    subjects = []
    for item in jsonish.one_or_many(value):
        if item is None:
            continue
        text = jsonish.canonical(item).decode() if isinstance(item, dict | list) else written(whole_as_int(item))
        if name == PATH:
            text = posixpath.normpath(text)
        subjects.append(Subject(UNKNOWN if PLACEHOLDER in text else text))
    return subjects


class SubjectIndex:
    """Some subjects, ready to be compared with others."""

    def __init__(self, subjects: Iterable[Subject]) -> None:
        self._all = list(subjects)
        single = [subject for subject in self._all if subject.is_one_thing]
        self._by_text = grouped(single, lambda subject: subject.text)
        self._by_name = grouped(single, _placing_and_name)
        self._vague = [subject for subject in self._all if not subject.is_one_thing]
        self._vague_by_folder = grouped(self._vague, _fixed_folder)

    def taking_in(self, subject: Subject) -> Iterator[tuple[Subject, bool | None]]:
        """Yield those that take in a subject (with True), or may (with None). The very same one comes first."""
        candidates: Iterable[Subject] = self._all
        if subject.is_one_thing:
            is_unplaced, name = _placing_and_name(subject)
            placed_otherwise = self._by_name.get((not is_unplaced, name), [])
            candidates = chain(self._by_text.get(subject.text, []), placed_otherwise, self._vague_around(subject))
        for candidate in candidates:
            answer = _takes_in(candidate, subject)
            if answer is not False:
                yield candidate, answer

    def _vague_around(self, subject: Subject) -> Iterable[Subject]:
        """Return the globs, folders and the like that may take in one file."""
        if subject.is_unplaced:
            return self._vague
        names = globs.split(subject.text)
        return chain(*[self._vague_by_folder.get(names[:count], []) for count in range(len(names) + 1)])


def _fixed_folder(subject: Subject) -> globs.Glob:
    """Return the start that all the files of a vague subject share."""
    if subject.is_unplaced:
        return ()
    return tuple(takewhile(lambda name: not globs.has_wildcard(name), reaches(subject.as_act())[0]))


def _placing_and_name(subject: Subject) -> tuple[bool, str]:
    return subject.is_unplaced, posixpath.basename(subject.text)


def _takes_in(earlier: Subject, later: Subject) -> bool | None:
    if UNKNOWN in (earlier.text, later.text):
        return None
    if earlier.text == later.text and UNKNOWN not in later.text:
        return True
    earlier_reaches = reaches(earlier.as_act())
    later_reaches = reaches(later.as_act())
    # `cat src/*.py` shows each of those files. A search of a whole folder may show nothing of one.
    is_plain_glob = earlier.is_glob and not earlier.is_tree and UNKNOWN not in earlier.text
    if is_plain_glob and globs.covers(earlier_reaches[0], later_reaches[0]):
        return True
    if earlier.is_unplaced and later.is_unplaced:  # wherever the working folder is, it is the same for both
        earlier_reaches = earlier_reaches[:1]
        later_reaches = later_reaches[:1]
    may_be_same = any(globs.overlaps(one, other) for one in earlier_reaches for other in later_reaches)
    return None if may_be_same else False
