"""The values that a cell of a table might have in place of one that a run doesn't bear out."""

import re
from collections.abc import Iterator
from typing import Any

from tracekit.advice.fix.edits import phrases
from tracekit.advice.fix.edits.phrases import Phrase
from tracekit.advice.fix.edits.texts import user_text
from tracekit.checks.values import canonical, written
from tracekit.core.transcript import PLACEHOLDER, Transcript
from tracekit.grading.cases.slots import Slot, slot_at

_SEVERAL_NAMES = "nothing shows which name in the reply is the answer"
_SEVERAL_TOOLS = "nothing shows which of the tools that were called is meant"
_WHOLE_REPLY = "nothing shows which part of the reply is the answer"
_MAX_ANSWER_CHARS = 200
_MAX_NAMES = 6
# Words with capitals, that don't begin a sentence.
_NAME = re.compile(r"(?<=[\w,:*] )[*\"']*([A-ZÀ-Þ][\w'’-]+(?: [A-ZÀ-Þ][\w'’-]+)*)")


def answers_in_reply(wanted: str, run: Transcript) -> Iterator[Phrase]:
    """Yield what a reply has for an expected answer, the likeliest first."""
    reply = run.reply.strip()
    given = user_text(run)
    if PLACEHOLDER in reply:
        return
    wants_a_value = phrases.is_value(wanted)
    bare = reply.strip("*`\"'").removesuffix(".").strip("*`\"'")
    is_like_the_answer = len(bare.split()) <= len(wanted.split()) + 1 and not phrases.is_negative(bare)
    if bare and is_like_the_answer and phrases.is_value(bare) == wants_a_value:
        if wants_a_value:  # so that 42 comes before "42 apples"
            yield from phrases.near(wanted, reply, given)
        yield Phrase(bare)
    if wanted[:1].isupper() and not wants_a_value:
        names = list(dict.fromkeys(name for name in _NAME.findall(reply) if name.casefold() not in given.casefold()))
        is_clear = len(names) == 1 and not phrases.is_negative(reply)
        for name in names[:_MAX_NAMES]:
            yield Phrase(name, doubt="" if is_clear else _SEVERAL_NAMES)
    yield from phrases.near(wanted, reply, given)
    for whole in (bare, reply):
        if 0 < len(whole) <= _MAX_ANSWER_CHARS:
            yield Phrase(whole, doubt="" if is_like_the_answer and whole != bare else _WHOLE_REPLY)


def tools_called(run: Transcript) -> Iterator[Phrase]:
    names = list(dict.fromkeys(call.name for call in run.calls))
    for name in names[:_MAX_NAMES]:
        yield Phrase(name, doubt="" if len(names) == 1 else _SEVERAL_TOOLS)


def changed_cells(template: Any, old: Any, new: Any) -> Iterator[tuple[Slot, Any]]:
    """Yield the slots of a check that an edit to its filled form changes, each with its new cell."""
    slot = slot_at(template)
    if slot is not None:
        if len(slot.columns) == 1 and canonical(old) != canonical(new):
            yield from ((slot, cell) for cell in _cell_in(slot, new))
    elif isinstance(template, dict) and isinstance(new, dict):
        for key in template:
            if key in new:
                yield from changed_cells(template[key], old[key], new[key])
    elif isinstance(template, list) and isinstance(new, list) and len(new) == len(template):
        for items in zip(template, old, new, strict=True):
            yield from changed_cells(*items)


def _cell_in(slot: Slot, value: Any) -> Iterator[Any]:
    """Yield the cell with which a slot has this value, if there is one."""
    is_escaped = slot.context.use == "pattern" and not slot.read_as
    if slot.is_one_cell and not is_escaped:
        yield value
        return
    before, after = slot.texts
    text = written(value)
    if not isinstance(value, dict | list) and text.startswith(before) and text.endswith(after):
        cell = text.removeprefix(before).removesuffix(after)
        yield re.sub(r"\\(\W)", r"\1", cell) if is_escaped else cell
