"""Candidate checks on what the passing runs said: the numbers, names and ids that they all have."""

import re
from collections.abc import Iterator
from typing import Any

from tracekit.advice.learning.lesson import Lesson, Source
from tracekit.advice.learning.values import is_incidental
from tracekit.core.grouping import in_all
from tracekit.core.transcript import PLACEHOLDER, Transcript

_MAX_CANDIDATES = 12
# A reply that is no longer than this is an answer, and not prose around one.
_MAX_ANSWER_WORDS = 3
_MIN_WORD_CHARS = 5

# What has digits and is no amount: a citation's mark, a list's numbering, a date, a time, an address, or a secret.
_NOT_A_VALUE = re.compile(
    r"\[\^?\d{1,2}(?:, ?\d{1,2})*\]|"
    rf"^[ \t]*\d+[.)]\s|\d{{4}}-\d\d-\d\d(?:T[\d:.]+Z?)?|\d\d?:\d\d(?::[\d.]+)?|\w+://\S+|{re.escape(PLACEHOLDER)}",
    re.MULTILINE,
)
_NUMBER = re.compile(r"(?<![A-Za-z0-9_.,-])-?(?:\d{1,3}(?:,\d{3}){1,4}|\d{1,15})(?:\.\d{1,9})?(?![A-Za-z0-9_-]|[.,]\d)")
_WORD = re.compile(r"\w+(?:-\w+)*")
# A capital letter marks a name only where it doesn't begin a sentence.
_NAME = re.compile(r"(?<=[a-z,] )[*\"']{0,2}([A-Z][^\W\d_]{2,})\b")


def whole_answer(lesson: Lesson) -> list[Source]:
    """Return a check for the whole reply, if all the passing runs give the same short answer.

    To ask only for its words would pass `not approved` for `approved`.
    """
    words = _short_answer(lesson.passing[0].reply)
    source = {"reply_matches": r"\A\W*" + r"\W+".join(words) + r"\W*\Z"}
    return [source] if words and lesson.try_check(source) else []


def values_in_reply(lesson: Lesson) -> list[Any]:
    """Return the numbers, ids and names that all the passing runs have in their reply, the likeliest first."""
    replies = [run.reply for run in lesson.passing]
    ids = [word for word in in_all([_ids_in(reply) for reply in replies]) if not is_incidental(word, lesson)]
    names = in_all(list(map(_short_answer, replies))) + in_all(list(map(_NAME.findall, replies)))
    # What the prompt has says little about whether the agent found the answer.
    terms = sorted(dict.fromkeys(ids + names), key=lesson.was_in_prompt)
    return [*_shared_numbers(replies, lesson), *terms[:_MAX_CANDIDATES]]


def numbers_said_earlier(lesson: Lesson) -> Iterator[Source]:
    """Yield a check for each number that all the passing runs say in some turn."""
    for number in _shared_numbers([_all_text(run) for run in lesson.passing], lesson):
        yield mention_of(number) | {"text": "all"}


def mentioned_words(lesson: Lesson) -> Iterator[Source]:
    """Yield a check for each longer word that several passing runs all have in their reply."""
    if len(lesson.passing) > 1:
        words = in_all([_WORD.findall(_values_text(run.reply).lower()) for run in lesson.passing])
        words = [word for word in words if word.isalpha() and len(word) >= _MIN_WORD_CHARS]
        yield from map(mention_of, sorted(words, key=len, reverse=True)[:_MAX_CANDIDATES])


def mention_of(term: Any) -> Source:
    """Return the check that the reply has a term."""
    if not is_word(term):
        return {"reply_mentions_all": [term]}
    if len(term) == 1:  # the answer `A` is not the word `a`
        return {"reply_matches": rf"(?-i:\b{term}\b)"}
    return {"reply_matches": rf"\b{term}\b"}


def is_word(term: Any) -> bool:
    """Say whether a term must be matched as a whole word, since a mention of `valid` is found in `invalid`."""
    # The scripts that have capitals all put spaces between words.
    return isinstance(term, str) and term.isalpha() and term.lower() != term.upper()


def _shared_numbers(texts: list[str], lesson: Lesson) -> list[int | float]:
    """Return the numbers in all of the texts. One that the agent worked out comes first, and then a longer one."""
    numbers = [number for number in in_all(list(map(_numbers_in, texts))) if not is_incidental(number, lesson)]
    numbers.sort(
        key=lambda number: (lesson.was_given(str(number)), lesson.was_in_prompt(str(number)), -len(str(number)))
    )
    return numbers[:_MAX_CANDIDATES]


def _numbers_in(text: str) -> list[int | float]:
    numbers = [float(number.replace(",", "")) for number in _NUMBER.findall(_values_text(text))]
    return [int(number) if number.is_integer() else number for number in numbers]


def _ids_in(text: str) -> list[str]:
    words = _WORD.findall(_values_text(text))
    return [word for word in words if word[0].isalpha() and re.search(r"\d", word)]


def _short_answer(reply: str) -> list[str]:
    """Return the words of a short reply, unless they only surround a number, an id or a name."""
    words = _WORD.findall(_values_text(reply))
    if len(words) > _MAX_ANSWER_WORDS or _NAME.search(reply) or re.search(r"\d", "".join(words)):
        return []
    return words


def _values_text(text: str) -> str:
    return _NOT_A_VALUE.sub(" ", text)


def _all_text(run: Transcript) -> str:
    return "\n".join(round_.all_text for round_ in run.rounds if round_.main)
