"""Sorting things into groups, and combining groups."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import zip_longest
from typing import TypeVar

_Item = TypeVar("_Item")
_Key = TypeVar("_Key")


def grouped(items: Iterable[_Item], key: Callable[[_Item], _Key]) -> dict[_Key, list[_Item]]:
    """Group items by a key, in the order in which each key first appears."""
    groups: defaultdict[_Key, list[_Item]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def interleaved(groups: Iterable[Iterable[_Item]]) -> Iterator[_Item]:
    """Yield the first item of each group, then the second of each, and so on. No item may be None."""
    for row in zip_longest(*groups):
        yield from (item for item in row if item is not None)


def in_all(lists: list[list[_Item]]) -> list[_Item]:
    """Return the distinct items that every list has, in the order of the first list."""
    shared = set(lists[0]).intersection(*lists)
    return [item for item in dict.fromkeys(lists[0]) if item in shared]
