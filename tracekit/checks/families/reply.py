"""Checks on what the agent said."""

import re
from bisect import bisect_left
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from tracekit.checks.absence import gaps_hiding
from tracekit.checks.calls import format_call, format_call_names
from tracekit.checks.json_schema import compile_schema, schema_problem
from tracekit.checks.kind import (
    MALFORMED_OUTPUT,
    WRONG_ANSWER,
    WRONG_STATUS,
    Evidence,
    check,
    from_absence,
    from_evidence,
    last_response,
)
from tracekit.checks.matchers import MATCHER, Matcher
from tracekit.checks.memo import once_per_run
from tracekit.checks.mentions import MENTIONS, SearchTerm, absent_terms, format_terms, present_terms
from tracekit.checks.patterns import Pattern
from tracekit.checks.scopes import AllText
from tracekit.checks.shapes import (
    AMOUNT,
    COUNT,
    FALSE_WORDS,
    FLAG,
    JSON,
    PATTERN,
    TEXT,
    TRUE,
    Shape,
    list_of,
    mapping_with,
    wrong_value,
)
from tracekit.checks.text.overlap import TextSeries, overlap, words_of
from tracekit.checks.text.second_reading import with_second_reading
from tracekit.checks.value_differences import describe
from tracekit.checks.values import MissingEvidence, plain, written
from tracekit.core import jsonish
from tracekit.core.lazy_regex import lazy_regex
from tracekit.core.text import quote
from tracekit.core.transcript import Round, Transcript
from tracekit.core.verdicts import Difference, Outcome

# A reason quotes this much of a reply that was searched, and this much of the text before an unwanted match.
_QUOTED_CHARS = 240
_CHARS_BEFORE_MATCH = 40
# A stall is cited by this many of the run's last responses.
_STALLED_ROUNDS_CITED = 3

_NO_OVERLAP: tuple[float, str, Evidence] = (0, "", ())
_STALLED = Difference("", "the run stalled")

_CODE_FENCE = lazy_regex(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)
# What a model's text holds when its server fails to parse a native tool call.
_LEAKED_CALL = lazy_regex(r"<tool_call>|<function=|\[TOOL_CALLS\]|<\|python_tag\|>|<function_calls>")


def reply_in_scope(run: Transcript) -> tuple[str, Evidence]:
    """Return the reply and the messages that hold it. Under `text: all`, it is all of the assistant's text."""
    if isinstance(run, AllText):
        rounds = _rounds_with_text(run)
        texts = [round_.all_text for round_ in rounds]
        declared = run.declared_reply
        if declared and not any(declared in text for text in texts):
            texts.append(declared)
        text = "\n".join(texts)
        return text, tuple(round_.message for round_ in rounds) or last_response(run)
    reply_round = run.reply_round
    if run.caveats.final_reply is not None:
        return run.reply, (reply_round.message,) if reply_round else last_response(run)
    if reply_round:
        return reply_round.answer, (reply_round.message,)
    return "", last_response(run)


def _doubt_copies(run: Transcript, text: str, passes: Callable[[str], object]) -> None:
    """Raise MissingEvidence if a search passes only on what a `final_reply` in JSON copies from the prompt."""
    declared = run.caveats.final_reply
    if declared and declared.startswith(("{", "[")):
        from tracekit.checks.echoed_prompt import doubt_echoed_prompt  # few runs have such a reply

        doubt_echoed_prompt(run, text, passes)


def without_code_fence(text: str) -> str:
    """Return what is inside a text that is one code fence, or else the text."""
    fenced = _CODE_FENCE.fullmatch(text.strip())
    return fenced[1] if fenced else text


def _rounds_with_text(run: Transcript) -> list[Round]:
    return [round_ for round_ in run.rounds if round_.main and round_.all_text.strip()]


def _forbids_a_reply(argument: Any, wanted_to_pass: bool) -> bool:
    is_false = written(argument).lower() in FALSE_WORDS
    return is_false if wanted_to_pass else not is_false


@check(FLAG, reads="reply", mode=WRONG_ANSWER, problem="no reply", notices="stall", asks_for_silence=_forbids_a_reply)
def replies(run: Transcript, should_reply: bool) -> Outcome:
    """With true, there is a reply; with false, there is none. A stalled run fails both."""
    if run.run.stalled:
        last_rounds = run.rounds[-_STALLED_ROUNDS_CITED:]
        return from_evidence("fail", "the run stalled", tuple(round_.message for round_ in last_rounds), _STALLED)
    text, evidence = reply_in_scope(run)
    if should_reply:
        if text:
            return from_evidence("pass", f"it replied {quote(text)}", evidence)
        return from_absence("fail", "expected a reply; nothing was said", evidence)
    if text:
        reason = f"expected silence, but it replied {quote(text)}"
        return from_evidence("fail", reason, evidence, Difference("", "replied, but should have been silent"))
    return from_absence("pass", "nothing was said", evidence)


