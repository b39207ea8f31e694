"""Edits to the text of `pins.yaml` that leave all else as it was written."""

import re
from bisect import bisect_left

from tracekit.core.grouping import grouped
from tracekit.grading.yaml_layout import Layout, Node

_COMMENT = re.compile(r"#.*")
_BLANKS_AFTER_ENTRY = re.compile(r" *\n+| +")


def top_node(text: str) -> Node:
    """Return the value at the top of a file. In a file that has none, it is an empty stretch where one could go."""
    documents = Layout(text).documents
    return documents[0] if documents else Node("scalar", len(text), len(text), is_in_flow=False)


def with_entries(text: str, lines: dict[str, str]) -> str:
    """Return the text with each line as the only entry for its key. The text has Unix line ends, and ends with one."""
    top = top_node(text)
    if not top.is_block:
        text = _in_block_style(text, top, first_line=None if top.entries else lines[min(lines)])
        top = top_node(text)
    keys = {entry.name for entry in top.entries}
    text = _with_replaced(text, top, lines)
    return _with_added(text, {key: line for key, line in lines.items() if key not in keys})


def _with_replaced(text: str, top: Node, lines: dict[str, str]) -> str:
    """Put each line in place of the first entry with its key, and delete any later ones."""
    pieces = []
    position = 0
    replaced = set()
    for entry in top.entries:
        if entry.name in replaced:
            pieces.append(text[position : _start_of_line(text, entry.start)])
            blanks = _BLANKS_AFTER_ENTRY.match(text, entry.end)
            position = blanks.end() if blanks else entry.end
        elif entry.name in lines:
            pieces += [text[position : entry.start], lines[entry.name]]
            position = entry.end
            replaced.add(entry.name)
    return "".join(pieces) + text[position:]


def _with_added(text: str, lines: dict[str, str]) -> str:
    """Add lines in the order of their keys, so that two branches seldom add at one place.

    With a blank line on each side, a change to a pin doesn't touch its neighbours. Nothing goes above the first entry,
    where a comment may belong to it.
    """
    entries = sorted(top_node(text).entries, key=lambda entry: entry.name)
    names = [entry.name for entry in entries]
    keys_by_neighbour = grouped(sorted(lines), lambda key: (bisect_left(names, key) - 1) % len(names))
    pieces = []
    position = 0
    for number in sorted(keys_by_neighbour, key=lambda number: entries[number].start):
        neighbour = entries[number]
        indent = text[_start_of_line(text, neighbour.start) : neighbour.start]
        end_of_line = text.index("\n", neighbour.end) + 1
        pieces.append(text[position:end_of_line] + "\n")
        pieces += [f"{indent}{lines[key]}\n\n" for key in keys_by_neighbour[number]]
        position = end_of_line + 1 if text.startswith("\n", end_of_line) else end_of_line
    return "".join(pieces) + text[position:]


def _in_block_style(text: str, top: Node, first_line: str | None) -> str:
    """Rewrite a mapping in braces, or an empty file, with each entry on a line of its own. Comments are kept."""
    lines = []
    position = top.start
    for entry in top.entries:
        assert entry.key
        lines += _COMMENT.findall(text[position : entry.start] + "\n" + text[entry.key.end : entry.value.start])
        lines += [f"{text[entry.start : entry.key.end]}: {text[entry.value.start : entry.end]}", ""]
        position = entry.end
    lines += _COMMENT.findall(text[position : top.end])
    if first_line:
        lines += [first_line, ""]

    before = text[: top.start].rstrip(" ")
    if before and not before.endswith("\n"):
        before += "\n"
    after = text[top.end :].lstrip(" ").removeprefix("\n")
    return before + "\n".join(lines) + "\n" + after


def _start_of_line(text: str, position: int) -> int:
    return text.rfind("\n", 0, position) + 1
