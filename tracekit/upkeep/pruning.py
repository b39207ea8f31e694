"""Deleting runs. Other runs that share a file with them are first written out again, under the same ids."""

import re
import time
from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

from tracekit.core.errors import TracekitError
from tracekit.core.progress import counted
from tracekit.core.run import Run
from tracekit.grading.pins import pins_by_run, read_pins
from tracekit.index.catalog import Catalog
from tracekit.index.decoding import decode_home
from tracekit.index.shards import plan_shards
from tracekit.project.project import Project
from tracekit.project.selection import Selection
from tracekit.store.homes import Home, homes
from tracekit.store.layout import Store, listing_again, writer_of
from tracekit.store.publishing import Publication, withdraw
from tracekit.store.reader import read_home
from tracekit.upkeep import deleting
from tracekit.upkeep.copying import HomeRecords, StoredRun, stored_runs
from tracekit.upkeep.rewriting import Rewriter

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


class _Removal(NamedTuple):
    """The files that a prune can delete, the runs that go with them, and those that have to stay."""

    paths: set[str]
    run_ids: set[str]
    reasons_to_keep: dict[str, str]  # by run id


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
    pins = pins_by_run(read_pins(project.graders_path))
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

    with deleting.lock_for_rewriting(store) as finished_writers:
        # A manifest that outlived its publication would hide its other files once one of them was pruned.
        deleting.delete_unpublished_files(store)
        size_before = _size_of(store)
        removal = _rewrite_without(unwanted_ids, project, finished_writers)
        # A prune that is stopped before this leaves two copies of some runs, which read as one.
        _delete_files(project, removal.paths)
        freed_bytes = max(size_before - _size_of(store), 0)

    project.refresh()
    return PruneReport(
        deleted=len(removal.run_ids - removal.reasons_to_keep.keys()),
        freed_bytes=freed_bytes,
        kept=Counter(removal.reasons_to_keep.values()),
    )


@listing_again
def _rewrite_without(unwanted_ids: set[str], project: Project, finished_writers: set[str]) -> _Removal:
    """Write out again the runs that share files with unwanted ones, and return what can then be deleted."""
    store = project.store
    removal = _Removal(paths=set(), run_ids=set(), reasons_to_keep={})
    all_homes = homes(store.files())
    project.refresh()
    affected_homes = _homes_that_may_hold(unwanted_ids, project.catalog)

    with Publication(store) as publication:
        rewriter = Rewriter(store, project.secrets(), publication)
        for group in counted(_groups_sharing_files(all_homes), "Pruning", project.progress):
            if not any(home.name in affected_homes for home in group):
                continue
            survey = _survey(project, group)
            going = survey.run_ids & unwanted_ids
            staying = survey.run_ids - unwanted_ids
            if not going:
                continue

            paths = _paths_of(group)
            if any(writer_of(path) not in finished_writers for path in paths):
                removal.reasons_to_keep.update(dict.fromkeys(going, "still being recorded"))
            elif staying and survey.is_damaged:
                removal.reasons_to_keep.update(dict.fromkeys(going, "in a damaged file with other runs"))
            else:
                if staying:
                    rewriter.write(_runs_except(going, project, group), in_place_of=group[0].name)
                removal.paths.update(paths)
                removal.run_ids.update(going)

    deleted_ids = removal.run_ids - removal.reasons_to_keep.keys()
    removal.paths.update(_paths_of([home for home in all_homes if _has_only_labels_of(deleted_ids, store, home)]))
    return removal


def _has_only_labels_of(run_ids: set[str], store: Store, home: Home) -> bool:
    """Tell whether a home is nothing but labels of these runs, as another branch may have added."""
    if not home.has_only_amendments:
        return False
    contents = read_home(store, home)
    return not (contents.lanes or contents.faults) and all(label.run in run_ids for label in contents.labels)


def _size_of(store: Store) -> int:
    return sum(file.size for file in store.files())


def _paths_of(group: list[Home]) -> set[str]:
    return {file.path for home in group for file in home.own_files}


def _groups_sharing_files(ordered_homes: list[Home]) -> list[list[Home]]:
    """Group homes so that none shares a file of its own with a home outside its group."""
    last_users = {file.path: position for position, home in enumerate(ordered_homes) for file in home.own_files}
    groups: list[list[Home]] = []
    group_end = -1
    for position, home in enumerate(ordered_homes):
        if position > group_end:
            groups.append([])
        groups[-1].append(home)
        group_end = max(group_end, *(last_users[file.path] for file in home.own_files))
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
        # Only unlabelled traffic has to be decoded to tell which runs it is.
        run_ids.update(lane.opening.id for lane in contents.lanes if lane.opening.scenario is not None)
        unlabelled = contents._replace(lanes=[lane for lane in contents.lanes if lane.opening.scenario is None])
        run_ids.update(transcript.run.id for transcript in decode_home(home.name, unlabelled, project.settings))
    return _GroupSurvey(run_ids, is_damaged)


def _runs_except(run_ids: set[str], project: Project, group: list[Home]) -> Iterator[StoredRun]:
    """Yield a group's other runs. They are decoded one home at a time, so that a large group fits in memory."""
    for home in group:
        contents = read_home(project.store, home)
        decoded = decode_home(home.name, contents, project.settings)
        transcripts = (transcript for transcript in decoded if transcript.run.id not in run_ids)
        if home.has_only_amendments:
            # Later versions whose first was pruned on another branch. The copy that was kept there has their names.
            catalog = project.catalog
            yield from stored_runs(catalog, (catalog.transcript(transcript.run) for transcript in transcripts))
        else:
            yield from map(HomeRecords(contents).stored_run, transcripts)


def _delete_files(project: Project, paths: set[str]) -> None:
    """Delete files, and what the cache decoded from them."""
    store = project.store
    withdraw(store, paths)
    if paths:
        remaining_shards = plan_shards(store, project.catalog.cache, project.settings)
        deleting.clear_cache_of_other_shards(store, {shard.key for shard in remaining_shards})
