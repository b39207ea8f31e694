"""`--against` on what real repositories hold: merges, moved folders, several models and scenarios that already fail."""

from xml.etree import ElementTree

import pytest

import tracekit
from tests.grading.test_against import causes, commit, status
from tests.reports.samples import GRADER, trials
from tracekit.core.errors import TracekitError

CONTRACT = "{scenario: s, checks: [{fact: {ok: true}}, {fact: {safe: true}, contract: true}]}"


def failing(safe, night):
    """A run that fails GRADER for each of `safe`, which says whether it keeps the contract."""
    runs = trials("s", "f" * len(safe))
    return [run | {"facts": {"ok": False, "safe": one, "night": night}} for run, one in zip(runs, safe, strict=True)]


@pytest.mark.parametrize(("outcomes", "expected"), [("pf", 3), ("pp", 0)])
def test_a_later_recording_from_main_does_not_hide_the_branchs(tk, outcomes, expected):
    tk.add(*trials("s", "pp"))
    tk.grader(GRADER)
    commit(tk)
    tk.add(*trials("s", outcomes, facts={"on": "branch"}), name="branch")
    tk.add(*trials("s", "pp", facts={"on": "main"}), name="nightly")
    tk.git("add", "traces/nightly")
    tk.git("commit", "-qm", "Add the nightly recording")
    assert status(tk.grade(against="main")) == expected
    tk.add(*trials("s", "pp", facts={"on": "mended"}), name="mended")
    assert status(tk.grade(against="main")) == 0


def test_a_failing_scenario_may_not_break_a_contract_more_often(tk):
    tk.add(*failing([True, False], night=1))
    tk.grader(CONTRACT)
    commit(tk)
    tk.add(*failing([False, True], night=2), name="same")
    assert status(tk.grade(against="main")) == 0
    tk.add(*failing([False, False], night=3), name="worse")
    assert causes(tk.grade(against="main")) == {"agent"}


def test_a_new_contract_counts_on_a_new_recording_of_a_failing_scenario(tk):
    tk.add(*failing([False], night=1))
    tk.grader(GRADER)
    commit(tk)
    tk.grader(CONTRACT)
    tk.add(*failing([False], night=2), name="again")
    assert causes(tk.grade(against="main")) == {"graders"}


def test_a_failed_experiment_with_another_model_excuses_nothing(tk):
    tk.add(*trials("s", "pp", model="usual"))
    tk.add(*trials("s", "ff", model="cheap"), name="experiment")
    tk.grader(GRADER)
    commit(tk)
    tk.add(*trials("s", "pf", model="usual", facts={"night": 2}), name="branch")
    assert causes(tk.grade(against="main")) == {"agent"}


def test_a_store_with_an_absolute_path_has_versions_too(tk):
    tk.write("tracekit.toml", f'store = "{tk.path / "traces"}"')
    tk.add(*trials("s", "p"))
    tk.grader(GRADER)
    commit(tk)
    tk.add(*trials("s", "f"), name="branch")
    assert causes(tk.grade(against="main")) == {"agent"}


def test_a_project_that_moved_is_compared_with_its_old_folder(tk, monkeypatch):
    tk.add(*trials("s", "pf"))
    tk.grader(GRADER)
    commit(tk)
    (tk.path / "evals").mkdir()
    tk.git("mv", "graders", "traces", "evals")
    monkeypatch.chdir(tk.path / "evals")
    assert tracekit.grade(against="main").exit_status == 0


@pytest.mark.parametrize("path", ["main", "main/notes.md"])
def test_a_path_without_graders_is_no_baseline(tk, path):
    tk.add(*trials("s", "p"))
    tk.grader(GRADER)
    tk.write("main/notes.md", "# Notes")
    with pytest.raises(TracekitError, match="no project and no graders"):
        tk.grade(against=path)


def test_the_option_is_a_floor_and_the_setting_is_not(tk):
    tk.add(*trials("s", "pf"))
    tk.grader(GRADER)
    tk.write("tracekit.toml", 'min_pass_rate = "90%"')
    commit(tk)
    assert [tracekit.grade(against="main", min_pass_rate=rate).exit_status for rate in (None, "90%")] == [0, 1]


def test_a_rate_that_the_agent_lowered_is_not_blamed_on_the_graders(tk):
    tk.add(*trials("a", "p"), *trials("b", "f"))
    tk.grader(GRADER)
    tk.write("tracekit.toml", 'min_pass_rate = "50%"')
    commit(tk)
    tk.add(*trials("a", "f"), name="branch")
    assert causes(tk.grade(against="main")) == {"agent"}


def test_junit_gives_each_models_trial_a_name_of_its_own(tk):
    tk.add(*trials("s", "p", model="a"), *trials("s", "f", model="b"), name="both")
    tk.grader(GRADER)
    cases = ElementTree.fromstring(tk("grade", "--format", "junit", status=1).stdout).iter("testcase")
    assert [case.get("name") for case in cases] == ["s #1 in both for a", "s #1 in both for b"]


def test_the_heading_does_not_call_an_unknown_recording_no_worse(tk):
    tk.add(*trials("s", "p"))
    tk.grader(GRADER)
    commit(tk)
    tk.add(*trials("s", "u"), name="branch")
    assert (
        "worse in none of 1 newly recorded scenario, and unknown in 1"
        in tk("grade", "--against", "main", status=3).stdout
    )
