"""What the commands say of a run's gaps, conversations, reply and calls."""

import io
import json

import pytest
from msgspec.structs import replace

from tests.record.test_record import ASK
from tests.reports.browser import CHROMIUM, chromium
from tests.reports.test_html import OPEN_EVERYTHING, page
from tests.support.chat import asks, result, run, said, user
from tests.support.traffic import exchange, store_traffic
from tests.support.transcripts import handed_over
from tests.support.upstream import Says
from tracekit.core.terminal import Screen
from tracekit.core.workspace import Diff, FileChange, Verification, Workspace, WorkspaceResult
from tracekit.grading import gap_summary
from tracekit.importing import sample
from tracekit.index.catalog import Catalog
from tracekit.index.tables import TRANSCRIPT_TABLES
from tracekit.project.judge_client import _quoted_run
from tracekit.reports.formats.json import transcript_json
from tracekit.reports.show import print_run
from tracekit.reports.show_requests import print_requests
from tracekit.reports.timing.periods import periods

GRADER = "{scenario: '*', checks: [does_not_call: delete]}"
UNREADABLE = "the arguments of search are not JSON"


def with_gap(tool="search", **fields):
    return run(user("Go"), asks((tool, "{oops")), result("no"), said("Done"), **fields)


def in_order(text, *wanted):
    position = 0
    for words in wanted:
        assert words in text[position:], f"{words!r} is not in what is left of:\n{text}"
        position = text.index(words, position) + len(words)


def shown(tk, transcript):
    stream = io.StringIO()
    print_run(Screen(stream), transcript, tk.results([transcript.run])[0], whys=[], full=False)
    return stream.getvalue()


@pytest.fixture
def handoff(tk):
    tk.grader(GRADER)
    [stored] = tk.add(run(user("Go"), said("Yes")))
    return handed_over(tk.project.catalog.transcript(stored))


def test_show_says_how_a_run_was_read(tk, handoff):
    text = shown(tk, handoff)
    in_order(
        text,
        "Gaps",
        "the block '<b>\\x1b[2J' is not understood ×2 [2] [6]",
        "Doubt",
        "? conversation 3 answered the user\n",
        'reply_from = ["billing"]\n',
        "Turn 1\n  Conversation 1  triage · answers the user",
        "Let me look.",
        "→ (run by the provider) web_search(",
        "← a page about refunds",
        "Now the shell.",
        "$ ls ✗ 2  shell",
        "      Sub-agent researcher  1 round · 0 calls · conversation 2\n      │  [3] user\n",
        "      │    Thirty days\n",
        "← [2] no such file",
        "read a  (nested)",
        "gap: the block",
        "Conversation 3  billing · answers the user · took over from conversation 1",
        "stop reason: max_tokens",
        "Reply  from [6]\n  Refunded.\n",
    )
    assert "None" not in text and "\x1b" not in text and text.count("Turn 1") == 1


def test_a_remark_before_a_call_is_said_not_to_be_the_reply_only_if_no_answer_follows(tk, handoff):
    assert "not part of the reply" not in shown(tk, handoff)
    handoff.rounds[-1].reply = ""
    assert shown(tk, handoff).count("not part of the reply") == 2


def test_a_request_has_only_the_results_that_are_within_its_messages(handoff):
    stream = io.StringIO()
    handoff.detail.steps[2].prompt = ((0, 3),)
    print_requests(Screen(stream), handoff)
    in_order(stream.getvalue(), "← a page about refunds", "tool (failed, exit 2)\n    no such file")
    assert stream.getvalue().count("no such file") == 1


def test_a_plain_run_has_none_of_it(tk):
    [stored] = tk.add(run(user("Go"), said("Yes")))
    assert tk("show", stored.id).stdout.endswith("\nTurn 1\n  [0] user\n    Go\n  [1] assistant\n    Yes\n")


