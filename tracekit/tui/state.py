"""What the browser shows of a project, and how that is loaded again as the runs and graders change.

Everything here may be slow, so the app calls it on background threads.
"""

import dataclasses
import gc
import glob
import math
from dataclasses import dataclass

from msgspec import Struct
from msgspec.structs import replace

from tracekit.core.errors import TracekitError
from tracekit.core.grouping import grouped
from tracekit.core.run import Run
from tracekit.core.spending import Spending
from tracekit.core.transcript import Transcript, fully_read
from tracekit.core.workers import collector_paused, mark_as_lasting
from tracekit.grading.evaluator import Evaluator
from tracekit.grading.graders import load_graders
from tracekit.grading.grading import Grading
from tracekit.grading.pins import Pin, read_pins
from tracekit.grading.results import CheckResult, RunResult
from tracekit.grading.sources import Files, Sources, is_grader_file, is_table, read_sources
from tracekit.project.project import Project
from tracekit.project.selection import EVERYTHING, Selection
from tracekit.project.watching import state_of_settings
from tracekit.tui.groups import GRID, Group, Grouping, TopCauses, group_scenarios, model_name, top_causes
from tracekit.tui.search import Search

# No run matches this, so grading it grades no shard.
_NO_RUNS = Selection(started_before=-math.inf, every_run=True)
# Finding the causes of this many takes about 15 ms.
_MAX_FAILURES_FOR_FIRST_CAUSES = 5000


class Abandoned(Exception):
    """Raised in a background thread to stop work that nobody is waiting for any more."""


class ViewOptions(Struct, frozen=True):
    """What the user has asked to see in the overview."""

    selection: Selection = EVERYTHING
    search: str = ""
    grouping: Grouping = "category"
    show_everything: bool = False  # or else only what didn't pass

    @classmethod
    def of(cls, selection: Selection, search: str = "", grouping: Grouping = "category") -> "ViewOptions":
        """Make the options for a new filter or search. One that asks by content shows passing runs too."""
        asks_by_content = bool(search or selection.needs_grading)
        return cls(selection=selection, search=search, grouping=grouping, show_everything=asks_by_content)


@dataclass(frozen=True, eq=False, kw_only=True)
class ProjectState:
    """The project at one moment, under one set of view options. All that is slow to work out is already done."""

    options: ViewOptions
    grading: Grading
    groups: list[Group]
    top_causes: TopCauses | None  # only above the categories
    defers_causes: bool  # they were left for the next load, so that the first screen comes sooner
    model_totals: dict[str, Grading]  # only for the grid
    spending: Spending
    models: list[str]
    commits: list[str]
    grader_error: TracekitError | None  # if set, the verdicts are those of the last graders that loaded
    filter_error: TracekitError | None  # if set, no run is selected

    @property
    def flips(self) -> list[RunResult]:
        return self.grading.worst_flips_first

    @property
    def graders_digest(self) -> str:
        return self.grading.graders.sources.digest


