"""How a value differs from the one that was expected, as a reason says it."""

from collections.abc import Container, Iterator
from itertools import groupby
from typing import Any
from unicodedata import normalize

from tracekit.checks.matchers import ABSENT, MATCHER, Keys, is_operator, parsed
from tracekit.checks.mismatches import Mismatch, mismatches
from tracekit.checks.shapes import PATTERN
from tracekit.checks.values import AmbiguousScalar, plain, written
from tracekit.core import jsonish
from tracekit.core.grouping import grouped
from tracekit.core.text import clip, plural, shared_length
from tracekit.core.verdicts import FIELD_NAME, Difference

_CLAUSES_SHOWN = 3

_WRONG = "wrong"
_MISSING = "missing"
_REORDERED = "wrong order of"
_LACKS_ITEM = "missing item in"
_HAS_EXTRA_ITEM = "extra item in"
_HAS_EXTRA_KEY = "unexpected"
_WORDINGS = {
    _HAS_EXTRA_KEY: "{field} is {actual}, expected no such key",
    _WRONG: "{field} is {actual}, expected {expected}",
    _MISSING: "{field} is missing, expected {expected}",
    _REORDERED: "{field} has the expected items in another order: {actual}, expected {expected}",
    _LACKS_ITEM: "{field} lacks {expected}",
    _HAS_EXTRA_ITEM: "{field} has an extra item: {actual}",
}

_VALUE_CHARS = 100
_MAX_DEPTH_SHOWN = 20
_CHARS_BEFORE_DIFFERENCE = 25
# Items that aren't simply equal are compared pair by pair, if there are at most this many.
_MAX_ITEMS_COMPARED = 20


def value_differences(subject: str, root: str, expected: Any, actual: Any, found: list[Mismatch]) -> list[Difference]:
    """Turn the mismatches of a value into differences. `root` is the value's name, and is empty for arguments."""
    differences = []
    for keys, expected_part, actual_part in _with_moved_items_joined(expected, actual, found, depth=0):
        field = format_keys(root, keys)
        if actual_part is ABSENT:
            differences.append(Difference(subject, _MISSING, field, expected=format_value(expected_part)))
        elif is_operator(expected_part) and list(expected_part) == ["$exactly"]:
            differences += _exact_differences(subject, field if keys else root, expected_part, actual_part)
        elif isinstance(expected_part, list) and isinstance(parsed(actual_part), list):
            differences.append(_list_difference(subject, field, expected_part, parsed(actual_part)))
        else:
            differences.append(Difference(subject, _WRONG, field, *_format_pair(actual_part, expected_part)))
    return differences


def _exact_differences(subject: str, root: str, matcher: dict[str, Any], actual: Any) -> list[Difference]:
    """Say how a value differs from an `$exactly`: in the keys that it names, or else by having others."""
    expected = matcher["$exactly"]
    found = mismatches(expected, actual)
    if found:
        return value_differences(subject, root, expected, actual, found)
    extra = [
        Difference(subject, _HAS_EXTRA_KEY, format_keys(root, keys), actual=format_value(value))
        for keys, value in _extra_keys(expected, parsed(actual), ())
    ]
    return extra or [Difference(subject, _WRONG, format_keys(root, ()), *_format_pair(actual, matcher))]


def _extra_keys(expected: Any, actual: Any, keys: Keys) -> Iterator[tuple[Keys, Any]]:
    """Yield the way to each key of a value that its matcher doesn't name, with what is there."""
    if isinstance(expected, list) and isinstance(actual, list):
        for position, (expected_item, item) in enumerate(zip(expected, actual, strict=False)):
            yield from _extra_keys(expected_item, item, (*keys, position))
    elif isinstance(expected, dict) and isinstance(actual, dict) and not is_operator(expected):
        for key, item in actual.items():
            if key in expected:
                yield from _extra_keys(expected[key], item, (*keys, key))
            else:
                yield (*keys, key), item


def main_difference(differences: list[Difference], root: str, found: list[Mismatch]) -> Difference:
    """Sum up the differences of one value. If they are of several sorts, it is the part that holds them all."""
    first = differences[0]
    if len(differences) == 1:
        return first
    # The same field of several items is one sort.
    paths = [["[]" if isinstance(key, int) else key for key in mismatch.keys] for mismatch in found]
    if all(path == paths[0] for path in paths):
        return first
    shared = found[0].keys[: shared_length(min(paths), max(paths))]
    while shared and isinstance(shared[-1], int):
        shared = shared[:-1]
    return Difference(first.subject, _WRONG, format_keys(root, shared))


