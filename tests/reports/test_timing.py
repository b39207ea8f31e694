"""Tests of `timing`."""

import json

import pytest

from tests.support import chat, traffic
from tracekit.core.errors import TracekitError
from tracekit.core.exchange import Exchange
from tracekit.index import shards
from tracekit.reports.timing.figures import make_timing
from tracekit.reports.timing.periods import periods, tool_waits

BUDGET = "{scenario: s, checks: [max_seconds: 180]}"
START = 1.7e9


def lasting(*seconds, **fields):
    return [chat.run(chat.said("Done"), duration_s=duration, **fields) for duration in seconds]


def streamed(messages, answer, at, first_token, seconds):
    delta = answer | {"tool_calls": [call | {"index": 0} for call in answer.get("tool_calls", [])]}
    body = f"data: {json.dumps({'choices': [{'delta': delta, 'finish_reason': 'stop'}]})}\n\ndata: [DONE]\n\n".encode()
    return traffic.exchange(
        "/v1/chat/completions",
        {"model": "m", "stream": True, "messages": messages},
        body,
        response_headers=[("content-type", "text/event-stream")],
        started_at=START + at,
        chunks=[(first_token * 1000, len(body))],
        ms=seconds * 1000,
    )


def record_two_turns(tk):
    first = [chat.user("Review it"), *chat.used("read"), chat.said("Shall I fix it?")]
    both = [*first, chat.user("Yes"), *chat.used("write"), chat.said("Fixed")]
    times = {1: (0, 1, 4), 3: (6, 2, 5), 5: (20, 3, 10), 7: (37, 1, 3)}
    [transcript] = traffic.store_traffic(tk, *(streamed(both[:at], both[at], *time) for at, time in times.items()))
    return transcript.run


def test_a_shard_is_not_read_again_for_each_scenario(tk, monkeypatch):
    monkeypatch.setattr(shards, "_SHARD_BYTES", 1)
    names = [f"s{number}" for number in range(20)]
    for trial, recording in enumerate("abc", 1):
        tk.add(*(run for name in names for run in lasting(trial, scenario=name, trial=trial)), name=recording)
    tk.grader("{scenario: s*, checks: [max_seconds: 180]}")
    readers = []
    open_shard = shards.ShardReader.__init__
    monkeypatch.setattr(shards.ShardReader, "__init__", lambda *arguments: readers.append(open_shard(*arguments)))
    timing = make_timing(tk.project, every_run=True)
    assert [scenario.headroom.tightest.seconds for scenario in timing.scenarios] == [3] * len(names)
    assert 3 <= len(readers) < len(names)


def test_the_slowest_of_three_runs_is_over_its_budget(tk):
    tk.add(*lasting(142, 91, 159))
    tk.grader(BUDGET)
    [scenario] = tk.json("timing", status=1)["scenarios"]
    assert scenario.items() >= {"budget_s": 180, "slowest_s": 159, "status": "over", "wall_s": None}.items()
    assert scenario["used"] == pytest.approx(159 / 180)
    assert "159.0s    180s   88%  over" in tk("timing").stdout


@pytest.mark.parametrize(
    ("seconds", "status", "exit_status"),
    [
        ((134.9, 1, 1), "ok", 0),
        ((135, 1, 1), "warn", 0),
        ((153, 1, 1), "warn", 0),
        ((153.1, 1, 1), "over", 1),
        ((400, 400), "warn", 0),
        ((400, 400, None), "warn", 3),
        ((None,), None, 3),
    ],
)
def test_the_share_of_its_budget_that_a_run_used_decides_the_status(tk, seconds, status, exit_status):
    tk.add(*lasting(*seconds))
    tk.grader(BUDGET)
    timing = make_timing(tk.project)
    assert (timing.scenarios[0].headroom.status, timing.exit_status) == (status, exit_status)


@pytest.mark.parametrize(
    ("keys", "budget", "exit_status"),
    [
        ("checks: [max_seconds: 500, all: [max_seconds: {$fact: limit}]]", 100, 1),
        ("checks: [any: [max_seconds: 1, replies: true]]", None, 0),
        ("when: [fact: {limit: 1}], checks: [max_seconds: 1]", None, 0),
        ("known_gap: slow, checks: [max_seconds: 50]", 50, 0),
        ("checks: [max_seconds: 0]", 0, 1),
    ],
)
def test_the_budget_is_the_tightest_that_a_run_has_to_keep(tk, keys, budget, exit_status):
    tk.add(*lasting(90, 90, 90, facts={"limit": 100}))
    tk.grader(f"{{scenario: s, {keys}}}")
    timing = make_timing(tk.project)
    assert (timing.scenarios[0].headroom.tightest.budget, timing.exit_status) == (budget, exit_status)


def test_a_budget_for_each_turn_is_held_against_the_slowest_turn(tk):
    record_two_turns(tk)
    tk.grader("{scenario: s, checks: [{max_seconds: 25, each: turn}]}")
    use = make_timing(tk.project).scenarios[0].headroom.tightest
    assert (use.scope, use.seconds, use.share) == ("turn 2", 20, 0.8)


