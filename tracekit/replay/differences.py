"""Explaining a miss: how the nearest stored request differs from the one that was sent."""

from collections.abc import Iterator
from itertools import zip_longest
from math import inf
from typing import Any, NamedTuple

from tracekit.core import jsonish
from tracekit.core.text import clip, shared_length
from tracekit.replay.canonical import CanonicalRequest, Part
from tracekit.replay.redacted import is_same_but_for_secrets
from tracekit.replay.suggestions import MaskSuggester, shared_ends

_MAX_DIFFERENCES_SHOWN = 4
_MAX_MASKS_SHOWN = 8
# Masks are suggested for this many differences. Those of a long history repeat.
_MAX_DIFFERENCES_MASKED = 500
# The search for the nearest request stops once it has met this many differences.
_MAX_DIFFERENCES_WEIGHED = 5000
_CONTEXT_CHARS = 40
_MAX_LINE_CHARS = 150
_ABSENT = object()

# How the error that a client gets for a miss begins.
ERROR_PREFIX = "tracekit replay: "
# How the title of a miss begins. A kept replay stores that title as the error of the exchange.
NOT_STORED = "no stored response for"
NOT_COMPARABLE = "a request can't be compared with"
MISS_TITLES = (NOT_STORED, NOT_COMPARABLE)
MADE_TOO_OFTEN = "This request was stored, but it has been made more often now than it was then."
_RESULT_DIFFERS = "A tool gave another result than it did then, so the stored responses may no longer fit."


class _Difference(NamedTuple):
    """A value, or one line of a string, that differs between a stored request and a new one."""

    path: str
    stored: Any
    sent: Any
    is_in_result: bool  # of a tool


class _Cause(NamedTuple):
    """The lines that a request which missed had gained and lost, wherever in it they were."""

    added: frozenset[str]
    removed: frozenset[str]

    def is_in(self, lines: frozenset[str]) -> bool:
        """Say whether a request with these lines differs in the same way, as a retry in another form does."""
        return bool(self.added or self.removed) and self.added <= lines and self.removed.isdisjoint(lines)


class _Comparison(NamedTuple):
    """How one stored request differs from a new one."""

    stored: CanonicalRequest
    first_differences: list[_Difference]
    difference_count: int
    size: int


class MissExplainer:
    """Explains the misses of one run, and each cause only once."""

    def __init__(self) -> None:
        self._causes: list[_Cause] = []

    def explain(self, request: CanonicalRequest, candidates: Iterator[CanonicalRequest]) -> list[str]:
        """Show how the nearest of some stored requests differs from this one, and which masks would hide that.

        Returns nothing if the request has the difference of an earlier miss. Claude Code tries a dozen other forms of a
        request that was refused, and their diffs would bury the first. Nor is a request explained that tells the
        model of an earlier miss, as when a sub-agent has failed on one.
        """
        sent_lines = _lines_in(request)
        if any(cause.is_in(sent_lines) for cause in self._causes):
            return []
        if self._causes and any(ERROR_PREFIX in line for line in sent_lines):
            return []
        nearest = _nearest(request, candidates)
        stored_lines = _lines_in(nearest.stored)
        self._causes.append(_Cause(added=sent_lines - stored_lines, removed=stored_lines - sent_lines))
        return _explanation(nearest)


def _explanation(nearest: _Comparison) -> list[str]:
    if not nearest.difference_count:
        return [MADE_TOO_OFTEN]
    lines = ["Against the nearest stored request:"]
    for difference in nearest.first_differences[:_MAX_DIFFERENCES_SHOWN]:
        lines += _difference_lines(difference)
    if nearest.difference_count > _MAX_DIFFERENCES_SHOWN:
        lines.append(f"  and {nearest.difference_count - _MAX_DIFFERENCES_SHOWN} more differences")
    return lines + _advice(nearest.first_differences)


def _advice(differences: list[_Difference]) -> list[str]:
    suggester = MaskSuggester()
    for path, stored, sent, is_in_result in differences:
        if suggester.count >= _MAX_MASKS_SHOWN:
            break
        if not is_in_result:
            suggester.hide(path, stored, sent)
        elif not suggester.hide_in_result(stored, sent):
            return [_RESULT_DIFFERS]
    if not suggester.count:
        return []
    return [f"If that doesn't matter, mask it: {' '.join(suggester.options())}"]


