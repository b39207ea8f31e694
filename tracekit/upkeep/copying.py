"""Copying runs. Each is written out again as a lane of its own, with its id, its bytes and its labels."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from tracekit.core import jsonish
from tracekit.core.errors import TracekitError
from tracekit.core.exchange import Exchange
from tracekit.core.grouping import grouped
from tracekit.core.jsonish import Json
from tracekit.core.run import Run
from tracekit.core.transcript import Transcript
from tracekit.index.catalog import Catalog
from tracekit.index.decoding import read_source
from tracekit.project.project import Project
from tracekit.store.layout import REWRITE_LOCK, Store, listing_again
from tracekit.store.publishing import Publication
from tracekit.store.reader import HomeContents, StoredLane, read_home
from tracekit.store.records import FORMAT_WITH_FORKS, FORMAT_WITH_WORKSPACES, Closing, Header, Label
from tracekit.store.tags import TagChange, read_tags, write_tags
from tracekit.store.writer import Lane, Writer


class StoredRun(NamedTuple):
    """A run's transcript, with the records that it was decoded from."""

    transcript: Transcript
    lane: StoredLane
    exchanges: list[Exchange]  # a lane of unlabelled traffic holds those of other runs too
    labels: list[tuple[str, Label]]  # each after the stamp of its amendment, or ""


class HomeRecords:
    """A home's records, arranged so that each run's can be found at once."""

    def __init__(self, contents: HomeContents) -> None:
        self._lanes = {lane.opening.id: lane for lane in contents.lanes}
        self._exchanges = {
            (lane.opening.id, exchange.number): exchange for lane in contents.lanes for exchange in lane.exchanges
        }
        self._labels = grouped(zip(contents.label_stamps, contents.labels, strict=True), lambda pair: pair[1].run)

    def stored_run(self, transcript: Transcript) -> StoredRun:
        lane = self._lanes[transcript.detail.origin.lane]
        numbers = sorted({step.number for step in transcript.detail.steps if step.number is not None})
        exchanges = [self._exchanges[lane.opening.id, number] for number in numbers]
        return StoredRun(transcript, lane, exchanges, self._labels.get(transcript.run.id, []))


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
        # The tags come first, so that a copy which is stopped leaves no run without them.
        _copy_tags(project, new_runs, target)
        _copy(project, [run.id for run in new_runs], target)
    return CopyReport(added=len(new_runs), already_there=len(runs) - len(new_runs))


def _copy_tags(project: Project, runs: Sequence[Run], target: Store) -> None:
    tags = read_tags(project.store)
    secrets = project.secrets()
    changes = []
    for run in runs:
        for name, note in tags.get(run.id, {}).items():
            changes.append(TagChange(run.id, secrets.text(name), secrets.text(note)))
    write_tags(target, changes)


@listing_again
def _copy(project: Project, run_ids: list[str], target: Store) -> None:
    project.refresh_if_changed()
    catalog = project.catalog
    for run_id in run_ids:
        if run_id not in catalog.places:
            raise TracekitError(f"nothing was copied: run {run_id} was removed from {project.store} meanwhile")
    runs = stored_runs(catalog, catalog.transcripts(map(catalog.run, run_ids), "Copying"))
    secrets = project.secrets()
    with Publication(target) as publication:
        for header, runs_with_header in groupby(runs, new_header):
            with Writer(target, header, secrets, publication=publication) as writer:
                for run in runs_with_header:
                    write_run(run, writer)


def stored_runs(catalog: Catalog, transcripts: Iterable[Transcript]) -> Iterator[StoredRun]:
    """Read the records of a catalog's runs, which is quickest in the catalog's order."""
    homes = {home.name: home for shard in catalog.shards for home in shard.homes}
    records_of = lru_cache(maxsize=2)(lambda name: HomeRecords(read_home(catalog.store, homes[name])))
    for transcript in transcripts:
        yield records_of(transcript.detail.origin.home).stored_run(transcript)


def new_header(run: StoredRun) -> Header:
    format = FORMAT_WITH_WORKSPACES if run.transcript.detail.workspace else 1
    if run.transcript.run.fork:
        format = FORMAT_WITH_FORKS
    return replace(run.lane.header, recording=run.transcript.run.recording, kind="staged", format=format)


def write_run(stored_run: StoredRun, writer: Writer) -> Lane:
    """Write a run as a lane of its own, with its labels applied."""
    run = stored_run.transcript.run
    lane = write_version(stored_run, writer)
    for _, label in stored_run.labels:
        # The judge's answers about a scrubbed run are filed under the digest from before the scrub.
        if label.scrubbed:
            writer.add_label(Label(run.id, scrubbed=label.scrubbed), {}, lane)
        if label.verification:
            writer.add_label(Label(run.id, verification=label.verification), {}, lane)
    for recording, time in run.repeats:
        writer.add_label(Label(run.id, repeated_in=recording, repeated_as=run.scenario, repeated_at=time), {}, lane)
    return lane


def write_version(stored_run: StoredRun, writer: Writer) -> Lane:
    """Write a run's bytes and facts, and close its lane."""
    run = stored_run.transcript.run
    old_lane = stored_run.lane
    lane = writer.open_lane(replace(old_lane.opening, id=run.id, scenario=run.scenario, trial=run.trial))
    if old_lane.source:
        writer.add_source(lane, *old_lane.source)
    for exchange in stored_run.exchanges:
        writer.add_exchange(lane, replace(exchange, number=lane.next_number()))

    facts = _added_facts(stored_run)
    if run.fork:  # its lane's facts also say how its calls ended
        facts = {key: value for record in old_lane.facts for key, value in jsonish.loads(record.values).items()} | facts
    if facts:
        writer.add_facts(lane, facts)
    if old_lane.changes:
        writer.add_changes(lane, old_lane.changes.diff, old_lane.changes.verification)

    closing = old_lane.closing or Closing(lane=0, exchanges=0)
    is_blamed_for_exit = run.incomplete == f"its command exited with {closing.exit_status}"
    writer.close_lane(
        lane,
        ended_at=closing.ended_at,
        exit_status=closing.exit_status,
        problem=run.incomplete if is_blamed_for_exit or run.complete else old_lane.problem,
        content=closing.content,
        checksums=closing.checksums,
    )
    return lane


def _added_facts(run: StoredRun) -> Json:
    """Return a run's facts without those of its imported record, which a later importer may read better."""
    imported = read_source(*run.lane.source).facts if run.lane.source else {}
    return {key: value for key, value in run.transcript.facts.items() if key not in imported or imported[key] != value}
