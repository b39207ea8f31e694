"""`tracekit record`, with a command and as a standing proxy."""

import asyncio
import json
import os
import resource
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import anthropic
import httpx
import openai
import psutil
import pytest

from tests.support.chat import offered, said, system, user
from tests.support.environment import KEY
from tests.support.upstream import Says
from tests.support.workspace import wait_until

# Quicker to start than an SDK, for the tests that are about the process and not the client.
ASK = """
import json, os, sys, time, urllib.request
def post(url, body):
    return json.load(urllib.request.urlopen(url, json.dumps(body).encode()))
def ask(text, base=os.environ["OPENAI_BASE_URL"]):
    return post(base + "/chat/completions", {"model": "gpt-4o", "messages": [{"role": "user", "content": text}]})
"""


def ask(base, text="hi", **options):
    return httpx.post(f"{base}/chat/completions", json={"model": "gpt-4o", "messages": [user(text)]}, **options)


def weather(request):
    return Says("Sunny.") if len(request["messages"]) > 1 else Says("Checking.", [("weather", {"city": "Oslo"})], "hm")


async def settled(value):
    return await value if hasattr(value, "__await__") else value


async def openai_agent(client, stream):
    messages = [user("Weather?")]
    while True:
        request = {"model": "gpt-4o", "messages": messages}
        if not stream:
            completion = await settled(client.chat.completions.create(**request))
        elif isinstance(client, openai.OpenAI):
            with client.chat.completions.stream(**request) as events:
                completion = events.get_final_completion()
        else:
            async with client.chat.completions.stream(**request) as events:
                completion = await events.get_final_completion()
        message = completion.choices[0].message
        if not message.tool_calls:
            return message.content
        messages += [message, {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "21 C"}]


async def anthropic_agent(client, stream):
    messages = [user("Weather?")]
    while True:
        request = {"model": "claude-opus-4-6", "max_tokens": 99, "messages": messages}
        if not stream:
            message = await settled(client.messages.create(**request))
        elif isinstance(client, anthropic.Anthropic):
            with client.messages.stream(**request) as events:
                message = events.get_final_message()
        else:
            async with client.messages.stream(**request) as events:
                message = await events.get_final_message()
        if message.stop_reason != "tool_use":
            return message.content[-1].text
        answer = {"type": "tool_result", "tool_use_id": message.content[-1].id, "content": "21 C"}
        messages += [said(message.content), user([answer])]


def test_the_official_sdks_are_recorded_sync_and_async_streamed_and_not(tk, upstream, monkeypatch):
    upstream.model = weather
    clients = {
        openai_agent: (openai.OpenAI, openai.AsyncOpenAI),
        anthropic_agent: (anthropic.Anthropic, anthropic.AsyncAnthropic),
    }
    with tk.standing() as proxy:
        for name, value in proxy.variables.items():
            monkeypatch.setenv(name, value)
        for agent, classes in clients.items():
            for client in classes:
                for stream in (False, True):
                    assert asyncio.run(agent(client(), stream)) == "Sunny."
    reads = tk.transcripts()
    assert [[step.stream for step in read.detail.steps] for read in reads] == [[False] * 2, [True] * 2] * 4
    for read in reads:
        assert [(call.name, call.args, call.result) for call in read.calls] == [("weather", {"city": "Oslo"}, "21 C")]
        assert (read.reply, read.run.complete, read.run.input_tokens, read.run.output_tokens) == (
            "Sunny.",
            True,
            200,
            20,
        )
        assert read.run.cost > 0 and "Python" in read.run.client
    assert "Recorded 8 runs" in proxy.stderr and "16 model calls · 1,600 tokens in, 160 out" in proxy.stderr
    assert KEY.encode() not in tk.stored_bytes() and proxy.url[-32:].encode() not in tk.stored_bytes()


def test_each_launch_is_a_trial_and_a_name_continues_its_numbers(tk, upstream):
    upstream.model = lambda request: Says("trial " + request["messages"][0]["content"])
    agent = tk.script(
        ASK + "ask(os.environ['TRACEKIT_TRIAL']); post(os.environ['TRACEKIT_URL'] + '/facts', {'reward': 1})"
    )
    tk.grader("{scenario: greet, checks: [{reply_matches: 'trial [1-3]'}]}")
    tk.git("init", "-q"), tk.git("add", "graders"), tk.git("commit", "-qm", "Add a grader")
    tk("record", "--scenario", "greet", "--name", "nightly", "--repeat", 3, "--jobs", 2, "--", *agent, status=0)
    done = tk("record", "--scenario", "greet", "--name", "nightly", "--", *agent, status=0)
    assert "1 run: 0 passed, 1 failed" in done.stderr and done.stdout == ""
    rows = tk.rows("select trial, reply, facts, git_commit, git_dirty, command[1], exit_status from runs order by 1")
    commit = tk.git("rev-parse", "HEAD").strip()
    assert rows == [(n, f"trial {n}", '{"reward":1}', commit, False, sys.executable, 0) for n in (1, 2, 3, 4)]


