"""The scores that Python checks give, and how they add up to a run's."""

import pytest

from tests.support.chat import run, said, user
from tracekit.core.errors import FileError

RUN = run(user("go"), said("Done."), facts={"k": 3})


@pytest.fixture
def graded(tk):
    """Grade a run with these checks, of which `own.py:check` has this body."""

    def grade(body, checks, stored=RUN, parameters=""):
        imports = "import numpy as np\nfrom fractions import Fraction\nfrom tracekit import Outcome"
        tk.grader(f"{imports}\ndef check(run{parameters}):\n    {body}", "own.py")
        runs = tk.add(stored)
        tk.grader(f"scenario: s\nchecks: [{checks}]")
        [result] = tk.results(runs)
        return result

    return grade


@pytest.mark.parametrize(
    ("returned", "minimum", "verdict", "score", "reason"),
    [
        ("0.5", None, "fail", 0.5, "score 0.5 < 1"),
        ("1", None, "pass", 1, "score 1 ≥ 1"),
        ("0", 0, "pass", 0, "score 0 ≥ 0"),
        ("0.7 + 0.1", 0.8, "pass", 0.8, "score 0.8 ≥ 0.8"),
        ("0.79999", 0.8, "fail", 0.79999, "score 0.79999 < 0.8"),
        ("Fraction(2, 3), '2 of 3'", 0.5, "pass", 2 / 3, "score 0.6667 ≥ 0.5: 2 of 3"),
        ("Outcome(score=0.9)", None, "fail", 0.9, "score 0.9 < 1"),
        ("Outcome(score=0.9, reason='near')", 0.8, "pass", 0.9, "score 0.9 ≥ 0.8: near"),
        ("Outcome('pass', score=0.4)", None, "pass", 0.4, "score 0.4"),
        ("Outcome('pass', score=0.4)", 0.5, "fail", 0.4, "score 0.4 < 0.5"),
        ("Outcome('fail', 'rude', score=0.9)", 0.5, "fail", 0.9, "score 0.9: rude"),
        ("Outcome('unknown', 'no key', score=0.9)", 0.5, "unknown", None, "no key"),
        ("True", 0.5, "pass", 1, "it returned True"),
        ("False", 0, "fail", 0, "it returned False"),
        ("np.mean([0.5, 1]) > 0.7", None, "pass", 1, "it returned True"),
        ("np.isclose(1, 2), 'far'", None, "fail", 0, "far"),
        ("Outcome(np.False_, score=np.array(0.9))", None, "fail", 0.9, "score 0.9"),
        ("np.float32(0.7)", 0.7, "pass", 0.7, "score 0.7 ≥ 0.7"),
        ("np.float32(1.0000001)", None, "pass", 1, "score 1 ≥ 1"),
        ("np.float64(0.9999999)", None, "fail", 0.9999999, "score 0.9999999 < 1"),
        ("np.array([1, 0])", 0, "error", None, "must return"),
        ("True, 0.2", 0.8, "error", None, "is a reason, not a score"),
        ("Outcome()", None, "error", None, "must return"),
        ("80", 0.5, "error", None, "from 0 to 1, not 80"),
        ("-0.1", 0, "error", None, "from 0 to 1, not -0.1"),
        ("float('nan')", 0, "error", None, "from 0 to 1, not nan"),
        ("Outcome(score='0.9')", 0, "error", None, "from 0 to 1, not '0.9'"),
    ],
)
def test_a_score_passes_from_min(graded, returned, minimum, verdict, score, reason):
    beside = "" if minimum is None else f", min: {minimum}"
    result = graded(f"return {returned}", f"{{python: own.py:check{beside}}}")
    [check] = result.checks
    assert (check.verdict, check.score, result.score) == (verdict, pytest.approx(score), pytest.approx(score))
    assert reason in check.outcome.reason


