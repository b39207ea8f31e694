"""`tracekit run` with a `function`: its workers, what it returns, how it fails, and --verdict."""

import json
import os
import signal
import sys
import textwrap

import pytest

from tests.support.upstream import Says
from tests.support.workspace import wait_until
from tracekit.core.errors import TracekitError
from tracekit.importing.files import import_files
from tracekit.scenarios.plan import plan_run
from tracekit.scenarios.running import run_plan

# Its base URL is fixed when it is imported, as an SDK's is.
CLIENT = """
import asyncio, json, os, sys, time, urllib.request

URL = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
MODEL = os.environ.get("TRACEKIT_MODEL", "m")
with open("imports.log", "a") as log:
    print(os.getpid(), file=log)

def ask(text):
    body = {"model": MODEL, "messages": [{"role": "user", "content": text}]}
    with urllib.request.urlopen(URL, json.dumps(body).encode()) as response:
        return json.load(response)["choices"][0]["message"]["content"]
"""


@pytest.fixture(autouse=True)
def echo(upstream):
    upstream.model = lambda request: Says(f"re {request['messages'][-1]['content']}")


def write_agent(tk, source, questions, checks="[replies: true]"):
    """Write an agent, and a scenario for each question, which is named for it."""
    tk.write("agent.py", CLIENT + textwrap.dedent(source))
    grader = "- {scenario: %s, function: agent.py:answer, arguments: {question: %s}, checks: %s}\n"
    tk.grader("".join(grader % (question, question, checks) for question in questions))


def run(tk, *, models=(), verdicts=(), stale=False, repeat=1, jobs=1, timeout=None):
    """Do what `tracekit run` does, in this process. Returns the new transcripts by scenario."""
    project = tk.project
    plan = plan_run(project, models, scenario=None, only_stale=stale, shard=None, verdicts=verdicts)
    defaults = {"name": None, "max_cost": None, "shard": None, "upstreams": {}, "on_finish": lambda trial: None}
    recording = run_plan(project, plan, repeat=repeat, jobs=jobs, timeout=timeout, **defaults).recording
    return {one.run.scenario: one for one in recording.catalog.transcripts(recording.runs)}


def worker_pids(tk):
    return [int(line) for line in (tk.path / "imports.log").read_text().split()]


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def test_workers_import_once_and_each_run_has_its_own_calls(tk):
    source = """
        def answer(question):
            print("chatter")
            return f"{ask(question)}, {ask(os.environ['TRACEKIT_SCENARIO'])} #{os.environ['TRACEKIT_TRIAL']}"
    """
    write_agent(tk, source, "abcdef")
    assert tk.json("run", "--jobs", 2, "--repeat", 2, status=0)["summary"]["passed"] == 12
    for transcript in tk.transcripts():
        name = transcript.run.scenario
        assert [round_.text for round_ in transcript.rounds] == [f"re {name}"] * 2
        assert transcript.reply == f"re {name}, re {name} #{transcript.run.trial}"
    assert len(worker_pids(tk)) <= 2 and not any(map(is_running, worker_pids(tk)))


def test_an_official_async_client_made_at_import_time_serves_every_case(tk):
    source = """
        import openai
        client = openai.AsyncOpenAI(max_retries=0)

        async def answer(question):
            await client.chat.completions.create(model="m", messages=[{"role": "user", "content": question}])
    """
    write_agent(tk, source, "abc")
    assert {name: one.reply for name, one in run(tk).items()} == {"a": "re a", "b": "re b", "c": "re c"}


def test_each_model_has_workers_of_its_own(tk):
    write_agent(tk, "def answer(question): ask(question)", "ab")
    run(tk, models=["openai/one", "openai/two"])
    assert [one.model for one in tk.project.catalog.runs] == ["one", "two", "one", "two"]
    assert len(worker_pids(tk)) == 2


