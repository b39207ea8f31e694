"""Markdown's emphasis, told apart from the same characters in code, arithmetic, globs and names."""

import re

_TOKEN = re.compile(r"```.*?(?:```|\Z)|`[^`\n]+`|\\[*_$]|\*+|_+|\n\n", re.DOTALL)
_OPENING_UNDERSCORE = re.compile(r"_(?<!\w_)")
_BOLD_LETTERS = re.compile(r"\*\*[^\W\d_]{2,}\*\*")
_MAX_MARKS = 3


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
            token = token if token.startswith("```") else token[1:-1]
        elif len(token) <= _MAX_MARKS:
            runs = open_runs[token[0]]
            if runs and _may_close(match):
                token = _close(token, runs, pieces)
            elif _may_open(match):
                runs.append(len(pieces))
        pieces.append(token)
    return "".join(pieces) + text[position:]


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
    if before.isspace() or before in "/([":
        return False
    if run[0][0] == "_":
        return not after.isalnum() and after != "("
    if len(run[0]) == 1:
        return not _is_ascii_word(after)
    return not (before.isalnum() and after.isdigit())
