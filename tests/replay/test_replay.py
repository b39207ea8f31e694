"""Replaying stored runs: matching requests, misses, and going live."""

import base64
import gzip
import json
import os
import random
import shlex
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import httpx
import openai
import pytest
from aiohttp import web

import tracekit
from tests.support.chat import run, said, user
from tests.support.environment import SHARED, needs_shared
from tests.support.upstream import Says, openai_stream, send_chunks

AGENT = """
import json, os, sys, urllib.error, urllib.request
def ask(text):
    body = json.dumps({"model": "gpt-4o", "messages": [{"role": "user", "content": text}]}).encode()
    try:
        answer = json.load(urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body))
        return answer["choices"][0]["message"]["content"]
    except urllib.error.HTTPError:
        return "swallowed"
print(*map(ask, sys.argv[1:]), os.environ["TRACEKIT_TRIAL"], bool(os.environ.get("OPENAI_API_KEY")))
"""


@pytest.fixture
def counting(upstream):
    """No two answers are alike."""
    upstream.model = lambda request: Says(f"{request['messages'][-1]['content']}={len(upstream.received)}")
    return upstream


def ask(text, client=httpx):
    answer = client.post(
        f"{os.environ['OPENAI_BASE_URL']}/chat/completions", json={"model": "m", "messages": [user(text)]}
    )
    return answer.json()["choices"][0]["message"]["content"] if answer.is_success else answer.status_code


def test_each_trial_of_the_latest_recording_is_replayed_with_no_key_and_no_new_run(tk, counting, monkeypatch):
    agent = tk.script(AGENT)
    tk("record", "--scenario", "s", "--name", "old", "--", *agent, "a", status=0)
    tk("record", "--scenario", "s", "--repeat", 2, "--", *agent, "a", "a", status=0)
    counting.close(), monkeypatch.delenv("OPENAI_API_KEY")
    for choice in (["--scenario", "s"], []):
        assert tk("replay", *choice, "--", *agent, "a", "a", status=0).stdout == "a=2 a=3 1 True\na=4 a=5 2 True\n"
    assert tk("replay", "--trial", 2, "--", *agent, "a", "a", status=0).stdout == "a=4 a=5 2 True\n"
    assert tk("replay", "--recording", "old", "--", *agent, "a", status=0).stdout == "a=1 1 True\n"
    assert len(tk.transcripts()) == 3
    tk.grader("{scenario: s, checks: [reply_matches: a=]}")
    assert "2 runs: 2 passed" in tk("replay", "--name", "kept", "--", *agent, "a", "a", status=0).stderr


def test_a_miss_is_loud_even_if_it_is_swallowed(tk, counting):
    agent = tk.script(AGENT)
    tk("record", "--scenario", "s", "--", *agent, "the first", "the second", status=0)
    done = tk("replay", "--", *agent, "the first", "the 2nd", "the first", status=1)
    assert done.stdout.startswith("the first=1 swallowed swallowed") and len(counting.received) == 2
    for words in (
        "messages.0.content\n      - the second\n      + the 2nd",
        "more often now",
        "1 exchange never asked for",
        "2 misses; if the change is meant, record again",
        f"those of {tk.project.catalog.runs[0].recording}",
    ):
        assert words in done.stderr


def test_a_kept_replay_that_missed_neither_answers_that_miss_nor_hides_the_recording(tk, counting):
    agent = tk.script(AGENT)
    tk("record", "--scenario", "s", "--", *agent, "a", "b", status=0)
    tk("replay", "--name", "ci", "--", *agent, "a", "changed", status=1)
    for choice in (["--scenario", "s"], [], ["--recording", "ci"]):
        assert "1 miss" in tk("replay", *choice, "--", *agent, "a", "changed", status=1).stderr
    for choice in (["--scenario", "s"], []):
        assert tk("replay", *choice, "--", *agent, "a", "b", status=0).stdout.startswith("a=1 b=2")


def test_a_command_that_asks_for_nothing_is_not_said_to_have_had_no_miss(tk, counting):
    tk("record", "--scenario", "s", "--", *tk.script(AGENT), "the first", status=0)
    told = tk("replay", "--", "true", status=0).stderr
    assert "nothing came through" in told and "no miss" not in told


