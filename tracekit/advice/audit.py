"""Testing the graders, from stored runs alone.

The fields of `Audit` and `JudgeAgreement` are keys of `tracekit audit --format json`.
"""

from collections.abc import Iterable, Iterator

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

from tracekit.advice import controls
from tracekit.advice.coverage import graders_that_never_apply, runs_by_check
from tracekit.advice.findings import Finding, finding_at
from tracekit.advice.proofs.toolbox import Toolbox
from tracekit.advice.soundness import AuditedCheck, audit_checks
from tracekit.advice.truth import Agreement, measure
from tracekit.checks.compiler import Check
from tracekit.checks.slips.names import closest
from tracekit.core.grouping import grouped
from tracekit.core.progress import counted
from tracekit.core.text import nearest, plural, quote
from tracekit.core.transcript import Transcript
from tracekit.core.verdicts import FAILED, FINE, INCONCLUSIVE, Outcome
from tracekit.grading.evaluator import applicable, evaluate_checks
from tracekit.grading.graders import Grader, Graders, is_glob
from tracekit.grading.grading import Grading
from tracekit.grading.results import RunResult
from tracekit.grading.slips import Slip, find_slips
from tracekit.index.catalog import Catalog

# Controls are made from this many runs of each scenario.
_BASE_RUNS = 3
# Each of those runs is tried with about this many replies from other scenarios.
_OTHER_REPLIES = 7
# An unknown tool name is reported only if a known one is at least this similar to it.
_TYPO_SIMILARITY = 0.75
# Where no run lists its tools, a name that was never called may well be real: `delete_order` beside `get_order`.
_TYPO_SIMILARITY_UNLISTED = 0.9
_QUOTE_WIDTH = 80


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
    results_by_scenario = grouped(graded_results, lambda result: result.run.scenario)
    toolbox, replies_by_scenario = _read_tools_and_replies(catalog)
    sample_replies = _sample(replies_by_scenario)

    check_runs = runs_by_check(grading)
    graders = _graders_of({result.run.scenario for result in grading.selected}, grading.graders)
    slips = _slips_in(graders, grading)
    checks, unfailing = audit_checks(check_runs, slips, toolbox, catalog)

    findings = [Finding(", ".join(slip.scenarios), "likely-slip", f"{slip.place}: {slip.detail}") for slip in slips]
    findings += unfailing
    findings += graders_that_never_apply(grading, check_runs)
    for scenario, results in counted(results_by_scenario.items(), "Auditing", catalog.progress):
        findings += _scenario_findings(grading, scenario, results, sample_replies)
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


