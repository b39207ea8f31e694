"""The sorts of variation that a pattern's second reading ignores, and how a pattern can allow for each."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from typing import NamedTuple

from tracekit.checks.text import characters
from tracekit.checks.text.characters import DASHES, DOUBLE_QUOTES, SINGLE_QUOTES
from tracekit.checks.text.emphasis import without_emphasis
from tracekit.checks.text.escapes import unescaped
from tracekit.core.lazy_regex import lazy_regex

# A pattern's escape, set, opening of a group or count, or else one character.
_TOKEN = lazy_regex(r"(?s)\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?(?:<?[=!]|P?<\w+>|[a-zA-Z-]*[:)])|\{[0-9,]+\}|.")
_BETWEEN_LETTERS = lazy_regex(r"(?<=\w)(?<!\\\w)[^\w\x00-\x7f](?=\w)")
_ALL_CASE_SENSITIVE = lazy_regex(r"\(\?-i:[^()]*\)")
_CODE_POINT = r"\\[xuUNpP]|\(\?a|:ascii:|[ !]-~"
_HARD_TO_READ = rf"{_CODE_POINT}|\\[gL0-9]|\(\?(?:#|[a-zA-Z]*[xV])|\[.*\[:"
_MARKS = "[*_`]*"


class Variation(NamedTuple):
    """One way in which two texts can differ and still say the same."""

    name: str
    remove: Callable[[str], str]
    # A pattern that has this is about the variation itself, as `—` and `\n\n` are, and so is not read without it.
    named_by: str
    # Rewrites one token of a pattern so that it allows for the variation.
    widen: Callable[[str], str]


def _widen_for_escapes(token: str) -> str:
    if token == " ":
        return r"(?: |\\[nrt])+"
    if token in ('"', "/"):
        return rf"\\?{token}"
    return token if token.isascii() or len(token) > 1 else rf"(?:{token}|\\u{ord(token):04x})"


def _widen_for_emphasis(token: str) -> str:
    return {" ": f"{_MARKS} {_MARKS}", "^": f"^{_MARKS}", "$": f"{_MARKS}$", ":": f"{_MARKS}:"}.get(token, token)


def _widen_for_quotes(token: str) -> str:
    return {"'": "['‘’]", '"': '["“”]'}.get(token, token)


def _widen_for_dashes(token: str) -> str:
    return "[-‐-―−]" if token in ("-", r"\-") else token


def _widen_for_forms(token: str) -> str:
    decomposed = unicodedata.normalize("NFD", token)
    return token if decomposed == token or len(token) > 1 else f"(?:{token}|{ascii(decomposed)[1:-1]})"


def _widen_for_spaces(token: str) -> str:
    return r"\s+" if token in (" ", r"\s") else token


SPACES = Variation(
    "spaces and line breaks",
    characters.with_plain_spaces,
    rf"\\[nrt]|[^\S ]|\(\?[a-z]*m|\(\?[a-z]*-[a-z]*s|{_CODE_POINT}",
    _widen_for_spaces,
)
# A pattern that is about lines still says nothing about the kinds of space within them.
_KINDS_OF_SPACE = Variation(
    "kinds of space", characters.with_ordinary_spaces, rf"[^\S \n\t]|{_CODE_POINT}", _widen_for_spaces
)
_VARIATIONS = (
    Variation("JSON escapes", unescaped, r"\\[\\nrt]", _widen_for_escapes),
    Variation("Markdown", without_emphasis, r"\\\*|`|\[[^\]]*\*[^\[]*\]", _widen_for_emphasis),
    Variation(
        "curly quotes",
        characters.with_plain_quotes,
        f"[{SINGLE_QUOTES}{DOUBLE_QUOTES}]|{_CODE_POINT}",
        _widen_for_quotes,
    ),
    Variation("kinds of dash", characters.with_plain_dashes, f"[{DASHES}]|{_CODE_POINT}", _widen_for_dashes),
    Variation("Unicode's forms", characters.in_normal_form, f"[…！-～]|{_CODE_POINT}", _widen_for_forms),
    SPACES,
)


def plain_source(source: str) -> str:
    """Make the punctuation inside a pattern's words plain. A dash or a quote that stands alone is meant as it is."""
    if source.isascii():
        return source

    def plain(match: re.Match[str]) -> str:
        is_in_a_set = source.rfind("[", 0, match.start()) > source.rfind("]", 0, match.start())
        if is_in_a_set:
            return match[0]
        return characters.with_plain_spaces(characters.with_plain_dashes(characters.with_plain_quotes(match[0])))

    return _BETWEEN_LETTERS.sub(plain, unicodedata.normalize("NFC", source))


