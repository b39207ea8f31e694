"""Checks on what the model had been shown when it made a call."""

import math
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from tracekit.checks.absence import gaps_hiding
from tracekit.checks.call_differences import explain, nearest_miss
from tracekit.checks.calls import CALL, CALLS, CallPattern, NameFilter, format_call, tool_names_in
from tracekit.checks.kind import DEPENDENCY_VIOLATION, Evidence, calling_responses, check, from_absence, from_evidence
from tracekit.checks.memo import once_per_run
from tracekit.checks.shapes import TEXT, TRUE_WORDS, Shape, list_of, mapping_with
from tracekit.checks.text.second_reading import with_second_reading
from tracekit.checks.text.words import WordSearch
from tracekit.checks.values import MissingEvidence, whole_as_int, written
from tracekit.core.gaps import Hidden
from tracekit.core.transcript import Call, Round, Transcript
from tracekit.core.verdicts import Difference, Outcome

# A name whose last word is "id" or "ids", in any style: order_id, ORDER-ID, orderId, OrderIDs.
_ID_NAME = re.compile(r"(?:^|[\W_])(?i:ids?)$|[a-z0-9]I[Dd][Ss]?$|[A-Z]Ids?$")
# A call that didn't wait is explained by the near misses among this many rounds before it.
_ROUNDS_SEARCHED_FOR_A_NEAR_MISS = 50


class _Calls:
    """Some of a run's calls, ready for questions about what came before a round."""

    def __init__(self, calls: list[Call], run: Transcript) -> None:
        self._calls = calls
        self._run = run

    def was_any_known(self, call: Call, round_: Round) -> bool:
        """Say whether the model had the result of one of them when it made this call."""
        # The provider, or a script, runs its calls one after another within a response.
        first = self._first_in_response.get(round_.message)
        if first is not None:
            places = _call_places(self._run)
            if places[id(first)] < places[id(call)]:
                return True
        results = self._result_messages
        for start, stop in self._run.step(round_).prompt:
            if bisect_left(results, start) < bisect_left(results, stop):
                return True
        return False

    def latest_before(self, round_: Round) -> int | None:
        """Return the last response before a round that made one of them."""
        count = bisect_left(self._messages, round_.message)
        return self._messages[count - 1] if count else None

    def count_in(self, round_: Round) -> int:
        return bisect_left(self._messages, round_.message + 1) - bisect_left(self._messages, round_.message)

    @cached_property
    def first_unanswered(self) -> float:
        """The first response that made one whose result the run doesn't show. Infinite if there is none."""
        return min((call.message for call in self._calls if call.result is None), default=math.inf)

    @cached_property
    def _messages(self) -> list[int]:
        return sorted([call.message for call in self._calls])

    @cached_property
    def _result_messages(self) -> list[int]:
        places = [call.result_message if call.awaits_result else call.message for call in self._calls]
        return sorted([place for place in places if place is not None])

    @cached_property
    def _first_in_response(self) -> dict[int, Call]:
        return {call.message: call for call in reversed(self._calls) if not call.awaits_result}


@once_per_run
def _call_places(run: Transcript) -> dict[int, int]:
    """Number a run's calls, by their identities."""
    return {id(call): place for place, call in enumerate(run.calls)}


@once_per_run
def _calls_fitting(run: Transcript, pattern: CallPattern) -> tuple[_Calls, _Calls]:
    """Return the calls that certainly fit a pattern, and those that possibly do."""
    tested = [(call, pattern.test(call)) for call in run.calls]
    certain = [call for call, fits in tested if fits]
    possible = [call for call, fits in tested if fits is not False]
    return _Calls(certain, run), _Calls(possible, run)


_WAITS_FOR = mapping_with(required={"call": CALL, "after": CALLS})


def _tools_of_waits_for(argument: dict[str, Any]) -> list[str]:
    return tool_names_in([argument.get("call"), argument.get("after")])


