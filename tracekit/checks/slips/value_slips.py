"""The slips in an expected value: in the arguments or the result of a call, or in a fact."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import takewhile
from typing import Any, NamedTuple

from tracekit.checks.matchers import MATCHER, Matcher, is_operator
from tracekit.checks.references import is_reference
from tracekit.checks.shapes import Deferred
from tracekit.checks.slips import yaml_traps
from tracekit.checks.slips.corrections import Correction, EvidentSlip, Spot, Suspect, new_entry, new_value, shown
from tracekit.checks.slips.mention_slips import pattern_meant_by
from tracekit.checks.slips.names import closest, is_near_miss, words_of
from tracekit.checks.slips.pattern_slips import glob_as_pattern, pattern_suspects
from tracekit.checks.slips.seen_values import BETWEEN_TEXTS, SeenValues, parsed_if_json
from tracekit.checks.slips.tool_schemas import Trail, declared_types, schemas_at, type_of
from tracekit.checks.slips.value_guesses import Guess, guesses_for
from tracekit.checks.values import InvalidValue, plain, plain_scalar
from tracekit.core import jsonish
from tracekit.core.jsonish import Json
from tracekit.core.patterns import PatternTimeout
from tracekit.core.transcript import Transcript

_MAX_TEXTS_REMEMBERED = 200
_MAX_CHOICE_LENGTH = 40
# Of more values than this, only those that could match are tried.
_MAX_VALUES_TRIED = 16
_OPERATORS_BY_NAME = {
    "matches": "$matches",
    "match": "$matches",
    "regex": "$matches",
    "pattern": "$matches",
    "one_of": "$one_of",
    "oneof": "$one_of",
    "oneOf": "$one_of",
    "any_of": "$one_of",
    "in": "$one_of",
    "contains": "$contains",
    "includes": "$contains",
    "not": "$not",
    "exactly": "$exactly",
    "gt": "$gt",
    "gte": "$gte",
    "lt": "$lt",
    "lte": "$lte",
    "near": "$near",
    "fact": "$fact",
    "result": "$result",
}
_OPERATORS_THAT_ARE_COMMON_KEYS = ("fact", "result", "match", "in", "pattern", "includes", "near")


class ValueSource(NamedTuple):
    """The values of a run that an expected value is matched against."""

    noun: str  # what a key in them is called: "argument", "fact" or "field"
    roots: Callable[[Transcript], list[Any]]
    # Only arguments have schemas. Since the agent writes those, a mismatch in them may be the agent's mistake.
    root_schemas: Callable[[Transcript], list[Json]] | None = None
    is_of_tool: Callable[[str], bool] | None = None  # for arguments and results: whether a tool's count
    trail: Trail = ()
    passes_if_absent: bool = False  # the check forbids or restricts the expected value

    def part(self, key: str | None) -> "ValueSource":
        trail = (*self.trail, key)
        return ValueSource(self.noun, self.roots, self.root_schemas, self.is_of_tool, trail, self.passes_if_absent)

    def values(self, run: Transcript) -> SeenValues:
        roots = self.roots(run)
        values = roots if isinstance(roots, SeenValues) else SeenValues(roots)
        for key in self.trail:
            values = values.part(key)
        return values

    def texts(self, run: Transcript) -> list[str]:
        return [value if isinstance(value, str) else jsonish.dumps(value) for value in self.values(run)]

    def schemas(self, run: Transcript) -> list[Json]:
        roots = self.root_schemas(run) if self.root_schemas else []
        return [schema for root in roots for schema in schemas_at(root, self.trail)]

    def declared_keys(self, run: Transcript) -> list[str]:
        return [key for schema in self.schemas(run) for key in jsonish.as_dict(schema.get("properties"))]


def value_suspects(spot: Spot, source: ValueSource) -> list[Suspect]:
    """List the suspects in an expected value."""
    evident: list[Suspect] = []
    expected = _read(spot, source, evident)
    return [*evident, _ExpectedValue(source, expected)] if expected else evident


class _Expected(ABC):
    """A part of an expected value, which can be compared with the same part of a run's values."""

    def __init__(self, spot: Spot, source: ValueSource) -> None:
        self.spot = spot
        self.source = source

    @abstractmethod
    def compare(self, values: SeenValues, run: Transcript, thorough: bool) -> list[Correction]:
        """Return the corrections that these values of a run bear out."""


