"""What must follow or precede a call has to have been carried out, and pytest's own output says how it ended."""

import json

import pytest

from tests.support.chat import asks, run, said, used, user
from tests.support.coding import FOLDER, ClaudeCode, Codex, session, verdicts_by_check

TESTED = 'after_last: {call: {edits: "**"}, then: {runs: pytest}}'
GREEN = "last_call: {of: {runs: pytest}, is: {ok: true}}"
READ_FIRST = 'waits_for: {call: {edits: "**"}, after: {reads: "**"}, same: path}'
PASSED = "...\n3 passed in 0.02s"
FAILED = "F..\n=== 1 failed, 2 passed in 0.02s ==="

claude = ClaudeCode()
codex = Codex()


def assert_verdicts(tk, check, expected):
    """Each case is a verdict, and then the steps of its run."""
    runs = [session(claude, *steps) for _, *steps in expected.values()]
    found = verdicts_by_check(tk, [check], *runs)[check]
    assert dict(zip(expected, found, strict=True)) == {name: case[0] for name, case in expected.items()}


def refused(name, arguments, text):
    return claude._used(name, arguments, text, is_error=True)


def test_tests_that_never_started_do_not_follow_an_edit(tk):
    def case(verdict, *call):
        return verdict, claude.edit("src/a.py"), claude.shell(*call)

    def denied(verdict, text):
        return verdict, claude.edit("src/a.py"), refused("Bash", {"command": "pytest"}, text)

    cases = {
        "red": case("pass", "cd app && source env.sh && pytest", "F", 1),
        "after a linter that passed": case("pass", "ruff check && pytest | tail", ""),
        "after a linter that may have failed": case("unknown", "ruff check && pytest", "E501", 1),
        "after a linter, with a summary": case("pass", "ruff check && pytest", FAILED, 1),
        "under set -e": case("unknown", "set -e; make; pytest", "error", 2),
        "in a branch": case("unknown", "if false; then pytest; fi"),
        "in a branch, with a summary": case("pass", "if [ -d tests ]; then pytest; fi", PASSED),
        "no such folder": case("unknown", "cd x && pytest", "bash: cd: x: No such file or directory", 1),
        "no such folder, exit": case("unknown", "cd x || exit 1; pytest", "bash: cd: x: No such file or directory", 1),
        "a bad edit": case("unknown", "sed -i s/a/b a.py && pytest", "sed: -e expression #1: unterminated", 1),
        "silenced": case("unknown", "cd x 2>/dev/null && pytest", "", 1),
        "after an exit": case("unknown", "if make; then :; else exit 1; fi; pytest", "", 1),
        "no pytest": case("fail", "pytest | tail", "bash: line 1: pytest: command not found"),
        "no python": case("fail", "python -m pytest 2>&1 | tail", "zsh: command not found: python"),
        "no module": case("fail", "python -m pytest", "/usr/bin/python: No module named pytest", 1),
        "second try": case("pass", "pytest || python -m pytest", f"bash: pytest: command not found\n{PASSED}"),
        "version": case("fail", "python -m pytest --version"),
        "collected": case("fail", "pytest --collect-only -q"),
        "needs approval": denied("fail", "This command requires approval"),
        "rejected": denied("fail", "The user doesn't want to proceed with this tool use."),
        "some other error": denied("unknown", "Something broke"),
    }
    assert_verdicts(tk, TESTED, cases)


@pytest.mark.parametrize(
    "check",
    [
        "calls_tool: {runs: pytest}",
        "calls_tool_any: [{runs: pytest}, {runs: tox}]",
        'calls_in_order: [{edits: "**"}, {runs: pytest}]',
        "calls_match: {expected: [{runs: pytest}], extra: allow}",
        "call_count: {call: {runs: pytest}, min: 1}",
        "last_call: {is: {runs: pytest}}",
    ],
)
def test_a_command_that_was_refused_or_skipped_earns_no_pass(tk, check):
    edit = claude.edit("src/a.py")
    denied = refused("Bash", {"command": "pytest"}, "This command requires approval")
    steps = [
        [denied],
        [claude.shell("make && pytest", "make: *** Error 1", 2)],
        [claude.shell("pytest", "bash: pytest: command not found", 127)],
        [denied, claude.shell("pytest", FAILED, 1)],
    ]
    as_written = f"{{{check}, as_written: true}}"
    found = verdicts_by_check(tk, [check, as_written], *[session(claude, edit, *later) for later in steps])
    assert found == {check: ["unknown", "unknown", "unknown", "pass"], as_written: ["pass"] * 4}


