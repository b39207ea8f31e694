"""A proxy at work: its address, server and recorder, and the starts that run behind it."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING

from tracekit.core.jsonish import Json
from tracekit.record.commands import Commands, Exit
from tracekit.record.launch import RunLabel, Start, base_urls, bypassing_proxies, intercepting
from tracekit.record.proxy.address import Address
from tracekit.record.recorder import Recorder

if TYPE_CHECKING:
    from tracekit.record.proxy.relay import Relay
    from tracekit.record.proxy.server import Answer, Server


class Proxy:
    """With `answer`, that answers requests in place of the relay. Without a recorder nothing is stored.

    With `intercept` it serves HTTPS_PROXY too. With `late`, the server is loaded only once `run` has started
    a command, whose first request waits for it.
    """

    def __init__(
        self,
        upstreams: Mapping[str, str],
        recorder: Recorder | None,
        warn: Callable[[str], None],
        address: Address | None = None,
        answer: "Callable[[Relay | None], Answer] | None" = None,
        *,
        intercept: bool = False,
        late: bool = False,
    ) -> None:
        self.upstreams, self.recorder = upstreams, recorder
        self.address = address or Address()
        self._warn, self._answer = recorder.warn if recorder else warn, answer or _relaying
        self._late = late
        self._server: Server | None = None
        self._early: list[Start] = []  # admitted before there was a server
        self._closing = AsyncExitStack()
        self._authority = None
        if intercept:
            from tracekit.record.proxy.authority import Authority

            self._authority = Authority()

    async def __aenter__(self) -> "Proxy":
        self._closing.callback(self.address.socket.close)
        if self._authority:
            self._closing.callback(self._authority.close)
        if self.recorder:
            self._closing.callback(self.recorder.close)
        if not self._late:
            await self._serve()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._closing.aclose()

    async def _serve(self) -> None:
        if self._server:
            return
        from tracekit.record.proxy.relay import Relay
        from tracekit.record.proxy.server import Server

        if relay := Relay(self.recorder) if self.recorder else None:
            self._closing.push_async_callback(relay.close)
        self._server = server = Server(self.upstreams, self._answer(relay), self._add_facts, self._warn)
        self._closing.push_async_callback(server.close)
        while self._early:
            server.admit(self._early.pop())
        protocol = None
        if self._authority:
            from tracekit.record.proxy.intercept import Interceptor

            interceptor = Interceptor(server, self.upstreams, self._authority, self.address, self._warn)
            self._closing.push_async_callback(interceptor.close)
            protocol = interceptor.protocol
        await server.listen(self.address.socket, protocol)

    def variables(self, start: Start) -> dict[str, str]:
        """What a client needs in its environment to go through the proxy."""
        url, redirected, variables = self.address.url(start.token), list(self.upstreams), dict[str, str]()
        if self._authority:
            variables = intercepting(self.address.proxy_url(start.token), self.upstreams, os.environ)
            variables |= self._authority.variables
            # Left alone, an AWS client signs for the real host, and the signature holds. Plain HTTP isn't intercepted.
            if not os.environ.get("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "").startswith("http:"):
                redirected = [name for name in redirected if name != "bedrock"]
        return {
            "TRACEKIT_URL": url,
            "TRACEKIT_TRIAL": str(start.trial),
            **base_urls(url, redirected),
            **variables,
            **bypassing_proxies(self.address.host, {**os.environ, **variables}),
        }

    def admit(self, start: Start) -> None:
        if self.recorder:
            self.recorder.begin(start)
        if self._server:
            self._server.admit(start)
        else:
            self._early.append(start)

    async def dismiss(self, start: Start, exit_status: int | None = None, problem: str | None = None) -> None:
        if self._server:
            await self._server.dismiss(start)
        else:
            self._early.remove(start)
        if self.recorder:
            self.recorder.end(start, exit_status, problem)

    async def run(
        self,
        start: Start,
        commands: Commands,
        timeout: float | None,
        variables: Mapping[str, str] | None = None,
        stdout: int | None = None,
    ) -> Exit:
        """Run the start's command to its end."""
        assert start.command
        self.admit(start)
        ending = Exit(1, "its command could not be run")
        try:
            environment = {**(variables or {}), **self.variables(start)}
            ending = await commands.run(start.command, environment, timeout, stdout, self._serve)
            return ending
        finally:
            await self.dismiss(start, *ending)

    @asynccontextmanager
    async def standing(self, start: Start, idle_seconds: float) -> AsyncIterator[None]:
        """Take a start's requests for as long as the block runs, closing the runs that fall quiet."""

        async def close_idle() -> None:
            while self.recorder:
                await asyncio.sleep(min(idle_seconds / 4, 5))
                self.recorder.close_idle(idle_seconds)

        self.admit(start)
        closing = asyncio.create_task(close_idle())
        try:
            yield
        finally:
            closing.cancel()
            await self.dismiss(start)

    def _add_facts(self, start: Start, label: RunLabel, facts: Json) -> None:
        if self.recorder:
            self.recorder.add_facts(start, label, facts)


def _relaying(relay: "Relay | None") -> "Answer":
    assert relay is not None
    return relay.answer
