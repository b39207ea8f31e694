"""Lists of messages in the OpenAI or Anthropic shape: the chat format, and the forms that people keep besides."""

from collections.abc import Iterator
from itertools import groupby
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, as_dict, as_dicts, as_str
from tracekit.core.text import did_you_mean
from tracekit.core.transcript import Call, Message, Role, Tool
from tracekit.importers import fields
from tracekit.importers.fields import Amount, Trial, converted
from tracekit.importers.files.inputs import Input
from tracekit.importers.files.limits import TOO_DEEP, BadRecord
from tracekit.importers.files.scanning import Value, compact
from tracekit.importers.formats.chat.extras import apply_extras
from tracekit.importers.importer import Found, Importer
from tracekit.providers.dialects import anthropic, openai_chat, openai_responses
from tracekit.providers.drafts import ROLES, flag_text_beside_results, join_assistant_items
from tracekit.transcripts.logs import Log

# SWE-agent keeps its messages under the second, and tau-bench under the third.
_LISTS = ("messages", "history", "traj", "conversation")
_SCORES = ("reward", "score")
_ANTHROPIC_BLOCKS = ("tool_use", "tool_result", "redacted_thinking")
_RESPONSES_ITEMS = ("reasoning", "_call", "_call_output")


class _Fields(Struct, kw_only=True, gc=False):
    scenario: str | int | None = None
    trial: Trial | None = None
    model: str | None = None
    duration_s: Amount | None = None
    tools: list[Any] | None = None
    facts: Json | None = None


# Nearly every line has exactly this shape, and decoding straight into it is twice as quick.
class _Function(Struct, forbid_unknown_fields=True, gc=False):
    name: Annotated[str, Meta(min_length=1)]
    arguments: str


class _Call(Struct, forbid_unknown_fields=True, gc=False):
    function: _Function
    id: str = ""
    type: str = ""


class _Message(Struct, forbid_unknown_fields=True, gc=False):
    role: Role
    content: str | None = None
    tool_calls: list[_Call] | None = None
    tool_call_id: str = ""
    name: str = ""
    refusal: None = None
    function_call: None = None
    weight: Literal[0, 1] = 1


class _Plain(_Fields, forbid_unknown_fields=True):
    messages: list[_Message]


_decode_plain = msgspec.json.Decoder(_Plain).decode


def _plain(record: bytes) -> _Plain | None:
    try:
        return _decode_plain(record)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None


def _is_message(item: Json) -> bool:
    return "messages" not in item and ("role" in item or as_str(item.get("type")).endswith(_RESPONSES_ITEMS))


def recognises(source: Input) -> bool:
    return any(
        _is_message(one) or "messages" in one or any(map(_is_message, as_dicts(_list_in(one))))
        for one in source.glimpse
    ) or any("trajectory" in one for one in source.glimpse[:1])


def _list_in(line: Json) -> Any:
    return next((line[key] for key in _LISTS if key in line), None)


def split(source: Input) -> Iterator[Found]:
    """Messages that stand bare are one run, for each array that they are in."""
    for array, group in groupby(_runs_and_messages(source), lambda one: isinstance(one, Found) or (one.array,)):
        messages: list[bytes] = []
        reported = source.bad_records
        for one in group:
            if isinstance(one, Found):
                yield one
            else:
                messages.append(compact(one.raw))
        if messages:
            # A bad line between arrays was a run of its own.
            is_whole = source.bad_records == reported or (array != (None,) and source.has_lines)
            problem = None if is_whole else "some of its messages could not be read"
            yield Found(b'{"messages":[%s]}' % b",".join(messages), None, None, "", messages, problem)


def _runs_and_messages(source: Input) -> Iterator[Found | Value]:
    for value in source.values():
        try:
            if plain := _plain(value.raw):
                if jsonish.too_deep(msgspec.json.encode([plain.facts, plain.tools])):
                    raise BadRecord(TOO_DEEP)
                yield _found(value, plain)
                continue
            line = value.parse()
            line = {"messages": line} if isinstance(line, list) else line
            if not isinstance(line, dict):
                raise BadRecord("expected a JSON object with `messages`")
            if _is_message(line):
                _read_messages([line])
                yield value
            elif "type" in line and _list_in(line) is None:
                source.left_out["records of other types"] += 1
            else:
                _read_line(line)
                found = _found(value, _fields(line))
                if "history" in line:  # a trajectory is written again after every step
                    found.key, found.parts = "", list(map(jsonish.canonical, fields.listed(line["history"])))
                yield found
        except BadRecord as problem:
            source.bad(value.line, str(problem))


