"""A full disk, an emptied file, a clock that steps back and a kill lose nothing unnoticed, and reorder nothing."""

import errno
import json
import shutil
import time
from pathlib import Path

import pytest

from tests.store.test_files import add, live_writer, read
from tests.support.chat import run, said
from tracekit.core.exchange import Exchange
from tracekit.importing.files import import_files
from tracekit.store import writer as writer_module
from tracekit.store.bucket import BucketStore
from tracekit.store.layout import Store
from tracekit.store.records import Opening
from tracekit.store.segment import Segment
from tracekit.upkeep.copying import copy_runs
from tracekit.upkeep.labelling import label_runs


def set_clock_back(monkeypatch, seconds=3600):
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() - seconds)


def test_an_emptied_file_is_damage(tk):
    tk.grader("{scenario: '*', checks: [{reply_matches: ok}]}")
    tk.add(run(said("ok")), name="good")
    tk.add(run(said("no")), name="bad")
    next(tk.path.glob("traces/bad/*.trace")).write_bytes(b"")
    assert tk.grade().exit_status == 3


def test_a_full_disk_leaves_no_file_for_each_request(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with live_writer(tmp_path) as writer:
        lane = writer.open_lane(Opening("a", "s"))
        add(writer, lane, b"first")
        with monkeypatch.context() as patch:
            patch.setattr(Segment, "_write", refuse)
            for _ in range(20):
                with pytest.raises(OSError):
                    add(writer, lane, b"lost")
        writer.close_lane(lane)
    assert sorted(path.name.partition(".")[2] for path in (tmp_path / "r").iterdir()) == ["0.0.trace", "1.0.trace"]
    [lane], faults = read(tmp_path)
    assert lane.problem == "20 of its exchanges could not be stored or read" and not faults


def test_labels_and_imports_keep_their_order_when_the_clock_steps_back(tk, monkeypatch):
    [first] = tk.add(run(said("a")), name="first")
    label_runs(tk.project, [first.id], facts={"reward": 1})
    set_clock_back(monkeypatch)
    label_runs(tk.project, [first.id], facts={"reward": 0})
    tk.add(run(said("b")), name="second")
    first, second = tk.transcripts()
    assert first.facts == {"reward": 0}
    assert second.run.recording == "second" and second.run.time > first.run.time


def test_a_recorder_comes_after_the_last_run_of_the_one_before(tmp_path, monkeypatch):
    last_start = time.time() + 600
    with live_writer(tmp_path) as writer:
        writer.begin(writer.open_lane(Opening("first", "s", started_at=last_start)))
    set_clock_back(monkeypatch)
    with live_writer(tmp_path) as writer:
        writer.begin(writer.open_lane(Opening("second", "s")))
    first, second = read(tmp_path)[0]
    assert (first.opening.id, first.header.not_before) == ("first", 0)
    assert second.header.not_before > last_start


def test_a_recorder_stores_no_negative_time(tmp_path):
    with live_writer(tmp_path) as writer:
        lane = writer.open_lane(Opening("a", "s", started_at=5000.0))
        exchange = Exchange(number=lane.next_number(), started_at=1400.0, provider="", method="", path="", ms=2000)
        writer.add_exchange(lane, exchange)
        writer.close_lane(lane, ended_at=1402.0)
    [lane], _ = read(tmp_path)
    assert (lane.exchanges[0].started_at, lane.closing.ended_at) == (5000, 5002)


def states_during(action, root, monkeypatch):
    """Return copies of a store as a kill would leave it: before and after each rename, and at the end."""
    copies = []
    rename = Path.replace

    def keep_copy():
        copies.append(root.with_name(f"killed{len(copies)}"))
        shutil.copytree(root, copies[-1], ignore=shutil.ignore_patterns(".cache"))

    def watched_rename(path, target):
        is_watched = target.is_relative_to(root) and target.suffix in (".trace", ".manifest")
        if is_watched:
            keep_copy()
        rename(path, target)
        if is_watched:
            keep_copy()

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", watched_rename)
        action()
    return copies


def names(store):
    return [file.path for file in store.files()]


@pytest.mark.parametrize("command", ["import", "label", "copy"])
def test_a_kill_publishes_all_or_nothing(tk, monkeypatch, command):
    earlier = [tk.add(run(said(name)), name=name)[0] for name in "abc"]
    monkeypatch.setattr(writer_module, "ROLL_BYTES", 1)
    monkeypatch.setattr("tracekit.importing.batches.usable_cores", lambda: 1)
    # One of the import's runs is a repeat, so it writes an amendment as well as segments.
    path = tk.write("more.jsonl", "\n".join(json.dumps(run(said(text))) for text in "axy"))
    root = tk.path / ("other" if command == "copy" else "traces")
    actions = {
        "import": lambda: import_files(tk.project, [path], name="more"),
        "label": lambda: label_runs(tk.project, [one.id for one in earlier], scenario="t"),
        "copy": lambda: copy_runs(tk.project, earlier, root),
    }
    before = names(Store(root))
    copies = states_during(actions[command], root, monkeypatch)
    after = names(Store(root))
    assert len(after) == len(before) + 3 and not (root / "_publishing").exists()
    for open_store in (Store, lambda copy: BucketStore(f"file://{copy}")):
        assert [names(open_store(copy)) for copy in copies] == [before] * (len(copies) - 1) + [after]


def test_an_import_after_a_killed_one_numbers_its_trials_from_the_start(tk, monkeypatch):
    monkeypatch.setattr(writer_module, "ROLL_BYTES", 1)
    monkeypatch.setattr("tracekit.importing.batches.usable_cores", lambda: 1)
    runs = [run(said(text)) for text in "abc"]
    root = tk.path / "traces"
    copies = states_during(lambda: tk.add(*runs, name="r"), root, monkeypatch)
    shutil.rmtree(root)
    copies[-2].rename(root)
    assert [one.trial for one in tk.add(*runs, name="r")] == [1, 2, 3]
    assert len(list(root.rglob("[0-9]*.trace"))) == 3 and not (root / "_publishing").exists()
