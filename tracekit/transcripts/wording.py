"""What can be told from the words of a prompt or a reply: who wrote it, and where it came from."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from tracekit.core import jsonish

# A harness's own text

_HARNESS_TAGS = (
    "system-reminder|system_reminder|system-notification|task-notification|subagent_notification|teammate-message"
    "|environment_context|environment_details|user_instructions|session_context|turn_aborted|available-deferred-tools"
    "|local-command-caveat|local-command-stdout|local-command-stderr|user-prompt-submit-hook|ide_opened_file"
    "|ide_selection|ide_diagnostics"
)
# Claude Code delivers what was typed while it was busy inside a reminder.
_HARNESS_BLOCK = re.compile(rf"<({_HARNESS_TAGS})(?: [^<>]*)?>(?!\s*The user sent ).*?(?:</\1>|\Z)", re.DOTALL)
_HARNESS_MESSAGE = re.compile(
    r"\s*(?:# AGENTS\.md instructions|Stop hook feedback:|\[SYSTEM NOTIFICATION|This is the Gemini CLI\. We are setting"
    r"|Your previous response failed the application's validation"
    r"|\[Request interrupted by user[^\]]*\]\s*\Z)"
)
# Pydantic AI and Instructor send an answer back with these, when it doesn't validate.
_RETRY_ENDINGS = ("Fix the errors and try again.", "Recall the function correctly, fix the errors")
# smolagents sends results as the user's, and may join the user's next task to them.
_RESULT_OPENINGS = ("Observation:\n", "Call id: ")
_NEXT_TASK = "New task:\n"


def split_harness_text(text: str) -> Iterator[tuple[str, str | None]]:
    """Yield the stretches of a user message, each with the name of the harness's tag, or None for other words."""
    position = 0
    for block in _HARNESS_BLOCK.finditer(text):
        yield text[position : block.start()], None
        yield block[0], block[1]
        position = block.end()
    yield text[position:], None


def user_words(text: str) -> str:
    """Return a user message's text without the reminders and notifications that a harness put there."""
    if _HARNESS_MESSAGE.match(text) or text.endswith(_RETRY_ENDINGS):
        return ""
    if text.startswith(_RESULT_OPENINGS):
        return text.partition(_NEXT_TASK)[2]
    if "<" not in text:
        return text
    without_blocks, count = _HARNESS_BLOCK.subn("", text)
    return without_blocks.strip() if count else text


# Copies

# So many of a text's first words stand for it, since whoever quotes it may shorten it.
_WORDS_OF_A_QUOTE = 12
_WORDS_OF_AN_ENDING = 3
_WORDS_OF_A_PASSAGE = 8
_WORDS_OF_A_TEMPLATE = 3
_MIN_TELLING_LENGTH = 10
_WORD = re.compile(r"[^\W_]+")
_ESCAPED_SPACE = re.compile(r"\\[nrt]")


@lru_cache(maxsize=256)
def _words(text: str) -> str:
    """Reduce a text to its words, with a space on both sides of each."""
    return f" {' '.join(_WORD.findall(_ESCAPED_SPACE.sub(' ', text).casefold()))} "


def quotes(text: str, source: str) -> bool:
    """Say whether a text holds the start of another, whatever the spacing, punctuation and case."""
    first_words = _words(source).split(maxsplit=_WORDS_OF_A_QUOTE)[:_WORDS_OF_A_QUOTE]
    return bool(first_words) and f" {' '.join(first_words)} " in _words(text)


def is_copy(text: str, source: str) -> bool:
    """Say whether a text is another, and nothing more."""
    return bool(source.strip()) and _words(text) == _words(source)


def copy_key(text: str) -> str:
    """Return a key that a text shares with its copies."""
    return _words(text)


def overlaps(first: str, second: str) -> bool:
    """Say whether two prompts pass on one question: one quotes the other, or they share their end or a passage."""
    if quotes(first, second) or quotes(second, first):
        return True
    first_words = _words(first).split()
    second_words = _words(second).split()
    ending = first_words[-_WORDS_OF_AN_ENDING:]
    if len(ending) == _WORDS_OF_AN_ENDING and ending == second_words[-_WORDS_OF_AN_ENDING:]:
        return True
    return not set(_passages(first_words)).isdisjoint(_passages(second_words))


