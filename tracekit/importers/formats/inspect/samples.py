"""The reader for one Inspect sample.

A sample's `messages` are the conversation. Its `events` add usage, tools and sub-agents.
"""

from collections.abc import Iterator
from typing import Any

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, add_counts, as_count, as_dict, as_dicts, as_str
from tracekit.core.text import clip
from tracekit.core.transcript import Call, Message, Usage
from tracekit.importers import fields
from tracekit.providers.dialects import openai_chat
from tracekit.providers.drafts import ROLES, arguments_text, error_text
from tracekit.transcripts.logs import CallDetails, Log

_ATTACHMENT_SCHEMES = ("attachment://", "tc://")
# These keys of an event are bulky and never read, so their attachments are not resolved.
_UNUSED_EVENT_KEYS = {"input": None, "call": None, "events": None}
# A thread names the tool call or subtask that an event happened inside.
_MAIN_THREAD = ""
# The thread of model calls that are outside any tool, and yet not among the sample's messages.
_SIDE_THREAD = "side"


def read(record: bytes) -> Log:
    stored = as_dict(jsonish.loads(record))
    eval_spec = as_dict(stored.get("eval"))
    sample = as_dict(stored.get("sample"))
    transcript = as_dict(sample.get("transcript"))  # where early releases kept the attachments and events
    attachments = as_dict(sample.get("attachments") or transcript.get("content"))
    events = [
        (thread, _resolve_attachments(event | _UNUSED_EVENT_KEYS, attachments))
        for thread, event in _events_before_scoring(as_dicts(sample.get("events") or transcript.get("events")))
        if event.get("event") in ("model", "tool")
    ]
    log = Log(
        messages=[],
        model=as_str(eval_spec.get("model")) or None,
        facts=_read_facts(sample, attachments),
        started_at=_start_time(sample, eval_spec),
        seconds=fields.as_amount(sample.get("total_time")),
        client="inspect",
        git_commit=as_str(as_dict(eval_spec.get("revision")).get("commit")) or None,
    )
    items = as_dicts(_resolve_attachments(sample.get("messages"), attachments))
    _MessageMerger(log, items, events).merge()
    if not log.details:
        counts_by_model = as_dicts(list(as_dict(sample.get("model_usage")).values()))
        log.usage = fields.total_usage(_read_usage(counts) for counts in counts_by_model)
    error = error_text(sample)
    if error:
        log.incomplete = f"the sample ended with an error ({clip(error)})"
    return log


def _start_time(sample: Json, eval_spec: Json) -> float | None:
    events = as_dicts(sample.get("events"))
    first_event = events[0] if events else {}
    return fields.as_timestamp(sample.get("started_at") or first_event.get("timestamp") or eval_spec.get("created"))


def _read_facts(sample: Json, attachments: Json) -> Json:
    facts = {"target": _resolve_attachments(sample.get("target"), attachments), "metadata": sample.get("metadata")}
    facts = {key: value for key, value in facts.items() if value}
    scores = as_dict(sample.get("scores"))
    if not scores and sample.get("score"):
        scores = {"score": sample["score"]}
    for name, score in scores.items():
        facts[name] = fields.as_score(as_dict(score).get("value"))
    limit = as_dict(sample.get("limit")).get("type")
    if limit:
        facts["limit"] = limit
    return facts


def _resolve_attachments(value: Any, attachments: Json) -> Any:
    """Return a copy of a value in which each reference to an attachment is replaced by its content."""
    if isinstance(value, str) and value.startswith(_ATTACHMENT_SCHEMES):
        return attachments.get(value.partition("://")[2], value)
    if isinstance(value, list):
        return [_resolve_attachments(item, attachments) for item in value]
    if isinstance(value, dict):
        return {key: _resolve_attachments(item, attachments) for key, item in value.items()}
    return value


def _events_before_scoring(events: list[Json], thread: str = _MAIN_THREAD) -> Iterator[tuple[str, Json]]:
    """Yield the events up to the start of scoring, nested ones included, each with its thread."""
    threads: dict[str, str] = {}  # by span id
    for position, event in enumerate(events):
        if event.get("event") in ("span_begin", "step") and event.get("type") in ("scorers", "scorer"):
            return
        if event.get("event") == "span_begin":
            span_id = as_str(event.get("id"))
            if event.get("type") in ("tool", "subtask"):
                threads[span_id] = span_id
            else:
                threads[span_id] = threads.get(as_str(event.get("parent_id")), thread)
        yield threads.get(as_str(event.get("span_id")), thread), event
        yield from _events_before_scoring(as_dicts(event.get("events")), f"{thread}/{position}")


