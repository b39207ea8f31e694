"""This module defines what a dialect provides: the `Request` and `Response` that it reads from an exchange."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import msgspec
from msgspec import Struct

from tracekit.core.jsonish import Json
from tracekit.core.transcript import Message, Tool, Usage
from tracekit.providers.fields import RequestFields


class Request(Struct):
    """The request of one model call, in provider-neutral form."""

    messages: Sequence[Message] = ()  # a dialect gives `RequestMessages`, which requests share
    tools: list[Tool] = []
    model: str | None = None
    previous_response_id: str | None = None  # the server puts that response and its history before `messages`
    conversation_id: str | None = None  # likewise, for a conversation that the server keeps
    generates: bool = True  # False for a warm-up, which only sends history ahead
    history_tools: list[Tool] = []  # the `tools` that are declared in the history, which the server keeps with it
    has_unlisted_tools: bool = False  # it offers more than `tools`, as through a stored prompt or a toolset
    has_stored_prompt: bool = False  # the server adds a prompt or a cache of its own to `messages`
    forces_call: bool = False  # the model must call a tool
    ends_with_prefill: bool = False  # the model goes on writing the last message, which is the assistant's


class Response(Struct):
    """The response to one model call, in provider-neutral form."""

    message: Message = msgspec.field(default_factory=lambda: Message("assistant"))
    usage: Usage | None = None
    model: str | None = None
    id: str | None = None
    item_ids: list[str] = []  # a later request may give these ids instead of repeating the message
    finished: bool = False  # the model said why it stopped
    closed: bool = False  # the last event came, after which SDKs hang up
    promised_more: bool = False  # the latest event said that more would come
    pending: bool = False  # it is a background call, whose answer a later request fetches
    error: str = ""
    stop_reason: str | None = None  # in the provider's words; `decode` makes a gap of one that isn't a finish
    answered_by: str | None = None  # the model that the provider used in place of the one asked for
    alternatives: list[Message] = []  # the other answers, if several were asked for


class Dialect(NamedTuple):
    """A wire format for model calls, with the functions that read it."""

    name: str
    provider: str  # whose SDK speaks it
    path_pattern: str  # matches the paths that are model calls
    # Whether a request and one event of its response look like this dialect. Gateways have paths of their own.
    has_shape: Callable[[RequestFields, Json], bool]
    read_request: Callable[[RequestFields, str], Request]  # also takes the path, which may name the model
    read_response: Callable[[list[Json]], Response]  # takes the events; a plain response is one event
