"""Tests that a chat export carries gaps, outcomes and doubt, so that an import gives the same verdicts."""

import json

from tests.exporting.test_exports import exported, fields
from tests.importers.samples import imported
from tests.importers.test_eval_gaps import handoff, inspect_log
from tests.support.chat import asks, offered, result, run, said, system, user
from tests.support.environment import SHARED, needs_shared
from tests.support.traffic import chat, exchange, store_traffic
from tracekit.exporting.chat import chat_line
from tracekit.importing.files import import_files

CALL_FIELDS = ("name", "arguments", "result", "run_by", "nested", "ok", "exit_code", "partial")
STEP_FIELDS = ("stop_reason", "has_unlisted_tools", "forces_call", "usage")


def evidence(project):
    return [
        {
            "reply": transcript.reply,
            "gaps": sorted((gap.kind, gap.detail, gap.hides, gap.turn or 0) for gap in transcript.gaps),
            "readings": [reading.main for reading in transcript.caveats.readings],
            "calls": [fields(call, CALL_FIELDS) for call in transcript.calls],
            "rounds": [
                (
                    fields(round_, ("main", "turn", "reply")),
                    fields(transcript.step(round_), STEP_FIELDS),
                    transcript.messages[round_.message].order,
                    transcript.detail.conversations[round_.conversation].agent,
                    [tool.name for tool in transcript.offered(round_) or ()],
                )
                for round_ in transcript.rounds
            ],
        }
        for transcript in project.catalog.transcripts(project.catalog.runs)
    ]


def comes_back_the_same(tk):
    before = evidence(tk.project)
    assert evidence(exported(tk, "chat")) == before
    return before


def test_gaps_come_back_once(tk):
    messages = [user([{"type": "hologram"}]), asks(("wipe", "{")), result("[redacted]"), {"type": "hologram"}]
    imported(tk, [run(messages, said("Hal") | {"finish_reason": "length"})])
    [read] = comes_back_the_same(tk)
    assert len(read["gaps"]) == 5


def test_calls_that_failed_or_were_not_decoded_stay_gaps(tk):
    start = [system("Help."), user("Find it.")]
    call = asks(("search", {}))
    store_traffic(
        tk,
        chat(start, call, [offered("search")]),
        chat([system("Search."), user("it")], 500, [offered("grep")]),
        exchange("/v1/completions", b'{"model":"m","prompt":"x"}', b'{"choices":[{"text":"y"}]}'),
        chat([*start, call, result("none")], said("No luck."), [offered("search")]),
    )
    [read] = comes_back_the_same(tk)
    assert [kind for kind, *_ in read["gaps"]] == ["cut-short", "undecoded-call"]


def test_hosted_calls_come_back_and_stay_out_of_the_training_messages(tk):
    hosted = {"type": "tool_use", "id": "h", "name": "search", "arguments": "{}", "result": "hits"}
    [read] = imported(tk, inspect_log([user("Go"), said([hosted, {"type": "text", "text": "Found."}])], []))
    assert json.loads(chat_line(read))["messages"] == [user("Go"), said("Found.")]
    comes_back_the_same(tk)


def test_both_sides_of_a_handoff_stay_main(tk):
    [read] = imported(tk, handoff(parent_answers=False))
    extras = json.loads(chat_line(read))["tracekit"]
    assert (extras["main"], extras["agents"]) == ([0, 1], {"1": "ops"})
    comes_back_the_same(tk)


def test_doubt_about_who_answered_survives(tk):
    writer = chat([system("Write to the customer."), user("Where is it?")], said("It was refunded."))
    guard = chat([system("Check the message."), user("It was refunded.")], said("The message looks acceptable to me."))
    store_traffic(tk, writer, guard)
    [read] = comes_back_the_same(tk)
    assert len(read["readings"]) > 1


@needs_shared
def test_other_projects_files_come_back_the_same(tk):
    paths = [*SHARED.glob("data/formats/*/*"), *SHARED.glob("data/wire/cassettes/*")]
    for number, path in enumerate(sorted(paths)):
        import_files(tk.project, [path], scenario=f"s{number}")
    comes_back_the_same(tk)