def _found(value: Value, line: _Fields) -> Found:
    return Found(compact(value.raw), None if line.scenario is None else str(line.scenario), line.trial)


def _fields(line: Json) -> _Fields:
    given = {key: line[key] for key in _Fields.__struct_fields__ if line.get(key) not in (None, "")}
    if tools := line.get("tools") or line.get("functions"):
        given["tools"] = fields.listed(tools) or tools
    # tau-bench counts trials from 0.
    if "traj" in line and type(given.get("trial")) is int:
        given |= {"trial": given["trial"] + 1, "scenario": line.get("task_id")}
    return converted(given, _Fields)


def _read_messages(items: list[Any]) -> list[Message]:
    messages: list[Message] = []
    for position, item in enumerate(items, 1):
        if not isinstance(item, dict):
            raise BadRecord(f"message {position} is not an object")
        role = item.get("role")
        if role is None and _is_message(item):
            read = openai_responses.read_item(item)
            # The Responses API has an item for each part of one response.
            messages[-1:] = join_assistant_items([*messages[-1:], *read])
            continue
        if as_str(role) not in ROLES:
            raise BadRecord(f"message {position} has the role {role!r}{did_you_mean(str(role), ROLES)}")
        if any(as_str(block.get("type")).endswith(_ANTHROPIC_BLOCKS) for block in as_dicts(item.get("content"))):
            read = flag_text_beside_results(anthropic.read_message(item))
        else:
            call_id = item.get("tool_call_id") or next(iter(fields.listed(item.get("tool_call_ids"))), None)
            calls = fields.listed(item.get("tool_calls")) or item.get("tool_calls")
            read = openai_chat.read_message(item | {"tool_call_id": call_id, "tool_calls": calls})
            if role == "assistant" and calls and len(read[0].calls) < (len(calls) if isinstance(calls, list) else 1):
                raise BadRecord(f"message {position} has a tool call with no name")
        for message in read:
            message.seeded = item.get("is_demo") is True
        messages += read
    return messages


def _read_tools(tools: list[Any] | None) -> list[Tool] | None:
    if tools is None:
        return None
    is_anthropic = any("input_schema" in one for one in as_dicts(tools))
    return (anthropic.read_tools if is_anthropic else openai_chat.read_tools)(tools)


def _scored(facts: Json) -> Json:
    """Any other fact that is text stays text, since it may be an id such as 007."""
    return facts | {key: fields.score(facts[key]) for key in _SCORES if key in facts}


def _read_line(line: Json) -> Log:
    written = _list_in(line)
    if not isinstance(items := fields.listed(written) or written, list):
        raise BadRecord("it has no list of `messages`")
    known, info = _fields(line), as_dict(line.get("info"))
    messages = anthropic.read_system(line.get("system")) + _read_messages(items)
    facts = {key: line[key] for key in _SCORES if key in line}
    facts |= {key: info[key] for key in ("exit_status", "submission") if key in info}
    log = Log(
        messages, known.model, _read_tools(known.tools), _scored(facts | (known.facts or {})), seconds=known.duration_s
    )
    if (stats := as_dict(info.get("model_stats"))).get("tokens_sent"):
        log.usage = fields.usage(stats["tokens_sent"], stats.get("tokens_received"))
    log.cost = fields.amount(stats.get("instance_cost")) or None
    if line.get("tracekit") is not None:
        apply_extras(log, line["tracekit"])
    return log


def read(record: bytes) -> Log:
    if (line := _plain(record)) is None:
        whole = jsonish.loads(record)
        return _read_line(whole if isinstance(whole, dict) else {"messages": whole})
    messages = []
    for one in line.messages:
        if one.role == "tool":
            messages.append(Message("tool", one.content or "", 0, (), one.tool_call_id, one.name))
        elif one.tool_calls and one.role == "assistant":
            calls = [Call(call.function.name, call.function.arguments or "{}", call.id) for call in one.tool_calls]
            messages.append(Message("assistant", one.content or "", 0, tuple(calls)))
        else:
            messages.append(Message(one.role, one.content or ""))
    return Log(messages, line.model, _read_tools(line.tools), _scored(line.facts or {}), seconds=line.duration_s)


IMPORTER = Importer(recognises, split, read)
