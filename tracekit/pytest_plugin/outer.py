"""Requests to the proxy of the `tracekit record` or `replay` that started pytest.

They are made with urllib, since the tests may have mocked httpx.
"""

import json
import os
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote
from urllib.request import ProxyHandler, Request, build_opener


def move_cursor(url: str, scenario: str, trial: int | None) -> None:
    """Label all that this process sends from now on."""
    trial = trial or int(os.environ.get("TRACEKIT_TRIAL", 1))
    _send("PUT", f"{url}/run/{quote(scenario, safe='')}/{trial}", b"")


def post_facts(url: str, facts: Mapping[str, Any] | None = None, /, **more: Any) -> None:
    """Add facts to the run of the current test."""
    _send("POST", f"{url}/facts", json.dumps({**(facts or {}), **more}).encode())


def _send(method: str, url: str, body: bytes) -> None:
    without_proxies = build_opener(ProxyHandler({}))
    without_proxies.open(Request(url, body, method=method), timeout=60).close()
