import json
import os

import pytest

from tests.support.chat import run, said, used, user
from tracekit.core.workers import usable_cores
from tracekit.store import writer

# What a user's module finds in `sys.modules` matters here.
pytestmark = pytest.mark.cold

RUN = run(user("go"), used("search"), said("Done."))


@pytest.mark.parametrize(
    ("body", "verdict", "reason"),
    [
        ("return run.reply == 'Done.'", "pass", "it returned True"),
        ("return False, 'too curt'", "fail", "too curt"),
        ("return 'unknown', 'no receipt'", "unknown", "no receipt"),
        ("return Outcome('fail', 'here', (1,))", "fail", "here"),
        ("assert run.calls", "pass", "it returned True"),
        ("assert not run.calls, 'it searched'", "fail", "it searched"),
        ("assert not run.calls", "fail", "assert not run.calls"),
        ("run.reply == 'forgot to return'", "error", "must return a bool"),
        ("return run.facts['gone']", "error", "own.py\", line 3, in check\n    return run.facts['gone']"),
        ("raise SystemExit", "error", "SystemExit"),
        ("import os; return os.waitpid(os.fork() or os._exit(0), 0)[1] == 0", "pass", "it returned True"),
        ("import pytest; pytest.fail('not this')", "error", "Failed: not this"),
        ("return False, 'half \\ud83d'", "fail", "half ?"),
    ],
)
def test_a_function_gives_a_verdict(tk, outcomes, body, verdict, reason):
    tk.grader(f"from tracekit import Outcome\ndef check(run):\n    {body}", "own.py")
    [outcome] = outcomes("python: own.py:check", RUN)
    assert outcome.verdict == verdict and reason in outcome.reason and "user_python" not in outcome.reason


def test_a_function_cannot_end_the_process(tk, outcomes):
    tk.grader("import os\ndef check(run):\n    os._exit(7)", "own.py")
    [outcome] = outcomes("python: own.py:check", RUN)
    assert outcome.verdict == "error" and "os._exit(7)" in outcome.reason


def test_a_function_can_neither_spoil_the_json_nor_change_another_check(tk):
    tk.add(RUN)
    tk.grader("def check(run):\n    print('noise')\n    return bool(run.calls.pop())", "own.py")
    tk.grader("{scenario: s, checks: [python: own.py:check, calls_tool: search]}")
    assert tk.json("grade", status=0)["summary"]["passed"] == 1


def test_editing_a_module_that_a_check_imports_shows_flips(tk):
    tk.add(RUN)
    tk.grader("from limits import MOST\ndef check(run):\n    return len(run.calls) <= MOST", "sub/own.py")
    tk.grader("{scenario: s, checks: [python: own.py:check]}", "sub/main.yaml")
    for most in (0, 1):
        tk.grader(f"MOST = {most}", "sub/limits.py")
        graded = tk.json("grade")
    assert [(flip["before"], flip["after"], flip["checks"]) for flip in graded["flips"]] == [
        ("fail", "pass", ["python"])
    ]


def test_a_file_that_does_not_load_stops_the_grading(tk):
    tk.grader("import absent_package", "own.py")
    tk.grader("scenario: s\nchecks:\n- python: own.py:check")
    assert "main.yaml:3: python: own.py doesn't load" in tk("grade", status=2).stderr


@pytest.fixture
def package_env(tk):
    """The environment in which a package with one good check and one broken one is installed."""
    tk.write("site/more_checks.py", "def ends_with(run, ending):\n    return run.reply.endswith(ending)")
    tk.write("site/more_checks-1.dist-info/METADATA", "Name: more-checks\nVersion: 1")
    tk.write(
        "site/more_checks-1.dist-info/entry_points.txt",
        "[tracekit.checks]\nends_with = more_checks:ends_with\nbroken = more_checks:gone",
    )
    return with_on_path(tk.path / "site")


def with_on_path(folder):
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))}


def test_a_package_adds_a_check_through_an_entry_point(tk, package_env):
    tk.add(RUN | {"facts": {"end": "."}}, RUN | {"facts": {"end": "!"}})
    tk.grader("{scenario: s, checks: [ends_with: {$fact: end}]}")
    graded = json.loads(tk("grade", "--format", "json", env=package_env, status=1).stdout)
    assert [one["verdict"] for one in graded["runs"]] == ["pass", "fail"]


def test_a_packaged_check_that_does_not_load_stops_the_grading(tk, package_env):
    tk.grader("scenario: s\nchecks:\n- broken: true")
    stderr = tk("grade", env=package_env, status=2).stderr
    assert "main.yaml:3: the check 'broken' doesn't load from more_checks:gone: " in stderr


# Each process reads the file once. One that shared the file's offset with another would find it at its end.
OPENS_A_FILE = """
import functools
import glob
import os
import time

FILE = open("answer.txt")

@functools.cache
def answer():
    open(f"read-by-{os.getpid()}", "w").close()
    # On a busy machine, one worker could otherwise finish every shard before a second one starts.
    deadline = time.monotonic() + 30
    while len(glob.glob("read-by-*")) < 2 and time.monotonic() < deadline:
        time.sleep(0.01)
    return FILE.read()
"""
USES_THE_ANSWER = """
def check(run):
    return run.reply == answer()
"""


@pytest.mark.skipif(usable_cores() < 2, reason="there are no workers on one core")
@pytest.mark.parametrize(
    "files",
    [
        pytest.param({"graders/own.py": OPENS_A_FILE}, id="the check's own module"),
        pytest.param(
            {
                "graders/own.py": "from myapp.db import answer",
                "src/myapp/__init__.py": "",
                "src/myapp/db.py": OPENS_A_FILE,
            },
            id="a module elsewhere",
        ),
        pytest.param(
            {"graders/own.py": "from myapp import db\nanswer = db.answer", "src/myapp/db.py": OPENS_A_FILE},
            id="a module of a namespace package",
        ),
    ],
)
def test_workers_do_not_share_a_file_that_a_check_opens_at_import(tk, monkeypatch, files):
    monkeypatch.setattr(writer, "ROLL_BYTES", 50_000)
    tk.add(*(run(user(f"ask {number}"), said("Done.")) for number in range(4000)))
    assert len(tk.project.catalog.shards) > 3
    for name, source in files.items():
        tk.write(name, source)
    tk.grader(files["graders/own.py"] + USES_THE_ANSWER, "own.py")
    tk.grader("{scenario: s, checks: [python: own.py:check]}")
    tk.write("answer.txt", "Done.")
    graded = json.loads(tk("grade", "--format", "json", env=with_on_path(tk.path / "src")).stdout)
    assert len(list(tk.path.glob("read-by-*"))) > 1
    assert graded["summary"]["passed"] == 4000
