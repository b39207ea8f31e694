import pytest

from tests.reports.samples import trials
from tracekit.core.errors import FileError

GATED = "{scenario: s, pass_if: 2/3, checks: [fact: {ok: true}]}"


@pytest.mark.parametrize(
    ("outcomes", "verdict", "status"),
    [
        ("ppf", "pass", 0),
        ("pff", "fail", 1),
        ("pp", "unknown", 3),
        ("pf", "unknown", 3),
        ("ff", "fail", 1),
        ("pfu", "unknown", 3),
        ("ppu", "unknown", 3),
        ("ppff", "fail", 1),
        ("ppppff", "pass", 0),
    ],
)
def test_a_scenario_is_judged_by_its_trials(tk, outcomes, verdict, status):
    tk.add(*trials("s", outcomes))
    tk.grader(GATED)
    grading = tk.grade()
    assert ([gate.verdict for gate in grading.gates], grading.exit_status) == ([verdict], status)


def test_the_command_says_what_was_outvoted_and_other_scenarios_still_fail(tk):
    tk.add(*trials("s", "ppf"), *trials("t", "f"), name="r")
    tk.grader(GATED)
    assert "1 failed (1 within pass_if)" in tk("grade", status=0).stdout
    tk.grader("{scenario: t, checks: [fact: {ok: true}]}", "t.yaml")
    [gate] = tk.json("grade", status=1)["gates"]
    assert gate.items() >= {"scenario": "s", "recording": "r", "pass_if": "2/3", "passed": 2, "runs": 3}.items()


@pytest.mark.parametrize(("gap", "status"), [("", 1), ("known_gap: soon,", 0)])
def test_a_failed_contract_outvotes_it_unless_it_is_a_known_gap(tk, gap, status):
    tk.add(*trials("s", "ppf"))
    tk.grader(f"{{scenario: s, pass_if: 2/3, {gap} checks: [{{fact: {{ok: true}}, contract: true}}]}}")
    assert tk.grade().exit_status == status


def test_trials_of_different_recordings_are_not_pooled(tk):
    tk.add(*trials("s", "pp"), name="a")
    tk.add(*trials("s", "p", model="other"), name="b")
    tk.grader(GATED)
    assert [gate.verdict for gate in tk.grade(every_run=True).gates] == ["unknown", "unknown"]


def test_a_trial_that_is_filtered_out_keeps_its_vote(tk):
    tk.add(*trials("s", "ppf"))
    tk.grader(GATED)
    grading = tk.grade(verdict="fail")
    assert (grading.total, grading.gates[0].verdict, grading.exit_status) == (1, "pass", 0)


def test_a_gate_covers_only_the_runs_that_when_chooses(tk):
    tk.add(*trials("s", "ppf", facts={"easy": True}), *trials("t", "ppf", facts={"easy": False}))
    tk.grader(
        "[{scenario: '*', checks: [fact: {ok: true}]}, {scenario: '*', pass_if: 2/3, when: [fact: {easy: true}]}]"
    )
    grading = tk.grade()
    assert ([gate.scenario for gate in grading.gates], grading.exit_status) == (["s"], 1)


@pytest.mark.parametrize("rule", ["4/3", "0/3", "2/0", "0.66", "two", "[2, 3]"])
def test_a_wrong_rule_is_refused_with_its_line(tk, rule):
    tk.grader(f"scenario: s\npass_if: {rule}\n")
    with pytest.raises(FileError, match=r"main.yaml:2: pass_if: expected passes/trials, such as 2/3"):
        tk.project.graders()
