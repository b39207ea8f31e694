"""A *call* in a grader: a tool's name, or `{tool, args, result}`."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from tracekit.checks.matchers import MATCHER, Matcher, ResultText, is_operator
from tracekit.checks.shapes import TEXT, Shape, many, record, wrong
from tracekit.checks.values import Data, Invalid, written
from tracekit.core import jsonish
from tracekit.core.text import clip
from tracekit.core.transcript import Call


class Names(dict[str, bool]):
    """Whether a name fits one of some names, globs or matchers. Each name is worked out once."""

    def __init__(self, items: list[str | Matcher]) -> None:
        self.globs = [item for item in items if isinstance(item, str)]
        self._matchers = [item for item in items if callable(item)]

    def __missing__(self, name: str) -> bool:
        fits = name in self.globs or any(fnmatchcase(name, glob) for glob in self.globs)
        return self.setdefault(name, fits or any(matches(name) for matches in self._matchers))


class CallPattern:
    def __init__(self, source: Any, tools: Names, args: Matcher | None = None, result: Matcher | None = None):
        self.tools, self._args, self._result, self._source = tools, args, result, source

    def __str__(self) -> str:
        return self.text

    @cached_property
    def text(self) -> str:
        parts = self._source if isinstance(self._source, dict) else {"tool": self._source}
        tool = written(parts.get("tool", parts.get("name", "any tool")))
        args = [f"with {clip(written(parts[key]), 200)}" for key in ("args", "arguments") if key in parts]
        result = [f"giving {clip(written(parts['result']))}"] if "result" in parts else []
        return " ".join([tool, *args, *result])

    def test(self, call: Call) -> bool | None:
        """None where it hangs on a result, or on arguments, that the run doesn't show."""
        if not self.tools[call.name]:
            return False
        if self._args:
            if call.partial:
                return None
            if not self._args(call.args):
                return False
        if self._result:
            return None if call.result is None else self._result(ResultText(call.result))
        return True

    def describe(self, call: Call) -> str:
        """A call that was made, with the parts that this pattern looks at."""
        if not (self._args or self._result):
            return call.name
        result = f" giving {clip(call.result, 80)}" if self._result and call.result is not None else ""
        wanted = self._source.get("args", self._source.get("arguments"))
        # In a long call, the arguments that were asked about would be lost among the others.
        if len(call.arguments) > 160 and isinstance(wanted, dict) and isinstance(args := call.args, dict):
            if differing := {key: args[key] for key in wanted if key in args and args[key] != wanted[key]}:
                return f"{call.name}({clip(jsonish.dumps(differing)[:-1], 200)}, …}}){result}"
            result = (
                f" without {', '.join(key for key in wanted if key not in args)}" * bool(wanted.keys() - args) + result
            )
        return show(call) + result


def show(call: Call) -> str:
    return f"{call.name}({clip(call.arguments, 160)})"


def names_of(calls: Iterable[Call]) -> str:
    return ", ".join(dict.fromkeys([call.name for call in calls])) or "no tool calls"


def tool_names_in(value: Any) -> list[str]:
    """Return the tool names and globs in a call as a grader writes it, or in a list of calls."""
    if isinstance(value, str):
        return [value]
    if isinstance(value, dict):
        value = [value[key] for key in ("tool", "name", "expected", "only", "call", "after") if key in value]
    if isinstance(value, list):
        return [name for item in value for name in tool_names_in(item)]
    return []


def _read_tool(value: Any) -> str | Matcher:
    tool: str | Matcher = MATCHER.read(value) if is_operator(value) else TEXT.read(value)
    return tool


def _read_args(value: Any) -> Matcher:
    # OpenAI writes arguments as JSON text, and facts copied from it keep that.
    if isinstance(value, str) and isinstance(parsed := jsonish.loads_or(str(value)), dict):
        value = Data(parsed)
    if not isinstance(value, dict):
        raise wrong(value, "a mapping of arguments")
    matcher: Matcher = MATCHER.read(value)
    return matcher


_TOOLS = many(Shape({"type": ["string", "object"]}, _read_tool), may_be_empty=True)
TOOLS = Shape(_TOOLS.schema, lambda value: Names(_TOOLS.read(value)))
_ARGS = Shape({"type": "object"}, _read_args)
_PARTS = {"tool": TOOLS, "args": _ARGS, "result": MATCHER, "name": TOOLS, "arguments": _ARGS}
_LONG_FORM = record({}, _PARTS)


def _read_call(value: Any) -> CallPattern:
    if isinstance(value, list) or value is None or isinstance(value, bool):
        raise wrong(value, "a tool's name, or {tool, args, result}")
    if not isinstance(value, dict) or is_operator(value):
        return CallPattern(value, TOOLS.read(value))
    if isinstance(value, Data) and value.keys() & {"tool", "name"}:
        # A benchmark's expected calls come with ids and notes of its own.
        value = Data({key: item for key, item in value.items() if key in _PARTS})
    if {"tool", "name"} <= value.keys() or {"args", "arguments"} <= value.keys():
        raise Invalid("`name` and `arguments` are other words for `tool` and `args`; give each once")
    if value.get("tool", value.get("name")) == []:
        raise Invalid("the list of tools is empty, so no call could match")
    parts = _LONG_FORM.read(value)
    tools = parts.get("tool", parts.get("name", Names(["*"])))
    return CallPattern(value, tools, parts.get("args", parts.get("arguments")), parts.get("result"))


CALL_SCHEMA = {"anyOf": [{"type": "string"}, _LONG_FORM.schema]}
CALL = Shape({"$ref": "#/$defs/call"}, _read_call)
CALLS = many(CALL)