def test_a_runs_time_is_split_by_turn_and_by_the_graders_phases(tk):
    run = record_two_turns(tk)
    tk.grader("{scenario: s, phases: {skipped: plan, fix: write}}")
    keys = ("name", "seconds", "model_s", "first_token_s", "generating_s", "tool_s", "idle_s")
    by_turn = [tuple(map(row.get, keys)) for row in tk.json("timing", run.id[:8], "--by", "turn", status=0)["phases"]]
    assert by_turn == [("turn 1", 11, 9, 3, 6, 2, 0), ("turn 2", 29, 13, 4, 9, 7, 9)]
    [(_, phases)] = make_timing(tk.project).phases
    assert {name: spent.seconds for name, spent in phases.items()} == {"(start)": 11, "fix": 26, "(final reply)": 3}
    assert "to first token" in tk("timing").stdout


def test_sub_agents_side_by_side_are_counted_once(tk):
    asked = [chat.user("Look into both")]
    tools = [chat.offered("delegate")]

    def call(messages, answer, at, seconds, **fields):
        return traffic.chat(messages, answer, started_at=START + at, ms=seconds * 1000, **fields)

    traffic.store_traffic(
        tk,
        call(asked, chat.asks(("delegate", {})), 0, 2, tools=tools),
        call([chat.system("One"), chat.user("a")], chat.said("A"), 3, 10),
        call([chat.system("Two"), chat.user("b")], chat.said("B"), 4, 11),
        call([*asked, *chat.used("delegate")], chat.said("Both"), 16, 1, tools=tools),
    )
    [(run, phases)] = make_timing(tk.project).phases
    assert vars(phases["turn 1"]) == {"model": 15, "first_token": None, "generating": None, "tool": 2, "idle": 0}
    assert run.seconds == 17
    drawn = [(period.activity, period.end - period.start, period.counted) for period in periods(tk.transcripts()[0])]
    assert [row for row in drawn if row[0] == "model"][1:3] == [("model", 10, 10), ("model", 11, 2)]
    assert sum(counted for _, _, counted in drawn) == 17


def test_tool_time_goes_to_the_round_that_made_the_call_while_a_sub_agent_works_too(tk):
    def call(messages, answer, at):
        return traffic.chat(messages, answer, [chat.offered("work")], started_at=START + at, ms=1000)

    main = [chat.system("You lead."), chat.user("Test it")]
    helper = [chat.system("Help."), chat.user("Read the docs")]
    [transcript] = traffic.store_traffic(
        tk,
        call(main, chat.asks(("work", {})), at=0),
        call(helper, chat.asks(("work", {})), at=1),
        call([*main, *chat.used("work")], chat.said("Tested"), at=10),
        call([*helper, *chat.used("work")], chat.said("Read"), at=12),
    )
    run_periods = periods(transcript)
    assert [(period.step.seq, period.counted) for period in run_periods if period.activity == "tools"] == [
        (1, 8),
        (2, 1),
    ]
    waits = tool_waits(transcript, run_periods)
    assert {seq: (wait.start, wait.end) for seq, wait in waits.items()} == {1: (1, 10), 2: (2, 12)}


def test_wall_time_is_kept_apart_and_the_critical_path_is_the_chain_that_set_it(tk):
    for name, at, seconds in (("long", 0, 30), ("short", 0, 10), ("next", 10, 15), ("last", 30, 20)):
        exchange = traffic.chat([chat.user("Go")], chat.said("Done"), started_at=START + at, ms=seconds * 1000)
        traffic.store_traffic(tk, exchange, scenario=name)
    [recording] = make_timing(tk.project).recordings
    assert (recording.wall_s, recording.summed_s) == (50, 75)
    assert [run.scenario for run in recording.critical_path] == ["long", "last"]


def test_drift_takes_every_trial_and_a_large_move(tk):
    now = {"slower": (20, 22, 25), "one-outlier": (8, 30, 90), "a-little": (12, 12, 13), "quicker": (4, 5, 5)}
    tk.add(*[run for name in now for run in lasting(9, 10, 11, scenario=name)], name="before")
    tk.add(*[run for name, seconds in now.items() for run in lasting(*seconds, scenario=name)], name="now")
    drifted = {scenario.name: scenario.drift for scenario in make_timing(tk.project).scenarios if scenario.drift}
    assert drifted == {"slower": (10, 22), "quicker": (10, 5)}


def test_phases_that_no_grader_defines_are_refused(tk):
    tk.add(*lasting(1))
    with pytest.raises(TracekitError, match="no grader of these runs has `phases`"):
        make_timing(tk.project, by="phase")


def test_an_exchange_that_is_no_model_call_is_on_the_timeline_and_in_no_phase(tk):
    embedding = Exchange(started_at=START, provider="openai", method="POST", path="/v1/embeddings", status=200, ms=500)
    [stored] = traffic.store_traffic(tk, embedding)
    assert [(period.activity, period.end, period.counted) for period in periods(stored)] == [("other", 0.5, 0)]
    assert make_timing(tk.project).phases[0].phases == {}
