"""One Inspect sample. Its `messages` are the conversation; its `events` add usage, tools and sub-agents."""

from collections.abc import Iterator
from typing import Any

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, add_counts, as_count, as_dict, as_dicts, as_str
from tracekit.core.text import clip
from tracekit.core.transcript import Call, Message, Usage
from tracekit.importers import fields
from tracekit.providers.dialects import openai_chat
from tracekit.providers.drafts import ROLES, arguments, error_text
from tracekit.transcripts.logs import Log, Measures

_REFERENCES = ("attachment://", "tc://")


def _resolved(value: Any, attachments: Json) -> Any:
    if isinstance(value, str):
        return attachments.get(value.partition("://")[2], value) if value.startswith(_REFERENCES) else value
    if isinstance(value, list):
        return [_resolved(item, attachments) for item in value]
    if isinstance(value, dict):
        return {key: _resolved(item, attachments) for key, item in value.items()}
    return value


def _read_message(item: Json) -> Message:
    role, content = ROLES.get(as_str(item.get("role")), "user"), item.get("content")
    if isinstance(content, list):
        content = [one | {"text": one["reasoning"]} if "reasoning" in as_dict(one) else one for one in content]
    message = openai_chat.read_content(role, content).message()
    if role == "assistant":
        message.calls = tuple(
            Call(as_str(one.get("function")), arguments(one.get("arguments")), jsonish.as_text(one.get("id")))
            for one in as_dicts(item.get("tool_calls"))
        )
        message.seeded = item.get("source") == "input"
    elif role == "tool":
        message.call_id, message.name = jsonish.as_text(item.get("tool_call_id")), as_str(item.get("function"))
        message.text = error_text(item) or as_str(item.get("tool_error")) or message.text
    else:
        # A tool's images are sent on in a message of the user's.
        message.continues = bool(item.get("tool_call_id"))
    return message


def _read_usage(counts: Json) -> Usage | None:
    given, output = counts.get("input_tokens"), counts.get("output_tokens")
    cached = counts.get("input_tokens_cache_read"), counts.get("input_tokens_cache_write")
    # Whether the input includes cached tokens depends on the provider and the release; the total tells.
    includes_cached = as_count(counts.get("total_tokens")) == add_counts(given, output)
    return fields.usage(given if includes_cached else add_counts(given, *cached), output, *cached)


def _measures(event: Json) -> Measures:
    output, started_at = as_dict(event.get("output")), fields.moment(event.get("timestamp"))
    counts = as_dict(output.get("usage"))
    return Measures(
        _read_usage(counts),
        fields.amount(counts.get("total_cost")),
        as_str(output.get("model") or event.get("model")) or None,
        started_at,
        fields.milliseconds(started_at, fields.moment(event.get("completed"))),
        openai_chat.read_tools(event.get("tools")),
    )


def _agents_events(events: list[Json], thread: str = "") -> Iterator[tuple[str, Json]]:
    """The events before scoring, each with the tool call that it happened inside."""
    threads: dict[str, str] = {}  # by span
    for position, event in enumerate(events):
        if event.get("event") in ("span_begin", "step") and event.get("type") in ("scorers", "scorer"):
            return
        if event.get("event") == "span_begin":
            span, parent = as_str(event.get("id")), as_str(event.get("parent_id"))
            threads[span] = span if event.get("type") in ("tool", "subtask") else threads.get(parent, thread)
        yield threads.get(as_str(event.get("span_id")), thread), event
        yield from _agents_events(as_dicts(event.get("events")), f"{thread}/{position}")


def _response(event: Json) -> Json:
    choices = as_dicts(as_dict(event.get("output")).get("choices"))
    is_answered = choices and not (event.get("error") or event.get("pending"))
    return as_dict(choices[0].get("message")) if is_answered else {}