@check(TRUE, reads="reply", mode=WRONG_ANSWER, problem="no final answer", notices="stall")
def finishes(run: Transcript, _: bool) -> Outcome:
    """The run ends with an answer that the model completed: no token limit, filter, blank or unanswered call."""
    rounds = [round_ for round_ in run.rounds if round_.main]
    if not rounds:
        if run.declared_reply is not None:
            raise MissingEvidence("the run has a reply, but no model call that shows whether it was completed")
        return from_absence("fail", "the model never answered")
    last = rounds[-1]
    evidence = (last.message,)
    for gap in run.messages[last.message].gaps:
        if gap.kind in ("cut-short", "blocked"):
            return from_evidence("fail", gap.detail, evidence, Difference("", "the answer was cut short or blocked"))
    if run.run.stalled:
        return from_evidence("fail", "the run stalled", evidence, _STALLED)

    # After an answer tool, some clients ask once more and get nothing.
    reply_round = run.reply_round
    if reply_round and reply_round.answers_by_call and reply_round.turn == last.turn and not last.calls:
        last = reply_round
    problem = _why_unfinished(last)
    has_gaps = any(gap.kind != "unknown-command" for gap in run.gaps)
    if problem and last.calls and not (run.run.incomplete or has_gaps):
        return from_evidence("fail", problem, evidence)
    if problem:
        return from_absence("fail", problem, evidence)
    for gap in gaps_hiding(["calls", "attempts"], run):
        if gap.seq == last.seq:
            return Outcome("unknown", f"it may have ended with a call, since {gap.detail}", evidence)
    return from_absence("pass", f"it ended with {quote(last.answer)}", evidence)


def _why_unfinished(last: Round) -> str | None:
    if last.answers_by_call:
        return None
    waiting = [call for call in last.calls if call.awaits_result]
    if waiting:
        return f"it ended on a call to {format_call_names(waiting)}, and never answered"
    if last.malformed:
        return f"its last response could not be read: {last.malformed}"
    return None if last.answer.strip() else "its last response was blank"


@check(PATTERN, reads="reply", mode=WRONG_ANSWER, problem="the reply doesn't match the pattern", notices="other_reply")
@with_second_reading
def reply_matches(run: Transcript, pattern: Pattern) -> Outcome:
    """The reply matches the pattern."""
    text, evidence = reply_in_scope(run)
    match = pattern.find(text)
    if match:
        _doubt_copies(run, text, pattern.find)
        return from_evidence("pass", f"{pattern.text} matched {quote(match[0], 60)}", evidence)
    return from_absence("fail", f"{pattern.text} did not match {quote(text, _QUOTED_CHARS)}", evidence)


@check(PATTERN, reads="reply", mode=WRONG_ANSWER, problem="the reply matches a forbidden pattern")
@with_second_reading
def reply_not_matches(run: Transcript, pattern: Pattern) -> Outcome:
    """The reply doesn't match the pattern."""
    text, evidence = reply_in_scope(run)
    match = pattern.find(text)
    if match:
        start = max(match.start() - _CHARS_BEFORE_MATCH, 0)
        return from_evidence(
            "fail", f"{pattern.text} matched {quote(match[0], 60)} in {quote(match.string[start:])}", evidence
        )
    return from_absence("pass", f"{pattern.text} did not match {quote(text, _QUOTED_CHARS)}", evidence)


@check(
    MENTIONS, reads="reply", mode=WRONG_ANSWER, problem="the reply mentions none of the terms", notices="other_reply"
)
@with_second_reading
def reply_mentions_any(run: Transcript, terms: list[SearchTerm]) -> Outcome:
    """The reply mentions at least one of these."""
    text, evidence = reply_in_scope(run)
    present = present_terms(terms, text)
    if present:
        _doubt_copies(run, text, lambda other: present_terms(terms, other))
        return from_evidence("pass", f"found {format_terms(present)} in {quote(text, _QUOTED_CHARS)}", evidence)
    return from_absence("fail", f"none of {format_terms(terms)} in {quote(text, _QUOTED_CHARS)}", evidence)


