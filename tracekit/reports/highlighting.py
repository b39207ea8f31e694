"""Colours for code and diffs, as styled spans that `show` and the browser both draw."""

from functools import lru_cache

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Keyword, Name, Number, String
from pygments.util import ClassNotFound

from tracekit.transcripts.display.bodies import Styled
from tracekit.transcripts.display.diffs import diff_lines

# Some lexers are slow, so only this much of a text is coloured.
_MAX_HIGHLIGHTED = 10_000
# Red and green are left to diffs and verdicts.
_TOKEN_STYLES = (
    (Comment, "dim"),
    (Keyword, "magenta"),
    (String, "cyan"),
    (Number, "yellow"),
    (Name.Function, "blue"),
    (Name.Class, "blue"),
    (Name.Tag, "blue"),
    (Name.Builtin, "blue"),
)
_DIFF_STYLES = {"file": "bold", "hunk": "cyan", "added": "green", "removed": "red", "context": "dim"}
# The extensions that Pygments doesn't know as names.
_LANGUAGES = {"yml": "yaml", "h": "c", "hpp": "cpp", "cc": "cpp", "mjs": "js", "cjs": "js", "kt": "kotlin"}


def highlight_code(code: str, language: str) -> list[Styled]:
    """Colour code. The spans add up to exactly its text."""
    lexer = _lexer(language)
    if lexer is None:
        return [(code, "")]
    spans = []
    start = code[:_MAX_HIGHLIGHTED]
    for _, token, text in lexer.get_tokens_unprocessed(start):
        style = next((style for family, style in _TOKEN_STYLES if token in family), "")
        spans.append((text, style))
    if "".join(text for text, _ in spans) != start:  # a few lexers drop or rewrite text
        return [(code, "")]
    return [*spans, (code[_MAX_HIGHLIGHTED:], "")]


def highlight_diff(diff: str) -> list[Styled]:
    spans = []
    for kind, line in diff_lines(diff):
        spans += [(line, _DIFF_STYLES[kind]), ("\n", "")]
    return spans[:-1]


@lru_cache(maxsize=100)
def _lexer(language: str) -> Lexer | None:
    try:
        return get_lexer_by_name(_LANGUAGES.get(language, language))
    except ClassNotFound:
        return None
