"""Splitting of logs that hold one event on each line, where a run is a session of many lines."""

from collections.abc import Callable, Iterator

from msgspec import Struct

from tracekit.core.jsonish import Json
from tracekit.core.text import plural
from tracekit.importers.files.inputs import InputFile
from tracekit.importers.files.scanning import compact
from tracekit.importers.importer import FoundRun, json_list


class _Session(Struct):
    """The lines of one session, and the number of lines among them that could not be read."""

    lines: list[bytes] = []
    bad_lines: int = 0


def split_sessions(source: InputFile, session_of: Callable[[Json], str | None]) -> Iterator[FoundRun]:
    """Yield a run for each session in a file.

    `session_of` names the session of a line. A line for which it returns None stays in the current session, or joins
    the first one if none has begun.
    """
    sessions: dict[str, _Session] = {}
    current = _Session()
    bad_lines_counted = 0
    for value, event in source.objects():
        name = session_of(event)
        if name is not None:
            if name not in sessions:
                sessions[name] = _Session() if sessions else current
            current = sessions[name]
        current.lines.append(compact(value.raw))
        current.bad_lines += source.bad_records - bad_lines_counted
        bad_lines_counted = source.bad_records
    current.bad_lines += source.bad_records - bad_lines_counted

    if current.lines and not sessions:
        source.left_out["lines that belong to no session"] += len(current.lines)
    for name, session in sessions.items():
        problem = f"{plural(session.bad_lines, 'line')} of its file could not be read" if session.bad_lines else None
        stable_items = session.lines
        yield FoundRun(json_list(session.lines), key=name, stable_items=stable_items, problem=problem)
