"""A run's diff and its verifications stay with it, wherever it goes."""

import shutil

import pytest

from tests.support.calc import FIX, VERIFIER
from tracekit.exporting.runs import export_runs
from tracekit.importing.files import import_files
from tracekit.project.project import Project
from tracekit.project.selection import EVERYTHING
from tracekit.upkeep.copying import copy_runs
from tracekit.upkeep.pruning import prune
from tracekit.upkeep.reverifying import run_verifiers
from tracekit.upkeep.scrubbing import scrub

LEAK = "hunter2-hunter2"


@pytest.fixture
def verified(tk, calc):
    """Two runs, each with a binary file, a leaked word and two verifications."""
    calc.will_run(f"{FIX}; printf '\\0\\377' > logo; printf 'hunter2-%s' hunter2 > leak")
    calc.record("--repeat", 2, "--jobs", 2, "--verifier", "false")
    calc.grader({"verifier_passes": True}, verifier=f"cat leak; {VERIFIER}")
    run_verifiers(tk.project, EVERYTHING, jobs=2)
    assert [[one.exit_status for one in result.verifications] for result in calc.results()] == [[1, 0], [1, 0]]
    return calc


def results_in(project):
    transcripts = project.catalog.transcripts(project.catalog.runs)
    return {transcript.run.trial: transcript.detail.workspace for transcript in transcripts}


def first_lines(folder):
    return {path.read_bytes()[:11] for path in folder.rglob("*.trace")}


def test_they_survive_a_copy_and_both_exports_and_can_be_scrubbed_there(tk, verified):
    expected = results_in(tk.project)
    copy_runs(tk.project, tk.project.catalog.runs, tk.path / "copy")
    for format, suffix in (("chat", "jsonl"), ("har", "har")):
        path = tk.write(f"runs.{suffix}", b"".join(export_runs(tk.project, EVERYTHING, format).content))
        import_files(Project(tk.path / format), [path])

    for name in ("traces", "copy", "chat", "har"):
        project = Project(tk.path / name)
        assert results_in(project) == expected and project.grade().exit_status == 0
        scrub(project, [LEAK])
        scrubbed = results_in(project)[1]
        assert (
            LEAK not in repr(scrubbed) and scrubbed.diff.omission == "a secret was redacted from leak in the workspace"
        )
        assert project.grade().exit_status == 0
    assert LEAK.encode() not in tk.stored_bytes()
    assert (
        first_lines(tk.path / "traces")
        == first_lines(tk.path / "copy")
        == first_lines(tk.path / "har")
        == {b"tracekit 2\n"}
    )


def test_a_prune_on_one_branch_merges_with_a_verification_on_another(tk, verified):
    expected = results_in(tk.project)[2]
    shutil.copytree(tk.path / "traces", tk.path / "branch", ignore=shutil.ignore_patterns(".cache"))
    branch = Project(tk.path / "branch")
    common = branch.store.files()
    verified.grader({"verifier_passes": True}, verifier="exit 7")
    run_verifiers(branch, EVERYTHING, jobs=1)

    prune(tk.project, [run for run in tk.project.catalog.runs if run.trial == 1])
    assert results_in(tk.project) == {2: expected}
    for file in set(branch.store.files()) - set(common):
        shutil.copy(tk.path / "branch" / file.path, tk.path / "traces" / file.path)
    [merged] = verified.results()
    assert merged.diff == expected.diff and [one.exit_status for one in merged.verifications] == [1, 0, 7]


def test_a_store_without_workspaces_stays_in_the_first_format(tk):
    tk("record", "--scenario", "plain", "--", "true", status=0)
    assert first_lines(tk.path / "traces") == {b"tracekit 1\n"}
