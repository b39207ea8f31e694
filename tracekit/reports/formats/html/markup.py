"""Markdown, code and diffs as trees, from which the page's script makes elements.

A node is a text, or a list of a tag, its style and its children. Tags and styles are never recorded text, and no node
can be a link or an image.
"""

import re
from itertools import groupby
from typing import Any

from markdown_it.tree import SyntaxTreeNode

from tracekit.reports.highlighting import highlight_code, highlight_diff
from tracekit.reports.markdown_text import is_literal, parse_markdown
from tracekit.transcripts.display.bodies import Body, Styled

Nodes = list[Any]

_PLAIN_TYPES = {"root", "paragraph", "inline", "text", "softbreak"}
_WORD = re.compile(r"[^\W_]+")


def mark_up(body: Body) -> Nodes | None:
    """Return the nodes of a body whose text is printable. Returns None if they would add nothing to its text."""
    if body.kind == "markdown":
        return _markdown(body.text)
    spans = highlight_diff(body.text) if body.kind == "diff" else highlight_code(body.text, body.language)
    return _styled_nodes(spans) if any(style for _, style in spans) else None


def _styled_nodes(spans: list[Styled]) -> Nodes:
    """Make one node of each stretch of spans that have the same style."""
    nodes: Nodes = []
    for style, alike in groupby(spans, lambda span: span[1]):
        text = "".join(text for text, _ in alike)
        if text:
            nodes.append(["span", style, text] if style else text)
    return nodes


def _markdown(text: str) -> Nodes | None:
    """Render a text by the terminal's rules. It is left as written if a word would be lost, as from a ragged table."""
    try:
        tree = parse_markdown(text)
        if tree is None or all(node.type in _PLAIN_TYPES for node in tree.walk()):
            return None
        return _children(tree) if _words(tree) == _WORD.findall(text) else None
    except RecursionError:  # emphasis can nest without limit
        return None


def _words(tree: SyntaxTreeNode) -> list[str]:
    """List the words that parsing kept. A node's `info` is an item's number, or a fence's language."""
    texts = [f"{node.info} {'' if node.children else node.content}" for node in tree.walk(include_self=False)]
    return _WORD.findall(" ".join(texts))


def _children(parent: SyntaxTreeNode) -> Nodes:
    return [node for child in parent.children for node in _nodes(child)]


def _nodes(node: SyntaxTreeNode) -> Nodes:
    match node.type:
        case "text":
            return [node.content]
        case "softbreak" | "hardbreak":
            return ["\n"]
        case "inline":
            return _children(node)
        case "paragraph" if node.hidden:  # it is an item of a tight list
            return _children(node)
        case "em" | "strong" if is_literal(node):
            return [node.markup, *_children(node), node.markup]
        case "code_inline":
            return [["code", "", node.content]]
        case "fence":
            language = node.info.strip().lower()
            code = Body("diff" if language == "diff" else "code", node.content.removesuffix("\n"), language=language)
            return [["pre", code.kind, *(mark_up(code) or [code.text])]]
        case "list_item" if node.info:
            return [["li", int(node.info), *_children(node)]]  # its number, in place of a style
        case "heading":
            return [["h4", "", *_children(node)]]  # below the page's own headings
        case _:
            return [[node.tag, "", *_children(node)]]
