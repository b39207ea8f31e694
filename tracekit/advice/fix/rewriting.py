"""Changing a value in a YAML text by changing as few characters as will do, so that comments and layout stay."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from tracekit.checks.values import canonical
from tracekit.checks.yaml_writer import as_json, as_json_line, as_yaml, mapping_item_lines, mapping_lines, single_quoted
from tracekit.core import jsonish
from tracekit.core.errors import FileError
from tracekit.grading.yaml_layout import Entry, Node
from tracekit.grading.yaml_reader import read_yaml

_INDENT = "  "
_COLON = re.compile(r"\s*:")
_NOTHING_BUT_A_COMMA = re.compile(r"[ \t]*,?[ \t]*(#.*)?\r?")


class Splice(NamedTuple):
    """New text for the characters from `start` to `end`."""

    start: int
    end: int
    text: str


def spliced(text: str, splices: Iterable[Splice], start: int = 0, end: int | None = None) -> str:
    """Apply splices that don't overlap. With `start` and `end`, return only what that stretch becomes."""
    pieces = []
    for splice in sorted(splices, key=lambda splice: (splice.start, splice.end)):
        pieces += [text[start : splice.start], splice.text]
        start = splice.end
    return "".join([*pieces, text[start:end]])


class _Item(NamedTuple):
    """A list's item or a mapping's entry, as a value."""

    key: str | None
    value: Any

    def text(self, write: Callable[[Any], str] = as_yaml) -> str:
        return write(self.value) if self.key is None else f"{write(self.key)}: {write(self.value)}"

    @property
    def identity(self) -> str:
        """What makes it the same item as before: its key, or in a list, its value."""
        return canonical(self.value) if self.key is None else self.key


