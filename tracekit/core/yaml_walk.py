"""A walk builds values from YAML's parser events, so that no tag is obeyed and no alias can get past a limit."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import yaml
from yaml import events

# PyYAML may be installed without its C parser.
_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def parse_events(source: str | IO[bytes]) -> Iterator[events.Event]:
    parsed: Iterator[events.Event] = yaml.parse(source, _Loader)
    return parsed


def line_of_event(event: events.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 1


class _Anchored(NamedTuple):
    """A value with an anchor, and what an alias of it counts for against the limits."""

    value: Any
    size: int
    height: int  # how many levels are nested inside it


class YamlWalk(ABC):
    """The base of a YAML reader. It resolves aliases and measures; a subclass builds the values and sets the limits."""

    def __init__(self, source: str | IO[bytes]) -> None:
        self.events = parse_events(source)
        self.size = 0  # the weight of all that has been read, with an alias counted as all that it stands for
        self._anchors: dict[str, _Anchored] = {}
        self._deepest = 0  # the greatest depth so far inside the value that is being built

    @abstractmethod
    def build(self, event: events.NodeEvent, depth: int) -> Any:
        """Build a scalar, or build a collection from the `value` of each of its `children`."""

    @abstractmethod
    def check_limits(self, depth: int, line: int) -> None:
        """Raise an error if the depth or `size` is too great. It is called whenever `size` has grown."""

    @abstractmethod
    def unknown_alias(self, name: str, line: int) -> Exception:
        """Make the error for an alias that has no anchor."""

    def weight(self, event: events.NodeEvent) -> int:
        """Return what a node adds to `size`, without its children."""
        return 1

    def children(self) -> Iterator[events.NodeEvent]:
        """Yield the first event of each child of the open collection. Read each child before taking the next."""
        while isinstance(event := next(self.events), events.NodeEvent):
            yield event

    def value(self, event: events.NodeEvent, depth: int = 0) -> Any:
        """Read the whole value that begins with this event."""
        if isinstance(event, events.AliasEvent):
            return self._resolve_alias(event, depth)
        size_before = self.size
        deepest_outside = self._deepest
        self._deepest = 0
        self._count(event, self.weight(event), depth)
        value = self.build(event, depth)
        if event.anchor:
            self._anchors[event.anchor] = _Anchored(value, size=self.size - size_before, height=self._deepest - depth)
        self._deepest = max(self._deepest, deepest_outside)
        return value

    def _resolve_alias(self, event: events.AliasEvent, depth: int) -> Any:
        if event.anchor not in self._anchors:
            raise self.unknown_alias(event.anchor or "", line_of_event(event))
        anchored = self._anchors[event.anchor]
        self._count(event, anchored.size, depth + anchored.height)
        return anchored.value

    def _count(self, event: events.Event, size: int, depth: int) -> None:
        self.size += size
        self._deepest = max(self._deepest, depth)
        self.check_limits(depth, line_of_event(event))
