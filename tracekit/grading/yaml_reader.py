"""The reader of grader files and pins. It reads YAML as it was typed, and keeps line numbers.

YAML's own typing would turn `no` into false, `007` into 7 and `12:30` into 750. Here a scalar is text unless JSON
would write it that way. No tag is obeyed, so a file can't run code.
"""

import json
import re
from typing import Any

import yaml
from yaml import events

from tracekit.checks.values import InvalidValue, Spelling, YamlList, YamlMap, plain_scalar
from tracekit.core.errors import FileError
from tracekit.core.jsonish import one_or_many
from tracekit.core.lazy_regex import lazy_regex
from tracekit.core.yaml_walk import YamlWalk, line_of_event

MAX_DEPTH = 40
MAX_VALUES = 200_000  # counting an alias as all that it stands for

# The encodings that PyYAML reads: UTF-8, and UTF-16 with a byte order mark.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16")
_NOT_UTF8 = "not UTF-8 text; save it as UTF-8"

_STRING_TAG = "tag:yaml.org,2002:str"
_ID_AFTER_HASH = re.compile(r" +(#[A-Za-z]{0,3}-?[0-9]+[\w-]*) *$")

_INDENTED_WITH_TAB = lazy_regex(r"[ -]*\t")
_LACKS_A_SPACE = lazy_regex(r"[ -]*[\w$]+:(?!//)\S| *-[A-Za-z]")
_INDENT_AND_KEY = lazy_regex(r" *(?:[\w$]+(?=:(?: |$)))?")


def read_yaml(content: bytes, path: str) -> list[Any]:
    """Return a file's documents. Raises FileError, with advice on the likely mistake."""
    # PyYAML could take the bytes, but the advice needs the text, and it misreads a doubled byte order mark in bytes.
    text = decode_yaml(content, path)
    try:
        return _Reader(text).documents()
    except InvalidValue as invalid:
        raise FileError(path, invalid.line, invalid.problem) from None
    except yaml.MarkedYAMLError as error:
        line, problem = _explain_syntax_error(error, text.splitlines())
        raise FileError(path, line, problem) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise FileError(path, line, f"not valid YAML: {error.reason}") from None


def decode_yaml(content: bytes, path: str) -> str:
    """Return a file's text. Raises FileError if it is neither UTF-8 nor UTF-16."""
    encoding = json.detect_encoding(content)
    if encoding not in _ENCODINGS:
        raise FileError(path, 1, _NOT_UTF8)
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise FileError(path, line, _NOT_UTF8) from None


def _explain_syntax_error(error: yaml.MarkedYAMLError, lines: list[str]) -> tuple[int, str]:
    """Return the number of the line to blame, and a message that names the likely mistake."""
    lines_by_number = dict(enumerate(lines, 1))
    number = error.problem_mark.line + 1 if error.problem_mark else 1
    number = min(number, max(len(lines), 1))  # an error at the end of the file is past its last line
    line = lines_by_number.get(number, "")
    problem = f"not valid YAML: {error.problem}"

    if _INDENTED_WITH_TAB.match(line):
        return number, "a tab is used to indent; YAML allows only spaces"
    if "escape" in problem:
        return number, f"{problem}; put a pattern in single quotes, where a backslash is itself"
    if "quoted" not in (error.context or ""):
        # `key:value` is valid as text, so the parser may not fail until the next line.
        for suspect in (number, number - 1):
            if _LACKS_A_SPACE.match(lines_by_number.get(suspect, "")):
                return suspect, "YAML needs a space after a key's colon, and after an item's dash"
    if number > 1 and _is_indentation_error(error, line):
        return number, f"{problem}; see that its indentation lines up with the items or keys above it"
    first_line = error.context_mark.line + 1 if error.context_mark else number
    if first_line < number:
        return number, f"{problem} ({error.context} that begins on line {first_line})"
    return number, f"{problem}; text that starts with *, [ or {{, or holds ': ', goes in single quotes"


def _is_indentation_error(error: yaml.MarkedYAMLError, line: str) -> bool:
    """Say whether the parser failed on a block's structure, no further into the line than its first key."""
    start = _INDENT_AND_KEY.match(line)
    if not start or not error.problem_mark or error.problem_mark.column > start.end():
        return False
    return "block" in (error.context or "") or "mapping values" in (error.problem or "")


