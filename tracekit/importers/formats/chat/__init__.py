"""The importer for lists of OpenAI or Anthropic messages: the chat format, and the other forms that people keep."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, as_dict, as_dicts, as_str
from tracekit.core.text import did_you_mean
from tracekit.core.transcript import Call, Message, Role, Tool
from tracekit.importers import fields
from tracekit.importers.fields import Amount, Trial
from tracekit.importers.files.inputs import InputFile
from tracekit.importers.files.limits import TOO_DEEP, BadRecord
from tracekit.importers.files.scanning import RawValue, compact
from tracekit.importers.formats.chat.extras import apply_extras
from tracekit.importers.importer import FoundRun, Importer
from tracekit.providers.dialects import anthropic, openai_chat, openai_responses
from tracekit.providers.drafts import ROLES, flag_text_beside_results, join_assistant_items
from tracekit.transcripts.logs import Log

# SWE-agent keeps its messages under `history`, and tau-bench under `traj`.
_MESSAGE_LIST_KEYS = ("messages", "history", "traj", "conversation")
_SCORE_KEYS = ("reward", "score")
_ANTHROPIC_BLOCK_SUFFIXES = ("tool_use", "tool_result", "redacted_thinking")
_RESPONSES_ITEM_SUFFIXES = ("reasoning", "_call", "_call_output")


class _RunFields(Struct, kw_only=True, gc=False):
    """The fields of a line other than its messages."""

    scenario: str | int | None = None
    trial: Trial | None = None
    model: str | None = None
    duration_s: Amount | None = None
    tools: list[Any] | None = None
    facts: Json | None = None


class _PlainFunction(Struct, forbid_unknown_fields=True, gc=False):
    """The name and arguments of a tool call in a plain line."""

    name: Annotated[str, Meta(min_length=1)]
    arguments: str


class _PlainCall(Struct, forbid_unknown_fields=True, gc=False):
    """A tool call in a plain line."""

    function: _PlainFunction
    id: str = ""
    type: str = ""


class _PlainMessage(Struct, forbid_unknown_fields=True, gc=False):
    """A message in a plain line."""

    role: Role
    content: str | None = None
    tool_calls: list[_PlainCall] | None = None
    tool_call_id: str = ""
    name: str = ""
    refusal: None = None
    function_call: None = None
    weight: Literal[0, 1] = 1


class _PlainLine(_RunFields, forbid_unknown_fields=True):
    """A line of OpenAI messages with nothing unusual in it.

    Nearly every line has exactly this shape, and decoding straight into it is twice as quick as the general path.
    """

    messages: list[_PlainMessage]


_decode_plain_line = msgspec.json.Decoder(_PlainLine).decode


def _as_plain_line(record: bytes) -> _PlainLine | None:
    try:
        return _decode_plain_line(record)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None


def _is_message(item: Json) -> bool:
    if "messages" in item:
        return False
    return "role" in item or as_str(item.get("type")).endswith(_RESPONSES_ITEM_SUFFIXES)


def _message_list(line: Json) -> Any:
    """Return whatever the line has in the place of its messages, or None."""
    return fields.first_present(line, *_MESSAGE_LIST_KEYS)


def recognises(source: InputFile) -> bool:
    for record in source.preview:
        if "messages" in record or _is_message(record):
            return True
        if any(_is_message(item) for item in as_dicts(_message_list(record))):
            return True
    # SWE-agent's files begin with `trajectory`, which may fill the whole preview.
    return bool(source.preview) and "trajectory" in source.preview[0]


class _BareMessages:
    """Messages that follow one another with no run around them. Those of one array, or of none, are one run."""

    def __init__(self, source: InputFile, array: int | None) -> None:
        self.array = array
        self.messages: list[bytes] = []
        self._source = source
        self._bad_records_before = source.bad_records

    def as_run(self) -> FoundRun:
        has_bad_records = self._source.bad_records > self._bad_records_before
        # Where each line is an array, a bad line was a run of its own.
        is_whole_line = self.array is not None and self._source.is_line_delimited
        problem = "some of its messages could not be read" if has_bad_records and not is_whole_line else None
        stable_items = self.messages
        return FoundRun(
            b'{"messages":[%s]}' % b",".join(self.messages), key="", stable_items=stable_items, problem=problem
        )


def split(source: InputFile) -> Iterator[FoundRun]:
    bare: _BareMessages | None = None
    for item in _runs_and_bare_messages(source):
        if bare and (isinstance(item, FoundRun) or item.array != bare.array):
            yield bare.as_run()
            bare = None
        if isinstance(item, FoundRun):
            yield item
        else:
            bare = bare or _BareMessages(source, item.array)
            bare.messages.append(compact(item.raw))
    if bare:
        yield bare.as_run()


def _runs_and_bare_messages(source: InputFile) -> Iterator[FoundRun | RawValue]:
    """Validate each record of a file. A run is yielded as a FoundRun, and a bare message as it was written."""
    for value in source.values():
        try:
            plain_line = _as_plain_line(value.raw)
            if plain_line:
                if jsonish.too_deep(msgspec.json.encode([plain_line.facts, plain_line.tools])):
                    raise BadRecord(TOO_DEEP)
                yield _make_run(value, plain_line)
                continue
            line = value.parse()
            if isinstance(line, list):
                line = {"messages": line}
            if not isinstance(line, dict):
                raise BadRecord("expected a JSON object with `messages`")
            if _is_message(line):
                _read_messages([line])  # only to validate it
                yield value
            elif "type" in line and _message_list(line) is None:
                source.left_out["records of other types"] += 1
            else:
                yield run_from_line(value, line)
        except BadRecord as problem:
            source.report_bad(value.line, str(problem))


def run_from_line(value: RawValue, line: Json) -> FoundRun:
    """Validate a line that holds a whole run, given both raw and parsed. Raises BadRecord."""
    _read_line(line)
    run = _make_run(value, _read_run_fields(line))
    if "history" in line:
        # SWE-agent writes its trajectory again after every step, so this run may grow.
        stable_items = [jsonish.canonical(message) for message in fields.as_list(line["history"])]
        return msgspec.structs.replace(run, key="", stable_items=stable_items)
    return run


def _make_run(value: RawValue, run_fields: _RunFields) -> FoundRun:
    scenario = None if run_fields.scenario is None else str(run_fields.scenario)
    return FoundRun(compact(value.raw), scenario, run_fields.trial)


def _read_run_fields(line: Json) -> _RunFields:
    given = {key: line[key] for key in _RunFields.__struct_fields__ if line.get(key) not in (None, "")}
    tools = line.get("tools") or line.get("functions")
    if tools:
        given["tools"] = fields.as_list(tools) or tools
    # tau-bench counts trials from 0.
    if "traj" in line and type(given.get("trial")) is int:
        given["trial"] += 1
        given["scenario"] = line.get("task_id")
    return fields.convert(given, _RunFields)


def _read_messages(items: list[Any]) -> list[Message]:
    """Read messages in any mix of the OpenAI chat, OpenAI Responses and Anthropic shapes. Raises BadRecord."""
    messages: list[Message] = []
    for number, item in enumerate(items, 1):
        if not isinstance(item, dict):
            raise BadRecord(f"message {number} is not an object")
        if item.get("role") is None and _is_message(item):
            # The Responses API splits one response into several items.
            messages[-1:] = join_assistant_items([*messages[-1:], *openai_responses.read_item(item)])
            continue
        for message in _read_item_with_role(item, number):
            message.seeded = item.get("is_demo") is True
            messages.append(message)
    return messages


def _read_item_with_role(item: Json, number: int) -> list[Message]:
    role = item.get("role")
    if as_str(role) not in ROLES:
        raise BadRecord(f"message {number} has the role {role!r}{did_you_mean(str(role), ROLES)}")
    if any(as_str(block.get("type")).endswith(_ANTHROPIC_BLOCK_SUFFIXES) for block in as_dicts(item.get("content"))):
        return flag_text_beside_results(anthropic.read_message(item))

    call_id = item.get("tool_call_id")
    if not call_id:
        call_ids = fields.as_list(item.get("tool_call_ids"))
        call_id = call_ids[0] if call_ids else None
    calls = fields.as_list(item.get("tool_calls")) or item.get("tool_calls")
    messages = openai_chat.read_message(item | {"tool_call_id": call_id, "tool_calls": calls})
    if role == "assistant" and calls:
        written_calls = len(calls) if isinstance(calls, list) else 1
        if len(messages[0].calls) < written_calls:
            raise BadRecord(f"message {number} has a tool call with no name")
    return messages


def _read_tools(tools: list[Any] | None) -> list[Tool] | None:
    if tools is None:
        return None
    if any("input_schema" in tool for tool in as_dicts(tools)):
        return anthropic.read_tools(tools)
    return openai_chat.read_tools(tools)


def _with_numeric_scores(facts: Json) -> Json:
    """Turn scores that are written as text into numbers. Other facts stay text, since one may be an id such as 007."""
    return facts | {key: fields.as_score(facts[key]) for key in _SCORE_KEYS if key in facts}


def _read_line(line: Json) -> Log:
    """Read a line in any of the accepted forms. Raises BadRecord."""
    message_list = _message_list(line)
    items = fields.as_list(message_list) or message_list
    if not isinstance(items, list):
        raise BadRecord("it has no list of `messages`")
    run_fields = _read_run_fields(line)
    info = as_dict(line.get("info"))  # SWE-agent's summary of the run
    facts = {key: line[key] for key in _SCORE_KEYS if key in line}
    facts |= {key: info[key] for key in ("exit_status", "submission") if key in info}
    facts |= run_fields.facts or {}
    log = Log(
        messages=anthropic.read_system(line.get("system")) + _read_messages(items),
        model=run_fields.model,
        tools=_read_tools(run_fields.tools),
        facts=_with_numeric_scores(facts),
        seconds=run_fields.duration_s,
    )
    stats = as_dict(info.get("model_stats"))
    if stats.get("tokens_sent"):
        log.usage = fields.make_usage(stats["tokens_sent"], stats.get("tokens_received"))
    log.cost = fields.as_amount(stats.get("instance_cost")) or None
    if line.get("tracekit") is not None:
        apply_extras(log, line["tracekit"])
    return log


def _read_plain_line(line: _PlainLine) -> Log:
    messages = []
    # This loop runs for every message that is indexed, so it passes arguments by position, which is quicker.
    # The fields of a Message are role, text, turn, calls, call_id and name.
    for item in line.messages:
        if item.role == "tool":
            messages.append(Message("tool", item.content or "", 0, (), item.tool_call_id, item.name))
        elif item.tool_calls and item.role == "assistant":
            calls = [Call(call.function.name, call.function.arguments or "{}", call.id) for call in item.tool_calls]
            messages.append(Message("assistant", item.content or "", 0, tuple(calls)))
        else:
            messages.append(Message(item.role, item.content or ""))
    return Log(
        messages=messages,
        model=line.model,
        tools=_read_tools(line.tools),
        facts=_with_numeric_scores(line.facts or {}),
        seconds=line.duration_s,
    )


def read(record: bytes) -> Log:
    plain_line = _as_plain_line(record)
    if plain_line:
        return _read_plain_line(plain_line)
    line = jsonish.loads(record)
    return _read_line(line if isinstance(line, dict) else {"messages": line})


IMPORTER = Importer(recognises, split, read)
