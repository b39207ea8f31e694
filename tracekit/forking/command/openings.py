"""Telling an edited prompt from another task, in the message that begins a conversation."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tracekit.core.transcript import Call, Message
from tracekit.replay.masks import Masks
from tracekit.transcripts.wording import user_words

_SENTENCE_BREAK = re.compile(r"(?<=[.?!:])\s|(?<=[。\uff1f\uff01])|\n")
_QUESTION_MARKS = ("?", "\uff1f")
_JSON_KEY_OR_ESCAPE = re.compile(r'"\w+"\s*:|\\[nt]')


class Opening(NamedTuple):
    """The user's last words, masked, and without what a harness added. After a tool's result there are none."""

    sentences: list[str]

    @classmethod
    def of(cls, messages: Sequence[Message], masks: Masks) -> "Opening":
        if messages and messages[-1].role == "tool":
            return cls([])
        texts = [user_words(message.text).strip() for message in messages if message.role == "user"]
        task = next(filter(None, reversed(texts)), "")
        masked = masks.mask_text(masks.clean(task.encode(errors="replace")).decode(errors="replace"))
        return cls([" ".join(sentence.split()) for sentence in _SENTENCE_BREAK.split(masked) if sentence.strip()])

    @property
    def text(self) -> str:
        return " ".join(self.sentences)

    def kept_in(self, edited: "Opening", used: set[str]) -> int:
        """Return how many of its characters an edit keeps, or 0 if that sets another task.

        The task is in the questions, and in the sentences whose words the model `used` in its calls. The other
        sentences are taken for a template, though where the calls point to none, half of the text must stay.
        """
        if f" {self.text} " in f" {edited.text} ":
            return len(self.text)
        present = set(edited.sentences)
        lost = [sentence for sentence in self.sentences if sentence not in present]
        if any(sentence.endswith(_QUESTION_MARKS) or _words(sentence) & used for sentence in lost):
            return 0
        kept = " ".join(sentence for sentence in self.sentences if sentence in present)
        return len(kept) if _words(kept) & used or len(kept) >= len(self.text) / 2 else 0


def words_in_arguments(calls: Iterable[Call]) -> set[str]:
    return {word for call in calls for word in _words(_JSON_KEY_OR_ESCAPE.sub(" ", call.arguments))}


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))
