"""Testing the graders, from stored runs alone.

The fields of `Audit` and `JudgeAgreement` are keys of `tracekit audit --format json`.
"""

from collections.abc import Iterable, Iterator
from functools import cache

from msgspec import UNSET, Struct, UnsetType

from tracekit.advice.coverage import graders_that_never_apply, runs_by_check
from tracekit.advice.findings import Finding, finding_at
from tracekit.advice.passed_controls import passed_controls
from tracekit.advice.proofs.toolbox import Toolbox
from tracekit.advice.soundness import AuditedCheck, audit_checks
from tracekit.advice.truth import Agreement, measure
from tracekit.checks.compiler import Check
from tracekit.checks.slips.names import closest
from tracekit.core.grouping import grouped
from tracekit.core.run import Run
from tracekit.core.text import nearest
from tracekit.core.verdicts import FAILED, FINE, INCONCLUSIVE, Verdict, worst
from tracekit.grading.graders import Grader, Graders, is_glob
from tracekit.grading.grading import Grading
from tracekit.grading.pins import Pin, pin_key
from tracekit.grading.results import CheckResult, scenario_of
from tracekit.grading.slips import Slip, find_slips
from tracekit.index.catalog import Catalog

# An unknown tool name is reported only if a known one is at least this similar to it.
_TYPO_SIMILARITY = 0.75
# Where no run lists its tools, a name that was never called may well be real: `delete_order` beside `get_order`.
_TYPO_SIMILARITY_UNLISTED = 0.9


class JudgeAgreement(Struct):
    """How often the judge's verdict is the pin's, among the pinned runs that it has labelled."""

    agreed: int
    pinned: int


class Audit(Struct):
    """The findings of an audit, with the number of scenarios that it covered."""

    findings: list[Finding]
    scenarios: int
    judge: JudgeAgreement
    checks: list[AuditedCheck]
    truth: Agreement | UnsetType = UNSET  # only if it was asked for

    @property
    def exit_status(self) -> int:
        if self.findings:
            return FAILED
        return FINE if self.scenarios else INCONCLUSIVE


def audit(grading: Grading, truth: str | None = None, check_name: str | None = None) -> Audit:
    """Audit the graders on every selected run. Known gaps are tested only on the runs that the totals cover.

    `truth` and `check_name` are the values of `--truth` and `--check`.
    """
    agreement = UNSET if truth is None else measure(grading, truth, check_name)
    catalog = grading.catalog
    graded_results = [result for result in grading.selected if result.verdict]
    results_by_scenario = grouped(graded_results, scenario_of)
    toolbox, replies_by_scenario = _read_tools_and_replies(catalog)

    check_runs = runs_by_check(grading)
    graders = _graders_of({result.run.scenario for result in grading.selected}, grading.graders)
    slips = _slips_in(graders, grading)
    checks, unfailing = audit_checks(check_runs, slips, toolbox, catalog)

    findings = [Finding(", ".join(slip.scenarios), "likely-slip", f"{slip.place}: {slip.detail}") for slip in slips]
    findings += unfailing
    findings += graders_that_never_apply(grading, check_runs)
    findings += passed_controls(grading, results_by_scenario, replies_by_scenario)
    findings += _broken_pins(grading)
    findings += _closed_gaps(grading)
    findings += _unknown_tools(graders, toolbox)
    return Audit(findings, len(results_by_scenario), _judge_agreement(grading), checks, agreement)


def _read_tools_and_replies(catalog: Catalog) -> tuple[Toolbox, dict[str, str]]:
    """Read the whole store for the tools that were offered or called, and for each scenario's last reply."""
    toolbox = Toolbox()
    replies_by_scenario = {}
    for transcript in catalog.transcripts(catalog.runs, "Reading"):
        toolbox.add(transcript)
        if transcript.reply:
            replies_by_scenario[transcript.run.scenario] = transcript.reply
    return toolbox, replies_by_scenario


def _broken_pins(grading: Grading) -> Iterator[Finding]:
    for result in grading.broken_pins:
        run = result.run
        for pin in grading.pins_broken_by(result):
            detail = f"trial {run.trial} ({run.id}) is {pin.claim}, but is {pin.actual(result) or 'ungraded'}"
            if pin.note:
                detail += f": {pin.note}"
            yield Finding(run.scenario, "pin-broken", detail)


