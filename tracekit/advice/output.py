"""The text output of `audit`."""

from collections.abc import Iterable

from tracekit.advice.audit import Audit
from tracekit.advice.soundness import AuditedCheck
from tracekit.advice.truth import Agreement
from tracekit.core.grouping import grouped
from tracekit.core.run import Run
from tracekit.core.terminal import Screen
from tracekit.core.text import plural, some_of

_MAX_EXAMPLES = 10


def print_audit(screen: Screen, audit: Audit, runs: Iterable[Run]) -> None:
    """Write an audit. `runs` are those that it covered."""
    for kind, findings in grouped(audit.findings, lambda finding: finding.kind).items():
        screen.section(("✗ ", "fail"), (kind, "bold"))
        # A grader that covers many scenarios has the same fault in each.
        by_detail = list(grouped(findings, lambda finding: finding.detail).items())
        for detail, alike in by_detail[:_MAX_EXAMPLES]:
            screen.line((some_of([finding.scenario for finding in alike]), "note"), f"  {detail}", indent=2)
        screen.rest(len(by_detail) - _MAX_EXAMPLES)

    _print_checks(screen, audit.checks)
    if isinstance(audit.truth, Agreement):
        _print_agreement(screen, audit.truth, runs)
    if audit.judge.pinned:
        screen.section(f"The judge agrees with {audit.judge.agreed} of {plural(audit.judge.pinned, 'pin')}.")
    if audit.scenarios or audit.findings:
        count = plural(len(audit.findings), "finding") if audit.findings else "no findings"
        screen.section((f"{plural(audit.scenarios, 'scenario')} audited: {count}", "bold"))
    else:
        screen.section("Nothing to audit: no grader applies to any run. `tracekit init` writes starter graders.")


def _print_checks(screen: Screen, checks: list[AuditedCheck]) -> None:
    """Name the checks that were neither shown to be able to fail nor found unable to."""
    unproved = [check for check in checks if check.can_fail is None and check.runs]
    if not unproved:
        return
    screen.section(
        ("? ", "unknown"),
        (f"not shown to be able to fail: {len(unproved):,} of {plural(len(checks), 'check')}", "bold"),
    )
    for check in unproved[:_MAX_EXAMPLES]:
        screen.line((check.name, "note"), f"  {check.place}: failed on none of {plural(check.runs, 'run')}", indent=2)
    screen.rest(len(unproved) - _MAX_EXAMPLES)


def _print_agreement(screen: Screen, truth: Agreement, runs: Iterable[Run]) -> None:
    agreed = truth.both_pass + truth.both_fail
    total = agreed + len(truth.disagreements) + truth.unknown
    kappa = "undefined" if truth.kappa is None else f"{truth.kappa:.2f}"
    unknown = f"; {truth.unknown:,} unknown" if truth.unknown else ""
    screen.section((f"Agrees with the truth on {agreed:,} of {plural(total, 'run')} (kappa {kappa}){unknown}", "bold"))
    rows = [
        ("graded pass", f"{truth.both_pass:,}", f"{truth.false_pass:,}"),
        ("graded fail", f"{truth.false_fail:,}", f"{truth.both_fail:,}"),
    ]
    screen.table(("", "truly pass", "truly fail"), rows, right=(1, 2), indent=2)

    runs_by_id = {run.id: run for run in runs}
    false_passes = truth.disagreements[: truth.false_pass]
    false_failures = truth.disagreements[truth.false_pass :]
    for title, run_ids in (("False passes", false_passes), ("False failures", false_failures)):
        if run_ids:
            screen.section((title, "bold"))
        for run_id in run_ids[:_MAX_EXAMPLES]:
            run = runs_by_id[run_id]
            screen.line((run.title, "note"), f"  {run.short_id}", indent=2)
        screen.rest(len(run_ids) - _MAX_EXAMPLES)
