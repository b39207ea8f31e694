"""Reading the output of `opencode export`: a session's `info`, and its messages with their parts."""

from tracekit.core import jsonish
from tracekit.core.gaps import EVERYTHING, Gap, unknown_content
from tracekit.core.jsonish import Json, as_dict, as_dicts, as_str
from tracekit.core.transcript import Message
from tracekit.importers import fields
from tracekit.importers.endings import NEVER_ENDED, failed_turn
from tracekit.importers.formats import omissions
from tracekit.importers.formats.opencode import steps
from tracekit.providers.drafts import MessageDraft
from tracekit.transcripts.logs import CallDetails, Log, SubAgent

# A mention of an agent, which the text has too, and the request for a summary.
_MARKER_PARTS = ("agent", "compaction")
# The harness says this before a command that the user ran, which it then records as the assistant's call.
_USER_RAN_A_COMMAND = "The following tool was executed by the user"
_SANITIZED = Gap("redacted", "the session was exported with --sanitize", ("arguments", "results", "text", "prompt"))


def is_export(record: Json) -> bool:
    if as_str(as_dict(record.get("info")).get("id")).startswith("ses_"):
        return not any("role" in message for message in as_dicts(record.get("messages")))
    return any("info" in message and "parts" in message for message in as_dicts(record.get("messages")))


def session_id_of(export: Json) -> str:
    return as_str(as_dict(export.get("info")).get("id"))


def is_sanitized(export: Json) -> bool:
    return as_str(as_dict(export.get("info")).get("directory")).startswith("[redacted:")


def read_export(export: Json, sub_agents: dict[str, Json | None]) -> Log:
    """Read a session. `sub_agents` has other exports by session id, each of which becomes None once it is read."""
    session = as_dict(export.get("info"))
    version = as_str(session.get("version"))
    log = Log([], client=fields.join_known("/", "opencode", version))
    if is_sanitized(export):
        log.gaps.append(_SANITIZED)
    else:
        log.folder = as_str(session.get("directory")) or None
    messages = omissions.listed_objects(export.get("messages"), "a list of messages", log.gaps)
    times: list[float | None] = []
    for message in _without_undone(messages, as_dict(session.get("revert"))):
        info = as_dict(message.get("info"))
        parts = omissions.listed_objects(message.get("parts"), "a list of parts", log.gaps)
        if info.get("role") == "user":
            _add_prompt(log, info, parts)
        elif info.get("role") == "assistant":
            _add_response(log, info, parts)
            for delegation in steps.delegations_in(parts):
                _add_sub_agent(log, delegation, sub_agents)
        else:
            log.add_gap(unknown_content("message", info.get("role") or message.get("type"), EVERYTHING))
        times += map(fields.as_timestamp, as_dict(info.get("time")).values())
    log.started_at, log.seconds = fields.start_and_duration(times)
    return log


def _add_sub_agent(log: Log, delegation: steps.Delegation, sub_agents: dict[str, Json | None]) -> None:
    export = sub_agents.get(delegation.session_id)
    if export is None:
        if delegation.session_id not in sub_agents:  # or else the call resumed one that has been read
            log.add_gap(omissions.unseen_sub_agent(delegation.agent))
        return
    sub_agents[delegation.session_id] = None
    inner = read_export(export, sub_agents)
    if not inner.messages or inner.messages[0].conversation:
        log.add_gap(omissions.unseen_sub_agent(delegation.agent))
        return
    first_conversation = len(log.sub_agents) + 1
    log.sub_agents[first_conversation] = SubAgent(delegation.agent, delegation.call_id)
    for conversation, sub_agent in inner.sub_agents.items():
        log.sub_agents[first_conversation + conversation] = sub_agent
    for position, message in enumerate(inner.messages):
        message.conversation += first_conversation
        log.add(message, inner.details.get(position))
    for gap in inner.gaps:
        log.add_gap(gap)
    if inner.incomplete == NEVER_ENDED:  # it may have been exported while it still ran
        log.add_gap(omissions.unfinished_sub_agent(delegation.agent))


def _without_undone(messages: list[Json], revert: Json) -> list[Json]:
    """Leave out what `/undo` took back. OpenCode itself deletes that only when the next prompt is sent."""
    for position, message in enumerate(messages):
        if revert and as_dict(message.get("info")).get("id") == revert.get("messageID"):
            parts = as_dicts(message.get("parts"))
            part_ids = [part.get("id") for part in parts]
            if revert.get("partID") and revert["partID"] in part_ids:
                return [*messages[:position], message | {"parts": parts[: part_ids.index(revert["partID"])]}]
            return messages[:position]
    return messages


def _add_prompt(log: Log, info: Json, parts: list[Json]) -> None:
    """Add what the user wrote and then, as a message that begins no turn, what OpenCode added to it."""
    if as_str(info.get("system")) and not log.messages:
        log.add(Message("system", info["system"]))
    written = MessageDraft("user")
    added = MessageDraft("user")
    for part in parts:
        kind = part.get("type")
        if kind == "text":
            if not part.get("ignored"):  # such text is shown, but never sent
                omissions.add_text(added if part.get("synthetic") else written, part.get("text"))
        elif kind == "file":
            written.add(steps.read_file(part))
        elif kind == "subtask":
            omissions.add_text(written, part.get("prompt"))
        elif kind not in _MARKER_PARTS:
            written.add_unknown("part", kind, part)
    if written.content or written.gaps:
        log.add(written.message())
        log.incomplete = NEVER_ENDED
    if added.content or added.gaps:
        context = added.message()
        context.continues = True
        log.add(context)


def _add_response(log: Log, info: Json, parts: list[Json]) -> None:
    last_message = log.messages[-1] if log.messages else Message("user")
    is_users_command = last_message.continues and last_message.text == _USER_RAN_A_COMMAND
    incomplete_before = log.incomplete
    model = as_str(info.get("modelID")) or None
    times = as_dict(info.get("time"))
    message_steps = steps.split_steps(parts)
    for step in message_steps:
        finish = steps.finish_of(step)
        details = CallDetails(model=model)
        if step is message_steps[0]:
            details.started_at = fields.as_timestamp(times.get("created"))
        if step is message_steps[-1]:
            finish = _finish_of_message(info, len(message_steps)) | finish
        response = steps.add_step(log, step, finish, details)
        if not response.calls:  # a message is completed only when its tools have run
            details.ms = fields.elapsed_ms(details.started_at, fields.as_timestamp(times.get("completed")))
        response.seeded = is_users_command
        if info.get("summary") is True:
            response.reply = ""
        elif info.get("structured") is not None and step is message_steps[-1]:
            response.reply = jsonish.as_text(info["structured"])
            log.incomplete = None

    if is_users_command or info.get("summary") is True:
        log.incomplete = incomplete_before
        return
    log.model = model or log.model
    if info.get("error"):
        log.incomplete = failed_turn(steps.describe_error(as_dict(info["error"])))
    elif not parts and not info.get("finish"):
        log.incomplete = NEVER_ENDED


def _finish_of_message(info: Json, step_count: int) -> Json:
    """Return what a message says about the end of its last step, in the shape of a `step-finish` part."""
    has_completed = as_dict(info.get("time")).get("completed") and not info.get("error")
    if not (info.get("finish") or has_completed):
        return {}
    if step_count > 1:  # its cost is then that of all the steps
        return {"reason": info.get("finish")}
    return {"reason": info.get("finish"), "tokens": info.get("tokens"), "cost": info.get("cost")}
