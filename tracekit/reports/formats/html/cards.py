"""A `Screen` that collects output as cards for an HTML page, so that the page and the terminal share their code."""

from collections.abc import Iterable, Sequence
from io import StringIO
from typing import NamedTuple

from tracekit.core.terminal import Screen, Span
from tracekit.transcripts.display.bodies import Styled


class Table(NamedTuple):
    head: Sequence[str]
    rows: list[list[Styled]]
    right: set[int]  # the columns to align right


class Block(NamedTuple):
    """A paragraph or a table."""

    spans: list[Styled]
    table: Table | None = None


class Card(NamedTuple):
    title: str
    blocks: list[Block]


class Cards(Screen):
    """A screen on which each heading begins a card."""

    def __init__(self) -> None:
        super().__init__(StringIO())
        self.cards: list[Card] = []

    def line(self, *spans: Span, indent: int = 0) -> None:
        if spans:
            self._add(Block([_styled(span) for span in spans]))

    def section(self, *spans: Span) -> None:
        match spans:
            case [(title, "bold")]:
                self.cards.append(Card(title, []))
            case _:
                self.line(*spans)

    def table(
        self, head: Sequence[str], rows: Iterable[Sequence[Span]], right: Iterable[int] = (), indent: int = 0
    ) -> None:
        cells = [[_styled(cell) for cell in row] for row in rows]
        self._add(Block([], Table(head, cells, set(right))))

    def _add(self, block: Block) -> None:
        if not self.cards:
            self.cards.append(Card("", []))
        self.cards[-1].blocks.append(block)


def _styled(span: Span) -> Styled:
    return (span, "") if isinstance(span, str) else span
