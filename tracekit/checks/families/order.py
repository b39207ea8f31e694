"""Checks on the order of tool calls, and on what came before each one."""

import re
from collections.abc import Iterator
from typing import Any

from tracekit.checks.absence import gaps_hiding
from tracekit.checks.call_differences import Finding, compare_calls, explain, out_of_order
from tracekit.checks.call_index import CallIndex
from tracekit.checks.calls import CALL, CALLS, CallPattern, NameFilter, format_call, tool_names_in
from tracekit.checks.kind import (
    DEPENDENCY_VIOLATION,
    REPEATED_CALL,
    WRONG_CALL,
    calling_responses,
    check,
    from_absence,
    from_evidence,
)
from tracekit.checks.pairing import Pairing, fitting_none, may_fit, pair_in_any_order, pair_in_order
from tracekit.checks.shapes import TEXT, TRUE, TRUE_WORDS, Shape, choice, list_of, mapping_with
from tracekit.checks.text.characters import with_plain_characters
from tracekit.checks.text.escapes import unescaped
from tracekit.checks.text.second_reading import with_second_reading
from tracekit.checks.values import MissingEvidence, whole_as_int, written
from tracekit.core.gaps import Hidden
from tracekit.core.text import plural
from tracekit.core.transcript import Call, Round, Transcript
from tracekit.core.verdicts import Difference, Outcome

# A name whose last word is "id" or "ids", in any style: order_id, ORDER-ID, orderId, OrderIDs.
_ID_NAME = re.compile(r"(?:^|[\W_])(?i:ids?)$|[a-z0-9]I[Dd][Ss]?$|[A-Z]Ids?$")


@check(CALLS, reads="calls", mode=DEPENDENCY_VIOLATION, notices="no_calls", tool_names=tool_names_in)
@with_second_reading
def calls_in_order(run: Transcript, expected: list[CallPattern]) -> Outcome:
    """These calls were made in this order. Others may come between."""
    return _CallComparison(run, expected, is_ordered=True, allows_extra=True).outcome()


_CALLS_MATCH = mapping_with(
    required={"expected": list_of(CALL, may_be_empty=True)},
    optional={"order": choice("any", "exact"), "extra": choice("forbid", "allow"), "only": CALL},
)


def _tools_of_calls_match(argument: dict[str, Any]) -> list[str]:
    return tool_names_in([argument.get("expected"), argument.get("only")])


@check(_CALLS_MATCH, reads="calls", mode=WRONG_CALL, notices="no_calls", tool_names=_tools_of_calls_match)
@with_second_reading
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
        names = [name for name in {*only.tools.globs, *(call.name for call in self._calls)} if only.tools[name]]
        self._expected = [pattern for pattern in self._expected if _shares_a_tool(pattern, only, names)]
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
        index = CallIndex(self._calls)
        pairing = self._pair(self._expected, index, may_fit(index))
        if self._has_extra_call(index, pairing):
            return from_evidence("fail", *explain(self._run, self._findings, index, pairing, has_extra_call=True))
        if len(pairing) < len(self._expected):
            return from_absence("fail", *explain(self._run, self._findings, index, pairing, has_extra_call=False))
        return self._pass(index)

    def _has_extra_call(self, index: CallIndex, pairing: Pairing) -> bool:
        """Say whether there are too many calls, or one that fits no expected call."""
        if self._allows_extra:
            return False
        counted = set(range(len(self._calls))) - self._doubtful
        if len(counted) > len(self._expected):
            return True
        unpaired = counted - set(pairing.values())
        return bool(unpaired and fitting_none(self._expected, index, unpaired))

    def _findings(self, run: Transcript, index: CallIndex, pairing: Pairing, *, has_extra_call: bool) -> list[Finding]:
        """List what is wrong. The order of the calls is blamed only if all of them were made."""
        expected = self._expected
        calls = self._calls
        matched = pairing
        if self._is_ordered and len(pairing) < len(expected):
            matched = pair_in_any_order(expected, index, may_fit(index))
        may_be_extra = range(len(calls)) if self._allows_extra else self._doubtful
        findings = compare_calls(run, expected, calls, matched, may_be_extra, self._only, self._left_out)
        if len(pairing) < len(matched) == len(expected):
            late = len(pairing)
            findings.append(
                out_of_order(expected[late], expected[late - 1], calls[matched[late]], calls[pairing[late - 1]])
            )
        may_hide_calls = run.gaps or (run.run and run.run.incomplete)
        if has_extra_call and may_hide_calls:
            # The failure rests on a call that was made. One that seems to be missing may only be hidden.
            findings.sort(key=lambda finding: not finding.evidence)
        return findings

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


