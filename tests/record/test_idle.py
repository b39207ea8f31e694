"""`--idle` closes each unlabelled conversation by itself, however busy the recorder is."""

import httpx

from tests.support.chat import said, user
from tests.support.traffic import chat
from tests.support.workspace import wait_until
from tracekit.store.records import Header, Opening
from tracekit.store.writer import Writer
from tracekit.upkeep.copying import copy_runs

START = 1.7e9
UNDER_WAY = None


def call(second, *texts):
    """A call at this second, in which the user has said these things in turn, and the model repeated each."""
    history = [message for text in texts for message in (user(text), said(text))]
    return chat(history[:-1], history[-1], started_at=START + second)


def killed_after(tk, *exchanges):
    """Store what a recorder with `--idle 10` leaves when it is killed. Returns each run's calls and completeness."""
    project = tk.project
    writer = Writer(project.store, Header("r", START, "0"), project.secrets())
    lane = writer.open_lane(Opening("0" * 16, started_at=START, idle_seconds=10))
    for exchange in exchanges:
        number = lane.next_number()
        if exchange is not UNDER_WAY:
            exchange.number = number
            writer.add_exchange(lane, exchange)
    writer.discard()
    return [(run.model_calls, run.complete) for run in tk.project.catalog.runs]


def test_a_quiet_conversation_is_closed_and_a_live_one_is_whole_and_open(tk):
    traffic = [call(0, "quiet"), call(1, "a"), call(8, "a", "b"), call(15, "a", "b", "c"), call(16, "new")]
    assert killed_after(tk, *traffic) == [(1, True), (3, False), (1, False)]
    copy_runs(tk.project, tk.project.catalog.runs, tk.path / "copy")
    assert [run.complete for run in tk.project.with_store("copy").catalog.runs] == [True, False, False]


def test_a_conversation_that_goes_on_after_its_quiet_time_is_open_again(tk):
    assert killed_after(tk, call(0, "a"), call(20, "other"), call(25, "a", "b")) == [(2, False), (1, False)]


def test_an_exchange_that_is_still_under_way_may_belong_to_any_run_that_was_open(tk):
    traffic = [call(0, "early"), call(20, "asked"), UNDER_WAY, call(60, "late")]
    assert killed_after(tk, *traffic) == [(1, True), (1, False), (1, False)]


def test_a_standing_recorder_closes_quiet_runs_under_steady_traffic(tk, upstream):
    with tk.standing("--idle", 0.5) as proxy:

        def has_closed_only_some():
            request = {"model": "gpt-4o", "messages": [user(str(len(upstream.received)))]}
            httpx.post(f"{proxy.url}/openai/v1/chat/completions", json=request)
            return {run.complete for run in tk.project.catalog.runs} == {True, False}

        wait_until(has_closed_only_some)
