"""Slots are the places in a grader that cells fill: text that has `{{column}}` in it, and `{$case: column}`."""

import copy
import glob
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any, Literal, NamedTuple

from tracekit.checks.compiler import COMBINERS, MODIFIERS
from tracekit.checks.families import CHECKS
from tracekit.checks.references import CASE, CaseReference
from tracekit.checks.shapes import choice
from tracekit.checks.values import AmbiguousCell, InvalidValue, YamlList, YamlMap, plain, written
from tracekit.core import jsonish
from tracekit.core.acts import SHELLS
from tracekit.core.patterns import escaped
from tracekit.grading.cases.shell import ShellTemplate
from tracekit.grading.cases.table import column_key, read_json_cell

# JSON's `{{"a": 1}}` and a Go template's `{{.Name}}` name no column. `{{"{{"}}` stands for the braces themselves.
COLUMN_PLACEHOLDER = re.compile(r"""\{\{ *(?:([\w#][^{}\n":]*?)|"\{\{"|'\{\{') *\}\}""")

# What the text in a slot is read as, and so what it takes for a cell to stay text there:
# - a `value` is compared with a run's, so a cell that spells a number matches that number too;
# - `text` is handed on as it is, to the user's Python or to the judge;
# - in a `pattern`, a `glob` and a `shell` command, a cell is escaped.
Use = Literal["value", "text", "pattern", "glob", "shell"]

_USES_IN_A_GRADER: dict[str, Use] = {
    "scenario": "text",
    "arguments": "text",
    "command": "shell",
    "verifier": "shell",
    "inputs": "glob",
    "reply_from": "pattern",
    "phases": "glob",
}
_USES_IN_A_CHECK: dict[str, Use] = {"with": "text", "judge": "text", "only_edits": "glob", "changes_only": "glob"}
# The keys of a call that hold no name of a tool or a file.
_VALUES_OF_A_CALL = ("args", "arguments", "result", "runs")
_PROMPT_MENTIONS = ("prompt_contains", "prompt_not_contains")
_SHELL_COMMAND_FLAG = re.compile(r"-[a-z]*c[a-z]*")
_NUMBER_OR_FLAG = re.compile(r"-?(?:0|[1-9][0-9]{0,97})(?:\.[0-9]+)?(?:e[-+]?[0-9]{1,2})?|true|false", re.I | re.ASCII)


class SlotContext(NamedTuple):
    """Where in a grader a slot is."""

    use: Use
    line: int
    # A slot in a check's argument is filled for each run. Any other is filled before the grader is compiled.
    is_per_run: bool = False
    in_schema: bool = False
    is_mention: bool = False
    key: str = ""  # in a check, the nearest key above it
    own_names: Sequence[str] = ()  # the placeholders that a script fills with random values


class Slot(CaseReference):
    """One slot. As text, it is what the grader has there."""

    context: SlotContext
    columns: list[str]
    texts: list[str]  # before, between and after the columns
    is_one_cell: bool  # it has one column, and no other text
    is_value: bool = False  # it is written `{$case: …}`
    _shell: ShellTemplate | None = None

    def filled(self, cells: dict[str, Any], has_types: bool) -> Any:
        """Return what stands here for a row. `has_types` is false of a spreadsheet, whose cells are all text."""
        if self._shell:
            return self._shell.command([text_of(cells[column]) for column in self.columns])
        use = self.context.use
        if not self.is_one_cell:
            texts = [_escaped(text_of(cells[column]), use) for column in self.columns]
            return "".join(chain.from_iterable(zip(self.texts, [*texts, ""], strict=True)))

        cell = cells[self.columns[0]]
        if self.read_as and isinstance(cell, str):
            return _as_json(cell, self.columns[0]) if self.read_as == "json" else cell
        if has_types:
            if self.is_value or type(cell) is str:
                return _escaped_value(cell, use)
            cell = text_of(cell)
        if use in ("value", "glob") and _NUMBER_OR_FLAG.fullmatch(cell):
            return AmbiguousCell(cell)
        return cell if use in ("value", "text") else _escaped(cell, use)