def test_a_declared_reply_is_shown(tk, handoff):
    handoff.caveats.final_reply = "Done."
    assert "Reply  from the fact final_reply\n  Done.\n" in shown(tk, handoff)


def test_calls_and_conversations_in_json_and_sql(tk, handoff):
    document = transcript_json(handoff, tk.results([handoff.run])[0])
    assert [(each["relation"], each["agent"]) for each in document["conversations"]] == [
        ("main", "triage"),
        ("sub-agent", "researcher"),
        ("main", "billing"),
    ]
    assert document["readings"][0] == {
        "claim": "conversation 3 answered the user",
        "setting": 'reply_from = ["billing"]',
    }
    expected = [(True, None, "provider"), (False, 2, "client"), (None, None, "client")]
    for calls in (document["messages"][1]["calls"], list(TRANSCRIPT_TABLES["tool_calls"](handoff))):
        assert [(call["ok"], call["exit_code"], call["run_by"]) for call in calls] == expected

    for conversation, agent in [({}, "triage"), ({"agent": None}, "main"), ({"main": False}, None)]:
        handoff.detail.conversations[0] = replace(handoff.detail.conversations[0], **conversation)
        assert {row["agent"] for row in TRANSCRIPT_TABLES["tool_calls"](handoff)} == {agent}


def test_a_stop_reason_and_its_gap_through_the_commands(tk):
    response = {"role": "assistant", "content": [{"type": "text", "text": "I will"}], "stop_reason": "max_tokens"}
    [stored] = store_traffic(tk, exchange("/v1/messages", {"model": "m", "messages": [user("Go")]}, response))
    detail = "a response stopped at a limit (max_tokens)"
    assert tk.json("show", stored.run.id)["gaps"] == [{"kind": "cut-short", "detail": detail}]
    assert f"I will\n    stop reason: max_tokens\n    gap: {detail}\n" in tk("show", stored.run.id).stdout
    assert tk.json("list")[0]["gaps"] == 1
    assert tk("list", "--where", "gaps > 0").stdout.endswith("1 gap\n")
    assert tk.rows("select stop_reason from exchanges") == [("max_tokens",)]
    assert tk.rows("select gaps from runs") == [(1,)]


def test_a_recording_names_its_gaps(tk, upstream):
    upstream.script(Says("The key is [redacted]"))
    told = tk("record", "--scenario", "s", "--", *tk.script(ASK + "ask('Go')"), status=0).stderr
    in_order(told, "Recorded 1 run", "Gaps may hide evidence in 1 run", "redacted from what the model said  s #1")


def test_an_import_names_only_its_own_gaps(tk):
    tk.add(with_gap("earlier"), name="same")
    runs = [with_gap(), with_gap(scenario="t"), run(user("Go"), said("Yes"))]
    path = tk.write("new.jsonl", "\n".join(map(json.dumps, runs)))
    told = tk("import", path, "--name", "same", status=0).stderr
    in_order(told, "Imported 3 runs", "Gaps may hide evidence in 2 runs", f"{UNREADABLE}  2 runs, such as s #2")
    assert "earlier" not in told and "looked for" not in told
    assert "Gaps" not in tk("import", path, status=0).stderr


def test_an_import_names_the_gaps_of_a_run_that_it_updates(tk):
    def session(name, *texts):
        messages = [user("Go"), *map(said, texts)]
        lines = [
            {"type": message["role"], "sessionId": name, "uuid": f"{name}{number}", "message": message}
            for number, message in enumerate(messages)
        ]
        return tk.write(f"logs/{name}.jsonl", "\n".join(map(json.dumps, lines)))

    session("other", "It is [redacted]")
    session("grows", "Wait")
    tk("import", "logs", "--scenario", "kept", status=0)
    session("grows", "Wait", "It is [redacted]")
    told = tk("import", "logs", status=0).stderr
    in_order(told, "1 updated", "Gaps may hide evidence in 1 run", "what the model said  kept #1")


