"""Tests that compressed bodies, event streams and WebSocket messages are read however they are chunked."""

import gzip
import zlib
from itertools import pairwise

import brotli
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from tests.support.dialects import frame
from tracekit.core.wire.codings import TooLarge, Undecodable, decode_chunks
from tracekit.core.wire.events import read_events
from tracekit.record.proxy.websocket_frames import MessageReader

CODINGS = [
    ("gzip", lambda data: gzip.compress(data[:3]) + gzip.compress(data[3:])),
    ("deflate", zlib.compress),
    ("deflate", lambda data: zlib.compress(data, wbits=-15)),
    ("br", brotli.compress),
    ("zstd", zstandard.compress),
    ("gzip, br", lambda data: brotli.compress(gzip.compress(data))),
]
CUTS = st.lists(st.integers(0, 700), max_size=8)


def chunked(data, cuts):
    return [data[start:end] for start, end in pairwise([0, *sorted(cuts), max([len(data), *cuts])])]


@given(st.sampled_from(CODINGS), st.binary(max_size=500), CUTS)
def test_a_body_decompresses_however_it_is_chunked(coding, data, cuts):
    assert b"".join(decode_chunks(chunked(coding[1](data), cuts), coding[0], 9999)) == data


@pytest.mark.parametrize(("name", "compress"), CODINGS)
def test_decompression_stops_at_the_limit_and_at_nonsense(name, compress):
    with pytest.raises(TooLarge):
        decode_chunks([compress(bytes(100_000))], name, 99_999)
    with pytest.raises(Undecodable):
        decode_chunks([b"\xff" * 99], name, 9999)


@pytest.mark.parametrize(
    "body",
    [
        b': hi\n\ndata: {"a": 1}\n\ndata:{"a": 2}\n\ndata: {"a"',
        b'\xef\xbb\xbfevent: e\r\ndata: {"a":\r\ndata: 1}\r\n\r\nid: 2\rdata: {"a": 2}\r\r',
        b'data: {"a": 1}\ndata: {"a": 2}\ndata: [DONE]',
        b'{"a": 1}\n{"a": 2}\n{"a',
        b'[{"a": 1}\n,\r\n{"a": 2},{',
    ],
)
def test_events_are_read_in_any_framing_without_a_torn_last_one(body):
    assert read_events(body)[:2] == ([{"a": 1}, {"a": 2}], True)


def test_binary_frames_are_read_up_to_a_torn_one():
    assert read_events(frame("a", {"n": 1}) + frame("b", {})[:-1]).items == [{"a": {"n": 1}}]


def websocket_frame(first_byte, payload, mask):
    length = bytes([len(payload)]) if len(payload) < 126 else b"\x7e" + len(payload).to_bytes(2)
    masked = bytes(byte ^ mask[index % 4] for index, byte in enumerate(payload)) if mask else payload
    return bytes([first_byte, length[0] | (0x80 if mask else 0)]) + length[1:] + mask + masked


@given(st.lists(st.binary(max_size=300), max_size=3), st.sampled_from([b"", b"mask"]), st.booleans(), CUTS)
def test_messages_are_read_across_fragments_pings_and_chunks(messages, mask, compressed, cuts):
    deflater = zlib.compressobj(wbits=-15)
    wire = b""
    for data in messages:
        data = (deflater.compress(data) + deflater.flush(zlib.Z_SYNC_FLUSH))[:-4] if compressed else data
        frames = [(0x42 if compressed else 0x02, data[:5]), (0x89, b"ping"), (0x80, data[5:])]
        wire += b"".join(websocket_frame(first_byte, payload, mask) for first_byte, payload in frames)
    reader = MessageReader(9999)
    assert [message.data for chunk in chunked(wire, cuts) for message in reader.feed(chunk)] == messages
