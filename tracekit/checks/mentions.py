"""The lists of terms that reply and prompt checks look for in a text."""

from typing import Any

from tracekit.checks.matchers import is_operator
from tracekit.checks.patterns import Mention
from tracekit.checks.shapes import PATTERN, TEXT, Shape, list_of, mapping_with
from tracekit.checks.text.growing import GrowingText
from tracekit.checks.values import whole_as_int, written


class SearchTerm:
    """One item of such a list: a mention, or operators such as `{$matches: …}` in its place."""

    def __init__(self, source: Any) -> None:
        self._source = whole_as_int(source)
        self._mention: Mention | None = None
        self._operators: dict[str, Any] = {}
        if is_operator(source):
            self._operators = _OPERATORS.read(source)
        else:
            self._mention = Mention(TEXT.read(self._source))

    def __str__(self) -> str:
        # Without quotes, `a, b` would look like two items of a list.
        if self._mention and ", " in self._mention.text:
            return f'"{self._source}"'
        return written(self._source)

    def is_in(self, text: str | GrowingText) -> bool:
        """Say whether a text has this term."""
        mention = self._mention
        if mention:
            if _has(text, mention):
                return True
            return mention.shorter is not None and _has(text, mention.shorter) and mention.accepts_shorter()
        for operator, operand in self._operators.items():
            if operator == "$matches":
                holds = bool(operand.find(str(text)))
            else:
                has_any = any(term.is_in(text) for term in operand)
                holds = not has_any if operator == "$not" else has_any
            if not holds:
                return False
        return True


def _has(text: str | GrowingText, mention: Mention) -> bool:
    return mention.count(text, one_is_enough=True) > 0 if isinstance(text, str) else text.has(mention)


MENTIONS = list_of(Shape({"type": ["string", "number", "boolean", "object"]}, SearchTerm))
_OPERATORS = mapping_with(optional={"$matches": PATTERN, "$one_of": MENTIONS, "$contains": MENTIONS, "$not": MENTIONS})


def present_terms(terms: list[SearchTerm], text: str | GrowingText) -> list[SearchTerm]:
    return [term for term in terms if term.is_in(text)]


def absent_terms(terms: list[SearchTerm], text: str | GrowingText) -> list[SearchTerm]:
    return [term for term in terms if not term.is_in(text)]


def format_terms(terms: list[SearchTerm]) -> str:
    return f"[{', '.join(map(str, terms))}]"
