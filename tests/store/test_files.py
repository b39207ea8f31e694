"""Tests that a store's files give back what was written, and that damage to them is noticed."""

import json
import os
import stat
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracekit.core.exchange import Exchange
from tracekit.core.settings import SecretSettings
from tracekit.store import writer as writer_module
from tracekit.store.frames import NewerFormat
from tracekit.store.homes import homes
from tracekit.store.layout import Store
from tracekit.store.pieces import cut
from tracekit.store.reader import read_home
from tracekit.store.records import Header, Opening
from tracekit.store.redaction.secrets import Secrets
from tracekit.store.writer import Writer

values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=60),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=5), inner, max_size=4),
    max_leaves=15,
)
json_bodies = st.builds(
    lambda messages, rest, indent, escaped: json.dumps(
        {"model": "m" * 130, "messages": messages, "tools": rest}, indent=indent, ensure_ascii=escaped
    ).encode(),
    messages=st.lists(values, max_size=8),
    rest=values,
    indent=st.sampled_from([None, 0, 2]),
    escaped=st.booleans(),
)
truncated_bodies = st.builds(lambda body, end: body[:end], json_bodies, st.integers(0, 400))
bodies = st.binary(max_size=400) | json_bodies | truncated_bodies


def live_writer(root):
    return Writer(Store(Path(root)), Header("r", 1.0, "0"), Secrets(SecretSettings(), {}))


def add(writer, lane, request, response=b"{}"):
    exchange = Exchange(
        number=lane.next_number(), started_at=1.0, provider="openai", method="POST", path="/v1/x",
        request_pieces=[request], status=200, response_body=response, chunks=[(3, len(response))], ms=5,
    )  # fmt: skip
    writer.add_exchange(lane, exchange)


def write(root, pairs, lanes=1):
    with live_writer(root) as writer:
        opened = [writer.open_lane(Opening(f"lane{n}", "s", n + 1, 1.0)) for n in range(lanes)]
        for position, pair in enumerate(pairs):
            add(writer, opened[position % lanes], *pair)
        for lane in opened:
            writer.close_lane(lane)


def read(root):
    store = Store(Path(root))
    lanes = []
    faults = []
    for home in homes(store.files()):
        contents = read_home(store, home)
        lanes += contents.lanes
        faults += contents.faults
    return lanes, faults


def pairs_of(lane):
    return [(exchange.request_body, exchange.response_body) for exchange in lane.exchanges]


def growing(count):
    history = [{"role": "user", "content": f"message {n} " + os.urandom(60).hex()} for n in range(count)]
    return [(json.dumps({"messages": history[: n + 1]}).encode(), b'{"n": %d}' % n) for n in range(count)]


@given(bodies)
def test_pieces_join_to_the_body(body):
    assert b"".join(cut(body)) == body


@given(st.lists(st.tuples(bodies, bodies), min_size=2, max_size=6), st.integers(1, 2))
def test_any_body_comes_back_byte_for_byte(pairs, lanes):
    pairs += pairs[:2]
    with tempfile.TemporaryDirectory() as root:
        write(root, pairs, lanes)
        stored, faults = read(root)
    assert [pairs_of(lane) for lane in stored] == [pairs[n::lanes] for n in range(lanes)]
    assert not faults


@given(st.lists(st.tuples(bodies, bodies), min_size=1, max_size=4), st.data())
def test_a_file_cut_at_any_offset_gives_a_clean_prefix(pairs, data):
    with tempfile.TemporaryDirectory() as root:
        write(root, pairs)
        [path] = Path(root).rglob("*.trace")
        whole = path.read_bytes()
        path.write_bytes(whole[: data.draw(st.integers(0, len(whole)))])
        lanes, faults = read(root)
    for lane in lanes:
        assert pairs_of(lane) == pairs[: len(lane.exchanges)]
        assert lane.problem or pairs_of(lane) == pairs
    assert not (lanes and any(fault.is_damage for fault in faults))


def test_every_changed_byte_is_noticed(tmp_path):
    pairs = growing(3)
    write(tmp_path, pairs)
    [path] = tmp_path.rglob("*.trace")
    whole = path.read_bytes()
    for offset in range(len(whole)):
        path.write_bytes(whole[:offset] + bytes([whole[offset] ^ 0x41]) + whole[offset + 1 :])
        lanes, faults = read(tmp_path)
        assert [fault.path for fault in faults] == [f"r/{path.name}"], offset
        assert all(pairs_of(lane) == pairs[: len(lane.exchanges)] for lane in lanes)


def test_a_newer_format_is_refused_by_name(tmp_path):
    write(tmp_path, growing(1))
    [path] = tmp_path.rglob("*.trace")
    path.write_bytes(path.read_bytes().replace(b"tracekit 1\n", b"tracekit 3\n"))
    with pytest.raises(NewerFormat, match=f"{path.name} is in store format 3"):
        read(tmp_path)


def test_repeated_history_is_stored_once(tmp_path):
    pairs = growing(100)
    write(tmp_path, pairs)
    [path] = tmp_path.rglob("*.trace")
    assert path.stat().st_size < 1.2 * len(pairs[-1][0])


def test_files_roll_over_and_runs_span_them(tmp_path, monkeypatch):
    monkeypatch.setattr(writer_module, "ROLL_BYTES", 2000)
    pairs = [(os.urandom(100), os.urandom(200)) for _ in range(40)]
    write(tmp_path, pairs, lanes=2)
    files = sorted(tmp_path.rglob("*.trace"))
    lanes, _ = read(tmp_path)
    assert len(files) > 4 and max(path.stat().st_size for path in files) < 3000
    assert [(pairs_of(lane), lane.problem) for lane in lanes] == [(pairs[::2], None), (pairs[1::2], None)]
    files[0].unlink()
    assert ["could not be stored or read" in lane.problem for lane in read(tmp_path)[0]] == [True, True]


def test_files_are_private_to_the_user(tmp_path):
    write(tmp_path / "traces", growing(1))
    paths = [tmp_path / "traces", *(tmp_path / "traces").rglob("*")]
    assert {stat.S_IMODE(path.stat().st_mode) for path in paths} == {0o600, 0o700}


def test_a_renamed_file_is_still_read(tmp_path):
    pairs = growing(2)
    write(tmp_path, pairs)
    next(tmp_path.rglob("*.trace")).rename(tmp_path / "from-a-bug-report.trace")
    assert [pairs_of(lane) for lane in read(tmp_path)[0]] == [pairs]
