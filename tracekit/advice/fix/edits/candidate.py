"""Candidate edits, each a new version of a check or of a part of one, and helpers for making them."""

from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

from tracekit.checks.matchers import Keys
from tracekit.checks.yaml_writer import as_yaml
from tracekit.core.text import clip
from tracekit.core.transcript import Transcript

_MAX_VALUE_SHOWN = 80


class Style(IntEnum):
    """What an edit does about a value that a run doesn't have. Of two that do as well, the earlier is proposed."""

    CORRECT = 0  # it expects the run's value instead
    ACCEPT = 1  # it expects either
    LOOSEN = 2  # it no longer looks


class Candidate(NamedTuple):
    """A new value, and how it differs from the old one."""

    value: Any
    changes: tuple[str, ...]  # in words
    style: Style = Style.CORRECT
    # If set, why a consensus of runs is not enough for this edit. It then needs a named run, a pin or --truth.
    caution: str = ""
    is_guess: bool = False  # its caution is a doubt about the edit itself, which a person should hear too
    bound: float | None = None  # where it moves a bound to

    def then(self, later: "Candidate") -> "Candidate":
        """Join this edit and a further one, which was made from its value."""
        changes = tuple(dict.fromkeys([*self.changes, *later.changes]))
        if self.bound is not None and later.bound is not None:
            changes = later.changes
        doubtful = self if self.is_guess or (self.caution and not later.is_guess) else later
        style = max(self.style, later.style)
        return Candidate(later.value, changes, style, doubtful.caution, doubtful.is_guess, later.bound)


class Failure(NamedTuple):
    """A check that combines no others, with a run that doesn't pass it."""

    kind: str
    argument: Any
    run: Transcript  # narrowed to the check's scope
    passes_with: Callable[[Any], bool]  # tries another argument on the run


def unmarked(value: Any) -> Any:
    """Copy a value from a grader file into plain lists and dicts, which have no lines to keep in step."""
    if isinstance(value, dict):
        return {key: unmarked(item) for key, item in value.items()}
    if isinstance(value, list):
        return [unmarked(item) for item in value]
    return value


def in_form_of(argument: Any, items: list[Any]) -> Any:
    """Write items as an argument was written: one alone stays alone."""
    return items[0] if len(items) == 1 and not isinstance(argument, list) else items


def without(container: Any, key: str | int) -> Any:
    if isinstance(container, list):
        return [item for position, item in enumerate(container) if position != key]
    return {name: item for name, item in container.items() if name != key}


def replaced(items: list[Any], position: int, *new_items: Any) -> list[Any]:
    """Copy a list, with any number of new items in place of one."""
    return [*items[:position], *new_items, *items[position + 1 :]]


def value_at(value: Any, keys: Keys) -> Any:
    for key in keys:
        value = value[key]
    return value


def shown(value: Any) -> str:
    return clip(as_yaml(value), _MAX_VALUE_SHOWN)
