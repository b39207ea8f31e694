"""Where each pin is in the text of `pins.yaml`, and edits of that text that leave all else as it was written."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml
from yaml import events

_COMMENT = re.compile(r"#.*")


class Entry(NamedTuple):
    """A run's id with its pin. The positions count characters."""

    run_id: str
    start: int
    key_end: int
    value_start: int
    end: int


class Layout(NamedTuple):
    """The value at the top of a file. In a file that has none, it is an empty stretch where one could go."""

    entries: list[Entry]
    start: int
    end: int
    is_block: bool  # a mapping that isn't in braces


def layout_of(text: str) -> Layout:
    """Find the entries of a file's first document. Raises `yaml.YAMLError` if that isn't valid."""
    # The marks of the Python parser count characters, as slices do.
    stream: Iterator[Any] = yaml.parse(text, yaml.BaseLoader)
    top = next((event for event in stream if isinstance(event, events.NodeEvent)), None)
    if top is None:
        return Layout([], len(text), len(text), is_block=False)
    if not isinstance(top, events.MappingStartEvent):
        return Layout([], _start(top), _end_of_node(top, stream), is_block=False)

    entries = []
    key = next(stream)
    while not isinstance(key, events.MappingEndEvent):
        key_end = _end_of_node(key, stream)
        value = next(stream)
        end = _end_of_node(value, stream)
        # A block of text ends after the blank lines that follow it.
        while text[end - 1].isspace():
            end -= 1
        entries.append(Entry(getattr(key, "value", ""), _start(key), key_end, _start(value), end))
        key = next(stream)
    return Layout(entries, _start(top), _end(key), is_block=not top.flow_style)


def with_entry(text: str, run_id: str, line: str) -> str:
    """Return the text with `line` as the only entry for a run. The text has Unix line ends, and ends with one."""
    layout = layout_of(text)
    if not layout.is_block:
        text = _in_block_style(text, layout, first_line=None if layout.entries else line)
        layout = layout_of(text)

    earlier = [entry for entry in layout.entries if entry.run_id == run_id]
    if earlier:
        first, *repeats = earlier
        for entry in reversed(repeats):
            text = text[: _start_of_line(text, entry.start)] + text[entry.end :].lstrip(" ").lstrip("\n")
        return text[: first.start] + line + text[first.end :]

    # In the order of the ids, two branches seldom add at one place. With a blank line on each side, a change to
    # a pin doesn't touch its neighbours. Nothing goes above the first entry, where a comment may belong to it.
    smaller = [entry for entry in layout.entries if entry.run_id < run_id]
    neighbour = max(smaller or layout.entries, key=lambda entry: entry.run_id)
    indent = text[_start_of_line(text, neighbour.start) : neighbour.start]
    position = text.index("\n", neighbour.end) + 1
    rest = text[position:].removeprefix("\n")
    return f"{text[:position]}\n{indent}{line}\n\n{rest}"


def _in_block_style(text: str, layout: Layout, first_line: str | None) -> str:
    """Rewrite a mapping in braces, or an empty file, with each entry on a line of its own. Comments are kept."""
    lines = []
    position = layout.start
    for entry in layout.entries:
        lines += _COMMENT.findall(text[position : entry.start] + "\n" + text[entry.key_end : entry.value_start])
        lines += [f"{text[entry.start : entry.key_end]}: {text[entry.value_start : entry.end]}", ""]
        position = entry.end
    lines += _COMMENT.findall(text[position : layout.end])
    if first_line:
        lines += [first_line, ""]

    before = text[: layout.start].rstrip(" ")
    if before and not before.endswith("\n"):
        before += "\n"
    after = text[layout.end :].lstrip(" ").removeprefix("\n")
    return before + "\n".join(lines) + "\n" + after


def _end_of_node(first: events.Event, stream: Iterator[events.Event]) -> int:
    """Read the rest of the node that begins with an event, and return where its last character ends."""
    end = _end(first)
    depth = 1 if isinstance(first, events.CollectionStartEvent) else 0
    while depth:
        event = next(stream)
        if isinstance(event, events.CollectionStartEvent):
            depth += 1
        elif isinstance(event, events.CollectionEndEvent):
            depth -= 1
        # The end of a block has no text, and is marked where the next thing begins.
        if _end(event) > _start(event):
            end = _end(event)
    return end


def _start(event: events.Event) -> int:
    assert event.start_mark is not None
    return event.start_mark.index


def _end(event: events.Event) -> int:
    assert event.end_mark is not None
    return event.end_mark.index


def _start_of_line(text: str, position: int) -> int:
    return text.rfind("\n", 0, position) + 1
