"""Reading the parts of OpenCode's responses, which its exports and its events share. A step is one model call."""

from collections.abc import Iterator
from typing import NamedTuple

from tracekit.core import jsonish
from tracekit.core.gaps import Gap
from tracekit.core.jsonish import Json, add_counts, as_count, as_dict, as_dicts, as_str
from tracekit.core.transcript import Message, Part, PartKind, Usage
from tracekit.importers import fields
from tracekit.importers.endings import NEVER_ENDED
from tracekit.importers.formats import omissions
from tracekit.providers.drafts import MessageDraft, attachment
from tracekit.transcripts.logs import CallDetails, Log

# The bounds of a step, the state of the working tree, and an attempt that failed before it gave anything.
_BOOKKEEPING_PARTS = ("step-start", "step-finish", "snapshot", "patch", "retry")
CALLS_TOOLS = "tool-calls"  # the stop reason of a step that the model is to go on from
_UNFINISHED = Gap("cut-short", "a response broke off")
_UNLISTED_CALL = Gap("missing", "a response stopped to call a tool, but the log has no such call", ("calls",))


class Delegation(NamedTuple):
    """A call that started a sub-agent, which has a session of its own."""

    agent: str
    call_id: str
    session_id: str


def delegations_in(parts: list[Json]) -> Iterator[Delegation]:
    for part in parts:
        if part.get("tool") == "task":
            state = as_dict(part.get("state"))
            yield Delegation(
                agent=as_str(as_dict(state.get("input")).get("subagent_type")) or "task",
                call_id=as_str(part.get("callID")),
                session_id=as_str(as_dict(state.get("metadata")).get("sessionId")),
            )


def split_steps(parts: list[Json]) -> list[list[Json]]:
    """Group parts by model call. Older versions keep all the calls of a turn in one message."""
    steps: list[list[Json]] = []
    has_started = False
    for part in parts:
        is_start = part.get("type") == "step-start"
        if not steps or (is_start and has_started):
            steps.append([])
        has_started = has_started or is_start
        steps[-1].append(part)
    return steps


def finish_of(parts: list[Json]) -> Json:
    """Return the part that ends a step, or an empty one."""
    return next((part for part in parts if part.get("type") == "step-finish"), {})


def describe_error(error: Json) -> str:
    message = as_str(as_dict(error.get("data")).get("message") or error.get("message"))
    return message or as_str(error.get("name") or error.get("type")) or "error"


def read_file(part: Json) -> Part:
    kind: PartKind = "image" if as_str(part.get("mime")).startswith("image/") else "file"
    return attachment(kind, {key: part[key] for key in ("mime", "filename", "url") if key in part})


def add_step(log: Log, parts: list[Json], finish: Json, details: CallDetails) -> Message:
    """Add a response and its results, and return the response. `finish` is empty if the step never ended."""
    draft = MessageDraft("assistant")
    results = []
    for part in parts:
        kind = part.get("type")
        if kind == "text":
            omissions.add_text(draft, part.get("text"))
        elif kind == "reasoning":
            draft.add(Part("reasoning", as_str(part.get("text"))))
        elif kind == "file":
            draft.add(read_file(part))
        elif kind == "tool":
            results += _add_call(draft, part)
        elif kind not in _BOOKKEEPING_PARTS:
            draft.add_unknown("part", kind, part)
    response = draft.message()

    details.stop_reason = as_str(finish.get("reason")) or None
    details.usage = _read_usage(as_dict(finish.get("tokens")), _is_from_google(parts, details.model))
    details.cost = fields.as_amount(finish.get("cost")) or None  # it is 0 for a model whose price OpenCode lacks
    if not finish:
        response.gaps += (_UNFINISHED,)
    elif details.stop_reason == CALLS_TOOLS and not response.calls:
        response.gaps += (_UNLISTED_CALL,)
    log.add(response, details)
    log.messages += results
    log.incomplete = NEVER_ENDED if not finish or details.stop_reason == CALLS_TOOLS else None
    return response


def _add_call(draft: MessageDraft, part: Json) -> list[Message]:
    """Add a call to a response, and return its result if that is a message of its own."""
    state = as_dict(part.get("state"))
    call = omissions.add_call(draft, part.get("tool"), state.get("input"), as_str(part.get("callID")))
    if not call:
        return []
    arguments = as_dict(state.get("input"))
    result = _read_result(state, call.id)
    # OpenCode rewrites a call of an unknown tool, or with bad arguments, as a call of this one.
    if call.name == "invalid" and as_str(arguments.get("tool")):
        call.name = arguments["tool"]
        call.arguments = "{}"
        draft.gaps.append(Gap("missing", f"the arguments of an invalid call of {call.name} are lost", ("arguments",)))
        if result:
            result.ok = False
    elif state.get("status") == "pending":
        draft.gaps.append(Gap("missing", f"the arguments of {call.name} never came", ("arguments",)))

    if result and as_dict(part.get("metadata")).get("providerExecuted"):
        call.run_by = "provider"
        call.result = result.text
        call.ok = result.ok
        return []
    return [result] if result else []


def _read_result(state: Json, call_id: str) -> Message | None:
    if state.get("status") == "error":
        return Message("tool", jsonish.as_text(state.get("error")), call_id=call_id, ok=False)
    if state.get("status") != "completed":
        return None
    result = Message("tool", jsonish.as_text(state.get("output")), call_id=call_id, ok=True)
    result.parts = tuple(map(read_file, as_dicts(state.get("attachments"))))
    metadata = as_dict(state.get("metadata"))
    if "exit" in metadata:  # null if the command was killed
        result.exit_code = as_count(metadata["exit"])
        result.ok = result.exit_code == 0
    elif "redacted" in metadata:
        result.ok = None
    return result


def _is_from_google(parts: list[Json], model: str | None) -> bool:
    return "gemini" in (model or "") or any("google" in as_dict(part.get("metadata")) for part in parts)


def _read_usage(tokens: Json, is_from_google: bool) -> Usage | None:
    cache = as_dict(tokens.get("cache"))
    input_tokens = add_counts(tokens.get("input"), cache.get("read"), cache.get("write"))
    output_tokens = as_count(tokens.get("output"))
    reasoning_tokens = as_count(tokens.get("reasoning")) or 0
    if output_tokens is not None:
        # Newer versions count reasoning apart from `output`. Older ones follow the provider, and only Google does so.
        if tokens.get("total"):
            is_apart = tokens["total"] != (input_tokens or 0) + output_tokens
        else:
            is_apart = is_from_google or reasoning_tokens > output_tokens
        if is_apart:
            output_tokens += reasoning_tokens
    return fields.make_usage(input_tokens, output_tokens, cache_read=cache.get("read"), cache_write=cache.get("write"))