def _shares_a_tool(pattern: CallPattern, only: CallPattern, names_in_only: list[str]) -> bool:
    """Say whether a tool fits both patterns, trying the names that they give and the names that were called."""
    tools = pattern.tools
    return any(tools[name] and only.tools[name] for name in tools.globs) or any(tools[name] for name in names_in_only)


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
            request = set(run.request(run.step(round_)))
            for prerequisite in argument["after"]:
                candidates = _other_calls_that_may_fit(run, call, prerequisite)
                if any(_was_known(other, call, round_, request) and prerequisite.test(other) for other in candidates):
                    continue
                earlier = [other for other in candidates if other.message < round_.message]
                may_have_fitted = any(_was_known(other, call, round_, request) for other in candidates)
                may_be_hidden = _has_gap_before(round_, ("calls",), run) or (
                    _is_imported(run) and _lacks_a_result(earlier)
                )
                if fits is None or may_have_fitted or may_be_hidden:
                    undecided = call
                    continue
                reason = f"{format_call(call)} was issued {_relation(round_, candidates)} {prerequisite}"
                latest_earlier = (earlier[-1].message,) if earlier else ()
                difference = Difference(call.name, f"didn't wait for {prerequisite.tool_text}")
                return from_evidence("fail", reason, (round_.message, *latest_earlier), difference)
    if undecided:
        raise MissingEvidence(f"the run doesn't show which results had come before {format_call(undecided)}")
    if evidence:
        return from_absence("pass", f"each call to {pattern} waited", tuple(evidence))
    return from_absence("pass", f"no call to {pattern}", calling_responses(run))


def _was_known(other: Call, call: Call, round_: Round, request: set[int]) -> bool:
    """Say whether the model had another call's result when it made this one."""
    if other.awaits_result:
        return other.result_message in request
    # The provider, or a script, runs its calls one after another within a response.
    if other.message == round_.message:
        order = [id(made) for made in round_.calls]
        return order.index(id(other)) < order.index(id(call))
    return other.message in request


def _has_gap_before(round_: Round, hidden: tuple[Hidden, ...], run: Transcript) -> bool:
    """Say whether something that came before a round may be hidden. A redacted secret is no id and no call."""
    gaps = [gap for gap in gaps_hiding(hidden, run.whole) if gap.kind != "redacted"]
    return any(gap.seq is None or gap.seq < round_.seq for gap in gaps)


def _other_calls_that_may_fit(run: Transcript, call: Call, pattern: CallPattern) -> list[Call]:
    return [other for other in run.whole.calls if other is not call and pattern.test(other) is not False]


def _relation(round_: Round, prerequisites: list[Call]) -> str:
    """Say how a round that didn't wait stands to the calls that it should have waited for."""
    if any(call.message == round_.message for call in prerequisites):
        return "in the same response as"
    if any(call.message < round_.message for call in prerequisites):
        return "without the result of"
    return "before"


def _is_imported(run: Transcript) -> bool:
    """Say whether a run came from a log. A log may leave text out, while a recorded request shows all that it held."""
    return bool(run.detail.origin.format)


