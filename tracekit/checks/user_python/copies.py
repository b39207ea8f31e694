"""The user's Python gets a copy of the transcript, so that nothing it does can change another check's verdict."""

import pickle
from collections.abc import Callable
from copy import copy
from typing import Any

import msgspec
from msgspec.structs import replace

from tracekit.core.jsonish import Json
from tracekit.core.run import Run
from tracekit.core.transcript import Caveats, Detail, Round, Transcript, calls_in

_encode = msgspec.msgpack.Encoder().encode
_decode_detail = msgspec.msgpack.Decoder(Detail).decode
_SAME_WHATEVER_THE_MODEL_DID = ("reply", "facts", "whole", "caveats", "was_read_beyond_reply")


def private_copy(scope: Transcript) -> Transcript:
    """Copy a scope with its whole run. The messages, which are most of it, are copied only if they are read."""
    whole = scope.whole
    run = replace(whole.run, stimulus=copy(whole.run.stimulus))
    if scope is whole:
        own = _with_own_rounds(whole)
        own._detail = _detail_copier(whole)
        own._facts = _copy_facts(whole)
    else:
        own = _with_own_rounds(scope)
        own._whole = _LateCopy(whole, run)
    own.run = run
    return own


class WatchedCopy(Transcript):
    """A copy of a run that has a reply and no model call. It notes whether anything else than that is read."""

    __slots__ = ("was_read_beyond_reply",)

    def __init__(self, scope: Transcript) -> None:
        own = private_copy(scope.whole)
        super().__init__(own.run, own.rounds, own._facts, own._detail, own.caveats)
        self.was_read_beyond_reply = False

    def __getattribute__(self, name: str) -> Any:
        if name not in _SAME_WHATEVER_THE_MODEL_DID and not name.startswith("_"):
            self.was_read_beyond_reply = True
        return super().__getattribute__(name)

    @property
    def reply(self) -> str:
        return self.caveats.final_reply or ""

    def narrowed(self, rounds: list[Round], view: type[Transcript] | None = None) -> Transcript:
        return super().narrowed(rounds, view or Transcript)


class _LateCopy(Transcript):
    """A copy of a whole run, each part of which is made when it is first read. Under `each`, most never are."""

    __slots__ = ("_original",)

    def __init__(self, original: Transcript, run: Run) -> None:
        self._original = original
        self.run = run
        self._detail = _detail_copier(original)

    def __getattr__(self, name: str) -> Any:
        """Fill in a slot that is still empty."""
        if name not in Transcript.__slots__:
            raise AttributeError(name)
        if name == "_facts":
            self._facts = _copy_facts(self._original)
        elif name in ("_rounds", "_calls"):
            self._rounds = _copy_rounds(self._original.rounds)
            self._calls = calls_in(self._rounds)
        elif name == "caveats":
            self.caveats = _copy_caveats(self._original.caveats)
        else:
            setattr(self, name, getattr(self._original, name))
        return getattr(self, name)

    def narrowed(self, rounds: list[Round], view: type[Transcript] | None = None) -> Transcript:
        return super().narrowed(rounds, view or Transcript)


def _detail_copier(whole: Transcript) -> Callable[[], Detail]:
    return lambda: _decode_detail(_encode(whole.detail.packed())).unpack()


def _copy_facts(whole: Transcript) -> Json | Callable[[], Json]:
    """Facts that have yet to be decoded need no copy."""
    return whole._facts if callable(whole._facts) else pickle.loads(pickle.dumps(whole._facts))


def _with_own_rounds(transcript: Transcript) -> Transcript:
    rounds = _copy_rounds(transcript.rounds)
    caveats = _copy_caveats(transcript.caveats)
    own = type(transcript)(transcript.run, rounds, transcript._facts, transcript._detail, caveats)
    if transcript.agent_rounds is not None:
        own.agent_rounds = _copy_rounds(transcript.agent_rounds)
        own.agent_conversations = copy(transcript.agent_conversations)
    return own


def _copy_rounds(rounds: list[Round]) -> list[Round]:
    return [replace(round_, calls=tuple(map(replace, round_.calls))) for round_ in rounds]


def _copy_caveats(caveats: Caveats) -> Caveats:
    return replace(caveats, gaps=list(caveats.gaps), readings=[replace(reading) for reading in caveats.readings])
