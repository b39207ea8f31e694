"""An act is one thing that a tool call did: it ran a command, or read or edited a file.

Acts are the same whichever agent made the call, and whatever its tool is named. They are what the model asked for, so a
command behind `&&` or in an `if` counts, and so does an edit that the tool then refused.
"""

import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal

from msgspec import Struct

# The shells that take a script after `-c`.
SHELLS = ("sh", "bash", "dash", "zsh")

ActKind = Literal["run", "read", "edit"]
# What a call's exit status says about one of its commands.
Status = Literal[
    "same",  # it is the command's own, as for `pytest` or the last of `cd x && pytest`
    "if-ok",  # success shows that the command succeeded, and failure shows nothing, as for the first of `a && b`
    "hidden",  # nothing, as for the first of `a | b`, `a; b` or `a || b`
]
# Whether an act took place. The call's result turns `likely` and `if-ok` into one of the others.
Occurrence = Literal[
    "yes",
    "likely",  # unless a routine command before it complained, as in `cd x && pytest`
    "if-ok",  # if the call succeeded, as in `make && pytest`
    "maybe",  # as in a branch, or after `||`
    "no",  # the call was refused, or the program or the file wasn't there
]
# It stands for text that can't be known, such as `$X`, in a word or a path. No real word or path can contain it.
UNKNOWN = "\0"


class Act(Struct, array_like=True, gc=False, omit_defaults=True, frozen=True):
    """A command that a call ran, or a file that it read or edited.

    A command that can't be known at all, such as `eval "$X"`, is three acts: a run whose only word is `UNKNOWN`, and a
    read and an edit whose path is.
    """

    kind: ActKind
    # Of a run: the program's name without its folder, and then its arguments without their quotes.
    words: tuple[str, ...] = ()
    # Of a read or an edit: normalised, and relative to the working folder. It is absolute if the file is outside that
    # folder, or if the call gave it so and the folder isn't known.
    path: str = ""
    status: Status = "same"
    # The path is a shell glob, such as `src/*.py`.
    is_glob: bool = False
    # The path may be a folder, and then the act is on all that is in it, as for `rm -r`.
    is_tree: bool = False
    # The path is absolute, and may be in the working folder, which isn't known.
    is_unplaced: bool = False
    # Of an edit: whether it made a new file. None where the run doesn't say.
    creates: bool | None = None
    took_place: Occurrence = "yes"
    # Of a read: the content went into another file, so the model didn't see it.
    is_copy: bool = False
    # Of a run: whether it succeeded, by its own output. None unless that says so.
    printed_ok: bool | None = None

    @property
    def is_known(self) -> bool:
        """Whether all of its words, or all of its path, are known."""
        return UNKNOWN not in self.path and not any(UNKNOWN in word for word in self.words)


UNKNOWN_RUN = Act("run", words=(UNKNOWN,), status="hidden")
UNKNOWN_READ = Act("read", path=UNKNOWN, status="hidden")
UNKNOWN_EDIT = Act("edit", path=UNKNOWN, status="hidden")
UNKNOWN_COMMAND = (UNKNOWN_RUN, UNKNOWN_READ, UNKNOWN_EDIT)

_doubts: ContextVar[list[Act] | None] = ContextVar("doubts", default=None)


def describe_acts(acts: Iterable[Act], kind: ActKind) -> list[str]:
    """Write the acts of one kind as text, with `…` for what can't be known."""
    chosen = [act for act in acts if act.kind == kind]
    doubts = _doubts.get()
    if doubts is not None:
        doubts += [act for act in chosen if act.is_unplaced or not act.is_known]
    texts = [" ".join(map(_quoted, act.words)) if kind == "run" else act.path for act in chosen]
    return [text.replace(UNKNOWN, "…") for text in texts]


def _quoted(word: str) -> str:
    return word if word == UNKNOWN else shlex.quote(word)


@contextmanager
def noting_doubts() -> Iterator[list[Act]]:
    """Collect the acts in doubt that are described meanwhile, so that a Python check's verdict can allow for them."""
    doubts: list[Act] = []
    token = _doubts.set(doubts)
    try:
        yield doubts
    finally:
        _doubts.reset(token)
