"""The tools that a store's runs were offered or called, and the calls that an agent could make with them."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from tracekit.advice.proofs.acts import acts_for
from tracekit.advice.proofs.examples import MADE_UP, as_text, fits, texts_for, values_for, without_absent
from tracekit.checks.calls import CALL, CallPattern
from tracekit.checks.matchers import ABSENT, is_operator
from tracekit.checks.slips.names import words_of
from tracekit.checks.slips.tool_schemas import Trail, declared_types, parsed_object, property_names, schemas_at, type_of
from tracekit.checks.values import written
from tracekit.core import jsonish
from tracekit.core.jsonish import Json
from tracekit.core.text import clip
from tracekit.core.transcript import Call, Transcript

_CALLS_KEPT_PER_TOOL = 50
_MAX_CALLS_PER_PATTERN = 40


class Toolbox:
    """What the runs that were added show about each tool."""

    def __init__(self) -> None:
        self._schemas: dict[str, set[str]] = {}  # by tool, as text
        self._arguments: dict[str, set[str]] = {}  # by tool, those of a few real calls
        self.acting_tools: set[str] = set()  # those whose calls ran a command, or read or edited a file

    def add(self, transcript: Transcript) -> None:
        for toolset in transcript.detail.toolsets:
            for tool in toolset:
                self._schemas.setdefault(tool.name, set()).add(tool.parameters)
        for call in transcript.calls:
            kept = self._arguments.setdefault(call.name, set())
            if len(kept) < _CALLS_KEPT_PER_TOOL:
                kept.add(call.arguments)
            if call.acts:
                self.acting_tools.add(call.name)

    @property
    def names(self) -> list[str]:
        return sorted({*self._schemas, *self._arguments})

    @property
    def has_offered_tools(self) -> bool:
        return bool(self._schemas)

    def schemas(self, name: str) -> list[Json]:
        """Return each schema that a tool was offered with. An empty one allows anything."""
        return [parsed_object(text) for text in sorted(self._schemas.get(name, [""]))]

    def real_arguments(self, name: str) -> list[Json]:
        return [parsed_object(text) for text in sorted(self._arguments.get(name, ()))]

    def argument_names(self, name: str) -> list[str]:
        """Return the names of a tool's arguments, at any depth, from its schemas and its calls."""
        declared = [key for schema in self.schemas(name) for key in property_names(schema)]
        return list(dict.fromkeys([*declared, *_keys_in(self.real_arguments(name))]))

    def lists_all_arguments(self) -> bool:
        """Say whether every tool has a schema that names all of its arguments, at any depth."""
        return all(_is_closed_throughout(schema, is_root=True) for name in self.names for schema in self.schemas(name))


def shows_every_tool(run: Transcript) -> bool:
    """Say whether a run lists all the tools that it could have called."""
    if any(call.nested for call in run.calls):
        return False
    return all(run.offered(round_) and not run.step(round_).has_unlisted_tools for round_ in run.rounds)


class FittingCalls:
    """Made-up calls that fit a call pattern, as far as the tools allow any."""

    def __init__(self, source: Any, toolbox: Toolbox, *, may_invent: bool, as_written: bool) -> None:
        """With `may_invent`, a call may be to a tool that no run shows. With `as_written`, it may have any argument."""
        self._pattern: CallPattern = CALL.read(source)
        self._fields = source if isinstance(source, dict) and not is_operator(source) else {"tool": source}
        self._toolbox = toolbox
        self._may_invent = may_invent
        self._as_written = as_written
        self.obstacle: str | None = None  # why the tools allow no such call, if that is certain
        self.calls = self._make()

    def _make(self) -> list[Call]:
        tools = self._fields.get("tool", self._fields.get("name", "*"))
        invented = _names_for(tools) if self._may_invent else []
        names = [name for name in dict.fromkeys([*self._toolbox.names, *invented]) if self._pattern.tools[name]]
        if not names and not self._may_invent:
            self.obstacle = f"no tool that a run was offered or called fits {clip(written(tools))}"
        if self._pattern.acts and tools != "*" and not self._may_invent:
            names = [name for name in names if name in self._toolbox.acting_tools]

        calls: list[Call] = []
        obstacles = []
        for name in names:
            arguments, obstacle = self._arguments_for(name)
            obstacles.append(obstacle)
            if arguments is not None:
                calls += islice(self._calls_with(name, arguments), 1)
        if obstacles and all(obstacles):
            self.obstacle = obstacles[0]
        return calls[:_MAX_CALLS_PER_PATTERN]

    def _arguments_for(self, name: str) -> tuple[Any, str | None]:
        """Return arguments that fit both the pattern and the tool. Failing that, return None and any certain reason."""
        expected = self._fields.get("args", self._fields.get("arguments", {}))
        if isinstance(expected, str):
            expected = jsonish.loads_or(str(expected))
        real = self._toolbox.real_arguments(name)
        for arguments in real:
            if fits(expected, arguments):
                return arguments, None
        obstacle = None
        for schema in [{}] if self._as_written else self._toolbox.schemas(name):
            try:
                if not schema and not self._as_written:
                    _refuse_misnamed(expected, real)
                arguments = _Schema(schema, real).value_for(expected, ())
            except _RuledOut as ruled_out:
                obstacle = f"{name} {ruled_out}"
            else:
                return (arguments if isinstance(arguments, dict) else None), None
        return None, obstacle

    def _calls_with(self, name: str, arguments: Json) -> Iterator[Call]:
        results = values_for(self._fields["result"]) if "result" in self._fields else ["ok"]
        exit_codes = values_for(self._fields["exit_code"]) if "exit_code" in self._fields else [0]
        acts = acts_for(self._pattern.acts) if self._pattern.acts else ()
        calls = (
            Call(name, as_text(arguments), result=as_text(result), ok=ok, exit_code=exit_code, acts=acts)
            for result in results
            if result is not ABSENT
            for exit_code in exit_codes
            if type(exit_code) is int
            for ok in (True, False)
        )
        return (call for call in calls if self._pattern.test(call))


