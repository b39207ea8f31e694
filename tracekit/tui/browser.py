"""A project that stays open while its runs and graders change."""

import gc
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from tracekit.core.errors import TracekitError
from tracekit.core.run import Run
from tracekit.core.spending import Spending
from tracekit.core.transcript import Transcript
from tracekit.core.workers import collector_paused
from tracekit.grading.evaluator import Evaluator
from tracekit.grading.graders import Graders
from tracekit.grading.grading import Grading, Summary
from tracekit.grading.pins import Pin, read_pins
from tracekit.grading.results import CheckResult, RunResult
from tracekit.grading.sources import Sources
from tracekit.project.project import Project
from tracekit.project.selection import EVERYTHING, Selection
from tracekit.tui.groups import Group, Grouping, groups
from tracekit.tui.search import Search


class View(Struct, frozen=True):
    """What a person has asked to see."""

    selection: Selection = EVERYTHING
    search: str = ""
    by: Grouping = "category"
    everything: bool = False  # or else only what didn't pass

    @classmethod
    def of(cls, selection: Selection, search: str = "", by: Grouping = "category") -> "View":
        """Whoever asks for runs by what they hold wants those that passed too."""
        return cls(selection, search, by, everything=bool(search or selection.verdict or selection.where))


class Opened(NamedTuple):
    transcript: Transcript
    mark: RunResult
    checks: list[CheckResult]
    whys: list[str]
    pin: Pin | None
    grading: Grading

    @property
    def run(self) -> Run:
        return self.transcript.run

    def reads_facts(self, mark: CheckResult) -> bool:
        graders = (one for one in self.grading.graders.matching(self.run.scenario) if one.path == mark.path)
        checks = (check for grader in graders for check in grader.checks if check.line == mark.line)
        return any(leaf.kind == "fact" for check in checks for leaf in check.leaves())


class Overview(NamedTuple):
    """One view of the project at one moment. All that is slow to work out has been."""

    view: View
    grading: Grading
    summary: Summary
    flips: list[RunResult]
    groups: list[Group]
    spending: Spending
    models: list[str]
    commits: list[str]
    grader_error: TracekitError | None  # then the verdicts are those of the last graders that loaded
    filter_error: TracekitError | None  # then no run is selected

    @property
    def graders_digest(self) -> str:
        return self.grading.graders.sources.digest

    def open(self, run_id: str) -> Opened:
        results = self.grading
        if run_id not in results.catalog.places:
            raise TracekitError(f"run {run_id} is no longer in the store")
        transcript = results.catalog.transcript(run := results.catalog.run(run_id))
        _ = transcript.detail, transcript.facts  # decoded now, rather than on the thread that draws them
        whys = results.graders.whys(run.scenario)
        [result] = results.results_of([run])
        return Opened(transcript, result, result.checks, whys, self.grading.pins.get(run_id), results)

    def counterparts(self, run: Run, first: str | None = None) -> list[str]:
        """The ids of the runs to compare it with: `first`, then its scenario's that fared otherwise, then the rest."""
        results = self.grading
        others = [one for one in results.catalog.runs if one.scenario == run.scenario and one.id != run.id]
        passed = results.results_of([run])[0].verdict == "pass"

        def distance(one: RunResult) -> tuple[bool, ...]:
            is_opposite = one.mark.verdict == ("fail" if passed else "pass")
            return not is_opposite, one.run.recording != run.recording, one.run.model != run.model

        ids = [one.run.id for one in sorted(results.results_of(others), key=distance)]
        return list(dict.fromkeys([first, *ids])) if first and first != run.id else ids


class Browser:
    """One thread at a time may `look`. A look may be abandoned by raising from the project's `progress`."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self._search = Search()
        self._changes, self._changes_read = 1, 0
        self._evaluator: Evaluator | None = None
        self._pins: dict[str, Pin] = {}
        self._grader_error: TracekitError | None = None

    def expire(self) -> None:
        """Have the next look read the store and the graders again."""
        self._changes += 1

    def pin(self, run: Run, pin: Pin) -> None:
        self.project.pin(run, pin)

    def look(self, view: View, kept: frozenset[str] = frozenset()) -> Overview:
        """The scenarios in `kept` are shown even if they pass."""
        with collector_paused():
            is_first = self._evaluator is None
            evaluator, filter_error = self._read(), None
            selection = replace(view.selection, every_run=view.by == "recording", per_model=view.by == "model")
            try:
                grading = self.project.grade(selection, evaluator, pins=self._pins)
            except TracekitError as error:
                grading, filter_error = self.project.grade(EVERYTHING, evaluator, pins=self._pins).subset([]), error
            if view.search:
                runs = self._search.among([result.run for result in grading.selected], view.search, grading.catalog)
                grading = grading.restricted_to({run.id for run in runs})
            shown = groups(grading, view.by, everything=view.everything, kept=kept)
            covered = [one.run for one in grading.covered if one.run.model_calls]
            models = sorted(filter(None, {run.model for run in covered}))
            commits = sorted(filter(None, {run.git_commit for run in covered}))
            totals = grading.summary, grading.worst_flips_first, shown, Spending.of(covered), models, commits
            if is_first:
                # All that has been made so far is here to stay, so it goes straight to the oldest generation.
                gc.freeze()
                gc.unfreeze()
            return Overview(view, grading, *totals, self._grader_error, filter_error)

    def _read(self) -> Evaluator:
        changes, project = self._changes, self.project
        if self._evaluator and changes == self._changes_read:
            return self._evaluator
        if self._evaluator:
            # Results and catalogs are cycles, and of a large store each one that is left over holds 80 MB.
            gc.collect()
        project.refresh_if_changed()
        self._grader_error = None
        try:
            self._pins = read_pins(project.graders_path)
        except TracekitError as error:
            self._grader_error = error
        try:
            self._evaluator = project.evaluator(flips=True)
        except TracekitError as error:
            self._evaluator, self._grader_error = self._evaluator or Evaluator(Graders(Sources({}, ""))), error
        self._changes_read = changes
        return self._evaluator
