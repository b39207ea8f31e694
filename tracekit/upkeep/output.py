"""The text output of `verify` and `prune`."""

from collections import Counter

from tracekit.core.run import SHORT_ID
from tracekit.core.terminal import Screen
from tracekit.core.text import plural
from tracekit.store.layout import Store
from tracekit.upkeep.pruning import PrunePlan
from tracekit.upkeep.verifying import VerifyReport

_MAX_RECORDINGS = 20


def print_verify_report(screen: Screen, report: VerifyReport, store: Store) -> None:
    for finding in report.findings:
        style = "fail" if finding.damage else "unknown"
        screen.line((f"{store}/{finding.file}", style), " ", finding.problem)
        rows = [
            [f"{run.scenario} #{run.trial}", run.id[:SHORT_ID], "lost" if run.lost else "incomplete"]
            for run in finding.runs
        ]
        screen.table((), rows, indent=2)
        if not finding.all_named:
            screen.line("Any runs that began in the missing data are lost, and can't be named.", indent=2)

    damaged_files = [finding.file for finding in report.findings if finding.damage]
    damage = f"{len(damaged_files):,} damaged" if damaged_files else "no damage"
    screen.section(f"{plural(report.files, 'file')} read; {damage}")


def print_prune_plan(screen: Screen, plan: PrunePlan) -> None:
    runs_by_recording = Counter(run.recording for run in plan.to_delete)
    rows = [[name, plural(count, "run")] for name, count in runs_by_recording.most_common(_MAX_RECORDINGS)]
    screen.table((), rows, indent=2)
    if len(runs_by_recording) > len(rows):
        screen.line(f"and {plural(len(runs_by_recording) - len(rows), 'more recording')}", indent=2)
    if plan.pinned:
        screen.line(f"Keeping {plural(len(plan.pinned), 'pinned run')}")