def test_what_is_returned_is_the_reply(tk):
    source = """
        import dataclasses, datetime, decimal

        @dataclasses.dataclass
        class Refund:
            amount: decimal.Decimal
            day: datetime.date

        async def stream():
            yield "in "
            yield "parts"

        def answer(question):
            ask(question)
            return {
                "nothing": None, "empty": "", "zero": 0, "mapping": {"a": [1, "é"]}, "surrogate": "\\ud800",
                "record": Refund(decimal.Decimal("1.10"), datetime.date(2026, 1, 2)),
                "generator": (word for word in ["in ", "parts"]), "stream": stream(),
                "object": object(), "nan": float("nan"), "numbers": iter([1]), "huge": "x" * 2**24,
            }[question]
    """
    replies = {
        "nothing": "re nothing",
        "empty": "",
        "zero": "0",
        "mapping": '{"a":[1,"é"]}',
        "surrogate": "\ufffd",
        "record": '{"amount":"1.10","day":"2026-01-02"}',
        "generator": "in parts",
        "stream": "in parts",
    }
    problems = {"object": "of the type object", "nan": "nor JSON", "huge": "more than 16 MB", "numbers": "only text"}
    write_agent(tk, source, [*problems, *replies])
    runs = run(tk)
    assert {name: one.reply for name, one in runs.items() if one.run.complete} == replies
    assert [name for name, problem in problems.items() if problem not in runs[name].run.incomplete] == []


def test_the_models_whole_response_is_not_taken_for_the_reply(tk, upstream):
    source = """
        import anthropic, openai

        def answer(question):
            messages = [{"role": "user", "content": "Hi"}]
            if question == "responses":
                return openai.OpenAI().responses.create(model="m", input=messages)
            if question == "anthropic":
                return anthropic.Anthropic().messages.create(model="m", max_tokens=9, messages=messages)
            response = openai.OpenAI().chat.completions.create(model="m", messages=messages)
            if question == "own":
                return {"id": response.id, "model": response.model, "role": "assistant", "answer": "Hello"}
            return response.model_dump() if question == "dumped" else response
    """
    upstream.model = lambda request: Says("Hello")
    write_agent(tk, source, ["chat", "dumped", "responses", "anthropic", "own"], "[reply_mentions_all: assistant]")
    runs = run(tk)
    assert runs.pop("own").run.complete
    assert ["returned the model's whole response" in one.run.incomplete for one in runs.values()] == [True] * 4
    assert [result.run.scenario for result in tk.grade().selected if result.verdict == "pass"] == ["own"]


def test_an_exception_leaves_its_run_incomplete_with_a_traceback_and_the_worker_goes_on(tk, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "made-up-0123456789abcdef")
    source = """
        def look_up():
            raise ValueError("no entry for " + os.environ["SHOP_API_KEY"])

        def answer(question):
            ask(question)
            if question == "raises":
                look_up()
            if question == "exits":
                sys.exit(4)
    """
    write_agent(tk, source, ["raises", "exits", "fine"], checks="[does_not_call: refund]")
    printed = tk("run", status=3).stderr
    raises, exits, fine = tk.transcripts()
    assert raises.run.incomplete == "its function raised ValueError: no entry for [redacted]"
    assert exits.run.incomplete == "its function raised SystemExit: 4"
    assert [result.verdict for result in tk.grade().selected] == ["unknown", "unknown", "pass"]
    assert "in look_up" in printed and "worker.py" not in raises.facts["traceback"]
    assert "in look_up\n" in tk("show", raises.run.id).stdout
    assert "made-up-0123" not in printed and b"made-up-0123" not in tk.stored_bytes()
    assert len(worker_pids(tk)) == 1 and fine.run.complete


def test_a_timeout_says_where_the_function_was_and_the_rest_go_on(tk):
    source = """
        async def wait_for_ever():
            try:
                await asyncio.sleep(600)
            finally:
                open("cleaned-up", "w")

        def answer(question):
            if question == "sleeps":
                time.sleep(600)
            return wait_for_ever() if question == "awaits" else ask(question)
    """
    write_agent(tk, source, ["sleeps", "awaits", "fine"])
    runs = run(tk, timeout=1)
    assert runs["sleeps"].run.incomplete == runs["awaits"].run.incomplete == "its function timed out after 1 s"
    assert "time.sleep(600)" in runs["sleeps"].facts["traceback"]
    assert "in wait_for_ever" in runs["awaits"].facts["traceback"] and (tk.path / "cleaned-up").exists()
    assert runs["fine"].reply == "re fine" and not any(map(is_running, worker_pids(tk)))


