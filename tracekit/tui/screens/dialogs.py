"""The two dialogs: a prompt for one line of text, and the list of keys."""

from collections.abc import Callable, Iterator
from itertools import groupby

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.dom import DOMNode
from textual.screen import ModalScreen, Screen

from tracekit.core.errors import TracekitError
from tracekit.tui.blocks import Block, headed, note
from tracekit.tui.field import Field
from tracekit.tui.keys import described_bindings, shown_keys, wait_for_earlier_keys, with_priority
from tracekit.tui.pager import Pager
from tracekit.tui.text import Span, fit, line, plain, sign, wrap
from tracekit.tui.text_panel import TextPanel


class Prompt(ModalScreen[str | None]):
    """A prompt for one line of text. Its result is what was typed, or None if it was cancelled.

    While `validate` raises a `TracekitError` for the text, the prompt stays up and shows that error.
    """

    BINDINGS = with_priority(Binding("escape", "dismiss", "Cancel"), Binding("enter", "accept", "Accept"))

    def __init__(
        self, title: str, hint: str, *, value: str = "", validate: Callable[[str], object] | None = None
    ) -> None:
        super().__init__()
        self._heading = title
        self._hint = hint
        self._initial_value = value
        self._validate = validate

    def compose(self) -> ComposeResult:
        with Vertical():
            yield TextPanel(id="heading")
            yield Field(self._initial_value, compact=True)
            yield TextPanel(id="hint")

    def on_mount(self) -> None:
        heading = line((self._heading, "bold"))
        keys = line(("  Enter accepts · Esc cancels", "dim"))
        self.query_one("#heading", TextPanel).show(lambda width: [fit(heading, width - keys.cell_len) + keys])
        self._show_hint(self._hint, "dim")
        self.set_focus(self.query_one(Field))

    async def action_accept(self) -> None:
        field = self.query_one(Field)
        await wait_for_earlier_keys(field)
        try:
            if self._validate:
                self._validate(field.value)
        except TracekitError as error:
            self._show_hint(f"! {error}", "red")
        else:
            self.dismiss(field.value.strip())

    def _show_hint(self, text: str, style: str) -> None:
        self.query_one("#hint", TextPanel).show(lambda width: wrap(plain(text, style), width))


class Help(ModalScreen[None]):
    """The list of the keys that work on a screen, and of what the signs mean."""

    BINDINGS = with_priority(Binding("escape,question_mark,q", "dismiss", "Close"))

    def __init__(self, about: Screen[object]) -> None:
        super().__init__()
        self._bindings_shown = list(described_bindings(about))

    def compose(self) -> ComposeResult:
        yield Pager()

    def on_mount(self) -> None:
        pager = self.query_one(Pager)
        pager.border_title = "Keys"
        pager.border_subtitle = "Esc closes"
        pager.show(self._blocks())

    def _blocks(self) -> Iterator[Block]:
        for node, bindings in groupby(self._bindings_shown, lambda pair: pair[0]):
            yield from headed(_heading_for(node), (self._key_block(binding) for _, binding in bindings))
        yield from headed("Signs", _sign_blocks())

    def _key_block(self, binding: Binding) -> Block:
        keys = shown_keys(binding, self.app)
        return note(binding.key, line((f"{keys:<15}", "bold blue"), binding.tooltip or binding.description))


def _heading_for(node: DOMNode) -> str:
    if isinstance(node, Screen):
        return "Here"
    return "Moving" if isinstance(node, Pager) else "Anywhere"


def _sign_blocks() -> list[Block]:
    verdicts: list[Span] = []
    for verdict in ("pass", "fail", "unknown", "error", None):
        verdicts += [sign(verdict), f" {verdict or 'ungraded'}   "]
    others: list[Span] = [("⇅", "cyan"), " flipped   ", ("⚑", "cyan"), " pinned   ", ("»", "yellow"), " evidence"]
    return [note("verdicts", line(*verdicts)), note("others", line(*others))]
