"""The questions that `judge` checks put, and the answers that the store keeps.

Answers are JSON Lines, with one file for each time that a judge was asked, so that they merge in git. Which judge
was last named is kept there too, so that a fresh clone counts the same answers.
"""

import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec
from msgspec import Struct

from tracekit.checks.verifiers import Verifiers
from tracekit.core.errors import TracekitError
from tracekit.core.files import private
from tracekit.core.transcript import Transcript
from tracekit.store.layout import Store, new_stamp

if TYPE_CHECKING:
    from tracekit.store.redaction.secrets import Secrets

FOLDER = "_judge"
SUFFIX = ".jsonl"
# The label for a run whose verdict depends on a redacted secret.
CANNOT_TELL = "cannot tell"
# How the reason begins for a question that has no answer.
NOT_ASKED = "the judge hasn't been asked"


class Question(NamedTuple):
    """A rubric to put to the judge about one run, or one turn or round of it."""

    key: str  # of the rubric, any reference, the labels, the run's bytes and the scope
    shown: str  # a key of what the judge is shown of those bytes
    rubric: str
    labels: tuple[str, ...]
    transcript: Transcript
    reference: str | None = None
    explains_redactions: bool = False  # then CANNOT_TELL is among the labels


class Answer(Struct, omit_defaults=True):
    """A judge's answer. These are kept for ever: add fields with defaults, and never change one."""

    question: str  # its key
    model: str
    at: float
    label: str | None = None  # None where it refused, or couldn't be read
    reason: str = ""
    messages: tuple[int, ...] = ()
    shown: str = ""  # as in its question; empty in the answers of versions that didn't keep it
    answered_by: str = ""  # the model as its response named it, which for an alias changes over time


class _Naming(Struct):
    """A line which says that a judge was named, where no new answer of its own says so."""

    named: str
    at: float


class Judgements(Struct):
    """The answers that `judge` checks look up while runs are graded."""

    answers: Mapping[str, Answer] = {}  # by `answer_key`
    judge: str | None = None  # whose they are
    # Where a list is given, the questions with no usable answer are gathered in it.
    open_questions: list[Question] | None = None
    # Where a list is given, it gathers the answers that were used but lack `shown`, with that filled in.
    completed_answers: list[Answer] | None = None
    used_answers: list[Answer] | None = None  # where a list is given, it gathers those that gave a verdict
    store: Store | None = None  # where the answers and their runs are
    verifiers: Verifiers = msgspec.field(default_factory=Verifiers)  # which `verifier_passes` looks up in the same way

    def digest_of(self, run: Transcript) -> str:
        """Return the digest of a run's bytes. That of a long run is "" if there is nothing to look up or to ask."""
        known = run.detail.origin.digest
        if known or (not self.answers and self.open_questions is None):
            return known
        from tracekit.index.decoding import run_digest  # it loads every decoder

        assert self.store is not None
        return run_digest(self.store, run)


_decode_answer = msgspec.json.Decoder(Answer).decode
_decode_naming = msgspec.json.Decoder(_Naming).decode


def answer_key(question: str, shown: str) -> str:
    return f"{question} {shown}" if shown else question


def kept_judgements(store: Store, judge: str | None = None) -> Judgements:
    """Read the newest answer to each question, by `judge` or else the last named. A label outranks a later failure."""
    answers, last_naming = _read(store)
    if judge is None and last_naming:
        judge = last_naming.named
    answers = [answer for answer in answers if answer.model == judge]
    answers.sort(key=lambda answer: (answer.label is not None, answer.at))
    by_key = {answer_key(answer.question, answer.shown): answer for answer in answers}
    # An answer that doesn't say what was shown gives way for good to one that does.
    for answer in answers:
        if answer.shown and answer.label is not None:
            by_key.pop(answer.question, None)
    return Judgements(by_key, judge)


def name_judge(store: Store, judge: str) -> None:
    """Make `judge` the judge that was last named. Nothing is written if it already is."""
    _, last_naming = _read(store)
    if last_naming and last_naming.named != judge:
        # Namings are ordered by their times, and the last may be from a clock that was ahead of this one.
        _append(_new_path(store), _Naming(judge, at=max(time.time(), last_naming.at + 1e-3)))


def _read(store: Store) -> tuple[list[Answer], _Naming | None]:
    """Return all the answers, and the last time that a judge was named. To ask a judge is to name it.

    A judge that has never given a label, such as a mistyped one, doesn't take the place of one that has.
    """
    answers = []
    namings = []
    for file in store.files(FOLDER, SUFFIX):
        for line in store.read(file).splitlines():
            # A torn line is only a question that is asked again.
            with suppress(msgspec.DecodeError, UnicodeError):
                if line.startswith(b'{"named"'):
                    namings.append(_decode_naming(line))
                else:
                    answers.append(_decode_answer(line))
    namings += [_Naming(answer.model, answer.at) for answer in answers]
    usable = {answer.model for answer in answers if answer.label is not None}
    return answers, max(namings, key=lambda naming: (naming.named in usable, naming.at), default=None)


class AnswerFile:
    """A new file of answers. Each is written as it comes, since it has been paid for."""

    def __init__(self, store: Store, secrets: "Secrets") -> None:
        self._secrets = secrets
        self._path = _new_path(store)

    def keep(self, answer: Answer) -> None:
        answer.reason = self._secrets.text(answer.reason)
        _append(self._path, answer)


def _new_path(store: Store) -> Path:
    return store.make_folder(FOLDER) / f"{new_stamp()}{SUFFIX}"


def _append(path: Path, line: Answer | _Naming) -> None:
    try:
        with open(path, "ab", opener=private) as file:
            file.write(msgspec.json.encode(line) + b"\n")
    except OSError as error:
        raise TracekitError(f"can't keep the judge's answers in {path}: {error.strerror}") from None
