"""This module makes tracekit's own calls to a model: those of the judge, a scripted scenario and a fork."""

import asyncio
import random
import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

import httpx

from tracekit.core import jsonish
from tracekit.core.exchange import Exchange
from tracekit.core.version import __version__
from tracekit.providers.decoding import decode
from tracekit.providers.dialect import Response
from tracekit.providers.endpoints import upstream_url
from tracekit.providers.requests import HttpRequest, build_request
from tracekit.providers.requests.model import Model
from tracekit.providers.requests.prompt import Entry, Native, Prompt

__all__ = ["CallFailed", "Model", "complete", "new_http_client"]

_MAX_ATTEMPTS = 5
_RETRIED_CLIENT_ERRORS = (408, 409, 429)
_FIRST_WAIT_SECONDS = 0.4
_LONGEST_WAIT_SECONDS = 120
# Signed reasoning can be tied to the account, or to the system prompt and tools that a fork has since edited.
_REFUSED_REASONING = re.compile(r"signature|thinking.{0,2} block|encrypted.content", re.IGNORECASE)


class CallFailed(Exception):
    """A model call failed, and won't be retried. `status` is None if no response came."""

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


async def complete(http: httpx.AsyncClient, base_url: str, model: Model, prompt: Prompt) -> Response:
    """Ask a model for one response, and add its answer to the prompt. Raises CallFailed."""
    request = build_request(model, prompt)
    try:
        response, body = await _send(http, base_url, model, request)
    except CallFailed as failure:
        if failure.status != 400 or not _REFUSED_REASONING.search(str(failure)):
            raise
        prompt.forget_reasoning()
        refused_body = request.body
        request = build_request(model, prompt)
        if request.body == refused_body:
            raise
        response, body = await _send(http, base_url, model, request)
    content = request.writer.native_content(jsonish.as_dict(jsonish.loads_or(body)))
    native = Native((model.name,), request.writer.dialect, content) if content else None
    prompt.entries.append(Entry(response.message, native=native))
    return response


async def _send(http: httpx.AsyncClient, base_url: str, model: Model, request: HttpRequest) -> tuple[Response, bytes]:
    """Send a request, retrying as the providers' SDKs do. Returns the response and its body."""
    content = jsonish.dumps(request.body).encode()
    url = upstream_url(model.provider, base_url, request.path)
    for attempt in range(_MAX_ATTEMPTS):
        wait = _backoff_seconds(attempt)
        try:
            http_response = await http.post(url, content=content, headers=request.headers)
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
                return decoded.response, http_response.content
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
