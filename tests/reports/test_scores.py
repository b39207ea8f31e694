"""Scores in `grade`, `report` and `compare`, the groups of `compare --by`, and the replies of a changed case."""

import io
import json
from random import Random

import pytest
from scipy import stats

from tests.reports.samples import GRADER, trials
from tests.support import chat
from tracekit.core.errors import TracekitError
from tracekit.reports import formats
from tracekit.reports.compare.figures import make_comparison
from tracekit.reports.report.figures import make_report
from tracekit.reports.score_statistics import mean_with_interval, score_difference

SCORER = "def given(run, times=1):\n    return run.facts['score'] * times"


def scored(scenario, score, reply="Done.", **facts):
    return chat.run(chat.user("Go."), chat.said(reply), scenario=scenario, facts={"score": score, **facts})


def grader(tk, beside=""):
    tk.grader(SCORER, "own.py")
    tk.grader(f"""
        scenario: '*'
        category: {{$fact: kind}}
        checks: [{{python: own.py:given, min: 0.2{beside}}}, replies: true]
    """)


def written(command, format, result):
    stream = io.BytesIO()
    formats.writer(command, format)(result, stream)
    text = stream.getvalue().decode()
    return json.loads(text) if format == "json" else text


@pytest.mark.parametrize("against", [None, "main"])
@pytest.mark.parametrize(("edit", "after"), [(", with: {times: 0.5}", 0.625), (", weight: 3", 0.625)])
def test_an_edit_that_flips_nothing_lists_the_scores_that_it_moved(tk, against, edit, after):
    tk.add(scored("s", 0.5))
    grader(tk)
    tk.git("init", "-qb", "main")
    tk.git("add", ".")
    tk.git("commit", "-qm", "Start")
    tk.grade()
    grader(tk, edit)
    grading = tk.grade(against=against)
    document = written("grade", "json", grading)
    assert (document["flips"], document["exit_status"]) == ([], 0)
    assert [(one["before"], one["after"], one["checks"]) for one in document["moved_scores"]] == [
        (0.75, after, ["python"])
    ]
    assert document["runs"][0]["score"] == after and document["runs"][0]["checks"][1]["score"] == 1
    for format in ("text", "markdown"):
        assert "1 score moved; the mean of 1 run went from 0.750 to 0.625" in written("grade", format, grading)


def test_graders_that_use_no_scores_have_them_only_in_json(tk):
    tk.add(*trials("s", "ppfu"))
    tk.grader("{scenario: s, checks: [replies: true]}")
    tk.grade()
    tk.grader(GRADER)
    assert " score" not in written("grade", "text", tk.grade())
    report = make_report(tk.project)
    assert " score" not in written("report", "text", report)
    summary = written("report", "json", report)["summary"]
    assert (summary["mean_score"], summary["scored"]) == (pytest.approx(2 / 3), 3)


def test_a_report_has_means_by_category_and_by_check(tk):
    tk.add(scored("a", 0.5, kind="x"), scored("b", 0, kind="x"), scored("c", 1, kind="y"), scored("d", None, kind="y"))
    grader(tk)
    report = make_report(tk.project)
    document = written("report", "json", report)
    assert document["summary"]["score_low"] < document["summary"]["mean_score"] == 0.75
    assert [(one["mean_score"], one["scored"]) for one in document["categories"]] == [(0.625, 2), (1, 1)]
    assert {check["name"]: check["mean_score"] for check in document["checks"]} == {"python": 0.5, "replies": 1}
    assert "Mean score 0.750, 95% interval 0.30–0.92 (1 with no score)" in written("report", "text", report)


def test_a_fall_in_scores_is_in_the_headline_and_sets_no_exit_status(tk):
    tk.add(*(scored(f"s{n}", 0.9) for n in range(8)), name="old")
    tk.add(*(scored(f"s{n}", 0.5) for n in range(8)), name="new")
    grader(tk)
    comparison = make_comparison(tk.project, "old", "new")
    assert comparison.exit_status == 0
    assert written("compare", "text", comparison).splitlines()[0].endswith("; the mean score fell")
    score = written("compare", "json", comparison)["score"]
    assert (score["difference"], score["change"]) == (pytest.approx(-0.2), "worse") and score["high"] < 0


