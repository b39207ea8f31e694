"""Reading the numbers and times of other tools' files, which write them in many ways."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta

from tracekit.core import jsonish
from tracekit.core.jsonish import as_count
from tracekit.core.transcript import Usage
from tracekit.importers.files.limits import BadRecord

_YEAR_2100 = 4_102_444_800
_Shape = TypeVar("_Shape")

# For the fields of tracekit's own exports, where a wrong value is refused rather than passed over.
Count = Annotated[int, Meta(ge=0, lt=10**15)]
Trial = Annotated[int, Meta(ge=1, lt=10**9)]
Amount = Annotated[float, Meta(ge=0, lt=1e12)]
Moment = Annotated[float, Meta(ge=0, lt=1e10)]


def converted(value: Any, shape: type[_Shape], key: str | None = None) -> _Shape:
    """Raises BadRecord, which names the `key` that held the value."""
    try:
        return msgspec.convert(value, shape, strict=False)
    except msgspec.ValidationError as error:
        raise BadRecord(f"in `{key}`: {error}" if key else str(error)) from None


def amount(value: Any) -> float | None:
    """A duration or a cost."""
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(value, bool) and 0 <= (number := float(value)) < 1e12:
            return number
    return None


def score(value: Any) -> Any:
    """A number, if it is one written as text."""
    number = jsonish.loads_or(value) if isinstance(value, str) else None
    return number if type(number) in (int, float) else value


def moment(value: Any) -> float | None:
    """Unix time, from ISO 8601 (UTC unless it says otherwise) or from a count of s, ms, µs or ns."""
    with suppress(TypeError, ValueError, OverflowError):
        try:
            seconds = float(value)
            for _ in range(3):
                seconds /= 1000 if seconds > _YEAR_2100 else 1
        except ValueError:
            written = datetime.fromisoformat(value)
            seconds = written.replace(tzinfo=written.tzinfo or UTC).timestamp()
        if 0 < seconds <= _YEAR_2100:
            return seconds
    return None


def milliseconds(start: float | None, end: float | None) -> int | None:
    return round((end - start) * 1000) if start and end and end >= start else None


def extent(moments: Iterable[float | None]) -> tuple[float | None, float | None]:
    """The earliest of them, and the seconds from there to the latest."""
    known = [one for one in moments if one]
    return min(known, default=None), round(max(known) - min(known), 3) if len(known) > 1 else None


def usage(input: Any, output: Any, cache_read: Any = None, cache_write: Any = None) -> Usage | None:
    """`input` includes the cached tokens."""
    if as_count(input) is None and as_count(output) is None:
        return None
    return Usage(as_count(input), as_count(output), as_count(cache_read) or 0, as_count(cache_write) or 0)


def summed(usages: Iterable[Usage | None]) -> Usage | None:
    rows = [(one.input or 0, one.output or 0, one.cache_read, one.cache_write) for one in usages if one]
    return usage(*map(sum, zip(*rows, strict=True))) if rows else None


def listed(value: Any) -> list[Any]:
    """A list, also where a table or an attribute holds it as JSON text."""
    value = jsonish.loads_or(value) if isinstance(value, str) else value
    return value if isinstance(value, list) else []
