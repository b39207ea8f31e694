"""The importer for the Agent Trajectory Interchange Format (ATIF), which Harbor writes."""

from collections.abc import Iterator
from itertools import count
from typing import Any

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, as_dict, as_dicts, as_str
from tracekit.core.transcript import Call, Message, Part, Role, Tool
from tracekit.importers import fields
from tracekit.importers.files.inputs import InputFile
from tracekit.importers.files.scanning import compact
from tracekit.importers.importer import FoundRun, Importer
from tracekit.providers.dialects.openai_chat import read_content, read_tools
from tracekit.providers.drafts import arguments_text
from tracekit.transcripts.logs import CallDetails, Log

_ROLES: dict[str, Role] = {"system": "system", "user": "user", "agent": "assistant", "assistant": "assistant"}
_TRAJECTORY_IDENTITY = ("session_id", "trajectory_id", "agent")
# A step gets its observation later, so that is left out of its identity.
_STEP_IDENTITY = ("source", "timestamp", "message", "tool_calls")


def recognises(source: InputFile) -> bool:
    return any(
        as_str(record.get("schema_version")).startswith("ATIF") or record.keys() >= {"agent", "steps"}
        for record in source.preview_without_chats
    )


def split(source: InputFile) -> Iterator[FoundRun]:
    for value, trajectory in source.objects():
        if not isinstance(trajectory.get("steps"), list):
            source.report_bad(value.line, "a trajectory needs a list of `steps`")
            continue
        stable_items = [_identity(step, _STEP_IDENTITY) for step in as_dicts(trajectory["steps"])]
        yield FoundRun(
            compact(value.raw), key=_identity(trajectory, _TRAJECTORY_IDENTITY).decode(), stable_items=stable_items
        )


def _identity(record: Json, keys: tuple[str, ...]) -> bytes:
    return jsonish.canonical([record.get(key) for key in keys])


def read(record: bytes) -> Log:
    trajectory = as_dict(jsonish.loads(record))
    agent = as_dict(trajectory.get("agent"))
    totals = as_dict(trajectory.get("final_metrics"))
    log = Log([], model=as_str(agent.get("model_name")) or None)
    _add_trajectory(log, trajectory, conversation_numbers=count())
    log.facts = as_dict(totals.get("extra")) | as_dict(trajectory.get("extra"))
    log.usage = fields.make_usage(
        input=totals.get("total_prompt_tokens"),
        output=totals.get("total_completion_tokens"),
        cache_read=totals.get("total_cached_tokens"),
    )
    log.cost = fields.as_amount(totals.get("total_cost_usd"))
    timestamps = [fields.as_timestamp(step.get("timestamp")) for step in as_dicts(trajectory.get("steps"))]
    log.started_at, log.seconds = fields.start_and_duration(timestamps)
    log.client = fields.join_known("/", as_str(agent.get("name")), as_str(agent.get("version")))
    return log


def _add_trajectory(log: Log, trajectory: Json, conversation_numbers: Iterator[int]) -> None:
    """Add a trajectory as one conversation. A sub-agent's goes where a step refers to it, or else at the end."""
    steps = as_dicts(trajectory.get("steps"))
    agent = as_dict(trajectory.get("agent"))
    subagents = as_dicts(trajectory.get("subagent_trajectories"))
    conversation = next(conversation_numbers) if steps else 0
    tools = read_tools(agent["tool_definitions"]) if agent.get("tool_definitions") else None
    for step in steps:
        message = _read_step(step, conversation)
        if message.role == "assistant":
            details = _read_details(step, agent, tools)
            log.model = log.model or details.model
            log.add(message, details)
        else:
            log.add(message)
        for result in as_dicts(as_dict(step.get("observation")).get("results")):
            for reference in as_dicts(result.get("subagent_trajectory_ref")):
                subagent = _take_referenced(subagents, reference)
                if subagent:
                    _add_trajectory(log, subagent, conversation_numbers)
            if result.get("content") is not None:
                log.add(_read_result(result, step, message))
    for subagent in subagents:
        _add_trajectory(log, subagent, conversation_numbers)


def _take_referenced(subagents: list[Json], reference: Json) -> Json | None:
    """Remove and return the trajectory that a reference names, if it is in the list."""
    id_key = "trajectory_id" if reference.get("trajectory_id") else "session_id"
    for subagent in subagents:
        if subagent.get(id_key) == reference.get(id_key):
            subagents.remove(subagent)
            return subagent
    return None


def _make_message(role: Role, content: Any, *, step: Json, conversation: int) -> Message:
    message = read_content(role, content).message()
    message.conversation = conversation
    message.seeded = step.get("is_copied_context") is True
    return message


def _read_step(step: Json, conversation: int) -> Message:
    role = _ROLES.get(as_str(step.get("source")), "system")
    message = _make_message(role, step.get("message"), step=step, conversation=conversation)
    if role == "assistant":
        message.calls = tuple(_read_call(call) for call in as_dicts(step.get("tool_calls")))
        reasoning = as_str(step.get("reasoning_content"))
        if reasoning:
            message.parts += (Part("reasoning", reasoning),)
    return message


def _read_call(call: Json) -> Call:
    return Call(
        name=as_str(call.get("function_name")),
        arguments=arguments_text(call.get("arguments")),
        id=jsonish.as_text(call.get("tool_call_id")),
    )


def _read_result(result: Json, step: Json, step_message: Message) -> Message:
    """Read one result of a step's observation.

    If the step made no call, the result is what a terminal or a parser answered: user text that begins no turn.
    """
    role: Role = "tool" if step_message.calls else "user"
    message = _make_message(role, result["content"], step=step, conversation=step_message.conversation)
    message.call_id = jsonish.as_text(result.get("source_call_id"))
    message.continues = not step_message.calls
    return message


def _read_details(step: Json, agent: Json, tools: list[Tool] | None) -> CallDetails:
    metrics = as_dict(step.get("metrics"))
    usage = fields.make_usage(
        input=metrics.get("prompt_tokens"),
        output=metrics.get("completion_tokens"),
        cache_read=metrics.get("cached_tokens"),
        cache_write=as_dict(metrics.get("extra")).get("cache_creation_input_tokens"),
    )
    return CallDetails(
        usage=usage,
        cost=fields.as_amount(metrics.get("cost_usd")),
        model=as_str(step.get("model_name") or agent.get("model_name")) or None,
        started_at=fields.as_timestamp(step.get("timestamp")),
        tools=tools,
    )


IMPORTER = Importer(recognises, split, read)
