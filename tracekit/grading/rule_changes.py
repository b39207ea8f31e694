"""Finding what the graders no longer ask. Such an edit turns CI green without a better agent, so it is always shown."""

from collections.abc import Iterator
from typing import NamedTuple

from tracekit.grading.flips import pair_checks
from tracekit.grading.grading import Grading
from tracekit.grading.pins import format_key
from tracekit.grading.rates import format_rate
from tracekit.grading.state import Rules, State, rules_of


class RuleChange(NamedTuple):
    """One change to what counts against CI, with the entries of `scenario` that it concerns, if it concerns some."""

    change: str
    scenarios: list[str]


def find_rule_changes(baseline: State, grading: Grading) -> list[RuleChange]:
    today = rules_of(grading.graders.all)
    scenarios_by_change: dict[str, list[str]] = {}
    for name in {**baseline.rules, **today}:
        for change in dict.fromkeys(_changes(baseline.rules.get(name, Rules()), today.get(name))):
            scenarios_by_change.setdefault(change, []).append(name)
    changes = [RuleChange(change, scenarios) for change, scenarios in scenarios_by_change.items()]

    rate_before = format_rate(baseline.rate_gate.minimum) if baseline.rate_gate else "none"
    rate = "none" if grading.min_pass_rate is None else format_rate(grading.min_pass_rate)
    if rate != rate_before and baseline.current:
        changes.append(RuleChange(f"min_pass_rate {rate_before} → {rate}", []))
    for key, verdict in baseline.pins.items():
        pin = grading.pins.get(key)
        if pin is None or pin.verdict != verdict:
            how = f"changed to {pin.verdict}" if pin else "removed"
            changes.append(RuleChange(f"pin of {format_key(key)} as {verdict} {how}", []))
    judge = grading.graders.judgements.judge
    if baseline.judge and judge and baseline.judge != judge:
        changes.append(RuleChange(f"judge {baseline.judge} → {judge}, so its flips compare two judges", []))
    return changes


def _changes(before: Rules, after: Rules | None) -> Iterator[str]:
    if after is None:
        names = ", ".join(check.name for check in before.checks)
        yield f"grader removed, with its checks {names}" if names else "grader removed"
        return

    successors = {old: after.checks[new] for new, old in pair_checks(before.checks, after.checks).items()}
    for position, check in enumerate(before.checks):
        successor = successors.get(position)
        if successor is None:
            yield f"check {check.name} removed"
            continue
        if check.contract and not successor.contract:
            yield f"check {check.name} is no longer a contract"
        if successor.known_gap and not check.known_gap and successor.known_gap in before.known_gaps:
            yield f"check {check.name} moved under the known gap: {successor.known_gap}"
    yield from (f"known gap added: {gap}" for gap in after.known_gaps if gap not in before.known_gaps)
    yield from (f"known gap removed: {gap}" for gap in before.known_gaps if gap not in after.known_gaps)
    if sorted(before.pass_if) != sorted(after.pass_if):
        yield f"pass_if {', '.join(before.pass_if) or 'none'} → {', '.join(after.pass_if) or 'none'}"