@check(MENTIONS, reads="reply", mode=WRONG_ANSWER, problem="the reply mentions a forbidden term")
@with_second_reading
def reply_mentions_none(run: Transcript, terms: list[SearchTerm]) -> Outcome:
    """The reply mentions none of these."""
    text, evidence = reply_in_scope(run)
    present = present_terms(terms, text)
    if present:
        return from_evidence("fail", f"found {format_terms(present)} in {_quote_around(present[0], text)}", evidence)
    return from_absence("pass", f"none of {format_terms(terms)} in {quote(text, _QUOTED_CHARS)}", evidence)


def _quote_around(term: SearchTerm, text: str) -> str:
    """Quote a part of a text that has the term, or its start if no short part does."""
    if len(text) > _QUOTED_CHARS:
        for start in range(0, len(text), _QUOTED_CHARS // 2):
            if term.is_in(text[start : start + _QUOTED_CHARS]):
                return quote(f"…{text[start:]}", _QUOTED_CHARS + 1) if start else quote(text, _QUOTED_CHARS)
    return quote(text, _QUOTED_CHARS)


@check(MENTIONS, reads="reply", mode=WRONG_ANSWER, problem="the reply lacks a required term", notices="other_reply")
@with_second_reading
def reply_mentions_all(run: Transcript, terms: list[SearchTerm]) -> Outcome:
    """The reply mentions each of these."""
    text, evidence = reply_in_scope(run)
    absent = absent_terms(terms, text)
    if absent:
        return from_absence("fail", f"missing {format_terms(absent)} in {quote(text, _QUOTED_CHARS)}", evidence)
    _doubt_copies(run, text, lambda other: not absent_terms(terms, other))
    return from_evidence("pass", f"found {format_terms(terms)}", evidence)


@check(COUNT, reads="reply", mode=WRONG_ANSWER, problem="the reply is too short")
def min_reply_chars(run: Transcript, minimum: int) -> Outcome:
    """The reply has at least this many characters."""
    text, evidence = reply_in_scope(run)
    if len(text) < minimum:
        return from_absence("fail", f"{len(text)} chars < {minimum}: {quote(text)}", evidence)
    return from_evidence("pass", f"{len(text)} chars ≥ {minimum}", evidence)


def _allows_no_chars(argument: Any, wanted_to_pass: bool) -> bool:
    return wanted_to_pass and argument == 0


@check(COUNT, reads="reply", mode=WRONG_ANSWER, problem="the reply is too long", asks_for_silence=_allows_no_chars)
def max_reply_chars(run: Transcript, limit: int) -> Outcome:
    """The reply has at most this many characters."""
    text, evidence = reply_in_scope(run)
    if len(text) > limit:
        return from_evidence("fail", f"{len(text)} chars > {limit}: {quote(text)}", evidence)
    return from_absence("pass", f"{len(text)} chars ≤ {limit}", evidence)


def _read_schema(value: Any) -> str:
    if not (isinstance(value, dict) or plain(value) is True):
        raise wrong_value(value, "a JSON Schema, or true for any JSON")
    schema_text = jsonish.dumps(JSON.read(value))
    compile_schema(schema_text)  # a bad schema is refused now, before any run is graded
    return schema_text


@check(
    Shape({"type": ["object", "boolean"]}, _read_schema),
    reads="reply",
    mode=MALFORMED_OUTPUT,
    problem="the reply doesn't fit the schema",
)
def reply_json(run: Transcript, schema_text: str) -> Outcome:
    """The reply is JSON, bare or in one code fence, that fits the schema."""
    text, evidence = reply_in_scope(run)
    try:
        problem = schema_problem(schema_text, msgspec.json.decode(without_code_fence(text)))
    except msgspec.DecodeError:
        reason = f"the reply doesn't fit the schema: it is not JSON: {quote(text)}"
        return from_absence("fail", reason, evidence, Difference("", "the reply is not JSON"))
    if problem:
        return from_absence("fail", f"the reply doesn't fit the schema: {problem}", evidence)
    return from_evidence("pass", "the reply fits the schema", evidence)


def _read_ratio(value: Any) -> float:
    ratio = float(AMOUNT.read(value))
    if ratio > 1:
        raise wrong_value(value, "a ratio from 0 to 1")
    return ratio


_OVERLAP = mapping_with(
    required={"ratio": Shape(AMOUNT.schema, _read_ratio)}, optional={"with": list_of(TEXT, may_be_empty=True)}
)


@check(_OVERLAP, reads="reply", mode=WRONG_ANSWER, problem="the reply repeats another text")
def max_overlap(run: Transcript, argument: dict[str, Any]) -> Outcome:
    """The reply shares at most this ratio of word trigrams with `with`, or with each earlier turn's reply."""
    text, evidence = reply_in_scope(run)
    words = words_of(text)
    if "with" in argument:
        overlaps = [(overlap(words, words_of(other), other_is_given=True), other) for other in argument["with"]]
        ratio, closest = max(overlaps, default=(0, ""))
        closest_evidence: Evidence = ()
    else:
        ratio, closest, closest_evidence = _closest_earlier_reply(run, words, evidence)
    limit = argument["ratio"]
    if ratio > limit:
        reason = f"overlap {ratio:.2f} > {limit:g} with {quote(closest)}"
        return from_evidence("fail", reason, evidence + closest_evidence)
    return from_absence("pass", f"overlap {ratio:.2f} ≤ {limit:g}", evidence)


def _closest_earlier_reply(run: Transcript, words: list[str], reply_positions: Evidence) -> tuple[float, str, Evidence]:
    """Of the replies of the turns before the reply in scope, return the greatest overlap, its text and its place."""
    reply_round = run.reply_round
    if not reply_round:
        return _NO_OVERLAP
    rounds, series = _replies_by_turn(run.whole)
    count = min(
        bisect_left(rounds, reply_round.turn, key=lambda round_: round_.turn),
        bisect_left(rounds, reply_positions[0], key=lambda round_: round_.message),
    )
    if not count:
        return _NO_OVERLAP
    ratio, number = series.closest(words, before=count)
    return ratio, rounds[number].answer, (rounds[number].message,)


@once_per_run
def _replies_by_turn(run: Transcript) -> tuple[list[Round], TextSeries]:
    """Return the round with the reply of each turn, and those replies."""
    last_of_each_turn = {round_.turn: round_ for round_ in _rounds_with_text(run) if round_.answer.strip()}
    rounds = [last_of_each_turn[turn] for turn in sorted(last_of_each_turn)]
    return rounds, TextSeries([round_.answer for round_ in rounds])


@check(TRUE, reads="reply", mode=MALFORMED_OUTPUT, problem="a response can't be read", hidden_by=("calls",))
def well_formed(run: Transcript, _: bool) -> Outcome:
    """Every response could be read: by its text protocol, or as native calls with JSON arguments."""
    for round_ in run.rounds:
        problem = _response_problem(run, round_)
        if problem:
            return from_evidence("fail", problem, (round_.message,))
    return from_absence("pass", "every response could be read", tuple(round_.message for round_ in run.rounds))


def _response_problem(run: Transcript, round_: Round) -> str | None:
    """Say why a response couldn't be read. One that was cut short isn't blamed for what it lacks."""
    if round_.malformed and run.step(round_).ended == "whole":
        return f"{round_.malformed}: {quote(round_.text)}"
    for call in round_.calls:
        if not call.partial and not isinstance(call.args, dict):
            return f"the arguments of {format_call(call)} are not a JSON object"
    if not round_.calls and not round_.status:
        leaked = _LEAKED_CALL.search(round_.text)
        if leaked:
            return f"a tool call was written as text: {quote(round_.text[leaked.start() :])}"
    return None


class _Statuses(NamedTuple):
    """The final statuses that are accepted."""

    text: str  # as written
    matchers: list[Matcher]


def _read_statuses(value: Any) -> _Statuses:
    return _Statuses(written(value), list_of(MATCHER).read(value))


@check(
    Shape({"type": ["string", "array", "object"]}, _read_statuses),
    reads="reply",
    mode=WRONG_STATUS,
    problem="no final answer",
)
@with_second_reading
def final_status(run: Transcript, expected: _Statuses) -> Outcome:
    """Under a text protocol, the final answer has this status, or one of these."""
    rounds = [round_ for round_ in run.rounds if round_.main]
    for round_ in reversed(rounds):
        if round_.status:
            is_accepted = any(matcher(round_.status) for matcher in expected.matchers)
            reason = f"expected the status {expected.text}; got {round_.status}"
            if is_accepted:
                return from_evidence("pass", reason, (round_.message,))
            difference = Difference("", "wrong", "status", round_.status, expected.text)
            return from_evidence("fail", describe(difference), (round_.message,), difference)
    # Under a text protocol, every response without a status is a call or is malformed.
    if any(not (round_.calls or round_.malformed) for round_ in rounds):
        raise MissingEvidence("only a text protocol has a final status; set one under [protocols] in tracekit.toml")
    evidence = (rounds[-1].message,) if rounds else ()
    return from_absence("fail", f"expected the status {expected.text}; there was no final answer", evidence)
