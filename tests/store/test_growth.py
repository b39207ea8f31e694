"""The work of reading and copying grows with what is stored, and no faster."""

import pytest

from tests.store.test_files import add, live_writer, pairs_of, read
from tests.support.chat import said, user
from tests.support.long_runs import long_run
from tests.support.traffic import chat, store_traffic
from tracekit.core.exchange import Exchange
from tracekit.store import reader, segment
from tracekit.store import writer as writer_module
from tracekit.store.frames import Frames
from tracekit.store.homes import homes
from tracekit.store.layout import Store
from tracekit.store.pieces import cut
from tracekit.store.records import Opening
from tracekit.upkeep.copying import copy_runs


def record_harness(root, runs):
    """Record runs one after another, and close them all at the end, as happens under a harness."""
    with live_writer(root) as writer:
        lanes = [writer.open_lane(Opening(f"lane{number}", "s", number + 1)) for number in range(runs)]
        for number, lane in enumerate(lanes):
            writer.begin(lane)
            add(writer, lane, b"{}", response=b"%600d" % number)
        for lane in lanes:
            writer.close_lane(lane)


@pytest.mark.parametrize("reaches_back_to_the_start", [False, True])
def test_a_harness_is_read_in_linear_time(tmp_path, monkeypatch, reaches_back_to_the_start):
    monkeypatch.setattr(writer_module, "ROLL_BYTES", 2000)
    record_harness(tmp_path, runs=90)
    paths = list(tmp_path.rglob("*.trace"))
    if reaches_back_to_the_start:  # as earlier releases named them
        for path in paths:
            path.rename(path.with_name(path.name.rsplit(".", 2)[0] + ".0.trace"))
    decoded = []
    monkeypatch.setattr(reader, "Frames", lambda data, name: decoded.append(name) or Frames(data, name))
    lanes, faults = read(tmp_path)
    assert [(pairs_of(lane), lane.problem) for lane in lanes] == [([(b"{}", b"%600d" % n)], None) for n in range(90)]
    assert not faults and 25 < len(paths) <= len(decoded) <= 2 * len(paths)


def test_a_harnesss_files_reach_back_only_as_far_as_they_need(tmp_path, monkeypatch):
    monkeypatch.setattr(writer_module, "ROLL_BYTES", 20_000)
    record_harness(tmp_path, runs=300)
    assert max(len(home.files) for home in homes(Store(tmp_path).files())) <= 5


@pytest.mark.parametrize("shape", ["sub-agents", "clock"])
def test_requests_that_are_stored_with_all_their_history_share_it_when_read(tmp_path, shape):
    exchanges = long_run(100, shape=shape).exchanges
    with live_writer(tmp_path) as writer:
        lane = writer.open_lane(Opening("a", "s"))
        for exchange in exchanges:
            writer.add_exchange(lane, exchange)
    [stored], _ = read(tmp_path)
    assert [one.request_body for one in stored.exchanges] == [one.request_body for one in exchanges]
    requests = [one.request_pieces for one in stored.exchanges]
    lists = {id(part): part for request in requests for part in (request._head, request._trunk, request._own)}
    assert sum(map(len, lists.values())) < 30 * len(requests)


def test_a_copy_neither_joins_nor_cuts_a_request(tk, monkeypatch):
    history = [user("q" * 200)]
    exchanges = []
    for number in range(20):
        exchanges.append(chat(list(history), said(f"a{number}")))
        history += [said(f"a{number}"), user(f"q{number}")]
    store_traffic(tk, *exchanges)
    project = tk.project
    runs = project.catalog.runs
    with monkeypatch.context() as patch:
        patch.setattr(segment, "cut", None)
        patch.setattr(Exchange, "request_body", None)
        copy_runs(project, runs, tk.path / "other")
    [lane], _ = read(tk.path / "other")
    assert pairs_of(lane) == [(one.request_body, one.response_body) for one in exchanges]


def test_a_wrapped_request_is_cut_at_each_message():
    messages = [b'{"role":"user","parts":[{"text":"%s"}]}' % (letter * 200) for letter in (b"a", b"b", b"c")]
    body = b'{"model":"m","request":{"contents":[%s],"session_id":"1"}}' % b",".join(messages)
    pieces = cut(body)
    assert b"".join(pieces) == body
    assert [piece[1:] for piece in pieces if len(piece) > 200] == messages
