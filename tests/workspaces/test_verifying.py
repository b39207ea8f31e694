"""The checks on a workspace, and verifying stored runs again."""

import json
import sys

import pytest

from tests.support.calc import BROKEN, FIX, KEY, VERIFIER
from tests.support.chat import run, said, used, user
from tracekit.advice.learning.choice import choose_checks
from tracekit.advice.learning.lesson import Lesson
from tracekit.advice.learning.tool_roles import ToolRoles
from tracekit.advice.starters import starter_grader, write_starters
from tracekit.checks.verifiers import Verifiers
from tracekit.core.workspace import Verification
from tracekit.grading.output import warnings
from tracekit.workspaces.verifiers import input_state, input_states, verifier_key

VERIFIED = {"verifier_passes": True}


def flips(report):
    return [(flip["before"], flip["after"]) for flip in report["flips"]]


def test_the_checks_read_the_diff_and_the_verifier(tk, calc):
    calc.will_run(f"{FIX}; echo '# Notes' > notes.md; printf 'x\\0 blob' > src/data.bin")
    calc.grader(
        {"changes_only": ["src/**", "*.md"]},
        {"changes_only": ["src/**"]},
        {"changes_only": ["**", "!*.md"]},
        {"changes_only": []},
        {"diff_matches": [r"^ +return a \+ b$", "Notes"]},
        {"diff_matches": "def add"},
        {"diff_matches": "a - b|blob|notes"},
        VERIFIED,
        verifier="echo running; echo 1 failed >&2; exit 1",
    )
    tk("run", status=1)
    in_files = "in notes.md, src/calc.py, src/data.bin"
    assert calc.checks() == [
        ("pass", "3 files changed, within src/**, *.md"),
        ("fail", "added notes.md, outside src/**"),
        ("fail", "added notes.md, outside **, !*.md"),
        ("fail", "added notes.md, changed src/calc.py, added src/data.bin, but nothing may change"),
        ("pass", 'src/calc.py gained "return a + b"; notes.md gained "Notes"'),
        ("fail", f"no added line matches /def add/ {in_files}"),
        ("fail", f"no added line matches /a - b|blob|notes/ {in_files}"),
        ("fail", "the verifier exited with 1: 1 failed"),
    ]
    shown = tk("show", tk.transcripts()[0].run.id).stdout
    assert "-    return a - b\n    +    return a + b" in shown and "added src/data.bin (binary, 7 bytes)" in shown
    assert tk.rows("select changed_files, verifier_status from runs") == [
        (["notes.md", "src/calc.py", "src/data.bin"], 1)
    ]


def test_without_a_workspace_no_such_check_passes(tk, calc):
    tk.add(
        {
            "scenario": "fix-add",
            "messages": [{"role": "user", "content": "Fix."}, {"role": "assistant", "content": "Done."}],
        }
    )
    calc.grader({"changes_only": ["**"]}, {"not": {"diff_matches": "x"}}, VERIFIED)
    assert [verdict for verdict, reason in calc.checks() if "had no workspace" in reason] == ["unknown"] * 3


def test_what_is_redacted_or_over_the_limit_is_a_gap_for_just_the_checks_that_need_it(tk, calc):
    tk.write("tracekit.toml", "max_diff_mb = 0.01")
    tk.write("key", KEY)
    calc.will_run(f'{FIX}; seq 9000 > src/big; cp "$TRACEKIT_ROOT/key" src/key')
    checks = [{"changes_only": "src/**"}, {"diff_matches": r"a \+ b"}, {"not": {"diff_matches": "8999"}}, VERIFIED]
    calc.grader(*checks, {"does_not_call": "drop_table"}, verifier="cat src/key")
    tk("run", status=3)
    assert [verdict for verdict, _ in calc.checks()] == ["pass", "pass", "unknown", "pass", "pass"]
    [transcript] = tk.transcripts()
    assert [gap.kind for gap in transcript.gaps if "changes" in gap.hides] == ["missing", "redacted"]
    assert KEY.encode() not in tk.stored_bytes()

    calc.grader(VERIFIED, verifier="! grep -r sk-ant src")
    done = tk("grade", "--run-verifiers", status=3)
    assert "1 run could not be verified: the content of src/big is not kept" in done.stderr
    assert "a secret was redacted from src/key" in tk("checkout", transcript.run.id, "out", status=3).stderr


def test_an_edited_verifier_is_unknown_until_it_is_run_again_and_then_flips_with_no_request(tk, calc):
    calc.grader(VERIFIED, verifier="grep -q 'a plus b' src/calc.py")
    tk("run", status=1)
    requests = len(calc.upstream.received)

    calc.grader(VERIFIED, verifier=f"echo ran >> {tk.path}/log; {VERIFIER}")
    assert calc.checks() == [
        ("unknown", "the verifier has been edited since it ran; run `tracekit grade --run-verifiers`")
    ]
    assert tk.grade().exit_status == 3 and not tk.grade().stale
    assert flips(tk.json("grade", "--run-verifiers", status=0)) == [("fail", "pass")]

    files = tk.project.store.files()
    assert "Ran the verifier on 1 run: 1 passed" in tk("grade", "--run-verifiers", status=0).stderr
    assert tk.project.store.files() == files  # it had nothing new to keep
    assert tk.grade().exit_status == 0 and (tk.path / "log").read_text() == "ran\nran\n"
    assert len(calc.upstream.received) == requests and calc.source.read_text() == BROKEN


