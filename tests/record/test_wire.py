"""The relay passes bytes on unchanged, whatever the client or the upstream does."""

import asyncio
import gzip
import json
import os
import threading
import zlib

import aiohttp
import brotli
import httpx
import psutil
import pytest
import zstandard
from aiohttp import web

from tests.support.chat import said, system, user
from tests.support.raw import dial, read_all, read_head, serving
from tests.support.upstream import Says, openai_body, openai_stream, send_chunks, sse

CHAT = "/openai/v1/chat/completions"
ASKED = json.dumps({"model": "gpt-4o", "messages": [user("Grüße")]}, ensure_ascii=False).encode()
CODINGS = {"gzip": gzip.compress, "deflate": zlib.compress, "br": brotli.compress, "zstd": zstandard.compress}


def answering(upstream, chunks, headers=None, status=200):
    upstream.handler = lambda request, body: send_chunks(request, chunks, headers, status)


def relayed(url, content=ASKED, **options):
    """The response, and its body as it came."""
    with httpx.stream("POST", url, content=content, verify=False, timeout=60, **options) as response:
        return response, b"".join(response.iter_raw())


def raw_request(proxy, *headers):
    lines = [f"POST {proxy.url[-33:]}{CHAT} HTTP/1.1".encode(), b"Host: x", b"Content-Length: %d" % len(ASKED)]
    connection = dial(proxy.url)
    connection.sendall(b"\r\n".join([*lines, *headers, b"", ASKED]))
    return connection


@pytest.mark.parametrize("coding", CODINGS)
def test_compressed_bodies_pass_as_they_are_both_ways_and_are_stored_decoded(tk, upstream, recording, coding):
    stream = b"".join(openai_stream(Says("世界")))
    request = CODINGS[coding](ASKED)
    response = CODINGS[coding](stream)
    answering(upstream, [response[:9], response[9:]], {"Content-Encoding": coding})
    with recording() as proxy:
        got, body = relayed(proxy.url + CHAT, request, headers={"Content-Encoding": coding})
    assert (upstream.received[0].body, body, got.headers["Content-Encoding"]) == (request, response, coding)
    assert [(one.request_body, one.response_body) for one in tk.exchanges()] == [(ASKED, stream)]


def test_uploads_pass_whole_and_are_stored_but_are_no_rounds(tk, upstream, recording):
    answering(upstream, [b"{}"])
    data = os.urandom(1_500_000)
    with recording() as proxy:
        form = httpx.post(f"{proxy.url}/openai/v1/files", files={"file": ("a.bin", data)}).request
        relayed(f"{proxy.url}/openai/v1/audio/transcriptions", iter([data[:10], data[10:]]))
    multipart, chunked = upstream.received
    assert (multipart.body, multipart.headers["Content-Length"]) == (form.read(), form.headers["Content-Length"])
    assert (chunked.body, chunked.headers["Transfer-Encoding"]) == (data, "chunked")
    assert [one.request_body for one in tk.exchanges()] == [multipart.body, data]
    assert tk.transcripts()[0].run.model_calls == 0


def test_a_huge_event_comments_and_split_characters_all_arrive(tk, upstream, recording):
    text = "é" * 1_000_000
    stream = b": keep-alive\n\n".join([b"", *openai_stream(Says(text))])
    middle = stream.index("é".encode()) + 1
    answering(upstream, [stream[:middle], stream[middle:]])
    with recording() as proxy:
        assert relayed(proxy.url + CHAT)[1] == stream
    assert tk.transcripts()[0].reply == text


def test_a_chunk_arrives_while_the_upstream_is_still_silent(tk, upstream, recording):
    first, *rest = openai_stream(Says("Late."))
    was_seen = threading.Event()

    async def handler(request, body):
        response = await send_chunks(request, [first])
        assert await asyncio.to_thread(was_seen.wait, 30)
        await response.write(b"".join(rest))
        return response

    upstream.handler = handler
    with recording() as proxy, httpx.stream("POST", proxy.url + CHAT, content=ASKED) as response:
        chunks = response.iter_raw()
        assert next(chunks) == first
        was_seen.set()
        assert b"".join(chunks) == b"".join(rest)


