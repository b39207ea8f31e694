"""The groups of `compare --by`. They show where a change lies, and set no exit status."""

from typing import NamedTuple

from tracekit.core.grouping import grouped
from tracekit.grading.grading import Grading
from tracekit.reports.compare.pairing import Stratum
from tracekit.reports.compare.scores import ScoreChange, score_change
from tracekit.reports.compare.significance import OverallChange, overall_changes
from tracekit.reports.report.figures import NO_GROUP, group_runs
from tracekit.reports.statistics import ALPHA, holm


class Group(NamedTuple):
    """The scenarios that share a category or a fact, with their runs on each side."""

    name: str
    a: Grading
    b: Grading
    rate: OverallChange
    score: ScoreChange | None


def compare_groups(strata: list[Stratum], grading: Grading, by: str) -> list[Group]:
    """Compare the sides in each group, with Holm's correction for the number of groups. The worst come first."""
    paired = grading.subset([result for stratum in strata for result in (*stratum.a.covered, *stratum.b.covered)])
    names = {result.run.id: name for name, group in group_runs(paired, by).items() for result in group.covered}

    def name_of(stratum: Stratum) -> str:
        """A scenario is in one group on both sides, so that its runs stay paired. B's runs name it if they can."""
        found = [names[result.run.id] for result in (*stratum.b.covered, *stratum.a.covered)]
        return next((name for name in found if name != NO_GROUP), NO_GROUP)

    by_name = grouped(strata, name_of)
    rates = overall_changes([[stratum.tallies() for stratum in members] for members in by_name.values()])
    scores = _corrected([score_change(members) for members in by_name.values()])
    groups = [
        Group(
            name,
            a=grading.subset([result for stratum in members for result in stratum.a.covered]),
            b=grading.subset([result for stratum in members for result in stratum.b.covered]),
            rate=rate,
            score=score,
        )
        for (name, members), rate, score in zip(by_name.items(), rates, scores, strict=True)
    ]
    return sorted(groups, key=lambda group: (group.rate.change != "worse", group.rate.difference or 0, group.name))


def _corrected(scores: list[ScoreChange | None]) -> list[ScoreChange | None]:
    corrected = holm([score.p if score else 1.0 for score in scores])
    return [
        score._replace(change="none") if score and p > ALPHA else score
        for score, p in zip(scores, corrected, strict=True)
    ]
