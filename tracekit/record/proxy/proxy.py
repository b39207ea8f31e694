"""The proxy as a whole: it opens and closes its server, admits launches, and gives them their variables."""

import os
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from tracekit.core.jsonish import Json
from tracekit.providers.aws_config import AwsConfig
from tracekit.providers.endpoints import endpoint, own_url
from tracekit.providers.hosts import Site, bypasses_interception, is_intercepted
from tracekit.record.launch import Launch, RunLabel
from tracekit.record.log import never_failing
from tracekit.record.proxy.address import Address
from tracekit.record.recorder import Recorder

if TYPE_CHECKING:
    from tracekit.record.proxy.intercept import Authority
    from tracekit.record.proxy.server import Handler, Server


class Proxy:
    """An address, the server behind it, and the recorder of what passes.

    Without a recorder nothing is stored. With `intercept` it serves HTTPS_PROXY too.
    """

    def __init__(
        self,
        address: Address,
        upstreams: Mapping[str, str],
        recorder: Recorder | None,
        *,
        warn: Callable[[str], None],
        intercept: bool = False,
    ) -> None:
        self.recorder = recorder
        self._address = address
        self._upstreams = upstreams
        self._warn = recorder.warn if recorder else never_failing(warn)
        self._intercept = intercept
        self._handler: Handler | None = None
        self._authority: Authority | None = None
        self._server: Server | None = None
        self._admitted_before_server: list[Launch] = []
        self._cleanup = AsyncExitStack()

    @asynccontextmanager
    async def serving(self, handler: "Handler | None" = None, *, defer_server: bool = False) -> AsyncIterator[None]:
        """Have `handler`, by default a relay, answer requests within the block. Then close all, the recorder too.

        With `defer_server`, aiohttp isn't loaded until `start_server` is called. A command can start in that time, and
        its first request waits at the socket.
        """
        self._handler = handler
        async with self._cleanup:
            self._cleanup.callback(self._address.close)
            if self._intercept:
                from tracekit.record.proxy.intercept import Authority

                self._authority = Authority.create()
                self._cleanup.callback(self._authority.close)
            if self.recorder:
                self._cleanup.callback(self.recorder.close)
            if not defer_server:
                await self.start_server()
            yield

    async def start_server(self) -> None:
        """Load the server and begin to answer, unless that has been done."""
        if self._server:
            return
        from tracekit.record.proxy.server import Server

        handler = self._handler or self._new_relay()
        handler.open()
        self._cleanup.push_async_callback(handler.close)

        server = Server(self._upstreams, handler, add_facts=self._add_facts, warn=self._warn)
        self._server = server
        self._cleanup.push_async_callback(server.close)
        while self._admitted_before_server:
            server.admit(self._admitted_before_server.pop())

        if self._authority:
            from tracekit.record.proxy.intercept import Interceptor

            interceptor = Interceptor(server, self._upstreams, self._authority, address=self._address, warn=self._warn)
            self._cleanup.push_async_callback(interceptor.close)
            await server.listen(self._address.listener, interceptor.protocol)
        else:
            await server.listen(self._address.listener, server.protocol)

    @asynccontextmanager
    async def admitting(self, launch: Launch) -> AsyncIterator[None]:
        """Take a launch's requests within the block. Then dismiss it, and close its runs with `launch.ending`."""
        if self.recorder:
            self.recorder.begin_launch(launch)
        if self._server:
            self._server.admit(launch)
        else:
            self._admitted_before_server.append(launch)
        try:
            yield
        finally:
            if self._server:
                await self._server.dismiss(launch)
            else:
                self._admitted_before_server.remove(launch)
            if self.recorder:
                await self.recorder.end_launch(launch)

    def variables(self, launch: Launch) -> dict[str, str]:
        """Return what a client needs in its environment to go through the proxy."""
        url = self._address.url(launch.token)
        redirected = list(self._upstreams)
        interception: dict[str, str] = {}
        if self._authority:
            interception = _https_proxy_variables(self._address.proxy_url(launch.token), self._upstreams)
            interception |= self._authority.variables
            redirected = [provider for provider in redirected if not self._is_left_to_interception(provider)]
        return {
            "TRACEKIT_URL": url,
            "TRACEKIT_TRIAL": str(launch.trial),
            **(self._aws_variables() if "bedrock" in redirected else {}),
            **_base_url_variables(url, redirected),
            **interception,
            **_no_proxy_variables(self._address.host, {**os.environ, **interception}),
        }

    def _is_left_to_interception(self, provider: str) -> bool:
        """Say whether a client keeps its own URL. An AWS client then signs for the real host, and that holds."""
        if not endpoint(provider).is_on_aws:
            return False
        url = own_url(provider, os.environ, AwsConfig(os.environ)) or ""
        # Plain HTTP isn't intercepted.
        return url.startswith("https:") and is_intercepted(Site.of(urlsplit(url)), self._upstreams)

    def _aws_variables(self) -> dict[str, str]:
        """Return what else an AWS SDK needs before it obeys the variable with its base URL."""
        aws = AwsConfig(os.environ)
        if not aws.ignores_endpoints:
            return {}
        if aws.profile_sets_endpoints:
            # To switch that off would send the calls to other services to the profile's endpoints.
            self._warn("AWS SDKs are set to ignore endpoint URLs, so only --intercept sees their calls to Bedrock")
            return {}
        return aws.variables_to_obey_endpoint()

    def _new_relay(self) -> "Handler":
        from tracekit.record.proxy.relay import Relay

        assert self.recorder is not None
        return Relay(self.recorder)

    def _add_facts(self, launch: Launch, facts: Json, label: RunLabel) -> None:
        if self.recorder:
            self.recorder.add_facts(launch, facts, label)


def _base_url_variables(url: str, providers: Iterable[str]) -> dict[str, str]:
    """Return the variables that point each provider's SDK at `url`."""
    variables = {}
    for provider in providers:
        for name in endpoint(provider).variables:
            variables[name] = f"{url}/{provider}{endpoint(provider).suffix}"
    return variables


def _https_proxy_variables(proxy_url: str, upstreams: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that send a client's HTTPS through tracekit, which then obeys the user's NO_PROXY itself."""
    variables = {"HTTPS_PROXY": proxy_url, "https_proxy": proxy_url, "NODE_USE_ENV_PROXY": "1"}
    bypassed = _bypassed_hosts(os.environ)
    if bypassed:
        still_bypassed = ",".join(entry for entry in bypassed.split(",") if not bypasses_interception(entry, upstreams))
        variables |= {"no_proxy": still_bypassed, "NO_PROXY": still_bypassed}
    return variables


def _no_proxy_variables(host: str, environ: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that keep a client from sending its requests for `host` to the user's outbound proxy."""
    if not any(environ.get(name) for name in ("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY")):
        return {}
    bypassed = _bypassed_hosts(environ)
    if not bypassed:
        bypassed = host
    elif bypassed != "*":
        bypassed = f"{bypassed},{host}"
    return {"no_proxy": bypassed, "NO_PROXY": bypassed}


def _bypassed_hosts(environ: Mapping[str, str]) -> str | None:
    return environ.get("no_proxy") or environ.get("NO_PROXY")
