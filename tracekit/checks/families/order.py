"""Checks on a run's tool calls as a sequence: which were made, in what order, and how often."""

from typing import Any

from tracekit.checks.attempts import doubting_attempts
from tracekit.checks.call_differences import CallProblem, compare_calls, explain, out_of_order
from tracekit.checks.call_index import CallIndex
from tracekit.checks.calls import (
    CALL,
    CALLS,
    CallPattern,
    NameFilter,
    format_call,
    tool_names_in,
    tool_names_under,
    why_in_doubt,
)
from tracekit.checks.kind import (
    DEPENDENCY_VIOLATION,
    REPEATED_CALL,
    WRONG_CALL,
    calling_responses,
    check,
    from_absence,
    from_evidence,
)
from tracekit.checks.moments import Moment, moments_in_order
from tracekit.checks.pairing import Pairing, fitting_none, may_fit, pair_in_any_order, pair_in_order
from tracekit.checks.shapes import TRUE, choice, list_of, mapping_with
from tracekit.checks.text.second_reading import with_second_reading
from tracekit.checks.values import MissingEvidence
from tracekit.core.text import plural
from tracekit.core.transcript import PLACEHOLDER, Call, Transcript
from tracekit.core.verdicts import Difference, Outcome


@check(CALLS, reads="calls", mode=DEPENDENCY_VIOLATION, notices="no_calls", tool_names=tool_names_in)
@with_second_reading
@doubting_attempts
def calls_in_order(run: Transcript, expected: list[CallPattern]) -> Outcome:
    """These calls were made in this order. Others may come between."""
    return _CallComparison(run, expected, is_ordered=True, allows_extra=True).outcome()


_CALLS_MATCH = mapping_with(
    required={"expected": list_of(CALL, may_be_empty=True)},
    optional={"order": choice("any", "exact"), "extra": choice("forbid", "allow"), "only": CALL},
)


@check(
    _CALLS_MATCH, reads="calls", mode=WRONG_CALL, notices="no_calls", tool_names=tool_names_under("expected", "only")
)
@with_second_reading
@doubting_attempts
def calls_match(run: Transcript, argument: dict[str, Any]) -> Outcome:
    """The calls made are the expected ones, each paired with one of its own."""
    comparison = _CallComparison(
        run,
        argument["expected"],
        is_ordered=argument.get("order") == "exact",
        allows_extra=argument.get("extra") == "allow",
    )
    if "only" in argument:
        comparison.keep_only(argument["only"])
    return comparison.outcome()


