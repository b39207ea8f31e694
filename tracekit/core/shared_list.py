"""An immutable list that shares its beginning with the lists that it was made from.

Every request of a conversation repeats the history, so a list for each would take quadratic time and memory. These
share whole blocks of items, and what is worked out from a block is remembered with it.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import chain
from operator import attrgetter
from typing import Any, Generic, TypeVar, overload

T = TypeVar("T")
U = TypeVar("U")

_BLOCK_SIZE = 32
_items_of = attrgetter("items")


class _Block(Generic[T]):
    """Some consecutive items. Two lists that have the same block also have the same items before it."""

    __slots__ = ("folds", "items")

    def __init__(self, items: tuple[T, ...]) -> None:
        self.items = items
        self.folds: dict[Hashable, Any] = {}  # by a fold's key: its state at the end of this block


class SharedList(Sequence[T]):
    """A list that is cheap to extend, to shorten, and to compare with one that it shares blocks with."""

    __slots__ = ("_blocks", "_length", "_rest")

    def __init__(self, blocks: tuple[_Block[T], ...] = (), rest: tuple[T, ...] = ()) -> None:
        self._blocks = blocks
        self._rest = rest  # too few for a block
        self._length = len(blocks) * _BLOCK_SIZE + len(rest)

    @staticmethod
    def of(items: Iterable[U]) -> "SharedList[U]":
        return EMPTY.extended(items)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[T]:
        return chain(chain.from_iterable(map(_items_of, self._blocks)), self._rest)

    def __reversed__(self) -> Iterator[T]:
        earlier = chain.from_iterable(map(reversed, map(_items_of, reversed(self._blocks))))
        return chain(reversed(self._rest), earlier)

    @overload
    def __getitem__(self, index: int) -> T: ...

    @overload
    def __getitem__(self, index: slice) -> list[T]: ...

    def __getitem__(self, index: int | slice) -> T | list[T]:
        if isinstance(index, slice):
            return [self[position] for position in range(*index.indices(self._length))]
        if not -self._length <= index < self._length:
            raise IndexError(index)
        number, offset = divmod(index % self._length, _BLOCK_SIZE)
        return self._rest[offset] if number == len(self._blocks) else self._blocks[number].items[offset]

    def extended(self, items: Iterable[T]) -> "SharedList[T]":
        """Return this list with more items at its end."""
        rest = (*self._rest, *items)
        if len(rest) < _BLOCK_SIZE:
            return SharedList(self._blocks, rest)
        whole_length = len(rest) - len(rest) % _BLOCK_SIZE
        added = [_Block(rest[index : index + _BLOCK_SIZE]) for index in range(0, whole_length, _BLOCK_SIZE)]
        return SharedList((*self._blocks, *added), rest[whole_length:])

    def extended_alike(self, items: Iterable[T], known: dict[Any, Any]) -> "SharedList[T]":
        """Extend a list of hashable items, sharing blocks with every list that was made with the same `known`."""
        rest = (*self._rest, *items)
        whole_length = len(rest) - len(rest) % _BLOCK_SIZE
        blocks = self._blocks
        for index in range(0, whole_length, _BLOCK_SIZE):
            block_items = rest[index : index + _BLOCK_SIZE]
            key = (blocks[-1] if blocks else None, block_items)
            blocks = known.get(key) or known.setdefault(key, (*blocks, _Block(block_items)))
        return SharedList(blocks, rest[whole_length:])

    def first(self, count: int) -> "SharedList[T]":
        """Return the list of its first `count` items."""
        if count >= self._length:
            return self
        number, offset = divmod(count, _BLOCK_SIZE)
        return SharedList(self._blocks[:number], self._items_of_block(number)[:offset])

    def common_length(self, other: "SharedList[T]") -> int:
        """Count the items at the start of both lists that are equal."""
        last = min(len(self._blocks), len(other._blocks))
        number = last
        while number and self._blocks[number - 1] is not other._blocks[number - 1]:
            number -= 1
        while number < last and self._blocks[number].items == other._blocks[number].items:
            number += 1
        length = number * _BLOCK_SIZE
        for own, others in zip(self._items_of_block(number), other._items_of_block(number), strict=False):
            if own != others:
                break
            length += 1
        return length

    def fold(self, key: Hashable, step: Callable[[U, tuple[T, ...]], U], initial: U) -> U:
        """Work through the items, some at a time, going on from where a list with the same start got to.

        `key` names the work. `step` takes the state and the next items, and returns a new state. States are shared,
        so it must not change the one that it was given.
        """
        if not self._blocks:  # a shortcut for short conversations
            return step(initial, self._rest)
        done = len(self._blocks)
        while done and key not in self._blocks[done - 1].folds:
            done -= 1
        state: U = self._blocks[done - 1].folds[key] if done else initial
        for block in self._blocks[done:]:
            state = step(state, block.items)
            block.folds[key] = state
        return step(state, self._rest)

    def flat_map(self, key: Hashable, function: Callable[[T], Iterable[U]]) -> "SharedList[U]":
        """Apply a function to each item, and join the results. `key` names the work, as for `fold`."""

        def step(results: SharedList[U], items: tuple[T, ...]) -> SharedList[U]:
            return results.extended(chain.from_iterable(map(function, items)))

        return self.fold(key, step, EMPTY)

    def _items_of_block(self, number: int) -> tuple[T, ...]:
        return self._blocks[number].items if number < len(self._blocks) else self._rest


EMPTY: SharedList[Any] = SharedList()
