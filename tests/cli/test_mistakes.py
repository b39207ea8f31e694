"""A mistake is answered with its cause and the next step, in the same words by every command."""

import pytest

from tests.support.chat import run, said
from tracekit.core.text import did_you_mean

OVER_RUNS = {"grade": 3, "report": 3, "timing": 3, "audit": 3, "list": 0, "init": 0, "sql from/**/runs": 0}
WITH_NO_STORE = {
    **OVER_RUNS,
    **dict.fromkeys(("show a", "pin a pass", "label a --as s", "compare a b", "replay -- true"), 2),
    **dict.fromkeys(("export --to chat", "copy --to other", "verify", "scrub", "list --recording r"), 2),
    "prune --older-than 1d": 0,
}


@pytest.mark.parametrize(("command", "status"), WITH_NO_STORE.items())
def test_a_missing_store_is_named_in_full_and_is_not_made(tk, command, status):
    done = tk(*command.split(), status=status)
    assert (done.stdout + done.stderr).count(f"there is no store at {tk.path / 'traces'}; make one with") == 1
    assert not list(tk.path.iterdir())


@pytest.mark.parametrize(("command", "status"), {**OVER_RUNS, "export --to chat": 0, "copy --to other": 0}.items())
def test_a_mistyped_scenario_gets_the_nearest(tk, command, status):
    tk.add(run(said("a"), scenario="refund"))
    tk.grader("{scenario: refund, checks: [replies: true]}")
    done = tk(*command.split(), "--scenario", "refnud", status=status)
    assert "no run has the scenario 'refnud'; did you mean 'refund'?" in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (["sql", ""], "the query is empty"),
        (["sql", "select rounds from runs"], 'sql "describe runs"'),
        (["import", "agent.py"], "--from takes"),
        (["show", "s"], "it is a scenario, and `tracekit list --scenario s` shows"),
        (["grade", "s"], "put --scenario before it"),
        (["run", "graders/s.yaml"], "put --graders before it"),
        (["show", "a", "b"], "unexpected argument 'b'.\n"),
        (["record", "--", "python agent.py"], "don't quote the whole command"),
        (["grade", "--against", "main"], "git finds no repository"),
        (["run"], "such as `command: python agent.py`"),
    ],
)
def test_a_wrong_call_says_what_would_be_right(tk, arguments, told):
    tk.add(run(said("a")))
    tk.write("agent.py", "print(1)")
    assert told in (said_back := tk(*arguments, status=2).stderr) and "--skip-bad" not in said_back


def test_a_wrong_filter_is_explained(tk):
    tk.add(run(said("a")), name="nightly")
    assert "did you mean 'nightly'" in tk("list", "--recording", "nigthly", status=2).stderr
    assert "did you mean 'fail'" in tk("list", "--verdict", "failed", status=2).stderr
    assert "the SQL failed" in tk("list", "--where", "colour = 1", status=2).stderr


def test_a_wrong_setting_is_explained(tk):
    tk.write("tracekit.toml", "[role]\nuser = 'x'")
    assert "unknown setting 'role'; did you mean 'roles'?" in tk("list", status=2).stderr
    tk.write("tracekit.toml", "max_body_mb = 'x'")
    assert "tracekit.toml: max_body_mb: expected `float`, got `str`" in tk("list", status=2).stderr


def test_a_store_with_nothing_but_damage_is_not_called_empty(tk):
    tk.write("traces/r/a.0.0.trace", "not a trace")
    assert "`tracekit verify` says what is damaged" in tk("compare", "a", "b", status=2).stderr


@pytest.mark.parametrize(("typed", "meant"), [("task-7", "task-07"), ("task-047", "task-47"), ("TASK-70", "task-70")])
def test_a_name_that_differs_only_in_case_or_leading_zeros_is_the_nearest(typed, meant):
    assert did_you_mean(typed, [f"task-{number:02}" for number in range(100)]) == f"; did you mean {meant!r}?"
