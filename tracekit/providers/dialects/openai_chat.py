"""This dialect reads OpenAI's Chat Completions API, with the quirks of the vendors that copy it."""

from typing import Any

from tracekit.core import jsonish
from tracekit.core.gaps import Gap, unknown_content
from tracekit.core.jsonish import Json, as_count, as_dict, as_dicts, as_str
from tracekit.core.transcript import Message, Part, Role, Usage
from tracekit.providers.dialect import Dialect, Request, Response
from tracekit.providers.dialects.blocks import gaps_in_other_fields
from tracekit.providers.dialects.openai_chat_calls import CALL_FIELDS, CallCollector
from tracekit.providers.dialects.openai_content import read_content
from tracekit.providers.dialects.openai_tools import forces_call, has_unlisted_tools, read_tools
from tracekit.providers.drafts import MessageDraft, attachment, error_text, join_assistant_items, read_role, reference
from tracekit.providers.fields import RequestFields
from tracekit.providers.history import RequestMessages, read_history
from tracekit.providers.stop_reasons import gaps_of_stop

__all__ = ["DIALECT", "read_content", "read_message", "read_tools", "read_usage"]

_REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_text", "thinking")
_PLAIN_FIELDS = frozenset(("role", "content"))
_READ_FIELDS = frozenset(
    ("role", "content", "refusal", "audio", "images", "reasoning_details", *_REASONING_FIELDS, *CALL_FIELDS)
)
# What vendors add to a response's message: labels, citations, and reasoning that is signed or repeated.
_HARMLESS_FIELDS = frozenset(
    (
        *("id", "name", "tool_call_id", "channel", "padding", "cache_control", "metadata"),
        *("annotations", "citations", "context", "extra_content", "provider_specific_fields"),
        *("encrypted_content", "reasoning_items", "reasoning_opaque", "reasoning_signature"),
        *("thinking_blocks", "thought_signature"),
    )
)
_KNOWN_FIELDS = _READ_FIELDS | _HARMLESS_FIELDS
# Clients and logs keep all sorts of notes on a message. These are where other formats have its text or its calls.
_FOREIGN_TEXT_FIELDS = ("text", "parts", "message", "messages", "contents", "blocks", "content_blocks", "output")
_FOREIGN_CALL_FIELDS = (
    *("toolCalls", "tool_call", "toolCall", "function_calls", "functionCall", "functionCalls"),
    *("tool_use", "tool_uses", "toolUse", "toolInvocations", "invalid_tool_calls"),
)
# An answer in one of these fields of an event or a choice is outside the message, where it isn't read.
_MISPLACED_IN_CHOICE = frozenset(("content", "messages", "output", *CALL_FIELDS))
_MISPLACED_IN_EVENT = _MISPLACED_IN_CHOICE | {"message", "delta"}
# All that an event with no choices may have.
_ENVELOPE_FIELDS = frozenset(
    (
        *("id", "object", "created", "model", "provider", "system_fingerprint", "service_tier", "obfuscation"),
        *("choices", "usage", "cost", "x_groq", "time_info", "timings", "error"),
        *("prompt_filter_results", "prompt_annotations", "moderation", "citations", "search_results"),
    )
)
# All that a choice with neither a message nor a delta may have. Its `text` is looked at with the answer.
_BARE_CHOICE_FIELDS = frozenset(
    (
        *("index", "text", "finish_reason", "native_finish_reason", "stop_reason", "matched_stop", "logprobs"),
        *("content_filter_results", "content_filter_result", "content_filter_offsets", "usage", "error"),
    )
)
_KEEP_ALIVE_TYPES = ("ping", "keepalive")


def read_message(item: Any) -> list[Message]:
    """Read one wire message. It always gives one message, in a list as other dialects' readers do."""
    if not isinstance(item, dict):
        return [Message("user", jsonish.as_text(item), gaps=(Gap("unreadable", "a message is not an object"),))]
    role, role_gaps = read_role(item.get("role") or _implied_role(item))
    content = item.get("content")
    if isinstance(content, str) and len(item) == 2 and "role" in item:  # a shortcut for the commonest message
        return [Message(role, content, gaps=role_gaps)]

    if role == "assistant":
        answer = _Answer()
        answer.add(item, is_whole=True)
        message = answer.message()
    else:
        message = read_content(role, content).message()
    if role == "tool":
        message.call_id = jsonish.as_text(item.get("tool_call_id"))
        message.name = as_str(item.get("name"))
    message.gaps += role_gaps + _gaps_in_unread_fields(item, message)
    return [message]


