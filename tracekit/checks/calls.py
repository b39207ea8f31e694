"""Call patterns describe a tool call in a grader: by the tool's name, or as `{tool, args, result, ok, exit_code}`.

With `runs`, `reads` or `edits`, a pattern describes a call by what it did, whatever its tool is named.
"""

from collections.abc import Callable, Iterable
from copy import copy
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from typing import Any

from tracekit.checks.acts.pattern import ACT_FIELDS, ActPattern, ending_of, format_act
from tracekit.checks.doubt import all_hold, any_holds
from tracekit.checks.matchers import MATCHER, Matcher, ResultText, is_negated, is_operator
from tracekit.checks.shapes import FLAG, TEXT, Shape, list_of, mapping_with, wrong_value
from tracekit.checks.text.second_reading import takes_second_reading
from tracekit.checks.values import InvalidValue, RunData, canonical, plain, written
from tracekit.core import jsonish
from tracekit.core.acts import Act
from tracekit.core.text import clip, quote
from tracekit.core.transcript import PLACEHOLDER, Call

# A reason shows this much of a call's arguments.
ARGUMENT_CHARS = 160
_ACT_ASPECTS = {"run": "all the commands", "edit": "all the edits", "read": "all the reads"}


class NameFilter(dict[str, bool]):
    """A set of names, globs and matchers. `names[name]` says whether a name fits one of them.

    It is a dict so that each name is worked out once, and is then a plain look-up.
    """

    def __init__(self, items: list[str | Matcher]) -> None:
        self.globs = [item for item in items if isinstance(item, str)]
        self.matchers = [item for item in items if callable(item)]

    def __missing__(self, name: str) -> bool:
        fits = (
            name in self.globs
            or any(fnmatchcase(name, glob) for glob in self.globs)
            or any(matcher(name) for matcher in self.matchers)
        )
        self[name] = fits
        return fits


