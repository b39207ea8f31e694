"""Grading one shard: the unit of work that a local worker or a cluster's is given."""

import os
from collections.abc import Hashable, Mapping
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tracekit.checks.answers import Answer, Judgements
from tracekit.checks.references import is_reference
from tracekit.core.transcript import Transcript
from tracekit.core.verdicts import Outcome
from tracekit.core.workers import collector_paused
from tracekit.grading import flips
from tracekit.grading.evaluation import Mark, applied, category_of, chosen, evaluate, mark_of, run_verdict
from tracekit.grading.graders import Grader, Graders
from tracekit.grading.sources import Sources
from tracekit.index.cache import pack, unpack
from tracekit.index.shards import OpenShard, Shard

_encode = msgspec.msgpack.Encoder().encode
_outcomes = msgspec.msgpack.Decoder(list[list[Outcome]]).decode


class _Plan:
    """The graders that match a scenario, today and earlier."""

    def __init__(self, now: tuple[Grader, ...], before: tuple[Grader, ...]) -> None:
        self.now, self.before = now, before
        self.has_conditions = any(one.when or one.given or is_reference(one.category) for one in now + before)
        self.checks = [check for grader in now for check in grader.checks]
        # An earlier check is evaluated only if it could give another verdict than one of today's.
        known = {check.content for check in self.checks}
        self.checks += [check for grader in before for check in grader.checks if check.content not in known]


class Marker:
    """Grades runs under today's graders and, to find flips, under earlier ones."""

    def __init__(self, graders: Graders, earlier: Graders | None, mode_order: list[str]) -> None:
        self.graders, self.earlier, self.mode_order = graders, earlier, mode_order
        self._plans: dict[Hashable, _Plan] = {}  # by scenario, and by the graders that scenarios share
        self._marks: dict[Hashable, Mark] = {}
        self._token = os.urandom(8)

    def __reduce__(self) -> tuple[object, ...]:
        """Compiled checks can't be sent to a worker, so it gets their sources and compiles them once."""
        sources = (self.graders.sources, self.earlier and self.earlier.sources)
        return _marker_from, (self._token, *sources, self.graders.judgements.answers, self.mode_order)

    def grade(self, transcript: Transcript) -> tuple[Mark, list[Outcome]]:
        plan = self._plans.get(transcript.run.scenario) or self._plan(transcript.run.scenario)
        if plan.has_conditions:
            return self._grade(plan, transcript, {})
        # With no conditions every check applies, and runs with the same verdicts share all else.
        outcomes = [check.test(transcript) for check in plan.checks]
        key = (plan, transcript.run.incomplete is None, *[one.mode or one.verdict for one in outcomes])
        if (mark := self._marks.get(key)) is None:
            memo = {check.content: outcome for check, outcome in zip(plan.checks, outcomes, strict=True)}
            mark = self._marks[key] = self._grade(plan, transcript, memo)[0]
        return mark, outcomes[: len(mark.checks)]

    def _grade(self, plan: _Plan, transcript: Transcript, memo: dict[str, Outcome]) -> tuple[Mark, list[Outcome]]:
        now, before = chosen(plan.now, transcript, memo), chosen(plan.before, transcript, memo)
        category, is_complete = category_of(now, transcript), transcript.run.complete
        outcomes = evaluate(now, transcript, memo)
        verdicts = [outcome.verdict for outcome in outcomes]
        earlier_verdicts = [outcome.verdict for outcome in evaluate(before, transcript, memo)]
        key = (now, before, category, is_complete, *[one.mode or one.verdict for one in outcomes], *earlier_verdicts)
        if (mark := self._marks.get(key)) is None:
            checks = applied(now)
            mark = self._marks[key] = replace(
                mark_of(checks, outcomes, is_complete, category, self.mode_order),
                before=run_verdict(earlier_verdicts, is_complete),
                changes=flips.changes(applied(before), earlier_verdicts, checks, verdicts) if self.earlier else (),
            )
        return mark, outcomes

    def _plan(self, scenario: str) -> _Plan:
        graders = self.graders.matching(scenario), self.earlier.matching(scenario) if self.earlier else ()
        if graders not in self._plans:
            self._plans[graders] = _Plan(*graders)
        return self._plans.setdefault(scenario, self._plans[graders])


_compiled: dict[bytes, Marker] = {}


def _marker_from(
    token: bytes, now: Sources, earlier: Sources | None, answers: Mapping[str, Answer], mode_order: list[str]
) -> Marker:
    if (marker := _compiled.get(token)) is None:
        judgements = Judgements(answers)
        marker = Marker(Graders(now, judgements), Graders(earlier, judgements) if earlier else None, mode_order)
        _compiled.clear()
        _compiled[token] = marker
    return marker


class Job(NamedTuple):
    shard: Shard
    marker: Marker


class Graded(Struct, array_like=True):
    """A shard's verdicts, small enough to hold for every shard at once."""

    marks: list[Mark]
    which: list[int]  # for each run of the shard, its mark
    packed_outcomes: bytes

    def outcomes(self) -> list[list[Outcome]]:
        """For each run, an outcome for each of its mark's checks."""
        return _outcomes(unpack(self.packed_outcomes))


def grade_shard(job: Job) -> Graded:
    numbers: dict[Mark, int] = {}
    which, outcomes = [], []
    with collector_paused():
        for transcript in OpenShard(job.shard):
            mark, found = job.marker.grade(transcript)
            which.append(numbers.setdefault(mark, len(numbers)))
            outcomes.append(found)
        return Graded(list(numbers), which, pack(_encode(outcomes)))
