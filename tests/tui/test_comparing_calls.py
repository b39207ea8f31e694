"""Two runs, compared by their calls alone and past masked values."""

import re
from functools import partial

import pytest

from tests.support.chat import run, said, used, user
from tests.tui.driver import browsing
from tracekit.project.project import Project
from tracekit.tui.masking import masks_of
from tracekit.tui.pages.call_pairs import call_pairs
from tracekit.tui.pages.outline import call_line
from tracekit.tui.pages.pairs import message_pairs
from tracekit.tui.screens.compare import CompareScreen


async def test_calls_alone_leave_out_wording_and_the_projects_masks(tk):
    tk.write("tracekit.toml", "[replay]\nmask_patterns = ['req-\\d+']\n")
    tk.add(
        run(user("Go"), used("find", {"key": "req-1"}), used("pay", {"sum": 5}), said("Paid.")),
        run(user("Go!"), used("find", {"key": "req-2"}), used("check"), used("pay", {"sum": 6}), said("Done.")),
    )
    async with browsing() as ui:
        await ui.press("d", "o")
        signs = {name: row[39] for name in ("find", "check", "pay") for row in ui.lines if name in row}
        assert signs == {"find": "│", "check": "▸", "pay": "≠"}
        assert "check" in ui.cursor and "Paid." not in ui.text
        await ui.press("n", "enter")
        assert "pay" in ui.cursor and "← ok" in ui.text
        await ui.press("o")
        assert "Go!" in ui.cursor


def test_each_runs_own_workspace_and_timings_make_no_difference_but_a_failure_does(tk):
    def tested(folder, seconds):
        command = {"command": f"cd /tmp/{folder}/calc && pytest"}
        return run(user("Fix it"), used("Bash", command, f"1 passed in {seconds}s"), said(f"See /tmp/{folder}/calc"))

    tk.add(tested("first", "0.01"), tested("second", "0.25"))
    left, right = tk.transcripts()

    def differences(pairs):
        return sum(bool(block.subject) for block in pairs(left, right, masks_of(tk.project)))

    assert (differences(message_pairs), differences(call_pairs)) == (2, 1)
    left.detail.origin.workspace = "/tmp/first/calc"
    right.detail.origin.workspace = "/tmp/second/calc"
    assert (differences(message_pairs), differences(call_pairs)) == (0, 0)
    right.messages[1].calls[0].ok = False
    assert differences(call_pairs) == 1


async def test_calls_that_differ_show_the_arguments_that_do_however_deep_those_are(tk):
    def booking(amount, word):
        payments = [{"id": "card", "amount": 1}, {"id": "gift", "amount": amount}]
        return used("book", {"notes": "same words " * 50 + word, "payments": payments, "seat": "12A"})

    tk.add(run(user("Go"), booking(5, "aisle")), run(user("Go"), booking("5", "window")))
    async with browsing(size=(160, 24)) as ui:
        await ui.press("d", "o")
        rows = [[side.strip("▌ ") for side in re.split("[≠┃]", row)] for row in ui.cursor.splitlines()]
    assert rows == [
        ["book", "book"],
        ['notes: …me words same words aisle"', 'notes: …me words same words window"'],
        ["payments[1].amount: 5", 'payments[1].amount: "5"'],
    ]


async def test_two_edits_with_one_headline_show_where_their_texts_differ(tk):
    def edit(new):
        return used("Edit", {"file_path": "calc.py", "old_string": "a - b", "new_string": new})

    tk.add(run(user("Go"), edit("a + b")), run(user("Go"), edit("a * b")))
    async with browsing() as ui:
        await ui.press("d", "o")
        assert 'new_string: "a + b"' in ui.cursor and 'new_string: "a * b"' in ui.cursor
        assert "old_string" not in ui.text


def compared(tk, tool, left_arguments, right_arguments):
    """The left side's lines where two calls are compared, with numbered requests masked."""
    tk.write("tracekit.toml", "[replay]\nmask_patterns = ['req-\\d+']\n")
    tk.add(*(run(user("Go"), used(tool, arguments)) for arguments in (left_arguments, right_arguments)))
    *_, block = call_pairs(*tk.transcripts(), masks_of(Project()))
    return [re.split("[≠┃]", text.plain)[0].strip() for text in block.draw(300, False)]


def test_headlines_that_differ_by_a_masked_value_do_not_hide_the_real_difference(tk):
    left = {"file_path": "req-1.py", "old_string": "a", "new_string": "b"}
    right = {"file_path": "req-2.py", "old_string": "a", "new_string": "c"}
    assert compared(tk, "Edit", left, right) == ["edit req-1.py +1 −1", 'new_string: "b"']


def test_two_commands_are_not_repeated_below_their_headlines_but_their_other_arguments_are_listed(tk):
    left = {"command": "sleep 1", "run_in_background": True}
    assert compared(tk, "Bash", left, {"command": "sleep 2"}) == ["$ sleep 1", "run_in_background: true"]


def test_arguments_that_nest_very_deeply_are_compared_as_text(tk):
    left, right = ("[" * 700 + number + "]" * 700 for number in "12")
    _, difference = compared(tk, "pay", left, right)
    assert difference.startswith("arguments: …[[") and "[1]" in difference


def test_a_very_long_name_of_an_argument_is_cut(tk):
    name = "long" * 1000
    assert compared(tk, "pay", {name: 1}, {name: 2}) == ["pay", f"…{'long' * 25}: 1"]


async def test_a_comparison_can_be_left_before_it_has_gone_to_its_first_difference(shop, monkeypatch):
    waiting = []
    monkeypatch.setattr(
        CompareScreen, "call_after_refresh", lambda _, *call, **named: waiting.append(partial(*call, **named))
    )
    async with browsing() as ui:
        await ui.press("d", "escape")
        await ui.until(lambda: ui.app.screen is ui.app.overview_screen)
        assert waiting
        for callback in waiting:
            callback()
        assert "3 of 6 pass" in ui.text


@pytest.mark.parametrize("depth", [900, 960, 990])
def test_arguments_that_nest_very_deeply_are_shown_as_text(tk, depth):
    tk.add(run(user("Go"), used("dig", {"hole": 1}), said("Done.")))
    [transcript] = tk.transcripts()
    call = transcript.calls[0]
    call.arguments = '{"hole": ' + "[" * depth + "]" * depth + "}"
    assert call_line(call, 80).plain.startswith('dig {"hole": [[[')


@pytest.mark.parametrize("other", ["Infinity", "null", "1e999"])
def test_a_number_that_json_lacks_equals_no_other_value(tk, other):
    assert compared(tk, "pay", '{"sum": NaN}', f'{{"sum": {other}}}') == ["pay", r'arguments: "{\"sum\": NaN}"']
