"""Writing runs out again, each as a lane of its own with its id, its bytes and its labels."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from tracekit.core.errors import TracekitError
from tracekit.core.run import Run
from tracekit.core.transcript import Transcript
from tracekit.index.catalog import Catalog
from tracekit.index.decoding import read_source, stored_digest
from tracekit.project.project import Project
from tracekit.store.layout import REWRITING, Store
from tracekit.store.reader import StoredLane
from tracekit.store.records import Closing, Header, Label
from tracekit.store.redaction.secrets import Secrets
from tracekit.store.writer import Writer


class StoredRun(NamedTuple):
    transcript: Transcript
    lane: StoredLane


class Copied(NamedTuple):
    added: int
    already_there: int


def copy_runs(project: Project, runs: Sequence[Run], to: Path) -> Copied:
    """Into another store, which is made if it isn't there."""
    if to.resolve() == project.store.root.resolve():
        raise TracekitError(f"{to} is the store that the runs are in")
    target = Store(to)
    with target.lock(REWRITING):
        known = Catalog.open(target, project.settings, project.progress, project.pool).places
        new = [run for run in runs if run.id not in known]
        stored = (StoredRun(one, project.catalog.lane(one)) for one in project.catalog.transcripts(new, "Copying"))
        write_runs(stored, target, project.secrets())
    return Copied(len(new), len(runs) - len(new))


def write_runs(runs: Iterable[StoredRun], target: Store, secrets: Secrets, in_place: bool = False) -> None:
    """A store is in the order of its writers' names, so with `in_place` the new names sort where the old ones do."""

    def header_of(run: StoredRun) -> Header:
        return replace(run.lane.header, recording=run.transcript.run.recording, kind="staged")

    for header, group in groupby(runs, header_of):
        with Writer(target, header, secrets) as writer:
            for position, (transcript, lane) in enumerate(group):
                if in_place and not position:
                    old = transcript.detail.origin.home.rpartition("/")[2]
                    writer.id = f"{re.split('[-.]', old)[0]}-{writer.id.replace('-', '')}"
                _write_run(transcript, lane, writer)


def _write_run(transcript: Transcript, stored: StoredLane, writer: Writer) -> None:
    run, numbers = transcript.run, {step.number for step in transcript.detail.steps}
    exchanges = [exchange for exchange in stored.exchanges if exchange.number in numbers]
    lane = writer.open_lane(replace(stored.opening, id=run.id, scenario=run.scenario, trial=run.trial))
    if stored.source:
        writer.add_source(lane, *stored.source)
    for exchange in exchanges:
        writer.add_exchange(lane, replace(exchange, number=lane.next_number()))
    # An import's own facts are left to its importer, which may yet read them better.
    own = read_source(*stored.source).facts if stored.source else {}
    if facts := {key: value for key, value in transcript.facts.items() if key not in own or own[key] != value}:
        writer.add_facts(lane, facts)
    if (now := stored_digest(stored, exchanges)) != transcript.detail.origin.digest:
        writer.add_label(Label(run.id, scrubbed=(now, transcript.detail.origin.digest)), {}, lane)
    closing = stored.closing or Closing(0, 0)
    writer.close_lane(lane, closing.ended_at, closing.exit_status, stored.problem, closing.content, closing.checksums)
