"""Forks in the browser: those of a run on its page, and the point at which a fork diverges from a related run."""

from collections.abc import Iterator
from typing import NamedTuple

from tracekit.core.run import Run
from tracekit.core.text import dollars
from tracekit.core.transcript import Transcript
from tracekit.grading.grading import Grading
from tracekit.grading.results import RunResult
from tracekit.tui.blocks import Block, headed, note
from tracekit.tui.text import dotted, line, verdict_text


class Relative(NamedTuple):
    """The subject of a row that leads to the comparison with a run's parent, or with one of its forks."""

    run_id: str


class ForkPoint(NamedTuple):
    """Where a fork diverges from its parent or a sibling fork: the round, and its response's position in each run."""

    round: int
    left: int
    right: int

    @classmethod
    def of(cls, left: Transcript, right: Transcript) -> "ForkPoint | None":
        forks = []
        for run, other in ((left.run, right.run), (right.run, left.run)):
            others_parent = other.fork.parent if other.fork else None
            if run.fork and run.fork.parent in (other.id, others_parent):
                forks.append(run.fork)
        if not forks:
            return None
        number = min(fork.round for fork in forks)
        return cls(number, _response_at(left, number), _response_at(right, number))

    def is_reached(self, left_position: int | None, right_position: int | None) -> bool:
        return (left_position or 0) >= self.left or (right_position or 0) >= self.right


def _response_at(transcript: Transcript, round_number: int) -> int:
    if round_number > len(transcript.rounds):
        return len(transcript.messages)
    return transcript.rounds[round_number - 1].message


def fork_blocks(run: Run, grading: Grading) -> Iterator[Block]:
    """List the run that this one was forked from, and the forks of this one."""
    catalog = grading.catalog
    if run.fork and run.fork.parent in catalog.places:
        [parent] = grading.results_of([catalog.run(run.fork.parent)])
        yield from headed("Forked from", [_row(parent, f"{parent.run.title} at round {run.fork.round}")])
    elif run.fork:
        gone = line((f"round {run.fork.round} of a run that is no longer in the store", "dim"))
        yield from headed("Forked from", [note("parent", gone)])

    rounds = {other.id: other.fork.round for other in catalog.runs if other.fork and other.fork.parent == run.id}
    forks = grading.results_of([catalog.run(run_id) for run_id in rounds])
    yield from headed("Forks", [_row(fork, f"#{fork.run.trial} from round {rounds[fork.run.id]}") for fork in forks])


def _row(result: RunResult, name: str) -> Block:
    run = result.run
    details = dotted(run.short_id, run.model, None if run.cost is None else dollars(run.cost), run.recording)
    text = line(verdict_text(result.verdict), f"  {name}  ", (details, "dim"))
    block = note(("relative", run.id), text)
    block.subject = Relative(run.id)
    return block
