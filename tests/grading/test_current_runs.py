"""Which runs count, once a scenario has been recorded, imported or replayed more than once."""

import json

import pytest

from tests.replay.test_replay import AGENT
from tests.support.chat import run, said, user
from tests.support.traffic import chat, store_traffic
from tests.support.upstream import Says
from tracekit.project.selection import Selection
from tracekit.upkeep.copying import copy_runs

GRADER = "scenario: '*'\nchecks:\n  - reply_matches: yes please\n"


def good(scenario="s", words="yes please", **fields):
    return run(user("Well?"), said(words), scenario=scenario, **fields)


def bad(scenario="s", **fields):
    return run(user("Well?"), said("no"), scenario=scenario, **fields)


def current(tk, **selection):
    return sorted(result.verdict for result in tk.grade(**selection).covered)


@pytest.fixture(autouse=True)
def grader(tk):
    tk.grader(GRADER)


def test_a_failure_that_an_import_has_seen_counts_for_the_new_recording(tk):
    tk.add(bad(trial=1), good(trial=2), name="first")
    tk.add(bad(trial=1), good(words="yes please!", trial=2), name="second")
    assert current(tk) == ["fail", "pass"]
    assert len(tk.project.select(Selection(recording="second"))) == 2


def test_a_named_import_counts_although_nothing_in_it_is_new(tk):
    tk.add(bad(), name="first")
    tk.add(good(), name="second")
    assert current(tk) == ["pass"]
    tk.add(bad(), name="third")
    assert current(tk) == current(tk, recording="latest") == ["fail"]
    assert tk.json("compare", "second", "third")["overall"]["difference"] == -1


def test_a_night_that_recorded_nothing_is_no_all_clear(tk):
    tk.add(good(), name="baseline")
    assert tk.json("compare", "baseline", "latest", status=3)["doubts"] == ["nothing has been recorded since baseline"]


def test_an_old_log_that_is_imported_last_is_latest_and_not_current(tk):
    for name, began in (("new", 1.8e9), ("old", 1.7e9)):
        store_traffic(tk, chat([user("Well?")], said(name), started_at=began), recording=name)
    for selection in ({}, {"recording": "latest"}):
        [notice] = tk.grade(**selection).read_notices()
        assert notice.startswith("old was added last")


def test_importing_an_old_file_again_changes_nothing_and_says_how_to_make_it_count(tk):
    tk.add(bad(), name="first")
    tk.add(good(), name="second")
    files = tk.project.store.files()
    done = tk("import", tk.write("again.jsonl", json.dumps(bad())), status=0)
    assert "import it with --name" in " ".join(done.stderr.split())
    assert tk.project.store.files() == files


def test_a_run_that_comes_again_under_another_scenario_hides_nothing_of_its_own(tk):
    both = tk.write("both.jsonl", "\n".join(json.dumps(one) for one in (good(None), bad(None))))
    tk("import", both, "--scenario", "s", status=0)
    tk("import", tk.write("one.jsonl", json.dumps(good(None))), "--scenario", "other", "--name", "second", status=0)
    assert current(tk) == ["fail", "pass"]


def test_a_repeat_outlives_the_pruning_of_its_first_recording_and_a_copy(tk):
    tk.add(bad(trial=1), good(trial=2), name="first")
    tk.add(bad(trial=1), good(words="yes please!", trial=2), name="second")
    copy_runs(tk.project, tk.project.catalog.runs, tk.path / "copy")
    assert tk.json("grade", "--store", "copy", status=1)["summary"]["failed"] == 1
    tk("prune", "--recording", "first", "--yes", status=0)
    assert current(tk) == ["fail", "pass"]


@pytest.mark.parametrize(
    ("later", "notice"),
    [
        ([good("a", "yes please!", model="big"), good("b", "yes please!", model="big")], "fewer trials"),
        ([good("a", f"yes please {n}", model="small") for n in (1, 2)], "another model"),
        ([good("a", f"yes please {n}", model="big") for n in (1, 2)], "second, lacks b"),
    ],
)
def test_a_recording_that_hides_failures_or_borrows_passes_is_named(tk, later, notice):
    tk.add(bad("a", model="big"), good("a", model="big"), good("b", model="big"), name="first")
    tk.add(*later, name="second")
    assert notice in " ".join(tk("grade", status=0).stdout.split())


def test_a_like_for_like_recording_gets_no_notice(tk):
    tk.add(bad("a"), good("b"), name="first")
    tk.add(good("a"), good("b", "yes please!"), name="second")
    assert "totals" not in tk("grade", status=0).stdout


def test_a_kept_replay_supersedes_only_the_run_that_it_replays(tk, upstream):
    upstream.model = lambda request: Says("yes please" if request["messages"][-1]["content"] == "nicely" else "no")
    agent = tk.script(AGENT)
    tk("record", "--scenario", "s", "--repeat", "2", "--", *agent, "rudely", status=0)
    first = tk.project.catalog.runs[0]
    tk("replay", "--scenario", "s", "--trial", "1", "--on-miss", "record", "--", *agent, "nicely", status=0)
    assert current(tk) == ["fail", "pass"]
    assert first.id not in {result.run.id for result in tk.grade().covered}
    tk.grader(GRADER + "pass_if: 1/2\n")
    assert [gate.verdict for gate in tk.grade().gates] == ["pass"]


def test_a_trial_that_came_again_votes_with_the_rest_of_its_new_recording(tk):
    tk.grader(GRADER + "pass_if: 2/3\n")
    tk.add(bad(trial=1), good(trial=2), good(trial=3), name="first")
    tk.add(bad(trial=1), *[good(words="yes please!", trial=trial) for trial in (2, 3)], name="second")
    for selection, recording in (({}, "second"), ({"recording": "first"}, "first"), ({"verdict": "fail"}, "second")):
        assert [(gate.recording, gate.verdict) for gate in tk.grade(**selection).gates] == [(recording, "pass")]


@pytest.mark.parametrize("later", ["a", "misnamed"])
def test_require_all_refuses_passes_that_the_newest_recording_lacks(tk, later):
    tk.grader(GRADER.replace("'*'", "[a, b]"))
    tk.add(good("a"), good("b"), name="first")
    tk.add(good(later, "yes please!"), name="second")
    assert tk("grade", "--require-all", status=3).stdout.count("lacks") == 1


def test_a_python_check_that_changes_its_folder_moves_nothing_else(tk):
    tk.write("graders/checks.py", "import os\ndef wanders(run):\n    os.chdir('/')\n    return True\n")
    tk.grader("scenario: s\nchecks:\n  - python: checks.py:wanders\n")
    tk.add(good())
    tk("grade", "-o", "result.json", status=0)
    assert (tk.path / "result.json").exists()


@pytest.mark.parametrize("selection", [{"scenario": "typo"}, {"model": "other"}])
def test_a_selection_without_runs_is_inconclusive_in_a_store_with_older_ones(tk, selection):
    tk.add(bad(), name="first")
    tk.add(good(), name="second")
    grading = tk.grade(**selection)
    assert (grading.read_notices(), grading.exit_status) == ([], 3)
