from tests.support.chat import run, said, user
from tests.tui.driver import browsing
from tracekit.project.selection import Selection


async def test_it_opens_on_the_failures_and_one_key_shows_everything(shop):
    async with browsing() as ui:
        assert "3 of 6 pass  ✗ 3 fail (1 known)  1 ungraded" in ui.text
        assert "[✗] ✓" in ui.cursor and "known gap" in ui.cursor and "missing [3]" in ui.text
        assert "greeting" not in ui.text
        await ui.press("a")
        assert "greeting" in ui.text and "chatter" in ui.text and ui.chosen == "stock #1"
        await ui.press("a")
        assert "greeting" not in ui.text


async def test_keys_move_among_scenarios_trials_and_failures(shop):
    async with browsing() as ui:
        for keys, chosen in [
            ("n", "refund #2"),
            ("n", "refund #3"),
            ("n", "stock #1"),
            ("N", "refund #3"),
            ("h", "refund #2"),
            ("left", "refund #1"),
            ("l right", "refund #3"),
            ("k up", "stock #1"),
            ("j down", "refund #3"),
            ("g j", "stock #1"),
            ("G", "refund #3"),
            ("home j", "stock #1"),
            ("end", "refund #3"),
        ]:
            await ui.press(*keys.split())
            assert ui.chosen == chosen and chosen in ui.text, keys


async def test_a_group_folds_and_unfolds(shop):
    async with browsing() as ui:
        for folds, unfolds in [(" ", "enter"), ("h", "l"), ("z", "z")]:
            await ui.press(folds)
            assert "▸ lookup" in ui.cursor and "known gap" not in ui.text
            await ui.press(unfolds)
            assert "▾ lookup" in ui.cursor and "known gap" in ui.text


async def test_regrouping_keeps_the_run(shop):
    async with browsing() as ui:
        await ui.press("n", "b", "b")
        for by, group in [
            ("recording", "monday"),
            ("model", "large"),
            ("failure mode", "wrong answer"),
            ("category", "money"),
        ]:
            await ui.press("b")
            assert f"by {by}" in ui.text and f"▾ {group}" in ui.text and ui.chosen == "refund #2"


async def test_search_reads_names_ids_and_transcripts(shop):
    async with browsing() as ui:
        for text, found in [
            ("ZEBRA", "greeting #1"),
            ("b99", "refund #2"),
            ("chatt", "chatter #1"),
            (shop["stock #2"].id[:8], "stock #2"),
        ]:
            await ui.enter("/", text)
            assert ui.chosen == found and len(ui.app.state.grading.selected) == 1
        await ui.enter("/", "b99")
        assert '"order": "B99"' in ui.text
        await ui.press("enter")
        assert "B99" in ui.cursor
        await ui.press("escape")
        await ui.enter("/", "nowhere")
        assert "No run matches" in ui.text
        await ui.press("escape")
        assert "Failures by category" in ui.text and "refund" in ui.text


async def test_the_filter_takes_the_words_of_the_command_line(shop):
    async with browsing(Selection(scenario="greet*")) as ui:
        assert "Everything by category  --scenario 'greet*'" in ui.text and ui.chosen == "greeting #1"
        await ui.enter("f", "--verdict fail --where reply like '%cannot%'")
        assert ui.chosen == "refund #3" and "0 of 1 pass" in ui.text
        await ui.enter("f", "--where nonsense > 1")
        assert "the SQL failed" in ui.text and "Press f" in ui.text
        await ui.enter("f", "--modle small")
        assert "did you mean '--model'?" in ui.text
        await ui.press("escape", "escape")
        assert "3 of 6 pass" in ui.text and "SQL" not in ui.text


async def test_older_runs_are_shown_with_everything_and_never_counted(shop, tk):
    tk.add(run(user("Refund A17."), said("No."), scenario="refund"), name="tuesday")
    async with browsing() as ui:
        assert "2 of 4 pass" in ui.text and "+3 older" in ui.text and "monday" not in ui.text
        await ui.press("a")
        assert "older: monday" in ui.text and "2 of 4 pass" in ui.text
        await ui.press("b", "b", "b")
        assert "3 of 7 pass" in ui.text


async def test_the_mouse_chooses_folds_and_opens(shop):
    async with browsing() as ui:
        row = next(number for number, line in enumerate(ui.lines) if "refund" in line)
        await ui.click(offset=(ui.lines[row].index("✓"), row))
        assert ui.chosen == "refund #1"
        await ui.click(offset=(5, 3))
        assert "▸ lookup" in ui.text
        await ui.pilot.double_click(offset=(5, row - 1))
        await ui.sees("Transcript")
        await ui.click("#facts")
        await ui.sees("reward")


async def test_help_the_palette_themes_and_quitting_each_have_a_key(shop):
    async with browsing(size=(80, 50)) as ui:
        await ui.press("?")
        assert all(words in ui.text for words in ("Go to the next failure", "Half a page down", "evidence"))
        await ui.press("escape", "t")
        assert not ui.app.current_theme.dark
        await ui.press("ctrl+p", *"show every")
        await ui.until(lambda: "Show everything" in ui.text and "Copy the run" not in ui.text)
        await ui.press("enter")
        await ui.sees("Everything by category")
        ui.send("q")
        await ui.wait_for(lambda: ui.app.return_code is not None)
        assert ui.app.return_code == 0
