"""Tests of what `compare` and `report` make of models, contracts, outages and missing scenarios."""

import pytest

from tests.reports.samples import GRADER, trials
from tracekit.reports.compare.document import comparison_json
from tracekit.reports.compare.figures import make_comparison
from tracekit.reports.report.figures import make_report

CONTRACT = "{scenario: '*', checks: [{fact: {ok: true}, name: safe, contract: true}]}"


def record(tk, name, outcomes):
    """Add a recording. Each key of `outcomes` is a scenario, or `scenario/model`."""
    runs = []
    for key, letters in outcomes.items():
        scenario, _, model = key.partition("/")
        runs += trials(scenario, letters, facts={"recording": name}, **({"model": model} if model else {}))
    tk.add(*runs, name=name)


def compared(tk, a, b, grader=GRADER, **options):
    record(tk, "a", a)
    record(tk, "b", b)
    tk.grader(grader)
    comparison = make_comparison(tk.project, "a", "b", **options)
    return comparison.exit_status, comparison_json(comparison)


def test_three_scenarios_of_fifty_that_break_are_a_regression(tk):
    suite = {f"s{number}": "ppp" for number in range(50)}
    status, found = compared(tk, suite, suite | dict.fromkeys(("s0", "s1", "s2"), "fff"))
    overall = found["overall"]
    assert (status, overall["change"], overall["p"]) == (1, "worse", pytest.approx(2 / 20**3))
    assert overall["low"] < overall["difference"] == -0.06 < overall["high"] < 0


def test_flaky_scenarios_do_not_drown_three_that_break(tk):
    before = {f"down{number}": "ppp" for number in range(8)} | {f"up{number}": "ppf" for number in range(10)}
    after = {name: "ppf" if letters == "ppp" else "ppp" for name, letters in before.items()}
    status, found = compared(tk, before | dict.fromkeys("xyz", "ppp"), after | dict.fromkeys("xyz", "fff"))
    assert (status, found["overall"]["change"]) == (1, "none")
    assert found["sharp_falls"] == {"scenarios": ["x", "y", "z"], "p": pytest.approx(1 / 20**3), "change": "worse"}
    assert tk("compare", "a", "b", status=1).stdout.startswith("b is worse in 3 scenarios than a")


def test_one_scenario_gets_fishers_p(tk):
    status, found = compared(tk, {"s": "p" * 9 + "f"}, {"s": "pfff"})
    assert (status, round(found["overall"]["p"], 5)) == (1, 0.04096)


def test_a_known_gap_that_improves_hides_no_regression(tk):
    grader = """
        - {scenario: 's*', checks: [fact: {ok: true}]}
        - {scenario: 'gap*', known_gap: soon, checks: [fact: {ok: true}]}
    """
    falling = [f"s{number}" for number in range(8)]
    rising = [f"gap{number}" for number in range(8)]
    before = dict.fromkeys(falling, "p") | dict.fromkeys(rising, "f")
    compared(tk, before, dict.fromkeys(falling, "f") | dict.fromkeys(rising, "p"), grader)
    assert tk("compare", "a", "b", status=1).stdout.startswith("b is worse than a, once known gaps are set aside")


@pytest.mark.parametrize(
    ("a", "b", "status", "change"),
    [
        ({"s": "p" * 10}, {"s": "u" * 10}, 3, "none"),
        ({"s": "u" * 10}, {"s": "p" * 10}, 3, "none"),
        ({"s": "p" * 10 + "u" * 10}, {"s": "p" * 10 + "f" * 10}, 3, "none"),
        ({"s": "p" * 10 + "f" * 10}, {"s": "u" * 10 + "f" * 10}, 3, "none"),
        ({"s": "p" * 10}, {"s": "f" * 9 + "u"}, 1, "worse"),
        ({"s": "f" * 10}, {"s": "p" * 9 + "u"}, 3, "better"),
        ({"s": "ppp", "t": "ppp", "idle": "u" * 9}, {"s": "fff", "t": "fff", "idle": "u" * 9}, 1, "worse"),
    ],
)
def test_a_change_counts_only_if_it_holds_whatever_the_unknown_runs_did(tk, a, b, status, change):
    found_status, found = compared(tk, a, b)
    assert (found_status, found["overall"]["change"]) == (status, change)


def test_an_outage_moves_no_figure(tk):
    _, found = compared(tk, {"s": "ppf"}, {"s": "uuf"})
    assert (found["overall"]["difference"], found["overall"]["p"], found["checks"]) == (0, 1, [])


@pytest.mark.parametrize(
    ("a", "b", "status", "is_new"),
    [
        ({"s": "ppp"}, {"s": "ppf"}, 1, [True]),
        ({"s": "ppf"}, {"s": "ppf"}, 0, []),
        ({"s": "ppf", "t": "p"}, {"s": "ppp", "t": "f"}, 1, [True]),
        ({"s/x": "f", "s/y": "p"}, {"s/x": "p", "s/y": "f"}, 1, [True]),
        ({"s": "uuu"}, {"s": "ppf"}, 3, [False]),
        ({"s": "p"}, {"s": "p", "new": "f"}, 3, [False]),
    ],
)
def test_a_newly_broken_contract_is_a_regression(tk, a, b, status, is_new):
    found_status, found = compared(tk, a, b, CONTRACT)
    assert (found_status, [contract["new"] for contract in found["contracts"]]) == (status, is_new)


