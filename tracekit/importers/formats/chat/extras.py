"""The `tracekit` key of the chat format, which holds what verdicts depend on and a list of messages can't express.

It is kept apart from `messages` so that those stay fit for fine-tuning. `export --to chat` writes it.
"""

from typing import Any, Literal

from msgspec import Struct

from tracekit.core.gaps import UNSEEN_SUB_AGENT, Gap, GapKind, Hidden
from tracekit.core.jsonish import Json
from tracekit.core.run import Fork
from tracekit.core.transcript import Call, Message, Part, Tool, Usage
from tracekit.importers import fields
from tracekit.importers.fields import Amount, Count, Seconds
from tracekit.importers.files.limits import BadRecord
from tracekit.importers.workspaces import WorkspaceEntry
from tracekit.providers.dialects import openai_chat
from tracekit.transcripts.logs import CallDetails, Log, SubAgent

TokenCounts = tuple[Count | None, Count | None, Count, Count]  # input, output, cache read and cache write

_DOES_NOT_FIT = "`tracekit.timeline` doesn't fit `messages`; after editing those, remove it"


class Pricing(Struct, omit_defaults=True):
    """The fields of a `Usage` that only set its price."""

    cache_write_1h: Count = 0
    service_tier: str | None = None
    speed: str | None = None
    by_other_models: "tuple[tuple[str, TokenCounts | None, Pricing | None], ...]" = ()


class GapEntry(Struct, omit_defaults=True):
    """A gap. Only one that belongs to no message says where it lies."""

    kind: GapKind
    detail: str
    hides: tuple[Hidden, ...]
    after: Count | None = None  # the position in the timeline of the message before it
    conversation: int | None = None
    turn: Count | None = None


class CallEntry(Struct, omit_defaults=True):
    """One call of a message. If it has no `name`, it describes the next of the message's `tool_calls`.

    Those are only the calls that the client answers, since a fine-tuning service wants a result for each.
    """

    name: str | None = None
    arguments: str = ""
    id: str = ""
    run_by: Literal["client", "provider"] = "client"
    nested: bool = False
    result: str | None = None  # one that no message has
    ok: bool | None = None
    exit_code: int | None = None


class _Figures(Struct, omit_defaults=True):
    """The figures that both a whole run and a single model call have."""

    usage: TokenCounts | None = None
    pricing: Pricing | None = None
    cost: Amount | None = None
    started_at: Seconds | None = None


class Entry(_Figures, omit_defaults=True):
    """One message in the timeline of a run. If it has no `message`, it describes the next of the line's `messages`."""

    message: Json | None = None
    conversation: Count = 0
    seeded: bool = False
    continues: bool = False
    parts: tuple[Part, ...] = ()
    partial: tuple[int, ...] = ()  # the positions of its calls that were cut short
    model: str | None = None
    ms: Count | None = None
    toolset: Count | None = None
    prompt: tuple[tuple[Count, Count], ...] | None = None
    opening: tuple[Count, ...] | None = None
    calls: tuple[CallEntry, ...] = ()
    gaps: tuple[GapEntry, ...] = ()
    ok: bool | None = None
    exit_code: int | None = None
    reply: str | None = None
    order: tuple[Count | Literal["call", "part"], ...] = ()
    stop_reason: str | None = None
    has_unlisted_tools: bool = False
    forces_call: bool = False


class Extras(_Figures, omit_defaults=True):
    """The value of the `tracekit` key."""

    incomplete: str | None = None
    folder: str | None = None  # the working folder
    main: Count | tuple[Count, ...] | None = 0  # with None, the main conversations are worked out
    agents: dict[Count, str] = {}  # by conversation
    gaps: list[GapEntry] = []  # those that belong to no message
    toolsets: list[list[Json]] = []
    timeline: list[Entry] = []
    workspace: WorkspaceEntry | None = None
    fork: Fork | None = None


def apply_extras(log: Log, value: Any) -> None:
    """Complete a log with the value of its line's `tracekit` key. Raises BadRecord."""
    extras = fields.convert(value, Extras, key="tracekit")
    log.usage = _usage(extras.usage, extras.pricing)
    log.cost = extras.cost
    log.started_at = extras.started_at
    log.incomplete = extras.incomplete
    log.workspace = extras.workspace.result() if extras.workspace else None
    log.folder = extras.folder
    log.fork = extras.fork
    if extras.timeline:
        _apply_timeline(log, extras)
        log.main = (extras.main,) if isinstance(extras.main, int) else extras.main
        log.sub_agents = {conversation: SubAgent(name) for conversation, name in extras.agents.items()}
    else:
        # Without a timeline, the line's messages are the only conversation.
        log.main = None if extras.main is None else (0,)
        if extras.main == 0 and 0 in extras.agents:
            log.sub_agents = {0: SubAgent(extras.agents[0])}
    log.gaps += [_placeless_gap(entry, log.messages) for entry in extras.gaps]


