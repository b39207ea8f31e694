"""Reporting the progress of long work."""

from collections.abc import Callable, Collection, Iterator
from typing import TypeVar

_Item = TypeVar("_Item")
# Called with the name of the task, how much of it is done, and its total.
Progress = Callable[[str, int, int], None]


def no_progress(task: str, done: int, total: int) -> None:
    """Ignore progress."""


def counted(items: Collection[_Item], task: str, progress: Progress) -> Iterator[_Item]:
    """Yield the items, and report each as done when the next is asked for."""
    for done, item in enumerate(items, 1):
        yield item
        progress(task, done, len(items))
