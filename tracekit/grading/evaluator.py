"""Applying the graders to one run."""

import os
import pickle
from collections.abc import Iterable, Sequence
from functools import cache, cached_property, lru_cache
from typing import NamedTuple
from weakref import WeakValueDictionary

from tracekit.checks import logic, references
from tracekit.checks.compiler import Check
from tracekit.checks.families import CHECKS
from tracekit.checks.kind import MODES
from tracekit.checks.values import InvalidValue, MissingEvidence, written
from tracekit.core.patterns import PatternTimeout
from tracekit.core.transcript import Transcript
from tracekit.core.verdicts import Outcome, Verdict, cause_of, worst
from tracekit.grading.flips import CheckComparison, CheckOutline, NamedCheck, Side, name_checks, outline_checks
from tracekit.grading.graders import Grader, Graders, load_graders
from tracekit.grading.results import CheckChange, CheckResult, RunResult

# Outcomes by their checks' `outcome_key`, so that a check which several graders have is evaluated once for a run.
Memo = dict[str, Outcome]

# By their tokens. A worker that is forked finds its evaluator here, and needn't compile the graders again.
_evaluators: "WeakValueDictionary[bytes, Evaluator]" = WeakValueDictionary()


class Conditions(NamedTuple):
    """All that a run's result depends on, besides the outcomes of its checks."""

    graders: tuple[Grader, ...]  # those that apply to the run
    baseline_graders: tuple[Grader, ...]
    category: str | None
    is_complete: bool
    edited_case: str | None  # the run's scenario, if its row in a table is not as it was in the baseline


class Conclusion(NamedTuple):
    """What a run's outcomes add up to. These are the last fields of a `RunResult`, in its order."""

    verdict: Verdict | None
    ci_verdict: Verdict | None
    failure_mode: str | None
    category: str | None
    before: Verdict | None
    changes: tuple[CheckChange, ...]
    score: float | None
    score_before: float | None
    uses_scores: bool
    used_scores_before: bool


class ScenarioPlan:
    """The graders that match a scenario, today and in the baseline."""

    def __init__(
        self,
        graders: tuple[Grader, ...],
        baseline: tuple[Grader, ...],
        *,
        shares_outcomes: bool,
        edited_case: str | None = None,
    ) -> None:
        self.graders = graders
        self.baseline = baseline
        # False where a check that reads the same in both versions may still differ, as its verifier or its cell may.
        self.shares_outcomes = shares_outcomes
        self.edited_case = edited_case
        self.depends_on_run = any(grader.when or grader.given for grader in graders + baseline)
        self.tables = [(now.cases, then.cases) for now in graders for then in baseline if now.cases and then.cases]
        # Most plans give a run its conditions without opening it. They are here by whether the run is complete.
        self.fixed_conditions: dict[bool, Conditions] = {}
        categories = [grader.category for grader in graders if grader.category is not None]
        if not self.depends_on_run and all(isinstance(category, str) for category in categories):
            category = categories[0] if categories else None
            for is_complete in (True, False):
                self.fixed_conditions[is_complete] = Conditions(graders, baseline, category, is_complete, edited_case)

    def evaluate(self, transcript: Transcript) -> tuple[Conditions, list[Outcome], list[Outcome]]:
        """Return a run's conditions, the outcomes of today's checks, and those of the baseline's."""
        memo: Memo = {}
        graders = applicable(self.graders, transcript, memo)
        outcomes = evaluate_checks(graders, transcript, memo)
        baseline_memo: Memo = memo if self.shares_outcomes else {}
        baseline = applicable(self.baseline, transcript, baseline_memo)
        baseline_outcomes = evaluate_checks(baseline, transcript, baseline_memo)
        return self.conditions(transcript, graders, baseline), outcomes, baseline_outcomes

    def conditions(
        self, transcript: Transcript, graders: tuple[Grader, ...], baseline: tuple[Grader, ...]
    ) -> Conditions:
        """Return the conditions of a run to which these of the plan's graders apply."""
        is_complete = transcript.run.incomplete is None
        if self.fixed_conditions:
            return self.fixed_conditions[is_complete]
        return Conditions(graders, baseline, category_of(graders, transcript), is_complete, self.edited_case)


