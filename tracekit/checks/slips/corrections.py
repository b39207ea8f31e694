"""A correction is a new value for one spot in a check, and a suspect is something that may offer one."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from tracekit.checks.matchers import Keys
from tracekit.checks.values import Spelling, YamlList, YamlMap, line_of, written
from tracekit.checks.yaml_writer import as_yaml
from tracekit.core.text import clip, printable
from tracekit.core.transcript import Transcript

RunTest = Callable[[Transcript], bool]
# Gives the texts of a run that a pattern or a mention is looked for in.
Texts = Callable[[Transcript], list[str]]

_MAX_VALUE_SHOWN = 80


class Spot(NamedTuple):
    """A value in a check, with where and how it is written."""

    value: Any
    keys: Keys  # the way to it from the check's mapping
    line: int | None
    spelling: Spelling = Spelling()

    def child(self, key: str | int) -> "Spot":
        container = self.value
        if not isinstance(container, YamlMap | YamlList):
            return Spot(container[key], (*self.keys, key), self.line)
        line = line_of(container, key)
        return Spot(self.value[key], (*self.keys, key), line, container.spellings.get(key, Spelling()))

    def items(self) -> list["Spot"]:
        """Return a list's items. Any other value counts as a list of itself."""
        if isinstance(self.value, list):
            return [self.child(position) for position in range(len(self.value))]
        return [self]

    def field(self, *names: str) -> "Spot | None":
        """Return the first of these keys that the value has, if it is a mapping."""
        for name in names:
            if isinstance(self.value, dict) and name in self.value:
                return self.child(name)
        return None

    def find_all(self, key: str) -> Iterator["Spot"]:
        """Yield what the value has under a key, at any depth."""
        if isinstance(self.value, list):
            for item in self.items():
                yield from item.find_all(key)
        elif isinstance(self.value, dict):
            for own_key, value in self.value.items():
                if own_key == key:
                    yield self.child(key)
                elif isinstance(value, dict | list):
                    yield from self.child(own_key).find_all(key)


class Correction(NamedTuple):
    """What was likely meant at one spot in a check."""

    keys: Keys  # the way from the check's mapping to the value that it replaces
    value: Any
    line: int | None
    problem: str
    text: str  # the part that changes, as YAML; empty if `problem` says what to change
    # The agent may as well be at fault as the grader. Such a correction casts doubt on a pass, and excuses no failure.
    is_tentative: bool = False
    # Says whether a run has the very thing that was written, which shows that it was meant.
    is_refuted_by: RunTest | None = None
    name: str | None = None  # the misspelt name, where that is the slip
    is_in_a_cell: bool = False  # it holds for one row of a table, and so is no edit to the grader

    @property
    def identity(self) -> tuple[Keys, str]:
        return self.keys, repr(self.value)

    @property
    def advice(self) -> str:
        """The problem and the two ways to settle it, on one line."""
        verb = "have the row give" if self.is_in_a_cell else "write"
        remedy = f"; {verb} `{self.text}`" if self.text else ""
        return printable(f"{self.problem}{remedy}, or add `as_written: true`")


class Suspect(ABC):
    """A part of a check that may hold a slip."""

    # Where only a call can make the slip matter, this says whether one to a given tool could.
    concerns_tool: Callable[[str], bool] | None = None
    # For an expected value with no operators, the way to it. Where such a value has matched, it has no slip.
    literal_keys: Keys = ()
    # Most slips make a value match too little, and so are ruled out when it has matched.
    may_match_too_much = False

    @abstractmethod
    def corrections(self, run: Transcript, thorough: bool) -> Sequence[Correction]:
        """Return the corrections that a run bears out. Unless `thorough`, those that can't matter may be left out."""

    def is_cleared_by(self, runs: list[Transcript]) -> bool:
        """Say whether one of these runs quickly shows that there is no slip here. False is always safe."""
        return False


class EvidentSlip(Suspect):
    """A slip that shows in the grader's text alone."""

    def __init__(self, correction: Correction) -> None:
        self.correction = correction

    def corrections(self, run: Transcript, thorough: bool) -> Sequence[Correction]:
        is_refuted_by = self.correction.is_refuted_by
        return () if is_refuted_by and is_refuted_by(run) else (self.correction,)


class SlipIfSeen(Suspect):
    """Something that is often meant as it is written, and so is a slip only on a run that shows it to be."""

    def __init__(self, correction: Correction, is_shown_by: RunTest) -> None:
        self._correction = correction
        self._is_shown_by = is_shown_by

    def corrections(self, run: Transcript, thorough: bool) -> Sequence[Correction]:
        return (self._correction,) if self._is_shown_by(run) else ()


def new_value(spot: Spot, value: Any, problem: str) -> Correction:
    """Make the correction that replaces a value."""
    key = spot.keys[-1]
    text = as_yaml(value) if isinstance(key, int) else _entry(key, value)
    return Correction(spot.keys, value, spot.line, problem, text)


def new_items(spot: Spot, position: int, parts: Sequence[Any], problem: str) -> Correction:
    """Make the correction that splits one item of a list, or a lone value, into several."""
    items = spot.items()
    values = [item.value for item in items]
    values[position : position + 1] = parts
    return new_value(spot, values, problem)._replace(line=items[position].line)


def new_entry(mapping: Spot, old_keys: list[str], key: str, value: Any, problem: str) -> Correction:
    """Make the correction that replaces some of a mapping's entries with one."""
    first = mapping.child(old_keys[0])
    corrected = YamlMap()
    corrected.line = mapping.line or 1
    corrected.lines = {}
    corrected.spellings = {}
    for old_key in mapping.value:
        if old_key in old_keys[1:]:
            continue
        old = mapping.child(old_key)
        new_key, item = (key, value) if old_key == old_keys[0] else (old_key, old.value)
        corrected[new_key] = item
        corrected.lines[new_key] = old.line or 1
        if item is old.value:
            corrected.spellings[new_key] = old.spelling
    return Correction(mapping.keys, corrected, first.line, problem, _entry(key, value))


def with_value(source: Any, keys: Keys, value: Any) -> Any:
    """Return a copy of a check's source that has another value at these keys."""
    if not keys:
        return value
    changed = copy.copy(source)
    changed[keys[0]] = with_value(source[keys[0]], keys[1:], value)
    if len(keys) == 1 and isinstance(changed, YamlMap | YamlList):
        changed.spellings = {key: spelling for key, spelling in source.spellings.items() if key != keys[0]}
    return changed


def shown(value: Any) -> str:
    """Quote a value for the description of a problem."""
    return f"`{clip(written(value), _MAX_VALUE_SHOWN)}`"


def _entry(key: str, value: Any) -> str:
    return f"{as_yaml(key)}: {as_yaml(value)}"