class _Reader(YamlWalk):
    """A walk that builds `YamlMap`s, `YamlList`s and scalars as they were typed. It raises InvalidValue."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._lines = text.splitlines()

    def documents(self) -> list[Any]:
        return [self.value(event) for event in self.events if isinstance(event, events.NodeEvent)]

    def build(self, event: events.NodeEvent, depth: int) -> Any:
        line = line_of_event(event)
        tag = getattr(event, "tag", None)
        if tag not in (None, _STRING_TAG):
            raise InvalidValue(
                f"YAML tags such as {tag!r} are not allowed; put text that starts with ! in quotes", line
            )
        if isinstance(event, events.ScalarEvent):
            is_text = event.style or tag  # it is quoted, a block, or tagged as a string
            return event.value if is_text else plain_scalar(event.value)
        if isinstance(event, events.MappingStartEvent):
            return self._build_map(line, depth)
        return self._build_list(depth)

    def check_limits(self, depth: int, line: int) -> None:
        if depth > MAX_DEPTH:
            raise InvalidValue(f"it nests more than {MAX_DEPTH} deep", line)
        if self.size > MAX_VALUES:
            raise InvalidValue(f"the file expands to more than {MAX_VALUES:,} values", line)

    def unknown_alias(self, name: str, line: int) -> InvalidValue:
        return InvalidValue(f"*{name} is an undefined YAML alias; put a glob that starts with * in quotes", line)

    def _build_list(self, depth: int) -> YamlList:
        items = YamlList()
        items.lines = []
        items.spellings = {}
        previous = None
        for event in self.children():
            self._note_spelling(items, len(items), event, previous)
            previous = event
            items.lines.append(line_of_event(event))
            items.append(self.value(event, depth + 1))
        return items

    def _build_map(self, line: int, depth: int) -> YamlMap:
        mapping = YamlMap()
        mapping.line = line
        mapping.lines = {}
        mapping.spellings = {}
        merged = []
        children = self.children()  # keys and values by turns
        for key_event in children:
            key_line = line_of_event(key_event)
            if not isinstance(key_event, events.ScalarEvent):
                hint = 'put text that starts with a bracket in quotes, as in "{{column}}"'
                raise InvalidValue(f"a key must be text; {hint}", key_line)
            key = key_event.value
            value_event = next(children)
            self._note_spelling(mapping, key, value_event)
            value = self.value(value_event, depth + 1)
            if key == "<<" and not key_event.style:
                merged += one_or_many(value)
            elif key in mapping:
                raise InvalidValue(f"duplicate key {key!r}; it is also on line {mapping.lines[key]}", key_line)
            else:
                mapping[key] = value
                mapping.lines[key] = key_line
        for other in merged:
            _merge(mapping, other)
        return mapping

    def _note_spelling(
        self, container: YamlMap | YamlList, key: str | int, event: events.Event, previous: events.Event | None = None
    ) -> None:
        """Keep how a scalar was typed. `previous` is the item before it in a list."""
        if not isinstance(event, events.ScalarEvent) or not event.start_mark or not event.end_mark:
            return
        if event.style:
            container.spellings[key] = Spelling(style=event.style)
            return
        touches_comma = False
        if isinstance(previous, events.ScalarEvent) and not previous.style and previous.end_mark:
            touches_comma = event.start_mark.index == previous.end_mark.index + 1
        end = event.end_mark
        comment = _ID_AFTER_HASH.match(self._lines[end.line], end.column) if end.line < len(self._lines) else None
        if touches_comma or comment:
            container.spellings[key] = Spelling(touches_comma=touches_comma, comment=comment[1] if comment else "")


def _merge(mapping: YamlMap, other: Any) -> None:
    """Add the keys of `other` that the mapping lacks, as `<<` asks."""
    if not isinstance(other, YamlMap):
        raise InvalidValue("<< merges mappings only", mapping.line)
    for key, value in other.items():
        if key not in mapping:
            mapping[key] = value
            mapping.lines[key] = other.lines[key]
            if key in other.spellings:
                mapping.spellings[key] = other.spellings[key]
