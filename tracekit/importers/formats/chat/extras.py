"""The `tracekit` key of the chat format, which holds what verdicts depend on and a list of messages can't express.

It is kept apart from `messages` so that those stay fit for fine-tuning. `export --to chat` writes it.
"""

from typing import Any

from msgspec import Struct

from tracekit.core.jsonish import Json
from tracekit.core.transcript import Message, Part, Tool, Usage
from tracekit.importers import fields
from tracekit.importers.fields import Amount, Count, Seconds
from tracekit.importers.files.limits import BadRecord
from tracekit.providers.dialects import openai_chat
from tracekit.transcripts.logs import CallDetails, Log


class _Figures(Struct, omit_defaults=True):
    """The figures that both a whole run and a single model call have."""

    usage: tuple[Count | None, Count | None, Count, Count] | None = None  # input, output, cache read and cache write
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


class Extras(_Figures, omit_defaults=True):
    """The value of the `tracekit` key."""

    incomplete: str | None = None
    main: Count = 0
    toolsets: list[list[Json]] = []
    timeline: list[Entry] = []


def apply_extras(log: Log, value: Any) -> None:
    """Complete a log with the value of its line's `tracekit` key. Raises BadRecord."""
    extras = fields.convert(value, Extras, key="tracekit")
    log.usage = _usage(extras)
    log.cost = extras.cost
    log.started_at = extras.started_at
    log.incomplete = extras.incomplete
    log.main = (extras.main,)
    if not extras.timeline:
        return
    if not _timeline_fits(extras, len(log.messages)):
        raise BadRecord("`tracekit.timeline` doesn't fit `messages`; after editing those, remove it")

    line_messages = iter(log.messages)
    log.messages = []
    toolsets = [openai_chat.read_tools(toolset) for toolset in extras.toolsets]
    for entry in extras.timeline:
        message = next(line_messages) if entry.message is None else openai_chat.read_message(entry.message)[0]
        _apply_entry(message, entry)
        log.add(message, _read_details(entry, toolsets))


def _usage(figures: _Figures) -> Usage | None:
    return Usage(*figures.usage) if figures.usage else None


def _apply_entry(message: Message, entry: Entry) -> None:
    message.conversation = entry.conversation
    message.seeded = entry.seeded
    message.continues = entry.continues
    message.parts = entry.parts
    for position, call in enumerate(message.calls):
        call.partial = position in entry.partial


def _read_details(entry: Entry, toolsets: list[list[Tool]]) -> CallDetails:
    return CallDetails(
        usage=_usage(entry),
        cost=entry.cost,
        model=entry.model,
        started_at=entry.started_at,
        ms=entry.ms,
        tools=None if entry.toolset is None else toolsets[entry.toolset],
        prompt=entry.prompt,
        opening=entry.opening,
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
