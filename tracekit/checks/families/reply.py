"""What the agent said."""

import re
from typing import Any

import msgspec

from tracekit.checks.calls import show
from tracekit.checks.kind import MALFORMED, WRONG_ANSWER, WRONG_STATUS, family, saw, saw_none
from tracekit.checks.matchers import MATCHER, Matcher
from tracekit.checks.mentions import MENTIONS, Wanted, listed, split_by_presence
from tracekit.checks.patterns import Pattern
from tracekit.checks.schemas import schema_problem, validator
from tracekit.checks.scopes import AllText
from tracekit.checks.shapes import AMOUNT, COUNT, FLAG, JSON, PATTERN, TEXT, TRUE, Shape, many, record, wrong
from tracekit.checks.values import Missing, plain, written
from tracekit.core import jsonish
from tracekit.core.text import quote
from tracekit.core.transcript import Transcript
from tracekit.core.verdicts import Outcome

KINDS, check = family("reply")

# What a model writes when its server fails to parse a native tool call.
_LEAKED_CALL = re.compile(r"<tool_call>|<function=|\[TOOL_CALLS\]|<\|python_tag\|>|<function_calls>")


def _said(run: Transcript) -> tuple[str, tuple[int, ...]]:
    if isinstance(run, AllText):
        spoken = [one for one in run.rounds if one.main and one.text.strip()]
        return "\n".join(one.text for one in spoken), tuple(one.message for one in spoken or run.rounds[-1:])
    last = run.reply_round
    return (last.text, (last.message,)) if last else ("", tuple(one.message for one in run.rounds[-1:]))


def _forbids_a_reply(argument: Any, wanted_to_pass: bool) -> bool:
    is_false = written(argument).lower() in ("false", "no")
    return is_false if wanted_to_pass else not is_false


def _allows_no_chars(argument: Any, wanted_to_pass: bool) -> bool:
    return wanted_to_pass and argument == 0


@check(FLAG, WRONG_ANSWER, notices="stall", asks_for_silence=_forbids_a_reply)
def replies(run: Transcript, wanted: bool) -> Outcome:
    """With true, there is a reply; with false, there is none. A stalled run fails both."""
    text, evidence = _said(run)
    if run.run.stalled:
        return saw(False, "the run stalled", tuple(one.message for one in run.rounds[-3:]))
    if text:
        return saw(wanted, f"{'' if wanted else 'expected silence, but '}it replied {quote(text)}", evidence)
    return saw_none(not wanted, "expected a reply; nothing was said" if wanted else "nothing was said", evidence)


def _matches(run: Transcript, pattern: Pattern, wanted: bool) -> Outcome:
    text, evidence = _said(run)
    if found := pattern.search(text):
        around = "" if wanted else f" in {quote(text[max(found.start() - 40, 0) :])}"
        return saw(wanted, f"{pattern.text} matched {quote(found[0], 60)}{around}", evidence)
    return saw_none(not wanted, f"{pattern.text} did not match {quote(text, 240)}", evidence)


@check(PATTERN, WRONG_ANSWER, notices="other_reply")
def reply_matches(run: Transcript, pattern: Pattern) -> Outcome:
    """The reply matches the pattern."""
    return _matches(run, pattern, True)


@check(PATTERN, WRONG_ANSWER)
def reply_not_matches(run: Transcript, pattern: Pattern) -> Outcome:
    """The reply doesn't match the pattern."""
    return _matches(run, pattern, False)


def _mentions_some(run: Transcript, options: list[Wanted], wanted: bool) -> Outcome:
    text, evidence = _said(run)
    if present := split_by_presence(options, text)[0]:
        return saw(wanted, f"found {listed(present)} in {quote(text, 240)}", evidence)
    return saw_none(not wanted, f"none of {listed(options)} in {quote(text, 240)}", evidence)


@check(MENTIONS, WRONG_ANSWER, notices="other_reply")
def reply_mentions_any(run: Transcript, options: list[Wanted]) -> Outcome:
    """The reply mentions at least one of these."""
    return _mentions_some(run, options, True)


@check(MENTIONS, WRONG_ANSWER)
def reply_mentions_none(run: Transcript, options: list[Wanted]) -> Outcome:
    """The reply mentions none of these."""
    return _mentions_some(run, options, False)


@check(MENTIONS, WRONG_ANSWER, notices="other_reply")
def reply_mentions_all(run: Transcript, options: list[Wanted]) -> Outcome:
    """The reply mentions each of these."""
    text, evidence = _said(run)
    if absent := split_by_presence(options, text)[1]:
        return saw_none(False, f"missing {listed(absent)} in {quote(text, 240)}", evidence)
    return saw(True, f"found {listed(options)}", evidence)


@check(COUNT, WRONG_ANSWER)
def min_reply_chars(run: Transcript, least: int) -> Outcome:
    """The reply has at least this many characters."""
    text, evidence = _said(run)
    if len(text) < least:
        return saw_none(False, f"{len(text)} chars < {least}: {quote(text)}", evidence)
    return saw(True, f"{len(text)} chars ≥ {least}", evidence)


