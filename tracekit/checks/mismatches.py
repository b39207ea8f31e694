"""Where a value differs from a matcher, and which call was meant as which expected call."""

from collections import Counter
from collections.abc import Container
from typing import Any, NamedTuple

from tracekit.checks.call_index import FEW_CALLS, CallIndex
from tracekit.checks.calls import CallPattern
from tracekit.checks.matchers import ABSENT, MATCHER, Keys, is_operator, parsed
from tracekit.checks.pairing import Pairing, may_fit, pair_in_any_order
from tracekit.core.transcript import Call


class Mismatch(NamedTuple):
    """One place at which a value doesn't fit a matcher."""

    keys: Keys  # the way down from the matcher, by key and list position
    expected: Any  # as written
    actual: Any  # ABSENT if the value has no such key


class Alignment(NamedTuple):
    """Expected calls beside the calls that were made, by position. Each of either is in exactly one field."""

    matched: Pairing  # the call fits, or may where the run doesn't show all of it
    near: Pairing  # the call doesn't fit, but is the nearest one left that is to the same tool
    missing: list[int]  # the expected calls for which no call to their tool is left
    extra: list[int]  # the calls that are left


def mismatches(expected: Any, actual: Any) -> list[Mismatch]:
    """List where a value doesn't fit a matcher as it is written, with its references resolved. Empty if it fits.

    A list of another length, or an operator that fails, is one mismatch at that place.
    """
    found: list[Mismatch] = []
    _compare(expected, actual, (), found)
    return found


def _compare(expected: Any, actual: Any, keys: Keys, found: list[Mismatch]) -> None:
    if type(expected) is str:  # the usual case, which needs no matcher
        if actual != expected:
            found.append(Mismatch(keys, expected, actual))
        return
    if isinstance(expected, dict) and not is_operator(expected):
        mapping = parsed(actual)
        if isinstance(mapping, dict):
            for key, item in expected.items():
                _compare(item, mapping.get(key, ABSENT), (*keys, key), found)
            return
    elif isinstance(expected, list):
        items = parsed(actual)
        if isinstance(items, list) and len(items) == len(expected):
            for position, item in enumerate(expected):
                _compare(item, items[position], (*keys, position), found)
            return
    elif MATCHER.read(expected)(actual):
        return
    found.append(Mismatch(keys, expected, actual))


def argument_mismatches(pattern: CallPattern, call: Call) -> list[Mismatch]:
    """List where a call's arguments don't fit a pattern's. Empty if either has none to compare."""
    args = None if pattern.args is None or call.hides_arguments else call.args
    return [] if args is None else mismatches(pattern.args, args)


def distance(found: list[Mismatch]) -> tuple[int, int]:
    """Measure how far a call is from a pattern: by the arguments that differ, and then by the places in them."""
    return len({mismatch.keys[:1] for mismatch in found}), len(found)


def align(expected: list[CallPattern], calls: list[Call]) -> Alignment:
    """Match as many expected calls as can be, in any order, and pair each of the others with the nearest call left."""
    index = CallIndex(calls)
    return align_rest(expected, calls, pair_in_any_order(expected, index, may_fit(index)))


def align_rest(
    expected: list[CallPattern], calls: list[Call], matched: Pairing, without: Container[int] = ()
) -> Alignment:
    """Complete an alignment of which the matched calls are known, leaving out the expected calls in `without`."""
    taken = set(matched.values())
    numbers = [number for number in range(len(expected)) if number not in matched and number not in without]
    positions = [position for position in range(len(calls)) if position not in taken]
    nearest = pair_nearest([expected[number] for number in numbers], [calls[position] for position in positions])
    near = {numbers[number]: positions[position] for number, position in sorted(nearest.items())}
    taken.update(near.values())
    missing = [number for number in numbers if number not in near]
    return Alignment(matched, near, missing, [position for position in positions if position not in taken])


def pair_nearest(expected: list[CallPattern], calls: list[Call]) -> Pairing:
    """Pair patterns with calls to their tools, the nearest pairs first, whether or not they fit."""
    if not expected or not calls:
        return {}
    index = CallIndex(calls)
    pairing: Pairing = {}
    taken = set()
    for _, number, position in sorted(_likely_pairs(expected, index)):
        if number not in pairing and position not in taken:
            pairing[number] = position
            taken.add(position)
    # Among many calls, all that a pattern was measured against may have gone to others.
    unvisited = {}
    for number, pattern in enumerate(expected):
        if number in pairing:
            continue
        positions = index.about(pattern)
        if id(positions) not in unvisited:
            unvisited[id(positions)] = iter(positions)
        for position in unvisited[id(positions)]:
            if position not in taken:
                pairing[number] = position
                taken.add(position)
                break
    return pairing


def _likely_pairs(expected: list[CallPattern], index: CallIndex) -> list[tuple[tuple[int, int], int, int]]:
    """Measure patterns against calls, though not all against all. Returns the distances with both positions."""
    pairs = []
    uses: Counter[int] = Counter()
    for number, pattern in enumerate(expected):
        if len(expected) <= FEW_CALLS:
            positions = index.about(pattern)
        else:
            similar = index.similar(pattern)
            # Where many calls are equally similar, the nth such pattern is measured against those around the nth.
            start = max(min(uses[id(similar)] - FEW_CALLS // 2, len(similar) - FEW_CALLS), 0)
            uses[id(similar)] += 1
            positions = similar[start : start + FEW_CALLS]
        for position in positions:
            pairs.append((distance(argument_mismatches(pattern, index.calls[position])), number, position))
    return pairs
