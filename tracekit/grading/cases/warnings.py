"""Warnings about text that was likely meant for a table of cases, or for another reading of its cells."""

from collections.abc import Iterator

from tracekit.checks.values import written
from tracekit.core.text import printable
from tracekit.grading.cases.slots import COLUMN_PLACEHOLDER, slots_in
from tracekit.grading.graders import Grader


def case_warnings(graders: list[Grader]) -> list[str]:
    messages: list[str] = []
    for grader in graders:
        if grader.cases:
            messages += grader.cases.table.warnings
            messages += _misread_columns(grader)
        else:
            messages += _unfilled_rubrics(grader)
    return list(dict.fromkeys(messages))


def _unfilled_rubrics(grader: Grader) -> Iterator[str]:
    for leaf in grader.leaves:
        if not leaf.asks_judge:
            continue
        for placeholder in COLUMN_PLACEHOLDER.finditer(written(leaf.argument)):
            yield (
                f"{grader.path}:{leaf.line}: nothing fills {placeholder[0]}, so the judge gets the rubric as it is "
                "written; a grader with `cases` fills it from a column"
            )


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
