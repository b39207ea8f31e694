"""Markdown's emphasis, told apart from the same characters in code, arithmetic, globs and names."""

import re

from tracekit.core.lazy_regex import lazy_regex

_TOKEN = lazy_regex(r"```.*?(?:```|\Z)|``[^`\n]+``|`[^`\n]+`|\\[*_$%#&]|\*+|_+|\n\n", re.DOTALL)
# What is in such a fence is no code, and its strings or lines may have emphasis.
_FENCE_OF_TEXT = lazy_regex(r"(```(?:json|markdown|md|text)\s)(.*?)(```|)", re.DOTALL)
_BOLD_PATH = lazy_regex(r"\*\*/[\w.][^*\s]*(?: [^*\s]+){0,8}(?<!/)\*\*")
_OPENING_UNDERSCORE = lazy_regex(r"_(?<!\w_)")
_BOLD_LETTERS = lazy_regex(r"\*\*[^\W\d_]{2,}\*\*")
_MAX_MARKS = 3
# It would close any emphasis or fence, and so reads differently after an open one.
_CLOSING_MARKS = "\na* b_ ```*c*"


def may_have_emphasis(text: str) -> bool:
    """Say whether a text has a mark that could open emphasis, or a backslash."""
    return "*" in text or "`" in text or "\\" in text or ("_" in text and bool(_OPENING_UNDERSCORE.search(text)))


def without_emphasis(text: str) -> str:
    """Remove the marks around bold, italic and inline code. What is inside code stays as it is."""
    if not may_have_emphasis(text):
        return text
    pieces: list[str] = []
    # For each mark, the places in `pieces` of the runs that are still open.
    open_runs: dict[str, list[int]] = {"*": [], "_": []}
    position = 0
    for match in _TOKEN.finditer(text):
        token = match[0]
        pieces.append(text[position : match.start()])
        position = match.end()
        if token == "\n\n":
            open_runs = {"*": [], "_": []}
        elif token[0] == "\\":
            token = token[1]
        elif token[0] == "`":
            token = _in_fence(token) if token.startswith("```") else token.strip("`")
        elif len(token) <= _MAX_MARKS:
            runs = open_runs[token[0]]
            if runs and _may_close(match):
                token = _close(token, runs, pieces)
            elif _may_open(match):
                runs.append(len(pieces))
        pieces.append(token)
    return "".join(pieces) + text[position:]


def leaves_marks_open(text: str) -> bool:
    """Say whether a text ends inside emphasis or a fence, which a later line could close."""
    return without_emphasis(text + _CLOSING_MARKS) != without_emphasis(text) + _CLOSING_MARKS


def _in_fence(block: str) -> str:
    fence = _FENCE_OF_TEXT.fullmatch(block)
    return fence[1] + without_emphasis(fence[2]) + fence[3] if fence else block


def _close(marks: str, runs: list[int], pieces: list[str]) -> str:
    """Cancel closing marks against the latest open ones, and return those that are left over."""
    while marks and runs:
        opening = pieces[runs[-1]]
        pieces[runs[-1]] = opening[len(marks) :]
        marks = marks[len(opening) :]
        if not pieces[runs[-1]]:
            runs.pop()
    return marks


def _neighbours(run: re.Match[str]) -> tuple[str, str]:
    """Return the characters on each side of a run of marks. The text's edges count as spaces."""
    start, end = run.span()
    return run.string[start - 1 : start] or " ", run.string[end : end + 1] or " "


def _is_ascii_word(character: str) -> bool:
    return character.isascii() and character.isalnum()


def _may_open(run: re.Match[str]) -> bool:
    before, after = _neighbours(run)
    if after == "/" and before.isspace():  # `**/help**` is bold, but `**/tests/**` is a glob
        return bool(_BOLD_PATH.match(run.string, run.start()))
    if after.isspace() or after in "/,)" or before in ")]":
        return False
    if run[0][0] == "_":
        return not before.isalnum() and before not in "./"
    if len(run[0]) == 1 and (after == "." or before in "./"):  # a glob or a pattern
        return False
    # `2*3` and `x**2` are arithmetic, but `un**believ**able` is not.
    return not _is_ascii_word(before) or bool(_BOLD_LETTERS.match(run.string, run.start()))


def _may_close(run: re.Match[str]) -> bool:
    before, after = _neighbours(run)
    # A path in bold may end with a slash, and a glob such as `src/**` has nothing open before it.
    if before.isspace() or before in "([" or (before == "/" and (run[0] != "**" or after == "/")):
        return False
    if run[0][0] == "_":
        return not after.isalnum() and after != "("
    if len(run[0]) == 1:
        return not _is_ascii_word(after)
    return not (before.isalnum() and after.isdigit())
