"""Comparing a grading with the baseline that `--against` names: what counts against CI now that didn't there.

A run that both sides have is compared with itself, so a difference is a flip. A run that only today's side has is
compared with the runs that its scenario had there, so a difference is a change in the agent.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Set
from dataclasses import replace
from functools import cache
from math import inf
from typing import Literal, NamedTuple

from msgspec import structs

from tracekit.core.grouping import grouped
from tracekit.core.run import UNLABELLED
from tracekit.grading.flips import CheckComparison, pair_checks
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
    rate_fell: bool  # whether a rate below `min_pass_rate` counts: it is worse than there, or the option asked for it
    # Recordings that are new here and fail more, but that a later one of the baseline keeps out of the totals.
    overtaken: list[str]
    problems: list[str]  # what kept the baseline from being evaluated in full
    has_own_runs: bool  # False if the baseline has no store, so that both sides graded today's runs


def against(
    name: str, grading: Grading, whole: Grading, baseline: State, *, newest_unseen: Set[str], rate_is_floor: bool
) -> Grading:
    """Return the grading with its flips against a baseline, and with the exit status that follows from that.

    `whole` also has the runs that --verdict or the like left out, since a scenario is judged by all of its trials.
    `newest_unseen` has the ids of the runs that would be current if the baseline's weren't there.
    """
    today = verdicts_of(whole)
    results = _with_flips(whole.selected, today, baseline)
    rule_changes = find_rule_changes(baseline, grading)
    has_same_rules = not rule_changes and not any(
        result.deciding_changes for result in results.values() if result.changes
    )
    comparison = _Comparison(baseline, counted=whole.counted_failures, has_same_rules=has_same_rules)

    regressions: list[Regression] = []
    agent_changes = []
    current = [results[result.run.id] for result in whole.graded]
    for (scenario, model), trials in grouped(current, lambda result: (result.run.scenario, result.run.model)).items():
        earlier = comparison.earlier_trials(scenario, model)
        found = list(comparison.regressions(trials, earlier))
        regressions += found
        if any(comparison.is_new_trial(trial) for trial in trials):
            by_agent = any(regression.cause == "agent" for regression in found)
            agent_changes.append(AgentChange(scenario, model, *comparison.tallies(trials, earlier), by_agent))

    shown = {result.run.id for result in grading.covered}
    contrast = Contrast(
        name=name,
        regressions={one.result.run.id: one for one in regressions if one.result.run.id in shown},
        agent_changes=sorted(agent_changes, key=lambda change: (not change.is_regression, not change.has_moved)),
        rule_changes=rule_changes,
        dropped_scenarios=sorted({run.scenario for run in baseline.current} - {one.run.scenario for one in current}),
        rate_fell=rate_is_floor or _rate_fell(grading, baseline),
        overtaken=_overtaken(whole, results, baseline, newest_unseen & whole.older),
        problems=baseline.problems,
        has_own_runs=baseline.has_own_runs,
    )
    if not baseline.rules:
        grading = grading.with_notices([f"{name} has no graders for this project, so every failure counts as new"])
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
        return tuple(CheckComparison(before.checks, after.checks).changes(before.side, after.side))

    @cache
    def scoring(before: Verdicts) -> tuple[float | None, bool]:
        return before.side.run_score, before.side.uses_scores

    by_id = {}
    for result in results:
        run_id = result.run.id
        before = baseline.verdicts_of(run_id)
        if before is not None:
            score_before, used_scores = scoring(before)
            result = structs.replace(
                result,
                before=before.verdict,
                changes=changes(before, today[run_id]),
                score_before=score_before,
                used_scores_before=used_scores,
            )
        by_id[run_id] = result
    return by_id


def _overtaken(whole: Grading, results: dict[str, RunResult], baseline: State, ids: Set[str]) -> list[str]:
    """Name the recordings of those among `ids` that would be regressions if they were current.

    That happens when a branch records, and then takes in a later recording from the baseline. Runs from before all of
    the baseline's are history: an archive that was imported, or recordings that have been pruned there.
    """
    if not ids:
        return []
    shared = [result.run for result in whole.selected if result.run.id not in baseline.unseen]
    began = {
        scenario: min(run.time for run in runs) for scenario, runs in grouped(shared, lambda run: run.scenario).items()
    }
    candidates = [result for result in results.values() if result.run.id in ids and result.run.id not in whole.stale]
    hidden = [result for result in candidates if result.run.time > began.get(result.run.scenario, inf)]
    scenarios = {result.run.scenario for result in hidden}
    others = [result for result in whole.covered if result.run.scenario not in scenarios]
    comparison = _Comparison(baseline, counted=replace(whole, covered=[*others, *hidden]).counted_failures)

    recordings = []
    for (scenario, model), trials in grouped(hidden, lambda result: (result.run.scenario, result.run.model)).items():
        found = comparison.regressions(trials, comparison.earlier_trials(scenario, model))
        recordings += [regression.result.run.recording for regression in found if regression.cause == "agent"]
    return list(dict.fromkeys(recordings))


def _rate_fell(grading: Grading, baseline: State) -> bool:
    now = grading.rate_gate
    before = baseline.rate_gate
    if now is None or now.holds:
        return False
    return before is None or before.holds or now.share < before.share or now.minimum > before.minimum


class _Comparison:
    """The rules by which a scenario's trials are held against the baseline's."""

    def __init__(self, baseline: State, counted: set[str], *, has_same_rules: bool = False) -> None:
        self._baseline = baseline
        self._counted = counted
        self._by_scenario = grouped(baseline.current, lambda run: run.scenario)
        self._superseded = grouped(baseline.of_other_models, lambda run: (run.scenario, run.model))
        self._has_same_rules = has_same_rules
        self.current_there = {run.id: run for run in baseline.current}

    def is_new_trial(self, trial: RunResult) -> bool:
        """Say whether a run has become current, rather than only come under a grader."""
        if trial.run.id in self._baseline.unseen:
            return True
        return trial.run.id not in self.current_there and trial.before is not None

    def earlier_trials(self, scenario: str, model: str | None) -> list[CurrentRun]:
        """Return a scenario's current runs of the same model in the baseline.

        Where it has none, return those of the model that did best there, taking in this model's own last recording.
        """
        runs = self._by_scenario.get(scenario, [])
        by_model = grouped(runs, lambda run: run.model)
        if model is None or model in by_model:
            return by_model.get(model, runs)
        candidates = [trials for name, trials in by_model.items() if name] or [runs]
        if (scenario, model) in self._superseded:
            candidates.append(self._superseded[scenario, model])
        return min(candidates, key=lambda trials: sum(run.counts for run in trials) / max(len(trials), 1))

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
        verdicts_now = [self._baseline.verdicts_of(trial.run.id) for trial in trials]
        breaks_contracts_more = _breaches(verdicts_now) * len(earlier) > _breaches(verdicts_before) * len(trials)

        for trial in trials:
            run = trial.run
            there = self._baseline.verdicts_of(run.id)
            # One run under two versions of the graders has no noise, so no gate excuses its flip.
            if trial.before == "pass" and trial.ci_verdict != "pass":
                yield Regression(trial, "graders", "stopped passing")
            elif run.id not in self._counted:
                continue
            elif run.id in self.current_there:
                if self.current_there[run.id].counts:
                    if _breaks_a_new_contract(trial):
                        yield Regression(trial, "graders", "newly fails a contract check")
                elif self._has_same_rules:
                    yield Regression(trial, "agent", "failed before, but pass_if or min_pass_rate no longer holds")
                else:
                    yield Regression(trial, "graders", _why_it_counts_now(there))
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
                elif breaks_contracts_more and there and there.breaks_contract:
                    yield Regression(trial, "agent", "fails a contract check, which now fails more often")
                elif _breaks_a_new_contract(trial):
                    yield Regression(trial, "graders", "newly fails a contract check")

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


def _breaches(verdicts: Iterable[Verdicts | None]) -> int:
    """Count the runs that fail a contract check."""
    return sum(runs for one, runs in Counter(verdicts).items() if one and one.breaks_contract)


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
