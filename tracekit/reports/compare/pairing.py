"""Deciding which of A's runs are compared with which of B's: by scenario, and then by model."""

from collections.abc import Collection, Set
from dataclasses import dataclass
from typing import NamedTuple

from tracekit.core.grouping import grouped
from tracekit.grading.grading import Grading
from tracekit.grading.results import scenario_of
from tracekit.reports.compare.significance import Models, Subject, Tallies, Tally
from tracekit.reports.results import by_model


class Stratum(NamedTuple):
    """One subject's graded runs on each side."""

    subject: Subject
    a: Grading
    b: Grading

    def tallies(self, *, excuse_known_gaps: bool = False) -> Tallies:
        def tally(side: Grading) -> Tally:
            verdicts = [result.ci_verdict if excuse_known_gaps else result.verdict for result in side.covered]
            return Tally(passed=verdicts.count("pass"), failed=verdicts.count("fail"), runs=len(verdicts))

        return tally(self.a), tally(self.b)


@dataclass(frozen=True, kw_only=True)
class Pairing:
    """The runs that can be compared, and what is left out."""

    strata: list[Stratum]
    only_in_a: list[str]  # the scenarios that the other side lacks
    only_in_b: list[str]
    # The scenario and the model, where the other side has that scenario only with other models.
    unpaired_in_a: list[tuple[str, str | None]]
    unpaired_in_b: list[tuple[str, str | None]]

    @property
    def is_ambiguous(self) -> bool:
        """Whether runs that were left out may belong with runs of the other side, and so may hide a regression."""
        scenarios_a = {scenario for scenario, _ in self.unpaired_in_a}
        return any(model is None or scenario in scenarios_a for scenario, model in self.unpaired_in_b)


def pair_up(a: Grading, b: Grading) -> Pairing:
    """Pair the graded runs of two sides."""
    scenarios_a = grouped(a.graded, scenario_of)
    scenarios_b = grouped(b.graded, scenario_of)
    on_both_sides = {result.run.model for result in a.graded} & {result.run.model for result in b.graded}
    only_model_a = _only_model(a)
    only_model_b = _only_model(b)

    strata = []
    unpaired_in_a = []
    unpaired_in_b = []
    for scenario in scenarios_a:
        if scenario not in scenarios_b:
            continue
        trials_a = {model or only_model_a: trials for model, trials in by_model(scenarios_a[scenario]).items()}
        trials_b = {model or only_model_b: trials for model, trials in by_model(scenarios_b[scenario]).items()}
        for models in _pair_models(trials_a, trials_b, on_both_sides):
            subject = Subject(scenario, models)
            strata.append(Stratum(subject, a.subset(trials_a.pop(models.a)), b.subset(trials_b.pop(models.b))))
        unpaired_in_a += [(scenario, model) for model in trials_a]
        unpaired_in_b += [(scenario, model) for model in trials_b]
    return Pairing(
        strata=strata,
        only_in_a=sorted(scenarios_a.keys() - scenarios_b.keys()),
        only_in_b=sorted(scenarios_b.keys() - scenarios_a.keys()),
        unpaired_in_a=unpaired_in_a,
        unpaired_in_b=unpaired_in_b,
    )


def _only_model(side: Grading) -> str | None:
    """Return a side's model if it has just one, which is then also that of the runs that name none."""
    models = {result.run.model for result in side.graded if result.run.model}
    return models.pop() if len(models) == 1 else None


def _pair_models(
    in_a: Collection[str | None], in_b: Collection[str | None], on_both_sides: Set[str | None]
) -> list[Models]:
    """Pair each of a scenario's models with itself. If that leaves one on each side, the second replaced the first."""
    pairs = [Models(model, model) for model in in_a if model in in_b]
    left_in_a = [model for model in in_a if model not in in_b]
    left_in_b = [model for model in in_b if model not in in_a]
    if len(left_in_a) == 1 and len(left_in_b) == 1:
        replacement = Models(left_in_a[0], left_in_b[0])
        # Two models that both sides run are rivals, each of which missed this scenario once.
        are_rivals = all(model is not None and model in on_both_sides for model in replacement)
        if not are_rivals:
            pairs.append(replacement)
    return pairs
