"""This module defines a model call as linking sees it, and the keys by which messages are compared."""

from collections.abc import Hashable
from typing import NamedTuple

from msgspec import Struct

from tracekit.core import jsonish
from tracekit.core.shared_list import EMPTY, SharedList
from tracekit.core.transcript import Message
from tracekit.providers.decoding import DecodedExchange
from tracekit.providers.dialect import Request

_EMPTY_HISTORY_HASHES = SharedList.of([0])


class MessageKeys:
    """A numbering of messages in which two have the same key if they say the same thing.

    Clients echo a reply with other spacing, call ids and reasoning, and without the calls that the
    provider ran, so those don't count.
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

    def of_history(self, history: SharedList[Message]) -> tuple[SharedList[int], SharedList[int]]:
        """Return each message's key, and a hash of each prefix, where item n is that of the first n messages."""
        return history.fold(self, self._add_keys, (EMPTY, _EMPTY_HISTORY_HASHES))

    def _add_keys(
        self, state: tuple[SharedList[int], SharedList[int]], messages: tuple[Message, ...]
    ) -> tuple[SharedList[int], SharedList[int]]:
        keys, hashes = state
        new_keys = [self.key(message) for message in messages]
        new_hashes = []
        last_hash = hashes[-1]
        for key in new_keys:
            last_hash = hash((last_hash, key))
            new_hashes.append(last_hash)
        return keys.extended(new_keys), hashes.extended(new_hashes)


def _comparable_content(message: Message) -> Hashable:
    calls = tuple(call.identity for call in message.calls if call.awaits_result)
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
    history: SharedList[Message]
    keys: SharedList[int]  # the key of each message of `history`
    role: str | None  # its name under [roles], or None if the call is the agent's
    reply: Message | None = None  # None for a warm-up, and if it failed with nothing said
    choices: list[Message] = []  # the replies that it was given to choose from, if they were several
    used_choices: set[int] = set()  # the indexes of those that later requests went on from
    prefill: str = ""  # the start of the reply, as the client wrote it
    parent: "ModelCall | None" = None
    echo_index: int | None = None  # where `history` has the parent's reply
    is_retry: bool = False  # the parent failed, and this is the same request again
    is_aside: bool = False  # it is an aside, or continues one
    is_continued: bool = False  # a later call carries it on; an aside that branches off it doesn't count


class Answer(NamedTuple):
    """A message by which a later request may echo a call."""

    call: ModelCall
    choice: int  # 0 unless the call has several
    message: Message
    key: int
    keys_before: SharedList[int]  # of the history that comes before it
    replaces_prefill: bool = False
