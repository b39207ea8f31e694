"""The items of a long list in a YAML file, one at a time. No tag makes anything but plain data."""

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
from tracekit.importers.files.streams import Blocks

_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,30})(?:\.[0-9]+(?:e[-+][0-9]+)?)?")


def items_under(blocks: Iterator[bytes], keys: Container[str]) -> Iterator[tuple[int, Any]]:
    """Each item of the lists under those outermost keys, with its line. Raises BadRecord."""
    reader = _Reader(blocks)
    try:
        for event in reader.events:
            if isinstance(event, events.MappingStartEvent):
                for key in reader.children():
                    name, value = reader.value(key), next(reader.children())
                    if isinstance(value, events.SequenceStartEvent) and isinstance(name, str) and name in keys:
                        yield from ((line_of_event(item), reader.whole(item)) for item in reader.children())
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


class _Reader(YamlWalk):
    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._file, self._item_start = Blocks(blocks), 0
        super().__init__(io.BufferedReader(self._file))

    def whole(self, event: events.NodeEvent) -> Any:
        self._item_start = self.size
        return self.value(event)

    def build(self, event: events.NodeEvent, depth: int) -> Any:
        if isinstance(event, events.ScalarEvent):
            return _scalar(event)
        values = (self.value(child, depth + 1) for child in self.children())
        if isinstance(event, events.SequenceStartEvent):
            return list(values)
        return {jsonish.as_text(key): next(values) for key in values}

    def weight(self, event: events.NodeEvent) -> int:
        """Roughly in bytes."""
        return 8 + len(getattr(event, "value", ""))

    def check_limits(self, depth: int, line: int) -> None:
        if depth > jsonish.MAX_NESTING:
            raise BadRecord(TOO_DEEP, line)
        if self.size - self._item_start > MAX_RECORD_BYTES:
            raise BadRecord(TOO_LONG, line)
        if expands_too_far(self._file.given, self.size):
            raise BadRecord("its aliases expand past the limit", line)

    def unknown_alias(self, name: str, line: int) -> BadRecord:
        return BadRecord(f"not valid YAML: nothing is named *{name}", line)


def _scalar(event: events.ScalarEvent) -> Any:
    if (event.tag or "").endswith("binary"):
        try:
            return base64.b64decode(event.value)
        except ValueError:
            raise BadRecord("a binary value is not base64", line_of_event(event)) from None
    if event.style or event.tag:
        return event.value
    return jsonish.loads(event.value) if _NUMBER.fullmatch(event.value) else _WORDS.get(event.value, event.value)