def test_a_large_import_says_how_far_it_looked(tk):
    runs = [run(user(f"Go {number}"), said("Yes")) for number in range(sample.MAX_RUNS)] + [with_gap()]
    told = tk("import", tk.write("many.jsonl", "\n".join(map(json.dumps, runs))), status=0).stderr
    assert "Gaps were looked for in the first 500 runs only" in told and UNREADABLE not in told


@pytest.mark.parametrize("format", ["text", "markdown", "html"])
def test_reports_group_equal_gaps_and_cap_the_list(tk, format):
    tk.grader(GRADER)
    tk.add(*[with_gap(f"tool{number}") for number in range(10)], with_gap(), with_gap(), run(user("Go"), said("Yes")))
    text = tk("report", "--format", format).stdout
    in_order(text, "Gaps may hide evidence in 12 runs", UNREADABLE, "2 runs", "tool6", "and 3 other gaps")


def test_only_some_runs_with_gaps_are_opened(tk, monkeypatch):
    runs = tk.add(run(user("Go"), said("Yes")), with_gap(), with_gap(), with_gap())
    catalog = tk.project.catalog
    opened = []
    monkeypatch.setattr(catalog, "transcript", lambda one: opened.append(one) or Catalog.transcript(catalog, one))
    monkeypatch.setattr(gap_summary, "MAX_RUNS_OPENED", 2)
    summary = gap_summary.GapSummary.of_runs(runs, catalog)
    assert opened == runs[1:3]
    assert summary.runs == 3 and "the first 2 of those runs" in summary.footnote


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH")
def test_the_html_report_says_how_a_run_was_read(tk, handoff, monkeypatch, tmp_path):
    change = FileChange(b"calc.py", "changed", before=b"old\n", after=b"new\n")
    verification = Verification("pytest", key="", at=0, exit_status=1, output="1 failed")
    handoff.detail.workspace = WorkspaceResult(Workspace("copy", "original", ""), Diff([change]), [verification])
    monkeypatch.setattr(Catalog, "transcript", lambda *_: handoff)
    with chromium(tmp_path / "profile") as browser:
        browser.open(page(tk))
        browser(OPEN_EVERYTHING)
        [text] = browser.texts(".run")
        assert browser.texts(".call .sub-agent .said") == ["Thirty days"]
        assert browser.texts(".diff .green") == ["+new"]
        assert browser.seen("Runtime.exceptionThrown") == []
    in_order(
        text,
        "the block '<b>\\x1b[2J' is not understood ×2",
        'reply_from = ["billing"]',
        "Reply · from [6]Refunded.",
        "(run by the provider) web_search",
        "$ ls ✗ 2",
        "gap: the block",
        "changed calc.py",
        "$ pytest\n1 failed",
        "Conversation 3: billing · answers the user · took over from conversation 1",
        "[1] assistant · main triage (conversation 1)Let me look.",
        "a page about refundsNow the shell.",
        "Sub-agent researcher",
        "[4] assistant · sub-agent researcher (conversation 2)",
        "← [2] resultno such file",
        "stop reason: max_tokens",
    )


def test_the_judge_sees_the_providers_calls_and_the_reply(handoff):
    quoted = json.loads(_quoted_run(handoff))
    search, shell, _ = quoted[1]["tool_calls"]
    assert (search["run_by"], search["result"]) == ("provider", "a page about refunds")
    assert shell == {"name": "shell", "arguments": '{"command": "ls"}', "ok": False, "exit_code": 2}
    assert quoted[-1] == {"reply": "Refunded.", "source": "from [6]"}


def test_nobody_waits_for_a_tool_that_the_provider_ran(handoff):
    for step in handoff.detail.steps:
        step.started_at = 10.0 * step.seq
        step.ms = 1000
        step.conversation = 0
    assert [period.activity for period in periods(handoff)][:2] == ["model", "tools"]
    handoff.rounds[0].calls = handoff.rounds[0].calls[:1]
    assert [period.activity for period in periods(handoff)][:2] == ["model", "idle"]