def _closed_gaps(grading: Grading) -> Iterator[Finding]:
    """Find the graders that have a `known_gap`, though every current run of a scenario passes them."""
    # By scenario, grader file and known gap: whether each run passes.
    passes_by_gap: dict[tuple[str, str, str], list[bool]] = {}
    for result in grading.covered:
        checks = result.checks
        for path, known_gap in {(check.path, check.known_gap) for check in checks if check.known_gap}:
            gap_checks = [check for check in checks if check.path == path and check.known_gap == known_gap]
            run_passes = result.run.complete and all(check.verdict == "pass" for check in gap_checks)
            passes_by_gap.setdefault((result.run.scenario, path, known_gap), []).append(run_passes)

    for (scenario, path, known_gap), passes in passes_by_gap.items():
        if all(passes):
            detail = f"every current run ({len(passes)}) passes, so `known_gap` can go from {path}: {known_gap}"
            yield Finding(scenario, "known-gap-passes", detail)


def _graders_of(scenarios: Iterable[str], graders: Graders) -> list[Grader]:
    """Return the graders that match any of these scenarios, in their own order."""
    matching = {grader for scenario in scenarios for grader in graders.matching(scenario)}
    return [grader for grader in graders.all if grader in matching]


def _slips_in(graders: list[Grader], grading: Grading) -> list[Slip]:
    lines = {(grader.path, check.line) for grader in graders for check in grader.conditions_and_checks}
    return [slip for slip in find_slips(grading) if (slip.path, slip.check.line) in lines]


def _unknown_tools(graders: list[Grader], toolbox: Toolbox) -> Iterator[Finding]:
    """Find the tool names in the graders that look like typos."""
    known_tools = set(toolbox.names)
    cutoff = _TYPO_SIMILARITY if toolbox.has_offered_tools else _TYPO_SIMILARITY_UNLISTED

    @cache
    def suggestion_for(name: str) -> str | None:
        return closest(name, known_tools) or nearest(name, known_tools, cutoff=cutoff)

    for grader in graders:
        for leaf in _doubted_leaves(grader.conditions_and_checks):
            for name in leaf.tool_names:
                if name in known_tools or is_glob(name):
                    continue
                suggestion = suggestion_for(name)
                if suggestion:
                    problem = f"no run was offered or called {name!r}; did you mean {suggestion!r}?"
                    yield finding_at(grader, leaf.line, "unknown-tool", problem)


def _doubted_leaves(checks: list[Check]) -> Iterator[Check]:
    """Yield the leaf checks, except for those under `as_written`."""
    for check in checks:
        if check.as_written:
            continue
        if check.children:
            yield from _doubted_leaves(check.children)
        else:
            yield check


def _judge_agreement(grading: Grading) -> JudgeAgreement:
    judge_places = set()
    for grader in grading.graders.all:
        for check in grader.checks:
            if check.asks_judge:
                judge_places.add((grader.path, check.line))

    agreement = JudgeAgreement(agreed=0, pinned=0)
    for result in grading.selected:
        if result.run.id not in grading.pins_by_run:
            continue
        checks = [check for check in result.checks if (check.path, check.line) in judge_places]
        for verdict, pin in _judged_and_pinned(checks, result.run, grading):
            if verdict in ("pass", "fail"):
                agreement.pinned += 1
            if verdict == pin.verdict:
                agreement.agreed += 1
    return agreement


def _judged_and_pinned(checks: list[CheckResult], run: Run, grading: Grading) -> list[tuple[Verdict, Pin]]:
    """Pair a run's judge checks with their own pins. If they have none, pair their joint verdict with the run's pin."""
    keys = [(check.verdict, pin_key(run.id, check.name)) for check in checks]
    pairs = [(verdict, grading.pins[key]) for verdict, key in keys if key in grading.pins]
    verdicts = {check.verdict for check in checks}
    if not pairs and run.id in grading.pins and verdicts and verdicts <= {"pass", "fail"}:
        return [(worst(verdicts), grading.pins[run.id])]
    return pairs
