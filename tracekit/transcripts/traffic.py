"""This module builds a transcript's draft from recorded exchanges, and splits unlabelled traffic into runs.

Every request repeats its history, but a draft has each message once. So each message of a request is *placed*: it is
either found in the draft or added to it. An *index* is a place in a request's history, and a *position* is a place in
the draft's messages.
"""

from collections.abc import Iterable, Reversible, Sequence
from itertools import chain
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from tracekit.core.exchange import Exchange, replayed_model
from tracekit.core.settings import Settings
from tracekit.core.shared_list import EMPTY, SharedList
from tracekit.core.transcript import Call, Message, Step
from tracekit.providers import prices
from tracekit.providers.decoding import DecodedExchange, decode
from tracekit.transcripts.conversations import ConversationFinder
from tracekit.transcripts.draft import TranscriptDraft, pair_result
from tracekit.transcripts.linking import MessageKeys, ModelCall, link_traffic
from tracekit.transcripts.positions import KeyCounts, as_ranges


def decode_all(exchanges: Iterable[Exchange]) -> list[DecodedExchange]:
    """Decode exchanges, reading the history that they share only once."""
    memo: dict[Any, Any] = {}
    return [decode(exchange, memo) for exchange in exchanges]


def split_by_conversation(traffic: list[DecodedExchange], settings: Settings) -> list[list[DecodedExchange]]:
    """Split unlabelled traffic into runs. There is always at least one.

    A call of the agent's goes with its parent, or else begins a run. A warm-up with no parent, and any exchange that
    isn't a call of the agent's, goes with the run in progress.
    """
    current_run: list[DecodedExchange] = []
    runs = [current_run]
    run_of_call: dict[ModelCall, list[DecodedExchange]] = {}
    agent_has_begun = False  # what comes before its first call belongs to the first run
    for decoded, call in link_traffic(traffic, MessageKeys(), settings):
        if call and call.role is None:
            if call.parent:
                current_run = run_of_call[call.parent]
            elif call.request.generates and agent_has_begun:
                current_run = []
                runs.append(current_run)
            if call.request.generates:
                agent_has_begun = True
        current_run.append(decoded)
        if call:
            run_of_call[call] = current_run
    return runs


def draft_from_traffic(traffic: list[DecodedExchange], settings: Settings) -> tuple[TranscriptDraft, int]:
    """Build one run's draft, with a step for each exchange. Also returns how many of its calls were retried."""
    keys = MessageKeys()
    linked = link_traffic(traffic, keys, settings)
    retried = {call.parent for _, call in linked if call and call.is_retry}
    builder = _DraftBuilder(keys, settings)
    for seq, (decoded, call) in enumerate(linked, start=1):
        step = _new_step(seq, decoded, call, settings)
        builder.draft.steps.append(step)
        builder.draft.gaps += [replace(gap, seq=seq) for gap in decoded.gaps]
        if call:
            builder.add_call(step, call, was_retried=call in retried)
    return builder.draft, len(retried)


def _new_step(seq: int, decoded: DecodedExchange, call: ModelCall | None, settings: Settings) -> Step:
    """Make an exchange's step, with everything that doesn't depend on where its messages are placed."""
    if call:
        decoded = call.decoded  # which has a background call's fetched response
    exchange = decoded.exchange
    step = Step(
        seq=seq,
        dialect=decoded.dialect,
        number=exchange.number,
        method=exchange.method,
        path=exchange.path,
        status=exchange.status,
        stream=decoded.streamed,
        started_at=exchange.started_at,
        first_byte_ms=exchange.chunks[0][0] if exchange.chunks else None,
        ms=exchange.ms,
        ended=decoded.ended,
        error=decoded.error,
    )
    response = decoded.response
    if response is None:
        return step
    requested_model = call.request.model if call else None
    step.model = response.model or requested_model
    step.usage = response.usage
    step.stop_reason = response.stop_reason
    if step.ended == "whole" or response.message.text:
        step.text = response.message.text
    if call:
        models = (response.model, requested_model)
        step.cost = prices.cost(
            step.usage, models, settings.prices, upstream=exchange.upstream, timestamp=step.started_at
        )
    return step


class _PlacedCall(Struct, kw_only=True):
    """Where a model call's messages are in the draft."""

    conversation: int
    keys: SharedList[int]  # of its history's messages
    history: SharedList[int]  # their positions
    # So many of its first messages are where `_find` gives them. An echo that the client edited, for one, is not.
    findable: int
    counts: KeyCounts
    reply: int | None = None  # its position; None if the call has no reply or was retried