def describe(difference: Difference) -> str:
    """Word a value's difference, without its subject."""
    wording = _WORDINGS[difference.problem]
    return wording.format(field=difference.field, actual=difference.actual, expected=difference.expected)


def join_clauses(clauses: list[str], noun: str = "more difference") -> str:
    """Join the first few clauses of a reason, and count the rest. Neighbours that read alike are given once."""
    shown = [(clause, len(list(alike))) for clause, alike in groupby(clauses)][:_CLAUSES_SHOWN]
    text = "; ".join([f"{clause} (and {count - 1:,} like it)" if count > 1 else clause for clause, count in shown])
    rest = len(clauses) - sum([count for _, count in shown])
    return f"{text}; and {plural(rest, noun)}" if rest else text


def format_keys(root: str, keys: Keys) -> str:
    """Write the way to a part of a value, such as `items[0].price`. What is in brackets is left out of a cause."""
    path = root
    for key in keys:
        if isinstance(key, int):
            path += f"[{key}]"
        elif not path:
            path = key
        elif FIELD_NAME.fullmatch(key):
            path += f".{key}"
        else:
            path += f"[{jsonish.dumps(key)}]"
    return path or "arguments"


def format_value(value: Any, width: int = _VALUE_CHARS, first: Container[object] = ()) -> str:
    """Write a value or a matcher on one line, with its texts in quotes.

    An object that must be cut starts with the keys in `first`, and then its short fields, since ids tell things apart.
    """
    text = _spelled(value)
    if len(text) > width and isinstance(value, dict) and not is_operator(value):
        keys = sorted(value, key=lambda key: (key not in first, min(len(_spelled(value[key])), _VALUE_CHARS)))
        text = _spelled({key: value[key] for key in keys})
    return clip(text, width)


def from_match(value: Any, matcher: Any) -> Any:
    """Cut each long text in a value so that it starts just before what a matcher, as written, finds in it."""
    if not isinstance(matcher, dict):
        return value
    if not is_operator(matcher):
        if not isinstance(value, dict):
            return value
        return {key: from_match(item, matcher.get(key)) for key, item in value.items()}
    if not isinstance(value, str) or len(value) <= _VALUE_CHARS:
        return value
    start = 0
    if "$matches" in matcher:
        match = PATTERN.read(matcher["$matches"]).find(value)
        if match:
            value = match.string
            start = match.start()
    elif "$contains" in matcher:
        start = value.lower().find(written(matcher["$contains"]).lower())
    else:
        return from_match(value, matcher.get("$not"))
    start -= _CHARS_BEFORE_DIFFERENCE
    return f"…{value[start:]}" if start > 0 else value


def _spelled(value: Any, depth: int = 0) -> str:
    if depth > _MAX_DEPTH_SHOWN:
        return "…"
    if isinstance(value, AmbiguousScalar):
        return str(value)
    if isinstance(value, str):
        return _quoted(value)
    if isinstance(value, list):
        return "[" + ", ".join([_spelled(item, depth + 1) for item in value]) + "]"
    if isinstance(value, dict) and value.keys() != {"$matches"}:
        return "{" + ", ".join([f"{key}: {_spelled(item, depth + 1)}" for key, item in value.items()]) + "}"
    return written(value)


def _quoted(text: str) -> str:
    """Quote a text, and spell out the characters that can't be seen, such as a no-break space."""
    if not text.isprintable():
        text = "".join([character if character.isprintable() else ascii(character)[1:-1] for character in text])
    return f'"{text}"'


def _format_pair(actual: Any, expected: Any) -> tuple[str, str]:
    """Write two values that differ, so that a reader can see how."""
    if isinstance(actual, str) and isinstance(expected, str) and not isinstance(expected, AmbiguousScalar):
        return _format_texts(actual, expected)
    if isinstance(actual, dict) and isinstance(expected, dict) and not is_operator(expected):
        differing = {mismatch.keys[0] for mismatch in mismatches(expected, actual)}
        return format_value(actual, first=differing), format_value(expected, first=differing)
    actual_text = format_value(from_match(actual, expected))
    expected_text = format_value(expected)
    if isinstance(actual, str) != isinstance(plain(expected), str) and _as_data(actual) == _as_data(expected):
        return f"{actual_text} ({_type_name(actual)})", f"{expected_text} ({_type_name(plain(expected))})"
    return actual_text, expected_text


