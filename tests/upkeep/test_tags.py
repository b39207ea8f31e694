"""Tags are a filter and a column, and last through whatever is done to a store."""

import pytest

from tests.support.chat import run, said, user
from tests.upkeep.test_merges import merge
from tracekit.core.errors import TracekitError
from tracekit.project.selection import Selection
from tracekit.store.layout import Store
from tracekit.store.tags import read_tags
from tracekit.upkeep.copying import copy_runs
from tracekit.upkeep.pruning import prune
from tracekit.upkeep.scrubbing import scrub
from tracekit.upkeep.tagging import tag_runs, untag_runs


@pytest.fixture
def runs(tk):
    tk.grader("{scenario: refund, pass_if: 2/3, checks: [{reply_matches: done, name: confirms}]}")
    return tk.add(*[run(user("Refund"), said(reply), scenario="refund") for reply in ("done", "all done", "no")])


def test_the_command_tags_what_a_filter_chooses_and_that_is_a_filter_and_a_column(tk, runs):
    assert "say which runs" in tk("tag", "flaky", status=2).stderr
    tk("tag", "fixture-bug", "--check", "confirms", "--note", "it's gone", status=0)
    [listed] = tk.json("list", "--tag", "fixture-bug")
    assert (listed["id"], listed["tags"]) == (runs[2].id, [{"name": "fixture-bug", "note": "it's gone"}])
    rows = tk.rows("select tags, tag_notes from runs order by trial")
    assert rows == [([], {}), ([], {}), (["fixture-bug"], {"fixture-bug": "it's gone"})]
    assert tk.project.select(Selection(where="'fixture-bug' in tags")) == [runs[2]]
    assert "did you mean 'fixture-bug'" in tk.grade(tag="fixture-bog").why_empty
    assert "from 1 run" in tk("tag", "fixture-bug", "--remove", status=0).stderr
    assert read_tags(tk.project.store) == {}


def test_the_filter_hides_no_trial_from_a_gate(tk, runs):
    tag_runs(tk.project, runs[2:], "flaky")
    assert [gate.reason for gate in tk.grade(tag="flaky").gates] == ["2 of 3 trials passed"]


def test_the_tags_of_two_branches_merge_although_one_pruned(tk, runs):
    tag_runs(tk.project, runs[:2], "old", "first")
    ours = [lambda: tag_runs(tk.project, runs[:1], "ours"), lambda: untag_runs(tk.project, runs[1:], "old")]
    theirs = [lambda: tag_runs(tk.project, runs[:1], "old"), lambda: prune(tk.project, runs[2:])]
    merge(tk, ours, theirs)
    assert read_tags(tk.project.store) == {runs[0].id: {"old": "first", "ours": ""}}


def test_a_copy_has_the_tags_of_its_own_runs(tk, runs):
    tag_runs(tk.project, runs, "flaky", "why")
    copy_runs(tk.project, runs[:1], tk.path / "other")
    assert read_tags(Store(tk.path / "other")) == {runs[0].id: {"flaky": "why"}}


def test_a_note_loses_its_secrets(tk, runs):
    tag_runs(tk.project, runs[:1], "leak", "has sk-ant-api03-" + "a1B2" * 24 + " and hunter2hunter2")
    scrub(tk.project, ["hunter2hunter2"])
    note = read_tags(tk.project.store)[runs[0].id]["leak"]
    assert note.startswith("has ") and "a1B2" not in note and "hunter2" not in note


def test_a_bad_name_or_line_is_refused_with_its_cause(tk, runs):
    with pytest.raises(TracekitError, match="'two words' is not a valid tag"):
        tag_runs(tk.project, runs, "two words")
    tk.write("traces/_tags/edited.jsonl", b'\xef\xbb\xbf{"run": "a", "tag": "b"}\r\n\r\n{"run": "a"}\r\n')
    with pytest.raises(TracekitError, match=r"edited.jsonl:3: .*missing required field `tag`"):
        read_tags(tk.project.store)
