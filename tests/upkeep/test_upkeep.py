"""Tests of `verify`, `prune`, `label` and `scrub`."""

import json
from random import Random

import pytest
from msgspec.structs import replace

from tests.importers.samples import SAMPLES, imported
from tests.support.chat import run, said, used, user
from tests.support.traffic import chat, exchange, store_traffic
from tracekit.checks.answers import Answer, AnswerFile, kept_judgements
from tracekit.core.errors import TracekitError
from tracekit.store import writer as writer_module
from tracekit.store.records import Header, Opening
from tracekit.store.writer import Writer
from tracekit.upkeep.labelling import label_runs
from tracekit.upkeep.pruning import plan_pruning, prune
from tracekit.upkeep.scrubbing import scrub
from tracekit.upkeep.verifying import verify

SECRET = 'open "sesame"'


def live_writer(tk, recording="live"):
    return Writer(tk.project.store, Header(recording, 1.0, "0"), tk.project.secrets())


def say(writer, lane, text):
    writer.add_exchange(lane, chat([user(text)], said(text), number=lane.next_number()))


def record(writer, trial, text="hi"):
    lane = writer.open_lane(Opening(f"{trial:016x}", "s", trial, 1.7e9))
    say(writer, lane, text)
    writer.close_lane(lane)


def prune_recording(tk, name):
    return prune(tk.project, plan_pruning(tk.project, [name]).to_delete)


def test_verify_names_the_runs_that_damage_costs(tk):
    with live_writer(tk) as writer:
        record(writer, 1)
        lane = writer.open_lane(Opening("2" * 16, "s", 2))
        say(writer, lane, "hi")
        say(writer, lane, Random(0).randbytes(4000).hex(" "))
        writer.close_lane(lane)
        record(writer, 3)
    assert "no damage" in tk("verify", status=0).stdout
    [path] = tk.path.rglob("*.trace")
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
    [finding] = tk.json("verify", status=1)["findings"]
    assert [(affected["trial"], affected["lost"]) for affected in finding["runs"]] == [(2, False), (3, True)]
    assert finding["all_named"]


def test_a_killed_recorder_leaves_no_damage_but_a_cut_import_is_damage(tk):
    writer = live_writer(tk)
    record(writer, 1)
    writer.discard()
    tk.add(run(said("a")), name="imported")
    for path in tk.path.rglob("*.trace"):
        path.write_bytes(path.read_bytes()[:-3])
    findings = verify(tk.project).findings
    assert [(finding.file.partition("/")[0], finding.damage) for finding in findings] == [
        ("live", False),
        ("imported", True),
    ]


def test_verify_notices_that_a_runs_first_file_is_gone(tk, monkeypatch):
    monkeypatch.setattr(writer_module, "ROLL_BYTES", 1)
    with live_writer(tk) as writer:
        lane = writer.open_lane(Opening("0" * 16, "s"))
        for number in range(12):
            say(writer, lane, str(number))
        writer.close_lane(lane)
    min(tk.path.rglob("*.trace")).unlink()
    [finding] = verify(tk.project).findings
    assert finding.problem == "is missing" and finding.runs[0].id == "0" * 16


def test_prune_asks_and_keeps_pinned_runs_as_they_were(tk):
    _, pinned = tk.add(run(said("forget me")), run(said("b")), name="old")
    [newer] = tk.add(run(said("c")), name="new")
    label_runs(tk.project, [pinned.id], facts={"note": 1})
    tk.write("graders/pins.yaml", f"'{pinned.id}': {{verdict: pass}}")
    assert "--yes" in tk("prune", "--recording", "old", input="", status=2).stderr
    assert "Nothing was deleted" in tk("prune", "--recording", "old", input="n\n", status=0).stderr
    assert "Deleted 1 run" in tk("prune", "--recording", "old", input="y\n", status=0).stderr
    assert b"forget me" not in tk.stored_bytes()
    assert [(transcript.run, transcript.facts) for transcript in tk.transcripts()] == [
        (pinned, {"note": 1}),
        (newer, {}),
    ]