def test_a_worker_that_dies_costs_one_run_even_if_its_child_lives_on(tk):
    source = """
        def answer(question):
            if question == "exits":
                if os.fork() == 0:
                    time.sleep(600)
                os._exit(7)
            if question != "fine":
                os.kill(os.getpid(), 9 if question == "killed" else 15)
            return ask(question)
    """
    write_agent(tk, source, ["exits", "killed", "ended", "fine"])
    assert [one.run.incomplete for one in run(tk).values()] == [
        "its function ended its process with the exit status 7",
        "its function was ended by signal 9",
        "its function was ended by signal 15",
        None,
    ]


def test_a_task_that_one_case_leaves_behind_makes_no_call_in_the_next(tk):
    source = """
        second_began = asyncio.Event()

        async def straggle():
            await second_began.wait()
            ask("late")

        async def answer(question):
            if question == "first":
                asyncio.create_task(straggle())
            else:
                second_began.set()
            await asyncio.sleep(0)
            ask(question)
    """
    write_agent(tk, source, ["first", "second"])
    assert [round_.text for round_ in run(tk)["second"].rounds] == ["re second"]


def test_nor_does_a_task_that_a_sync_function_leaves_on_the_loop(tk):
    source = """
        async def straggle():
            while os.environ["TRACEKIT_SCENARIO"] == "first":
                await asyncio.sleep(0)
            ask("late")

        def answer(question):
            loop = asyncio.get_event_loop()
            if question == "first":
                loop.create_task(straggle())
            loop.run_until_complete(asyncio.sleep(0))
            ask(question)
    """
    write_agent(tk, source, ["first", "second"])
    assert [round_.text for round_ in run(tk)["second"].rounds] == ["re second"]


def test_nor_does_a_thread_of_a_function_that_raised(tk):
    source = """
        from concurrent.futures import ThreadPoolExecutor
        pool = ThreadPoolExecutor(1)

        def answer(question):
            if question == "first":
                pool.submit(lambda: (time.sleep(0.2), ask("late")))
                time.sleep(0.05)
                raise KeyError
            pool.submit(ask, question).result()
    """
    write_agent(tk, source, ["first", "second"])
    runs = run(tk)
    assert [[round_.text for round_ in runs[name].rounds] for name in ("first", "second")] == [
        ["re late"],
        ["re second"],
    ]


def test_nor_does_a_thread_of_a_function_that_returned(tk):
    source = """
        import sys, threading
        from concurrent.futures import ThreadPoolExecutor
        sys.modules["__main__"]._THREAD_GRACE_SECONDS = 1.5
        pool = ThreadPoolExecutor(1)

        def ask_late():
            time.sleep(0.1)
            ask("late")

        def answer(question):
            ask(question)
            if question == "daemon":
                threading.Thread(target=ask_late, daemon=True).start()
            elif question == "job":
                pool.submit(ask, "late")
            elif question == "library":
                threading.Thread(target=threading.Event().wait, daemon=True).start()
            elif question == "slow":
                threading.Thread(target=lambda: time.sleep(60), daemon=True, name="saver").start()
    """
    write_agent(tk, source, ["daemon", "job", "library", "slow", "then"])
    runs = run(tk)
    assert {name: len(one.rounds) for name, one in runs.items()} == {
        "daemon": 2,
        "job": 2,
        "library": 1,
        "slow": 1,
        "then": 1,
    }
    assert [name for name, one in runs.items() if one.run.incomplete] == ["slow"]
    assert "left the thread 'saver' at work" in runs["slow"].run.incomplete


def test_a_call_at_import_time_is_answered_and_is_in_no_run(tk, upstream):
    write_agent(tk, "WARM = ask('warm up')\ndef answer(question): return WARM + ask(question)", "a")
    assert run(tk)["a"].reply == "re warm upre a"
    assert len(upstream.received) == 2 and len(tk.exchanges()) == 1


def test_an_interruption_leaves_the_run_in_progress_incomplete_and_no_worker_behind(tk, upstream):
    write_agent(tk, "def answer(question): ask(question); open('asked', 'w'); time.sleep(600)", "ab")
    process = tk.start("run")
    wait_until((tk.path / "asked").exists)
    process.send_signal(signal.SIGINT)
    assert "1 trial not started" in process.communicate(timeout=60)[1] and process.returncode == 130
    assert [one.incomplete for one in tk.project.catalog.runs] == ["its function was interrupted"]
    assert not any(map(is_running, worker_pids(tk)))