class _MessageMerger:
    """A merge of a sample's messages and its model events into one log, in the order in which they happened.

    An event whose response is among the messages gives that message its details. Any other adds a message.
    """

    def __init__(self, log: Log, items: list[Json], events: list[tuple[str, Json]]) -> None:
        """`items` are the sample's messages, and `events` its model and tool events, each with its thread."""
        self._log = log
        self._items = items
        self._events = events
        self._added_items = 0
        self._conversations = {_MAIN_THREAD: 0}
        self._tool_events = {
            jsonish.as_text(event.get("id")): event for _, event in events if event.get("event") == "tool"
        }
        self._response_positions = [
            position
            for position, item in enumerate(items)
            if item.get("role") == "assistant" and item.get("source") != "input"
        ]
        self._positions_by_id = {
            as_str(items[position]["id"]): position
            for position in self._response_positions
            if items[position].get("id")
        }
        self._ids_in_events = {as_str(_response_of(event).get("id")) for _, event in events} - {""}

    def merge(self) -> None:
        prompt_length = self._response_positions[0] if self._response_positions else len(self._items)
        self._add_items(until=prompt_length)
        for thread, event in self._events:
            response = _response_of(event)
            if not response:
                continue
            position = self._find_among_items(response, thread)
            if position is None:
                self._add_unlisted_response(response, event, thread)
            elif position >= self._added_items:
                self._add_items(until=position + 1)
                self._log.details[len(self._log.messages) - 1] = _read_details(event)
        self._add_items(until=len(self._items))

    def _add_items(self, until: int) -> None:
        for item in self._items[self._added_items : until]:
            self._log.add(_read_message(item))
        self._added_items = max(self._added_items, until)

    def _find_among_items(self, response: Json, thread: str) -> int | None:
        """Return the position of an event's response among the sample's messages, or None."""
        response_id = as_str(response.get("id"))
        if response_id in self._positions_by_id:
            return self._positions_by_id[response_id]
        # Messages may have no ids, or have been given new ones, so the next response is compared by its content.
        position = self._next_response_position()
        if position is None:
            return None
        item = self._items[position]
        if as_str(item.get("id")) in self._ids_in_events:  # it is the response of another event
            return None
        return position if _is_same_response(response, item, is_nested=thread != _MAIN_THREAD) else None

    def _next_response_position(self) -> int | None:
        for position in self._response_positions:
            if position >= self._added_items:
                return position
        return None

    def _add_unlisted_response(self, response: Json, event: Json, thread: str) -> None:
        """Add a response that the messages don't have, and the results of its calls.

        It is a sub-agent's, or it was trimmed away, or the sample stopped early.
        """
        if thread == _MAIN_THREAD and self._response_positions:
            thread = _SIDE_THREAD
        message = _read_message(response)
        message.conversation = self._conversations.setdefault(thread, len(self._conversations))
        self._log.add(message, _read_details(event))
        for call in message.calls:
            tool_event = self._tool_events.get(call.id)
            if tool_event:
                text = _result_text(tool_event)
                self._log.add(Message("tool", text, call_id=call.id, conversation=message.conversation))


def _result_text(tool_event: Json) -> str:
    return error_text(tool_event) or openai_chat.read_content("tool", tool_event.get("result")).message().text


def _response_of(event: Json) -> Json:
    """Return the message with which the model answered in an event, or {} if it didn't answer."""
    choices = as_dicts(as_dict(event.get("output")).get("choices"))
    if not choices or event.get("error") or event.get("pending"):
        return {}
    return as_dict(choices[0].get("message"))


def _is_same_response(response: Json, item: Json, is_nested: bool) -> bool:
    """Tell by their content whether an event's response and one of the sample's messages are the same."""
    generated = _read_message(response)
    listed = _read_message(item)
    if listed.calls:
        if not generated.calls:
            return False
        return generated.calls[0].id == listed.calls[0].id and generated.calls[0].name == listed.calls[0].name
    # An agent may add to the text of its last response, and take away the call that submitted it.
    if generated.text:
        return generated.text in listed.text
    return not listed.text or not is_nested


def _read_message(item: Json) -> Message:
    role = ROLES.get(as_str(item.get("role")), "user")
    content = item.get("content")
    if isinstance(content, list):
        content = [_with_reasoning_as_text(block) for block in content]
    message = openai_chat.read_content(role, content).message()
    if role == "assistant":
        message.calls = tuple(_read_call(call) for call in as_dicts(item.get("tool_calls")))
        message.seeded = item.get("source") == "input"
    elif role == "tool":
        message.call_id = jsonish.as_text(item.get("tool_call_id"))
        message.name = as_str(item.get("function"))
        message.text = error_text(item) or as_str(item.get("tool_error")) or message.text
    else:
        # A tool's images are sent on in a user message, which begins no turn.
        message.continues = bool(item.get("tool_call_id"))
    return message


def _with_reasoning_as_text(block: Any) -> Any:
    """Copy a block's `reasoning` to `text`, where the OpenAI reader looks for it."""
    if "reasoning" in as_dict(block):
        return block | {"text": block["reasoning"]}
    return block


def _read_call(call: Json) -> Call:
    return Call(
        name=as_str(call.get("function")),
        arguments=arguments_text(call.get("arguments")),
        id=jsonish.as_text(call.get("id")),
    )


def _read_usage(counts: Json) -> Usage | None:
    input_tokens = counts.get("input_tokens")
    output_tokens = counts.get("output_tokens")
    cache_read = counts.get("input_tokens_cache_read")
    cache_write = counts.get("input_tokens_cache_write")
    # Whether the input includes cached tokens depends on the provider and the release. The total tells which it is.
    includes_cached = as_count(counts.get("total_tokens")) == add_counts(input_tokens, output_tokens)
    if not includes_cached:
        input_tokens = add_counts(input_tokens, cache_read, cache_write)
    return fields.make_usage(input_tokens, output_tokens, cache_read=cache_read, cache_write=cache_write)


def _read_details(event: Json) -> CallDetails:
    output = as_dict(event.get("output"))
    counts = as_dict(output.get("usage"))
    started_at = fields.as_timestamp(event.get("timestamp"))
    return CallDetails(
        usage=_read_usage(counts),
        cost=fields.as_amount(counts.get("total_cost")),
        model=as_str(output.get("model") or event.get("model")) or None,
        started_at=started_at,
        ms=fields.elapsed_ms(started_at, fields.as_timestamp(event.get("completed"))),
        tools=openai_chat.read_tools(event.get("tools")),
    )
