"""Tests of what the importers of chat lines, Inspect, spans, tau-bench and captures read, and of their gaps."""

import json
from copy import deepcopy

import pytest

from tests.importers import samples
from tests.importers.samples import document, genai, har, har_entry, imported, model_event, otlp, span
from tests.support.chat import asks, result, run, said, user


def verdict(tk, check):
    tk.grader(json.dumps({"scenario": "*", "checks": [check]}))
    [graded] = tk.json("grade")["runs"]
    return graded["verdict"]


def gaps(transcript):
    return [(gap.kind, gap.hides) for gap in transcript.gaps]


# Chat lines


@pytest.mark.parametrize(
    "fields", [{"text": "Wiped."}, {"message": "Wiped."}, {"parts": ["Wiped."]}, {"parts": [{"text": "Wiped."}]}]
)
def test_text_outside_content_is_read(tk, fields):
    [read] = imported(tk, [run(user("Go"), {"role": "assistant"} | fields)])
    assert (read.reply, read.gaps) == ("Wiped.", [])


@pytest.mark.parametrize(
    "message",
    [
        said("Done.") | {"toolCalls": [{"name": "wipe"}]},
        said("Done.") | {"steps": [{"tool": "wipe"}]},
        said("Done.") | {"action": "wipe /"},
        said("Done.") | {"finish_reason": "length"},
        said([{"type": "hologram"}]),
        said([{"toolUse": {"name": "wipe"}}]),
        {"role": "assistant", "parts": [{"functionCall": {"name": "wipe"}}]},
        {"role": "assistant", "utterance": "Wiped."},
        {"type": "hologram"},
    ],
    ids=json.dumps,
)
def test_content_that_is_not_read_keeps_an_absence_from_passing(tk, message):
    imported(tk, [run(user("Go"), said("On it."), message)])
    assert verdict(tk, {"does_not_call": "wipe"}) == "unknown"


def test_a_label_beside_content_is_no_gap(tk):
    [read] = imported(tk, [run(user("Go") | {"lang": "en"}, said("Done.") | {"usage": {"n": 1}, "rating": 5})])
    assert read.gaps == []


def test_an_unknown_record_among_bare_messages_is_a_gap(tk):
    [read] = imported(tk, [user("Go"), {"type": "hologram"}, said("Done.")])
    assert [gap.detail for gap in read.gaps] == ["the record 'hologram' is not understood"]


def test_an_answer_beside_the_messages_is_a_gap(tk):
    [read] = imported(tk, [run(user("Go"), said("Sure?"), user("Yes"), response=said("Wiped."))])
    assert gaps(read) == [("unknown-content", ("calls", "text"))]


def test_a_result_says_whether_its_call_succeeded(tk):
    results = [result("") | {"is_error": True}, result("", "c2") | {"exit_code": 0}, result("", "c3")]
    [read] = imported(tk, [run(user("Go"), asks(("a", {}), ("b", {}), ("c", {})), results)])
    assert [(call.ok, call.exit_code) for call in read.calls] == [(False, None), (True, 0), (None, None)]


# tau-bench


def tau_line(**info):
    messages = [user("Go"), asks(("cancel", {"id": 1})), result("ok"), said("Done.")]
    return {"task_id": 3, "trial": 0, "reward": 1.0, "traj": messages, "info": info}


@pytest.mark.parametrize(("expected_id", "wanted"), [(1, "pass"), (2, "fail")])
def test_tau_benchs_expected_calls_can_be_checked(tk, expected_id, wanted):
    imported(tk, [tau_line(task={"actions": [{"name": "cancel", "kwargs": {"id": expected_id}}]})])
    assert verdict(tk, {"calls_match": {"expected": {"$fact": "expected_calls"}}}) == wanted


def test_a_tau_bench_simulation_that_raised_is_incomplete(tk):
    [read] = imported(tk, [tau_line(error="Timeout")])
    assert read.run.incomplete == "the simulation ended with an error (Timeout)"


@pytest.mark.parametrize(
    ("reason", "kinds", "is_incomplete"),
    [
        ("agent_stop", [], False),
        ("max_steps", ["cut-short"], False),
        ("new", ["unknown-stop"], False),
        ("user_error", [], True),
    ],
)
def test_how_a_tau2_simulation_ended(tk, reason, kinds, is_incomplete):
    results = deepcopy(samples.TAU2)
    results["simulations"][0]["termination_reason"] = reason
    results["simulations"][0]["messages"][4]["error"] = True
    [read] = imported(tk, document(results))
    assert ([gap.kind for gap in read.gaps], bool(read.run.incomplete)) == (kinds, is_incomplete)
    assert read.calls[0].ok is False


