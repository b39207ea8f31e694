"""Finding which earlier call each request continues."""

import re
from collections.abc import Callable, Hashable, Iterable
from itertools import accumulate
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from tracekit.core import jsonish
from tracekit.core.transcript import Message
from tracekit.providers.decoding import Decoded
from tracekit.providers.dialect import Request
from tracekit.providers.drafts import reference

# Shorter replies and call ids ("Done.", "call_1") recur by chance in unrelated conversations.
_DISTINCTIVE_TEXT, _DISTINCTIVE_ID = 80, 16
# A stock reply can end thousands of conversations; a rewritten history is compared with the latest of them.
_MAX_CANDIDATES = 256
# Claude Code and Codex put these to the model on a copy of the conversation, with its system prompt and tools.
# Nothing but the words tells them from the user's next message.
_ASIDE = re.compile(
    r"^(?:\[SUGGESTION MODE:|CRITICAL: Respond with TEXT ONLY\. Do NOT call any tools"
    r"|Your task is to create a detailed summary of the conversation so far"
    r"|The user stepped away and is coming back\.|(?:<system-reminder>\s*)?This is a side question from the user\."
    r"|You are performing a CONTEXT CHECKPOINT COMPACTION\.)",
    re.M,
)


class ModelCall(Struct, eq=False):
    """A model call with its whole history, including what the server kept for it."""

    decoded: Decoded
    request: Request
    system: list[Message]
    history: list[Message]
    keys: list[int]  # one for each message of `history`; equal where the messages say the same
    role: str | None
    reply: Message | None = None  # None if it failed with nothing said
    reply_key: int = -1
    parent: "ModelCall | None" = None
    echo_at: int | None = None  # where `history` has the parent's reply
    is_retry: bool = False  # the parent failed, and this is the same request again
    is_continued: bool = False
    is_aside: bool = False  # a side request that branches off its parent

    @property
    def system_text(self) -> str:
        return system_text(self.system)


def system_text(messages: Iterable[Message]) -> str:
    return "\n".join(message.text for message in messages)


class _Echo(NamedTuple):
    """How well a request echoes an earlier call. Tuples compare in this order of importance."""

    whole_history: bool
    same_reply: bool
    shared_messages: int
    same_call_ids: bool
    same_system: bool
    still_waiting: bool


