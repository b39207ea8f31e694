"""Markdown as styled lines for a terminal. Links, images and HTML stay as they were written, and so do line breaks."""

import re
from collections.abc import Iterator
from itertools import zip_longest

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from tracekit.core.terminal import display_width
from tracekit.reports.highlighting import highlight_code, highlight_diff
from tracekit.transcripts.display.bodies import Styled

_Line = list[Styled]

_PARSER = MarkdownIt("zero").enable(
    ["heading", "fence", "list", "blockquote", "hr", "table", "emphasis", "backticks", "newline"]
)
_MAX_RENDERED = 20_000  # a longer text would hold up the screen
_MAX_CELLS = 5000  # the parser fills in short rows, so a short text can make a huge table
_MAX_COLUMN_WIDTH = 40  # a wider cell sticks out, and doesn't pad the others
_EMPHASIS_STYLES = {"strong": "bold", "em": "italic"}
_PART_OF_A_NAME = re.compile(r"[\w/]", re.ASCII)
_LINK_TARGET = re.compile(r"(?<=\])(\([^\s()]+\))")
_MARKS = re.compile(r"\W+")


def parse_markdown(text: str) -> SyntaxTreeNode | None:
    """Parse a text. Returns None if it could make a huge table. Deeply nested emphasis raises RecursionError."""
    lines = text.split("\n")
    if len(lines) * max(line.count("|") for line in lines) > _MAX_CELLS:
        return None
    return SyntaxTreeNode(_PARSER.parse(text))


def render_markdown(text: str) -> list[Styled]:
    """Render a text. It is left as written if it is very long, or if a word would be lost, as from a ragged table."""
    if len(text) > _MAX_RENDERED:
        return [(text, "")]
    try:
        tree = parse_markdown(text)
        if tree is None:
            return [(text, "")]
        lines = _blocks(tree, text.split("\n"))
    except RecursionError:  # emphasis can nest without limit
        return [(text, "")]
    spans = [span for line in lines for span in (*line, ("\n", ""))][:-1]
    rendered = "".join(words for words, _ in spans)
    return spans if _MARKS.sub("", rendered) == _MARKS.sub("", text) else [(text, "")]


def _blocks(parent: SyntaxTreeNode, source: list[str]) -> list[_Line]:
    """Render the blocks within a node, with a blank line between two wherever the source has one."""
    lines: list[_Line] = []
    for node in parent.children:
        line_before = source[node.map[0] - 1 : node.map[0]] if node.map else []
        if lines and not "".join(line_before).strip("> \t\r"):
            lines.append([])
        lines += _block(node, source)
    return lines


def _block(node: SyntaxTreeNode, source: list[str]) -> list[_Line]:
    match node.type:
        case "paragraph":
            return _split_lines(list(_inline(node, "")))
        case "heading":
            return [list(_inline(node, "bold blue"))]
        case "fence":
            return _fence(node)
        case "list_item":
            marker = f"{node.info}{node.markup} " if node.info else "• "
            first, *rest = _blocks(node, source) or [[]]
            return [[(marker, "blue"), *first], *([(" " * len(marker), ""), *line] for line in rest)]
        case "blockquote":
            return [[("> ", "dim"), *line] for line in _blocks(node, source) or [[]]]
        case "hr":
            return [[("─" * 20, "dim")]]
        case "table":
            return _table(node)
        case _:
            return _blocks(node, source)


def _inline(parent: SyntaxTreeNode, style: str) -> Iterator[Styled]:
    for node in parent.children:
        if node.type in ("softbreak", "hardbreak"):
            yield "\n", ""
        elif node.type == "code_inline":
            yield node.content, f"{style} cyan".strip()
        elif node.type == "text":
            yield from _with_targets_dimmed(node.content, style)
        elif node.type in _EMPHASIS_STYLES and not is_literal(node):
            yield from _inline(node, f"{style} {_EMPHASIS_STYLES[node.type]}".strip())
        else:
            yield node.markup, style
            yield from _inline(node, style)
            yield node.markup, style


def _with_targets_dimmed(text: str, style: str) -> Iterator[Styled]:
    """Dim where a link leads. That is often a long path, which breaks up the sentence."""
    for number, piece in enumerate(_LINK_TARGET.split(text)):
        yield piece, "dim" if number % 2 else style


def is_literal(emphasis: SyntaxTreeNode) -> bool:
    """Whether what looks like emphasis is more likely part of a name, a sum or a glob: `__init__`, `2*3*4`, `a/*/*`."""
    before = emphasis.previous_sibling.content[-1:] if emphasis.previous_sibling else ""
    return emphasis.markup.startswith("_") or bool(_PART_OF_A_NAME.match(before))


def _fence(node: SyntaxTreeNode) -> list[_Line]:
    language = node.info.strip()
    code = node.content.removesuffix("\n")
    spans = highlight_diff(code) if language == "diff" else highlight_code(code, language.lower())
    label: list[_Line] = [[(language, "dim italic")]] if language else []
    return [[("▏ ", "dim"), *line] for line in label + _split_lines(spans)]


def _table(table: SyntaxTreeNode) -> list[_Line]:
    rows = [
        [list(_inline(cell, "bold" if cell.type == "th" else "")) for cell in row.children]
        for section in table.children
        for row in section.children
    ]
    widths = [min(max(map(_width, column)), _MAX_COLUMN_WIDTH) for column in zip_longest(*rows, fillvalue=[])]
    lines = []
    for row in rows:
        line: _Line = []
        for cell, width in zip(row, widths, strict=False):
            line += [*cell, (" " * (width - _width(cell)), ""), (" │ ", "dim")]
        lines.append(line[:-2])
    lines.insert(1, [("─┼─".join("─" * width for width in widths), "dim")])
    return lines


def _width(line: _Line) -> int:
    return sum(display_width(text) for text, _ in line)


def _split_lines(spans: list[Styled]) -> list[_Line]:
    lines: list[_Line] = [[]]
    for text, style in spans:
        first, *rest = text.split("\n")
        lines[-1].append((first, style))
        lines += [[(piece, style)] for piece in rest]
    return lines
