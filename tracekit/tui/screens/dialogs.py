"""A line to type, and the list of keys."""

import asyncio
from collections.abc import Callable, Iterator
from itertools import groupby

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.screen import ModalScreen, Screen
from textual.widgets import Input

from tracekit.core.errors import TracekitError
from tracekit.tui.blocks import Block, headed, note
from tracekit.tui.keys import described_bindings, in_order
from tracekit.tui.lines import Lines
from tracekit.tui.pager import Pager
from tracekit.tui.text import line, plain, sign, spread, wrap


class Prompt(ModalScreen[str | None]):
    """Gives what was typed, or None. It stays up, with the reason, while `check` refuses that."""

    BINDINGS = in_order(Binding("escape", "dismiss", "Cancel"), Binding("enter", "accept", "Accept"))

    def __init__(self, title: str, hint: str, value: str = "", check: Callable[[str], object] = str) -> None:
        super().__init__()
        self._heading, self._hint, self._value, self._check = title, hint, value, check

    def compose(self) -> ComposeResult:
        with Vertical():
            yield Lines(id="heading")
            yield Input(self._value, compact=True)
            yield Lines(id="hint")

    def on_mount(self) -> None:
        heading, keys = line((self._heading, "bold")), line(("Enter accepts · Esc cancels", "dim"))
        self.query_one("#heading", Lines).show(lambda width: [spread(heading, keys, width)])
        self._say(self._hint, "dim")
        self.set_focus(self.query_one(Input))

    async def action_accept(self) -> None:
        typed, caught_up = self.query_one(Input), asyncio.Event()
        # This key has overtaken those that the input has yet to take in.
        typed.call_later(caught_up.set)
        await caught_up.wait()
        try:
            self._check(typed.value)
        except TracekitError as error:
            self._say(f"! {error}", "red")
        else:
            self.dismiss(typed.value.strip())

    def _say(self, words: str, style: str) -> None:
        self.query_one("#hint", Lines).show(lambda width: wrap(plain(words, style), width))


class Help(ModalScreen[None]):
    BINDINGS = in_order(Binding("escape,question_mark,q", "dismiss", "Close"))

    def __init__(self, about: Screen[object]) -> None:
        super().__init__()
        self._bindings_shown = list(described_bindings(about))

    def compose(self) -> ComposeResult:
        yield Pager()

    def on_mount(self) -> None:
        pager = self.query_one(Pager)
        pager.border_title, pager.border_subtitle = "Keys", "Esc closes"
        pager.show(self._blocks())

    def _blocks(self) -> Iterator[Block]:
        for node, bindings in groupby(self._bindings_shown, lambda pair: pair[0]):
            title = "Here" if isinstance(node, Screen) else "Moving" if isinstance(node, Pager) else "Anywhere"
            yield from headed(title, (self._row(binding) for _, binding in bindings))
        signs = line()
        for verdict in ("pass", "fail", "unknown", "error", None):
            signs += line(sign(verdict), f" {verdict or 'ungraded'}   ")
        others = line(("⇅", "cyan"), " flipped   ", ("⚑", "cyan"), " pinned   ", ("»", "yellow"), " evidence")
        yield from headed("Signs", [note("verdicts", signs), note("others", others)])

    def _row(self, binding: Binding) -> Block:
        keys = " ".join(self.app.get_key_display(Binding(key, "")) for key in binding.key.split(","))
        return note(binding.key, line((f"{keys:<15}", "bold blue"), binding.tooltip or binding.description))
