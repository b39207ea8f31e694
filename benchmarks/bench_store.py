"""How much smaller the airline runs are in the store than on the wire."""

from contextlib import closing

import httpx
from aiohttp import web

from benchmarks import airline
from benchmarks.tables import figure
from tests.support.environment import KEY
from tests.support.upstream import Upstream
from tests.support.workspace import Workspace


def send_runs(proxy, upstream):
    """Send every run's requests through the proxy. Return the bytes of all requests and responses."""
    answer = b""

    async def handler(request, body):
        return web.Response(body=answer, content_type="application/json")

    upstream.handler = handler
    wire_bytes = 0
    with httpx.Client(headers={"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"}) as client:
        for one in airline.runs():
            url = f"{proxy.url}/run/{one['scenario']}/{one['trial']}/openai/v1/chat/completions"
            for request, answer in airline.exchanges(one):
                assert client.post(url, content=request).content == answer
                wire_bytes += len(request) + len(answer)
    return wire_bytes


def measure(scratch):
    workspace = Workspace(scratch)
    with closing(Upstream()) as upstream, workspace.standing("--upstream", f"openai={upstream.url}/v1") as proxy:
        wire_bytes = send_runs(proxy, upstream)
    [(requests,)] = workspace.rows("select sum(model_calls) from runs where complete")
    assert requests == len(upstream.received)
    stored_bytes = sum(path.stat().st_size for path in scratch.rglob("*.trace"))
    yield figure(
        f"Size of {requests:,} recorded requests in the store, against their traffic",
        f"1/{wire_bytes / stored_bytes:.0f} ({stored_bytes / 1e3:.0f} KB against {wire_bytes / 1e6:.1f} MB)",
    )