def test_prune_by_age_splits_unlabelled_traffic_and_keeps_ids(tk):
    old = chat([user("a")], said("A"))
    recent = chat([user("b")], said("B"), started_at=4e9)
    _, kept = store_traffic(tk, old, recent, scenario=None)
    assert prune(tk.project, plan_pruning(tk.project, older_than=86400).to_delete).deleted == 1
    assert [transcript.run for transcript in tk.transcripts()] == [kept.run] and not verify(tk.project).findings
    with pytest.raises(TracekitError, match="say what to delete"):
        plan_pruning(tk.project)


def test_a_run_that_was_labelled_into_another_recording_survives_its_first(tk):
    moved, _ = tk.add(run(said("a")), run(said("b")), name="raw")
    [(labelled, _)] = label_runs(tk.project, [moved.id], scenario="good", name="curated")
    assert prune_recording(tk, "raw").deleted == 1 and tk.project.catalog.runs == [labelled]


def test_upkeep_leaves_a_running_recorders_files_alone(tk, monkeypatch):
    monkeypatch.setattr(writer_module, "ROLL_BYTES", 1)
    with live_writer(tk) as writer:
        for trial in range(1, 6):
            record(writer, trial, SECRET)
        assert len(tk.project.store.files()) > 1
        assert prune_recording(tk, "live").kept == {"still being recorded": 5}
        report = scrub(tk.project, [SECRET])
        assert report.skipped and not report.changed
        record(writer, 6)
    assert [stored.complete for stored in tk.project.catalog.runs] == [True] * 6
    assert prune_recording(tk, "live").deleted == 6 and not tk.project.store.files()


def _what_a_scrub_keeps(transcript):
    """All of a run but its count of gaps, since what was redacted is one."""
    return replace(transcript.run, gaps=0), transcript.detail.origin.digest


def test_scrub_takes_a_secret_out_of_the_scenario_of_a_run_that_was_imported_twice(tk):
    for name in ("first", "second"):
        tk.add(run(said("Done."), scenario="refund-sesame-street"), name=name)
    scrub(tk.project, ["sesame-street"])
    assert b"sesame" not in tk.stored_bytes()
    assert [one.recordings for one in tk.project.catalog.runs] == [("first", "second")]


def test_scrub_takes_a_secret_out_of_everything_and_keeps_ids_and_answers(tk):
    deltas = [{"choices": [{"delta": {"content": text}}]} for text in ("It is op", 'en "ses', 'ame".')]
    stream = "".join(f"data: {json.dumps(delta)}\n\n" for delta in deltas).encode() + b"data: [DONE]\n\n"
    store_traffic(tk, exchange("/v1/chat/completions", {"messages": [user(SECRET)]}, stream), scenario=None)
    [stored] = tk.add(run(used("unlock", {"word": SECRET}), said("Done.")))
    imported(tk, SAMPLES["codex"])
    label_runs(tk.project, [stored.id], facts={"word": SECRET})
    AnswerFile(tk.project.store, tk.project.secrets()).keep(Answer("q", "m", 1, "pass", f"It says {SECRET}."))
    before = [_what_a_scrub_keeps(transcript) for transcript in tk.transcripts()]
    assert len(scrub(tk.project, [SECRET], dry_run=True).changed) == 4 and b"sesame" in tk.stored_bytes()
    assert "Scrubbed 4 files" in tk("scrub", "--secret", "-", input=SECRET, status=0).stderr
    assert b"sesame" not in tk.stored_bytes() and not verify(tk.project).findings
    after = tk.transcripts()
    assert [_what_a_scrub_keeps(transcript) for transcript in after] == before
    assert (after[0].reply, after[1].calls[0].args) == ("It is [redacted].", {"word": "[redacted]"})
    assert kept_judgements(tk.project.store).answers["q"].reason == "It says [redacted]."
    with pytest.raises(TracekitError, match="8 characters"):
        scrub(tk.project, ["role"])
