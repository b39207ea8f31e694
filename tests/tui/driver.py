"""The app under Textual's pilot, read as the text on its screen."""

import asyncio
import time
from contextlib import asynccontextmanager

from textual import events

from tracekit.project.project import Project
from tracekit.tui.app import BrowseApp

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
    def __init__(self, app, pilot):
        self.app, self.pilot = app, pilot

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
        run = self.app.screen.subject.run
        return f"{run.scenario} #{run.trial}"

    @property
    def told(self):
        return "\n".join(f"{one.title} {one.message}" for one in self.app._notifications)

    async def press(self, *keys):
        for key in keys:
            self.send(key)
            await self.settle()

    def send(self, *keys):
        """As a terminal does, without waiting for one key to take effect before the next."""
        for key in keys:
            self.app.post_message(events.Key(_NAMES.get(key, key), key if len(key) == 1 else None))

    async def enter(self, key, text):
        """Open a prompt and answer it, in one burst."""
        self.send(key, *text, "enter")
        await self.settle()

    async def settle(self):
        quiet = 0
        while quiet < 2:
            await self.pilot.pause(0.001)
            is_busy = self.app.activity or any(not worker.is_finished for worker in self.app.workers)
            screen = self.app.screen
            # Layout waits for Textual's next frame, and what is to follow a refresh waits for that.
            is_drawing = screen._callbacks or any(one._layout_required for one in screen.walk_children(with_self=True))
            quiet = 0 if is_busy or is_drawing or self.app.message_queue_size else quiet + 1

    async def until(self, condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline, self.text
            await asyncio.sleep(0.02)
        await self.settle()

    async def sees(self, text):
        await self.until(lambda: text in self.text)


_NAMES = {"/": "slash", "?": "question_mark", "]": "right_square_bracket", "[": "left_square_bracket", " ": "space"}


@asynccontextmanager
async def browsing(*arguments, size=(80, 24)):
    """The project in the current folder."""
    app = BrowseApp(Project(), *arguments)
    app.animation_level = "none"
    async with app.run_test(size=size) as pilot:
        driver = Driver(app, pilot)
        await driver.settle()
        yield driver
