"""Markdown, code and diffs as trees, from which the page's script makes elements.

A node is a text, or a list of a tag, its style and its children. Tags and styles are never recorded text, and no node
can be a link or an image.
"""

from itertools import groupby
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from tracekit.reports.highlighting import highlight_code, highlight_diff
from tracekit.transcripts.display.bodies import Body, Styled

Nodes = list[Any]

_MAX_DEPTH = 16  # the parser drops what is nested much deeper, so such a text is shown as it is
_PLAIN_TOKENS = {"paragraph_open", "paragraph_close", "text", "softbreak"}
# Links, images, HTML and entities stay as they were written.
_PARSER = (
    MarkdownIt("commonmark", {"html": False})
    .enable(["table", "strikethrough"])
    .disable(["link", "image", "autolink", "reference", "entity"])
)


def mark_up(body: Body) -> Nodes | None:
    """Return the nodes of a body whose text is printable. Returns None if they would add nothing to its text."""
    if body.kind == "markdown":
        return _markdown(body.text)
    spans = highlight_diff(body.text) if body.kind == "diff" else highlight_code(body.text, body.language)
    return styled_nodes(spans) if any(style for _, style in spans) else None


def styled_nodes(spans: list[Styled]) -> Nodes:
    """Make one node of each stretch of spans that have the same style."""
    nodes: Nodes = []
    for style, alike in groupby(spans, lambda span: span[1]):
        text = "".join(text for text, _ in alike)
        if text:
            nodes.append(["span", style, text] if style else text)
    return nodes


def _markdown(text: str) -> Nodes | None:
    tokens: list[Token] = []
    for token in _PARSER.parse(text):
        tokens += token.children or [token]
    if all(token.type in _PLAIN_TOKENS for token in tokens):
        return None

    root: Nodes = []
    open_nodes = [root]
    for token in tokens:
        if token.hidden:  # the paragraph around an item of a tight list
            continue
        if token.nesting == -1:
            open_nodes.pop()
        elif token.nesting == 1:
            node = _branch(token)
            open_nodes[-1].append(node)
            open_nodes.append(node)
            if len(open_nodes) > _MAX_DEPTH:
                return None
        else:
            open_nodes[-1].append(_leaf(token))
    return root


def _branch(token: Token) -> Nodes:
    if token.type == "ordered_list_open":
        return ["ol", token.attrGet("start")]  # its first number, in place of a style
    if token.type == "heading_open":
        return ["h4", ""]  # below the page's own headings
    return [token.tag, ""]


def _leaf(token: Token) -> str | Nodes:
    if token.type in ("fence", "code_block"):
        language = token.info.strip().partition(" ")[0].lower()
        code = Body("diff" if language == "diff" else "code", token.content.removesuffix("\n"), language=language)
        return ["pre", code.kind, *(mark_up(code) or [code.text])]
    if token.type == "code_inline":
        return ["code", "", token.content]
    if token.type == "hr":
        return ["hr", ""]
    if token.type in ("softbreak", "hardbreak"):
        return "\n"
    return token.content
