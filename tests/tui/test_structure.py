"""A run's structure in the browser: sub-agents, the outline, the timeline's lanes and the Changes tab."""

import pytest

from tests.reports.test_how_a_run_was_read import in_order
from tests.support.chat import asks, offered, result, run, said, system, user
from tests.support.traffic import chat, store_traffic
from tests.tui.driver import browsing
from tests.tui.test_how_a_run_is_drawn import drawn
from tracekit.core.workspace import Diff, FileChange, Verification, Workspace, WorkspaceResult
from tracekit.tui.pages.changes import change_blocks
from tracekit.tui.pages.timeline import timeline_blocks

TASK = "Find the faulty line in calc.py"


@pytest.fixture
def delegated(tk):
    """A run whose sub-agent reads a file in the background, while its parent waits for the tests."""

    def call(messages, answer, at):
        tools = [offered("Agent"), offered("Bash"), offered("Read")]
        return chat(messages, answer, tools, started_at=1.7e9 + at, ms=1000)

    start = [system("You fix code."), user("Fix add")]
    delegate = asks(("Agent", {"prompt": TASK, "subagent_type": "Explore", "description": "Find [b]it"}))
    launched = [*start, delegate, result("Launched.")]
    run_tests = asks(("Bash", {"command": "pytest"}))
    task = [system("Explore."), user(TASK)]
    read = asks(("Read", {"file_path": "calc.py"}))
    [transcript] = store_traffic(
        tk,
        call(start, delegate, at=0),
        call(launched, run_tests, at=1),
        call(task, read, at=2),
        call([*task, read, result("a - b")], said("Line 2 subtracts."), at=5),
        call([*launched, run_tests, result("1 passed")], said("Done."), at=9),
    )
    return transcript


def test_a_sub_agent_has_a_lane_and_each_round_has_the_time_of_its_own_tools(delegated):
    rows = [" ".join(row.split()).rstrip(" █▒") for row in drawn(timeline_blocks(delegated)).splitlines()]
    assert [row for row in rows[1:-1] if "tokens" not in row] == [
        "Agent Find [b]it 0.0s",
        "┌ Sub-agent Explore “Find [b]it”",
        "│ read calc.py 2.0s",
        "$ pytest 7.0s",
    ]


async def test_the_outline_leads_to_a_call_inside_a_folded_sub_agent_and_opens_there_again(delegated):
    async with browsing() as ui:
        await ui.press("enter", "o")
        in_order(
            ui.text, "3 calls", "user Fix add", "#1 Agent", "┌ Sub-agent", "#3 │ read calc.py", "#2 $ pytest", "Done."
        )
        await ui.press("down", "down", "down", "enter")
        assert "│" in ui.cursor and "calc.py" in ui.cursor and "a - b" in ui.text
        await ui.press("o")
        assert "▌ #3 │ read calc.py" in ui.text


async def test_the_outline_and_the_timeline_count_a_failure_that_a_pipe_hid(tk):
    calls = asks(("Bash", {"command": "ls"}), ("Bash", {"command": "pytest | tail"}))
    outputs = ["a.py", "=== 1 failed, 2 passed in 0.1s ==="]
    results = [
        {"role": "tool", "tool_call_id": call["id"], "content": output}
        for call, output in zip(calls["tool_calls"], outputs, strict=True)
    ]
    tk.add(run(user("Go"), calls, results, said("Done.")))
    async with browsing() as ui:
        await ui.press("enter", "4")
        assert "Bash ×2 ✗ 1 failed" in ui.text
        await ui.press("o")
        in_order(ui.text, "2 calls · 1 failed", "$ pytest | tail ✗ by its output")


def test_changes_has_each_files_diff_what_is_missing_and_the_verifiers_output(tk):
    tk.add(run(user("Go"), said("Done.")))
    [transcript] = tk.transcripts()
    assert "no workspace" in drawn(change_blocks(transcript))

    files = [
        FileChange(b"calc.py", "changed", before=b"a - b\n", after=b"a + b\n++i\n"),
        FileChange(b"big.bin", "added", left_out="it is too large"),
    ]
    verification = Verification("pytest", key="", at=0, exit_status=1, output="\x1b[2J1 failed")
    transcript.detail.workspace = WorkspaceResult(Workspace("/copy", "calc", ""), Diff(files), [verification])
    blocks = []
    for block in change_blocks(transcript):
        blocks += [block, *(block.children() if block.children else ())]
    in_order(
        drawn(blocks),
        "2 changed files +2 −1  in a copy of calc  ✗ the verifier exited with 1",
        "? the content of big.bin is not kept: it is too large",
        "changed calc.py +2 −1",
        "-a - b\n  +a + b",
        "added big.bin (not kept)",
        "$ pytest ✗ exited with 1",
        "\\x1b[2J1 failed",
    )


async def test_a_check_of_the_workspace_leads_to_the_changes(tk):
    tk.grader("{scenario: s, checks: [fact: {reward: 1}, verifier_passes: true]}")
    tk.add(run(user("Go"), said("Done."), facts={"reward": 1}))
    async with browsing() as ui:
        await ui.press("enter", "enter")
        assert ui.app.screen.pager.id == "changes-pager"