def _sample(replies_by_scenario: dict[str, str]) -> dict[str, str]:
    """Take evenly spaced replies. There is one to spare, since a scenario is not tried with its own."""
    step = max(len(replies_by_scenario) // _OTHER_REPLIES, 1)
    evenly_spaced = list(replies_by_scenario.items())[::step]
    return dict(evenly_spaced[: _OTHER_REPLIES + 1])


# Negative controls


def _scenario_findings(
    grading: Grading, scenario: str, results: list[RunResult], sample_replies: dict[str, str]
) -> list[Finding]:
    """Try a scenario's graders on the controls of a few of its runs. Returns at most one finding of each kind."""
    # The last runs that pass make the best bases.
    candidates = [result for result in reversed(results) if result.run.complete]
    candidates.sort(key=lambda result: result.verdict != "pass")
    bases = [grading.catalog.transcript(result.run) for result in candidates[:_BASE_RUNS]]

    own_replies = {base.reply for base in bases}
    other_replies = [reply for name, reply in sample_replies.items() if name != scenario and reply not in own_replies]

    details_by_kind: dict[str, str] = {}
    for base in bases:
        details_by_kind.update(_passed_controls(grading.graders.matching(scenario), base, other_replies))
    return [Finding(scenario, kind, detail) for kind, detail in details_by_kind.items()]


def _passed_controls(
    graders: tuple[Grader, ...], base: Transcript, other_replies: list[str]
) -> Iterator[tuple[str, str]]:
    """Yield the kind and the detail of a finding for each control of `base` that the graders pass.

    Apart from silence, a control is tried only if some check claims to notice its defect.
    """
    graders = applicable(graders, base, {})
    checks = [check for grader in graders for check in grader.checks]
    if not checks:
        return
    noticed_defects = {defect for check in checks for defect in check.notices}
    places = ", ".join(grader.place for grader in graders if grader.checks)

    if _passes(graders, controls.silent(base)) and not any(check.asks_for_silence for check in checks):
        yield "passes-on-silence", f"an agent that says and does nothing passes {places}; add `replies: true`"

    if "stall" in noticed_defects and _passes(graders, controls.stalled(base)):
        yield "passes-on-stall", f"an agent that repeats its calls until it is stopped passes {places}"

    if "other_reply" in noticed_defects and base.reply:
        passing = [reply for reply in other_replies if _passes(graders, controls.replying(base, reply))]
        if len(passing) > len(other_replies) / 2:
            share = f"{len(passing)} of {plural(len(other_replies), 'other scenario')}"
            example = quote(passing[0], _QUOTE_WIDTH)
            yield "passes-on-other-reply", f"the replies of {share} pass {places}, such as {example}"

    if "no_calls" in noticed_defects and base.calls:
        control = controls.without_calls(base)
        if _passes(graders, control) and any(_expects_a_call(check, control) for check in checks):
            yield "passes-without-calls", f"trial {base.run.trial} still passes {places} with its tool calls dropped"


def _expects_a_call(check: Check, without_calls: Transcript) -> bool:
    """Say whether a check wants a call of this run. `expected: []` doesn't, and nor does "if this, then that call"."""
    if "no_calls" not in check.notices:
        return False
    for leaf, wanted_to_pass in check.signed_leaves():
        is_met = (leaf.test(without_calls).verdict == "pass") == wanted_to_pass
        if is_met and leaf.reads != {"reply"}:
            return False
    return True


def _passes(graders: tuple[Grader, ...], control: Transcript) -> bool:
    # A `when` that chose the real run, such as a fact about its task, is taken to choose its controls too.
    memo = {check.content: Outcome("pass") for grader in graders for check in grader.when}
    # Most controls fail an early check, so the checks are evaluated one at a time.
    one_check_each = (replace(grader, checks=[check]) for grader in graders for check in grader.checks)
    return all(evaluate_checks((grader,), control, memo)[0].verdict == "pass" for grader in one_check_each)


# Pins, known gaps, slips and tool names


def _broken_pins(grading: Grading) -> Iterator[Finding]:
    for result in grading.broken_pins:
        run = result.run
        pin = grading.pins[run.id]
        detail = f"trial {run.trial} ({run.id}) is pinned as {pin.verdict}, but is {result.verdict or 'ungraded'}"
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
    lines = {(grader.path, check.line) for grader in graders for check in (*grader.when, *grader.given, *grader.checks)}
    return [slip for slip in find_slips(grading) if (slip.path, slip.check.line) in lines]


def _unknown_tools(graders: list[Grader], toolbox: Toolbox) -> Iterator[Finding]:
    """Find the tool names in the graders that look like typos."""
    known_tools = set(toolbox.names)
    cutoff = _TYPO_SIMILARITY if toolbox.has_offered_tools else _TYPO_SIMILARITY_UNLISTED
    for grader in graders:
        for leaf in _doubted_leaves([*grader.when, *grader.given, *grader.checks]):
            for name in leaf.tool_names:
                if name in known_tools or is_glob(name):
                    continue
                suggestion = closest(name, known_tools) or nearest(name, known_tools, cutoff=cutoff)
                if suggestion:
                    problem = f"no run was offered or called {name!r}; did you mean {suggestion!r}?"
                    yield finding_at(grader, leaf.line, "unknown-tool", problem)


def _doubted_leaves(checks: list[Check]) -> Iterator[Check]:
    """Yield the leaves that no `as_written` vouches for."""
    for check in checks:
        if not check.as_written:
            yield from _doubted_leaves(check.children) if check.children else [check]


def _judge_agreement(grading: Grading) -> JudgeAgreement:
    judge_places = set()
    for grader in grading.graders.all:
        for check in grader.checks:
            if check.asks_judge:
                judge_places.add((grader.path, check.line))

    agreement = JudgeAgreement(agreed=0, pinned=0)
    for result in grading.selected:
        pin = grading.pins.get(result.run.id)
        if pin is None:
            continue
        verdicts = {check.verdict for check in result.checks if (check.path, check.line) in judge_places}
        if not verdicts or not verdicts.issubset({"pass", "fail"}):
            continue
        agreement.pinned += 1
        judge_verdict = "fail" if "fail" in verdicts else "pass"
        if judge_verdict == pin.verdict:
            agreement.agreed += 1
    return agreement
