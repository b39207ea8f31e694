"""Reading the list of things that a text should mention."""

from typing import Any

from tracekit.checks.matchers import is_operator
from tracekit.checks.patterns import Mention
from tracekit.checks.shapes import PATTERN, TEXT, Shape, many, record
from tracekit.checks.values import written


class Wanted:
    """A mention, or a matcher in its place."""

    def __init__(self, source: Any) -> None:
        if isinstance(source, float) and source.is_integer():
            source = int(source)
        self._source = source
        self._mention = None if is_operator(source) else Mention(TEXT.read(source))
        self._operators: dict[str, Any] = _OPERATORS.read(source) if is_operator(source) else {}

    def __str__(self) -> str:
        # Bare, `a, b` would pass for two items of a list.
        return f'"{self._source}"' if self._mention and ", " in self._mention.text else written(self._source)

    def is_in(self, folded: str, text: str) -> bool:
        if self._mention:
            return self._mention.count(folded) > 0
        return all(
            bool(operand.search(text))
            if key == "$matches"
            else any(one.is_in(folded, text) for one in operand) != (key == "$not")
            for key, operand in self._operators.items()
        )


MENTIONS = many(Shape({"type": ["string", "number", "boolean", "object"]}, Wanted))
_OPERATORS = record({}, {"$matches": PATTERN, "$one_of": MENTIONS, "$contains": MENTIONS, "$not": MENTIONS})


def split_by_presence(wanted: list[Wanted], text: str) -> tuple[list[Wanted], list[Wanted]]:
    """Those that `text` mentions, and those that it doesn't."""
    folded = text.casefold()
    present = [one for one in wanted if one.is_in(folded, text)]
    return present, [one for one in wanted if one not in present]


def listed(wanted: list[Wanted]) -> str:
    return f"[{', '.join(map(str, wanted))}]"
