"""Making a grading of a selection: which of its runs the totals cover, and what they are held against."""

import dataclasses
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from tracekit.core.run import Run
from tracekit.core.verdicts import FAILED, FINE
from tracekit.grading.cache import ResultCache
from tracekit.grading.grading import Grading, Scope
from tracekit.grading.pins import Pin
from tracekit.grading.results import RunResult
from tracekit.grading.stimulus import stale_runs
from tracekit.project.current import (
    latest_is_older,
    missing_from_newest,
    newest,
    older_ids,
    recording_notices,
    without_forks,
)
from tracekit.project.selection import Selection, format_filter, recording_named
from tracekit.store.layout import LATEST

if TYPE_CHECKING:
    from tracekit.project.project import Project


class GradingTerms(Struct, kw_only=True):
    """All that `Project.grade` was asked for, besides the selection. One call may grade several selections so."""

    project: "Project"
    result_cache: ResultCache
    pins: Mapping[str, Pin]
    min_pass_rate: float | None
    rate_is_floor: bool  # it was given for this grading, and so holds even under --against
    require_all: bool
    # These two are for the other side of --against.
    judge: str | None
    no_cache: bool

    def grade(self, selection: Selection) -> Grading:
        grading = self._grade_in_full(selection)
        if selection.check is None or grading.exit_status != FINE:
            return grading
        # The runs that fail this check are all excused, but others may not be.
        without_check = self._grade_in_full(replace(selection, check=None))
        return dataclasses.replace(grading, hides_failure=without_check.exit_status == FAILED)

    def _grade_in_full(self, selection: Selection) -> Grading:
        name = self.result_cache.evaluator.against
        return self._grade_here(selection) if name is None else self._grade_against(name, selection)

    def _grade_against(self, name: str, selection: Selection) -> Grading:
        """Grade a selection, and compare it with the project as it is at a git ref or a path."""
        from tracekit.grading.against import against
        from tracekit.project.baseline.evaluation import evaluate_baseline

        # The baseline's runs have other verdicts, so a filter on those would choose other runs there.
        unfiltered = selection.without_verdict_filters
        grading = self._grade_here(selection)
        whole = self._grade_here(unfiltered) if selection.needs_grading else grading
        if selection.recording:
            unfiltered = replace(unfiltered, recording=recording_named(selection.recording, self.project.catalog))
        runs = [result.run for result in whole.selected]
        baseline = evaluate_baseline(self.project, name, unfiltered, runs, self.judge, no_cache=self.no_cache)
        newest_unseen = {run.id for run in newest([run for run in runs if run.id in baseline.unseen])}
        return against(name, grading, whole, baseline, newest_unseen=newest_unseen, rate_is_floor=self.rate_is_floor)

    def _grade_here(self, selection: Selection) -> Grading:
        runs = self.project.select(selection, self.result_cache.evaluator)
        selected = self.result_cache.results(runs)
        catalog = self.project.catalog

        older: set[str] = set()
        if selection.covers_only_current_runs:
            older = older_ids(catalog.runs, per_model=selection.per_model or selection.model is not None)
        stale = self._stale(runs, selection)
        covered = selected
        if older or stale:
            covered = [result for result in selected if result.run.id not in older and result.run.id not in stale]
        if selection.covers_only_current_runs:
            covered = [result for result in covered if not result.run.fork]

        unfiltered = selection.without_verdict_filters
        scope = Scope(unfiltered.match(catalog) if selection.needs_grading else runs, format_filter(unfiltered))
        return Grading(
            scope=scope,
            chosen_check=selection.check,
            selected=selected,
            covered=covered,
            result_cache=self.result_cache,
            pins=self.pins,
            older=older,
            stale=stale,
            voters=self._voters(covered, older, selection),
            expects_every_grader=selection.takes_whole_recordings,
            why_empty=None if runs else selection.why_empty(catalog),
            min_pass_rate=self.min_pass_rate,
            require_all=self.require_all,
            missing_from_newest=missing_from_newest(covered) if self.require_all else (),
            read_notices=cache(lambda: self._notices(selection, selected, older)),
        )

    def _notices(self, selection: Selection, selected: list[RunResult], older: set[str]) -> list[str]:
        if selection.recording == LATEST and selected:
            if all(result.run.fork for result in selected):
                return [f"{selected[-1].run.recording} is `latest`, but these runs are forks, and not whole trials"]
            runs = self.project.catalog.runs
            notice = latest_is_older(runs, older_ids(runs))
            return [notice] if notice else []
        return [] if selection.needs_grading else recording_notices(selected, older, requires_all=self.require_all)

    def _stale(self, runs: list[Run], selection: Selection) -> dict[str, str]:
        stimuli = self.result_cache.evaluator.graders.stimuli
        if not selection.covers_only_current_runs or not stimuli:
            return {}
        return stale_runs(without_forks(runs), stimuli, self.project.root, self.project.own_paths)

    def _voters(self, covered: list[RunResult], older: set[str], selection: Selection) -> list[Run] | None:
        """Find the runs that `pass_if` counts. A trial that --verdict or the like leaves out still has its vote."""
        graders = self.result_cache.evaluator.graders
        if not selection.needs_grading or not any(grader.pass_if for grader in graders.all):
            return None
        scenarios = {result.run.scenario for result in covered}
        unfiltered = self.project.select(selection.without_verdict_filters)
        trials = [run for run in unfiltered if run.scenario in scenarios and run.id not in older]
        if selection.covers_only_current_runs:
            trials = without_forks(trials)
        stale = self._stale(trials, selection)
        return [run for run in trials if run.id not in stale]
