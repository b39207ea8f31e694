"""The readers for the messages and tools on one span, in whichever convention its instrumentation follows."""

from collections.abc import Iterator
from typing import Any

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, as_dict, as_dicts, as_str
from tracekit.core.transcript import Call, Message, Part, Role, Tool
from tracekit.importers import fields
from tracekit.importers.formats.otel.spans import Events, Span
from tracekit.providers.dialects import anthropic, gemini, openai_chat
from tracekit.providers.drafts import ROLES, MessageDraft, arguments_text, attachment, join_assistant_items, make_tool

_ROLES: dict[str, Role] = ROLES | {"model": "assistant", "ai": "assistant", "tool-call": "assistant"}
# The attribute names that the conventions have for each thing.
_INPUTS = ("gen_ai.input.messages", "llm.input_messages", "gen_ai.prompt", "ai.prompt.messages")
_OUTPUTS = ("gen_ai.output.messages", "llm.output_messages", "gen_ai.completion")
_TOOLS = ("gen_ai.tool.definitions", "llm.tools", "llm.request.functions", "ai.prompt.tools")
# Google's Agent Development Kit keeps Gemini's own JSON in these.
_ADK_REQUEST = "gcp.vertex.agent.llm_request"
_ADK_RESPONSE = "gcp.vertex.agent.llm_response"

# A content block has one of these words in its type or, as in Bedrock, one of these keys and no other.
_BLOCK_TYPE_WORDS = ("text", "tool", "image", "thinking", "reasoning")
_UNTYPED_BLOCK_KEYS = {"text", "toolUse", "toolResult"}
_MAX_KEY_DEPTH = 16


def read_input(span: Span) -> list[Message]:
    """Read the messages that a model call was sent."""
    attributes = _attributes_with_events(span)
    messages = _read_messages(_read_first_attribute(attributes, _INPUTS), default_role="user")
    system_prompt = read_attribute(attributes, "gen_ai.system_instructions")
    if not messages:
        for kind, body in _message_events(attributes, span.events):
            if kind != "choice":
                messages += _read_message(body, default_role=_ROLES.get(kind, "user"))
    if not messages:
        request = as_dict(read_attribute(attributes, _ADK_REQUEST))
        if request:
            for item in as_dicts(request.get("contents")):
                messages += gemini.read_message(item)
            system_prompt = as_dict(request.get("config")).get("system_instruction")
    if system_prompt and not any(message.role == "system" for message in messages):
        messages = _read_message({"parts": system_prompt}, default_role="system") + messages
    return join_assistant_items(messages)


def read_output(span: Span) -> Message | None:
    """Read the response to a model call, or return None if the span doesn't have it."""
    responses = [
        Message("assistant", message.text, calls=message.calls, parts=message.parts)
        for message in _read_output_messages(span)
        if message.role != "tool"
    ]
    return join_assistant_items(responses)[0] if responses else None


def _read_output_messages(span: Span) -> list[Message]:
    attributes = _attributes_with_events(span)
    messages = _read_messages(_read_first_attribute(attributes, _OUTPUTS), default_role="assistant")
    if not messages:
        choices = [body for kind, body in _message_events(attributes, span.events) if kind == "choice"]
        messages = _read_messages(choices[:1], default_role="assistant")
    if not messages:
        content = as_dict(read_attribute(attributes, _ADK_RESPONSE)).get("content")
        if content:
            messages = gemini.read_message(content)
    if not messages:
        response = as_dict(read_attribute(attributes, "ai.response"))
        if "text" in response or "toolCalls" in response:
            item = {"content": response.get("text"), "tool_calls": response.get("toolCalls")}
            messages = _read_message(item, default_role="assistant")
    return messages


