"""The importer for lists of OpenAI or Anthropic messages: the chat format, and the other forms that people keep."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct

from tracekit.core import jsonish
from tracekit.core.gaps import Gap
from tracekit.core.jsonish import Json, as_dict, as_dicts, as_str
from tracekit.core.transcript import Call, Message, Role, Tool
from tracekit.importers import fields
from tracekit.importers.endings import MESSAGES_LOST
from tracekit.importers.fields import Amount, Trial
from tracekit.importers.files.inputs import InputFile
from tracekit.importers.files.limits import TOO_DEEP, BadRecord
from tracekit.importers.files.scanning import RawValue, compact
from tracekit.importers.formats.chat.extras import apply_extras
from tracekit.importers.formats.chat.harnesses import apply_swe_agent_info, apply_tau_bench_info
from tracekit.importers.formats.chat.items import add_items, is_message
from tracekit.importers.importer import FoundRun, Importer
from tracekit.providers.dialects import anthropic, openai_chat
from tracekit.transcripts.logs import Log

# SWE-agent keeps its messages under `history`, and tau-bench under `traj`.
_MESSAGE_LIST_KEYS = ("messages", "history", "traj", "conversation")
# Where logs of requests, and preference data, keep the answer to a line's messages.
_RESPONSE_KEYS = ("response", "choices", "completion", "output", "chosen", "preferred_output")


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


def _message_list(line: Json) -> Any:
    """Return whatever the line has in the place of its messages, or None."""
    return fields.first_present(line, *_MESSAGE_LIST_KEYS)


def recognises(source: InputFile) -> bool:
    for record in source.preview:
        if "messages" in record or is_message(record):
            return True
        if any(is_message(item) for item in as_dicts(_message_list(record))):
            return True
    # SWE-agent's files begin with `trajectory`, which may fill the whole preview.
    return bool(source.preview) and "trajectory" in source.preview[0]


class _OtherRecord(NamedTuple):
    """A record that has a `type`, and is neither a run nor a known message. Among bare messages, it is a gap."""

    raw: bytes
    array: int | None


class _BareMessages:
    """Messages that follow one another with no run around them. Those of one array, or of none, are one run."""

    def __init__(self, source: InputFile, array: int | None) -> None:
        self.array = array
        self.messages: list[bytes] = []
        self.records: list[bytes] = []  # the messages, and the records of other types among them
        self._source = source
        self._bad_records_before = source.bad_records

    def add(self, item: RawValue | _OtherRecord) -> None:
        self.records.append(compact(item.raw))
        if isinstance(item, RawValue):
            self.messages.append(self.records[-1])

    def finish(self) -> Iterator[FoundRun]:
        """Yield the run, unless there was no message."""
        if self.messages:
            yield self._as_run()
        else:
            self._source.left_out["records of other types"] += len(self.records)

    def _as_run(self) -> FoundRun:
        has_bad_records = self._source.bad_records > self._bad_records_before
        # Where each line is an array, a bad line was a run of its own.
        is_whole_line = self.array is not None and self._source.is_line_delimited
        problem = MESSAGES_LOST if has_bad_records and not is_whole_line else None
        return FoundRun(
            b'{"messages":[%s]}' % b",".join(self.records), key="", stable_items=self.messages, problem=problem
        )


def split(source: InputFile) -> Iterator[FoundRun]:
    bare: _BareMessages | None = None
    for item in _runs_and_bare_messages(source):
        if bare and (isinstance(item, FoundRun) or item.array != bare.array):
            yield from bare.finish()
            bare = None
        if isinstance(item, FoundRun):
            yield item
        else:
            bare = bare or _BareMessages(source, item.array)
            bare.add(item)
    if bare:
        yield from bare.finish()


def _runs_and_bare_messages(source: InputFile) -> Iterator[FoundRun | RawValue | _OtherRecord]:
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
            if is_message(line):
                add_items(Log([]), [line])  # only to validate it
                yield value
            elif as_str(line.get("type")) and _message_list(line) is None:
                yield _OtherRecord(value.raw, value.array)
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


def _read_tools(tools: list[Any] | None) -> list[Tool] | None:
    if tools is None:
        return None
    if any("input_schema" in tool for tool in as_dicts(tools)):
        return anthropic.read_tools(tools)
    return openai_chat.read_tools(tools)


def _with_numeric_scores(facts: Json) -> Json:
    """Turn scores that are written as text into numbers. Other facts stay text, since one may be an id such as 007."""
    return facts | {key: fields.as_score(facts[key]) for key in fields.SCORE_KEYS if key in facts}


def _read_line(line: Json) -> Log:
    """Read a line in any of the accepted forms. Raises BadRecord."""
    message_list = _message_list(line)
    items = fields.as_list(message_list) or message_list
    if not isinstance(items, list):
        raise BadRecord("it has no list of `messages`")
    run_fields = _read_run_fields(line)
    log = Log(
        messages=anthropic.read_system(line.get("system")),
        model=run_fields.model,
        tools=_read_tools(run_fields.tools),
        facts={key: line[key] for key in fields.SCORE_KEYS if key in line},
        seconds=run_fields.duration_s,
    )
    add_items(log, items)
    response_key = next((key for key in _RESPONSE_KEYS if line.get(key)), None)
    if response_key and log.messages and log.messages[-1].role != "assistant":
        log.add_gap(Gap("unknown-content", f"the answer in `{response_key}`, beside the messages, is not read"))
    apply_swe_agent_info(log, as_dict(line.get("info")))
    if "traj" in line:
        apply_tau_bench_info(log, as_dict(line.get("info")))
    log.facts = _with_numeric_scores(log.facts | (run_fields.facts or {}))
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
