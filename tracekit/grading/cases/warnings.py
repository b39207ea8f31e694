"""Warnings about text that was likely meant for a table of cases, or for another reading of its cells."""

from collections.abc import Iterator

from tracekit.checks.slips.pattern_slips import looks_like_a_pattern
from tracekit.checks.values import written
from tracekit.grading.cases.slots import PLACEHOLDER, slots_in, text_of
from tracekit.grading.graders import Grader

_ROWS_SEARCHED_FOR_PATTERNS = 200


def case_warnings(graders: list[Grader]) -> list[str]:
    messages: list[str] = []
    for grader in graders:
        messages += _columns_of_patterns(grader) if grader.cases else _unfilled_rubrics(grader)
    return list(dict.fromkeys(messages))


def _unfilled_rubrics(grader: Grader) -> Iterator[str]:
    for leaf in grader.leaves:
        for placeholder in PLACEHOLDER.finditer(written(leaf.argument)) if leaf.asks_judge else ():
            yield (
                f"{grader.path}:{leaf.line}: nothing fills {placeholder[0]}, so the judge gets the rubric as it is "
                "written; a grader with `cases` fills it from a column"
            )


def _columns_of_patterns(grader: Grader) -> Iterator[str]:
    """Find the columns that stand for a whole pattern and seem to hold patterns, but are looked for as plain text."""
    cases = grader.cases
    assert cases is not None
    for leaf in grader.leaves:
        for slot in slots_in(leaf.argument):
            if slot.setting.use != "pattern" or not slot.is_one_cell or slot.read_as or leaf.as_written:
                continue
            [column] = slot.columns
            for row in cases.table.rows[:_ROWS_SEARCHED_FOR_PATTERNS]:
                if looks_like_a_pattern(text_of(row.cells[column])):
                    yield (
                        f"{grader.path}:{slot.setting.line}: {cases.path}:{row.line} looks like a pattern, but a cell "
                        f"is plain text; write `{{$case: {column}, as: pattern}}`, or add `as_written: true`"
                    )
                    break
