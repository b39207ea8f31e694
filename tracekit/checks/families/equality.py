"""The check that holds the whole reply against one value."""

import re
from typing import Any, NamedTuple

from tracekit.checks.families.reply import reply_in_scope, without_code_fence
from tracekit.checks.kind import WRONG_ANSWER, check, from_absence
from tracekit.checks.matchers import MATCHER, Matcher, ResultText, is_operator
from tracekit.checks.mismatches import mismatches
from tracekit.checks.shapes import Shape, list_of, wrong_value
from tracekit.checks.text.characters import with_plain_characters
from tracekit.checks.text.emphasis import without_emphasis
from tracekit.checks.text.second_reading import takes_second_reading, with_second_reading
from tracekit.checks.value_differences import describe, format_value, join_clauses, main_difference, value_differences
from tracekit.checks.values import MissingEvidence, written
from tracekit.core.text import quote
from tracekit.core.transcript import PLACEHOLDER, Transcript
from tracekit.core.verdicts import Difference, Outcome

_GROUPED_NUMBER = re.compile(r"-?[1-9][0-9]{0,2}(?:,[0-9]{3})+(?:\.[0-9]+)?")
_ANOTHER_REPLY = Difference("", "the reply is not the expected one")


class _ExpectedReply(NamedTuple):
    """The value that a reply should be."""

    source: Any  # as written
    matches: Matcher


def _read_expected(value: Any) -> _ExpectedReply:
    if value is None or (isinstance(value, str) and not value.strip()):
        raise wrong_value(None, "the reply (to ask for silence, write `replies: false`)")
    return _ExpectedReply(value, _read_reply_matcher(value))


def _read_reply_matcher(value: Any) -> Matcher:
    """Read a matcher under which a scalar also matches as it is typed, so that `True` matches that word."""
    matches_value: Matcher = MATCHER.read(value)
    if is_operator(value) and list(value) == ["$one_of"]:
        options = list_of(Shape({}, _read_reply_matcher)).read(value["$one_of"])
        return lambda reply: any(option(reply) for option in options)
    if is_operator(value) and list(value) == ["$not"]:
        forbidden = _read_reply_matcher(value["$not"])
        return lambda reply: not forbidden(reply)
    if isinstance(value, dict | list):
        return lambda reply: matches_value(ResultText(without_code_fence(reply).strip()))
    text = written(value).strip()

    def matches(reply: str) -> bool:
        if reply == text or matches_value(ResultText(reply)):
            return True
        if _plain(reply) != _plain(text) and not matches_value(ResultText(_plain(reply))):
            return False
        return takes_second_reading(lambda: f"{quote(reply)} differs from {quote(text)} only in how it is typed")

    return matches


def _plain(text: str) -> str:
    text = " ".join(with_plain_characters(without_emphasis(text)).split())
    return text.replace(",", "") if _GROUPED_NUMBER.fullmatch(text) else text


@check(
    Shape({"type": ["string", "number", "boolean", "object", "array"]}, _read_expected),
    reads="reply",
    mode=WRONG_ANSWER,
    notices="other_reply",
)
@with_second_reading
def reply_equals(run: Transcript, expected: _ExpectedReply) -> Outcome:
    """The whole reply, without the space around it, is this text, or is JSON that matches this value."""
    text, evidence = reply_in_scope(run)
    reply = text.strip()
    if PLACEHOLDER in reply:
        raise MissingEvidence("a secret was redacted from the reply")
    # Either verdict rests on there being no more to the reply.
    if expected.matches(reply):
        return from_absence("pass", f"the reply is {quote(reply)}", evidence)
    if isinstance(expected.source, list) and reply in map(written, expected.source):
        raise MissingEvidence(
            f"the reply {quote(reply)} is one item of the list, which the whole reply must equal; "
            f"for a choice, write {{$one_of: {format_value(expected.source)}}}"
        )
    reason, difference = _how_it_differs(reply, expected.source)
    return from_absence("fail", reason, evidence, difference)


def _how_it_differs(reply: str, expected: Any) -> tuple[str, Difference]:
    actual: str = reply
    if isinstance(expected, dict | list):
        actual = ResultText(without_code_fence(reply).strip())
    elif type(expected) is str:
        expected = expected.strip()
    found = mismatches(expected, actual)
    if not reply or not found:
        return f"reply is {quote(reply) if reply else 'blank'}, expected {format_value(expected)}", _ANOTHER_REPLY
    differences = value_differences("", "reply", expected, actual, found)
    reason = join_clauses(list(map(describe, differences)))
    if reply.casefold() == written(expected).casefold():
        return f"{reason}; only the case differs, which `reply_matches` ignores", Difference("", "wrong case in reply")
    difference = main_difference(differences, "reply", found)
    return reason, _ANOTHER_REPLY if difference.field == "reply" else difference
