"""`--against` compares two states of the project, and the gates of a whole suite."""

import io
from xml.etree import ElementTree

import pytest

import tracekit
from tests.reports.samples import GRADER, trials
from tracekit.reports.formats import junit

READS = "import helper\ndef ok(run):\n    return helper.WANT in open('data/want.txt').read()\n"


def commit(tk):
    tk.git("init", "-qb", "main")
    tk.git("add", ".")
    tk.git("commit", "-qm", "Start")


def status(grading):
    """Return the exit status, having checked that JUnit agrees with it."""
    stream = io.BytesIO()
    junit.grade(grading, stream)
    root = ElementTree.fromstring(stream.getvalue())
    assert bool(int(root.get("failures")) + int(root.get("errors"))) == bool(grading.exit_status)
    return grading.exit_status


def causes(grading):
    return {regression.cause for regression in grading.contrast.regressions.values()}


def test_a_new_recording_is_a_regression_only_if_it_fails_more(tk):
    tk.add(*trials("s", "pf"))
    tk.grader(GRADER)
    commit(tk)
    tk.add(*trials("s", "fp", facts={"night": 2}), name="same")
    assert status(tk.grade(against="main")) == 0
    tk.add(*trials("s", "ff", facts={"night": 3}), name="worse")
    grading = tk.grade(against="main")
    assert (status(grading), causes(grading), grading.flips) == (1, {"agent"}, [])


@pytest.mark.parametrize("excuse", ["known_gap: later", "pass_if: 1/2"])
def test_a_failure_that_loses_its_excuse_is_a_regression(tk, excuse):
    tk.add(*trials("s", "pf"))
    tk.grader(GRADER.replace("checks", f"{excuse}, checks"))
    commit(tk)
    tk.grader(GRADER)
    grading = tk.grade(against="main")
    assert (status(grading), causes(grading), len(grading.contrast.rule_changes)) == (1, {"graders"}, 1)


def test_the_baseline_has_its_own_data_and_modules_and_borrows_what_is_ignored(tk):
    tk.add(*trials("s", "p"))
    tk.grader("{scenario: s, checks: [python: c.py:ok]}")
    tk.write("graders/c.py", READS)
    tk.write("lib/helper.py", "WANT = 'old'")
    tk.write("data/want.txt", "old")
    tk.write(".gitignore", "data/\n__pycache__/\n")
    commit(tk)
    tk.write("lib/helper.py", "WANT = 'newer'")
    found = tk("grade", "--against", "main", env={"PYTHONPATH": str(tk.path / "lib")}, status=1)
    assert "1 flip against main" in found.stdout and "stopped passing" in found.stdout


def test_a_baseline_that_breaks_is_never_fine(tk):
    tk.add(*trials("s", "p"))
    tk.grader("{scenario: s, checks: [python: c.py:ok]}")
    tk.write("graders/c.py", "def ok(run):\n    return bool(open('later.txt').read())\n")
    commit(tk)
    tk.write("later.txt", "here")
    assert status(tk.grade(against="main")) == 3


def test_a_suite_is_judged_by_its_rate_unless_a_contract_fails(tk):
    tk.add(*trials("s", "ppfu"))
    tk.grader(GRADER)
    assert [tracekit.grade(min_pass_rate=rate).exit_status for rate in ("50%", 0.51)] == [0, 1]
    tk.write("tracekit.toml", 'min_pass_rate = "50%"')
    assert status(tk.grade()) == 0
    tk.grader("{scenario: s, checks: [{fact: {ok: true}, contract: true}]}")
    assert status(tk.grade()) == 1


def test_each_name_in_a_scenario_list_needs_a_run_and_pass_if_keeps_models_apart(tk):
    tk.add(*trials("s", "ppp", model="a"), *trials("s", "pff", model="b"))
    tk.grader("{scenario: [s, typo], checks: [replies: true]}")
    assert status(tk.grade()) == 3
    tk.grader(GRADER.replace("checks", "pass_if: 2/3, checks"))
    assert [(gate.model, gate.verdict) for gate in tk.grade().gates] == [("a", "pass"), ("b", "fail")]