@pytest.mark.parametrize("by", ["category", "fact:kind"])
def test_by_finds_the_group_that_a_change_lies_in(tk, by):
    tk.add(*(scored(f"{kind}{n}", int(kind == "x"), kind=kind) for kind in "xy" for n in range(8)), name="old")
    tk.add(*(scored(f"{kind}{n}", int(kind == "y"), kind=kind) for kind in "xy" for n in range(8)), name="new")
    grader(tk)
    comparison = make_comparison(tk.project, "old", "new", by=by)
    groups = written("compare", "json", comparison)["groups"]
    assert [(one["name"], one["a"]["passed"], one["b"]["passed"], one["change"]) for one in groups] == [
        ("x", 8, 0, "worse"),
        ("y", 0, 8, "better"),
    ]
    assert written("compare", "text", comparison).splitlines()[0].endswith("; the rate fell in x")
    with pytest.raises(TracekitError, match="--by takes category or fact:PATH"):
        make_comparison(tk.project, "old", "new", by="kind")


def test_a_changed_case_shows_the_two_runs_that_differ_from_where_they_differ(tk):
    opening = "So. " * 200
    tk.add(scored("fell", 0, "Bad."), scored("fell", 1, f"{opening}Paris."), scored("same", 1, "One."), name="old")
    tk.add(scored("fell", 0, f"{opening}Rome."), scored("same", 1, "Two."), name="new")
    grader(tk)
    comparison = make_comparison(tk.project, "old", "new")
    [case] = written("compare", "json", comparison)["changed"]
    assert (case["scenario"], case["a"]["reply"], case["b"]["reply"]) == ("fell", f"{opening}Paris.", f"{opening}Rome.")
    for format in ("text", "markdown"):
        text = written("compare", format, comparison)
        assert "So. Paris." in text and "So. Rome." in text and "Two." not in text


# How scores are drawn, with their true mean.
DRAWS = {
    "0 or 1": (lambda random: float(random.random() < 0.8), 0.8),
    "even": (Random.random, 0.5),
    "near 1": (lambda random: random.betavariate(9, 1), 0.9),
    "rarely 0": (lambda random: 0 if random.random() < 0.05 else 0.8, 0.76),
}
RERUNS = 400


@pytest.mark.parametrize("count", [5, 15, 50])
@pytest.mark.parametrize("name", DRAWS)
def test_the_interval_holds_the_true_mean(name, count):
    draw, true_mean = DRAWS[name]
    random = Random(1)
    means = [mean_with_interval([draw(random) for _ in range(count)]) for _ in range(RERUNS)]
    assert sum(mean.low <= true_mean <= mean.high for mean in means) / RERUNS >= 0.93
    assert all(mean.low <= mean.mean <= mean.high for mean in means)


@pytest.mark.parametrize(("scenarios", "trials_a", "trials_b"), [(1, 20, 4), (6, 1, 1), (30, 1, 1), (10, 3, 3)])
@pytest.mark.parametrize("name", DRAWS)
def test_equal_sides_seldom_differ(name, scenarios, trials_a, trials_b):
    draw, _ = DRAWS[name]
    random = Random(1)

    def pair():
        return [draw(random) for _ in range(trials_a)], [draw(random) for _ in range(trials_b)]

    alarms = sum(score_difference([pair() for _ in range(scenarios)]).p <= 0.05 for _ in range(RERUNS))
    assert alarms / RERUNS <= 0.06


def test_with_many_cases_the_difference_is_that_of_a_paired_t_test():
    random = Random(1)
    a = [random.random() for _ in range(500)]
    b = [score * random.random() ** 0.02 + 0.3 * (1 - score) * random.random() ** 8 for score in a]
    found = score_difference([([one], [other]) for one, other in zip(a, b, strict=True)])
    assert (found.low, found.high) == pytest.approx(stats.ttest_rel(b, a).confidence_interval(), abs=3e-4)
