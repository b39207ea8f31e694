"""Finding the cells that seem to mean something other than the one plain text that a check takes them for."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from tracekit.checks.families import CHECKS
from tracekit.checks.references import Misreading
from tracekit.checks.slips.corrections import shown
from tracekit.checks.slips.pattern_slips import looks_like_a_pattern
from tracekit.core.patterns import escaped
from tracekit.grading.cases.slots import Slot, SlotContext
from tracekit.grading.cases.spellings import is_grouped_by_a_dot, other_spellings
from tracekit.grading.cases.table import Row

_EMPTY_CHOICE = re.compile(r"\A\|+|(?<!\\)\|+\Z|(?<!\\)\|(?=\|)")
_ANY_SEPARATOR = re.compile(r"[;|,\[\n]")
# A list as JSON or pandas writes it.
_IN_BRACKETS = re.compile(r"""\[\s*["'](.*)["']\s*\]""", re.DOTALL)
_BETWEEN_QUOTES = re.compile(r"""["']\s*,\s*["']""")
# As in a grader, commas make a list only of words in lower case. `Lima, Peru` is one phrase.
_WORDS_WITH_COMMAS = re.compile(r"[a-z][\w'’-]*(?:, ?[a-z][\w'’-]*)+")
_BOUNDS = ("$gt", "$gte", "$lt", "$lte")

# Takes a cell and its column.
_Finder = Callable[[str, str], Misreading | None]


def find_misreadings(slot: Slot, rows: dict[str, Row], has_types: bool) -> dict[str, Misreading]:
    """Return, by scenario, what the cells that fill a slot likely stand for."""
    finders = [find for find in (_finder_for(slot), _spelling_finder_for(slot, has_types)) if find]
    misreadings = {}
    for find in finders:
        [column] = slot.columns
        for scenario, row in rows.items():
            cell = row.cells[column]
            if isinstance(cell, str) and scenario not in misreadings:
                misreading = find(cell, column)
                if misreading:
                    misreadings[scenario] = misreading
    return misreadings


def _finder_for(slot: Slot) -> _Finder | None:
    if not slot.context.is_per_run or not slot.is_one_cell or slot.read_as == "json":
        return None
    if slot.read_as == "pattern":
        return _without_empty_choice if slot.context.use == "pattern" else None
    if slot.context.use == "pattern":
        return _as_pattern
    if slot.context.use == "glob":
        return _as_glob
    return _as_list if slot.context.is_mention else None


def _spelling_finder_for(slot: Slot, has_types: bool) -> _Finder | None:
    context = slot.context
    if not context.is_per_run or len(slot.columns) > 1 or slot.read_as:
        return None
    if _is_a_limit(context):
        return None if has_types else _as_thousands  # JSON's dot is a decimal point
    if context.use == "pattern" or (context.use == "value" and not context.in_schema):
        return partial(_as_any_spelling, slot)
    return None


def _is_a_limit(context: SlotContext) -> bool:
    """Say whether a slot is the bound of a comparison, a check, a count of calls or a schema."""
    if "min" in context.key or "max" in context.key:
        # An argument may have such a name too.
        return context.key in CHECKS.built_in_names or context.use == "glob" or context.in_schema
    return context.key in _BOUNDS


def _as_thousands(cell: str, column: str) -> Misreading | None:
    if not is_grouped_by_a_dot(cell):
        return None
    digits = cell.replace(".", "")
    problem = f"the dot in the limit {shown(cell)} is read as a decimal point, but may separate thousands"
    return Misreading(int(digits), f"{problem}; write {shown(digits)} or {shown(f'{cell}0')}")


def _as_any_spelling(slot: Slot, cell: str, column: str) -> Misreading | None:
    """Widen a slot so that it matches its cell's other spellings too."""
    others = other_spellings(cell)
    if not others:
        return None
    spellings = [cell, *others]
    meant: Any
    if slot.context.use == "pattern":
        meant = f"(?:{'|'.join(map(escaped, spellings))})".join(slot.texts)
    else:
        values = [slot.filled({column: spelling}, has_types=False) for spelling in spellings]
        # Under `$contains`, a choice of values would have to equal the whole text.
        is_a_part = slot.context.key == "$contains"
        meant = {"$matches": "|".join(map(escaped, values))} if is_a_part else {"$one_of": values}
    problem = f"{shown(cell)} doesn't match {' or '.join(map(shown, others))}, which it may stand for"
    remedy = "write the cell as the run has it, in a column formatted as text"
    return Misreading(meant, f"{problem}; {remedy}", is_likely=False, spellings=others)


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