def test_headers_pass_in_order_with_none_added(tk, recording):
    heads = []
    ours = [b"X-Tag: a", b"Cookie: c=1", b"x-tag: b", "X-Name: Jürgen".encode(), b"X-Empty: "]
    theirs = [
        b"HTTP/1.1 200 Fine",
        b"Set-Cookie: a=1",
        b"Set-Cookie: b=2",
        "X-Name: Zoë".encode(),
        b"Content-Length: 2",
    ]

    def handle(connection):
        heads.append(read_head(connection).lower().splitlines()[1:-1])
        connection.recv(len(ASKED))
        connection.sendall(b"\r\n".join([*theirs, b"", b"{}"]))

    with serving(handle) as url, recording(openai=url) as proxy, raw_request(proxy, *ours) as connection:
        assert read_head(connection).splitlines()[:-1] == theirs
    assert heads == [[f"host: {url[7:]}".encode(), b"content-length: %d" % len(ASKED), *map(bytes.lower, ours)]]


def test_header_bytes_that_are_not_utf_8_break_no_request(tk, recording):
    heads = []

    def handle(connection):
        heads.append(read_head(connection))
        connection.recv(len(ASKED))
        connection.sendall(b"HTTP/1.1 200 OK\r\nX-Name: Zo\xeb\r\nServer: \xff\r\nContent-Length: 2\r\n\r\n{}")

    with serving(handle) as url, recording(openai=url) as proxy, raw_request(proxy, b"User-Agent: J\xfcrgen") as one:
        assert read_head(one).startswith(b"HTTP/1.1 200 OK\r\nX-Name: Zo")
    assert b"User-Agent: J" in heads[0] and len(tk.exchanges()) == 1 and not proxy.warnings


@pytest.mark.parametrize(("status", "name", "value"), [(307, "Location", "/v2/chat"), (429, "Retry-After", "7")])
def test_redirects_and_rate_limits_are_left_to_the_client(tk, upstream, recording, status, name, value):
    answering(upstream, [b"later"], {name: value}, status)
    with recording() as proxy:
        response, body = relayed(proxy.url + CHAT)
    assert (response.status_code, response.headers[name], body, len(upstream.received)) == (status, value, b"later", 1)
    assert [(step.status, step.ended) for step in tk.transcripts()[0].detail.steps] == [(status, "failed")]


@pytest.mark.parametrize("framing", ["chunked", "length"])
def test_when_the_upstream_cuts_a_stream_the_client_gets_all_that_came_and_then_the_cut(tk, recording, framing):
    part = b"".join(openai_stream(Says("x" * 900_000))[:3])
    rest = b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n" % (len(part), part)
    rest = rest if framing == "chunked" else b"Content-Length: 9999999\r\n\r\n" + part

    def handle(connection):
        read_head(connection), connection.recv(len(ASKED))
        connection.sendall(b"HTTP/1.1 200 OK\r\n" + rest)

    came = []
    with (
        serving(handle) as url,
        recording(openai=url) as proxy,
        pytest.raises(httpx.RemoteProtocolError),
        httpx.stream("POST", proxy.url + CHAT, content=ASKED) as response,
    ):
        came += response.iter_raw()
    assert b"".join(came) == part == tk.exchanges()[0].response_body
    assert "was cut" in tk.transcripts()[0].run.incomplete


def test_when_the_client_leaves_the_upstream_is_hung_up_on_and_the_part_is_kept(tk, recording):
    part = b"".join(openai_stream(Says("One two three"))[:2])
    hung_up = threading.Event()

    def handle(connection):
        read_head(connection)
        connection.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n" % (len(part), part))
        read_all(connection)
        hung_up.set()

    with serving(handle) as url, recording(openai=url) as proxy:
        with httpx.stream("POST", proxy.url + CHAT, content=ASKED) as response:
            next(response.iter_raw())
        assert hung_up.wait(30)
    [read] = tk.transcripts()
    assert (read.reply, read.run.complete, tk.exchanges()[0].transfer) == ("One t", False, "left")


DEEP = b"[" * 300 + b"]" * 300
PAST_A_LIMIT = {
    "request": (ASKED + b" " * 200_000, b"{}", {}),
    "response": (ASKED, b" " * 200_000, {}),
    "decompressed": (ASKED, gzip.compress(b" " * 200_000), {"Content-Encoding": "gzip"}),
    "nested request": (b'{"messages": %s}' % DEEP, b"{}", {}),
    "nested event": (ASKED, b'data: {"choices": %s}\n\ndata: [DONE]\n\n' % DEEP, {}),
}