def _implied_role(item: Json) -> Role | None:
    """Tell the role of a message that has none, from the fields that only one role has."""
    if any(item.get(field) for field in (*CALL_FIELDS, *_REASONING_FIELDS, "refusal")):
        return "assistant"
    return "tool" if item.get("tool_call_id") else None


def _gaps_in_unread_fields(item: Json, message: Message) -> tuple[Gap, ...]:
    """Find the fields in which a message of a history has text or calls that weren't read."""
    fields: list[str] = []
    if not message.text and not message.calls:
        fields += _FOREIGN_TEXT_FIELDS
    if message.role == "assistant":
        fields += _FOREIGN_CALL_FIELDS
    elif message.role != "tool":  # a result may repeat the call that it answers
        fields += CALL_FIELDS
    return tuple([unknown_content("message field", field) for field in fields if item.get(field)])


class _Answer:
    """An assistant's message, which comes whole or as deltas."""

    def __init__(self) -> None:
        self.draft = MessageDraft("assistant")
        self.stop_reason: str | None = None
        self.audio_id = ""
        self._calls = CallCollector()
        self._spoken_text = ""

    def add(self, addition: Json, is_whole: bool) -> None:
        """Add a delta or a whole message. Streamed reasoning or a refusal grows as one part."""
        text = addition.get("content")
        if isinstance(text, str) and addition.keys() <= _PLAIN_FIELDS:  # a shortcut for the commonest delta
            if text:
                self.draft.add(text)
            return
        content = read_content("assistant", text)
        self.draft.gaps += content.gaps
        for item in (*_parts_beside_content(addition), *content.content):
            if isinstance(item, Part) and item.kind in ("reasoning", "refusal"):
                self.draft.add_fragment(item.kind, item.text)
            elif item != "":
                self.draft.add(item)
        self._calls.add(addition, is_whole)
        audio = as_dict(addition.get("audio"))
        if audio:
            self._add_audio(audio)

    def _add_audio(self, audio: Json) -> None:
        self._spoken_text += as_str(audio.get("transcript"))
        if self.audio_id or not as_str(audio.get("id")):
            return
        self.audio_id = audio["id"]
        # A client echoes an audio answer by its id alone.
        self.draft.add(reference(self.audio_id) if len(audio) == 1 else attachment("file", audio))

    def add_choice(self, choice: Json, is_whole: bool) -> None:
        """Add what one event of a response has for this answer."""
        addition = (choice["message"] if is_whole else None) or choice.get("delta") or {}
        if not isinstance(addition, dict):
            self.draft.gaps.append(Gap("unreadable", "a message is not an object"))
            addition = {}
        self.add(addition, is_whole)
        self.stop_reason = jsonish.as_text(choice.get("finish_reason")) or self.stop_reason

        gaps = self.draft.gaps
        gaps += gaps_in_unknown_fields(addition)
        gaps += _gaps_in_misplaced_fields(choice, _MISPLACED_IN_CHOICE)
        if addition.get("role") not in (None, "", "assistant", "model"):
            gaps.append(unknown_content("role of a response", addition["role"]))
        if choice.get("text") and not addition:  # Together repeats the message's text here
            gaps.append(unknown_content("response field", "text"))

    def message(self) -> Message:
        """Finish the message."""
        written_text = "".join([item for item in self.draft.content if isinstance(item, str)])
        if self._spoken_text not in written_text:
            self.draft.add(self._spoken_text)
        self._calls.finish(self.draft)
        return self.draft.message()


def gaps_in_unknown_fields(message: Json) -> list[Gap]:
    """Find the fields of a response's message that aren't known, and that could hold text or calls."""
    if message.keys() <= _KNOWN_FIELDS:
        return []
    return gaps_in_other_fields(message, _KNOWN_FIELDS, "message field")


def _gaps_in_misplaced_fields(container: Json, fields: frozenset[str]) -> list[Gap]:
    if fields.isdisjoint(container):
        return []
    return [unknown_content("response field", field) for field in container if field in fields and container[field]]


def _parts_beside_content(message: Json) -> list[Part]:
    """Read the parts that vendors put in a message's other fields."""
    parts = []
    reasoning = ""
    for field in _REASONING_FIELDS:
        reasoning = reasoning or as_str(message.get(field))
    if not reasoning and "reasoning_details" in message:
        details = as_dicts(message["reasoning_details"])
        reasoning = "".join(as_str(detail.get("text") or detail.get("summary")) for detail in details)
    if reasoning:
        parts.append(Part("reasoning", reasoning))
    if message.get("refusal"):
        parts.append(Part("refusal", jsonish.as_text(message["refusal"])))
    if message.get("images"):
        parts += [attachment("image", image) for image in as_dicts(message["images"])]
    return parts


