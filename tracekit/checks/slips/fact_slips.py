"""The slips in the path of a fact."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from tracekit.checks.slips import yaml_traps
from tracekit.checks.slips.corrections import Correction, EvidentSlip, Spot, Suspect, new_entry, new_value, shown
from tracekit.checks.slips.names import closest
from tracekit.checks.slips.value_slips import ValueSource, value_suspects
from tracekit.core import jsonish
from tracekit.core.transcript import Transcript


def fact_suspects(spot: Spot) -> Iterator[Suspect]:
    """List the suspects in the argument of `fact`."""
    yield from map(EvidentSlip, yaml_traps.mapping_traps(spot))
    for path, expected in spot.value.items():
        yield _Path(path, partial(_with_key, spot, path, expected))
        yield from value_suspects(spot.child(path), ValueSource("fact", partial(_values_at, path)))


def reference_suspects(spot: Spot) -> Iterator[Suspect]:
    """List the paths of the `$fact`s anywhere in a value."""
    for path in spot.find_all("$fact"):
        if isinstance(path.value, str):
            yield _Path(path.value, partial(new_value, path))


def _with_key(spot: Spot, path: str, expected: Any, meant: str, problem: str) -> Correction:
    return new_entry(spot, [path], meant, expected, problem)


def _values_at(path: str, run: Transcript) -> list[Any]:
    try:
        return [jsonish.lookup(run.facts, path)]
    except LookupError:
        return []


class _Path(Suspect):
    """A fact's path, which is a slip on a run that lacks it but has one much like it."""

    def __init__(self, path: str, correct: Callable[[str, str], Correction]) -> None:
        """`correct` takes the path that was meant, and the problem."""
        self.path = path
        self.correct = correct

    def corrections(self, run: Transcript, thorough: bool) -> Sequence[Correction]:
        meant = None if self._is_in(run) else _nearest_path(self.path, run.facts)
        if meant is None:
            return ()
        problem = f"no fact is named {shown(self.path)}, but one is named {shown(meant)}"
        return [self.correct(meant, problem)._replace(is_refuted_by=self._is_in, name=self.path)]

    def _is_in(self, run: Transcript) -> bool:
        return bool(_values_at(self.path, run))


def _nearest_path(path: str, facts: Any) -> str | None:
    """Correct each step of a path in turn. Returns None if one of them is near nothing."""
    steps = [step for step in re.split(r"[.\[\]/]", path.removeprefix("$")) if step]
    if steps[:1] == ["facts"] and "facts" not in facts:
        steps = steps[1:]
    value = facts
    corrected = []
    for step in steps:
        if isinstance(value, dict) and step not in value:
            step = closest(step, value) or step
        try:
            value = jsonish.lookup(value, step)
        except LookupError:
            return closest(path, facts)
        corrected.append(step)
    return ".".join(corrected) or None
