"""The public Python API and the pytest plugin."""

import asyncio
import os
import socket
import subprocess
import sys

import openai
import pytest

import tracekit
from tests.support.chat import user
from tests.support.upstream import Says


def test_a_block_records_takes_facts_and_is_graded(tk, upstream):
    async def agent():
        with tracekit.recording("greet") as session:
            await openai.AsyncOpenAI().chat.completions.create(model="m", messages=[user("hi")])
            session.add_facts({"a.b": 1}, reward=0)
        return session

    tk.grader("{scenario: greet, checks: [reply_matches: hello, fact: {reward: 1}]}")
    before = dict(os.environ)
    [graded] = asyncio.run(agent()).grade()
    assert os.environ == before
    assert (graded.verdict, [one.verdict for one in graded.checks.values()]) == ("fail", ["pass", "fail"])
    assert [(one.reply, one.facts) for one in tracekit.runs(verdict="fail")] == [("Hello.", {"a.b": 1, "reward": 0})]
    tk.grader("{scenario: greet, checks: [reply_matches: hello]}")
    grades = tracekit.grade()
    assert (grades.exit_status, [(one.before, one.verdict) for one in grades.flips]) == (0, [("fail", "pass")])


def test_a_block_may_change_the_working_folder(tk, upstream, monkeypatch):
    tk.grader("{scenario: s, checks: [reply_matches: goodbye]}")
    (tk.path / "work").mkdir()
    for block in (tracekit.recording, tracekit.replaying):
        monkeypatch.chdir(tk.path)
        with block("s") as session:
            monkeypatch.chdir("work")
            openai.OpenAI().chat.completions.create(model="m", messages=[user("hi")])
        assert [graded.verdict for graded in session.grade()] == ["fail"]
    assert not os.listdir(tk.path / "work")


def test_an_exception_leaves_the_run_incomplete(tk, upstream):
    with pytest.raises(KeyError), tracekit.recording("s") as session:
        openai.OpenAI().chat.completions.create(model="m", messages=[user("hi")])
        raise KeyError
    assert session.runs[0].run.incomplete == "its block raised KeyError"


CLIENT = """
import asyncio, os, httpx, pytest
def make():
    client = httpx.Client(base_url=os.environ["OPENAI_BASE_URL"])
    body = lambda text: {"model": "m", "messages": [{"role": "user", "content": text}]}
    return lambda text: client.post("chat/completions", json=body(text)).text
"""
MARKED = """
@pytest.fixture(scope="session")
def ask():
    return make()

@pytest.mark.tracekit("greet")
def test_greet(ask, tracekit_facts, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    ask(os.environ.get("GREETING", "hi"))
    tracekit_facts(reward=int(os.environ.get("REWARD", 1)))

@pytest.mark.tracekit
@pytest.mark.asyncio
@pytest.mark.parametrize("word", ["a", "b"])
async def test_async(ask, word):
    assert f"heard {word}" in ask(word)

def test_unmarked():
    assert "TRACEKIT_URL" not in os.environ
"""
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-p", "no:hypothesispytest"]


def run_pytest(*arguments, **variables):
    return subprocess.run([*PYTEST, *arguments], env=os.environ | variables, capture_output=True, text=True).stdout


@pytest.fixture
def hearing(upstream):
    upstream.model = lambda request: Says("heard " + request["messages"][0]["content"])
    return upstream


def test_marked_tests_are_recorded_on_request_and_replayed_by_default(tk, hearing):
    tk.write("test_agent.py", CLIENT + MARKED)
    tk.grader("{scenario: greet, checks: [reply_matches: heard, fact: {reward: 1}]}")
    assert "greet has not been recorded" in run_pytest() and not hearing.received
    assert "4 passed" in run_pytest("--tracekit=record", "-n2")
    assert tk.rows("select count(distinct recording), list(scenario order by scenario) from runs") == [
        (1, ["greet", "test_agent.py::test_async[a]", "test_agent.py::test_async[b]"])
    ]
    failed = run_pytest(REWARD="0")
    assert (
        "1 failed, 3 passed" in failed
        and "fact (graders/main.yaml:1): fail: the fact reward is 0, expected 1" in failed
    )
    assert "no stored response" in run_pytest("-k", "greet", GREETING="hello") and len(hearing.received) == 3
    assert "4 passed" in run_pytest("--tracekit=record-misses", GREETING="hello")
    assert (len(hearing.received), len(tk.transcripts())) == (4, 4)


def test_a_failed_test_shows_the_escape_sequences_of_a_reply_as_text(tk, hearing):
    tk.write("test_agent.py", CLIENT + MARKED)
    tk.grader("{scenario: greet, checks: [reply_matches: goodbye]}")
    output = run_pytest("--tracekit=record", "-k", "greet", GREETING="\x1b[2Jhi")
    assert "1 failed" in output and "[2Jhi" in output and "\x1b" not in output


def test_under_record_each_test_is_a_run_even_with_a_client_made_at_import(tk, hearing):
    tests = "ask = make()\n@pytest.mark.parametrize('n', 'abcd')\ndef test_it(n, tracekit_facts):\n"
    tk.write("test_agent.py", CLIENT + tests + "    assert f'heard {n}' in ask(n)\n    tracekit_facts(n=n)")
    tk("record", "--", *PYTEST, "-n2", status=0)
    assert tk.rows("select scenario, reply, facts->>'n' from runs where complete order by 1") == [
        (f"test_agent.py::test_it[{n}]", f"heard {n}", n) for n in "abcd"
    ]
    assert "Replayed 4 exchanges" in tk("replay", "--", *PYTEST, status=0).stderr and len(hearing.received) == 4


def test_tests_that_a_recorded_agent_runs_in_a_sandbox_pass_without_the_proxy(tk):
    tk.write("test_plain.py", "def test_it():\n    pass")
    with socket.socket() as unreachable:
        unreachable.bind(("127.0.0.1", 0))  # and doesn't listen, so it refuses connections
        assert "1 passed" in run_pytest(TRACEKIT_URL=f"http://127.0.0.1:{unreachable.getsockname()[1]}/token")


def test_the_plugin_loads_nothing_else_where_it_is_unused(tk):
    ours = "sorted(name for name in sys.modules if name.startswith(('tracekit', 'msgspec')))"
    tk.write(
        "test_plain.py", f"import sys\ndef test_it():\n    assert {ours} == ['tracekit', 'tracekit.pytest_plugin']"
    )
    assert "1 passed" in run_pytest()
