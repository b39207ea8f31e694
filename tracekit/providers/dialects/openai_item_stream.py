"""This module gathers the output items of a Responses stream, for when its last event doesn't have them all."""

from collections import Counter
from typing import Any

from msgspec import Struct

from tracekit.core import jsonish
from tracekit.core.gaps import Gap, unknown_content
from tracekit.core.jsonish import Json, as_count, as_dict, as_str, one_or_many
from tracekit.providers.dialects.openai_content import read_content
from tracekit.providers.dialects.openai_items import read_output

# These values come in `.delta` events, and then whole in a `.done`. For each: its item's type, and its field.
_STREAMED_VALUES = {
    "response.output_text": ("message", "text"),
    "response.refusal": ("message", "refusal"),
    "response.audio.transcript": ("message", "transcript"),
    "response.function_call_arguments": ("function_call", "arguments"),
    "response.custom_tool_call_input": ("custom_tool_call", "input"),
    "response.mcp_call_arguments": ("mcp_call", "arguments"),
    "response.code_interpreter_call_code": ("code_interpreter_call", "code"),
}
# These events report progress, or have what their item will have too. Each is given as a subject, with its stages.
_PROGRESS_STAGES = {
    "response": ("created", "queued", "in_progress", "metadata"),
    "response.audio": ("delta", "done"),
    "response.code_interpreter_call": ("in_progress", "interpreting", "completed"),
    "response.compaction": ("compacting",),
    "response.file_search_call": ("in_progress", "searching", "completed"),
    "response.image_generation_call": ("in_progress", "generating", "partial_image", "completed"),
    "response.inject": ("created", "failed"),
    "response.mcp_call": ("in_progress", "completed", "failed"),
    "response.mcp_list_tools": ("in_progress", "completed", "failed"),
    "response.output_text.annotation": ("added",),
    "response.reasoning": ("delta", "done"),
    "response.reasoning_part": ("added", "done"),
    "response.reasoning_summary_part": ("added", "done"),
    "response.reasoning_summary_text": ("delta", "done"),
    "response.reasoning_text": ("delta", "done"),
    "response.shell_call_command": ("added", "delta", "done"),
    "response.shell_call_output_content": ("delta", "done"),
    "response.steer": ("accepted", "pending", "failed"),
    "response.web_search_call": ("in_progress", "searching", "completed"),
    "codex": ("rate_limits", "response.metadata"),
    "responsesapi": ("websocket_timing",),
}
_HARMLESS_EVENTS = {"keepalive", "ping"} | {
    f"{subject}.{stage}" for subject, stages in _PROGRESS_STAGES.items() for stage in stages
}


class _ItemDraft(Struct):
    """An output item, with the values that were streamed for it."""

    kind: str
    index: int | None
    id: str
    item: Json = {}
    values: dict[str, list[str]] = {}  # the fragments of each field
    is_done: bool = False

    def finish(self) -> Json:
        item = {"type": self.kind} | self.item
        values = {field: "".join(fragments) for field, fragments in self.values.items()}
        if self.kind != "message":
            return item | {field: value for field, value in values.items() if not (self.is_done and item.get(field))}
        if values and not (self.is_done and item.get("content")):
            item["content"] = [
                {"type": "refusal", "refusal": value} if field == "refusal" else value
                for field, value in values.items()
            ]
        return item


class ItemStream:
    """The output items of a response, as its stream has shown them so far."""

    def __init__(self) -> None:
        self.gaps: list[Gap] = []
        self._drafts: list[_ItemDraft] = []

    def add(self, kind: str, event: Json) -> None:
        """Add an event of the given type."""
        subject, _, stage = kind.rpartition(".")
        if subject in _STREAMED_VALUES and stage in ("delta", "done"):
            self._add_value(event, *_STREAMED_VALUES[subject], is_whole=stage == "done")
        elif subject == "response.output_item" and stage in ("added", "done"):
            self._add_item(event, is_done=stage == "done")
        elif subject == "response.content_part" and stage in ("added", "done"):
            self.gaps += read_content("assistant", event.get("part")).gaps
        elif kind not in _HARMLESS_EVENTS:
            self.gaps.append(unknown_content("event", kind))

    def add_early_output(self, output: Any) -> None:
        """Note the gaps in the output of a response that is still in progress. It is usually empty."""
        if output:
            self.gaps += read_output(one_or_many(output)).gaps

    def _add_value(self, event: Json, item_kind: str, field: str, is_whole: bool) -> None:
        draft = self._draft_for(item_kind, event, as_str(event.get("item_id")))
        value = jsonish.as_text(event.get(field if is_whole else "delta"))
        if value and not (is_whole and field in draft.values):
            draft.values.setdefault(field, []).append(value)

    def _add_item(self, event: Json, is_done: bool) -> None:
        item = as_dict(event.get("item"))
        if not item:
            self.gaps.append(Gap("unreadable", "an event that announces an item has none"))
            return
        draft = self._draft_for(_type_of(item), event, as_str(item.get("id")), begins=not is_done)
        if draft.kind == "message":  # the last event's copy, which is the one that is read, may have less
            self.gaps += read_output([item]).gaps
        draft.item = item
        draft.is_done = is_done

    def _draft_for(self, kind: str, event: Json, item_id: str, begins: bool = False) -> _ItemDraft:
        """Find or add the item that an event is about. Some gateways give no index, or no id, or the same for all."""
        index = as_count(event.get("output_index"))
        for draft in reversed(self._drafts):
            if draft.kind != kind:
                continue
            has_same_id = bool(item_id) and item_id == draft.id
            if index is not None and draft.index is not None:
                fits = index == draft.index
            else:
                fits = has_same_id or not (item_id and draft.id)
            is_over = draft.is_done or (begins and bool(draft.item))
            is_repeat = has_same_id and not begins
            if fits and (is_repeat or not is_over):
                return draft
        self._drafts.append(_ItemDraft(kind, index, item_id))
        return self._drafts[-1]

    def finish(self, final_output: list[Any]) -> list[Any]:
        """Return the output that the last event had, and then the streamed items that it lacks.

        They are matched by type and order, because some gateways change an item's id from event to event.
        """
        unmatched = Counter(_type_of(as_dict(item)) for item in final_output)
        output = list(final_output)
        for draft in self._drafts:
            if unmatched[draft.kind]:
                unmatched[draft.kind] -= 1
            elif draft.item or draft.values:
                output.append(draft.finish())
        return output


def _type_of(item: Json) -> str:
    return as_str(item.get("type")) or "message"
