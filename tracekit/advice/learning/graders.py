"""Writing each scenario's first grader, from the runs whose verdicts are known."""

from collections.abc import Iterator, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from tracekit.advice.grader_files import add_grader_files
from tracekit.advice.learning.choice import choose_checks
from tracekit.advice.learning.grader_text import LearntGrader, learnt_grader
from tracekit.advice.learning.lesson import Lesson
from tracekit.advice.learning.tool_roles import ToolRoles
from tracekit.advice.opening import transcripts_by_group
from tracekit.advice.truth import known_verdicts
from tracekit.core.errors import TracekitError
from tracekit.core.grouping import grouped
from tracekit.core.run import Run
from tracekit.core.transcript import Transcript
from tracekit.core.verdicts import Verdict
from tracekit.index.catalog import Catalog
from tracekit.project.project import Project
from tracekit.project.selection import Selection

SkipReason = Literal[
    "has a grader", "no passing run", "no whole passing run", "nothing separates", "nothing shared", "unwritable"
]


@dataclass
class Learning:
    """What `init --from-passing` wrote, and what it could not use."""

    graders: dict[str, LearntGrader] = field(default_factory=dict)  # by scenario
    paths: dict[str, Path] = field(default_factory=dict)  # by scenario
    skipped: dict[str, SkipReason] = field(default_factory=dict)  # by scenario
    left_out: list[Run] = field(default_factory=list)  # the runs with a known verdict that may hide evidence


def learn_graders(project: Project, selection: Selection, truth: str | None) -> Learning:
    """Write a grader for each selected scenario that has a passing run and no grader. No existing file is changed.

    `truth` is the value of `--truth`. Which tools matter is learnt from the scenarios that `--scenario` leaves out too,
    but never from a run that another filter leaves out.
    """
    scenarios = dict.fromkeys(run.scenario for run in project.select_or_warn(selection))
    if not scenarios:
        return Learning()
    grading = project.grade(replace(selection, scenario=None), remember=False)
    verdicts = known_verdicts(grading, truth)
    if not verdicts:
        raise TracekitError(
            "none of the selected runs is pinned; `tracekit pin RUN pass` pins one, "
            "and `--truth fact:PATH` takes the verdicts from a fact"
        )
    catalog = grading.catalog
    known_runs = [result.run for result in grading.selected if result.run.id in verdicts]
    # A kept replay repeats its original, so the two would agree on everything.
    known_runs = [run for run in known_runs if run.replays not in verdicts or verdicts[run.replays] != verdicts[run.id]]
    left_out = {run.id: run for run in known_runs if _may_hide_evidence(run, catalog)}
    with_a_pass = {run.scenario for run in known_runs if verdicts[run.id] == "pass"}
    usable = grouped([run for run in known_runs if run.id not in left_out], lambda run: run.scenario)
    usable = {name: runs for name, runs in usable.items() if any(verdicts[run.id] == "pass" for run in runs)}

    learning = Learning()
    wanted = {}
    for scenario in scenarios:
        if grading.graders.matching(scenario):
            learning.skipped[scenario] = "has a grader"
        elif scenario in usable:
            wanted[scenario] = usable[scenario]
        else:
            learning.skipped[scenario] = "no whole passing run" if scenario in with_a_pass else "no passing run"
    learning.left_out = [run for run in left_out.values() if run.scenario in wanted]
    if not wanted:
        return learning

    roles = ToolRoles(lesson for _, lesson in _lessons(catalog, usable, verdicts, frozenset(), "Comparing runs"))
    for scenario, lesson in _lessons(catalog, wanted, verdicts, roles.refusing, "Writing graders"):
        checks = choose_checks(lesson, roles)
        if not checks:
            learning.skipped[scenario] = "nothing separates" if lesson.failing else "nothing shared"
            continue
        grader = learnt_grader(scenario, lesson, checks)
        if grader is None:
            learning.skipped[scenario] = "unwritable"
        else:
            learning.graders[scenario] = grader
    if learning.graders:
        texts = {scenario: grader.text for scenario, grader in learning.graders.items()}
        learning.paths = add_grader_files(project.graders_path, texts)
    return learning


def _may_hide_evidence(run: Run, catalog: Catalog) -> bool:
    """Say whether a run may have done or said more than it shows. A redacted value is only left out of the checks."""
    if not run.complete:
        return True
    gaps = catalog.transcript(run).gaps if run.gaps else []
    return any(gap.kind != "redacted" and {"calls", "arguments", "text"}.intersection(gap.hides) for gap in gaps)


def _lessons(
    catalog: Catalog, runs: dict[str, list[Run]], verdicts: dict[str, Verdict], refusing_tools: Set[str], task: str
) -> Iterator[tuple[str, Lesson]]:
    for scenario, transcripts in transcripts_by_group(catalog, runs, task):
        by_verdict: dict[Verdict, list[Transcript]] = grouped(transcripts, lambda one: verdicts[one.run.id])
        yield scenario, Lesson(by_verdict["pass"], by_verdict.get("fail", []), refusing_tools)
