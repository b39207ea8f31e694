"""What is stored later counts as later, and ages by its own time, whatever the clocks of the store's writers did."""

import time

from tests.support.chat import said, user
from tests.support.traffic import chat
from tracekit.checks.answers import Answer, AnswerFile, kept_judgements, name_judge
from tracekit.project.current import newest
from tracekit.store.records import Header, Opening
from tracekit.store.writer import Writer
from tracekit.upkeep.copying import copy_runs
from tracekit.upkeep.pruning import plan_pruning

DAY = 86400


def record(tk, monkeypatch, name, *, days_ahead):
    now = time.time() + days_ahead * DAY
    project = tk.project
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: now)
        with Writer(project.store, Header(name, now, "0"), project.secrets()) as writer:
            lane = writer.open_lane(Opening(name * 16, "s", 1, now))
            writer.add_exchange(lane, chat([user("Hi")], said("Hello"), number=lane.next_number(), started_at=now))
            writer.close_lane(lane, ended_at=now + 1)


def test_a_recording_after_a_step_back_supersedes_those_before(tk, monkeypatch):
    for name, days_ahead in (("a", 0), ("b", -1), ("c", -2)):
        record(tk, monkeypatch, name, days_ahead=days_ahead)
        assert [run.recording for run in newest(tk.project.catalog.runs)] == [name]
    copy_runs(tk.project, tk.project.catalog.runs, tk.path / "other")
    assert [run.recording for run in newest(tk.project.with_store(str(tk.path / "other")).catalog.runs)] == ["c"]


def test_a_clock_that_was_far_ahead_keeps_no_later_run_from_ageing(tk, monkeypatch):
    record(tk, monkeypatch, "a", days_ahead=10_000)
    record(tk, monkeypatch, "b", days_ahead=-40)
    assert [run.recording for run in plan_pruning(tk.project, older_than=30 * DAY).to_delete] == ["b"]


def test_a_judge_that_is_asked_after_a_step_back_is_the_last_named(tk, monkeypatch):
    project = tk.project
    now = time.time()
    for judge, moment in (("first", now), ("second", now - DAY)):
        monkeypatch.setattr(time, "time", lambda moment=moment: moment)
        AnswerFile(project.store, project.secrets()).keep(Answer("q", judge, moment, "pass"))
        name_judge(project.store, judge)
    assert kept_judgements(project.store).answers["q"].model == "second"
