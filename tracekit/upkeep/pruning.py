"""Deleting runs. Other runs that share a file with them are first written out again, under the same ids."""

import re
import time
from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

from tracekit.core.errors import TracekitError
from tracekit.core.progress import counted
from tracekit.core.run import Run
from tracekit.grading.pins import read_pins
from tracekit.index.catalog import Catalog
from tracekit.index.decoding import decode_home
from tracekit.index.shards import plan_shards
from tracekit.project.project import Project
from tracekit.project.selection import Selection
from tracekit.store.layout import Home, Store, StoreFile, homes, writer_of
from tracekit.store.reader import read_home
from tracekit.upkeep import deleting
from tracekit.upkeep.copying import StoredRun, write_runs

_SECONDS_PER_UNIT = {"m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


class PrunePlan(NamedTuple):
    """The selected runs: the ones to delete, and the ones that stay because they are pinned."""

    to_delete: list[Run]
    pinned: list[Run]


class PruneReport(NamedTuple):
    """How many runs a prune deleted, and how many it had to keep."""

    deleted: int
    freed_bytes: int
    kept: dict[str, int]  # the number of runs, by the reason for keeping them


class _GroupSurvey(NamedTuple):
    """The runs in the files of a group of homes, and whether any of those files is damaged."""

    run_ids: set[str]
    is_damaged: bool


def age_in_seconds(age: str) -> float:
    match = re.fullmatch(r"(?P<number>[0-9]{1,9}(?:\.[0-9]+)?)(?P<unit>[mhdw])", age.strip())
    if not match:
        raise TracekitError(f"{age!r} is not a valid age; give a number with m, h, d or w, such as 30d")
    return float(match["number"]) * _SECONDS_PER_UNIT[match["unit"]]


def plan_pruning(project: Project, recordings: Collection[str] = (), older_than: float | None = None) -> PrunePlan:
    """Select the runs that are in one of `recordings`, and began more than `older_than` seconds ago."""
    if not recordings and older_than is None:
        raise TracekitError("say what to delete: --recording NAME, --older-than AGE, or both")
    all_runs = project.select_or_warn()
    pins = read_pins(project.graders_path)
    if not all_runs:
        return PrunePlan(to_delete=[], pinned=[])

    cutoff = None if older_than is None else time.time() - older_than
    if recordings:
        selections = [Selection(recording=name, started_before=cutoff) for name in recordings]
    else:
        selections = [Selection(started_before=cutoff)]
    # A run that several imports had is deleted with the last of them.
    selected_ids = {
        run.id
        for selection in selections
        for run in project.select(selection)
        if not run.repeats or _is_last_repeat(run, selection)
    }

    runs = [run for run in all_runs if run.id in selected_ids]
    return PrunePlan(
        to_delete=[run for run in runs if run.id not in pins],
        pinned=[run for run in runs if run.id in pins],
    )


def _is_last_repeat(run: Run, selection: Selection) -> bool:
    recording, repeated_at = run.repeats[-1]
    is_old_enough = selection.started_before is None or repeated_at < selection.started_before
    return is_old_enough and selection.recording in (None, recording)


def prune(project: Project, runs: Collection[Run]) -> PruneReport:
    """Delete runs, except those that are still being recorded or that share a damaged file with other runs."""
    store = project.store
    unwanted_ids = {run.id for run in runs}
    deleted_ids: set[str] = set()
    reasons_to_keep: dict[str, str] = {}  # by run id
    obsolete_paths: set[str] = set()

    with deleting.lock_for_rewriting(store) as finished_writers:
        groups = _groups_sharing_files(homes(store.files()))
        size_before = _size_of(store)
        project.refresh()
        affected_homes = _homes_that_may_hold(unwanted_ids, project.catalog)

        for group in counted(groups, "Pruning", project.progress):
            if not any(home.name in affected_homes for home in group):
                continue
            survey = _survey(project, group)
            going = survey.run_ids & unwanted_ids
            staying = survey.run_ids - unwanted_ids
            if not going:
                continue

            paths = {file.path for file in _files_of(group)}
            if any(writer_of(path) not in finished_writers for path in paths):
                reasons_to_keep |= dict.fromkeys(going, "still being recorded")
            elif staying and survey.is_damaged:
                reasons_to_keep |= dict.fromkeys(going, "in a damaged file with other runs")
            else:
                if staying:
                    write_runs(_runs_except(going, project, group), store, project.secrets(), in_place=True)
                obsolete_paths |= paths
                deleted_ids |= going

        # A prune that is stopped before this leaves two copies of some runs, which read as one.
        _delete_files(project, obsolete_paths)
        freed_bytes = max(size_before - _size_of(store), 0)

    project.refresh()
    return PruneReport(
        deleted=len(deleted_ids - reasons_to_keep.keys()),
        freed_bytes=freed_bytes,
        kept=Counter(reasons_to_keep.values()),
    )


def _size_of(store: Store) -> int:
    return sum(file.size for file in store.files())


def _files_of(group: list[Home]) -> set[StoreFile]:
    return {file for home in group for file in home.files}


def _groups_sharing_files(ordered_homes: list[Home]) -> list[list[Home]]:
    """Group homes so that none shares a file with a home outside its group."""
    groups: list[list[Home]] = []
    for home in ordered_homes:
        if groups and not _files_of(groups[-1]).isdisjoint(home.files):
            groups[-1].append(home)
        else:
            groups.append([home])
    return groups


def _homes_that_may_hold(run_ids: set[str], catalog: Catalog) -> set[str]:
    """Return the names of the homes of every shard that has one of these runs."""
    names: set[str] = set()
    for shard, listing in zip(catalog.shards, catalog.listings, strict=True):
        if any(run.id in run_ids for run in listing.runs):
            names.update(home.name for home in shard.homes)
    return names


def _survey(project: Project, group: list[Home]) -> _GroupSurvey:
    """Read a group from its files, since the catalog shows only the first copy of a run."""
    run_ids: set[str] = set()
    is_damaged = False
    for home in group:
        contents = read_home(project.store, home)
        if any(fault.is_damage for fault in contents.faults):
            is_damaged = True
        run_ids.update(transcript.run.id for transcript in decode_home(home.name, contents, project.settings))
    return _GroupSurvey(run_ids, is_damaged)


def _runs_except(run_ids: set[str], project: Project, group: list[Home]) -> Iterator[StoredRun]:
    """Yield a group's other runs. They are decoded one home at a time, so that a large group fits in memory."""
    for home in group:
        contents = read_home(project.store, home)
        lanes = {lane.opening.id: lane for lane in contents.lanes}
        for transcript in decode_home(home.name, contents, project.settings):
            if transcript.run.id not in run_ids:
                yield StoredRun(transcript, lanes[transcript.detail.origin.lane])


def _delete_files(project: Project, paths: set[str]) -> None:
    """Delete files, with the other copies of their runs: unpublished files, and what the cache decoded from them."""
    store = project.store
    for path in paths:
        deleting.delete_file(store, path)
    deleting.delete_unpublished_files(store)
    if paths:
        remaining_shards = plan_shards(store, project.catalog.cache, project.settings)
        deleting.clear_cache_of_other_shards(store, {shard.key for shard in remaining_shards})
