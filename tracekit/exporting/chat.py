"""Writing a run as one line of the chat format.

`messages` is the run's main conversation, as a fine-tuning set wants it. All else that verdicts depend on goes under
the key `tracekit`, which is left out where it would say nothing.
"""

from tracekit.core import jsonish
from tracekit.core.json_output import encode_json
from tracekit.core.jsonish import Json
from tracekit.core.prompts import Range, Ranges
from tracekit.core.transcript import Call, Message, Step, Tool, Transcript, Usage
from tracekit.exporting.gaps import gaps_by_message, placeless_gaps
from tracekit.importers.formats.chat.extras import CallEntry, Entry, Extras, Pricing, TokenCounts
from tracekit.importers.workspaces import WorkspaceEntry


def chat_line(transcript: Transcript) -> bytes:
    return encode_json(chat_record(transcript)) + b"\n"


def chat_record(transcript: Transcript) -> Json:
    run = transcript.run
    conversations = transcript.detail.conversations
    mains = tuple(number for number, conversation in enumerate(conversations) if conversation.main) or (0,)
    main = _answering_conversation(transcript, mains)
    is_in_doubt = bool(transcript.caveats.readings)
    # An import offers the line's `tools` in these conversations, unless an entry says otherwise.
    with_usual_tools = (0,) if is_in_doubt else mains
    steps_by_response = {step.response: step for step in transcript.detail.steps if step.response is not None}
    main_steps = [step for step in steps_by_response.values() if step.conversation in (main, *with_usual_tools)]
    toolsets = [[function_tool(tool) for tool in tools] for tools in transcript.detail.toolsets]
    usual_toolset = _usual_toolset(main_steps, toolsets)

    timeline = _timeline(transcript, steps_by_response, with_usual_tools=with_usual_tools, usual_toolset=usual_toolset)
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
        folder=transcript.detail.folder,
        main=mains if len(mains) > 1 else main,
        agents={number: conversation.agent for number, conversation in enumerate(conversations) if conversation.agent},
        gaps=placeless_gaps(transcript),
        workspace=WorkspaceEntry.of(transcript.detail.workspace) if transcript.detail.workspace else None,
        fork=run.fork,
    )
    if is_in_doubt:
        extras.main = None  # so that an import has the same doubt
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
    return without_nones(line)


def _answering_conversation(transcript: Transcript, mains: tuple[int, ...]) -> int:
    """Choose the conversation to write as `messages`. After a handoff, that is the one that had the last word."""
    for round_ in reversed(transcript.rounds):
        if round_.conversation in mains:
            return round_.conversation
    return mains[0]


def without_nones(fields: Json) -> Json:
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


def function_tool(tool: Tool) -> Json:
    function = {
        "name": tool.name,
        "description": tool.description or None,
        "parameters": jsonish.loads_or(tool.parameters, tool.parameters or None),
    }
    return {"type": "function", "function": without_nones(function)}


# Messages


def _chat_messages(transcript: Transcript) -> list[Json]:
    """Write every message of a run, of whatever conversation, in the chat format."""
    chat_messages = []
    # Some dialects have no call ids, and some clients change them, so a result takes the id of its call.
    call_ids_by_result: dict[int | None, str] = {}
    for position, message in enumerate(transcript.messages):
        chat_message: Json = {"role": message.role, "content": message.text}

        # Under a text protocol, the raw text is what the model really wrote, and its calls are in it.
        raw_text = _raw_text(message)
        if raw_text is not None:
            chat_message["content"] = raw_text
        elif message.client_calls:
            chat_message["content"] = message.text or None
            chat_message["tool_calls"] = []
            for number, call in enumerate(message.client_calls, 1):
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


def _raw_text(message: Message) -> str | None:
    return next((part.text for part in message.parts if part.kind == "raw"), None)


def _tool_call(call: Call, call_id: str) -> Json:
    return {"id": call_id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}


# The timeline


def _timeline(
    transcript: Transcript,
    steps_by_response: dict[int, Step],
    *,
    with_usual_tools: tuple[int, ...],
    usual_toolset: int | None,
) -> list[Entry]:
    """Make an entry for each message, with what a chat message can't say about it."""
    timeline = []
    histories: dict[int, list[Range]] = {}  # by conversation, the ranges of its messages so far
    gaps = gaps_by_message(transcript)
    for position, message in enumerate(transcript.messages):
        entry = _entry(message, transcript)
        entry.gaps = gaps.get(position, ())
        history = histories.setdefault(message.conversation, [])
        step = steps_by_response.get(position)
        if step is not None:
            _add_model_call(entry, step, transcript, history)
            if step.conversation not in with_usual_tools or step.toolset != usual_toolset:
                entry.toolset = step.toolset
        _add_range(history, position, position + 1)
        timeline.append(entry)
    return timeline


