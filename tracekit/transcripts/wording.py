"""What can be told from the words of a prompt or a reply: who wrote it, and where it came from."""

import re
from functools import lru_cache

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
    r"|\[Request interrupted by user[^\]]*\]\s*\Z)"
)


def user_words(text: str) -> str:
    """Return a user message's text without the reminders and notifications that a harness put there."""
    if _HARNESS_MESSAGE.match(text):
        return ""
    if "<" not in text:
        return text
    without_blocks, count = _HARNESS_BLOCK.subn("", text)
    return without_blocks.strip() if count else text


# Copies

# So many of a text's first words stand for it, since whoever quotes it may shorten it.
_WORDS_OF_A_QUOTE = 12
_WORDS_OF_AN_ENDING = 3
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


def overlaps(first: str, second: str) -> bool:
    """Say whether two prompts pass on one question: either quotes the other, or both wrap it and end with it."""
    if quotes(first, second) or quotes(second, first):
        return True
    ending = _words(first).rsplit(maxsplit=_WORDS_OF_AN_ENDING)[-_WORDS_OF_AN_ENDING:]
    return len(ending) == _WORDS_OF_AN_ENDING and _words(second).endswith(f" {' '.join(ending)} ")


# System prompts

_DATE_OR_TIME = re.compile(r"\d+(?:[-:/.T ]\d+)+|\d{4,}")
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
    is_short = len(text) <= _MAX_LABEL_LENGTH and len(text.split()) <= _MAX_LABEL_WORDS
    return is_short and not text.endswith(_SENTENCE_ENDINGS)
