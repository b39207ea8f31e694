import pytest

from tests.support.chat import run, said, used, user
from tracekit.project.selection import Selection

HELLO, BYE = run(user("hi"), said("Hello")), run(user("hi"), used("wave"), said("Bye"))


def grade(tk, checks=None, **options):
    if checks:
        tk.grader(f"scenario: s\nchecks: [{checks}]")
    return tk.grade(**options)


def flips(grading):
    return [
        (result.before, result.verdict, [(one.name, one.how) for one in result.changes]) for result in grading.flips
    ]


@pytest.mark.parametrize(
    ("checks", "verdict", "status"),
    [
        ("replies: true", "pass", 0),
        ("replies: false, fact: {x: 1}", "fail", 1),
        ("replies: true, fact: {x: 1}", "unknown", 3),
        ("fact: {x: 1}, max_rounds: {$fact: word}", "error", 3),
    ],
)
def test_the_worst_check_decides_the_verdict_and_the_exit_status(tk, checks, verdict, status):
    tk.add(HELLO | {"facts": {"word": "many"}})
    tk.grader(f"scenario: s\nchecks: [{checks}]")
    assert [one["verdict"] for one in tk.json("grade", status=status)["runs"]] == [verdict]


def test_nothing_graded_is_not_success(tk):
    assert "there is no store" in tk("grade", status=3).stdout
    tk.add(HELLO)
    assert "tracekit init" in tk("grade", status=3).stdout
    assert "no graders at" in tk("grade", "--graders", "typo", status=2).stderr


def test_a_grader_that_matches_no_run_is_named_with_the_nearest_scenario(tk):
    tk.add(HELLO | {"scenario": "refund"})
    tk.grader("- {scenario: refund, checks: [replies: true]}\n- {scenario: refnud, checks: [replies: true]}")
    assert "main.yaml:2: scenario 'refnud' matches no run; the nearest is 'refund'" in tk("grade", status=3).stdout
    tk("grade", "--recording", "latest", status=3)
    tk("grade", "--scenario", "refund", status=0)


def test_totals_cover_current_runs_and_flips_cover_all(tk):
    tk.add(BYE, BYE | {"scenario": "unlabelled"}, name="march")
    tk.add(HELLO, HELLO | {"scenario": "unlabelled"}, name="april")
    grading = grade(tk, "reply_matches: hello")
    assert (grading.total, grading.older_count, grading.ungraded, grading.exit_status) == (1, 1, 2, 0)
    assert grade(tk, every_run=True).exit_status == grade(tk, recording="march").exit_status == 1
    assert [one.run.recording for one in grade(tk, "reply_matches: hello|bye").flips] == ["march"]


def test_with_a_model_each_model_has_its_own_current_runs(tk):
    tk.add(HELLO | {"model": "a"}), tk.add(BYE | {"model": "b"})
    assert grade(tk, "replies: true").total == 1
    assert grade(tk, model="*").total == 2


def test_the_same_flips_show_until_the_next_edit_that_loads(tk):
    tk.add(HELLO, BYE)
    assert flips(grade(tk, "reply_matches: hello")) == []
    expected = [("fail", "pass", [("reply_matches", "edited")])]
    assert flips(grade(tk, "reply_matches: hello|bye")) == flips(grade(tk)) == expected
    tk.grader("scenario: [")
    tk("grade", status=2)
    assert flips(grade(tk, "reply_matches: hello|bye")) == expected
    assert flips(grade(tk, "reply_matches: bye|hello")) == []


def test_an_inserted_check_is_not_blamed_on_its_neighbours(tk):
    tk.add(BYE)
    grade(tk, "reply_matches: b, reply_matches: y")
    assert flips(grade(tk, "reply_matches: z, reply_matches: b, reply_matches: y")) == [
        ("pass", "fail", [("reply_matches", "added")])
    ]
    assert flips(grade(tk, "reply_matches: y")) == [
        ("fail", "pass", [("reply_matches", "removed"), ("reply_matches#2", "removed")])
    ]


def test_a_run_that_one_side_does_not_grade_is_no_flip(tk):
    tk.add(HELLO, BYE | {"scenario": "t"})
    grade(tk, "replies: true")
    tk.grader("{scenario: t, checks: [replies: false]}")
    assert flips(grade(tk)) == []


