"""The messages on one span, in whichever convention its instrumentation follows."""

from collections.abc import Iterator
from typing import Any

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, as_dict, as_dicts, as_str
from tracekit.core.transcript import Call, Message, Part, Role, Tool
from tracekit.importers import fields
from tracekit.providers.dialects import anthropic, gemini, openai_chat
from tracekit.providers.drafts import ROLES, MessageDraft, arguments, attachment, join_assistant_items, tool

Events = list[tuple[str, Json]]

_ROLES: dict[str, Role] = ROLES | {"model": "assistant", "ai": "assistant", "tool-call": "assistant"}
_INPUTS = ("gen_ai.input.messages", "llm.input_messages", "gen_ai.prompt", "ai.prompt.messages")
_OUTPUTS = ("gen_ai.output.messages", "llm.output_messages", "gen_ai.completion")
_TOOLS = ("gen_ai.tool.definitions", "llm.tools", "llm.request.functions", "ai.prompt.tools")
_MAX_KEY_DEPTH = 16


def nested(attributes: Json, prefix: str) -> Any:
    """The value of an attribute, put together again if it was flattened into numbered keys."""
    if (whole := attributes.get(prefix)) is not None:
        return _lists(whole) if not isinstance(whole, str) else jsonish.loads_or(whole, whole)
    start = f"{prefix}."
    return _lists({key[len(start) :]: value for key, value in attributes.items() if key.startswith(start)}) or None


def _lists(value: Any) -> Any:
    if isinstance(value, list):
        return [_lists(item) if any("." in key for key in as_dict(item)) else item for item in value]
    if not isinstance(value, dict):
        return value
    tree: Json = {}
    for key, item in value.items():
        *path, last = key.split(".", _MAX_KEY_DEPTH)
        node = tree
        for name in path:
            node[name] = as_dict(node.get(name))
            node = node[name]
        node[last] = _lists(item) if isinstance(item, list) else item
    return _numbered(tree)


def _numbered(tree: Any) -> Any:
    if not isinstance(tree, dict):
        return tree
    if numbers := [key for key in tree if key.isascii() and key.isdigit()]:
        return [_numbered(tree[key]) for key in sorted(numbers, key=lambda key: (len(key), key))]
    return {key: item if key == "arguments" else _numbered(item) for key, item in tree.items()}


def _first(attributes: Json, names: tuple[str, ...]) -> Any:
    return next(filter(None, (nested(attributes, name) for name in names)), None)


def _read_call(entry: Json) -> Call:
    entry = as_dict(entry.get("tool_call")) or entry
    inner = as_dict(entry.get("function")) or entry
    written = next((inner[key] for key in ("arguments", "args", "input") if key in inner), None)
    name = jsonish.as_text(entry.get("id") or entry.get("toolCallId") or entry.get("toolUseId"))
    return Call(as_str(inner.get("name") or inner.get("toolName")), arguments(written), name)


def _add_part(draft: MessageDraft, part: Any) -> None:
    if not isinstance(part, dict):
        draft.texts.append(jsonish.as_text(part))
        return
    part = as_dict(part.get("message_content")) or part
    kind = as_str(part.get("type")).replace("-", "_")
    if kind in ("tool_call", "tool_use") or "toolUse" in part:
        draft.calls.append(_read_call(as_dict(part.get("toolUse")) or part))
    elif kind in ("tool_call_response", "tool_result") or "toolResult" in part:
        part = as_dict(part.get("toolResult")) or part
        result = next((part[key] for key in ("response", "result", "output", "content") if key in part), None)
        name = next(filter(None, map(part.get, ("id", "tool_use_id", "toolCallId", "toolUseId"))), None)
        draft.results.append(Message("tool", result_text(result), call_id=jsonish.as_text(name)))
    elif kind in ("reasoning", "thinking"):
        draft.parts.append(Part("reasoning", as_str(part.get("content") or part.get("text") or part.get("thinking"))))
    elif kind.endswith("text") or (not kind and "text" in part):
        draft.texts.append(jsonish.as_text(part.get("text", part.get("content"))))
    else:
        draft.parts.append(attachment("image" if "image" in kind else "other", part))


def result_text(result: Any) -> str:
    blocks = as_dicts(result) if isinstance(result, list) else []
    if blocks and all(isinstance(block.get("text"), str) for block in blocks):
        return "\n".join(block["text"] for block in blocks)
    return jsonish.as_text(result)


def _is_blocks(value: list[Any]) -> bool:
    """Text that is a JSON list may be a message's blocks, or just what somebody said."""
    kinds = ("text", "tool", "image", "thinking", "reasoning")
    return bool(value) and all(
        any(word in as_str(as_dict(one).get("type")) for word in kinds)
        or (len(as_dict(one)) == 1 and one.keys() <= {"text", "toolUse", "toolResult"})
        for one in value
    )