def test_it_exits_as_the_first_failing_trial_did_and_that_run_is_incomplete(tk, upstream):
    agent = tk.script(ASK + "ask('hi'); sys.exit([0, 7, 9][int(os.environ['TRACEKIT_TRIAL']) - 1])")
    tk("record", "--scenario", "s", "--repeat", 3, "--", *agent, status=7)
    assert [run.incomplete for run in tk.project.catalog.runs] == [
        None,
        *(f"its command exited with {n}" for n in (7, 9)),
    ]


def test_a_timeout_ends_the_command_and_what_it_started(tk, upstream):
    done = tk("record", "--scenario", "s", "--timeout", 0.5, "--", "sh", "-c", "sleep 60 & echo $!; wait", status=124)
    left_behind = int(done.stdout)
    wait_until(lambda: not psutil.pid_exists(left_behind) or psutil.Process(left_behind).status() == "zombie")
    assert "timed out after 0.5 s" in tk.project.catalog.runs[0].incomplete


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_reaches_the_command_and_what_was_recorded_is_kept(tk, upstream, number):
    handler = f"import signal; signal.signal({int(number)}, lambda *_: sys.exit(42))\n"
    # In short sleeps, since Python holds a signal that comes just before one until it is over.
    waiting = "ask('hi'); print(flush=True); [time.sleep(0.05) for _ in range(1200)]"
    process = tk.start(
        "record",
        "--scenario",
        "s",
        "--repeat",
        5,
        "--",
        *tk.script(ASK + handler + waiting),
    )
    process.stdout.readline()
    process.send_signal(number)
    assert process.wait(30) == 42
    assert [(run.model_calls, run.complete) for run in tk.project.catalog.runs] == [(1, False)]


def test_after_kill_9_earlier_exchanges_open_and_the_run_is_incomplete(tk, upstream):
    with tk.standing("--scenario", "s") as proxy:
        ask(proxy.variables["OPENAI_BASE_URL"])
        wait_until(tk.exchanges)
        proxy.process.kill()
    [read] = tk.transcripts()
    assert read.reply == "Hello." and "never closed" in read.run.incomplete


def test_a_full_disk_breaks_no_request_and_is_reported(tk, upstream):
    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    with tk.standing("--scenario", "s", preexec_fn=small_files) as proxy:
        texts = ["first", os.urandom(40_000).hex(), "third"]
        assert [ask(proxy.variables["OPENAI_BASE_URL"], text).status_code for text in texts] == [200] * 3
    assert "could not store part of the recording (File too large)" in proxy.stderr
    [read] = tk.transcripts()
    assert read.run.model_calls == 2 and "1 of its exchanges could not be stored" in read.run.incomplete


def test_with_the_upstream_dead_an_absence_proves_nothing(tk, dead_url):
    tk.grader("{scenario: s, checks: [{does_not_call: delete}]}")
    with tk.standing(
        "--scenario", "s", "--upstream", f"openai={dead_url}/v1", "--upstream", f"anthropic={dead_url}"
    ) as proxy:
        with pytest.raises(openai.InternalServerError, match="could not reach openai") as raised:
            openai.OpenAI(base_url=f"{proxy.url}/openai/v1", max_retries=0).chat.completions.create(
                model="m", messages=[]
            )
        refused = httpx.post(f"{proxy.url}/anthropic/v1/messages", json={"messages": []})
    assert (raised.value.status_code, refused.status_code, refused.json()["type"]) == (502, 502, "error")
    assert tk.rows("select status, ended from exchanges") == [(502, "failed")] * 2
    assert tk.json("grade", status=3)["runs"][0]["checks"][0]["verdict"] == "unknown"