def _apply_timeline(log: Log, extras: Extras) -> None:
    if not _timeline_fits(extras, len(log.messages)):
        raise BadRecord(_DOES_NOT_FIT)

    line_messages = iter(log.messages)
    log.messages = []
    log.details = {}
    toolsets = [openai_chat.read_tools(toolset) for toolset in extras.toolsets]
    for entry in extras.timeline:
        message = next(line_messages) if entry.message is None else openai_chat.read_message(entry.message)[0]
        _apply_entry(message, entry)
        log.add(message, _read_details(entry, toolsets))


def _usage(counts: TokenCounts | None, pricing: Pricing | None) -> Usage | None:
    if counts is None:
        return None
    usage = Usage(*counts)
    if pricing:
        usage.cache_write_1h = pricing.cache_write_1h
        usage.service_tier = pricing.service_tier
        usage.speed = pricing.speed
        usage.by_other_models = tuple(
            (model, _usage(share, share_pricing) or Usage()) for model, share, share_pricing in pricing.by_other_models
        )
    return usage


def _placeless_gap(entry: GapEntry, messages: list[Message]) -> Gap:
    """Read a gap that belongs to no message. If the line was edited and its place is gone, it could be anywhere."""
    conversations = {UNSEEN_SUB_AGENT, *(message.conversation for message in messages)}
    return Gap(
        entry.kind,
        entry.detail,
        entry.hides,
        message=entry.after if entry.after is not None and entry.after < len(messages) else None,
        conversation=entry.conversation if entry.conversation in conversations else None,
        turn=entry.turn,
    )


def _apply_entry(message: Message, entry: Entry) -> None:
    message.conversation = entry.conversation
    message.seeded = entry.seeded
    message.continues = entry.continues
    message.parts = entry.parts
    message.ok = message.ok if entry.ok is None else entry.ok
    message.exit_code = message.exit_code if entry.exit_code is None else entry.exit_code
    message.reply = entry.reply
    message.order = entry.order
    exported_gaps = [Gap(gap.kind, gap.detail, gap.hides) for gap in entry.gaps]
    message.gaps = tuple(dict.fromkeys([*exported_gaps, *message.gaps]))
    if entry.calls:
        message.calls = _all_calls(list(message.calls), entry.calls)
    for position, call in enumerate(message.calls):
        call.partial = position in entry.partial


def _all_calls(written: list[Call], entries: tuple[CallEntry, ...]) -> tuple[Call, ...]:
    """Merge a message's `tool_calls` with the calls that only its entry has. Raises BadRecord."""
    if sum(entry.name is None for entry in entries) != len(written):
        raise BadRecord(_DOES_NOT_FIT)
    calls = []
    for entry in entries:
        call = written.pop(0) if entry.name is None else Call(entry.name, entry.arguments, entry.id)
        call.run_by = entry.run_by
        call.nested = entry.nested
        call.result = entry.result
        call.ok = entry.ok
        call.exit_code = entry.exit_code
        calls.append(call)
    return tuple(calls)


def _read_details(entry: Entry, toolsets: list[list[Tool]]) -> CallDetails:
    return CallDetails(
        usage=_usage(entry.usage, entry.pricing),
        cost=entry.cost,
        model=entry.model,
        started_at=entry.started_at,
        ms=entry.ms,
        tools=None if entry.toolset is None else toolsets[entry.toolset],
        prompt=entry.prompt,
        opening=entry.opening,
        stop_reason=entry.stop_reason,
        has_unlisted_tools=entry.has_unlisted_tools,
        forces_call=entry.forces_call,
    )


def _timeline_fits(extras: Extras, message_count: int) -> bool:
    """Check that the timeline has an entry for each of the line's messages, and that its references are in range."""
    entries_for_line = [entry for entry in extras.timeline if entry.message is None]
    if len(entries_for_line) != message_count:
        return False
    length = len(extras.timeline)
    return all(
        entry.conversation < length
        and (entry.toolset is None or entry.toolset < len(extras.toolsets))
        and all(stop <= length for _, stop in entry.prompt or ())
        and all(position < length for position in entry.opening or ())
        for entry in extras.timeline
    )