class CallPattern:
    """A description of a tool call: its tool, and perhaps its arguments, its acts, its result and how it ended."""

    def __init__(self, source: Any, *, tools: NameFilter, fields: dict[str, Any] | None = None) -> None:
        """`fields` has what was read from the mapping, if the pattern is one."""
        fields = fields or {}
        self.tools = tools
        self._args: Matcher | None = _args_field(fields)
        self._result: Matcher | None = fields.get("result")
        self._ok: bool | None = fields.get("ok")
        self._exit_code: Matcher | None = fields.get("exit_code")
        self.acts = None if fields.keys().isdisjoint(ACT_FIELDS) else ActPattern(fields)
        self.looks_at_arguments_only = not (self._result or self._exit_code or self.acts) and self._ok is None
        self._looks_at_name_only = self.looks_at_arguments_only and not self._args
        # As written, but always a mapping: a bare name is under "tool".
        self.source: dict[str, Any] = (
            source if isinstance(source, dict) and not is_operator(source) else {"tool": source}
        )

    def __str__(self) -> str:
        return self.text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CallPattern) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    @cached_property
    def args(self) -> dict[str, Any] | None:
        """The matcher of the arguments as it is written, under either key. None if the pattern has none."""
        args: dict[str, Any] | None = _parse_args(_args_field(self.source))
        return args

    @cached_property
    def key(self) -> str:
        """A text that is equal only for patterns which fit the same calls."""
        return canonical(self.source)

    @cached_property
    def text(self) -> str:
        """The pattern in words, such as `book with {cabin: economy}`."""
        return self.tool_text + self.conditions_text

    @cached_property
    def tool_text(self) -> str:
        """The tool in words, such as `book` or `a tool matching /^get_/`, and any acts, such as `edit src/**`."""
        if self.acts and _tool_field(self.source) is None:
            return str(self.acts)
        tools = _tool_field(self.source, default="any tool")
        text = " or ".join(map(_format_tool, tools)) if isinstance(tools, list) else _format_tool(tools)
        return f"{text} to {self.acts}" if self.acts else text

    @cached_property
    def conditions_text(self) -> str:
        """All but the tool in words, with a space before it. Empty if the pattern is only a name."""
        text = ""
        if self._args:
            text += f" with {clip(written(_args_field(self.source)), 200)}"
        if self._result:
            text += f" giving {clip(written(self.source['result']))}"
        if self._ok is not None:
            text += " that succeeded" if self._ok else " that failed"
        if self._exit_code:
            text += f" with the exit code {clip(written(self.source['exit_code']))}"
        return text

    @cached_property
    def carried_out(self) -> "CallPattern":
        """The same pattern, for which a refused or skipped act doesn't count, nor a read that printed nothing."""
        if not self.acts:
            return self
        pattern = copy(self)
        pattern.acts = copy(self.acts)
        pattern.acts.must_take_place = True
        pattern.key = f"{self.key} carried out"
        return pattern

    def test(self, call: Call) -> bool | None:
        """Say whether a call fits. Returns None if that depends on something that the run doesn't show."""
        if not self.tools[call.name]:
            return False
        if self._looks_at_name_only:
            return True
        if self._args and self.looks_at_arguments_only:
            return self._arguments_fit(self._args, call)
        if self.acts:
            return any_holds(self.places(call).values())
        return all_hold(self._fits(call).values())

    def places(self, call: Call) -> dict[int | None, bool | None]:
        """Return where a call fits (True) or may fit (None): at some of its acts, or under the key None, as a whole."""
        if not self.acts:
            fits = self.test(call)
            return {} if fits is False else {None: fits}
        main_acts = self.acts.main_acts(call) if self.tools[call.name] else {}
        if not main_acts:
            return {}
        content_fits = self._content_fits(call).values()
        places: dict[int | None, bool | None] = {}
        for place, is_the_act in main_acts.items():
            fits = all_hold([is_the_act, *content_fits, *self._ending_fits(call, call.acts[place]).values()])
            if fits is not False:
                places[place] = fits
        return places

    def test_at(self, call: Call, act: Act | None) -> bool | None:
        """Say whether a call fits, if `ok` and `exit_code` are about this act unless the pattern has its own."""
        if self.acts or not self.tools[call.name]:
            return self.test(call)
        return all_hold(self._fits(call, act).values())

    def is_about(self, call: Call) -> bool:
        """Say whether a call is of the sort described, by its tool and its acts, and so is at least a near miss."""
        return self.tools[call.name] and (self.acts is None or bool(self.acts.main_acts(call)))

    def main_act(self, call: Call) -> Act | None:
        """Return the act that best shows why a call fits or doesn't. None if the pattern describes none of its acts."""
        main_acts = self.acts.main_acts(call) if self.acts else {}
        if not main_acts:
            return None
        places = self.places(call)
        best = max(main_acts, key=lambda place: (places.get(place) is True, place in places, bool(main_acts[place])))
        return call.acts[best]

    def what_is_unknown(self, call: Call, act: Act | None = None) -> str:
        """Name what `test` or `test_at` would need to decide on a call, such as "the result"."""
        return " or ".join(aspect for aspect, fits in self._fits(call, act).items() if fits is None)

    def hint_about(self, call: Call, act: Act) -> str | None:
        """Say what it is about an act that leaves this pattern in doubt."""
        if self.acts and self.acts.test(act) is None:
            return self.acts.why_in_doubt(act)
        looks_at_ending = self._ok is not None or self._exit_code
        if looks_at_ending and ending_of(call, act) != ending_of(call, None):
            return f"it {format_act(act)}, but the call's exit status may be that of another command"
        return None

    def unmet_aspects(self, call: Call, act: Act | None = None) -> list[str]:
        """Name what a call certainly gets wrong, such as "the result"."""
        return [aspect for aspect, fits in self._fits(call, act).items() if fits is False]

    def _fits(self, call: Call, act: Act | None = None) -> dict[str, bool | None]:
        """Compare each aspect of a call that this pattern looks at."""
        fits = self._content_fits(call)
        if self.acts:
            act = self.main_act(call)
            main_acts = self.acts.main_acts(call)
            is_the_act = any_holds([main_acts[place] for place in main_acts if call.acts[place] is act])
            fits[" or ".join([_ACT_ASPECTS[kind] for kind in self.acts.kinds])] = is_the_act
        return fits | self._ending_fits(call, act)

    def _content_fits(self, call: Call) -> dict[str, bool | None]:
        fits: dict[str, bool | None] = {}
        if self._args:
            fits["all the arguments"] = self._arguments_fit(self._args, call)
        if self._result:
            fits["the result"] = self._result_fits(self._result, call)
        return fits

    def _ending_fits(self, call: Call, act: Act | None) -> dict[str, bool | None]:
        fits: dict[str, bool | None] = {}
        ok, exit_code = ending_of(call, act)
        if self._ok is not None:
            fits["the success or failure"] = None if ok is None else ok == self._ok
        if self._exit_code:
            fits["the exit code"] = None if exit_code is None else self._exit_code(exit_code)
        return fits

    def _arguments_fit(self, matcher: Matcher, call: Call) -> bool | None:
        args = call.args
        if call.hides_arguments or args is None:
            return None
        fits = matcher(args)
        if PLACEHOLDER not in call.arguments:
            return fits
        expected = _args_field(self.source)
        looked_at = args
        if isinstance(args, dict) and isinstance(expected, dict) and not is_operator(expected):
            # A key that isn't there may be one that was redacted.
            looked_at = [args[key] if key in args else list(args) for key in expected]
        if PLACEHOLDER not in jsonish.dumps(looked_at):
            return fits
        return _despite_gap(fits, expected)

    def _result_fits(self, matcher: Matcher, call: Call) -> bool | None:
        if call.result is None:
            return None
        fits = matcher(ResultText(call.result))
        if self._expects_data:
            fits = _under_reading_in_force(matcher, call.result, fits)
        return _despite_gap(fits, self.source["result"]) if call.result_has_gap else fits

    @cached_property
    def _expects_data(self) -> bool:
        return _has_data(self.source["result"])


