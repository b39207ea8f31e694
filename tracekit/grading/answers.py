"""The judge's answers, kept in the store as JSON Lines: one file for each asking, so that they merge in git."""

from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec

from tracekit.checks.judgements import Answer
from tracekit.model.errors import TracekitError
from tracekit.store.layout import Store, new_stamp
from tracekit.system.files import private

if TYPE_CHECKING:
    from tracekit.store.redaction.secrets import Secrets

FOLDER, SUFFIX = "_judge", ".jsonl"

_decode = msgspec.json.Decoder(Answer).decode


def kept_answers(store: Store, model: str | None = None) -> dict[str, Answer]:
    """The newest answer to each question, by `model` or else by any. A label outranks a later failure."""
    answers = []
    for file in store.files(FOLDER, SUFFIX):
        for line in store.read(file).splitlines():
            # A torn line is only a question that is asked again.
            with suppress(msgspec.DecodeError, UnicodeError):
                answers.append(_decode(line))
    answers.sort(key=lambda answer: (answer.label is not None, answer.at))
    return {answer.question: answer for answer in answers if model in (None, answer.model)}


class AnswerFile:
    """Each answer is written as it comes, since it has been paid for."""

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
