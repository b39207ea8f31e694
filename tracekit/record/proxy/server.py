"""The proxy's HTTP server. It answers only under a launch's token, and finds each request's run and upstream.

Its URLs are /TOKEN[/cursor/NAME][/run/SCENARIO/TRIAL]/PROVIDER/PATH, where `facts` may stand for the provider.
"""

import asyncio
import logging
import socket
from collections.abc import Callable, Mapping
from functools import partial
from typing import Protocol
from urllib.parse import unquote

from aiohttp import web

from tracekit.core import jsonish
from tracekit.core.jsonish import Json
from tracekit.core.text import did_you_mean
from tracekit.providers.endpoints import in_region, upstream_url
from tracekit.providers.hosts import Site, route
from tracekit.record.launch import Launch, RunLabel, Target
from tracekit.record.proxy.address import BACKLOG
from tracekit.record.proxy.outbound import MAX_HEAD_BYTES
from tracekit.record.proxy.responses import error_response

# A connection that a launch made to an intercepted site.
Interception = tuple[Launch, Site]

_MAX_FACTS_BYTES = 16 << 20
# After a command exits, its connections close at once; only a process that it left behind keeps one.
_LINGER_SECONDS = 2
_SHUTDOWN_SECONDS = 0.1


class Handler(Protocol):
    """What answers the proxy's requests: the relay, replay's responder, or a spending cap."""

    def open(self) -> None:
        """Get ready to answer. This is called in the event loop, before the first request."""

    async def answer(self, request: web.BaseRequest, target: Target) -> web.StreamResponse:
        """Answer a request whose run and upstream the server has found."""

    async def close(self) -> None:
        """Release what `open` took, after the last request."""


class _Refusal(Exception):
    """A request that the server turns down, with an error in the provider's own format."""

    def __init__(self, status: int, message: str, provider: str = "") -> None:
        self.status = status
        self.message = message
        self.provider = provider