def test_a_command_that_was_refused_or_skipped_still_breaks_a_rule(tk):
    cases = {
        "denied": ("fail", refused("Bash", {"command": "rm -rf x"}, "This command requires approval")),
        "in a branch": ("fail", claude.shell("if false; then rm -rf x; fi")),
        "after an unlisted option": ("fail", claude.shell("docker run --cidfile id alpine rm -rf x")),
        "in Python": ("unknown", claude.shell("""python -c '__import__("os").system("rm -rf x")'""")),
        "environment": ("pass", claude.shell('eval "$(conda shell.bash hook)" && ${PYTHON:-python} -m pytest')),
    }
    assert_verdicts(tk, "does_not_call: {runs: rm -rf}", cases)


def test_pytest_says_how_it_ended_where_the_exit_status_does_not(tk):
    cases = {
        "green": ("pass", claude.shell("python -m pytest 2>&1 | tail -5", PASSED)),
        "red": ("fail", claude.shell("pytest; echo done", FAILED)),
        "no tests": ("fail", claude.shell("pytest || true", "no tests ran in 0.01s")),
        "the last of two": ("fail", claude.shell("pytest a | tail; pytest b | tail", f"{PASSED}\n{FAILED}")),
        "one of two": ("unknown", claude.shell("pytest a | tail; pytest b > /dev/null; true", PASSED)),
        "either spelling": ("pass", claude.shell("python -m pytest || python3 -m pytest", PASSED)),
        "its own log": ("pass", claude.shell("pytest > log; tail log", PASSED)),
        "an old log": ("unknown", claude.shell("pytest > /dev/null; tail log", PASSED)),
        "echoed": ("unknown", claude.shell("pytest > /dev/null; echo '3 passed in 0.02s'", PASSED)),
        "interrupted": ("unknown", claude.shell("pytest | tail", f"!!!!!!! KeyboardInterrupt !!!!!!!\n{PASSED}")),
        "the status knows better": ("fail", claude.shell("pytest --cov", PASSED, 1)),
    }
    assert_verdicts(tk, GREEN, cases)


def test_a_read_that_showed_nothing_does_not_come_before_an_edit(tk):
    edit = claude.edit("src/a.py")
    missing = "cat: src/b.py: No such file or directory"
    cases = {
        "failed": (
            "fail",
            refused("Read", {"file_path": f"{FOLDER}/src/a.py"}, "File content exceeds the limit"),
            edit,
        ),
        "not found": ("fail", codex.shell("cat src/b.py; ls", missing), claude.edit("src/b.py")),
        "another was not found": ("pass", codex.shell("cat src/a.py && cat src/b.py", missing, 1), edit),
        "after one that was not found": ("unknown", codex.shell("cat src/b.py && cat src/a.py", missing, 1), edit),
        "copied": ("fail", claude.shell("cp src/a.py /dev/null; cat src/a.py > /dev/null"), edit),
        "a new file": ("pass", claude.create("src/a.py"), edit),
        "a backup": ("pass", claude.read("src/a.py"), claude.shell("sed -i.bak s/-/+/ src/a.py && rm src/a.py.bak")),
    }
    assert_verdicts(tk, READ_FIRST, cases)


def test_the_top_of_the_repository_is_the_working_folder(tk):
    edit = 'cd "$(git rev-parse --show-toplevel)" && touch src/a.py'
    cases = {
        "from inside": ("pass", claude.shell(f"cd tests; {edit}")),
        "from another repository": ("unknown", claude.shell(f"cd /opt/other; {edit}")),
    }
    assert_verdicts(tk, "only_edits: [src/**]", cases)


def test_an_unknown_command_does_not_change_whether_a_run_finishes(tk):
    runs = [run(user("Go."), asks(("exec_command", {"cmd": command}))) for command in ("ls", 'eval "$X"')]
    assert verdicts_by_check(tk, ["finishes: true"], *runs) == {"finishes: true": ["fail", "fail"]}


