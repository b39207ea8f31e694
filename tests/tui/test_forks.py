import pytest

from tests.forking.test_forks_with_no_command import fork, record_failure
from tests.support.upstream import Says
from tests.tui.driver import browsing


@pytest.fixture
def parent(tk, upstream):
    parent = record_failure(tk)
    upstream.script(Says("It has shipped."))
    fork(tk, parent, repeat=2, replacements=[("brief", "careful")])
    return parent


async def test_forks_are_under_their_parent_and_are_compared_from_where_they_part(parent):
    async with browsing(size=(100, 30)) as ui:
        assert "0 of 1 pass" in ui.text
        await ui.press("down")
        assert "↳ #1 from round 2" in ui.cursor and "2/2" in ui.cursor
        await ui.press("enter")
        assert "Forked from" in ui.text and "s #1 at round 2" in ui.text
        await ui.press("d")
        assert parent.short_id in ui.lines[1] and "They diverge at round 2" in ui.text
        await ui.press("escape", "escape", "up", "enter", "down", "down", "enter")
        assert "s #1 fork" in ui.lines[0] and "They diverge at round 2" in ui.text


async def test_what_each_did_at_the_round_is_together_and_in_view_on_a_small_screen(parent):
    async with browsing(size=(80, 24)) as ui:
        await ui.press("enter", "down", "down", "enter")
        lines = ui.text.partition("They diverge at round 2")[2].splitlines()
        assert "cancel" in lines[2] and "It has shipped." in lines[5]
