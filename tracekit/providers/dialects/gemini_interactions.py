"""This dialect reads Gemini's Interactions API, whose input and output are lists of steps."""

from typing import Any

from tracekit.core import jsonish
from tracekit.core.gaps import Gap, unknown_content, unreadable
from tracekit.core.jsonish import Json, add_counts, as_count, as_dict, as_dicts, as_str
from tracekit.core.transcript import Message, Tool, Usage
from tracekit.providers.dialect import Dialect, Request, Response
from tracekit.providers.dialects.blocks import ends_with_prefill, list_blocks
from tracekit.providers.dialects.gemini_steps import (
    CONTENT_TYPES,
    HOSTED_TOOLS,
    STEPS_WITH_DELTAS,
    read_input,
    read_output,
    role_of_step,
)
from tracekit.providers.drafts import error_text, make_tool
from tracekit.providers.fields import RequestFields
from tracekit.providers.history import RequestMessages, read_history

# A request for this path fetches the response of a background call.
FETCH_PATH = r"/v1\w*/(?:projects/.+/)?interactions/[^/]+$"

_RUNNING = ("in_progress", "queued")
_LAST_EVENTS = ("interaction.completed", "interaction.cancelled")
_EVENTS_WITHOUT_STEPS = ("interaction.created", "interaction.status_update", "step.stop", "error", *_LAST_EVENTS)
_HARMLESS_DELTAS = ("thought_signature", "text_annotation_delta", "image_annotation_delta")


def read_request(fields: RequestFields, path: str) -> Request:
    history = _read_history(fields)
    instruction = jsonish.as_text(fields.get("system_instruction"))
    system = [Message("system", instruction)] if instruction else []

    declared = as_dicts(fields.get("tools"))
    added, removed_names = _tool_changes(fields.read_each("input", _as_step, keep=_changes_tools))
    entries = declared + added
    # The server has the tools of an agent, a cache, an MCP server and computer use.
    has_unlisted = any(entry.get("type") not in ("function", *HOSTED_TOOLS) for entry in entries)
    choice = as_dict(fields.get("generation_config")).get("tool_choice")
    mode = as_dict(choice.get("allowed_tools")).get("mode") if isinstance(choice, dict) else choice
    return Request(
        messages=history.after(system),
        tools=[tool for tool in map(_read_tool, entries) if tool.name not in removed_names],
        model=as_str(fields.get("model")) or as_str(fields.get("agent")) or None,
        previous_response_id=as_str(fields.get("previous_interaction_id")) or None,
        history_tools=[tool for tool in map(_read_tool, added) if tool.name not in removed_names],
        has_unlisted_tools=has_unlisted or bool(fields.get("agent") or fields.get("cached_content")),
        has_stored_prompt=bool(fields.get("cached_content")),
        forces_call=mode == "any",
        ends_with_prefill=ends_with_prefill(history),
    )


def _read_tool(entry: Json) -> Tool:
    name = entry.get("name") if entry.get("type") == "function" else entry.get("type")
    return make_tool(name, entry.get("description"), entry.get("parameters"))


def _read_history(fields: RequestFields) -> RequestMessages:
    if not fields.is_array("input"):
        return RequestMessages(fields.read("input", read_input))
    return read_history(fields, "input", _as_step, read_input, role_of_step)


def _as_step(item: Any) -> list[Any]:
    return [item]


def _changes_tools(step: Any) -> bool:
    return isinstance(step, dict) and bool(_added_tools(step) or step.get("removed_tools"))


def _added_tools(step: Json) -> list[Json]:
    entries = as_dicts(step.get("added_tools"))
    if step.get("type") in ("tool_search_result", "function_result") and isinstance(step.get("result"), list):
        entries += [item for item in as_dicts(step["result"]) if item.get("type") == "function"]
    return entries


def _tool_changes(steps: list[Json]) -> tuple[list[Json], set[str]]:
    """Return the tools that an input's steps add or load, and the names of those that they leave removed."""
    added: list[Json] = []
    removed_names: set[str] = set()
    for step in steps:
        entries = _added_tools(step)
        removed_names.update(_read_tool(entry).name for entry in as_dicts(step.get("removed_tools")))
        removed_names.difference_update(_read_tool(entry).name for entry in entries)
        added += entries
    return added, removed_names


