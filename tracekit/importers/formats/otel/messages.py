"""The readers for the messages and tools on one span, in whichever convention its instrumentation follows."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from tracekit.core import jsonish
from tracekit.core.gaps import Gap, unknown_content
from tracekit.core.jsonish import Json, as_count, as_dict, as_dicts, as_str
from tracekit.core.transcript import Message, Role, Tool
from tracekit.importers import fields
from tracekit.importers.formats.otel.parts import SPAN_ROLES, read_message
from tracekit.importers.formats.otel.spans import Events, Span
from tracekit.providers.dialects import anthropic, gemini, openai_chat
from tracekit.providers.drafts import join_assistant_items, make_tool

# The attribute names that the conventions have for each thing.
_INPUTS = ("gen_ai.input.messages", "llm.input_messages", "gen_ai.prompt", "ai.prompt.messages")
_OUTPUTS = ("gen_ai.output.messages", "llm.output_messages", "gen_ai.completion")
_TOOLS = ("gen_ai.tool.definitions", "llm.tools", "llm.request.functions", "ai.prompt.tools")
# Google's Agent Development Kit keeps Gemini's own JSON in these.
_ADK_REQUEST = "gcp.vertex.agent.llm_request"
_ADK_RESPONSE = "gcp.vertex.agent.llm_response"

_STOP_REASONS = (
    "gen_ai.response.finish_reasons",
    "gen_ai.response.finish_reason",
    "llm.finish_reason",
    "llm.response.finish_reason",
    "ai.response.finishReason",
)
_MESSAGE_EVENTS = {
    "gen_ai.system.message",
    "gen_ai.developer.message",
    "gen_ai.user.message",
    "gen_ai.assistant.message",
    "gen_ai.tool.message",
    "gen_ai.choice",
}
_EVENTS = _MESSAGE_EVENTS | {
    "gen_ai.client.inference.operation.details",
    "gen_ai.client.operation.exception",
    "gen_ai.content.prompt",
    "gen_ai.content.completion",
    "gen_ai.content.completion.chunk",
    "gen_ai.evaluation.result",
}
_JSON_STARTS = ("[{", '{"', "[\n", "{\n")
_MAX_KEY_DEPTH = 16


def read_input(span: Span) -> list[Message]:
    """Read the messages that a model call was sent."""
    attributes = _attributes_with_events(span)
    messages = _read_messages(_read_first_attribute(attributes, _INPUTS), default_role="user")
    system_prompt = read_attribute(attributes, "gen_ai.system_instructions")
    if not messages:
        for kind, body in _message_events(attributes, span.events):
            if kind != "choice":
                messages += read_message(body, default_role=SPAN_ROLES.get(kind, "user"))
    if not messages:
        request = as_dict(read_attribute(attributes, _ADK_REQUEST))
        if request:
            for item in as_dicts(request.get("contents")):
                messages += gemini.read_message(item)
            system_prompt = as_dict(request.get("config")).get("system_instruction")
    if system_prompt and not any(message.role == "system" for message in messages):
        messages = read_message({"parts": system_prompt}, default_role="system") + messages
    return join_assistant_items(messages)


def read_output(span: Span) -> Message | None:
    """Read the response to a model call, or return None if the span doesn't have it."""
    responses = [
        replace(message, role="assistant") for message in _read_output_messages(span) if message.role != "tool"
    ]
    if not responses:
        return None
    if (as_count(span.get("gen_ai.request.choice.count")) or 0) > 1:
        gap = Gap("unknown-choice", "a response has several answers, and the first is taken to be the one used")
        return replace(responses[0], gaps=(*responses[0].gaps, gap))
    return join_assistant_items(responses)[0]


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
        if response.keys() & {"text", "object", "toolCalls"}:
            item = {"content": response.get("text") or response.get("object"), "tool_calls": response.get("toolCalls")}
            messages = read_message(item, default_role="assistant")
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


def read_stop_reason(span: Span) -> str | None:
    """Read why a response stopped. The message's own reason comes first, since it is that of the right choice."""
    attributes = _attributes_with_events(span)
    items = as_dicts(_read_first_attribute(attributes, _OUTPUTS))
    items += [body for kind, body in _message_events(attributes, span.events) if kind == "choice"]
    reasons = [item.get("finish_reason") for item in items]
    for name in _STOP_REASONS:
        reasons += fields.as_items(read_attribute(attributes, name))
    reasons.append(as_dict(read_attribute(attributes, _ADK_RESPONSE)).get("finish_reason"))
    # OpenInference keeps the provider's whole response.
    response = as_dict(read_attribute(attributes, "output.value"))
    reasons += [choice.get("finish_reason") for choice in as_dicts(response.get("choices"))]
    reasons += [response.get("stop_reason"), as_dict(response.get("incomplete_details")).get("reason")]
    return next((reason for reason in reasons if as_str(reason)), None)


def forces_call(attributes: Json) -> bool:
    """Tell whether a model call's `tool_choice` made it call a tool."""
    choice = as_dict(read_attribute(attributes, "llm.invocation_parameters")).get("tool_choice")
    choice = choice or read_attribute(attributes, "ai.prompt.toolChoice")
    return as_dict(choice).get("type", choice) in ("required", "any", "function", "tool")


def gaps_of_events(span: Span) -> list[Gap]:
    """Return a gap for each GenAI event on a span that isn't known. Other events are the application's own logs."""
    names = [name for name, _ in span.events]
    names += [as_str(event.get("event.name")) for event in as_dicts(fields.as_list(span.attributes.get("events")))]
    return [unknown_content("event", name) for name in names if name.startswith("gen_ai.") and name not in _EVENTS]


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
        if name not in _MESSAGE_EVENTS:
            continue
        body = as_dict(jsonish.loads_or(as_str(body.get("gen_ai.event.content")))) or body
        encoded_message = as_dict(jsonish.loads_or(as_str(body.get("message"))))
        kind = name.split(".")[1]
        if "role" in encoded_message:
            body = encoded_message | {"finish_reason": body.get("finish_reason")}
        yield kind, body


def _read_messages(written: Any, default_role: Role) -> list[Message]:
    written = as_dict(written).get("messages") or written
    if isinstance(written, str) and written.lstrip().startswith(_JSON_STARTS):
        gap = Gap("unreadable", "the messages on a span are not JSON, as if they were cut at a length limit")
        return [Message(default_role, gaps=(gap,))]
    messages = []
    for item in fields.as_items(written):
        messages += read_message(item if isinstance(item, dict) else {"content": item}, default_role)
    return messages
