"""Warnings about text that was likely meant for a table of cases, or for another reading of its cells."""

import re
from collections.abc import Callable, Iterator

from tracekit.checks.slips.pattern_slips import looks_like_a_pattern
from tracekit.checks.values import written
from tracekit.grading.cases.slots import COLUMN_PLACEHOLDER, slots_in
from tracekit.grading.graders import Grader

_ROWS_SEARCHED = 200
# A list as JSON or pandas writes it, or with semicolons or bars between its items.
_LIST = re.compile(r"""\[\s*["'].*["']\s*\]|[^;|\n]+(?:[;|][^;|\n]+)+""")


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
            if not slot.is_one_cell or slot.read_as or leaf.as_written:
                continue
            [column] = slot.columns
            is_suspect: Callable[[str], object]
            if slot.context.use == "pattern":
                is_suspect = looks_like_a_pattern
                problem = f"a pattern, but a cell is plain text; write `{{$case: {column}, as: pattern}}`"
            elif leaf.kind.startswith("reply_mentions_"):
                is_suspect = _LIST.fullmatch
                problem = (
                    'a list, but a cell is one mention; write the cells as JSON, such as ["a", "b"], '
                    f"and the check as `{leaf.kind}: {{$case: {column}, as: json}}`"
                )
            else:
                continue
            for row in cases.table.rows[:_ROWS_SEARCHED]:
                cell = row.cells[column]
                if isinstance(cell, str) and is_suspect(cell):
                    place = f"{grader.path}:{slot.context.line}: {cases.path}:{row.line}"
                    yield f"{place} looks like {problem}, or add `as_written: true`"
                    break
