"""The merge of a sample's messages and its events into one log, in the order in which they happened.

The messages are the main conversation as the solver left it, which may have edited them. The events have what each
model really said. An event whose response is among the messages completes that message, and any other adds one.
"""

import re
from collections import Counter
from collections.abc import Callable
from itertools import dropwhile

from tracekit.core import jsonish
from tracekit.core.gaps import EVERYTHING, MODEL_CALL, Gap, unknown_content
from tracekit.core.jsonish import Json, as_dict, as_str
from tracekit.core.transcript import Message
from tracekit.importers.formats.inspect.events import Scope
from tracekit.importers.formats.inspect.messages import (
    first_choice,
    gap_of_role,
    read_details,
    read_message,
    read_tool_event,
)
from tracekit.transcripts.logs import Log, SubAgent

_END_OF_HANDOFF = re.compile(r"The .+ (?:agent has completed its work|exceeded its .+ limit of .+)\.")


class MessageMerger:
    """The merge of one sample into `log`."""

    def __init__(
        self, log: Log, items: list[Json], events: list[tuple[Scope, Json]], input_of: Callable[[Json], list[Json]]
    ) -> None:
        """`items` are the sample's messages, and `input_of` gives the messages that a model event was sent."""
        self._log = log
        self._items = items
        self._events = events
        self._input_of = input_of
        self._added: list[int] = []  # for each item so far, its position in the log
        self._response_positions = [
            position
            for position, item in enumerate(items)
            if item.get("role") == "assistant" and item.get("source") != "input"
        ]
        self._positions_by_id: dict[str, list[int]] = {}
        for position in self._response_positions:
            if as_str(items[position].get("id")):
                self._positions_by_id.setdefault(items[position]["id"], []).append(position)
        self._ids_in_events = {as_str(_response_of(event).get("id")) for _, event in events} - {""}

        self._conversations: dict[str, int] = {}  # by scope, its latest
        self._conversation_count = 1
        self._awaited_results: dict[str, int] = {}  # by the id of a call that the items lack, its conversation
        self._failed_scopes: set[str] = set()  # those whose latest model call gave no response
        self._is_after_handoff = False  # the next items are copies of a sub-agent's messages
        self._main = {0} if self._response_positions else set()

    def merge(self, output: Json) -> None:
        """Fill in the log. `output` is the message that the sample gives as its answer, or {}."""
        self._add_items(until=self._response_positions[0] if self._response_positions else len(self._items))
        unknown_events: list[Gap] = []  # those since the latest model event, which may come after any message
        for scope, event in self._events:
            if event.get("event") == "model":
                self._add_gaps(unknown_events)
                unknown_events = []
                self._add_model_event(scope, event, output)
            elif event.get("event") == "tool":
                self._add_tool_event(event)
            else:
                unknown_events.append(unknown_content("event", event.get("event"), EVERYTHING))
        self._add_items(until=len(self._items))
        self._add_gaps(unknown_events)
        if self._failed_scopes:
            self._log.add_gap(Gap("cut-short", "a model call failed, and was not tried again", MODEL_CALL))
        self._log.main = tuple(sorted(self._main)) or None

    def _add_gaps(self, gaps: list[Gap]) -> None:
        for gap in gaps:
            self._log.add_gap(gap)

    def _add_model_event(self, scope: Scope, event: Json, output: Json) -> None:
        response = _response_of(event)
        if not response:
            self._failed_scopes.add(scope.id)
            return
        self._failed_scopes.discard(scope.id)

        position = None if scope.is_handoff else self._find_among_items(response, scope, event)
        if position is None:
            conversation = self._add_unlisted_response(response, scope, event)
        else:
            conversation = 0
            self._add_listed_response(response, position, event)

        if conversation == 0:
            self._main = {0}
        elif scope.is_handoff or _is_the_output(response, output):
            self._main = (self._main & {0}) | {conversation}  # it has the last word, unless another speaks later
        else:
            return
        self._log.model = as_str(event.get("model")) or self._log.model

    def _add_tool_event(self, event: Json) -> None:
        conversation = self._awaited_results.pop(jsonish.as_text(event.get("id")), None)
        if conversation is not None and not event.get("pending"):
            result = read_tool_event(event)
            result.conversation = conversation
            self._log.add(result)

    # The sample's own messages

    def _add_items(self, until: int) -> None:
        items = self._items[len(self._added) : until]
        messages = [read_message(item) for item in items]
        if self._is_after_handoff:
            _flag_copies(messages)
        for item, message in zip(items, messages, strict=True):
            self._added.append(len(self._log.messages))
            self._log.add(message)
            gap = gap_of_role(item)
            if gap:
                self._log.add_gap(gap)

    def _find_among_items(self, response: Json, scope: Scope, event: Json) -> int | None:
        """Return the position of an event's response among the sample's messages, or None."""
        same_id = self._positions_by_id.get(as_str(response.get("id")))
        if same_id:
            return next((position for position in same_id if position >= len(self._added)), same_id[-1])
        # Messages may have no ids, or have been given new ones, so the next response is compared by its content.
        position = self._next_response_position(event)
        if position is None:
            return None
        item = self._items[position]
        if as_str(item.get("id")) in self._ids_in_events:  # it is the response of another event
            return None
        if not _is_same_response(response, item, scope.is_nested):
            return None
        # A sub-agent may say what its parent then repeats.
        return None if scope.is_nested and self._is_said_later(item, after=event) else position

    def _is_said_later(self, item: Json, after: Json) -> bool:
        """Tell whether an item is the next response outside any tool, after an event."""
        later_events = dropwhile(lambda scoped: scoped[1] is not after, self._events)
        for scope, event in later_events:
            response = _response_of(event)
            if response and not scope.is_nested:
                return _is_same_response(response, item, is_nested=False)
        return False

    def _next_response_position(self, event: Json) -> int | None:
        """Return the position of the next response. The copies that a handoff left are in the event's own input."""
        copied_ids = set()
        if self._is_after_handoff:
            copied_ids = {as_str(item.get("id")) for item in self._input_of(event)} - {""}
        for position in self._response_positions:
            if position >= len(self._added) and as_str(self._items[position].get("id")) not in copied_ids:
                return position
        return None

    def _add_listed_response(self, response: Json, position: int, event: Json) -> None:
        self._add_items(until=position)
        self._is_after_handoff = False
        self._add_items(until=position + 1)
        log_position = self._added[position]
        self._log.details.setdefault(log_position, read_details(event))
        self._restore_calls(self._log.messages[log_position], read_message(response))

    def _restore_calls(self, listed: Message, generated: Message) -> None:
        """Give a message back the calls that the solver took out of it, as `react` does with the one that submits."""
        listed.gaps += tuple(gap for gap in generated.gaps if gap not in listed.gaps)
        # An agent bridge may change the ids, so the calls are counted by name.
        unmatched = Counter(call.name for call in listed.calls)
        for call in generated.calls:
            if unmatched[call.name]:
                unmatched[call.name] -= 1
            else:
                listed.calls += (call,)
                self._awaited_results[call.id] = 0

    # The messages that only events have

    def _add_unlisted_response(self, response: Json, scope: Scope, event: Json) -> int:
        """Add a response that is a sub-agent's, or was trimmed away or never kept. Returns its conversation."""
        is_main = not scope.is_nested and not self._response_positions
        conversation = 0 if is_main else self._add_prompt(scope, event)
        message = read_message(response)
        message.conversation = conversation
        self._log.add(message, read_details(event))
        for call in message.client_calls:
            self._awaited_results[call.id] = conversation
        if scope.is_handoff:
            self._is_after_handoff = True
        return conversation

    def _add_prompt(self, scope: Scope, event: Json) -> int:
        """Add what is new in the input of a model call outside the main conversation. Returns its conversation."""
        items = self._input_of(event)
        roles = [item.get("role") for item in items]
        history_length = len(roles) - roles[::-1].index("assistant") if "assistant" in roles else 0
        starts_afresh = bool(items) and not history_length
        if scope.id in self._conversations and not starts_afresh:
            # The results are added by their tool events.
            messages = [read_message(item) for item in items[history_length:] if item.get("role") != "tool"]
        else:
            self._begin_conversation(scope)
            messages = [read_message(item) for item in items]
            for position, message in enumerate(messages):
                message.seeded = message.role != "system" and (position < history_length or message.role == "tool")
        for message in messages:
            message.conversation = self._conversations[scope.id]
            self._log.add(message)
        return self._conversations[scope.id]

    def _begin_conversation(self, scope: Scope) -> None:
        conversation = self._conversation_count
        self._conversation_count += 1
        self._conversations[scope.id] = conversation
        if scope.agent or scope.call_id:
            self._log.sub_agents[conversation] = SubAgent(name=scope.agent, call_id=scope.call_id)


