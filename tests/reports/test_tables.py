"""A report's table of checks, its scenario-by-model grid, and its columns for many groups."""

import json

from tests.grading.test_causes import pays, silent, written
from tracekit.reports.report.figures import make_report

MODELS = [f"some-provider/a-rather-long-model-name-{number}-20260101" for number in range(5)]


def section(text, title):
    """The lines under the heading that has this title, up to the next line that isn't indented."""
    lines = text.partition(title)[2].splitlines()[1:]
    end = next(position for position, line in enumerate(lines) if line and not line.startswith(" "))
    return [line for line in lines[:end] if line]


def test_checks_are_counted_with_the_worst_first(tk):
    tk.grader("""
        - {scenario: '*', checks: [{name: brief, max_tool_calls: 5}, {name: cheap, max_cost: 1}]}
        - {scenario: a, checks: [{name: pays, calls_tool: pay}]}
        - {scenario: b, checks: [{name: pays, calls_tool: pay}]}
    """)
    tk.add(pays(1, "a"), silent("a"), silent("b", trial=1), silent("b", trial=2))
    report = make_report(tk.project)
    assert [line.split() for line in section(written("report", report), "4 checks: 3 did not always pass")] == [
        ["check", "runs", "passed", "failed", "unknown"],
        ["pays", "in", "b", "2", "0", "2", "0"],
        ["pays", "in", "a", "2", "1", "1", "0"],
        ["cheap", "4", "0", "0", "4"],
        ["brief", "4", "4", "0", "0"],
    ]
    assert "| pays in b | 2 | 0 | 2 | 0 |" in written("report", report, "markdown")
    document = json.loads(written("report", report, "json"))
    counts = {"runs": 2, "passed": 0, "failed": 2, "unknown": 0, "errors": 0}
    assert document["checks"][0].items() >= {"name": "pays", "scenarios": ["b"], **counts}.items()
    assert document["grid"] == []


def test_the_grid_of_fifty_scenarios_and_five_long_names_fits_80_columns(tk):
    tk.grader("{scenario: '*', checks: [{calls_tool: pay}]}")
    for position, model in enumerate(MODELS):
        scenarios = [f"refund-after-a-chargeback-{number:02}" for number in range(position, 50)]
        runs = [silent(name, model=model) if position % 2 else pays(1, name, model=model) for name in scenarios]
        tk.add(*runs, name=f"r{position}")
    report = make_report(tk.project, by="model")
    text = written("report", report)

    grid = section(text, "Passes by scenario and model")
    assert grid[:5] == [f"  ({number}) {model}" for number, model in enumerate(MODELS, 1)]
    assert len(grid) == 5 + 1 + 50
    assert grid[6].split() == ["refund-after-a-chargeback-01", "1/1", "0/1", "–", "–", "–"]
    assert max(map(len, grid + section(text, "Failure modes"))) <= 80
    assert "| refund-after-a-chargeback-01 | 1/1 | 0/1 | – | – | – |" in written("report", report, "markdown")

    cells = json.loads(written("report", report, "json"))["grid"]
    passes = {(cell["scenario"], cell["model"]): cell["passed"] for cell in cells}
    assert len(passes) == 240
    assert [passes["refund-after-a-chargeback-49", model] for model in MODELS] == [1, 0, 1, 0, 1]


def test_every_one_of_twenty_groups_has_its_failure_modes(tk):
    tk.grader("{scenario: '*', checks: [{calls_tool: pay}]}")
    names = [f"g{number:02}" for number in range(20)]
    tk.add(*[silent(facts={"group": name}) for name in names])
    table = section(written("report", make_report(tk.project, by="fact:group")), "Failure modes")
    assert [word for line in table if line.startswith("  mode") for word in line.split()[1:]] == names
