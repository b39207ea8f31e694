"""This module reads the tools that a request to one of OpenAI's APIs offers."""

from collections.abc import Container
from typing import Any

from tracekit.core.jsonish import Json, as_dict, as_dicts, as_str
from tracekit.core.transcript import Tool
from tracekit.providers.dialects.openai_chat_calls import function_in
from tracekit.providers.drafts import make_tool

# The provider's own tools have a type and no name. Each is listed under the names of the calls that it leads to.
_CALL_NAMES = {
    "apply_patch": ("apply_patch",),
    "clock": ("clock",),
    "code_interpreter": ("code_interpreter",),
    "computer": ("computer",),
    "computer_use_preview": ("computer",),
    "file_search": ("file_search",),
    "image_generation": ("image_generation",),
    "local_shell": ("local_shell",),
    "programmatic_tool_calling": ("program",),
    "shell": ("shell",),
    "tool_search": ("tool_search",),
    "video_read": ("video_read", "video_metadata"),
    "web_search": ("web_search",),
    "web_search_2025_08_26": ("web_search",),
    "web_search_preview": ("web_search",),
    "web_search_preview_2025_03_11": ("web_search",),
}


def read_tools(tools: Any) -> list[Tool]:
    """Read the offered tools, also in the flat form of the Responses API."""
    offered = []
    for entry in as_dicts(tools):
        kind = as_str(entry.get("type"))
        function = function_in(entry)
        if kind == "namespace":
            offered += read_tools(entry.get("tools"))
        elif kind == "mcp":
            offered += [Tool(name) for name in _allowed_names(entry)]
        else:
            names = (function["name"],) if function.get("name") else _CALL_NAMES.get(kind, (kind,))
            parameters = function.get("parameters", function.get("input_schema"))
            offered += [make_tool(name, function.get("description"), parameters) for name in names]
    return offered


def _allowed_names(server: Json) -> list[str]:
    """Return the tools to which a request limits an MCP server, or none if it doesn't name them."""
    allowed = server.get("allowed_tools")
    names = allowed.get("tool_names") if isinstance(allowed, dict) else allowed
    return [name for name in names if isinstance(name, str)] if isinstance(names, list) else []


def has_unlisted_tools(tools: Any, listed_servers: Container[str] = ()) -> bool:
    """Return whether these tools stand for more than `read_tools` lists, as an MCP server or an unknown type may."""
    for entry in as_dicts(tools):
        kind = as_str(entry.get("type"))
        if kind == "namespace":
            is_listed = not has_unlisted_tools(entry.get("tools"), listed_servers)
        elif kind == "mcp":
            is_listed = bool(_allowed_names(entry)) or as_str(entry.get("server_label")) in listed_servers
        else:
            is_listed = kind in _CALL_NAMES or bool(function_in(entry).get("name"))
        if not is_listed:
            return True
    return False


def forces_call(tool_choice: Any) -> bool:
    """Return whether a request's `tool_choice` makes the model call a tool."""
    if not isinstance(tool_choice, dict):
        return tool_choice in ("required", "any")  # Mistral says "any"
    if tool_choice.get("type") == "allowed_tools":
        return (as_dict(tool_choice.get("allowed_tools")) or tool_choice).get("mode") == "required"
    return bool(tool_choice) and tool_choice.get("type") not in ("auto", "none")
