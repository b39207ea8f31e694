"""This module bounds the work on one shell command. What lies past a limit is an unknown command."""

from collections.abc import Iterator
from contextlib import contextmanager

MAX_CHARACTERS = 1_000_000
# Words and operators, counted when they are read, and again each time that a loop or a function repeats them.
MAX_STEPS = 100_000
# Substitutions, groups, wrappers and function calls inside one another.
MAX_DEPTH = 40
# The parser's time and memory grow with the square of the pipes in a statement.
MAX_PIPES = 1_000
_CHARACTERS_PER_STEP = 100


class UnreadableError(Exception):
    """The rest of a command can't be read, because of a syntax error or a limit."""


class Budget:
    """What is left of the limits, for one command and all the scripts inside it."""

    def __init__(self) -> None:
        self._steps = 0
        self._depth = 0
        self._pipes = 0

    def spend(self, steps: int = 1, characters: int = 0) -> None:
        self._steps += steps + characters // _CHARACTERS_PER_STEP
        if self._steps > MAX_STEPS:
            raise UnreadableError

    def count_pipe(self) -> None:
        self._pipes += 1
        if self._pipes > MAX_PIPES:
            raise UnreadableError

    @contextmanager
    def nested(self) -> Iterator[None]:
        if self._depth >= MAX_DEPTH:
            raise UnreadableError
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1
