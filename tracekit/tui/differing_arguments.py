"""Finding the arguments in which two calls differ, however deep in a long value that is."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any, NamedTuple

from tracekit.core import jsonish
from tracekit.core.text import clip, shared_length

_ABSENT = object()
_CONTEXT_LENGTH = 20
_MAX_LENGTH = 100


class DifferingArgument(NamedTuple):
    """A value of one call, and the one that another call has in that place."""

    path: str
    own: Any
    other: Any

    @property
    def label(self) -> str:
        """The path, or the end of a long one."""
        return self.path if len(self.path) <= _MAX_LENGTH else f"…{self.path[-_MAX_LENGTH:]}"

    @property
    def excerpt(self) -> str:
        """The value, from a little before where the two part."""
        own = _as_text(self.own)
        start = shared_length(own, _as_text(self.other)) - _CONTEXT_LENGTH
        if start <= _CONTEXT_LENGTH:
            return clip(own, _MAX_LENGTH)
        return f"…{clip(own[start:], _MAX_LENGTH)}"


def differing_arguments(own: Any, other: Any, path: str = "") -> Iterator[DifferingArgument]:
    """Yield the values of `own` that differ from `other`. The paths and their order are the same either way round."""
    if isinstance(own, dict) and isinstance(other, dict):
        for key in sorted(own | other):
            key_path = f"{path}.{key}" if path else key
            yield from differing_arguments(own.get(key, _ABSENT), other.get(key, _ABSENT), key_path)
    elif isinstance(own, list) and isinstance(other, list):
        for position, (own_item, other_item) in enumerate(zip_longest(own, other, fillvalue=_ABSENT)):
            yield from differing_arguments(own_item, other_item, f"{path}[{position}]")
    elif type(own) is not type(other) or own != other:
        yield DifferingArgument(path or "arguments", own, other)


def _as_text(value: Any) -> str:
    """Write a value as JSON, so that `"5"` can be told from `5`, and a line break from a space."""
    return "(absent)" if value is _ABSENT else jsonish.dumps(value)
