"""This module replaces text in the system prompt and the tool descriptions of a request's body, in any dialect."""

from typing import Any

from tracekit.core.jsonish import Json, as_dict

_SYSTEM_FIELDS = ("system", "instructions", "systemInstruction", "system_instruction")
_TOOL_FIELDS = ("tools", "functions", "toolConfig")
_HISTORY_FIELDS = ("messages", "input")
_TEXT_KEYS = ("text", "content", *_SYSTEM_FIELDS)


def replace_in_body(body: Json, old: str, new: str) -> tuple[Json, int]:
    """Return an edited copy of a body, and how often the text was found."""
    count = 0

    def edit(value: Any, key: str, text_keys: tuple[str, ...]) -> Any:
        nonlocal count
        if isinstance(value, dict):
            return {name: edit(item, name, text_keys) for name, item in value.items()}
        if isinstance(value, list):
            return [edit(item, key, text_keys) for item in value]
        if isinstance(value, str) and key in text_keys:
            count += value.count(old)
            return value.replace(old, new)
        return value

    def edit_item(item: Any) -> Any:
        if "tools" in as_dict(item):  # the Responses API can declare tools in the history
            return edit(item, "", ("description",))
        if as_dict(item).get("role") in ("system", "developer"):
            return edit(item, "", _TEXT_KEYS)
        return item

    edited = dict(body)
    for name, value in body.items():
        if name in _SYSTEM_FIELDS:
            edited[name] = edit(value, name, _TEXT_KEYS)
        elif name in _TOOL_FIELDS:
            edited[name] = edit(value, name, ("description",))
        elif name in _HISTORY_FIELDS and isinstance(value, list):
            edited[name] = [edit_item(item) for item in value]
    return edited, count
