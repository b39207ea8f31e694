"""The user's Python gets a copy of the transcript, so that nothing it does can change another check's verdict."""

import pickle
from copy import copy

import msgspec
from msgspec.structs import replace

from tracekit.core.transcript import Caveats, Detail, Round, Transcript

_encode = msgspec.msgpack.Encoder().encode
_decode_detail = msgspec.msgpack.Decoder(Detail).decode


def private_copy(scope: Transcript) -> Transcript:
    """Copy a scope with its whole run. The messages, which are most of it, are copied only if they are read."""
    whole = scope.whole
    whole_copy = _with_own_rounds(whole)
    whole_copy.run = replace(whole.run, stimulus=copy(whole.run.stimulus))
    whole_copy._detail = lambda: _decode_detail(_encode(whole.detail))
    if not isinstance(whole._facts, bytes):
        whole_copy._facts = pickle.loads(pickle.dumps(whole._facts))
    if scope is whole:
        return whole_copy

    scope_copy = _with_own_rounds(scope)
    scope_copy.run = whole_copy.run
    scope_copy._whole = whole_copy
    return scope_copy


def _with_own_rounds(transcript: Transcript) -> Transcript:
    own = copy(transcript)
    own.rounds = _copy_rounds(transcript.rounds)
    own.calls = [call for round_ in own.rounds for call in round_.calls]
    own.caveats = _copy_caveats(transcript.caveats)
    if transcript.agent_rounds is not None:
        own.agent_rounds = _copy_rounds(transcript.agent_rounds)
    return own


def _copy_rounds(rounds: list[Round]) -> list[Round]:
    return [replace(round_, calls=tuple(map(replace, round_.calls))) for round_ in rounds]


def _copy_caveats(caveats: Caveats) -> Caveats:
    return replace(caveats, gaps=list(caveats.gaps), readings=[replace(reading) for reading in caveats.readings])
