"""This module works out which tools a request to Anthropic's Messages API offers."""

from typing import Any

from msgspec import Struct

from tracekit.core.jsonish import Json, as_dict, as_dicts, as_str
from tracekit.core.transcript import Tool
from tracekit.providers.drafts import make_tool

_POINTER_AND_KEYBOARD = (
    *("left_click", "right_click", "middle_click", "double_click", "triple_click", "left_click_drag"),
    *("left_mouse_down", "left_mouse_up", "mouse_move", "scroll", "type", "key", "hold_key"),
    *("wait", "screenshot", "zoom"),
)
_TOOLSET_MEMBERS = {
    "computer_toolset_20260801": (*_POINTER_AND_KEYBOARD, "cursor_position"),
    "browser_toolset_20260801": (
        *_POINTER_AND_KEYBOARD,
        *("navigate", "list_tabs", "new_tab", "switch_tab", "close_tab", "read_page", "get_page_text"),
        *("read_console", "read_network", "find", "form_input", "file_upload", "scroll_to", "hover"),
        "javascript_exec",
    ),
}
# The model calls these server tools by other names too. The later web tools filter what they find with code.
_SANDBOX = ("code_execution", "bash_code_execution", "text_editor_code_execution")
_USES_SANDBOX = {
    "code_execution_20250825",
    "code_execution_20260120",
    "code_execution_20260521",
    "web_fetch_20260209",
    "web_fetch_20260309",
    "web_fetch_20260318",
    "web_search_20260209",
    "web_search_20260318",
}


class Offer(Struct):
    """The tools that some definitions offer. A deferred tool counts, since the model can search for it."""

    tools: list[Tool] = []
    has_unlisted: bool = False


class ToolChange(Struct):
    """A change that a message makes to the request's tools."""

    added: Offer
    name: str = ""  # of a declared tool, which it offers or withdraws
    withdraws: bool = False


def read_tools(definitions: Any) -> list[Tool]:
    return read_offer(definitions).tools


def read_offer(definitions: Any) -> Offer:
    offer = Offer()
    entries = as_dicts(definitions)
    for entry in entries:
        kind = as_str(entry.get("type"))
        if kind in _TOOLSET_MEMBERS:
            offer.tools += [Tool(name) for name in _TOOLSET_MEMBERS[kind] if _is_enabled(entry, name)]
        elif kind == "mcp_toolset" and entry.get("tools"):
            offer.tools += [tool for tool in read_tools(entry["tools"]) if _is_enabled(entry, tool.name)]
        else:
            name = entry.get("name")
            offer.tools.append(make_tool(name or kind, entry.get("description"), entry.get("input_schema")))
            if not name:  # a toolset, whose members only the server knows
                offer.has_unlisted = True
    if any(as_str(entry.get("type")) in _USES_SANDBOX for entry in entries):
        names = {tool.name for tool in offer.tools}
        offer.tools += [Tool(name) for name in _SANDBOX if name not in names]
    return offer


def _is_enabled(toolset: Json, name: str) -> bool:
    enabled = as_dict(as_dict(toolset.get("configs")).get(name)).get("enabled")
    if enabled is None:
        enabled = as_dict(toolset.get("default_config")).get("enabled")
    return enabled is not False


def read_tool_changes(message: Any) -> list[ToolChange]:
    """Read the changes in one wire message. A compaction has those of the messages that it replaced."""
    changes = []
    for block in as_dicts(as_dict(message).get("content")):
        for item in [block, *as_dicts(block.get("tool_changes"))]:
            tool = as_dict(item.get("tool"))
            if item.get("type") == "tool_addition":
                added = read_offer(tool.get("definition"))
                if tool.get("type") not in ("tool_definition", "tool_reference"):
                    added.has_unlisted = True
                changes.append(ToolChange(added, as_str(tool.get("name"))))
            elif item.get("type") == "tool_removal":
                changes.append(ToolChange(Offer(), as_str(tool.get("name")), withdraws=True))
    return changes


def with_changes(offer: Offer, changes: list[ToolChange]) -> Offer:
    """Return what is on offer after some changes. A later definition of a name replaces an earlier one."""
    if not changes:
        return offer
    by_name = {tool.name: tool for tool in offer.tools}
    withdrawn: set[str] = set()
    for change in changes:
        if change.withdraws:
            withdrawn.add(change.name)
            continue
        withdrawn.discard(change.name)
        for tool in change.added.tools:
            by_name[tool.name] = tool
            withdrawn.discard(tool.name)
    has_unlisted = offer.has_unlisted or any(change.added.has_unlisted for change in changes)
    return Offer([tool for name, tool in by_name.items() if name not in withdrawn], has_unlisted)
