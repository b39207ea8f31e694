"""Real providers' traffic, through the real command."""

import base64
import json
from urllib.parse import urlsplit

import aiohttp
from yarl import URL

from tests.support.environment import SHARED, needs_shared
from tests.support.upstream import send_chunks
from tracekit.providers.decoding import decode


def body_of(exchange, side):
    encoded = exchange.get(f"{side}_body_b64")
    return base64.b64decode(encoded) if encoded else (exchange.get(f"{side}_body") or "").encode()


@needs_shared
async def test_every_exchange_passes_unchanged_and_decodes_as_expected(tk, upstream):
    files = sorted((SHARED / "data/wire").glob("*.jsonl"))
    cassettes = [json.loads(line) for path in files for line in path.read_bytes().splitlines()]

    async def play(client, base, one):
        url = urlsplit(one["url"])
        request = body_of(one, "request")
        response = body_of(one, "response")
        path = url.path + (f"?{url.query}" if url.query else "")
        chunks = [response[start : start + 997] for start in range(0, len(response), 997)]
        upstream.handler = lambda asked, _: send_chunks(asked, chunks, one["response_headers"], one["status"])
        options = {"data": request or None, "headers": one["request_headers"], "allow_redirects": False}
        async with client.request(one["method"], URL(base + path, encoded=True), **options) as got:
            assert (got.status, await got.read()) == (one["status"], response)
        seen = upstream.received.pop()
        assert (seen.method, seen.path, seen.body) == (one["method"], path, request)
        for recorded, passed in ((one["request_headers"], seen.headers), (one["response_headers"], got.headers)):
            assert {name: passed.get(name) for name in recorded} == recorded

    with tk.standing("--upstream", f"gateway={upstream.url}") as proxy:
        async with aiohttp.ClientSession() as client:
            for trial, cassette in enumerate(cassettes, 1):
                for one in cassette["exchanges"]:
                    await play(client, f"{proxy.url}/run/s/{trial}/gateway", one)

    catalog = tk.project.catalog
    checked = 0
    reads = sorted(catalog.transcripts(catalog.runs), key=lambda read: read.run.trial)
    for cassette, read in zip(cassettes, reads, strict=True):
        for one, stored, step in zip(cassette["exchanges"], catalog.exchanges(read), read.detail.steps, strict=True):
            expect = one.get("expect")
            if expect:
                response = decode(stored).response
                checked = checked + 1
                assert (step.dialect, step.stream) == (cassette["dialect"], one["stream"])
                assert step.ended == "whole" or response.pending, cassette["id"]
                assert expect == {
                    "text": response.message.text,
                    "tool_calls": [
                        {"name": call.name, "arguments": call.args} for call in response.message.client_calls
                    ],
                    "input_tokens": response.usage and response.usage.input,
                    "output_tokens": response.usage and response.usage.output,
                    "model": response.model,
                }, cassette["id"]
            elif cassette["dialect"] == "other" and "/invoke" not in one["url"]:
                assert step.conversation is None or step.dialect == "gemini-interactions", cassette["id"]
    assert checked >= 560
