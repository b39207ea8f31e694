"""Finding the cells that seem to mean something other than the one plain text that a check takes them for."""

import re
from collections.abc import Callable

from tracekit.checks.references import Misreading
from tracekit.checks.slips.corrections import shown
from tracekit.checks.slips.pattern_slips import looks_like_a_pattern
from tracekit.core.patterns import escaped
from tracekit.grading.cases.slots import Slot
from tracekit.grading.cases.table import Row

_EMPTY_CHOICE = re.compile(r"\A\|+|(?<!\\)\|+\Z|(?<!\\)\|(?=\|)")
_ANY_SEPARATOR = re.compile(r"[;|,\[\n]")
# A list as JSON or pandas writes it.
_IN_BRACKETS = re.compile(r"""\[\s*["'](.*)["']\s*\]""", re.DOTALL)
_BETWEEN_QUOTES = re.compile(r"""["']\s*,\s*["']""")
# As in a grader, commas make a list only of words in lower case. `Lima, Peru` is one phrase.
_WORDS_WITH_COMMAS = re.compile(r"[a-z][\w'’-]*(?:, ?[a-z][\w'’-]*)+")


def find_misreadings(slot: Slot, rows: dict[str, Row]) -> dict[str, Misreading]:
    """Return, by scenario, what the cells that fill a slot likely stand for."""
    find = _finder_for(slot)
    if find is None:
        return {}
    [column] = slot.columns
    misreadings = {}
    for scenario, row in rows.items():
        cell = row.cells[column]
        if isinstance(cell, str):
            misreading = find(cell, column)
            if misreading:
                misreadings[scenario] = misreading
    return misreadings


def _finder_for(slot: Slot) -> Callable[[str, str], Misreading | None] | None:
    if not slot.context.is_per_run or not slot.is_one_cell or slot.read_as == "json":
        return None
    if slot.read_as == "pattern":
        return _without_empty_choice if slot.context.use == "pattern" else None
    if slot.context.use == "pattern":
        return _as_pattern
    if slot.context.use == "glob":
        return _as_glob
    return _as_list if slot.context.is_mention else None


def _without_empty_choice(cell: str, column: str) -> Misreading | None:
    if not _EMPTY_CHOICE.search(cell):
        return None
    advice = f"{shown(cell)} has an empty alternative, so it matches any text; take out the `|`"
    return Misreading(_EMPTY_CHOICE.sub("", cell), advice)


def _as_glob(cell: str, column: str) -> Misreading | None:
    if "*" not in cell:
        return None
    remedy = f"write `{{$case: {column}, as: pattern}}`"
    return Misreading(cell, f"{shown(cell)} looks like a glob, but a cell is plain text; {remedy}")


def _as_pattern(cell: str, column: str) -> Misreading | None:
    is_a_pattern = looks_like_a_pattern(cell)
    as_list = None if is_a_pattern else _as_list(cell, column)
    if not is_a_pattern and as_list is None:
        return None
    remedy = f"write `{{$case: {column}, as: pattern}}`"
    if as_list:
        advice = f"{shown(cell)} looks like a list, but a cell is plain text; put `|` between its items, and {remedy}"
        return Misreading("|".join(map(escaped, as_list.meant)), advice)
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
