"""This module links each model call to the earlier call that it continues, which is its *parent*.

A request's *history* is its messages after the system prompt. Its parent is the first of these that exists:

1. A failed call with the same history and system prompt. The request is then a *retry*.
2. The call that the request names by an id, where the server keeps the history.
3. The call whose reply the history repeats. That repeat is an *echo*. The history's latest echo counts, and
   `_match_echo` has the rules for it.

An *aside* is a side request that a client makes on a copy of a conversation, such as for a summary. It has a parent,
but doesn't carry the parent's conversation on.
"""

import re
from collections.abc import Hashable
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from tracekit.core import jsonish
from tracekit.core.settings import Settings
from tracekit.core.transcript import Message
from tracekit.providers.decoding import DecodedExchange
from tracekit.providers.dialect import Request
from tracekit.providers.drafts import reference
from tracekit.transcripts.draft import role_of, system_text

# Shorter replies and call ids ("Done.", "call_1") recur by chance in unrelated conversations.
_DISTINCTIVE_TEXT_LENGTH = 80
_DISTINCTIVE_ID_LENGTH = 16
# A stock reply can end thousands of conversations. A request is compared with only the latest of them.
_MAX_CANDIDATES = 256
# Claude Code and Codex send these on a copy of the conversation, with its system prompt and tools.
# Only the words tell them from the user's next message.
_ASIDE_PROMPT = re.compile(
    r"^(?:\[SUGGESTION MODE:"
    r"|CRITICAL: Respond with TEXT ONLY\. Do NOT call any tools"
    r"|Your task is to create a detailed summary of the conversation so far"
    r"|The user stepped away and is coming back\."
    r"|(?:<system-reminder>\s*)?This is a side question from the user\."
    r"|You are performing a CONTEXT CHECKPOINT COMPACTION\.)",
    re.MULTILINE,
)


class MessageKeys:
    """A numbering of messages in which two have the same key if they say the same thing.

    Clients echo a reply with other spacing, call ids and reasoning, so those don't count.
    """

    def __init__(self) -> None:
        self._by_content: dict[Hashable, int] = {}
        # Requests share their history's message objects. Each is held here, so that its id() isn't reused.
        self._by_object_id: dict[int, tuple[int, Message]] = {}

    def key(self, message: Message) -> int:
        cached = self._by_object_id.get(id(message))
        if cached:
            return cached[0]
        key = self._by_content.setdefault(_comparable_content(message), len(self._by_content))
        self._by_object_id[id(message)] = (key, message)
        return key


def _comparable_content(message: Message) -> Hashable:
    calls = tuple(call.identity for call in message.calls)
    if message.role == "assistant":
        text = _normalised_reply_text(message.text)
        attachments: tuple[str, ...] = ()
    else:
        text = message.text.strip()
        attachments = tuple(part.text for part in message.parts)
    return message.role, text, calls, attachments, message.call_id


def _normalised_reply_text(text: str) -> str:
    """Return a JSON reply in its canonical form, and any other reply without its whitespace."""
    text = text.strip()
    if text.startswith(("{", "[")):
        value = jsonish.loads_or(text)
        if value is not None:
            return jsonish.canonical(value).decode()
    return "".join(text.split())


class ModelCall(Struct, eq=False, kw_only=True):
    """A model call with its whole history, including what the server kept for it, and its link to its parent."""

    decoded: DecodedExchange  # for a background call, this has the response that was fetched later
    request: Request
    system: list[Message]
    system_text: str
    history: list[Message]
    keys: list[int]  # the key of each message of `history`
    role: str | None  # its name under [roles], or None if the call is the agent's
    reply: Message | None = None  # None for a warm-up, and if it failed with nothing said
    reply_key: int | None = None
    parent: "ModelCall | None" = None
    echo_index: int | None = None  # where `history` has the parent's reply
    is_retry: bool = False  # the parent failed, and this is the same request again
    is_aside: bool = False  # it is an aside, or continues one
    is_continued: bool = False  # a later call carries it on; an aside that branches off it doesn't count


class LinkedExchange(NamedTuple):
    """An exchange, with its model call if it is one."""

    decoded: DecodedExchange
    call: ModelCall | None


