"""The things that a pager's cursor moves over."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import msgspec
from rich.text import Text

from tracekit.core.text import plural
from tracekit.tui.text import line, plain, rule, short, wrap

LABEL_WIDTH = 11
_NARROW = 56  # below this, a label gets a line of its own
# Long text is laid out in pieces of about this size, so that only those in view cost anything.
_PIECE = 4000
_JSON_TOKEN = re.compile(
    r'(?P<blue>"(?:[^"\\\n]|\\.)*"(?=:))|"(?:[^"\\\n]|\\.)*"?|(?P<magenta>-?\d[\d.eE+-]*|true|false|null)'
)
_INNERMOST = re.compile(r"(?m)^(.*[\[{])\n((?:.*[^\[{\n]\n){1,12}?) *([\]}],?)$")


@dataclass(slots=True, eq=False)
class Block:
    key: Hashable  # the same when its page is made again, so that the cursor and the folds stay
    draw: Callable[[int, bool], list[Text]]  # given the width, and whether it is unfolded
    children: Callable[[], Iterable["Block"]] | None = None  # what follows it when it is unfolded
    starts_open: bool = False
    gap: bool = False  # a blank line comes before it
    heading: Text | None = None  # and then this, as a rule
    text: str | None = None  # what is copied and searched; None where it only holds others
    message: int | None = None  # the position of the message that it shows
    subject: object = None  # what it stands for, to its screen


def note(key: Hashable, text: Text, *, gap: bool = False) -> Block:
    return Block(key, lambda width, _: wrap(text, width), gap=gap, text=text.plain)


def fold(
    key: Hashable, title: Text, children: Callable[[], Iterable[Block]], *, starts_open: bool = False, gap: bool = False
) -> Block:
    return Block(key, lambda _, is_open: [line(arrow(is_open), title)], children, starts_open, gap)


def arrow(is_open: bool) -> Text:
    return line(("▾ " if is_open else "▸ ", "dim"))


def headed(title: Text | str, blocks: Iterable[Block]) -> Iterator[Block]:
    for number, block in enumerate(blocks):
        if not number:
            block.gap, block.heading = True, line((title, "bold")) if isinstance(title, str) else title
        yield block


def lines_above(block: Block, width: int) -> list[Text]:
    return [Text()] * block.gap + ([rule(block.heading, width)] if block.heading else [])


@dataclass
class Content:
    """Recorded text beside a label: wrapped, formatted if it is JSON, and folded if it is long."""

    text: str
    label: tuple[str, str] = ("", "")
    lead: tuple[tuple[str, str], ...] = ()  # spans before its first line
    style: str = ""
    folds_to: int = 8  # lines
    margin: int = LABEL_WIDTH
    hang: int = 0  # the indent of all lines but the first

    def block(self, key: Hashable, *, gap: bool = False, message: int | None = None) -> Block:
        return Block(key, self.draw, lambda: self._later_pieces(key), gap=gap, text=self.text, message=message)

    @cached_property
    def _json(self) -> str | None:
        if not re.match(r"\s*[\[{]", self.text):
            return None
        try:
            formatted = msgspec.json.format(self.text, indent=2)
        except (msgspec.DecodeError, RecursionError, UnicodeError):
            return None
        return _INNERMOST.sub(_joined_if_short, formatted) if len(formatted) < 100_000 else formatted

    @cached_property
    def _shown(self) -> str:
        return self._json or self.text.strip("\n")

    def draw(self, width: int, is_open: bool) -> list[Text]:
        room, lead, end = width - self._margin(width) - self.hang, line(*self.lead), self._piece_end(0)
        first = self._shown[:end]
        if self._json and len(self.text) < 2 * room:
            compact = msgspec.json.format(self.text, indent=0)
            first = compact if lead.cell_len + len(compact) <= room else first
        lines = wrap(lead + self._styled(first), room)
        # A line that says "1 more line" would save nothing.
        if not is_open and (len(lines) > self.folds_to + 1 or end < len(self._shown)):
            start = [lines[0], *(one for one in lines[1:] if one.plain.strip())][: self.folds_to]
            hidden = f"{short(len(self.text))} characters in all"
            if end == len(self._shown):
                hidden = plural(len(lines) - len(start), "more line")
            lines = [*start, line((f"▸ {hidden}", "dim italic"))]
        return self._beside_label([lines[0], *(Text(" " * self.hang) + one for one in lines[1:])], width)

    def _margin(self, width: int) -> int:
        return self.margin if width >= _NARROW else 0

    def _beside_label(self, lines: list[Text], width: int) -> list[Text]:
        margin, label = self._margin(width), line(self.label)
        indented = [Text(" " * margin) + one for one in lines]
        if not label:
            return indented
        if label.cell_len >= margin:
            return [label, *indented]
        return [label + indented[0][label.cell_len :], *indented[1:]]

    def _styled(self, piece: str) -> Text:
        text = plain(piece.removesuffix("\n"), self.style)
        if self._json:
            text.highlight_regex(_JSON_TOKEN)
        return text

    def _piece_end(self, start: int) -> int:
        text, limit = self._shown, start + _PIECE
        if limit >= len(text):
            return len(text)
        return text.rfind("\n", start, limit) + 1 or text.rfind(" ", start, limit) + 1 or limit

    def _later_pieces(self, key: Hashable) -> Iterator[Block]:
        start = self._piece_end(0)
        while start < len(self._shown):
            piece = self._shown[start : self._piece_end(start)]
            yield self._piece((key, start), piece)
            start += len(piece)

    def _piece(self, key: Hashable, piece: str) -> Block:
        def draw(width: int, _: bool) -> list[Text]:
            indent = self._margin(width) + self.hang
            return [Text(" " * indent) + one for one in wrap(self._styled(piece), width - indent)]

        return Block(key, draw, text=piece, subject=self)


def _joined_if_short(found: re.Match[str]) -> str:
    joined = found[1] + " ".join(one.strip() for one in found[2].split("\n")[:-1]) + found[3]
    return joined if len(joined) <= 64 else found[0]
