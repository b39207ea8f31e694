"""A streaming reader for the items of a long list in a YAML file. It builds only plain data, whatever the tags."""

import base64
import io
import re
from collections.abc import Container, Iterator
from typing import Any

import yaml
from yaml import events

from tracekit.core import jsonish
from tracekit.core.yaml_walk import YamlWalk, line_of_event
from tracekit.importers.files.limits import MAX_RECORD_BYTES, TOO_DEEP, TOO_LONG, BadRecord, expands_too_far
from tracekit.importers.files.streams import BlockReader

_KEYWORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,30})(?:\.[0-9]+(?:e[-+][0-9]+)?)?")
_BYTES_PER_NODE = 8


def items_under(blocks: Iterator[bytes], keys: Container[str]) -> Iterator[tuple[int, Any]]:
    """Yield each item of the lists under these top-level keys, with its line. Raises BadRecord."""
    reader = _ItemReader(blocks)
    try:
        for event in reader.events:
            if isinstance(event, events.MappingStartEvent):
                yield from reader.items_of_mapping(keys)
            elif isinstance(event, events.NodeEvent):
                reader.read_record(event)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise BadRecord(f"not valid YAML: {error.problem}", line) from None
    except (yaml.YAMLError, ValueError) as error:
        raise BadRecord(f"not valid YAML: {getattr(error, 'reason', error)}") from None


class _ItemReader(YamlWalk):
    """A walk over YAML's events that applies the import's limits to each item."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._file = BlockReader(blocks)
        self._size_before_record = 0
        super().__init__(io.BufferedReader(self._file))

    def items_of_mapping(self, keys: Container[str]) -> Iterator[tuple[int, Any]]:
        """Read the mapping that has just begun, and yield the items of its lists under these keys."""
        for key_event in self.children():
            key = self.value(key_event)
            value_event = next(self.children())
            if isinstance(value_event, events.SequenceStartEvent) and isinstance(key, str) and key in keys:
                for item_event in self.children():
                    yield line_of_event(item_event), self.read_record(item_event)
            else:
                self.read_record(value_event)

    def read_record(self, event: events.NodeEvent) -> Any:
        """Read the value that begins with this event, within the size limit of one record."""
        self._size_before_record = self.size
        return self.value(event)

    def build(self, event: events.NodeEvent, depth: int) -> Any:
        if isinstance(event, events.ScalarEvent):
            return _read_scalar(event)
        children = (self.value(child, depth + 1) for child in self.children())
        if isinstance(event, events.SequenceStartEvent):
            return list(children)
        # The children of a mapping are its keys and values in turn.
        return {jsonish.as_text(key): next(children) for key in children}

    def weight(self, event: events.NodeEvent) -> int:
        """Estimate the size of a node in bytes."""
        return _BYTES_PER_NODE + len(getattr(event, "value", ""))

    def check_limits(self, depth: int, line: int) -> None:
        if depth > jsonish.MAX_NESTING:
            raise BadRecord(TOO_DEEP, line)
        if self.size - self._size_before_record > MAX_RECORD_BYTES:
            raise BadRecord(TOO_LONG, line)
        if expands_too_far(self._file.bytes_read, self.size):
            raise BadRecord("its aliases expand past the limit", line)

    def unknown_alias(self, name: str, line: int) -> BadRecord:
        return BadRecord(f"not valid YAML: unknown alias *{name}", line)


def _read_scalar(event: events.ScalarEvent) -> Any:
    if (event.tag or "").endswith("binary"):
        try:
            return base64.b64decode(event.value)
        except ValueError:
            raise BadRecord("a binary value is not base64", line_of_event(event)) from None
    if event.style or event.tag:
        return event.value
    if _NUMBER.fullmatch(event.value):
        return jsonish.loads(event.value)
    return _KEYWORDS.get(event.value, event.value)