def text_of(cell: Any) -> str:
    """Return a cell as text. A list or an object is written as JSON."""
    if isinstance(cell, str):
        return str(cell)
    if isinstance(cell, dict | list):
        return jsonish.dumps(plain(cell))
    return "" if cell is None else written(cell)


def _as_json(text: str, column: str) -> Any:
    try:
        return read_json_cell(text)
    except ValueError as error:
        raise InvalidValue(f"the cell {column!r} is not JSON: {error}") from None


def _escaped(text: str, use: Use) -> str:
    if use == "pattern":
        return escaped(text)
    return glob.escape(text) if use == "glob" else text


def _escaped_value(cell: Any, use: Use) -> Any:
    if isinstance(cell, list):
        return [_escaped_value(item, use) for item in cell]
    if use == "pattern" and isinstance(cell, str | int | float):
        return escaped(text_of(cell))
    return _escaped(cell, use) if type(cell) is str else cell


# Finding the slots


def with_slots(grader: YamlMap, check_lists: Sequence[str]) -> YamlMap:
    """Copy a grader's mapping, with `{$case: Slot}` in place of each value that a cell fills. Raises InvalidValue."""
    script = grader.get("script")
    random = script.get("random") if isinstance(script, dict) else None
    own_names = list(random) if isinstance(random, dict) else []
    marked = copy.copy(grader)
    for key, value in grader.items():
        context = SlotContext(_USES_IN_A_GRADER.get(key, "value"), grader.lines[key], is_per_run=key == "category")
        if key in check_lists:
            marked[key] = _marked_checks(value, context)
        elif context.use == "shell" and isinstance(value, YamlList):
            marked[key] = _marked_words(value, context)
        elif key not in ("cases", "rows_with"):
            marked[key] = _marked(value, context._replace(own_names=own_names if key == "script" else ()))
    return marked


def _marked_words(words: YamlList, context: SlotContext) -> YamlList:
    """Mark a command that is a list. No shell reads its words, but for the script of `sh -c`."""
    marked = copy.copy(words)
    has_shell = False
    for position, word in enumerate(words):
        is_script = has_shell and _SHELL_COMMAND_FLAG.fullmatch(written(words[position - 1]))
        marked[position] = _marked(word, context._replace(use="shell" if is_script else "text"))
        has_shell = has_shell or written(word).rpartition("/")[2] in SHELLS
    return marked


def _marked_checks(checks: Any, context: SlotContext) -> Any:
    marked = copy.copy(checks)
    if isinstance(checks, YamlList):
        marked[:] = [_marked_checks(check, context) for check in checks]
    elif isinstance(checks, YamlMap):
        if CASE in checks:
            raise InvalidValue("a cell can't be a check; put `$case` in a check's value", checks.line)
        for key, value in checks.items():
            own = context._replace(line=checks.lines[key], key=key)
            if key in COMBINERS:
                marked[key] = _marked_checks(value, own)
            elif key in MODIFIERS:
                marked[key] = _marked(value, own)
            else:
                argument = own._replace(use=_use_in_check(key), is_per_run=True, in_schema=key == "reply_json")
                argument = argument._replace(is_mention=key.startswith("reply_mentions_") or key in _PROMPT_MENTIONS)
                marked[key] = _marked(value, argument)
    return marked


def _use_in_check(key: str) -> Use:
    if key.endswith("_matches"):
        return "pattern"
    if key in CHECKS.built_in_names and CHECKS[key].tool_names:
        return "glob"
    return _USES_IN_A_CHECK.get(key, "value")


def _marked(value: Any, context: SlotContext) -> Any:
    if isinstance(value, YamlMap):
        return {CASE: _value_slot(value, context)} if CASE in value else _marked_mapping(value, context)
    if isinstance(value, YamlList):
        marked = copy.copy(value)
        marked[:] = [_marked(item, context._replace(line=line)) for item, line in zip(value, value.lines, strict=True)]
        return marked
    text = _marked_text(value, context) if isinstance(value, str) else value
    return {CASE: text} if isinstance(text, Slot) else text


def _marked_mapping(mapping: YamlMap, context: SlotContext) -> YamlMap:
    marked = copy.copy(mapping)
    keys = []
    for key, value in mapping.items():
        own = context._replace(line=mapping.lines[key], key=key)
        marked[key] = _marked(value, _under(key, own))
        keys.append(_marked_text(key, own._replace(use="text", is_per_run=False)))
    return _with_keys(marked, keys)


