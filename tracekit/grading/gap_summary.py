"""The gaps of many runs, grouped, as `record`, `import` and the reports name them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from tracekit.core.run import Run
from tracekit.core.terminal import Screen
from tracekit.core.text import clip, plural
from tracekit.core.transcript import Transcript
from tracekit.grading.titles import RunTitles
from tracekit.index.catalog import Catalog

# Naming a run's gaps means opening it, which a large store has no time for.
MAX_RUNS_OPENED = 1000
_MAX_GROUPS = 8
_MAX_DETAIL_LENGTH = 200


@dataclass
class GapGroup:
    """The runs that have one gap, with the first of them."""

    detail: str
    example: Run
    runs: int = 0


class GapSummary(NamedTuple):
    """How many runs have gaps, and which gaps those are."""

    runs: int
    opened: int  # how many of those runs the groups cover
    groups: list[GapGroup]  # the most common first

    @classmethod
    def of_transcripts(cls, transcripts: Iterable[Transcript]) -> "GapSummary":
        groups: dict[str, GapGroup] = {}
        runs = 0
        for transcript in transcripts:
            if transcript.gaps:
                runs += 1
            for detail in dict.fromkeys(gap.detail for gap in transcript.gaps):
                groups.setdefault(detail, GapGroup(detail, example=transcript.run)).runs += 1
        return cls(runs=runs, opened=runs, groups=sorted(groups.values(), key=lambda group: -group.runs))

    @classmethod
    def of_runs(cls, runs: Iterable[Run], catalog: Catalog) -> "GapSummary":
        """Summarise runs, opening only some of those that have gaps."""
        with_gaps = [run for run in runs if run.gaps]
        with_gaps = catalog.in_order(with_gaps)
        summary = cls.of_transcripts(catalog.transcripts(with_gaps[:MAX_RUNS_OPENED]))
        return summary._replace(runs=len(with_gaps))

    @property
    def title(self) -> str:
        return f"Gaps may hide evidence in {plural(self.runs, 'run')}"

    @property
    def shown_groups(self) -> list[GapGroup]:
        return self.groups[:_MAX_GROUPS]

    @property
    def footnote(self) -> str:
        """Say what the shown groups leave out and where to find it, or return "" if they leave nothing out."""
        clauses = []
        if len(self.groups) > _MAX_GROUPS:
            clauses.append(f"and {plural(len(self.groups) - _MAX_GROUPS, 'other gap')}")
        if self.opened < self.runs:
            clauses.append(f"these are the gaps of the first {self.opened:,} of those runs")
        if clauses:
            clauses.append("`tracekit list --where 'gaps > 0'` lists the runs, and `tracekit show` names their gaps")
        return "; ".join(clauses)


def print_gaps(screen: Screen, summary: GapSummary, titles: RunTitles | None = None) -> None:
    if not summary.runs:
        return
    screen.section((summary.title, "bold"))
    for group in summary.shown_groups:
        title = titles.of(group.example) if titles else group.example.title
        example = f"{title} {group.example.short_id}"
        where = example if group.runs == 1 else f"{group.runs:,} runs, such as {example}"
        screen.line((clip(group.detail, _MAX_DETAIL_LENGTH), "unknown"), (f"  {where}", "dim"), indent=2)
    if summary.footnote:
        screen.line((summary.footnote, "dim"), indent=2)
