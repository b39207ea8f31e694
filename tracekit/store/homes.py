"""Which of a store's files must be read together, as their names show."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct

from tracekit.core.grouping import grouped
from tracekit.core.keys import digest
from tracekit.store.layout import MAX_SEGMENT, FileName, StoreFile, family_of, parse_name, writer_of

# How many times in all a writer's files may reach back to an earlier home, since each time has to be planned.
MAX_REACH = 2_000_000


class Fault(Struct, frozen=True):
    """A report of a file that couldn't be read to its end."""

    path: str
    problem: str
    # With damage, runs may be missing altogether. A torn record only leaves its own run incomplete.
    is_damage: bool


class Home(NamedTuple):
    """A segment in which lanes began, with all the files that may hold those lanes' records.

    Missing segments that follow each other are one home, so that a number in a name can't make many.
    """

    name: str  # FOLDER/WRITER.SEGMENT, or FOLDER/WRITER.FIRST-LAST
    segment: int | None  # None for a renamed file, which is read alone and whole
    files: tuple[StoreFile, ...]  # in the order in which they apply
    last_segment: int = 0
    # The paths, among `files`, of amendments to other copies of its runs. A prune on another branch makes those.
    borrowed: frozenset[str] = frozenset()
    is_refused: bool = False  # its writer's files are over `MAX_REACH`

    def holds(self, segment: int) -> bool:
        """Tell whether a lane that began in a segment of its writer is one of this home's."""
        return self.segment is None or self.segment <= segment <= self.last_segment

    @property
    def own_files(self) -> list[StoreFile]:
        return [file for file in self.files if file.path not in self.borrowed]

    @property
    def has_only_amendments(self) -> bool:
        """Whether the segment that they amend is gone, as when it was pruned on another branch."""
        names = [parse_name(file.path) for file in self.files]
        return all(name and name.amendment for name in names)


_NamedFile = tuple[FileName, StoreFile]


def homes(files: Iterable[StoreFile]) -> list[Home]:
    """Group files by home. The oldest home is first, so that a new recording leaves the others' order as it was."""
    families: dict[str, list[_NamedFile]] = {}
    homes_by_family: dict[str, list[Home]] = {}
    for file in files:
        name = parse_name(file.path)
        if name:
            families.setdefault(family_of(name.writer), []).append((name, file))
        else:
            home = Home(f"{writer_of(file.path)}.0", None, (file,))
            homes_by_family.setdefault(digest(file.path.rpartition("/")[2]), []).append(home)
    for family, members in families.items():
        homes_by_family.setdefault(family, []).extend(_homes_of_family(members))
    return [home for family in sorted(homes_by_family) for home in homes_by_family[family]]


def _homes_of_family(members: list[_NamedFile]) -> list[Home]:
    """Return the homes of one writer, and of those that prunes have derived from it."""
    if len(members) == 1 and members[0][0].earliest == members[0][0].segment:  # most are so, and a store has many
        return [_home(members, members[0][0].segment, members[0][0].segment)]

    members.sort(key=_reading_order)
    by_writer = grouped(members, lambda member: (member[0].writer, member[0].folder))
    amendments = grouped([member for member in members if member[0].amendment], lambda one: _generation_of(one[0]))
    found: list[Home] = []
    borrowings = 0
    for writer in sorted(by_writer):
        own = by_writer[writer]
        generation = _generation_of(own[0][0])
        others = [member for other in amendments if other != generation for member in amendments[other]]
        for home in _homes_of_writer(own):
            borrowings += len(others)
            if borrowings > MAX_REACH:
                return [_refused_home(members)]
            found.append(_with_borrowed(home, others) if others and not home.has_only_amendments else home)
    # A later version of an import has no scenario or trial, so it must not come before a whole copy of its run.
    return sorted(found, key=lambda home: home.has_only_amendments)


def _homes_of_writer(members: list[_NamedFile]) -> list[Home]:
    """Return the homes of one writer's files, which are in reading order."""
    segments = [name for name, _ in members if not name.amendment]
    # From each of these numbers to the next, the same files reach back.
    starts = sorted({number for name in segments for number in (name.earliest, name.segment, name.segment + 1)})
    reaches = [range(bisect_left(starts, name.earliest), bisect_left(starts, name.segment) + 1) for name in segments]
    # Nothing can be read from an empty file. It joins its earliest home only so that a prune takes it too.
    places = [reach if file.size else {reach[0], reach[-1]} for reach, (_, file) in zip(reaches, members, strict=False)]
    if sum(map(len, places)) - len(places) > MAX_REACH:
        return [_refused_home(members)]

    spans = [(start, following - 1) for start, following in pairwise(starts)]
    by_span: dict[tuple[int, int], list[_NamedFile]] = {}
    for member, positions in zip(members, places, strict=False):
        for position in positions:
            by_span.setdefault(spans[position], []).append(member)
    for name, file in members[len(segments) :]:
        position = bisect_right(starts, name.segment) - 1
        has_home = 0 <= position < len(spans) and spans[position] in by_span
        by_span.setdefault(spans[position] if has_home else (name.segment, name.segment), []).append((name, file))
    return [_home(by_span[span], *span) for span in sorted(by_span)]


def _reading_order(member: _NamedFile) -> tuple[str, int, StoreFile]:
    name, file = member
    return name.amendment, name.segment, file


def _home(members: list[_NamedFile], first: int, last: int) -> Home:
    name, _ = members[0]
    numbers = first if first == last else f"{first}-{last}"
    files = tuple([file for _, file in members])
    return Home(f"{name.folder}/{name.writer}.{numbers}".lstrip("/"), first, files, last)


def _refused_home(members: list[_NamedFile]) -> Home:
    return _home(members, 0, MAX_SEGMENT)._replace(is_refused=True)


def _with_borrowed(home: Home, amendments: list[_NamedFile]) -> Home:
    own = [(name, file) for file in home.files if (name := parse_name(file.path))]
    files = tuple(file for _, file in sorted(own + amendments, key=_reading_order))
    return home._replace(files=files, borrowed=frozenset(file.path for _, file in amendments))


def _generation_of(name: FileName) -> str:
    """Return what the ids of one prune's writers have in common. No two of them have the same run."""
    return "-".join(name.writer.split("-")[:2])
