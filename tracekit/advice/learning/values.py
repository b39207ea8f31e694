"""The part of some calls' arguments that they share, without what is incidental."""

import math
import re
from collections.abc import Iterator, Set
from typing import Any

from tracekit.advice.learning.lesson import Lesson
from tracekit.core import jsonish
from tracekit.core.transcript import PLACEHOLDER

# The way to a value within a call's arguments. None stands for any item of a list.
Field = tuple[str | None, ...]

_NOTHING = object()
_MAX_VALUE_CHARS = 80
_MAX_LIST_ITEMS = 12
_MAX_DEPTH = 8
# A longer text is prose, even if the runs agree on it, unless it is a command or a query.
_MAX_WORDS = 4
_SIGN_OF_CODE = re.compile(r" --?\w|[=|*]|&&")
# In a script without spaces, a word has about this many characters.
_UNSPACED_WORD = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]{1,2}")
_CLOCK_READING = re.compile(r"\d:\d\d:(?!00(?!\.\d*[1-9]))\d\d")  # a time that someone chose is on the minute
_DATE_OR_TIME = re.compile(r"(\d{4}-\d\d-\d\d)?[T ]?(\d\d?:\d\d(:00(\.0+)?)?(Z|[+-]\d\d:?\d\d)?)?")
_SHORT_NUMBER = re.compile(r"-?\d{1,6}(\.\d\d?)?")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
# Seconds since 1970, in this century.
_EPOCH_SECONDS = (1e9, 4.2e9)


def shared_arguments(arguments: list[Any], lesson: Lesson, varying: Set[Field] = frozenset()) -> dict[str, Any]:
    """Return the `args` of a call pattern that each of these fits. There is one from each passing run.

    `varying` are the fields in which passing runs are known to differ, though these may not.
    """
    shared = _shared(arguments, (), lesson, varying)
    return shared if isinstance(shared, dict) else {}


def _shared(values: list[Any], field: Field, lesson: Lesson, varying: Set[Field]) -> Any:
    first = values[0]
    if field in varying or len(field) > _MAX_DEPTH:
        return _NOTHING
    if all(isinstance(value, dict) for value in values):
        shared = {}
        for key in first:
            # In a grader, `$` begins an operator, and there is no way to escape it.
            if not key.startswith("$") and PLACEHOLDER not in key and all(key in value for value in values):
                item = _shared([value[key] for value in values], (*field, key), lesson, varying)
                if item is not _NOTHING:
                    shared[key] = item
        return shared or _NOTHING
    if all(isinstance(value, list) for value in values):
        return _shared_items(values, (*field, None), lesson, varying)
    if any(isinstance(value, dict | list) or _typed(value) != _typed(first) for value in values):
        return _NOTHING
    return _NOTHING if is_incidental(first, lesson) else first


def _shared_items(lists: list[list[Any]], field: Field, lesson: Lesson, varying: Set[Field]) -> Any:
    """Match lists item by item, or in one of the orders seen. Failing that, ask for one item that they all have."""
    first = lists[0]
    orders = {jsonish.canonical(items): items for items in lists}
    contents = {tuple(sorted(map(jsonish.canonical, items))) for items in lists}
    if len(orders) > 1 and len(contents) == 1:
        alternatives = [_shared_items([items], field, lesson, varying) for items in orders.values()]
        if all(isinstance(alternative, list) for alternative in alternatives):
            return {"$one_of": alternatives}
    if len(first) <= _MAX_LIST_ITEMS and all(len(items) == len(first) for items in lists):
        shared = [_shared(list(items), field, lesson, varying) for items in zip(*lists, strict=True)]
        if all(item is not _NOTHING for item in shared):
            return shared
    for item in first[:_MAX_LIST_ITEMS]:
        if all(item in items for items in lists):
            shared_item = _shared([item], field, lesson, varying)
            if shared_item is not _NOTHING:
                return {"$contains": shared_item}
    return _NOTHING


def is_incidental(value: Any, lesson: Lesson) -> bool:
    """Say whether a value that the passing runs share is free text, a generated id or a timestamp."""
    is_confirmed = len(lesson.passing) > 1
    if isinstance(value, int | float):
        low, high = _EPOCH_SECONDS
        is_a_moment = low <= value < high or low * 1000 <= value < high * 1000
        if not is_confirmed and (is_a_moment or lesson.was_made_up(str(value))):
            return True
        return isinstance(value, float) and not math.isfinite(value)
    if not isinstance(value, str):
        return False

    word_count = len(_UNSPACED_WORD.sub(" w ", value).split())
    if PLACEHOLDER in value or len(value) > _MAX_VALUE_CHARS or _CLOCK_READING.search(value):
        return True
    if word_count > _MAX_WORDS:
        return not (is_confirmed and _SIGN_OF_CODE.search(value))
    if is_confirmed or lesson.runs_with_argument(value) > 1:
        return False
    if lesson.was_made_up(value):
        return True
    if _DATE_OR_TIME.fullmatch(value) or _SHORT_NUMBER.fullmatch(value):
        return False
    if _UUID.search(value):
        return not lesson.was_in_prompt(value)
    # One run alone has it. A single word is likely a choice among a few, and anything else may be the model's own.
    is_a_plain_word = word_count <= 1 and not any(character.isdigit() for character in value)
    return not is_a_plain_word and not lesson.was_given(value)


def leaves_of(value: Any, field: Field = ()) -> Iterator[tuple[Field, tuple[bool, Any]]]:
    """Yield the field and the value of each scalar in some arguments, in a form that can be compared and hashed."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves_of(item, (*field, key))
    elif isinstance(value, list):
        for item in value:
            yield from leaves_of(item, (*field, None))
    else:
        yield field, _typed(value)


def _typed(scalar: Any) -> tuple[bool, Any]:
    """Keep `true` apart from 1, as a grader does."""
    return isinstance(scalar, bool), scalar