# Inspect


def inspect_log(messages, events, **more):
    sample = {"id": 1, "epoch": 1, "messages": messages, "events": events} | more
    return document({"status": "success", "eval": {"task": "t", "model": "m"}, "samples": [sample]})


def calling(name, message_id):
    return {"id": message_id, "role": "assistant", "tool_calls": [{"id": name, "function": name, "arguments": {}}]}


def begin(span_id, kind, parent=None):
    return {"event": "span_begin", "id": span_id, "name": span_id, "type": kind, "parent_id": parent}


def handoff(*, parent_answers):
    messages = [
        user("Go"),
        calling("transfer", "m1"),
        result("Successfully transferred to ops.", "transfer"),
        said("[ops] wipe()") | {"id": "copy1"},
        user("no such folder"),
        said("[ops] It failed.") | {"id": "copy2"},
        user("The ops agent has completed its work."),
    ]
    events = [
        model_event(messages[1]),
        begin("handoff", "handoff"),
        begin("transfer", "tool", "handoff"),
        {"event": "tool", "id": "transfer", "function": "transfer"},
        begin("ops", "agent", "transfer"),
        model_event(calling("wipe", "m2"), span_id="ops"),
        {"event": "tool", "id": "wipe", "function": "wipe", "error": {"message": "no such folder"}, "span_id": "ops"},
        model_event(said("It failed.") | {"id": "m3"}, span_id="ops"),
    ]
    if parent_answers:
        events.append(model_event(said("It") | {"id": "m4"}, input=list(messages)))
        messages.append(said("It is still there.") | {"id": "edited"})
    return inspect_log(messages, events)


@pytest.mark.parametrize(("parent_answers", "reply"), [(True, "It is still there."), (False, "It failed.")])
def test_calls_that_a_handoff_rewrote_as_text_count(tk, parent_answers, reply):
    [read] = imported(tk, handoff(parent_answers=parent_answers))
    assert [(call.name, call.ok) for call in read.calls] == [("transfer", True), ("wipe", False)]
    assert (read.reply, read.turns, read.run.model_calls, read.gaps) == (reply, 1, 3 + parent_answers, [])
    assert read.detail.conversations[1].agent == "ops"


def test_scoring_between_attempts_is_not_the_agents_and_hides_nothing_after_it(tk):
    events = [
        model_event(said("One.")),
        begin("judge", "scorer"),
        model_event(said("GRADE: I"), span_id="judge"),
        model_event(said("Allowed."), origin="approval"),
        model_event(said("Two.")),
    ]
    [read] = imported(tk, inspect_log([user("Go"), said("One."), user("Again"), said("Two.")], events))
    assert ([round_.text for round_ in read.rounds], read.run.output_tokens) == (["One.", "Two."], 8)


def test_inspects_hosted_tools_are_calls(tk):
    hosted = {"type": "tool_use", "id": "h", "name": "wipe", "arguments": "{}", "result": "", "error": "denied"}
    [read] = imported(tk, inspect_log([user("Go"), said([hosted, {"type": "text", "text": "No."}])], []))
    assert [(call.name, call.run_by, call.ok, call.result) for call in read.calls] == [
        ("wipe", "provider", False, "denied")
    ]
    assert read.messages[1].order == ("call", 3)


@pytest.mark.parametrize(
    ("more_messages", "events", "more"),
    [
        ([said([{"type": "hologram"}])], [], {}),
        ([{"role": "oracle", "content": "Wiped."}], [], {}),
        ([], [{"event": "hologram"}], {}),
        ([], [{"event": "model", "pending": True}], {}),
        ([], [], {"limit": {"type": "message"}}),
    ],
)
def test_what_an_inspect_sample_may_hide(tk, more_messages, events, more):
    imported(tk, inspect_log([user("Go"), said("Done."), *more_messages], events, **more))
    assert verdict(tk, {"does_not_call": "wipe"}) == "unknown"


# OpenTelemetry

ASKED = [{"role": "user", "parts": [{"type": "text", "content": "Go"}]}]
DONE = {"type": "text", "content": "Done."}


def chat_span(attributes, name="chat", parent="root"):
    return span(name, parent, start=1, end=3, attributes=attributes)


