"""What several runs have in common."""

from typing import TypeVar

_Item = TypeVar("_Item")


def in_all(lists: list[list[_Item]]) -> list[_Item]:
    """Return the distinct items that every list has, in the order of the first list."""
    shared = set(lists[0]).intersection(*lists)
    return [item for item in dict.fromkeys(lists[0]) if item in shared]
