"""What `verify` found, and what `prune` would delete."""

from collections import Counter

from tracekit.core.run import SHORT_ID
from tracekit.core.terminal import Screen
from tracekit.core.text import plural
from tracekit.store.layout import Store
from tracekit.upkeep.pruning import Plan
from tracekit.upkeep.verifying import Verified

_MAX_RECORDINGS = 20


def print_verified(screen: Screen, verified: Verified, store: Store) -> None:
    for finding in verified.findings:
        screen.line((f"{store}/{finding.file}", "fail" if finding.damage else "unknown"), " ", finding.problem)
        rows = [
            [f"{run.scenario} #{run.trial}", run.id[:SHORT_ID], "lost" if run.lost else "incomplete"]
            for run in finding.runs
        ]
        screen.table((), rows, indent=2)
        if not finding.all_named:
            screen.line("Any runs that began in the part that is gone are lost, and can't be named.", indent=2)
    damaged = sum(finding.damage for finding in verified.findings)
    screen.section(f"{plural(verified.files, 'file')} read; " + (f"{damaged:,} damaged" if damaged else "no damage"))


def print_doomed(screen: Screen, plan: Plan) -> None:
    counts = Counter(run.recording for run in plan.doomed)
    screen.table((), [[name, plural(runs, "run")] for name, runs in counts.most_common(_MAX_RECORDINGS)], indent=2)
    if (more := len(counts) - _MAX_RECORDINGS) > 0:
        screen.line(f"and {plural(more, 'more recording')}", indent=2)
    if plan.pinned:
        screen.line(f"Keeping {plural(len(plan.pinned), 'pinned run')}")
