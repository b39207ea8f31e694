"""Checking a request's body against the types of the provider's official SDK."""

from collections.abc import Iterator
from functools import cache

from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming
from pydantic import ConfigDict, TypeAdapter

_TYPES = {
    "/v1/chat/completions": CompletionCreateParamsNonStreaming,
    "/v1/responses": ResponseCreateParamsNonStreaming,
    "/v1/messages": MessageCreateParamsNonStreaming,
}


@cache
def _adapter(path):
    # In a list, since a TypedDict by itself can't be given a config.
    return TypeAdapter(list[_TYPES[path]], config=ConfigDict(extra="forbid", arbitrary_types_allowed=True))


def _read_through(value):
    """Visit everything, since pydantic checks an `Iterable` only as it is read."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | Iterator):
        for item in value:
            _read_through(item)


def check_against_sdk(path, body):
    """Raise if the body has a field that the SDK doesn't know, lacks one that it needs, or has one of a wrong type."""
    _read_through(_adapter(path).validate_python([body]))
