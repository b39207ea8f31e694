"""Warnings about text that was likely meant for a table of cases, or for another reading of its cells."""

from collections.abc import Iterator

from tracekit.checks.values import written
from tracekit.core.text import printable
from tracekit.grading.cases.slots import COLUMN_PLACEHOLDER, slots_in
from tracekit.grading.graders import Grader


def case_warnings(graders: list[Grader]) -> list[str]:
    messages: list[str] = []
    for grader in graders:
        messages += _misread_columns(grader) if grader.cases else _unfilled_rubrics(grader)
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
    """Find the columns that seem to hold patterns or lists, but whose cells are each looked for as one plain text."""
    cases = grader.cases
    assert cases is not None
    for leaf in grader.leaves:
        for slot in slots_in(leaf.argument):
            if slot.misreadings and not leaf.as_written:
                scenario, misreading = next(iter(slot.misreadings.items()))
                place = f"{grader.path}:{slot.context.line}: {cases.place(scenario)}"
                yield printable(f"{place}: {misreading.advice}, or add `as_written: true`")
