"""The values that a run has at one place, arranged once for all the expected values that are compared with them."""

from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any

from tracekit.checks.matchers import ResultText
from tracekit.checks.values import filing_key
from tracekit.core import jsonish

BETWEEN_TEXTS = "\0"


class SeenValues(list[Any]):
    """The values of a run at one place, such as one argument of all the calls to a tool."""

    def part(self, key: str | None) -> "SeenValues":
        """Return what the values have at a key, or with None, the items of those that are lists."""
        if key not in self._parts:
            if key is None:
                parts = [item for items in self.lists for item in items]
            else:
                parts = [value[key] for value in self.objects if key in value]
            self._parts[key] = SeenValues(parts)
        return self._parts[key]

    @cached_property
    def objects(self) -> list[dict[str, Any]]:
        return [value for value in self._parsed if isinstance(value, dict)]

    @cached_property
    def lists(self) -> list[list[Any]]:
        return [value for value in self._parsed if isinstance(value, list)]

    @cached_property
    def longer_lists(self) -> list[list[Any]]:
        """The lists that have more than one item."""
        return [items for items in self.lists if len(items) > 1]

    @cached_property
    def keys(self) -> set[str]:
        return {key for value in self.objects for key in value}

    @cached_property
    def joined_texts(self) -> str:
        """The distinct texts in lower case, each between two `BETWEEN_TEXTS`, so that one search covers them all."""
        texts = {value.lower() for value in self if isinstance(value, str)}
        return BETWEEN_TEXTS.join(["", *texts, ""])

    def having(self, scalars: Iterable[Any]) -> list[Any]:
        """Return the distinct values that could equal one of these scalars, or are lists with such an item."""
        return [value for scalar in scalars for value in self._by_scalar.get(filing_key(scalar), ())]

    @cached_property
    def _parts(self) -> dict[str | None, "SeenValues"]:
        return {}

    @cached_property
    def _parsed(self) -> list[Any]:
        return list(map(parsed_if_json, self))

    @cached_property
    def _by_scalar(self) -> dict[Hashable, list[Any]]:
        by_scalar: dict[Hashable, list[Any]] = {}
        for value in {repr(value): value for value in self}.values():
            for item in jsonish.one_or_many(value):
                if not isinstance(item, dict | list):
                    by_scalar.setdefault(filing_key(item), []).append(value)
        return by_scalar


def parsed_if_json(value: Any) -> Any:
    """Parse a tool's result if it is JSON. Anything else is returned as it is."""
    return jsonish.loads_or(str(value), value) if type(value) is ResultText else value
