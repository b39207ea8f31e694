"""A command in a fork of the warm process behaves as one in a new process does."""

import os
import signal

import psutil
import pytest

from tests.support.chat import run, said
from tests.support.workspace import Workspace


@pytest.fixture
def forked(tk, warm_process):
    return Workspace(tk.path, warm_process)


@pytest.mark.parametrize("arguments", [["--help"], ["grade"], ["export", "--to", "chat"], ["show", "é"], ["nothing"]])
def test_it_prints_and_exits_as_a_new_process_does(tk, forked, arguments):
    tk.add(run(said("More than a pipe holds: " + "é" * 100_000)))
    tk.grader("{scenario: s, checks: [calls_tool: search]}")
    tk.grade()
    warm = forked(*arguments)
    cold = Workspace(tk.path)(*arguments)
    assert (warm.returncode, warm.stdout, warm.stderr) == (cold.returncode, cold.stdout, cold.stderr)


def test_each_command_has_its_own_process_and_variables_and_runs_its_exit_functions(tk, forked):
    check = """
        import atexit, os
        atexit.register(print, "word:", os.environ.get("WORD"), os.getpid())
        def check(run): return True
    """
    tk.add(run(said("a")))
    tk.grader(check, "own.py")
    tk.grader("{scenario: s, checks: [python: own.py:check]}")
    first_word, first_pid = forked("grade", env={"WORD": "one"}).stdout.split()[-2:]
    second_word, second_pid = forked("grade").stdout.split()[-2:]
    assert (first_word, second_word) == ("one", "None")
    assert first_pid != second_pid and not psutil.pid_exists(int(first_pid))


def test_a_command_that_hangs_is_killed_and_the_next_one_runs(tk, forked, warm_process):
    tk.grader("import time; time.sleep(600)", "own.py")
    tk.grader("{scenario: s, checks: [python: own.py:check]}")
    with pytest.raises(AssertionError, match="never ended"):
        warm_process.run(["grade"], cwd=tk.path, env=dict(os.environ), timeout=0.2)
    assert forked("--version", status=0).stdout.startswith("tracekit ")


def test_a_signal_is_in_the_exit_status(tk, forked):
    tk.grader("import signal; signal.raise_signal(signal.SIGKILL)", "own.py")
    tk.grader("{scenario: s, checks: [python: own.py:check]}")
    assert forked("grade").returncode == -signal.SIGKILL
