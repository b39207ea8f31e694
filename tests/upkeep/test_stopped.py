"""A prune or a scrub that is killed at any moment alters no run, and loses none of the judge's answers."""

import errno
import os
import shutil
from contextlib import contextmanager

from tests.store.test_files import live_writer
from tests.support.chat import run, said, user
from tests.support.traffic import chat
from tests.support.workspace import Workspace
from tracekit.index.decoding import run_digest
from tracekit.store import publishing
from tracekit.store import writer as writer_module
from tracekit.store.records import Opening
from tracekit.upkeep.labelling import label_runs
from tracekit.upkeep.pruning import prune
from tracekit.upkeep.scrubbing import scrub

SECRET = "made-up-passphrase"


def record_across_segments(tk, monkeypatch):
    """Record two runs that share their files, and give the runs."""
    with monkeypatch.context() as patch, live_writer(tk.path / "traces") as writer:
        patch.setattr("tracekit.store.segment._MIN_LARGEST_REQUESTS", 0)
        patch.setattr(writer_module, "ROLL_BYTES", 1000)
        lanes = [writer.open_lane(Opening(letter * 16, "s", 1, 1.7e9)) for letter in "ab"]
        for number, lane in enumerate(lanes * 3):
            writer.add_exchange(lane, chat([user(f"{SECRET} {number}")], said("Yes."), number=lane.next_number()))
        for lane in lanes:
            writer.close_lane(lane)
    assert len(tk.project.store.files()) > 1
    return tk.project.catalog.runs


@contextmanager
def killed_copies(tk, monkeypatch, step):
    """Gather workspaces that are as a kill would leave this one, after each call of `step` on a trace file."""
    copies = []
    original = getattr(os, step)

    def watched(*paths, **options):
        original(*paths, **options)
        if str(paths[-1]).endswith(".trace"):
            copies.append(Workspace(tk.path / f"killed{len(copies)}"))
            shutil.copytree(tk.path / "traces", copies[-1].path / "traces", ignore=shutil.ignore_patterns(".cache"))

    with monkeypatch.context() as patch:
        patch.setattr(os, step, watched)
        yield copies
    assert len(copies) > 1


def test_a_killed_prune_leaves_no_part_of_a_run(tk, monkeypatch):
    pruned, kept = record_across_segments(tk, monkeypatch)
    label_runs(tk.project, [pruned.id], facts={"reward": 0})
    with killed_copies(tk, monkeypatch, "unlink") as copies:
        prune(tk.project, [pruned])
    assert [copy.project.catalog.runs for copy in copies] == [[kept]] * len(copies)
    prune(copies[0].project, [kept])
    assert not list(copies[0].path.glob("traces/[!.]*"))


def test_a_prune_works_on_a_full_disk(tk, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    [stored] = tk.add(run(said("a")))
    label_runs(tk.project, [stored.id], facts={"reward": 0})
    monkeypatch.setattr(publishing, "write_whole", full)
    assert prune(tk.project, [stored]).deleted == 1 and not tk.project.store.files()


def test_a_killed_scrub_leaves_the_answers_where_they_are_found(tk, monkeypatch):
    def digests(workspace):
        return [run_digest(workspace.project.store, transcript) for transcript in workspace.transcripts()]

    record_across_segments(tk, monkeypatch)
    tk.write("traces/_judge/answers.jsonl", "")
    before = digests(tk)
    with killed_copies(tk, monkeypatch, "replace") as copies:
        scrub(tk.project, [SECRET])
    for copy in copies:
        scrub(copy.project, [SECRET])
        assert digests(copy) == before and SECRET.encode() not in copy.stored_bytes()
