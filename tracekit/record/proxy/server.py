"""The proxy's front door: it answers only under a token, and finds each request's run and upstream."""

import asyncio
import logging
import socket
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from urllib.parse import unquote

from aiohttp import web

from tracekit.core import jsonish
from tracekit.core.jsonish import Json
from tracekit.core.text import did_you_mean
from tracekit.providers.endpoints import in_region, upstream_url
from tracekit.providers.hosts import Site, route
from tracekit.record.launch import RunLabel, Start, Target
from tracekit.record.proxy.responses import error_response

Answer = Callable[[web.BaseRequest, Target], Awaitable[web.StreamResponse]]
AddFacts = Callable[[Start, RunLabel, Json], None]

_MAX_FACTS_BYTES = 16 << 20
# After a command exits, its connections close at once; only a process that it left behind keeps one.
_LINGER_SECONDS = 2


class _Refusal(Exception):
    def __init__(self, status: int, message: str, provider: str = "") -> None:
        self.status, self.message, self.provider = status, message, provider


class Server:
    def __init__(
        self, upstreams: Mapping[str, str], answer: Answer, add_facts: AddFacts, warn: Callable[[str], None]
    ) -> None:
        self._upstreams, self._answer, self._add_facts, self._warn = upstreams, answer, add_facts, warn
        self._starts: dict[str, Start] = {}
        self._in_flight: dict[Start, set[asyncio.Task[object]]] = {}
        self._servers: dict[tuple[Start, Site] | None, web.Server] = {}
        self._listening: asyncio.Server | None = None

    def protocol(self, opened: tuple[Start, Site] | None = None) -> asyncio.Protocol:
        """For one connection: to the proxy's own URLs, or one that a start made to an intercepted site."""
        if opened not in self._servers:
            self._servers[opened] = web.Server(
                partial(self._handle, opened),
                handler_cancellation=True,
                auto_decompress=False,
                access_log=None,
                # aiohttp logs the requests that it can't parse, token and all.
                logger=logging.Logger("tracekit.proxy", logging.CRITICAL + 1),
                max_line_size=1 << 17,
                max_field_size=1 << 17,
            )
        return self._servers[opened]()

    async def listen(self, listener: socket.socket, protocol: Callable[[], asyncio.Protocol] | None = None) -> None:
        loop = asyncio.get_running_loop()
        self._listening = await loop.create_server(protocol or self.protocol, sock=listener, backlog=4096)

    async def close(self) -> None:
        if self._listening:
            self._listening.close()
        for server in list(self._servers.values()):
            server.pre_shutdown()
            await server.shutdown(0.1)

    def start_of(self, token: str) -> Start | None:
        return self._starts.get(token)

    def admit(self, start: Start) -> None:
        self._starts[start.token] = start
        self._in_flight[start] = set()

    async def dismiss(self, start: Start) -> None:
        """Refuse the start's token from now on, and return once its exchanges are stored."""
        del self._starts[start.token]
        if in_flight := self._in_flight[start]:
            _, unfinished = await asyncio.wait(in_flight, timeout=_LINGER_SECONDS)
            for task in unfinished:
                task.cancel()
            await asyncio.gather(*unfinished, return_exceptions=True)
        del self._in_flight[start]

    async def _handle(self, opened: tuple[Start, Site] | None, request: web.BaseRequest) -> web.StreamResponse:
        token, rest = (opened[0].token, "") if opened else _first_segment(request.raw_path)
        if (start := self._starts.get(token)) is None:
            return error_response("", 404, "tracekit answers only under the URL that it gave out")
        task, in_flight = asyncio.current_task(), self._in_flight[start]
        assert task is not None
        in_flight.add(task)
        try:
            return await (self._intercepted(request, start, opened[1]) if opened else self._route(request, start, rest))
        except _Refusal as refusal:
            self._warn(f"refused a request: {refusal.message}")
            return error_response(refusal.provider, refusal.status, f"tracekit: {refusal.message}")
        except ConnectionError:
            raise
        except Exception as error:
            self._warn(f"a request failed inside tracekit: {type(error).__name__}: {error}")
            raise
        finally:
            in_flight.discard(task)

    async def _intercepted(self, request: web.BaseRequest, start: Start, site: Site) -> web.StreamResponse:
        if not request.raw_path.startswith("/"):
            raise _Refusal(400, "a request inside a tunnel must name a path")
        way = route(site, request.raw_path, self._upstreams)
        label = _label(
            request.headers.get("X-Tracekit-Scenario"), request.headers.get("X-Tracekit-Trial"), way.provider
        )
        _invite_body(request)
        return await self._answer(request, Target(start, label, *way, host=request.host))

    async def _route(self, request: web.BaseRequest, start: Start, path: str) -> web.StreamResponse:
        scenario, trial = request.headers.get("X-Tracekit-Scenario"), request.headers.get("X-Tracekit-Trial")
        provider, path = _first_segment(path)
        cursor, default = None, RunLabel()
        if provider == "cursor":
            cursor, path = _first_segment(path)
            provider, path = _first_segment(path)
            default = start.cursors.get(cursor, default)
        if provider == "run":
            in_url, path = _first_segment(path)
            trial_in_url, path = _first_segment(path)
            provider, path = _first_segment(path)
            scenario, trial = scenario or unquote(in_url), trial or trial_in_url
        label = _label(scenario, trial, provider)
        if cursor and not provider and request.method == "PUT":
            start.cursors[cursor] = label
            return web.json_response({})
        label = label if label.scenario else RunLabel(default.scenario, label.trial or default.trial)
        _invite_body(request)
        if provider == "facts":
            self._add_facts(start, label, await _read_facts(request))
            return web.json_response({})
        if (upstream := self._upstreams.get(provider)) is None:
            problem = f"there is no upstream {provider[:40]!r}{did_you_mean(provider, self._upstreams)}"
            raise _Refusal(404, f"{problem} (add one with --upstream NAME=URL)", provider)
        upstream = in_region(provider, upstream, path, request.headers.get("Authorization", ""))
        url = upstream_url(provider, upstream, path)
        return await self._answer(request, Target(start, label, provider, upstream, path or "/", url))