def _read_message(item: Json, role: Role) -> list[Message]:
    item = as_dict(item.get("message")) or item
    draft = MessageDraft(_ROLES.get(as_str(item.get("role")).lower(), role))
    content = next(filter(None, map(item.get, ("parts", "contents", "content", "message"))), None)
    if draft.role == "tool" and not ("parts" in item or "contents" in item or _is_blocks(fields.listed(content))):
        content = jsonish.as_text(content)
    if isinstance(content, str) and content.startswith("[") and _is_blocks(blocks := fields.listed(content)):
        content = blocks
    for part in content if isinstance(content, list) else [content] * bool(content):
        _add_part(draft, part)
    calls = as_dicts(fields.listed(item.get("tool_calls"))) or as_dicts(item.get("function_call"))
    if name := item.get("function_call_name"):
        calls = calls or [{"name": name, "arguments": item.get("function_call_arguments_json")}]
    # Some instrumentations write a call both as a block and on its own.
    draft.calls = [call for call in map(_read_call, calls) if call.name] or draft.calls
    messages = draft.messages()
    if draft.role == "tool" and not draft.results:
        messages[-1].call_id = jsonish.as_text(item.get("tool_call_id") or item.get("id"))
    return messages


def _read_all(written: Any, role: Role) -> list[Message]:
    written = as_dict(written).get("messages") or written
    if isinstance(written, str):
        return [Message(role, written)]
    return [message for item in as_dicts(written) for message in _read_message(item, role)]


def _with_events(attributes: Json, events: Events) -> Json:
    """Content may be on an event, such as `gen_ai.client.inference.operation.details`."""
    return {key: value for _, carried in events for key, value in carried.items() if "." in key} | attributes


def _message_events(attributes: Json, events: Events) -> Iterator[tuple[str, Json]]:
    """The first conventions had an event for each message, which Logfire gathers in an attribute."""
    gathered = [(as_str(one.get("event.name")), one) for one in as_dicts(fields.listed(attributes.get("events")))]
    for name, body in events + gathered:
        if name.startswith("gen_ai.") and name.endswith((".message", ".choice")):
            body = as_dict(jsonish.loads_or(as_str(body.get("gen_ai.event.content")))) or body
            whole = jsonish.loads_or(as_str(body.get("message")))
            yield name.split(".")[1], whole if isinstance(whole, dict) and "role" in whole else body


def _adk(attributes: Json, name: str) -> Json:
    """Google's Agent Development Kit keeps Gemini's own JSON."""
    return as_dict(nested(attributes, f"gcp.vertex.agent.llm_{name}"))


def read_input(attributes: Json, events: Events) -> list[Message]:
    attributes = _with_events(attributes, events)
    messages = _read_all(_first(attributes, _INPUTS), "user")
    system = nested(attributes, "gen_ai.system_instructions")
    if not messages:
        for kind, body in _message_events(attributes, events):
            messages += _read_message(body, _ROLES.get(kind, "user")) if kind != "choice" else []
    if not messages and (request := _adk(attributes, "request")):
        messages = [message for item in as_dicts(request.get("contents")) for message in gemini.read_message(item)]
        system = as_dict(request.get("config")).get("system_instruction")
    if system and not any(message.role == "system" for message in messages):
        messages = _read_message({"parts": system}, "system") + messages
    return join_assistant_items(messages)


def read_output(attributes: Json, events: Events) -> Message | None:
    attributes = _with_events(attributes, events)
    messages = _read_all(_first(attributes, _OUTPUTS), "assistant")
    if not messages:
        choices = [body for kind, body in _message_events(attributes, events) if kind == "choice"]
        messages = _read_all(choices[:1], "assistant")
    if not messages and (content := _adk(attributes, "response").get("content")):
        messages = gemini.read_message(content)
    if not messages and (response := as_dict(nested(attributes, "ai.response"))).keys() & {"text", "toolCalls"}:
        messages = _read_message(
            {"content": response.get("text"), "tool_calls": response.get("toolCalls")}, "assistant"
        )
    said = [Message("assistant", one.text, 0, one.calls, parts=one.parts) for one in messages if one.role != "tool"]
    return join_assistant_items(said)[0] if said else None


def read_tools(attributes: Json) -> list[Tool]:
    tools = []
    for entry in fields.listed(_first(attributes, _TOOLS)):
        entry = as_dict(as_dict(entry).get("tool")).get("json_schema", entry)
        entry = as_dict(jsonish.loads_or(entry) if isinstance(entry, str) else entry)
        if schema := entry.get("inputSchema"):
            tools.append(tool(entry.get("name"), entry.get("description"), schema))
        elif entry:
            tools += (anthropic if "input_schema" in entry else openai_chat).read_tools(entry)
    return tools
