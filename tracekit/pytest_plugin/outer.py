"""Requests to the proxy of the `tracekit record` or `replay` that started pytest.

They are made with urllib, since the tests may have mocked httpx.
"""

import errno
import json
import os
from collections.abc import Mapping
from typing import Any
from urllib.error import URLError
from urllib.parse import quote
from urllib.request import ProxyHandler, Request, build_opener

# What connecting gives in a sandbox that forbids sockets, or that has a network of its own.
_SANDBOX_ERRORS = (errno.EPERM, errno.EACCES, errno.ECONNREFUSED, errno.ENETUNREACH)


def move_cursor(url: str, scenario: str, trial: int | None) -> None:
    """Label all that this process sends from now on."""
    trial = trial or int(os.environ.get("TRACEKIT_TRIAL", 1))
    try:
        _send("PUT", f"{url}/run/{quote(scenario, safe='')}/{trial}", b"")
    except URLError as error:
        # A recorded coding agent may run its own tests in a sandbox. They can't reach the proxy, so need no label.
        if getattr(error.reason, "errno", None) not in _SANDBOX_ERRORS:
            raise


def post_facts(url: str, facts: Mapping[str, Any] | None = None, /, **more: Any) -> None:
    """Add facts to the run of the current test."""
    _send("POST", f"{url}/facts", json.dumps({**(facts or {}), **more}).encode())


def _send(method: str, url: str, body: bytes) -> None:
    without_proxies = build_opener(ProxyHandler({}))
    without_proxies.open(Request(url, body, method=method), timeout=60).close()
