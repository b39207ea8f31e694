import subprocess

import pytest

from tests.importers import samples
from tests.importers.samples import BODIES, LINE_SAMPLES, SAMPLES, document, har, har_entry, imported, lines
from tests.support.chat import run, said, user
from tracekit.core.errors import FileError
from tracekit.importing import ledger
from tracekit.importing.files import import_files
from tracekit.store import writer
from tracekit.upkeep.labelling import label_runs

EARLIER = {
    "claude-code": lines(samples.CLAUDE_CODE[:4]),
    "codex": lines(samples.CODEX[:5]),
    "codex-exec": lines(samples.CODEX_EXEC[:3]),
    "bare-messages": lines(samples.MESSAGES[:2]),
    "otel-lines": lines(LINE_SAMPLES["otel-lines"][1:]),
    "atif": document(samples.ATIF | {"steps": samples.ATIF["steps"][:2]}),
    "har": har(har_entry(1, *BODIES[0])),
}


@pytest.mark.parametrize("name", EARLIER)
def test_a_grown_file_updates_its_run_and_an_older_copy_does_not(tk, name):
    [before] = imported(tk, EARLIER[name])
    label_runs(tk.project, [before.run.id], scenario="named", facts={"seen": True})
    assert import_files(tk.project, [tk.write("grown", SAMPLES[name])]).updated == 1
    [after] = imported(tk, EARLIER[name])
    assert (before.reply, after.reply, after.run.incomplete) == ("", samples.REPLY, None)
    assert (after.run.id, after.run.scenario, after.facts) == (before.run.id, "named", {"seen": True})


def test_both_versions_in_one_import_are_one_run(tk):
    import_files(tk.project, [tk.write("a", EARLIER["codex"]), tk.write("b", SAMPLES["codex"])])
    assert [read.reply for read in tk.transcripts()] == [samples.REPLY]


def test_a_half_written_line_is_made_good_later(tk):
    imported(tk, SAMPLES["claude-code"][:-20], skip_bad=True)
    assert [(read.reply, read.run.incomplete) for read in imported(tk, SAMPLES["claude-code"])] == [
        (samples.REPLY, None)
    ]


def test_another_run_with_the_same_id_replaces_nothing(tk):
    other = document(samples.ATIF | {"steps": [*samples.ATIF["steps"][:2], {"source": "agent", "message": "Rain."}]})
    for content in (SAMPLES["atif"], other, other, SAMPLES["atif"]):
        runs = imported(tk, content)
    assert [read.reply for read in runs] == [samples.REPLY, "Rain."]


def test_stored_files_are_read_once_to_learn_their_ids(tk, monkeypatch):
    imported(tk, SAMPLES["chat"])
    imported(tk, SAMPLES["chat"])
    monkeypatch.setattr(ledger, "read_outline", None)
    assert import_files(tk.project, [tk.path / "input"]).already_there == 1


def test_a_large_import_keeps_its_order_across_files_or_stores_nothing(tk, monkeypatch):
    monkeypatch.setattr(writer, "ROLL_BYTES", 1000)
    runs = [run(user("Count."), said(str(number)), user("." * 999 * (number == 20))) for number in range(40)]
    with pytest.raises(FileError, match="input:41"):
        imported(tk, lines(runs) + b"{")
    assert not [path for path in tk.path.rglob("*") if ".trace" in path.name]
    assert [read.reply for read in imported(tk, runs)] == list(map(str, range(40)))
    assert len(tk.project.store.files()) > 4


def test_a_worker_hides_a_key_that_was_learned_after_the_first_file(tk):
    key, (request, response) = "an-opaque-key-of-a-gateway", BODIES[0]
    for number in range(20):
        tk.write(f"logs/0{number}.har", har(har_entry(number, request, response)))
    carrying = har_entry(38, request, response, headers=[{"name": "api-key", "value": key}])
    tk.write("logs/6.har", har(har_entry(37, request.replace("{", f'{{"user": "{key}", ', 1), response), carrying))
    tk.write("logs/7.har", har(har_entry(39, request + " " * 1000, response)))
    # In a process of its own, since workers aren't forked beside the threads that other tests leave.
    source = "from tracekit import cli; from tracekit.store import writer; writer.ROLL_BYTES = 2000; cli.main()"
    subprocess.run([*tk.script(source), "import", "logs"], check=True)
    assert len(tk.project.store.files()) > 2 and key.encode() not in tk.stored_bytes()


def test_traffic_that_is_mostly_headers_is_not_all_held_for_one_file(tk, monkeypatch):
    monkeypatch.setattr(writer, "ROLL_BYTES", 20_000)
    headers = [{"name": f"x-{number}", "value": "v" * 100} for number in range(100)]
    for number in range(4):
        tk.write(f"logs/{number}.har", har(har_entry(number, *BODIES[0], headers=headers)))
    import_files(tk.project, [tk.path / "logs"])
    assert len(tk.project.store.files()) == 4
