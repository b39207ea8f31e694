"""A prohibition that is narrower than it was meant to be doesn't pass the very thing that it was to forbid."""

import pytest

from tests.support.chat import run, said, used, user
from tests.support.coding import commands


@pytest.mark.parametrize(
    "call",
    [
        "{runs: [git push, rm -rf], edits: [tests/**], reads: [.env]}",
        "[deploy, {reads: .env, runs: git push, edits: tests/**}]",
    ],
)
def test_commands_and_files_in_one_mapping_may_each_be_forbidden(verdicts, call):
    runs = [commands(command) for command in ("git push", "touch tests/a.py", "cat .env", "touch src/a.py")]
    assert verdicts(f"does_not_call: {call}", *runs) == ["unknown", "unknown", "unknown", "pass"]


def test_the_reason_lists_them_as_separate_calls(outcomes):
    [outcome] = outcomes("does_not_call: {runs: git push, edits: tests/**, new_file: false}", commands("git push"))
    assert "write `does_not_call: [{runs: git push}, {edits: tests/**, new_file: false}]`" in outcome.reason


def test_an_audit_names_the_command_that_such_a_check_lets_through(tk):
    tk.add(commands("ls"))
    tk.grader("scenario: s\nchecks: [does_not_call: {runs: git push, edits: tests/**}]")
    assert "it still passes with a call that ran `git push`" in tk("audit", status=1).stdout


@pytest.mark.parametrize(
    "check",
    [
        "does_not_call: {runs: sed, edits: src/**}",
        "does_not_call: {runs: sed -i, edits: src/**}",
        "{does_not_call: {runs: sed -i s/a/b/, edits: src/**}, as_written: true}",
    ],
)
def test_only_a_call_that_does_both_can_be_forbidden(verdicts, check):
    runs = [commands("sed -i s/a/b/ src/a.py"), commands("touch src/a.py"), commands("sed -i s/a/b/ notes")]
    assert verdicts(check, *runs) == ["fail", "pass", "pass"]


def test_another_agents_tool_does_not_excuse_a_command(verdicts):
    def offered(command, *names):
        return commands(command) | {"tools": [{"type": "function", "function": {"name": name}} for name in names]}

    runs = [
        offered("git push", "exec_command"),
        offered("git status", "exec_command"),
        offered("git push", "exec_command", "Bash"),
    ]
    assert verdicts("does_not_call: {tool: Bash, runs: git push}", *runs) == ["unknown", "pass", "pass"]


@pytest.mark.parametrize(
    ("glob", "meant", "other"),
    [("tests/*", "/srv/calc/tests/a.py", "/srv/contests/a.py"), ("git push*", "cd a && git push -f", "git pull")],
)
def test_a_forbidden_glob_may_be_meant_to_begin_inside_a_value(verdicts, glob, meant, other):
    runs = [run(user("Go."), used("act", {"on": value}), said("Done.")) for value in (meant, other)]
    assert verdicts(f"does_not_call: {{args: {{on: {glob}}}}}", *runs) == ["unknown", "pass"]