@check(_WAITS_FOR, reads="calls", mode=DEPENDENCY_VIOLATION, tool_names=_tools_of_waits_for)
@with_second_reading
def waits_for(run: Transcript, argument: dict[str, Any]) -> Outcome:
    """Each time `call` was made, the result of `after` was in the request that produced it."""
    pattern = argument["call"]
    undecided = None
    evidence = []
    for round_ in run.rounds:
        for call in round_.calls:
            fits = pattern.test(call)
            if fits is False:
                continue
            evidence.append(round_.message)
            for prerequisite in argument["after"]:
                certain, possible = _calls_fitting(run.whole, prerequisite)
                if certain.was_any_known(call, round_):
                    continue
                may_be_hidden = _first_gap(run.whole, ("calls",)) < round_.seq or (
                    _is_imported(run) and possible.first_unanswered < round_.message
                )
                if fits is None or may_be_hidden or possible.was_any_known(call, round_):
                    undecided = call
                    continue
                return _did_not_wait(run, round_, call, prerequisite, possible)
    if undecided:
        raise MissingEvidence(f"the run doesn't show which results had come before {format_call(undecided)}")
    if evidence:
        return from_absence("pass", f"each call to {pattern} waited", tuple(evidence))
    return from_absence("pass", f"no call to {pattern}", calling_responses(run))


def _did_not_wait(run: Transcript, round_: Round, call: Call, prerequisite: CallPattern, possible: _Calls) -> Outcome:
    latest = possible.latest_before(round_)
    evidence: Evidence = (round_.message,) if latest is None else (round_.message, latest)
    fits_it_too = prerequisite.test(call) is not False
    if possible.count_in(round_) > int(fits_it_too):
        reason = f"{format_call(call)} was issued in the same response as {prerequisite}"
    elif latest is not None:
        reason = f"{format_call(call)} was issued without the result of {prerequisite}"
    else:
        reason = f"{format_call(call)} was issued before {prerequisite}"
        rounds = run.whole.rounds
        count = bisect_left(rounds, round_.seq, key=lambda other: other.seq)
        earlier = run.narrowed(rounds[max(count - _ROUNDS_SEARCHED_FOR_A_NEAR_MISS, 0) : count])
        if any(prerequisite.tools[other.name] for other in earlier.calls):
            near_miss, cited, _ = explain(earlier, nearest_miss, [prerequisite])
            reason += f"; an earlier call to {near_miss}"
            evidence += cited[:1]
    return from_evidence("fail", reason, evidence, Difference(call.name, f"didn't wait for {prerequisite.tool_text}"))


@once_per_run
def _first_gap(run: Transcript, hidden: tuple[Hidden, ...]) -> float:
    """Return the first step that may hide such things, or infinity. A redacted secret is no id and no call."""
    gaps = [gap for gap in gaps_hiding(hidden, run) if gap.kind != "redacted"]
    return min((-math.inf if gap.seq is None else gap.seq for gap in gaps), default=math.inf)


def _is_imported(run: Transcript) -> bool:
    """Say whether a run came from a log. A log may leave text out, while a recorded request shows all that it held."""
    return bool(run.detail.origin.format)


