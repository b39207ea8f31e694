"""The results of tau2-bench. A run is one simulation, kept with its task and the settings of the whole file."""

from collections.abc import Iterator

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, as_count, as_dict, as_dicts, as_str
from tracekit.core.transcript import Message, Usage
from tracekit.importers import fields
from tracekit.importers.files.inputs import Input
from tracekit.importers.importer import Found, Importer
from tracekit.providers.dialects import openai_chat
from tracekit.transcripts.logs import Log, Measures


def _is_simulation(value: Json) -> bool:
    return value.keys() >= {"task_id", "termination_reason"}


def recognises(source: Input) -> bool:
    return any("simulations" in one or "agent_info" in as_dict(one.get("info")) for one in source.glimpse) or any(
        map(_is_simulation, source.glimpse)
    )


def split(source: Input) -> Iterator[Found]:
    if any(map(_is_simulation, source.glimpse)):
        yield from (_found(simulation, {}, {}) for _, simulation in source.objects())
        return
    info: Json | None = None
    tasks: dict[str, Json] = {}
    waiting: list[Json] = []
    for path, value in source.unfolded("tasks", "simulations"):
        if path in ("info", "tasks", "simulations") and (parsed := source.object(value)) is not None:
            if path == "info":
                info = parsed
            elif path == "tasks":
                tasks[jsonish.as_text(parsed.get("id"))] = parsed
            elif isinstance(parsed.get("messages") or parsed.get("ticks") or [], list):
                waiting.append(parsed)
            else:
                source.bad(value.line, "a simulation's `messages` must be a list")
        # They wait only in a file whose keys have been put in another order.
        while waiting and info is not None and tasks and path == "simulations":
            yield _found(waiting.pop(0), info, tasks)
    yield from (_found(simulation, info or {}, tasks) for simulation in waiting)


def _found(simulation: Json, info: Json, tasks: dict[str, Json]) -> Found:
    task, trial = jsonish.as_text(simulation.get("task_id")), as_count(simulation.get("trial"))
    domain = as_str(as_dict(info.get("environment_info")).get("domain_name"))
    record = jsonish.dumps({"info": info, "task": tasks.get(task), "simulation": simulation}).encode()
    scenario = "-".join(filter(None, (domain, task))) or None
    return Found(record, scenario, None if trial is None else trial + 1, as_str(simulation.get("id")) or None)


def _items(simulation: Json) -> Iterator[Json]:
    for item in as_dicts(simulation.get("messages")):
        yield from as_dicts(item.get("tool_messages")) or [item]


def read(record: bytes) -> Log:
    whole = as_dict(jsonish.loads(record))
    simulation, info = as_dict(whole.get("simulation")), as_dict(whole.get("info"))
    environment, rewards = as_dict(info.get("environment_info")), as_dict(simulation.get("reward_info"))
    log = Log([], as_str(as_dict(info.get("agent_info")).get("llm")) or None)
    if policy := as_str(simulation.get("policy") or environment.get("policy")):
        log.add(Message("system", policy))
    before, users_calls = None, list[object]()
    for item in _items(simulation):
        [message], at = openai_chat.read_message(item), fields.moment(item.get("timestamp"))
        if message.role == "assistant":
            # The opening greeting is scripted, and costs nothing.
            usage = openai_chat.read_usage(item.get("usage")) or (None if log.measures else Usage(0, 0))
            ms = fields.milliseconds(before or at, at)
            log.add(message, Measures(usage, fields.amount(item.get("cost")), None, before or at, ms))
            users_calls = []
        elif message.role == "tool":
            # The simulated user has tools too, and the agent sees neither those calls nor their results.
            if item.get("requestor") != "user" and item.get("id") not in users_calls:
                message.call_id = message.call_id or jsonish.as_text(item.get("id"))
                log.add(message)
        elif calls := as_dicts(item.get("tool_calls")):
            users_calls = [call.get("id") for call in calls]
        else:
            log.add(message)
        before = at
    expected = as_dicts(as_dict(as_dict(whole.get("task")).get("evaluation_criteria")).get("actions"))
    facts = {
        "reward": fields.score(rewards.get("reward")),
        "reward_breakdown": rewards.get("reward_breakdown"),
        "termination_reason": simulation.get("termination_reason"),
        "expected_calls": whole.get("task")
        and [
            {key: one.get(key) for key in ("name", "arguments")} for one in expected if one.get("requestor") != "user"
        ],
    }
    log.facts = {key: value for key, value in facts.items() if value is not None}
    log.cost, log.seconds = fields.amount(simulation.get("agent_cost")), fields.amount(simulation.get("duration"))
    log.started_at, log.git_commit = fields.moment(simulation.get("start_time")), as_str(info.get("git_commit")) or None
    if simulation.get("termination_reason") in ("infrastructure_error", "unexpected_error"):
        log.incomplete = f"the simulation ended with an {simulation['termination_reason'].replace('_', ' ')}"
    return log


IMPORTER = Importer(recognises, split, read)