class _ExpectedValue(Suspect):
    """The suspect for a whole expected value, so that a call's arguments are parsed once."""

    def __init__(self, source: ValueSource, expected: _Expected) -> None:
        self.source = source
        self.expected = expected
        self.concerns_tool = source.is_of_tool
        # An operator may match although a part of it is misspelt.
        if "'$" not in repr(expected.spot.value):
            self.literal_keys = expected.spot.keys

    def corrections(self, run: Transcript, thorough: bool) -> Sequence[Correction]:
        values = self.source.values(run)
        if not values and not thorough:
            return ()
        try:
            return self.expected.compare(values, run, thorough)
        except PatternTimeout:
            return ()

    def is_cleared_by(self, runs: list[Transcript]) -> bool:
        if not self.literal_keys:
            return False
        matches = _matcher(self.expected.spot.value)
        return any(matches(actual) for run in runs for actual in self.source.roots(run))


def _read(spot: Spot, source: ValueSource, evident: list[Suspect]) -> _Expected | None:
    """Prepare a value for comparison, and add the slips that show without a run to `evident`."""
    value = spot.value
    if is_reference(value):
        return None
    if is_operator(value):
        return _read_operators(spot, source, evident)
    if isinstance(value, dict):
        evident += map(EvidentSlip, yaml_traps.mapping_traps(spot))
        fields = {key: _read(spot.child(key), source.part(key), evident) for key in value}
        return _Object(spot, source, fields)
    if isinstance(value, list):
        parts: list[_Expected] = [
            _Items(item, source, _read(item, source.part(None), evident)) for item in spot.items()
        ]
        if len(value) == 1:
            parts.append(_OneOfTheItems(spot, source, value[0]))
        is_flat = value and not any(isinstance(item, dict | list) for item in value)
        return _Several(spot, source, [_Scalar(spot, source), *parts] if is_flat else parts)
    if not spot.spelling.is_block:  # the text of a file often does end with a newline
        evident += map(EvidentSlip, yaml_traps.text_traps(spot))
    if source.passes_if_absent and type(value) is str and any(map(str.isalnum, value)):
        return _Several(spot, source, [_Scalar(spot, source), _PartOfAText(spot, source), _inner_glob(spot, source)])
    return _Scalar(spot, source)


def _inner_glob(spot: Spot, source: ValueSource) -> _Expected | None:
    """Read a forbidden `tests/*` or `git push*` as a glob that may begin inside a value, such as an absolute path."""
    text = spot.value
    if "*" not in text or not text[0].isalpha():
        return None
    problem = f"{shown(text)} has to equal the whole value, and is not a glob"
    return _Scalar(spot, source, [Guess({"$matches": rf"\b{glob_as_pattern(text)}$"}, problem, is_tentative=True)])


def _read_operators(spot: Spot, source: ValueSource, evident: list[Suspect]) -> _Expected | None:
    parts: list[_Expected | None] = []
    for operator in spot.value:
        operand = spot.child(operator)
        if operator == "$matches":
            evident += pattern_suspects(operand, source.texts, is_for_a_value=True)
        elif operator in ("$not", "$exactly"):
            parts.append(_read(operand, source._replace(passes_if_absent=False), evident))
        elif operator == "$one_of" and isinstance(operand.value, list):
            evident += yaml_traps.split_numbers(operand, source.texts)
            parts += [_read(option, source, evident) for option in operand.items()]
        elif operator == "$contains":
            parts.append(_Items(operand, source, _read(operand, source.part(None), evident)))
            meant = pattern_meant_by(operand) if type(operand.value) is str and len(spot.value) == 1 else None
            if meant:
                parts.append(_Scalar(spot, source, [Guess({"$matches": meant[0]}, meant[1], is_tentative=True)]))
            elif len(spot.value) == 1 and _is_list_of_texts(operand.value):
                choices = {"$one_of": [{"$contains": text} for text in operand.value]}
                guess = Guess(choices, "`$contains` takes one item or text, and not a choice", is_tentative=True)
                parts.append(_Scalar(spot, source, [guess]))
    return _Several(spot, source, parts) if any(parts) else None


def _is_list_of_texts(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, str) for item in value)


