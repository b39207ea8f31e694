"""Comparing a grading with the baseline that `--against` names: what counts against CI now that didn't there.

A run that both sides have is compared with itself, so a difference is a flip. A run that only today's side has is
compared with the runs that its scenario had there, so a difference is a change in the agent.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Literal, NamedTuple

from msgspec import structs

from tracekit.core.grouping import grouped
from tracekit.core.run import UNLABELLED
from tracekit.grading.flips import changes_between, pair_checks
from tracekit.grading.grading import Grading
from tracekit.grading.results import CheckChange, RunResult
from tracekit.grading.rule_changes import RuleChange, find_rule_changes
from tracekit.grading.state import CurrentRun, State, Verdicts, verdicts_of


class Regression(NamedTuple):
    """A run that counts against CI now, where nothing like it did in the baseline."""

    result: RunResult
    cause: Literal["graders", "agent"]  # the graders include the settings and the data that they read
    reason: str


class Tally(NamedTuple):
    """How many of a scenario's runs passed."""

    passed: int
    runs: int

    def __str__(self) -> str:
        return f"{self.passed:,}/{self.runs:,}" if self.runs else "no runs"


class AgentChange(NamedTuple):
    """A scenario whose current runs aren't those of the baseline. Both tallies are under the baseline's graders."""

    scenario: str
    model: str | None
    before: Tally
    after: Tally
    is_regression: bool

    @property
    def has_moved(self) -> bool:
        if self.is_regression or not self.before.runs:
            return True
        return self.before.passed * self.after.runs != self.after.passed * self.before.runs


class Contrast(NamedTuple):
    """How a grading differs from its baseline."""

    name: str  # the git ref or the path
    regressions: dict[str, Regression]  # by run id
    agent_changes: list[AgentChange]
    rule_changes: list[RuleChange]
    dropped_scenarios: list[str]  # graded there, and not here
    rate_fell: bool  # `min_pass_rate` isn't met, and there it was, or by less of a margin
    problems: list[str]  # what kept the baseline from being evaluated in full
    has_own_runs: bool  # False if the baseline has no store, so that both sides graded today's runs


def against(name: str, grading: Grading, whole: Grading, baseline: State) -> Grading:
    """Return the grading with its flips against a baseline, and with the exit status that follows from that.

    `whole` also has the runs that --verdict or --where left out, since a scenario is judged by all of its trials.
    """
    today = verdicts_of(whole)
    results = _with_flips(whole.selected, today, baseline)
    comparison = _Comparison(baseline, counted=whole.counted_failures)

    regressions: list[Regression] = []
    agent_changes = []
    current = [results[result.run.id] for result in whole.graded]
    for (scenario, model), trials in grouped(current, lambda result: (result.run.scenario, result.run.model)).items():
        earlier = comparison.earlier_trials(scenario, model)
        found = list(comparison.regressions(trials, earlier))
        regressions += found
        if any(trial.run.id not in comparison.current_there for trial in trials):
            by_agent = any(regression.cause == "agent" for regression in found)
            agent_changes.append(AgentChange(scenario, model, *comparison.tallies(trials, earlier), by_agent))

    shown = {result.run.id for result in grading.covered}
    contrast = Contrast(
        name=name,
        regressions={one.result.run.id: one for one in regressions if one.result.run.id in shown},
        agent_changes=sorted(agent_changes, key=lambda change: (not change.is_regression, not change.has_moved)),
        rule_changes=find_rule_changes(baseline, grading),
        dropped_scenarios=sorted({run.scenario for run in baseline.current} - {one.run.scenario for one in current}),
        rate_fell=_rate_fell(grading, baseline),
        problems=baseline.problems,
        has_own_runs=baseline.has_own_runs,
    )
    return replace(
        grading,
        selected=[results[result.run.id] for result in grading.selected],
        covered=[results[result.run.id] for result in grading.covered],
        contrast=contrast,
    )


def _with_flips(results: list[RunResult], today: dict[str, Verdicts], baseline: State) -> dict[str, RunResult]:
    """Give each result its verdict under the baseline's graders, and the checks that differ. Returns them by run id."""

    @cache
    def changes(before: Verdicts, after: Verdicts) -> tuple[CheckChange, ...]:
        return tuple(changes_between(before.checks, before.check_verdicts, after.checks, after.check_verdicts))

    by_id = {}
    for result in results:
        run_id = result.run.id
        before = baseline.verdicts_of(run_id)
        if before is not None:
            result = structs.replace(result, before=before.verdict, changes=changes(before, today[run_id]))
        by_id[run_id] = result
    return by_id


