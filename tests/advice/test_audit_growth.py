"""The work of `audit` grows with the store and the graders, and no faster."""

from tests.support.chat import run, said, used, user
from tracekit.advice import controls
from tracekit.advice.audit import audit
from tracekit.grading.graders import Graders
from tracekit.index import shards


def counting(monkeypatch, owner, name):
    calls = []
    original = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: calls.append(name) or original(*arguments))
    return calls


def test_graders_that_never_apply_do_not_each_search_every_scenario(tk, monkeypatch):
    names = [f"s{number}" for number in range(40)]
    tk.add(*(run(user("Hi"), said("Hello"), scenario=name) for name in names))
    tk.grader("".join(f"- {{scenario: {name}, when: [calls_tool: pay], checks: [replies: true]}}\n" for name in names))
    grading = tk.grade()
    look_ups = counting(monkeypatch, Graders, "matching")
    assert [finding.kind for finding in audit(grading).findings] == ["never-applies"] * len(names)
    assert len(look_ups) < 10 * len(names)


def test_no_more_replies_are_borrowed_once_a_check_on_calls_has_failed(tk, monkeypatch):
    tk.add(*(run(user("Hi"), used("look"), said(f"Answer {number}"), scenario=f"s{number}") for number in range(8)))
    tk.grader("{scenario: s*, checks: [reply_matches: Answer, calls_tool: pay]}")
    grading = tk.grade()
    borrowed = counting(monkeypatch, controls, "replying")
    assert audit(grading).findings == []
    assert len(borrowed) == 8


def test_a_shard_is_not_read_again_for_each_grader(tk, monkeypatch):
    monkeypatch.setattr(shards, "_SHARD_BYTES", 1)
    names = [f"s{number}" for number in range(20)]
    for number, recording in enumerate("abc"):
        tk.add(*(run(user("Hi"), said("Hello"), scenario=name) for name in names[number::3]), name=recording)
    tk.grader("".join(f"- {{scenario: {name}, checks: [reply_matches: Hello]}}\n" for name in names))
    grading = tk.grade()
    assert len(grading.catalog.shards) == 3
    readers = counting(monkeypatch, shards.ShardReader, "__init__")
    assert [check.can_fail for check in audit(grading).checks] == [True] * len(names)
    assert len(readers) < len(names)