@pytest.mark.parametrize("kind", PAST_A_LIMIT)
def test_past_a_limit_a_call_is_relayed_and_its_run_is_incomplete(tk, upstream, recording, kind):
    tk.write("tracekit.toml", "max_body_mb = 0.1")
    request, response, headers = PAST_A_LIMIT[kind]
    with recording() as proxy:
        answering(upstream, [response], headers)
        assert (relayed(proxy.url + CHAT, request)[1], upstream.received[0].body) == (response, request)
        upstream.handler = upstream.as_model
        relayed(proxy.url + CHAT)
    assert "was relayed, but" in proxy.warnings[0] and "too large" in tk.transcripts()[0].run.incomplete


def test_memory_stays_bounded_past_the_limit_and_a_large_download_spoils_no_run(tk, upstream):
    tk.write("tracekit.toml", "max_body_mb = 1")
    block = bytes(1 << 20)
    peak = 0
    bomb = zstandard.compress(block) * 1000
    with tk.standing("--scenario", "s") as proxy:
        relayed(proxy.url + CHAT)
        memory = psutil.Process(proxy.process.pid).memory_info
        before = memory().rss
        for chunks, headers in (([bomb], {"Content-Encoding": "zstd"}), ([block] * 150, None)):
            answering(upstream, chunks, headers)
            with httpx.stream("GET", f"{proxy.url}/openai/v1/files/f/content") as response:
                for _ in response.iter_raw():
                    peak = max(peak, memory().rss)
                assert response.num_bytes_downloaded == sum(map(len, chunks))
    assert peak - before < 60 << 20 and "over the limit of 1 MB" in proxy.stderr
    assert [one.too_large for one in tk.exchanges()] == [False, True, True] and tk.transcripts()[0].run.complete


def test_an_error_event_in_a_200_stream_reaches_the_client_and_fails_the_call(tk, upstream, recording):
    chunks = openai_stream(Says("Hello"))[:2] + sse([{"error": {"message": "Overloaded"}}])
    answering(upstream, chunks)
    with recording() as proxy:
        assert relayed(proxy.url + CHAT)[1] == b"".join(chunks)
    assert "failed (Overloaded)" in tk.transcripts()[0].run.incomplete


@pytest.mark.parametrize("labelled", [False, True])
async def test_256_streams_of_64_conversations_at_once_arrive_whole_and_land_in_their_runs(tk, upstream, labelled):
    """Each conversation has four continuations open at once, and none ends until all 256 have begun."""
    sent = {}
    everyone = asyncio.Barrier(256)

    async def handler(request, body):
        asked = json.loads(body)
        question = asked["messages"][-1]["content"]
        if not asked.get("stream"):
            return web.json_response(openai_body(Says(f"Hello {question}")))
        sent[question] = openai_stream(Says(f"Answer to {question}"))
        first, *rest = sent[question]
        response = await send_chunks(request, [first])
        await everyone.wait()
        for chunk in rest:
            await response.write(chunk)
            await asyncio.sleep(0)
        return response

    async def converse(client, base, n):
        url = (f"{base}/run/s/{n + 1}" if labelled else base) + CHAT
        history = [system("Agent"), user(f"{n}")]

        async def ask(messages, **more):
            async with client.post(url, json={"model": "m", "messages": messages, **more}) as response:
                return messages[-1]["content"], await response.read()

        await ask(history)
        return await asyncio.gather(
            *(ask([*history, said(f"Hello {n}"), user(f"{n}.{k}")], stream=True) for k in range(4))
        )

    upstream.handler = handler
    with tk.standing() as proxy:
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as client:
            got = await asyncio.gather(*(converse(client, proxy.url, n) for n in range(64)))
    assert dict(pair for pairs in got for pair in pairs) == {key: b"".join(chunks) for key, chunks in sent.items()}
    reads = {int(read.prompt[-1].text): read for read in tk.transcripts()}
    assert len(sent) == 256 and len(tk.transcripts()) == len(reads) == 64
    for n, read in reads.items():
        assert sorted(one.text for one in read.rounds) == [*(f"Answer to {n}.{k}" for k in range(4)), f"Hello {n}"]
        assert read.run.complete and (not labelled or read.run.trial == n + 1)
