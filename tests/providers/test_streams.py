"""Streamed responses: how they are chunked, and how they end."""

import gzip
import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.upstream import Says, anthropic_body, anthropic_stream, openai_body, openai_stream, sse
from tracekit.providers.decoding import decode
from tracekit.record.capture import Capture
from tracekit.record.launch import Launch, RunLabel, Target

DIALECTS = {"/v1/chat/completions": (openai_body, openai_stream), "/v1/messages": (anthropic_body, anthropic_stream)}
SAYS = Says("Grüße, 世界!", [("search", {"q": "café"}), ("clock", {})])


def decode_call(path, chunks, transfer="whole", headers=()):
    capture = Capture(Target(Launch(), RunLabel(), "p", "", path, ""), "POST", [], 1 << 20)
    capture.sent(b'{"model": "m", "messages": [{"role": "user", "content": "hi"}]}')
    capture.exchange.status = 200
    capture.exchange.transfer = transfer
    capture.exchange.response_headers = list(headers)
    for chunk in chunks:
        capture.received(chunk)
    return decode(capture.finish())


def essentials(decoded):
    message = decoded.response.message
    usage = decoded.response.usage
    return decoded.ended, message.text, [(call.name, call.args) for call in message.calls], usage.input, usage.output


@given(
    st.sampled_from(sorted(DIALECTS)),
    st.text(max_size=40),
    st.lists(
        st.tuples(st.sampled_from(["a", "b"]), st.dictionaries(st.text(max_size=4), st.text(max_size=8))), max_size=3
    ),
    st.lists(st.integers(0, 3000)),
    st.booleans(),
)
def test_a_stream_decodes_the_same_however_it_is_chunked(path, text, calls, cuts, compressed):
    body = b"".join(DIALECTS[path][1](Says(text, calls)))
    body = gzip.compress(body) if compressed else body
    chunks = [body[start:end] for start, end in pairwise([0, *sorted(cuts), max([len(body), *cuts])])]
    decoded = decode_call(path, chunks, headers=[("Content-Encoding", "gzip")] if compressed else [])
    assert essentials(decoded) == ("whole", text, calls, 100, 10)


@pytest.mark.parametrize("path", DIALECTS)
def test_a_plain_response_decodes_as_its_stream_does(path):
    plain, stream = DIALECTS[path]
    assert essentials(decode_call(path, [json.dumps(plain(SAYS)).encode()])) == essentials(
        decode_call(path, stream(SAYS))
    )


@pytest.mark.parametrize("path", DIALECTS)
def test_a_client_that_hangs_up_at_the_last_event_had_the_whole_response(path):
    assert decode_call(path, DIALECTS[path][1](SAYS), "left").ended == "whole"


@pytest.mark.parametrize("transfer", ["whole", "cut", "left"])
@pytest.mark.parametrize("path", DIALECTS)
def test_a_stream_that_stops_early_is_cut_however_it_was_closed(path, transfer):
    assert decode_call(path, DIALECTS[path][1](SAYS)[:4], transfer).ended == "cut"


@pytest.mark.parametrize("path", DIALECTS)
def test_an_error_event_in_a_200_stream_is_a_failed_call(path):
    error = sse([{"type": "error", "error": {"message": "Overloaded"}}], named=True)
    decoded = decode_call(path, DIALECTS[path][1](SAYS)[:4] + error)
    assert (decoded.ended, decoded.error) == ("failed", "Overloaded")


def test_a_page_of_html_is_not_an_empty_answer():
    assert decode_call("/v1/chat/completions", [b"<html>Sign in</html>"]).ended == "failed"


def test_thinking_is_kept_apart_from_text():
    message = decode_call("/v1/messages", anthropic_stream(Says("Four.", thinking="2 and 2"))).response.message
    assert (message.text, [(part.kind, part.text) for part in message.parts]) == ("Four.", [("reasoning", "2 and 2")])


def test_the_dialect_is_told_from_the_exchange_and_not_the_path():
    assert decode_call("/gateway/run", anthropic_stream(SAYS)).dialect == "anthropic"
    assert decode_call("/v1/messages", openai_stream(SAYS)).dialect == "openai-chat"
    assert decode_call("/v1/embeddings", [b'{"object": "list", "data": []}']).dialect is None
