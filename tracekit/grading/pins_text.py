"""Edits to the text of `pins.yaml` that leave all else as it was written."""

import re

from tracekit.grading.yaml_layout import Layout, Node

_COMMENT = re.compile(r"#.*")


def top_node(text: str) -> Node:
    """Return the value at the top of a file. In a file that has none, it is an empty stretch where one could go."""
    documents = Layout(text).documents
    return documents[0] if documents else Node("scalar", len(text), len(text), is_in_flow=False)


def with_entry(text: str, run_id: str, line: str) -> str:
    """Return the text with `line` as the only entry for a run. The text has Unix line ends, and ends with one."""
    top = top_node(text)
    if not top.is_block:
        text = _in_block_style(text, top, first_line=None if top.entries else line)
        top = top_node(text)

    earlier = [entry for entry in top.entries if entry.name == run_id]
    if earlier:
        first, *repeats = earlier
        for entry in reversed(repeats):
            text = text[: _start_of_line(text, entry.start)] + text[entry.end :].lstrip(" ").lstrip("\n")
        return text[: first.start] + line + text[first.end :]

    # In the order of the ids, two branches seldom add at one place. With a blank line on each side, a change to
    # a pin doesn't touch its neighbours. Nothing goes above the first entry, where a comment may belong to it.
    smaller = [entry for entry in top.entries if entry.name < run_id]
    neighbour = max(smaller or top.entries, key=lambda entry: entry.name)
    indent = text[_start_of_line(text, neighbour.start) : neighbour.start]
    position = text.index("\n", neighbour.end) + 1
    rest = text[position:].removeprefix("\n")
    return f"{text[:position]}\n{indent}{line}\n\n{rest}"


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