def test_against_a_git_ref_only_regressions_fail(tk):
    tk.add(HELLO, BYE, HELLO | {"scenario": "new"})
    tk.grader("{scenario: s, checks: [reply_matches: hello]}")
    tk.git("init", "-qb", "main"), tk.git("add", "graders"), tk.git("commit", "-qm", "Add a grader")
    assert tk.json("grade", "--against", "main", status=0)["summary"]["failed"] == 1
    tk.grader("{scenario: s, checks: [reply_matches: bye]}")
    assert [flip["after"] for flip in tk.json("grade", "--against", "main", status=1)["flips"]] == ["fail", "pass"]
    tk.grader("[{scenario: s, checks: [replies: true]}, {scenario: new, checks: [replies: false]}]")
    tk("grade", "--against", "main", status=1)
    tk("grade", "--against", "graders", status=0)
    assert "neither a git ref nor a path" in tk("grade", "--against", "mian", status=2).stderr


def test_a_known_gap_is_shown_but_sets_no_exit_status(tk):
    tk.add(HELLO)
    tk.grader("{scenario: s, known_gap: it never waves, checks: [calls_tool: wave]}")
    assert "known gap: it never waves" in tk("grade", status=0).stdout
    tk.grader("{scenario: s, checks: [replies: false]}", "other.yml")
    tk("grade", status=1)


def test_when_chooses_runs_and_given_makes_them_unknown(tk):
    tk.add(HELLO, BYE)
    for key, expected in (("when", [None, "pass"]), ("given", ["unknown", "pass"])):
        tk.grader(f"{{scenario: s, {key}: [calls_tool: wave], checks: [reply_matches: bye]}}")
        assert [result.verdict for result in grade(tk).selected] == expected
    tk.grader("{scenario: s, when: [fact: {role: admin}], checks: [replies: true]}")
    assert grade(tk).unknown == 2


def test_a_failed_run_gets_the_first_mode_in_a_configurable_order(tk):
    tk.add(BYE)
    checks = "{replies: false, mode: chatty}, reply_matches: x, calls_tool: x, only_tools: []"
    assert grade(tk, checks).selected[0].failure_mode == "hallucinated tool"
    tk.write("tracekit.toml", 'failure_modes = ["chatty"]')
    assert grade(tk).selected[0].failure_mode == "chatty"


def test_all_has_the_mode_of_the_check_that_fails(tk):
    tk.add(HELLO, BYE)
    graded = grade(tk, "all: [does_not_call: wave, reply_matches: bye]")
    assert [result.failure_mode for result in graded.selected] == ["wrong answer", "permission violation"]


def test_a_note_beside_the_graders_is_no_edit(tk):
    tk.add(BYE), tk.grader("", "own.py")
    grade(tk, "replies: false"), grade(tk, "replies: true")
    tk.grader("About these graders.", "README.md")
    assert len(grade(tk).flips) == 1


def test_a_runaway_pattern_is_an_error_for_that_run_alone(tk):
    tk.add(run(said("a" * 60 + "!")), run(said("aa")))
    graded = grade(tk, "reply_matches: '^(a|aa)+$'")
    assert [result.verdict for result in graded.selected] == ["error", "pass"]
    assert "ran for over 1 s" in graded.selected[0].checks[0].outcome.reason


def test_every_command_agrees_after_an_edit(tk):
    tk.add(HELLO)
    for pattern, verdict in (("hello", "pass"), ("bye", "fail")):
        tk.grader(f"{{scenario: s, checks: [reply_matches: {pattern}]}}")
        [listed] = tk.json("list", "--verdict", verdict, "--where", f"verdict = '{verdict}'")
        assert tk.json("show", listed["id"][:5])["verdict"] == verdict
        assert tk.rows("select r.verdict, v.verdict from runs r join verdicts v on run = id") == [(verdict, verdict)]


def test_only_showing_verdicts_moves_the_baseline_for_flips(tk):
    tk.add(HELLO)
    grade(tk, "reply_matches: Hello")
    tk.grader("{scenario: s, checks: [reply_matches: Bye]}")
    project = tk.project
    project.evaluator(flips=True)
    assert project.select(Selection(verdict="fail"))
    assert grade(tk, "reply_matches: Hell").flips == []

    tk.grader("{scenario: s, checks: [reply_matches: Bye]}")
    tk("list", status=0)
    assert [result.before for result in grade(tk, "reply_matches: Hel").flips] == ["fail"]
