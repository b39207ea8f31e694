"""Edits to the calls that a check expects or forbids."""

import glob
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from tracekit.advice.fix.edits import phrases
from tracekit.advice.fix.edits.candidate import Candidate, Failure, Style, in_form_of, replaced, shown, without
from tracekit.advice.fix.edits.values import (
    ACCEPTS_ANOTHER_OUTCOME,
    WEAKENS_PROHIBITION,
    can_be_expected,
    edit_value,
    is_prose,
    literal,
)
from tracekit.checks import references
from tracekit.checks.acts.pattern import ACT_KEYS
from tracekit.checks.call_differences import has_failed
from tracekit.checks.calls import CALL, TOOLS, CallPattern
from tracekit.checks.families.order import kept_by_only
from tracekit.checks.matchers import ResultText, is_operator
from tracekit.checks.mismatches import align, argument_mismatches
from tracekit.core.jsonish import one_or_many
from tracekit.core.text import clip
from tracekit.core.transcript import Call, Transcript

_ATTEMPT_WAS_REFUSED = "the runs did make that call, but `only` leaves it out"
_SKIPS_A_STEP = "models can agree on skipping a step, or on taking steps out of order"
_FROM_A_FAILED_CALL = "it copies a call that failed, and models can agree on a bad call"
_ANOTHER_TOOL = "nothing shows that the other tool does the same job"

_SIMILAR_NAMES = 0.85
_MAX_OTHER_TOOLS = 5
_MAX_CALL_SHOWN = 100
# Each edit of a longer list would cost more to try than it could be worth.
_MAX_CHANGED_CALLS = 20


def args_key(source: dict[str, Any]) -> str:
    return "arguments" if "arguments" in source else "args"


def as_mapping(source: Any) -> dict[str, Any]:
    """Return an expected call as a mapping, although it is written as a name."""
    return source if isinstance(source, dict) and not is_operator(source) else {"tool": source}


def _read(source: Any, run: Transcript) -> CallPattern:
    pattern: CallPattern = CALL.read(references.resolve(source, run))
    return pattern


@dataclass
class _Expected:
    """One item of a list of expected calls, as it is being edited."""

    source: Any
    position: int | None  # of the call that it is paired with


