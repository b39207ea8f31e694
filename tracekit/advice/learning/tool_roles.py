"""Which tools decide verdicts and which only look things up, as far as runs with known verdicts show it.

Nothing here reads a tool's name. A tool decides if passing runs agree on their calls to it, and failing runs differ.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from tracekit.advice.learning.calls import CallChecks, SharedCalls
from tracekit.advice.learning.lesson import Lesson, is_refused, words_in
from tracekit.advice.learning.values import Field, leaves_of
from tracekit.core import jsonish
from tracekit.core.transcript import Call, Transcript

# Known verdicts have mistakes too, so passing runs may differ on a tool or a field in up to this share of scenarios.
_TOLERATED_VARIATION = 0.25
# A tool is a look-up if, in this share of the runs that call it, it lists records, or finds what another tool is given.
_LOOK_UP_SHARE = 0.25
_VALUE_IN_TEXT = re.compile(r"\w+(?:[-./@]\w+)*")


class _Frequency:
    """How often something was so, out of the times that it could have been."""

    def __init__(self) -> None:
        self._times = 0
        self._chances = 0

    def add(self, was_so: bool) -> None:
        self._times += was_so
        self._chances += 1

    def exceeds(self, share: float) -> bool:
        return self._times > share * self._chances


class ToolRoles:
    """What some lessons, one for each scenario, show about each tool."""

    def __init__(self, lessons: Iterable[Lesson]) -> None:
        self.refusing: set[str] = set()  # the tools that refused a call in a run that passed all the same
        self._variation: defaultdict[str, _Frequency] = defaultdict(_Frequency)
        self._field_variation: defaultdict[tuple[str, Field], _Frequency] = defaultdict(_Frequency)
        self._looking_up: defaultdict[str, _Frequency] = defaultdict(_Frequency)
        self._unwanted: set[str] = set()  # the tools that, in some scenario, only failing runs call
        # For each failing run, the tools on which it departs from all the passing ones, the last called first.
        self._departures: Counter[tuple[str, ...]] = Counter()
        for lesson in lessons:
            self._add(lesson)

        self.deciding = self._deciding_tools()
        self.forbidden = self.deciding & self._unwanted  # in any scenario whose passing runs do without them
        self.varying_fields: dict[str, set[Field]] = {}
        for (tool, field), tally in self._field_variation.items():
            if tally.exceeds(_TOLERATED_VARIATION):
                self.varying_fields.setdefault(tool, set()).add(field)

    def varies(self, tool: str) -> bool:
        """Say whether the passing runs of a scenario often differ in how many times they call this tool."""
        return self._variation[tool].exceeds(_TOLERATED_VARIATION)

    def is_incidental(self, tool: str) -> bool:
        """Say whether a right run might well call this tool more or less often than those that are known."""
        return self.varies(tool) or self._looking_up[tool].exceeds(_LOOK_UP_SHARE)

    def _add(self, lesson: Lesson) -> None:
        calls = CallChecks(lesson)
        self.refusing.update(call.name for run in lesson.passing for call in run.calls if is_refused(call))
        self._unwanted.update(calls.only_called_when_failing)
        self._add_looking_up(lesson)
        if len(lesson.passing) > 1:
            for tool in calls.called_when_passing:
                shared = calls.shared.get(tool)
                self._variation[tool].add(shared is None or not shared.is_all)
                if shared and shared.is_all:
                    self._add_fields(shared)

        sources = {tool: calls.never([tool]) for tool in calls.only_called_when_failing}
        sources |= {tool: calls.exactly([tool]) for tool in reversed(calls.shared) if calls.shared[tool].is_all}
        tools_by_run: defaultdict[int, list[str]] = defaultdict(list)
        for tool, source in sources.items():
            for candidate in lesson.separating([source]):
                for position in candidate.caught:
                    tools_by_run[position].append(tool)
        self._departures.update(map(tuple, tools_by_run.values()))

    def _add_looking_up(self, lesson: Lesson) -> None:
        values_by_tool: defaultdict[str, list[set[str]]] = defaultdict(list)  # one set for each run that calls it
        for run in lesson.runs:
            for tool, values in _found_and_used(run).items():
                values_by_tool[tool].append(values)
        listing = {call.name for run in lesson.runs for call in run.calls if _is_a_listing(call)}
        for tool, values_of_runs in values_by_tool.items():
            counts = Counter(value for values in values_of_runs for value in values)
            # A tool that gives each run another value has created something, and returned its id.
            creates = sum(map(bool, values_of_runs)) > 1 and max(counts.values()) == 1
            for values in values_of_runs:
                self._looking_up[tool].add(tool in listing or (bool(values) and not creates))

    def _add_fields(self, shared: SharedCalls) -> None:
        varies_by_field: dict[Field, bool] = {}
        for like_calls in shared.like_calls:
            leaves = [set(leaves_of(arguments)) for arguments in like_calls]
            differing = {field for field, _ in set.union(*leaves) - set.intersection(*leaves)}
            for field, _ in set.union(*leaves):
                varies_by_field[field] = varies_by_field.get(field, False) or field in differing
        for field, varies in varies_by_field.items():
            self._field_variation[shared.tool, field].add(varies)

    def _deciding_tools(self) -> set[str]:
        """Find few tools that account for the failures, by taking those that account for the most first."""
        counts: Counter[str] = Counter()
        departures_by_tool: defaultdict[str, list[tuple[str, ...]]] = defaultdict(list)
        for tools, runs in self._departures.items():
            for tool in tools:
                if not self.is_incidental(tool):
                    counts[tool] += runs
                    departures_by_tool[tool].append(tools)

        deciding = set()
        explained: set[tuple[str, ...]] = set()
        for tool, _ in counts.most_common():
            if not explained.issuperset(departures_by_tool[tool]):
                deciding.add(tool)
                explained.update(departures_by_tool[tool])
        return deciding


def _found_and_used(run: Transcript) -> dict[str, set[str]]:
    """Return, for each tool that was called, the values that first came from it and then went to another tool."""
    said = words_in(" ".join(message.text for message in run.messages if message.role == "user"))
    sources: dict[str, str | None] = {}  # by value, the tool whose result first had it
    used: dict[str, set[str]] = {call.name: set() for call in run.calls}
    for call in run.calls:
        for value in _values_in(call.args):
            source = sources.setdefault(value, None)
            if source and source != call.name and not words_in(value) <= said:
                used[source].add(value)
        result = jsonish.loads_or(call.result or "")
        if not isinstance(result, dict | list):
            result = _VALUE_IN_TEXT.findall(call.result or "")
        for value in _values_in(result):
            sources.setdefault(value, call.name)
    return used


def _is_a_listing(call: Call) -> bool:
    """Say whether a call's result is a list of several records, perhaps under a key of its own, as a search's is."""
    result = jsonish.loads_or(call.result or "")
    if isinstance(result, dict) and len(result) == 1:
        [result] = result.values()
    if not isinstance(result, list) or len(result) < 2 or not all(isinstance(item, dict | list) for item in result):
        return False
    # A call that acts on a list of things gets a record for each.
    return not any(None in field for field, _ in leaves_of(call.args))


def _values_in(value: object) -> set[str]:
    """Return the texts and numbers in a JSON value that are too long to be equal by chance."""
    scalars = {str(scalar) for _, (is_flag, scalar) in leaves_of(value) if not is_flag and scalar is not None}
    return {scalar for scalar in scalars if len(scalar) > 1}