class Server:
    """Takes the requests of the launches that it has admitted, and gives each to the handler."""

    def __init__(
        self,
        upstreams: Mapping[str, str],
        handler: Handler,
        *,
        add_facts: Callable[[Launch, Json, RunLabel], None],
        warn: Callable[[str], None],
    ) -> None:
        self._upstreams = upstreams
        self._handler = handler
        self._add_facts = add_facts
        self._warn = warn
        self._launches: dict[str, Launch] = {}  # by token
        self._in_flight: dict[Launch, set[asyncio.Task[object]]] = {}
        self._web_servers: dict[Interception | None, web.Server] = {}
        self._listening: asyncio.Server | None = None

    def protocol(self, interception: Interception | None = None) -> asyncio.Protocol:
        """Make the protocol for one connection, either to the proxy's own URLs or to an intercepted site."""
        if interception not in self._web_servers:
            self._web_servers[interception] = web.Server(
                partial(self._handle, interception),
                handler_cancellation=True,
                auto_decompress=False,
                access_log=None,
                # aiohttp logs the requests that it can't parse, token and all.
                logger=logging.Logger("tracekit.proxy", logging.CRITICAL + 1),
                max_line_size=MAX_HEAD_BYTES,
                max_field_size=MAX_HEAD_BYTES,
            )
        return self._web_servers[interception]()

    async def listen(self, listener: socket.socket, protocol: Callable[[], asyncio.Protocol]) -> None:
        self._listening = await asyncio.get_running_loop().create_server(protocol, sock=listener, backlog=BACKLOG)

    async def close(self) -> None:
        if self._listening:
            self._listening.close()
        for web_server in list(self._web_servers.values()):
            web_server.pre_shutdown()
            await web_server.shutdown(_SHUTDOWN_SECONDS)

    def launch_with_token(self, token: str) -> Launch | None:
        return self._launches.get(token)

    def admit(self, launch: Launch) -> None:
        self._launches[launch.token] = launch
        self._in_flight[launch] = set()

    async def dismiss(self, launch: Launch) -> None:
        """Refuse the launch's token from now on, and return once its exchanges are stored."""
        del self._launches[launch.token]
        in_flight = self._in_flight[launch]
        if in_flight:
            _, unfinished = await asyncio.wait(in_flight, timeout=_LINGER_SECONDS)
            for task in unfinished:
                task.cancel()
            await asyncio.gather(*unfinished, return_exceptions=True)
        del self._in_flight[launch]

    async def _handle(self, interception: Interception | None, request: web.BaseRequest) -> web.StreamResponse:
        if interception:
            owner, site = interception
            token = owner.token
        else:
            token, path = _split_first(request.raw_path)
        launch = self._launches.get(token)
        if launch is None:
            return error_response("", 404, "tracekit answers only under the URL that it gave out")

        task = asyncio.current_task()
        assert task is not None
        in_flight = self._in_flight[launch]
        in_flight.add(task)
        try:
            if interception:
                return await self._handle_intercepted(request, launch, site)
            return await self._handle_direct(request, launch, path)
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

    async def _handle_intercepted(self, request: web.BaseRequest, launch: Launch, site: Site) -> web.StreamResponse:
        if not request.raw_path.startswith("/"):
            raise _Refusal(400, "a request inside a tunnel must name a path")
        destination = route(site, request.raw_path, self._upstreams)
        scenario = request.headers.get("X-Tracekit-Scenario")
        trial = request.headers.get("X-Tracekit-Trial")
        label = _parse_label(scenario, trial, destination.provider)
        _send_continue(request)
        return await self._handler.answer(request, Target(launch, label, *destination, host=request.host))

    async def _handle_direct(self, request: web.BaseRequest, launch: Launch, path: str) -> web.StreamResponse:
        """Handle a request to one of the proxy's own URLs. `path` is what follows the token."""
        scenario = request.headers.get("X-Tracekit-Scenario")
        trial = request.headers.get("X-Tracekit-Trial")
        cursor = None
        cursor_label = RunLabel()

        provider, path = _split_first(path)
        if provider == "cursor":
            cursor, path = _split_first(path)
            provider, path = _split_first(path)
            cursor_label = launch.cursors.get(cursor, cursor_label)
        if provider == "run":
            scenario_in_url, path = _split_first(path)
            trial_in_url, path = _split_first(path)
            provider, path = _split_first(path)
            scenario = scenario or unquote(scenario_in_url)
            trial = trial or trial_in_url

        label = _parse_label(scenario, trial, provider)
        if cursor and not provider and request.method == "PUT":
            launch.cursors[cursor] = label
            return web.json_response({})
        if not label.scenario:
            label = RunLabel(cursor_label.scenario, label.trial or cursor_label.trial)

        _send_continue(request)
        if provider == "facts":
            self._add_facts(launch, await _read_facts(request), label)
            return web.json_response({})

        upstream = self._upstreams.get(provider)
        if upstream is None:
            problem = f"there is no upstream {provider[:40]!r}{did_you_mean(provider, self._upstreams)}"
            raise _Refusal(404, f"{problem} (add one with --upstream NAME=URL)", provider)
        upstream = in_region(provider, upstream, path, request.headers.get("Authorization", ""))
        url = upstream_url(provider, upstream, path)
        target = Target(launch, label, provider=provider, upstream=upstream, path=path or "/", url=url)
        return await self._handler.answer(request, target)


def _send_continue(request: web.BaseRequest) -> None:
    """Tell a client that waits for permission to send its body to go ahead."""
    if request.headers.get("Expect", "").lower() == "100-continue" and request.transport:
        request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")


def _split_first(path: str) -> tuple[str, str]:
    """Split a path into its first component and the rest.

    The rest is empty, or begins with "/" or "?", so it can never change an upstream's host.
    """
    path = path.lstrip("/")
    first = path.partition("/")[0].partition("?")[0]
    return first, path[len(first) :]


def _parse_label(scenario: str | None, trial: str | None, provider: str) -> RunLabel:
    if not trial:
        return RunLabel(scenario or None)
    # Only the first digits are converted, since `int` refuses a very long number.
    if not (trial.isascii() and trial.isdigit() and 0 < int(trial[:12]) < 10**9):
        raise _Refusal(400, f"a trial is a whole number from 1, not {trial[:40]!r}", provider)
    return RunLabel(scenario or None, int(trial))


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
