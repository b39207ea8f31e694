from textual import events

from tests.support import traffic
from tests.support.chat import asks, offered, result, run, said, system, used, user
from tests.tui.driver import browsing


async def test_a_failed_check_leads_to_its_evidence(shop):
    async with browsing(size=(80, 18)) as ui:
        await ui.press("n", "enter")
        assert "A refund has to be confirmed." in ui.text and "/refunded/ did not match" in ui.cursor
        await ui.press("enter")
        assert ui.cursor.startswith("█ assistant  Your money is back.") and "/refunded/ did not match" in ui.text
        await ui.press("y")
        assert ui.app.clipboard == "Your money is back."
        await ui.press("backspace")
        assert "confirms" in ui.cursor
        await ui.press("]")
        assert "Your money" in ui.cursor
        await ui.press("c")
        assert ui.app.clipboard == shop["refund #2"].id
        await ui.press("n")
        assert "refund #3" in ui.lines[0]
        await ui.press("N", "N", "escape")
        assert ui.chosen == "stock #1" and "Failures by" in ui.text


async def test_a_fact_check_leads_to_the_facts(shop, tk):
    tk.grader("{scenario: refund, checks: [fact: {reward: 9}]}")
    async with browsing() as ui:
        await ui.press("enter", "enter")
        assert "reward" in ui.cursor and "Facts ─" in ui.text


async def test_each_tab_shows_its_side_of_the_run(shop):
    async with browsing() as ui:
        await ui.press("enter")
        assert "2 calls in one response" in ui.text
        shown = {"1": "Checks ─", "2": "Request 2", "3": '"scenario": "stock"', "4": "no timings", "5": "monday"}
        shown["6"] = "no workspace"
        for key, tab in [
            *zip(shown, shown, strict=True),
            ("tab", "1"),
            ("l", "2"),
            ("right", "3"),
            ("h", "2"),
            ("left", "1"),
            ("shift+tab", "6"),
        ]:
            await ui.press(key)
            assert shown[tab] in ui.text, key


async def test_long_content_folds_and_find_unfolds_it(tk):
    rows = [{"row": number, "text": f"needle{number}"} for number in range(3000)]
    tk.add(run(user("Go"), used("read", {}, rows), said("needle2500 it is")))
    async with browsing() as ui:
        await ui.press("enter")
        assert "characters in all" in ui.text and "needle9" not in ui.text
        await ui.enter("/", "NEEDLE2500")
        assert '"text": "needle2500"' in ui.cursor
        await ui.press("]")
        assert "it is" in ui.cursor
        await ui.press("[", "y")
        assert ui.app.clipboard.startswith('[{"row": 0') and "needle2999" in ui.app.clipboard
        await ui.press(" ")
        assert "characters in all" in ui.cursor
        await ui.enter("/", "haystack")
        assert "not in this tab" in ui.told


async def test_find_takes_text_as_the_screen_shows_it(tk):
    written = used("Write", '{"file_path": "a.txt", "content": "\\u00c9clair"}')
    tk.add(run(user("Go"), used("book_seat", {"row": 7}), written, said("**Total:** 3 `bags`")))
    async with browsing() as ui:
        await ui.press("enter")
        for text in ("book_seat", "Éclair", "Total: 3 bags"):
            await ui.enter("/", text)
            assert text in ui.cursor


async def test_the_previous_match_is_reached_from_deep_in_a_long_text(tk):
    filler = "hay\n" * 2000
    tk.add(run(user("needle 1"), used("look", {}, f"{filler}needle 2\n{filler}needle 3\n{filler}"), said("needle 4")))
    async with browsing() as ui:
        await ui.press("enter")
        await ui.enter("/", "needle")
        for number in (4, 3, 2, 1):
            await ui.press("[")
            assert f"needle {number}" in ui.cursor


async def test_paging_and_the_wheel_draw_only_what_is_in_view(tk):
    tk.add(run(*([user(f"q{number}."), said(f"a{number}.")] for number in range(1000))))
    async with browsing() as ui:
        await ui.press("enter")
        top = ui.text
        for down, up in [("pagedown", "pageup"), ("ctrl+f", "ctrl+b"), ("ctrl+d", "ctrl+u")]:
            await ui.press(down)
            assert "q0." not in ui.text and ui.cursor
            await ui.press(up, "g")
            assert ui.text == top
        for wheel, sees_top in [(events.MouseScrollDown, False), (events.MouseScrollUp, True)]:
            await ui.pilot._post_mouse_events([wheel], offset=(10, 10))
            await ui.settle()
            assert ("Checks ─" in ui.text) == sees_top
        await ui.click(offset=(79, 13))
        assert "q49" in ui.text
        await ui.press("G")
        assert "a999." in ui.cursor and len(ui.app.screen.pager._drawings) < 100


