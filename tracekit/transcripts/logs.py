"""Imported messages, as a run. With no requests to compare, every assistant message is a round."""

from itertools import takewhile

from msgspec import Struct

from tracekit.core.exchange import Exchange
from tracekit.core.jsonish import Json
from tracekit.core.settings import Settings
from tracekit.core.transcript import Call, Conversation, Message, Step, Tool, Usage
from tracekit.providers import prices
from tracekit.providers.decoding import Decoded
from tracekit.providers.dialect import Request, Response
from tracekit.transcripts.assembly import TranscriptDraft, answer, role_of
from tracekit.transcripts.traffic import draft_from_traffic


class Measures(Struct):
    """What a source says of one model call."""

    usage: Usage | None = None
    cost: float | None = None
    model: str | None = None
    started_at: float | None = None
    ms: int | None = None
    # These are for a call that wasn't simply sent its conversation so far, with the run's tools.
    tools: list[Tool] | None = None
    prompt: tuple[tuple[int, int], ...] | None = None
    opening: tuple[int, ...] | None = None


class Observed(Struct):
    """A model call from a source that keeps each whole request. A call in `reply` may bring its `result`."""

    request: Request
    reply: Message
    measures: Measures
    error: str = ""
    nested: bool = False  # made from inside a tool call


class Log(Struct):
    """What an importer reads from one run's own record."""

    # In order. `Message.conversation` tells sub-agents apart, counting from 0 in the order of appearance.
    messages: list[Message]
    model: str | None = None
    tools: list[Tool] | None = None  # None where the source doesn't keep them
    facts: Json = {}
    measures: dict[int, Measures] = {}  # by position in `messages`
    usage: Usage | None = None  # of the whole run, where the source has its own total
    cost: float | None = None
    started_at: float | None = None
    seconds: float | None = None
    client: str | None = None
    git_commit: str | None = None
    incomplete: str | None = None  # why the source doesn't show the run to its end
    main: int = 0  # the conversation of the agent itself
    observed: list[Observed] = []  # in place of `messages`; these are linked as recorded traffic is

    def add(self, message: Message, measures: Measures | None = None) -> None:
        if measures:
            self.measures[len(self.messages)] = measures
        self.messages.append(message)


class _Thread(Struct, gc=False):
    earlier: tuple[tuple[int, int], ...] = ()  # the closed ranges of its messages
    start: int = 0
    stop: int = 0
    opening: tuple[int, ...] = ()
    waiting: list[list[Call]] = []


def draft_from_log(log: Log, format: str, settings: Settings) -> TranscriptDraft:
    if log.observed:
        return _outline_observed(log.observed, format, settings)
    messages, steps = log.messages, list[Step]()
    outline = TranscriptDraft([], messages, steps, [] if log.tools is None else [log.tools], log.main)
    threads: list[_Thread] = []
    for position, message in enumerate(messages):
        conversation = message.conversation
        while conversation >= len(threads):
            threads.append(_Thread(start=position, stop=position))
            system = takewhile(lambda one: one.role == "system", messages[position:])
            outline.conversations.append(Conversation(role=role_of(system, settings), model=log.model))
        thread = threads[conversation]
        if thread.stop != position:
            thread.earlier += ((thread.start, thread.stop),)
            thread.start = position
        thread.stop = position + 1
        if message.seeded:
            thread.opening = ()
        elif message.role == "assistant":
            prompt = (*thread.earlier, (thread.start, position))
            toolset = None if log.tools is None or conversation != log.main else 0
            steps.append(
                Step(len(steps) + 1, conversation, prompt, position, thread.opening, toolset, log.model, format)
            )
            thread.opening = ()
            if message.calls:
                thread.waiting.append(list(message.calls))
        elif message.role == "user":
            thread.opening += (position,)
        elif message.role == "tool":
            # Ids repeat, even within a run, so the latest response that could be meant is the one.
            for waiting in reversed(thread.waiting):
                if waiting and answer(waiting, message, position):
                    break
    for step in steps if log.measures else ():
        if measures := log.measures.get(step.response or 0):
            _measure(step, measures, settings)
            step.toolset = step.toolset if measures.tools is None else outline.toolset(measures.tools)
            step.prompt = step.prompt if measures.prompt is None else measures.prompt
            step.opening = step.opening if measures.opening is None else measures.opening
    return outline


def _measure(step: Step, measures: Measures, settings: Settings) -> None:
    step.usage, step.started_at, step.ms = measures.usage, measures.started_at, measures.ms
    step.model, step.cost = measures.model or step.model, measures.cost
    if step.cost is None:
        step.cost = prices.cost(step.usage, (step.model,), settings.prices, at=step.started_at)


def _outline_observed(observed: list[Observed], format: str, settings: Settings) -> TranscriptDraft:
    nowhere = Exchange(started_at=0, provider="", method="", path="")
    traffic = [
        Decoded(nowhere, "failed" if one.error else "whole", False, one.error, format, one.request, Response(one.reply))
        for one in observed
    ]
    outline, _ = draft_from_traffic(traffic, settings)
    for step, one in zip(outline.steps, observed, strict=True):
        step.number = step.method = step.path = step.stream = None
        _measure(step, one.measures, settings)
        step.toolset = step.toolset if one.request.tools else None
        conversation = step.conversation or 0
        # Whoever has the last word, other than from inside a tool, is the agent itself.
        if not (one.nested or outline.conversations[conversation].role):
            outline.main = conversation
        for call in () if step.response is None else outline.messages[step.response].calls:
            if call.result is not None and call.result_message is None:
                call.result_message = len(outline.messages)
                outline.messages.append(Message("tool", call.result, 0, (), call.id, call.name, conversation))
    return outline
