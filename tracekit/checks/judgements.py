"""The questions that `judge` checks put, and the answers that are kept."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec import Struct

from tracekit.model.transcript import Transcript


class Answer(Struct, omit_defaults=True):
    """A judge's answer. These are kept for ever: add fields with defaults, and never change one."""

    question: str
    model: str
    at: float
    label: str | None = None  # None where it refused, or couldn't be read
    reason: str = ""
    messages: tuple[int, ...] = ()


class Question(NamedTuple):
    key: str
    rubric: str
    labels: tuple[str, ...]
    transcript: Transcript


class Judgements(Struct):
    answers: Mapping[str, Answer] = {}  # by question
    # Where a list is given, the questions with no usable answer are gathered in it.
    open_questions: list[Question] | None = None
