"""The slips in a list of mentions: no brackets, a split number, or a pattern or a glob in place of plain text."""

import re
from collections.abc import Iterator
from itertools import chain

from tracekit.checks.references import is_reference
from tracekit.checks.slips import yaml_traps
from tracekit.checks.slips.corrections import Correction, EvidentSlip, Spot, Suspect, Texts, new_value, shown
from tracekit.checks.slips.pattern_slips import (
    FEW_WORDS,
    glob_as_pattern,
    looks_like_a_pattern,
    pattern_suspects,
    without_delimiters,
)
from tracekit.core.lazy_regex import lazy_regex
from tracekit.core.transcript import Transcript

# A comma between digits groups them, and one before a year is part of a date.
_SEPARATOR = lazy_regex(r"(?<!\d),\s*|(?<=\d{4}),\s*|,(?!\d{3}|\d\d?\b| \d{4}\b)\s*|; |[，、；]| \| ")
_IN_CURLY_QUOTES = lazy_regex(r"“([^“”]+)”|‘([^‘]+)’")
_BETWEEN_STARS = lazy_regex(r"\*(\w[^*]*)\*")
_LOWER_CASE_WORD = lazy_regex(r"[a-z\d][\w'’-]*")
_QUOTED_LIST = lazy_regex(r"\[([^\[\]]+,[^\[\]]+)\]")
# A star that is beside a word, and is neither Markdown's emphasis nor arithmetic.
_GLOB = lazy_regex(r"[^*]*[^\W\d][-_ ]?\*|[^*]*[^\W\d]{2}\*[^\W\d]{2}[^*]*")


def mention_suspects(spot: Spot, texts: Texts) -> Iterator[Suspect]:
    """List the suspects in a mention, or in a list of them."""
    if isinstance(spot.value, list):
        yield from yaml_traps.split_numbers(spot, texts)
    for item in spot.items():
        if isinstance(item.value, dict):
            yield from _operator_suspects(item, texts)
        elif isinstance(item.value, str):
            for correction in chain(_list_corrections(item, spot), _text_corrections(item)):
                yield EvidentSlip(_unless_mentioned(correction, item.value, texts))


def pattern_meant_by(spot: Spot) -> tuple[str, str] | None:
    """Return the pattern that a mention likely stands for, and the problem. Returns None if it is plain text."""
    text = yaml_traps.with_backslashes(spot) or spot.value
    inside = without_delimiters(text)
    if inside and not text.endswith("/"):
        text = inside
    elif _GLOB.fullmatch(text) and not looks_like_a_pattern(text) and not text.endswith(" *"):
        return glob_as_pattern(text), f"{shown(text)} is looked for as plain text, and not as a glob"
    elif not looks_like_a_pattern(text) or re.match(r"[A-Za-z]:\\|<\|", text):
        return None
    return text, f"{shown(text)} is looked for as plain text, and not as a pattern"


def _operator_suspects(spot: Spot, texts: Texts) -> Iterator[Suspect]:
    if is_reference(spot.value):
        return
    for operator in spot.value:
        if operator == "$matches":
            yield from pattern_suspects(spot.child(operator), texts)
        else:
            yield from mention_suspects(spot.child(operator), texts)


def _list_corrections(item: Spot, mentions: Spot) -> Iterator[Correction]:
    """Find a mention that holds several. `mentions` is the list that it is in, or else the mention itself."""
    if pattern_meant_by(item):
        return
    text = item.value.strip()
    if item is mentions:
        parts = _items_of(item)
        if len(parts) > 1:
            yield new_value(item, parts, f"without brackets, {shown(text)} is one text and not a list")
    elif len(mentions.value) == 1 and not item.spelling.style and "、" in text:
        yield new_value(mentions, re.split("、 ?", text), "only `,` separates the items of a list")


def _text_corrections(spot: Spot) -> Iterator[Correction]:
    meant = pattern_meant_by(spot)
    if meant:
        pattern, problem = meant
        yield new_value(spot, {"$matches": pattern.rstrip("\n")}, problem)
        return
    quoted = None if spot.spelling.style else _IN_CURLY_QUOTES.fullmatch(spot.value)
    if quoted:
        yield new_value(spot, quoted[1] or quoted[2], "curly quotes are not YAML's, so they have to be in the text too")
    starred = _BETWEEN_STARS.fullmatch(spot.value)
    if starred:
        problem = f"{shown(spot.value)} is looked for with its stars, and not as a glob"
        yield new_value(spot, starred[1], problem)._replace(is_tentative=True)
    yield from yaml_traps.text_traps(spot)


def _items_of(spot: Spot) -> list[str]:
    """Split a text that may have been meant as a list. Quotes around a phrase show that it wasn't."""
    text = spot.value.strip()
    if spot.spelling.style == "|" and "\n" in text:
        lines = text.splitlines()
        is_a_list = all(line.startswith("- ") or FEW_WORDS.fullmatch(line) for line in lines)
        return [line.removeprefix("- ") for line in lines] if is_a_list else []
    in_brackets = _QUOTED_LIST.fullmatch(text)
    items = [item.strip() for item in _SEPARATOR.split(in_brackets[1] if in_brackets else text) if item.strip()]
    if spot.spelling.style and not all(map(_LOWER_CASE_WORD.fullmatch, items)):
        return []
    return items


def _unless_mentioned(correction: Correction, text: str, texts: Texts) -> Correction:
    """Let a run that has the text as it is written refute a correction that would find more."""
    if isinstance(correction.value, str) and text in correction.value:
        return correction
    folded = text.casefold()

    def has_the_text(run: Transcript) -> bool:
        return any(folded in candidate.casefold() for candidate in texts(run))

    return correction._replace(is_refuted_by=has_the_text)