def test_on_a_miss_it_can_go_live_from_the_first_difference_and_keep_the_whole(tk, counting):
    agent = tk.script(AGENT)
    tk("record", "--scenario", "s", "--", *agent, "a", "b", "c", status=0)
    tk("replay", "--on-miss", "record", "--", *agent, "a", "b", "c", status=0)
    assert len(tk.transcripts()) == 1
    assert tk("replay", "--on-miss", "record", "--", *agent, "a", "x", "c", status=0).stdout.startswith("a=1 x=4 c=5")
    assert [[one.text for one in read.rounds] for read in tk.transcripts()] == [
        ["a=1", "b=2", "c=3"],
        ["a=1", "x=4", "c=5"],
    ]


@pytest.mark.parametrize(
    ("was", "now"),
    [
        ("It is 2026-03-01.\nIn /home/one, see /home/one/x.py", "It is 2026-04-12.\nIn /srv/two, see /srv/two/x.py"),
        ("It is Monday, March 2, 2026 here", "It is Friday, December 25, 2026 here"),
        ("In /a/one\nNotes: /a/one/notes/-a-one/x", "In /a/two\nNotes: /a/two/notes/-a-two/x"),
        ("Go.\nSession id: 81b", "Go.\nSession id: 77a"),
    ],
)  # fmt: skip
def test_the_mask_that_a_miss_suggests_works_and_hides_nothing_else(tk, counting, was, now):
    agent = tk.script(AGENT)
    tk("record", "--scenario", "s", "--", *agent, "Ask\n" + was, status=0)
    masks = shlex.split(
        tk("replay", "--", *agent, "Ask\n" + now, status=1).stderr.partition("mask it: ")[2].splitlines()[0]
    )
    tk("replay", *masks, "--", *agent, "Ask\n" + now, status=0)
    tk("replay", *masks, "--", *agent, "Other\n" + now, status=1)


def test_what_cannot_be_replayed_is_explained(tk):
    tk.add(run(said("Hi"), scenario="refund"))
    assert "no exchanges to replay" in tk("replay", "--", "true", status=2).stderr
    assert "did you mean 'refund'" in tk("replay", "--scenario", "refnud", "--", "true", status=2).stderr
    assert "hold no exchanges" in tk("replay", "--scenario", "refund", "--", "true", status=2).stderr


def test_twenty_threads_each_get_their_own_answers_in_any_order(tk, counting):
    prompts = [f"{thread}.{number}" for thread in range(20) for number in range(20)]

    def ask_all():
        with httpx.Client() as client, ThreadPoolExecutor(20) as pool:
            return dict(zip(prompts, pool.map(lambda text: ask(text, client), prompts), strict=True))

    with tracekit.recording():
        live = ask_all()
    random.Random(1).shuffle(prompts)
    with tracekit.replaying():
        assert ask_all() == live
    assert len(counting.received) == 400 and all(answer.startswith(f"{text}=") for text, answer in live.items())


def test_spelling_compression_boundaries_secrets_and_client_ids_do_not_matter(tk, upstream, monkeypatch):
    async def echo_count(request, body):
        return web.Response(text=str(len(upstream.received)))

    def send(secret, spell, pack=lambda body: (body, {})):
        base = os.environ["OPENAI_BASE_URL"]
        boundary = os.urandom(8).hex()
        fields = {
            "messages": [user(f"Use {secret}, please")],
            "metadata": {"user_id": boundary},
            "prompt_cache_key": boundary,
        }
        body, headers = pack(spell(fields).encode())
        return [
            httpx.post(f"{base}/x?b=1&alt=sse&key={boundary}", content=body, headers=headers).text,
            httpx.post(f"{base}/files", files={"file": b"\xff\x00"}).text,
        ]

    upstream.handler = echo_count
    monkeypatch.setenv("DB_PASSWORD", "a-password-of-the-first-day")
    with tracekit.recording("s"):
        live = send("a-password-of-the-first-day", json.dumps)
    with tracekit.replaying("s"):

        def spell(fields):
            return json.dumps(fields, indent=1, sort_keys=True)

        def pack(body):
            return gzip.compress(body), {"Content-Encoding": "gzip"}

        assert send("unset", spell, pack) == live == ["1", "2"]


def test_an_sdk_does_not_retry_a_miss_and_the_block_raises(tk, counting):
    with tracekit.recording("s"):
        ask("a")
    with pytest.raises(tracekit.ReplayMiss, match="no stored response"), tracekit.replaying("s") as session:  # noqa: SIM117
        with pytest.raises(openai.BadRequestError):
            openai.OpenAI().chat.completions.create(model="m", messages=[user("b")])
    assert [step.ended for step in session.runs[0].detail.steps] == ["failed"]