class _Several(_Expected):
    """Several expectations of one value."""

    def __init__(self, spot: Spot, source: ValueSource, parts: Iterable[_Expected | None]) -> None:
        super().__init__(spot, source)
        self._parts = [part for part in parts if part]

    def compare(self, values: SeenValues, run: Transcript, thorough: bool) -> list[Correction]:
        return [correction for part in self._parts for correction in part.compare(values, run, thorough)]


class _Items(_Expected):
    """An expectation of the items of a list."""

    def __init__(self, spot: Spot, source: ValueSource, item: _Expected | None) -> None:
        super().__init__(spot, source)
        self._item = item

    def compare(self, values: SeenValues, run: Transcript, thorough: bool) -> list[Correction]:
        return self._item.compare(values.part(None), run, thorough) if self._item else []


class _OneOfTheItems(_Expected):
    """An object, or a list of one item, that may be meant to match any item of a list."""

    def __init__(self, spot: Spot, source: ValueSource, item: Any) -> None:
        super().__init__(spot, source)
        self._item = item

    @cached_property
    def _matches_item(self) -> Matcher:
        return _matcher(self._item)

    def compare(self, values: SeenValues, run: Transcript, thorough: bool) -> list[Correction]:
        is_a_list = isinstance(self.spot.value, list)
        lists = values.longer_lists if is_a_list else values.lists
        if not any(self._matches_item(item) for items in lists for item in items):
            return []
        problem = f"{shown(self.spot.value)} has to match the whole list, and not just one of its items"
        return [new_value(self.spot, {"$contains": self._item}, problem)._replace(is_tentative=True)]


class _Object(_Expected):
    """An expected mapping, whose keys may be misspelt, or be operators without their `$`."""

    def __init__(self, spot: Spot, source: ValueSource, fields: dict[str, _Expected | None]) -> None:
        super().__init__(spot, source)
        self._fields = fields
        self._as_an_item = _OneOfTheItems(spot, source, spot.value)
        self._spells_operators = bool(fields) and fields.keys() <= _OPERATORS_BY_NAME.keys()

    def compare(self, values: SeenValues, run: Transcript, thorough: bool) -> list[Correction]:
        corrections: list[Correction] = []
        if values.lists:
            corrections += self._as_an_item.compare(values, run, thorough)
        if self._spells_operators:
            corrections += self._operators_as_keys(values, run)
        for key, expected in self._fields.items():
            found = values.part(key)
            if not found and (values or thorough):
                corrections += self._missing_key(key, values, run)
            if expected and (found or thorough):
                corrections += expected.compare(found, run, thorough)
        return corrections

    def _missing_key(self, key: str, values: SeenValues, run: Transcript) -> Iterator[Correction]:
        given = values.keys - self._fields.keys()
        declared = self.source.declared_keys(run)
        if key in declared:
            return
        noun = self.source.noun
        value = self.spot.value[key]
        unused = [name for name in declared if name not in self._fields]
        meant = closest(key, unused) or _only_longer_or_shorter(key, unused) or closest(key, given)
        is_tentative = meant not in declared if declared else meant is None
        if not meant and not declared:
            meant = _only_longer_or_shorter(key, sorted(given))
        first, dot, rest = key.partition(".")

        if dot and (first in given or first in unused):
            problem = f"{shown(key)} is one key here, and not a path"
            correction = new_entry(self.spot, [key], first, {rest: value}, problem)
        elif meant:
            problem = f"no {noun} is named {shown(key)}, but one is named {shown(meant)}"
            correction = new_entry(self.spot, [key], meant, value, problem)
            correction = correction._replace(is_tentative=is_tentative)
        elif value is None and (choice := self._as_another_choice(key)):
            correction = choice
        elif holders := [name for name in sorted(given) if key in values.part(name).keys]:
            problem = f"no {noun} is named {shown(key)}, but {shown(holders[0])} has such a key"
            correction = new_entry(self.spot, [key], holders[0], {key: value}, problem)._replace(is_tentative=True)
        else:
            return

        yield correction._replace(is_refuted_by=partial(self._has_key, key), name=key)

    def _as_another_choice(self, key: str) -> Correction | None:
        """Read `{id: A1, B2}` as a choice between values, where YAML reads a key with no value."""
        mapping = self.spot.value
        keys = list(mapping)
        position = keys.index(key)
        previous = keys[position - 1]
        if not position or mapping[previous] is None or isinstance(mapping[previous], dict | list):
            return None
        others = list(takewhile(lambda name: mapping[name] is None, keys[position:]))
        choices = {"$one_of": [mapping[previous], *map(plain_scalar, others)]}
        problem = f"the comma ends the value of {shown(previous)}, so {shown(key)} is a key with no value"
        return new_entry(self.spot, [previous, *others], previous, choices, problem)._replace(is_tentative=True)

    def _operators_as_keys(self, values: SeenValues, run: Transcript) -> Iterator[Correction]:
        """Offer the operators that the keys spell, where the value is no object with such keys."""
        keys = list(self._fields)
        types = declared_types(self.source.schemas(run))
        if self._has_key(keys[0], run) or (keys != ["not"] and (values.objects or "object" in types)):
            return
        if not (values or types or (keys == ["not"] and self.source.trail)):
            return
        # A tool that should have answered with such an object may have failed instead.
        is_doubtful = not types and keys[0] in _OPERATORS_THAT_ARE_COMMON_KEYS
        if is_doubtful and self.source.noun == "field":
            return
        operators = {_OPERATORS_BY_NAME[key]: operand for key, operand in self.spot.value.items()}
        problem = f"without its `$`, {shown(keys[0])} is a key that the value has to have"
        correction = new_value(self.spot, operators, problem)
        yield correction._replace(is_tentative=is_doubtful, is_refuted_by=partial(self._has_key, keys[0]))

    def _has_key(self, key: str, run: Transcript) -> bool:
        return bool(self.source.part(key).values(run)) or key in self.source.declared_keys(run)