def _rate_fell(grading: Grading, baseline: State) -> bool:
    now = grading.rate_gate
    before = baseline.rate_gate
    if now is None or now.holds:
        return False
    return before is None or before.holds or now.share < before.share or now.minimum > before.minimum


class _Comparison:
    """The rules by which a scenario's trials are held against the baseline's."""

    def __init__(self, baseline: State, counted: set[str]) -> None:
        self._baseline = baseline
        self._counted = counted
        self._by_scenario = grouped(baseline.current, lambda run: run.scenario)
        self.current_there = {run.id: run for run in baseline.current}

    def earlier_trials(self, scenario: str, model: str | None) -> list[CurrentRun]:
        """Return a scenario's runs in the baseline: those of the same model, or all of them if the model is new."""
        runs = self._by_scenario.get(scenario, [])
        return [run for run in runs if run.model == model] or runs

    def tallies(self, trials: list[RunResult], earlier: list[CurrentRun]) -> tuple[Tally, Tally]:
        passed_before = sum(verdicts.verdict == "pass" for verdicts in self._verdicts_there(earlier))
        passed = sum((trial.before or trial.verdict) == "pass" for trial in trials)
        return Tally(passed_before, len(earlier)), Tally(passed, len(trials))

    def regressions(self, trials: list[RunResult], earlier: list[CurrentRun]) -> Iterator[Regression]:
        failures = sum(trial.run.id in self._counted for trial in trials)
        failures_before = sum(run.counts for run in earlier)
        fails_more_often = failures * len(earlier) > failures_before * len(trials)
        verdicts_before = self._verdicts_there(earlier)
        distinct_earlier = set(verdicts_before)
        # Under the baseline's graders on both sides, only the agent can make a difference.
        failed_before = sum(verdicts.verdict == "fail" for verdicts in verdicts_before)
        agent_got_worse = sum(trial.before == "fail" for trial in trials) * len(earlier) > failed_before * len(trials)

        for trial in trials:
            run = trial.run
            there = self._baseline.verdicts_of(run.id)
            # One run under two versions of the graders has no noise, so no gate excuses its flip.
            if trial.before == "pass" and trial.ci_verdict != "pass":
                yield Regression(trial, "graders", "stopped passing")
            elif run.id not in self._counted:
                continue
            elif run.id in self.current_there:
                if not self.current_there[run.id].counts:
                    yield Regression(trial, "graders", _why_it_counts_now(there))
                elif _breaks_a_new_contract(trial):
                    yield Regression(trial, "graders", "newly fails a contract check")
            elif trial.before is None and (not earlier or fails_more_often):
                yield Regression(trial, "graders", _why_it_counts_now(None))
            elif not earlier or run.scenario == UNLABELLED:
                yield Regression(trial, "agent", "is new, and fails")
            elif fails_more_often and agent_got_worse:
                yield Regression(trial, "agent", "fails, in a scenario that now fails more often")
            elif fails_more_often:
                yield Regression(trial, "graders", _why_it_counts_now(there))
            else:
                newly_failed = self._newly_failed_checks(there, distinct_earlier)
                if newly_failed:
                    yield Regression(trial, "agent", f"fails {', '.join(newly_failed)}, unlike the runs before it")

    def _verdicts_there(self, runs: list[CurrentRun]) -> list[Verdicts]:
        return [self._baseline.distinct[self._baseline.positions[run.id]] for run in runs]

    @staticmethod
    def _newly_failed_checks(there: Verdicts | None, earlier: set[Verdicts]) -> list[str]:
        """Name the baseline's checks that a new run fails, and that none of the runs before it failed."""
        if there is None:
            return []
        failed = {
            position
            for position, verdict in enumerate(there.check_verdicts)
            if verdict == "fail" and not there.checks[position].known_gap
        }
        for old in earlier:
            pairs = pair_checks(old.checks, there.checks)
            failed -= {position for position, paired in pairs.items() if old.check_verdicts[paired] == "fail"}
        return [there.checks[position].name for position in sorted(failed)]


def _breaks_a_new_contract(result: RunResult) -> bool:
    if not result.changes:
        return False
    broken = {check.name for check in result.checks if check.breaks_contract}
    return any(change.name in broken and change.before != "fail" for change in result.changes)


def _why_it_counts_now(there: Verdicts | None) -> str:
    if there is None or there.verdict is None:
        return "fails, and was ungraded"
    if there.verdict != "fail":
        return f"fails, and was {there.verdict}"
    if there.ci_verdict != "fail":
        return "fails, and is no longer a known gap"
    return "fails, and is no longer within pass_if or min_pass_rate"