def _invite_body(request: web.BaseRequest) -> None:
    if request.headers.get("Expect", "").lower() == "100-continue" and request.transport:
        request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")


def _first_segment(path: str) -> tuple[str, str]:
    """The rest is empty, or begins with "/" or "?", so it can never change an upstream's host."""
    segment = path.lstrip("/").partition("/")[0].partition("?")[0]
    return segment, path.lstrip("/")[len(segment) :]


def _label(scenario: str | None, trial: str | None, provider: str) -> RunLabel:
    if trial and not (trial.isascii() and trial.isdigit() and 0 < int(trial[:12]) < 10**9):
        raise _Refusal(400, f"a trial is a whole number from 1, not {trial[:40]!r}", provider)
    return RunLabel(scenario or None, int(trial) if trial else None)


async def _read_facts(request: web.BaseRequest) -> Json:
    if request.method != "POST":
        raise _Refusal(405, "facts are sent with POST")
    # Browsers add this to every POST, so a web page that learned the token still can't add facts.
    if "Origin" in request.headers:
        raise _Refusal(403, "facts are not taken from web pages")
    body = bytearray()
    async for chunk in request.content.iter_any():
        body += chunk
        if len(body) > _MAX_FACTS_BYTES:
            raise _Refusal(413, f"facts may be {_MAX_FACTS_BYTES >> 20} MB at most")
    facts = None if jsonish.too_deep(bytes(body)) else jsonish.loads_or(bytes(body))
    if not isinstance(facts, dict):
        raise _Refusal(400, 'facts must be a JSON object, such as {"reward": 1}')
    return facts