def test_an_edit_of_a_hidden_test_is_an_edit_of_the_verifier(tk, calc):
    tk.write("hidden/fix-add.py", "from src.calc import add\nassert add(2, 2) == 5")
    calc.grader(verifier=None)
    verifier = f'PYTHONPATH=. {sys.executable} "$TRACEKIT_ROOT/hidden/$TRACEKIT_SCENARIO.py"'
    tk.grader(json.dumps({"scenario": "*", "verifier": verifier}), "verifier.yaml")
    tk.grader(json.dumps({"scenario": "fix-*", "checks": [VERIFIED]}), "checks.yaml")
    tk("run", status=1)
    assert tk.project.grade().exit_status == 1

    tk.write("hidden/fix-add.py", "from src.calc import add\nassert add(2, 2) == 4")
    assert "has been edited since it ran, in hidden/fix-add.py" in calc.checks()[0][1]
    assert tk.project.grade().exit_status == 3  # no cached result stands in
    assert flips(tk.json("grade", "--run-verifiers", status=0)) == [("fail", "pass")]


def test_an_earlier_result_counts_again_only_if_it_had_the_same_inputs(tmp_path):
    def result(status, **inputs):
        return Verification("check", verifier_key("check"), at=status, exit_status=status, inputs=inputs)

    (tmp_path / "hidden").write_text("today's")
    todays = result(0, hidden=input_state(tmp_path / "hidden").digest)
    assert Verifiers(tmp_path).find("a", [todays, result(1, hidden="another")]) == todays
    assert "edited" in Verifiers(tmp_path).find("a", [result(0), result(1, hidden="another")])


@pytest.mark.parametrize(
    "command",
    [
        "cp $TRACEKIT_ROOT/hidden/*.py . && pytest",
        'cp -R "$TRACEKIT_ROOT"/hid*/* .',
        "bash -c 'pytest -q $TRACEKIT_ROOT/hidden'",
        "PYTHONPATH=.:$TRACEKIT_ROOT/hidden python -m unittest discover",
        "sh $TRACEKIT_ROOT/verify.sh",
    ],
)
def test_a_new_hidden_test_is_an_edit_however_the_tests_are_named(tk, command):
    tk.write("hidden/test_old.py", "")
    tk.write("verify.sh", '# the agent\'s work\npytest "${TRACEKIT_ROOT}/hidden"\n')
    states = input_states(command, tk.path, {"TRACEKIT_ROOT": str(tk.path)})
    inputs = {name: state.digest for name, state in states.items()}
    kept = Verification(command, verifier_key(command), at=0, exit_status=0, inputs=inputs)
    tk.write("hidden/__pycache__/test_old.pyc", "")
    assert Verifiers(tk.path).find("a", [kept]) == kept
    tk.write("hidden/test_new.py", "")
    assert "edited" in Verifiers(tk.path).find("a", [kept])


def test_a_glob_that_starts_with_the_workspaces_path_is_a_slip(tk, calc):
    calc.record()
    calc.grader(
        {"not": {"changes_only": ["calc/src/**"]}},
        {"not": {"changes_only": ["calc/docs/**"]}},
        {"not": {"changes_only": ["calc/**"]}},
    )
    checks = calc.checks()
    assert [verdict for verdict, _ in checks] == ["unknown", "pass", "pass"]
    assert "relative to it; write `src/**`" in checks[0][1]


def test_verifiers_as_people_write_them(tk, calc):
    tk.write("hidden/a test", "")
    tk.write("graders/check.sh", "true")
    calc.record()

    def verified(verifier):
        calc.grader(VERIFIED, verifier=verifier)
        warnings = tk("grade", "--run-verifiers").stderr
        [(verdict, reason)] = calc.checks()
        return verdict, f"{reason}\n{warnings}"

    assert verified("false\necho checked")[0] == verified("false | tail")[0] == "fail"
    assert verified("yes | head -1")[0] == "unknown"
    assert verified(["test", "-f", "$TRACEKIT_ROOT/hidden/a test"])[0] == "pass"
    assert verified("no-such-runner -q")[0] == verified("$TRACEKIT_ROOT/graders/check.sh")[0] == "unknown"
    assert verified("sh -c 'kill -9 $$'; true")[0] == "unknown"
    without_packages = [sys.executable, "-I", "-S", "-m"]
    assert verified([*without_packages, "pytest"])[0] == "unknown"
    assert verified([*without_packages, "made_by_the_agent"])[0] == "fail"
    assert verified("./made-by-the-agent")[0] == "fail"
    assert "is $TRACEKIT_ROOT/hidden" in verified("ls ./hidden")[1]
    assert "is $TRACEKIT_ROOT/graders/check.sh" in verified("sh check.sh")[1]
    assert verified(r"printf '\033[32m=== 1 passed ===\033[0m'")[1].startswith("the verifier passed: 1 passed\n")

    calc.grader(VERIFIED, verifier=["ruff check", "pytest -q"])
    assert "the words of one command" in tk("grade", status=2).stderr


