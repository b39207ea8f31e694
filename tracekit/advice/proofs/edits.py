"""The changes that can be made to a run. Each gives a copy, and touches only the rounds in a check's scope."""

import os
from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from tracekit.core.transcript import Call, Detail, Message, Round, Transcript, Usage
from tracekit.core.workspace import Diff, FileChange
from tracekit.transcripts.readings import as_read, readings_under
from tracekit.transcripts.turns import user_opening


def without_doubts(run: Transcript, reply_from: Sequence[str]) -> Transcript:
    """Copy a run under its first reading and with no gaps, so that the verdicts on its alterations are definite."""
    if reply_from:
        run = as_read(run, readings_under(reply_from, run)[0])
    rounds = [replace(round_, calls=tuple(map(_with_known_ending, round_.calls))) for round_ in run.rounds]
    if run.declared_reply is not None and rounds:
        last = max(range(len(rounds)), key=lambda position: (rounds[position].main, position))
        rounds[last] = replace(rounds[last], reply=run.declared_reply)
    # Under another digest, the judge's answers about the real run don't apply.
    detail = replace(run.detail, origin=replace(run.detail.origin, digest=""))
    return Transcript(replace(run.run, gaps=0, incomplete=None), rounds, run.facts, detail)


def _with_known_ending(call: Call) -> Call:
    return replace(call, result=call.result or "", partial=False, result_has_gap=False)


class RunEditor:
    """Makes altered copies of a run, for a check with some `turn` and `agent`."""

    def __init__(self, run: Transcript, scope: dict[str, Any]) -> None:
        self.run = run
        self.scope = scope
        rounds = run.rounds
        if "turn" in scope:
            rounds = run.turn(scope["turn"]).rounds
        agent = scope.get("agent")
        if agent == "main":
            rounds = [round_ for round_ in rounds if round_.main]
        elif agent:
            rounds = [round_ for round_ in rounds if run.detail.conversations[round_.conversation].agent == agent]
        self.rounds = rounds  # those in scope
        self._speaking = [round_ for round_ in rounds if round_.main or agent] or rounds

    # Calls

    def keeping_calls(self, keeps: Callable[[Call], bool]) -> Transcript:
        return self._changing(self.rounds, lambda round_: replace(round_, calls=tuple(filter(keeps, round_.calls))))

    def adding_calls(self, calls: Sequence[Call], *, alone: bool = False) -> Transcript:
        """Have the last round make these calls too. With `alone`, all other calls are dropped."""
        last = self.rounds[-1]
        added = tuple(replace(call, message=last.message) for call in calls)

        def change(round_: Round) -> Round:
            kept = () if alone else round_.calls
            return replace(round_, calls=kept + added if round_ is last else kept)

        return self._changing(self.rounds, change)

    # Text

    @property
    def reply(self) -> str:
        return self._speaking[-1].answer

    def saying(self, text: str) -> Transcript:
        """Have every round that speaks to the user say this, and nothing else."""
        return self._changing(
            self._speaking,
            lambda round_: replace(round_, text=text, reply=None, malformed=None, answers_by_call=False),
        )

    def repeating_itself(self, text: str) -> Transcript:
        """Have every round of the run say this, in scope or not."""
        return self._changing(self.run.rounds, lambda round_: replace(round_, text=text, reply=None))

    def with_status(self, status: str) -> Transcript:
        return self._changing(self._speaking[-1:], lambda round_: replace(round_, status=status))

    def with_prompt(self, text: str, *, alone: bool) -> Transcript:
        """Add a system message to each request. With `alone`, they have no other message, and no tools."""
        detail = self.run.detail
        added = ((len(detail.messages), len(detail.messages) + 1),)
        if alone:
            steps = [replace(step, prompt=added, toolset=None) for step in detail.steps]
        else:
            steps = [replace(step, prompt=(*step.prompt, *added)) for step in detail.steps]
        return self._with_detail(replace(detail, messages=[*detail.messages, Message("system", text)], steps=steps))

    def with_user_saying(self, text: str) -> Transcript:
        messages = list(self.run.messages)
        for turn in {round_.turn for round_ in self.rounds}:
            for position in user_opening(self.run, turn):
                messages[position] = replace(messages[position], text=text)
        return self._with_detail(replace(self.run.detail, messages=messages))

    # Figures and facts

    def with_more_rounds(self, count: int) -> Transcript:
        last = self.rounds[-1]
        rounds = []
        for round_ in self.run.rounds:
            if round_ is last:
                rounds += [replace(last, calls=())] * count
            rounds.append(round_)
        return Transcript(self.run.run, rounds, self.run.facts, self.run.detail)

    def using(self, amount: int) -> Transcript:
        """Have the run, and each of its steps, take this many tokens, dollars and seconds."""
        steps = [
            replace(step, usage=Usage(amount, 0), cost=amount, started_at=0, ms=amount * 1000)
            for step in self.run.detail.steps
        ]
        summary = replace(self.run.run, input_tokens=amount, output_tokens=0, cost=amount, seconds=amount)
        return Transcript(summary, self.run.rounds, self.run.facts, replace(self.run.detail, steps=steps))

    def with_facts(self, values_by_path: dict[str, Any]) -> Transcript:
        # A key that spells a whole path is looked up first.
        return Transcript(self.run.run, self.run.rounds, self.run.facts | values_by_path, self.run.detail)

    # The workspace

    def with_added_file(self, path: str, text: str) -> Transcript:
        """Have the run change nothing in its workspace but this."""
        diff = Diff([FileChange(os.fsencode(path), "added", after=text.encode(errors="replace"))])
        result = self.run.detail.workspace
        return self._with_detail(replace(self.run.detail, workspace=result and replace(result, diff=diff)))

    def _changing(self, rounds: list[Round], change: Callable[[Round], Round]) -> Transcript:
        chosen = {id(round_) for round_ in rounds}
        changed = [change(round_) if id(round_) in chosen else round_ for round_ in self.run.rounds]
        messages = list(self.run.messages)
        for before, after in zip(self.run.rounds, changed, strict=True):
            if after is not before:
                messages[after.message] = replace(messages[after.message], text=after.text, calls=after.calls)
        return Transcript(self.run.run, changed, self.run.facts, replace(self.run.detail, messages=messages))

    def _with_detail(self, detail: Detail) -> Transcript:
        return Transcript(self.run.run, self.run.rounds, self.run.facts, detail)