def _has_data(expected: Any) -> bool:
    """Say whether an expected value asks for an object or a list."""
    if not is_operator(expected):
        return isinstance(expected, dict | list)
    options = expected.get("$one_of")
    operands = [expected.get(name) for name in ("$not", "$contains", "$exactly")]
    return any(map(_has_data, [*operands, *jsonish.one_or_many(options)]))


def _under_reading_in_force(matcher: Matcher, result: str, fits_as_written: bool) -> bool:
    """Say whether a result fits. Its second reading is the data in it, if that isn't bare JSON."""
    from tracekit.checks.wrapped_results import data_within  # few graders expect data of a result

    data = data_within(result)
    if data is None or matcher(ResultText(data)) == fits_as_written:
        return fits_as_written
    advice = "have the tool return bare JSON, or match its text with `$matches`"
    if takes_second_reading(lambda: f"the data in the result {quote(result)} can't be compared as it is; {advice}"):
        return not fits_as_written
    return fits_as_written


def _format_tool(tool: Any) -> str:
    if not isinstance(tool, dict):
        return "any tool" if tool == "*" else written(tool)
    return (
        f"a tool matching /{tool['$matches']}/" if tool.keys() == {"$matches"} else f"a tool matching {written(tool)}"
    )


def _despite_gap(fits: bool, expected: Any) -> bool | None:
    """Say whether a value fits although some of it is hidden. Only what was found in the rest of it is certain."""
    return True if fits and not is_negated(expected) else None


def format_call(call: Call) -> str:
    return f"{call.name}({clip(call.arguments, ARGUMENT_CHARS)})"


def why_in_doubt(pattern: CallPattern, call: Call, act: Act | None = None) -> str:
    """Say why it can't be told whether a call fits a pattern."""
    act = pattern.main_act(call) or act
    hint = None if act is None else pattern.hint_about(call, act)
    if hint:
        return f"{hint}: {format_call(call)}"
    return f"the run doesn't show {pattern.what_is_unknown(call, act)} of {format_call(call)}"


def format_call_names(calls: Iterable[Call]) -> str:
    """List the tools that were called, each once."""
    return ", ".join(dict.fromkeys([call.name for call in calls])) or "no tool calls"


def tool_names_in(value: Any) -> list[str]:
    """Return the tool names and globs in a call pattern as it is written, or in a list of them."""
    if isinstance(value, str):
        return [value]
    if isinstance(value, list):
        return [name for item in value for name in tool_names_in(item)]
    if isinstance(value, dict):
        return tool_names_in([value.get("tool"), value.get("name")])
    return []


