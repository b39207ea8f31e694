"""Narrowing a check to a turn, to each turn or round, or to all that was said."""

from typing import Any

from msgspec.structs import replace

from tracekit.checks import logic
from tracekit.checks.kind import Reads
from tracekit.checks.logic import Test
from tracekit.core.text import plural
from tracekit.core.transcript import Transcript
from tracekit.core.verdicts import Outcome


class AllText(Transcript):
    """A scope in which reply checks read all of the assistant's text, as `text: all` asks."""

    __slots__ = ()


def scoped(test: Test, scope: dict[str, Any], reads: frozenset[Reads]) -> Test:
    if "text" in scope:
        test = _reading(test, AllText if scope["text"] == "all" else Transcript)
    if "each" in scope:
        test = _in_each(test, scope["each"], main_only=reads <= {"reply", "prompt"})
    return _in_turn(test, scope["turn"]) if "turn" in scope else test


def _reading(test: Test, view: type[Transcript]) -> Test:
    return lambda run: test(run.narrowed(run.rounds, view))


def _in_turn(test: Test, number: int) -> Test:
    def in_turn(run: Transcript) -> Outcome:
        if number < 0 and run.run.incomplete and _last_turn_is_unanswered(run):
            return Outcome("unknown", f"the last turn got no answer: {run.run.incomplete}")
        if not (turn := run.narrowed(run.whole.turn(number).rounds)).rounds:
            return Outcome("unknown", f"turn {number} never came; the run has {plural(run.turns, 'turn')}")
        return _placed(test(turn), f"turn {turn.rounds[0].turn}")

    return in_turn


def _last_turn_is_unanswered(run: Transcript) -> bool:
    steps = [step for step in run.detail.model_calls if run.detail.conversation(step).main]
    return bool(steps) and steps[-1].response is None and bool(steps[-1].opening)


def _in_each(test: Test, unit: str, main_only: bool) -> Test:
    def in_each(run: Transcript) -> Outcome:
        if unit == "turn":
            parts = {number: run.turn(number) for number in dict.fromkeys(one.turn for one in run.rounds)}
        else:
            numbers = {one.seq: number for number, one in enumerate(run.whole.rounds, 1)}
            parts = {numbers[one.seq]: run.narrowed([one]) for one in run.rounds if one.main or not main_only}
        if not parts:
            return Outcome("unknown", f"the run has no {unit}")
        outcome = logic.every(_placed(test(part), f"{unit} {number}") for number, part in parts.items())
        if outcome.verdict != "pass":
            return outcome
        outcome.reason = f"it holds in {plural(len(parts), unit)}"
        return cut_short(outcome, run) if run.run.incomplete else outcome

    return in_each


def _placed(outcome: Outcome, place: str) -> Outcome:
    return replace(outcome, reason=f"{place}: {outcome.reason}")


def cut_short(outcome: Outcome, run: Transcript) -> Outcome:
    return Outcome(
        "unknown", f"the run is incomplete: {run.run.incomplete}; so far, {outcome.reason}", outcome.evidence
    )