def _passages(words: list[str]) -> Iterator[tuple[str, ...]]:
    return zip(*(words[start:] for start in range(_WORDS_OF_A_PASSAGE)), strict=False)


def passes_on(text: str, source: str) -> bool:
    """Say whether a text is another, or quotes one that is too long to be there by chance."""
    is_long_enough = len(source) >= _MIN_TELLING_LENGTH and not (source.isascii() and len(source.split()) < 3)
    return quotes(text, source) if is_long_enough else is_copy(text, source)


def texts_in(value: Any) -> Iterator[str]:
    """Yield each string in a JSON value, at any depth."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)


def uses_answer(text: str, answer: str) -> bool:
    """Say whether a text quotes an answer, or one of its fields if the answer is JSON."""
    if quotes(text, answer):
        return True
    fields = jsonish.loads_or(answer) if answer.lstrip().startswith("{") else None
    return any(passes_on(text, field) for field in texts_in(fields))


# System prompts

_DATE_OR_TIME = re.compile(r"\d+(?:[-:/.T ]\d+)+|\d{4,}")
_OPENING_LENGTH = 120
_JUDGING = re.compile(
    r"\b(?:check|classif|categori|decide|detect|evaluat|flag|grade|guard|judge|label|moderat|rate\b|screen|whether"
    r"|is (?:this|the|it)\b)",
    re.IGNORECASE,
)
_FIRST_SENTENCE = re.compile(r".{7,}?(?:[.!?:](?=\s|\Z)|[\n。])", re.DOTALL)


def without_times(prompt: str) -> str:
    """Mask the dates, times and long numbers that a client writes afresh into each request."""
    return _DATE_OR_TIME.sub("0", prompt)


def begin_alike(first: str, second: str) -> bool:
    """Say whether two prompts begin with the same sentence, as one template does when it is filled in twice."""
    sentence = _FIRST_SENTENCE.match(first)
    if sentence is None:
        return without_times(first) == without_times(second)
    return without_times(second).startswith(without_times(sentence[0]))


def are_mostly_alike(first: str, second: str) -> bool:
    """Say whether most of each of two prompts is also in the other."""
    first_passages = set(_passages(_words(first).split()))
    second_passages = set(_passages(_words(second).split()))
    return 2 * len(first_passages & second_passages) > max(len(first_passages), len(second_passages))


def asks_for_judgement(prompt: str) -> bool:
    """Say whether a prompt opens as a guard's or a judge's does. This only ever tips a balance."""
    return _JUDGING.search(prompt[:_OPENING_LENGTH]) is not None


def share_template(first: str, second: str) -> bool:
    """Say whether two user messages begin with the same few words, as those of one step of a chain do."""
    start = _words(first).split(maxsplit=_WORDS_OF_A_TEMPLATE)[:_WORDS_OF_A_TEMPLATE]
    return len(start) == _WORDS_OF_A_TEMPLATE and _words(second).startswith(f" {' '.join(start)} ")


# Answers

_MAX_LABEL_WORDS = 8
_MAX_LABEL_LENGTH = 60
_SENTENCE_ENDINGS = tuple(".!?。！？")
_EXPLAINING_KEY = re.compile(r"reason|explanation|rationale|justification", re.IGNORECASE)


def is_label(text: str) -> bool:
    """Say whether a text looks like a route, a title or a guard's verdict, rather than something said to a person."""
    text = text.strip()
    fields = jsonish.loads_or(text.removeprefix("```json").strip("`"))
    if isinstance(fields, dict):
        values = [value for key, value in fields.items() if not _EXPLAINING_KEY.search(key)]
        return all(_is_short_phrase(jsonish.as_text(value)) for value in values)
    return _is_short_phrase(text)


def _is_short_phrase(text: str) -> bool:
    # A script that has no spaces says in one character about as much as it takes bytes.
    is_short = len(text.encode(errors="replace")) <= _MAX_LABEL_LENGTH and len(text.split()) <= _MAX_LABEL_WORDS
    return is_short and not text.endswith(_SENTENCE_ENDINGS)
