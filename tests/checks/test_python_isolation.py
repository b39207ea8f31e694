"""Python checks: what they return, import and read, and which runs they are called on."""

import sys
from threading import Event, Timer

import pytest

from tests.support.chat import run, said, used, user
from tracekit.exporting.rows import open_database
from tracekit.project.selection import Selection
from tracekit.project.watching import watch

RUN = run(user("go"), used("search", {"q": 1}), said("Done."), facts={"state": {"items": [1]}})
GRADER = "{scenario: '*', checks: [python: own.py:check]}"


def verdicts(grading):
    return [check.verdict for result in grading.selected for check in result.checks]


@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        ("assert run.reply; print(run.reply)", "pass"),
        ("assert run.reply; return", "pass"),
        ("def key(call): return call.name\n    assert sorted(run.calls, key=key)", "pass"),
        ("if not run.reply: raise ValueError", "pass"),
        ("assert run.calls; json.loads(run.calls[0].arguments)", "pass"),
        ("insists(run)", "pass"),
        ("assert run.reply; run.reply == 'x'", "error"),
        ("assert run.reply; run.reply.startswith('x')", "error"),
        ("assert run.reply; ok = run.reply == 'x'", "error"),
        ("assert run.reply; False, 'why'", "error"),
        ("assert run.reply; answers(run)", "error"),
        ("assert run.reply\n    if run.calls: all(call.ok for call in run.calls)", "error"),
        ("assert run.reply\n    if not run.calls: return False", "error"),
        ("assert run.reply; yield False", "error"),
        ("assert run.reply; return awaits(run)", "error"),
    ],
)
def test_none_passes_only_from_a_function_that_only_asserts(tk, outcomes, body, verdict):
    helpers = "import json\ndef insists(run): assert run\ndef answers(run): return False\nasync def awaits(run): pass\n"
    tk.grader(f"{helpers}def check(run):\n    {body}", "own.py")
    assert [outcome.verdict for outcome in outcomes("python: own.py:check", RUN)] == [verdict]


def test_a_mode_is_kept_even_if_it_is_spelled_like_a_verdict(tk):
    tk.add(RUN, run(user("go"), said("No.")))
    source = "from tracekit import Outcome\ncheck = lambda run: Outcome('pass' if run.calls else 'fail', mode='pass')"
    tk.grader(source, "own.py")
    tk.grader(GRADER)
    assert [(one.verdict, one.failure_mode) for one in tk.grade().selected] == [("pass", None), ("fail", "pass")]


@pytest.mark.parametrize("scope", ["", "turn: 1", "agent: main"])
def test_a_check_changes_nothing_that_another_reads(tk, scope):
    source = """
        def check(run):
            for one in (run, run.whole):
                assert one.facts["state"]["items"] and one.reply == "Done." and one.calls[0].name == "search"
                assert one.messages[0].text == "go" and one.messages[1].calls[0].name == "search"
                assert one.run.incomplete is None and not one.gaps and one.detail.steps
            run.facts["state"]["items"].clear()
            run.messages[0].text = run.messages[1].calls[0].name = run.run.incomplete = "changed"
            run.detail.steps.clear()
            for one in (run, run.whole):
                one.calls[0].name = one.rounds[-1].text = "changed"
                one.gaps.append(None)
            run.whole.rounds.clear()
    """
    tk.add(RUN)
    tk.grader(source, "own.py")
    own = f"{{python: own.py:check, {scope}}}"
    tk.grader(f"{{scenario: s, checks: [fact: {{state.items: [1]}}, {own}, {own}, calls_tool: search]}}")
    assert verdicts(tk.grade()) == ["pass"] * 4


@pytest.mark.parametrize("scope", ["", "turn: 1"])
@pytest.mark.parametrize("part", ["run", "run.whole", "run.turn(1)"])
def test_a_check_that_uses_up_its_rounds_still_has_its_calls(tk, outcomes, scope, part):
    tk.grader(f"def check(run):\n    part = {part}\n    part.rounds.clear()\n    return not part.calls", "own.py")
    assert [outcome.verdict for outcome in outcomes(f"{{python: own.py:check, {scope}}}", RUN)] == ["fail"]


@pytest.mark.parametrize("scope", ["", "turn: 1", "each: round", "agent: main"])
def test_a_check_can_pickle_its_run_for_a_cache_or_a_process_of_its_own(tk, scope):
    source = """
        import pickle
        def parts(run):
            return run.reply, run.calls, run.messages, run.facts, run.is_narrowed, run.whole.rounds
        def check(run):
            return parts(pickle.loads(pickle.dumps(run))) == parts(run)
    """
    tk.add(RUN)
    tk.grader(source, "own.py")
    tk.grader(f"{{scenario: s, checks: [{{python: own.py:check, {scope}}}]}}")
    assert verdicts(tk.grade()) == ["pass"]