def _names_for(tools: Any) -> list[str]:
    """Make up the names that some names, globs and matchers describe."""
    if isinstance(tools, list):
        return [name for item in tools for name in _names_for(item)]
    if isinstance(tools, dict):
        return [value for value in values_for(tools) if isinstance(value, str)]
    glob = written(tools)
    if "[" in glob:
        return [*texts_for(glob.replace("*", "x").replace("?", "x").replace("[!", "[^")), glob]
    return [glob.replace("*", MADE_UP).replace("?", "x")]


class _RuledOut(Exception):
    """A tool's schema allows no value that a matcher accepts. The message completes a sentence about the tool."""


def _refuse_misnamed(expected: Any, real: list[Json]) -> None:
    """Raise _RuledOut if real calls give an expected value only under a like name: `cabin` for `cabin_class`.

    Without a schema, that no call had an argument proves nothing by itself, since it may be optional.
    """
    if not isinstance(expected, dict) or is_operator(expected):
        return
    used_names = set(_keys_in(real))
    for key, item in expected.items():
        if key in used_names or isinstance(item, bool) or fits(item, ABSENT):
            continue
        for arguments in real:
            for name, value in arguments.items():
                fewer_words, more_words = sorted([set(words_of(name)), set(words_of(key))], key=len)
                if fewer_words <= more_words and fits(item, value):
                    raise _RuledOut(f"was never called with {key}; its calls give that value as {name}")


class _Schema:
    """A tool's schema. Only its names, types and choices count: a check may well guard against breaking its limits."""

    def __init__(self, root: Json, real: list[Json]) -> None:
        self._root = root
        # What a real call had is possible, whatever the schema says.
        self._used_trails = {trail for arguments in real for trail in _trails_in(arguments, ())}

    def value_for(self, expected: Any, trail: tuple[str | None, ...]) -> Any:
        """Return a value that fits a matcher and this part of the schema, or else a value that is only a guess."""
        schemas = schemas_at(self._root, trail)
        types = declared_types(schemas) if trail else {"object"}
        name = ".".join(filter(None, trail))
        is_an_object = isinstance(expected, dict) and not is_operator(expected)
        if (is_an_object or isinstance(expected, list)) and types and type_of(expected) not in types:
            raise _RuledOut(f"takes {name} only as the type {' or '.join(sorted(types))}")
        if is_an_object:
            return without_absent({key: self._field(item, schemas, trail, key) for key, item in expected.items()})
        if isinstance(expected, list):
            return [self.value_for(item, (*trail, None)) for item in expected]

        choices = _choices(schemas)
        fitting = [value for value in [*(choices or ()), *values_for(expected)] if fits(expected, value)]
        for value in fitting:
            is_allowed = value in choices if choices else not types or type_of(value) in types
            if is_allowed or value is ABSENT:
                return value
        if choices:
            raise _RuledOut(f"takes only {clip(written(choices))} as {name}")
        if fitting and not is_operator(expected):
            raise _RuledOut(f"takes {name} only as the type {' or '.join(sorted(types))}")
        return fitting[0] if fitting else MADE_UP

    def _field(self, expected: Any, schemas: list[Json], trail: tuple[str | None, ...], key: str) -> Any:
        described = [schema for schema in schemas if "properties" in schema or schema.get("type") == "object"]
        is_known = (*trail, key) in self._used_trails or schemas_at(self._root, (*trail, key))
        if is_known or not described or not all(map(_is_closed, described)):
            return self.value_for(expected, (*trail, key))
        if fits(expected, ABSENT):
            return ABSENT
        raise _RuledOut(f"has no argument {'.'.join(filter(None, (*trail, key)))}")


def _choices(schemas: list[Json]) -> list[Any] | None:
    """Return the only values that some alternative schemas allow, or None if they allow others."""
    choices: list[Any] = []
    for schema in schemas:
        if isinstance(schema.get("enum"), list):
            choices += schema["enum"]
        elif "const" in schema:
            choices.append(schema["const"])
        elif schema.get("type") == "null":
            choices.append(None)
        elif "type" in schema:
            return None
    return choices or None


def _is_closed(schema: Json) -> bool:
    """Say whether an object's schema lists its properties, and invites no others. A model seldom adds any unasked."""
    if schema.get("patternProperties"):
        return False
    if "additionalProperties" in schema:
        return schema["additionalProperties"] is False
    return bool(schema.get("properties"))


def _is_closed_throughout(schema: Any, *, is_root: bool = False) -> bool:
    if isinstance(schema, list):
        return all(map(_is_closed_throughout, schema))
    if not isinstance(schema, dict):
        return True
    takes_nothing = is_root and schema.get("properties") == {}
    if (is_root or schema.get("type") == "object") and not (takes_nothing or _is_closed(schema)):
        return False
    return _is_closed_throughout(list(schema.values()))


def _trails_in(value: Any, trail: Trail) -> Iterator[Trail]:
    """Yield the way to a value, and to each of its parts."""
    yield trail
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _trails_in(item, (*trail, key))
    elif isinstance(value, list):
        for item in value:
            yield from _trails_in(item, (*trail, None))


def _keys_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _keys_in(item)
