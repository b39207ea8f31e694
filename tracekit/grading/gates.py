"""Gates: judging a scenario by its trials within a recording, as a grader's `pass_if` asks."""

from collections import Counter
from fractions import Fraction
from functools import cache
from math import ceil
from typing import NamedTuple

from tracekit.core.run import Run, originals_of
from tracekit.core.text import plural
from tracekit.core.verdicts import Verdict
from tracekit.grading.cache import ResultCache
from tracekit.grading.evaluator import applicable
from tracekit.grading.graders import Grader, PassIf
from tracekit.grading.results import RunResult


class Gate(NamedTuple):
    """The verdict of one `pass_if` rule on one model's trials of one scenario in one recording."""

    scenario: str
    recording: str
    rule: PassIf
    verdict: Verdict  # `unknown` where trials are missing or undecided
    reason: str
    passed: int
    runs: list[Run]
    model: str | None = None  # only where the recording has the scenario for several models


def judge_gates(runs: list[Run], result_cache: ResultCache) -> list[Gate]:
    """Return a gate for each rule, scenario, recording and model. Where several rules cover a run, each must hold."""

    @cache
    def graders_with_rule(scenario: str) -> tuple[Grader, ...]:
        return tuple(grader for grader in result_cache.evaluator.graders.matching(scenario) if grader.pass_if)

    trials: dict[tuple[str, str, PassIf, bool], list[RunResult]] = {}
    voters = [run for run in runs if graders_with_rule(run.scenario)]
    recordings = _recordings_of_votes(voters, result_cache.catalog.runs)
    for result in result_cache.results(voters):
        if result.verdict is None:
            continue
        run = result.run
        graders = graders_with_rule(run.scenario)
        if any(grader.when for grader in graders):
            graders = applicable(graders, result_cache.catalog.transcript(run), {})
        for rule in dict.fromkeys(grader.pass_if for grader in graders if grader.pass_if):
            # Forks vote apart, so that they can't outvote the run that they were made from.
            trials.setdefault((run.scenario, recordings[run.id], rule, bool(run.fork)), []).append(result)

    gates = []
    for (scenario, recording, rule, _), of_all_models in trials.items():
        for model, results in _by_model(of_all_models).items():
            verdict, reason = _decide(rule, results)
            gate = Gate(
                scenario=scenario,
                recording=recording,
                rule=rule,
                verdict=verdict,
                reason=f"{model}: {reason}" if model else reason,
                passed=sum(result.ci_verdict == "pass" for result in results),
                runs=[result.run for result in results],
                model=model,
            )
            gates.append(gate)
    return gates


def _recordings_of_votes(voters: list[Run], stored: list[Run]) -> dict[str, str]:
    """Return, by id, the recording among whose trials each run counts.

    A run may stand in several: an import found it again, or it replays a run that it has superseded. It then votes in
    the one that has most of the voters.
    """
    homes = {run.id: run.recordings for run in voters}
    if any(run.replays for run in voters):
        by_id = {run.id: run for run in stored}
        for replay_id, original_id in originals_of([run for run in stored if run.replays]).items():
            if replay_id in homes and original_id in by_id and original_id not in homes:
                homes[replay_id] = (*by_id[original_id].recordings, *homes[replay_id])
    sizes = Counter((run.scenario, recording) for run in voters for recording in homes[run.id])
    return {run.id: max(reversed(homes[run.id]), key=lambda name: sizes[run.scenario, name]) for run in voters}


def _by_model(trials: list[RunResult]) -> dict[str | None, list[RunResult]]:
    """Split trials by model, if they have several.

    A trial that no model answered might be any model's. Unless it passes, it counts against each of them.
    """
    models = dict.fromkeys(trial.run.model for trial in trials if trial.run.model)
    if len(models) < 2:
        return {None: trials}
    unclaimed = [trial for trial in trials if not trial.run.model and trial.ci_verdict != "pass"]
    return {model: [trial for trial in trials if trial.run.model == model] + unclaimed for model in models}


def _decide(rule: PassIf, trials: list[RunResult]) -> tuple[Verdict, str]:
    counts = Counter(trial.ci_verdict for trial in trials)
    expected = max(rule.trials, len(trials))
    needed = ceil(Fraction(rule.passes, rule.trials) * expected)
    tally = f"{counts['pass']} of {plural(len(trials), 'trial')} passed"

    for trial in trials:
        for check in trial.checks:
            if check.breaks_contract:
                return "fail", f"{tally}, but trial {trial.run.trial} failed the contract check {check.name}"
    if expected - counts["fail"] < needed:
        return "fail", f"{tally}, and it takes {needed}"
    if len(trials) < expected:
        return "unknown", f"incomplete: {tally}, with {expected - len(trials)} missing"
    # What such a trial doesn't show might have broken a contract.
    undecided = counts["unknown"] + counts["error"]
    if undecided:
        return "unknown", f"incomplete: {tally}, with {undecided} unknown or in error"
    return "pass", tally