def _under(key: str, context: SlotContext) -> SlotContext:
    """Return the context of a key's value."""
    if key in ("$fact", "$result"):  # one reference can't hold another
        return context._replace(use="pattern" if key == "$result" else "text", is_per_run=False)
    if key == "$matches" or (key == "pattern" and context.in_schema):
        return context._replace(use="pattern")
    if context.use == "glob" and (key in _VALUES_OF_A_CALL or key.startswith("$")):
        return context._replace(use="value")
    return context


def _value_slot(mapping: YamlMap, context: SlotContext) -> Slot:
    if not mapping.keys() <= {CASE, "as"} or isinstance(mapping[CASE], dict | list | None):
        raise InvalidValue("$case takes a column's name, and only `as` may stand beside it", mapping.line)
    read_as = choice("json", "pattern").read(mapping["as"]) if "as" in mapping else None
    column = written(mapping[CASE])
    slot = _slot(f"{column} as {read_as}" if read_as else column, [column], ["", ""], context)
    slot.is_value = True
    slot.read_as = read_as
    return slot


def _marked_text(text: str, context: SlotContext) -> str:
    """Return the slot for a text that names columns. Any other text is returned as what it stands for."""
    columns = []
    texts = [""]
    end = 0
    for placeholder in COLUMN_PLACEHOLDER.finditer(text):
        texts[-1] += text[end : placeholder.start()]
        end = placeholder.end()
        if placeholder[1] is None:
            texts[-1] += "{{"
        elif placeholder[1] in context.own_names:
            texts[-1] += placeholder[0]
        else:
            columns.append(placeholder[1])
            texts.append("")
    if not end:
        return text
    texts[-1] += text[end:]
    return _slot(text, columns, texts, context) if columns else texts[0]


def _slot(text: str, columns: list[str], texts: list[str], context: SlotContext) -> Slot:
    slot = Slot(text)
    slot.context = context
    slot.columns = [column_key(column) for column in columns]
    slot.texts = texts
    slot.is_one_cell = texts == ["", ""]
    if context.use == "shell":
        try:
            slot._shell = ShellTemplate(texts, slot.columns)
        except InvalidValue as invalid:
            raise InvalidValue(invalid.problem, context.line) from None
    return slot


# Using them


def slot_at(value: Any) -> Slot | None:
    """Return the slot that a value stands for, if it stands for one."""
    slot = value.get(CASE) if isinstance(value, dict) else None
    return slot if isinstance(slot, Slot) else None


def slots_in(value: Any) -> Iterator[Slot]:
    if isinstance(value, Slot):
        yield value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from slots_in(key)
            yield from slots_in(item)
    elif isinstance(value, list):
        for item in value:
            yield from slots_in(item)


def with_cells(value: Any, fill: Callable[[Slot], Any]) -> Any:
    """Copy a value, with what `fill` gives in place of each slot."""
    if type(value) is dict:  # all other mappings are from the file
        return fill(value[CASE])
    if isinstance(value, YamlList):
        items = YamlList([with_cells(item, fill) for item in value])
        items.__dict__ = value.__dict__  # its lines and spellings
        return items
    if isinstance(value, YamlMap):
        mapping = YamlMap({key: with_cells(item, fill) for key, item in value.items()})
        mapping.__dict__ = value.__dict__
        if Slot in map(type, value):
            return _with_keys(mapping, [fill(key) if isinstance(key, Slot) else key for key in value])
        return mapping
    return value


def _with_keys(mapping: YamlMap, keys: list[str]) -> YamlMap:
    """Copy a mapping, with other keys in the same order."""
    renamed = YamlMap(zip(keys, mapping.values(), strict=True))
    if len(renamed) < len(mapping):
        raise InvalidValue("a cell makes two keys of a mapping the same", mapping.line)
    renamed.line = mapping.line
    renamed.lines = {key: mapping.lines[old_key] for key, old_key in zip(keys, mapping, strict=True)}
    renamed.spellings = mapping.spellings
    return renamed
