"""Reading JSON as it is really written: with bare NaN, lone surrogates, endless nesting and unexpected types."""

import json
import re
from array import array
from itertools import accumulate
from typing import Any

import msgspec

from tracekit.core.lazy_regex import lazy_regex

Json = dict[str, Any]

MAX_NESTING = 200

_SURROGATE = lazy_regex("[\ud800-\udfff]")
# Turns each opening bracket into the signed byte 1, and each closing one into -1.
_DEPTH_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[{]}"'))
_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder().encode
_encode_sorted = msgspec.json.Encoder(order="sorted").encode


def loads(data: bytes | str) -> Any:
    """Parse JSON, or raise ValueError. NaN and infinities become None, and lone surrogates U+FFFD."""
    try:
        try:
            return _decode(data)
        except (msgspec.DecodeError, UnicodeError):
            text = data if isinstance(data, str) else data.decode("utf-8-sig", "replace")
            value = json.loads(text, strict=False, parse_constant=lambda _: None)
            return json.loads(_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))
    except RecursionError:
        raise ValueError("nested too deeply") from None


def loads_or(data: bytes | str, default: Any = None) -> Any:
    try:
        return loads(data)
    except ValueError:
        return default


def is_standard(text: str) -> bool:
    """Say whether a text is JSON by the standard, so that `loads` loses nothing of it."""
    try:
        _decode(text)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return False
    return True


def dumps(value: Any) -> str:
    return _encode(value).decode()


def canonical(value: Any) -> bytes:
    """Encode a value so that its key order and spacing make no difference."""
    return _encode_sorted(value)


def as_text(value: Any) -> str:
    """Return a string as it is, None as "", and anything else as JSON."""
    if isinstance(value, str):
        return value
    return "" if value is None else dumps(value)


def one_or_many(value: Any) -> list[Any]:
    """Return the items of a value that may be a list, or one item written alone."""
    return value if isinstance(value, list) else [value]


def is_number(value: Any) -> bool:
    """Say whether a value is a number in JSON's sense. Python counts True and False as integers, and JSON doesn't."""
    return isinstance(value, int | float) and not isinstance(value, bool)


def too_deep(data: bytes) -> bool:
    """Return whether JSON nests past the limit, without parsing it."""
    if data.count(b"[") + data.count(b"{") <= MAX_NESTING:
        return False
    structure = data.replace(b"\\\\", b"").replace(b'\\"', b"").translate(_DEPTH_STEPS, _NOT_STRUCTURE)
    outside_strings = b"".join(structure.split(b'"')[::2])
    return max(accumulate(array("b", outside_strings)), default=0) > MAX_NESTING


def lookup(value: Any, path: str) -> Any:
    """Return the value at a dotted path, or raise LookupError. Keys may hold dots, and indexes may be negative."""
    if isinstance(value, dict) and path in value:
        return value[path]
    names = path.split(".")
    if isinstance(value, list) and re.fullmatch(r"-?[0-9]{1,9}", names[0]):
        item = value[int(names[0])]
        return item if len(names) == 1 else lookup(item, ".".join(names[1:]))
    if isinstance(value, dict):
        for length in range(1, len(names)):
            key = ".".join(names[:length])
            if key in value:
                return lookup(value[key], ".".join(names[length:]))
    raise LookupError(path)


# Gateways, old SDKs and logs put nulls and odd types anywhere, so these give an empty value for a wrong type.


def as_dict(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def as_dicts(value: Any) -> list[Json]:
    """Return the objects in a list. One object alone counts as a list of it."""
    if isinstance(value, list):
        return [item for item in value if isinstance(item, dict)]
    return [value] if isinstance(value, dict) else []


def as_str(value: Any) -> str:
    return value if isinstance(value, str) else ""


def as_count(value: Any) -> int | None:
    """Read a count of at most 15 digits, which may be written as text. Returns None for anything else."""
    if isinstance(value, str) and value.isascii() and value.isdigit() and len(value) < 16:
        return int(value)
    return int(value) if is_number(value) and 0 <= value < 1e15 else None


def add_counts(first: Any, *others: Any) -> int | None:
    """Add token counts. Returns None if the first is not a count; any other that isn't counts as 0."""
    first_count = as_count(first)
    if first_count is None:
        return None
    return first_count + sum(as_count(other) or 0 for other in others)