def _same_response(said: Json, item: Json, is_nested: bool) -> bool:
    """For messages that have no ids, or were given new ones."""
    ours, theirs = _read_message(said), _read_message(item)
    if ours.calls and theirs.calls:
        return (ours.calls[0].id, ours.calls[0].name) == (theirs.calls[0].id, theirs.calls[0].name)
    # An agent may add to the text of its last response, and take the call that submitted it away.
    return not theirs.calls and (ours.text in theirs.text if ours.text else not theirs.text or not is_nested)


def _add_conversation(log: Log, items: list[Json], events: list[tuple[str, Json]]) -> None:
    results = {jsonish.as_text(event.get("id")): event for _, event in events if event.get("event") == "tool"}
    conversations, placed = {"": 0}, 0
    responses = [
        at for at, item in enumerate(items) if item.get("role") == "assistant" and item.get("source") != "input"
    ]
    by_id = {as_str(items[at].get("id")): at for at in responses if items[at].get("id")}
    generated = {as_str(_response(event).get("id")) for _, event in events} - {""}

    def place(until: int) -> None:
        nonlocal placed
        for item in items[placed:until]:
            log.add(_read_message(item))
        placed = max(placed, until)

    place(responses[0] if responses else len(items))
    for thread, event in events:
        if not (said := _response(event)):
            continue
        following = next((at for at in responses if at >= placed), None)
        at = by_id.get(as_str(said.get("id")))
        if at is None and following is not None and as_str(items[following].get("id")) not in generated:
            at = following if _same_response(said, items[following], is_nested=bool(thread)) else None
        if at is not None:
            if at >= placed:
                place(at + 1)
                log.measures[len(log.messages) - 1] = _measures(event)
            continue
        # The messages don't have it: it is a sub-agent's, or was trimmed away, or the sample stopped early.
        message = _read_message(said)
        message.conversation = conversations.setdefault(thread or "side" * bool(responses), len(conversations))
        log.add(message, _measures(event))
        for call in message.calls:
            if result := results.get(call.id):
                text = error_text(result) or openai_chat.read_content("tool", result.get("result")).message().text
                log.add(Message("tool", text, call_id=call.id, conversation=message.conversation))
    place(len(items))


def read(record: bytes) -> Log:
    whole = as_dict(jsonish.loads(record))
    spec, sample = as_dict(whole.get("eval")), as_dict(whole.get("sample"))
    transcript = as_dict(sample.get("transcript"))  # where early releases kept these two
    attachments = as_dict(sample.get("attachments") or transcript.get("content"))
    events = [
        (thread, _resolved(event | {"input": None, "call": None, "events": None}, attachments))
        for thread, event in _agents_events(as_dicts(sample.get("events") or transcript.get("events")))
        if event.get("event") in ("model", "tool")
    ]
    log = Log([], as_str(spec.get("model")) or None, client="inspect")
    _add_conversation(log, as_dicts(_resolved(sample.get("messages"), attachments)), events)
    if not log.measures:
        log.usage = fields.summed(map(_read_usage, as_dicts(list(as_dict(sample.get("model_usage")).values()))))
    scores = as_dict(sample.get("scores")) or ({"score": sample["score"]} if sample.get("score") else {})
    facts = {"target": _resolved(sample.get("target"), attachments), "metadata": sample.get("metadata")}
    log.facts = {key: value for key, value in facts.items() if value}
    log.facts |= {name: fields.score(as_dict(score).get("value")) for name, score in scores.items()}
    if limit := as_dict(sample.get("limit")).get("type"):
        log.facts["limit"] = limit
    first = next(iter(as_dicts(sample.get("events"))), {})
    log.started_at = fields.moment(sample.get("started_at") or first.get("timestamp") or spec.get("created"))
    log.seconds = fields.amount(sample.get("total_time"))
    log.git_commit = as_str(as_dict(spec.get("revision")).get("commit")) or None
    if error := error_text(sample):
        log.incomplete = f"the sample ended with an error ({clip(error)})"
    return log
