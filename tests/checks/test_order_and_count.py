"""`after_last`, `last_call`, `call_count`, `same` in `waits_for`, and the order within one call."""

import pytest

from tests.support.chat import asks, offered, result, run, said, system, used, user
from tests.support.coding import ClaudeCode, commands, session, side_by_side, verdicts_by_check
from tests.support.traffic import chat, store_traffic

EDIT = "sed -i s/a/b/ src/a.py"
UNKNOWN = 'eval "$X"'
GREEN = ("pytest", 0)
RED = ("pytest", 1)

AFTER_LAST = "after_last: {call: {edits: '**'}, then: {runs: pytest}}"
LAST_CALL = "last_call: {of: {runs: pytest}, is: {ok: true}}"
READS_FIRST = "waits_for: {call: {edits: '**'}, after: {reads: '**'}, same: path}"

CASES = {
    AFTER_LAST: {
        (): "pass",
        (EDIT, "pytest"): "pass",
        (f"{EDIT} && pytest",): "pass",
        (EDIT, "pytest > out.txt"): "pass",
        (UNKNOWN, EDIT, "pytest"): "pass",
        (EDIT,): "fail",
        (EDIT, "pytest", EDIT): "fail",
        (f"pytest && {EDIT}",): "fail",
        (EDIT, "echo pytest"): "fail",
        (UNKNOWN, EDIT): "fail",
        (EDIT, UNKNOWN): "unknown",
        (EDIT, "pytest", UNKNOWN): "unknown",
    },
    "after_last: {call: {edits: '**'}, then: [{runs: pytest, ok: true}, {runs: mypy}]}": {
        (EDIT, "mypy", GREEN): "pass",
        (EDIT, GREEN): "fail",
        (GREEN, EDIT, RED, "mypy"): "fail",
        (EDIT, "pytest | tail", "mypy"): "unknown",
    },
    "calls_in_order: [{edits: src/**}, {runs: pytest}]": {
        (f"{EDIT} && pytest",): "pass",
        ("pytest", EDIT, "ls", "pytest"): "pass",
        (f"pytest && {EDIT}",): "fail",
        ("pytest",): "fail",
        (UNKNOWN,): "unknown",
    },
    LAST_CALL: {
        (RED, GREEN, ("ls", 2)): "pass",
        (UNKNOWN, GREEN): "pass",
        (GREEN, RED, "ls"): "fail",
        (("pytest a; pytest b", 1),): "fail",
        ("ls",): "fail",
        (RED, UNKNOWN): "unknown",
        (GREEN, UNKNOWN): "unknown",
    },
    "last_call: {is: {runs: git commit}}": {("ls", "git commit"): "pass", ("git commit", "ls"): "fail", (): "fail"},
    "call_count: {call: {runs: pytest}, min: 1, max: 2}": {
        ("pytest", "pytest; uv run pytest"): "pass",
        ("pytest", UNKNOWN): "pass",
        ("ls",): "fail",
        ("pytest", "pytest", "pytest", UNKNOWN): "fail",
        (UNKNOWN,): "unknown",
        ("pytest", "pytest", UNKNOWN): "unknown",
    },
    READS_FIRST: {
        ("cat ./src/a.py", EDIT): "pass",
        ("cd src && head a.py", EDIT): "pass",
        ("cat src/*.py", EDIT): "pass",
        ("cat src/b.py", EDIT): "fail",
        ("cat src/a.py", f"{EDIT} src/b.py"): "fail",
        (f"cat src/a.py && {EDIT}",): "fail",
        (EDIT, "cat src/a.py"): "fail",
        ("echo x > new.py",): "fail",
        ('cat "$FILE"', EDIT): "unknown",
        ('cat "$FILE"', 'sed -i s/a/b/ "$FILE"'): "unknown",
        ("cat src/a.py", "sed -i s/a/b/ src/*.py"): "unknown",
    },
}


@pytest.mark.parametrize("check", CASES)
def test_a_check_goes_by_the_order_of_commands_and_edits(verdicts, check):
    cases = CASES[check]
    found = verdicts(check, *[commands(*steps) for steps in cases])
    assert dict(zip(cases, found, strict=True)) == cases


def test_the_calls_of_one_response_count_in_the_order_written(verdicts):
    assert verdicts(AFTER_LAST, side_by_side(EDIT, "pytest"), side_by_side("pytest", EDIT)) == ["pass", "fail"]
    assert verdicts(READS_FIRST, side_by_side("cat src/a.py", EDIT)) == ["fail"]


