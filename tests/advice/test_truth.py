"""`audit --truth` measures the verdicts against a fact or the pins."""

import pytest

from tests.support.chat import run, said, user


@pytest.fixture
def stored(tk):
    tk.grader("{scenario: s, checks: [{reply_matches: good, name: tone}, fact: {seen: true}]}")
    cases = [("good", 1), ("good", True), ("good", "pass"), ("bad", 0), ("bad", 0.5), ("good", False), ("bad", 1.0)]
    runs = [run(user("Hi"), said(reply), facts={"reward": reward, "seen": True}) for reply, reward in cases]
    undecided = run(user("Hi"), said("good"), facts={"reward": 1, "note": "fine"})
    without_truth = run(user("Hi"), said("good"), facts={"seen": True})
    return tk.add(*runs, undecided, without_truth)


def test_the_graders_against_a_fact(tk, stored):
    assert tk.json("audit", "--truth", "fact:reward", status=0)["truth"] == {
        "both_pass": 3,
        "both_fail": 2,
        "false_pass": 1,
        "false_fail": 1,
        "unknown": 1,
        "kappa": pytest.approx((5 / 7 - 25 / 49) / (1 - 25 / 49)),
        "disagreements": [stored[5].id, stored[6].id],
    }
    printed = tk("audit", "--truth", "fact:reward", status=0).stdout
    assert "Agrees with the truth on 5 of 8 runs (kappa 0.42); 1 unknown" in printed
    assert stored[5].short_id in printed.partition("False passes")[2].partition("False failures")[0]
    assert "truth" not in tk.json("audit", status=0)


def test_one_check_against_the_pins(tk, stored):
    tk("pin", stored[7].id, "pass", status=0)
    truth = tk.json("audit", "--truth", "pins", "--check", "tone", status=1)["truth"]
    assert (truth["both_pass"], truth["unknown"], truth["kappa"]) == (1, 0, None)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--truth reward", "--truth takes `pins` or `fact:PATH`"),
        ("--truth fact:rewrd", "did you mean 'reward'"),
        ("--truth fact:note", 'is "fine"; a truth is true or false'),
        ("--truth pins", "none of the graded runs is pinned"),
        ("--truth fact:reward --check tome", "did you mean 'tone'"),
        ("--check tonne", "no grader has the check 'tonne'; did you mean 'tone'?"),
    ],
)
def test_a_mistake_is_named(tk, stored, arguments, message):
    assert message in tk("audit", *arguments.split(), status=2).stderr
