"""The `tracekit` key of the chat format: what verdicts depend on, and a list of messages can't say.

It is kept apart from `messages` so that those stay fit for fine-tuning.
"""

from typing import Any

from msgspec import Struct

from tracekit.core.jsonish import Json
from tracekit.core.transcript import Part, Usage
from tracekit.importers.fields import Amount, Count, Moment, converted
from tracekit.importers.files.limits import BadRecord
from tracekit.providers.dialects import openai_chat
from tracekit.transcripts.logs import Log, Measures


class Figures(Struct, omit_defaults=True):
    usage: tuple[Count | None, Count | None, Count, Count] | None = None  # input, output, cache read and write
    cost: Amount | None = None
    started_at: Moment | None = None


class Entry(Figures, omit_defaults=True):
    """One message of the run. Without `message`, it is the next of the line's `messages`."""

    message: Json | None = None
    conversation: Count = 0
    seeded: bool = False
    continues: bool = False
    parts: tuple[Part, ...] = ()
    partial: tuple[int, ...] = ()  # which of its calls were cut
    model: str | None = None
    ms: Count | None = None
    toolset: Count | None = None
    prompt: tuple[tuple[Count, Count], ...] | None = None
    opening: tuple[Count, ...] | None = None


class Extras(Figures, omit_defaults=True):
    incomplete: str | None = None
    main: Count = 0
    toolsets: list[list[Json]] = []
    timeline: list[Entry] = []


def apply_extras(log: Log, written: Any) -> None:
    extras = converted(written, Extras, "tracekit")
    log.usage, log.cost, log.started_at = extras.usage and Usage(*extras.usage), extras.cost, extras.started_at
    log.incomplete, log.main = extras.incomplete, extras.main
    if not extras.timeline:
        return
    if not _fits(extras, len(log.messages)):
        raise BadRecord("`tracekit.timeline` doesn't fit `messages`; after editing those, remove it")
    own, log.messages = iter(log.messages), []
    toolsets = list(map(openai_chat.read_tools, extras.toolsets))
    for entry in extras.timeline:
        message = next(own) if entry.message is None else openai_chat.read_message(entry.message)[0]
        message.conversation, message.seeded, message.continues = entry.conversation, entry.seeded, entry.continues
        message.parts = entry.parts
        for position, call in enumerate(message.calls):
            call.partial = position in entry.partial
        usage, tools = entry.usage and Usage(*entry.usage), None if entry.toolset is None else toolsets[entry.toolset]
        measures = Measures(usage, entry.cost, entry.model, entry.started_at, entry.ms, tools)
        measures.prompt, measures.opening = entry.prompt, entry.opening
        log.add(message, measures)


def _fits(extras: Extras, messages: int) -> bool:
    size = len(extras.timeline)
    return sum(entry.message is None for entry in extras.timeline) == messages and all(
        entry.conversation < size
        and (entry.toolset is None or entry.toolset < len(extras.toolsets))
        and all(stop <= size for _, stop in entry.prompt or ())
        and all(position < size for position in entry.opening or ())
        for entry in extras.timeline
    )
