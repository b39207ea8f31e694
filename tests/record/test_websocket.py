"""Relaying WebSockets, and storing their messages as exchanges."""

import json

import aiohttp
import pytest
from aiohttp import web

from tests.support.dialects import any_dialect, responses_events
from tests.support.environment import KEY
from tests.support.raw import dial, read_all, read_head, serving
from tests.support.upstream import Says

CREATE = {"type": "response.create", "model": "gpt-4o", "input": "Weather?"}


@pytest.fixture
async def client():
    async with aiohttp.ClientSession(headers={"Authorization": f"Bearer {KEY}"}) as session:
        yield session


async def answer_of(socket):
    while (event := await socket.receive_json())["type"] != "response.completed":
        pass
    return event["response"]


def on_a_socket(upstream, talk):
    async def handler(request, body):
        socket = web.WebSocketResponse(protocols=["chat"], max_msg_size=0)
        await socket.prepare(request)
        await talk(socket, request)
        return socket

    upstream.handler = handler


@pytest.mark.parametrize("compress", [0, 15])
async def test_each_response_is_an_exchange_of_one_conversation(tk, upstream, recording, client, compress):
    upstream.handler = any_dialect(upstream)
    upstream.script(Says(), Says("", [("weather", {"city": "Oslo"})]), Says(f"Sunny, {KEY}."))
    with recording() as proxy:
        async with client.ws_connect(f"{proxy.url}/openai/v1/responses", compress=compress) as socket:
            await socket.send_json(CREATE | {"generate": False})
            warm = await answer_of(socket)
            await socket.send_json(CREATE | {"previous_response_id": warm["id"], "input": []})
            first = await answer_of(socket)
            result = {"type": "function_call_output", "call_id": first["output"][0]["call_id"], "output": "21 C"}
            await socket.send_json(CREATE | {"previous_response_id": first["id"], "input": [result]})
            assert KEY in json.dumps(await answer_of(socket)) and socket.compress == compress
    [read] = tk.transcripts()
    assert (read.reply, read.run.model_calls, read.turns, read.run.complete) == ("Sunny, [redacted].", 2, 1, True)
    assert [(call.name, call.result) for call in read.calls] == [("weather", "21 C")]
    assert [one.method for one in tk.exchanges()] == ["WS"] * 3
    assert json.loads(tk.exchanges()[0].request_body) == CREATE | {"generate": False}
    assert upstream.received[0].headers["Authorization"] == f"Bearer {KEY}"


async def test_responses_that_share_a_socket_are_told_apart(tk, upstream, recording, client):
    async def interleave(socket, _):
        names = [(await socket.receive_json())["stream_id"] for _ in range(2)]
        for events in zip(*(responses_events(Says(name)) for name in names), strict=True):
            for name, event in zip(names, events, strict=True):
                await socket.send_json(event | {"stream_id": name})

    on_a_socket(upstream, interleave)
    with recording(None) as proxy:
        async with client.ws_connect(f"{proxy.url}/openai/v1/responses") as socket:
            for name in "ab":
                await socket.send_json(CREATE | {"stream_id": name, "input": name})
            await answer_of(socket), await answer_of(socket)
    assert [(read.prompt[0].text, read.reply) for read in tk.transcripts()] == [("a", "a"), ("b", "b")]


async def test_the_response_that_follows_steering_is_a_round(tk, upstream, recording, client):
    async def answer_each(socket, _):
        async for message in socket:
            for event in responses_events(Says(message.json()["input"].upper())):
                await socket.send_json(event)

    on_a_socket(upstream, answer_each)
    with recording() as proxy:
        async with client.ws_connect(f"{proxy.url}/openai/v1/responses") as socket:
            await socket.send_json(CREATE)
            first = await answer_of(socket)
            await socket.send_json({"type": "response.steer", "previous_response_id": first["id"], "input": "oslo"})
            await answer_of(socket)
    assert [(one.turn, one.text) for one in tk.transcripts()[0].rounds] == [(1, "WEATHER?"), (2, "OSLO")]