@pytest.mark.parametrize(
    ("checks", "score"),
    [
        ("replies: true, calls_tool: x", 0.5),
        ("{python: own.py:check, weight: 2}, replies: true, calls_tool: x", 0.375),
        ("python: own.py:check, fact: {absent: 1}", None),
        ("python: own.py:check, {fact: {absent: 1}, weight: 0}", 0.25),
        ("{replies: true, weight: 0}", None),
        ("all: [python: own.py:check]", 0),
        ("any: [{python: own.py:check, min: 0.2}]", 1),
        ("not: {python: own.py:check}", 1),
    ],
)
def test_a_run_scores_the_weighted_mean(graded, checks, score):
    assert graded("return 0.25", checks).score == score


@pytest.mark.parametrize(("minimum", "verdict"), [(0.1, "pass"), (0.9, "fail")])
def test_over_each_turn_the_lowest_score_counts(graded, minimum, verdict):
    turns = run(user("a"), said("0.5"), user("b"), said("0.2"), user("c"), said("0.7"))
    result = graded("return float(run.reply)", f"{{python: own.py:check, each: turn, min: {minimum}}}", turns)
    assert (result.verdict, result.score) == (verdict, 0.2)


def test_a_score_from_an_incomplete_run_is_missing(graded):
    cut = run(user("go"), said("Done."), facts={"incomplete": "it timed out"})
    result = graded("return 1.0", "python: own.py:check", cut)
    assert (result.verdict, result.score) == ("unknown", None)


def test_with_gives_the_function_its_own_copy_of_each_value(graded):
    check = "{python: own.py:check, with: {k: {$fact: k}, ids: ['007', 2]}, min: 0.3}"
    fixed = "{python: own.py:check, with: {k: 4, ids: ['007', 2]}, each: round}"
    two_rounds = run(user("a"), said("b"), user("c"), said("d"), facts={"k": 3})
    result = graded("assert ids.pop(0) == '007'; return k / 10", f"{check}, {fixed}", two_rounds, ", k, ids")
    assert [(check.verdict, check.score) for check in result.checks] == [("pass", 0.3), ("fail", 0.4)]


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ("{python: own.py:check, min: 80}", "`min` to be a score from 0 to 1, not 80"),
        ("{python: own.py:check, with: 3}", "`with` to be a mapping"),
        ("{python: own.py:check, with: {kk: 3}}", "unexpected keyword argument 'kk'"),
        ("{python: own.py:check, with: {kk: {$fact: k}}}", "unexpected keyword argument 'kk'"),
        ("{python: own.py:chek, with: {k: {$fact: k}}}", "did you mean 'check'?"),
        ("{replies: true, min: 0.5}", "`min` is for Python checks"),
        ("{all: [python: own.py:check], with: {k: 3}}", "`with` is for Python checks"),
        ("{replies: true, weight: -1}", "weight: expected a number, 0 or more"),
        ("any: [{replies: true, weight: 2}]", "`weight` goes beside it"),
    ],
)
def test_a_key_that_would_do_nothing_is_refused(graded, check, message):
    with pytest.raises(FileError, match=r"main\.yaml:2: ") as refused:
        graded("return 1", check, parameters=", k=1")
    assert message in str(refused.value)


def test_sql_has_the_scores(tk, graded):
    graded("return 0.25", "{python: own.py:check, weight: 3}, replies: true")
    assert tk.rows("select score from runs") == [(0.4375,)]
    assert tk.rows("select name, score from verdicts") == [("python", 0.25), ("replies", 1)]
    assert len(tk.grade(where="score < 0.5").covered) == 1


def test_each_row_of_a_table_gives_its_own_values(tk):
    tk.add(*(run(user("go"), said("3.1"), scenario=name) for name in "ab"))
    tk.grader("def check(run, want):\n    return 1 if run.reply == want else 0.5", "own.py")
    tk.grader("id,answer,least,tolerance\na,3.1,1,0\nb,3.10,0.5,0.001\n", "cases.csv")
    tk.grader("""
        cases: cases.csv
        scenario: "{{id}}"
        checks:
          - {python: own.py:check, with: {want: {$case: answer}}, min: {$case: least}}
          - reply_equals: {$near: [{$case: answer}, {$case: tolerance}]}
    """)
    assert [(result.verdict, result.score) for result in tk.grade().covered] == [("pass", 1), ("pass", 0.75)]
