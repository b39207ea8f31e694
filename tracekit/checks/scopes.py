"""A check's scope says what it looks at: a `turn`, an `agent`, `each` turn or round, or all `text`."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from tracekit.checks import logic
from tracekit.checks.kind import Reads
from tracekit.checks.logic import Test
from tracekit.checks.memo import once_per_run, rounds_by_turn
from tracekit.core.gaps import UNSEEN_SUB_AGENT
from tracekit.core.grouping import grouped
from tracekit.core.prompts import Ranges
from tracekit.core.text import plural
from tracekit.core.transcript import Round, Transcript
from tracekit.core.verdicts import Outcome

SCOPE_KEYS = ("turn", "agent", "each", "text")


class AllText(Transcript):
    """A view of a run in which reply checks read all of the assistant's text, as `text: all` asks."""

    __slots__ = ()


def scoped(test: Test, scope: dict[str, Any], reads: frozenset[Reads]) -> Test:
    """Wrap a test so that it is applied in its scope."""
    if "text" in scope:
        test = _in_view(test, AllText if scope["text"] == "all" else Transcript)
    if "each" in scope:
        test = _in_each(test, scope["each"], reads)
    if "agent" in scope:
        test = _of_agent(test, scope["agent"])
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
        if number < 0 and run.run.incomplete and _last_turn_is_unanswered(run.whole):
            return Outcome("unknown", f"the last turn got no answer: {run.run.incomplete}")
        wanted = number if number > 0 else run.turns + 1 + number
        if run.agent_rounds is None:
            turn = run.narrowed(rounds_by_turn(run.whole).get(wanted, []))
        else:
            turn = run.narrowed([round_ for round_ in run.agent_rounds if round_.turn == wanted])
        if not turn.rounds:
            return Outcome("unknown", f"turn {number} never came; the run has {plural(run.turns, 'turn')}")
        return _with_place(test(turn), f"turn {turn.rounds[0].turn}")

    return test_turn


@once_per_run
def _last_turn_is_unanswered(run: Transcript) -> bool:
    steps = [step for step in run.detail.model_calls if run.detail.conversation(step).main]
    return bool(steps) and steps[-1].response is None and bool(steps[-1].opening)


def _of_agent(test: Test, name: str) -> Test:
    def test_agent(run: Transcript) -> Outcome:
        own, agent_rounds, by_step = _agent_rounds(run.whole, name)
        scope = run.narrowed([by_step[round_.seq] for round_ in run.rounds if round_.seq in by_step])
        if not scope.rounds:
            return Outcome("unknown", _why_no_agent(name, run))

        scope.agent_rounds = agent_rounds
        conversations = {None, *own} if name == "main" else {None, UNSEEN_SUB_AGENT, *own}
        scope.agent_conversations = conversations
        scope.caveats = replace(run.caveats, gaps=[gap for gap in run.gaps if gap.conversation in conversations])
        return _with_place(test(scope), name)

    return test_agent


@once_per_run
def _agent_rounds(run: Transcript, name: str) -> tuple[set[int], list[Round], dict[int, Round]]:
    """Return an agent's conversations, its rounds, and those again by their steps."""
    own = {round_.conversation for round_ in run.rounds if round_.main}
    if name != "main":
        own = {position for position, conversation in enumerate(run.detail.conversations) if conversation.agent == name}
    # Within its scope the agent is the main one, so that it has a reply and a prompt.
    rounds = [replace(round_, main=True) for round_ in run.rounds if round_.conversation in own]
    return own, rounds, {round_.seq: round_ for round_ in rounds}


def _why_no_agent(name: str, run: Transcript) -> str:
    names = {"main", *filter(None, (conversation.agent for conversation in run.detail.conversations))}
    if name in names:
        return f"the agent {name!r} made no model call here"
    return f"the run has no agent {name!r}; it has {', '.join(sorted(names))}, and [agents] in tracekit.toml names more"


def _in_each(test: Test, unit: str, reads: frozenset[Reads]) -> Test:
    # Only the main conversation has a reply and a prompt.
    main_only = reads <= {"reply", "prompt", "user"}
    # A user's function, which may read anything, must not be called twice.
    cites_prompts = "prompt" in reads and "anything" not in reads

    def test_each(run: Transcript) -> Outcome:
        scopes = _each_turn(run) if unit == "turn" else _each_round(run, main_only)
        if not scopes:
            return Outcome("unknown", f"the run has no {unit}")
        outcomes = _citing_history_once(test, scopes.values()) if cites_prompts else map(test, scopes.values())
        placed = map(_with_place, outcomes, (f"{unit} {number}" for number in scopes))
        outcome = logic.every_with_lowest_score(placed) if "anything" in reads else logic.every(placed)
        if outcome.verdict != "pass":
            return outcome
        outcome.reason = f"it holds in {plural(len(scopes), unit)}"
        return unknown_as_incomplete(outcome, run) if run.run.incomplete else outcome

    return test_each


def _citing_history_once(test: Test, scopes: Iterable[Transcript]) -> Iterator[Outcome]:
    """Test each scope. Only the first to have a verdict other than a pass cites all of its prompt, as it is shown."""
    verdicts = {"pass"}
    cited: Ranges = ()
    for scope in scopes:
        scope.cited_prompt = cited
        outcome = test(scope)
        if cited and outcome.verdict not in verdicts:
            scope.cited_prompt = ()
            outcome = test(scope)
        verdicts.add(outcome.verdict)
        step = scope.first_step
        cited = step.prompt if step else cited
        yield outcome


def _each_turn(run: Transcript) -> dict[int, Transcript]:
    """Return the turns in scope, by their numbers."""
    return {number: run.narrowed(rounds) for number, rounds in grouped(run.rounds, lambda round_: round_.turn).items()}


def _each_round(run: Transcript, main_only: bool) -> dict[int, Transcript]:
    """Return the rounds in scope, by their numbers in the whole run."""
    numbers = _round_numbers(run.whole)
    return {numbers[round_.seq]: run.narrowed([round_]) for round_ in run.rounds if round_.main or not main_only}


@once_per_run
def _round_numbers(run: Transcript) -> dict[int, int]:
    return {round_.seq: number for number, round_ in enumerate(run.rounds, 1)}


def _with_place(outcome: Outcome, place: str) -> Outcome:
    return replace(outcome, reason=f"{place}: {outcome.reason}")
