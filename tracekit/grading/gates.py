"""`pass_if`: judging a scenario by its trials within a recording."""

from collections import Counter
from collections.abc import Iterable
from fractions import Fraction
from functools import cache
from math import ceil
from typing import NamedTuple

from tracekit.core.run import Run
from tracekit.core.text import plural
from tracekit.core.verdicts import Verdict
from tracekit.grading.evaluation import Mark, chosen
from tracekit.grading.graders import PassIf
from tracekit.grading.results import Results


class Gate(NamedTuple):
    scenario: str
    recording: str
    rule: PassIf
    verdict: Verdict  # `unknown` where it is incomplete
    reason: str
    passed: int
    runs: list[Run]


def judge_gates(results: Results, runs: Iterable[Run]) -> list[Gate]:
    """One for each rule, scenario and recording. Where several rules cover a run, each must hold."""
    graders = results.marker.graders
    gating = cache(lambda scenario: tuple(one for one in graders.matching(scenario) if one.pass_if))
    gated = [run for run in runs if gating(run.scenario)]
    trials: dict[tuple[str, str, PassIf], list[tuple[Run, Mark]]] = {}
    for run, mark in zip(gated, results.marks(gated), strict=True):
        holders = gating(run.scenario)
        if any(one.when for one in holders):
            holders = chosen(holders, results.catalog.transcript(run), {})
        for rule in dict.fromkeys(one.pass_if for one in holders if one.pass_if and mark.verdict):
            trials.setdefault((run.scenario, run.recording, rule), []).append((run, mark))
    return [_judge(*key, found) for key, found in trials.items()]


def _judge(scenario: str, recording: str, rule: PassIf, trials: list[tuple[Run, Mark]]) -> Gate:
    counts = Counter(mark.gate for _, mark in trials)
    expected = max(rule.trials, len(trials))
    needed = ceil(Fraction(rule.passes, rule.trials) * expected)
    tally = f"{counts['pass']} of {plural(len(trials), 'trial')} passed"
    breaches = (
        f"trial {run.trial} failed the contract check {check.name}"
        for run, mark in trials
        for check in mark.checks
        if check.contract and check.verdict == "fail" and not check.known_gap
    )
    verdict: Verdict
    if breach := next(breaches, None):
        verdict, reason = "fail", f"{tally}, but {breach}"
    elif expected - counts["fail"] < needed:
        verdict, reason = "fail", f"{tally}, and it takes {needed}"
    elif len(trials) < expected:
        verdict, reason = "unknown", f"incomplete: {tally}, with {expected - len(trials)} missing"
    elif undecided := counts["unknown"] + counts["error"]:
        # What such a trial doesn't show might have broken a contract.
        verdict, reason = "unknown", f"incomplete: {tally}, with {undecided} unknown or in error"
    else:
        verdict, reason = "pass", tally
    return Gate(scenario, recording, rule, verdict, reason, counts["pass"], [run for run, _ in trials])
