"""This module makes tracekit's own calls to a model: the judge's, and those of a scripted scenario."""

import asyncio
import os
import random
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import NamedTuple

import httpx

from tracekit.core import jsonish
from tracekit.core.errors import TracekitError
from tracekit.core.exchange import Exchange
from tracekit.core.jsonish import Json
from tracekit.core.text import did_you_mean
from tracekit.core.transcript import Message, Tool
from tracekit.core.version import __version__
from tracekit.providers.decoding import decode
from tracekit.providers.dialect import Response
from tracekit.providers.endpoints import endpoint, resolve_upstreams, upstream_url

_CALLABLE_PROVIDERS = ("openai", "anthropic")
_MAX_ATTEMPTS = 5
_RETRIED_CLIENT_ERRORS = (408, 409, 429)
_FIRST_WAIT_SECONDS = 0.4
_LONGEST_WAIT_SECONDS = 120
_ANTHROPIC_MAX_TOKENS = 4096


class Model(NamedTuple):
    """A model that tracekit can call, written PROVIDER/MODEL."""

    provider: str
    name: str

    def __str__(self) -> str:
        return f"{self.provider}/{self.name}"

    @classmethod
    def parse(cls, text: str) -> "Model":
        provider, _, name = text.partition("/")
        if not name:
            raise TracekitError(f"a model is written PROVIDER/MODEL, such as openai/gpt-4o, not {text!r}")
        if provider not in _CALLABLE_PROVIDERS:
            suggestion = did_you_mean(provider, _CALLABLE_PROVIDERS)
            raise TracekitError(f"tracekit can't call the provider {provider!r}{suggestion}")
        return cls(provider, name)

    def upstream(self, chosen: Mapping[str, str] | None = None) -> str:
        """Return the model's base URL. A public endpoint with no key is refused here, before anything is sent."""
        url = resolve_upstreams(chosen or {}, os.environ)[self.provider]
        api = endpoint(self.provider)
        has_key = any(os.environ.get(variable) for variable in api.key_variables)
        if url == api.default and not has_key:
            raise TracekitError(f"{self} needs a key: set {api.key_variables[0]}, or point {api.variables[0]} at it")
        return url


class CallFailed(Exception):
    """A model call failed, and won't be retried. `status` is None if no response came."""

    def __init__(self, problem: str, status: int | None) -> None:
        super().__init__(problem)
        self.status = status


class _HttpRequest(NamedTuple):
    """A model call in one provider's format, still without the model's name and the caller's parameters."""

    path: str
    body: Json
    headers: dict[str, str]


def new_http_client(*, trust_env: bool = True) -> httpx.AsyncClient:
    return httpx.AsyncClient(
        timeout=httpx.Timeout(600, connect=30),
        # Some local servers drop the next request on a connection that they have answered on.
        limits=httpx.Limits(max_connections=None, max_keepalive_connections=0),
        headers={"User-Agent": f"tracekit/{__version__}"},
        trust_env=trust_env,
    )


async def complete(
    http: httpx.AsyncClient,
    base_url: str,
    model: Model,
    messages: Sequence[Message],
    tools: Sequence[Tool] = (),
    parameters: Json | None = None,
) -> Response:
    """Ask a model for one response, retrying as the providers' SDKs do. Raises CallFailed."""
    build_request = _openai_request if model.provider == "openai" else _anthropic_request
    request = build_request(messages, tools)
    content = jsonish.dumps({"model": model.name, **request.body, **(parameters or {})}).encode()
    url = upstream_url(model.provider, base_url, request.path)
    headers = {"Content-Type": "application/json", **request.headers}
    for attempt in range(_MAX_ATTEMPTS):
        wait = _backoff_seconds(attempt)
        try:
            http_response = await http.post(url, content=content, headers=headers)
        except httpx.HTTPError as error:
            failure = CallFailed(f"no answer ({type(error).__name__})", None)
        else:
            # The spent stream refers back to its response. That cycle would keep each request until a collection.
            http_response.stream = httpx.ByteStream(b"")
            exchange = Exchange(
                started_at=0,
                provider=model.provider,
                method="POST",
                path=request.path,
                request_pieces=[content],
                status=http_response.status_code,
                response_body=http_response.content,
            )
            decoded = decode(exchange)
            if decoded.ended == "whole" and decoded.response:
                return decoded.response
            failure = CallFailed(decoded.error, http_response.status_code)
            wait = _retry_after(http_response.headers, default=wait)
            if not _is_retried(http_response.status_code) or wait > _LONGEST_WAIT_SECONDS:
                break
        if attempt + 1 < _MAX_ATTEMPTS:
            await asyncio.sleep(wait)
    raise failure