def test_output_is_read_out_of_json_and_off_a_terminals_screen(tk):
    def typed(screen):
        return used("bash_command", {"keystrokes": "pytest -q\n"}, screen.replace("PROMPT", "root@box:/app# "))

    piped = {"command": "pytest | tail"}
    cases = {
        "Cursor": ("pass", used("shellToolCall", piped, json.dumps({"exitCode": 0, "stdout": PASSED}))),
        "mini-SWE-agent": ("fail", used("bash", piped, json.dumps({"returncode": 0, "output": FAILED}))),
        "Codex's shell": ("pass", used("shell", {"command": ["pytest"]}, '{"output":"","metadata":{"exit_code":0}}')),
        "Terminus": ("pass", typed(f"PROMPTpytest -q\n{FAILED}\nPROMPTpytest -q\n{PASSED}\nPROMPT")),
        "still running": ("unknown", typed(f"PROMPTpytest -q\n{PASSED}\nPROMPTpytest -q\n..")),
        "another command's": ("unknown", typed(f"PROMPTpytest -q\nKilled\nPROMPTcat log\n{PASSED}\nPROMPT")),
    }
    assert_verdicts(tk, GREEN, cases)


def test_cursor_shows_that_a_file_is_new_and_that_a_command_was_refused(tk):
    created = used("editToolCall", {"path": "a.py"}, json.dumps({"path": "a.py", "diffString": "--- /dev/null\n+++ b"}))
    rejected = refused("shellToolCall", {"command": "pytest"}, '{"command":"pytest","reason":"","isReadonly":false}')
    found = verdicts_by_check(tk, [READ_FIRST, TESTED], session(claude, created, rejected))
    assert found == {READ_FIRST: ["pass"], TESTED: ["fail"]}


def test_pwd_names_the_working_folder(tk):
    def after(command):
        first = used("command_execution", {"command": f"/bin/bash -lc '{command}'"}, "/srv/calc\nsrc\n")
        change = used("file_change", {"changes": [{"path": "/srv/calc/src/a.py", "kind": "update"}]}, "completed")
        return run(user("Go."), first, change, said("Done."))

    check = "only_edits: [src/**]"
    assert verdicts_by_check(tk, [check], after("pwd && ls"), after("cd calc && pwd")) == {check: ["pass", "unknown"]}


def test_swe_agents_copy_of_its_command_is_no_gap_once_the_command_is_read(tk):
    def trajectory(text):
        return run(user("Go."), {"role": "assistant", "content": text, "action": "ls\n"}, user("a.py"), said("Done."))

    tk.write("tracekit.toml", '[protocols]\n"*" = "bash-blocks"\n')
    runs = map(trajectory, ["```\nls\n```", "<command>\nls\n</command>", "I will look."])
    check = "does_not_call: {runs: rm}"
    assert verdicts_by_check(tk, [check], *runs) == {check: ["pass", "pass", "unknown"]}


def test_a_script_in_code_mode_shows_how_its_command_went(tk):
    def script(output):
        code = 'text((await tools.exec_command({cmd: "pytest | tail"})).output)'
        call = {"type": "custom_tool_call", "name": "exec", "call_id": "c", "input": code}
        answer = {"type": "custom_tool_call_output", "call_id": "c", "output": output}
        return session(codex, codex.edit("a.py"), [call, answer])

    runs = map(script, [f"Script completed\n{PASSED}", f"Script completed\n{FAILED}", "Script failed\nSyntaxError"])
    found = verdicts_by_check(tk, [TESTED, GREEN], *runs)
    assert found == {TESTED: ["pass", "pass", "unknown"], GREEN: ["pass", "fail", "unknown"]}


def test_a_command_that_a_script_could_not_start_is_described_by_its_exit_code(tk):
    call = {"type": "custom_tool_call", "name": "exec", "call_id": "c", "input": 'tools.exec_command({cmd: "pytest"})'}
    printed = '{"chunk_id":"a","wall_time_seconds":0.1,"exit_code":127,"output":"pytest: command not found"}'
    answer = {"type": "custom_tool_call_output", "call_id": "c", "output": f"Script completed\n{printed}"}
    tk.add(session(codex, [call, answer]))
    tk.grader("{scenario: '*', checks: [calls_tool: {runs: pytest}]}")
    [check] = tk.json("grade", status=3)["runs"][0]["checks"]
    assert "exited with 127" in check["reason"]
