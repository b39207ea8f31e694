"""Finding the cells that seem to hold a pattern or a list, but that a check looks for as one plain text."""

import re

from tracekit.checks.references import Misreading
from tracekit.checks.slips.corrections import shown
from tracekit.checks.slips.pattern_slips import looks_like_a_pattern
from tracekit.core.patterns import escaped
from tracekit.grading.cases.slots import Slot
from tracekit.grading.cases.table import Row

_ANY_SEPARATOR = re.compile(r"[;|,\[\n]")
# A list as JSON or pandas writes it.
_IN_BRACKETS = re.compile(r"""\[\s*["'](.*)["']\s*\]""", re.DOTALL)
_BETWEEN_QUOTES = re.compile(r"""["']\s*,\s*["']""")
# As in a grader, commas make a list only of words in lower case. `Lima, Peru` is one phrase.
_WORDS_WITH_COMMAS = re.compile(r"[a-z][\w'’-]*(?:, ?[a-z][\w'’-]*)+")


def find_misreadings(slot: Slot, rows: dict[str, Row]) -> dict[str, Misreading]:
    """Return, by scenario, what the cells that fill a slot likely stand for."""
    is_pattern = slot.context.use == "pattern"
    is_searched_for = slot.context.is_per_run and (is_pattern or slot.context.is_mention)
    if not is_searched_for or not slot.is_one_cell or slot.read_as:
        return {}
    [column] = slot.columns
    misreadings = {}
    for scenario, row in rows.items():
        cell = row.cells[column]
        if isinstance(cell, str):
            misreading = _as_pattern(cell, column) if is_pattern else _as_list(cell, column)
            if misreading:
                misreadings[scenario] = misreading
    return misreadings


def _as_pattern(cell: str, column: str) -> Misreading | None:
    if not looks_like_a_pattern(cell):
        return None
    remedy = f"write `{{$case: {column}, as: pattern}}`"
    # A run that has the very text shows that it was meant so.
    return Misreading(
        f"{cell}|{escaped(cell)}", f"{shown(cell)} looks like a pattern, but a cell is plain text; {remedy}"
    )


def _as_list(cell: str, column: str) -> Misreading | None:
    if not _ANY_SEPARATOR.search(cell):  # the usual case, which this finds sooner
        return None
    in_brackets = _IN_BRACKETS.fullmatch(cell)
    if in_brackets:
        parts = _BETWEEN_QUOTES.split(in_brackets[1])
    else:
        parts = re.split("," if _WORDS_WITH_COMMAS.fullmatch(cell) else r"[;|\n]", cell)
    items = [part.strip() for part in parts if part.strip()]
    if len(items) < (1 if in_brackets else 2):
        return None
    remedy = f'write the cells as JSON, such as ["a", "b"], and give the check `{{$case: {column}, as: json}}`'
    return Misreading(items, f"{shown(cell)} looks like a list, but a cell is one mention; {remedy}")
