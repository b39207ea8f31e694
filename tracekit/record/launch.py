"""One start of a command behind the proxy: its token, its labels and its variables."""

import re
import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from tracekit.core.errors import TracekitError
from tracekit.providers.endpoints import endpoint
from tracekit.providers.hosts import hides_a_provider


class RunLabel(NamedTuple):
    """The run that a request says it belongs to. What it doesn't say comes from its start."""

    scenario: str | None = None
    trial: int | None = None


@dataclass(eq=False)
class Start:
    """A standing recorder, or a `with` block, is one start too."""

    scenario: str | None = None
    trial: int = 1
    stimulus: dict[str, str] | None = None
    command: list[str] | None = None
    # Labels that a process moves from run to run, for clients whose base URL is fixed once they are made.
    cursors: dict[str, RunLabel] = field(default_factory=dict)
    token: str = field(default_factory=lambda: secrets.token_hex(16))


class Target(NamedTuple):
    """Whose request it is, and where it is going."""

    start: Start
    label: RunLabel
    provider: str
    upstream: str
    path: str
    url: str
    host: str | None = None  # the Host that an intercepted request came with


def checked_token(token: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]{16,200}", token):
        raise TracekitError("a token is 16 or more letters, digits, dashes and underscores")
    return token


def intercepting(proxy_url: str, upstreams: Mapping[str, str], environ: Mapping[str, str]) -> dict[str, str]:
    """The variables that send a client's HTTPS through tracekit, which then keeps to the user's NO_PROXY itself."""
    variables = {"HTTPS_PROXY": proxy_url, "https_proxy": proxy_url, "NODE_USE_ENV_PROXY": "1"}
    if listed := environ.get("no_proxy") or environ.get("NO_PROXY"):
        kept = ",".join(entry for entry in listed.split(",") if not hides_a_provider(entry, upstreams))
        variables |= {"no_proxy": kept, "NO_PROXY": kept}
    return variables


def base_urls(url: str, providers: Iterable[str]) -> dict[str, str]:
    """The variables that point each provider's SDK at `url`."""
    return {
        variable: f"{url}/{provider}{endpoint(provider).suffix}"
        for provider in providers
        for variable in endpoint(provider).variables
    }


def bypassing_proxies(host: str, environ: Mapping[str, str]) -> dict[str, str]:
    """The variables that keep a client from sending its requests for `host` to the user's outbound proxy."""
    if not any(environ.get(name) or environ.get(name.upper()) for name in ("http_proxy", "all_proxy")):
        return {}
    listed = environ.get("no_proxy") or environ.get("NO_PROXY")
    return dict.fromkeys(("no_proxy", "NO_PROXY"), listed if listed == "*" else f"{listed},{host}" if listed else host)
