"""The text output of `audit`."""

from tracekit.advice.audit import Audit
from tracekit.core.grouping import grouped
from tracekit.core.terminal import Screen
from tracekit.core.text import plural

_MAX_EXAMPLES = 10


def print_audit(screen: Screen, audit: Audit) -> None:
    for kind, findings in grouped(audit.findings, lambda finding: finding.kind).items():
        screen.section(("✗ ", "fail"), (kind, "bold"))
        for finding in findings[:_MAX_EXAMPLES]:
            screen.line((finding.scenario, "note"), f"  {finding.detail}", indent=2)
        screen.rest(len(findings) - _MAX_EXAMPLES)

    if audit.judge.pinned:
        screen.section(f"The judge agrees with {audit.judge.agreed} of {plural(audit.judge.pinned, 'pin')}.")
    if audit.scenarios:
        count = plural(len(audit.findings), "finding") if audit.findings else "no findings"
        screen.section((f"{plural(audit.scenarios, 'scenario')} audited: {count}", "bold"))
    else:
        screen.section("Nothing to audit: no grader applies to any run. `tracekit init` writes starter graders.")
