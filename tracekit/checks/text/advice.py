"""The wording for a pattern that matches under only one of its two readings."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from itertools import combinations

from tracekit.checks.text.variations import Variation, plain_source, widened
from tracekit.checks.yaml_writer import single_quoted
from tracekit.core.text import clip

_WORDS_LOCATED = 5
_BETWEEN_WORDS = r"(?:\\u[0-9a-f]{4}|\\[nrt]|[a-z][\u0300-\u036f]|[^A-Za-z0-9]){0,8}?"
_CONTEXT_CHARS = 20
_SHOWN_CHARS = 120


def explain(
    source: str, text: str, found: str | None, variations: list[Variation], settles: Callable[[str], bool]
) -> str:
    """Say what a pattern found only in the plain text, and how to make it find that.

    `found` is None if it matched only the text as written. `settles` says whether another pattern would leave no doubt.
    """
    present = [variation for variation in variations if variation.remove(text) != text]
    edit = settling_edit(source, text, variations, settles)
    names = " and ".join(variation.name for variation in (edit[1] if edit else present)) or "typography"
    verb = "doesn't match" if found is None else "matches"
    problem = f'/{source}/ {verb} "{_visible(_excerpt(text, found or source))}" if you ignore {names}'
    if edit is None:
        return f"{problem}\nto ignore that, use a mention or allow for it in the pattern"
    return f"{problem}\nto ignore that, write the pattern as {single_quoted(edit[0])}"


def settling_edit(
    source: str, text: str, variations: list[Variation], settles: Callable[[str], bool]
) -> tuple[str, list[Variation]] | None:
    """Return the least wider pattern that leaves no doubt about a text, with what it allows for."""
    present = [variation for variation in variations if variation.remove(text) != text]
    return next((edit for edit in _edits(source, present) if settles(edit[0])), None)


def _edits(source: str, variations: list[Variation]) -> Iterator[tuple[str, list[Variation]]]:
    """Yield wider patterns, each with what it allows for, the smallest changes first."""
    plain = plain_source(source)
    for size in range(1, len(variations) + 1):
        for chosen in combinations(variations, size):
            yield widened(plain, list(chosen)), list(chosen)
    yield plain, []


def _excerpt(text: str, found: str) -> str:
    """Return the part of a text that has the words that were found in its plain form, or else its start."""
    words = re.findall("[A-Za-z0-9]+", found)[:_WORDS_LOCATED]
    match = re.search(_BETWEEN_WORDS.join(words), text)
    if not words or not match:
        return text[: _SHOWN_CHARS + 1]
    return text[max(match.start() - _CONTEXT_CHARS, 0) : match.end() + _CONTEXT_CHARS]


def _visible(text: str) -> str:
    """Spell out the characters that can't be told from others by eye."""
    shown = [
        ascii(character)[1:-1] if not character.isprintable() or unicodedata.combining(character) else character
        for character in text
    ]
    return clip("".join(shown), _SHOWN_CHARS)