def _flag_copies(messages: list[Message]) -> None:
    """Flag what a handoff copied from its sub-agent, often with the calls rewritten as text, as part of the prompt."""
    copied_call_ids: set[str] = set()
    is_copying = False
    for message in messages:
        if message.role == "assistant":
            is_copying = True
            message.seeded = True
            copied_call_ids.update(call.id for call in message.calls)
        elif message.role == "tool":
            message.seeded = message.call_id in copied_call_ids
        elif _END_OF_HANDOFF.fullmatch(message.text):
            is_copying = False
            message.continues = True
        elif is_copying:
            message.continues = True  # a tool's result, rewritten


def _response_of(event: Json) -> Json:
    """Return the message with which the model answered in an event, or {} if it didn't answer."""
    if event.get("error") or event.get("pending"):
        return {}
    return as_dict(first_choice(as_dict(event.get("output"))).get("message"))


def _is_the_output(response: Json, output: Json) -> bool:
    return bool(response.get("id")) and response["id"] == output.get("id")


def _is_same_response(response: Json, item: Json, is_nested: bool) -> bool:
    """Tell by their content whether an event's response and one of the sample's messages are the same."""
    generated = read_message(response)
    listed = read_message(item)
    if listed.calls:
        return any(call.id == listed.calls[0].id and call.name == listed.calls[0].name for call in generated.calls)
    # An agent may add to the text of its last response, and take away the call that submitted it.
    if generated.text:
        return generated.text in listed.text
    return not listed.text or not is_nested