@dataclass
class _ListEdit:
    """Makes a list of expected calls fit the calls of a run, in one style."""

    run: Transcript
    style: Style
    calls: list[Call]
    forbids_extra: bool = False
    is_ordered: bool = False
    only: CallPattern | None = None
    changes: list[str] = field(default_factory=list)
    caution: str = ""

    def edit(self, sources: list[Any]) -> Candidate | None:
        """Return the edited list of expected calls, or None if this style has no edit that makes it fit."""
        patterns = [_read(source, self.run) for source in sources]
        counted = kept_by_only(patterns, self.only, self.run.calls) if self.only else list(range(len(patterns)))
        matched, near, missing, extra = align([patterns[number] for number in counted], self.calls)
        forbidden = extra if self.forbids_extra else []
        if len(near) + len(missing) + len(forbidden) > _MAX_CHANGED_CALLS:
            return None
        if self.style is Style.ACCEPT and (len(near) != 1 or missing or forbidden):
            return None

        items = [_Expected(source, None) for source in sources]
        for number, position in (matched | near).items():
            items[counted[number]].position = position
        for number, position in near.items():
            if not self._fit(items[counted[number]], patterns[counted[number]], self.calls[position]):
                return None
        dropped = []
        for number in (counted[number] for number in missing):
            if not self._rename(items[number], patterns[number], extra):
                dropped.append(number)
                self._note_dropped(patterns[number], later=items[number + 1 :])
        items = [item for number, item in enumerate(items) if number not in dropped]
        if self.forbids_extra:
            for position in extra:
                self._add(items, position, [patterns[number] for number in counted])
        if self.is_ordered and not self.changes:
            items.sort(key=lambda item: item.position or 0)
            self._note("expect the calls in the order in which they were made", _SKIPS_A_STEP)
        if not self.changes:
            return None
        return Candidate([item.source for item in items], tuple(self.changes), self.style, self.caution)

    def _note(self, change: str, caution: str = "") -> None:
        self.changes.append(change)
        self.caution = self.caution or caution

    def _fit(self, item: _Expected, pattern: CallPattern, call: Call) -> bool:
        """Edit an expected call so that a call to its tool fits it, and say whether that could be done."""
        source = dict(as_mapping(item.source))
        key = args_key(source)
        result = None if call.result is None else ResultText(call.result)
        for name, actual in ((key, call.args), ("result", result), ("ok", call.ok), ("exit_code", call.exit_code)):
            if name not in source or actual is None:
                continue
            if name == key and not isinstance(source[key], dict):
                return False
            edit = edit_value(source[name], actual, self.style, self.run, name="" if name == key else name)
            if edit is None:
                return False
            source[name] = edit.value
            caution = ""
            if name != key:
                caution = ACCEPTS_ANOTHER_OUTCOME
            elif has_failed(call):
                caution = _FROM_A_FAILED_CALL
            for change in edit.changes:
                self._note(f"{call.name}: {change}", edit.caution or caution)
        item.source = without(source, key) if source.get(key) == {} else source
        return True

    def _rename(self, item: _Expected, pattern: CallPattern, extra: list[int]) -> bool:
        """Give an expected call the name of a call that is left over, if that is the same but for its name."""
        for position in extra:
            call = self.calls[position]
            is_alike = any(phrases.similarity(name, call.name) >= _SIMILAR_NAMES for name in pattern.tools.globs)
            if (pattern.args or is_alike) and not argument_mismatches(pattern, call):
                extra.remove(position)
                old = item.source
                item.source = _with_tool(old, glob.escape(call.name))
                item.position = position
                # Where all calls are listed, this is to drop one and add one. Elsewhere, any look-up would fit.
                caution = "" if self.forbids_extra else _ANOTHER_TOOL
                self._note(f"expect {call.name} in place of {shown(_tool_of(old))}", caution)
                return True
        return False

    def _note_dropped(self, pattern: CallPattern, later: list[_Expected]) -> None:
        caution = ""
        left_out = [call for call in self.run.calls if self.only and self.only.test(call) is False]
        if any(pattern.test(call) is not False for call in left_out):
            caution = _ATTEMPT_WAS_REFUSED
        elif self.is_ordered and any(item.position is not None for item in later):
            caution = _SKIPS_A_STEP
        self._note(f"no longer expect {clip(pattern.text, _MAX_CALL_SHOWN)}", caution)

    def _add(self, items: list[_Expected], position: int, siblings: list[CallPattern]) -> None:
        call = self.calls[position]
        arguments = {} if self.style is Style.LOOSEN else _arguments_to_expect(call, siblings)
        name = glob.escape(call.name)
        source: Any = {"tool": name, "args": arguments} if arguments else name
        if call.acts and call.acts[0].is_known and any(pattern.acts for pattern in siblings):
            source = _by_first_act(call)
        later = [number for number, item in enumerate(items) if (item.position or 0) > position]
        items.insert(later[0] if later else len(items), _Expected(source, position))

        caution = ""
        if not siblings:  # an empty list forbids every call
            caution = WEAKENS_PROHIBITION
        elif has_failed(call):
            caution = _FROM_A_FAILED_CALL
        elif self.style is Style.LOOSEN:
            caution = "the runs don't agree on its arguments"
        self._note(f"also expect {clip(CALL.read(source).text, _MAX_CALL_SHOWN)}", caution)


def _by_first_act(call: Call) -> dict[str, str]:
    """Describe a call by what it did, since its tool's name would fit any command or file."""
    act = call.acts[0]
    if act.kind == "run":
        return {"runs": shlex.quote(act.words[0])}
    return {"reads" if act.kind == "read" else "edits": glob.escape(act.path)}


def _arguments_to_expect(call: Call, siblings: list[CallPattern]) -> dict[str, Any]:
    """Choose the arguments of a new expected call, going by how exact the others are."""
    arguments = call.args if isinstance(call.args, dict) else {}
    of_same_tool = [pattern for pattern in siblings if pattern.tools[call.name]]
    if of_same_tool:
        checked = {key for pattern in of_same_tool for key in pattern.args or {}}
        arguments = {key: value for key, value in arguments.items() if key in checked}
    elif siblings and not any(pattern.args for pattern in siblings):
        return {}
    return {
        key: literal(value)
        for key, value in sorted(arguments.items())  # so that runs agree, in whatever order they wrote them
        if not is_prose(value) and can_be_expected({key: value})
    }


def _tool_key(source: dict[str, Any]) -> str:
    return "name" if "name" in source else "tool"


def _tool_of(source: Any) -> Any:
    mapping = as_mapping(source)
    return mapping.get(_tool_key(mapping), "*")


def _with_tool(source: Any, tool: Any) -> Any:
    mapping = as_mapping(source)
    if mapping is not source and isinstance(tool, str):
        return tool
    return mapping | {_tool_key(mapping): tool}


