"""An index of a run's calls, so that a pattern is tried only on the few that might fit it."""

from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import Any

from tracekit.checks.call_sieve import CallSieve
from tracekit.checks.calls import CallPattern, NameFilter
from tracekit.checks.matchers import Keys, is_operator
from tracekit.checks.values import filing_key
from tracekit.core import jsonish
from tracekit.core.grouping import grouped
from tracekit.core.lazy_regex import lazy_regex
from tracekit.core.transcript import PLACEHOLDER, Call

# To try a pattern on this many calls is quicker than to index them.
FEW_CALLS = 8

_WILDCARD = lazy_regex(r"[*?\[]")

# A plain value in some arguments, with the way down to it.
_Leaf = tuple[Keys, Hashable]
# The names of the arguments that a run doesn't show in full. None stands for all of them.
_HiddenNames = frozenset[str] | None


class _Group:
    """Some calls, by their positions in ascending order. It is divided further when that is first needed."""

    def __init__(self, calls: list[Call], positions: list[int]) -> None:
        self._calls = calls
        self.positions = positions

    @cached_property
    def by_hidden_names(self) -> "dict[_HiddenNames, _Group]":
        groups = grouped(self.positions, lambda position: _hidden_names(self._calls[position]))
        return {names: _Group(self._calls, positions) for names, positions in groups.items()}

    @cached_property
    def _by_leaf(self) -> "dict[_Leaf, _Group]":
        groups: dict[_Leaf, _Group] = {}
        for position in self.positions:
            for leaf in _leaves(self._calls[position].args, is_pattern=False):
                if leaf not in groups:
                    groups[leaf] = _Group(self._calls, [])
                groups[leaf].positions.append(position)
        return groups

    def narrowed(self, leaves: list[_Leaf], *, needs_all: bool) -> "_Group | None":
        """Keep the calls with the rarest of the leaves, and so on until few are left.

        If no call has one of the leaves, the result is None with `needs_all`, and otherwise that leaf is passed over.
        """
        if len(self.positions) <= FEW_CALLS:
            return self
        groups = [self._by_leaf[leaf] for leaf in leaves if leaf in self._by_leaf]
        if needs_all and len(groups) < len(leaves):
            return None
        rarest = min(groups, key=lambda group: len(group.positions), default=self)
        if len(rarest.positions) == len(self.positions):
            return self
        return rarest.narrowed(leaves, needs_all=needs_all)


class CallIndex:
    """Calls, by their tools and the plain values in their arguments.

    It answers with positions in ascending order. Equal answers are one list, which must not be changed.
    """

    def __init__(self, calls: list[Call]) -> None:
        self.calls = calls
        self._all = list(range(len(calls)))
        self._merged: dict[tuple[_Group, ...], list[int]] = {}

    def shortlist(self, pattern: CallPattern) -> list[int]:
        """Return all the calls that fit a pattern or may, and perhaps others."""
        if len(self.calls) <= FEW_CALLS:
            return self._all
        tool_groups = self._tool_groups(pattern.tools)
        expected = pattern.args
        if expected is None or is_operator(expected):
            return self._merge(tool_groups)
        leaves = list(_leaves(expected, is_pattern=True))
        groups: list[_Group | None] = []
        for tool_group in tool_groups:
            for hidden, group in tool_group.by_hidden_names.items():
                is_in_doubt = hidden is None or not hidden.isdisjoint(expected)
                groups.append(group if is_in_doubt else group.narrowed(leaves, needs_all=True))
        return self._merge([group for group in groups if group])

    def calls_for(self, pattern: CallPattern) -> Iterator[Call]:
        """Yield the calls that fit a pattern or may, in order, and perhaps others."""
        positions = self.shortlist(pattern)
        sieved = self.sieved(pattern) if len(positions) > FEW_CALLS else None
        if sieved is not None and len(sieved) < len(positions):
            positions = sorted(set(sieved))
        return map(self.calls.__getitem__, positions)

    def sieved(self, pattern: CallPattern) -> list[int] | None:
        """Return the calls that a pattern's arguments don't rule out, in any order. None stands for all.

        Unlike a shortlist, this goes by operators too, and is made anew each time.
        """
        return None if pattern.args is None else self._sieve.remaining(pattern.args)

    def similar(self, pattern: CallPattern) -> list[int]:
        """Return the calls to a pattern's tool. Of many, only those that share its rarest values."""
        if pattern.acts:
            return self.about(pattern)
        leaves = list(_leaves(pattern.args, is_pattern=True))
        groups = [group.narrowed(leaves, needs_all=False) for group in self._tool_groups(pattern.tools)]
        return self._merge([group for group in groups if group])

    def to_tools(self, tools: NameFilter) -> list[int]:
        """Return the calls to these tools."""
        return self._merge(self._tool_groups(tools))

    def about(self, pattern: CallPattern) -> list[int]:
        """Return the calls to a pattern's tool that have the acts that it asks for, or may."""
        if not pattern.acts:
            return self.to_tools(pattern.tools)
        if pattern not in self._about:
            positions = self.to_tools(pattern.tools)
            self._about[pattern] = [position for position in positions if pattern.is_about(self.calls[position])]
        return self._about[pattern]

    @cached_property
    def _sieve(self) -> CallSieve:
        return CallSieve(self.calls)

    @cached_property
    def _about(self) -> dict[CallPattern, list[int]]:
        return {}

    @cached_property
    def _by_tool(self) -> dict[str, _Group]:
        groups = grouped(self._all, lambda position: self.calls[position].name)
        return {name: _Group(self.calls, positions) for name, positions in groups.items()}

    def _tool_groups(self, tools: NameFilter) -> list[_Group]:
        if tools.matchers or any(map(_WILDCARD.search, tools.globs)):
            return [group for name, group in self._by_tool.items() if tools[name]]
        return [self._by_tool[name] for name in dict.fromkeys(tools.globs) if name in self._by_tool]

    def _merge(self, groups: list[_Group]) -> list[int]:
        key = tuple(groups)
        if key not in self._merged:
            self._merged[key] = sorted([position for group in groups for position in group.positions])
        return self._merged[key]


def _hidden_names(call: Call) -> _HiddenNames:
    args = call.args
    if call.hides_arguments or not isinstance(args, dict):
        return None
    if PLACEHOLDER not in call.arguments:
        return frozenset()
    return frozenset(name for name, value in args.items() if PLACEHOLDER in jsonish.dumps(value))


def _leaves(value: Any, *, is_pattern: bool) -> Iterator[_Leaf]:
    """Yield the plain values in some arguments. A call that fits a pattern has each of the pattern's."""
    pending: list[tuple[Keys, Any]] = [((), value)]
    while pending:
        keys, value = pending.pop()
        if isinstance(value, list):
            pending += [((*keys, position), item) for position, item in enumerate(value)]
        elif isinstance(value, dict):
            if not (is_pattern and is_operator(value)):
                pending += [((*keys, key), item) for key, item in value.items()]
        else:
            yield keys, filing_key(value)
