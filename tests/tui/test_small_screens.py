"""What gives way, and what stays, on a screen of 80 columns and 24 lines."""

from tests.support.chat import run, said, used, user
from tests.tui.driver import browsing
from tracekit.core.transcript import Part
from tracekit.tui.pages.messages import transcript_blocks
from tracekit.tui.text import line, plain, whole_items, wrap

PROMPT = "Walk through a small set of tasks that are designed to exercise every common tool"


async def test_a_long_title_gives_way_to_the_trial_the_id_and_what_a_prompt_will_do(tk):
    [stored] = tk.add(run(user(PROMPT), said("No."), scenario=None))
    tk.grader("{scenario: '*', checks: [calls_tool: look_up]}")
    async with browsing() as ui:
        [title] = [row for row in ui.lines if "✗ fail  “Walk" in row]
        assert title.split("…")[1].split() == ["#1", "missing", "or", "wrong", "call", stored.short_id]
        await ui.press("P")
        [heading] = [row for row in ui.lines if "Pin as fail: “Walk" in row]
        assert heading.endswith("Esc cancels")
        await ui.press("escape", "x")
        assert stored.short_id in ui.lines[0]


async def test_folded_causes_leave_their_room_to_the_preview(tk):
    tk.add(*[run(user("Go"), used("drop"), said("No."), scenario=f"s{number}") for number in range(30)])
    tk.grader("{scenario: s*, checks: [calls_tool: look_up, does_not_call: drop]}")
    async with browsing() as ui:

        def preview_top():
            return next(number for number, row in enumerate(ui.lines) if "✗ fail  s" in row)

        await ui.press("b")
        folded = preview_top()
        await ui.press("space")
        assert folded < 8 < preview_top()
        await ui.press("space")
        assert preview_top() == folded


async def test_totals_that_do_not_fit_run_on_to_another_line(shop):
    async with browsing(size=(56, 24)) as ui:
        await ui.enter("p", "")
        await ui.sees("⚑ 1 broken pin")
        assert ui.lines[1].endswith("3 of 6 pass  ✗ 3 fail (1 known)")
        assert ui.lines[2].strip() == "⚑ 1 broken pin  1 ungraded"


async def test_on_a_very_short_screen_the_preview_gives_way_to_the_list(shop):
    async with browsing(size=(80, 8)) as ui:
        assert "stock" in ui.cursor and "✗ fail  stock #1" not in ui.text
        await ui.pilot.resize_terminal(80, 24)
        await ui.sees("✗ fail  stock #1")


def test_a_figure_is_shown_whole_or_not_at_all():
    figures = line("small · 2 rounds · $0.3009")
    assert [whole_items(figures, width).plain for width in (26, 25, 15)] == [figures.plain, "small · 2 rounds", "small"]


def test_a_numbered_item_hangs_from_its_number():
    assert [row.plain.rstrip() for row in wrap(plain("12. one two three"), 12)] == ["12. one two", "    three"]


def test_reasoning_with_no_text_takes_a_line_only_in_the_raw_text(tk):
    tk.add(run(user("Go"), said("Done.")))
    [transcript] = tk.transcripts()
    transcript.messages[1].parts = (Part("reasoning"),)

    def drawn(raw):
        return [row.plain for block in transcript_blocks(transcript, raw=raw) for row in block.draw(76, False)]

    assert drawn(raw=False)[-1] == "assistant  Done."
    assert "assistant  reasoning: (no text)" in drawn(raw=True)


async def test_the_overview_lists_its_flips_once_and_under_their_title(tk):
    tk.add(
        *[run(user("Go"), said("Done." if number > 25 else "No."), scenario=f"s{number:02}") for number in range(30)]
    )
    tk.grader("{scenario: s*, checks: [reply_matches: Finished]}")
    async with browsing() as ui:
        await ui.press("end")
        tk.grader("{scenario: s*, checks: [reply_matches: Done]}")
        await ui.sees("⇅ 4 flips since the graders' last edit")
        assert "s29" in ui.cursor
        assert "4 flips" in ui.told and "s29" not in ui.told