class StateLoader:
    """Loads a project's state again and again, and keeps whatever hasn't changed from one load to the next.

    Only one thread at a time may call `load`. A load can be abandoned by raising from the project's `progress`.
    """

    def __init__(self, project: Project) -> None:
        self._project = project
        self._search = Search()
        # Two counters and not a flag, so that a change which arrives during a load is not lost.
        self._changes_announced = 1
        self._changes_read = 0
        self._changes_looked_at = 0  # by `is_outdated`
        self._grader_files: Files | None = None  # as they were last read, whether or not they loaded
        self._settings_file: object = None  # likewise
        self._evaluator: Evaluator | None = None
        self._pins: dict[str, Pin] = {}
        self._grader_error: TracekitError | None = None

    def expire(self) -> None:
        """Have the next load read the store and the graders again."""
        self._changes_announced += 1

    def is_outdated(self) -> bool:
        """Say whether the graders or settings were edited since the load under way read them. Its thread may ask."""
        changes = self._changes_announced
        if changes == self._changes_looked_at:
            return False
        self._changes_looked_at = changes
        if state_of_settings(self._project) != self._settings_file:
            return True
        return _grader_files(self._project) != self._grader_files

    def load(self, options: ViewOptions, kept_scenarios: frozenset[str] = frozenset()) -> ProjectState:
        """Grade and group the runs that the options ask for. The kept scenarios are shown even if they pass."""
        with collector_paused():
            is_first_load = self._evaluator is None
            if not is_first_load:
                # Earlier states are cycles, and of a large store each one that is left over holds 50 MB or more.
                gc.collect()
            grading, filter_error = self._grade(options, self._read_changes())
            _cache_totals(grading)
            groups = group_scenarios(
                grading, options.grouping, show_everything=options.show_everything, kept_scenarios=kept_scenarios
            )
            runs = [result.run for result in grading.covered]
            wants_causes = options.grouping == "category"
            defers_causes = wants_causes and is_first_load and grading.failed > _MAX_FAILURES_FOR_FIRST_CAUSES
            state = ProjectState(
                options=options,
                grading=grading,
                groups=groups,
                top_causes=top_causes(grading) if wants_causes and not defers_causes else None,
                defers_causes=defers_causes,
                model_totals=_model_totals(grading) if options.grouping == GRID else {},
                spending=Spending.of(runs),
                models=sorted({run.model for run in runs if run.model and run.model_calls}),
                commits=sorted({run.git_commit for run in runs if run.git_commit and run.model_calls}),
                grader_error=self._grader_error,
                filter_error=filter_error,
            )
            if is_first_load:
                mark_as_lasting()
            return state

    def _grade(self, options: ViewOptions, evaluator: Evaluator) -> tuple[Grading, TracekitError | None]:
        """Grade the runs that match the filter and the search. A bad filter gives no runs, and its error."""
        selection = replace(
            options.selection, every_run=options.grouping == "recording", per_model=options.grouping in ("model", GRID)
        )
        try:
            grading = self._project.grade(selection, evaluator, pins=self._pins)
        except TracekitError as error:
            return self._project.grade(_NO_RUNS, evaluator, pins=self._pins), error
        if options.search:
            # A trial that the search leaves out still has its vote in a gate.
            grading = dataclasses.replace(grading, voters=grading.voters or [result.run for result in grading.covered])
            grading = grading.restricted_to(self._search.among(grading, options.search))
        if options.search or selection.every_run or selection.per_model:
            # These totals are not the ones that `grade` holds to the minimum.
            grading = dataclasses.replace(grading, min_pass_rate=None)
        return grading, None

    def _read_changes(self) -> Evaluator:
        """Read the store, the pins and the graders if they have expired, and return the graders to use."""
        changes = self._changes_announced
        if self._evaluator and changes == self._changes_read:
            return self._evaluator

        self._grader_error = None
        self._settings_file = state_of_settings(self._project)
        try:
            self._project.refresh_settings()
        except TracekitError as error:
            self._grader_error = error
        self._changes_looked_at = changes
        self._grader_files = _grader_files(self._project)
        self._project.refresh_if_changed()
        try:
            self._pins = read_pins(self._project.graders_path)
        except TracekitError as error:
            self._grader_error = error
        try:
            self._evaluator = self._project.evaluator(flips=True)
        except TracekitError as error:
            self._grader_error = error
            if self._evaluator is None:
                self._evaluator = Evaluator(load_graders(Sources({}, "")))
        self._changes_read = changes
        return self._evaluator


def _grader_files(project: Project) -> Files | None:
    """Read the files that hold checks and cases. Others are left out, since a check may write one as it grades."""
    try:
        files = read_sources(project.graders_path, project.root).files
    except TracekitError:
        return None  # loading them will say what is wrong
    return {
        path: content
        for path, content in files.items()
        if is_grader_file(path) or is_table(path) or path.endswith(".py")
    }


def _cache_totals(grading: Grading) -> None:
    """Have a grading work out its lazy totals now, rather than on the thread that draws them."""
    _ = grading.total, grading.failed_on_known_gaps, grading.stale_count, grading.worst_flips_first, grading.broken_pins
    _ = grading.gates, grading.rate_gate, grading.tags


def _model_totals(grading: Grading) -> dict[str, Grading]:
    return {model: grading.subset(results) for model, results in grouped(grading.covered, model_name).items()}


def read_run(grading: Grading, run_id: str) -> tuple[RunResult, Transcript]:
    """Read a run's result and transcript in full, so that nothing is left to decode on the thread that draws them."""
    catalog = grading.catalog
    if run_id not in catalog.places:
        raise TracekitError(f"run {run_id} is no longer in the store")
    run = catalog.run(run_id)
    transcript = fully_read(catalog.transcript(run))
    [result] = grading.results_of([run])
    checks = [_with_outcome_read(check) for check in result.checks]
    return replace(result, read_checks=lambda _: checks), transcript


def _with_outcome_read(check: CheckResult) -> CheckResult:
    outcome = check.outcome
    return replace(check, read_outcome=lambda: outcome)


def runs_to_compare(grading: Grading, run: Run, marked_run_id: str | None = None) -> list[str]:
    """List the ids of the runs to set beside this one.

    The marked run comes first, then its parent and its forks, then the scenario's runs that fared otherwise.
    """
    [own_result] = grading.results_of([run])
    opposite_verdict = "fail" if own_result.verdict == "pass" else "pass"

    def distance(other: RunResult) -> tuple[bool, ...]:
        return (
            run.fork is None or other.run.id != run.fork.parent,
            other.run.fork is None or other.run.fork.parent != run.id,
            other.verdict != opposite_verdict,
            other.run.recording != run.recording,
            other.run.model != run.model,
        )

    trials = Selection(scenario=glob.escape(run.scenario)).match(grading.catalog)
    others = grading.results_of([trial for trial in trials if trial.id != run.id])
    run_ids = [other.run.id for other in sorted(others, key=distance)]
    if marked_run_id is None or marked_run_id == run.id:
        return run_ids
    return [marked_run_id] + [run_id for run_id in run_ids if run_id != marked_run_id]