def test_a_contract_under_a_known_gap_is_excused(tk):
    assert compared(tk, {"s": "ppp"}, {"s": "ppf"}, CONTRACT.replace("checks:", "known_gap: soon, checks:"))[0] == 0


def test_the_checks_that_moved_are_named_in_every_format(tk):
    grader = "{scenario: '*', checks: [{fact: {ok: true}, name: refunds}, {replies: false, name: steady}]}"
    _, found = compared(tk, {"s": "ppp", "t": "ff", "u": "pf"}, {"s": "pff", "t": "pp", "u": "fp"}, grader)
    moves = [
        (check["name"], check["scenarios"], check["a"]["failed"], check["b"]["failed"]) for check in found["checks"]
    ]
    assert moves == [("refunds", ["s"], 0, 2), ("refunds", ["t"], 2, 0)]
    for name in ("text", "markdown"):
        shown = tk("compare", "a", "b", "--format", name, status=0).stdout
        assert "refunds" in shown
        assert "steady" not in shown


def test_a_model_that_collapses_is_not_hidden_by_one_that_improves(tk):
    before = {"s/prod": "ppp", "t/prod": "ppp", "s/new": "fff", "t/new": "fff"}
    status, found = compared(tk, before, {"s/prod": "fff", "t/prod": "fff", "s/new": "ppp", "t/new": "ppp"})
    assert (status, found["overall"]["change"]) == (1, "none")
    assert {entry["models"]["b"]: entry["change"] for entry in found["models"]} == {"prod": "worse", "new": "better"}
    assert tk("compare", "a", "b", status=1).stdout.startswith("b is worse than a with prod")


GOOD = "p" * 8
BAD = "f" * 8


@pytest.mark.parametrize(
    ("a", "b", "status", "pairs"),
    [
        ({"s/old": GOOD}, {"s/new": BAD}, 1, [("old", "new")]),
        ({"s/x": GOOD, "s/old": GOOD}, {"s/x": GOOD, "s/new": BAD}, 1, [("x", "x"), ("old", "new")]),
        ({"s/x": GOOD}, {"s/x": GOOD, "s/weak": BAD}, 0, [("x", "x")]),
        ({"s/x": GOOD, "s/weak": "f"}, {"s/x": "p", "s/weak": BAD}, 0, [("x", "x"), ("weak", "weak")]),
        ({"s/old": GOOD}, {"s/x": BAD, "s/y": BAD}, 3, []),
        ({"s/x": GOOD, "t/y": GOOD}, {"s/y": BAD, "t/x": BAD}, 3, []),
        ({"s/x": GOOD}, {"s/x": "p", "s": BAD}, 1, [("x", "x")]),
        ({"s/x": "p", "s/y": "p"}, {"s/x": "p", "s/y": "p", "s": BAD}, 3, [("x", "x"), ("y", "y")]),
    ],
)
def test_models_are_paired_and_never_pooled(tk, a, b, status, pairs):
    found_status, found = compared(tk, a, b)
    assert (found_status, [tuple(scenario["models"].values()) for scenario in found["scenarios"]]) == (status, pairs)


def test_a_model_as_a_side_has_only_its_current_runs(tk):
    record(tk, "first", {"s/x": GOOD, "s/y": GOOD * 3, "t/y": "p"})
    record(tk, "second", {"s/y": BAD})
    tk.grader(GRADER)
    found = tk.json("compare", "x", "y", status=1)
    assert (found["a"]["runs"], found["b"]["runs"], found["b"]["only"]) == (8, 8, ["t"])
    assert tk.json("compare", "x", "y", "--recording", "first", status=0)["b"]["runs"] == 24


@pytest.mark.parametrize(
    ("a", "b", "status"),
    [
        ({"s": "p", "t": "p"}, {"s": "p"}, 3),
        ({"s": "p"}, {"s": "p", "t": "p"}, 0),
        ({"s/x": "p", "s/y": "p"}, {"s/x": "p"}, 3),
        ({"s": GOOD, "t": "p"}, {"s": BAD}, 1),
    ],
)
def test_require_all_wants_every_scenario_of_the_baseline(tk, a, b, status):
    assert compared(tk, a, b, require_all=True)[0] == status


def test_require_all_says_what_is_missing(tk):
    assert compared(tk, {"s": "p", "gone": "p"}, {"s": "p"})[0] == 0
    shown = tk("compare", "a", "b", "--require-all", status=3).stdout
    assert "but b lacks scenarios that a has" in shown
    assert "gone" in shown


@pytest.mark.parametrize(
    ("outcomes", "expected"), [({"s/x": "ppp", "s/y": "fff"}, (0.5, 0.5)), ({"s/x": "pp", "s": "f"}, (1 / 3, 1))]
)
def test_pass_k_counts_the_trials_of_one_model(tk, outcomes, expected):
    record(tk, "a", outcomes)
    tk.grader(GRADER)
    _, two, _ = make_report(tk.project).reliability
    assert (two.all_pass, two.any_passes) == pytest.approx(expected)