def _format_texts(actual: str, expected: str) -> tuple[str, str]:
    start = 0
    if max(len(actual), len(expected)) > _VALUE_CHARS:
        start = max(shared_length(actual, expected) - _CHARS_BEFORE_DIFFERENCE, 0)
    actual = _excerpt(actual, start)
    expected = _excerpt(expected, start)
    # An accent has two encodings, and a newline is written as a backslash and an `n` are.
    if normalize("NFC", _quoted(actual)) == normalize("NFC", _quoted(expected)):
        return _quoted_in_ascii(actual), _quoted_in_ascii(expected)
    return _quoted(actual), _quoted(expected)


def _quoted_in_ascii(text: str) -> str:
    parts = [part.encode("unicode_escape").decode() for part in text.split("…")]
    return f'"{"…".join(parts)}"'


def _excerpt(text: str, start: int) -> str:
    end = start + _VALUE_CHARS
    before = "…" if start else ""
    after = "…" if end < len(text) else ""
    return before + text[start:end] + after


def _as_data(value: Any) -> Any:
    """Read a text as the JSON that it spells, if it does."""
    return jsonish.loads_or(str(value), value) if isinstance(value, str) else plain(value)


def _type_name(value: Any) -> str:
    if value is None:
        return "no value"
    if isinstance(value, bool):
        return "a boolean"
    if isinstance(value, int | float):
        return "a number"
    if isinstance(value, str):
        return "text"
    return "a list" if isinstance(value, list) else "an object"


def _with_moved_items_joined(expected: Any, actual: Any, found: list[Mismatch], depth: int) -> list[Mismatch]:
    """Where a list's items have only moved, replace their mismatches with one for the list."""
    if len(found) < 2 or is_operator(expected):
        return found
    actual = parsed(actual)
    by_key = grouped(found, lambda mismatch: mismatch.keys[depth])
    if isinstance(expected, list) and len(by_key) > 1:
        lacking, _ = _unpaired_items(expected, actual)
        if len(lacking) < len(by_key):
            return [Mismatch(found[0].keys[:depth], expected, actual)]
    joined = []
    for key, inner in by_key.items():
        joined += _with_moved_items_joined(expected[key], actual[key], inner, depth + 1) if len(inner) > 1 else inner
    return joined


def _list_difference(subject: str, field: str, expected: list[Any], actual: list[Any]) -> Difference:
    lacking, extra = _unpaired_items(expected, actual)
    if lacking and extra:
        nearest = min(extra[:_MAX_ITEMS_COMPARED], key=lambda item: len(mismatches(lacking[0], item)))
        extra_text, lacking_text = _format_pair(nearest, lacking[0])
        actual_text = f"a list of {len(actual):,} with {extra_text}{_and_the_rest(extra)}"
        expected_text = f"a list of {len(expected):,} with {lacking_text}{_and_the_rest(lacking)}"
        return Difference(subject, _WRONG, field, actual_text, expected_text)
    if lacking:
        return Difference(subject, _LACKS_ITEM, field, expected=format_value(lacking[0]) + _and_the_rest(lacking))
    if extra:
        return Difference(subject, _HAS_EXTRA_ITEM, field, actual=format_value(extra[0]) + _and_the_rest(extra))
    position = 0
    while position < len(expected) - 1 and MATCHER.read(expected[position])(actual[position]):
        position += 1
    actual_text, expected_text = _format_pair(actual[position], expected[position])
    return Difference(subject, _REORDERED, field, f"[{position}] is {actual_text}", expected_text)


def _and_the_rest(items: list[Any]) -> str:
    return f" and {plural(len(items) - 1, 'more item')}" if len(items) > 1 else ""


def _unpaired_items(expected: list[Any], actual: list[Any]) -> tuple[list[Any], list[Any]]:
    """Pair two lists' items in any order. Returns the expected items and the actual ones that are left."""
    equal = grouped(range(len(actual)), lambda position: jsonish.canonical(actual[position]))
    unequal = []
    for item in expected:
        positions = equal.get(jsonish.canonical(plain(item)))
        if positions:
            positions.pop()
        else:
            unequal.append(item)
    extra = [actual[position] for position in sorted(position for left in equal.values() for position in left)]
    lacking = []
    for item in unequal:
        matches = MATCHER.read(item)
        for position, other in enumerate(extra[:_MAX_ITEMS_COMPARED]):
            if matches(other):
                del extra[position]
                break
        else:
            lacking.append(item)
    return lacking, extra
