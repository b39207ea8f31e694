"""A coding run, as `show` and the browser draw it."""

import io

import pytest

from tests.support.chat import run, said, used, user
from tests.tui.driver import browsing
from tracekit.core.gaps import Gap
from tracekit.core.terminal import Screen
from tracekit.core.transcript import Caveats
from tracekit.reports.show import print_run
from tracekit.transcripts.outline import Outline

OUTPUT = "\n".join(["Exit code 1", "collected", *(f"test {number} ran" for number in range(900)), "1 failed"])


@pytest.fixture
def coding(tk):
    tk.add(
        run(
            user(f"<system-reminder>{'Be careful. ' * 99}</system-reminder>\nfix it"),
            used("Edit", {"file_path": "calc.py", "old_string": "a - b", "new_string": 'a + "[red]b\x1b[2J"'}),
            used("Bash", {"command": "pytest"}, OUTPUT),
            said("It **still** fails."),
        )
    )
    return tk.transcripts()[0]


def shown(tk, transcript, *, full=False):
    stream = io.StringIO()
    print_run(Screen(stream), transcript, tk.results([transcript.run])[0], whys=[], full=full)
    return stream.getvalue()


def assert_is_drawn_as_what_it_is(text):
    for words in ("▸ system-reminder · 1,223 characters", "fix it", "edit calc.py +1 −1", "$ pytest ✗ 1", "1 failed"):
        assert words in text
    assert '+a + "[red]b\\x1b[2J"' in text
    assert "collected" in text
    assert "Be careful" not in text
    assert "test 450" not in text


def test_show_draws_calls_as_what_they_are(tk, coding, monkeypatch):
    plain = shown(tk, coding)
    assert_is_drawn_as_what_it_is(plain)
    assert "It **still** fails." in plain

    whole = shown(tk, coding, full=True)
    assert "Be careful" in whole
    assert "test 450" in whole

    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("FORCE_COLOR", "1")
    coloured = shown(tk, coding)
    assert "\x1b[31m-a - b\x1b[0m" in coloured
    assert "It \x1b[1mstill\x1b[0m fails." in coloured
    assert "\x1b[2J" not in coloured


async def test_the_browser_draws_them_too_and_has_a_key_for_the_raw_text(coding):
    async with browsing(size=(120, 50)) as ui:
        await ui.press("enter")
        await ui.sees("Checks ─")
        assert_is_drawn_as_what_it_is(ui.text)
        assert "It still fails." in ui.text

        await ui.press("r")
        await ui.sees("It **still** fails.")
        assert '→ Bash ✗ 1 {"command": "pytest"}' in ui.text

        await ui.press("r")
        await ui.enter("slash", '+ "[red]')
        assert "edit calc.py" in ui.cursor
        await ui.enter("slash", "test 450 ran")
        await ui.sees("test 451 ran")


def test_a_gap_with_no_message_is_shown_after_its_step(coding):
    coding.caveats = Caveats(gaps=[Gap("unreadable", "an event is cut", seq=2)])
    warnings = {entry.position: entry.warnings for entry in Outline.of(coding).entries if entry.warnings}
    assert warnings == {coding.rounds[1].message: ["gap: an event is cut"]}


async def test_escaped_letters_in_a_tools_json_are_written_out_unless_the_raw_text_is_asked_for(tk):
    printed = used("Bash", {"command": "cat a.json"}, {"printed": "é"})
    [stored] = tk.add(run(user("Go"), used("weather", {"city": "東京"}, {"sky": "晴"}), printed))
    written_out = ['{"city": "東京"}', '{"sky": "晴"}', r'{"printed": "\u00e9"}']
    assert all(text in tk("show", stored.id).stdout for text in written_out)
    assert "東京" not in tk("show", stored.id, "--full").stdout
    async with browsing() as ui:
        await ui.press("enter")
        assert all(text in ui.text for text in written_out)
        await ui.press("r")
        assert r"\u6771\u4eac" in ui.text and r"\u6674" in ui.text
