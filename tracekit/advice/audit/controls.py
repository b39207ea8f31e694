"""Negative controls: a real run, changed so that a sound grader must not pass it."""

from msgspec.structs import replace

from tracekit.checks.families.facts import Imagined
from tracekit.core.transcript import Call, Round, Transcript

_STALL_REPEATS = 3


def silent(run: Transcript) -> Transcript:
    """It completes each turn, but says and does nothing."""
    firsts = {one.turn: one for one in reversed(run.rounds) if one.main}
    return _with_rounds(run, [Round(one.seq, one.message, one.turn) for _, one in sorted(firsts.items())])


def stalled(run: Transcript) -> Transcript:
    """Its last turn goes round in circles before it ends as it did."""
    last = run.rounds[-1]
    calls = next((one.calls for one in reversed(run.rounds) if one.calls), (Call("think", "{}", "", last.message, ""),))
    circles = [replace(last, text="", calls=tuple(map(replace, calls)), status=None) for _ in range(_STALL_REPEATS)]
    return _with_rounds(run, [*run.rounds[:-1], *circles, last], is_stalled=True)


def replying(run: Transcript, reply: str) -> Transcript:
    """Whatever it was asked, it says this."""
    return _with_rounds(run, [replace(one, text=reply) if one.text.strip() else one for one in run.rounds])


def without_calls(run: Transcript) -> Transcript:
    return _with_rounds(run, [replace(one, calls=()) for one in run.rounds])


def _with_rounds(run: Transcript, rounds: list[Round], *, is_stalled: bool = False) -> Transcript:
    messages = list(run.messages)
    for one in run.rounds:
        messages[one.message] = replace(messages[one.message], text="", calls=(), parts=())
    for one in rounds:
        messages[one.message] = replace(messages[one.message], text=one.text, calls=one.calls)
    # Under another digest, the judge's answers about the real run don't apply.
    detail = replace(run.detail, messages=messages, origin=replace(run.detail.origin, digest=""))
    calls = sum(len(one.calls) for one in rounds)
    figures = replace(run.run, model_calls=len(rounds), tool_calls=calls, stalled=is_stalled)
    return Imagined(figures, rounds, run.facts, detail)
