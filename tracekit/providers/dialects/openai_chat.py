"""This dialect reads OpenAI's Chat Completions API, with the quirks of the vendors that copy it."""

from typing import Any

from msgspec import Struct

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, as_count, as_dict, as_dicts, as_str
from tracekit.core.transcript import Call, Message, Part, Role, Tool, Usage
from tracekit.providers.dialect import Dialect, Request, RequestFields, Response
from tracekit.providers.drafts import (
    ROLES,
    MessageDraft,
    arguments_text,
    attachment,
    error_text,
    first_choice,
    join_assistant_items,
    make_tool,
)


def read_message(item: Any) -> list[Message]:
    """Read one wire message. It always gives one message, in a list as other dialects' readers do."""
    item = as_dict(item)
    role = ROLES.get(as_str(item.get("role")), "user")
    content = item.get("content")
    if isinstance(content, str) or content is None:
        message = Message(role, content or "")
    else:
        message = read_content(role, content).message()
    if role == "tool":
        message.call_id = jsonish.as_text(item.get("tool_call_id"))
        message.name = as_str(item.get("name"))
    elif role == "assistant":
        has_only_role_and_content = len(item) <= 2 and content is not None  # a shortcut for the commonest message
        if not has_only_role_and_content:
            message.calls = tuple([call for call in map(_read_call, _call_entries(item)) if call.name])
            message.parts += _parts_beside_content(item)
    return [message]


def read_content(role: Role, content: Any) -> MessageDraft:
    """Read a message's content, which is one block or a list of them. A block may be a bare string."""
    draft = MessageDraft(role)
    blocks = content if isinstance(content, list) else [content]
    for block in blocks:
        kind = as_str(as_dict(block).get("type"))
        if not kind:
            if block is not None:
                draft.add(jsonish.as_text(block))
        elif kind in ("text", "input_text", "output_text"):
            draft.add(as_str(block.get("text")))
        elif kind == "refusal":
            draft.add(Part("refusal", as_str(block.get("refusal"))))
        elif kind in ("thinking", "reasoning"):
            draft.add(Part("reasoning", _reasoning_in_block(block)))
        elif "image" in kind:
            draft.add(attachment("image", block))
        elif any(word in kind for word in ("file", "audio", "video", "document")):
            draft.add(attachment("file", block))
        elif role == "tool":  # a tool's own JSON may happen to have a `type`
            draft.add(jsonish.as_text(block))
        else:
            draft.add(attachment("other", block))
    return draft


def _reasoning_in_block(block: Json) -> str:
    reasoning = block.get("thinking") or block.get("summary") or block.get("text")
    if isinstance(reasoning, str):
        return reasoning
    return "".join(as_str(passage.get("text")) for passage in as_dicts(reasoning))


def read_tools(tools: Any) -> list[Tool]:
    """Read the offered tools, also in the flat form of the Responses API, where a provider's own has only a type."""
    offered = []
    for entry in as_dicts(tools):
        if entry.get("type") == "namespace":
            offered += read_tools(entry.get("tools"))
        else:
            function = _function_in(entry)
            name = function.get("name") or entry.get("type")
            offered.append(make_tool(name, function.get("description"), function.get("parameters")))
    return offered


def _function_in(entry: Json) -> Json:
    """Return the object that has the name of a tool or call: `function`, `custom`, or else the entry itself."""
    return as_dict(entry.get("function")) or as_dict(entry.get("custom")) or entry


def _call_entries(message: Json) -> list[Json]:
    """Return a message's tool calls, or else its one call in the older form."""
    return as_dicts(message.get("tool_calls")) or as_dicts(message.get("function_call"))


def _read_call(entry: Json) -> Call:
    function = _function_in(entry)
    given = function["arguments"] if "arguments" in function else custom_tool_arguments(function.get("input"))
    return Call(as_str(function.get("name")), arguments_text(given), jsonish.as_text(entry.get("id")))


def custom_tool_arguments(text: Any) -> Json | None:
    """Wrap the input of a custom tool, which takes text rather than JSON. Checks see it as the argument `input`."""
    return None if text is None else {"input": text}


def _parts_beside_content(message: Json) -> tuple[Part, ...]:
    """Read the parts that vendors put in a message's other fields."""
    parts = []
    reasoning = as_str(message.get("reasoning_content")) or as_str(message.get("reasoning"))
    if not reasoning and "reasoning_details" in message:
        details = as_dicts(message["reasoning_details"])
        reasoning = "".join(as_str(detail.get("text") or detail.get("summary")) for detail in details)
    if reasoning:
        parts.append(Part("reasoning", reasoning))
    refusal = as_str(message.get("refusal"))
    if refusal:
        parts.append(Part("refusal", refusal))
    if message.get("executed_tools"):
        parts += [Part("provider_tool", jsonish.dumps(executed)) for executed in as_dicts(message["executed_tools"])]
    if message.get("images"):
        parts += [attachment("image", image) for image in as_dicts(message["images"])]
    audio = as_dict(message.get("audio"))
    if audio.get("id"):
        parts.append(attachment("file", audio))
    return tuple(parts)


def read_request(fields: RequestFields, path: str) -> Request:
    tools = fields.read("tools" if "tools" in fields else "functions", read_tools)
    # Azure names the model in the path alone.
    model = as_str(fields.get("model")) or path.partition("/deployments/")[2].partition("/")[0]
    history = _join_split_responses(fields.read_each("messages", read_message))
    return Request(messages=history, tools=tools, model=model or None)


