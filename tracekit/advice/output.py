"""What testing the graders found, and what asking a judge cost."""

from typing import TYPE_CHECKING

from tracekit.advice.audit import Audit
from tracekit.core.grouping import grouped
from tracekit.core.terminal import Screen
from tracekit.core.text import dollars, plural

if TYPE_CHECKING:
    from tracekit.project.judging import Asked

_MAX_EXAMPLES = 10


def print_audit(screen: Screen, audit: Audit) -> None:
    for kind, findings in grouped(audit.findings, lambda one: one.kind).items():
        screen.section(("✗ ", "fail"), (kind, "bold"))
        for finding in findings[:_MAX_EXAMPLES]:
            screen.line((finding.scenario, "note"), f"  {finding.detail}", indent=2)
        screen.rest(len(findings) - _MAX_EXAMPLES)
    if audit.judge.pinned:
        screen.section(f"The judge agrees with {audit.judge.agreed} of {plural(audit.judge.pinned, 'pin')}.")
    if audit.scenarios:
        found = plural(len(audit.findings), "finding") if audit.findings else "no findings"
        screen.section((f"{plural(audit.scenarios, 'scenario')} audited: {found}", "bold"))
    else:
        screen.section("Nothing to audit: no grader applies to any run. `tracekit init` writes starter graders.")


def print_asked(screen: Screen, judge: str, asked: "Asked") -> None:
    if not asked.questions:
        screen.line(f"There was nothing new to ask {judge}.")
        return
    used = f"{asked.input_tokens:,} tokens in, {asked.output_tokens:,} out · {dollars(asked.cost)}"
    failed = f" · {asked.failed:,} got no usable answer" if asked.failed else ""
    screen.line(f"Asked {judge} {plural(asked.questions, 'question')}: {used}{failed}")
    if asked.stopped_by:
        screen.line((f"Stopped asking, since the judge can't be used: {asked.stopped_by}", "fail"))
