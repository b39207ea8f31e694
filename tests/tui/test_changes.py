"""The fix, and runs that arrive while the app is open."""

import asyncio
import threading

import httpx
from textual.widget import Widget

from tests.support.chat import run, said, user
from tests.tui.driver import GRADER, PATIENCE_SECONDS, browsing
from tracekit.grading import cache, reasons
from tracekit.grading.pins import Pin, read_pins
from tracekit.project.project import Project
from tracekit.project.selection import Selection
from tracekit.tui.state import StateLoader, ViewOptions


async def test_editing_the_failed_check_shows_the_flip(shop, editor):
    async with browsing() as ui:
        await ui.press("n", "enter", "e")
        assert editor() == "+6 graders/main.yaml"
        assert "✓ pass  refund #2" in ui.lines[0] and "✗ fail → ✓ pass  confirms edited" in ui.text
        assert "Re-graded: 1 flip fail → pass  refund #2" in ui.told
        await ui.press("escape")
        assert "✗ fail → ✓ pass  refund #2" in ui.cursor and "4 of 6 pass" in ui.text


async def test_an_editor_that_is_missing_is_reported(shop, monkeypatch, tk):
    monkeypatch.setenv("EDITOR", str(tk.path / "no-editor"))
    async with browsing() as ui:
        await ui.press("e")
        assert "can't start the editor" in ui.told


async def test_a_broken_grader_shows_its_error_and_keeps_the_last_verdicts(shop, tk, editor):
    async with browsing() as ui:
        tk.grader(GRADER.replace("replies", "replys"))
        await ui.sees("graders/main.yaml:16")
        assert "3 of 6 pass" in ui.text
        await ui.press("e")
        assert editor() == "+16 graders/main.yaml"
        tk.grader(GRADER.replace("replies: true", "replies: false"))
        await ui.sees("✓ pass → ✗ fail  greeting #1")
        assert "main.yaml:16" not in ui.text and ui.chosen == "stock #1"


async def test_graders_that_are_broken_from_the_start_leave_the_runs_readable(shop, tk):
    tk.grader("checks: [")
    async with browsing() as ui:
        assert "not valid YAML" in ui.text and "7 ungraded" in ui.text and "refund" in ui.text


async def test_a_run_is_pinned_with_a_note_and_a_broken_pin_is_shown(shop, tk):
    async with browsing() as ui:
        await ui.enter("p", "it did count")
        assert "1 broken pin" in ui.text and "pinned as pass, but is fail  it did count" in ui.text
        await ui.press("n", "P", "escape", "n", "P", "enter")
        assert read_pins(tk.path / "graders") == {
            shop["stock #1"].id: Pin("pass", "it did count"),
            shop["refund #3"].id: Pin("fail"),
        }


async def test_an_empty_store_says_how_to_record_and_fills(tk):
    async with browsing() as ui:
        assert "tracekit record" in ui.text
        await ui.press(*"jGnzdepmc", "enter")
        tk.add(run(user("Hello"), said("Hi"), scenario="first"))
        await ui.sees("first #1")


async def test_a_run_is_seen_while_another_process_records_it(tk, upstream):
    tk.grader("{scenario: live, checks: [replies: true]}")
    async with browsing() as ui:
        with tk.standing() as proxy:
            url = f"{proxy.url}/run/live/1/openai/v1/chat/completions"
            httpx.post(url, json={"model": "m", "messages": [user("One")]}, timeout=PATIENCE_SECONDS)
            await ui.sees("? unknown  live #1")
            await ui.press("enter")
            messages = [user("One"), said("Hello."), user("Two")]
            httpx.post(url, json={"model": "m", "messages": messages}, timeout=PATIENCE_SECONDS)
            await ui.sees("Turn 2")
        await ui.sees("✓ pass  live #1")


async def test_the_cursor_stays_while_runs_arrive(tk):
    tk.grader("{scenario: '*', category: {$fact: kind}, checks: [replies: false]}")
    tk.add(*(run(user("?"), said("!"), scenario=f"s{number}", facts={"kind": "late"}) for number in range(40)))
    async with browsing() as ui:
        await ui.press("pagedown", "pagedown", "j")
        before = ui.chosen, ui.lines.index(ui.cursor)
        tk.add(run(user("?"), said("!"), scenario="new", facts={"kind": "early"}))
        await ui.sees("0 of 41 pass")
        assert (ui.chosen, ui.lines.index(ui.cursor)) == before