def _entry(message: Message, transcript: Transcript) -> Entry:
    entry = Entry(
        conversation=message.conversation,
        seeded=message.seeded,
        continues=message.continues,
        parts=tuple(part for part in message.parts if part.kind != "raw"),
        partial=tuple(number for number, call in enumerate(message.calls) if call.partial),
        ok=message.ok,
        exit_code=message.exit_code,
    )
    if _raw_text(message) is None:  # otherwise its protocol reads these again
        entry.reply = message.reply
        entry.order = message.order
        calls = tuple(_call_entry(call, transcript) for call in message.calls)
        if any(call != CallEntry() for call in calls):
            entry.calls = calls
    return entry


def _call_entry(call: Call, transcript: Transcript) -> CallEntry:
    """Describe whatever neither `tool_calls` nor the message with a call's result says about it."""
    entry = CallEntry(run_by=call.run_by, nested=call.nested, ok=call.ok, exit_code=call.exit_code)
    if not call.awaits_result:
        entry.name = call.name
        entry.arguments = call.arguments
        entry.id = call.id
    if call.result_message is None or not call.awaits_result:
        entry.result = call.result
        return entry
    result = transcript.messages[call.result_message]
    if (result.ok, result.exit_code) == (call.ok, call.exit_code):
        return CallEntry()
    return entry


def _add_model_call(entry: Entry, step: Step, transcript: Transcript, history: list[Range]) -> None:
    """Add a model call's figures to its response's entry, and whatever reading the messages in order wouldn't give."""
    entry.usage = _token_counts(step.usage)
    entry.pricing = _pricing(step.usage)
    entry.stop_reason = step.stop_reason
    entry.has_unlisted_tools = step.has_unlisted_tools
    entry.forces_call = step.forces_call
    entry.cost = step.cost
    entry.started_at = step.started_at
    entry.ms = step.ms
    if step.model != transcript.run.model:
        entry.model = step.model
    if not _is_whole_history(step.prompt, history):
        entry.prompt = tuple(step.prompt)
    if step.opening != _unanswered_user_messages(transcript, history):
        entry.opening = step.opening


def _add_range(ranges: list[Range], start: int, stop: int) -> None:
    if ranges and ranges[-1][1] == start:
        ranges[-1] = (ranges[-1][0], stop)
    elif start < stop:
        ranges.append((start, stop))


def _is_whole_history(prompt: Ranges, history: list[Range]) -> bool:
    """Say whether a request is all of its conversation so far. A log's ranges may be empty, or adjoin."""
    first_position = next((start for start, stop in prompt if start < stop), None)
    if history and first_position != history[0][0]:  # as under a system prompt that keeps changing
        return False
    ranges = list(prompt[:-1])
    if ranges != history[: len(ranges)]:
        ranges = []
    for start, stop in prompt[len(ranges) :]:
        _add_range(ranges, start, stop)
    return ranges == history


def _unanswered_user_messages(transcript: Transcript, history: list[Range]) -> tuple[int, ...]:
    """Return the positions of the user messages at the end of a history, which an import takes to open a turn."""
    positions = []
    newest_first = (position for start, stop in reversed(history) for position in reversed(range(start, stop)))
    for position in newest_first:
        message = transcript.messages[position]
        if message.seeded or message.role == "assistant":
            break
        if message.role == "user" and not message.continues:
            positions.append(position)
    return tuple(reversed(positions))


def _token_counts(usage: Usage | None) -> TokenCounts | None:
    """Return usage as the chat format has it. Returns None if neither input nor output was reported."""
    if usage is None or (usage.input is None and usage.output is None):
        return None
    return usage.input, usage.output, usage.cache_read, usage.cache_write


def _pricing(usage: Usage | None) -> Pricing | None:
    """Return what sets the price of some usage besides its counts, or None if nothing does."""
    if usage is None:
        return None
    shares = tuple((model, _token_counts(share), _pricing(share)) for model, share in usage.by_other_models)
    pricing = Pricing(usage.cache_write_1h, usage.service_tier, usage.speed, shares)
    return None if pricing == Pricing() else pricing
