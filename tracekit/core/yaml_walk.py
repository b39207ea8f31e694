"""Building values from YAML's events, so that no tag is obeyed and no alias can get past a limit."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import IO, Any

import yaml
from yaml import events

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def line_of_event(event: events.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 1


class YamlWalk(ABC):
    def __init__(self, source: str | IO[bytes]) -> None:
        self.events: Iterator[events.Event] = yaml.parse(source, _Loader)
        self.size = 0  # the weight of all that has been read, with an alias counted as all that it stands for
        self._anchors: dict[str, tuple[Any, int, int]] = {}  # each value, its size and its height
        self._deepest = 0

    @abstractmethod
    def build(self, event: events.NodeEvent, depth: int) -> Any:
        """A scalar, or a collection from the `value` of each of its `children`."""

    @abstractmethod
    def check_limits(self, depth: int, line: int) -> None:
        """Called whenever `size` has grown."""

    @abstractmethod
    def unknown_alias(self, name: str, line: int) -> Exception: ...

    def weight(self, event: events.NodeEvent) -> int:
        return 1

    def children(self) -> Iterator[events.NodeEvent]:
        while isinstance(event := next(self.events), events.NodeEvent):
            yield event

    def value(self, event: events.NodeEvent, depth: int = 0) -> Any:
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                raise self.unknown_alias(event.anchor or "", line_of_event(event))
            value, size, height = self._anchors[event.anchor]
            self._count(event, size, depth + height)
            return value
        before, deepest_outside, self._deepest = self.size, self._deepest, 0
        self._count(event, self.weight(event), depth)
        value = self.build(event, depth)
        if event.anchor:
            self._anchors[event.anchor] = value, self.size - before, self._deepest - depth
        self._deepest = max(self._deepest, deepest_outside)
        return value

    def _count(self, event: events.Event, size: int, depth: int) -> None:
        self.size, self._deepest = self.size + size, max(self._deepest, depth)
        self.check_limits(depth, line_of_event(event))
