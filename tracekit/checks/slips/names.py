"""Near misses of a name, and placeholders for one.

The test for a near miss is strict, since `set_order` and `get_order` are two tools and no slip.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

from tracekit.core.lazy_regex import lazy_regex

_WORD_BREAK = lazy_regex(r"[\W_]+|(?<=[a-z0-9])(?=[A-Z])")
# What clients put before a tool's own name: `mcp__shop__`, `shop.`, `shop:`, `shop/` or, before snake case, `shop-`.
_NAMESPACE = lazy_regex(r".+(?:(?:__|[.:/])(?=.)|-(?=[^\W_]+_[^\W_]))")
# A name as the common template languages mark it. Whichever group matches has the name.
_PLACEHOLDER = lazy_regex(
    r"""
    (?<!\\) \$case [:.\ ] \ ? (\w+ (?:[\w\ -]{0,80} \w)?)
    | \$? \{{1,3} [\ .$]{0,3} (?:\$?case:\ ?|case\.|row\.)? ([^\W\d] [\w\ -]{0,80}?) (?:[!:][^\s{}]{1,9})? \ ? \}{1,3}
    | (?<!\\) \$ ([^\W\d] \w*)
    | (?<!\\) [$%] \( ([^\W\d] [\w\ -]{0,80}) \) [sdr]?
    | % ([^\W\d] \w*) %
    # but not the name of a pattern's group
    | (?<!\?P) (?<!\?) (?<!\\g) <{1,2} (?:%=)? \ ? ([^\W\d] [\w\ -]{0,80}?) \ ? %? >{1,2}
    | \[\[ \ ? ([^\W\d] [\w\ -]{0,80}?) \ ? \]\]
    """,
    re.VERBOSE,
)
# In a shorter word, one letter for another usually makes another word: `edit` and `exit`.
_MIN_LETTERS_TO_REPLACE_ONE = 5
_MIN_LETTERS_TO_DROP_ONE = 3
_MIN_NAME_LENGTH = 4
_MIN_LENGTH_FOR_TWO_TYPOS = 14


def words_of(name: str) -> list[str]:
    """Split a name in any style into lower-case words."""
    return [word.casefold() for word in _WORD_BREAK.split(name) if word]


def split_namespace(tool: str) -> tuple[str, str]:
    """Split a tool's name into its prefix, which may be empty, and its own name."""
    match = _NAMESPACE.match(tool)
    prefix = match[0] if match else ""
    return prefix, tool.removeprefix(prefix)


def placeholders_in(text: str) -> dict[str, str]:
    """Return each placeholder in a text, such as `${id}` or `<id>`, with the name in it."""
    # This spares most gradings the compiling of the pattern.
    if not any(mark in text for mark in ("{", "$", "<", "%", "[[")):
        return {}
    return {match[0]: _name_in(match) for match in _PLACEHOLDER.finditer(text)}


def with_double_braces(text: str) -> str:
    """Respell each placeholder in a text as a grader with `cases` has it."""
    return _PLACEHOLDER.sub(lambda match: "{{" + _name_in(match) + "}}", text)


def with_wildcards(text: str) -> str:
    return _PLACEHOLDER.sub("*", text)


def _name_in(placeholder: re.Match[str]) -> str:
    return next(filter(None, placeholder.groups()))


def closest(name: str, candidates: Iterable[str]) -> str | None:
    """Return the candidate that a name is a near miss of, or None. One that differs only in style comes first."""
    near = [candidate for candidate in candidates if is_near_miss(name, candidate)]
    letters = "".join(words_of(name))
    return min(near, key=lambda candidate: ("".join(words_of(candidate)) != letters, candidate), default=None)


@lru_cache(maxsize=4096)
def is_near_miss(name: str, other: str) -> bool:
    """Say whether two names differ only by case, separators, the order of two words, or one mistyped letter."""
    words = words_of(name)
    other_words = words_of(other)
    if name == other or not words or not other_words:
        return False
    if re.findall(r"\d+", name) != re.findall(r"\d+", other):
        return False
    if "".join(words) == "".join(other_words):
        return True
    if len(words) != len(other_words) or max(len(name), len(other)) < _MIN_NAME_LENGTH:
        return False
    if len(words) == 2 and words == other_words[::-1]:
        return True
    differing = [pair for pair in zip(words, other_words, strict=True) if pair[0] != pair[1]]
    if len(differing) == 2 and min(len(name), len(other)) >= _MIN_LENGTH_FOR_TWO_TYPOS:
        return all(_is_typo(*pair) for pair in differing)
    return len(differing) == 1 and _is_typo(*differing[0])


def is_near_tool(name: str, other: str) -> bool:
    """Say whether two tools' names are a near miss, or would be the same if one had no prefix."""
    prefix, own = split_namespace(name)
    other_prefix, other_own = split_namespace(other)
    if is_near_miss(name, other):
        return True
    if bool(prefix) != bool(other_prefix) and (own == other_own or is_near_miss(own, other_own)):
        return True
    if _lacks_one_word(words_of(name), words_of(other)):
        return True
    shorter, longer = sorted([words_of(name), words_of(other)], key=len)
    if len(longer) == len(shorter) or longer[-len(shorter) :] != shorter:
        return False
    # `shop__refund` lacks only the `mcp__`, and some clients write the prefix as `mcp_shop_`.
    return longer[0] == "mcp" and (not (prefix or other_prefix) or longer[1:] == shorter)


def _lacks_one_word(words: list[str], other: list[str]) -> bool:
    """Say whether a name lacks a server's, as `delete_repo` lacks `github_`, or is a long one without its last word."""
    return (len(words) >= 2 and words == other[1:]) or (len(words) >= 3 and words == other[:-1])


def _is_typo(word: str, other: str) -> bool:
    """Say whether one letter is missing, wrong, or swapped with its neighbour."""
    shorter, longer = sorted([word, other], key=len)
    start = 0
    while start < len(shorter) and shorter[start] == longer[start]:
        start += 1
    if len(shorter) < len(longer):
        needed = _MIN_LETTERS_TO_DROP_ONE if start else _MIN_LETTERS_TO_REPLACE_ONE
        return len(longer) >= needed and shorter[start:] == longer[start + 1 :]
    pair = slice(start, start + 2)
    if shorter[pair] == longer[pair][::-1] and shorter[start + 2 :] == longer[start + 2 :]:
        return len(longer) >= _MIN_LETTERS_TO_DROP_ONE
    return start > 0 and len(longer) >= _MIN_LETTERS_TO_REPLACE_ONE and shorter[start + 1 :] == longer[start + 1 :]
