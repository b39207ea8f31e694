"""The values that are read from a grader file, with the lines that they came from."""

from collections.abc import Hashable
from typing import Any, NamedTuple

from tracekit.core.lazy_regex import lazy_regex

JSON_WORDS = {"true": True, "false": False, "null": None}
# Longer numbers are read as floats, since Python refuses to convert very long integers.
_MAX_INTEGER_CHARS = 99
_UNAMBIGUOUS_WORDS = {"true": True, "false": False, "~": None, "": None}
_NUMBER = lazy_regex(r"-?(?:0|[1-9][0-9]{0,99}|(?=\.[0-9]))(?P<decimals>\.[0-9]+)?(?P<exponent>[eE][-+]?[0-9]{1,2})?")
_NUMBER_OR_WORD = lazy_regex(r"-?(?:[0-9]+|(?=\.[0-9]))(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|(?ai:true|false|null)")


class InvalidValue(Exception):
    """A value in a grader is wrong. Each enclosing reader adds its line if none is known yet."""

    def __init__(self, problem: str, line: int | None = None) -> None:
        super().__init__(problem)
        self.problem = problem
        self.line = line


class MissingEvidence(Exception):
    """The evidence that a check needs isn't in the run, which makes the check `unknown`."""


class Spelling(NamedTuple):
    """How a scalar was typed, as far as that can give a slip away."""

    style: str = ""  # its quote, or a block's `|` or `>`
    touches_comma: bool = False  # in a list, there is only a comma between it and the item before
    comment: str = ""  # what follows it, if that looks more like an id, such as `#W123`, than a comment

    @property
    def is_block(self) -> bool:
        return self.style in ("|", ">")


class YamlMap(dict[str, Any]):
    """A mapping from a YAML file, with its first line and the line of each key."""

    line: int
    lines: dict[str, int]
    spellings: dict[Any, Spelling]  # by key, where there is anything to say


class YamlList(list[Any]):
    """A list from a YAML file, with the line of each item."""

    lines: list[int]
    spellings: dict[Any, Spelling]  # by position, where there is anything to say


class RunData(dict[str, Any]):
    """An object that came from a run. In it, a key such as `$not` is an ordinary key and not an operator."""


class AmbiguousScalar(str):
    """Text that is also a number or a JSON word, such as `1.10` or `NULL`. It is read as whichever is needed."""

    def __repr__(self) -> str:
        # Values are cached by their `repr`, and this one matches more than the same text in quotes does.
        return f"{type(self).__name__}({str(self)!r})"

    @property
    def value(self) -> bool | int | float | None:
        """The number, boolean or None that the text spells."""
        if self.lower() in JSON_WORDS:
            return JSON_WORDS[self.lower()]
        if self.lstrip("-").isdigit() and len(self) <= _MAX_INTEGER_CHARS:
            return int(self)
        return float(self)


class AmbiguousCell(AmbiguousScalar):
    """Such a text from a spreadsheet, where no quotes can say that `true` is meant as text."""


def plain_scalar(text: str) -> Any:
    """Read an unquoted scalar. It is ambiguous if reading it as a number or a word would lose how it was typed."""
    if text in _UNAMBIGUOUS_WORDS:
        return _UNAMBIGUOUS_WORDS[text]
    if text.lower() in JSON_WORDS:
        return AmbiguousScalar(text)
    match = _NUMBER.fullmatch(text)
    if not match:
        return text
    number = float(text) if match["decimals"] or match["exponent"] else int(text)
    if str(number) == text and not text.endswith(".0"):
        return number
    return AmbiguousScalar(text)


def filing_key(scalar: Any) -> Hashable:
    """Return a key that a scalar in a grader shares with all that it matches: `1.10` with that text and that number."""
    if isinstance(scalar, AmbiguousScalar) or (isinstance(scalar, str) and _NUMBER_OR_WORD.fullmatch(scalar)):
        return AmbiguousScalar(scalar).value
    key: Hashable = scalar
    return key


def line_of(container: Any, key: Any) -> int | None:
    """Return the line of a key or a list position. Returns None if the container isn't from a file."""
    return container.lines[key] if isinstance(container, YamlMap | YamlList) else None


def plain(value: Any) -> Any:
    """Convert to ordinary JSON values. An ambiguous scalar becomes the value that it spells."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return value.value if isinstance(value, AmbiguousScalar) else value


def written(value: Any) -> str:
    """Format a value as someone would type it in a grader, for a reason or a message."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {written(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(written, value)) + "]"
    if value is None:
        return "null"
    if isinstance(value, bool):
        return "true" if value else "false"
    return str(value)


def canonical(value: Any) -> str:
    """Spell a value so that 1 differs from "1", and the order of a mapping's keys makes no difference."""
    if isinstance(value, dict):
        fields = ",".join([f"{key!r}:{canonical(value[key])}" for key in sorted(value)])
        # In an object from a run, a key such as `$not` means something else.
        return f"data{{{fields}}}" if isinstance(value, RunData) else f"{{{fields}}}"
    if isinstance(value, list):
        return f"[{','.join(map(canonical, value))}]"
    return f"{type(value).__name__}({value!r})"


def as_typed(value: Any) -> str:
    """Spell a value with what `canonical` leaves out: the order of its keys, and how its scalars were typed."""
    if isinstance(value, dict):
        inner = ",".join([f"{key!r}:{as_typed(item)}" for key, item in value.items()])
    elif isinstance(value, list):
        inner = ",".join(map(as_typed, value))
    else:
        return repr(value)
    return f"({inner}){getattr(value, 'spellings', '')}"


def whole_as_int(value: Any) -> Any:
    """Convert a whole float to an int, so that 5.0 is looked for as 5. Any other value is returned as it is."""
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value