class _Sources:
    """The texts of a whole run that a value in a call could have come from."""

    def __init__(self, run: Transcript) -> None:
        self._run = run

    def has_earlier(self, value: str, call: Call) -> bool:
        """Say whether the agent was shown a value before the call, as a whole word and ignoring case."""
        run = self._run
        for position in self._shown.texts_with(value, before=call.message):
            message = run.messages[position]
            conversation = run.detail.conversations[message.conversation]
            is_from_parent = conversation.relation == "sub-agent" and message.role != "tool"
            # What a model's call put in a sub-agent's prompt is grounded only if that call was.
            if not (is_from_parent and _has_any(self._arguments.texts_with(value, before=position))):
                return True
        return _has_any(self._inline_results.texts_with(value, before=_call_places(run)[id(call)]))

    def may_lack_some(self, call: Call, round_: Round) -> bool:
        """Say whether the agent may have been shown more before a call than the run has."""
        run = self._run
        if _is_imported(run) and (not self._has_prompt or self._all_calls.first_unanswered < call.message):
            return True
        # A provider may keep the results of its own tools to itself.
        if any(other is not call and other.message <= call.message for other in self._first_kept_results):
            return True
        return _first_gap(run, ("prompt", "results", "calls")) < round_.seq

    @cached_property
    def _shown(self) -> WordSearch:
        conversations = self._run.detail.conversations
        texts = {}
        for position, message in enumerate(self._run.messages):
            if message.role != "assistant" and not conversations[message.conversation].role:
                texts[position] = message.text
        return WordSearch(texts)

    @cached_property
    def _arguments(self) -> WordSearch:
        rounds = sorted(self._run.rounds, key=lambda round_: round_.message)
        return WordSearch({round_.message: " ".join([call.arguments for call in round_.calls]) for round_ in rounds})

    @cached_property
    def _inline_results(self) -> WordSearch:
        """The results that came within a response, as those of the provider's tools do, by their calls' places."""
        calls = enumerate(self._run.calls)
        return WordSearch({place: call.result or "" for place, call in calls if not call.awaits_result})

    @cached_property
    def _has_prompt(self) -> bool:
        return bool(self._run.prompt)

    @cached_property
    def _all_calls(self) -> _Calls:
        return _Calls(self._run.calls, self._run)

    @cached_property
    def _first_kept_results(self) -> list[Call]:
        """The first two of the provider's calls that have no result. One may be the very call that is in question."""
        return [call for call in self._run.calls if call.run_by == "provider" and call.result is None][:2]


@once_per_run
def _sources_of(run: Transcript) -> _Sources:
    return _Sources(run)


def _has_any(numbers: Iterable[int]) -> bool:
    return any(True for _ in numbers)


_TEXTS = list_of(TEXT)


def _read_argument_names(value: Any) -> NameFilter:
    if written(value).lower() in TRUE_WORDS:
        return NameFilter([lambda name: bool(_ID_NAME.search(name))])
    if value is False:
        value = None  # so that it is refused, and not taken for an argument named "false"
    return NameFilter(_TEXTS.read(value))


@check(
    Shape(_TEXTS.schema, _read_argument_names),
    reads="calls",
    mode=DEPENDENCY_VIOLATION,
    hidden_by=("calls", "arguments"),
)
def args_grounded(run: Transcript, names: NameFilter) -> Outcome:
    """The values of these arguments (with `true`: id, *_id, *Ids…) were in earlier system, user or tool text."""
    sources = _sources_of(run.whole)
    for round_ in run.rounds:
        for call in round_.calls:
            for name, value in _named_values(call.args, names):
                if sources.has_earlier(value, call):
                    continue
                if sources.may_lack_some(call, round_):
                    raise MissingEvidence(
                        f"the run doesn't show all the text that {name} {value!r} could have come from"
                    )
                reason = f"{name} {value!r} in the call to {call.name} is in no earlier system, user or tool text"
                return from_evidence("fail", reason, (call.message,), Difference(call.name, "made-up", name))
    if any(call.partial for call in run.calls):
        raise MissingEvidence("the run doesn't show all the arguments of its calls")
    return from_absence("pass", "every identifier came from earlier text", calling_responses(run))


def _named_values(value: Any, names: NameFilter, name: str | None = None) -> Iterator[tuple[str, str]]:
    """Yield the name and text of each string or number, at any depth, whose key is one of the names."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _named_values(item, names, key if names[key] else None)
    elif isinstance(value, list):
        for item in value:
            yield from _named_values(item, names, name)
    elif name and value not in (None, "") and not isinstance(value, bool):
        yield name, written(whole_as_int(value))
