"""Tests of `export`, `copy` and the formats of `sql`."""

import csv
import io
import json

import duckdb
import pytest

from tests.importers.samples import SAMPLES, imported
from tests.support.chat import asks, offered, result, run, said, system, used, user
from tests.support.environment import SHARED, needs_shared
from tests.support.traffic import chat, exchange, store_traffic
from tracekit.exporting.chat import chat_line
from tracekit.exporting.runs import export_runs
from tracekit.importing.files import import_files
from tracekit.project.project import Project
from tracekit.project.selection import EVERYTHING
from tracekit.upkeep.copying import copy_runs
from tracekit.upkeep.labelling import label_runs

RUN_FIELDS = ("scenario", "trial", "model", "incomplete", "stalled", "seconds", "input_tokens", "output_tokens", "cost")
MESSAGE_FIELDS = ("role", "text", "turn", "seeded", "conversation", "parts")
ROUND_FIELDS = ("turn", "text", "main", "status", "malformed", "message")
STEP_FIELDS = ("opening", "usage", "cost", "ms")
CALL_FIELDS = ("name", "arguments", "result", "result_message", "partial")


def fields(value, names):
    return {name: getattr(value, name) for name in names}


def round_evidence(transcript, round_):
    step = transcript.step(round_)
    return {
        "round": fields(round_, ROUND_FIELDS),
        "step": fields(step, STEP_FIELDS),
        "offered": transcript.offered(round_),
        "request": transcript.request(step),
        "calls": [fields(call, CALL_FIELDS) for call in round_.calls],
    }


def evidence(project):
    """Return all that a check can read of each run."""
    return [
        {
            "run": fields(transcript.run, RUN_FIELDS),
            "facts": transcript.facts,
            "rounds": [round_evidence(transcript, round_) for round_ in transcript.rounds],
            "messages": [fields(message, MESSAGE_FIELDS) for message in transcript.messages],
        }
        for transcript in project.catalog.transcripts(project.catalog.runs)
    ]


def exported(tk, to):
    """Export every run, and return a new project that has imported the export."""
    export = export_runs(tk.project, EVERYTHING, to)
    path = tk.write(f"export.{to}", b"".join(export.content))
    other = Project(tk.path / f"from-{to}")
    import_files(other, [path])
    return other


def record_awkward_runs(tk):
    tools = [offered("search")]
    start = [system("Help."), user("2+2?"), said("4"), user("Find it.")]
    call = asks(("search", {}), ("search", {"again": True}))
    store_traffic(
        tk,
        chat([system("You are a customer."), user("Begin.")], said("Find it.")),
        chat(start, 500, tools),
        chat(start, call, tools),
        chat([system("Search."), user("it")], asks(("grep", {})), [offered("grep")], model="small"),
        exchange("/v1/audio/speech", b"\xff\x00", b"\xfe\x01"),
        chat([*start, call, result("b", "c2"), result("a")], said("Found."), tools),
        chat([system("Help."), user("In short: found."), user("Thanks.")], said("Welcome.")),
    )
    store_traffic(tk, chat([user("a")], said("A")), chat([user("a"), said("A"), user("b")], 429), trial=2)
    store_traffic(tk, chat([user("x")], said("X")), chat([user("y")], said("Y")), scenario=None)
    label_runs(tk.project, [tk.project.catalog.runs[0].id], facts={"reward": 1})
    tk.write("tracekit.toml", "[roles]\nuser = 'You are a customer'")


@pytest.mark.parametrize("to", ["chat", "har"])
def test_recorded_runs_come_back_the_same(tk, to):
    record_awkward_runs(tk)
    assert evidence(exported(tk, to)) == evidence(tk.project)


def test_every_import_comes_back_the_same_through_chat(tk):
    for number, content in enumerate(SAMPLES.values()):
        imported(tk, content, scenario=f"s{number}")
    assert evidence(exported(tk, "chat")) == evidence(tk.project)


@needs_shared
def test_real_runs_come_back_the_same_through_chat(tk):
    tk.write("tracekit.toml", "[protocols]\n'*-1000*' = 'json-actions'")
    import_files(tk.project, sorted(SHARED.glob("data/runs/*.jsonl")))
    before = evidence(tk.project)
    assert len(before) == 456
    assert any(transcript.rounds[-1].status for transcript in tk.transcripts() if transcript.rounds)
    assert evidence(exported(tk, "chat")) == before


def test_a_chat_export_is_fit_for_fine_tuning(tk):
    record_awkward_runs(tk)
    tk.grader("{scenario: s, checks: [calls_tool: search]}")
    [line] = map(json.loads, tk("export", "--to", "chat", "--verdict", "pass", status=0).stdout.splitlines())
    assert line["messages"][:3] == [system("Help."), user("2+2?"), said("4") | {"weight": 0}]
    assert "grep" not in json.dumps(line["messages"]) and "customer" not in json.dumps(line["messages"])
    keys = {key for message in line["messages"] for key in message}
    assert keys == {"role", "content", "tool_calls", "tool_call_id", "weight"}


def test_a_plain_run_is_exported_as_it_came(tk):
    line = run(user("Hi"), used("look"), said("Done."), trial=3, tools=[offered("look")], facts={"a": 1})
    tk.add(line)
    assert json.loads(chat_line(tk.transcripts()[0])) == line
    assert "no HTTP traffic" in tk("export", "--to", "har", status=2).stderr
    assert json.loads(tk("export", "--format", "chat", status=0).stdout) == line


def test_copied_runs_keep_their_ids_and_bring_nothing_of_their_neighbours(tk):
    record_awkward_runs(tk)
    tk.add(run(said("private")), run(said("shared"), facts={"a": 1}))
    project = tk.project
    positions = (0, 1, 3, 5)
    chosen = [project.catalog.runs[position] for position in positions]
    ids = [stored.id for stored in chosen]
    assert "Copied 4 runs" in tk("copy", *ids, "--to", "report/traces", status=0).stderr
    other = Project(tk.path / "report/traces")
    assert other.catalog.runs == chosen
    assert evidence(other) == [evidence(project)[position] for position in positions]
    stored = type(tk)(tk.path / "report").stored_bytes()
    assert b"shared" in stored and b"private" not in stored and b'"X"' not in stored
    assert copy_runs(project, project.catalog.runs, other.store.root) == (2, 4)


def test_sql_writes_csv_and_parquet(tk):
    tk.add(run(said('a "b",\nc')))
    query = "select reply, trial, cost, [trial] as several from runs"
    rows = csv.reader(io.StringIO(tk("sql", query, "--format", "csv", status=0).stdout))
    assert list(rows) == [["reply", "trial", "cost", "several"], ['a "b",\nc', "1", "", "[1]"]]
    tk("sql", query, "-o", "out/runs.parquet", status=0)
    assert duckdb.read_parquet("out/runs.parquet").fetchall() == [('a "b",\nc', 1, None, [1])]
