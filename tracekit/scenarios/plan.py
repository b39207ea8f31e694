"""Which trials to run, in what order, and what they are likely to cost."""

import re
import time
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

from tracekit.core.errors import TracekitError
from tracekit.core.run import Run
from tracekit.grading.stimulus import Stimulus
from tracekit.index.catalog import Catalog
from tracekit.project.selection import older_ids
from tracekit.providers.client import Model

SHARD_FACT = "shard"
# Slices must agree on the durations, so one that has just run mustn't change them for the others.
_SHARD_SETTLING_SECONDS = 6 * 3600
_RECENT_RUNS = 10


class Planned(NamedTuple):
    """A scenario to put to one model. What no stored run tells is None."""

    scenario: str
    stimulus: Stimulus
    model: Model | None
    seconds: float | None  # of one trial
    cost: float | None


class Slice(NamedTuple):
    number: int
    total: int

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"

    @classmethod
    def parse(cls, text: str) -> "Slice":
        found = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", text)
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise TracekitError(f"--shard takes a slice and how many there are, such as 2/5, not {text!r}")
        return cls(int(found[1]), int(found[2]))


class History:
    """What stored runs say of each scenario."""

    def __init__(self, catalog: Catalog, scenarios: Iterable[str]) -> None:
        self._catalog = catalog
        self._runs: dict[str, list[Run]] = {scenario: [] for scenario in scenarios}
        for run in catalog.runs:
            self._runs.get(run.scenario, []).append(run)

    def planned(self, scenario: str, stimulus: Stimulus, model: Model | None) -> Planned:
        complete = [run for run in self._runs[scenario] if run.complete]
        same_model = _of_model(complete, model)
        # Another model's time is a fair guess, and its cost is not.
        seconds = _recent_mean(run.seconds for run in same_model or complete)
        return Planned(scenario, stimulus, model, seconds, _recent_mean(run.cost for run in same_model))

    def has_current_run(self, planned: Planned, stale: Iterable[str]) -> bool:
        """A run that is incomplete answers nothing, so it doesn't count."""
        runs = _of_model(self._runs[planned.scenario], planned.model)
        left_out = older_ids(runs).union(stale)
        return any(run.complete and run.id not in left_out for run in runs)

    def slice(self, wanted: Slice) -> set[str]:
        """The scenarios of one of several slices with about the same expected time."""
        known = {
            scenario: _recent_mean(run.seconds for run in runs if self._is_settled(run))
            for scenario, runs in self._runs.items()
        }
        typical = fmean([seconds for seconds in known.values() if seconds] or [1])
        expected = {scenario: seconds or typical for scenario, seconds in known.items()}
        loads, chosen = [0.0] * wanted.total, set()
        for scenario in sorted(expected, key=lambda name: (-expected[name], name)):
            lightest = loads.index(min(loads))
            loads[lightest] += expected[scenario]
            if lightest + 1 == wanted.number:
                chosen.add(scenario)
        return chosen

    def _is_settled(self, run: Run) -> bool:
        is_recent = time.time() - run.time < _SHARD_SETTLING_SECONDS
        return run.complete and not (is_recent and SHARD_FACT in self._catalog.transcript(run).facts)


def _of_model(runs: list[Run], model: Model | None) -> list[Run]:
    return [run for run in runs if model is None or run.model == model.name]


def _recent_mean(figures: Iterable[float | None]) -> float | None:
    known = [figure for figure in figures if figure is not None][-_RECENT_RUNS:]
    return fmean(known) if known else None


def longest_first(planned: Sequence[Planned]) -> list[Planned]:
    """One that has never run may be the longest of all."""
    return sorted(planned, key=lambda one: -(float("inf") if one.seconds is None else one.seconds))


def wall_seconds(planned: Sequence[Planned], repeat: int, jobs: int) -> float:
    """How long the trials with a known duration take, `jobs` at a time."""
    loads = [0.0] * jobs
    for one in longest_first(planned):
        for _ in range(repeat):
            loads[loads.index(min(loads))] += one.seconds or 0
    return max(loads)
