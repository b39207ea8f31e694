"""Tests of what each built-in importer reads from its format."""

import json
from collections import Counter
from copy import deepcopy

import pytest

from tests.importers import samples
from tests.importers.samples import ARGS, REPLY, RESULT, SAMPLES, claude_line, document, imported, span
from tests.support.chat import said, user
from tests.support.environment import KEY, SHARED, needs_shared

FORMATS = SHARED / "data/formats"
EXPECTED = json.loads((FORMATS / "expected.json").read_text()) if FORMATS.is_dir() else {}


@pytest.mark.parametrize("name", SAMPLES)
def test_every_format_tells_the_same_story(tk, name):
    [read] = imported(tk, SAMPLES[name])
    assert [(call.name, call.args, call.result) for call in read.calls] == [("weather", ARGS, RESULT)]
    assert (read.reply, read.run.model_calls, read.turns, read.run.incomplete) == (REPLY, 2, 1, None)
    if name not in ("chat", "anthropic", "bare-messages"):
        assert (read.run.input_tokens, read.run.output_tokens) == (20, 8)
        assert read.run.model == (None if name == "codex-exec" else "m")
        assert read.run.seconds == (None if name in ("codex-exec", "vcr") else 4)


@needs_shared
@pytest.mark.parametrize("name", EXPECTED)
def test_other_projects_files_are_read_as_their_own_tools_read_them(tk, name):
    runs = imported(tk, (FORMATS / name).read_bytes())
    names = Counter(call.name for read in runs for call in read.calls)
    reply = runs[-1].reply if runs else ""
    assert {
        "runs": len(runs),
        "tool_calls": names.total(),
        "tool_names": names,
        "last_reply_starts": reply[:60] or None,
    } == EXPECTED[name]


@needs_shared
@pytest.mark.parametrize("path", sorted(SHARED.glob("data/wire/cassettes/*")), ids=lambda path: path.name)
def test_other_projects_cassettes_decode_whole(tk, path):
    [read] = imported(tk, path.read_bytes(), scenario="s")
    assert read.rounds and all(step.dialect and step.usage and step.ended == "whole" for step in read.detail.steps)


def test_scenario_trial_and_scores_carry_over(tk):
    imported(tk, SAMPLES["tau2"], scenario="unused")
    imported(tk, SAMPLES["inspect"])
    tau2, inspect, atif = imported(tk, SAMPLES["atif"], scenario="given")
    assert [(read.run.scenario, read.run.trial) for read in (tau2, inspect, atif)] == [
        ("sky-7", 1),
        ("sky-7", 2),
        ("given", 1),
    ]
    assert (tau2.facts["reward"], tau2.facts["expected_calls"]) == (1, [{"name": "weather", "arguments": ARGS}])
    assert inspect.facts == {"match": "C", "style": None}


def test_claude_codes_sub_agents_commands_and_failures_are_told_apart(tk):
    grep = [{"type": "tool_use", "id": "g", "name": "Grep", "input": {}}]
    failure = claude_line(12, "assistant", [{"type": "text", "text": "API Error: 529"}], "r9", isApiErrorMessage=True)
    [read] = imported(
        tk,
        [
            *samples.CLAUDE_CODE,
            samples.CLAUDE_CODE[3],
            claude_line(6, "user", "Search.", isSidechain=True, parentUuid=None),
            claude_line(7, "assistant", grep, "r3", isSidechain=True),
            claude_line(8, "assistant", "Found.", "r4", isSidechain=True),
            claude_line(9, "user", "<command-name>/cost</command-name>"),
            claude_line(10, "user", "<local-command-stdout>$1</local-command-stdout>"),
            claude_line(11, "assistant", "Still sunny.", "r5"),
            failure,
        ],
    )
    assert [(round.main, len(round.calls)) for round in read.rounds] == [(1, 1), (1, 0), (0, 1), (0, 0), (1, 0)]
    assert (read.reply, read.turns) == ("Still sunny.", 1) and "529" in read.run.incomplete


def test_sessions_that_were_joined_in_one_file_are_apart_again(tk):
    other = [line | {"sessionId": "s2"} for line in samples.CLAUDE_CODE]
    assert [read.run.model_calls for read in imported(tk, samples.CLAUDE_CODE + other)] == [2, 2]


def test_what_a_codex_fork_inherited_is_not_its_behaviour(tk):
    copied = [line | {"timestamp": samples.at(10)} for line in samples.CODEX]
    fork = samples.rollout_line(10, "session_meta", id="s2", forked_from_id="s1")
    [read] = imported(
        tk, [fork, *copied, samples.codex_text(12, "user", "More?"), samples.codex_text(13, "assistant", "No.")]
    )
    assert (read.calls, read.reply, read.run.model_calls, read.run.input_tokens) == ([], "No.", 1, None)


