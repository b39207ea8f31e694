"""The items of a long list in a YAML file, one at a time. No tag makes anything but plain data."""

import base64
import io
import re
from collections.abc import Container, Iterator
from typing import Any

import yaml
from yaml import events

from tracekit.importers.files.limits import MAX_RECORD_BYTES, TOO_DEEP, TOO_LONG, BadRecord, expands_too_far
from tracekit.importers.files.streams import Blocks
from tracekit.model import jsonish

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,30})(?:\.[0-9]+(?:e[-+][0-9]+)?)?")


def items_under(blocks: Iterator[bytes], keys: Container[str]) -> Iterator[tuple[int, Any]]:
    """Each item of the lists under those outermost keys, with its line. Raises BadRecord."""
    reader = _Reader(blocks)
    try:
        for event in reader.events:
            if isinstance(event, events.MappingStartEvent):
                for key in reader.children():
                    name, value = reader.value(key), next(reader.events)
                    if isinstance(value, events.SequenceStartEvent) and isinstance(name, str) and name in keys:
                        yield from ((_line(item), reader.whole(item)) for item in reader.children())
                    else:
                        reader.whole(value)
            elif isinstance(event, events.NodeEvent):
                reader.whole(event)
    except yaml.MarkedYAMLError as error:
        raise BadRecord(
            f"not valid YAML: {error.problem}", error.problem_mark.line + 1 if error.problem_mark else None
        ) from None
    except (yaml.YAMLError, ValueError) as error:
        raise BadRecord(f"not valid YAML: {getattr(error, 'reason', error)}") from None


def _line(event: events.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 1


class _Reader:
    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._file = Blocks(blocks)
        self.events: Iterator[events.Event] = yaml.parse(io.BufferedReader(self._file), _Loader)
        self._anchors: dict[str, tuple[Any, int, int]] = {}  # each value, its size and its height
        self._size = self._item_start = self._deepest = 0

    def children(self) -> Iterator[events.Event]:
        while not isinstance(event := next(self.events), events.CollectionEndEvent):
            yield event

    def whole(self, event: events.Event) -> Any:
        self._item_start = self._size
        return self.value(event)

    def value(self, event: events.Event, depth: int = 0) -> Any:
        start, deepest_before, self._deepest = self._size, self._deepest, depth
        self._count(event, 8, depth)
        value: Any
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                raise BadRecord(f"not valid YAML: nothing is named *{event.anchor}", _line(event))
            value, size, height = self._anchors[event.anchor]
            self._count(event, size, depth + height)
        elif isinstance(event, events.ScalarEvent):
            self._count(event, len(event.value), depth)
            value = _scalar(event)
        elif isinstance(event, events.SequenceStartEvent):
            value = [self.value(item, depth + 1) for item in self.children()]
        else:
            value = {}
            for key in self.children():
                name = jsonish.as_text(self.value(key, depth + 1))
                value[name] = self.value(next(self.events), depth + 1)
        if anchor := getattr(event, "anchor", None):
            self._anchors[anchor] = value, self._size - start, self._deepest - depth
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _count(self, event: events.Event, size: int, depth: int) -> None:
        """An alias counts as all that it stands for."""
        self._size, self._deepest = self._size + size, max(self._deepest, depth)
        if depth > jsonish.MAX_NESTING:
            raise BadRecord(TOO_DEEP, _line(event))
        if self._size - self._item_start > MAX_RECORD_BYTES:
            raise BadRecord(TOO_LONG, _line(event))
        if expands_too_far(self._file.given, self._size):
            raise BadRecord("its aliases expand past the limit", _line(event))


def _scalar(event: events.ScalarEvent) -> Any:
    if (event.tag or "").endswith("binary"):
        try:
            return base64.b64decode(event.value)
        except ValueError:
            raise BadRecord("a binary value is not base64", _line(event)) from None
    if event.style or event.tag:
        return event.value
    return jsonish.loads(event.value) if _NUMBER.fullmatch(event.value) else _WORDS.get(event.value, event.value)