def read_tools(attributes: Json) -> list[Tool]:
    """Read the tools that a model call was offered."""
    tools = []
    for entry in fields.as_list(_read_first_attribute(attributes, _TOOLS)):
        definition = as_dict(as_dict(entry).get("tool")).get("json_schema", entry)
        if isinstance(definition, str):
            definition = jsonish.loads_or(definition)
        definition = as_dict(definition)
        if definition.get("inputSchema"):
            tools.append(make_tool(definition.get("name"), definition.get("description"), definition["inputSchema"]))
        elif "input_schema" in definition:
            tools += anthropic.read_tools(definition)
        elif definition:
            tools += openai_chat.read_tools(definition)
    return tools


def result_text(result: Any) -> str:
    """Return the text of a tool's result, which may be a list of text blocks or any other value."""
    blocks = as_dicts(result) if isinstance(result, list) else []
    if blocks and all(isinstance(block.get("text"), str) for block in blocks):
        return "\n".join(block["text"] for block in blocks)
    return jsonish.as_text(result)


def read_attribute(attributes: Json, name: str) -> Any:
    """Read a structured attribute, which may be JSON text, or be flattened into keys such as `NAME.0.role`."""
    value = attributes.get(name)
    if isinstance(value, str):
        return jsonish.loads_or(value, value)
    if value is not None:
        return _unflatten(value)
    prefix = f"{name}."
    flattened = {key.removeprefix(prefix): item for key, item in attributes.items() if key.startswith(prefix)}
    return _unflatten(flattened) or None


def _read_first_attribute(attributes: Json, names: tuple[str, ...]) -> Any:
    for name in names:
        value = read_attribute(attributes, name)
        if value:
            return value
    return None


def _unflatten(value: Any) -> Any:
    """Turn dotted keys into nested objects, and numbered keys into lists."""
    if isinstance(value, list):
        return [_unflatten(item) if _has_dotted_keys(item) else item for item in value]
    if not isinstance(value, dict):
        return value
    tree: Json = {}
    for key, item in value.items():
        *parents, leaf = key.split(".", _MAX_KEY_DEPTH)
        node = tree
        for name in parents:
            node[name] = as_dict(node.get(name))
            node = node[name]
        node[leaf] = _unflatten(item) if isinstance(item, list) else item
    return _numbered_keys_to_lists(tree)


def _has_dotted_keys(value: Any) -> bool:
    return any("." in key for key in as_dict(value))


def _numbered_keys_to_lists(tree: Any) -> Any:
    if not isinstance(tree, dict):
        return tree
    numbers = [key for key in tree if key.isascii() and key.isdigit()]
    if numbers:
        numbers.sort(key=lambda digits: (len(digits), digits))
        return [_numbered_keys_to_lists(tree[key]) for key in numbers]
    # A call's arguments are the model's own, and may really have numbers as keys.
    return {key: item if key == "arguments" else _numbered_keys_to_lists(item) for key, item in tree.items()}


def _attributes_with_events(span: Span) -> Json:
    """Add the attributes of a span's events to its own.

    Content may be on an event, such as `gen_ai.client.inference.operation.details`.
    """
    attributes: Json = {}
    for _name, event_attributes in span.events:
        attributes |= {key: value for key, value in event_attributes.items() if "." in key}
    return attributes | span.attributes


def _message_events(attributes: Json, events: Events) -> Iterator[tuple[str, Json]]:
    """Yield the kind (a role, or "choice") and the body of each event that holds a message.

    The first conventions had an event for each message. Logfire gathers those in an attribute.
    """
    gathered = as_dicts(fields.as_list(attributes.get("events")))
    gathered_events = [(as_str(event.get("event.name")), event) for event in gathered]
    for name, body in events + gathered_events:
        if not (name.startswith("gen_ai.") and name.endswith((".message", ".choice"))):
            continue
        body = as_dict(jsonish.loads_or(as_str(body.get("gen_ai.event.content")))) or body
        encoded_message = as_dict(jsonish.loads_or(as_str(body.get("message"))))
        kind = name.split(".")[1]
        yield kind, encoded_message if "role" in encoded_message else body


def _read_messages(written: Any, default_role: Role) -> list[Message]:
    written = as_dict(written).get("messages") or written
    if isinstance(written, str):
        return [Message(default_role, written)]
    return [message for item in as_dicts(written) for message in _read_message(item, default_role)]


