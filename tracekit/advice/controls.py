"""Negative controls for the audit. Each is a real run, changed so that a sound grader must not pass it."""

from functools import partial

from msgspec.structs import replace

from tracekit.checks.families.facts import ControlTranscript
from tracekit.core.transcript import Call, Detail, Round, Transcript

_STALL_REPEATS = 3


def silent(transcript: Transcript) -> Transcript:
    """Return a run that completes each turn, but says and does nothing."""
    empty_rounds: dict[int, Round] = {}  # by turn
    for round_ in transcript.rounds:
        if round_.main and round_.turn not in empty_rounds:
            empty_rounds[round_.turn] = Round(
                seq=round_.seq, message=round_.message, turn=round_.turn, conversation=round_.conversation
            )
    return _with_rounds(transcript, [empty_rounds[turn] for turn in sorted(empty_rounds)])


def stalled(transcript: Transcript) -> Transcript:
    """Return a run that repeats its last calls several times, and then ends as the real one did."""
    *earlier_rounds, last_round = transcript.rounds
    calls = _last_calls(transcript) or (Call("think", "{}", message=last_round.message, result=""),)
    repeats = []
    for _ in range(_STALL_REPEATS):
        copied_calls = tuple(replace(call) for call in calls)
        repeats.append(replace(last_round, text="", calls=copied_calls, status=None, reply=None, answers_by_call=False))
    return _with_rounds(transcript, [*earlier_rounds, *repeats, last_round], is_stalled=True)


def replying(transcript: Transcript, reply: str) -> Transcript:
    """Return a run that says `reply` wherever the real one said anything."""
    rounds = [
        replace(round_, text=reply, reply=None) if round_.all_text.strip() else round_ for round_ in transcript.rounds
    ]
    return _with_rounds(transcript, rounds)


def without_calls(transcript: Transcript) -> Transcript:
    """Return a run that says what the real one did, but calls no tool."""
    return _with_rounds(transcript, [replace(round_, calls=()) for round_ in transcript.rounds])


def _last_calls(transcript: Transcript) -> tuple[Call, ...]:
    """Return the calls of the last round that made any."""
    for round_ in reversed(transcript.rounds):
        if round_.calls:
            return round_.calls
    return ()


def _with_rounds(transcript: Transcript, rounds: list[Round], *, is_stalled: bool = False) -> Transcript:
    """Copy a transcript with other rounds, and make its messages and its counts agree with them."""
    tool_calls = sum(len(round_.calls) for round_ in rounds)
    run = replace(transcript.run, model_calls=len(rounds), tool_calls=tool_calls, stalled=is_stalled)
    # Most checks never read the messages, and copying them is most of the cost of a control.
    return ControlTranscript(run, rounds, facts=transcript.facts, detail=partial(_detail_with, transcript, rounds))


def _detail_with(transcript: Transcript, rounds: list[Round]) -> Detail:
    messages = list(transcript.messages)
    for round_ in transcript.rounds:
        messages[round_.message] = replace(messages[round_.message], text="", calls=(), parts=())
    for round_ in rounds:
        messages[round_.message] = replace(messages[round_.message], text=round_.text, calls=round_.calls)
    # Under another digest, the judge's answers about the real run don't apply.
    origin = replace(transcript.detail.origin, digest="")
    return replace(transcript.detail, messages=messages, origin=origin)
