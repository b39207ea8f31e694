"""Changing the graders from within the browser: fixes, drafted checks, undo, and edited settings."""

import shutil

import pytest

from tests.support.chat import run, said, used, user
from tests.support.environment import SHARED, needs_shared
from tests.support.terminal import Terminal
from tests.support.workspace import TRACEKIT
from tests.tui.driver import browsing
from tracekit.advice.drafting import Drafter, add_check, checks_for_call, checks_for_reply
from tracekit.advice.fix.writing import undo_edits
from tracekit.core.errors import TracekitError
from tracekit.project.project import Project

WRONG_GRADER = b"scenario: refund  # by hand\r\nchecks:\r\n  - calls_tool: {tool: pay, args: {cents: 100}}\r\n"


@pytest.fixture
def grader(tk):
    """A grader that expects 100 cents, where three models paid 250."""
    tk.add(
        *(run(user("Go"), used("pay", {"cents": 250}, "ok"), said("Paid."), scenario="refund", model=m) for m in "abc")
    )
    path = tk.path / "graders/refund.yaml"
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(WRONG_GRADER)
    return path


async def test_a_fix_is_shown_with_its_flips_then_applied_and_undone(grader):
    async with browsing() as ui:
        await ui.press("x")
        assert "3 flips" in ui.cursor and ui.cursor.count("✗ fail → ✓ pass") == 3 and "{cents: 250}" in ui.cursor
        assert grader.read_bytes() == WRONG_GRADER
        await ui.press("enter")
        assert grader.read_bytes() == WRONG_GRADER.replace(b"100", b"250")
        assert "Re-graded: 3 flips" in ui.told and "Press u to undo" in ui.told
        await ui.press("u")
        assert grader.read_bytes() == WRONG_GRADER and ui.text.count("✓ pass → ✗ fail  refund") == 3


async def test_neither_a_fix_nor_undo_overwrites_an_edit_made_elsewhere(grader):
    async with browsing() as ui:
        await ui.press("x")
        grader.write_bytes(WRONG_GRADER + b"# mine\r\n")
        await ui.until(lambda: "Re-graded" in ui.told)
        await ui.press("enter")
        assert "nothing was written" in ui.told and b"100" in grader.read_bytes()

        await ui.press("x", "enter")
        edited = grader.read_bytes() + b"# mine too\r\n"
        grader.write_bytes(edited)
        await ui.until(lambda: ui.app.state.grading.graders.sources.files["refund.yaml"] == edited)
        await ui.press("u")
        assert "nothing was undone" in ui.told and grader.read_bytes() == edited and b"250" in edited


async def test_a_fix_on_the_users_word_alone_is_not_under_the_cursor(shop, tk):
    async with browsing() as ui:
        await ui.enter("/", "Your money")
        await ui.press("x")
        assert "The other runs support no fix" in ui.cursor and "Only if you know that this run is right" in ui.text
        await ui.press("enter")
        assert "no fix under the cursor" in ui.told


async def test_a_drafts_count_follows_the_keys_and_is_what_grading_then_finds(shop):
    async with browsing() as ui:
        await ui.enter("/", "Your money")
        await ui.press("enter")
        await ui.enter("/", "B99")
        await ui.press("w")
        assert "calls_tool: {tool: look_up, args: {order: B99}}" in ui.text
        assert "1 of 3 pass" in ui.text and "1 of 7 pass" in ui.text
        await ui.press("backspace")
        assert "! " in ui.text and "of 7 pass" not in ui.text
        ui.send(*["backspace"] * 4, *"A17}}")
        await ui.sees("2 of 3 pass")
        await ui.press("enter")
    results = Project().grade().selected
    verdicts = [result.checks[-1].verdict for result in results if result.run.scenario == "refund"]
    assert verdicts == ["pass", "fail", "pass"]


def drafter_of(project):
    transcript = project.catalog.transcript(project.catalog.runs[0])
    return Drafter(project.graders(), project.catalog, transcript), transcript


def test_the_first_suggestion_for_a_reply_holds_its_answer():
    reply = "The capital of Australia is Canberra. It has been since 1913, I think."
    assert checks_for_reply(reply, is_last=True)[0] == {"reply_mentions_all": ["1913", "Australia", "Canberra"]}


def test_suggestions_mean_a_runs_text_literally(tk):
    reply = "Order [b]A17[/b] costs $1,200.50 (really)."
    tk.add(run(user("Go"), used("get[1]", {"id": "007", "on": "no", "note": "a: *b"}, "ok"), said(reply)))
    drafter, transcript = drafter_of(Project())
    lines = drafter.usable(checks_for_call(transcript.calls[0]) + checks_for_reply(reply, is_last=True))
    verdicts = [drafter.compile(line).test(transcript).verdict for line in lines]
    assert verdicts == ["pass", "pass", "fail", "fail", "pass", "pass", "fail"]


@pytest.mark.parametrize(
    "existing", [None, "scenario: other\nchecks: [replies: true]\n", "- scenario: ref*\n  checks:\n  - replies: true\n"]
)
def test_a_check_is_saved_for_a_glob_once_and_undone_whatever_graders_there_are(tk, existing):
    tk.add(run(user("Go"), said("Paid."), scenario="refund"))
    if existing:
        tk.grader(existing)
    project = Project()
    before = project.graders().sources.files
    drafter, transcript = drafter_of(project)
    check = drafter.compile("{reply_matches: owed, name: owes}")

    edits = add_check(project, check, "ref*", near=transcript.run)
    assert project.grade().selected[0].failed_checks == ["owes"]
    with pytest.raises(TracekitError, match="has that check already"):
        add_check(project, check, "ref*", near=transcript.run)
    undo_edits(edits)
    assert project.graders().sources.files == before


async def test_edited_settings_are_taken_up_and_a_mistake_keeps_the_last(shop, tk):
    tk.write("lenient/all.yaml", "scenario: '*'\nchecks: [replies: true]")
    async with browsing() as ui:
        tk.write("tracekit.toml", 'graders = "lenient"')
        await ui.sees("7 of 7 pass")
        tk.write("tracekit.toml", 'gradres = "lenient"')
        await ui.sees("gradres")
        assert "7 of 7 pass" in ui.text


@needs_shared
def test_two_keys_lead_from_the_first_screen_to_a_real_correction_and_its_flips(tk):
    data = SHARED / "data/corrections"
    for path in sorted((data / "runs").iterdir()):
        tk("import", path, "--name", path.stem, status=0)
    shutil.copyfile(data / "before.yaml", tk.path / "before.yaml")
    with Terminal([*TRACEKIT, "browse", "--graders", "before.yaml"], tk.path) as terminal:
        terminal.shows("before.yaml:")
        terminal.press("x").shows("fail → ✓ pass")
        terminal.press("\r").shows("Press u to undo")
        terminal.shows("5 flips since the graders' last edit")
        terminal.shows("✗ fail → ✓ pass  task-02 #1 (gpt-5.4)")
        assert terminal.quit() == 0
    assert (tk.path / "before.yaml").read_bytes() != (data / "before.yaml").read_bytes()
