"""Writing values as YAML that a grader reads back as the same values, whatever their text holds."""

import json
from typing import Any

from tracekit.checks.values import AmbiguousScalar, written
from tracekit.core.lazy_regex import lazy_regex
from tracekit.core.text import printable

_WIDTH = 110
_NEEDS_NO_QUOTES = lazy_regex(r"[^\W\d][\w.*/-]*(?: [\w.*/-]+)*|\$\w+")
# Unquoted, these are values here, or else to editors that follow YAML 1.1.
_KEYWORDS = ("true", "false", "null", "yes", "no", "on", "off")
# YAML forbids these, or takes them for line breaks.
_UNSAFE_CHARACTER = lazy_regex("[\u2028\u2029\ufeff\ufffe\uffff]")


def as_yaml(value: Any) -> str:
    """Write a value on one line."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{as_yaml(key)}: {as_yaml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(as_yaml, value)) + "]"
    if not isinstance(value, str) or isinstance(value, AmbiguousScalar):
        return written(value)
    if not value.isprintable():
        return as_json(value)
    if _NEEDS_NO_QUOTES.fullmatch(value) and value.lower() not in _KEYWORDS:
        return value
    return single_quoted(value)


def as_json_line(value: Any) -> str:
    """Write a value on one line, for a grader file that is JSON. A number keeps its spelling."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{as_json(key)}: {as_json_line(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(as_json_line, value)) + "]"
    return as_json(value) if isinstance(value, str) and not isinstance(value, AmbiguousScalar) else as_yaml(value)


def single_quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def as_json(value: Any) -> str:
    """Write a value as JSON, which is YAML once a few more characters are escaped."""
    return _escaped(json.dumps(value, ensure_ascii=False))


def mapping_lines(mapping: dict[str, Any], indent: int) -> list[str]:
    """Write a mapping with a line for each key. A value that is too long for its line gets lines of its own."""
    lines = []
    for key, value in mapping.items():
        start = f"{' ' * indent}{as_yaml(key)}:"
        line = f"{start} {as_yaml(value)}"
        if len(line) <= _WIDTH or not value or not isinstance(value, dict | list):
            lines.append(line)
        elif isinstance(value, dict):
            lines += [start, *mapping_lines(value, indent + 2)]
        else:
            lines.append(start)
            for item in value:
                lines += _item_lines(item, indent + 2)
    return lines


def mapping_item_lines(mapping: dict[str, Any], indent: int) -> list[str]:
    """Write a mapping as an item of a list, with a line for each key."""
    first, *rest = mapping_lines(mapping, indent + 2)
    return [f"{' ' * indent}- {first.lstrip()}", *rest]


def comment(text: str) -> str:
    """Write text as a comment that stays on one line."""
    return "# " + _escaped(text).replace("\n", "\\n")


def _item_lines(item: Any, indent: int) -> list[str]:
    line = f"{' ' * indent}- {as_yaml(item)}"
    if len(line) > _WIDTH and isinstance(item, dict):
        return mapping_item_lines(item, indent)
    return [line]


def _escaped(text: str) -> str:
    return _UNSAFE_CHARACTER.sub(lambda match: f"\\u{ord(match[0]):04x}", printable(text))
