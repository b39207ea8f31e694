"""This module puts a history into the shape that every provider needs: each call followed by its one result."""

import re
from collections.abc import Sequence
from itertools import count

from msgspec.structs import replace

from tracekit.core.errors import TracekitError
from tracekit.core.transcript import Call, Message, Tool
from tracekit.providers.requests.model import Model
from tracekit.providers.requests.prompt import Entry

# Anthropic limits the characters, and OpenAI the length.
_PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_PORTABLE_NAME = re.compile(r"[A-Za-z0-9_-]+")


def paired(entries: Sequence[Entry], model: Model, dialect: str) -> list[Entry]:
    """Return the entries as a writer takes them.

    Results come straight after their calls and in their order, ids are ones that any provider takes, and only the
    model's own answers still have their native form.
    """
    entries = [_with_text_files_inline(entry) for entry in entries]
    taken_ids = {call.id for entry in entries for call in entry.message.calls}
    new_ids = (name for name in (f"call{number:05}" for number in count(1)) if name not in taken_ids)
    used_ids: set[str] = set()
    answered: set[int] = set()
    history = []
    for index, entry in enumerate(entries):
        message = entry.message
        for attachment in entry.attachments:
            attachment.check(model)
        if index in answered:
            continue
        if message.role == "tool":
            # Its call was trimmed away or was written as text, and providers refuse a result that has none.
            history.append(entry._replace(message=Message("user", message.text)))
            continue
        if message.role != "assistant":
            history.append(entry)
            continue

        is_own = entry.native is not None and model.name in entry.native.models and entry.native.dialect == dialect
        calls = []
        results = []
        for call in message.client_calls:
            position = _find_result(call, entries, index + 1, answered)
            answered.add(position)
            is_portable = call.id not in used_ids and _PORTABLE_ID.fullmatch(call.id)
            if not is_own and not is_portable:
                call = replace(call, id=next(new_ids))
            used_ids.add(call.id)
            calls.append(call)
            result = entries[position]
            results.append(result._replace(message=replace(result.message, call_id=call.id, name=call.name)))
        answer = replace(message, text=_text_of(message), calls=tuple(calls))
        history += [Entry(answer, native=entry.native if is_own else None), *results]
    return history


def _with_text_files_inline(entry: Entry) -> Entry:
    texts = [attachment.text for attachment in entry.attachments if attachment.text is not None]
    if not texts:
        return entry
    message = replace(entry.message, text="\n".join([entry.message.text, *texts]))
    return Entry(message, tuple(attachment for attachment in entry.attachments if attachment.text is None))


def _find_result(call: Call, entries: Sequence[Entry], start: int, answered: set[int]) -> int:
    """Find a call's result by its id, or by its name and order where either has no id."""
    for position in range(start, len(entries)):
        result = entries[position].message
        if result.role != "tool" or position in answered:
            continue
        if call.id and result.call_id:
            if call.id == result.call_id:
                return position
        elif result.name in ("", call.name):
            return position
    raise TracekitError(f"the history has a call to {call.name} with no result, and a model can't be sent that")


def _text_of(answer: Message) -> str:
    """Return an answer's text. What its provider ran becomes text too, since no other can be sent such a call."""
    lines = [
        f"[{call.name} {call.arguments}]\n{call.result or ''}".strip()
        for call in answer.calls
        if call.run_by == "provider"
    ]
    lines.append(answer.text or "".join(part.text for part in answer.parts if part.kind == "refusal"))
    return "\n".join(line for line in lines if line)


def check_tool_names(tools: Sequence[Tool], model: Model) -> None:
    """Refuse a name that only Gemini takes. A renamed tool would no longer be the one that the checks name."""
    for tool in tools:
        if model.provider != "gemini" and not _PORTABLE_NAME.fullmatch(tool.name):
            raise TracekitError(f"{model} takes only letters, digits, _ and - in a tool's name, not {tool.name!r}")
