"""Filing the runs that an importer found: as new ones, as later versions of stored ones, or not at all."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple
from zlib import crc32

from msgspec.structs import replace

from tracekit.core.keys import digest
from tracekit.core.run import UNLABELLED
from tracekit.importers.importer import Found, Traffic
from tracekit.importing.batches import Batches
from tracekit.importing.ledger import Entry, read_ledger
from tracekit.project.project import Project
from tracekit.store.reader import highest_trials
from tracekit.store.records import Opening
from tracekit.store.trials import TrialNumbers
from tracekit.store.writer import Writer

_MARK_BYTES = 4
_MAX_TRIAL = 10**9


class _Lane(NamedTuple):
    format: str
    found: Found
    opening: Opening
    entry: Entry
    runs: int


class Intake:
    def __init__(self, project: Project, recording: str, scenario: str | None) -> None:
        self.added = self.updated = self.already_there = 0
        self._project, self._recording, self._scenario, self._stack = project, recording, scenario, ExitStack()
        self._secrets = project.secrets()
        self._ledger = read_ledger(project.store)
        self._trials = TrialNumbers(highest_trials(project.store, recording))
        writer = self._stack.enter_context(Writer.staged(project.store, recording, self._secrets))
        self._batches = Batches(writer, _write_lane)
        self._amenders: dict[str, Writer] = {}
        self._repeats = Counter[str]()

    def __enter__(self) -> "Intake":
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: Any) -> None:
        """Nothing is published unless all of it could be written."""
        self._stack.push(self._batches)
        self._stack.__exit__(failure, *details)

    def begin_file(self) -> None:
        """The same run twice in one file is two runs; in two files it is one."""
        self._repeats.clear()

    def take(self, format: str, found: Found) -> None:
        record, scenario = found.record, found.scenario or self._scenario
        marks = _marks(found.parts) if found.parts else []
        if found.key is None:
            assert isinstance(record, bytes)
            name, content = digest(record), ""
        else:
            name = digest(format, found.key or b"".join(found.parts[:1]))
            content = digest(record if isinstance(record, bytes) else repr(record.facts), found.problem or "", *marks)
        self._repeats[name] += 1
        lane_id, stored = self._place(digest(name, self._repeats[name]), marks)
        runs = self._runs_in(record, scenario) if isinstance(record, Traffic) else 1
        if stored and (stored.content == content or len(stored.marks) > _MARK_BYTES * len(marks)):
            self.already_there += runs
            return
        if isinstance(record, Traffic):
            # An earlier body may quote the key that a later request carries.
            for exchange in record.exchanges:
                self._secrets.learn(exchange.request_headers + exchange.response_headers, exchange.path)
        # Readers keep a lane's first opening, so an update leaves its scenario and trial as they were.
        opening = Opening(lane_id, started_at=stored.started_at) if stored else self._opening(lane_id, found, scenario)
        entry = Entry(lane_id, 0, opening.started_at, content, b"".join(marks))
        if stored:
            self.updated += runs
            entry.home = stored.home
            _write_lane(_Lane(format, found, opening, entry, 1), self._amender(stored.home))
        else:
            self.added += runs
            for _ in range(runs - 1):  # unlabelled traffic has a trial for each conversation
                self._trials.next(UNLABELLED)
            entry.home = self._batches.add(_Lane(format, replace(found, parts=()), opening, entry, runs), found.size)
        self._ledger[lane_id] = entry

    def _place(self, lane_id: str, marks: list[bytes]) -> tuple[str, Entry | None]:
        """Sources reuse their ids, so a stored run is this one only if either has all of the other's parts."""
        while stored := self._ledger.get(lane_id):
            theirs = {stored.marks[at : at + _MARK_BYTES] for at in range(0, len(stored.marks), _MARK_BYTES)}
            if theirs.issubset(marks) or theirs.issuperset(marks):
                break
            lane_id = digest(lane_id, next(mark for mark in marks if mark not in theirs))
        return lane_id, stored

    def _runs_in(self, traffic: Traffic, scenario: str | None) -> int:
        from tracekit.transcripts.traffic import decode_all, split_by_conversation

        return 1 if scenario else len(split_by_conversation(decode_all(traffic.exchanges), self._project.settings))

    def _opening(self, lane_id: str, found: Found, scenario: str | None) -> Opening:
        name = self._secrets.text(scenario or UNLABELLED)
        trial = (
            self._trials.given(name, found.trial)
            if found.trial and found.trial < _MAX_TRIAL
            else self._trials.next(name)
        )
        if not isinstance(traffic := found.record, Traffic):
            return Opening(lane_id, name, trial)
        started_at = traffic.started_at or next((one.started_at for one in traffic.exchanges if one.started_at), None)
        return Opening(lane_id, scenario and name, trial, started_at, stimulus=traffic.stimulus)

    def _amender(self, home: str) -> Writer:
        if home not in self._amenders:
            writer = Writer.staged(self._project.store, self._recording, self._secrets, home)
            self._amenders[home] = self._stack.enter_context(writer)
        return self._amenders[home]


def _write_lane(pending: _Lane, writer: Writer) -> None:
    format, found, opening, entry, runs = pending
    lane, ended_at = writer.open_lane(opening), None
    if isinstance(traffic := found.record, Traffic):
        for exchange in traffic.exchanges:
            exchange.number, exchange.started_at = lane.next_number(), exchange.started_at or opening.started_at or 0
            writer.add_exchange(lane, exchange)
        if traffic.facts:
            writer.add_facts(lane, traffic.facts)
        if opening.scenario is None:
            writer.reserve(UNLABELLED, opening.trial + runs - 1)
        ended_at = traffic.ended_at
    else:
        writer.add_source(lane, format, traffic)
    writer.close_lane(lane, ended_at, None, found.problem, entry.content, entry.marks)


def _marks(parts: Sequence[bytes]) -> list[bytes]:
    """A part that comes again is told from its earlier self, so that more of the same is growth too."""
    seen, marks = Counter[bytes](), []
    for part in parts:
        marks.append(crc32(part, seen[part]).to_bytes(_MARK_BYTES))
        seen[part] += 1
    return marks
