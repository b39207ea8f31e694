"""A run as one line of the chat format. `messages` is its main conversation, as a fine-tuning set wants it."""

import msgspec

from tracekit.core import jsonish
from tracekit.core.jsonish import Json
from tracekit.core.transcript import Message, Step, Tool, Transcript, Usage
from tracekit.importers.formats.chat.extras import Entry, Extras


def chat_line(transcript: Transcript) -> bytes:
    run, detail = transcript.run, transcript.detail
    main = next((number for number, one in enumerate(detail.conversations) if one.main), 0)
    steps = {step.response: step for step in detail.steps if step.response is not None}
    toolsets = [list(map(_tool, tools)) for tools in detail.toolsets]
    offered = [step.toolset for step in steps.values() if step.conversation == main]
    usual = None if None in offered else next((one for one in offered[::-1] if toolsets[one or 0]), None)
    written = _messages(transcript)
    timeline, histories = [], dict[int, list[int]]()
    for position, message in enumerate(detail.messages):
        entry, history = _entry(message), histories.setdefault(message.conversation, [])
        entry.message = None if message.conversation == main else written[position]
        if step := steps.get(position):
            _describe_call(entry, step, transcript, history)
            entry.toolset = None if step.conversation == main and step.toolset == usual else step.toolset
        history.append(position)
        timeline.append(entry)
    extras = Extras(_usage(Usage(run.input_tokens, run.output_tokens)), run.cost, run.started_at, run.incomplete, main)
    extras.timeline = timeline if any(entry != Entry() for entry in timeline) else []
    extras.toolsets = toolsets if any(entry.toolset is not None for entry in timeline) else []
    line = {
        "scenario": run.scenario,
        "trial": run.trial,
        "model": run.model,
        "duration_s": run.seconds,
        "messages": [one for one, entry in zip(written, timeline, strict=True) if entry.message is None],
        "tools": None if usual is None else toolsets[usual],
        "facts": transcript.facts or None,
        "tracekit": None if extras == Extras() else extras,
    }
    return msgspec.json.encode({key: value for key, value in line.items() if value is not None}) + b"\n"


def _messages(transcript: Transcript) -> list[Json]:
    """Some dialects have no call ids, and some clients change them, so a result takes the id of its call."""
    written: list[Json] = []
    answered: dict[int | None, str] = {}
    for position, message in enumerate(transcript.messages):
        # Under a text protocol, this is what the model really wrote, and its calls are in it.
        raw = next((part.text for part in message.parts if part.kind == "raw"), None)
        item: Json = {"role": message.role, "content": message.text if raw is None else raw}
        if message.calls and raw is None:
            item |= {"content": message.text or None, "tool_calls": []}
            for number, call in enumerate(message.calls, 1):
                answered[call.result_message] = name = call.id or f"call_{position}_{number}"
                function = {"name": call.name, "arguments": call.arguments}
                item["tool_calls"].append({"id": name, "type": "function", "function": function})
        if message.role == "tool":
            item["tool_call_id"] = answered.get(position) or message.call_id or f"call_{position}"
        if refusal := "".join(part.text for part in message.parts if part.kind == "refusal"):
            item["refusal"] = refusal
        if message.seeded and message.role == "assistant":
            item["weight"] = 0  # not to be trained on
        written.append(item)
    return written


def _entry(message: Message) -> Entry:
    return Entry(
        conversation=message.conversation,
        seeded=message.seeded,
        continues=message.continues,
        parts=tuple(part for part in message.parts if part.kind != "raw") or (),
        partial=tuple(number for number, call in enumerate(message.calls) if call.partial) or (),
    )


def _describe_call(entry: Entry, step: Step, transcript: Transcript, history: list[int]) -> None:
    """Its figures, and whatever reading the messages in order wouldn't give again."""
    entry.usage, entry.cost, entry.started_at, entry.ms = _usage(step.usage), step.cost, step.started_at, step.ms
    entry.model = None if step.model == transcript.run.model else step.model
    entry.prompt = None if transcript.request(step) == history else step.prompt
    asked: list[int] = []
    for position in reversed(history):
        if (message := transcript.messages[position]).seeded or message.role == "assistant":
            break
        asked = [*([position] * (message.role == "user" and not message.continues)), *asked]
    entry.opening = None if tuple(asked) == step.opening else step.opening


def _usage(usage: Usage | None) -> tuple[int | None, int | None, int, int] | None:
    is_known = usage and (usage.input, usage.output) != (None, None)
    return (usage.input, usage.output, usage.cache_read, usage.cache_write) if usage and is_known else None


def _tool(tool: Tool) -> Json:
    parameters = jsonish.loads_or(tool.parameters, tool.parameters or None)
    given = {"name": tool.name, "description": tool.description or None, "parameters": parameters}
    return {"type": "function", "function": {key: value for key, value in given.items() if value is not None}}
