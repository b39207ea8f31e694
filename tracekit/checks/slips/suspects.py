"""The places in each kind of check that could hold a slip."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from tracekit.checks.calls import TOOLS, NameFilter, tool_names_in
from tracekit.checks.compiler import Check
from tracekit.checks.matchers import ResultText, is_operator
from tracekit.checks.memo import once_per_run
from tracekit.checks.references import CASE, is_reference, resolve_cells
from tracekit.checks.shapes import Deferred
from tracekit.checks.slips import yaml_traps
from tracekit.checks.slips.act_slips import Files
from tracekit.checks.slips.command_slips import command_as_tool_suspects, command_suspects, rule_as_tool_suspects
from tracekit.checks.slips.corrections import Correction, EvidentSlip, Spot, Suspect, with_value
from tracekit.checks.slips.fact_slips import fact_suspects, reference_suspects
from tracekit.checks.slips.forbidden_acts import forbidden_act_suspects
from tracekit.checks.slips.mention_slips import mention_suspects
from tracekit.checks.slips.pattern_slips import pattern_suspects
from tracekit.checks.slips.schema_slips import missing_type_suspects, schema_corrections
from tracekit.checks.slips.seen_values import SeenValues
from tracekit.checks.slips.tool_schemas import offered_schemas
from tracekit.checks.slips.tool_slips import NO_SELECTOR, Selector, argument_name_suspects, tool_suspects, tools_called
from tracekit.checks.slips.value_slips import ValueSource, value_suspects
from tracekit.checks.text.characters import in_normal_form
from tracekit.checks.text.escapes import unescaped
from tracekit.checks.values import InvalidValue, MissingEvidence
from tracekit.core.transcript import Transcript

_MAX_ROWS_KEPT = 256
# A mention is found in any of Unicode's forms. The rest hand their text on, or read what the model didn't write.
_KINDS_WITH_ANY_FORM = ("reply_mentions_", "prompt_", "user_matches", "judge", "python", "max_overlap")
_KINDS_WITH_GLOBS = ("only_edits", "changes_only")


def find_suspects(check: Check, spot: Spot, *, is_negated: bool = False) -> Iterator[Suspect]:
    """List the suspects in a check and in those under it. `spot` is the check's mapping."""
    if check.as_written:
        return
    argument = spot.child(check.kind)
    if check.children:
        if check.kind == "not":
            is_negated = not is_negated
        for child, child_spot in zip(check.children, argument.items(), strict=True):
            yield from find_suspects(child, child_spot, is_negated=is_negated)
        return
    text = repr(argument.value)  # which is much quicker to search than the value
    if "$fact" in text:
        yield from reference_suspects(argument)
    if "$result" in text:
        for pattern in argument.find_all("$result"):
            yield from pattern_suspects(pattern, _all_results, is_for_a_value=True)
    if not is_reference(argument.value):
        yield from _argument_suspects(check.kind, argument, is_negated)
    if CASE in text and (check.kind in _KINDS_WITH_GLOBS or (check.definition and check.definition.tool_names)):
        yield _CallsFromCells(check.kind, argument, is_negated)
    if CASE in text:
        reads_reply = check.kind.startswith("reply_")
        yield from [_MisreadCell(spot, reads_reply) for spot in argument.find_all(CASE) if spot.value.misreadings]
    if CASE in text and check.kind in ("reply_mentions_any", "reply_mentions_all", "reply_matches"):
        from tracekit.checks.slips.word_slips import word_suspects  # most graders have no cases

        yield from word_suspects(argument, _said, is_a_pattern=check.kind == "reply_matches")


class _MisreadCell(Suspect):
    """A cell that may stand for something else, such as a pattern, a list, or a date in another format."""

    def __init__(self, spot: Spot, reads_reply: bool) -> None:
        self._spot = spot
        self._reads_reply = reads_reply
        self.may_match_too_much = any(misreading.is_likely for misreading in spot.value.misreadings.values())

    def corrections(self, run: Transcript, thorough: bool) -> Sequence[Correction]:
        misreading = self._spot.value.misreadings.get(run.run.scenario)
        if misreading is None:
            return ()
        # A correction is compiled for each row, which would make a table of dates three times slower to grade.
        if self._reads_reply and misreading.spellings and not _may_have_said(misreading.spellings, run):
            return ()
        keys = self._spot.keys[:-1]
        is_among_others = isinstance(misreading.meant, list) and isinstance(keys[-1], int)
        value = {"$one_of": misreading.meant} if is_among_others else misreading.meant
        return [Correction(keys, value, self._spot.line, misreading.advice, "", is_tentative=True, is_in_a_cell=True)]


