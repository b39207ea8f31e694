"""Exploring a store from Python: `sql`, `run`, and verdicts beside facts."""

import gc
import pickle
import shutil

import pytest

import tracekit
from tests.support.chat import run, said, used, user

GRADER = "{scenario: '*', category: greetings, checks: [reply_mentions_all: [%s], calls_tool: wave]}"


@pytest.fixture
def stored(tk):
    tk.grader(GRADER % "hello")
    return tk.add(
        run(user("Hi"), used("wave"), said("Hello."), scenario="good", facts={"reward": 1}),
        run(user("Hi"), used("wave"), said("Go away."), scenario="it's bad", facts={"reward": 0}),
    )


def test_a_relation_can_be_built_on_after_all_else_is_gone(stored):
    failures = tracekit.sql("from runs").filter("verdict = 'fail'")
    gc.collect()
    assert failures.select("scenario, facts->>'reward', score").fetchall() == [("it's bad", "0", 0.5)]


def test_a_relation_holds_files_in_the_cache_only_while_it_lasts(tk, stored):
    def leases():
        gc.collect()
        return len(list(tk.path.glob("traces/.cache/leases/*")))

    before = leases()
    relation = tracekit.sql("from tool_calls")
    assert leases() == before + 1
    del relation
    assert leases() == before


def test_sql_takes_filters_and_parameters_and_sees_each_edit(tk, stored):
    query = "select verdict from runs where scenario = ?"
    assert tracekit.sql(query, params=["it's bad"]).fetchall() == [("fail",)]
    assert tracekit.sql("select count(*) from verdicts", verdict="pass").fetchall() == [(2,)]
    tk.grader(GRADER % "away")
    assert tracekit.sql(query, params=["it's bad"]).fetchall() == [("pass",)]


def test_one_object_has_a_runs_transcript_facts_and_verdicts(stored):
    for found in (tracekit.run(stored[1].short_id), next(tracekit.runs(verdict="fail"))):
        assert isinstance(found, tracekit.Transcript) and "it's bad #1" in repr(found)
        assert (found.reply, found.turn(1).calls[0].name) == ("Go away.", "wave")
        assert (found.facts, found.verdict, found.score, found.category) == ({"reward": 0}, "fail", 0.5, "greetings")
        assert list(found.causes) == ["reply_mentions_all"] and found.failure_mode == "wrong answer"
        [cited] = found.checks["reply_mentions_all"].evidence
        assert found.messages[cited].text == "Go away."
    graded = [(one.facts["reward"], one.verdict, one.score) for one in tracekit.grade().runs]
    assert graded == [(1, "pass", 1), (0, "fail", 0.5)]


def test_a_runs_facts_outlast_its_store(tk):
    tk.add(run(user("go"), said("Done."), facts={"reward": 1}))
    [transcript] = tracekit.runs()
    shutil.rmtree(tk.path / "traces")
    assert transcript.facts["reward"] == 1


def test_changing_a_transcript_changes_no_verdict(stored):
    found = tracekit.run(stored[0].id)
    found.rounds.clear()
    assert found.verdict == "pass"


def test_a_transcript_and_its_grades_can_be_pickled(stored):
    transcript, grades = pickle.loads(pickle.dumps((tracekit.run(stored[0].id), tracekit.grade())))
    assert (transcript.messages[-1].text, grades.runs[0].facts) == ("Hello.", {"reward": 1})


def test_a_turn_can_be_pickled(stored):
    turn = pickle.loads(pickle.dumps(tracekit.run(stored[0].id).turn(1)))
    assert (turn.reply, turn.messages[0].text) == ("Hello.", "Hi")


def test_a_run_keeps_its_own_project_when_the_working_folder_changes(tk, stored, monkeypatch):
    found = tracekit.run(stored[1].id)
    listed = tracekit.runs()
    tk.write("other/graders/lenient.yaml", "{scenario: '*', checks: [replies: true]}")
    monkeypatch.chdir("other")
    assert [one.verdict for one in (found, *listed)] == ["fail", "pass", "fail"]


def test_a_mistake_in_a_grader_stops_only_the_verdicts(tk, stored):
    tk.grader("{scenario: '*', checks: [calls_tol: wave]}")
    found = tracekit.run(stored[0].id)
    assert found.reply == "Hello."
    with pytest.raises(tracekit.TracekitError, match="did you mean 'calls_tool'"):
        print(found.verdict)


@pytest.mark.parametrize(
    ("function", "argument", "problem"),
    [
        ("sql", "from run", "The views are runs"),
        ("sql", "select scenaro from runs", "scenaro"),
        ("sql", "", "gives no rows"),
        ("run", "zzz", "no run's id begins with 'zzz'"),
        ("run", ("3fa8",), "a run's id is text"),
    ],
)
def test_a_mistake_names_its_cause(stored, function, argument, problem):
    with pytest.raises(tracekit.TracekitError, match=problem):
        getattr(tracekit, function)(argument)


def test_a_list_for_a_filter_is_refused_with_the_way_to_choose_several(stored):
    with pytest.raises(tracekit.TracekitError, match="`scenario` takes one text"):
        tracekit.runs(scenario=["a", "b"])