def _lines_in(request: CanonicalRequest) -> frozenset[str]:
    """Return the lines of all the strings in a request, and its other values as JSON."""
    lines: set[str] = set()
    waiting = [_value_of(request.body)]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict):
            waiting += value.values()
        elif isinstance(value, list):
            waiting += value
        else:
            lines.update(line.strip() for line in _as_text(value).split("\n"))
    return frozenset(lines)


def _nearest(request: CanonicalRequest, candidates: Iterator[CanonicalRequest]) -> _Comparison:
    nearest = _comparison(next(candidates), request, max_size=inf)
    weighed = 0
    for candidate in candidates:
        comparison = _comparison(candidate, request, max_size=nearest.size)
        if comparison.size < nearest.size:
            nearest = comparison
        weighed += comparison.difference_count
        if weighed > _MAX_DIFFERENCES_WEIGHED:
            break
    return nearest


def _comparison(stored: CanonicalRequest, sent: CanonicalRequest, max_size: float) -> _Comparison:
    """Compare two requests, but only until their differences come to `max_size`."""
    first_differences = []
    count = 0
    size = 0
    for difference in _compare(stored.body, sent.body, path="", is_in_result=False):
        if count < _MAX_DIFFERENCES_MASKED:
            first_differences.append(difference)
        count += 1
        size += _size(difference)
        if size >= max_size:
            break
    return _Comparison(stored, first_differences, count, size)


def _compare(stored: Any, sent: Any, path: str, is_in_result: bool) -> Iterator[_Difference]:
    """Yield the differences between two trees or values. A part is read only if it differs."""
    if stored is sent:
        return
    if isinstance(stored, Part) or isinstance(sent, Part):
        yield from _compare(_value_of(stored), _value_of(sent), path, is_in_result)
    elif isinstance(stored, dict) and isinstance(sent, dict):
        is_in_result = is_in_result or (_is_result(stored) and _is_result(sent))
        for key in stored | sent:
            yield from _compare(stored.get(key, _ABSENT), sent.get(key, _ABSENT), _child_path(path, key), is_in_result)
    elif isinstance(stored, list) and isinstance(sent, list):
        for position, (stored_item, sent_item) in enumerate(zip_longest(stored, sent, fillvalue=_ABSENT)):
            yield from _compare(stored_item, sent_item, _child_path(path, position), is_in_result)
    elif isinstance(stored, str) and isinstance(sent, str) and stored.count("\n") == sent.count("\n"):
        for stored_line, sent_line in zip(stored.split("\n"), sent.split("\n"), strict=True):
            if stored_line != sent_line and not is_same_but_for_secrets(stored_line, sent_line):
                yield _Difference(path, stored_line, sent_line, is_in_result)
    elif type(stored) is not type(sent) or stored != sent:
        yield _Difference(path, _value_of(stored), _value_of(sent), is_in_result)


def _is_result(value: dict[str, Any]) -> bool:
    """Say whether a message or a block is a tool's result, in any dialect."""
    return (
        value.get("role") in ("tool", "function")
        or jsonish.as_str(value.get("type")).endswith(("tool_result", "call_output"))
        or not value.keys().isdisjoint(("functionResponse", "function_response", "toolResult"))
    )


def _value_of(tree: Any) -> Any:
    """Read all the parts in a tree."""
    if isinstance(tree, dict):
        return {key: _value_of(branch) for key, branch in tree.items()}
    if isinstance(tree, list):
        return [_value_of(item) for item in tree]
    return tree.value() if isinstance(tree, Part) else tree


def _child_path(path: str, key: str | int) -> str:
    return f"{path}.{key}".removeprefix(".")


def _size(difference: _Difference) -> int:
    """Measure a difference by the characters between the start and the end that its two sides share."""
    stored = _as_text(difference.stored)
    sent = _as_text(difference.sent)
    prefix, suffix = shared_ends(stored, sent)
    return 1 + len(stored) + len(sent) - 2 * (prefix + suffix)


def _difference_lines(difference: _Difference) -> list[str]:
    """Show both sides of a difference, from a little before the place where they diverge."""
    stored = _as_text(difference.stored)
    sent = _as_text(difference.sent)
    start = max(shared_length(stored, sent) - _CONTEXT_CHARS, 0)
    ellipsis = "…" if start else ""
    return [
        f"  {difference.path or 'body'}",
        f"    - {ellipsis}{clip(stored[start:], _MAX_LINE_CHARS)}",
        f"    + {ellipsis}{clip(sent[start:], _MAX_LINE_CHARS)}",
    ]


def _as_text(value: Any) -> str:
    if value is _ABSENT:
        return "(absent)"
    if isinstance(value, str) and value:
        return value
    return jsonish.dumps(value)
