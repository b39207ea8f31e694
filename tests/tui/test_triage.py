"""From many failures to their causes: the groups, the grid, search, tags and gates."""

import pytest

from tests.support.chat import run, said, used, user
from tests.tui.driver import browsing
from tracekit.project.selection import EVERYTHING
from tracekit.store.tags import read_tags

GRADER = """
scenario: task-*
pass_if: 1/2
checks:
  - {calls_tool: look_up, name: looks}
  - {reply_matches: done, name: confirms, weight: 3}
"""


@pytest.fixture
def red(tk):
    """Of large's six runs, three don't look. None of small's six confirms, and one doesn't look either."""
    tk.grader(GRADER)
    looks = used("look_up", {}, "found")
    runs = []
    for task in ("task-a", "task-b", "task-c"):
        runs.append(run(user("Go"), looks, said("done"), scenario=task, model="large"))
        runs.append(run(user("Go"), said("done"), scenario=task, model="large"))
        runs.append(run(user("Go"), looks, said("no"), scenario=task, model="small"))
        calls = [] if task == "task-c" else [looks]
        runs.append(run(user("Go"), *calls, said("no"), scenario=task, model="small"))
    return tk.add(*runs)


async def test_the_first_screen_leads_to_a_cause_whose_runs_are_tagged_together(red, tk):
    async with browsing() as ui:
        assert "2 causes" in ui.text and "task-a" in ui.cursor
        await ui.press("g", "j", "j")
        assert " 4 ■" in ui.cursor and "look_up: missing call" in ui.cursor and "One of 4 runs  task-c ×2" in ui.text
        await ui.enter("#", "fixture-bug the tool is down")
        assert list(read_tags(tk.project.store).values()) == [{"fixture-bug": "the tool is down"}] * 4
        await ui.sees("#fixture-bug  the tool is down")

        await ui.press("enter")
        assert "by cause" in ui.text and "task-c" in ui.cursor and ui.app.screen.followed_check.name == "looks"
        await ui.enter("#", "-fixture-bug")
        await ui.enter("f", "--tag fixture-bug")
        assert len(ui.app.state.grading.selected) == 3
        await ui.press("escape", "b")
        sizes = [(group.name, len(group.grading.covered)) for group in ui.app.state.groups]
        assert sizes == [("confirms", 6), ("looks", 4)]


async def test_the_causes_of_a_large_store_follow_its_first_screen(red, monkeypatch):
    monkeypatch.setattr("tracekit.tui.state._MAX_FAILURES_FOR_FIRST_CAUSES", 1)
    async with browsing() as ui:
        await ui.sees("2 causes")
        assert "task-a" in ui.cursor


async def test_the_grid_has_a_cell_for_each_model_and_keeps_its_column(red):
    async with browsing() as ui:
        await ui.press("v")
        assert ui.cursor.split()[1:7] == ["task-a", "[✗", "1/2", "0.875]", "✗", "0/2"]
        await ui.press("l", "j")
        chosen = ui.app.screen.current_result.run
        assert (chosen.scenario, chosen.model) == ("task-b", "small") and "[✗ 0/2" in ui.cursor
        await ui.press("v")
        assert "by category" in ui.text and ui.app.screen.current_result.run == chosen


async def test_search_finds_the_runs_that_fail_a_check_and_changes_no_gate(red):
    async with browsing() as ui:
        assert "pass_if holds for 3 of 6  mean score 0.542" in ui.text and "gate ✗" in ui.cursor
        for text, count in [("LOOKS", 4), ("did not match", 6)]:
            await ui.enter("/", text)
            assert len(ui.app.state.grading.selected) == count and "pass_if holds for 3 of 6" in ui.text


async def test_a_run_that_is_named_opens_at_once_and_is_chosen_behind(red):
    async with browsing(EVERYTHING, red[6]) as ui:
        await ui.sees("Transcript")
        assert ui.app.screen.current_result.run == red[6]
        await ui.press("escape")
        assert ui.app.screen.current_result.run == red[6]


async def test_a_long_cause_leaves_room_for_its_tag_and_its_check(tk):
    tk.grader(f"scenario: '*'\nchecks: [{{calls_tool: {'look_up_' * 12}, name: looks}}]")
    tk.add(*[run(user("Go"), said("no"), scenario="task") for _ in range(2)])
    async with browsing() as ui:
        await ui.press("b", "g")
        await ui.enter("#", "flaky")
        await ui.until(lambda: "…  #flaky looks" in ui.cursor)


async def test_a_new_comment_is_not_said_to_have_made_the_last_edits_flips(red, tk):
    widened = GRADER.replace("done", "done|no")
    async with browsing() as ui:
        tk.grader(widened)
        await ui.until(lambda: "Re-graded: 5 flips" in ui.told)
        tk.grader(f"{widened}# a comment\n")
        await ui.until(lambda: "No verdict changed" in ui.told)


async def test_a_slip_that_is_corrected_in_one_burst_of_keys_is_not_in_the_tag(red, tk):
    async with browsing() as ui:
        await ui.enter("#", [*"flax", "backspace", *"ky"])
    assert list(read_tags(tk.project.store).values()) == [{"flaky": ""}]