class Rewriter:
    """Works out the splices for one text."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._newline = "\r\n" if "\r\n" in text else "\n"
        # A file that is JSON stays so, since a program may read it too.
        self._is_json = isinstance(jsonish.loads_or(text.removeprefix("\ufeff")), dict | list)
        self._write = as_json_line if self._is_json else as_yaml

    def change(self, entry: Entry, old: Any, new: Any) -> Iterator[Splice]:
        """Give an entry, whose value is `old`, the value `new`. An alias is changed at its anchor."""
        if canonical(old) == canonical(new):
            return
        node = entry.value.target or entry.value
        if node is not entry.value:
            entry = Entry(None, node, node.start)
        if node.kind == "mapping" and node.entries and isinstance(new, dict) and new:
            yield from self._change_mapping(entry, old, new)
        elif node.kind == "list" and node.entries and isinstance(new, list) and new:
            yield from self._change_items(node, node.entries, _items(old), _items(new))
        else:
            yield from self._replace(entry, new)

    def append(self, document: Node, value: Any) -> Iterator[Splice]:
        """Add a value after all in a document: as an item if that is a list, and otherwise as another document."""
        if document.kind == "list" and document.entries:
            yield self._insert(document, document.entries[-1], _Item(None, value))
            return
        position = self._line_end(document.end)
        lines = ["", "---", *_block_lines(value)]
        yield Splice(position, position, self._newline.join(lines))

    def _change_mapping(self, entry: Entry, old: dict[str, Any], new: dict[str, Any]) -> Iterator[Splice]:
        node = entry.value
        own = {one.name: one for one in node.entries if not one.is_merge}
        # A key that comes from a merge is written here only if it changes.
        new_items = [
            item
            for item in _items(new)
            if item.identity in own or item.key not in old or canonical(old[item.identity]) != canonical(item.value)
        ]
        has_no_braces = node.is_flow and node.start == node.entries[0].start
        if not own or not new_items or (has_no_braces and len(new_items) > 1):
            yield from self._replace(entry, new)
        else:
            yield from self._change_items(node, list(own.values()), [_Item(key, old[key]) for key in own], new_items)

    def _change_items(self, node: Node, entries: list[Entry], old: list[_Item], new: list[_Item]) -> Iterator[Splice]:
        origins = _origins(old, new)
        kept = set(origins.values())
        previous = None
        for position, item in enumerate(new):
            if position in origins:
                previous = entries[origins[position]]
                yield from self._change_item(node, previous, old[origins[position]], item)
            else:
                yield self._insert(node, previous, item)
        for position in range(len(entries)):
            if position not in kept:
                yield self._remove(node, entries, position, is_at_end=position > max(kept))

    def _change_item(self, node: Node, entry: Entry, old: _Item, new: _Item) -> Iterator[Splice]:
        if entry.key and old.key != new.key:
            if node.is_block and _is_first_option(old, new):
                yield from self._nest(entry, new)
                return
            yield Splice(entry.key.start, entry.key.end, self._write(new.key))
        yield from self.change(entry, old.value, new.value)

    def _nest(self, entry: Entry, new: _Item) -> Iterator[Splice]:
        """Move an entry, with its comments, into a list under a new key, and add the list's other items."""
        margin = self._newline + self._margin(entry.start)
        yield Splice(entry.start, entry.start, f"{as_yaml(new.key)}:{margin}{_INDENT}- ")
        for line_break in re.finditer(r"\n(?![\r\n])", self._text[entry.start : entry.end]):
            position = entry.start + line_break.end()
            yield Splice(position, position, _INDENT * 2)
        position = self._line_end(entry.end)
        lines = _block_lines(new.value[1:])
        yield Splice(position, position, "".join(margin + _INDENT + line for line in lines))

    def _insert(self, node: Node, previous: Entry | None, item: _Item) -> Splice:
        first = node.entries[0]
        if node.is_flow:
            separator = ", "
            if self._has_own_lines(node):
                separator = "," + self._newline + self._margin(first.start)
            if previous is None:
                return Splice(first.start, first.start, item.text(self._write) + separator)
            return Splice(previous.end, previous.end, separator + item.text(self._write))

        margin = self._newline + self._margin(first.start)
        has_flow_items = item.key is None and first.value.is_flow
        collection = [item.value] if item.key is None else {item.key: item.value}
        lines = [f"- {item.text()}"] if has_flow_items else _block_lines(collection)
        if previous is None:
            return Splice(first.start, first.start, "".join(line + margin for line in lines))
        position = self._line_end(previous.end)
        return Splice(position, position, "".join(margin + line for line in lines))

    def _remove(self, node: Node, entries: list[Entry], position: int, *, is_at_end: bool) -> Splice:
        entry = entries[position]
        is_among_others = node.is_flow and not self._has_own_lines(node)
        shares_line_with_dash = node.is_block and not self._begins_line(entry.start)
        if is_among_others and is_at_end:
            gap = self._text[entries[position - 1].end : entry.start]
            return Splice(entry.start if "#" in gap else entries[position - 1].end, entry.end, "")
        if is_among_others or shares_line_with_dash:
            gap = self._text[entry.end : entries[position + 1].start]
            # A comment between two items may be about the one that stays.
            end = entry.end + len(gap) - len(gap.lstrip(" ,")) if "#" in gap else entries[position + 1].start
            return Splice(entry.start, end, "")
        return self._remove_lines(entry.start, entry.end)

    def _remove_lines(self, start: int, end: int) -> Splice:
        end_of_line_before = self._line_end(self._line_start(start) - len(self._newline))
        return Splice(end_of_line_before, self._line_end(end), "")

    def _replace(self, entry: Entry, new: Any) -> Iterator[Splice]:
        node = entry.value
        colon = _COLON.match(self._text, entry.key.end) if entry.key else None
        if node.is_block and colon:
            yield Splice(colon.end(), colon.end(), f" {as_yaml(new)}")
            yield self._remove_lines(node.start, node.end)
        elif _fits_block(node, new):
            # The header stays, with its comment.
            start = self._text.index("\n", node.start) + 1
            lines = self._text[start : node.end]
            margin = " " * (len(lines) - len(lines.lstrip(" ")))
            yield Splice(start, node.end, self._newline.join(margin + line for line in new.rstrip("\n").split("\n")))
        else:
            space = " " if node.start == node.end else ""
            text = as_json_line(new) if self._is_json else _in_style_of(node, new)
            yield Splice(node.start, node.end, space + text)

    def _has_own_lines(self, node: Node) -> bool:
        """Say whether each item between a collection's brackets has its lines to itself."""
        return all(
            self._begins_line(entry.start)
            and _NOTHING_BUT_A_COMMA.fullmatch(self._text, entry.end, self._line_end(entry.end))
            for entry in node.entries
        )

    def _line_start(self, position: int) -> int:
        return self._text.rfind("\n", 0, position) + 1

    def _line_end(self, position: int) -> int:
        """Return where the line that holds a position ends, before its line break."""
        end = self._text.find("\n", position)
        if end < 0:
            return len(self._text)
        return end - 1 if self._text[end - 1] == "\r" else end

    def _begins_line(self, position: int) -> bool:
        return not self._text[self._line_start(position) : position].strip()

    def _margin(self, position: int) -> str:
        return " " * (position - self._line_start(position))


