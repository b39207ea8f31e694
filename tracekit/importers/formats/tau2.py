"""The importer for the results of tau2-bench.

A run is one simulation. Its record also holds its task, and the settings of the whole file.
"""

from collections.abc import Iterator

from tracekit.core import jsonish
from tracekit.core.gaps import EVERYTHING, Gap, unknown_content
from tracekit.core.jsonish import Json, as_count, as_dict, as_dicts, as_str
from tracekit.core.text import clip
from tracekit.core.transcript import Message, Usage
from tracekit.importers import fields
from tracekit.importers.files.inputs import InputFile
from tracekit.importers.importer import FoundRun, Importer
from tracekit.providers.dialects import openai_chat
from tracekit.providers.drafts import first_choice
from tracekit.transcripts.logs import CallDetails, Log

_ROLES = ("system", "user", "assistant", "tool")
# The reasons for which a simulation ends: it was over, something other than the agent broke, or the agent was stopped.
_FINISHED = ("user_stop", "agent_stop")
_FAILURES = {
    "infrastructure_error": "an infrastructure error",
    "unexpected_error": "an unexpected error",
    "user_error": "an error of the simulated user's",
}
_STOPPED = ("max_steps", "timeout", "too_many_errors", "context_window_exceeded", "agent_error")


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
    if not fields.has_only_objects(simulation.get("messages")):
        log.add_gap(Gap("unreadable", "a message is not an object", EVERYTHING))
    if simulation.get("ticks") and not simulation.get("messages"):
        log.add_gap(Gap("unknown-content", "the `ticks` of a voice simulation are not read", EVERYTHING))
    _note_ending(log, jsonish.as_text(simulation.get("termination_reason")))
    return log


def _note_ending(log: Log, reason: str) -> None:
    if reason in _FAILURES:
        log.incomplete = f"the simulation ended with {_FAILURES[reason]}"
    elif reason in _STOPPED:
        log.add_gap(Gap("cut-short", f"the simulation was stopped early ({reason})"))
    elif reason and reason not in _FINISHED:
        log.add_gap(Gap("unknown-stop", f"the simulation ended for an unknown reason ({clip(reason)})"))


def _message_items(simulation: Json) -> Iterator[Json]:
    """Yield a simulation's messages, with each group of `tool_messages` flattened."""
    for item in as_dicts(simulation.get("messages")):
        yield from as_dicts(item.get("tool_messages")) or [item]


def _add_messages(log: Log, simulation: Json) -> None:
    """Add what the agent saw. The simulated user has tools too, and the agent sees neither its calls nor results."""
    previous_time = None
    user_call_ids: list[object] = []
    for item in _message_items(simulation):
        if item.get("role") not in _ROLES:
            log.add_gap(unknown_content("role", item.get("role"), EVERYTHING))
            continue
        message = _read_message(item)
        timestamp = fields.as_timestamp(item.get("timestamp"))
        if message.role == "assistant":
            details = _read_details(item, started_at=previous_time or timestamp, ended_at=timestamp)
            if details.usage is None and not log.details:
                details.usage = Usage(0, 0)  # the opening greeting is scripted, and costs nothing
            log.add(message, details)
            user_call_ids = []
        elif message.role == "tool":
            if item.get("requestor") != "user" and item.get("id") not in user_call_ids:
                log.add(message)
        else:
            user_calls = as_dicts(item.get("tool_calls"))
            if user_calls:
                user_call_ids = [call.get("id") for call in user_calls]
            else:
                log.add(message)
        previous_time = timestamp


def _read_message(item: Json) -> Message:
    [message] = openai_chat.read_message({key: item.get(key) for key in ("role", "content", "tool_calls")})
    if message.role == "tool":
        message.call_id = jsonish.as_text(item.get("tool_call_id") or item.get("id"))
        if isinstance(item.get("error"), bool):
            message.ok = not item["error"]
    elif item.get("is_audio"):
        message.gaps += (Gap("unknown-content", "a message is audio", ("text",)),)
    return message


def _read_details(item: Json, started_at: float | None, ended_at: float | None) -> CallDetails:
    # `raw_data` is the provider's whole response or, in early releases, its first choice.
    raw = as_dict(item.get("raw_data"))
    choice = first_choice(raw.get("choices")) or raw
    return CallDetails(
        stop_reason=as_str(choice.get("finish_reason")) or None,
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
        "expected_calls": _expected_calls(task, rewards),
    }
    return {key: value for key, value in facts.items() if value is not None}


def _expected_calls(task: Json | None, rewards: Json) -> list[Json] | None:
    """Return the calls that a task expects of the agent, without those that it expects of the user."""
    if task:
        actions = as_dicts(as_dict(task.get("evaluation_criteria")).get("actions"))
    elif rewards.get("action_checks"):  # a simulation that is kept without its task
        actions = [as_dict(check.get("action")) for check in as_dicts(rewards["action_checks"])]
    else:
        return None
    return [
        {"name": action.get("name"), "arguments": action.get("arguments")}
        for action in actions
        if action.get("requestor") != "user"
    ]


IMPORTER = Importer(recognises, split, read)
