"""Whether each check can fail: it did on a stored run, or it does on an altered one."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import islice
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from tracekit.advice.coverage import CheckRuns
from tracekit.advice.findings import Finding, finding_at
from tracekit.advice.opening import transcripts_by_group
from tracekit.advice.proofs.edits import without_doubts
from tracekit.advice.proofs.search import Proof, prove
from tracekit.advice.proofs.toolbox import Toolbox
from tracekit.checks.compiler import Check
from tracekit.checks.references import REFERENCE_KEYS, resolve
from tracekit.checks.slips.corrections import with_value
from tracekit.checks.values import MissingEvidence, written
from tracekit.core.grouping import grouped, interleaved
from tracekit.core.jsonish import one_or_many
from tracekit.core.patterns import PatternTimeout
from tracekit.core.run import Run
from tracekit.core.transcript import Transcript
from tracekit.grading.slips import Slip
from tracekit.index.catalog import Catalog

_RUNS_ALWAYS_ALTERED = 3
_MAX_RUNS_ALTERED = 200
_RUNS_KEPT_OPEN = 8


class AuditedCheck(Struct):
    """One check of a grader. Its fields are keys of `tracekit audit --format json`."""

    place: str
    name: str
    runs: int  # the selected runs that it applies to
    failed: int  # those of them that fail it
    can_fail: bool | None  # None if that could be neither shown nor ruled out


def audit_checks(
    checks: list[CheckRuns], slips: list[Slip], toolbox: Toolbox, catalog: Catalog
) -> tuple[list[AuditedCheck], list[Finding]]:
    """Try to make each check fail. Returns how each did, and a finding for each that can't."""
    audited = []
    findings = []
    proofs = _prove_unfailed(checks, slips, toolbox, catalog)
    for grader, check, name, verdicts in checks:
        failed = sum(verdict == "fail" for _, verdict in verdicts)
        proof = Proof(can_fail=True) if failed else proofs[check]
        place = f"{grader.path}:{check.line or grader.line}"
        audited.append(AuditedCheck(place, name, len(verdicts), failed, proof.can_fail))
        if proof.can_fail is False:
            findings.append(finding_at(grader, check.line, "cannot-fail", f"{name} can't fail: {proof.reason}"))
    return audited, findings


def _prove_unfailed(
    checks: list[CheckRuns], slips: list[Slip], toolbox: Toolbox, catalog: Catalog
) -> dict[Check, Proof]:
    """Look for a proof of each check that no stored run fails."""
    unfailed = [runs for runs in checks if all(verdict != "fail" for _, verdict in runs.verdicts)]
    checks_by_grader = grouped(unfailed, lambda runs: runs.grader)
    slips_by_place = grouped(slips, lambda slip: (slip.path, slip.check.line))
    # Graders aren't in the store's order, so to open the runs of each in turn would read a shard for every run.
    first_runs = {grader: _runs_always_altered(its_checks) for grader, its_checks in checks_by_grader.items()}
    open_other_run = lru_cache(maxsize=_RUNS_KEPT_OPEN)(lambda run_id: catalog.transcript(catalog.run(run_id)))
    proofs = {}
    for grader, transcripts in transcripts_by_group(catalog, first_runs, "Altering runs"):
        open_run = partial(_open_run, {one.run.id: one for one in transcripts}, open_other_run)
        for runs in checks_by_grader[grader]:
            # Graders that share a check through a YAML anchor have a copy each, on the same line.
            on_its_line = slips_by_place.get((grader.path, runs.check.line), [])
            own_slips = [slip for slip in on_its_line if slip.check.content == runs.check.content]
            proofs[runs.check] = _prove_on_some_run(runs, own_slips, toolbox, catalog, open_run)
    return proofs


def _runs_always_altered(checks: list[CheckRuns]) -> list[Run]:
    first_runs = [run for runs in checks for run in islice(_most_varied_first(runs), _RUNS_ALWAYS_ALTERED)]
    return list({run.id: run for run in first_runs}.values())


def _open_run(opened: dict[str, Transcript], open_other: Callable[[str], Transcript], run_id: str) -> Transcript:
    return opened[run_id] if run_id in opened else open_other(run_id)


def _prove_on_some_run(
    runs: CheckRuns, slips: list[Slip], toolbox: Toolbox, catalog: Catalog, open_run: Callable[[str], Transcript]
) -> Proof:
    grader = runs.grader
    check = _with_corrected_arguments(grader.as_written(runs.check), slips)
    # The judge is never asked about an altered run, so a condition that needs it is taken to hold still.
    conditions = [grader.as_written(one) for one in grader.conditions if not one.asks_judge]
    transcripts = _sample(check, list(_most_varied_first(runs)), catalog, open_run)
    proofs = []
    for transcript in islice(transcripts, _MAX_RUNS_ALTERED):
        proof = prove(check, conditions, without_doubts(transcript, grader.reply_from), toolbox)
        if proof.can_fail:
            return proof
        proofs.append(proof)
    left_some_out = next(transcripts, None) is not None
    if not proofs or left_some_out or any(proof.can_fail is None for proof in proofs):
        return Proof(can_fail=None)
    return proofs[0]


def _sample(
    check: Check, runs: list[Run], catalog: Catalog, open_run: Callable[[str], Transcript]
) -> Iterator[Transcript]:
    """Yield the first few runs, and then each that is unlike those before it in a way that may decide the matter.

    A check that takes a value from each run is another check on each, and one that compares turns needs two of them.
    """
    has_references = any(key in written(check.source) for key in REFERENCE_KEYS)
    chosen = runs[:_RUNS_ALWAYS_ALTERED]
    if has_references or any(leaf.kind == "max_overlap" for leaf in check.leaves()):
        chosen += catalog.in_order(runs[_RUNS_ALWAYS_ALTERED:])
    seen = set()
    for position, transcript in enumerate(open_run(run.id) for run in chosen):
        try:
            values = repr(resolve(check.source, transcript)) if has_references else ""
        except (MissingEvidence, PatternTimeout):
            continue
        traits = (values, transcript.turns > 1)
        if position < _RUNS_ALWAYS_ALTERED or traits not in seen:
            seen.add(traits)
            yield transcript


def _most_varied_first(runs: CheckRuns) -> Iterator[Run]:
    """Yield the runs to alter: those that pass, or else any. Each scenario's longest comes first."""
    usable = [(run, verdict) for run, verdict in runs.verdicts if run.model_calls]
    chosen = [run for run, verdict in usable if verdict == "pass"] or [run for run, _ in usable]
    chosen.sort(key=lambda run: -run.model_calls)
    by_scenario = grouped(chosen, lambda run: run.scenario)
    return interleaved(by_scenario.values())


def _with_corrected_arguments(check: Check, slips: list[Slip]) -> Check:
    """Correct the slips in a check's arguments, but keep its test. Runs are then altered to fit what was meant."""
    source = check.source
    try:
        for slip in slips:
            source = with_value(source, slip.keys, slip.value)
        return _with_source(check, source)
    except (LookupError, TypeError, ValueError):
        return check  # the corrections change its shape


def _with_source(check: Check, source: Any) -> Check:
    argument = source[check.kind]
    if not check.children:
        return replace(check, argument=argument)
    sources = one_or_many(argument)
    children = [_with_source(child, item) for child, item in zip(check.children, sources, strict=True)]
    return replace(check, argument=argument, children=children)
