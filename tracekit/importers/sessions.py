"""Logs that hold one event a line, where a run is many lines."""

from collections.abc import Callable, Iterator

from tracekit.core.jsonish import Json
from tracekit.core.text import plural
from tracekit.importers.files.inputs import Input
from tracekit.importers.files.scanning import compact
from tracekit.importers.importer import Found


def split_sessions(source: Input, session_of: Callable[[Json], str | None]) -> Iterator[Found]:
    """`session_of` names a line's run. A line that it gives None for stays with those around it."""
    sessions: dict[str, list[bytes]] = {}
    skipped: dict[int, int] = {}
    lines: list[bytes] = []
    reported = 0
    for value, event in source.objects():
        if (name := session_of(event)) is not None:
            lines = sessions.setdefault(name, [] if sessions else lines)
        lines.append(compact(value.raw))
        skipped[id(lines)] = skipped.get(id(lines), 0) + source.bad_records - reported
        reported = source.bad_records
    skipped[id(lines)] = skipped.get(id(lines), 0) + source.bad_records - reported
    if lines and not sessions:
        source.left_out["lines of no session"] += len(lines)
    for name, lines in sessions.items():
        lost = skipped[id(lines)]
        problem = f"{plural(lost, 'line')} of its file could not be read" if lost else None
        yield Found(b"[%s]" % b",\n".join(lines), key=name, parts=lines, problem=problem)
