"""This module reads the prompt of one round of a stored run."""

from collections.abc import Sequence

from tracekit.core import jsonish
from tracekit.core.errors import TracekitError
from tracekit.core.exchange import Exchange, header
from tracekit.core.jsonish import Json, as_dicts
from tracekit.core.transcript import Message, Step, Tool, Transcript
from tracekit.core.wire.events import read_events
from tracekit.providers.decoding import decode
from tracekit.providers.dialects.openai_tools import read_tools
from tracekit.providers.requests import WRITERS
from tracekit.providers.requests.attachments import attachments_of
from tracekit.providers.requests.prompt import Entry, Native, Original, Prompt

_FREE_TEXT_SCHEMA = '{"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}'


def stored_prompt(transcript: Transcript, step: Step, exchanges: Sequence[Exchange]) -> Prompt:
    """Return what a step's model was given. Raises TracekitError if the run didn't keep enough of it."""
    by_number = {exchange.number: exchange for exchange in exchanges}
    exchange = None if step.number is None else by_number.get(step.number)
    if exchange is None:
        return _from_transcript(transcript, step, {})

    request = decode(exchange).request
    body = jsonish.loads_or(exchange.request_body)
    if request is None or not isinstance(body, dict):
        raise TracekitError("the run didn't keep the body of that round's request")
    has_own_history = not request.previous_response_id and not request.conversation_id
    if has_own_history:
        # The request itself is read, since a transcript has a reply as it was given and not as the agent echoed it.
        messages = list(request.messages)
        attachments = attachments_of(messages, [exchange.request_body])
        prompt = _new_prompt(transcript, list(map(Entry, messages, attachments)), request.tools)
    else:
        prompt = _from_transcript(transcript, step, by_number)
    prompt.tools = _with_schemas_for_custom_tools(prompt.tools, body)

    writer = WRITERS.get(step.dialect or "")
    if step.dialect == "openai-responses" and isinstance(body.get("input"), str):
        body["input"] = [{"role": "user", "content": body["input"]}]
    betas = header(exchange.request_headers, "anthropic-beta")
    prompt.original = Original(
        models=tuple(name for name in (request.model, step.model) if name),
        dialect=step.dialect or "",
        body=body,
        headers={"anthropic-beta": betas} if betas else {},
        length=len(prompt.entries),
        is_whole=has_own_history and writer is not None and isinstance(body.get(writer.history_field), list),
    )
    return prompt


def _with_schemas_for_custom_tools(tools: list[Tool], body: Json) -> list[Tool]:
    """Give OpenAI's custom tools, which take free text, the one argument under which their calls are read."""
    custom = read_tools([tool for tool in as_dicts(body.get("tools")) if tool.get("type") == "custom"])
    return [Tool(tool.name, tool.description, _FREE_TEXT_SCHEMA) if tool in custom else tool for tool in tools]


def _from_transcript(transcript: Transcript, step: Step, exchanges: dict[int, Exchange]) -> Prompt:
    """Put together the prompt of an imported run, or one whose history the provider kept."""
    detail = transcript.detail
    positions = [position for start, stop in step.prompt for position in range(start, stop)]
    messages = [_as_written(detail.messages[position]) for position in positions]
    if not any(message.role == "user" for message in messages):
        raise TracekitError("the run didn't keep the messages that the model was sent")
    gaps = [gap for message in messages if message.role != "assistant" for gap in message.gaps if gap.kind == "missing"]
    if gaps:
        raise TracekitError(f"the run didn't keep all that the model was sent: {gaps[0].detail}")
    uses_tools = any(_as_written(message).client_calls for message in detail.messages)
    if step.toolset is None and uses_tools:
        raise TracekitError("the run didn't keep the definitions of the tools that the model was offered")

    earlier = [other for other in detail.steps if other.conversation == step.conversation and other.seq <= step.seq]
    exchange_of = {other.seq: exchanges[other.number] for other in earlier if other.number in exchanges}
    natives = {
        other.response: _native(other, exchange_of.get(other.seq), detail.messages[other.response])
        for other in earlier
        if other.response is not None
    }
    attachments = attachments_of(messages, [exchange.request_body for exchange in exchange_of.values()])
    entries = list(map(Entry, messages, attachments, map(natives.get, positions)))
    return _new_prompt(transcript, entries, detail.tools(step))


def _as_written(message: Message) -> Message:
    """Undo the reading of a text protocol, whose calls the model wrote as text."""
    for part in message.parts:
        if part.kind == "raw":
            return Message(message.role, part.text)
    return message


def _native(step: Step, exchange: Exchange | None, answer: Message) -> Native | None:
    """Return an earlier answer as its model wrote it, as far as the run has that."""
    if exchange is None:
        # Of an imported answer's reasoning there is only the text, which is all that Chat Completions needs.
        reasoning = "".join(part.text for part in answer.parts if part.kind == "reasoning")
        if reasoning and step.model:
            return Native((step.model,), "openai-chat", [{"reasoning_content": reasoning}])
        return None
    writer = WRITERS.get(step.dialect or "")
    events = read_events(exchange.response_body).items
    content = writer.native_content(events[-1]) if writer and events else []
    if not writer or not content:
        return None
    asked_for = jsonish.as_dict(jsonish.loads_or(exchange.request_body)).get("model")
    return Native(tuple(name for name in (asked_for, step.model) if name), writer.dialect, content)


def _new_prompt(transcript: Transcript, entries: list[Entry], tools: list[Tool]) -> Prompt:
    """Make a prompt, without the tools that the provider defines. Those have only a name."""
    called = {call.name for message in transcript.detail.messages for call in message.client_calls}
    hosted = [tool.name for tool in tools if not tool.description and not tool.parameters and tool.name not in called]
    own_tools = [tool for tool in tools if tool.name not in hosted]
    return Prompt(entries, own_tools, is_stored=True, hosted_tools=hosted)