def read_request(fields: RequestFields, path: str) -> Request:
    # Azure names the model in the path alone.
    model = as_str(fields.get("model")) or path.partition("/deployments/")[2].partition("/")[0]
    history = read_history(fields, "messages", read_message, _join_split_responses)
    return Request(
        messages=history,
        tools=fields.read("tools" if "tools" in fields else "functions", read_tools),
        model=model or None,
        has_unlisted_tools=fields.read("tools", has_unlisted_tools),
        forces_call=forces_call(fields.get("tool_choice") or fields.get("function_call")),
        ends_with_prefill=_ends_with_prefill(fields, history, model),
    )


def _ends_with_prefill(fields: RequestFields, history: RequestMessages, model: str) -> bool:
    """Return whether the model is to go on writing the last message. Each vendor has its own flag for that."""
    if not history or history[-1].role != "assistant" or history[-1].calls:
        return False
    last = as_dict(jsonish.loads(fields.items("messages").rest[-1]))
    is_flagged = last.get("prefix") or last.get("partial") or fields.get("continue_final_message")
    # Claude needs no flag, whichever gateway it is behind.
    return bool(is_flagged) or "claude" in model


def _join_split_responses(messages: list[Message]) -> list[Message]:
    """Join each response that a client echoed as two messages: its text, and then its calls."""
    joined: list[Message] = []
    for message in messages:
        has_only_calls = message.client_calls and not message.text
        if has_only_calls and joined and not joined[-1].client_calls:
            previous = joined.pop()
            joined += join_assistant_items([previous, message])
        else:
            joined.append(message)
    return joined


def read_response(events: list[Json]) -> Response:
    response = Response()
    answers: dict[int, _Answer] = {}  # by the index of their choice
    gaps: list[Gap] = []
    service_tier = None
    for event in events:
        response.model = as_str(event.get("model")) or response.model
        response.error = error_text(event) or response.error
        service_tier = as_str(event.get("service_tier")) or service_tier
        usage = read_usage(event.get("usage") or as_dict(event.get("x_groq")).get("usage"))
        if usage:
            has_both_counts = usage.input is not None and usage.output is not None
            if has_both_counts or response.usage is None:
                response.usage = usage
        gaps += _gaps_in_event(event)

        for position, choice in enumerate(as_dicts(event.get("choices"))):
            # Perplexity sends both: an empty delta beside a whole message, or in a stream the text so far.
            is_whole = "message" in choice and ("delta" not in choice or len(events) == 1)
            if "delta" not in choice and "message" not in choice:
                gaps += gaps_in_other_fields(choice, _BARE_CHOICE_FIELDS, "response field")
            index = as_count(choice.get("index"))
            if index is None or (is_whole and position and index in answers):
                index = position
            if index not in answers:
                answers[index] = _Answer()
            answers[index].add_choice(choice, is_whole)
            _note_ending(response, choice, is_whole)

    if response.usage:
        response.usage.service_tier = service_tier
    first, *others = [answers[index] for index in sorted(answers)] or [_Answer()]
    response.stop_reason = first.stop_reason
    response.item_ids = [first.audio_id] if first.audio_id else []
    first.draft.gaps += gaps
    response.message = first.message()
    for other in others:
        other.draft.gaps += [*gaps, *gaps_of_stop(other.stop_reason)]
        response.alternatives.append(other.message())
    return response


def _note_ending(response: Response, choice: Json, is_whole: bool) -> None:
    finish_reason = choice.get("finish_reason")
    # Azure's filter sends choices with neither a delta nor a message in mid-stream.
    if finish_reason or (is_whole and choice["message"]):
        response.finished = True
    response.error = error_text(choice) or response.error
    if finish_reason == "error" and not response.error:
        response.error = "the model stopped on an error"


def _gaps_in_event(event: Json) -> list[Gap]:
    """Find what an event has outside of its choices that may be part of the answer."""
    choices = event.get("choices")
    if choices:
        if isinstance(choices, list) and all(isinstance(choice, dict) for choice in choices):
            return _gaps_in_misplaced_fields(event, _MISPLACED_IN_EVENT)
        return [Gap("unreadable", "a response's choices are not a list of objects")]
    if event.get("error") or event.get("type") in _KEEP_ALIVE_TYPES:
        return []
    if event.get("type"):
        return [unknown_content("event", event["type"])]
    if event.get("usage"):  # vendors add many statistics to this one
        return _gaps_in_misplaced_fields(event, _MISPLACED_IN_EVENT)
    return [
        unknown_content("response field", field) for field in event if field not in _ENVELOPE_FIELDS and event[field]
    ]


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
