"""A check's scope says what it looks at: one turn (`turn`), each turn or round (`each`), or all text (`text`)."""

from typing import Any

from msgspec.structs import replace

from tracekit.checks import logic
from tracekit.checks.kind import Reads
from tracekit.checks.logic import Test
from tracekit.core.text import plural
from tracekit.core.transcript import Transcript
from tracekit.core.verdicts import Outcome

SCOPE_KEYS = ("turn", "each", "text")


class AllText(Transcript):
    """A view of a run in which reply checks read all of the assistant's text, as `text: all` asks."""

    __slots__ = ()


def scoped(test: Test, scope: dict[str, Any], reads: frozenset[Reads]) -> Test:
    """Wrap a test so that it is applied in its scope."""
    if "text" in scope:
        test = _in_view(test, AllText if scope["text"] == "all" else Transcript)
    if "each" in scope:
        # Only the main conversation has a reply and a prompt.
        test = _in_each(test, scope["each"], main_only=reads <= {"reply", "prompt", "user"})
    if "turn" in scope:
        test = _in_turn(test, scope["turn"])
    return test


def unknown_as_incomplete(outcome: Outcome, run: Transcript) -> Outcome:
    """Replace an outcome that an incomplete run can't support with `unknown`."""
    reason = f"the run is incomplete: {run.run.incomplete}; so far, {outcome.reason}"
    return Outcome("unknown", reason, outcome.evidence)


def _in_view(test: Test, view: type[Transcript]) -> Test:
    return lambda run: test(run.narrowed(run.rounds, view))


def _in_turn(test: Test, number: int) -> Test:
    def test_turn(run: Transcript) -> Outcome:
        if number < 0 and run.run.incomplete and _last_turn_is_unanswered(run):
            return Outcome("unknown", f"the last turn got no answer: {run.run.incomplete}")
        turn = run.narrowed(run.whole.turn(number).rounds)
        if not turn.rounds:
            return Outcome("unknown", f"turn {number} never came; the run has {plural(run.turns, 'turn')}")
        return _with_place(test(turn), f"turn {turn.rounds[0].turn}")

    return test_turn


def _last_turn_is_unanswered(run: Transcript) -> bool:
    steps = [step for step in run.detail.model_calls if run.detail.conversation(step).main]
    return bool(steps) and steps[-1].response is None and bool(steps[-1].opening)


def _in_each(test: Test, unit: str, main_only: bool) -> Test:
    def test_each(run: Transcript) -> Outcome:
        scopes = _each_turn(run) if unit == "turn" else _each_round(run, main_only)
        if not scopes:
            return Outcome("unknown", f"the run has no {unit}")
        outcome = logic.every(_with_place(test(scope), f"{unit} {number}") for number, scope in scopes.items())
        if outcome.verdict != "pass":
            return outcome
        outcome.reason = f"it holds in {plural(len(scopes), unit)}"
        return unknown_as_incomplete(outcome, run) if run.run.incomplete else outcome

    return test_each


def _each_turn(run: Transcript) -> dict[int, Transcript]:
    """Return the turns in scope, by their numbers."""
    numbers = dict.fromkeys(round_.turn for round_ in run.rounds)
    return {number: run.turn(number) for number in numbers}


def _each_round(run: Transcript, main_only: bool) -> dict[int, Transcript]:
    """Return the rounds in scope, by their numbers in the whole run."""
    numbers = {round_.seq: number for number, round_ in enumerate(run.whole.rounds, 1)}
    return {numbers[round_.seq]: run.narrowed([round_]) for round_ in run.rounds if round_.main or not main_only}


def _with_place(outcome: Outcome, place: str) -> Outcome:
    return replace(outcome, reason=f"{place}: {outcome.reason}")
