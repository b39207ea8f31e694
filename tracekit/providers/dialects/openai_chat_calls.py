"""This module reads the tool calls of a Chat Completions message, which come whole or as deltas."""

from typing import Any

from msgspec import Struct

from tracekit.core import jsonish
from tracekit.core.gaps import NAMELESS_CALL, Gap
from tracekit.core.jsonish import Json, as_count, as_dict, as_dicts, as_str, one_or_many
from tracekit.core.transcript import Call
from tracekit.providers.drafts import MessageDraft, arguments_text

CALL_FIELDS = ("tool_calls", "function_call", "executed_tools")
_ARGUMENT_FIELDS = ("arguments", "input", "args", "parameters")
# All that a delta may have if it only adds to the call in progress. The last two hold a signature.
_FRAGMENT_FIELDS = ("index", "id", "type", *_ARGUMENT_FIELDS, "extra_content", "provider_specific_fields")
_CALL_OF_WRONG_TYPE = Gap("unreadable", "a tool call is not an object", ("calls",))


def function_in(entry: Json) -> Json:
    """Return the object that has the name of a tool or call: `function`, `custom`, or else the entry itself."""
    return as_dict(entry.get("function")) or as_dict(entry.get("custom")) or entry


def custom_tool_arguments(text: Any) -> Json | None:
    """Wrap the input of a custom tool, which takes text rather than JSON. Checks see it as the argument `input`."""
    return None if text is None else {"input": text}


def _holds_anything(value: Any) -> bool:
    """Return whether a value is more than the blank call with which some vendors fill every message."""
    if isinstance(value, dict):
        return any(_holds_anything(item) for key, item in value.items() if key != "index" and item != "function")
    return bool(value)


class _CallDraft(Struct):
    """A tool call whose deltas are still arriving."""

    is_custom: bool
    is_blank: bool = True
    name: str = ""
    id: str = ""
    fragments: list[str] = []  # of its arguments

    def is_ended_by(self, name: str, call_id: str, has_arguments: bool) -> bool:
        """Return whether a delta with these fields begins another call.

        The index alone doesn't tell: some vendors leave it out, or give every call the same one.
        """
        if not name or not self.name:
            return False
        if name != self.name:
            return True
        if call_id and call_id == self.id:
            return False
        arguments_are_complete = jsonish.loads_or("".join(self.fragments)) is not None
        return arguments_are_complete and (bool(call_id) or has_arguments)

    def finish(self) -> Call:
        text = "".join(self.fragments)
        return Call(self.name, arguments_text(custom_tool_arguments(text) if self.is_custom else text), self.id)


class CallCollector:
    """The tool calls of one message."""

    def __init__(self) -> None:
        self._calls: list[_CallDraft] = []
        self._by_index: dict[int | None, _CallDraft] = {}
        self._executed: dict[object, Json] = {}  # the tools that Groq ran itself, by index
        self._gaps: list[Gap] = []

    def add(self, message: Json, is_whole: bool) -> None:
        """Add the calls of a whole message, or of a delta."""
        if message.keys().isdisjoint(CALL_FIELDS):
            return
        for entry in self._objects_in(message.get("tool_calls")):
            self._add_entry(entry, is_whole)
        for entry in self._objects_in(message.get("function_call")):
            # Some gateways repeat a call in this older form.
            names = [function_in(other).get("name") for other in as_dicts(message.get("tool_calls"))]
            if not names or (entry.get("name") and entry["name"] not in names):
                self._add_entry(entry, is_whole)
        for entry in self._objects_in(message.get("executed_tools")):
            # A stream has each of these twice: when it starts, and again with its output.
            index = None if is_whole else as_count(entry.get("index"))
            key = object() if index is None else index
            self._executed[key] = self._executed.get(key, {}) | entry

    def _objects_in(self, value: Any) -> list[Json]:
        if not value:
            return []
        entries = one_or_many(value)
        if any(entry and not isinstance(entry, dict) for entry in entries):
            self._gaps.append(_CALL_OF_WRONG_TYPE)
        return as_dicts(entries)

    def _add_entry(self, entry: Json, is_whole: bool) -> None:
        function = function_in(entry)
        index = as_count(entry.get("index"))
        call_id = jsonish.as_text(entry.get("id"))
        name = as_str(function.get("name"))
        call = None if is_whole else self._in_progress(index)
        if call is None or call.is_ended_by(name, call_id, has_arguments=bool(function.get("arguments"))):
            call = _CallDraft(is_custom="custom" in entry and "arguments" not in function)
            self._calls.append(call)
        self._by_index[index] = call
        # A name may come again with every delta, so it is never joined.
        call.name = call.name or name
        call.id = call.id or call_id
        call.is_blank = call.is_blank and not name and not _holds_anything(entry)
        call.fragments.append(jsonish.as_text(_arguments_in(function)))
        # An entry of another type, with its content under that type's name, isn't a piece of the call in progress.
        if not name and function is entry and _is_of_another_type(entry):
            self._gaps.append(NAMELESS_CALL)

    def _in_progress(self, index: int | None) -> _CallDraft | None:
        """Return the call that a delta with this index would add to. The first with no index adds to the latest."""
        if index in self._by_index:
            return self._by_index[index]
        if index is None and self._calls:
            return self._calls[-1]
        return None

    def finish(self, draft: MessageDraft) -> None:
        """Add the calls to their message, with a gap for any that can't be read."""
        draft.gaps += self._gaps
        calls = [_read_executed_tool(entry) for entry in self._executed.values()]
        calls += [call.finish() for call in self._calls if not call.is_blank]
        for call in calls:
            if call.name:
                draft.add(call)
            else:
                draft.gaps.append(NAMELESS_CALL)


def _is_of_another_type(entry: Json) -> bool:
    if entry.get("type") not in (None, "", "function", "custom"):
        return True
    return any(value and field not in _FRAGMENT_FIELDS for field, value in entry.items())


def _arguments_in(function: Json) -> Any:
    """Return a call's arguments. Logs also keep them under the names that LangChain and Cohere use."""
    for field in _ARGUMENT_FIELDS:
        if field in function:
            return function[field]
    return None


def _read_executed_tool(entry: Json) -> Call:
    output = entry.get("output")
    return Call(
        as_str(entry.get("name")) or as_str(entry.get("type")),
        arguments_text(entry.get("arguments")),
        result=None if output is None else jsonish.as_text(output),
        run_by="provider",
    )
