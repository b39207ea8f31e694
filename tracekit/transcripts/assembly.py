"""The last steps of any transcript: its text protocol, main conversation, turns and totals."""

import re
from collections import Counter
from collections.abc import Iterable
from fnmatch import fnmatchcase
from itertools import chain
from typing import TypeVar

from msgspec import Struct

from tracekit.core.jsonish import Json
from tracekit.core.run import Origin, Run
from tracekit.core.settings import Settings
from tracekit.core.text import clip
from tracekit.core.transcript import Call, Conversation, Detail, Message, Round, Step, Tool, Transcript
from tracekit.transcripts import protocols
from tracekit.transcripts.linking import system_text

_N = TypeVar("_N", int, float)

_STALL_ROUNDS = 3


class TranscriptDraft(Struct):
    """A run's messages and steps, as a source gave them."""

    conversations: list[Conversation] = []
    messages: list[Message] = []
    steps: list[Step] = []
    toolsets: list[list[Tool]] = []
    main: int | None = None  # where the source says which conversation is the agent's own

    def toolset(self, tools: list[Tool]) -> int:
        if tools not in self.toolsets:
            self.toolsets.append(tools)
        return self.toolsets.index(tools)


def role_of(system: Iterable[Message], settings: Settings) -> str | None:
    """The name under [roles] of whoever has this system prompt, or None for the agent."""
    if not settings.roles:
        return None
    text = system_text(system)
    matching = (name for name, pattern in settings.roles.items() if re.search(pattern, text, re.I | re.S))
    return next(matching, None)


def answer(waiting: list[Call], result: Message, position: int) -> bool:
    """Give a result to the call that it answers, among those of one response, and stop waiting for that."""
    # Results nearly always come in the order of their calls, and this runs for each one in a store.
    in_order = waiting and result.call_id and waiting[0].id == result.call_id
    if (index := 0 if in_order else _answered(waiting, result)) is None:
        return False
    call = waiting.pop(index)
    call.result, call.result_message = result.text, position
    result.name = result.name or call.name
    return True


def _answered(waiting: list[Call], result: Message) -> int | None:
    by_id = (index for index, one in enumerate(waiting) if one.id and one.id == result.call_id)
    # Gemini and Ollama calls have no ids, and some clients add their own afterwards.
    by_name = (
        index for index, one in enumerate(waiting) if not (one.id and result.call_id) and result.name in ("", one.name)
    )
    return next(chain(by_id, by_name), None)


def assemble(outline: TranscriptDraft, run: Run, origin: Origin, facts: Json, settings: Settings) -> Transcript:
    """Fill in `run` from the outline. It comes with its names, its times and any problem of its storage."""
    messages, conversations = outline.messages, outline.conversations
    steps = [one for one in outline.steps if one.conversation is not None and not conversations[one.conversation].role]
    rounds = [Round(step.seq, step.response) for step in steps if step.response is not None]
    for glob, name in settings.protocols.items():
        if fnmatchcase(run.scenario, glob):
            protocols.apply(name, rounds, messages)
            break
    main = _main_conversation(outline, steps)
    _number_turns(outline, main)
    for one in rounds:
        message = messages[one.message]
        one.turn, one.text, one.calls = message.turn, message.text, message.calls
        one.main = message.conversation == main
        for call in one.calls:
            call.message = one.message
            if call.result_message is not None:
                messages[call.result_message].turn = one.turn
    detail = Detail(origin, conversations, messages, outline.steps, outline.toolsets)
    transcript = Transcript(run, rounds, facts, detail)
    if main is not None:
        conversations[main].main = True
        run.model = conversations[main].model or run.model
    _total(transcript, steps)
    last_call = next((step for step in reversed(steps) if step.conversation == main), None)
    run.incomplete = _incomplete(facts, last_call, rounds, run.incomplete)
    run.stalled = _is_true(facts["stalled"]) if facts.get("stalled") is not None else _repeats_itself(rounds)
    return transcript


def _main_conversation(outline: TranscriptDraft, steps: list[Step]) -> int | None:
    """The one that the source names, else the first that offers tools, else the longest, then the latest."""
    if len(outline.conversations) == 1:
        return 0 if steps else None
    if outline.main is not None and any(step.conversation == outline.main for step in steps):
        return outline.main
    rounds = Counter([step.conversation for step in steps if step.response is not None])
    last_steps: dict[int | None, Step] = {}
    for step in steps:
        if step.toolset is not None and outline.toolsets[step.toolset]:
            return step.conversation
        last_steps[step.conversation] = step
    # A last call that got no answer counts, or a title would pass for the reply of an agent that never spoke.
    longest = max(
        last_steps.values(),
        key=lambda last: (rounds[last.conversation] + (last.response is None), last.seq),
        default=None,
    )
    return longest.conversation if longest else None


def _number_turns(outline: TranscriptDraft, main: int | None) -> None:
    turn, main_began, placed = 1, False, 0
    messages = outline.messages
    for step in outline.steps:
        if step.opening:
            step.opening = tuple([index for index in step.opening if not messages[index].continues])
        if step.conversation == main and step.response is not None:
            turn += main_began and bool(step.opening)
            main_began = True
        step.turn = turn
        if step.response is not None:
            for message in messages[placed : step.response + 1]:
                message.turn = turn
            placed = step.response + 1
    for message in messages[placed:]:
        message.turn = turn


def _total(transcript: Transcript, steps: list[Step]) -> None:
    run = transcript.run
    run.model_calls, run.tool_calls = len(transcript.rounds), len(transcript.calls)
    # A failed try that reported usage was paid for too.
    paid = [step for step in steps if step.response is not None or step.usage]
    # A source's own totals stand, since they may cover calls that it doesn't show.
    if paid and paid[0].usage and run.input_tokens is None:
        run.input_tokens = _sum([step.usage.input if step.usage else None for step in paid])
        run.output_tokens = _sum([step.usage.output if step.usage else None for step in paid])
    if paid and paid[0].cost is not None and run.cost is None:
        run.cost = _sum([step.cost for step in paid])


def _sum(figures: list[_N | None]) -> _N | None:
    known = [figure for figure in figures if figure is not None]
    return sum(known) if len(known) == len(figures) else None


def _is_true(fact: object) -> bool:
    return bool(fact) and str(fact).lower() not in ("false", "no", "0")


def _incomplete(facts: Json, last_call: Step | None, rounds: list[Round], problem: str | None) -> str | None:
    if _is_true(fact := facts.get("incomplete")):
        return "it has the fact `incomplete`" + (f": {clip(fact)}" if isinstance(fact, str) else "")
    if last_call and last_call.ended != "whole":
        ending = "failed" if last_call.ended == "failed" else "was cut"
        said = f"its last model call {ending}" + (f" ({last_call.error})" if last_call.error else "")
        # With no error of its own, the call was left by its client, and what stopped that is the cause.
        return problem if problem and not last_call.error else said
    return problem or (None if rounds else "the agent made no model call")


def _repeats_itself(rounds: list[Round]) -> bool:
    last = [one.calls for one in rounds if one.calls][-_STALL_ROUNDS:]
    if len(last) < _STALL_ROUNDS or any(len(calls) != len(last[0]) for calls in last):
        return False
    for first, *later in zip(*last, strict=True):
        # An agent that is stopped at its limit never sends the last round's results.
        if any(one.result != first.result for one in later if one is not later[-1] or one.result is not None):
            return False
        if any(one.name != first.name or one.identity != first.identity for one in later):
            return False
    return True