def _may_have_said(texts: Sequence[str], run: Transcript) -> bool:
    """Say whether the model wrote the digits of one of these texts, with or without anything between them."""
    said = _digits_of(" ".join(_said(run)))
    return any(_digits_of(text) in said for text in texts)


def _digits_of(text: str) -> str:
    return "".join(filter(str.isdigit, in_normal_form(unescaped(text))))


class _CallsFromCells(Suspect):
    """Calls or files that a table's cells describe. They may have the same slips as if they were in the grader."""

    def __init__(self, kind: str, argument: Spot, is_negated: bool) -> None:
        self._kind = kind
        self._is_negated = is_negated
        self._argument = argument
        self._suspects: dict[str, list[Suspect]] = {}  # by the filled argument, which many rows share

    def corrections(self, run: Transcript, thorough: bool) -> Sequence[Correction]:
        try:
            filled = resolve_cells(self._argument.value, run.run.scenario)
            suspects = self._suspects_in(filled)
        except (MissingEvidence, InvalidValue):  # the check's own outcome says so
            return ()
        keys = self._argument.keys
        return [
            correction._replace(
                keys=keys,
                value=with_value(filled, correction.keys[len(keys) :], correction.value),
                is_tentative=True,  # a failure cites its row, and `fix` proposes another cell
                is_in_a_cell=True,
            )
            for suspect in suspects
            for correction in suspect.corrections(run, thorough)
        ]

    def _suspects_in(self, filled: Any) -> list[Suspect]:
        key = repr(filled)
        if key not in self._suspects:
            if len(self._suspects) == _MAX_ROWS_KEPT:
                self._suspects.clear()
            argument = self._argument._replace(value=filled)
            self._suspects[key] = list(_argument_suspects(self._kind, argument, self._is_negated))
        return self._suspects[key]


def _argument_suspects(kind: str, spot: Spot, is_negated: bool) -> Iterator[Suspect]:
    if not repr(spot.value).isascii() and not kind.startswith(_KINDS_WITH_ANY_FORM):
        from tracekit.checks.slips.form_slips import form_suspects  # few graders have such text

        yield from form_suspects(spot)
    match kind:
        case "calls_tool" | "tool_args" | "calls_tool_any" | "calls_in_order":
            yield from _call_suspects(spot, passes_if_absent=is_negated)
        case "does_not_call" | "does_not_call_with":
            yield from _call_suspects(spot, passes_if_absent=not is_negated)
            if not is_negated:
                yield from forbidden_act_suspects(spot)
        case "calls_match":
            only = spot.field("only")
            counted = tool_names_in(only.value) if only else []
            selector = Selector(only=NameFilter([*counted]) if counted else None)
            yield from _call_suspects(spot.field("expected"), selector=selector)
            yield from _call_suspects(only, is_one=True, selector=Selector(tool_names_in(spot.value["expected"])))
        case "after_last" | "last_call" | "call_count":
            yield from _call_suspects(spot.field("call"), is_one=True, passes_if_absent=True)
            for key in ("of", "is"):
                yield from _call_suspects(spot.field(key), is_one=True)
            yield from _call_suspects(spot.field("then"))
        case "only_edits":
            yield from _glob_suspects(spot, "edit")
        case "changes_only":
            yield from _glob_suspects(spot, "change")
        case "diff_matches":
            for pattern in spot.items():
                yield from pattern_suspects(pattern, _added)
        case "waits_for":
            yield from _call_suspects(spot.field("call"), is_one=True, passes_if_absent=True)
            yield from _call_suspects(spot.field("after"))
        case "only_tools" if spot.value != "offered":
            yield from tool_suspects(spot)
        case "args_grounded":
            yield from argument_name_suspects(spot)
        case "reply_matches" | "reply_not_matches":
            yield from pattern_suspects(spot, _said)
        case "tool_result_matches" | "tool_result_not_matches":
            yield from pattern_suspects(spot, _all_results)
        case "user_matches":
            yield from pattern_suspects(spot, _shown)
        case "reply_mentions_any" | "reply_mentions_all" | "reply_mentions_none":
            yield from mention_suspects(spot, _said)
        case "prompt_contains" | "prompt_not_contains":
            yield from mention_suspects(spot, _shown)
        case "prompt_occurrences" if isinstance(spot.value["text"], str):
            yield from map(EvidentSlip, yaml_traps.text_traps(spot.child("text")))
        case "final_status":
            for status in spot.items():
                yield from value_suspects(status, ValueSource("status", _statuses))
        case "reply_equals" if isinstance(spot.value, dict):
            yield from value_suspects(spot, ValueSource("field", _reply_as_value))
        case "reply_equals" if isinstance(spot.value, str) and not spot.spelling.is_block:
            yield from map(EvidentSlip, yaml_traps.text_traps(spot))
        case "reply_json":
            yield from map(EvidentSlip, schema_corrections(spot))
            yield from missing_type_suspects(spot)
        case "fact":
            yield from fact_suspects(spot)


