"""How calls stand to each other, and to what came before them."""

import re
from collections.abc import Iterator
from typing import Any

from tracekit.checks.calls import CALL, CALLS, CallPattern, Names, names_of, show, tool_names_in
from tracekit.checks.kind import DEPENDENCY, REPEATED, WRONG_CALL, family, looked_at, saw, saw_none
from tracekit.checks.pairing import fitting, in_any_order, in_order
from tracekit.checks.shapes import TEXT, TRUE, Shape, choice, many, record
from tracekit.checks.values import Missing, written
from tracekit.core.text import plural
from tracekit.core.transcript import Call, Transcript
from tracekit.core.verdicts import Outcome

KINDS, check = family("calls")


@check(CALLS, DEPENDENCY, notices="no_calls", tool_names=tool_names_in)
def calls_in_order(run: Transcript, expected: list[CallPattern]) -> Outcome:
    """These calls were made in this order. Others may come between."""
    return calls_match(run, {"expected": expected, "order": "exact", "extra": "allow"})


_MATCH = record(
    {"expected": many(CALL, may_be_empty=True)},
    {"order": choice("any", "exact"), "extra": choice("forbid", "allow"), "only": CALL},
)


@check(_MATCH, WRONG_CALL, notices="no_calls", tool_names=tool_names_in)
def calls_match(run: Transcript, wanted: dict[str, Any]) -> Outcome:
    """The calls made are the expected ones, each paired with one of its own."""
    expected, calls, doubtful = wanted["expected"], run.calls, set[int]()
    if only := wanted.get("only"):
        expected = [one for one in expected if _may_be_among(one.tools, only.tools, calls)]
        calls = [call for call in calls if only.test(call) is not False]
        doubtful = {position for position, call in enumerate(calls) if only.test(call) is None}
    ordered, forbids_extra = wanted.get("order") == "exact", wanted.get("extra") != "allow"
    pair = in_order if ordered else in_any_order
    surely, maybe = fitting(expected, calls)
    if forbids_extra:
        possible = {position for positions in maybe for position in positions}
        certain = [position for position in range(len(calls)) if position not in doubtful]
        strangers = [position for position in certain if position not in possible]
        if strangers or len(certain) > len(expected):
            taken = pair(maybe).values()
            extra = calls[(strangers or [position for position in certain if position not in taken])[0]]
            lacking = [one for at, one in enumerate(expected) if not maybe[at] and one.tools[extra.name]]
            reason = f"expected {lacking[0]}; got {lacking[0].describe(extra)}" if lacking else None
            return saw(False, reason or f"{show(extra)} was not expected", (extra.message,))
    paired = pair(maybe)
    if (missing := next((at for at in range(len(expected)) if at not in paired), None)) is not None:
        after = f" after {expected[missing - 1]}" if ordered and missing else ""
        got = ", ".join(call.name for call in calls[:20]) or names_of(calls)
        return saw_none(False, f"expected a call to {expected[missing]}{after}; got {got}", looked_at(run))
    paired = pair([[position for position in row if position not in doubtful] for row in surely])
    if len(paired) < len(expected) or (forbids_extra and doubtful):
        raise Missing("it hangs on the result of a call that the run doesn't show")
    evidence = tuple(sorted({calls[position].message for position in paired.values()})) or looked_at(run)
    return Outcome("pass", f"made the {plural(len(expected), 'expected call')}", evidence, forbids_extra)


def _may_be_among(expected: Names, only: Names, calls: list[Call]) -> bool:
    names = [*expected.globs, *only.globs, *(call.name for call in calls)]
    return any(expected[name] and only[name] for name in names)


