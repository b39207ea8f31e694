"""Speaking to the recorder that started this process. Not with httpx, which the tests there may have mocked."""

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
    _send("POST", f"{url}/facts", json.dumps({**(facts or {}), **more}).encode())


def _send(method: str, url: str, body: bytes) -> None:
    build_opener(ProxyHandler({})).open(Request(url, body, method=method), timeout=60).close()
