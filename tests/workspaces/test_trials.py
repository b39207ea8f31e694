"""Trials in workspaces, through `record`, `run` and `replay`."""

import json
from pathlib import Path

import pytest

from tests.support.calc import BROKEN, FIX, VERIFIER
from tests.support.workspace import wait_until


def test_trials_side_by_side_each_begin_with_the_original_and_leave_it_alone(tk, calc):
    calc.will_run(f"{FIX} && echo $TRACEKIT_TRIAL >> trial.txt")
    done = calc.record("--repeat", 3, "--jobs", 3, "--verifier", f"touch verified; echo ok; {VERIFIER}")

    assert all(BROKEN in received.json["messages"][0]["content"] for received in calc.upstream.received)
    assert [path.name for path in calc.folder.rglob("*")] == ["src", "calc.py"] and calc.source.read_text() == BROKEN
    assert done.stderr.count("the verifier passed") == 3
    for transcript in tk.transcripts():
        result = transcript.detail.workspace
        files = {change.name: change.after.decode() for change in result.diff.files}
        assert files == {"src/calc.py": BROKEN.replace("-", "+"), "trial.txt": f"{transcript.run.trial}\n"}
        assert [(one.exit_status, one.output) for one in result.verifications] == [(0, "ok\n")]
    copies = {transcript.detail.origin.workspace for transcript in tk.transcripts()}
    assert len(copies) == 3 and len(set(map(len, copies))) == 1
    assert all(Path(copy).name == "calc" and not Path(copy).parent.exists() for copy in copies)


def test_a_replay_gets_the_recorded_workspace_but_never_runs_the_recorded_verifier(tk, calc):
    calc.record("--verifier", f"echo once >> {tk.path}/verified")
    done = tk("replay", "--name", "again", "--", *calc.agent, status=0)
    assert "no miss" in done.stderr and calc.source.read_text() == BROKEN
    assert (tk.path / "verified").read_text() == "once\n"
    recorded, replayed = calc.results()
    assert replayed.diff == recorded.diff and replayed.workspace.path != recorded.workspace.path

    done = tk("replay", "--verifier", "echo 1 failed; exit 4", "--", *calc.agent, status=0)
    assert "fix-add #1  the verifier exited with 4  1 failed" in done.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--workspace", "clac", "--", "true"], "the workspace clac is not there"),
        (["--workspace", "calc/src/calc.py", "--", "true"], "is not a folder"),
        (["--verifier", "true", "--", "true"], "needs --workspace"),
        (["--workspace", "calc", "--verifier", " ", "--", "true"], "empty"),
        (["--workspace", "calc"], "need a command"),
    ],
)
def test_a_mistake_in_the_options_is_refused_before_anything_is_stored(tk, calc, options, message):
    assert message in tk("record", *options, status=2).stderr
    assert not (tk.path / "traces").exists()


def test_repeating_without_a_workspace_warns_once_if_the_work_tree_changes(tk, calc):
    tk.git("init", "-q")
    assert "work tree" not in tk("record", "--repeat", 2, "--", "true").stderr
    warned = tk("record", "--repeat", 3, "--", "sh", "-c", "echo more >> calc/src/calc.py").stderr
    assert warned.count("a trial changed the git work tree (calc/src/calc.py)") == 1 and "--workspace" in warned

    tk.grader(json.dumps({"scenario": "edit", "command": "rm -f calc/src/calc.py"}))
    assert "a `workspace` in the grader" in tk("run", "--repeat", 2).stderr


def test_a_file_that_is_outside_the_workspace_is_explained_but_the_program_may_be_there(tk, calc):
    tk.write("agent.sh", "#!/bin/sh\ntouch made").chmod(0o755)
    tk.write("hidden.sh", "true")
    done = tk("record", "--workspace", "calc", "--verifier", "sh hidden.sh", "--scenario", "a", "--", "./agent.sh")
    assert "the verifier runs in a copy of calc, which has no hidden.sh" in done.stderr
    assert [change.name for change in calc.results()[0].diff.files] == ["made"]


def test_a_workspace_may_hold_the_project_and_each_case_may_have_its_own(tk, calc):
    tk.write("graders/cases.csv", "id,folder,word\nroot,.,calc\ncalc,calc,src\n")
    tk.write("agent.py", "import os\ndef look():\n    open('seen', 'w').close()\n    return sorted(os.listdir())")
    tk.grader("""
        cases: cases.csv
        scenario: look-{{id}}
        workspace: "{{folder}}"
        function: agent.py:look
        verifier: test -d {{word}} -a ! -e traces -a ! -e graders
        checks: [{verifier_passes: true}, {changes_only: [seen]}]
    """)
    tk("run", "--repeat", 2, status=0)
    grading = tk.grade()
    assert grading.total == 4 and grading.exit_status == 0 and not list(tk.path.rglob("seen"))


def test_a_signal_stops_the_verifier_keeps_the_diff_and_deletes_the_copy(tk, calc):
    verifier = 'touch "$TRACEKIT_ROOT/began"; sleep 60'
    process = tk.start("record", "--scenario", "a", "--workspace", "calc", "--verifier", verifier, "--", *calc.agent)
    wait_until((tk.path / "began").exists)
    process.terminate()
    process.communicate(timeout=30)
    [result] = calc.results()
    assert process.returncode == 143 and result.verifications[0].verdict == "unknown"
    assert [change.name for change in result.diff.files] == ["src/calc.py"] and not Path(result.workspace.path).exists()


def test_what_a_command_leaves_running_does_not_change_what_is_verified(tk, calc):
    command = "(until test -e verifying; do sleep 0.01; done; touch late) >/dev/null 2>&1 &"
    verifier = "touch verifying; sleep 0.2; test ! -e late"
    tk("record", "--scenario", "a", "--workspace", "calc", "--verifier", verifier, "--", "sh", "-c", command)
    assert calc.results()[0].verifications[0].verdict == "pass"


@pytest.mark.parametrize("then", ["true", 'ln -s "$TRACEKIT_ROOT/calc" calc'])
def test_a_command_that_removes_its_copy_is_not_verified_and_stops_no_other_trial(tk, calc, then):
    options = ["--scenario", "a", "--workspace", "calc", "--verifier", "touch made", "--repeat", 2]
    tk("record", *options, "--", "sh", "-c", f"cd ..; rm -r calc; {then}", status=0)
    assert [(bool(result.diff.problem), result.verifications) for result in calc.results()] == [(True, [])] * 2
    assert not (calc.folder / "made").exists()