def test_a_stored_verifier_counts_but_is_never_run(tk, calc):
    calc.record("--verifier", f"echo ran >> {tk.path}/log")
    tk.grader(json.dumps({"scenario": "fix-add", "checks": [VERIFIED]}))
    assert "no grader gives fix-add a `verifier`" in tk("grade", "--run-verifiers", status=0).stderr
    assert (tk.path / "log").read_text() == "ran\n"


def test_a_verifier_that_times_out_decides_nothing(tk, calc):
    calc.grader(VERIFIED)
    tk("record", "--scenario", "fix-add", "--workspace", "calc", "--verifier", "sleep 60", "--timeout", 1, "--", "true")
    calc.grader(VERIFIED, verifier="sleep 60")
    assert calc.checks() == [("unknown", "the verifier timed out after 1 s")]


def test_the_workspace_is_part_of_the_stimulus_but_its_ignored_files_are_not(tk, calc):
    tk.write("calc/.gitignore", "*.log")
    calc.grader(VERIFIED)
    tk("run", status=0)
    calc.record("--verifier", VERIFIER)
    tk.write("calc/debug.log", "noise")
    calc.source.write_bytes(BROKEN.replace("\n", "\r\n").encode())
    assert not tk.grade().stale

    tk.write("calc/README", "Hint: use +.")
    assert list(tk.grade().stale.values()) == ["the workspace of fix-add changed"] * 2
    run_id = tk.transcripts()[0].run.id
    assert "has changed since the run was recorded" in tk("checkout", run_id, "out", status=2).stderr
    assert not (tk.path / "out").exists()

    tk.write("old/.gitignore", "*.log")
    tk.write("old/src/calc.py", BROKEN)
    tk("checkout", run_id, "out", "--workspace", "old", status=0)
    assert (tk.path / "out/src/calc.py").read_text() == BROKEN.replace("-", "+")
    assert "not an empty folder" in tk("checkout", run_id, "out", "--workspace", "old", status=2).stderr


def test_slips_in_a_glob_or_a_pattern_are_named_and_audit_finds_a_check_that_cannot_fail(tk, calc):
    calc.record()
    calc.grader({"changes_only": "src"}, {"not": {"diff_matches": "return a + b"}}, verifier=None)
    (glob_verdict, glob_reason), (pattern_verdict, pattern_reason) = calc.checks()
    assert glob_verdict == pattern_verdict == "unknown"
    assert "src/**" in glob_reason and r"a \+ b" in pattern_reason

    calc.grader({"changes_only": "**"}, {"changes_only": "src/**"}, {"diff_matches": "return"}, verifier=None)
    assert [check["can_fail"] for check in tk.json("audit")["checks"]] == [False, True, True]


def test_a_first_grader_checks_the_verifier_that_the_runs_had(tk, calc):
    calc.record("--verifier", VERIFIER)
    calc.will_run("touch notes.md")
    calc.record("--verifier", VERIFIER)
    fixed, unfixed = tk.project.catalog.runs

    [starter] = write_starters(tk.project, [unfixed])
    assert "# - changes_only: [notes.md]" in starter.read_text()
    assert ["verifier_passes" in result.failed_checks for result in tk.results([fixed, unfixed])] == [False, True]

    lesson = Lesson(passing=tk.transcripts()[:1], failing=[])
    assert VERIFIED in [check.source for check in choose_checks(lesson, ToolRoles([lesson]))]


def test_a_first_grader_suggests_nothing_from_the_path_of_a_trials_copy(tk, calc):
    calc.record()
    [trial] = tk.transcripts()
    copy = trial.detail.origin.workspace
    tk.add(run(user("Fix it."), used("bash", {"command": f"ls {copy}"}), said(f"Fixed {copy}/a.py")))
    in_copy = tk.transcripts()[-1]
    in_copy.detail.origin.workspace = copy

    text = starter_grader("s", [in_copy])
    assert "reply_mentions_all: [fixed]" in text and "tool_args" not in text


def test_fix_says_how_to_correct_a_verifier_that_every_run_fails(tk, calc):
    calc.grader(VERIFIED, verifier="false")
    calc.record("--repeat", 3, "--jobs", 3, "--verifier", "false")
    [suspect] = tk.json("fix", status=0)["suspects"]
    assert "`tracekit grade --run-verifiers`" in suspect["detail"]


def test_a_verifier_that_no_check_reads_is_warned_of(tk, calc):
    tk.add(run(said("Done."), scenario="fix-add"))
    calc.grader({"replies": True})
    [warning] = warnings(tk.grade())
    assert "main.yaml:1: no check reads the `verifier`" in warning

    tk.grader("{scenario: fix-*, checks: [verifier_passes: true]}", name="all.yaml")
    assert warnings(tk.grade()) == []
