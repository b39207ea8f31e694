"""The importer for Codex rollouts, from ~/.codex/sessions."""

from collections.abc import Iterator

from tracekit.core.jsonish import Json, as_str
from tracekit.importers.files.inputs import InputFile
from tracekit.importers.formats.codex.lines import MAIN_KINDS, unwrap
from tracekit.importers.formats.codex.reading import read
from tracekit.importers.importer import FoundRun, Importer
from tracekit.importers.sessions import split_sessions


def recognises(source: InputFile) -> bool:
    if not source.preview:
        return False
    first_kind, _ = unwrap(source.preview[0])
    if first_kind == "session_meta":
        return True
    return any("payload" in line and line.get("type") in MAIN_KINDS for line in source.preview)


def split(source: InputFile) -> Iterator[FoundRun]:
    return split_sessions(source, _SessionTracker().session_of)


class _SessionTracker:
    """The state that tells which session each line of a file belongs to.

    A fork copies the `session_meta` lines of its ancestors, and those begin no new session.
    """

    def __init__(self) -> None:
        self._session_id: str | None = None
        self._ancestor_ids: set[str] = set()
        self._follows_session_meta = False

    def session_of(self, line: Json) -> str | None:
        kind, payload = unwrap(line)
        if kind == "session_meta":
            session_id = as_str(payload.get("id"))
            is_copied = self._follows_session_meta or session_id in self._ancestor_ids
            if not is_copied:
                self._session_id = session_id
                self._ancestor_ids.clear()
            self._ancestor_ids.add(as_str(payload.get("forked_from_id")))
        elif kind in MAIN_KINDS and self._session_id is None:
            self._session_id = as_str(line.get("timestamp"))
        self._follows_session_meta = kind == "session_meta"
        return self._session_id


IMPORTER = Importer(recognises, split, read)
