"""Titles that tell runs apart in a list, and checks that share a name."""

from collections import Counter
from collections.abc import Iterable, Mapping

from tracekit.core.grouping import grouped
from tracekit.core.run import Run
from tracekit.core.text import plural
from tracekit.grading.graders import Graders
from tracekit.grading.results import RunResult


class RunTitles:
    """The titles of some runs. Trials are numbered afresh for each recording, so several may be `refund #1`."""

    def __init__(self, by_scenario: Mapping[str, list[RunResult]]) -> None:
        self._by_scenario = by_scenario
        # Filled in for a scenario when one of its runs is named, since a summary names only a few.
        self._namesakes: dict[str, dict[tuple[str, int], list[Run]]] = {}

    def of(self, run: Run) -> str:
        """Return a run's scenario and trial, and whatever else it takes to tell it from the others."""
        distinction = self.distinction(run)
        return f"{run.title} ({distinction})" if distinction else run.title

    def distinction(self, run: Run) -> str:
        """Return a run's model, its recording or both, if other runs have its scenario and trial. Otherwise ""."""
        if run.scenario not in self._namesakes:
            of_scenario = [result.run for result in self._by_scenario.get(run.scenario, [])]
            self._namesakes[run.scenario] = grouped(of_scenario, lambda other: (other.name, other.trial))
        namesakes = self._namesakes[run.scenario].get((run.name, run.trial), [])
        words = []
        if run.model and any(other.model != run.model for other in namesakes):
            words.append(run.model)
            namesakes = [other for other in namesakes if other.model == run.model]
        if any(other.recording != run.recording for other in namesakes):
            words.append(run.recording)
        return ", ".join(words)


class CheckTitles:
    """The titles of the graders' checks. Each scenario's grader may have a check of the same name."""

    def __init__(self, graders: Graders, removed: Iterable[str] = ()) -> None:
        """`removed` has the name of each check that is listed although the graders no longer have it."""
        self._uses = Counter(removed)
        for grader in graders.all:
            self._uses.update({check.name or check.kind for check in grader.checks})

    def of(self, name: str, scenarios: Iterable[str]) -> str:
        """Return a check's name, with its scenarios if the name alone is ambiguous."""
        scope = self.scope(name, scenarios)
        return f"{name} in {scope}" if scope else name

    def scope(self, name: str, scenarios: Iterable[str]) -> str:
        """Name a check's first scenario and count the rest, if another grader has its name too. Otherwise return ""."""
        unnumbered = name.rpartition("#")[0]
        if self._uses[name] < 2 and self._uses[unnumbered] < 2:
            return ""
        first, *others = sorted(set(scenarios))
        return f"{first} and {plural(len(others), 'other')}" if others else first
