"""Where each value of a YAML text is written, so that one can be edited. `read_yaml` is what checks a text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from yaml import events

from tracekit.core.yaml_walk import parse_events

MERGE_KEY = "<<"
_ANCHOR_AND_TAG = re.compile(r"(?:[&!]\S*\s+)*")


@dataclass(eq=False)
class Node:
    """A value, and the characters that it takes up, without its anchor or a comment after it."""

    kind: Literal["scalar", "list", "mapping", "alias"]
    start: int
    end: int
    is_in_flow: bool  # it is between brackets or braces
    is_flow: bool = False  # its own items are
    text: str = ""  # of a scalar
    quote: str = ""  # of a scalar: its quote, or a block's `|` or `>`
    entries: list["Entry"] = field(default_factory=list)
    target: "Node | None" = None  # of an alias
    anchor_start: int | None = None  # where its anchor is written, if it has one

    @property
    def is_block(self) -> bool:
        """Whether it is a list or a mapping that is laid out by indentation."""
        return self.kind in ("list", "mapping") and not self.is_flow

    def entry(self, key: str | int) -> "Entry":
        """Find a list's item, or a mapping's entry, through aliases and merges. Raises LookupError if there is none."""
        if self.target:
            return self.target.entry(key)
        if isinstance(key, int):
            return self.entries[key]
        for entry in self._entries_with_merged():
            if entry.name == key:
                return entry
        raise KeyError(key)

    def _entries_with_merged(self) -> Iterator["Entry"]:
        yield from self.entries
        for entry in self.entries:
            if entry.is_merge:
                merged = [item.value for item in entry.value.entries] if entry.value.kind == "list" else [entry.value]
                for node in merged:
                    yield from (node.target or node)._entries_with_merged()


@dataclass(eq=False)
class Entry:
    """An item of a list, or a key of a mapping with its value."""

    key: Node | None
    value: Node
    start: int  # for an item of a block list, where its dash is

    @property
    def name(self) -> str:
        """The text of its key, or "" if it has none."""
        return self.key.text if self.key else ""

    @property
    def end(self) -> int:
        return self.value.end

    @property
    def is_merge(self) -> bool:
        return self.key is not None and self.key.text == MERGE_KEY and not self.key.quote


class Layout:
    """The nodes of a text's documents."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._events = parse_events(text)
        self._anchored: dict[str, Node] = {}
        self.aliases: list[Node] = []  # in the order in which they are written
        self.documents = [
            self._node(event, is_in_flow=False) for event in self._events if isinstance(event, events.NodeEvent)
        ]

    def _node(self, event: events.NodeEvent, is_in_flow: bool) -> Node:
        start, end = _span(event)
        if isinstance(event, events.AliasEvent):
            self.aliases.append(Node("alias", start, end, is_in_flow, target=self._anchored.get(event.anchor or "")))
            return self.aliases[-1]
        prefix = _ANCHOR_AND_TAG.match(self._text, start, end)
        start = prefix.end() if prefix else start
        if isinstance(event, events.ScalarEvent):
            # A block of text takes in the line breaks after it.
            end = start + len(self._text[start:end].rstrip())
            node = Node("scalar", start, end, is_in_flow, text=event.value, quote=event.style or "")
        else:
            node = self._collection(event, start, is_in_flow)
        if event.anchor:
            node.anchor_start = _span(event)[0]
            self._anchored[event.anchor] = node
        return node

    def _collection(self, opening: events.NodeEvent, start: int, is_in_flow: bool) -> Node:
        is_mapping = isinstance(opening, events.MappingStartEvent)
        is_flow = bool(getattr(opening, "flow_style", False))
        entries = []
        while isinstance(event := next(self._events), events.NodeEvent):
            entry_start = _span(event)[0]
            key = None
            if is_mapping:
                key = self._node(event, is_flow)
                event = next(self._events)
                assert isinstance(event, events.NodeEvent)
            elif not is_flow:
                entry_start = self._dash_before(entry_start)
            entries.append(Entry(key, self._node(event, is_flow), entry_start))

        closing_start, end = _span(event)
        has_brackets = is_flow and closing_start < end
        if not has_brackets:
            start = entries[0].start
            end = entries[-1].end
        return Node("mapping" if is_mapping else "list", start, end, is_in_flow, is_flow, entries=entries)

    def _dash_before(self, position: int) -> int:
        """Find the dash of the item that begins at a position. Comments may lie between them."""
        while True:
            line_start = self._text.rfind("\n", 0, position) + 1
            before = self._text[line_start:position].partition("#")[0].rstrip()
            if before or not line_start:
                return line_start + len(before) - 1
            position = line_start - 1


def _span(event: events.Event) -> tuple[int, int]:
    assert event.start_mark and event.end_mark
    return event.start_mark.index, event.end_mark.index
