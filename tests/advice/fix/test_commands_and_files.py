"""The edits to checks on commands and files."""

import pytest

from tests.advice.fix.support import Found, fixed_check, verdicts
from tests.support.coding import commands

STEPS = ("touch src/a.py docs/b.md", "pytest", "pytest -q", "git push")


@pytest.mark.parametrize(
    ("check", "fixed"),
    [
        ("only_edits: [src/**]", "only_edits: [src/**, docs/b.md]"),
        ("call_count: {call: {runs: pytest}, max: 1}", "call_count: {call: {runs: pytest}, max: 2}"),
        ("call_count: {call: {runs: pytest}, min: 3, max: 4}", "call_count: {call: {runs: pytest}, min: 2, max: 4}"),
        ("does_not_call: {runs: [git push, rm -rf, sudo]}", "does_not_call: {runs: [rm -rf, sudo]}"),
        (
            "calls_match: {expected: [{runs: touch}, {runs: pytest}, {runs: pytest}]}",
            "calls_match: {expected: [{runs: touch}, {runs: pytest}, {runs: pytest}, {runs: git}]}",
        ),
    ],
)
def test_a_run_that_is_named_gets_the_least_edit_that_passes_it(tk, check, fixed):
    [stored] = tk.add(commands(*STEPS))
    assert fixed_check(tk, check, stored) == fixed


def test_runs_that_agree_on_breaking_a_rule_get_no_edit(tk):
    tk.add(*[commands(*STEPS) | {"model": f"model-{number}"} for number in range(3)])
    tk.grader("scenario: s\nchecks:\n- only_edits: [src/**]\n- call_count: {call: {runs: pytest}, max: 1}")
    assert Found(tk).proposals == []


def test_a_slip_that_a_line_has_twice_is_corrected_in_both_places(tk):
    tk.add(commands("touch src/calc.py"), commands("cat src/calc.py", "touch src/calc.py"))
    fixed = fixed_check(tk, "waits_for: {call: {edits: calc.py}, after: {reads: calc.py}}")
    assert fixed == "waits_for: {call: {edits: '**/calc.py'}, after: {reads: '**/calc.py'}}"
    assert verdicts(tk) == ["fail", "pass"]