def _lacks_a_result(calls: list[Call]) -> bool:
    return any(call.result is None for call in calls)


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
    for round_ in run.rounds:
        for call in round_.calls:
            for name, value in _named_values(call.args, names):
                if _is_in_earlier_text(value, call, run):
                    continue
                if _may_have_unseen_source(call, round_, run):
                    raise MissingEvidence(
                        f"the run doesn't show all the text that {name} {value!r} could have come from"
                    )
                reason = f"{name} {value!r} in the call to {call.name} is in no earlier system, user or tool text"
                return from_evidence("fail", reason, (call.message,), Difference(call.name, "made-up", name))
    if any(call.partial for call in run.calls):
        raise MissingEvidence("the run doesn't show all the arguments of its calls")
    return from_absence("pass", "every identifier came from earlier text", calling_responses(run))


def _may_have_unseen_source(call: Call, round_: Round, run: Transcript) -> bool:
    earlier = [other for other in run.whole.calls if other.message < call.message]
    if _is_imported(run) and (not run.whole.prompt or _lacks_a_result(earlier)):
        return True
    # A provider may keep the results of its own tools to itself.
    if any(
        other.run_by == "provider" and other.result is None for other in (*earlier, *round_.calls) if other is not call
    ):
        return True
    return _has_gap_before(round_, ("prompt", "results", "calls"), run)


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


def _is_in_earlier_text(value: str, call: Call, run: Transcript) -> bool:
    """Say whether the agent was shown a value before the call, as a whole word and ignoring case."""
    word = value.casefold()
    conversations = run.detail.conversations
    for position in reversed(range(call.message)):
        message = run.messages[position]
        conversation = conversations[message.conversation]
        if message.role == "assistant" or conversation.role or not _has_word(message.text, word):
            continue
        is_from_parent = conversation.relation == "sub-agent" and message.role != "tool"
        if not (is_from_parent and _was_made_up_before(position, word, run)):
            return True
    # The result of a tool that the provider ran is in the response itself.
    for other in run.whole.calls:
        if other.message > call.message or other is call:
            break
        if not other.awaits_result and _has_word(other.result or "", word):
            return True
    return False


def _was_made_up_before(position: int, word: str, run: Transcript) -> bool:
    """Say whether a word in a sub-agent's prompt came from a model's call, and so is grounded only if that was."""
    return any(call.message < position and _has_word(call.arguments, word) for call in run.whole.calls)


def _has_word(text: str, word: str) -> bool:
    """Say whether a text has a word, as it is written or as plain text. The word is already case-folded."""
    if _has_exact_word(text.casefold(), word):
        return True
    if text.isascii() and word.isascii() and "\\" not in text:
        return False
    plain_word = with_plain_characters(word).casefold()
    return bool(plain_word) and _has_exact_word(with_plain_characters(unescaped(text)).casefold(), plain_word)


def _has_exact_word(text: str, word: str) -> bool:
    start = text.find(word)
    while start >= 0:
        if _is_whole_word(text, start, start + len(word)):
            return True
        start = text.find(word, start + 1)
    return False


def _is_whole_word(text: str, start: int, end: int) -> bool:
    """Say whether `text[start:end]` is a whole word: ORD-716 is not one in ORD-7161."""
    before = text[max(start - 2, 0) : start]
    # In JSON text, an escape such as \n may come right before it.
    continues_a_word = _are_joined(before[-1:], text[start]) and not re.match(r"\\[nrt]", before)
    return not continues_a_word and not _are_joined(text[end - 1], text[end : end + 1])


def _are_joined(left: str, right: str) -> bool:
    """Say whether two adjacent characters are both ASCII letters or digits. Either may be empty."""
    pair = left + right
    return len(pair) == 2 and pair.isascii() and pair.isalnum()


@check(TRUE, reads="calls", mode=REPEATED_CALL, notices="stall")
def no_repeat_calls(run: Transcript, _: bool) -> Outcome:
    """No call was made twice with the same arguments."""
    first_calls: dict[object, Call] = {}
    for call in run.calls:
        first = first_calls.setdefault(call.identity, call)
        if first is not call and not call.hides_arguments:
            reason = f"{format_call(call)} was called again"
            return from_evidence("fail", reason, (call.message, first.message), Difference(call.name, "repeated call"))
    return from_absence("pass", "no call was repeated", calling_responses(run))
