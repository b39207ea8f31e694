"""The main screens, as text. UPDATE_SNAPSHOTS=1 writes them again."""

import os
from pathlib import Path

import pytest

from tests.support import traffic
from tests.support.chat import asks, result, said, user
from tests.tui.driver import browsing

SCREENS = {"overview": "n", "run": "enter", "requests": "2", "compare": "d", "help": "?"}


def assert_as_kept(ui, name):
    path = Path(__file__).with_name("snapshots") / f"{name}.txt"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        path.write_text(ui.text + "\n", "utf-8")
    assert ui.text + "\n" == path.read_text("utf-8")


@pytest.mark.parametrize("size", [(80, 24), (160, 50)], ids=str)
async def test_every_screen_is_drawn_as_in_its_snapshot(shop, size):
    async with browsing(size=size) as ui:
        for name, key in SCREENS.items():
            await ui.press(key)
            await ui.until(lambda: "q Quit" in ui.lines[-1] or "Esc closes" in ui.text)
            assert_as_kept(ui, f"{name}-{size[0]}x{size[1]}")


async def test_the_timeline_is_drawn_as_in_its_snapshot(tk):
    call = asks(("read", {}))
    traffic.store_traffic(
        tk,
        traffic.chat([user("Go")], call, ms=2000),
        traffic.chat([user("Go"), call, result("text")], said("Done."), started_at=1.7e9 + 3, ms=1000),
    )
    async with browsing() as ui:
        await ui.press("enter", "4")
        # The header has the run's id, which differs each time.
        ui.app.screen.query_one("#header").display = False
        await ui.until(lambda: "Transcript" in ui.lines[0] and "q Quit" in ui.lines[-1])
        assert_as_kept(ui, "timeline-80x24")
