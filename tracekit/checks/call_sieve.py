"""Ruling calls out by the operators in a pattern's arguments, without trying the pattern on each.

A call is ruled out only if it would certainly not fit, under either reading of its text.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterator
from functools import cached_property
from itertools import accumulate
from typing import Any

from tracekit.checks.comparisons import as_number, near_range
from tracekit.checks.matchers import ABSENT, Keys, is_operator
from tracekit.checks.patterns import Mention
from tracekit.checks.text.emphasis import may_have_emphasis
from tracekit.checks.text.variations import all_words_needed_by
from tracekit.checks.values import filing_key, written
from tracekit.core.grouping import grouped
from tracekit.core.transcript import PLACEHOLDER, Call


class CallSieve:
    """The values in some calls' arguments. Calls are known by their positions."""

    def __init__(self, calls: list[Call]) -> None:
        self._arguments: dict[int, Any] = {}
        self._in_doubt: list[int] = []
        for position, call in enumerate(calls):
            if call.hides_arguments or call.args is None or PLACEHOLDER in call.arguments:
                self._in_doubt.append(position)
            else:
                self._arguments[position] = call.args
        self._columns: dict[Keys, _Column] = {}

    def remaining(self, expected: Any) -> list[int] | None:
        """Return the calls whose arguments may fit a matcher as it is written, in any order. None stands for all."""
        fewest = min(self._selections(expected, ()), key=len, default=None)
        return None if fewest is None else fewest + self._in_doubt

    def _selections(self, expected: Any, keys: Keys) -> Iterator[list[int]]:
        """Yield, for each condition that can be looked up, the calls that may meet it."""
        if is_operator(expected):
            yield from self._selections_by_operators(expected, keys)
        elif isinstance(expected, dict | list):
            for key, item in expected.items() if isinstance(expected, dict) else enumerate(expected):
                yield from self._selections(item, (*keys, key))
        else:
            yield self._column(keys).equal_to(expected)

    def _selections_by_operators(self, operators: dict[str, Any], keys: Keys) -> Iterator[list[int]]:
        column = self._column(keys)
        if "$exactly" in operators:
            yield from self._selections(operators["$exactly"], keys)
        if "$one_of" in operators and all(map(_is_scalar, operators["$one_of"])):
            yield [position for option in operators["$one_of"] for position in column.equal_to(option)]
        if "$matches" in operators:
            yield from map(column.with_word, all_words_needed_by(written(operators["$matches"])))
        if "$contains" in operators and _is_scalar(operators["$contains"]):
            yield from map(column.with_word, Mention(written(operators["$contains"])).needed_words)
        if "$near" in operators:
            yield column.between(*near_range(operators["$near"]))
        low = as_number(operators.get("$gt", operators.get("$gte")))
        high = as_number(operators.get("$lt", operators.get("$lte")))
        if low is not None or high is not None:
            yield column.between(-math.inf if low is None else low, math.inf if high is None else high)

    def _column(self, keys: Keys) -> "_Column":
        if keys not in self._columns:
            values = {position: _value_at(keys, arguments) for position, arguments in self._arguments.items()}
            present = {position: value for position, value in values.items() if value is not ABSENT}
            self._columns[keys] = _Column(present)
        return self._columns[keys]


class _Column:
    """The values at one place in the calls' arguments. Each look-up also gives the calls that it can't judge."""

    def __init__(self, values: dict[int, Any]) -> None:
        self._values = values
        self._by_word: dict[str, list[int]] = {}

    def equal_to(self, scalar: Any) -> list[int]:
        return self._by_scalar.get(filing_key(scalar), [])

    def between(self, low: float, high: float) -> list[int]:
        """Return the calls whose value may be a number in a range, with both of its ends."""
        numbers, positions, others = self._numbers
        return positions[bisect_left(numbers, low) : bisect_right(numbers, high)] + others

    def with_word(self, word: str) -> list[int]:
        """Return the calls whose value may have some lower-case letters or digits in a row."""
        if word not in self._by_word:
            joined, ends, positions, others = self._texts
            found = []
            start = joined.find(word)
            while start >= 0:
                number = bisect_right(ends, start)
                found.append(positions[number])
                start = joined.find(word, ends[number])
            self._by_word[word] = found + others
        return self._by_word[word]

    @cached_property
    def _by_scalar(self) -> dict[Hashable, list[int]]:
        positions = [position for position, value in self._values.items() if _is_scalar(value)]
        return grouped(positions, lambda position: filing_key(self._values[position]))

    @cached_property
    def _numbers(self) -> tuple[list[float], list[int], list[int]]:
        """The numbers in ascending order, the call of each, and the calls with other values, such as "$5"."""
        pairs = []
        others = []
        for position, value in self._values.items():
            number = as_number(value)
            if number is None:
                others.append(position)
            else:
                pairs.append((number, position))
        pairs.sort()
        return [number for number, _ in pairs], [position for _, position in pairs], others

    @cached_property
    def _texts(self) -> tuple[str, list[int], list[int], list[int]]:
        """The texts whose words are the same under both readings, joined, with the end and the call of each.

        Last come the calls with other values.
        """
        texts = {}
        others = []
        for position, value in self._values.items():
            if isinstance(value, str) and value.isascii() and not may_have_emphasis(value):
                texts[position] = value.lower() + "\n"
            else:
                others.append(position)
        return "".join(texts.values()), list(accumulate(map(len, texts.values()))), list(texts), others


def _is_scalar(value: Any) -> bool:
    return not isinstance(value, dict | list)


def _value_at(keys: Keys, value: Any) -> Any:
    for key in keys:
        if isinstance(value, dict):
            value = value.get(key, ABSENT)
        elif isinstance(value, list) and isinstance(key, int) and key < len(value):
            value = value[key]
        else:
            return ABSENT
    return value