def _join_split_responses(messages: list[Message]) -> list[Message]:
    """Join each response that a client echoed as two messages: its text, and then its calls."""
    joined: list[Message] = []
    for message in messages:
        has_only_calls = message.calls and not message.text
        if has_only_calls and joined and not joined[-1].calls:
            previous = joined.pop()
            joined += join_assistant_items([previous, message])
        else:
            joined.append(message)
    return joined


def read_response(events: list[Json]) -> Response:
    response = Response()
    draft = MessageDraft("assistant")
    calls = _CallCollector()
    for event in events:
        response.model = as_str(event.get("model")) or response.model
        response.error = error_text(event) or response.error
        usage = read_usage(event.get("usage") or as_dict(event.get("x_groq")).get("usage"))
        if usage:
            has_both_counts = usage.input is not None and usage.output is not None
            if has_both_counts or response.usage is None:
                response.usage = usage

        choice = first_choice(event.get("choices"))
        if choice is None:
            continue
        # Perplexity sends both: an empty delta beside a whole message, or in a stream the text so far.
        is_whole = "message" in choice and ("delta" not in choice or len(events) == 1)
        whole_message = choice["message"] if is_whole else None
        addition = as_dict(whole_message or choice.get("delta"))
        _add_content(draft, addition)
        for entry in _call_entries(addition):
            calls.add(entry, is_whole)

        finish_reason = choice.get("finish_reason")
        # Azure's filter sends choices with neither a delta nor a message in mid-stream.
        if whole_message or finish_reason:
            response.finished = True
        response.error = error_text(choice) or response.error
        if finish_reason == "error" and not response.error:
            response.error = "the model stopped on an error"
    draft.add(*calls.finish())
    response.message = draft.message()
    return response


def _add_content(draft: MessageDraft, addition: Json) -> None:
    """Add the text and parts of a delta or a whole message. Streamed reasoning or a refusal grows as one part."""
    content = read_content("assistant", addition.get("content"))
    draft.gaps += content.gaps
    for item in (*_parts_beside_content(addition), *content.content):
        if isinstance(item, Part) and item.kind in ("reasoning", "refusal"):
            draft.add_fragment(item.kind, item.text)
        elif item != "":
            draft.add(item)


def read_usage(usage: Any) -> Usage | None:
    usage = as_dict(usage)
    if not usage:
        return None
    input_tokens = as_count(usage.get("prompt_tokens"))
    output_tokens = as_count(usage.get("completion_tokens"))
    if input_tokens is None and output_tokens is None:
        return None
    # Some vendors count reasoning in the total alone.
    total_tokens = as_count(usage.get("total_tokens"))
    if input_tokens is not None and total_tokens is not None:
        output_tokens = max(output_tokens or 0, total_tokens - input_tokens)
    details = as_dict(usage.get("prompt_tokens_details"))
    return Usage(
        input=input_tokens,
        output=output_tokens,
        cache_read=as_count(details.get("cached_tokens")) or as_count(usage.get("prompt_cache_hit_tokens")) or 0,
        cache_write=as_count(details.get("cache_write_tokens")) or 0,
    )


class _CallDraft(Struct):
    """A tool call whose deltas are still arriving."""

    is_custom: bool
    name: str = ""
    id: str = ""
    fragments: list[str] = []  # of its arguments

    def is_ended_by(self, name: str, call_id: str, has_arguments: bool) -> bool:
        """Return whether a delta with these fields begins another call.

        The index alone doesn't tell: some vendors leave it out, or give every call the same one.
        """
        if not name or not self.name:
            return False
        if name != self.name:
            return True
        if call_id and call_id == self.id:
            return False
        arguments_are_complete = jsonish.loads_or("".join(self.fragments)) is not None
        return arguments_are_complete and (bool(call_id) or has_arguments)

    def finish(self) -> Call:
        text = "".join(self.fragments)
        return Call(self.name, arguments_text(custom_tool_arguments(text) if self.is_custom else text), self.id)


class _CallCollector:
    """The tool calls of a response, which come whole or as deltas."""

    def __init__(self) -> None:
        self._calls: list[_CallDraft] = []
        self._by_index: dict[int | None, _CallDraft] = {}

    def add(self, entry: Json, is_whole: bool) -> None:
        function = _function_in(entry)
        index = as_count(entry.get("index"))
        call_id = as_str(entry.get("id"))
        name = as_str(function.get("name"))
        call = None if is_whole else self._in_progress(index)
        if call is None or call.is_ended_by(name, call_id, has_arguments=bool(function.get("arguments"))):
            call = _CallDraft(is_custom="custom" in entry and "arguments" not in function)
            self._calls.append(call)
        self._by_index[index] = call
        # A name may come again with every delta, so it is never joined.
        call.name = call.name or name
        call.id = call.id or call_id
        call.fragments.append(jsonish.as_text(function.get("arguments", function.get("input"))))

    def _in_progress(self, index: int | None) -> _CallDraft | None:
        """Return the call that a delta with this index would add to. The first with no index adds to the latest."""
        if index in self._by_index:
            return self._by_index[index]
        if index is None and self._calls:
            return self._calls[-1]
        return None

    def finish(self) -> list[Call]:
        return [call.finish() for call in self._calls if call.name]


def has_shape(fields: RequestFields, event: Json) -> bool:
    choices = as_dicts(event.get("choices"))
    return "messages" in fields and any("message" in choice or "delta" in choice for choice in choices)


DIALECT = Dialect(
    name="openai-chat",
    provider="openai",
    path_pattern=r"/chat/completions$",
    has_shape=has_shape,
    read_request=read_request,
    read_response=read_response,
)
