"""Writing a run as one line of the chat format.

`messages` is the run's main conversation, as a fine-tuning set wants it. All else that verdicts depend on goes under
the key `tracekit`, which is left out where it would say nothing.
"""

import msgspec

from tracekit.core import jsonish
from tracekit.core.jsonish import Json
from tracekit.core.transcript import Call, Message, Step, Tool, Transcript, Usage
from tracekit.importers.formats.chat.extras import Entry, Extras


def chat_line(transcript: Transcript) -> bytes:
    run = transcript.run
    main = _main_conversation(transcript)
    steps_by_response = {step.response: step for step in transcript.detail.steps if step.response is not None}
    main_steps = [step for step in steps_by_response.values() if step.conversation == main]
    toolsets = [[_tool(tool) for tool in tools] for tools in transcript.detail.toolsets]
    usual_toolset = _usual_toolset(main_steps, toolsets)

    timeline = _timeline(transcript, steps_by_response, main=main, usual_toolset=usual_toolset)
    main_messages = []
    for entry, chat_message in zip(timeline, _chat_messages(transcript), strict=True):
        if entry.conversation == main:
            main_messages.append(chat_message)
        else:
            entry.message = chat_message

    extras = Extras(
        usage=_token_counts(Usage(run.input_tokens, run.output_tokens)),
        cost=run.cost,
        started_at=run.started_at,
        incomplete=run.incomplete,
        main=main,
    )
    if any(entry != Entry() for entry in timeline):
        extras.timeline = timeline
    if any(entry.toolset is not None for entry in timeline):
        extras.toolsets = toolsets

    line = {
        "scenario": run.scenario,
        "trial": run.trial,
        "model": run.model,
        "duration_s": run.seconds,
        "messages": main_messages,
        "tools": None if usual_toolset is None else toolsets[usual_toolset],
        "facts": transcript.facts or None,
        "tracekit": None if extras == Extras() else extras,
    }
    return msgspec.json.encode(_without_nones(line)) + b"\n"


def _main_conversation(transcript: Transcript) -> int:
    for number, conversation in enumerate(transcript.detail.conversations):
        if conversation.main:
            return number
    return 0


def _without_nones(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value is not None}


# Tools


def _usual_toolset(main_steps: list[Step], toolsets: list[list[Json]]) -> int | None:
    """Choose the toolset to write as `tools`: the last one that the main conversation offered and that isn't empty.

    Returns None if there is none, or if the tools of some step weren't kept.
    """
    usual = None
    for step in main_steps:
        if step.toolset is None:
            return None
        if toolsets[step.toolset]:
            usual = step.toolset
    return usual


def _tool(tool: Tool) -> Json:
    function = {
        "name": tool.name,
        "description": tool.description or None,
        "parameters": jsonish.loads_or(tool.parameters, tool.parameters or None),
    }
    return {"type": "function", "function": _without_nones(function)}


# Messages


def _chat_messages(transcript: Transcript) -> list[Json]:
    """Write every message of a run, of whatever conversation, in the chat format."""
    chat_messages = []
    # Some dialects have no call ids, and some clients change them, so a result takes the id of its call.
    call_ids_by_result: dict[int | None, str] = {}
    for position, message in enumerate(transcript.messages):
        chat_message: Json = {"role": message.role, "content": message.text}

        # Under a text protocol, the raw text is what the model really wrote, and its calls are in it.
        raw_texts = [part.text for part in message.parts if part.kind == "raw"]
        if raw_texts:
            chat_message["content"] = raw_texts[0]
        elif message.calls:
            chat_message["content"] = message.text or None
            chat_message["tool_calls"] = []
            for number, call in enumerate(message.calls, 1):
                call_id = call.id or f"call_{position}_{number}"
                call_ids_by_result[call.result_message] = call_id
                chat_message["tool_calls"].append(_tool_call(call, call_id))

        if message.role == "tool":
            chat_message["tool_call_id"] = call_ids_by_result.get(position) or message.call_id or f"call_{position}"
        refusal = "".join(part.text for part in message.parts if part.kind == "refusal")
        if refusal:
            chat_message["refusal"] = refusal
        if message.seeded and message.role == "assistant":
            chat_message["weight"] = 0  # not to be trained on
        chat_messages.append(chat_message)
    return chat_messages


def _tool_call(call: Call, call_id: str) -> Json:
    return {"id": call_id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}


# The timeline


def _timeline(
    transcript: Transcript, steps_by_response: dict[int, Step], *, main: int, usual_toolset: int | None
) -> list[Entry]:
    """Make an entry for each message, with what a chat message can't say about it."""
    timeline = []
    histories: dict[int, list[int]] = {}  # by conversation, the positions of its messages so far
    for position, message in enumerate(transcript.messages):
        entry = _entry(message)
        history = histories.setdefault(message.conversation, [])
        step = steps_by_response.get(position)
        if step is not None:
            _add_model_call(entry, step, transcript, history)
            if step.conversation != main or step.toolset != usual_toolset:
                entry.toolset = step.toolset
        history.append(position)
        timeline.append(entry)
    return timeline


def _entry(message: Message) -> Entry:
    return Entry(
        conversation=message.conversation,
        seeded=message.seeded,
        continues=message.continues,
        parts=tuple(part for part in message.parts if part.kind != "raw"),
        partial=tuple(number for number, call in enumerate(message.calls) if call.partial),
    )


def _add_model_call(entry: Entry, step: Step, transcript: Transcript, history: list[int]) -> None:
    """Add a model call's figures to its response's entry, and whatever reading the messages in order wouldn't give."""
    entry.usage = _token_counts(step.usage)
    entry.cost = step.cost
    entry.started_at = step.started_at
    entry.ms = step.ms
    if step.model != transcript.run.model:
        entry.model = step.model
    if transcript.request(step) != history:
        entry.prompt = step.prompt
    if step.opening != _unanswered_user_messages(transcript, history):
        entry.opening = step.opening


def _unanswered_user_messages(transcript: Transcript, history: list[int]) -> tuple[int, ...]:
    """Return the positions of the user messages at the end of a history, which an import takes to open a turn."""
    positions = []
    for position in reversed(history):
        message = transcript.messages[position]
        if message.seeded or message.role == "assistant":
            break
        if message.role == "user" and not message.continues:
            positions.append(position)
    return tuple(reversed(positions))


def _token_counts(usage: Usage | None) -> tuple[int | None, int | None, int, int] | None:
    """Return usage as the chat format has it. Returns None if neither input nor output was reported."""
    if usage is None or (usage.input is None and usage.output is None):
        return None
    return usage.input, usage.output, usage.cache_read, usage.cache_write
