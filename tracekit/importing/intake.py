"""Storing the runs that an importer found: as new runs, as later versions of stored ones, or not at all."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, Literal, NamedTuple
from zlib import crc32

from msgspec.structs import replace

from tracekit.core.keys import digest
from tracekit.core.run import UNLABELLED
from tracekit.core.workspace import WorkspaceResult
from tracekit.importers.importer import FoundRun, Traffic
from tracekit.importing.batches import BatchWriter
from tracekit.importing.ledger import LedgerEntry, read_ledger
from tracekit.project.project import Project
from tracekit.store.layout import folder_of
from tracekit.store.publishing import Publication
from tracekit.store.records import FORMAT_WITH_WORKSPACES, Label, Opening
from tracekit.store.trials import TrialNumbers, highest_trials
from tracekit.store.versions import CHECKSUM_BYTES, SEPARATOR, extent, own_checksums
from tracekit.store.writer import Lane, Writer

# A file's own trial number is ignored from here up.
_MAX_TRIAL = 10**9


class _PendingLane(NamedTuple):
    """Everything that is needed to write one lane, perhaps in a worker process."""

    format: str
    record: bytes | Traffic
    opening: Opening
    trials: int  # how many trial numbers it takes
    # These three go in its `Closing`.
    problem: str | None
    content: str
    checksums: bytes


class Intake:
    """One import's way into the store. It counts the runs that it is given, and publishes them when its block ends."""

    def __init__(self, project: Project, recording: str, scenario: str | None) -> None:
        """Prepare to add to `recording`. `scenario` is for the runs whose file gives them none."""
        self.added = 0
        self.updated = 0
        self.already_there = 0
        self.also_apart: list[str] = []  # the ids of stored runs that are now part of another run too
        self.repeats: dict[str, str] = {}  # by id, the scenarios of the runs that other recordings have already
        self._project = project
        self._recording = recording
        self._default_scenario = scenario
        self._secrets = project.secrets()
        self._ledger = read_ledger(project.store)
        self._trials = TrialNumbers(highest_trials(project.store, recording))
        self._times_seen = Counter[str]()  # how often each name has come in the current file
        self._writers = ExitStack()
        # Entered first, it ends last, once every writer has handed over its files.
        self._publication = self._writers.enter_context(Publication(project.store))
        self._batches = BatchWriter(self._new_writer(), _write_lane)
        self._amendment_writers: dict[str, Writer] = {}  # by home
        self._workspace_writer: Writer | None = None

    def __enter__(self) -> "Intake":
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: Any) -> None:
        """Publish the import, but only if all of it could be written."""
        # Pushed last, the batches finish first, and every writer hears if they fail.
        self._writers.push(self._batches)
        self._writers.__exit__(failure, *details)

    def begin_file(self) -> None:
        """Note that a new file begins. The same run twice in one file is two runs; in two files it is one."""
        self._times_seen.clear()

    def take(self, format: str, found: FoundRun) -> None:
        """Store a run, unless the store has this version of it or a later one."""
        for part in found.joined_runs:
            self._keep_apart_if_stored(format, part)
        record = found.record
        scenario = found.scenario or self._default_scenario
        checksums = _checksums(found.stable_items) if found.stable_items else []
        name, content = _identify(format, found, checksums)
        self._times_seen[name] += 1
        lane_id, stored = self._find_lane(digest(name, self._times_seen[name]), checksums)
        runs = self._count_runs(record, scenario)
        all_checksums = b"".join(checksums)
        if found.joined_items:
            all_checksums += SEPARATOR + b"".join(_checksums(found.joined_items))

        if stored and scenario and os.path.dirname(stored.home) != folder_of(self._recording):
            self.repeats[lane_id] = self._secrets.text(scenario)
        if stored and (stored.content == content or extent(stored.checksums) > extent(all_checksums)):
            self.already_there += runs
            return

        if isinstance(record, Traffic):
            self._learn_credentials(record)
        if stored:
            # Readers keep a lane's first opening, so an update leaves its scenario and trial as they were.
            opening = Opening(lane_id, started_at=stored.started_at)
        else:
            opening = self._new_opening(lane_id, found, scenario)
        lane = _PendingLane(
            format=format,
            record=record,
            opening=opening,
            trials=1 if stored else runs,
            problem=found.problem,
            content=content,
            checksums=all_checksums,
        )

        if stored:
            self.updated += runs
            home = stored.home
            _write_lane(lane, self._amendment_writer(home))
        else:
            self.added += runs
            for _ in range(runs - 1):  # unlabelled traffic has a trial for each conversation
                self._trials.next(UNLABELLED)
            if isinstance(record, Traffic) and record.workspace:
                home = self._write_with_workspace(lane, record.workspace)
            else:
                home = self._batches.add(lane, found.size)
        self._add_to_ledger(lane, home)

    def count_repeats(self) -> None:
        """Make the runs that other recordings have already count for this one too."""
        now = self._publication.clock.now()
        for lane_id, scenario in self.repeats.items():
            label = Label(lane_id, repeated_in=self._recording, repeated_as=scenario, repeated_at=now)
            self._amendment_writer(self._ledger[lane_id].home).add_label(label, {})

    def _keep_apart_if_stored(self, format: str, part: FoundRun) -> None:
        """Keep a joined file's own run up to date, if it was ever imported as one. Labels may refer to that run."""
        checksums = _checksums(part.stable_items)
        name, _ = _identify(format, part, checksums)
        lane_id, stored = self._find_lane(digest(name, 1), checksums)
        if stored and not self._times_seen[name]:
            self.also_apart.append(lane_id)
            self.take(format, part)

    def _find_lane(self, lane_id: str, checksums: list[bytes]) -> tuple[str, LedgerEntry | None]:
        """Return the id of a run's lane, and its entry if the store has it already.

        Sources reuse their ids, so a stored run is this one only if either has all of the other's checksums.
        If not, another id is derived and tried.
        """
        while stored := self._ledger.get(lane_id):
            stored_checksums = _split_checksums(own_checksums(stored.checksums))
            if stored_checksums.issubset(checksums) or stored_checksums.issuperset(checksums):
                break
            new_checksums = [checksum for checksum in checksums if checksum not in stored_checksums]
            lane_id = digest(lane_id, new_checksums[0])
        return lane_id, stored

    def _count_runs(self, record: bytes | Traffic, scenario: str | None) -> int:
        """Return how many runs a record is read as: one, unless it is unlabelled traffic."""
        if scenario or not isinstance(record, Traffic):
            return 1
        from tracekit.transcripts.traffic import decode_all, split_by_conversation

        return len(split_by_conversation(decode_all(record.exchanges), self._project.settings))

    def _learn_credentials(self, traffic: Traffic) -> None:
        """Learn all of them before any body is written, since one may quote the key that a later request carries."""
        for exchange in traffic.exchanges:
            self._secrets.learn(exchange.request_headers + exchange.response_headers, exchange.path)

    def _new_opening(self, lane_id: str, found: FoundRun, scenario: str | None) -> Opening:
        """Make the opening of a new lane, and give it its trial number."""
        safe_scenario = self._secrets.text(scenario or UNLABELLED)
        if found.trial and found.trial < _MAX_TRIAL:
            trial = self._trials.given(safe_scenario, found.trial)
        else:
            trial = self._trials.next(safe_scenario)
        if not isinstance(found.record, Traffic):
            return Opening(lane_id, safe_scenario, trial)
        return Opening(
            id=lane_id,
            # Traffic without a scenario stays unlabelled, so that it is split by conversation.
            scenario=safe_scenario if scenario else scenario,
            trial=trial,
            started_at=_start_time(found.record),
            stimulus=found.record.stimulus,
        )

    def _write_with_workspace(self, pending: _PendingLane, result: WorkspaceResult) -> str:
        """Write a lane to a file of its own format, so that the others stay in the first. Returns its home."""
        if self._workspace_writer is None:
            self._workspace_writer = self._new_writer(format=FORMAT_WITH_WORKSPACES)
        writer = self._workspace_writer
        lane = writer.open_lane(replace(pending.opening, workspace=result.workspace))
        writer.add_changes(lane, result.diff, verification=None)
        for verification in result.verifications:
            writer.add_label(Label(pending.opening.id, verification=verification), {}, lane)
        _fill_lane(lane, pending, writer)
        return writer.home_of(lane)

    def _amendment_writer(self, home: str) -> Writer:
        if home not in self._amendment_writers:
            self._amendment_writers[home] = self._new_writer(amends=home)
        return self._amendment_writers[home]

    def _new_writer(self, amends: str | None = None, format: Literal[1, 2] = 1) -> Writer:
        writer = Writer.staged(self._project.store, self._recording, self._secrets, amends, self._publication, format)
        return self._writers.enter_context(writer)

    def _add_to_ledger(self, lane: _PendingLane, home: str) -> None:
        """Remember a lane, in case a later file of this import has the same run."""
        self._ledger[lane.opening.id] = LedgerEntry(
            id=lane.opening.id,
            segment=0,  # only needed while the ledger is read from files
            started_at=lane.opening.started_at,
            content=lane.content,
            checksums=lane.checksums,
            home=home,
        )