@check(COUNT, WRONG_ANSWER, asks_for_silence=_allows_no_chars)
def max_reply_chars(run: Transcript, most: int) -> Outcome:
    """The reply has at most this many characters."""
    text, evidence = _said(run)
    if len(text) > most:
        return saw(False, f"{len(text)} chars > {most}: {quote(text)}", evidence)
    return saw_none(True, f"{len(text)} chars ≤ {most}", evidence)


def _read_schema(value: Any) -> str:
    if not (isinstance(value, dict) or plain(value) is True):
        raise wrong(value, "a JSON Schema, or true for any JSON")
    validator(text := jsonish.dumps(JSON.read(value)))
    return text


@check(Shape({"type": ["object", "boolean"]}, _read_schema), MALFORMED)
def reply_json(run: Transcript, schema: str) -> Outcome:
    """The reply is JSON, bare or in one code fence, that fits the schema."""
    text, evidence = _said(run)
    fenced = re.fullmatch(r"```(?:json)?(.*)```", text.strip(), re.S | re.I)
    try:
        problem = schema_problem(schema, msgspec.json.decode(fenced[1] if fenced else text))
    except msgspec.DecodeError:
        problem = f"it is not JSON: {quote(text)}"
    if problem:
        return saw_none(False, f"the reply doesn't fit the schema: {problem}", evidence)
    return saw(True, "the reply fits the schema", evidence)


def _read_ratio(value: Any) -> float:
    if (ratio := float(AMOUNT.read(value))) > 1:
        raise wrong(value, "a ratio from 0 to 1")
    return ratio


_OVERLAP = record({"ratio": Shape(AMOUNT.schema, _read_ratio)}, {"with": many(TEXT, may_be_empty=True)})


@check(_OVERLAP, WRONG_ANSWER)
def max_overlap(run: Transcript, wanted: dict[str, Any]) -> Outcome:
    """The reply shares at most this ratio of word trigrams with `with`, or with each earlier turn's reply."""
    text, evidence = _said(run)
    others: list[tuple[str, tuple[int, ...]]] = [(other, ()) for other in wanted.get("with", [])]
    if "with" not in wanted and (last := run.reply_round):
        replies = {one.turn: one for one in run.whole.rounds if one.main and one.text.strip()}
        others = [
            (one.text, (one.message,)) for one in replies.values() if one.message < evidence[0] and one.turn < last.turn
        ]
    ours = _trigrams(text)
    overlaps = [(_overlap(ours, _trigrams(other)), other, place) for other, place in others]
    ratio, other, place = max(overlaps, default=(0, "", ()))
    if ratio > wanted["ratio"]:
        return saw(False, f"overlap {ratio:.2f} > {wanted['ratio']:g} with {quote(other)}", evidence + place)
    return saw_none(True, f"overlap {ratio:.2f} ≤ {wanted['ratio']:g}", evidence)


def _trigrams(text: str) -> set[tuple[str, str, str]]:
    words = re.findall(r"\w+(?:['’]\w+)*", text.casefold())
    return set(zip(words, words[1:], words[2:], strict=False))


def _overlap(ours: set[tuple[str, str, str]], theirs: set[tuple[str, str, str]]) -> float:
    return len(ours & theirs) / (min(len(ours), len(theirs)) or 1)


@check(TRUE, MALFORMED)
def well_formed(run: Transcript, _: bool) -> Outcome:
    """Every response could be read: by its text protocol, or as native calls with JSON arguments."""
    for one in run.rounds:
        if one.malformed and run.step(one).ended == "whole":
            return saw(False, f"{one.malformed}: {quote(one.text)}", (one.message,))
        if broken := [call for call in one.calls if not (call.partial or isinstance(call.args, dict))]:
            return saw(False, f"the arguments of {show(broken[0])} are not a JSON object", (one.message,))
        if not (one.calls or one.status) and (leaked := _LEAKED_CALL.search(one.text)):
            return saw(False, f"a tool call was written as text: {quote(one.text[leaked.start() :])}", (one.message,))
    return saw_none(True, "every response could be read", tuple(one.message for one in run.rounds))


def _read_statuses(value: Any) -> tuple[str, list[Matcher]]:
    return written(value), many(MATCHER).read(value)


@check(Shape({"type": ["string", "array", "object"]}, _read_statuses), WRONG_STATUS)
def final_status(run: Transcript, wanted: tuple[str, list[Matcher]]) -> Outcome:
    """Under a text protocol, the final answer has this status, or one of these."""
    rounds = [one for one in run.rounds if one.main]
    if final := next((one for one in reversed(rounds) if one.status), None):
        holds = any(matches(final.status) for matches in wanted[1])
        return saw(holds, f"expected the status {wanted[0]}; got {final.status}", (final.message,))
    if any(not (one.calls or one.malformed) for one in rounds):
        raise Missing("only a text protocol has a final status; set one under [protocols] in tracekit.toml")
    evidence = tuple(one.message for one in rounds[-1:])
    return saw_none(False, f"expected the status {wanted[0]}; there was no final answer", evidence)