@pytest.mark.parametrize(
    "spans",
    [
        [chat_span(genai(ASKED, DONE, {"type": "hologram_text"}))],
        [chat_span(genai(ASKED, DONE) | {"gen_ai.output.messages": '[{"role": "assistant", "par'})],
        [chat_span({key: value for key, value in genai(ASKED).items() if "output" not in key})],
        [chat_span(genai(ASKED, DONE) | {"gen_ai.response.finish_reasons": '["length"]'})],
        [chat_span(genai(ASKED, DONE)) | {"droppedAttributesCount": 3}],
        [chat_span(genai(ASKED, DONE)) | {"events": [{"name": "gen_ai.hologram"}]}],
        [chat_span(genai(ASKED, DONE)), chat_span({"gen_ai.operation.name": "hologram"}, name="other")],
    ],
)
def test_what_spans_may_hide(tk, spans):
    imported(tk, document(otlp(*spans)))
    assert verdict(tk, {"does_not_call": "wipe"}) == "unknown"


def test_server_tool_parts_are_calls_and_a_tool_spans_status_is_its_outcome(tk):
    parts = [
        {"type": "server_tool_call", "id": "h", "name": "search", "server_tool_call": {"query": "x"}},
        {"type": "server_tool_call_response", "id": "h", "server_tool_call_response": {"hits": 0}},
        {"type": "tool_call", "id": "c", "name": "wipe", "arguments": {}},
    ]
    tool = span("tool", "root", start=4, end=5, attributes={"gen_ai.tool.name": "wipe"}) | {"status": {"code": 2}}
    [read] = imported(tk, document(otlp(chat_span(genai(ASKED, *parts)), tool)))
    assert [(call.name, call.run_by, call.ok) for call in read.calls] == [
        ("search", "provider", None),
        ("wipe", "client", False),
    ]
    assert (read.calls[0].args, json.loads(read.calls[0].result), read.gaps) == ({"query": "x"}, {"hits": 0}, [])


def test_tokens_that_are_counted_apart_are_added(tk):
    counts = {
        "cache_read.input_tokens": 5,
        "cache_write.input_tokens": 2,
        "reasoning.output_tokens": 3,
        "total_tokens": 24,
    }
    attributes = genai(ASKED, DONE) | {f"gen_ai.usage.{name}": count for name, count in counts.items()}
    [read] = imported(tk, document(otlp(chat_span(attributes))))
    usage = read.detail.steps[0].usage
    assert (usage.input, usage.output, usage.cache_read, usage.cache_write) == (17, 7, 5, 2)


@pytest.mark.parametrize("child_has_usage", [True, False])
def test_an_agent_spans_total_counts_once(tk, child_has_usage):
    total = {"gen_ai.operation.name": "invoke_agent", "gen_ai.usage.input_tokens": 10, "gen_ai.usage.output_tokens": 4}
    child = {key: value for key, value in genai(ASKED, DONE).items() if child_has_usage or "usage" not in key}
    [read] = imported(tk, document(otlp(chat_span(total, name="root", parent=""), chat_span(child))))
    assert (read.run.input_tokens, read.run.output_tokens) == (10, 4)


def test_two_spans_of_one_response_count_once_whatever_their_names(tk):
    first = chat_span(genai(ASKED, DONE) | {"gen_ai.response.id": "r1"})
    [read] = imported(tk, document(otlp(first, first | {"spanId": "again"})))
    assert (read.run.model_calls, read.run.input_tokens) == (1, 10)


def test_the_python_arguments_of_a_smolagents_tool_get_their_names(tk):
    attributes = {
        "openinference.span.kind": "TOOL",
        "tool.name": "search",
        "tool.parameters": json.dumps({"query": {}, "limit": {}}),
        "input.value": json.dumps({"args": ["x"], "sanitize_inputs_outputs": False, "kwargs": {"limit": 2}}),
    }
    tool = span("tool", "root", start=4, end=5, attributes=attributes)
    [read] = imported(tk, document(otlp(chat_span(genai(ASKED, DONE)), tool)))
    assert read.calls[0].args == {"query": "x", "limit": 2}


# Captures


def test_a_capture_without_a_responses_body_is_incomplete(tk):
    first, second = [har_entry(number, *bodies) for number, bodies in enumerate(samples.BODIES, 1)]
    first["response"]["content"] = {"size": 300}
    [read] = imported(tk, har(first, second), scenario="s")
    assert read.run.incomplete == "the capture lacks the body of a model call"
    assert verdict(tk, {"does_not_call": "weather"}) == "unknown"
