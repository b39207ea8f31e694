"""The search for history that a forked or resumed session copied from another.

The copied lines keep their uuids and times, and take the new session's id. Only the other file shows them as copies.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, as_str
from tracekit.core.keys import digest
from tracekit.importers.files import streams
from tracekit.importers.files.inputs import InputFile
from tracekit.importers.files.limits import BadRecord
from tracekit.importers.files.scanning import RawValue, compact
from tracekit.importers.files.surroundings import Place, Surroundings
from tracekit.importers.formats.claude_code.lines import content_of, is_message

_UUID = re.compile(rb'"uuid": ?"([\w-]{1,64})"')
_MAX_UUID_MATCH = 80
# A file with no message in so many lines is no transcript.
_MAX_LEADING_LINES = 200


class _History(NamedTuple):
    """The messages of a transcript, and its age among those that share some of them."""

    age: tuple[str, list[str], str]  # the lowest is the original
    uuids: dict[str, str]  # by a digest of the message
    session_ids: tuple[str, str]  # of its first message and its last
    line_hashes: set[int]


def first_message(path: Path) -> Json:
    """Return the first line of a file that is a message, or an empty one."""
    return next((line for _, line in islice(_read_lines(path), _MAX_LEADING_LINES) if is_message(line)), {})


def _read_lines(path: Path) -> Iterator[tuple[RawValue, Json]]:
    """Yield the lines that can be read. The faults of a file are reported when it is imported itself."""
    with suppress(OSError, BadRecord), path.open("rb") as stream:
        yield from InputFile(str(path), stream, on_bad=lambda error: None).objects()


def copied_uuids(place: Place) -> list[str]:
    """List the uuids of a transcript's messages that an older session has too, in its folder or in the import."""
    surroundings = place.surroundings
    path = place.path.resolve()
    imported = surroundings.once(_find_relatives_in_import)
    beside = surroundings.once(_find_relatives_in_folder, place._replace(path=place.path.parent))
    relatives = imported.get(path, set()) | beside.get(path, set())
    if not relatives:
        return []
    own = surroundings.once(_read_history, path)
    older: set[str] = set()
    for relative in relatives:
        history = surroundings.once(_read_history, relative)
        if history.age < own.age and not _is_same_run(history, own):
            older.update(history.uuids)
    return [uuid for message, uuid in own.uuids.items() if message in older]


def _is_same_run(one: _History, other: _History) -> bool:
    """Tell whether two files are versions of one run.

    Early releases resumed a session by copying its lines with their id, which is that run growing if none was left out.
    """
    if one.session_ids[0] != other.session_ids[0]:
        return False
    is_nested = one.line_hashes <= other.line_hashes or one.line_hashes >= other.line_hashes
    return is_nested or one.session_ids == other.session_ids


def _find_relatives_in_import(surroundings: Surroundings) -> dict[Path, set[Path]]:
    return _find_relatives({path.resolve() for path in surroundings.paths if _may_be_transcript(path)})


def _find_relatives_in_folder(surroundings: Surroundings, folder: Place) -> dict[Path, set[Path]]:
    paths = [path for path in folder.path.glob("*.jsonl*") if _may_be_transcript(path)]
    if surroundings.once(_listed_paths).issuperset(paths):
        return {}
    return _find_relatives({real_path for real_path in map(folder.find, paths) if real_path})


def _listed_paths(surroundings: Surroundings) -> set[Path]:
    return set(surroundings.paths)


def _may_be_transcript(path: Path) -> bool:
    return ".jsonl" in path.suffixes


def _find_relatives(paths: set[Path]) -> dict[Path, set[Path]]:
    """Pair each transcript with the others that have its first message, or whose first one it has."""
    transcripts = []
    by_first_uuid: dict[bytes, list[Path]] = {}
    for path in paths:
        line = first_message(path)
        if as_str(line.get("sessionId")) and as_str(line.get("uuid")) and not line.get("isSidechain"):
            transcripts.append(path)
            by_first_uuid.setdefault(line["uuid"].encode(), []).append(path)
    relatives: dict[Path, set[Path]] = {}
    if len(transcripts) < 2:
        return relatives
    for path in transcripts:
        for uuid in streams.find_all(_UUID, path, max_match_bytes=_MAX_UUID_MATCH) & by_first_uuid.keys():
            for other in by_first_uuid[uuid]:
                if other != path:
                    relatives.setdefault(path, set()).add(other)
                    relatives.setdefault(other, set()).add(path)
    return relatives


def _read_history(surroundings: Surroundings, path: Path) -> _History:
    first_time = ""
    message_times = []
    uuids = {}
    session_ids = []
    line_hashes = set()
    for value, line in _read_lines(path):
        line_hashes.add(hash(compact(value.raw)))
        time = as_str(line.get("timestamp"))
        first_time = first_time or time
        uuid = as_str(line.get("uuid"))
        if is_message(line) and uuid:
            message_times.append(time)
            session_ids.append(as_str(line.get("sessionId")))
            uuids[digest(uuid, time, jsonish.canonical(content_of(line)))] = uuid
    # A fork's file begins with its own prompt being queued. Failing that, the original stopped or went on first.
    age = (first_time, message_times, str(path))
    first_and_last = (session_ids[0], session_ids[-1]) if session_ids else ("", "")
    return _History(age, uuids, first_and_last, line_hashes)