def link_traffic(traffic: list[DecodedExchange], keys: MessageKeys, settings: Settings) -> list[LinkedExchange]:
    """Link the model calls among some exchanges, which are in the order of their requests."""
    linker = _Linker(keys, settings)
    fetches = _fetches_by_response_id(traffic)
    linked = []
    for decoded in traffic:
        call = None
        if decoded.request is not None:
            call = linker.link(_with_fetched_response(decoded, fetches), decoded.request)
        linked.append(LinkedExchange(decoded, call))
    return linked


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

    def __init__(self, keys: MessageKeys, settings: Settings) -> None:
        self._keys = keys
        self._settings = settings
        self._by_history_hash: dict[int, list[ModelCall]] = {}
        self._by_reply_key: dict[int, list[ModelCall]] = {}
        self._by_server_id: dict[str, ModelCall] = {}  # by the id of its response, or of its conversation
        self._replies_by_reference: dict[str, Message] = {}

    def link(self, decoded: DecodedExchange, request: Request) -> ModelCall:
        """Add the next model call, and return it with its parent set."""
        named_call = self._by_server_id.get(request.previous_response_id or request.conversation_id or "")
        call = self._new_call(decoded, request, named_call)
        prefix_hashes = _prefix_hashes(call.keys)

        failed_call = self._find_failed_call(call, prefix_hashes, length=len(call.history))
        if failed_call:
            call.parent = failed_call
            call.is_retry = True
        elif named_call:
            call.parent = named_call
            call.echo_index = len(named_call.history) if named_call.reply else None
        else:
            self._link_by_echo(call, prefix_hashes)

        if call.parent:
            call.is_aside = call.parent.is_aside or _ends_with_aside_prompt(call.history)
            if not begins_aside(call):
                call.parent.is_continued = True

        self._by_history_hash.setdefault(prefix_hashes[-1], []).append(call)
        self._add_response(call)
        return call

    def _new_call(self, decoded: DecodedExchange, request: Request, named_call: ModelCall | None) -> ModelCall:
        """Make an unlinked call, putting back what the request left for the server to fill in."""
        system, history = _split_off_system(request.messages)
        if self._replies_by_reference:
            history = [self._resolve_reference(message) for message in history]
        if named_call:
            system = system or named_call.system
            named_reply = [named_call.reply] if named_call.reply else []
            history = named_call.history + named_reply + history
            kept_tools = named_call.request.history_tools
            if kept_tools:
                request = replace(
                    request, tools=kept_tools + request.tools, history_tools=kept_tools + request.history_tools
                )
        return ModelCall(
            decoded=decoded,
            request=request,
            system=system,
            system_text=system_text(system),
            history=history,
            keys=[self._keys.key(message) for message in history],
            role=role_of(system, self._settings),
        )

    def _resolve_reference(self, message: Message) -> Message:
        """Return the reply that a message refers to by id, as the Vercel SDK's do, or else the message itself."""
        for part in message.parts:
            if part.text in self._replies_by_reference:
                return self._replies_by_reference[part.text]
        return message

    def _find_failed_call(self, call: ModelCall, prefix_hashes: list[int], length: int) -> ModelCall | None:
        """Find a failed call that nothing has continued, whose history was the first `length` messages of this one."""
        for earlier in _latest_candidates(self._by_history_hash, prefix_hashes[length]):
            if earlier.decoded.ended == "whole" or earlier.is_continued:
                continue
            if earlier.keys == call.keys[:length] and earlier.system_text == call.system_text:
                return earlier
        return None

    def _link_by_echo(self, call: ModelCall, prefix_hashes: list[int]) -> None:
        """Set a call's parent from the latest assistant message in its history that an earlier call accounts for."""
        for index in reversed(range(len(call.history))):
            if call.history[index].role != "assistant":
                continue
            echoed_call = self._find_echoed_call(call, prefix_hashes, index)
            if echoed_call:
                call.parent = echoed_call
                call.echo_index = index
                return
            # Groq's errors quote what the model wrote, and clients go on from that as if it had been the reply.
            failed_call = self._find_failed_call(call, prefix_hashes, length=index)
            if failed_call:
                call.parent = failed_call
                return

    def _find_echoed_call(self, call: ModelCall, prefix_hashes: list[int], index: int) -> ModelCall | None:
        """Find the earlier call whose reply `call.history[index]` best echoes. In a tie, the first candidate wins."""
        with_same_history = _latest_candidates(self._by_history_hash, prefix_hashes[index])
        with_same_reply = _latest_candidates(self._by_reply_key, call.keys[index])
        best_call = None
        best_match = None
        for earlier in with_same_history + with_same_reply:
            match = _match_echo(call, index, earlier)
            if match is not None and (best_match is None or match > best_match):
                best_call = earlier
                best_match = match
        return best_call

    def _add_response(self, call: ModelCall) -> None:
        """Set a call's reply, and index the call by everything in its response that a later request may use."""
        response = call.decoded.response
        if response is None:
            return
        is_whole = call.decoded.ended == "whole"
        said_something = response.message.text or response.message.calls
        if call.request.generates and (is_whole or said_something):
            call.reply = response.message
            call.reply_key = self._keys.key(response.message)
            self._by_reply_key.setdefault(call.reply_key, []).append(call)
            for item_id in response.item_ids:
                self._replies_by_reference[reference(item_id).text] = response.message
        if is_whole:
            for server_id in (response.id, call.request.conversation_id):
                if server_id:
                    self._by_server_id[server_id] = call


