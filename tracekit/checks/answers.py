"""The questions that `judge` checks put, and the answers that the store keeps.

Answers are JSON Lines, with one file for each time that a judge was asked, so that they merge in git.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

import msgspec
from msgspec import Struct

from tracekit.core.errors import TracekitError
from tracekit.core.files import private
from tracekit.core.transcript import Transcript
from tracekit.store.layout import Store, new_stamp

if TYPE_CHECKING:
    from tracekit.store.redaction.secrets import Secrets

FOLDER = "_judge"
SUFFIX = ".jsonl"


class Question(NamedTuple):
    """A rubric to put to the judge about one run, or one turn or round of it."""

    key: str
    rubric: str
    labels: tuple[str, ...]
    transcript: Transcript


class Answer(Struct, omit_defaults=True):
    """A judge's answer. These are kept for ever: add fields with defaults, and never change one."""

    question: str  # its key
    model: str
    at: float
    label: str | None = None  # None where it refused, or couldn't be read
    reason: str = ""
    messages: tuple[int, ...] = ()


class Judgements(Struct):
    """The answers that `judge` checks look up while runs are graded."""

    answers: Mapping[str, Answer] = {}  # by the key of their question
    # Where a list is given, the questions with no usable answer are gathered in it.
    open_questions: list[Question] | None = None


_decode_answer = msgspec.json.Decoder(Answer).decode


def kept_answers(store: Store, model: str | None = None) -> dict[str, Answer]:
    """Read the newest answer to each question, by `model` or else by any. A label outranks a later failure."""
    answers = []
    for file in store.files(FOLDER, SUFFIX):
        for line in store.read(file).splitlines():
            # A torn line is only a question that is asked again.
            with suppress(msgspec.DecodeError, UnicodeError):
                answers.append(_decode_answer(line))
    answers.sort(key=lambda answer: (answer.label is not None, answer.at))
    return {answer.question: answer for answer in answers if model in (None, answer.model)}


class AnswerFile:
    """A new file of answers. Each is written as it comes, since it has been paid for."""

    def __init__(self, store: Store, secrets: "Secrets") -> None:
        self._secrets = secrets
        self._path = store.make_folder(FOLDER) / f"{new_stamp()}{SUFFIX}"

    def keep(self, answer: Answer) -> None:
        answer.reason = self._secrets.text(answer.reason)
        try:
            with open(self._path, "ab", opener=private) as file:
                file.write(msgspec.json.encode(answer) + b"\n")
        except OSError as error:
            raise TracekitError(f"can't keep the judge's answers in {self._path}: {error.strerror}") from None
