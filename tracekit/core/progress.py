"""How long work says how far it has come."""

from collections.abc import Callable, Collection, Iterator
from typing import TypeVar

_Item = TypeVar("_Item")
# Told what is being done, how much of it is, and out of how much.
Progress = Callable[[str, int, int], None]


def no_progress(task: str, done: int, total: int) -> None:
    """For callers that show none."""


def counted(items: Collection[_Item], task: str, progress: Progress) -> Iterator[_Item]:
    """An item counts as done when the next is asked for."""
    for done, item in enumerate(items, 1):
        yield item
        progress(task, done, len(items))