def begins_aside(call: ModelCall) -> bool:
    """Return whether a call is the first of an aside, which branches off its parent's conversation."""
    return call.is_aside and call.parent is not None and not call.parent.is_aside


def _ends_with_aside_prompt(history: list[Message]) -> bool:
    for message in reversed(history):
        if message.role != "system":
            return message.role == "user" and _ASIDE_PROMPT.search(message.text) is not None
    return False


def _split_off_system(messages: list[Message]) -> tuple[list[Message], list[Message]]:
    """Split a request's messages into its leading system messages and its history."""
    count = 0
    while count < len(messages) and messages[count].role == "system":
        count += 1
    return messages[:count], messages[count:]


def _prefix_hashes(keys: list[int]) -> list[int]:
    """Hash each prefix of a history. Item n of the result is the hash of the first n messages."""
    hashes = [0]
    for key in keys:
        hashes.append(hash((hashes[-1], key)))
    return hashes


def _latest_candidates(calls: dict[int, list[ModelCall]], key: int) -> list[ModelCall]:
    return calls.get(key, [])[-_MAX_CANDIDATES:]


class _EchoMatch(Struct, order=True, kw_only=True, gc=False):
    """The evidence that a message in a history echoes an earlier call's reply.

    The better of two matches compares as greater, and the fields are in order of importance.
    """

    same_history: bool  # the messages before the echo are exactly the earlier call's history
    same_reply: bool  # the echo has the key of the earlier call's reply
    shared_messages: int  # how many messages just before the echo are also the end of the earlier call's history
    same_call_ids: bool  # the reply has tool calls, and the echo has their ids
    same_system: bool
    not_yet_continued: bool


def _match_echo(call: ModelCall, index: int, earlier: ModelCall) -> _EchoMatch | None:
    """Return the evidence that `call.history[index]` echoes the reply of `earlier`, or None if it is too weak."""
    reply = earlier.reply
    if reply is None or earlier.role != call.role:
        return None
    echo = call.history[index]
    same_history = len(earlier.keys) == index and earlier.keys == call.keys[:index]
    match = _EchoMatch(
        same_history=same_history,
        same_reply=call.keys[index] == earlier.reply_key,
        shared_messages=index if same_history else _count_shared_messages(call, index, earlier),
        same_call_ids=_have_same_call_ids(echo, reply),
        same_system=earlier.system_text == call.system_text,
        not_yet_continued=not earlier.is_continued,
    )

    # The conversation may go on from an aside's summary, but it is then not the aside that goes on.
    if earlier.is_aside and not match.same_history:
        return None
    # To continue a call a second time takes more evidence: a few-shot example that an earlier call happened to answer
    # in the same way is still only an example.
    is_clear_branch = match.same_system and (match.same_history or match.same_call_ids)
    if earlier.is_continued and not is_clear_branch:
        return None

    if match.same_history:
        is_echo = match.same_reply or _is_edited_copy(echo, reply)
    else:
        is_echo = match.same_reply and _is_more_than_chance(match, reply, index)
    return match if is_echo else None


def _is_more_than_chance(match: _EchoMatch, reply: Message, echo_index: int) -> bool:
    """Return whether the same reply is an echo, although the history before it was trimmed or rewritten."""
    has_distinctive_text = len(reply.text) >= _DISTINCTIVE_TEXT_LENGTH
    has_distinctive_id = match.same_call_ids and len(reply.calls[0].id) >= _DISTINCTIVE_ID_LENGTH
    if has_distinctive_text or has_distinctive_id:
        return True
    if not match.same_system:
        return False
    # A sliding window begins with the end of the earlier history, and has nothing else before the echo.
    shares_all_before_echo = match.shared_messages == echo_index
    is_sliding_window = shares_all_before_echo and (match.shared_messages > 0 or match.same_call_ids)
    return is_sliding_window or match.shared_messages > 1


def _count_shared_messages(call: ModelCall, index: int, earlier: ModelCall) -> int:
    """Count the messages just before `call.history[index]` that are also the end of the earlier call's history."""
    limit = min(index, len(earlier.keys))
    count = 0
    while count < limit and call.keys[index - 1 - count] == earlier.keys[-1 - count]:
        count += 1
    return count


def _have_same_call_ids(echo: Message, reply: Message) -> bool:
    return bool(reply.calls) and [call.id for call in reply.calls] == [call.id for call in echo.calls]


def _is_edited_copy(echo: Message, reply: Message) -> bool:
    """Return whether a message is a reply as a client edited it.

    Clients strip thinking, drop the text beside calls, or repair arguments, before they echo a reply.
    """
    if reply.calls and echo.calls:
        return [call.name for call in reply.calls] == [call.name for call in echo.calls]
    shorter, longer = sorted((echo.text.strip(), reply.text.strip()), key=len)
    return bool(shorter) and shorter in longer
