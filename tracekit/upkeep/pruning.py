"""Deleting runs. Those that share a file with them are first written out again, under the same ids."""

import re
import time
from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

from tracekit.core.errors import TracekitError
from tracekit.core.progress import counted
from tracekit.core.run import Run
from tracekit.grading.pins import read_pins
from tracekit.index.decoding import decode_home
from tracekit.index.shards import plan_shards
from tracekit.project.project import Project
from tracekit.project.selection import Selection
from tracekit.store.layout import Home, homes, writer_of
from tracekit.store.reader import read_home
from tracekit.upkeep import deleting
from tracekit.upkeep.copying import StoredRun, write_runs

_UNITS = {"m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


class Plan(NamedTuple):
    doomed: list[Run]
    pinned: list[Run]


class Pruned(NamedTuple):
    deleted: int
    freed_bytes: int
    spared: dict[str, int]  # how many runs, for each reason


def age_in_seconds(age: str) -> float:
    if not (found := re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?)([mhdw])", age.strip())):
        raise TracekitError(f"{age!r} is no age; give a number with m, h, d or w, such as 30d")
    return float(found[1]) * _UNITS[found[2]]


def plan_pruning(project: Project, recordings: Collection[str] = (), older_than: float | None = None) -> Plan:
    """The runs that are in one of `recordings`, and began more than `older_than` seconds ago."""
    if not recordings and older_than is None:
        raise TracekitError("say what to delete: --recording NAME, --older-than AGE, or both")
    runs, pins = project.select_or_warn(), read_pins(project.graders_path)
    if recordings and runs:
        named = {run.id for name in recordings for run in project.select(Selection(name))}
        runs = [run for run in runs if run.id in named]
    if older_than is not None:
        runs = [run for run in runs if run.time < time.time() - older_than]
    return Plan([run for run in runs if run.id not in pins], [run for run in runs if run.id in pins])


def prune(project: Project, runs: Collection[Run]) -> Pruned:
    store, doomed = project.store, {run.id for run in runs}
    deleted, spared, emptied = set[str](), dict[str, str](), set[str]()
    with deleting.idle_writers(store) as idle:
        groups, size = _groups(homes(store.files())), sum(file.size for file in store.files())
        project.refresh()
        catalog = project.catalog
        touched = {
            home.name
            for shard, listing in zip(catalog.shards, catalog.listings, strict=True)
            if any(run.id in doomed for run in listing.runs)
            for home in shard.homes
        }
        for group in counted(groups, "Pruning", project.progress):
            if touched.isdisjoint(home.name for home in group):
                continue
            # Read from the files themselves, since the catalog shows only the first copy of a run.
            paths, held = {file.path for home in group for file in home.files}, _Held(project, group)
            going = doomed & held.runs
            if going and any(writer_of(path) not in idle for path in paths):
                spared |= dict.fromkeys(going, "still being recorded")
            elif going and held.runs - going and held.is_damaged:
                spared |= dict.fromkeys(going, "in a damaged file with other runs")
            elif going:
                if held.runs - going:
                    staying = (one for one in held if one.transcript.run.id not in going)
                    write_runs(staying, store, project.secrets(), in_place=True)
                emptied |= paths
                deleted |= going
        # Stopped before this, a prune leaves two copies of some runs, which read as one.
        for path in emptied:
            deleting.delete(store, path)
        deleting.delete_leftovers(store)
        if emptied:
            deleting.clear_cache(store, {shard.key for shard in plan_shards(store, catalog.cache, project.settings)})
        freed = size - sum(file.size for file in store.files())
    project.refresh()
    return Pruned(len(deleted - spared.keys()), max(freed, 0), Counter(spared.values()))


def _groups(in_order: list[Home]) -> list[list[Home]]:
    """Homes that share no file with any outside their group."""
    groups: list[list[Home]] = []
    for home in in_order:
        if not groups or set(home.files).isdisjoint(file for other in groups[-1] for file in other.files):
            groups.append([])
        groups[-1].append(home)
    return groups


class _Held:
    """The runs in a group's files, decoded one home at a time."""

    def __init__(self, project: Project, group: list[Home]) -> None:
        self._project, self._group = project, group
        self.is_damaged = False
        self.runs = {one.transcript.run.id for one in self}

    def __iter__(self) -> Iterator[StoredRun]:
        for home in self._group:
            contents = read_home(self._project.store, home)
            self.is_damaged |= any(fault.is_damage for fault in contents.faults)
            lanes = {lane.opening.id: lane for lane in contents.lanes}
            for transcript in decode_home(home.name, contents, self._project.settings):
                yield StoredRun(transcript, lanes[transcript.detail.origin.lane])