def _identify(format: str, found: FoundRun, checksums: list[bytes]) -> tuple[str, str]:
    """Return two digests: a name that all versions of a run share, and one of this version's content.

    A run with no key can't grow, so its record is its name, and the second digest is empty.
    """
    record = found.record
    if found.key is None:
        assert isinstance(record, bytes)
        return digest(record), ""
    # A run whose key is empty is known by how it begins.
    name = digest(format, found.key or b"".join(found.stable_items[:1]))
    content = record if isinstance(record, bytes) else repr(record.facts)
    return name, digest(content, found.problem or "", *checksums)


def _checksums(items: Sequence[bytes]) -> list[bytes]:
    """Return a checksum for each of a run's lines, steps, spans or exchanges.

    An item that comes again gets another checksum, so that more of the same counts as growth too.
    """
    times_seen = Counter[bytes]()
    checksums = []
    for item in items:
        checksums.append(crc32(item, times_seen[item]).to_bytes(CHECKSUM_BYTES))
        times_seen[item] += 1
    return checksums


def _split_checksums(joined: bytes) -> set[bytes]:
    return {joined[start : start + CHECKSUM_BYTES] for start in range(0, len(joined), CHECKSUM_BYTES)}


def _start_time(traffic: Traffic) -> float | None:
    """Return when the traffic began, by its own account or by that of its first exchange with a time."""
    if traffic.started_at:
        return traffic.started_at
    for exchange in traffic.exchanges:
        if exchange.started_at:
            return exchange.started_at
    return None


def _write_lane(pending: _PendingLane, writer: Writer) -> None:
    _fill_lane(writer.open_lane(pending.opening), pending, writer)


def _fill_lane(lane: Lane, pending: _PendingLane, writer: Writer) -> None:
    opening = pending.opening
    record = pending.record
    ended_at = None
    if isinstance(record, Traffic):
        for exchange in record.exchanges:
            exchange.number = lane.next_number()
            exchange.started_at = exchange.started_at or opening.started_at or 0
            writer.add_exchange(lane, exchange)
        if record.facts:
            writer.add_facts(lane, record.facts)
        if opening.scenario is None:
            writer.reserve_trials(UNLABELLED, opening.trial + pending.trials - 1)
        ended_at = record.ended_at
    else:
        writer.add_source(lane, pending.format, record)
    writer.close_lane(
        lane, ended_at=ended_at, problem=pending.problem, content=pending.content, checksums=pending.checksums
    )