def _read_message(item: Json, default_role: Role) -> list[Message]:
    """Read one written message, which gives several if it carries tool results."""
    item = as_dict(item.get("message")) or item
    draft = MessageDraft(_ROLES.get(as_str(item.get("role")).lower(), default_role))
    for block in _content_blocks(item, draft.role):
        _add_block(draft, block)
    # Some instrumentations write a call both as a block and on its own.
    separate_calls = _read_separate_calls(item)
    if separate_calls:
        draft.content = [block for block in draft.content if not isinstance(block, Call)]
        draft.add(*separate_calls)
    messages = draft.messages()
    if draft.role == "tool" and not draft.results:
        messages[-1].call_id = jsonish.as_text(item.get("tool_call_id") or item.get("id"))
    return messages


def _content_blocks(item: Json, role: Role) -> list[Any]:
    content = fields.first_truthy(item, "parts", "contents", "content", "message")
    if role == "tool" and not ("parts" in item or "contents" in item or _are_blocks(fields.as_list(content))):
        content = jsonish.as_text(content)
    if isinstance(content, str) and content.startswith("["):
        parsed = fields.as_list(content)
        if _are_blocks(parsed):
            return parsed
    if isinstance(content, list):
        return content
    return [content] if content else []


def _are_blocks(values: list[Any]) -> bool:
    """Tell whether a JSON list is a message's content blocks, rather than just something that was said."""
    return bool(values) and all(_is_block(as_dict(value)) for value in values)


def _is_block(value: Json) -> bool:
    if any(word in as_str(value.get("type")) for word in _BLOCK_TYPE_WORDS):
        return True
    return len(value) == 1 and value.keys() <= _UNTYPED_BLOCK_KEYS


def _add_block(draft: MessageDraft, block: Any) -> None:
    if not isinstance(block, dict):
        draft.add(jsonish.as_text(block))
        return
    block = as_dict(block.get("message_content")) or block
    kind = as_str(block.get("type")).replace("-", "_")
    if kind in ("tool_call", "tool_use") or "toolUse" in block:
        draft.add(_read_call(as_dict(block.get("toolUse")) or block))
    elif kind in ("tool_call_response", "tool_result") or "toolResult" in block:
        draft.results.append(_read_result(as_dict(block.get("toolResult")) or block))
    elif kind in ("reasoning", "thinking"):
        draft.add(Part("reasoning", as_str(fields.first_truthy(block, "content", "text", "thinking"))))
    elif kind.endswith("text") or (not kind and "text" in block):
        draft.add(jsonish.as_text(block.get("text", block.get("content"))))
    else:
        draft.add(attachment("image" if "image" in kind else "other", block))


def _read_separate_calls(item: Json) -> list[Call]:
    """Read the calls that a message has beside its content."""
    entries = as_dicts(fields.as_list(item.get("tool_calls"))) or as_dicts(item.get("function_call"))
    if not entries and item.get("function_call_name"):
        entries = [{"name": item["function_call_name"], "arguments": item.get("function_call_arguments_json")}]
    calls = [_read_call(entry) for entry in entries]
    return [call for call in calls if call.name]


def _read_call(entry: Json) -> Call:
    entry = as_dict(entry.get("tool_call")) or entry
    function = as_dict(entry.get("function")) or entry
    return Call(
        name=as_str(function.get("name") or function.get("toolName")),
        arguments=arguments_text(fields.first_present(function, "arguments", "args", "input")),
        id=jsonish.as_text(entry.get("id") or entry.get("toolCallId") or entry.get("toolUseId")),
    )


def _read_result(block: Json) -> Message:
    result = fields.first_present(block, "response", "result", "output", "content")
    call_id = fields.first_truthy(block, "id", "tool_use_id", "toolCallId", "toolUseId")
    return Message("tool", result_text(result), call_id=jsonish.as_text(call_id))
