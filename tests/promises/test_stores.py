"""What a release stored opens, whole, in every later one. The stores here are never made again."""

import json
import shutil
from hashlib import sha256
from pathlib import Path

import pytest

from tracekit.grading.pins import Pin
from tracekit.store.tags import read_tags
from tracekit.upkeep.checkout import check_out

STORES = sorted(Path(__file__).with_name("stores").iterdir())


def contents(tk):
    """Each run's names, facts, verdicts and stored bytes."""
    project = tk.project
    catalog = project.catalog
    evaluator = project.evaluator()
    for read in catalog.transcripts(catalog.runs):
        run, source = read.run, catalog.lane(read).source
        yield {
            "run": [run.id, run.recording, run.scenario, run.trial, run.complete, run.stimulus],
            "read": [read.reply, [call.name for call in read.calls], read.facts],
            "verdicts": [check.verdict for check in evaluator.grade(read).checks],
            "source": source and [source[0], sha256(source[1]).hexdigest()],
            "exchanges": [
                [one.method, one.path, one.status, one.transfer, round(one.started_at, 3), one.ms, one.chunks]
                + [sha256(body).hexdigest() for body in (one.request_body, one.response_body)]
                for one in catalog.exchanges(read)
            ],
        }


@pytest.mark.parametrize("folder", STORES, ids=lambda folder: folder.name)
def test_a_released_store_opens_whole(tk, folder):
    shutil.copytree(folder, tk.path, dirs_exist_ok=True)
    assert json.loads(json.dumps(list(contents(tk)))) == json.loads((folder / "expected.json").read_text())
    assert not tk.project.catalog.faults and not tk.grade(every_run=True).broken_pins
    tk("verify", status=0)


def test_released_forks_are_still_forks(tk):
    shutil.copytree(Path(__file__).with_name("stores") / "format-2-forks", tk.path, dirs_exist_ok=True)
    parent, *forks = tk.project.catalog.runs
    assert {(run.fork.parent, run.fork.round) for run in forks} == {(parent.id, 2)}
    assert [run.input_tokens for run in forks] == [100, 100, 200, 100]
    assert tk.grade().total == 1


def test_a_released_diff_still_rebuilds_its_files(tk):
    shutil.copytree(Path(__file__).with_name("stores") / "format-2", tk.path, dirs_exist_ok=True)
    first = tk.transcripts()[0]
    check_out(tk.project, first, tk.path / "out")
    files = {str(path.relative_to("out")): path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}
    assert files == {
        "src/calc.py": b"def add(a, b):\n    return a + b\n",
        "src/logo": b"\0\xff",
        "src/alias": b"\0\xff",
    }
    assert [(one.exit_status, one.output) for one in first.detail.workspace.verifications] == [
        (1, "1 failed\n"),
        (0, ""),
    ]
    assert not tk.grade().stale


def test_released_tags_pins_judgements_and_repeats_still_count(tk):
    shutil.copytree(Path(__file__).with_name("stores") / "format-1-reviewed", tk.path, dirs_exist_ok=True)
    live, replay, imported = tk.project.catalog.runs
    assert (replay.replays, imported.recordings) == (live.id, ("imported", "imported-again"))
    assert read_tags(tk.project.store) == {imported.id: {"wrong-city": "Cusco was the Inca capital"}}
    grading = tk.grade()
    assert grading.pins == {imported.id: Pin("fail"), f"{imported.id} right": Pin("fail", "It is Lima", "right")}
    # The other judge answered later, but this one was named again after that.
    assert grading.judge == "openai/first"
    assert [(result.run.id, result.score) for result in grading.graded] == [(replay.id, 1), (imported.id, 0.125)]