def _is_retried(status: int) -> bool:
    return status >= 500 or status in _RETRIED_CLIENT_ERRORS


def _backoff_seconds(attempt: int) -> float:
    jitter = random.uniform(0.75, 1)
    return _FIRST_WAIT_SECONDS * 2.0**attempt * jitter


def _retry_after(headers: httpx.Headers, default: float) -> float:
    """Return the seconds that the server asks us to wait. It may give milliseconds, seconds or a date."""
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return default


def _schema(tool: Tool) -> Json:
    schema: Json = jsonish.loads(tool.parameters or '{"type": "object", "properties": {}}')
    return schema


def _openai_request(messages: Sequence[Message], tools: Sequence[Tool]) -> _HttpRequest:
    body: Json = {"messages": [_openai_message(message) for message in messages]}
    if tools:
        body["tools"] = [_openai_tool(tool) for tool in tools]
    key = os.environ.get("OPENAI_API_KEY", "").strip()
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    return _HttpRequest("/v1/chat/completions", body, headers)


def _openai_message(message: Message) -> Json:
    wire_message: Json = {"role": message.role, "content": message.text}
    if message.role == "tool":
        wire_message["tool_call_id"] = message.call_id
    if message.calls:
        wire_message["content"] = message.text or None
        wire_message["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in message.calls
        ]
    return wire_message


def _openai_tool(tool: Tool) -> Json:
    function = {"name": tool.name, "description": tool.description, "parameters": _schema(tool)}
    return {"type": "function", "function": function}


def _anthropic_request(messages: Sequence[Message], tools: Sequence[Tool]) -> _HttpRequest:
    body: Json = {"max_tokens": _ANTHROPIC_MAX_TOKENS, "messages": _anthropic_messages(messages)}
    system = "\n".join(message.text for message in messages if message.role == "system")
    if system:
        body["system"] = system
    if tools:
        body["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": _schema(tool)} for tool in tools
        ]
    return _HttpRequest("/v1/messages", body, _anthropic_headers())


def _anthropic_messages(messages: Sequence[Message]) -> list[Json]:
    """Convert all but the system messages. Tool results are the user's, and neighbours of one role are merged."""
    wire_messages: list[Json] = []
    for message in messages:
        if message.role == "system":
            continue
        role = "assistant" if message.role == "assistant" else "user"
        blocks = _anthropic_blocks(message)
        if wire_messages and wire_messages[-1]["role"] == role:
            wire_messages[-1]["content"] += blocks
        else:
            wire_messages.append({"role": role, "content": blocks})
    return wire_messages


def _anthropic_blocks(message: Message) -> list[Json]:
    blocks: list[Json] = []
    if message.role == "tool":
        blocks.append({"type": "tool_result", "tool_use_id": message.call_id, "content": message.text})
    elif message.text.strip():
        blocks.append({"type": "text", "text": message.text})
    elif not message.calls:
        # The API refuses an empty message, which is what a silent model leaves in the history.
        blocks.append({"type": "text", "text": "(no reply)"})
    for call in message.calls:
        blocks.append({"type": "tool_use", "id": call.id, "name": call.name, "input": call.args or {}})
    return blocks


def _anthropic_headers() -> dict[str, str]:
    headers = {"anthropic-version": "2023-06-01"}
    key = os.environ.get("ANTHROPIC_API_KEY", "").strip()
    token = os.environ.get("ANTHROPIC_AUTH_TOKEN", "").strip()
    if key:
        headers["x-api-key"] = key
    elif token:
        headers["Authorization"] = f"Bearer {token}"
    return headers