def test_each_folder_and_version_imports_its_own_neighbours_inside_a_function(tk):
    tk.add(RUN)
    for folder, value in (("a", True), ("b", False)):
        tk.grader("def check(run):\n    from limits import OK\n    return OK", f"{folder}/own.py")
        tk.grader(f"OK = {value}", f"{folder}/limits.py")
        tk.grader("{scenario: s, when: [replies: true], checks: [python: own.py:check]}", f"{folder}/main.yaml")
    path = list(sys.path)
    assert verdicts(tk.grade()) == ["pass", "fail"]
    tk.grader("OK = True", "b/limits.py")
    assert [(flip.before, flip.verdict) for flip in tk.grade().flips] == [("fail", "pass")]
    assert sys.path == path and "limits" not in sys.modules


def test_a_module_of_the_calling_program_does_not_hide_a_neighbour(tk, monkeypatch):
    theirs = type(sys)("limits")
    theirs.__file__ = str(tk.write("elsewhere/limits.py", ""))
    theirs.OK = True
    monkeypatch.setitem(sys.modules, "limits", theirs)
    tk.add(RUN)
    tk.grader("from limits import OK\ncheck = lambda run: OK", "own.py")
    tk.grader("OK = False", "limits.py")
    tk.grader(GRADER)
    assert verdicts(tk.grade()) == ["fail"] and sys.modules["limits"] is theirs


def test_the_baseline_finds_large_files_and_those_around_the_graders(tk):
    source = """
        from pathlib import Path
        HERE = Path(__file__).parent
        def check(run):
            return len((HERE / "large.txt").read_text()) > int((HERE.parent / "data/least.txt").read_text()) %s
    """
    tk.add(RUN)
    tk.grader("x" * 2_000_000, "large.txt")
    tk.write("data/least.txt", "1")
    tk.grader(source % "", "own.py")
    tk.grader(GRADER)
    tk.grade()
    tk.grader(source % "+ 10**9", "own.py")
    assert [(flip.before, flip.verdict) for flip in tk.grade().flips] == [("pass", "fail")]


def test_a_filter_limits_the_runs_that_a_check_is_called_on(tk):
    tk.add(RUN | {"scenario": "a"}, RUN | {"scenario": "b"})
    tk.grader(
        "def check(run):\n    with open('log', 'a') as log:\n        assert log.write(run.run.scenario)", "own.py"
    )
    tk.grader(GRADER)
    log = tk.write("log", "")
    grading = tk.grade(scenario="b")
    tk.grade(where="scenario = 'b'")
    database = open_database(tk.project, Selection(scenario="b"))
    assert list(database.query("select verdict from runs").rows) == [("pass",)]
    assert log.read_text() == "bbb"
    assert [result.checks[0].outcome.verdict for result in grading.results_of(grading.catalog.runs)] == ["pass"] * 2
    assert log.read_text() == "bbba"


def test_a_watcher_notices_a_file_that_a_check_read(tk):
    tk.add(RUN)
    tk.write("data/reply.txt", "Done.")
    tk.grader("from pathlib import Path\ncheck = lambda run: run.reply == Path('data/reply.txt').read_text()", "own.py")
    tk.grader(GRADER)

    class EditsWhileWaiting(Event):
        def wait(self, timeout=None):
            tk.write("data/reply.txt", "Other")
            return super().wait(0.01)

    stop = EditsWhileWaiting()
    deadline = Timer(10, stop.set)
    deadline.start()
    changes = watch(tk.project, stop)
    try:
        assert [verdicts(tk.grade()) for _ in zip(range(2), changes, strict=False)] == [["pass"], ["fail"]]
    finally:
        deadline.cancel()
        deadline.join()


def test_evidence_that_can_be_no_position_is_the_checks_error(tk):
    tk.add(RUN)
    tk.grader("from tracekit import Outcome\ndef check(run): return Outcome('pass', '', (2**70,))", "own.py")
    tk.grader("{scenario: '*', checks: [python: own.py:check]}")
    assert verdicts(tk.grade()) == ["error"]


@pytest.mark.parametrize(
    "body",
    [
        "run.calls = []\n    return bool(run.rounds) and not run.calls",
        "run.rounds = []\n    return bool(run.calls) and not run.rounds",
        "run.whole.calls = []\n    return bool(run.whole.rounds) and not run.whole.calls",
        "run.whole.rounds = []\n    return bool(run.whole.calls) and not run.whole.rounds",
    ],
)
@pytest.mark.parametrize("scope", ["", "turn: 1"])
def test_rounds_or_calls_that_a_check_assigns_stay_and_leave_the_other_list(tk, outcomes, scope, body):
    tk.grader(f"def check(run):\n    {body}", "own.py")
    assert [outcome.verdict for outcome in outcomes(f"{{python: own.py:check, {scope}}}", RUN)] == ["pass"]
