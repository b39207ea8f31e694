"""JSON as it is really written: with bare NaN, lone surrogates, or nested without end."""

import json
import re
from array import array
from itertools import accumulate
from typing import Any

import msgspec

Json = dict[str, Any]

MAX_NESTING = 200

_SURROGATE = re.compile("[\ud800-\udfff]")
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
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


def dumps(value: Any) -> str:
    return _encode(value).decode()


def canonical(value: Any) -> bytes:
    """The same bytes for the same value, whatever its key order and spacing were."""
    return _encode_sorted(value)


def as_text(value: Any) -> str:
    """A string as it is, nothing as "", and anything else as JSON."""
    return value if isinstance(value, str) else "" if value is None else dumps(value)


def too_deep(data: bytes) -> bool:
    """Whether JSON nests past the limit, found without parsing it."""
    if data.count(b"[") + data.count(b"{") <= MAX_NESTING:
        return False
    structure = data.replace(b"\\\\", b"").replace(b'\\"', b"").translate(_STEPS, _NOT_STRUCTURE)
    outside_strings = b"".join(structure.split(b'"')[::2])
    return max(accumulate(array("b", outside_strings)), default=0) > MAX_NESTING


def lookup(value: Any, path: str) -> Any:
    """The value at a dotted path, or LookupError. Keys may hold dots, and list indexes may be negative."""
    if isinstance(value, dict) and path in value:
        return value[path]
    parts = path.split(".")
    if isinstance(value, list) and re.fullmatch(r"-?[0-9]{1,9}", parts[0]):
        item = value[int(parts[0])]
        return lookup(item, ".".join(parts[1:])) if parts[1:] else item
    if isinstance(value, dict):
        for cut in range(1, len(parts)):
            if (key := ".".join(parts[:cut])) in value:
                return lookup(value[key], ".".join(parts[cut:]))
    raise LookupError(path)


def as_dict(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def as_dicts(value: Any) -> list[Json]:
    if isinstance(value, list):
        return [item for item in value if isinstance(item, dict)]
    return [value] if isinstance(value, dict) else []


def as_str(value: Any) -> str:
    return value if isinstance(value, str) else ""


def as_count(value: Any) -> int | None:
    if isinstance(value, str) and value.isascii() and value.isdigit() and len(value) < 16:
        return int(value)
    is_count = isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 1e15
    return int(value) if is_count else None


def add_counts(first: Any, *others: Any) -> int | None:
    """A sum that is unknown if its first term is."""
    known = as_count(first)
    return None if known is None else known + sum(as_count(other) or 0 for other in others)
