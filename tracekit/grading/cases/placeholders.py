"""Placeholders that nothing fills: `{column}` and the like, and `{{column}}` in a grader without `cases`."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from tracekit.checks.compiler import Check
from tracekit.checks.slips.corrections import Spot, shown
from tracekit.checks.slips.names import placeholders_in
from tracekit.core.errors import FileError
from tracekit.core.keys import digest
from tracekit.core.text import printable
from tracekit.core.transcript import Transcript
from tracekit.core.verdicts import Outcome, Verdict
from tracekit.grading.cases.cases import Cases
from tracekit.grading.cases.slots import COLUMN_PLACEHOLDER, slot_at, slots_in
from tracekit.grading.cases.table import MissingColumn, column_key, read_table
from tracekit.grading.graders import Grader
from tracekit.grading.sources import Sources


class Unfilled(NamedTuple):
    """A placeholder that a check takes for plain text."""

    text: str
    column: str  # by `column_key`
    line: int | None
    advice: str


def unfilled_in(check: Check, grader: Grader) -> Iterator[Unfilled]:
    """Yield the placeholders that nothing fills, in a check of this grader and in those under it."""
    if check.as_written:
        return
    if check.children:
        for child in check.children:
            yield from unfilled_in(child, grader)
        return
    source = Spot(check.source, (), check.line)
    for argument in [source.child(key) for key in (check.kind, "with") if key in check.source]:
        for text, line in _texts_in(argument):
            if grader.cases:
                yield from _mistyped(text, line, grader.cases.table.columns, ", or add `as_written: true`")
            else:
                yield from _lacking_a_table(text, line)


def unfilled_in_stimulus(cases: Cases) -> Iterator[Unfilled]:
    """Yield the placeholders for columns that the agent isn't given. It may fill in any other itself."""
    source = cases.stimulus_source
    given = {column for slot in slots_in(source) for column in slot.columns}
    for field in source:
        for text, line in _texts_in(Spot(source, (), source.line).child(field)):
            for placeholder in _mistyped(text, line, cases.table.columns - given):
                is_shell_variable = field == "command" and placeholder.text[0] == "$" and placeholder.text.isupper()
                if not is_shell_variable:
                    yield placeholder


def _texts_in(spot: Spot) -> Iterator[tuple[str, int | None]]:
    """Yield the texts and keys at any depth of a value, each with its line."""
    value = spot.value
    slot = slot_at(value)
    if slot is not None:
        # A third pair of braces is not part of the slot, and so is left around the cell.
        yield f"{{{slot.columns[0]}}}" if slot.texts == ["{", "}"] else "\n".join(slot.texts), slot.context.line
    elif isinstance(value, str):
        yield value, spot.line
    elif isinstance(value, list):
        for item in spot.items():
            yield from _texts_in(item)
    elif isinstance(value, dict):
        if list(value.values()) == [None]:  # without quotes, YAML reads `{column}` as a mapping
            yield f"{{{next(iter(value))}}}", spot.line
        for key in value:
            if not key.startswith("$"):  # an operator may have a column's name
                yield key, spot.child(key).line
            yield from _texts_in(spot.child(key))


def _mistyped(text: str, line: int | None, columns: frozenset[str], other_remedy: str = "") -> Iterator[Unfilled]:
    for placeholder, name in placeholders_in(text).items():
        # `{{name}}` is still here only if its braces were escaped.
        is_meant_as_text = COLUMN_PLACEHOLDER.fullmatch(placeholder) or f"/{name}>" in text
        if column_key(name) in columns and not is_meant_as_text:
            problem = f"nothing fills {shown(placeholder)}, so it is plain text"
            remedy = f'to use the column, write `"{{{{{name}}}}}"`{other_remedy}'
            yield Unfilled(placeholder, column_key(name), line, printable(f"{problem}; {remedy}"))


def _lacking_a_table(text: str, line: int | None) -> Iterator[Unfilled]:
    for match in COLUMN_PLACEHOLDER.finditer(text):
        if match[1]:
            problem = f"nothing fills {shown(match[0])}, so it is plain text"
            remedy = "to use a column, give this grader `cases`, or add `as_written: true`"
            yield Unfilled(match[0], column_key(match[1]), line, printable(f"{problem}; {remedy}"))


def is_in_any_table(column: str, sources: Sources) -> bool:
    """Say whether some grader's table has a column."""
    for name, content in sources.tables_by_name.items():
        with suppress(MissingColumn, FileError):  # the table's own grader reports what is wrong with it
            if column in read_table(content, name, (column,), (column,)).columns:
                return True
    return False


def doubting_placeholders(grader: Grader, is_a_column: Callable[[str], bool]) -> Grader:
    """Make a grader's checks `unknown` in place of passing, where an unfilled placeholder names a column."""
    searches = dict(grader.slip_searches)

    def doubting(check: Check, harmless_verdict: Verdict) -> Check:
        placeholders = [one for one in unfilled_in(check, grader) if is_a_column(one.column)]
        if not placeholders:
            return check
        doubted = _doubted(check, placeholders, harmless_verdict)
        if check in searches:
            searches[doubted] = searches.pop(check)
        return doubted

    return replace(
        grader,
        when=[doubting(check, "fail") for check in grader.when],  # a failure there skips the run
        given=[doubting(check, "pass") for check in grader.given],
        checks=[doubting(check, "pass") for check in grader.checks],
        slip_searches=searches,
    )


def _doubted(check: Check, placeholders: list[Unfilled], harmless_verdict: Verdict) -> Check:
    def test(run: Transcript) -> Outcome:
        outcome = check.test(run)
        if outcome.verdict != harmless_verdict:
            return outcome
        # A run that has the very text, such as the tag `<answer>`, shows that it was meant.
        texts = _texts_read_by(check, run)
        lines = [f"likely slip: {one.advice}" for one in placeholders if not any(one.text in text for text in texts)]
        return Outcome("unknown", "\n".join(dict.fromkeys(lines)), outcome.evidence) if lines else outcome

    content = digest(check.content, harmless_verdict, *[one.advice for one in placeholders])
    return replace(check, test=test, content=content)


def _texts_read_by(check: Check, run: Transcript) -> list[str]:
    """Return the parts of a run in which a check may have found a text. There are none for a judge or for Python."""
    texts = []
    if "reply" in check.reads:
        texts += [run.reply, *(round_.all_text for round_ in run.rounds)]
    if "calls" in check.reads:
        texts += [text for call in run.calls for text in (call.arguments, call.result or "")]
    if check.reads & {"prompt", "user"}:
        texts += [message.text for message in run.messages]
    return texts