class Evaluator:
    """Today's graders, ready to grade runs. With a `baseline`, results also say what flipped since that version."""

    def __init__(
        self,
        graders: Graders,
        *,
        baseline: Graders | None = None,
        against: str | None = None,
        mode_order: Iterable[str] = (),
    ) -> None:
        """`against` is the git ref or path that the baseline came from. `mode_order` is the user's own order."""
        self.graders = graders
        self.baseline = baseline
        self.against = against
        self.mode_order = list(mode_order)
        self._name_checks = lru_cache(maxsize=16)(name_checks)
        self._compare_checks = lru_cache(maxsize=16)(_compare_checks)
        # A cluster's workers outlive a grading, and must load the user's Python afresh for the next.
        self._token = os.urandom(8)
        _evaluators[self._token] = self
        self.plan = cache(self._plan_for_scenario)
        self._shared_plan = cache(self._plan_for_graders)

    def grade(self, transcript: Transcript) -> RunResult:
        conditions, outcomes, baseline_outcomes = self.evaluate(transcript)
        named_checks = self._name_checks(conditions.graders)
        checks = [_check_result(named, outcome) for named, outcome in zip(named_checks, outcomes, strict=True)]
        return RunResult(transcript.run, lambda _: checks, *self.conclude(conditions, outcomes, baseline_outcomes))

    def evaluate(self, transcript: Transcript) -> tuple[Conditions, list[Outcome], list[Outcome]]:
        """Run the checks. This is the first half of `grade`, and the only half that reads the transcript."""
        return self.plan(transcript.run.scenario).evaluate(transcript)

    def conclude(self, conditions: Conditions, outcomes: list[Outcome], baseline_outcomes: list[Outcome]) -> Conclusion:
        """Add the outcomes up. This is the second half of `grade`."""
        comparison = self._compare_checks(conditions.baseline_graders, conditions.graders, conditions.edited_case)
        before = _side(comparison.before, baseline_outcomes)
        after = _side(comparison.after, outcomes)
        failed_modes = []
        ci_verdicts = list(after.verdicts)
        for position, (_, check, grader) in enumerate(self._name_checks(conditions.graders)):
            if after.verdicts[position] == "fail":
                failed_modes.append(outcomes[position].mode or check.mode)
                if grader.known_gap:
                    ci_verdicts[position] = "pass"
        return Conclusion(
            verdict=_run_verdict(after.verdicts, conditions.is_complete),
            ci_verdict=_run_verdict(ci_verdicts, conditions.is_complete),
            failure_mode=self._failure_mode(failed_modes),
            category=conditions.category,
            before=_run_verdict(before.verdicts, conditions.is_complete),
            changes=tuple(comparison.changes(before, after)) if self.baseline else (),
            score=after.run_score,
            score_before=before.run_score,
            uses_scores=after.uses_scores,
            used_scores_before=before.uses_scores,
        )

    def runs_user_code(self, scenarios: Iterable[str]) -> bool:
        """Say whether any of these scenarios has a Python check or a package's, today or in the baseline."""
        if not self.has_user_code:
            return False
        for scenario in scenarios:
            plan = self.plan(scenario)
            if not self._graders_with_user_code.isdisjoint(plan.graders + plan.baseline):
                return True
        return False

    @property
    def has_user_code(self) -> bool:
        return bool(self._graders_with_user_code)

    @cached_property
    def _graders_with_user_code(self) -> set[Grader]:
        graders = self.graders.all + (self.baseline.all if self.baseline else [])
        return {grader for grader in graders if any(map(is_user_code, grader.leaves))}

    @cached_property
    def _has_edited_table(self) -> bool:
        return self.baseline is not None and self.baseline.sources.tables != self.graders.sources.tables

    def _failure_mode(self, failed_modes: list[str]) -> str | None:
        for mode in (*self.mode_order, *MODES, *failed_modes):
            if mode in failed_modes:
                return mode
        return None

    def _plan_for_scenario(self, scenario: str) -> ScenarioPlan:
        graders = self.graders.matching(scenario)
        baseline = self.baseline.matching(scenario) if self.baseline else ()
        plan = self._shared_plan(graders, baseline)
        for cases, earlier in plan.tables:
            if cases.has_edited_row(earlier, scenario):
                return ScenarioPlan(graders, baseline, shares_outcomes=False, edited_case=scenario)
        return plan

    def _plan_for_graders(self, graders: tuple[Grader, ...], baseline: tuple[Grader, ...]) -> ScenarioPlan:
        has_verifier = any(leaf.kind == "verifier_passes" for grader in baseline for leaf in grader.leaves)
        # A Python check may open a table itself.
        may_read_edited_table = self._has_edited_table and not self._graders_with_user_code.isdisjoint(baseline)
        return ScenarioPlan(graders, baseline, shares_outcomes=not has_verifier and not may_read_edited_table)

    def __reduce__(self) -> tuple[object, ...]:
        """Send a worker the graders' sources, since compiled checks can't be pickled."""
        return _load_in_worker, (self._token, self._pickled_sources)

    @cached_property
    def _pickled_sources(self) -> bytes:
        current = (self.graders.sources, self.graders.judgements)
        baseline = (self.baseline.sources, self.baseline.judgements) if self.baseline else None
        return pickle.dumps((current, baseline, self.mode_order))