async def test_recorded_traffic_shows_its_asides_changes_exchanges_and_times(tk):
    seeded, call = [system("Help."), user("Example?"), said("An example.")], asks(("read", {}))
    tools, first = [offered("read")], [*seeded, user("Go")]
    traffic.store_traffic(
        tk,
        traffic.chat(first, call | {"reasoning_content": "Think.\n" * 5 + "Decide."}, tools, ms=1000),
        traffic.chat([system("Summarise."), user("All of it")], said("A summary."), started_at=1.7e9 + 1, ms=0),
        traffic.chat(
            [seeded[0], user("Go"), call, result("text")],
            said("Done."),
            [*tools, offered("write")],
            started_at=1.7e9 + 1,
            ms=500,
        ),
    )
    async with browsing(size=(100, 44)) as ui:
        await ui.press("enter")
        hidden = ("An example.", "A summary.", "Decide.")
        assert "▸ seeded history" in ui.text and "side request" in ui.text and "reasoning: Think." in ui.text
        assert not any(text in ui.text for text in hidden)
        await ui.press("z")
        assert all(text in ui.text for text in hidden)
        await ui.press("2")
        assert "+2 new  −2 dropped  tools changed" in ui.text and "+write" in ui.text
        assert "− assistant  An example." in ui.text and "+ tool" in ui.text
        await ui.press("3")
        assert "#1 POST /v1/chat/completions  200" in ui.text and '"model": "gpt-4o"' in ui.text
        await ui.press("4")
        assert "model 1.5s" in ui.text
        await ui.press("G", "k", "enter")
        assert "Done." in ui.cursor


async def test_a_text_protocol_shows_what_was_made_of_each_response(tk):
    tk.write("tracekit.toml", '[protocols]\n"*" = "json-actions"')
    tk.add(run(user("Go"), said("Sure."), user("Parse error: no"), said('{"final": "No.", "status": "blocked"}')))
    async with browsing() as ui:
        await ui.press("enter")
        assert "malformed: no JSON object found" in ui.text and "final status: blocked" in ui.text


async def test_a_failed_trial_is_set_beside_a_passing_one_where_they_first_differ(shop):
    async with browsing(size=(120, 30)) as ui:
        await ui.press("n", "d")
        assert ui.lines[0].split() == ["✗", "fail", "refund", "#2", "│", "✓", "pass", "refund", "#1"]
        assert all(text in ui.cursor for text in ("B99", "≠", "A17"))
        await ui.press("n")
        assert "Your money is back." in ui.cursor and "It is refunded." in ui.cursor
        await ui.press("N", "j", "enter")
        assert "more lines" not in ui.text
        for key in "][":
            await ui.press("G", key)
            assert "B99" in ui.cursor
        await ui.press("l")
        assert ui.lines[0].endswith("refund #3")
        await ui.press("h", "s", "y")
        assert ui.lines[0].endswith("refund #2") and "A17" in ui.app.clipboard
        await ui.press("escape", "m", "N", "enter", "d")
        assert "stock #1" in ui.lines[0] and ui.lines[0].endswith("refund #2")


async def test_recorded_markup_and_escapes_are_shown_everywhere(tk):
    hostile = "[bold]x[/] [/nope] \x1b[31m\x07"
    tk.grader("{scenario: '*', checks: [reply_matches: absent]}")
    one = run(
        user(hostile),
        used(hostile, {hostile: hostile}, hostile),
        said(hostile),
        scenario=hostile,
        model=hostile,
        facts={hostile: 1},
    )
    tk.add(one, one)
    async with browsing(size=(160, 40)) as ui:
        for key in ("b", "b", "enter", "2", "5", "p", "escape", "d"):
            await ui.press(key)
            assert r"[bold]x[/] [/nope] \x1b[31m\x07" in "\n".join(ui.lines[2:]) and "\x1b" not in ui.text, key
        await ui.press("m")
        assert "\x1b" not in ui.told and not any(one.markup for one in ui.app._notifications)