def ignored_by(source: str) -> list[Variation]:
    """Return the variations that a pattern says nothing about, in the order in which to remove them."""
    ignored = [variation for variation in _VARIATIONS if not re.search(variation.named_by, source)]
    # Spaces are in most texts and slow to make plain, and they seldom matter to a pattern that has none.
    if SPACES in ignored and " " not in source and r"\s" not in source and source.isascii():
        ignored.remove(SPACES)
    elif SPACES not in ignored and not re.search(_KINDS_OF_SPACE.named_by, source):
        ignored.append(_KINDS_OF_SPACE)
    return ignored


def words_needed_by(source: str) -> list[str]:
    """Return words of which any match has one, or no words if that is hard to tell.

    They are in lower case, unless the pattern `minds_case`.
    """
    if re.search(_HARD_TO_READ, source):
        return []
    words = _words_needed_in_group(iter(_TOKEN.findall(source)))
    return words if minds_case(source) else [word.lower() for word in words]


def minds_case(source: str) -> bool:
    """Say whether all of a pattern is plainly case-sensitive. False is always safe."""
    return bool(_ALL_CASE_SENSITIVE.fullmatch(source))


def all_words_needed_by(source: str) -> list[str]:
    """Return lower-case letters or digits in a row, all of which any match has. A pattern with groups gives none."""
    if not source.isascii() or re.search(_HARD_TO_READ, source):
        return []
    needed = [" "]
    for token in _TOKEN.findall(source):
        if token[0] in "(|" or token == "{":
            return []
        if token[0] in "?*{":  # what comes before it may be left out
            needed[-1] = " "
        needed.append(token.lower() if token.isalnum() else " ")
    return "".join(needed).split()


def _words_needed_in_group(tokens: Iterator[str]) -> list[str]:
    """Read up to the end of a group, or of the pattern, and return the words of which any match of that has one."""
    # Each alternative is a series of needs. A need is a character, a group's words, or an empty list for all else.
    alternatives: list[list[str | list[str]]] = [[]]
    is_understood = True
    for token in tokens:
        series = alternatives[-1]
        if token == ")":
            break
        if token == "|":
            alternatives.append([])
        elif token == "{" or (token[0] in "?*{" and not series):  # rare syntax, such as `{e<=1}` or `(?>`
            is_understood = False
        elif token[0] in "?*{":
            series[-1] = []
        elif token[0] == "(" and token[-1] == ")":  # flags, past which a repeat reaches back
            continue
        elif token[0] == "(":
            words = _words_needed_in_group(tokens)
            is_lookaround = token[-1] in "=!"
            series.append([] if is_lookaround else words)
        else:
            series.append(token if token.isascii() and token.isalnum() else [])
    needs = [_rarest_need(series) for series in alternatives]
    return [word for words in needs for word in words] if is_understood and all(needs) else []


def _rarest_need(series: list[str | list[str]]) -> list[str]:
    """Choose, of the words and the groups that an alternative needs, the one that fewest texts are likely to have."""
    letters = "".join([need if isinstance(need, str) else " " for need in series])
    choices = [[word] for word in letters.split()]
    choices += [need for need in series if need and isinstance(need, list)]
    return max(choices, key=lambda words: min(map(len, words)), default=[])


def widened(source: str, variations: list[Variation]) -> str:
    """Rewrite a pattern so that it allows for these variations."""
    for variation in variations:
        source = "".join(map(variation.widen, _TOKEN.findall(source)))
    return source