async def test_other_protocols_pass_with_their_close_codes_and_are_no_rounds(tk, upstream, recording, client):
    async def echo(socket, _):
        await socket.send_str("hello")
        await socket.send_bytes((await socket.receive_bytes())[::-1])
        await socket.close(code=4001, message=b"bye")

    on_a_socket(upstream, echo)
    with recording() as proxy:
        async with client.ws_connect(f"{proxy.url}/openai/v1/realtime", protocols=["chat"]) as socket:
            assert (socket.protocol, await socket.receive_str()) == ("chat", "hello")
            await socket.send_bytes(b"\x00\xff")
            assert await socket.receive_bytes() == b"\xff\x00"
            closing = await socket.receive()
            assert (closing.data, closing.extra) == (4001, "bye")
    assert [(one.request_body, one.response_body) for one in tk.exchanges()] == [
        (b"", b"hello\n"),
        (b"\x00\xff", b"\xff\x00\n"),
    ]
    assert tk.transcripts()[0].run.model_calls == 0


@pytest.mark.parametrize("transfer", ["cut", "left"])
async def test_an_exchange_that_either_side_breaks_off_is_kept_as_cut(tk, upstream, recording, client, transfer):
    async def half(socket, request):
        await socket.receive()
        for event in responses_events(Says("A long answer"))[:4]:
            await socket.send_json(event)
        request.transport.close() if transfer == "cut" else await socket.receive()

    on_a_socket(upstream, half)
    with recording() as proxy:
        async with aiohttp.ClientSession() as own:
            socket = await own.ws_connect(f"{proxy.url}/openai/v1/responses")
            await socket.send_json(CREATE)
            assert [(await socket.receive_json())["sequence_number"] for _ in range(4)] == [0, 1, 2, 3]
            if transfer == "cut":
                assert ((await socket.receive()).type, socket.close_code) == (aiohttp.WSMsgType.CLOSED, 1006)
    [read] = tk.transcripts()
    assert (read.reply, read.run.complete, tk.exchanges()[0].transfer) == ("A lon", False, transfer)


async def test_a_message_past_the_limit_is_relayed_and_leaves_its_run_incomplete(tk, upstream, recording, client):
    tk.write("tracekit.toml", "max_body_mb = 0.1")
    upstream.handler = any_dialect(upstream)
    upstream.model = lambda asked: Says(str(len(asked["input"])))
    with recording() as proxy:
        async with client.ws_connect(f"{proxy.url}/openai/v1/responses") as socket:
            for size in (6_000_000, 5):
                await socket.send_json(CREATE | {"input": "x" * size})
                assert (await answer_of(socket))["output"][0]["content"][0]["text"] == str(size)
    assert [one.too_large for one in tk.exchanges()] == [True, False]
    assert "too large" in tk.transcripts()[0].run.incomplete


def test_a_refusal_and_a_frame_sent_along_with_the_handshake_both_reach_the_client(tk, recording):
    accepted = b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n\x81\x02hi"
    answers = [b"HTTP/1.1 426 Upgrade Required\r\nContent-Length: 8\r\n\r\nuse HTTP", accepted]
    with serving(lambda one: (read_head(one), one.sendall(answers.pop(0)))) as url, recording(openai=url) as proxy:
        path = proxy.url[-33:] + "/openai/v1/responses"
        for status, body in ((b"426", b"use HTTP"), (b"101", b"\x81\x02hi")):
            with dial(proxy.url) as one:
                one.sendall(
                    f"GET {path} HTTP/1.1\r\nHost: x\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n".encode()
                )
                assert read_head(one).split()[1] == status
                assert (read_all(one) if status == b"101" else one.recv(99)) == body
    assert [(one.method, one.status) for one in tk.exchanges()] == [("GET", 426), ("WS", 101)]
