"""What a rollout's events and outputs say about tool calls: how each ended, and which ones a script made."""

import re
import shlex
from urllib.parse import unquote

from msgspec.structs import replace

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, as_dict, as_dicts, as_str
from tracekit.core.transcript import Call, Message
from tracekit.importers import fields
from tracekit.importers.formats import omissions
from tracekit.importers.formats.codex.lines import EXTENSION_TOOLS
from tracekit.providers.drafts import arguments_text, error_text
from tracekit.transcripts.acts.results import codex_ending

MISSING_SUB_AGENT = omissions.sub_agent_gap("a sub-agent's work is in a rollout of its own")

# The older events that end a call, each with the item that has taken its place.
_ITEM_TYPES = {
    "exec_command_end": "CommandExecution",
    "patch_apply_end": "FileChange",
    "mcp_tool_call_end": "McpToolCall",
    "dynamic_tool_call_response": "DynamicToolCall",
    "view_image_tool_call": "ImageView",
}
_OUTCOMES = {"completed": True, "failed": False, "declined": False}


def outcome_of(item: Json) -> tuple[bool | None, int | None]:
    """Return whether the call in an event succeeded, and its exit code."""
    code = fields.as_exit_code(item.get("exit_code"))
    if code is not None:
        return code == 0 and item.get("status") != "declined", code
    result = as_dict(item.get("result"))
    if item.get("error") or "Err" in result or as_dict(result.get("Ok", result)).get("isError"):
        return False, None
    if isinstance(item.get("success"), bool):
        return item["success"], None
    return _OUTCOMES.get(as_str(item.get("status")), True if "Ok" in result else None), None


def set_outcome_from_text(result: Message, tool: str) -> None:
    """Set how a call ended from the words with which Codex begins its output."""
    ending = codex_ending(result.text, tool)
    if ending and result.exit_code is None and (result.ok is None or ending.ok is False):
        result.ok = ending.ok
        result.exit_code = ending.exit_code


def read_call_event(event: Json) -> Call | None:
    """Read an event that ends a call of the model's as that call, with its result. Returns None for other events."""
    event_type = as_str(event.get("type"))
    item = as_dict(event.get("item")) if event_type == "item_completed" else event
    kind = _ITEM_TYPES.get(event_type) or as_str(item.get("type"))
    if item.get("source") in ("user_shell", "unified_exec_interaction"):
        return None
    call = _call_of_item(kind, item)
    if call:
        call.id = as_str(item.get("call_id") or item.get("id"))
        call.ok, call.exit_code = outcome_of(item)
        call.nested = True
    return call


def _call_of_item(kind: str, item: Json) -> Call | None:
    """Make the call that a script would have written to get this item."""
    if kind == "CommandExecution":
        command = item.get("command")
        words = [as_str(word) for word in command] if isinstance(command, list) else [as_str(command)]
        is_shell_script = len(words) == 3 and words[1] in ("-c", "-lc", "-Command")
        arguments = {"cmd": words[2] if is_shell_script else _command_line(words)}
        if item.get("cwd"):
            arguments["workdir"] = _path_in(as_str(item["cwd"]))
        return Call("exec_command", jsonish.dumps(arguments), result=as_str(item.get("aggregated_output")))
    if kind == "FileChange":
        changes = jsonish.dumps({"changes": item.get("changes")})
        return Call("apply_patch", changes, result=as_str(item.get("stdout") or item.get("stderr")), partial=True)
    if kind == "McpToolCall":
        invocation = as_dict(item.get("invocation")) or item
        name = f"mcp__{as_str(invocation.get('server'))}__{as_str(invocation.get('tool'))}"
        return Call(name, arguments_text(invocation.get("arguments")), result=_mcp_result(item))
    if kind == "DynamicToolCall":
        name = "__".join(filter(None, [as_str(item.get("namespace")), as_str(item.get("tool"))]))
        return Call(name, arguments_text(item.get("arguments")), result=_join_texts(item.get("content_items")))
    if kind == "ImageView":
        return Call("view_image", jsonish.dumps({"path": item.get("path")}))
    if kind == "Extension" and as_str(item.get("kind")) in EXTENSION_TOOLS:
        return Call(EXTENSION_TOOLS[item["kind"]], "{}", partial=True)
    return None


def _command_line(words: list[str]) -> str:
    return words[0] if len(words) == 1 else shlex.join(words)


def _path_in(place: str) -> str:
    """Read a folder, which newer versions write as a URL."""
    return unquote(place.removeprefix("file://")) if place.startswith("file://") else place


def _mcp_result(item: Json) -> str | None:
    result = as_dict(item.get("result"))
    error = error_text(item) or as_str(result.get("Err"))
    return error or _join_texts(as_dict(result.get("Ok", result)).get("content"))


def _join_texts(blocks: object) -> str | None:
    return None if blocks is None else "\n".join(as_str(block.get("text")) for block in as_dicts(blocks))


def merge_nested_calls(written: list[Call], reported: list[Call]) -> list[Call]:
    """Combine the calls that a script spells out with those that the events say it made.

    The events know about loops and computed arguments, but some tools have none, and nor has a call that was refused.
    """
    unreported = list(written)
    merged = []
    for call in reported:
        namesakes = [other for other in written if _script_name(other) == _script_name(call)]
        literal = next((other for other in namesakes if _is_among(other, unreported) and _fits(other, call)), None)
        if literal:
            merged.append(replace(call, name=literal.name, arguments=literal.arguments, partial=False))
            unreported = [other for other in unreported if other is not literal]
        else:
            merged.append(call)
            unreported = [other for other in unreported if not (other.partial and _is_among(other, namesakes))]
    return merged + unreported


def _script_name(call: Call) -> str:
    """Return a tool's name as a script spells it."""
    return "exec_command" if call.name in ("shell", "shell_command") else re.sub(r"\W", "_", call.name)


def _is_among(call: Call, calls: list[Call]) -> bool:
    return any(other is call for other in calls)


def _fits(written: Call, reported: Call) -> bool:
    """Tell whether an event may be that of a call with literal arguments."""
    if written.partial:
        return False
    arguments = as_dict(written.args)
    if reported.name == "exec_command":
        return bool(reported.args["cmd"] == arguments.get("cmd", arguments.get("command")))
    return reported.partial or reported.name == "view_image" or reported.args == written.args
