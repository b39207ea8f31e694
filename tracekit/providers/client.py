"""tracekit's own calls to a model: the judge's, and those of a scripted scenario."""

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

PROTOCOLS = ("openai", "anthropic")
ATTEMPTS = 5
_RETRIED = (408, 409, 429)
_LONGEST_WAIT_SECONDS = 120
_ANTHROPIC_MAX_TOKENS = 4096


class Model(NamedTuple):
    provider: str
    name: str

    def __str__(self) -> str:
        return f"{self.provider}/{self.name}"

    @classmethod
    def parse(cls, text: str) -> "Model":
        provider, _, name = text.partition("/")
        if not name:
            raise TracekitError(f"a model is written PROVIDER/MODEL, such as openai/gpt-4o, not {text!r}")
        if provider not in PROTOCOLS:
            raise TracekitError(f"tracekit can't call the provider {provider!r}{did_you_mean(provider, PROTOCOLS)}")
        return cls(provider, name)

    def upstream(self, chosen: Mapping[str, str] | None = None) -> str:
        """Its base URL. A public endpoint with no key is refused here, before anything is sent."""
        url, known = resolve_upstreams(chosen or {}, os.environ)[self.provider], endpoint(self.provider)
        if url == known.default and not any(map(os.environ.get, known.key_variables)):
            raise TracekitError(
                f"{self} needs a key: set {known.key_variables[0]}, or point {known.variables[0]} at it"
            )
        return url


class CallFailed(Exception):
    def __init__(self, problem: str, status: int | None) -> None:
        super().__init__(problem)
        self.status = status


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
    """One answer, retried as the SDKs would. Raises CallFailed."""
    path, body, headers = (_openai if model.provider == "openai" else _anthropic)(messages, tools)
    content = jsonish.dumps({"model": model.name, **body, **(parameters or {})}).encode()
    url, headers = upstream_url(model.provider, base_url, path), {"Content-Type": "application/json", **headers}
    for attempt in range(ATTEMPTS):
        wait = 0.4 * 2**attempt * random.uniform(0.75, 1)
        try:
            answer = await http.post(url, content=content, headers=headers)
        except httpx.HTTPError as error:
            failure = CallFailed(f"no answer ({type(error).__name__})", None)
        else:
            exchange = Exchange(started_at=0, provider=model.provider, method="POST", path=path)
            exchange.request_pieces, exchange.status, exchange.response_body = (
                [content],
                answer.status_code,
                answer.content,
            )
            if (decoded := decode(exchange)).ended == "whole" and decoded.response:
                return decoded.response
            failure = CallFailed(decoded.error, answer.status_code)
            wait = _retry_after(answer.headers, wait)
            if (answer.status_code < 500 and answer.status_code not in _RETRIED) or wait > _LONGEST_WAIT_SECONDS:
                break
        if attempt + 1 < ATTEMPTS:
            await asyncio.sleep(wait)
    raise failure


def _retry_after(headers: httpx.Headers, otherwise: float) -> float:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return otherwise


def _schema(tool: Tool) -> Json:
    schema: Json = jsonish.loads(tool.parameters or '{"type": "object", "properties": {}}')
    return schema


def _openai(messages: Sequence[Message], tools: Sequence[Tool]) -> tuple[str, Json, dict[str, str]]:
    written: list[Json] = []
    for message in messages:
        written.append({"role": message.role, "content": message.text or (None if message.calls else "")})
        if message.role == "tool":
            written[-1]["tool_call_id"] = message.call_id
        if message.calls:
            written[-1]["tool_calls"] = [
                {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
                for call in message.calls
            ]
    functions = [{"name": tool.name, "description": tool.description, "parameters": _schema(tool)} for tool in tools]
    offered = {"tools": [{"type": "function", "function": function} for function in functions]} if tools else {}
    key = os.environ.get("OPENAI_API_KEY", "").strip()
    return "/v1/chat/completions", {"messages": written, **offered}, {"Authorization": f"Bearer {key}"} if key else {}


def _anthropic(messages: Sequence[Message], tools: Sequence[Tool]) -> tuple[str, Json, dict[str, str]]:
    written: list[Json] = []
    for message in (one for one in messages if one.role != "system"):
        role, blocks = "assistant" if message.role == "assistant" else "user", list[Json]()
        if message.role == "tool":
            blocks.append({"type": "tool_result", "tool_use_id": message.call_id, "content": message.text})
        elif message.text.strip() or not message.calls:
            # The API refuses an empty message, which is what a silent model leaves in the history.
            blocks.append({"type": "text", "text": message.text if message.text.strip() else "(no reply)"})
        blocks += [
            {"type": "tool_use", "id": one.id, "name": one.name, "input": one.args or {}} for one in message.calls
        ]
        if written and written[-1]["role"] == role:
            written[-1]["content"] += blocks
        else:
            written.append({"role": role, "content": blocks})
    body: Json = {"max_tokens": _ANTHROPIC_MAX_TOKENS, "messages": written}
    if system := "\n".join(one.text for one in messages if one.role == "system"):
        body["system"] = system
    if tools:
        body["tools"] = [
            {"name": one.name, "description": one.description, "input_schema": _schema(one)} for one in tools
        ]
    headers = {"anthropic-version": "2023-06-01"}
    if key := os.environ.get("ANTHROPIC_API_KEY", "").strip():
        headers["x-api-key"] = key
    elif token := os.environ.get("ANTHROPIC_AUTH_TOKEN", "").strip():
        headers["Authorization"] = f"Bearer {token}"
    return "/v1/messages", body, headers