@lru_cache(maxsize=1)
def _load_in_worker(token: bytes, pickled_sources: bytes) -> Evaluator:
    inherited = _evaluators.get(token)
    # The user's Python may have opened a file or a connection, which two processes must not share.
    if inherited and not inherited.has_user_code:
        return inherited
    current, baseline, mode_order = pickle.loads(pickled_sources)
    graders = load_graders(*current)
    return Evaluator(graders, baseline=load_graders(*baseline) if baseline else None, mode_order=mode_order)


def is_user_code(leaf: Check) -> bool:
    # A verifier is the user's code too, and its result counts only while its files are as they were.
    return leaf.kind in ("python", "verifier_passes") or leaf.kind not in CHECKS.built_in_names


def applicable(graders: tuple[Grader, ...], transcript: Transcript, memo: Memo) -> tuple[Grader, ...]:
    """Return the graders whose `when` doesn't fail. Where it can't tell, the checks are `unknown`, not skipped."""
    return tuple(
        [grader for grader in graders if not grader.when or _all_of(grader.when, transcript, memo).verdict != "fail"]
    )


def evaluate_checks(graders: tuple[Grader, ...], transcript: Transcript, memo: Memo) -> list[Outcome]:
    """Return the outcome of every check of the graders, in order."""
    outcomes = []
    for grader in graders:
        unmet = unmet_condition(grader, transcript, memo)
        for check in grader.checks:
            outcomes.append(unmet or outcome_of(check, transcript, memo))
    return outcomes


def outcome_of(check: Check, transcript: Transcript, memo: Memo) -> Outcome:
    key = check.outcome_key
    if key not in memo:
        memo[key] = check.test(transcript)
    return memo[key]


def _all_of(checks: list[Check], transcript: Transcript, memo: Memo) -> Outcome:
    return logic.every(outcome_of(check, transcript, memo) for check in checks)


def unmet_condition(grader: Grader, transcript: Transcript, memo: Memo) -> Outcome | None:
    """Return the outcome that all of a grader's checks get if its `when` or `given` doesn't hold, or else None."""
    for checks, lead in ((grader.when, "can't tell whether `when` holds"), (grader.given, "the precondition failed")):
        if not checks:
            continue
        outcome = _all_of(checks, transcript, memo)
        if outcome.verdict == "error":
            return outcome
        if outcome.verdict != "pass":
            return Outcome("unknown", f"{lead}: {outcome.reason}", outcome.evidence)
    return None


def category_of(graders: tuple[Grader, ...], transcript: Transcript) -> str | None:
    for grader in graders:
        if grader.category is None:
            continue
        try:
            return written(references.resolve(grader.category, transcript))
        except (MissingEvidence, InvalidValue, PatternTimeout):
            continue
    return None


def _compare_checks(
    baseline: tuple[Grader, ...], graders: tuple[Grader, ...], edited_case: str | None
) -> CheckComparison:
    return CheckComparison(outline_checks(baseline, edited_case), outline_checks(graders, edited_case))


def _side(checks: Sequence[CheckOutline], outcomes: list[Outcome]) -> Side:
    return Side(checks, [outcome.verdict for outcome in outcomes], [outcome.score for outcome in outcomes])


def _check_result(named: NamedCheck, outcome: Outcome) -> CheckResult:
    return CheckResult(
        name=named.name,
        verdict=outcome.verdict,
        path=named.grader.path,
        line=named.check.line or named.grader.line,
        mode=outcome.mode or named.check.mode,
        known_gap=named.grader.known_gap,
        contract=named.check.contract,
        own_score=outcome.score,
        cause=cause_of(outcome, named.name),
        read_outcome=lambda: outcome,
    )


def _run_verdict(verdicts: Sequence[Verdict], is_complete: bool) -> Verdict | None:
    """Return the worst of the verdicts. An incomplete run is `unknown` at best, and one with no checks has none."""
    if not verdicts:
        return None
    return worst(verdicts if is_complete else [*verdicts, "unknown"])
