import pytest

from tests.importers import samples
from tests.importers.coding_agents import gap_kinds, import_folder
from tests.importers.samples import codex_text, codex_tokens, rollout_line

OPENING = [rollout_line(1, "session_meta", id="s1"), codex_text(1, "user", "Go.")]
DONE = codex_text(9, "assistant", "Done.")


def item(kind, **fields):
    return rollout_line(2, "response_item", type=kind, **fields)


def event(kind, **fields):
    return rollout_line(2, "event_msg", type=kind, **fields)


def completed(kind, **fields):
    return event("item_completed", item={"type": kind, **fields})


def read_rollout(tk, *lines):
    [read] = import_folder(tk, {"rollout.jsonl": [*OPENING, *lines]})
    return read


def test_the_events_say_what_a_script_called(tk):
    script = "for (const n of [0, 1]) await tools.exec_command({cmd: `exit ${n}`}); await tools.update_plan({plan: []})"
    commands = [
        completed("CommandExecution", id=f"e{code}", command=["sh", "-lc", f"exit {code}"], exit_code=code)
        for code in (0, 1)
    ]
    read = read_rollout(
        tk,
        item("custom_tool_call", name="exec", call_id="c", input=script),
        *commands,
        item("custom_tool_call_output", call_id="c", output="Script completed\nWall time 0.1 seconds"),
        DONE,
    )
    assert [(call.name, call.args, call.exit_code) for call in read.calls if call.nested] == [
        ("exec_command", {"cmd": "exit 0"}, 0),
        ("exec_command", {"cmd": "exit 1"}, 1),
        ("update_plan", {"plan": []}, None),
    ]
    assert (read.calls[0].ok, read.gaps) == (True, [])


@pytest.mark.parametrize(
    ("output", "events", "outcome"),
    [
        ("Command: make\nWall time: 0.1 seconds\nProcess exited with code 2\nOutput:\n", [], (False, 2)),
        ('{"output": "", "metadata": {"exit_code": 0}}', [], (True, 0)),
        ("Wall time: 1.0 seconds\nProcess running with session ID 1\nProcess exited with code 0", [], (None, None)),
        ("Process running with session ID 1", [event("exec_command_end", call_id="c", exit_code=1)], (False, 1)),
    ],
)
def test_a_command_says_how_it_ended(tk, output, events, outcome):
    call = item("function_call", name="exec_command", call_id="c", arguments="{}")
    [call] = read_rollout(tk, call, item("function_call_output", call_id="c", output=output), *events, DONE).calls
    assert (call.ok, call.exit_code) == outcome


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        ([event("task_started"), DONE, event("task_complete", error={"message": "no quota"})], "no quota"),
        ([event("task_started"), DONE, event("error", message="no quota"), event("task_complete")], "no quota"),
        ([item("function_call", name="ls", call_id="c", arguments="{}")], "never ended"),
        ([item("message", role="assistant", content="Looking.", phase="commentary")], "never ended"),
        ([event("turn_aborted"), codex_text(3, "user", "Again."), DONE], None),
    ],
)
def test_a_session_that_failed_or_never_ended_is_incomplete(tk, lines, reason):
    incomplete = read_rollout(tk, *lines).run.incomplete
    assert reason in incomplete if reason else incomplete is None


def test_tokens_count_once_and_the_last_model_answered(tk):
    record = rollout_line(2, "token_usage_record", response_id="r", usage={"input_tokens": 10, "output_tokens": 4})
    first, last = (rollout_line(2, "turn_context", model=model) for model in ("small", "large"))
    hint = codex_text(3, "user", "<turn_aborted>Stopped.</turn_aborted>")
    read = read_rollout(tk, first, DONE, codex_tokens(2, 14), hint, last, DONE, record, codex_tokens(3, 28))
    assert (read.run.input_tokens, read.run.model, read.turns) == (20, "large", 1)


@pytest.mark.parametrize("line", [rollout_line(2, "novelty"), event("novelty"), completed("novelty"), item("novelty")])
def test_an_unknown_type_in_a_rollout_is_a_gap(tk, line):
    assert gap_kinds(read_rollout(tk, line, DONE)) == ["unknown-content"]


def test_a_sub_agent_is_a_gap(tk):
    spawn = item("function_call", name="spawn_agent", call_id="c", arguments="{}")
    assert gap_kinds(read_rollout(tk, spawn, item("function_call_output", call_id="c", output="{}"), DONE)) == [
        "missing"
    ]


@pytest.mark.parametrize(
    "line", [{"type": "item.novelty"}, {"type": "item.completed", "item": {"type": "new_tool_call"}}]
)
def test_an_unknown_type_in_exec_output_is_a_gap(tk, line):
    [read] = import_folder(tk, {"out.jsonl": [*samples.CODEX_EXEC, line]})
    assert gap_kinds(read) == ["unknown-content"]


def test_a_resumed_thread_reports_its_running_total(tk):
    def turn(total):
        usage = {"input_tokens": total, "output_tokens": total, "reasoning_output_tokens": 0}
        return [*samples.CODEX_EXEC[:-1], {"type": "turn.completed", "usage": usage}]

    [read] = import_folder(tk, {"out.jsonl": turn(500) + turn(600)})
    assert (read.run.input_tokens, read.turns) == (600, 2)