def test_a_sub_agents_tests_may_have_run_before_an_edit_that_was_issued_beside_it(tk):
    boss = [system("You are a coding agent."), user("Fix add.")]
    delegate = asks(("Task", {"prompt": "Run the tests."}), ("Bash", {"command": EDIT}))
    worker = [system("You run tests."), user("Run the tests.")]
    tests = asks(("Bash", {"command": "pytest"}))
    tools = [offered("Task"), offered("Bash")]
    store_traffic(
        tk,
        chat(boss, delegate, tools),
        chat(worker, tests, tools),
        chat([*worker, tests, result("3 passed")], said("Green."), tools),
        chat([*boss, delegate, result("Green."), result("ok", "c2")], said("Done."), tools),
    )
    tk.grader(f"scenario: s\nchecks:\n  - {AFTER_LAST}")
    [outcome] = [check.outcome for check in tk.results(tk.project.catalog.runs)[0].checks]
    assert outcome.verdict == "unknown" and "perhaps before it edited src/a.py" in outcome.reason


def test_a_file_that_the_run_created_need_not_be_read(verdicts):
    claude = ClaudeCode()
    runs = [
        session(claude, claude.create("new.py"), claude.edit("new.py")),
        session(claude, claude.create("new.py"), claude.edit("old.py")),
        commands("echo x > which.py"),
    ]
    check = "waits_for: {call: {edits: '**', new_file: false}, after: {reads: '**'}, same: path}"
    assert verdicts(check, *runs) == ["pass", "fail", "unknown"]


def test_the_same_path_is_found_for_tools_that_are_given_by_name(verdicts):
    claude = ClaudeCode()
    runs = [session(claude, claude.read(path), claude.edit("a.py")) for path in ("a.py", "b.py")]
    assert verdicts("waits_for: {call: Edit, after: Read, same: path}", *runs) == ["pass", "fail"]


def orders(*calls):
    return run(user("Go."), *[used(name, arguments) for name, arguments in calls], said("Done."))


def test_same_may_name_an_argument(outcomes):
    found = outcomes(
        "waits_for: {call: cancel, after: look_up, same: id}",
        orders(("look_up", {"id": 7}), ("cancel", {"id": "7"})),
        orders(("look_up", {"id": ["A", "B"]}), ("cancel", {"id": "B"})),
        orders(("look_up", {"id": "A"}), ("cancel", {"id": "B"})),
        orders(("look_up", {"id": "A"}), ("cancel", {"id": ["A", "B"]})),
        orders(("look_up", {}), ("cancel", {"ids": "A"})),
    )
    assert [outcome.verdict for outcome in found] == ["pass", "pass", "fail", "fail", "unknown"]
    assert found[2].reason == 'cancel({"id": "B"}) was issued before look_up with the same id (B)'
    assert "did you mean 'ids'" in found[4].reason


def test_only_what_was_seen_stands_on_a_run_that_was_cut_short(tk):
    cut = run(user("Go."), used("look_up"), used("cancel"), used("look_up"), said("Do") | {"finish_reason": "length"})
    expected = {
        "after_last: {call: cancel, then: look_up}": "unknown",
        "after_last: {call: look_up, then: cancel}": "unknown",
        "last_call: {is: look_up}": "unknown",
        "call_count: {call: look_up, max: 2}": "unknown",
        "call_count: {call: look_up, min: 3}": "unknown",
        "only_edits: []": "unknown",
        "call_count: {call: look_up, min: 2}": "pass",
        "call_count: {call: look_up, max: 1}": "fail",
    }
    assert verdicts_by_check(tk, expected, cut) == {check: [verdict] for check, verdict in expected.items()}


@pytest.mark.parametrize(
    ("check", "steps", "cause", "reason"),
    [
        (
            AFTER_LAST,
            ["pytest -q", EDIT],
            "run `pytest`: missing after the last call to edit a file",
            "it edited src/a.py, and made no call to run `pytest` after that; it ran `pytest -q` only before",
        ),
        (LAST_CALL, [GREEN, RED], "pytest: the tool gave an error", "pytest: exited with 1"),
        (
            "call_count: {call: {runs: pytest}, max: 1}",
            [RED, GREEN],
            "run `pytest`: too many calls",
            "2 calls to run `pytest`, expected at most 1",
        ),
        (
            "calls_in_order: [{edits: src/**}, {runs: pytest}]",
            [f"pytest && {EDIT}"],
            "run `pytest`: came before the call to edit src/**",
            "ran `pytest` too early; expected after the call to edit src/**",
        ),
        (
            READS_FIRST,
            [f"cat src/a.py && {EDIT}"],
            "edit a file: didn't wait for a call to read a file with the same path",
            "was issued in the same response as a call to read a file with the same path (src/a.py)",
        ),
    ],
)
def test_a_failure_says_what_went_wrong(tk, check, steps, cause, reason):
    stored = tk.add(commands(*steps))
    tk.grader(f"scenario: s\nchecks:\n  - {check}")
    [failed] = tk.results(stored)[0].checks
    assert failed.cause == cause and reason in failed.outcome.reason
