"""Recorded exchanges, as runs."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

from msgspec.structs import replace

from tracekit.core.exchange import Exchange
from tracekit.core.settings import Settings
from tracekit.core.transcript import Call, Conversation, Message, Step
from tracekit.providers import prices
from tracekit.providers.decoding import Decoded, decode
from tracekit.transcripts.assembly import TranscriptDraft, answer, role_of
from tracekit.transcripts.linking import Linker, ModelCall


def decode_all(exchanges: Iterable[Exchange]) -> list[Decoded]:
    memo: dict[Any, Any] = {}
    return [decode(exchange, memo) for exchange in exchanges]


def split_by_conversation(traffic: list[Decoded], settings: Settings) -> list[list[Decoded]]:
    """Unlabelled traffic as runs. What isn't a call of the agent's goes with the run in progress."""
    runs: list[list[Decoded]] = []
    run_of: dict[ModelCall, list[Decoded]] = {}
    in_progress: list[Decoded] = []
    for decoded, call in _linked(traffic, settings):
        if call and call.parent and call.role is None:
            run = run_of[call.parent]
        elif call and call.role is None and call.request.generates and runs:
            runs.append(run := [])
        else:
            run = in_progress
        if call and call.role is None and call.request.generates and not runs:
            runs.append(run)
        run.append(decoded)
        in_progress = run
        if call:
            run_of[call] = run
    return runs or [in_progress]


def draft_from_traffic(traffic: list[Decoded], settings: Settings) -> tuple[TranscriptDraft, int]:
    """One run's outline, and how many of its calls were retries."""
    builder = _Builder(settings)
    linked = list(_linked(traffic, settings, builder.linker))
    retried = {call.parent for _, call in linked if call and call.is_retry}
    for decoded, call in linked:
        builder.add(decoded, call, call in retried)
    return builder.outline, len(retried)


def _linked(
    traffic: list[Decoded], settings: Settings, linker: Linker | None = None
) -> Iterator[tuple[Decoded, ModelCall | None]]:
    linker = linker or Linker()
    # A background call is answered by a later fetch. The answer counts once, for the call.
    fetched = {one.response.id: one for one in traffic if one.response and not one.request and not one.response.pending}
    for decoded in traffic:
        if decoded.request is None:
            yield decoded, None
            continue
        answered = decoded
        if decoded.response and decoded.response.pending:
            if later := fetched.get(decoded.response.id):
                answered = replace(decoded, response=later.response, ended=later.ended, error=later.error)
            else:
                answered = replace(decoded, ended="cut", error="its background response was never fetched")
        yield decoded, linker.link(answered, decoded.request, partial(role_of, settings=settings))


class _Placed(NamedTuple):
    """Where a model call's messages are in the outline."""

    conversation: int
    keys: list[int]
    history: list[int]
    response: int | None