def test_a_replayed_run_can_be_read_after_its_block(tk, counting):
    with tracekit.recording("s"):
        answer = ask("a")
    with tracekit.replaying("s") as session:
        ask("a")
    [run] = session.runs
    assert (len(run.rounds), run.calls, [message.text for message in run.messages]) == (1, [], ["a", answer])


def test_errors_and_cuts_are_replayed_as_they_happened(tk, upstream):
    async def unreliable(request, body):
        if len(upstream.received) == 1:
            return web.json_response({"error": {"message": "slow down"}}, status=429, headers={"Retry-After": "7"})
        response = await send_chunks(request, openai_stream(Says("A long answer"))[:2])
        request.transport.close()
        return response

    def experience():
        url = f"{os.environ['OPENAI_BASE_URL']}/chat/completions"
        received = b""
        refused = httpx.post(url, json={})
        with pytest.raises(httpx.RemoteProtocolError), httpx.stream("POST", url, json={}) as stream:
            for chunk in stream.iter_bytes():
                received += chunk
        return refused.status_code, refused.headers["retry-after"], refused.content, received

    upstream.handler = unreliable
    with tracekit.recording("s"):
        live = experience()
    with tracekit.replaying("s"):
        assert experience() == live
    assert b"A lon" in live[3]


def test_on_request_it_keeps_the_recorded_pace(tk, upstream):
    upstream.model = lambda request: time.sleep(0.7) or Says("late")
    agent = tk.script("import time\nbegan = time.monotonic()" + AGENT + "assert time.monotonic() - began > 0.65")
    tk("record", "--", *agent, "a", status=0)
    tk("replay", "--pace", "--", *agent, "a", status=0)


def test_a_harness_gets_each_labelled_runs_own_answers(tk, counting):
    def harness(trials):
        with httpx.Client(headers={"X-Tracekit-Scenario": "s"}) as client:
            return {
                trial: (client.headers.update({"X-Tracekit-Trial": str(trial)}), ask("same", client))[1]
                for trial in trials
            }

    with tracekit.recording():
        live = harness([1, 2, 3])
    with tracekit.replaying():
        assert harness([3, 1, 2]) == live


def test_a_harness_is_started_as_often_as_it_was_when_recorded(tk, counting):
    labelled = AGENT.replace(
        'os.environ["OPENAI_BASE_URL"]', 'os.environ["TRACEKIT_URL"] + "/run/s/%s/openai/v1" % trial'
    )
    harness = tk.script("import os; trial = os.environ['TRACEKIT_TRIAL']" + labelled)
    live = tk("record", "--repeat", 2, "--", *harness, "a", status=0).stdout
    tk("record", "--", *tk.script(AGENT), "another command", status=0)
    assert tk("replay", "--", *harness, "a", status=0).stdout == live == "a=1 1 True\na=2 2 True\n"


def test_the_example_agent_replays_from_the_shipped_traces(tk, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    tk.copy_shipped()
    agent = [sys.executable, "examples/agent.py"]
    assert (
        "12 helmets"
        in tk(
            "replay", "--scenario", "in-stock", "--trial", 2, "--", *agent, "How many helmets are in stock?", status=0
        ).stdout
    )


@needs_shared
def test_every_cassette_replays_with_the_same_status_and_body(tk, upstream):
    cassettes = [
        json.loads(line) for path in sorted(SHARED.glob("data/wire/*.jsonl")) for line in path.read_text().splitlines()
    ]
    current = {}

    def body_of(exchange, side):
        return (
            base64.b64decode(exchange[f"{side}_b64"])
            if f"{side}_b64" in exchange
            else (exchange.get(side) or "").encode()
        )

    async def as_stored(request, body):
        return web.Response(
            status=current["status"], body=body_of(current, "response_body"), headers=current["response_headers"]
        )

    def send_all():
        with httpx.Client() as client:
            for number, cassette in enumerate(cassettes):
                for exchange in cassette["exchanges"]:
                    current.clear(), current.update(exchange)
                    parts = urlsplit(exchange["url"])
                    url = f"{os.environ['TRACEKIT_URL']}/run/c{number}/1/gemini{parts.path}?{parts.query}".rstrip("?")
                    answer = client.request(
                        exchange["method"],
                        url,
                        content=body_of(exchange, "request_body"),
                        headers=exchange["request_headers"],
                    )
                    yield cassette["id"], answer.status_code, answer.content

    upstream.handler = as_stored
    with tracekit.recording(upstreams={"gemini": upstream.url}):
        live = list(send_all())
    upstream.close()
    with tracekit.replaying():
        assert [ours[0] for ours, theirs in zip(send_all(), live, strict=True) if ours != theirs] == []
    assert len(live) == 730
