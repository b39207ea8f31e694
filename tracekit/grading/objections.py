"""Objections: what keeps a grading from exiting with 0 although no single run is to blame.

The exit status, the warnings, JSON, JUnit and the pytest plugin all draw on this one list, and so they agree.
"""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Literal, NamedTuple

from tracekit.core.text import nearest, plural, some_of

if TYPE_CHECKING:
    from tracekit.grading.grading import Grading

# How a grading's messages list names.
first_few = partial(some_of, limit=5)
# Finding the nearest name takes a search of all the scenarios, so only the first graders that match no run get one.
_MAX_HINTS = 10
# The output has other places for these kinds.
_SHOWN_ELSEWHERE = ("pass-rate", "broken-pin", "damaged-store", "nothing-graded", "stale-scenario")


class Objection(NamedTuple):
    """One reason for an exit status of 1, if its verdict is `fail`, or else of 3."""

    kind: str
    verdict: Literal["fail", "unknown"]
    message: str

    @property
    def is_warning(self) -> bool:
        return self.kind not in _SHOWN_ELSEWHERE


def find_objections(grading: "Grading") -> list[Objection]:
    objections = [*_idle_names(grading), *_against_baseline(grading)]
    rate_gate = grading.rate_gate
    if rate_gate and not rate_gate.holds and (grading.contrast is None or grading.contrast.rate_fell):
        objections.append(Objection("pass-rate", "fail", rate_gate.reason))
    missing = grading.missing_from_newest
    if missing:
        message = f"--require-all: the newest recording lacks {plural(len(missing), 'scenario')}: {first_few(missing)}"
        objections.append(Objection("missing-scenarios", "unknown", message))
    if grading.catalog.is_damaged:
        message = "a file of the store is damaged, so runs may be missing; `tracekit verify` says which"
        objections.append(Objection("damaged-store", "unknown", message))
    if grading.hides_failure:
        message = "--check leaves out failures: without it, the exit status is 1"
        objections.append(Objection("hidden-failure", "unknown", message))
    if not grading.total:
        objections.append(Objection("nothing-graded", "unknown", grading.why_empty or "no current run was graded"))
    return objections


def broken_pin_messages(grading: "Grading") -> list[str]:
    messages = []
    for result in grading.broken_pins:
        title = f"{grading.selected_titles.of(result.run)} {result.run.short_id}"
        for pin in grading.pins_broken_by(result):
            note = f" ({pin.note})" if pin.note else ""
            actual = pin.actual(result)
            now = (
                "no check of that name applies to it" if pin.check and not actual else f"is now {actual or 'ungraded'}"
            )
            messages.append(f"{title} is {pin.claim}{note}, but {now}")
    return messages


def _idle_names(grading: "Grading") -> Iterator[Objection]:
    if not grading.idle_graders or not grading.catalog.runs:
        return
    scenarios = grading.covered_by_scenario.keys()
    stale_scenarios = {result.run.scenario for result in grading.selected if result.run.id in grading.stale}
    stale_names = {name for scenario in stale_scenarios for name in grading.graders.names_matching(scenario)}
    for position, (grader, idle_names) in enumerate(grading.idle_graders.items()):
        stale = [repr(name) for name in idle_names if name in stale_names]
        if stale:
            problem = f"{grader.place}: scenario {first_few(stale)} has only stale runs"
            yield Objection("stale-scenario", "unknown", f"{problem}; `tracekit run --stale` records it again")
        names = [name for name in idle_names if name not in stale_names]
        if not names:
            continue
        if grader.cases and grader.stimulus:
            hint = f"; `tracekit run --stale` records new rows, such as {grader.cases.place(names[0])}"
        else:
            near = nearest(names[0].replace("*", ""), scenarios, cutoff=0) if position < _MAX_HINTS else None
            hint = f"; the nearest is {near!r}" if near else ""
        message = f"{grader.place}: scenario {first_few([repr(name) for name in names])} matches no run{hint}"
        yield Objection("idle-grader", "unknown", message)


def _against_baseline(grading: "Grading") -> Iterator[Objection]:
    contrast = grading.contrast
    if contrast is None:
        return
    for message in broken_pin_messages(grading):
        yield Objection("broken-pin", "fail", message)
    for problem in contrast.problems:
        yield Objection("baseline", "unknown", f"{contrast.name} can't be evaluated in full: {problem}")
    if contrast.overtaken:
        message = (
            f"{first_few(contrast.overtaken)} was recorded here and fails more than {contrast.name} does, but a later "
            f"recording from {contrast.name} keeps it out of the totals; record again, or delete it"
        )
        yield Objection("overtaken", "unknown", message)
    dropped = contrast.dropped_scenarios
    if dropped and grading.require_all:
        message = f"--require-all: graded at {contrast.name}, and not here: {first_few(dropped)}"
        yield Objection("missing-scenarios", "unknown", message)