class _DraftBuilder:
    """A draft in progress, to which linked model calls are added in order."""

    def __init__(self, keys: MessageKeys, settings: Settings) -> None:
        self.draft = TranscriptDraft()
        self._messages = self.draft.messages
        self._keys = keys
        self._placed: dict[ModelCall, _PlacedCall] = {}
        self._conversations = ConversationFinder(self.draft, settings)
        self._threads = self._conversations.threads
        self._occurrences: dict[tuple[int, int], list[int]] = {}  # by thread and key: the message's positions
        self._unanswered_calls: dict[int, list[Call]] = {}  # by the position of their reply
        self._replies_by_call_id: dict[tuple[int, str], list[int]] = {}  # by thread and id: the replies with that call
        self._unanswered_openings: dict[int, tuple[int, ...]] = {}  # by conversation

    def add_call(self, step: Step, call: ModelCall, was_retried: bool) -> None:
        """Place a call's messages, and note in its step where they are."""
        conversation, previous_call = self._conversations.find(call)
        previous = self._placed[previous_call] if previous_call else None

        first_new_position = len(self._messages)
        # An aside shares its parent's messages, system prompt included.
        system = self._place_system(call, previous.conversation if previous and call.is_aside else conversation)
        placed = self._place_history(call, previous, conversation)
        # If the conversation's last call got no reply, this one answers the user's messages in its place.
        unanswered_opening = self._unanswered_openings.pop(conversation, ())
        opening = self._new_opening(placed.history, first_new_position) or unanswered_opening
        if call.request.generates:
            step.conversation = conversation
            step.opening = opening
            step.prompt = as_ranges(system, placed.history)
            step.toolset = self.draft.add_toolset(call.request.tools)
            step.has_unlisted_tools = call.request.has_unlisted_tools
            step.forces_call = call.request.forces_call

        if call.reply is None or was_retried:
            self._unanswered_openings[conversation] = opening
        else:
            step.response = self._add_reply(call.reply, conversation, was_cut=step.ended != "whole")
            step.text = None  # the message has it now
            self.draft.conversations[conversation].model = _model_that_answered(call)

        placed.reply = step.response
        self._placed[call] = placed
        self._conversations.add(call, conversation, step.response)

    def _place_system(self, call: ModelCall, conversation: int) -> list[int]:
        positions = []
        for message in call.system:
            position = self._find(message, conversation, occurrence=0)
            positions.append(self._add(message, conversation) if position is None else position)
        return positions

    def _place_history(self, call: ModelCall, previous: _PlacedCall | None, conversation: int) -> _PlacedCall:
        """Find the position of each message of a call's history, adding those that are new."""
        first_new_index = self._first_surely_new_index(call, previous)
        known: SharedList[int] = EMPTY
        findable = 0
        if previous:
            if self._threads[previous.conversation] == self._threads[conversation]:
                findable = previous.findable
            common_length = call.keys.common_length(previous.keys)
            if common_length == len(previous.keys):
                known = previous.history  # the usual case: the history only grew
            else:
                # Some of it was rewritten, as when old results are cleared. What came before would be found again.
                echo_index = len(call.history) if call.echo_index is None else call.echo_index
                findable = min(findable, common_length, first_new_index, echo_index)
                known = previous.history.first(findable)
        # A history can say the same thing twice, and the draft then has it twice.
        counts = KeyCounts.of(call.keys.first(len(known)), previous.counts if previous else None)
        positions: list[int] = []  # of the messages after those that are known
        last_reply_index = _last_assistant_index(call.history)
        original_ids: dict[str, str] = {}

        for index in range(len(known), len(call.history)):
            message = call.history[index]
            key = call.keys[index]
            position = None
            if index == call.echo_index and previous and previous.reply is not None:
                position = previous.reply
                original_ids = _original_call_ids(echo=message, reply=self._messages[position])
            elif index < first_new_index:
                position = self._find(message, conversation, occurrence=counts[key])

            if position is None:
                position = self._add(message, conversation)
                added = self._messages[position]
                added.call_id = original_ids.get(added.call_id, added.call_id)
                follows_last_reply = index > last_reply_index
                # A result of no recorded call, and whatever is new before the last reply, was made up by the client.
                if added.role == "tool":
                    nearest_reply = self._last_with_role("assistant", chain(reversed(positions), reversed(known)))
                    added.seeded = not self._pair_result(position, nearest_reply, follows_last_reply)
                else:
                    added.seeded = not follows_last_reply
            if findable == index and position == self._find(message, conversation, occurrence=counts[key]):
                findable += 1
            counts.add(key)
            positions.append(position)
        history = known.extended(positions)
        return _PlacedCall(conversation=conversation, keys=call.keys, history=history, findable=findable, counts=counts)

    def _first_surely_new_index(self, call: ModelCall, previous: _PlacedCall | None) -> int:
        """Return the index from which a history's messages are new, even if the draft has the same words."""
        index = len(call.history)
        if previous and self._asks_another_question(call, previous):
            index -= 1
        if call.echo_index is not None:
            index = min(index, call.echo_index + 1)
        return index

    def _asks_another_question(self, call: ModelCall, previous: _PlacedCall) -> bool:
        """Return whether the model had answered, and is now asked something else, even if that was asked long ago."""
        had_answered = previous.reply is not None and not self._messages[previous.reply].client_calls
        ends_with_question = bool(call.history) and call.history[-1].role == "user"
        if not (had_answered and ends_with_question):
            return False
        last_question = self._last_with_role("user", reversed(previous.history))
        return last_question is None or self._messages[last_question].text != call.history[-1].text

    def _pair_result(self, position: int, nearest_reply: int | None, follows_last_reply: bool) -> bool:
        """Give the tool result at `position` to the call that it answers. Returns False if there is no such call."""
        result = self._messages[position]
        if nearest_reply is not None and pair_result(self._unanswered_calls.get(nearest_reply, []), result, position):
            return True
        if not follows_last_reply or not result.call_id:
            return False
        # The call may have been rewritten or left out of the history, and then only its id tells.
        replies = self._replies_by_call_id.get((self._threads[result.conversation], result.call_id), [])
        while replies:
            calls = self._unanswered_calls[replies.pop()]
            if any(call.id == result.call_id for call in calls):
                return pair_result(calls, result, position)
        return False

    def _new_opening(self, history: Reversible[int], first_new_position: int) -> tuple[int, ...]:
        """Return the positions of the new user messages after the last thing that the model said."""
        questions: list[int] = []
        for position in reversed(history):
            role = self._messages[position].role
            if role == "assistant":
                break
            if role == "user":
                questions.append(position)
        questions.reverse()
        # If the last question is one that was asked before, what is new before it is only a note about trimming.
        if not questions or questions[-1] < first_new_position:
            return ()
        return tuple(position for position in questions if position >= first_new_position)

    def _add_reply(self, reply: Message, conversation: int, was_cut: bool) -> int:
        """Add a model's reply, whose calls then wait for their results. Returns its position."""
        position = self._add(reply, conversation)
        message = self._messages[position]
        message.calls = tuple([replace(call) for call in reply.calls])
        if was_cut or any(gap.kind == "cut-short" for gap in reply.gaps):
            for call in message.calls:
                call.partial = call.partial or call.args in (None, {})
        self._unanswered_calls[position] = message.client_calls
        for call in message.client_calls:
            self._replies_by_call_id.setdefault((self._threads[conversation], call.id), []).append(position)
        return position

    def _add(self, message: Message, conversation: int) -> int:
        """Add a copy of a message to the draft. Returns its position."""
        position = len(self._messages)
        self._messages.append(replace(message, conversation=conversation))
        self._occurrences.setdefault((self._threads[conversation], self._keys.key(message)), []).append(position)
        return position

    def _find(self, message: Message, conversation: int, occurrence: int) -> int | None:
        """Return the position of an occurrence of a message, counting from 0, or None if the conversation has fewer."""
        positions = self._occurrences.get((self._threads[conversation], self._keys.key(message)), [])
        return positions[occurrence] if occurrence < len(positions) else None

    def _last_with_role(self, role: str, newest_first: Iterable[int]) -> int | None:
        for position in newest_first:
            if self._messages[position].role == role:
                return position
        return None


def _model_that_answered(call: ModelCall) -> str | None:
    """Return the model as the request named it, unless another one is known to have answered."""
    response = call.decoded.response
    stand_in = response.answered_by if response else None
    return stand_in or replayed_model(call.decoded.exchange) or call.request.model


def _last_assistant_index(history: Sequence[Message]) -> int:
    """Return the index of the last assistant message, or -1 if there is none."""
    for index in reversed(range(len(history))):
        if history[index].role == "assistant":
            return index
    return -1


def _original_call_ids(echo: Message, reply: Message) -> dict[str, str]:
    """Map the ids of an echo's calls to those that the model gave.

    Some clients give the calls ids of their own, and the results then carry those.
    """
    echoed_calls = echo.client_calls
    made_calls = reply.client_calls
    if [call.name for call in echoed_calls] != [call.name for call in made_calls]:
        return {}
    original_ids = {echoed.id: made.id for echoed, made in zip(echoed_calls, made_calls, strict=True) if echoed.id}
    kept_the_models_ids = original_ids.keys() == set(original_ids.values())  # perhaps in another order
    return {} if kept_the_models_ids else original_ids
