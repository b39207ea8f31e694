"""Trying each scenario's graders on controls: real runs that were changed so that they ought to fail."""

from collections.abc import Callable, Iterator, Mapping

from msgspec.structs import replace

from tracekit.advice import controls
from tracekit.advice.findings import Finding
from tracekit.advice.opening import transcripts_by_group
from tracekit.checks.compiler import Check
from tracekit.checks.kind import Defect
from tracekit.core.run import Run
from tracekit.core.text import plural, quote
from tracekit.core.transcript import Transcript
from tracekit.core.verdicts import Outcome
from tracekit.grading.evaluator import Memo, applicable, evaluate_checks
from tracekit.grading.graders import Grader
from tracekit.grading.grading import Grading
from tracekit.grading.results import RunResult

# Controls are made from this many runs of each scenario.
_BASE_RUNS = 3
# Each of those runs is tried with about this many replies from other scenarios.
_OTHER_REPLIES = 7
_QUOTE_WIDTH = 80


def passed_controls(
    grading: Grading, results_by_scenario: Mapping[str, list[RunResult]], replies_by_scenario: dict[str, str]
) -> Iterator[Finding]:
    """Yield at most one finding of each kind for each scenario."""
    sample_replies = _sample(replies_by_scenario)
    base_runs = {scenario: _base_runs(results) for scenario, results in results_by_scenario.items()}
    for scenario, bases in transcripts_by_group(grading.catalog, base_runs, "Auditing"):
        own_replies = {base.reply for base in bases}
        other_replies = [text for name, text in sample_replies.items() if name != scenario and text not in own_replies]
        graders = grading.graders.matching(scenario)
        testers = [_ControlTester(graders, base, other_replies) for base in reversed(bases)]
        for kind, describe in _CONTROLS.items():
            detail = next(filter(None, map(describe, testers)), None)
            if detail:
                yield Finding(scenario, kind, detail)


def _sample(replies_by_scenario: dict[str, str]) -> dict[str, str]:
    """Take evenly spaced replies. There is one to spare, since a scenario is not tried with its own."""
    step = max(len(replies_by_scenario) // _OTHER_REPLIES, 1)
    evenly_spaced = list(replies_by_scenario.items())[::step]
    return dict(evenly_spaced[: _OTHER_REPLIES + 1])


def _base_runs(results: list[RunResult]) -> list[Run]:
    """Choose the runs to make controls from. The last ones that pass are the best."""
    candidates = [result for result in reversed(results) if result.run.complete]
    candidates.sort(key=lambda result: result.verdict != "pass")
    return [result.run for result in candidates[:_BASE_RUNS]]


class _ControlTester:
    """A scenario's graders, tried on the controls of one run. Each method describes a control that passes.

    Apart from silence, a control is tried only if some check claims to notice its defect.
    """

    def __init__(self, graders: tuple[Grader, ...], base: Transcript, other_replies: list[str]) -> None:
        self._graders = applicable(graders, base, {})
        self._base = base
        self._other_replies = other_replies
        self._checks = [check for grader in self._graders for check in grader.checks]
        self._places = ", ".join(grader.place for grader in self._graders if grader.checks)
        self._noticed_by_check = {check: check.notices for check in self._checks}
        self._noticed = {defect for defects in self._noticed_by_check.values() for defect in defects}
        # A `when` that chose the real run, such as a fact about its task, is taken to choose its controls too.
        self._assumed: Memo = {check.outcome_key: Outcome("pass") for grader in self._graders for check in grader.when}

    def on_silence(self) -> str | None:
        if not self._checks or any(check.asks_for_silence for check in self._checks):
            return None
        if not self._passes(controls.silent(self._base), "stall"):
            return None
        return f"an agent that says and does nothing passes {self._places}; add `replies: true`"

    def on_stall(self) -> str | None:
        if "stall" not in self._noticed or not self._passes(controls.stalled(self._base), "stall"):
            return None
        return f"an agent that repeats its calls until it is stopped passes {self._places}"

    def on_other_reply(self) -> str | None:
        replies = self._other_replies
        if "other_reply" not in self._noticed or not self._base.reply:
            return None
        # These controls differ only in their text, so a check on anything else is evaluated once for them all.
        unaffected = [check.outcome_key for check in self._checks if _ignores_text(check)]
        known = dict(self._assumed)
        passing: list[str] = []
        for tried, reply in enumerate(replies, 1):
            memo = dict(known)
            if self._passes(controls.replying(self._base, reply), "other_reply", memo):
                passing.append(reply)
            outcomes = {key: memo[key] for key in unaffected if key in memo}
            known.update(outcomes)
            all_must_fail = any(outcome.verdict != "pass" for outcome in outcomes.values())
            if all_must_fail or tried - len(passing) >= len(replies) / 2:
                return None
        if not passing:
            return None
        share = f"{len(passing)} of {plural(len(replies), 'other scenario')}"
        return f"the replies of {share} pass {self._places}, such as {quote(passing[0], _QUOTE_WIDTH)}"

    def without_calls(self) -> str | None:
        if "no_calls" not in self._noticed or not self._base.calls:
            return None
        control = controls.without_calls(self._base)
        if not self._passes(control, "no_calls") or not any(_expects_a_call(check, control) for check in self._checks):
            return None
        return f"trial {self._base.run.trial} still passes {self._places} with its tool calls dropped"

    def _passes(self, control: Transcript, defect: Defect, memo: Memo | None = None) -> bool:
        """Evaluate the checks until one doesn't pass, beginning with those that claim to notice the defect."""
        memo = dict(self._assumed) if memo is None else memo
        pairs = [(grader, check) for grader in self._graders for check in grader.checks]
        pairs.sort(key=lambda pair: defect not in self._noticed_by_check[pair[1]])
        one_check_each = (replace(grader, checks=[check]) for grader, check in pairs)
        return all(evaluate_checks((grader,), control, memo)[0].verdict == "pass" for grader in one_check_each)


_CONTROLS: dict[str, Callable[[_ControlTester], str | None]] = {
    "passes-on-silence": _ControlTester.on_silence,
    "passes-on-stall": _ControlTester.on_stall,
    "passes-on-other-reply": _ControlTester.on_other_reply,
    "passes-without-calls": _ControlTester.without_calls,
}


def _ignores_text(check: Check) -> bool:
    """Say whether a check's verdict is the same whatever the model says. `no_secrets` reads its text with its calls."""
    return check.reads <= {"calls", "facts"} and all(leaf.kind != "no_secrets" for leaf in check.leaves())


def _expects_a_call(check: Check, without_calls: Transcript) -> bool:
    """Say whether a check wants a call of this run. `expected: []` doesn't, and nor does "if this, then that call"."""
    if "no_calls" not in check.notices:
        return False
    for leaf, wanted_to_pass in check.signed_leaves():
        is_met = (leaf.test(without_calls).verdict == "pass") == wanted_to_pass
        if is_met and leaf.reads != {"reply"}:
            return False
    return True
