"""This module links each model call to the earlier call that it continues, which is its *parent*.

A request's *history* is its messages after the system prompt. Its parent is the first of these that exists:

1. A failed call with the same history and system prompt. The request is then a *retry*.
2. The call that the request names by an id, where the server keeps the history.
3. The call whose reply the history repeats. That repeat is an *echo*. The history's latest echo counts, and
   `echoes.py` has the rules for it.

A call can have several *answers* for a later request to echo: each choice, if it asked for more than one, and with a
prefill, the prefill and the reply as one message.

An *aside* is a side request that a client makes on a copy of a conversation, such as for a summary. It has a parent,
but doesn't carry the parent's conversation on.
"""

from collections import deque
from typing import NamedTuple

from msgspec.structs import replace

from tracekit.core import jsonish
from tracekit.core.gaps import Gap
from tracekit.core.settings import Settings
from tracekit.core.shared_list import SharedList
from tracekit.core.transcript import Message
from tracekit.providers.decoding import DecodedExchange
from tracekit.providers.dialect import Request
from tracekit.providers.dialects.blocks import late_result
from tracekit.providers.drafts import is_reference, reference
from tracekit.providers.history import RequestMessages
from tracekit.transcripts.answer_index import AnswerIndex
from tracekit.transcripts.draft import role_of, system_text
from tracekit.transcripts.echoes import ends_with_aside_prompt
from tracekit.transcripts.model_calls import Answer, MessageKeys, ModelCall
from tracekit.transcripts.settling import (
    give_late_result,
    give_outcome,
    has_outcome,
    mark_unknown_choice,
    prefill_of,
    use_choice,
    with_prefill,
)

__all__ = ["LinkedExchange", "MessageKeys", "ModelCall", "begins_aside", "link_traffic"]

_UNSEEN_HISTORY = Gap("missing", "a request goes on from history that isn't in the run", ("prompt",))


class LinkedExchange(NamedTuple):
    """An exchange, with its model call if it is one."""

    decoded: DecodedExchange
    call: ModelCall | None


def link_traffic(traffic: list[DecodedExchange], keys: MessageKeys, settings: Settings) -> list[LinkedExchange]:
    """Link the model calls among some exchanges, which are in the order of their requests."""
    linker = _Linker(keys, settings, _conversations_begun_empty(traffic))
    fetches = _fetches_by_response_id(traffic)
    linked = []
    for decoded in traffic:
        call = None
        if decoded.request is not None:
            call = linker.link(_with_fetched_response(decoded, fetches), decoded.request)
            gaps = linker.gaps_in_history(call)
            if gaps:
                decoded = replace(decoded, gaps=decoded.gaps + gaps)
        linked.append(LinkedExchange(decoded, call))
    for _, call in linked:
        if call and call.choices:
            mark_unknown_choice(call, keys)
    return linked


def _conversations_begun_empty(traffic: list[DecodedExchange]) -> set[str]:
    """Find the ids of the conversations that the run had the server make, with no items in them."""
    ids = set()
    for decoded in traffic:
        exchange = decoded.exchange
        if decoded.request is None and exchange.method == "POST" and exchange.path.endswith("/conversations"):
            request = jsonish.as_dict(jsonish.loads_or(exchange.request_body))
            if not request.get("items"):
                ids.add(jsonish.as_str(jsonish.as_dict(jsonish.loads_or(exchange.response_body)).get("id")))
    return ids


def _fetches_by_response_id(traffic: list[DecodedExchange]) -> dict[str | None, DecodedExchange]:
    """Find the exchanges that fetched a stored response once it was ready."""
    return {
        decoded.response.id: decoded
        for decoded in traffic
        if decoded.request is None and decoded.response and not decoded.response.pending
    }


def _with_fetched_response(decoded: DecodedExchange, fetches: dict[str | None, DecodedExchange]) -> DecodedExchange:
    """Give a background call the response that a later request fetched, so that it counts once, for the call."""
    if decoded.response is None or not decoded.response.pending:
        return decoded
    fetch = fetches.get(decoded.response.id)
    if fetch is None:
        return replace(decoded, ended="cut", error="its background response was never fetched")
    return replace(decoded, response=fetch.response, ended=fetch.ended, error=fetch.error)