@check(record({"call": CALL, "after": CALLS}), DEPENDENCY, tool_names=tool_names_in)
def waits_for(run: Transcript, wanted: dict[str, Any]) -> Outcome:
    """Each time `call` was made, the result of `after` was in the request that produced it."""
    undecided, evidence = None, []
    for one in run.rounds:
        for call in one.calls:
            if (fits := wanted["call"].test(call)) is False:
                continue
            seen = set(run.request(run.step(one)))
            evidence.append(one.message)
            for after in wanted["after"]:
                others = [other for other in run.whole.calls if other is not call and after.test(other) is not False]
                if any(other.result_message in seen and after.test(other) for other in others):
                    continue
                earlier = [other for other in others if other.message < one.message]
                # A recorded request shows what was in it, while an imported log may have left results out.
                if fits is None or (run.detail.origin.format and any(other.result is None for other in earlier)):
                    undecided = call
                    continue
                batched = [other for other in others if other.message == one.message]
                how = "in the same response as" if batched else "without the result of" if earlier else "before"
                places = (one.message, *(other.message for other in earlier[-1:]))
                return saw(False, f"{show(call)} was issued {how} {after}", places)
    if undecided:
        raise Missing(f"the run doesn't show which results had come before {show(undecided)}")
    reason = f"each call to {wanted['call']} waited" if evidence else f"no call to {wanted['call']}"
    return saw_none(True, reason, tuple(evidence) or looked_at(run))


def _read_names(value: Any) -> Names:
    return Names(
        ["id", "*_id", "*_ids"]
        if written(value).lower() in ("true", "yes")
        else many(TEXT).read(None if value is False else value)
    )


@check(Shape(many(TEXT).schema, _read_names), DEPENDENCY)
def args_grounded(run: Transcript, names: Names) -> Outcome:
    """The values of these arguments (with `true`: id, *_id, *_ids) were in earlier system, user or tool text."""
    for call in run.calls:
        for name, value in _named_values(call.args, names):
            if not _was_given(value, call, run):
                earlier = [other for other in run.whole.calls if other.message < call.message]
                lacks_text = not run.whole.prompt or any(other.result is None for other in earlier)
                if run.detail.origin.format and lacks_text:
                    raise Missing(f"the run doesn't show all the text that {name} {value!r} could have come from")
                reason = f"{name} {value!r} in the call to {call.name} is in no earlier system, user or tool text"
                return saw(False, reason, (call.message,))
    return saw_none(True, "every identifier came from earlier text", looked_at(run))


def _named_values(value: Any, names: Names, name: str | None = None) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _named_values(item, names, key if names[key] else None)
    elif isinstance(value, list):
        for item in value:
            yield from _named_values(item, names, name)
    elif name and value not in (None, "") and not isinstance(value, bool):
        yield name, written(int(value) if isinstance(value, float) and value.is_integer() else value)


def _was_given(value: str, call: Call, run: Transcript) -> bool:
    """As a whole word: ORD-716 is not in ORD-7161. In JSON text, an escape such as \\n may come right before."""
    word = value.casefold()
    conversations = run.detail.conversations
    for message in reversed(run.messages[: call.message]):
        if message.role != "assistant" and not conversations[message.conversation].role:
            text = message.text.casefold()
            at = text.find(word)
            while at >= 0:
                before, after = text[max(at - 2, 0) : at], text[at + len(word) : at + len(word) + 1]
                runs_on = _joins(before[-1:], word[0]) and not re.match(r"\\[nrt]", before)
                if not runs_on and not _joins(word[-1], after):
                    return True
                at = text.find(word, at + 1)
    return False


def _joins(left: str, right: str) -> bool:
    return len(pair := left + right) == 2 and pair.isascii() and pair.isalnum()


@check(TRUE, REPEATED, notices="stall")
def no_repeat_calls(run: Transcript, _: bool) -> Outcome:
    """No call was made twice with the same arguments."""
    seen: dict[object, Call] = {}
    for call in run.calls:
        if (first := seen.setdefault(call.identity, call)) is not call and not call.partial:
            return saw(False, f"{show(call)} was called again", (call.message, first.message))
    return saw_none(True, "no call was repeated", looked_at(run))