def read_response(events: list[Json]) -> Response:
    response = Response()
    steps = _Steps()
    interaction: Json = {}
    for event in events:
        kind = event.get("event_type")
        response.error = error_text(event) or response.error
        if kind == "step.start":
            steps.start(as_count(event.get("index")), as_dict(event.get("step")))
        elif kind == "step.delta":
            steps.add_delta(as_count(event.get("index")), as_dict(event.get("delta")))
        elif kind is None and "status" in event:
            interaction = dict(event)
            response.closed = True
            response.pending = event["status"] in _RUNNING
        elif kind in _EVENTS_WITHOUT_STEPS:
            interaction.update({key: event[key] for key in ("status", "usage") if event.get(key)})
            interaction.update(as_dict(event.get("interaction")))
            if kind == "interaction.cancelled":
                interaction["status"] = "cancelled"
            if kind in _LAST_EVENTS:
                response.closed = True
        elif not event.get("error"):
            steps.gaps.append(unknown_content("event", kind))

    response.message = _read_message(interaction, steps)
    response.id = as_str(interaction.get("id")) or None
    response.model = as_str(interaction.get("model")) or None
    response.usage = _read_usage(interaction)

    status = jsonish.as_text(interaction.get("status"))
    if status and status not in _RUNNING:
        response.finished = True
        response.stop_reason = status
    if status == "failed" and not response.error:
        messages = [as_str(error.get("message")) for error in as_dicts(interaction.get("errors"))]
        response.error = "; ".join(messages) or "the interaction failed"
    return response


def _read_message(interaction: Json, streamed: "_Steps") -> Message:
    """Read the steps that were streamed or those of the whole interaction, which a stream's end may repeat."""
    gaps = streamed.gaps
    whole_steps = list_blocks(interaction.get("steps"), gaps)
    if interaction.get("outputs"):  # the music models answer in this older field
        whole_steps.append({"type": "model_output", "content": interaction["outputs"]})
    fewer_steps, more_steps = sorted((whole_steps, streamed.finish()), key=len)
    message = read_output(more_steps)
    message.gaps = tuple(dict.fromkeys([*message.gaps, *read_output(fewer_steps).gaps, *gaps]))
    return message


class _Steps:
    """The steps of a streamed response, each of which comes as a start and then deltas."""

    def __init__(self) -> None:
        self.gaps: list[Gap] = []
        self._steps: list[Json] = []
        self._positions: dict[int | None, int] = {}  # by the wire's index
        self._arguments: dict[int, list[str]] = {}  # by position

    def start(self, index: int | None, step: Json) -> None:
        self._positions[index] = len(self._steps)
        # Its lists are copied, since deltas are appended to them.
        self._steps.append({key: list(value) if isinstance(value, list) else value for key, value in step.items()})

    def add_delta(self, index: int | None, delta: Json) -> None:
        kind = as_str(delta.get("type"))
        if kind in _HARMLESS_DELTAS:
            return
        position = self._positions.get(index)
        if position is None:
            self.gaps.append(unreadable("a delta of a step that never started"))
            return
        step = self._steps[position]
        if kind in CONTENT_TYPES and step.get("type") == "model_output":
            self._append(step, "content", delta)
        elif kind == "thought_summary":
            self._append(step, "summary", delta.get("content"))
        elif kind == "arguments_delta" and step.get("type") != "model_output":
            self._arguments.setdefault(position, []).append(jsonish.as_text(delta.get("arguments")))
        elif kind in STEPS_WITH_DELTAS and kind == step.get("type"):
            earlier_result = as_str(step.get("result"))
            step.update(delta)
            if isinstance(delta.get("result"), str):
                step["result"] = earlier_result + delta["result"]
        else:
            self.gaps.append(unknown_content("delta", kind))

    def _append(self, step: Json, field: str, content: Any) -> None:
        if not isinstance(step.get(field), list):
            step[field] = list_blocks(step.get(field), self.gaps)
        step[field].append(content)

    def finish(self) -> list[Json | str]:
        """Return the steps as a plain response would have them."""
        for position, fragments in self._arguments.items():
            if any(fragments):
                self._steps[position]["arguments"] = "".join(fragments)
        return list(self._steps)


def _read_usage(interaction: Json) -> Usage | None:
    usage = as_dict(interaction.get("usage"))
    if not usage:
        return None
    return Usage(
        input=add_counts(usage.get("total_input_tokens"), usage.get("total_tool_use_tokens")),
        output=add_counts(usage.get("total_output_tokens") or 0, usage.get("total_thought_tokens")),
        cache_read=as_count(usage.get("total_cached_tokens")) or 0,
        service_tier=as_str(interaction.get("service_tier")) or None,
    )


def has_shape(fields: RequestFields, event: Json) -> bool:
    is_interaction = event.get("object") == "interaction" or event.get("event_type") == "interaction.created"
    return is_interaction and ("input" in fields or "previous_interaction_id" in fields)


DIALECT = Dialect(
    name="gemini-interactions",
    provider="gemini",
    path_pattern=r"/v1(?:alpha|beta)?\d*/(?:projects/.+/)?interactions$",
    has_shape=has_shape,
    read_request=read_request,
    read_response=read_response,
)