class _Linker:
    """An index of the calls so far, in which each new call finds its parent."""

    def __init__(self, keys: MessageKeys, settings: Settings, empty_conversations: set[str]) -> None:
        self._empty_conversations = empty_conversations
        self._keys = keys
        self._settings = settings
        self._failed_calls: dict[tuple[int, str], deque[ModelCall]] = {}  # by history hash and system prompt
        self._answers = AnswerIndex()
        self._system_texts: dict[str, str] = {}  # so that the calls share one copy of each
        self._choices_by_call_id: dict[str, Answer] = {}
        self._awaiting_outcome: dict[str, ModelCall] = {}  # by the id of a hosted tool call that hasn't run yet
        self._by_server_id: dict[str, ModelCall] = {}  # by the id of its response, or of its conversation
        self._replies_by_reference: dict[str, Message] = {}

    def link(self, decoded: DecodedExchange, request: Request) -> ModelCall:
        """Add the next model call, and return it with its parent set."""
        named_call = self._by_server_id.get(request.previous_response_id or request.conversation_id or "")
        call, prefix_hashes = self._new_call(decoded, request, named_call)

        failed_call = self._find_failed_call(call, prefix_hashes, length=len(call.history))
        if failed_call:
            call.parent = failed_call
            call.is_retry = True
        elif named_call:
            call.parent = named_call
            call.echo_index = len(named_call.history) if named_call.reply else None
        else:
            self._link_by_echo(call, prefix_hashes)
        if self._choices_by_call_id:
            self._note_choices_acted_on(call)
        call.prefill = prefill_of(call)

        if call.parent:
            call.is_aside = call.parent.is_aside or ends_with_aside_prompt(call.history)
            if not begins_aside(call):
                call.parent.is_continued = True

        if decoded.ended != "whole":
            self._failed_calls.setdefault((prefix_hashes[-1], call.system_text), deque()).append(call)
        self._add_response(call, prefix_hashes)
        return call

    def gaps_in_history(self, call: ModelCall) -> tuple[Gap, ...]:
        """Return the gaps in a linked call's history that none of the run's messages will carry."""
        if self._goes_on_from_outside(call):
            return (_UNSEEN_HISTORY,)
        if call.echo_index is None or call.parent is None or call.parent.reply is None:
            return ()
        # The run has the reply in place of its echo, to which the client may have added something.
        added = [gap for gap in call.history[call.echo_index].gaps if gap not in call.parent.reply.gaps]
        return tuple([replace(gap, hides=("prompt", "results")) for gap in added])

    def _goes_on_from_outside(self, call: ModelCall) -> bool:
        """Tell whether a request names history that the server keeps, and that the run doesn't have."""
        request = call.request
        if request.previous_response_id and request.previous_response_id not in self._by_server_id:
            return True
        if request.conversation_id and call.parent is None:
            return request.conversation_id not in self._empty_conversations
        _, last_reference = call.history.fold("references", _find_last_reference, (0, -1))
        return last_reference > (-1 if call.echo_index is None else call.echo_index)

    def _new_call(
        self, decoded: DecodedExchange, request: Request, named_call: ModelCall | None
    ) -> tuple[ModelCall, SharedList[int]]:
        """Make an unlinked call, putting back what the request left for the server to fill in.

        Also returns the hash of each prefix of its history.
        """
        messages = request.messages
        if not isinstance(messages, RequestMessages):
            messages = RequestMessages(messages)
        system = messages.system
        history = messages.history
        if self._replies_by_reference:
            # The history may be linked again, as part of a smaller run, so what is remembered is this linking's.
            history = history.flat_map((self._keys, "resolved"), lambda message: (self._resolve_reference(message),))
        if named_call:
            system = system or named_call.system
            named_reply = [named_call.reply] if named_call.reply else []
            history = named_call.history.extended([*named_reply, *history])
            request = _with_kept_tools(request, named_call.request)
        keys, prefix_hashes = self._keys.of_history(history)
        call = ModelCall(
            decoded=decoded,
            request=request,
            system=system,
            system_text=self._system_text(system),
            history=history,
            keys=keys,
            role=role_of(system, self._settings),
        )
        return call, prefix_hashes

    def _system_text(self, system: list[Message]) -> str:
        text = system_text(system)
        return self._system_texts.setdefault(text, text)

    def _resolve_reference(self, message: Message) -> Message:
        """Return the reply that a message refers to by id, as the Vercel SDK's do, or else the message itself."""
        for part in message.parts:
            if part.text in self._replies_by_reference:
                return self._replies_by_reference[part.text]
        return message

    def _find_failed_call(self, call: ModelCall, prefix_hashes: SharedList[int], length: int) -> ModelCall | None:
        """Find a failed call that nothing has continued, whose history was the first `length` messages of this one."""
        failed_calls = self._failed_calls.get((prefix_hashes[length], call.system_text))
        while failed_calls and failed_calls[0].is_continued:
            failed_calls.popleft()
        for earlier in failed_calls or ():
            if not earlier.is_continued and len(earlier.keys) == earlier.keys.common_length(call.keys) == length:
                return earlier
        return None

    def _link_by_echo(self, call: ModelCall, prefix_hashes: SharedList[int]) -> None:
        """Set a call's parent from the latest assistant message in its history that an earlier call accounts for."""
        for index in reversed(range(len(call.history))):
            if call.history[index].role != "assistant":
                continue
            answers = self._answers.echoed_by(call, index, prefix_hashes[index])
            if answers:
                call.parent = answers[0].call
                call.echo_index = index
                if len(answers) == 1 and not use_choice(answers[0]):
                    call.echo_index = None  # the parent's reply is another of its choices
                return
            # Groq's errors quote what the model wrote, and clients go on from that as if it had been the reply.
            failed_call = self._find_failed_call(call, prefix_hashes, length=index)
            if failed_call:
                call.parent = failed_call
                return

    def _note_choices_acted_on(self, call: ModelCall) -> None:
        """Note the choices whose tool calls a request has results for, even if it doesn't echo them."""
        for message in reversed(call.history):
            if message.role == "assistant":
                return
            answer = self._choices_by_call_id.pop(message.call_id, None)
            if answer and not answer.call.used_choices:
                use_choice(answer)

    def _add_response(self, call: ModelCall, prefix_hashes: SharedList[int]) -> None:
        """Set a call's reply, and index the call by everything in its response that a later request may use."""
        response = call.decoded.response
        if response is None:
            return
        is_whole = call.decoded.ended == "whole"
        said_something = response.message.text or response.message.calls
        if call.request.generates and (is_whole or said_something):
            first_choice = self._join_hosted_calls(call, response.message)
            choices = [with_prefill(choice, call) for choice in (first_choice, *response.alternatives)]
            call.reply = choices[0]
            if response.alternatives:
                call.choices = choices
            for index, choice in enumerate(choices):
                self._add_answers(call, index, choice, prefix_hashes)
            for item_id in response.item_ids:
                self._replies_by_reference[reference(item_id).text] = response.message
        if is_whole:
            for server_id in (response.id, call.request.conversation_id):
                if server_id:
                    self._by_server_id[server_id] = call

    def _add_answers(self, call: ModelCall, choice: int, reply: Message, prefix_hashes: SharedList[int]) -> None:
        """Index each form in which a later request may echo one of a call's replies."""
        answers = [Answer(call, choice, reply, self._keys.key(reply), call.keys)]
        if call.prefill:
            for message in (replace(reply, text=reply.reply or ""), reply):
                key = self._keys.key(message)
                answers.append(
                    Answer(call, choice, message, key, call.keys.first(len(call.keys) - 1), replaces_prefill=True)
                )
        for answer in answers:
            self._answers.add(answer, prefix_hashes[len(answer.keys_before)])
        if call.choices:
            other_ids = {made.id for other in call.choices if other is not reply for made in other.calls}
            for made in reply.client_calls:
                if made.id and made.id not in other_ids:
                    self._choices_by_call_id[made.id] = answers[0]

    def _join_hosted_calls(self, call: ModelCall, reply: Message) -> Message:
        """Return a reply without the hosted calls that an earlier one asked for. That reply gets their outcomes."""
        if self._awaiting_outcome:
            for result in filter(None, map(late_result, reply.parts)):
                give_late_result(self._awaiting_outcome.pop(result.call_id, None), result)
        if all(made.run_by == "client" for made in reply.calls):
            return reply
        new_calls = []
        for made in reply.calls:
            is_hosted = made.run_by == "provider" and bool(made.id)
            if is_hosted and not has_outcome(made):
                self._awaiting_outcome[made.id] = call
            elif is_hosted and give_outcome(self._awaiting_outcome.pop(made.id, None), made):
                continue
            new_calls.append(made)
        return replace(reply, calls=tuple(new_calls))


def _with_kept_tools(request: Request, earlier: Request) -> Request:
    """Add the tools that the server keeps with the history of an earlier request."""
    kept = [tool for tool in earlier.history_tools if tool not in request.history_tools]
    may_keep_unlisted = earlier.has_unlisted_tools and bool(earlier.history_tools or not request.tools)
    return replace(
        request,
        tools=[tool for tool in kept if tool not in request.tools] + request.tools,
        history_tools=kept + request.history_tools,
        has_unlisted_tools=request.has_unlisted_tools or may_keep_unlisted,
    )


def begins_aside(call: ModelCall) -> bool:
    """Return whether a call is the first of an aside, which branches off its parent's conversation."""
    return call.is_aside and call.parent is not None and not call.parent.is_aside


def _find_last_reference(state: tuple[int, int], messages: tuple[Message, ...]) -> tuple[int, int]:
    """Count a history's messages, and keep the index of the last that refers to something by id, or else -1."""
    count, last_index = state
    for index, message in enumerate(messages, start=count):
        if message.parts and any(map(is_reference, message.parts)):
            last_index = index
    return count + len(messages), last_index