def calls_match_edits(failure: Failure) -> Iterator[Candidate]:
    argument = failure.argument
    run = failure.run
    if references.is_reference(argument["expected"]):
        return
    only = _read(argument["only"], run) if "only" in argument else None
    for style in Style:
        list_edit = _ListEdit(
            run,
            style,
            calls=[call for call in run.calls if only is None or only.test(call) is not False],
            forbids_extra=argument.get("extra") != "allow",
            is_ordered=argument.get("order") == "exact",
            only=only,
        )
        edit = list_edit.edit(one_or_many(argument["expected"]))
        if edit:
            yield edit._replace(value=argument | {"expected": in_form_of(argument["expected"], edit.value)})
    if argument.get("order") == "exact":
        yield Candidate(argument | {"order": "any"}, ("accept the calls in any order",), Style.ACCEPT, _SKIPS_A_STEP)


def calls_in_order_edits(failure: Failure) -> Iterator[Candidate]:
    for style in Style:
        edit = _ListEdit(failure.run, style, failure.run.calls, is_ordered=True).edit(one_or_many(failure.argument))
        if edit and edit.value:
            yield edit._replace(value=in_form_of(failure.argument, edit.value))


def calls_tool_edits(failure: Failure) -> Iterator[Candidate]:
    """Edit the first expected call that wasn't made."""
    sources = one_or_many(failure.argument)
    for number, source in enumerate(sources):
        if failure.passes_with([source]):
            continue
        for edit in _single_call_edits(source, failure, others=without(sources, number)):
            edited = replaced(sources, number, *edit.value)
            if edited:
                yield edit._replace(value=in_form_of(failure.argument, edited))
        return


def calls_tool_any_edits(failure: Failure) -> Iterator[Candidate]:
    sources = one_or_many(failure.argument)
    for number, source in enumerate(sources):
        for edit in _single_call_edits(source, failure, others=[]):
            if edit.value:
                edited = replaced(sources, number, *edit.value)
                yield edit._replace(value=in_form_of(failure.argument, edited))


def _single_call_edits(source: Any, failure: Failure, others: list[Any]) -> Iterator[Candidate]:
    """Yield what one expected call could become, as a list that is empty where it is dropped."""
    run = failure.run
    other_patterns = [_read(other, run) for other in others]
    calls = [call for call in run.calls if not any(pattern.args and pattern.test(call) for pattern in other_patterns)]
    # Of calls that are equally near, the first is taken. A retry that worked is better evidence than the try before.
    calls.sort(key=has_failed)
    for style in Style:
        edit = _ListEdit(run, style, calls).edit([source])
        if edit:
            yield edit

    pattern = _read(source, run)
    names = {call.name for call in calls if not any(one.tools[call.name] for one in [pattern, *other_patterns])}
    nearest_first = sorted(names, key=lambda name: (-phrases.similarity(name, shown(_tool_of(source))), name))
    for name in nearest_first[:_MAX_OTHER_TOOLS]:
        tools = [*one_or_many(_tool_of(source)), glob.escape(name)]
        change = f"accept {name} as well as {shown(_tool_of(source))}"
        if failure.passes_with([_with_tool(source, tools)]):
            yield Candidate([_with_tool(source, tools)], (change,), Style.ACCEPT, _ANOTHER_TOOL)


def forbidden_call_edits(failure: Failure) -> Iterator[Candidate]:
    sources = one_or_many(failure.argument)
    yield from _without_forbidden_acts(sources, failure)
    kept = [source for source in sources if failure.passes_with([source])]
    if kept:
        changes = tuple(f"no longer forbid {shown(source)}" for source in sources if source not in kept)
        yield Candidate(kept, changes, Style.LOOSEN)


def _without_forbidden_acts(sources: list[Any], failure: Failure) -> Iterator[Candidate]:
    """Take the commands or globs that a run has out of a forbidden call's list, and keep the others."""
    for number, source in enumerate(sources):
        for key in ACT_KEYS:
            items = as_mapping(source).get(key)
            if not isinstance(items, list):
                continue
            # An exclusion forbids nothing by itself.
            exclusions = [item for item in items if key != "runs" and str(item).startswith("!")]
            met = [item for item in items if item not in exclusions]
            met = [item for item in met if not failure.passes_with([source | {key: [item, *exclusions]}])]
            kept = [item for item in items if item not in met]
            if met and len(kept) > len(exclusions):
                edited = replaced(sources, number, source | {key: kept})
                changes = tuple(f"no longer forbid {shown(item)}" for item in met)
                yield Candidate(in_form_of(failure.argument, edited), changes, Style.ACCEPT)


def only_tools_edits(failure: Failure) -> Iterator[Candidate]:
    if failure.argument == "offered":
        return
    allowed = TOOLS.read(references.resolve(failure.argument, failure.run))
    names = sorted({call.name for call in failure.run.calls if not allowed[call.name]})
    changes = tuple(f"also allow {name}" for name in names)
    yield Candidate([*one_or_many(failure.argument), *map(glob.escape, names)], changes, Style.ACCEPT)
