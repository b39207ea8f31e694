"""Lenient readers for numbers, times and token counts, which other tools write in many ways."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from tracekit.core import jsonish
from tracekit.core.jsonish import as_count
from tracekit.core.transcript import Usage
from tracekit.importers.files.limits import BadRecord

SCORE_KEYS = ("reward", "score")

_YEAR_2100 = 4_102_444_800
_MAX_AMOUNT = 1e12
_MAX_EXIT_CODE = 2**32
_Shape = TypeVar("_Shape")

# These types are for the fields of tracekit's own exports, where a wrong value is refused rather than ignored.
Count = Annotated[int, Meta(ge=0, lt=10**15)]
Trial = Annotated[int, Meta(ge=1, lt=10**9)]
Amount = Annotated[float, Meta(ge=0, lt=_MAX_AMOUNT)]
Seconds = Annotated[float, Meta(ge=0, lt=1e10)]  # a Unix time or a duration


def convert(value: Any, shape: type[_Shape], key: str | None = None) -> _Shape:
    """Convert parsed JSON to a type. Raises BadRecord, which names the `key` that held the value."""
    try:
        return msgspec.convert(value, shape, strict=False)
    except msgspec.ValidationError as error:
        raise BadRecord(f"in `{key}`: {error}" if key else str(error)) from None


def as_amount(value: Any) -> float | None:
    """Read a duration or a cost. Returns None if the value is not a plausible one."""
    if isinstance(value, bool):
        return None
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if 0 <= number < _MAX_AMOUNT else None


def as_exit_code(value: Any) -> int | None:
    """Return a value that can be a command's exit code, or None."""
    return value if type(value) is int and abs(value) < _MAX_EXIT_CODE else None


def as_score(value: Any) -> Any:
    """Turn a number that is written as text into a number. Any other value is returned as it is."""
    if isinstance(value, str):
        number = jsonish.loads_or(value)
        if type(number) in (int, float):
            return number
    return value


def as_list(value: Any) -> list[Any]:
    """Read a list, which a table or an attribute may hold as JSON text. Anything else gives an empty list."""
    if isinstance(value, str):
        value = jsonish.loads_or(value)
    return value if isinstance(value, list) else []


def as_items(value: Any) -> list[Any]:
    """Read a value that should be a list. Any other but None is its one item, so that it isn't lost."""
    if isinstance(value, list):
        return value
    return [] if value is None else [value]


def has_only_objects(value: Any) -> bool:
    """Tell whether `as_dicts` leaves nothing of a value out."""
    return all(isinstance(item, dict) for item in as_items(value))


def as_timestamp(value: Any) -> float | None:
    """Read a Unix time from ISO 8601 (UTC unless it says otherwise), or from a count of s, ms, µs or ns."""
    try:
        seconds = _unix_seconds(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return seconds if 0 < seconds <= _YEAR_2100 else None


def _unix_seconds(value: Any) -> float:
    try:
        number = float(value)
    except ValueError:
        written = datetime.fromisoformat(value)
        return written.replace(tzinfo=written.tzinfo or UTC).timestamp()
    for _unit in ("ms", "µs", "ns"):
        if number > _YEAR_2100:
            number /= 1000
    return number


def elapsed_ms(start: float | None, end: float | None) -> int | None:
    """Return the milliseconds between two Unix times, or None if one is unknown or they are out of order."""
    if start and end and end >= start:
        return round((end - start) * 1000)
    return None


def start_and_duration(timestamps: Iterable[float | None]) -> tuple[float | None, float | None]:
    """Return the earliest known time, and the seconds from it to the latest. A duration needs two known times."""
    known = [timestamp for timestamp in timestamps if timestamp]
    if not known:
        return None, None
    if len(known) == 1:
        return known[0], None
    return min(known), round(max(known) - min(known), 3)


def make_usage(input: Any, output: Any, *, cache_read: Any = None, cache_write: Any = None) -> Usage | None:
    """Make a Usage from raw counts, where `input` includes the cached tokens. Returns None if nothing is counted."""
    if as_count(input) is None and as_count(output) is None:
        return None
    return Usage(
        input=as_count(input),
        output=as_count(output),
        cache_read=as_count(cache_read) or 0,
        cache_write=as_count(cache_write) or 0,
    )


def with_whole_counts(
    usage: Usage | None, *, total: Any, reasoning: Any, assume_cache_apart: bool = False
) -> Usage | None:
    """Add cached tokens to the input and reasoning tokens to the output, where a source counts them apart.

    The source's total shows whether it does. `assume_cache_apart` decides where the total doesn't.
    """
    if usage is None:
        return None
    input_tokens = usage.input or 0
    output_tokens = usage.output or 0
    cached_tokens = usage.cache_read + usage.cache_write
    reasoning_tokens = as_count(reasoning) or 0
    is_cache_apart = assume_cache_apart
    is_reasoning_apart = False
    total_tokens = as_count(total)
    if total_tokens is not None:
        uncounted = total_tokens - input_tokens - output_tokens
        if uncounted in (0, cached_tokens):
            is_cache_apart = uncounted > 0
        elif uncounted in (reasoning_tokens, reasoning_tokens + cached_tokens):
            is_cache_apart = uncounted > reasoning_tokens
            is_reasoning_apart = True
    # A share can't be larger than its whole.
    if cached_tokens and (is_cache_apart or cached_tokens > input_tokens):
        usage = replace(usage, input=input_tokens + cached_tokens)
    if is_reasoning_apart or reasoning_tokens > output_tokens:
        usage = replace(usage, output=output_tokens + reasoning_tokens)
    return usage


def total_usage(usages: Iterable[Usage | None]) -> Usage | None:
    """Add up the usages that are known. Returns None if none is."""
    known = [usage for usage in usages if usage]
    if not known:
        return None
    return make_usage(
        input=sum(usage.input or 0 for usage in known),
        output=sum(usage.output or 0 for usage in known),
        cache_read=sum(usage.cache_read for usage in known),
        cache_write=sum(usage.cache_write for usage in known),
    )


def first_truthy(values: jsonish.Json, *keys: str) -> Any:
    """Return the first value under these keys that is not empty, or None."""
    for key in keys:
        if values.get(key):
            return values[key]
    return None


def first_present(values: jsonish.Json, *keys: str) -> Any:
    """Return the value of the first of these keys that is present, even if it is empty, or else None."""
    for key in keys:
        if key in values:
            return values[key]
    return None


def join_known(separator: str, *names: str) -> str | None:
    """Join the names that are not empty. Returns None if all are."""
    return separator.join(name for name in names if name) or None