def tool_names_under(*keys: str) -> Callable[[dict[str, Any]], list[str]]:
    """Make the `tool_names` of a check whose argument has call patterns under these keys."""
    return lambda argument: tool_names_in([argument.get(key) for key in keys])


def _tool_field(fields: dict[str, Any], default: Any = None) -> Any:
    return fields.get("tool", fields.get("name", default))


def _args_field(fields: dict[str, Any]) -> Any:
    return fields.get("args", fields.get("arguments"))


def _read_tool(value: Any) -> str | Matcher:
    tool: str | Matcher = MATCHER.read(value) if is_operator(value) else TEXT.read(value)
    return tool


def _read_tools(value: Any) -> NameFilter:
    items = _TOOL_LIST.read(value)
    return NameFilter(items) if any(map(callable, items)) else _filter_of_globs(*items)


# Each run's facts may name the same few tools again, and a shared filter already knows which names fit.
@lru_cache(maxsize=1024)
def _filter_of_globs(*globs: str) -> NameFilter:
    return NameFilter(list(globs))


def _parse_args(value: Any) -> Any:
    # OpenAI writes arguments as JSON text, and facts that are copied from it keep that form.
    if isinstance(value, str):
        parsed = jsonish.loads_or(str(value))
        if isinstance(parsed, dict):
            return RunData(parsed)
    return value


def _read_args(value: Any) -> Matcher:
    value = _parse_args(value)
    if not isinstance(value, dict):
        raise wrong_value(value, "a mapping of arguments")
    matcher: Matcher = MATCHER.read(value)
    return matcher


def _read_exit_code(value: Any) -> Matcher:
    if type(plain(value)) is not int and not is_operator(value):
        raise wrong_value(value, "an exit code, or a matcher such as {$not: 0}")
    matcher: Matcher = MATCHER.read(value)
    return matcher


def _read_call(value: Any) -> CallPattern:
    if isinstance(value, list) and value and all(isinstance(item, str) for item in value):
        raise InvalidValue(
            f"expected one call, not a list; for any of these tools, write {{tool: {clip(written(value))}}}"
        )
    if value is None or isinstance(value, list | bool):
        raise wrong_value(value, "a tool's name, or {tool, args, result}")
    if not isinstance(value, dict) or is_operator(value):
        return CallPattern(value, tools=_read_tools(value))
    if isinstance(value, RunData) and ("tool" in value or "name" in value):
        value = RunData({key: item for key, item in value.items() if key in _FIELDS_OF_RUN_DATA})
    if ("tool" in value and "name" in value) or ("args" in value and "arguments" in value):
        raise InvalidValue("`name` and `arguments` are other words for `tool` and `args`; give each once")
    if _tool_field(value) == []:
        raise InvalidValue("the list of tools is empty, so no call could match")
    fields = _CALL_MAPPING.read(value)
    tools = _tool_field(fields, default=_filter_of_globs("*"))
    return CallPattern(value, tools=tools, fields=fields)


_TOOL_LIST = list_of(Shape({"type": ["string", "object"]}, _read_tool), may_be_empty=True)
TOOLS = Shape(_TOOL_LIST.schema, _read_tools)
_ARGS = Shape({"type": "object"}, _read_args)
_CALL_FIELDS = {
    "tool": TOOLS,
    "args": _ARGS,
    "result": MATCHER,
    "ok": FLAG,
    "exit_code": Shape({"type": ["integer", "object"]}, _read_exit_code),
    **ACT_FIELDS,
    "name": TOOLS,
    "arguments": _ARGS,
}
# A benchmark's expected calls come with ids and notes of its own, which are dropped.
_FIELDS_OF_RUN_DATA = ("tool", "args", "result", "name", "arguments")
_CALL_MAPPING = mapping_with(optional=_CALL_FIELDS)

CALL_SCHEMA = {"anyOf": [{"type": "string"}, _CALL_MAPPING.schema]}
CALL = Shape({"$ref": "#/$defs/call"}, _read_call)
CALLS = list_of(CALL)
