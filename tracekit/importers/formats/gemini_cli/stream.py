"""Reading the output of `gemini --output-format stream-json` as a log."""

from tracekit.core import jsonish
from tracekit.core.gaps import EVERYTHING, Gap, unknown_content
from tracekit.core.jsonish import Json, as_count, as_dict, as_str
from tracekit.core.transcript import Message, Usage
from tracekit.importers import fields
from tracekit.importers.endings import NEVER_ENDED, failed_turn
from tracekit.importers.formats import omissions
from tracekit.importers.formats.gemini_cli import tools
from tracekit.importers.formats.streamed import StreamedLog
from tracekit.providers.drafts import MessageDraft, error_text
from tracekit.transcripts.acts.results import GEMINI_SHELL
from tracekit.transcripts.logs import Log

_DISPLAY_ONLY = Gap("missing", "stream-json has what a tool displayed, and not what the model was sent", ("results",))


def is_opening_event(event: Json) -> bool:
    return event.get("type") == "init" and "session_id" in event and "messages" not in event


def read_stream(events: list[Json]) -> Log:
    stream = StreamedLog()
    log = stream.log
    log.client = "gemini-cli"
    tool_names: dict[str, str] = {}  # by call id
    usages = []
    error = ""
    for event in events:
        kind = event.get("type")
        if kind == "init":
            log.model = log.model or as_str(event.get("model")) or None
            log.incomplete = NEVER_ENDED
            error = ""
        elif kind == "message":
            _add_message(stream, event)
        elif kind == "tool_use":
            tool_names[as_str(event.get("tool_id"))] = as_str(event.get("tool_name"))
            _add_call(stream, event)
        elif kind == "tool_result":
            stream.add(_read_result(event, tool_names.get(as_str(event.get("tool_id")), "")))
        elif kind == "error":
            if event.get("severity") != "warning":
                error = as_str(event.get("message")) or "error"
                log.incomplete = failed_turn(error)
        elif kind == "result":
            stats = as_dict(event.get("stats"))
            usages.append(_read_usage(stats))
            log.model = _busiest_model(stats) or log.model
            if event.get("status") != "success":
                error = error_text(event) or error or jsonish.as_text(event.get("status"))
            log.incomplete = failed_turn(error) if error else None
        else:
            log.add_gap(unknown_content("event", kind, EVERYTHING))
    stream.end_response()
    log.usage = fields.total_usage(usages)
    log.started_at, log.seconds = fields.start_and_duration(fields.as_timestamp(e.get("timestamp")) for e in events)
    return log


def _add_message(stream: StreamedLog, event: Json) -> None:
    role = event.get("role")
    if role == "assistant":
        omissions.add_text(stream.response, event.get("content"))
    elif role == "user":
        prompt = MessageDraft("user")
        omissions.add_text(prompt, event.get("content"))
        stream.add(prompt.message())
    else:
        stream.log.add_gap(unknown_content("role", role, EVERYTHING))


def _add_call(stream: StreamedLog, event: Json) -> None:
    call_id = as_str(event.get("tool_id"))
    call = omissions.add_call(stream.response, event.get("tool_name"), event.get("parameters"), call_id)
    sub_agent = tools.sub_agent_name(call) if call else None
    if sub_agent:
        stream.log.add_gap(omissions.unseen_sub_agent(sub_agent))


def _read_result(event: Json, tool: str) -> Message:
    text = error_text(event) or jsonish.as_text(event.get("output"))
    result = Message("tool", text, call_id=as_str(event.get("tool_id")))
    if event.get("status") == "error":
        result.ok = False
    # A command displays its output, but is a "success" whatever its exit code.
    elif tool != GEMINI_SHELL:
        result.ok = True if event.get("status") == "success" else None
        result.gaps = (_DISPLAY_ONLY,)
    return result


def _read_usage(stats: Json) -> Usage | None:
    input_tokens = as_count(stats.get("input_tokens"))
    output_tokens = as_count(stats.get("output_tokens"))
    total_tokens = as_count(stats.get("total_tokens"))
    if input_tokens is not None and output_tokens is not None and total_tokens:
        output_tokens = max(output_tokens, total_tokens - input_tokens)  # only the total counts the thoughts
    return fields.make_usage(input_tokens, output_tokens, cache_read=stats.get("cached"))


def _busiest_model(stats: Json) -> str | None:
    """Return the model that used most tokens. The opening event may name only an alias, such as "auto"."""
    models = as_dict(stats.get("models"))
    return max(models, key=lambda name: as_count(as_dict(models[name]).get("total_tokens")) or 0, default=None)