def test_a_codex_turn_that_never_ended_is_incomplete(tk):
    [read] = imported(tk, samples.CODEX_EXEC[:3])
    assert read.calls[0].result is None and "never ended" in read.run.incomplete


def test_an_inspect_sub_agent_is_found_in_the_events(tk):
    log = deepcopy(samples.INSPECT)
    inner = {"role": "assistant", "tool_calls": [{"id": "i", "function": "satellite", "arguments": {}}]}
    log["samples"][0]["events"][1:1] = [
        {"event": "span_begin", "id": "t", "type": "tool"},
        samples.model_event(inner, span_id="t"),
        {"event": "tool", "id": "i", "result": "clear", "span_id": "t"},
    ]
    [read] = imported(tk, document(log))
    assert [(call.name, call.result) for call in read.calls] == [("weather", RESULT), ("satellite", "clear")]
    assert (read.reply, read.run.input_tokens) == (REPLY, 30)


def test_an_embedded_atif_sub_agent_counts_and_copied_context_does_not(tk):
    inner = deepcopy(samples.ATIF)
    inner["steps"][2]["is_copied_context"] = True
    [read] = imported(tk, document(samples.ATIF | {"subagent_trajectories": [inner]}))
    assert [(round.main, len(round.calls)) for round in read.rounds] == [(1, 1), (1, 0), (0, 1)]


def test_spans_without_content_show_their_tools_and_are_incomplete(tk):
    chat = span("chat", "", start=1, end=2, attributes={"gen_ai.operation.name": "chat"})
    unrelated = span("GET /health", "", start=1, end=2, attributes={}, trace="cd" * 16)
    [read] = imported(tk, document(samples.otlp(chat, samples.GENAI_SPANS[3], unrelated)))
    assert [call.name for call in read.calls] == ["weather"] and "no messages" in read.run.incomplete


def test_two_instrumentations_of_one_call_count_once(tk):
    twin = samples.GENAI_SPANS[1] | {"spanId": "twin", "name": "twin", "parentSpanId": "elsewhere"}
    [read] = imported(tk, document(samples.otlp(*samples.GENAI_SPANS, twin)))
    assert (read.run.model_calls, read.run.tool_calls, read.run.input_tokens) == (2, 1, 20)


def test_message_lists_are_read_in_their_other_forms(tk):
    call = {"role": "assistant", "function_call": {"name": "weather", "arguments": ARGS}}
    item = {"type": "function_call", "name": "weather", "arguments": json.dumps(ARGS), "call_id": "c"}
    runs = imported(
        tk,
        [
            [user("a"), call, {"role": "function", "name": "weather", "content": RESULT}],
            [user("b"), item, {"type": "function_call_output", "call_id": "c", "output": RESULT}],
            {"history": [user("c"), samples.MESSAGES[1], {"role": "tool", "tool_call_ids": ["c1"], "content": RESULT}]},
            {"messages": json.dumps(samples.MESSAGES), "trial": "9", "scenario": 7},
        ],
    )
    assert [[(call.args, call.result) for call in read.calls] for read in runs] == [[(ARGS, RESULT)]] * 4
    assert (runs[3].run.scenario, runs[3].run.trial) == ("7", 9)


def test_wire_formats_become_the_exchanges_that_the_proxy_would_have_stored(tk, capsys):
    request, response = samples.BODIES[0]
    other = json.dumps({"messages": [user(f"My key is {KEY}2")]}), json.dumps({"choices": [{"message": said("Oh.")}]})
    key = [{"name": "Authorization", "value": f"Bearer {KEY}2"}]
    content = samples.har(
        samples.har_entry(1, *other, url="http://gateway.invalid/team/v2/chat/completions"),
        samples.har_entry(2, request, response, headers=key),
        samples.har_entry(3, "{}", "{}", url="https://telemetry.invalid/events"),
    )
    assert [read.run.trial for read in imported(tk, content)] == [1, 2]
    assert [(exchange.provider, exchange.upstream, exchange.path) for exchange in tk.exchanges()] == [
        ("openai", "http://gateway.invalid/team/v2", "/v1/chat/completions"),
        ("openai", "https://api.openai.com/v1", "/v1/chat/completions"),
    ]
    assert (tk.exchanges()[1].request_body, tk.exchanges()[1].response_body) == (request.encode(), response.encode())
    assert KEY.encode() not in tk.stored_bytes() and "not to a model's API: 1" in capsys.readouterr().err