class _Builder:
    def __init__(self, settings: Settings) -> None:
        self.outline = TranscriptDraft()
        self.linker = Linker()
        self._settings = settings
        self._placed: dict[ModelCall | None, _Placed] = {}
        self._latest: dict[str, ModelCall] = {}  # by system prompt
        self._seen: dict[tuple[int, int], list[int]] = {}  # by conversation and key: positions
        self._waiting: dict[int, list[Call]] = {}  # by the position of a response: its unanswered calls
        self._unanswered_openings: dict[int, tuple[int, ...]] = {}

    def add(self, decoded: Decoded, call: ModelCall | None, was_retried: bool) -> None:
        exchange = decoded.exchange
        step = Step(
            seq=len(self.outline.steps) + 1,
            dialect=decoded.dialect,
            number=exchange.number,
            method=exchange.method,
            path=exchange.path,
            status=exchange.status,
            stream=decoded.streamed,
            started_at=exchange.started_at,
            first_byte_ms=exchange.chunks[0][0] if exchange.chunks else None,
            ms=exchange.ms,
        )
        self.outline.steps.append(step)
        answered = call.decoded if call else decoded
        step.ended, step.error = answered.ended, answered.error
        if response := answered.response:
            asked_for = call.request.model if call else None
            step.model, step.usage = response.model or asked_for, response.usage
            step.text = response.message.text if step.ended == "whole" or response.message.text else None
            if call:
                models = (response.model, asked_for)
                step.cost = prices.cost(step.usage, models, self._settings.prices, exchange.upstream, step.started_at)
        if call:
            self._add_call(step, call, was_retried)

    def _add_call(self, step: Step, call: ModelCall, was_retried: bool) -> None:
        # Failing an echo, it continues the latest conversation with the same system prompt.
        before = self._placed.get(call.parent or self._latest.get(call.system_text))
        if before and not (call.is_aside and call.parent and not call.parent.is_aside):
            conversation = before.conversation
        else:
            conversation = len(self.outline.conversations)
            self.outline.conversations.append(Conversation(role=call.role, model=call.request.model))
        if not call.is_aside:
            self._latest[call.system_text] = call
        first_new = len(self.outline.messages)
        # An aside shares its parent's messages, system prompt included.
        system = [self._place(one, before.conversation if before else conversation, 0) for one in call.system]
        history = self._place_history(call, before, conversation)
        unanswered = self._unanswered_openings.pop(conversation, ())
        opening = self._opening(history, first_new) or unanswered
        if call.request.generates:
            step.conversation, step.opening = conversation, opening
            step.prompt = _ranges(system + history)
            step.toolset = self.outline.toolset(call.request.tools)
        if call.reply is None or was_retried:
            self._unanswered_openings[conversation] = opening
        else:
            was_cut = step.ended != "whole"
            calls = [replace(one, partial=was_cut and one.args in (None, {})) for one in call.reply.calls]
            step.response, step.text = self._place(call.reply, conversation, None), None
            self.outline.messages[step.response].calls = tuple(calls)
            self._waiting[step.response] = calls
        self._placed[call] = _Placed(conversation, call.keys, history, step.response)

    def _place_history(self, call: ModelCall, before: _Placed | None, conversation: int) -> list[int]:
        """Where each message of the request is in the outline, adding those that are new."""
        messages = self.outline.messages
        positions = list(before.history) if before and call.keys[: len(before.keys)] == before.keys else []
        occurrences = Counter(call.keys[: len(positions)])
        last_said = max((at for at, one in enumerate(call.history) if one.role == "assistant"), default=-1)
        real_ids: dict[str, str] = {}
        asks_anew = before is not None and self._asks_anew(call, before)
        for at in range(len(positions), len(call.history)):
            message, key, count = call.history[at], call.keys[at], len(messages)
            if at == call.echo_at and before and before.response is not None:
                position = before.response
                # Some clients give the calls ids of their own, and the results then carry those.
                echoed, made = message.calls, messages[position].calls
                if [one.name for one in echoed] == [one.name for one in made]:
                    real_ids = {one.id: real.id for one, real in zip(echoed, made, strict=True) if one.id}
                    real_ids = {} if real_ids.keys() == set(real_ids.values()) else real_ids
            else:
                follows_echo = call.echo_at is not None and at > call.echo_at
                is_new = follows_echo or (asks_anew and at == len(call.history) - 1)
                position = self._place(message, conversation, None if is_new else occurrences[key])
            if position == count:
                added = messages[position]
                added.call_id = real_ids.get(added.call_id, added.call_id)
                is_result = added.role == "tool" and self._pair(added, position, positions, at > last_said)
                added.seeded = not is_result and (at <= last_said or added.role == "tool")
            occurrences[key] += 1
            positions.append(position)
        return positions

    def _asks_anew(self, call: ModelCall, before: _Placed) -> bool:
        """Whether the model had answered, and is now asked something else, even if that was asked long before."""
        messages = self.outline.messages
        if before.response is None or messages[before.response].calls or not call.history:
            return False
        last_asked = next((messages[at] for at in reversed(before.history) if messages[at].role == "user"), None)
        return call.history[-1].role == "user" and (last_asked is None or last_asked.text != call.history[-1].text)

    def _place(self, message: Message, conversation: int, occurrence: int | None) -> int:
        """The position of that occurrence of the message. It is added if there is none, or with None."""
        seen = self._seen.setdefault((conversation, self.linker.key(message)), [])
        if occurrence is not None and occurrence < len(seen):
            return seen[occurrence]
        seen.append(len(self.outline.messages))
        self.outline.messages.append(replace(message, conversation=conversation))
        return seen[-1]

    def _pair(self, result: Message, position: int, earlier: list[int], is_fresh: bool) -> bool:
        messages = self.outline.messages
        asker = next((index for index in reversed(earlier) if messages[index].role == "assistant"), None)
        if asker is not None and answer(self._waiting.get(asker, []), result, position):
            return True
        # The call may have been rewritten or left out of the history, and then only its id tells.
        for asked_at, waiting in reversed(self._waiting.items()):
            has_it = any(one.id and one.id == result.call_id for one in waiting)
            if has_it and is_fresh and messages[asked_at].conversation == result.conversation:
                return answer(waiting, result, position)
        return False

    def _opening(self, history: list[int], first_new: int) -> tuple[int, ...]:
        """The new user messages after the last thing that the model said."""
        messages = self.outline.messages
        since = next((at + 1 for at in reversed(range(len(history))) if messages[history[at]].role == "assistant"), 0)
        asked = [index for index in history[since:] if messages[index].role == "user"]
        # Where the question is one that was asked before, what's new before it is a note about trimming.
        return tuple(index for index in asked if index >= first_new) if asked and asked[-1] >= first_new else ()


def _ranges(positions: list[int]) -> tuple[tuple[int, int], ...]:
    consecutive = (list(group) for _, group in groupby(enumerate(positions), lambda pair: pair[1] - pair[0]))
    return tuple((group[0][1], group[-1][1] + 1) for group in consecutive)