class Linker:
    def __init__(self) -> None:
        self._keys: dict[Hashable, int] = {}
        # Each message is held, so that its id() isn't reused.
        self._keys_by_identity: dict[int, tuple[int, Message]] = {}
        self._by_history: dict[int, list[ModelCall]] = {}
        self._by_reply: dict[int, list[ModelCall]] = {}
        self._on_server: dict[str, ModelCall] = {}
        self._by_reference: dict[str, Message] = {}

    def key(self, message: Message) -> int:
        """Clients echo a message with other spacing, ids and reasoning, so those don't count."""
        if known := self._keys_by_identity.get(id(message)):
            return known[0]
        calls = tuple(call.identity for call in message.calls)
        attached = () if message.role == "assistant" else tuple(part.text for part in message.parts)
        text = message.text.strip()
        if message.role == "assistant":
            structured = jsonish.loads_or(text) if text.startswith(("{", "[")) else None
            text = "".join(text.split()) if structured is None else jsonish.canonical(structured).decode()
        key = self._keys.setdefault((message.role, text, calls, attached, message.call_id), len(self._keys))
        self._keys_by_identity[id(message)] = (key, message)
        return key

    def link(self, decoded: Decoded, request: Request, role_of: Callable[[list[Message]], str | None]) -> ModelCall:
        lead = next((at for at, one in enumerate(request.messages) if one.role != "system"), len(request.messages))
        system, history = request.messages[:lead], request.messages[lead:]
        if self._by_reference:
            history = [self._resolved(message) for message in history]
        kept = self._on_server.get(request.previous or request.thread or "")
        if kept:
            history = [*kept.history, *([kept.reply] if kept.reply else []), *history]
            system = system or kept.system
            if lasting := kept.request.lasting_tools:
                request = replace(request, tools=lasting + request.tools, lasting_tools=lasting + request.lasting_tools)
        call = ModelCall(decoded, request, system, history, [self.key(one) for one in history], role_of(system))
        prefixes = list(accumulate(call.keys, lambda state, key: hash((state, key)), initial=0))
        if failed := self._failed_try(call, prefixes[-1]):
            call.parent, call.is_retry = failed, True
        elif kept:
            call.parent, call.echo_at = kept, len(kept.history) if kept.reply else None
        else:
            self._find_echo(call, prefixes)
        asked = next((one for one in reversed(history) if one.role != "system"), None)
        if parent := call.parent:
            begins_aside = bool(asked and asked.role == "user" and _ASIDE.search(asked.text))
            call.is_aside = begins_aside or parent.is_aside
            parent.is_continued |= parent.is_aside or not call.is_aside
        self._remember(call, prefixes[-1])
        return call

    def _resolved(self, message: Message) -> Message:
        """The response that a message refers to by id, as the Vercel SDK's do."""
        return next((reply for part in message.parts if (reply := self._by_reference.get(part.text))), message)

    def _failed_try(self, call: ModelCall, history: int, length: int | None = None) -> ModelCall | None:
        for earlier in self._by_history.get(history, [])[-_MAX_CANDIDATES:]:
            failed = earlier.decoded.ended != "whole" and not earlier.is_continued
            if failed and earlier.keys == call.keys[:length] and earlier.system_text == call.system_text:
                return earlier
        return None

    def _find_echo(self, call: ModelCall, prefixes: list[int]) -> None:
        for at in reversed(range(len(call.history))):
            if call.history[at].role != "assistant":
                continue
            candidates = [
                *self._by_history.get(prefixes[at], [])[-_MAX_CANDIDATES:],
                *self._by_reply.get(call.keys[at], [])[-_MAX_CANDIDATES:],
            ]
            echoes = [(echo, earlier) for earlier in candidates if (echo := _echo(call, at, earlier))]
            if echoes:
                call.parent, call.echo_at = max(echoes, key=lambda pair: pair[0])[1], at
                return
            # Groq's errors quote what the model wrote, and clients go on from that as if it had been the reply.
            if failed := self._failed_try(call, prefixes[at], at):
                call.parent = failed
                return

    def _remember(self, call: ModelCall, history: int) -> None:
        decoded, response = call.decoded, call.decoded.response
        self._by_history.setdefault(history, []).append(call)
        if response is None:
            return
        said = response.message
        if call.request.generates and (decoded.ended == "whole" or said.text or said.calls):
            call.reply, call.reply_key = said, self.key(said)
            self._by_reply.setdefault(call.reply_key, []).append(call)
            self._by_reference |= {reference(item_id).text: said for item_id in response.item_ids}
        if decoded.ended == "whole":
            self._on_server |= {name: call for name in (response.id, call.request.thread) if name}


def _echo(call: ModelCall, at: int, earlier: ModelCall) -> _Echo | None:
    if earlier.reply is None or earlier.role != call.role:
        return None
    echoed, reply = call.history[at], earlier.reply
    whole = len(earlier.keys) == at and earlier.keys == call.keys[:at]
    shared = at if whole else 0
    while shared < min(at, len(earlier.keys)) and call.keys[at - 1 - shared] == earlier.keys[-1 - shared]:
        shared += 1
    same_reply = call.keys[at] == earlier.reply_key
    ids = [one.id for one in reply.calls]
    same_ids = bool(ids) and ids == [one.id for one in echoed.calls]
    same_system = earlier.system_text == call.system_text
    if same_reply:
        is_distinctive = len(reply.text) >= _DISTINCTIVE_TEXT or (same_ids and len(ids[0]) >= _DISTINCTIVE_ID)
        # A window that has slid on begins with part of the earlier history, and has nothing else before.
        is_window = same_system and shared == at and (shared > 0 or same_ids)
        continues = whole or is_distinctive or is_window or (same_system and shared > 1)
    else:
        continues = whole and _resembles(echoed, reply)
    # The conversation may go on from an aside's summary, but it is then not the aside that goes on.
    if earlier.is_aside and not whole:
        return None
    # A few-shot example that an earlier call happened to answer the same way is still only an example.
    if not continues or (earlier.is_continued and not (same_system and (whole or same_ids))):
        return None
    return _Echo(whole, same_reply, shared, same_ids, same_system, not earlier.is_continued)


def _resembles(echoed: Message, reply: Message) -> bool:
    """Clients strip thinking, drop the text beside calls, or repair arguments, before they echo a reply."""
    if reply.calls and echoed.calls:
        return [one.name for one in reply.calls] == [one.name for one in echoed.calls]
    shorter, longer = sorted((echoed.text.strip(), reply.text.strip()), key=len)
    return bool(shorter) and shorter in longer
