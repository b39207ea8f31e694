"""The Agent Trajectory Interchange Format, which Harbor writes."""

from collections.abc import Iterator
from itertools import count
from typing import Any

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, as_dict, as_dicts, as_str
from tracekit.core.transcript import Call, Message, Part, Role
from tracekit.importers import fields
from tracekit.importers.files.inputs import Input
from tracekit.importers.files.scanning import compact
from tracekit.importers.importer import Found, Importer
from tracekit.providers.dialects.openai_chat import read_content, read_tools
from tracekit.providers.drafts import arguments
from tracekit.transcripts.logs import Log, Measures

_ROLES: dict[str, Role] = {"system": "system", "user": "user", "agent": "assistant", "assistant": "assistant"}


def recognises(source: Input) -> bool:
    return any(
        as_str(one.get("schema_version")).startswith("ATIF") or one.keys() >= {"agent", "steps"}
        for one in source.glimpse_without_chats
    )


def split(source: Input) -> Iterator[Found]:
    for value, trajectory in source.objects():
        if not isinstance(trajectory.get("steps"), list):
            source.bad(value.line, "a trajectory needs a list of `steps`")
            continue
        # A step gets its observation later, so that is no part of what it is.
        parts = [
            jsonish.canonical([step.get(key) for key in ("source", "timestamp", "message", "tool_calls")])
            for step in as_dicts(trajectory["steps"])
        ]
        key = jsonish.canonical([trajectory.get(key) for key in ("session_id", "trajectory_id", "agent")])
        yield Found(compact(value.raw), key=key.decode(), parts=parts)


def _message(role: Role, content: Any, conversation: int, step: Json) -> Message:
    message = read_content(role, content).message()
    message.conversation, message.seeded = conversation, step.get("is_copied_context") is True
    return message


def _add_trajectory(log: Log, trajectory: Json, numbers: Iterator[int]) -> None:
    steps, agent = as_dicts(trajectory.get("steps")), as_dict(trajectory.get("agent"))
    embedded, conversation = as_dicts(trajectory.get("subagent_trajectories")), next(numbers) if steps else 0
    tools = read_tools(agent["tool_definitions"]) if agent.get("tool_definitions") else None
    for step in steps:
        message = _message(_ROLES.get(as_str(step.get("source")), "system"), step.get("message"), conversation, step)
        metrics, measures = as_dict(step.get("metrics")), None
        if message.role == "assistant":
            message.calls = tuple(map(_read_call, as_dicts(step.get("tool_calls"))))
            message.parts += tuple(Part("reasoning", text) for text in [as_str(step.get("reasoning_content"))] if text)
            cached, written = (
                metrics.get("cached_tokens"),
                as_dict(metrics.get("extra")).get("cache_creation_input_tokens"),
            )
            measures = Measures(
                fields.usage(metrics.get("prompt_tokens"), metrics.get("completion_tokens"), cached, written),
                fields.amount(metrics.get("cost_usd")),
                as_str(step.get("model_name") or agent.get("model_name")) or None,
                fields.moment(step.get("timestamp")),
                tools=tools,
            )
            log.model = log.model or measures.model
        log.add(message, measures)
        for result in as_dicts(as_dict(step.get("observation")).get("results")):
            for reference in as_dicts(result.get("subagent_trajectory_ref")):
                name = "trajectory_id" if reference.get("trajectory_id") else "session_id"
                if found := next((one for one in embedded if one.get(name) == reference.get(name)), None):
                    embedded.remove(found)
                    _add_trajectory(log, found, numbers)
            if result.get("content") is not None:
                # With no call to answer, it is how a terminal or a parser talks back, and begins no turn.
                answer = _message("tool" if message.calls else "user", result["content"], conversation, step)
                answer.call_id, answer.continues = jsonish.as_text(result.get("source_call_id")), not message.calls
                log.add(answer)
    for unreferenced in embedded:
        _add_trajectory(log, unreferenced, numbers)


def _read_call(call: Json) -> Call:
    name = jsonish.as_text(call.get("tool_call_id"))
    return Call(as_str(call.get("function_name")), arguments(call.get("arguments")), name)


def read(record: bytes) -> Log:
    trajectory = as_dict(jsonish.loads(record))
    agent, totals = as_dict(trajectory.get("agent")), as_dict(trajectory.get("final_metrics"))
    log = Log([], as_str(agent.get("model_name")) or None)
    _add_trajectory(log, trajectory, count())
    log.facts = as_dict(totals.get("extra")) | as_dict(trajectory.get("extra"))
    log.usage = fields.usage(*(totals.get(f"total_{kind}_tokens") for kind in ("prompt", "completion", "cached")))
    log.cost = fields.amount(totals.get("total_cost_usd"))
    times = (fields.moment(step.get("timestamp")) for step in as_dicts(trajectory.get("steps")))
    log.started_at, log.seconds = fields.extent(times)
    log.client = "/".join(filter(None, (as_str(agent.get("name")), as_str(agent.get("version"))))) or None
    return log


IMPORTER = Importer(recognises, split, read)
