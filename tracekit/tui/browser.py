"""A project that stays open while its runs and graders change."""

import gc
from typing import NamedTuple

from msgspec import Struct

from tracekit.advice.starters import pin_run
from tracekit.core.errors import TracekitError
from tracekit.core.run import Run
from tracekit.core.spending import Spending
from tracekit.core.transcript import Transcript
from tracekit.core.workers import collector_paused
from tracekit.grading.evaluation import CheckMark, Mark
from tracekit.grading.graders import Graders
from tracekit.grading.pins import Pin, read_pins
from tracekit.grading.results import Checked, Results
from tracekit.grading.selection import Selection
from tracekit.grading.sources import Sources
from tracekit.grading.totals import Grading, Marked, Summary
from tracekit.grading.work import Marker
from tracekit.index.catalog import Catalog
from tracekit.project.project import EVERYTHING, Project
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
    mark: Mark
    checks: list[Checked]
    whys: list[str]
    pin: Pin | None
    results: Results

    @property
    def run(self) -> Run:
        return self.transcript.run

    def reads_facts(self, mark: CheckMark) -> bool:
        graders = (one for one in self.results.marker.graders.matching(self.run.scenario) if one.path == mark.path)
        checks = (check for grader in graders for check in grader.checks if check.line == mark.line)
        return any(leaf.kind == "fact" for check in checks for leaf in check.leaves())


class Overview(NamedTuple):
    """One view of the project at one moment. All that is slow to work out has been."""

    view: View
    grading: Grading
    summary: Summary
    flips: list[Marked]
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
        results = self.grading.results
        if run_id not in results.catalog.places:
            raise TracekitError(f"run {run_id} is no longer in the store")
        transcript = results.catalog.transcript(run := results.catalog.run(run_id))
        _ = transcript.detail, transcript.facts  # decoded now, rather than on the thread that draws them
        whys = results.marker.graders.whys(run.scenario)
        return Opened(transcript, results.mark(run), results.checks(run), whys, self.grading.pins.get(run_id), results)

    def counterparts(self, run: Run, first: str | None = None) -> list[str]:
        """The ids of the runs to compare it with: `first`, then its scenario's that fared otherwise, then the rest."""
        results = self.grading.results
        others = [one for one in results.catalog.runs if one.scenario == run.scenario and one.id != run.id]
        passed = results.mark(run).verdict == "pass"

        def distance(one: Marked) -> tuple[bool, ...]:
            is_opposite = one.mark.verdict == ("fail" if passed else "pass")
            return not is_opposite, one.run.recording != run.recording, one.run.model != run.model

        ids = [one.run.id for one in sorted(map(Marked, others, results.marks(others)), key=distance)]
        return list(dict.fromkeys([first, *ids])) if first and first != run.id else ids


class Browser:
    """One thread at a time may `look`. A look may be abandoned by raising from the project's `progress`."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self._search = Search()
        self._changes, self._changes_read = 1, 0
        self._results: Results | None = None
        self._pins: dict[str, Pin] = {}
        self._grader_error: TracekitError | None = None

    def expire(self) -> None:
        """Have the next look read the store and the graders again."""
        self._changes += 1

    def pin(self, run: Run, pin: Pin) -> None:
        pin_run(self.project, run, pin)

    def look(self, view: View, kept: frozenset[str] = frozenset()) -> Overview:
        """The scenarios in `kept` are shown even if they pass."""
        with collector_paused():
            is_first = self._results is None
            results, filter_error = self._read(), None
            try:
                runs = self.project.runs(view.selection, results)
            except TracekitError as error:
                runs, filter_error = [], error
            if view.search:
                runs = self._search.among(runs, view.search, results.catalog)
            grading = Grading(
                results,
                runs,
                view.selection,
                self._pins,
                every_run=view.by == "recording",
                for_each_model=view.by == "model",
                root=self.project.root,
            )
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

    def _read(self) -> Results:
        changes, project = self._changes, self.project
        if self._results and changes == self._changes_read:
            return self._results
        project.refresh()
        if self._results:
            # Results and catalogs are cycles, and of a large store each one that is left over holds 80 MB.
            gc.collect()
            if _keys(project.catalog) == _keys(self._results.catalog):
                project.catalog = self._results.catalog
        catalog, self._grader_error = project.catalog, None
        try:
            self._pins = read_pins(project.graders_path)
        except TracekitError as error:
            self._grader_error = error
        try:
            self._results = project.results(flips=True)
        except TracekitError as error:
            last = self._results.marker if self._results else Marker(Graders(Sources({}, "")), None, [])
            self._results, self._grader_error = Results(catalog, last), error
        self._changes_read = changes
        return self._results


def _keys(catalog: Catalog) -> list[str]:
    return [shard.key for shard in catalog.shards]