class _CallComparison:
    """A comparison of the calls that a run made with those that were expected.

    It fails only if the calls that possibly fit can't be paired, and passes only if those that certainly fit can.
    """

    def __init__(self, run: Transcript, expected: list[CallPattern], *, is_ordered: bool, allows_extra: bool) -> None:
        self._run = run
        self._expected = expected
        self._calls = run.calls
        self._is_ordered = is_ordered
        self._allows_extra = allows_extra
        self._pair = pair_in_order if is_ordered else pair_in_any_order
        self._only: CallPattern | None = None
        self._left_out: list[Call] = []
        self._doubtful: set[int] = set()  # the positions of the calls that `only` may or may not leave out

    def keep_only(self, only: CallPattern) -> None:
        """Leave out the calls that don't fit `only`, and the expected calls of other tools."""
        self._expected = [self._expected[number] for number in kept_by_only(self._expected, only, self._calls)]
        self._only = only
        self._calls = []
        for call in self._run.calls:
            fits = only.test(call)
            if fits is None:
                self._doubtful.add(len(self._calls))
            if fits is False:
                self._left_out.append(call)
            else:
                self._calls.append(call)

    def outcome(self) -> Outcome:
        if self._is_ordered and self._allows_extra and any(pattern.acts for pattern in self._expected):
            return self._outcome_by_acts()
        index = CallIndex(self._calls)
        pairing = self._pair(self._expected, index, may_fit(index))
        if self._has_extra_call(index, pairing):
            return from_evidence("fail", *explain(self._run, self._call_problems, index, pairing, has_extra_call=True))
        if len(pairing) < len(self._expected):
            return from_absence("fail", *explain(self._run, self._call_problems, index, pairing, has_extra_call=False))
        return self._pass(index)

    def _outcome_by_acts(self) -> Outcome:
        """Look for the expected calls in order, where one call may be several of them, as `sed -i … && pytest` is."""
        expected = self._expected
        possible = moments_in_order(expected, self._calls, must_be_certain=False)
        if len(possible) < len(expected):
            return from_absence("fail", *explain(self._run, self._call_problems_by_acts, possible))
        counted = [call for position, call in enumerate(self._calls) if position not in self._doubtful]
        certain = moments_in_order(expected, counted, must_be_certain=True)
        if len(certain) < len(expected):
            for pattern, moment in zip(expected, possible, strict=True):
                if not moment.is_certain:
                    raise MissingEvidence(why_in_doubt(pattern, moment.call))
            raise MissingEvidence("it depends on arguments or a result that the run doesn't show")
        evidence = tuple(dict.fromkeys([moment.call.message for moment in certain]))
        return from_evidence("pass", f"made the {plural(len(expected), 'expected call')}", evidence)

    def _call_problems_by_acts(self, run: Transcript, found: list[Moment]) -> list[CallProblem]:
        """Account for the first expected call that wasn't found."""
        pattern = self._expected[len(found)]
        fitting = [call for call in self._calls if pattern.test(call) is not False]
        if fitting and found:
            return [out_of_order(pattern, self._expected[len(found) - 1], fitting[-1], found[-1].call)]
        return compare_calls(run, [pattern], self._calls, {}, range(len(self._calls)), self._only, self._left_out)

    def _has_extra_call(self, index: CallIndex, pairing: Pairing) -> bool:
        """Say whether there are too many calls, or one that fits no expected call."""
        if self._allows_extra:
            return False
        counted = set(range(len(self._calls))) - self._doubtful
        if len(counted) > len(self._expected):
            return True
        unpaired = counted - set(pairing.values())
        return bool(unpaired and fitting_none(self._expected, index, unpaired))

    def _call_problems(
        self, run: Transcript, index: CallIndex, pairing: Pairing, *, has_extra_call: bool
    ) -> list[CallProblem]:
        """List what is wrong. The order of the calls is blamed only if all of them were made."""
        expected = self._expected
        calls = self._calls
        matched = pairing
        if self._is_ordered and len(pairing) < len(expected):
            matched = pair_in_any_order(expected, index, may_fit(index))
        may_be_extra = range(len(calls)) if self._allows_extra else self._doubtful
        call_problems = compare_calls(run, expected, calls, matched, may_be_extra, self._only, self._left_out)
        if len(pairing) < len(matched) == len(expected):
            late = len(pairing)
            call_problems.append(
                out_of_order(expected[late], expected[late - 1], calls[matched[late]], calls[pairing[late - 1]])
            )
        may_hide_calls = run.gaps or (run.run and run.run.incomplete)
        if has_extra_call and may_hide_calls:
            # The failure rests on a call that was made. One that seems to be missing may only be hidden.
            call_problems.sort(key=lambda call_problem: not call_problem.evidence)
        return call_problems

    def _pass(self, index: CallIndex) -> Outcome:
        """Make the passing outcome. Raises MissingEvidence if it would depend on a call that is in doubt."""

        def certainly_fits(pattern: CallPattern, position: int) -> bool:
            return position not in self._doubtful and bool(pattern.test(self._calls[position]))

        pairing = self._pair(self._expected, index, certainly_fits)
        if len(pairing) < len(self._expected) or (self._doubtful and not self._allows_extra):
            raise MissingEvidence("it depends on arguments or a result that the run doesn't show")
        messages = {self._calls[position].message for position in pairing.values()}
        evidence = tuple(sorted(messages)) or calling_responses(self._run)
        reason = f"made the {plural(len(self._expected), 'expected call')}"
        if self._allows_extra:
            return from_evidence("pass", reason, evidence)
        return from_absence("pass", reason, evidence)


def kept_by_only(expected: list[CallPattern], only: CallPattern, calls: list[Call]) -> list[int]:
    """Return the positions of the patterns that share a tool with `only`, by the names that are given or called."""
    names = [name for name in {*only.tools.globs, *(call.name for call in calls)} if only.tools[name]]

    def shares_a_tool(tools: NameFilter) -> bool:
        return any(tools[name] and only.tools[name] for name in tools.globs) or any(tools[name] for name in names)

    return [number for number, pattern in enumerate(expected) if shares_a_tool(pattern.tools)]


@check(TRUE, reads="calls", mode=REPEATED_CALL, notices="stall")
def no_repeat_calls(run: Transcript, _: bool) -> Outcome:
    """No call was made twice with the same arguments."""
    first_calls: dict[object, Call] = {}
    undecided = None
    for call in run.calls:
        first = first_calls.setdefault(call.identity, call)
        if first is not call and PLACEHOLDER in call.arguments:
            undecided = call  # the two may have had different secrets
        elif first is not call and not call.hides_arguments:
            reason = f"{format_call(call)} was called again"
            return from_evidence("fail", reason, (call.message, first.message), Difference(call.name, "repeated call"))
    if undecided:
        raise MissingEvidence(f"a secret was redacted from the arguments of {undecided.name}")
    return from_absence("pass", "no call was repeated", calling_responses(run))
