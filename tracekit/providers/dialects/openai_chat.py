"""OpenAI chat completions, with the quirks of the vendors that copy it."""

from typing import Any

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, as_count, as_dict, as_dicts, as_str
from tracekit.core.transcript import Call, Message, Part, Role, Tool, Usage
from tracekit.providers.dialect import Dialect, Fields, Request, Response
from tracekit.providers.drafts import ROLES, MessageDraft, arguments, attachment, error_text, join_assistant_items, tool


def read_message(item: Any) -> list[Message]:
    item = as_dict(item)
    role, content = ROLES.get(as_str(item.get("role")), "user"), item.get("content")
    if isinstance(content, str) or content is None:
        message = Message(role, content or "")
    else:
        message = read_content(role, content).message()
    if role == "tool":
        message.call_id, message.name = jsonish.as_text(item.get("tool_call_id")), as_str(item.get("name"))
    elif role == "assistant" and (len(item) > 2 or content is None):
        calls = as_dicts(item.get("tool_calls")) or as_dicts(item.get("function_call"))
        message.calls = tuple([call for call in map(_read_call, calls) if call.name])
        message.parts += _side_parts(item)
    return [message]


def read_content(role: Role, content: Any) -> MessageDraft:
    draft = MessageDraft(role)
    for block in content if isinstance(content, list) else [content]:
        kind = as_str(as_dict(block).get("type"))
        if kind in ("text", "input_text", "output_text"):
            draft.texts.append(as_str(block.get("text")))
        elif kind == "refusal":
            draft.parts.append(Part("refusal", as_str(block.get("refusal"))))
        elif kind in ("thinking", "reasoning"):
            inner = block.get("thinking") or block.get("summary") or block.get("text") or ""
            texts = [as_str(one.get("text")) for one in as_dicts(inner)]
            draft.parts.append(Part("reasoning", as_str(inner) or "".join(texts)))
        elif "image" in kind:
            draft.parts.append(attachment("image", block))
        elif any(word in kind for word in ("file", "audio", "video", "document")):
            draft.parts.append(attachment("file", block))
        elif kind and role != "tool":
            draft.parts.append(attachment("other", block))
        elif block is not None:
            draft.texts.append(jsonish.as_text(block))
    return draft


def read_tools(tools: Any) -> list[Tool]:
    """Also reads the flat form of the Responses API, where a provider's own tool has only a type."""
    found = []
    for entry in as_dicts(tools):
        inner = as_dict(entry.get("function")) or as_dict(entry.get("custom")) or entry
        if entry.get("type") == "namespace":
            found += read_tools(entry.get("tools"))
        else:
            name = inner.get("name") or entry.get("type")
            found.append(tool(name, inner.get("description"), inner.get("parameters")))
    return found


def _read_call(entry: Json) -> Call:
    inner = as_dict(entry.get("function")) or as_dict(entry.get("custom")) or entry
    written = inner["arguments"] if "arguments" in inner else free_text(inner.get("input"))
    return Call(as_str(inner.get("name")), arguments(written), jsonish.as_text(entry.get("id")))


def free_text(written: Any) -> Json | None:
    """A custom tool takes text rather than JSON, which checks see as its argument `input`."""
    return None if written is None else {"input": written}


def _side_parts(message: Json) -> tuple[Part, ...]:
    parts: tuple[Part, ...] = ()
    details = [as_str(one.get("text") or one.get("summary")) for one in as_dicts(message.get("reasoning_details"))]
    if reasoning := as_str(message.get("reasoning_content")) or as_str(message.get("reasoning")) or "".join(details):
        parts += (Part("reasoning", reasoning),)
    if refusal := as_str(message.get("refusal")):
        parts += (Part("refusal", refusal),)
    if executed := message.get("executed_tools"):
        parts += tuple(Part("provider_tool", jsonish.dumps(one)) for one in as_dicts(executed))
    if images := message.get("images"):
        parts += tuple(attachment("image", one) for one in as_dicts(images))
    if (audio := as_dict(message.get("audio"))).get("id"):
        parts += (attachment("file", audio),)
    return parts


def read_request(fields: Fields, path: str) -> Request:
    tools = fields.read("tools" if "tools" in fields else "functions", read_tools)
    # Azure names the model in the path alone.
    model = as_str(fields.get("model")) or path.partition("/deployments/")[2].partition("/")[0]
    history: list[Message] = []
    for message in fields.history("messages", read_message):
        # Some clients echo one response as two messages: its text, and then its calls.
        is_second_half = history and message.calls and not (message.text or history[-1].calls)
        history += join_assistant_items([history.pop(), message]) if is_second_half else [message]
    return Request(history, tools, model or None)