def _call_suspects(
    spot: Spot | None, *, is_one: bool = False, selector: Selector = NO_SELECTOR, passes_if_absent: bool = False
) -> Iterator[Suspect]:
    """List the suspects in a call pattern, or in a list of them. `passes_if_absent` is true of a forbidden call."""
    if spot is None:
        return
    yield from command_as_tool_suspects(spot)
    yield from tool_suspects(spot, is_a_call=is_one, selector=selector)
    for call in spot.items():
        if not isinstance(call.value, dict) or is_reference(call.value):
            continue
        if is_operator(call.value):
            yield from _name_patterns(call)
            continue
        tool = call.field("tool", "name")
        if tool:
            yield from tool_suspects(tool, selector=selector)
            yield from _name_patterns(tool)
        yield from _act_suspects(call)
        tools = _read_tools(tool)
        args = call.field("args", "arguments")
        if args and isinstance(args.value, dict):
            schemas = partial(offered_schemas, names=tools)
            source = ValueSource("argument", partial(_arguments, tools), schemas, is_of_tool=tools.__getitem__)
            yield from value_suspects(args, source._replace(passes_if_absent=passes_if_absent))
        result = call.field("result")
        if result:
            source = ValueSource("field", partial(_results, tools), is_of_tool=tools.__getitem__)
            yield from value_suspects(result, source)


def _act_suspects(call: Spot) -> Iterator[Suspect]:
    """List the suspects in a call pattern's `runs`, `reads` and `edits`, and a `tool` that stands for one of them."""
    yield from rule_as_tool_suspects(call)
    if "runs" in call.value:
        yield from command_suspects(call.child("runs"))
    if "reads" in call.value:
        yield from _glob_suspects(call.child("reads"), "read")
    if "edits" in call.value:
        yield from _glob_suspects(call.child("edits"), "edit")


def _glob_suspects(spot: Spot, kind: Files) -> Iterator[Suspect]:
    from tracekit.checks.slips.glob_slips import glob_suspects  # only the graders of coding agents have globs

    return glob_suspects(spot, kind)


def _name_patterns(spot: Spot) -> Iterator[Suspect]:
    for item in spot.items():
        pattern = item.field("$matches")
        if pattern:
            yield from pattern_suspects(pattern, tools_called, is_for_a_value=True)
        for operator in ("$one_of", "$not"):
            names = item.field(operator)
            if names:
                yield from tool_suspects(names)
                yield from _name_patterns(names)


def _read_tools(spot: Spot | None) -> NameFilter:
    """Read the tools of a call pattern. Where the run supplies them, any tool may be meant."""
    if spot is None or is_reference(spot.value):
        return NameFilter(["*"])
    try:
        tools: NameFilter = TOOLS.read(spot.value)
    except Deferred:
        return NameFilter(["*"])
    return tools


def _arguments(tools: NameFilter, run: Transcript) -> list[Any]:
    return _arguments_of(run, _names_called(tools, run))


def _results(tools: NameFilter, run: Transcript) -> list[Any]:
    return _results_of(run, _names_called(tools, run))


def _names_called(tools: NameFilter, run: Transcript) -> frozenset[str]:
    return frozenset([name for name in tools_called(run) if tools[name]])


@once_per_run
def _arguments_of(run: Transcript, names: frozenset[str]) -> SeenValues:
    return SeenValues([call.args for call in run.calls if call.name in names])


@once_per_run
def _results_of(run: Transcript, names: frozenset[str]) -> SeenValues:
    return SeenValues([ResultText(call.result) for call in run.calls if call.name in names and call.result is not None])


def _all_results(run: Transcript) -> list[str]:
    return [call.result for call in run.calls if call.result]


def _statuses(run: Transcript) -> list[Any]:
    return [round_.status for round_ in run.rounds if round_.status]


def _reply_as_value(run: Transcript) -> list[Any]:
    return [ResultText(run.reply.strip())]


def _said(run: Transcript) -> list[str]:
    return [run.reply, *(round_.all_text for round_ in run.rounds)]


def _added(run: Transcript) -> list[str]:
    from tracekit.checks.families.workspace import added_texts  # few graders have such a check

    return [text for _, text in added_texts(run.whole)]


def _shown(run: Transcript) -> list[str]:
    return [message.text for message in run.messages if message.role != "assistant"]