def test_one_process_runs_many_labelled_trials_at_once_with_a_simulated_user(tk, upstream):
    tk.write("tracekit.toml", '[roles]\nuser = "You are a customer"')
    upstream.model = lambda request: Says(
        request["messages"][0]["content"][-6:] + " " + request["messages"][-1]["content"]
    )

    def trial(proxy, number):
        scenario = f"task {number % 3}"
        attempt = number // 3 + 1
        labels = {"X-Tracekit-Scenario": scenario, "X-Tracekit-Trial": str(attempt)} if number % 2 else {}
        base = proxy.url if labels else f"{proxy.url}/run/{scenario}/{attempt}"
        customer = [system("You are a customer."), user(f"#{number}")]
        agent = [system("You are an agent.")]
        with httpx.Client(base_url=base, headers=labels) as client:
            for _ in range(2):
                for speaker, listener in ((customer, agent), (agent, customer)):
                    body = {"model": "m", "messages": speaker, "tools": [offered("t")]}
                    text = client.post("/openai/v1/chat/completions", json=body).json()["choices"][0]["message"][
                        "content"
                    ]
                    speaker.append(said(text)), listener.append(user(text))
            client.post("/facts", json={"number": number}).raise_for_status()
        return scenario, attempt, agent[-1]["content"], 2, {"number": number}

    with tk.standing("--scenario", "overridden") as proxy, ThreadPoolExecutor(12) as pool:
        expected = list(pool.map(lambda number: trial(proxy, number), range(12)))
    found = [(one.run.scenario, one.run.trial, one.reply, one.turns, one.facts) for one in tk.transcripts()]
    assert sorted(found) == sorted(expected)
    assert not [name for one in upstream.received for name in one.headers if "tracekit" in name.lower()]


def test_a_standing_recorder_closes_a_quiet_run_and_can_reopen_it(tk, upstream):
    with tk.standing("--idle", 0.2) as proxy:
        for calls in (1, 2):
            ask(f"{proxy.url}/run/s/1/openai/v1", str(calls))
            wait_until(
                lambda n=calls: [(run.model_calls, run.complete) for run in tk.project.catalog.runs] == [(n, True)]
            )


def test_it_answers_only_under_its_token_and_for_its_upstreams(tk, upstream):
    with tk.standing() as proxy:
        origin = proxy.url.rpartition("/")[0]
        refused = [
            ask(f"{origin}/openai/v1"),
            ask(f"{origin}/{'0' * 32}/openai/v1"),
            ask(f"{proxy.url}/opnai/v1"),
            ask(f"{proxy.url}/run/s/first/openai/v1"),
            httpx.post(f"{proxy.url}/facts", json=[1]),
            httpx.post(f"{proxy.url}/facts", json={"a": 1}, headers={"Origin": "null"}),
        ]
    assert [one.status_code for one in refused] == [404, 404, 404, 400, 400, 403]
    assert "did you mean 'openai'" in refused[2].text and "whole number" in refused[3].text
    assert origin.startswith("http://127.0.0.1:") and not upstream.received and not tk.transcripts()


def test_it_says_when_nothing_came_through(tk, upstream):
    assert "ignores OPENAI_BASE_URL" in tk("record", "--", "true", status=0).stderr
    assert "no such command" in tk("record", "--", "no-such-agent", status=2).stderr
    assert "must be a URL" in tk("record", "--upstream", "openai=localhost", "--", "true", status=2).stderr


def test_a_refused_request_is_not_taken_for_a_client_that_went_elsewhere(tk, upstream):
    mislabelled = tk.script(ASK + "ask('hi', os.environ['TRACEKIT_URL'] + '/run/s/first/openai/v1')")
    told = tk("record", "--upstream", f"opnai={upstream.url}", "--", *mislabelled, status=1).stderr
    assert "a trial is a whole number" in told and "Nothing came" not in told and "did you mean 'openai'" in told


def test_a_recording_of_nothing_but_failed_calls_says_so_once_a_trial_and_how_to_undo_it(tk, dead_url):
    tk.grader("{scenario: s, checks: [replies: true, max_rounds: 2]}")
    options = ("--scenario", "s", "--name", "bad", "--repeat", 2, "--upstream", f"openai={dead_url}/v1")
    told = tk("record", *options, "--", *tk.script(ASK + "ask('hi')"), status=1).stderr
    assert "[2/2] s #2" in told and told.count("last model call failed") == 2 and "prune --recording bad" in told


def test_a_call_that_a_timeout_cut_short_is_put_down_to_the_timeout(tk):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        options = (
            "--scenario",
            "s",
            "--timeout",
            3,
            "--upstream",
            f"openai=http://127.0.0.1:{silent.getsockname()[1]}",
        )
        tk("record", *options, "--", *tk.script(ASK + "ask('hi')"), status=124)
    assert tk.project.catalog.runs[0].incomplete == "its command timed out after 3 s"


def test_recorders_and_readers_share_a_store(tk, upstream):
    tk.grader("{scenario: s, checks: [{replies: true}]}")
    record = ("record", "--scenario", "s", "--name", "shared", "--repeat", 2, "--", *tk.script(ASK + "ask('hi')"))
    processes = [tk.start(*command) for command in (record, record, ("grade",), ("sql", "from runs"), record)]
    assert [(process.wait(90) in (0, 3), "Traceback" in process.stderr.read()) for process in processes] == [
        (True, False)
    ] * 5
    graded = json.loads(tk("grade", "--format", "json", status=0).stdout)
    assert sorted(run["trial"] for run in graded["runs"]) == [1, 2, 3, 4, 5, 6]
