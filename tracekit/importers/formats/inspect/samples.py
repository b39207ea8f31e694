"""The reader for one Inspect sample.

A sample's `messages` are the conversation. Its `events` add usage, tools and sub-agents.
"""

from functools import partial
from typing import Any

from tracekit.core import jsonish
from tracekit.core.gaps import EVERYTHING, Gap
from tracekit.core.jsonish import Json, as_count, as_dict, as_dicts, as_str
from tracekit.core.text import clip
from tracekit.importers import fields
from tracekit.importers.formats.inspect.events import agent_events
from tracekit.importers.formats.inspect.merging import MessageMerger
from tracekit.importers.formats.inspect.messages import ATTACHMENT_SCHEMES, first_choice, read_usage
from tracekit.providers.drafts import error_text
from tracekit.transcripts.logs import Log

# These keys of an event are bulky and seldom read, so their attachments are not resolved with the rest.
_BULKY_EVENT_KEYS = ("input", "call", "events")


def read(record: bytes) -> Log:
    stored = as_dict(jsonish.loads(record))
    eval_spec = as_dict(stored.get("eval"))
    sample = as_dict(stored.get("sample"))
    transcript = as_dict(sample.get("transcript"))  # where early releases kept the attachments and events
    attachments = as_dict(sample.get("attachments") or transcript.get("content"))
    written_events = sample.get("events") or transcript.get("events")
    events = [(scope, _resolve_event(event, attachments)) for scope, event in agent_events(as_dicts(written_events))]
    log = Log(
        messages=[],
        model=as_str(eval_spec.get("model")) or None,
        facts=_read_facts(sample, attachments),
        started_at=_start_time(sample, eval_spec),
        seconds=fields.as_amount(sample.get("total_time")),
        client="inspect",
        git_commit=as_str(as_dict(eval_spec.get("revision")).get("commit")) or None,
    )
    items = as_dicts(_resolve_attachments(sample.get("messages"), attachments))
    pool = as_dicts(as_dict(sample.get("events_data")).get("messages"))
    output = as_dict(first_choice(as_dict(sample.get("output"))).get("message"))
    MessageMerger(log, items, events, input_of=partial(_read_input, pool, attachments)).merge(output)
    if not log.details:
        counts_by_model = as_dicts(list(as_dict(sample.get("model_usage")).values()))
        log.usage = fields.total_usage(read_usage(counts) for counts in counts_by_model)
    if not (fields.has_only_objects(sample.get("messages")) and fields.has_only_objects(written_events)):
        log.add_gap(Gap("unreadable", "a message or an event is not an object", EVERYTHING))
    _note_ending(log, sample)
    return log


def _note_ending(log: Log, sample: Json) -> None:
    """Note what stopped a sample, if the agent didn't end it."""
    error = error_text(sample)
    limit = as_str(as_dict(sample.get("limit")).get("type"))
    if error:
        log.incomplete = f"the sample ended with an error ({clip(error)})"
    elif limit == "operator":
        log.incomplete = "the sample was stopped by its operator"
    elif limit:
        log.add_gap(Gap("cut-short", f"the sample was stopped at its {clip(limit)} limit"))


def _resolve_event(event: Json, attachments: Json) -> Json:
    return {
        key: value if key in _BULKY_EVENT_KEYS else _resolve_attachments(value, attachments)
        for key, value in event.items()
    }


def _read_input(pool: list[Json], attachments: Json, event: Json) -> list[Json]:
    """Return the messages that a model event was sent. Newer logs give them as ranges of the sample's `pool`."""
    items = list(as_dicts(event.get("input")))
    for reference in fields.as_list(event.get("input_refs")):
        if isinstance(reference, list) and len(reference) == 2:
            start, stop = reference
            items += pool[as_count(start) or 0 : as_count(stop) or 0]
    return as_dicts(_resolve_attachments(items, attachments))


def _start_time(sample: Json, eval_spec: Json) -> float | None:
    events = as_dicts(sample.get("events"))
    first_event = events[0] if events else {}
    return fields.as_timestamp(sample.get("started_at") or first_event.get("timestamp") or eval_spec.get("created"))


def _read_facts(sample: Json, attachments: Json) -> Json:
    facts = {"target": _resolve_attachments(sample.get("target"), attachments), "metadata": sample.get("metadata")}
    facts = {key: value for key, value in facts.items() if value}
    scores = as_dict(sample.get("scores"))
    if not scores and sample.get("score"):
        scores = {"score": sample["score"]}
    for name, score in scores.items():
        facts[name] = fields.as_score(as_dict(score).get("value"))
    limit = as_dict(sample.get("limit")).get("type")
    if limit:
        facts["limit"] = limit
    return facts


def _resolve_attachments(value: Any, attachments: Json) -> Any:
    """Return a copy of a value in which each reference to an attachment is replaced by its content."""
    if isinstance(value, str) and value.startswith(ATTACHMENT_SCHEMES):
        return attachments.get(value.partition("://")[2], value)
    if isinstance(value, list):
        return [_resolve_attachments(item, attachments) for item in value]
    if isinstance(value, dict):
        return {key: _resolve_attachments(item, attachments) for key, item in value.items()}
    return value