async def test_keys_work_while_it_loads(shop, monkeypatch):
    async with browsing() as ui:
        released = threading.Event()
        load = StateLoader.load
        monkeypatch.setattr(
            StateLoader, "load", lambda *arguments: released.wait(PATIENCE_SECONDS) and load(*arguments)
        )
        ui.send("a", "n")
        await ui.wait_for(lambda: "Loading…" in ui.text and ui.chosen == "refund #2")
        released.set()
        await ui.sees("greeting")


async def test_a_load_that_ends_while_the_app_closes_touches_no_widget(shop):
    """The file watcher can start a load at any moment, such as just after a pin was written."""

    class SlowToClose(Widget):
        async def on_unmount(self):
            while ui.app.overview_screen.query("#problem"):
                await asyncio.sleep(0.01)
            ui.app.reload()
            await ui.app.workers.wait_for_complete()

    async with browsing() as ui:
        await ui.app.screen.mount(SlowToClose())
    assert ui.app.return_code != 1


async def test_rows_are_drawn_and_keys_work_while_their_reasons_are_worded(tk, monkeypatch):
    tk.add(*[run(user("go"), said(f"No {number}."), scenario=f"s{number}") for number in range(4)])
    tk.grader("{scenario: s*, checks: [reply_matches: Done]}")
    released = threading.Event()
    evaluate_again = reasons.evaluate_again

    def evaluate_once_released(*arguments):
        assert threading.current_thread() is not threading.main_thread(), "a reason is worded where keys are read"
        released.wait(PATIENCE_SECONDS)
        return evaluate_again(*arguments)

    async with browsing() as ui:
        monkeypatch.setattr(reasons, "evaluate_again", evaluate_once_released)
        ui.send("b")
        await ui.wait_for(lambda: ui.app.state.options.grouping == "cause" and "s3" in ui.text)
        ui.send("down")
        await ui.wait_for(lambda: "s1" in ui.cursor)
        assert "No 3." not in ui.text
        released.set()
        await ui.sees('/Done/ did not match "No 3."')


def test_a_bad_filter_grades_nothing(shop):
    tasks = set()
    loader = StateLoader(Project(progress=lambda task, done, total: tasks.add(task)))
    state = loader.load(ViewOptions(Selection(recording="absent")))
    assert state.filter_error and not state.grading.selected and "Grading" not in tasks
    loader.load(ViewOptions())
    assert "Grading" in tasks


def test_an_edit_of_the_graders_outdates_the_load_under_way_but_a_new_run_does_not(shop, tk):
    loader = StateLoader(Project())
    loader.load(ViewOptions())
    tk.add(run(user("Hello"), said("Hi"), scenario="new"))
    tk.write("graders/log.txt", "written by a check")
    loader.expire()
    assert not loader.is_outdated()
    tk.grader("checks: [")
    loader.expire()
    assert loader.is_outdated()
    loader.load(ViewOptions())
    loader.expire()
    assert not loader.is_outdated()


def test_an_edit_of_the_settings_outdates_the_load_under_way(shop, tk):
    loader = StateLoader(Project())
    loader.load(ViewOptions())
    for settings in ('[protocols]\n"*" = "json-actions"', "[not valid"):
        tk.write("tracekit.toml", settings)
        loader.expire()
        assert loader.is_outdated()
        loader.load(ViewOptions())
        loader.expire()
        assert not loader.is_outdated()


async def test_an_edit_stops_the_grading_under_way_and_its_flips_are_from_what_was_shown(shop, tk, monkeypatch):
    is_grading = threading.Event()
    released = threading.Event()
    grade_shard = cache.grade_shard

    def grade_once_released(job):
        is_grading.set()
        released.wait(PATIENCE_SECONDS)
        return grade_shard(job)

    async with browsing() as ui:
        monkeypatch.setattr(cache, "grade_shard", grade_once_released)
        tk.grader(GRADER.replace("replies: true", "replies: false"))
        await ui.wait_for(lambda: is_grading.is_set() and "Loading…" in ui.text)
        tk.grader(GRADER.replace("refunded", "refunded|money"))
        ui.app.reload()
        released.set()
        await ui.sees("✗ fail → ✓ pass  refund #2")
        assert [flip.run.title for flip in ui.app.state.flips] == ["refund #2"]