WITHOUT_A_MODEL_CALL = {
    "reply_mentions_all: [four]": "pass",
    "reply_mentions_all: [five]": "fail",
    "reply_mentions_none: [five]": "pass",
    "max_seconds: 600": "pass",
    "python: own.py:scores_the_reply": "pass",
    "python: own.py:asserts_another_reply": "fail",
    "python: own.py:made_no_call": "unknown",
    "does_not_call: refund": "unknown",
    "calls_tool: add": "unknown",
    "not: {calls_tool: add}": "unknown",
    "max_rounds: 1": "unknown",
    "max_tool_calls: 1": "unknown",
    "max_cost: 1": "unknown",
    "finishes: true": "unknown",
    "no_secrets: true": "unknown",
    "prompt_contains: sum": "unknown",
    "{reply_mentions_none: [five], text: all}": "unknown",
}


def test_without_a_model_call_only_the_reply_is_known_and_an_export_keeps_that(tk):
    own_checks = """
        def scores_the_reply(run): return float(run.reply == run.facts["final_reply"] == "four")
        def asserts_another_reply(run): assert run.reply == "five"
        def made_no_call(run): return not run.whole.calls
    """
    tk.grader(own_checks, "own.py")
    checks = json.dumps(list(WITHOUT_A_MODEL_CALL)).replace('"', "")
    write_agent(tk, "def answer(question): return 'four' if question == 'sum' else None", ["sum", "mute"], checks)
    runs = run(tk)
    assert runs["sum"].run.complete and runs["mute"].run.incomplete == "the agent made no model call"

    tk("export", runs["sum"].run.id, "-o", "runs.jsonl", status=0)
    import_files(tk.project, [tk.path / "runs.jsonl"])
    results = tk.grade(scenario="sum", every_run=True).selected
    assert len(results) == 2
    for result in results:
        verdicts = [check.verdict for check in result.checks]
        assert dict(zip(WITHOUT_A_MODEL_CALL, verdicts, strict=True)) == WITHOUT_A_MODEL_CALL


@pytest.mark.parametrize(
    ("function", "file"),
    [
        ("agent.py:answer", "graders/agent.py"),
        ("my-agent.py:bot.answer", "my-agent.py"),
        ("json.py:answer", "graders/json.py"),
        ("src/shop/agent.py:answer", "src/shop/agent.py"),
        ("shop.agent:answer", "shop/agent.py"),
    ],
)
def test_a_function_is_found_in_a_file_a_package_or_a_module(tk, function, file):
    folder = os.path.dirname(file)
    is_in_package = folder.endswith("shop")
    if is_in_package:
        tk.write(f"{folder}/__init__.py", "")
    # One of tracekit's own modules, beside the worker's, has this name too.
    tk.write(os.path.join(folder, "pool.py"), "WORD = 'found'")
    imported = ".pool" if is_in_package else "pool"
    tk.write(file, f"from {imported} import WORD\ndef answer(): return WORD\nclass bot: answer = answer")
    tk.grader(f"{{scenario: s, function: '{function}'}}")
    assert run(tk)["s"].reply == "found"


@pytest.mark.parametrize(
    ("source", "stimulus", "problem"),
    [
        ("", "function: agent.py", "main.yaml:1: function: expected file.py:function or module:function"),
        ("", "function: agent.py:f, command: ls", "either a `script` or a `command` or a `function`"),
        ("", "command: ls, arguments: {a: 1}", "`arguments` are for a `function`"),
        ("", "function: agent.py:f, arguments: [1]", "arguments: expected a mapping"),
        ("", "function: agnt.py:f", "there is no file agnt.py .* did you mean 'agent.py'"),
        ("def answer(): ...", "function: agent.py:anser", "is not defined; did you mean 'answer'"),
        ("f = 1", "function: agent.py:f", "can't be called"),
        ("def f(text): ...", "function: agent.py:f, arguments: {q: 1}", r"takes \(text\), and `arguments` gives q"),
        ("def f(:", "function: agent.py:f", '(?s)its import raised SyntaxError.*agent.py", line 1'),
        ("import no_such_module", "function: agent.py:f", "or give --python"),
    ],
    ids=range(10),
)
def test_a_function_that_cant_be_called_is_refused_and_nothing_is_stored(tk, source, stimulus, problem):
    tk.write("agent.py", source)
    tk.grader(f"{{scenario: s, {stimulus}}}")
    with pytest.raises(TracekitError, match=problem):
        run(tk)
    assert not list(tk.path.rglob("*.trace"))


