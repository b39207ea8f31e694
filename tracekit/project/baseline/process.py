"""What the baseline's process does: it grades one state of the project, and writes down the result."""

import gc
import os
import sys
from contextlib import nullcontext, suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from tracekit.core.errors import TracekitError
from tracekit.grading.cache import ResultCache
from tracekit.grading.grading import Grading
from tracekit.grading.state import State, current_runs, state_of, verdicts_of
from tracekit.index.cache import Cache, shard_of_entry
from tracekit.project.baseline.isolation import isolate
from tracekit.project.baseline.request import Answer, Place, Request
from tracekit.project.project import Project


def main(request_file: str, answer_file: str) -> None:
    gc.set_threshold(100_000, 20, 100)
    request = msgspec.msgpack.decode(Path(request_file).read_bytes(), type=Request)
    place = request.place
    os.chdir(place.folder)
    sys.path[:] = request.module_path
    isolate(place)
    try:
        answer = Answer(state=_grade(request))
    except (TracekitError, OSError) as error:
        answer = Answer(error=_without_root(str(error), place))
    Path(answer_file).write_bytes(msgspec.msgpack.encode(answer))
    gc.freeze()  # exiting would otherwise search every object for cycles


def _grade(request: Request) -> State:
    place = request.place
    own = Project(place.store, place.graders, warn=lambda _: None)
    own = _with_own_store(own, place)
    _require_files(own, place)
    todays = own.with_store(request.todays_store)
    if place.root and not own.graders_path.resolve().is_relative_to(place.root):
        raise TracekitError(f"its graders, {own.graders_path.resolve()}, are outside it, and so have no version there")

    is_inside = place.root is not None and own.store.root.resolve().is_relative_to(place.root)
    has_own_runs = is_inside and bool(own.store.files() or not place.may_borrow_runs)
    project = own if has_own_runs else todays
    if has_own_runs:
        _share_decoded_shards(Path(request.todays_cache), Cache.of(own.store).folder)

    selection = request.selection
    # A new recording is held against what was current there.
    if selection.recording and not any(run.is_in(selection.recording) for run in project.catalog.runs):
        selection = replace(selection, recording=None)
    with project.on_cluster(request.cluster) if request.cluster else nullcontext():
        evaluator = project.evaluator(judge=request.judge)
        grading = project.grade(selection, evaluator, afresh=True, no_cache=request.no_cache, remember=False)
        state = state_of(grading)
        if grading.older and len({result.run.model for result in grading.selected}) > 1:
            per_model = project.grade(replace(selection, per_model=True), evaluator, remember=False)
            state.of_other_models = [run for run in current_runs(per_model) if run.id in grading.older]
    # Other graders are expected to grade the same runs, and that needs no notice.
    state.has_own_runs = has_own_runs or place.root is None
    state.problems = [_without_root(problem, place) for problem in state.problems]

    new_ids = [run_id for run_id in request.todays_runs if run_id not in state.positions]
    state.unseen = set(new_ids)
    if new_ids:
        catalog = todays.catalog
        # The judge's answers on the new runs are in today's store, so the graders are loaded again.
        evaluator = todays.evaluator(judge=request.judge)
        result_cache = ResultCache(catalog, evaluator, todays.pool, afresh=True, no_cache=request.no_cache)
        results = result_cache.results([catalog.run(run_id) for run_id in new_ids if run_id in catalog.places])
        state.add(verdicts_of(Grading(selected=results, covered=results, result_cache=result_cache)))
    return state


def _with_own_store(project: Project, place: Place) -> Project:
    """Give the baseline its version of a store that an absolute path or a link puts in today's tree."""
    if place.root is None or place.todays_root is None or "://" in str(project.store):
        return project
    store = project.store.root.resolve()
    if store.is_relative_to(place.root) or not store.is_relative_to(place.todays_root):
        return project
    return project.with_store(str(place.root / store.relative_to(place.todays_root)))


def _require_files(project: Project, place: Place) -> None:
    """Refuse a baseline whose store or graders are incomplete, which would look as if it had fewer runs or checks."""
    for missing in map(Path, place.missing_files):
        for needed in (project.store.root.resolve(), project.graders_path.resolve()):
            if missing.is_relative_to(needed) or needed.is_relative_to(missing):
                raise TracekitError(
                    f"{missing} is in Git LFS or a submodule, and that version of it isn't on this machine; "
                    "`git lfs fetch` with the ref, or `git fetch` in the submodule, gets it"
                )


def _share_decoded_shards(todays_cache: Path, cache: Path) -> None:
    """Link what is already decoded into the baseline's cache. A shard's key covers its content and the settings."""
    present = set(os.listdir(cache))
    for name in os.listdir(todays_cache):
        if name not in present and shard_of_entry(name) == name.partition(".")[0]:
            with suppress(OSError):
                os.link(todays_cache / name, cache / name)


def _without_root(message: str, place: Place) -> str:
    return message.replace(place.root + os.sep, "") if place.root else message
