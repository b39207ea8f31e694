"""The slips in which YAML reads something other than what was typed."""

import re
from collections.abc import Iterator
from typing import Any

from tracekit.checks.slips.corrections import (
    Correction,
    EvidentSlip,
    SlipIfSeen,
    Spot,
    Suspect,
    Texts,
    new_entry,
    new_value,
    shown,
)
from tracekit.checks.values import plain_scalar, written
from tracekit.core.lazy_regex import lazy_regex

# What double quotes make of a backslash and a letter. Nobody looks for these characters.
_UNWANTED_ESCAPES = {"\b": r"\b", "\a": r"\a", "\f": r"\f", "\v": r"\v", "\x1b": r"\e"}
_ESCAPES_IN_A_PATH = {**_UNWANTED_ESCAPES, "\n": r"\n", "\t": r"\t", "\r": r"\r"}
_WINDOWS_PATH = lazy_regex(r"[A-Za-z]:[\b\a\f\v\x1b\n\t\r]\w")
_KEY_WITH_VALUE = lazy_regex(r"([\w$.-]+) ?[:=] ?(.+)")
_FIRST_GROUP = lazy_regex(r"[^\d,]{0,4}[1-9]\d{0,2}(?:,\d{3})*")
_MAY_BE_A_LIST = lazy_regex(r"\d{3}(?:,[1-9]\d\d)+")  # such as the statuses [200,204]
_LATER_GROUP = lazy_regex(r"\d{3}(?:\.\d+)?(?:\D.*)?")


def with_backslashes(spot: Spot) -> str | None:
    """Return a text as it was typed, if double quotes turned its backslashes into control characters."""
    text = spot.value
    if spot.spelling.style != '"' or text.isprintable() or "\x1b[" in text:
        return None
    escapes = _ESCAPES_IN_A_PATH if _WINDOWS_PATH.match(text) else _UNWANTED_ESCAPES
    typed: str = text.translate(str.maketrans(escapes))
    return typed if typed != text else None


def text_traps(spot: Spot) -> Iterator[Correction]:
    """Find a backslash in double quotes, a block's last newline, and text that was taken for a comment."""
    typed = with_backslashes(spot)
    if typed:
        yield new_value(spot, typed, "in double quotes, a backslash and a letter make a control character")
    if spot.spelling.is_block and spot.value.endswith("\n") and spot.value.strip():
        yield new_value(spot, spot.value.rstrip("\n"), "a block ends with a newline, which has to match too")
    yield from comment_trap(spot)


def comment_trap(spot: Spot) -> Iterator[Correction]:
    comment = spot.spelling.comment
    if comment:
        text = comment if spot.value is None else f"{written(spot.value)} {comment}"
        yield new_value(spot, text, f"YAML takes {shown(comment)} for a comment")


def mapping_traps(spot: Spot) -> Iterator[Correction]:
    """Find the entries of `{a:b}` and `{a: 1,200}` that YAML reads as keys with no value."""
    keys = list(spot.value)
    for position, key in enumerate(keys):
        if spot.value[key] is not None:
            continue
        joined = _KEY_WITH_VALUE.fullmatch(key)
        if joined:
            problem = f"without a colon and a space, {shown(key)} is one key with no value"
            yield new_entry(spot, [key], joined[1], _typed_value(joined[2]), problem)
        elif position and _LATER_GROUP.fullmatch(key):
            previous = keys[position - 1]
            start = written(spot.value[previous])
            if _FIRST_GROUP.fullmatch(start.rpartition(" ")[2]):
                problem = f"the comma in `{start},{key}` ends the value"
                yield new_entry(spot, [previous, key], previous, _number_or_text(f"{start},{key}"), problem)


def split_numbers(spot: Spot, texts: Texts) -> Iterator[Suspect]:
    """Find the numbers in a list, such as `[1,200]`, that were split at a thousands comma."""
    items: list[Any] = []
    joined_positions = set()
    for item in spot.items():
        if not item.spelling.touches_comma:
            items.append(item.value)
        elif _FIRST_GROUP.fullmatch(written(items[-1]).rpartition(" ")[2]) and _LATER_GROUP.fullmatch(
            written(item.value)
        ):
            items[-1] = f"{written(items[-1])},{written(item.value)}"
            joined_positions.add(len(items) - 1)
        elif written(items[-1]).isdigit() and written(item.value).isdigit():
            return  # its author puts no space after any comma
        else:
            items.append(item.value)
    if not joined_positions:
        return

    number = items[min(joined_positions)]
    for position in joined_positions:
        items[position] = _number_or_text(items[position])
    correction = new_value(spot, items, f"the comma in {shown(number)} splits it into items of the list")
    if _MAY_BE_A_LIST.fullmatch(number):
        digits = number.replace(",", "")
        yield SlipIfSeen(correction, lambda run: any(digits in text.replace(",", "") for text in texts(run)))
    else:
        yield EvidentSlip(correction)


def _number_or_text(grouped: str) -> Any:
    digits = grouped.replace(",", "")
    return plain_scalar(digits) if re.fullmatch(r"-?\d+(?:\.\d+)?", digits) else grouped


def _typed_value(text: str) -> Any:
    is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return text[1:-1] if is_quoted else plain_scalar(text)