def test_another_python_can_call_the_function(tk):
    wrapper = tk.write("bin/python", f'#!/bin/sh\nCHOSEN=yes exec "{sys.executable}" -S "$@"\n')
    wrapper.chmod(0o755)
    write_agent(tk, "def answer(question): return os.environ['CHOSEN']", "a")
    tk("run", "--python", "bin/python", status=0)
    tk("run", env={"VIRTUAL_ENV": str(tk.path)}, status=0)
    assert [transcript.reply for transcript in tk.transcripts()] == ["yes", "yes"]
    assert "bin/pithon': No such file" in tk("run", "--python", "bin/pithon", status=2).stderr


def test_a_changed_argument_makes_its_run_stale(tk):
    write_agent(tk, "def answer(question): ask(question)", "ab")
    run(tk)
    grader = tk.path / "graders/main.yaml"
    grader.write_text(grader.read_text().replace("question: b", "question: c"))
    assert list(tk.grade().stale.values()) == ["arguments.question of b changed"]
    assert list(run(tk, stale=True)) == ["b"]


def test_an_edit_while_a_worker_has_the_old_code_leaves_its_later_runs_stale_too(tk):
    tk.write("agent.py", CLIENT + "def answer(): ask('hi'); open('agent.py', 'w').write('edited')")
    tk.grader("{scenario: [a, b], function: agent.py:answer, inputs: [agent.py], checks: [replies: true]}")
    run(tk)
    assert list(tk.grade().stale.values()) == ["agent.py of a changed", "agent.py of b changed"]


def test_each_row_of_a_table_is_a_call_in_its_own_copy_of_a_workspace(tk, monkeypatch):
    monkeypatch.setenv("GIT_INDEX_FILE", str(tk.path / "index"))  # as under a git hook
    source = """
        def answer(code):
            ask(code)
            assert "GIT_INDEX_FILE" not in os.environ and os.path.samefile(os.environ["PWD"], ".")
            with open("notes.txt", "a") as notes:
                notes.write(repr(code))
            return open("notes.txt").read()
    """
    tk.write("agent.py", CLIENT + textwrap.dedent(source))
    tk.write("fixture/notes.txt", "code: ")
    tk.grader("id,code\na,007\nb,1.10\n", "cases.csv")
    stimulus = 'function: agent.py:answer, arguments: {code: "{{code}}"}, workspace: fixture'
    tk.grader('{cases: cases.csv, scenario: "{{id}}", ' + stimulus + ", checks: [changes_only: [notes.txt]]}")
    assert {name: one.reply for name, one in run(tk).items()} == {"a": "code: '007'", "b": "code: '1.10'"}
    assert tk.grade().exit_status == 0


def test_a_verdict_chooses_the_scenarios_to_record_again(tk):
    def planned(*verdicts, models=()):
        plan = plan_run(tk.project, models, scenario=None, only_stale=False, shard=None, verdicts=verdicts)
        return sorted(one.scenario for one in plan)

    source = "def answer(question): ask(question); return {'good': 'right', 'bad': 'wrong'}[question]"
    questions = ["good", "bad", "raises"]
    write_agent(tk, source, questions, checks="[reply_mentions_all: [right]]")
    run(tk)
    assert (planned("fail"), planned("fail", "unknown")) == (["bad"], ["bad", "raises"])
    assert planned("fail", models=["openai/never-run"]) == ["bad"]

    write_agent(tk, source.replace("wrong", "right"), questions, checks="[reply_mentions_all: [right]]")
    assert tk.json("run", "--verdict", "fail", status=0)["summary"]["passed"] == 1
    assert "Nothing to run: no scenario's latest recording" in tk("run", "--verdict", "fail", status=0).stderr
    with pytest.raises(TracekitError, match="did you mean 'fail'"):
        planned("failed")
