"""Taking the parent's reasoning out of an agent's requests to another model, and leaving that model its own."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from tracekit.core import jsonish
from tracekit.core.exchange import Exchange, shared_start
from tracekit.core.jsonish import Json, as_dict

_REASONING_TYPES = ("thinking", "redacted_thinking", "reasoning")
_REASONING_FIELDS = ("reasoning_content", "reasoning_details", "reasoning")
_GEMINI_SIGNATURE = "thoughtSignature"
# Gemini refuses a call without a signature, and has this for one that another model made.
_UNSIGNED = "skip_thought_signature_validator"


def reasoning_sent_in(exchanges: list[Exchange]) -> set[bytes]:
    """Gather the keys of the reasoning that a run's requests sent back, in the form in which its client sends it."""
    keys: set[bytes] = set()
    for exchange, later in zip_longest(exchanges, exchanges[1:]):
        if later and _is_reasoning_repeated(exchange, later):
            continue
        for value in _objects_in(jsonish.loads_or(exchange.request_body)):
            block_key = _block_key(value)
            if block_key:
                keys.add(block_key)
            for name in (*_REASONING_FIELDS, _GEMINI_SIGNATURE):
                if value.get(name):
                    keys.add(jsonish.canonical(value[name]))
    return keys


def drop_reasoning(history: list[Any], keys: set[bytes]) -> None:
    """Take the reasoning that has these keys out of a request's history, in place."""
    follows_dropped_item = False
    for item in map(as_dict, history):
        if _block_key(item):
            follows_dropped_item = _block_key(item) in keys
        elif follows_dropped_item and item.get("type") != "item_reference":
            item.pop("id", None)  # by its id, the Responses API would ask for the reasoning that led to it
        _drop_from_message(item, keys)
    history[:] = [item for item in history if _block_key(item) not in keys]


def _drop_from_message(message: Json, keys: set[bytes]) -> None:
    for name in message.keys() & _REASONING_FIELDS:
        if jsonish.canonical(message[name]) in keys:
            del message[name]
    blocks = message.get("content") or message.get("parts")
    if isinstance(blocks, list):
        blocks[:] = [block for block in blocks if _block_key(block) not in keys]
        for block in map(as_dict, blocks):
            if jsonish.canonical(block.get(_GEMINI_SIGNATURE)) in keys:
                block[_GEMINI_SIGNATURE] = _UNSIGNED


def _block_key(block: Any) -> bytes | None:
    """Return what a block or an item of reasoning is known by, or None for any other."""
    fields = as_dict(block)
    if fields.get("type") in _REASONING_TYPES or fields.get("thought") is True:
        return jsonish.canonical(fields.get("encrypted_content") or fields)
    return None


def _is_reasoning_repeated(exchange: Exchange, later: Exchange) -> bool:
    """Say whether a request can be skipped, so that a long history isn't parsed once for each round."""
    own_pieces = exchange.request_pieces[shared_start(exchange.request_pieces, later.request_pieces) :]
    return not any(word in piece for piece in own_pieces for word in (b"thinking", b"reasoning", b"thought"))


def _objects_in(value: Any) -> Iterator[Json]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _objects_in(item)
