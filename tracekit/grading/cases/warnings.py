"""Warnings about text that was likely meant for a table of cases, or for another reading of its cells."""

from collections.abc import Collection, Iterator

from tracekit.core.errors import TracekitError
from tracekit.core.text import printable
from tracekit.grading.cases.placeholders import unfilled_in, unfilled_in_stimulus
from tracekit.grading.cases.slots import slots_in
from tracekit.grading.graders import Grader


def case_warnings(graders: list[Grader]) -> list[str]:
    messages: list[str] = []
    for grader in graders:
        if grader.cases:
            messages += grader.cases.table.warnings
            messages += _misread_columns(grader)
        messages += _unfilled_placeholders(grader)
    return list(dict.fromkeys(messages + stimulus_warnings(graders)))


def stimulus_warnings(graders: list[Grader]) -> list[str]:
    """List the placeholders that the agent would get as they are written."""
    paths = {grader.cases: grader.path for grader in graders if grader.cases}
    return [f"{path}:{one.line}: {one.advice}" for cases, path in paths.items() for one in unfilled_in_stimulus(cases)]


def refuse_running_without_cells(graders: list[Grader], scenarios: Collection[str]) -> None:
    """Stop before some scenarios are run, if the agent would get an unfilled placeholder and nothing of its row."""
    for grader in graders:
        cases = grader.cases
        if cases is None or cases.rows.keys().isdisjoint(scenarios) or list(slots_in(cases.stimulus_source)):
            continue
        for placeholder in unfilled_in_stimulus(cases):
            place = f"{grader.path}:{placeholder.line}"
            raise TracekitError(f"{place}: the agent would get no cell of its row: {placeholder.advice}")


def _unfilled_placeholders(grader: Grader) -> Iterator[str]:
    for check in grader.conditions_and_checks:
        for placeholder in unfilled_in(check, grader):
            yield f"{grader.path}:{placeholder.line or grader.line}: {placeholder.advice}"


def _misread_columns(grader: Grader) -> Iterator[str]:
    """Find the columns that are likely misread, such as those that hold patterns but are looked for as plain text."""
    cases = grader.cases
    assert cases is not None
    for leaf in grader.leaves:
        for slot in slots_in(leaf.argument):
            likely = [(scenario, one) for scenario, one in slot.misreadings.items() if one.is_likely]
            if likely and not leaf.as_written:
                scenario, misreading = likely[0]
                place = f"{grader.path}:{slot.context.line}: {cases.place(scenario)}"
                yield printable(f"{place}: {misreading.advice}, or add `as_written: true`")
