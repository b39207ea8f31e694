import pytest

from tests.support.chat import run, said, user
from tracekit.grading.pins import Pin, read_pins

GRADER = """
scenario: s
checks:
  - {name: is polite, reply_matches: '%s'}
  - {name: short, max_reply_chars: 20}
"""


@pytest.fixture
def runs(tk):
    """A polite run, a curt one, and one that is polite in other words and too long."""
    replies = ["Please wait.", "No.", "Kindly wait a little longer for it."]
    tk.grader(GRADER % "please")
    return tk.add(*(run(user("hi"), said(reply)) for reply in replies))


def test_several_runs_are_pinned_at_once_or_not_at_all(tk, runs):
    _, curt, long = runs
    assert "no run" in tk("pin", curt.id, "zzz", "fail", status=2).stderr
    assert "is not one of 'pass', 'fail'" in tk("pin", "fail", curt.id, status=2).stderr
    assert "name the runs" in tk("pin", "fail", status=2).stderr
    assert "did you mean 'short'" in tk("pin", curt.id, "fail", "--check", "shrot", status=2).stderr
    assert not read_pins(tk.path / "graders")

    assert "Pinned 2 runs as fail" in tk("pin", curt.id, long.id, curt.short_id, "fail", "--note", "n").stderr
    assert read_pins(tk.path / "graders") == {curt.id: Pin("fail", "n"), long.id: Pin("fail", "n")}


def test_a_pin_on_a_check_is_about_that_check_alone(tk, runs):
    _, _, long = runs
    tk.project.pin([long], Pin("fail"))
    tk("pin", long.id, "pass", "--check", "is polite", status=0)
    assert "is pinned as pass on the check is polite, but is now fail" in tk("grade").stdout
    truth = tk.json("audit", "--truth", "pins", "--check", "is polite")["truth"]
    assert (truth["false_fail"], truth["both_fail"]) == (1, 0)

    tk.grader(GRADER % "please|kindly")
    assert not tk.grade().broken_pins
    tk.grader("{scenario: s, checks: [max_reply_chars: 20]}")
    assert [result.run for result in tk.grade().broken_pins] == [long]
    assert "no check of that name applies" in tk("grade").stdout


def test_pinning_every_failure_keeps_a_label_that_says_otherwise(tk, runs):
    _, curt, long = runs
    tk("pin", curt.id, "fail", "--check", "is polite", status=0)
    assert "left out 1 run" in tk("pin", "pass", "--check", "is polite", status=0).stderr
    verdicts = {run_id: pin.verdict for run_id, [pin] in tk.grade().pins_by_run.items()}
    assert verdicts == {curt.id: "fail", long.id: "pass"}


def test_with_no_run_the_runs_that_fail_the_check_are_pinned_and_outlast_a_prune(tk, runs):
    _, curt, long = runs
    tk("pin", "fail", "--check", "is polite", status=0)
    assert set(tk.grade().pins_by_run) == {curt.id, long.id}
    tk("prune", "--recording", curt.recording, "--yes", status=0)
    assert {one.id for one in tk.project.catalog.runs} == {curt.id, long.id}
    assert not tk.grade().orphaned_pins


def test_fix_follows_a_checks_pin_and_never_breaks_one(tk, runs):
    _, _, long = runs
    tk.project.pin([long], Pin("pass", check="short"))
    [fix] = tk.json("fix")["fixes"]
    assert (fix["check"], fix["basis"]) == ("short", "pins")

    tk.project.pin([long], Pin("fail", check="short"))
    assert "short" not in [fix["check"] for fix in tk.json("fix", long.id)["fixes"]]


def test_many_pins_go_in_among_the_old_ones_in_order(tk):
    tk.grader("{scenario: s, checks: [replies: true]}")
    stored = sorted(tk.add(*(run(user("hi"), said(f"{number}")) for number in range(9))), key=lambda one: one.id)
    tk.project.pin(stored[::3], Pin("fail", "old"))
    tk.project.pin(stored[1:], Pin("pass"))
    pins = read_pins(tk.path / "graders")
    assert list(pins) == [one.id for one in stored]
    assert [pin.verdict for pin in pins.values()] == ["fail"] + ["pass"] * 8
