"""A small file can't cost much to read, and a writer never writes one that would be refused."""

from zlib import crc32

import msgspec
import pytest
import zstandard

from tests.store.test_files import add, live_writer, pairs_of, read, write
from tests.support.chat import run, said
from tests.support.forging import forged
from tracekit.core.errors import TracekitError
from tracekit.store import frames, limits
from tracekit.store import writer as writer_module
from tracekit.store.homes import homes
from tracekit.store.layout import Store, StoreFile
from tracekit.store.records import MAX_ITEMS, Header, Opening, Source, StoredExchange

pack = msgspec.msgpack.encode
ROUTE = pack(["openai", "", "POST", "/", []])
ANSWER = pack([200, []])
LARGE = bytes(100_000)


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(limits, "FREE_WEIGHT", 1 << 20)


def stored(request=(), response=(), route=(0,), **fields):
    return StoredExchange(0, 1, 0, list(route), list(request), [2], list(response), **fields)


# Its pieces are a route, a large request and an answer.
START = pack([Header("r", 1.0, "0"), Opening("a", "s"), StoredExchange(0, 1, 0, [ROUTE], [LARGE], [ANSWER], [])])
BOMBS = {
    "one frame": [bytes(20 << 20)],
    "many frames": [pack([Source(0, "chat", [bytes(1 << 19)])])] * 20,
    "many records": [pack([Opening("b")] * 20_000)],
    "a request that repeats a piece": [pack([stored(request=[1] * 100)])],
    "a response that repeats a piece": [pack([stored(response=[1] * 100)])],
    "a source that repeats a piece": [pack([Source(0, "chat", [1] * 100)])],
    "one response many times": [pack([stored(response=[1])] * 500)],
    "one route many times": [pack([stored(route=[1])] * 50)],
    "many chunks": [pack([stored(gaps=[0] * 500_000)])],
    "one history many times": [pack([stored(request=[2] * 10_000)] * 200)],
    "rewinding": [pack([stored(request=[0] * 10_000)] + [stored([-9_999, 0]), stored([-9_998, 0, 0])] * 20)],
}


@pytest.mark.parametrize("bomb", BOMBS)
def test_what_expands_too_far_is_damage_and_what_comes_before_is_read(tmp_path, bomb):
    (tmp_path / "w.0.0.trace").write_bytes(forged(START, *BOMBS[bomb]))
    lanes, [fault] = read(tmp_path)
    assert fault.is_damage and lanes[0].opening.id == "a" and lanes[0].problem
    assert "expands past the limit" in fault.problem or bomb == "one route many times"


def test_a_long_run_whose_every_request_repeats_its_history_is_read_whole(tmp_path):
    """The first release didn't pad such a file. The limit is small here, so 500 rounds stand for 8,000."""
    payloads = [pack([Header("r", 1.0, "0"), Opening("a", "s"), StoredExchange(0, 1, 0, [ROUTE], [], [ANSWER], [])])]
    history = []
    for number in range(2, 500):
        request = [b"it is %d;" % number, *history, b"said;", b"asked %d;" % number]
        payloads.append(pack([StoredExchange(0, number, 0, [0], request, [1], [])]))
        first_piece = 3 * number - 4
        history += [first_piece + 1, first_piece + 2]
    (tmp_path / "w.0.0.trace").write_bytes(forged(*payloads))
    [lane], faults = read(tmp_path)
    assert not faults
    assert lane.exchanges[-1].request_body == b"it is 499;" + b"".join(b"said;asked %d;" % n for n in range(2, 500))


def test_a_list_past_its_limit_is_damage(tmp_path):
    (tmp_path / "w.0.0.trace").write_bytes(forged(START, pack([stored(gaps=[0] * (MAX_ITEMS + 1))])))
    assert [fault.is_damage for fault in read(tmp_path)[1]] == [True]


def test_a_roster_that_expands_too_far_is_damage(tmp_path):
    packed = zstandard.compress(bytes(20 << 20))
    ending = b"\0lanes\n" + packed + len(packed).to_bytes(4) + crc32(packed).to_bytes(4) + frames.SEAL
    (tmp_path / "w.0.0.trace").write_bytes(forged(START).removesuffix(frames.SEAL) + ending)
    assert [fault.is_damage for fault in read(tmp_path)[1]] == [True]


def test_a_refused_file_is_never_a_pass(tk):
    tk.add(run(said("ok")))
    tk.grader("{scenario: '*', checks: [{reply_matches: ok}]}")
    tk.write("traces/x/w.0.0.trace", forged(bytes(20 << 20)))
    assert tk.grade().exit_status == 3


def test_a_writer_pads_what_compresses_too_well(tmp_path):
    pairs = [(bytes(3 << 20), b"x" * (2 << 20)), (b"y" * (2 << 20), b"{}")]
    write(tmp_path, pairs)
    [lane], faults = read(tmp_path)
    assert pairs_of(lane) == pairs and not faults


def test_a_large_segment_number_makes_no_more_homes():
    found = homes([StoreFile("x/w.999999.0.trace", 10, "")])
    assert [home.name for home in found] == ["x/w.0-999998", "x/w.999999"]


def test_runs_are_found_behind_several_missing_segments(tmp_path, monkeypatch):
    monkeypatch.setattr(writer_module, "ROLL_BYTES", 1)
    with live_writer(tmp_path) as writer:
        lanes = [writer.open_lane(Opening(name, "s")) for name in "abc"]
        for lane in lanes:
            add(writer, lane, b"", response=lane.opening.id.encode())
        for lane in lanes:
            writer.close_lane(lane)
    for path in sorted(tmp_path.rglob("*.trace"))[:2]:
        path.unlink()
    assert [(lane.opening.id, bool(lane.problem)) for lane in read(tmp_path)[0]] == [
        ("a", True),
        ("b", True),
        ("c", False),
    ]


def test_files_that_reach_back_too_often_are_refused_and_never_written(tmp_path, monkeypatch):
    monkeypatch.setattr("tracekit.store.homes.MAX_REACH", 10)
    monkeypatch.setattr(writer_module, "MAX_REACH", 10)
    monkeypatch.setattr(writer_module, "ROLL_BYTES", 1)
    with pytest.raises(TracekitError, match="begin a new recording"):
        write(tmp_path, [(b"", b"%d" % number) for number in range(10)])
    assert not read(tmp_path)[1]
    last = max(tmp_path.rglob("*.trace"))
    last.with_name(last.name.replace(".4.0.", ".5.0.")).write_bytes(last.read_bytes())
    lanes, [fault] = read(tmp_path)
    assert not lanes and fault.is_damage and "limit" in fault.problem


def test_links_that_go_in_circles_end(tmp_path):
    (tmp_path / "w.0.0.trace").touch()
    for name in "ab":
        (tmp_path / name).symlink_to(".")
    assert len(Store(tmp_path).files()) == 2
