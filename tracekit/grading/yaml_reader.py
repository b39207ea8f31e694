"""YAML read as it was typed, with line numbers.

YAML's own typing would turn `no` into false, `007` into 7 and `12:30` into 750. Here only what JSON would
write is anything but text. No tag is obeyed, so a file can't run code.
"""

import re
from typing import Any

import yaml
from yaml import events

from tracekit.checks.values import WORDS, Invalid, Map, Seq, Spelled
from tracekit.core.errors import FileError
from tracekit.core.yaml_walk import YamlWalk, line_of_event

MAX_DEPTH = 40
MAX_VALUES = 200_000  # counting an alias as all that it stands for

_EXACT_WORDS = {"true": True, "false": False, "~": None, "": None}
_LACKS_A_SPACE = re.compile(r"[ -]*[\w$]+:(?!//)\S| *-[A-Za-z]")
_UP_TO_FIRST_COLON = re.compile(r" *(?:[\w$]+(?=:(?: |$)))?")
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,99}|(?=\.[0-9]))(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")


def read_yaml(content: bytes, path: str) -> list[Any]:
    """The file's documents."""
    try:
        text = content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise FileError(path, content.count(b"\n", 0, error.start) + 1, "not UTF-8 text; save it as UTF-8") from None
    try:
        return _Reader(text).documents()
    except Invalid as invalid:
        raise FileError(path, invalid.line, invalid.problem) from None
    except yaml.MarkedYAMLError as error:
        raise FileError(path, *_explained(error, text.splitlines())) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise FileError(path, line, f"not valid YAML: {error.reason}") from None


def _explained(error: yaml.MarkedYAMLError, lines: list[str]) -> tuple[int, str]:
    number = min(error.problem_mark.line + 1 if error.problem_mark else 1, len(lines) or 1)
    line, problem = "".join(lines[number - 1 : number]), f"not valid YAML: {error.problem}"
    if re.match(r"[ -]*\t", line):
        return number, "a tab is used to indent; YAML allows only spaces"
    if "escape" in problem:
        return number, f"{problem}; put a pattern in single quotes, where a backslash is itself"
    began = error.context_mark.line + 1 if error.context_mark else number
    # Such a key is only text, so the parser may not stumble until the next line.
    for at in (number, number - 1):
        if _LACKS_A_SPACE.match("".join(lines[at - 1 : at])) and "quoted" not in (error.context or ""):
            return at, "YAML needs a space after a key's colon, and after an item's dash"
    start = _UP_TO_FIRST_COLON.match(line)
    is_at_start = start and error.problem_mark and error.problem_mark.column <= start.end()
    if is_at_start and number > 1 and ("block" in (error.context or "") or "mapping values" in problem):
        return number, f"{problem}; see that its indentation lines up with the items or keys above it"
    if began < number:
        return number, f"{problem} ({error.context} that begins on line {began})"
    return number, f"{problem}; text that starts with *, [ or {{, or holds ': ', goes in single quotes"


class _Reader(YamlWalk):
    def documents(self) -> list[Any]:
        return [self.value(event) for event in self.events if isinstance(event, events.NodeEvent)]

    def build(self, event: events.NodeEvent, depth: int) -> Any:
        line = line_of_event(event)
        if (tag := getattr(event, "tag", None)) not in (None, "tag:yaml.org,2002:str"):
            raise Invalid(f"YAML tags such as {tag!r} are not allowed; put text that starts with ! in quotes", line)
        if isinstance(event, events.ScalarEvent):
            return event.value if event.style or tag else _typed(event.value)
        return self._map(line, depth) if isinstance(event, events.MappingStartEvent) else self._seq(depth)

    def check_limits(self, depth: int, line: int) -> None:
        if depth > MAX_DEPTH:
            raise Invalid(f"it nests more than {MAX_DEPTH} deep", line)
        if self.size > MAX_VALUES:
            raise Invalid(f"the file expands to more than {MAX_VALUES:,} values", line)

    def unknown_alias(self, name: str, line: int) -> Invalid:
        return Invalid(f"*{name} is an alias of nothing; put a glob that starts with * in quotes", line)

    def _seq(self, depth: int) -> Seq:
        items = Seq()
        items.lines = []
        for event in self.children():
            items.lines.append(line_of_event(event))
            items.append(self.value(event, depth + 1))
        return items

    def _map(self, line: int, depth: int) -> Map:
        fields, merged = Map(), []
        fields.line, fields.lines = line, {}
        for event in (children := self.children()):
            if not isinstance(event, events.ScalarEvent):
                raise Invalid("a key must be text; put text that starts with a bracket in quotes", line_of_event(event))
            key, value = event.value, self.value(next(children), depth + 1)
            if key == "<<" and not event.style:
                merged += value if isinstance(value, list) else [value]
            elif key in fields:
                raise Invalid(f"duplicate key {key!r}; it is also on line {fields.lines[key]}", line_of_event(event))
            else:
                fields[key], fields.lines[key] = value, line_of_event(event)
        for other in merged:
            if not isinstance(other, Map):
                raise Invalid("<< merges mappings only", line)
            for key in [key for key in other if key not in fields]:
                fields[key], fields.lines[key] = other[key], other.lines[key]
        return fields


def _typed(text: str) -> Any:
    if text in _EXACT_WORDS:
        return _EXACT_WORDS[text]
    if text.lower() in WORDS:
        return Spelled(text)
    if not (found := _NUMBER.fullmatch(text)):
        return text
    number = float(text) if found[1] or found[2] else int(text)
    return number if str(number) == text and not text.endswith(".0") else Spelled(text)
