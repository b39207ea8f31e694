"""Reading JSON that others wrote.

Gateways, old SDKs and logs put nulls and odd types anywhere, so these give an empty value for anything of another type.
"""

from typing import Any

from tracekit.model.jsonish import Json


def obj(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def objs(value: Any) -> list[Json]:
    if isinstance(value, list):
        return [item for item in value if isinstance(item, dict)]
    return [value] if isinstance(value, dict) else []


def string(value: Any) -> str:
    return value if isinstance(value, str) else ""


def count(value: Any) -> int | None:
    if isinstance(value, str) and value.isascii() and value.isdigit() and len(value) < 16:
        return int(value)
    is_count = isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 1e15
    return int(value) if is_count else None


def total(first: Any, *others: Any) -> int | None:
    """A sum that is unknown if its first term is."""
    known = count(first)
    return None if known is None else known + sum(count(other) or 0 for other in others)
