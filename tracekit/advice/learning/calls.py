"""Candidate checks on tool calls."""

import glob
from collections.abc import Iterator, Mapping, Set
from itertools import combinations
from typing import Any, NamedTuple

from tracekit.advice.learning.lesson import Lesson, Source
from tracekit.advice.learning.values import Field, is_incidental, leaves_of, shared_arguments
from tracekit.core.transcript import Call

# A grader that lists more calls to one tool is too long to review. The limit also keeps long runs cheap.
_MAX_CALLS_PER_TOOL = 8
_MAX_TOOLS_IN_ORDER = 8
_MAX_FIELDS_PER_CALL = 12


class SharedCalls(NamedTuple):
    """The calls to one tool that all the passing runs made."""

    tool: str
    like_calls: list[list[Any]]  # for each such call, its arguments in each passing run
    arguments: list[dict[str, Any]]  # for each, the part that a grader should ask for
    is_all: bool  # no passing run made any other call to the tool


class CallChecks:
    """Makes the checks that describe the calls of a lesson's passing runs."""

    def __init__(self, lesson: Lesson, varying_fields: Mapping[str, Set[Field]] | None = None) -> None:
        """`varying_fields` has, by tool, the fields in which the passing runs of other scenarios differ."""
        self._lesson = lesson
        varying_fields = varying_fields or {}
        self.shared = {
            tool: _shared_calls(tool, lesson, varying_fields.get(tool, frozenset()))
            for tool in lesson.passing_calls[0]
            if all(tool in calls for calls in lesson.passing_calls)
        }
        self.called_when_passing = {tool for calls in lesson.passing_calls for tool in calls}
        called_when_failing = dict.fromkeys(tool for calls in lesson.failing_calls for tool in calls)
        self.only_called_when_failing = [tool for tool in called_when_failing if tool not in self.called_when_passing]

    def exactly(self, tools: list[str]) -> Source:
        """The shared calls to these tools were made, and no others to them."""
        expected = [_pattern(tool, arguments) for tool in tools for arguments in self.shared[tool].arguments]
        return {"calls_match": {"only": self._any_call(tools), "expected": expected}}

    def at_least(self, tool: str) -> Source:
        """The shared calls to this tool were made."""
        patterns = [self._call(tool, arguments) for arguments in self.shared[tool].arguments if arguments]
        return {"calls_tool": _unwrapped(_distinct(patterns) or [self._call(tool, {})])}

    def never(self, tools: list[str]) -> Source:
        """No call to these tools went through."""
        pattern = self._any_call(tools)
        return {"does_not_call": pattern if self._lesson.unless_refused(tools) else _names(tools)}

    def of_tool(self, tool: str) -> Iterator[Source]:
        """Yield the checks on one tool, the simplest first."""
        shared = self.shared.get(tool)
        if shared:
            yield {"calls_tool": glob.escape(tool)}
            yield {"calls_tool": self._call(tool, {})}
            for arguments in shared.arguments:
                for key in list(arguments)[:_MAX_FIELDS_PER_CALL]:
                    yield {"calls_tool": self._call(tool, {key: arguments[key]})}
            yield self.at_least(tool)
            if shared.is_all:
                yield self.exactly([tool])
        yield {"does_not_call": glob.escape(tool)}
        yield self.never([tool])
        if tool in self.called_when_passing:
            for arguments in self._only_when_failing(tool):
                yield {"does_not_call": self._call(tool, arguments)}

    @property
    def tools(self) -> list[str]:
        """All the tools that were called. A run's later calls come first, since its earlier ones prepare for them."""
        return list(dict.fromkeys(call.name for run in self._lesson.runs for call in reversed(run.calls)))

    def orders(self) -> Iterator[Source]:
        """Yield a check for each two tools that the passing runs call, in the order in which the first run does."""
        for earlier, later in combinations(list(self.shared)[-_MAX_TOOLS_IN_ORDER:], 2):
            # A failing run that lacks one of the two says nothing about their order.
            if any(earlier in calls and later in calls for calls in self._lesson.failing_calls):
                yield {"calls_in_order": [glob.escape(earlier), glob.escape(later)]}

    def _only_when_failing(self, tool: str) -> Iterator[dict[str, Any]]:
        """Yield single arguments that failing runs gave a tool, and that passing runs never gave it at all."""
        lesson = self._lesson
        usual = [call.args for calls in lesson.passing_calls for call in calls.get(tool, ())]
        usual_leaves = {leaf for arguments in usual for leaf in leaves_of(arguments)}
        unusual: dict[tuple[str, Any], None] = {}
        for calls in lesson.failing_calls:
            for call in calls.get(tool, ()):
                for leaf in leaves_of(call.args):
                    field, (is_flag, value) = leaf
                    key = field[0] if len(field) == 1 else None
                    if key is None or key.startswith("$") or leaf in usual_leaves:
                        continue
                    # Another wrong run would have another wrong number or id, but the same flag or choice.
                    is_a_choice = isinstance(value, str) and value.isalpha() and not is_incidental(value, lesson)
                    if is_flag or is_a_choice:
                        unusual[key, value] = None
        for key, value in list(unusual)[:_MAX_FIELDS_PER_CALL]:
            yield {key: value}

    def _call(self, tool: str, arguments: dict[str, Any]) -> Source | str:
        return _pattern(tool, arguments, self._lesson.unless_refused([tool]))

    def _any_call(self, tools: list[str]) -> Source | str:
        unless_refused = self._lesson.unless_refused(tools)
        if len(tools) == 1:
            return _pattern(tools[0], {}, unless_refused)
        return {"tool": _names(tools), **unless_refused}