def read_response(events: list[Json]) -> Response:
    response, draft, calls = Response(), MessageDraft("assistant"), _CallDeltas()
    for event in events:
        response.model = as_str(event.get("model")) or response.model
        response.error = error_text(event) or response.error
        usage = read_usage(event.get("usage") or as_dict(event.get("x_groq")).get("usage"))
        if usage and (response.usage is None or None not in (usage.input, usage.output)):
            response.usage = usage
        for choice in [one for one in as_dicts(event.get("choices")) if not as_count(one.get("index"))][:1]:
            # Perplexity sends both: an empty delta beside a whole message, or in a stream the text so far.
            is_whole = "message" in choice and ("delta" not in choice or len(events) == 1)
            piece = as_dict((is_whole and choice.get("message")) or choice.get("delta"))
            content = read_content("assistant", piece.get("content"))
            draft.texts += content.texts
            _extend(draft.parts, (*content.parts, *_side_parts(piece)))
            for entry in as_dicts(piece.get("tool_calls")) or as_dicts(piece.get("function_call")):
                calls.add(entry, is_whole)
            # Azure's filter sends choices with neither a delta nor a message in mid-stream.
            response.finished |= bool((is_whole and choice.get("message")) or choice.get("finish_reason"))
            if choice.get("finish_reason") == "error" or error_text(choice):
                response.error = error_text(choice) or response.error or "the model stopped on an error"
    draft.calls = calls.finish()
    response.message = draft.message()
    return response


def read_usage(usage: Any) -> Usage | None:
    usage = as_dict(usage)
    prompt, completion = as_count(usage.get("prompt_tokens")), as_count(usage.get("completion_tokens"))
    if prompt is None and completion is None:
        return None
    # Some vendors count reasoning in the total alone.
    if prompt is not None and (both := as_count(usage.get("total_tokens"))) is not None:
        completion = max(completion or 0, both - prompt)
    details = as_dict(usage.get("prompt_tokens_details"))
    cached = as_count(details.get("cached_tokens")) or as_count(usage.get("prompt_cache_hit_tokens"))
    return Usage(prompt, completion, cached or 0, as_count(details.get("cache_write_tokens")) or 0)


def _extend(parts: list[Part], more: tuple[Part, ...]) -> None:
    for part in more:
        if parts and part.kind == parts[-1].kind and part.kind in ("reasoning", "refusal"):
            parts[-1].text += part.text
        else:
            parts.append(part)


class _CallDeltas:
    def __init__(self) -> None:
        self._calls: list[tuple[Call, list[str], bool]] = []
        self._by_index: dict[int | None, int] = {}

    def add(self, entry: Json, is_whole: bool) -> None:
        inner = as_dict(entry.get("function")) or as_dict(entry.get("custom")) or entry
        index, call_id, name = as_count(entry.get("index")), as_str(entry.get("id")), as_str(inner.get("name"))
        position = self._by_index.get(index, len(self._calls) - 1 if index is None else -1)
        if is_whole or position < 0 or self._begins_another(position, call_id, name, inner):
            position = len(self._calls)
            self._calls.append((Call("", ""), [], "arguments" not in inner and "custom" in entry))
        self._by_index[index] = position
        call, written, _ = self._calls[position]
        # A name may come again with every delta, so it is never joined.
        call.id, call.name = call.id or call_id, call.name or name
        written.append(jsonish.as_text(inner.get("arguments", inner.get("input"))))

    def _begins_another(self, position: int, call_id: str, name: str, inner: Json) -> bool:
        """Some vendors leave the index out, or give every call the same one."""
        call, written, _ = self._calls[position]
        if not (name and call.name) or (call_id and call_id == call.id and name == call.name):
            return False
        if name != call.name:
            return True
        is_done = jsonish.loads_or("".join(written)) is not None
        return is_done and bool(call_id or inner.get("arguments"))

    def finish(self) -> list[Call]:
        for call, written, is_custom in self._calls:
            call.arguments = arguments(free_text("".join(written)) if is_custom else "".join(written))
        return [call for call, _, _ in self._calls if call.name]


def has_shape(fields: Fields, event: Json) -> bool:
    return "messages" in fields and any("message" in one or "delta" in one for one in as_dicts(event.get("choices")))


DIALECT = Dialect("openai-chat", "openai", r"/chat/completions$", has_shape, read_request, read_response)
