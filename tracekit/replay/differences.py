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

MADE_TOO_OFTEN = "This request was stored, but it has been made more often now than it was then."


class _Difference(NamedTuple):
    """A value, or one line of a string, that differs between a stored request and a new one."""

    path: str
    stored: Any
    sent: Any


class _Comparison(NamedTuple):
    """How one stored request differs from a new one."""

    first_differences: list[_Difference]
    difference_count: int
    size: int


def explain_differences(request: CanonicalRequest, candidates: Iterator[CanonicalRequest]) -> list[str]:
    """Show how the nearest of some stored requests differs from this one, and which masks would hide that."""
    nearest = _nearest(request, candidates)
    if not nearest.difference_count:
        return [MADE_TOO_OFTEN]
    lines = ["Against the nearest stored request:"]
    for difference in nearest.first_differences[:_MAX_DIFFERENCES_SHOWN]:
        lines += _difference_lines(difference)
    if nearest.difference_count > _MAX_DIFFERENCES_SHOWN:
        lines.append(f"  and {nearest.difference_count - _MAX_DIFFERENCES_SHOWN} more differences")
    suggester = MaskSuggester()
    for path, stored, sent in nearest.first_differences:
        if suggester.count < _MAX_MASKS_SHOWN:
            suggester.hide(path, stored, sent)
    if suggester.count:
        lines.append(f"If that doesn't matter, mask it: {' '.join(suggester.options())}")
    return lines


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
    for difference in _compare(stored.body, sent.body, path=""):
        if count < _MAX_DIFFERENCES_MASKED:
            first_differences.append(difference)
        count += 1
        size += _size(difference)
        if size >= max_size:
            break
    return _Comparison(first_differences, count, size)


def _compare(stored: Any, sent: Any, path: str) -> Iterator[_Difference]:
    """Yield the differences between two trees or values. A part is read only if it differs."""
    if stored is sent:
        return
    if isinstance(stored, Part) or isinstance(sent, Part):
        yield from _compare(_value_of(stored), _value_of(sent), path)
    elif isinstance(stored, dict) and isinstance(sent, dict):
        for key in stored | sent:
            yield from _compare(stored.get(key, _ABSENT), sent.get(key, _ABSENT), _child_path(path, key))
    elif isinstance(stored, list) and isinstance(sent, list):
        for position, (stored_item, sent_item) in enumerate(zip_longest(stored, sent, fillvalue=_ABSENT)):
            yield from _compare(stored_item, sent_item, _child_path(path, position))
    elif isinstance(stored, str) and isinstance(sent, str) and stored.count("\n") == sent.count("\n"):
        for stored_line, sent_line in zip(stored.split("\n"), sent.split("\n"), strict=True):
            if stored_line != sent_line and not is_same_but_for_secrets(stored_line, sent_line):
                yield _Difference(path, stored_line, sent_line)
    elif type(stored) is not type(sent) or stored != sent:
        yield _Difference(path, _value_of(stored), _value_of(sent))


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