def _shared_calls(tool: str, lesson: Lesson, varying: Set[Field]) -> SharedCalls:
    """Pair the calls of the passing run that made the fewest with the most alike calls of each other run."""
    calls_of_runs = [calls[tool] for calls in lesson.passing_calls]
    fewest = min(calls_of_runs, key=len)
    if len(fewest) > _MAX_CALLS_PER_TOOL:
        return SharedCalls(tool, like_calls=[], arguments=[], is_all=False)
    wanted = [set(leaves_of(call.args)) for call in fewest]
    paired = [_most_alike(wanted, calls) for calls in calls_of_runs]
    like_calls = [list(arguments) for arguments in zip(*paired, strict=True)]
    return SharedCalls(
        tool,
        like_calls,
        arguments=[shared_arguments(arguments, lesson, varying) for arguments in like_calls],
        is_all=all(len(calls) == len(fewest) for calls in calls_of_runs),
    )


def _most_alike(wanted: list[set[Any]], calls: list[Call]) -> list[Any]:
    """Return, for each set of leaves, the arguments of a call of its own. The closest pairs are made first."""
    arguments = [call.args for call in calls]
    leaves = [set(leaves_of(one)) for one in arguments]
    pairs = [(row, column) for row in range(len(wanted)) for column in range(len(calls))]
    pairs.sort(key=lambda pair: len(wanted[pair[0]] ^ leaves[pair[1]]))
    chosen: dict[int, int] = {}
    for row, column in pairs:
        if row not in chosen and column not in chosen.values():
            chosen[row] = column
    return [arguments[chosen[row]] for row in range(len(wanted))]


def _pattern(tool: str, arguments: dict[str, Any], more: Source | None = None) -> Source | str:
    fields = ({"args": arguments} if arguments else {}) | (more or {})
    return {"tool": glob.escape(tool), **fields} if fields else glob.escape(tool)


def _names(tools: list[str]) -> Any:
    return _unwrapped([glob.escape(tool) for tool in tools])


def _unwrapped(items: list[Any]) -> Any:
    return items[0] if len(items) == 1 else items


def _distinct(items: list[Any]) -> list[Any]:
    return [item for position, item in enumerate(items) if item not in items[:position]]
