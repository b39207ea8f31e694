"""The app under Textual's pilot, read as the text on its screen."""

import asyncio
import time
from contextlib import asynccontextmanager

from textual import events

from tracekit.project.project import Project
from tracekit.tui.app import BrowseApp

PATIENCE_SECONDS = 60

GRADER = """
- scenario: refund
  category: money
  why: A refund has to be confirmed.
  checks:
    - calls_tool: look_up
    - reply_matches: refunded
      name: confirms
- scenario: stock
  category: lookup
  known_gap: it can't count yet
  checks:
    - reply_mentions_all: [3]
- scenario: greeting
  category: manners
  checks:
    - replies: true
"""


class Driver:
    """A user of the app, who presses keys and reads the screen."""

    def __init__(self, app, pilot):
        self.app = app
        self.pilot = pilot

    @property
    def lines(self):
        return [strip.text.rstrip() for strip in self.app.screen._compositor.render_strips()]

    @property
    def text(self):
        return "\n".join(self.lines)

    @property
    def cursor(self):
        """The lines that have the cursor."""
        return "\n".join(line for line in self.lines if line.startswith(("▌", "█")))

    @property
    def chosen(self):
        run = self.app.screen.current_result.run
        return f"{run.scenario} #{run.trial}"

    @property
    def told(self):
        return "\n".join(f"{notice.title} {notice.message}" for notice in self.app._notifications)

    async def press(self, *keys):
        for key in keys:
            self.send(key)
            await self.settle()

    async def click(self, *widget, **where):
        await self.pilot.click(*widget, **where)
        await self.settle()

    def send(self, *keys):
        """Send keys as a terminal does, without waiting for one key to take effect before the next."""
        for key in keys:
            self.app.post_message(events.Key(_NAMES.get(key, key), key if len(key) == 1 else None))

    async def enter(self, key, text):
        """Open a prompt and answer it, in one burst."""
        self.send(key, *text, "enter")
        await self.settle()

    async def settle(self):
        """Wait until the app has nothing left to do or to draw."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        # Twice in a row, since a message that is being handled is in no queue.
        idle_checks = 0
        while idle_checks < 2:
            assert time.monotonic() < deadline, self.text
            await self.pilot.pause(0.001)
            idle_checks = 0 if self._is_busy() else idle_checks + 1

    def _is_busy(self):
        app = self.app
        if app.activity or any(not worker.is_finished for worker in app.workers):
            return True
        widgets = app.screen.walk_children(with_self=True)
        # A message bubbles up through one queue after another.
        if any(node.message_queue_size or node._next_callbacks for node in [app, *widgets]):
            return True
        # Layout waits for Textual's next frame, and what is to follow a refresh waits for that.
        return bool(app.screen._callbacks) or any(widget._layout_required for widget in widgets)

    async def wait_for(self, condition):
        """Wait for a condition, whether or not the app is busy."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            assert time.monotonic() < deadline, self.text
            await asyncio.sleep(0.02)

    async def until(self, condition):
        """Wait until a condition holds and the app has settled."""
        await self.settle()
        while not condition():
            await self.wait_for(condition)
            await self.settle()

    async def sees(self, text):
        await self.until(lambda: text in self.text)


_NAMES = {
    "#": "number_sign",
    "/": "slash",
    "?": "question_mark",
    "]": "right_square_bracket",
    "[": "left_square_bracket",
    " ": "space",
}


@asynccontextmanager
async def browsing(*arguments, size=(80, 24)):
    """Open the app on the project in the current folder, and wait for its first screen."""
    app = BrowseApp(Project(), *arguments)
    app.animation_level = "none"
    # Notifications would otherwise expire before a slow machine came to look at them.
    app.NOTIFICATION_TIMEOUT = 3600
    async with app.run_test(size=size) as pilot:
        driver = Driver(app, pilot)
        await driver.until(lambda: app.state)
        yield driver
