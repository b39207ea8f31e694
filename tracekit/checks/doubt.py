"""Answers that are True, False, or None where the run doesn't show enough, and the ways to combine them."""

from collections.abc import Collection


def all_hold(answers: Collection[bool | None]) -> bool | None:
    if False in answers:
        return False
    return None if None in answers else True


def any_holds(answers: Collection[bool | None]) -> bool | None:
    if True in answers:
        return True
    return None if None in answers else False


def agreed(answers: Collection[bool | None]) -> bool | None:
    """Return the answer on which some readings agree, or None if they differ."""
    distinct = set(answers)
    return distinct.pop() if len(distinct) == 1 else None