def _only_longer_or_shorter(key: str, names: list[str]) -> str | None:
    """Return the one name that has a word more or less than the key, as `cabin` has beside `cabin_class`."""
    words = set(words_of(key))
    related = set()
    for name in names:
        other_words = set(words_of(name))
        if words & other_words and len(words ^ other_words) == 1:
            related.add(name)
    return related.pop() if len(related) == 1 else None


class _Scalar(_Expected):
    """An expected value with no parts, which is a slip if a guess matches where it doesn't."""

    def __init__(self, spot: Spot, source: ValueSource, guesses: list[Guess] | None = None) -> None:
        super().__init__(spot, source)
        self._given_guesses = guesses
        # Texts that are nothing like it. The same few come up in run after run.
        self._unlike_texts: set[str] = set()

    @cached_property
    def _matches(self) -> Matcher:
        return _matcher(self.spot.value)

    @cached_property
    def _guesses(self) -> list[tuple[Guess, Matcher]]:
        is_a_result = self.source.noun == "field" and not self.source.trail
        guesses = self._given_guesses or list(guesses_for(self.spot, is_a_result))
        if self.spot.spelling.is_block and self.spot.value.endswith("\n"):
            problem = "a block ends with a newline, which has to match too"
            guesses = [Guess(self.spot.value.rstrip("\n"), problem), *guesses]
        return [(guess, _matcher_of_guess(guess)) for guess in guesses]

    def compare(self, values: SeenValues, run: Transcript, thorough: bool) -> list[Correction]:
        if len(values) > _MAX_VALUES_TRIED:
            values = self._shortlist(values, run)
        if not thorough and not any(map(self._is_alike, values)):
            return []
        if any(map(self._matches, values)):
            return []
        corrections: list[Correction] = []
        for guess, matches in self._guesses:
            is_borne_out = any(map(matches, values))
            if is_borne_out or (thorough and guess.type):
                corrections += self._weigh(guess, is_borne_out, run)
        if type(self.spot.value) is str:
            for choice in self._misspelt_choice(run):
                # The tool's own list of choices is firmer evidence than a guess at the same value.
                corrections = [*(one for one in corrections if one.value != choice.value), choice]
        return corrections

    def _shortlist(self, values: SeenValues, run: Transcript) -> SeenValues:
        """Keep the values that could bear out a correction, or rule one out."""
        if self._given_guesses or (self.source.noun == "field" and not self.source.trail):
            return values  # a part of a text may match
        if type(self.spot.value) is str and any(self._misspelt_choice(run)):
            return values
        scalars = []
        for value in [self.spot.value, *(guess.value for guess, _ in self._guesses)]:
            if isinstance(value, dict):
                if value.keys().isdisjoint(("$one_of", "$contains")):
                    return values
                [value] = value.values()
            scalars += jsonish.one_or_many(value)
        return SeenValues(values.having(scalars))

    def _is_alike(self, value: Any) -> bool:
        """Say whether a value that doesn't match may be what was meant."""
        is_text = type(value) is str
        if (is_text and value in self._unlike_texts) or self._matches(value):
            return False
        if any(matches(value) for _, matches in self._guesses) or _is_nearly_spelt(self.spot.value, value):
            return True
        if is_text and len(self._unlike_texts) < _MAX_TEXTS_REMEMBERED:
            self._unlike_texts.add(value)
        return False

    def _weigh(self, guess: Guess, is_borne_out: bool, run: Transcript) -> Iterator[Correction]:
        """Decide by the tool's schema whether a mismatch of types is the grader's mistake or the agent's."""
        is_tentative = guess.is_tentative
        if guess.type and self.source.root_schemas:
            types = declared_types(self.source.schemas(run))
            if types and (guess.type not in types or self._written_types() & types):
                return
            is_a_word_for_a_flag = guess.type == "boolean" and isinstance(self.spot.value, str)
            is_tentative = not types and not is_a_word_for_a_flag
            is_borne_out = is_borne_out or bool(types)
        if is_borne_out:
            correction = new_value(self.spot, guess.value, guess.problem)
            yield correction._replace(is_tentative=is_tentative, is_refuted_by=self._is_in)

    def _written_types(self) -> set[str]:
        """Return the types that the value matches as it is written. `1.10` matches two."""
        value = self.spot.value
        spelt_type = type_of(plain(value))
        return {spelt_type, type_of(value)} if spelt_type == "number" else {spelt_type}

    def _misspelt_choice(self, run: Transcript) -> Iterator[Correction]:
        expected = self.spot.value
        enums = [schema["enum"] for schema in self.source.schemas(run) if isinstance(schema.get("enum"), list)]
        choices = [choice for enum in enums for choice in enum if isinstance(choice, str)]
        meant = None if expected in choices else closest(expected, choices)
        if meant:
            problem = f"{shown(expected)} is not among the argument's choices, but {shown(meant)} is"
            yield new_value(self.spot, meant, problem)._replace(is_refuted_by=self._is_in)

    def _is_in(self, run: Transcript) -> bool:
        try:
            return any(map(self._matches, self.source.values(run)))
        except PatternTimeout:
            return False


