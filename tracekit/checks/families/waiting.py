"""The check that a call waited for the result of another."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import Any

from tracekit.checks.call_differences import explain, nearest_miss
from tracekit.checks.calls import CALL, CALLS, CallPattern, format_call, tool_names_under, why_in_doubt
from tracekit.checks.earlier_results import CallGroup, call_places, first_gap, is_imported
from tracekit.checks.kind import DEPENDENCY_VIOLATION, Evidence, calling_responses, check, from_absence, from_evidence
from tracekit.checks.memo import once_per_run
from tracekit.checks.shapes import TEXT, mapping_with
from tracekit.checks.subjects import Subject, SubjectIndex, subjects_of
from tracekit.checks.text.second_reading import with_second_reading
from tracekit.checks.values import MissingEvidence
from tracekit.core.text import did_you_mean
from tracekit.core.transcript import Call, Round, Transcript
from tracekit.core.verdicts import Difference, Outcome

# A call that didn't wait is explained by the near misses among this many rounds before it.
_ROUNDS_SEARCHED_FOR_A_NEAR_MISS = 50
_ANYTHING = Subject("")


class _Prerequisite:
    """The calls of a whole run that fit one pattern of `after`, or may, by what they are about."""

    def __init__(self, run: Transcript, pattern: CallPattern, same: str | None) -> None:
        certain: dict[Subject, list[Call]] = {}
        possible: dict[Subject, list[Call]] = {}
        for call in run.calls:
            fits = pattern.test(call)
            for subject, is_its_subject in _subjects(call, pattern, same, fits).items():
                possible.setdefault(subject, []).append(call)
                if fits and is_its_subject:
                    certain.setdefault(subject, []).append(call)
        self._certain = {subject: CallGroup(calls, run) for subject, calls in certain.items()}
        self._possible = {subject: CallGroup(calls, run) for subject, calls in possible.items()}
        self._index = SubjectIndex(possible)

    def certain_calls(self, subject: Subject) -> Iterator[CallGroup]:
        """Yield the groups of calls that are the prerequisite for a subject."""
        for other, is_taken_in in self._index.taking_in(subject):
            if is_taken_in and other in self._certain:
                yield self._certain[other]

    def possible_calls(self, subject: Subject) -> Iterator[CallGroup]:
        """Yield the groups of calls that are the prerequisite for a subject, or may be."""
        for other, _ in self._index.taking_in(subject):
            yield self._possible[other]


@once_per_run
def _prerequisite(run: Transcript, pattern: CallPattern, same: str | None) -> _Prerequisite:
    return _Prerequisite(run, pattern.carried_out, same)


def _subjects(call: Call, pattern: CallPattern, same: str | None, fits: bool | None) -> dict[Subject, bool | None]:
    """Return what a call is about, if it may fit a pattern. Without `same`, all calls are about the same thing."""
    if fits is False:
        return {}
    return subjects_of(call, pattern, same) if same else {_ANYTHING: True}


@once_per_run
def _first_creations(run: Transcript) -> dict[str, int]:
    """Return the place of the first call that created each file."""
    places: dict[str, int] = {}
    for place, call in enumerate(run.calls):
        for act in call.acts:
            if act.creates and act.is_known and call.ok is not False:
                places.setdefault(act.path, place)
    return places


def _is_exempt(run: Transcript, pattern: CallPattern, prerequisite: CallPattern, call: Call, subject: Subject) -> bool:
    """Say whether a file is left out because the run itself created it, so that there was nothing to read."""
    if not pattern.acts or pattern.acts.new_file:
        return False
    awaits_read = prerequisite.acts is not None and prerequisite.acts.kinds == ["read"]
    if pattern.acts.new_file is None and not awaits_read:
        return False
    return _first_creations(run).get(subject.text, math.inf) <= call_places(run)[id(call)]


_WAITS_FOR = mapping_with(required={"call": CALL, "after": CALLS}, optional={"same": TEXT})


@check(_WAITS_FOR, reads="calls", mode=DEPENDENCY_VIOLATION, tool_names=tool_names_under("call", "after"))
@with_second_reading
def waits_for(run: Transcript, argument: dict[str, Any]) -> Outcome:
    """Each time `call` was made, the result of `after` was in the request that produced it.

    With `same`, that is a call about the same `path`, or with the same value for the argument of that name.
    """
    pattern = argument["call"]
    same = argument.get("same")
    doubt = None
    evidence = []
    for round_ in run.rounds:
        for call in round_.calls:
            fits = pattern.test(call)
            if fits is False:
                continue
            evidence.append(round_.message)
            subjects = _subjects(call, pattern, same, fits)
            if not subjects:
                doubt = _lacks_subject(call, argument["same"])
            for subject, is_its_subject in subjects.items():
                for prerequisite in argument["after"]:
                    if _is_exempt(run.whole, pattern, prerequisite, call, subject):
                        continue
                    earlier = _prerequisite(run.whole, prerequisite, same)
                    if any(calls.was_any_known(call, round_) for calls in earlier.certain_calls(subject)):
                        continue
                    if pattern.acts and not (fits and is_its_subject):
                        doubt = doubt or why_in_doubt(pattern, call)
                    elif fits is None or _may_have_waited(run, round_, call, earlier.possible_calls(subject)):
                        possible = earlier.possible_calls(subject)
                        doubt = doubt or _why_wait_is_in_doubt(round_, call, prerequisite, possible)
                    else:
                        return _did_not_wait(run, round_, call, argument, prerequisite, subject)
    if doubt:
        raise MissingEvidence(doubt)
    if evidence:
        return from_absence("pass", f"each call to {pattern} waited", tuple(evidence))
    return from_absence("pass", f"no call to {pattern}", calling_responses(run))


def _lacks_subject(call: Call, same: str) -> str:
    names = list(call.args)
    hint = did_you_mean(same, names) if names else ""
    return f"`same` can't be compared, since {format_call(call)} has no {same!r}{hint}"


def _why_wait_is_in_doubt(round_: Round, call: Call, prerequisite: CallPattern, possible: Iterable[CallGroup]) -> str:
    wanted = prerequisite.carried_out
    if wanted.acts:
        for group in possible:
            first = group.calls[0]
            if first.message < round_.message and wanted.test(first) is None:
                return why_in_doubt(wanted, first)
    return f"the run doesn't show which results had come before {format_call(call)}"


def _may_have_waited(run: Transcript, round_: Round, call: Call, possible: Iterable[CallGroup]) -> bool:
    if first_gap(run.whole, ("calls",)) < round_.seq:
        return True
    for calls in possible:
        if (is_imported(run) and calls.first_unanswered < round_.message) or calls.was_any_known(call, round_):
            return True
    return False


def _did_not_wait(
    run: Transcript, round_: Round, call: Call, argument: dict[str, Any], prerequisite: CallPattern, subject: Subject
) -> Outcome:
    pattern = argument["call"]
    same = argument.get("same")
    groups = _prerequisite(run.whole, prerequisite, same).possible_calls(subject)
    calls = [other for group in groups for other in group.calls]
    # A call isn't its own prerequisite, though one of its acts may be, as in `cat a && sed -i … a`.
    possible = CallGroup(calls if prerequisite.acts else [other for other in calls if other is not call], run)
    lead = "a call to " if prerequisite.acts else ""
    awaited = f"{lead}{prerequisite}"
    if same:
        awaited += f" with the same {same} ({subject})"
    latest = possible.latest_before(round_)
    evidence: Evidence = (round_.message,) if latest is None else (round_.message, latest)
    if possible.count_in(round_):
        reason = f"{format_call(call)} was issued in the same response as {awaited}"
    elif latest is not None:
        reason = f"{format_call(call)} was issued without the result of {awaited}"
    else:
        reason = f"{format_call(call)} was issued before {awaited}"
        rounds = run.whole.rounds
        count = bisect_left(rounds, round_.seq, key=lambda other: other.seq)
        earlier = run.narrowed(rounds[max(count - _ROUNDS_SEARCHED_FOR_A_NEAR_MISS, 0) : count])
        if not same and any(map(prerequisite.is_about, earlier.calls)):
            near_miss, cited, _ = explain(earlier, nearest_miss, [prerequisite])
            reason += f"; an earlier call to {near_miss}"
            evidence += cited[:1]
    may_be_new = any(act.kind == "edit" and act.path == subject.text and act.creates is None for act in call.acts)
    if may_be_new and prerequisite.acts:
        reason += ", and nothing shows that the file was new"
    problem = f"didn't wait for {lead}{prerequisite.tool_text}"
    if same:
        problem += f" with the same {same}"
    difference = Difference(pattern.tool_text if pattern.acts else call.name, problem)
    return from_evidence("fail", reason, evidence, difference)
