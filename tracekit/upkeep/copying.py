"""Copying runs. Each is written out again as a lane of its own, with its id, its bytes and its labels."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from tracekit.core.errors import TracekitError
from tracekit.core.jsonish import Json
from tracekit.core.run import Run
from tracekit.core.transcript import Transcript
from tracekit.index.catalog import Catalog
from tracekit.index.decoding import read_source, stored_digest
from tracekit.project.project import Project
from tracekit.store.layout import REWRITE_LOCK, Store
from tracekit.store.reader import StoredLane
from tracekit.store.records import Closing, Header, Label
from tracekit.store.redaction.secrets import Secrets
from tracekit.store.writer import Writer


class StoredRun(NamedTuple):
    """A run's transcript, with the lane that it was decoded from."""

    transcript: Transcript
    lane: StoredLane


class CopyReport(NamedTuple):
    """How many runs were copied, and how many the other store already had."""

    added: int
    already_there: int


def copy_runs(project: Project, runs: Sequence[Run], to: Path) -> CopyReport:
    """Copy runs into another store, which is created if it doesn't exist."""
    if to.resolve() == project.store.root.resolve():
        raise TracekitError(f"{to} is the store that the runs are in")
    target = Store(to)
    with target.lock(REWRITE_LOCK):
        target_catalog = Catalog.open(target, project.settings, progress=project.progress, pool=project.pool)
        new_runs = [run for run in runs if run.id not in target_catalog.places]
        transcripts = project.catalog.transcripts(new_runs, "Copying")
        stored_runs = (StoredRun(transcript, project.catalog.lane(transcript)) for transcript in transcripts)
        write_runs(stored_runs, target, project.secrets())
    return CopyReport(added=len(new_runs), already_there=len(runs) - len(new_runs))


def write_runs(runs: Iterable[StoredRun], target: Store, secrets: Secrets, *, in_place: bool = False) -> None:
    """Write runs into new files of a store. With `in_place`, they keep their position in the store's order."""
    for header, runs_with_header in groupby(runs, _new_header):
        with Writer(target, header, secrets) as writer:
            for position, run in enumerate(runs_with_header):
                if in_place and position == 0:
                    writer.id = _id_beside(run.transcript.detail.origin.home, writer.id)
                _write_run(run, writer)


def _new_header(run: StoredRun) -> Header:
    return replace(run.lane.header, recording=run.transcript.run.recording, kind="staged")


def _id_beside(home: str, unique_id: str) -> str:
    """Make a writer's id that sorts beside the writer of `home`, since a store is in the order of those ids."""
    file_name = home.rpartition("/")[2]
    timestamp = re.split("[-.]", file_name)[0]
    return f"{timestamp}-{unique_id.replace('-', '')}"


def _write_run(stored_run: StoredRun, writer: Writer) -> None:
    transcript, old_lane = stored_run
    run = transcript.run
    # A lane of unlabelled traffic holds the exchanges of other runs too.
    numbers = {step.number for step in transcript.detail.steps}
    exchanges = [exchange for exchange in old_lane.exchanges if exchange.number in numbers]

    lane = writer.open_lane(replace(old_lane.opening, id=run.id, scenario=run.scenario, trial=run.trial))
    if old_lane.source:
        writer.add_source(lane, *old_lane.source)
    for exchange in exchanges:
        writer.add_exchange(lane, replace(exchange, number=lane.next_number()))

    facts = _added_facts(stored_run)
    if facts:
        writer.add_facts(lane, facts)

    # The judge's answers about a scrubbed run are filed under the digest from before the scrub.
    original_digest = transcript.detail.origin.digest
    current_digest = stored_digest(old_lane, exchanges)
    if current_digest != original_digest:
        writer.add_label(Label(run.id, scrubbed=(current_digest, original_digest)), {}, lane)

    for recording, time in run.repeats:
        writer.add_label(Label(run.id, repeated_in=recording, repeated_as=run.scenario, repeated_at=time), {}, lane)

    closing = old_lane.closing or Closing(lane=0, exchanges=0)
    is_blamed_for_exit = run.incomplete == f"its command exited with {closing.exit_status}"
    writer.close_lane(
        lane,
        ended_at=closing.ended_at,
        exit_status=closing.exit_status,
        problem=run.incomplete if is_blamed_for_exit else old_lane.problem,
        content=closing.content,
        checksums=closing.checksums,
    )


def _added_facts(run: StoredRun) -> Json:
    """Return a run's facts without those of its imported record, which a later importer may read better."""
    imported = read_source(*run.lane.source).facts if run.lane.source else {}
    return {key: value for key, value in run.transcript.facts.items() if key not in imported or imported[key] != value}
