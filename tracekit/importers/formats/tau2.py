"""The importer for the results of tau2-bench.

A run is one simulation. Its record also holds its task, and the settings of the whole file.
"""

from collections.abc import Iterator

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, as_count, as_dict, as_dicts, as_str
from tracekit.core.transcript import Message, Usage
from tracekit.importers import fields
from tracekit.importers.files.inputs import InputFile
from tracekit.importers.importer import FoundRun, Importer
from tracekit.providers.dialects import openai_chat
from tracekit.transcripts.logs import CallDetails, Log

_ERROR_TERMINATIONS = ("infrastructure_error", "unexpected_error")


def _has_bare_simulations(source: InputFile) -> bool:
    return any(record.keys() >= {"task_id", "termination_reason"} for record in source.preview)


def _is_results(record: Json) -> bool:
    return "simulations" in record or "agent_info" in as_dict(record.get("info"))


def recognises(source: InputFile) -> bool:
    return any(_is_results(record) for record in source.preview) or _has_bare_simulations(source)


def split(source: InputFile) -> Iterator[FoundRun]:
    if _has_bare_simulations(source):
        return (_make_run(simulation, info={}, tasks={}) for _, simulation in source.objects())
    return _split_results(source)


def _split_results(source: InputFile) -> Iterator[FoundRun]:
    info: Json | None = None
    tasks: dict[str, Json] = {}  # by id
    # Simulations wait for `info` and `tasks`. They have to only in a file whose keys were put in another order.
    waiting: list[Json] = []
    for path, value in source.members("tasks", "simulations"):
        if path not in ("info", "tasks", "simulations"):
            continue
        member = source.parse_object(value)
        if member is not None:
            if path == "info":
                info = member
            elif path == "tasks":
                tasks[jsonish.as_text(member.get("id"))] = member
            elif isinstance(member.get("messages") or member.get("ticks") or [], list):
                waiting.append(member)
            else:
                source.report_bad(value.line, "a simulation's `messages` must be a list")
        if path == "simulations" and info is not None and tasks:
            while waiting:
                yield _make_run(waiting.pop(0), info, tasks)
    for simulation in waiting:
        yield _make_run(simulation, info or {}, tasks)


def _make_run(simulation: Json, info: Json, tasks: dict[str, Json]) -> FoundRun:
    task_id = jsonish.as_text(simulation.get("task_id"))
    trial = as_count(simulation.get("trial"))
    domain = as_str(as_dict(info.get("environment_info")).get("domain_name"))
    return FoundRun(
        jsonish.dumps({"info": info, "task": tasks.get(task_id), "simulation": simulation}).encode(),
        scenario=fields.join_known("-", domain, task_id),
        trial=None if trial is None else trial + 1,
        key=as_str(simulation.get("id")) or None,
    )


def read(record: bytes) -> Log:
    stored = as_dict(jsonish.loads(record))
    simulation = as_dict(stored.get("simulation"))
    info = as_dict(stored.get("info"))
    log = Log(
        messages=[],
        model=as_str(as_dict(info.get("agent_info")).get("llm")) or None,
        facts=_read_facts(simulation, stored.get("task")),
        cost=fields.as_amount(simulation.get("agent_cost")),
        started_at=fields.as_timestamp(simulation.get("start_time")),
        seconds=fields.as_amount(simulation.get("duration")),
        git_commit=as_str(info.get("git_commit")) or None,
    )
    policy = as_str(simulation.get("policy") or as_dict(info.get("environment_info")).get("policy"))
    if policy:
        log.add(Message("system", policy))
    _add_messages(log, simulation)
    if simulation.get("termination_reason") in _ERROR_TERMINATIONS:
        log.incomplete = f"the simulation ended with an {simulation['termination_reason'].replace('_', ' ')}"
    return log


def _message_items(simulation: Json) -> Iterator[Json]:
    """Yield a simulation's messages, with each group of `tool_messages` flattened."""
    for item in as_dicts(simulation.get("messages")):
        yield from as_dicts(item.get("tool_messages")) or [item]


def _add_messages(log: Log, simulation: Json) -> None:
    """Add what the agent saw. The simulated user has tools too, and the agent sees neither its calls nor results."""
    previous_time = None
    user_call_ids: list[object] = []
    for item in _message_items(simulation):
        [message] = openai_chat.read_message(item)
        timestamp = fields.as_timestamp(item.get("timestamp"))
        if message.role == "assistant":
            details = _read_details(item, started_at=previous_time or timestamp, ended_at=timestamp)
            if details.usage is None and not log.details:
                details.usage = Usage(0, 0)  # the opening greeting is scripted, and costs nothing
            log.add(message, details)
            user_call_ids = []
        elif message.role == "tool":
            if item.get("requestor") != "user" and item.get("id") not in user_call_ids:
                message.call_id = message.call_id or jsonish.as_text(item.get("id"))
                log.add(message)
        else:
            user_calls = as_dicts(item.get("tool_calls"))
            if user_calls:
                user_call_ids = [call.get("id") for call in user_calls]
            else:
                log.add(message)
        previous_time = timestamp


def _read_details(item: Json, started_at: float | None, ended_at: float | None) -> CallDetails:
    return CallDetails(
        usage=openai_chat.read_usage(item.get("usage")),
        cost=fields.as_amount(item.get("cost")),
        started_at=started_at,
        ms=fields.elapsed_ms(started_at, ended_at),
    )


def _read_facts(simulation: Json, task: Json | None) -> Json:
    rewards = as_dict(simulation.get("reward_info"))
    facts = {
        "reward": fields.as_score(rewards.get("reward")),
        "reward_breakdown": rewards.get("reward_breakdown"),
        "termination_reason": simulation.get("termination_reason"),
        "expected_calls": _expected_calls(task) if task else task,
    }
    return {key: value for key, value in facts.items() if value is not None}


def _expected_calls(task: Json) -> list[Json]:
    """Return the calls that a task expects of the agent, without those that it expects of the user."""
    actions = as_dicts(as_dict(task.get("evaluation_criteria")).get("actions"))
    return [
        {"name": action.get("name"), "arguments": action.get("arguments")}
        for action in actions
        if action.get("requestor") != "user"
    ]


IMPORTER = Importer(recognises, split, read)