def _items(collection: list[Any] | dict[str, Any]) -> list[_Item]:
    if isinstance(collection, dict):
        return [_Item(key, value) for key, value in collection.items()]
    return [_Item(None, value) for value in collection]


def _origins(old: list[_Item], new: list[_Item]) -> dict[int, int]:
    """Map the position of each new item to that of the old one which it is, or which it is an edit of."""
    matcher = SequenceMatcher(None, [item.identity for item in old], [item.identity for item in new], autojunk=False)
    origins: dict[int, int] = {}
    for _, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        old_positions = range(old_start, old_end)
        new_positions = range(new_start, new_end)
        if len(old_positions) >= len(new_positions):
            origins.update(_most_alike(new, new_positions, old, old_positions))
        else:
            origins.update({to: origin for origin, to in _most_alike(old, old_positions, new, new_positions)})
    return origins


def _most_alike(
    fewer: Sequence[_Item], positions: range, more: Sequence[_Item], choices: range
) -> Iterator[tuple[int, int]]:
    """Pair each of some items with the most similar of a longer series, keeping their order."""
    for position in positions:
        still_to_pair = positions.stop - position - 1
        available = range(choices.start, choices.stop - still_to_pair)
        words = set(fewer[position].text().split())
        best = max(available, key=lambda choice: len(words.intersection(more[choice].text().split())))
        yield position, best
        choices = range(best + 1, choices.stop)


def _is_first_option(old: _Item, new: _Item) -> bool:
    return isinstance(new.value, list) and canonical(new.value[:1]) == canonical([{old.key: old.value}])


def _fits_block(node: Node, value: Any) -> bool:
    """Say whether text can take the place of a block's lines, and read back the same under the block's header."""
    if node.quote not in ("|", ">") or type(value) is not str or not node.text.strip():
        return False
    lines = value.rstrip("\n").split("\n")
    has_same_ending = value[len(value.rstrip("\n")) :] == node.text[len(node.text.rstrip("\n")) :]
    is_plain = value.strip() == value.rstrip("\n") and all(line.isprintable() for line in lines)
    return bool(value.strip()) and has_same_ending and is_plain and (node.quote == "|" or len(lines) == 1)


def _in_style_of(node: Node, value: Any) -> str:
    """Write a value on one line. Text keeps the quotes, or the lack of them, of the text that it replaces."""
    if node.kind != "scalar" or type(value) is not str or not value.isprintable():
        return as_yaml(value)
    if node.quote == '"':
        return as_json(value)
    if node.quote == "'":
        return single_quoted(value)
    return value if _needs_no_quotes(value, node.is_in_flow) else as_yaml(value)


def _needs_no_quotes(text: str, is_in_flow: bool) -> bool:
    try:
        read = read_yaml((f"[{text}]" if is_in_flow else f"- {text}").encode(), "")
    except FileError:
        return False
    return canonical(read) == canonical([[text]])


def _block_lines(collection: list[Any] | dict[str, Any]) -> list[str]:
    """Lay a collection out by indentation, as far as it is too long for one line."""
    if isinstance(collection, dict):
        return mapping_lines(collection, indent=0)
    lines = []
    for item in collection:
        is_a_check = isinstance(item, dict) and item and "tool" not in item
        lines += mapping_item_lines(item, indent=0) if is_a_check else [f"- {as_yaml(item)}"]
    return lines
