"""The screen on which a check is drafted from a call or a reply, with a count that follows each key."""

import glob
import time
from contextlib import suppress
from functools import cache, partial

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widgets import Footer, Input

from tracekit.advice.drafting import Drafter, Tally, add_check, checks_for_call, checks_for_reply
from tracekit.advice.fix.writing import FileEdit
from tracekit.advice.learning.lesson import Source
from tracekit.core.errors import TracekitError
from tracekit.core.transcript import Call, Transcript
from tracekit.core.workers import mark_as_lasting
from tracekit.grading.grading import Grading
from tracekit.tui.blocks import Block
from tracekit.tui.field import Field
from tracekit.tui.keys import wait_for_earlier_keys, with_priority
from tracekit.tui.pages.draft import tally_lines
from tracekit.tui.pages.messages import Slot
from tracekit.tui.pages.verdicts import heading_about
from tracekit.tui.screens.editing import EditingScreen
from tracekit.tui.text import line, plain, wrap
from tracekit.tui.text_panel import TextPanel

# A count that takes longer than this is shown as it grows.
_SECONDS_TO_FIRST_COUNT = 0.11
_SECONDS_BETWEEN_COUNTS = 0.25
_SECONDS_TO_DRAW = 0.03  # other work would hold up the drawing of a count


def suggestions_for(block: Block, transcript: Transcript) -> list[Source]:
    """Suggest checks from the call, the result or the model's text that a block shows. Other blocks give none."""
    if isinstance(block.subject, Call):
        return checks_for_call(block.subject)
    match block.key:
        case (_, int(position), Slot("call" | "result", number)):
            return checks_for_call(transcript.messages[position].calls[number])
        case "reply":
            return checks_for_reply(transcript.reply or "", is_last=True)
    message = None if block.message is None else transcript.messages[block.message]
    if message and message.role == "assistant" and message.text.strip():
        return checks_for_reply(message.text, is_last=message.text.strip() == (transcript.reply or "").strip())
    return []


class DraftScreen(EditingScreen):
    """A field for the check, one for its scenarios, and how the stored runs fare on them."""

    AUTO_FOCUS = "#check"
    BINDINGS = with_priority(
        Binding("escape", "app.pop_screen", "Cancel"),
        Binding("enter", "save", "Save", tooltip="Add the check to the graders; u then undoes it"),
        Binding("down", "suggest(1)", "Next suggestion"),
        Binding("up", "suggest(-1)", "Previous suggestion", show=False),
        Binding("tab", "app.focus_next", "Other field"),
    )

    def __init__(self, suggestions: list[Source], transcript: Transcript, grading: Grading) -> None:
        super().__init__()
        self._run = transcript.run
        self._drafter = Drafter(grading.graders, grading.catalog, transcript)
        self._suggestions = self._drafter.usable(suggestions) or [""]
        self._position = 0  # among the suggestions
        self._draft = ("", "")  # the check and the scenarios, as they were last typed
        self._has_read_ahead = False

    def compose(self) -> ComposeResult:
        run = self._run
        yield TextPanel(id="header")
        yield TextPanel(id="suggestions")
        fields = {"check": self._suggestions[0], "scenario": glob.escape(run.scenario)}
        for name, value in fields.items():
            with Horizontal():
                yield TextPanel(line((name.title(), "bold")))
                yield Field(value, id=name, compact=True, select_on_focus=False)
        yield TextPanel(line(("Counting…", "cyan")), id="tally")
        yield Footer(compact=True)

    def on_mount(self) -> None:
        heading = line(("New check", "bold blue"), "  from ")
        self.query_one("#header", TextPanel).show(lambda width: [heading_about(heading, self._run, width)])
        self._show_suggestions()

    async def action_suggest(self, direction: int) -> None:
        field = self.query_one("#check", Input)
        await wait_for_earlier_keys(field)
        self._position = (self._position + direction) % len(self._suggestions)
        field.value = self._suggestions[self._position]
        field.cursor_position = len(field.value)
        self._show_suggestions()

    def _show_suggestions(self) -> None:
        lines = [
            line(("▸ ", "blue"), text) if position == self._position else line((f"  {text}", "dim"))
            for position, text in enumerate(self._suggestions)
        ]
        self.query_one("#suggestions", TextPanel).show(lambda _: lines)

    def _typed(self) -> tuple[str, str]:
        return self.query_one("#check", Input).value, self.query_one("#scenario", Input).value.strip()

    def on_input_changed(self) -> None:
        draft = self._typed()
        if draft != self._draft:
            self._draft = draft
            self.run_worker(partial(self._count, draft), thread=True)

    def _count(self, draft: tuple[str, str]) -> None:
        """Count on a background thread, until that is done or another key has changed the draft."""
        text, scenarios = draft
        next_showing = time.monotonic() + _SECONDS_TO_FIRST_COUNT
        try:
            for tally in self._drafter.tallies(self._drafter.compile(text), scenarios):
                if self._is_outdated(draft):
                    return
                if not tally.uncounted or time.monotonic() > next_showing:
                    self.call_later(self._show_result, draft, tally.copy())
                    next_showing = time.monotonic() + _SECONDS_BETWEEN_COUNTS
        except (TracekitError, OSError) as error:
            self.call_later(self._show_result, draft, error)
        else:
            if not self._has_read_ahead:
                self._read_ahead(draft)

    def _read_ahead(self, draft: tuple[str, str]) -> None:
        """Use the pause before the next key. If a run can't be read, the count that needs it says so."""
        time.sleep(_SECONDS_TO_DRAW)
        with suppress(TracekitError, OSError):
            for _ in self._drafter.read_ahead():
                if self._is_outdated(draft):
                    return
        self._has_read_ahead = True
        mark_as_lasting()  # the collector would otherwise go through those runs, in the middle of some count

    def _is_outdated(self, draft: tuple[str, str]) -> bool:
        return draft is not self._draft or self.is_closed

    def _show_result(self, draft: tuple[str, str], result: Tally | Exception) -> None:
        @cache
        def draw(width: int) -> list[Text]:
            if isinstance(result, Tally):
                return tally_lines(result, width)
            return wrap(plain(f"! {result}", "red"), width)

        if draft is self._draft:
            for panel in self.query("#tally").results(TextPanel):
                panel.show(draw)

    async def action_save(self) -> None:
        for field in self.query(Field):
            await wait_for_earlier_keys(field)
        text, scenarios = self._typed()
        project = self.browse_app.project

        def write() -> list[FileEdit]:
            return add_check(project, self._drafter.compile(text), scenarios, near=self._run)

        await self.write_and_close(f"the new check for {scenarios}", write)
