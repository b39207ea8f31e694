"""This module reads a request's messages, sharing with the earlier requests those that it repeats."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, takewhile
from operator import attrgetter
from typing import Any, TypeVar, overload

from tracekit.core.shared_list import EMPTY, SharedList
from tracekit.core.transcript import Message
from tracekit.providers.fields import RequestFields

T = TypeVar("T")
# The messages of the stretches that have ended, and what was read of the next one.
_Progress = tuple[SharedList[Message], tuple[T, ...]]


class RequestMessages(Sequence[Message]):
    """A request's messages, as its leading system messages and the history after them."""

    __slots__ = ("history", "system")

    def __init__(self, leading: Sequence[Message], rest: SharedList[Message] = EMPTY) -> None:
        self.system = list(takewhile(is_system, leading))
        self.history = rest
        if len(self.system) < len(leading) or (rest and is_system(rest[0])):
            messages = [*leading, *rest]
            self.system = list(takewhile(is_system, messages))
            self.history = SharedList.of(messages[len(self.system) :])

    def __len__(self) -> int:
        return len(self.system) + len(self.history)

    def __iter__(self) -> Iterator[Message]:
        return chain(self.system, self.history)

    @overload
    def __getitem__(self, index: int) -> Message: ...

    @overload
    def __getitem__(self, index: slice) -> list[Message]: ...

    def __getitem__(self, index: int | slice) -> Message | list[Message]:
        if isinstance(index, slice):
            return list(self)[index]
        position = range(len(self))[index]
        return self.system[position] if position < len(self.system) else self.history[position - len(self.system)]

    def after(self, system: list[Message]) -> "RequestMessages":
        """Return these messages with a system prompt before them."""
        return RequestMessages(system + self.system, self.history)


def is_system(message: Message) -> bool:
    return message.role == "system"


def read_history(
    fields: RequestFields,
    name: str,
    reader: Callable[[Any], list[T]],
    join: Callable[[list[T]], list[Message]],
    role_of: Callable[[T], str] = attrgetter("role"),
) -> RequestMessages:
    """Read a field's items with `reader`, and make messages of what that gives with `join`.

    `join` may merge or mark neighbours. It is given a stretch at a time, so that a long history isn't joined again in
    each request. A stretch ends before the model speaks, or after a message that the user sent by itself.
    """

    def add(state: _Progress[T], values: tuple[T, ...]) -> _Progress[T]:
        settled, unfinished = state
        stretch = list(unfinished)
        messages: list[Message] = []
        for value in values:
            last_role = role_of(stretch[-1]) if stretch else "assistant"
            model_speaks = last_role != "assistant" and role_of(value) == "assistant"
            if model_speaks or last_role == "user":
                joined = join(stretch)
                if joined and joined[-1].role != "assistant" and (model_speaks or not joined[-1].continues):
                    messages += joined
                    stretch = []
            stretch.append(value)
        return settled.extended(messages), tuple(stretch)

    system, rest = fields.items(name)
    leading = [value for item in system for value in fields.read_once(item, reader)]
    values = rest.flat_map(reader, lambda item: fields.read_once(item, reader))
    if any(role_of(value) != "system" for value in leading):
        return RequestMessages(join([*leading, *values]))
    start: _Progress[T] = (EMPTY, ())
    settled, unfinished = values.fold("joined", add, start)
    return RequestMessages(join(leading), settled.extended(join(list(unfinished))))