class _PartOfAText(_Expected):
    """A forbidden text, which may be meant to match any value that has it, as `DROP TABLE users` has `DROP TABLE`."""

    def compare(self, values: SeenValues, run: Transcript, thorough: bool) -> list[Correction]:
        text = self.spot.value
        if not _is_part_of_a_value(text.lower(), values.joined_texts):
            return []
        # Each of a tool's choices is a whole value.
        if any("enum" in schema for schema in self.source.schemas(run)):
            return []
        problem = f"{shown(text)} has to equal the whole value, and is only a part of one"
        return [new_value(self.spot, {"$contains": text}, problem)._replace(is_tentative=True)]


def _is_part_of_a_value(text: str, joined_texts: str) -> bool:
    """Say whether a longer value has a text, other than inside a name such as `basic_economy` or `a.py.bak`."""
    others = joined_texts.replace(f"{BETWEEN_TEXTS}{text}{BETWEEN_TEXTS}", BETWEEN_TEXTS)
    if text not in others:  # the usual case, which needs no pattern
        return False
    before = r"(?<![\w-])(?<!\w\.)" if text[0].isalnum() else ""
    after = r"(?![\w-]|\.\w)" if text[-1].isalnum() else ""
    return bool(re.search(before + re.escape(text) + after, others))


def _is_nearly_spelt(expected: Any, value: Any) -> bool:
    if type(expected) is not str or type(value) is not str or max(len(expected), len(value)) > _MAX_CHOICE_LENGTH:
        return False
    return is_near_miss(expected, value)


def _matcher_of_guess(guess: Guess) -> Matcher:
    """Read a guess. One about the type matches only values of that type, as `$contains` also matches texts."""
    matches = _matcher(guess.value)
    if guess.type is None:
        return matches
    return lambda actual: type_of(parsed_if_json(actual)) == guess.type and matches(actual)


def _matcher(expected: Any) -> Matcher:
    """Read an expected value. One that isn't valid, or that has a reference, matches nothing."""
    if is_reference(expected):
        return lambda _: False
    try:
        matcher: Matcher = MATCHER.read(expected)
    except (InvalidValue, Deferred):
        return lambda _: False
    return matcher
