"""How long work says how far it has come."""

from collections.abc import Callable

# Told what is being done, how much of it is, and out of how much.
Progress = Callable[[str, int, int], None]


def no_progress(task: str, done: int, total: int) -> None:
    """For callers that show none."""
