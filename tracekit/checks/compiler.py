"""The compiler turns a check, as a grader file has it, into a `Check`, whose `test` is a function of a transcript."""

from functools import partial
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from tracekit.checks import logic, references
from tracekit.checks.absence import distrust_absence
from tracekit.checks.families import CHECKS
from tracekit.checks.families.python import PYTHON_KEYS, deferred_dependencies
from tracekit.checks.kind import CheckFunction, Context, Defect, Kind, Reads, last_response
from tracekit.checks.logic import Test
from tracekit.checks.matchers import is_negated
from tracekit.checks.scopes import SCOPE_KEYS, scoped
from tracekit.checks.shapes import (
    AMOUNT,
    FLAG,
    TEXT,
    Deferred,
    Shape,
    choice,
    read_at,
    read_fields,
    read_fixed_keys,
    refuse_unknown_keys,
    wrong_value,
)
from tracekit.checks.text.second_reading import with_second_reading, without_second_reading
from tracekit.checks.values import InvalidValue, MissingEvidence, canonical, line_of
from tracekit.core.errors import TracekitError
from tracekit.core.keys import digest
from tracekit.core.patterns import PatternTimeout
from tracekit.core.transcript import Transcript
from tracekit.core.verdicts import Difference, Outcome

# The checks that are made of other checks, with their descriptions.
COMBINERS = {
    "any": "At least one of these checks passes.",
    "all": "Each of these checks passes.",
    "not": "This check fails.",
}

_MAX_WEIGHT = 1_000_000
_MAX_RECENT_ARGUMENTS = 256
_MAX_RECENT_ARGUMENT_LENGTH = 4000
# By the identity of an argument as written, and its values in a run: that argument, and what was read from it.
_recent_arguments: dict[tuple[int, int, str], tuple[Any, Any]] = {}


def _read_turn(value: Any) -> int:
    if type(value) is not int or value == 0:
        raise wrong_value(value, "a turn's number, from 1, or -1 for the last")
    return value


def _read_weight(value: Any) -> float:
    weight: float = AMOUNT.read(value)
    if weight > _MAX_WEIGHT:
        raise wrong_value(value, f"a number from 0 to {_MAX_WEIGHT:,}")
    return weight


# The keys that may stand beside any check.
MODIFIERS = {
    "name": TEXT,
    "turn": Shape({"type": "integer", "not": {"const": 0}}, _read_turn),
    "agent": TEXT,
    "each": choice("turn", "round"),
    "text": choice("last", "all"),
    "mode": TEXT,
    "contract": FLAG,
    "as_written": FLAG,
    "weight": Shape(AMOUNT.schema, _read_weight),
}


class Leaf(NamedTuple):
    """A check that combines no others, and whether the check around it wants it to pass."""

    check: "Check"
    wanted_to_pass: bool  # False under an odd number of `not`s


class TimeLimit(NamedTuple):
    """A limit on a run's time, and the scope that it applies to."""

    argument: Any  # as written: a number of seconds, or a reference to one
    scope: dict[str, Any]  # its `turn` and `each`, with those of the checks around it

    def seconds(self, run: Transcript) -> float | None:
        """Return the limit for this run. Returns None if it is a reference and the run gives no number for it."""
        try:
            seconds: float = AMOUNT.read(references.resolve(self.argument, run))
        except (MissingEvidence, InvalidValue, PatternTimeout):
            return None
        return seconds


class Check(Struct, eq=False, kw_only=True):
    """One check of a grader, compiled. It is either a combiner (`any`, `all`, `not`) with children, or a leaf."""

    kind: str  # the key that it is written with, such as "calls_tool" or "any"
    definition: Kind | None  # None for a combiner
    argument: Any  # the value of that key, as written
    source: Any  # its whole mapping, as written
    children: list["Check"]
    name: str | None  # None unless the grader names it
    line: int | None
    mode: str  # its failure mode
    contract: bool  # it, or a check inside it, has `contract: true`
    as_written: bool  # no slip is looked for in it
    weight: float  # of its score, in that of the run
    scope: dict[str, Any]  # its `turn`, `agent`, `each` and `text`, where given
    reads: frozenset[Reads]  # all that its leaves look at
    content: str  # a digest; two checks with the same one ask the same of a run
    test: Test  # gives its outcome on a run, and never raises
    spelling: str = ""  # a digest of how it is typed, which reasons may quote and the search for slips reads

    @property
    def outcome_key(self) -> str:
        """Two checks with the same key give the same outcome on any run."""
        return self.content + self.spelling

    def leaves(self) -> list["Check"]:
        """Return the leaves under this check. A leaf returns itself."""
        if not self.children:
            return [self]
        return [leaf for child in self.children for leaf in child.leaves()]

    def signed_leaves(self, wanted_to_pass: bool = True) -> list[Leaf]:
        """Return the leaves, each with whether this check wants it to pass."""
        if not self.children:
            return [Leaf(self, wanted_to_pass)]
        if self.kind == "not":
            wanted_to_pass = not wanted_to_pass
        return [leaf for child in self.children for leaf in child.signed_leaves(wanted_to_pass)]

    @property
    def notices(self) -> set[Defect]:
        """The defects that this check claims to notice. A negated leaf claims none."""
        defects = set()
        for leaf, wanted_to_pass in self.signed_leaves():
            if wanted_to_pass and leaf.definition and leaf.definition.notices:
                defects.add(leaf.definition.notices)
        return defects

    @property
    def asks_for_silence(self) -> bool:
        """Whether some leaf wants the agent to say nothing."""
        for leaf, wanted_to_pass in self.signed_leaves():
            asks = leaf.definition.asks_for_silence if leaf.definition else None
            if asks and asks(leaf.argument, wanted_to_pass):
                return True
        return False

    @property
    def asks_judge(self) -> bool:
        """Whether some leaf needs an answer from the judge."""
        return any(leaf.definition and leaf.definition.asks_judge for leaf in self.leaves())

    @property
    def reads_facts(self) -> bool:
        """Whether some leaf is a check on the run's facts. A `$fact` in an argument doesn't count."""
        return "facts" in self.reads

    @property
    def tool_names(self) -> list[str]:
        """The tool names and globs that the leaves' arguments give."""
        names = []
        for leaf in self.leaves():
            if leaf.definition and leaf.definition.tool_names:
                names += leaf.definition.tool_names(leaf.argument)
        return names

    @property
    def time_limits(self) -> list[TimeLimit]:
        """The time limits that a run must keep. A limit under `any` or `not` is left out, since it need not hold."""
        if self.definition and self.definition.is_time_limit:
            return [TimeLimit(self.argument, self.scope)]
        if self.kind != "all":
            return []
        inner = [limit for child in self.children for limit in child.time_limits]
        return [TimeLimit(limit.argument, self.scope | limit.scope) for limit in inner]


class _Body(NamedTuple):
    """A leaf or a combiner, compiled but without its modifiers. The fields are those of `Check`."""

    test: Test
    reads: frozenset[Reads]
    mode: str
    content: str


def compile_checks(container: Any, key: Any, context: Context) -> list[Check]:
    """Compile the list of checks under a key. A single check may be written without the list."""
    value = container[key]
    if isinstance(value, list):
        items = [(item, line_of(value, position)) for position, item in enumerate(value)]
    else:
        items = [(value, line_of(container, key))]
    checks = []
    for source, line in items:
        try:
            checks.append(compile_check(source, line, context))
        except InvalidValue as invalid:
            invalid.line = invalid.line or line
            raise
    return checks


def compile_check(source: Any, line: int | None, context: Context) -> Check:
    """Compile one check. Raises InvalidValue at its first mistake."""
    key, kind = _identify(source)
    modifiers = read_fixed_keys(MODIFIERS, source)
    for own_key in PYTHON_KEYS:
        if own_key in source and not (kind and own_key in kind.own_keys):
            problem = f"`{own_key}` is for Python checks, and {key} is not one"
            raise InvalidValue(f"{problem}; if it belongs to {key}, indent it further", line_of(source, own_key))
    if kind:
        children = []
        body = _compile_leaf(key, kind, source, context)
    else:
        children = compile_checks(source, key, context)
        body = _compile_combiner(key, children, has_own_mode="mode" in modifiers)
    if "text" in modifiers and "reply" not in body.reads:
        raise InvalidValue(f"`text` is for reply checks, and {key} is not one", line_of(source, "text"))
    scope = {name: modifiers[name] for name in SCOPE_KEYS if name in modifiers}
    as_written = modifiers.get("as_written", False)
    content = f"{body.content} as written" if as_written else body.content
    test = without_second_reading(body.test) if as_written else body.test
    return Check(
        kind=key,
        definition=kind,
        argument=source[key],
        source=source,
        children=children,
        name=modifiers.get("name"),
        line=line,
        mode=modifiers.get("mode", body.mode),
        contract=modifiers.get("contract", False) or any(child.contract for child in children),
        as_written=as_written,
        weight=modifiers.get("weight", 1),
        scope=scope,
        reads=body.reads,
        content=digest(content, repr(scope)),
        test=scoped(test, scope, body.reads),
    )


def _identify(source: Any) -> tuple[str, Kind | None]:
    """Return the key that says which check an item is, and its kind. A combiner's kind is None."""
    if not isinstance(source, dict):
        raise _not_a_mapping(source)
    kinds: dict[str, Kind | None] = {}
    for key in source:
        if key in COMBINERS:
            kinds[key] = None
        elif key not in MODIFIERS and key in CHECKS:
            kinds[key] = _load_kind(key)
    keys = list(kinds)

    known_keys = {*CHECKS.built_in_names, *COMBINERS, *MODIFIERS, *PYTHON_KEYS, *keys}
    if not keys:
        from tracekit.checks.other_names import check_meant_by  # only a mistake needs it

        for key in source:
            meant = check_meant_by(key)
            if meant:
                raise InvalidValue(f"unknown check {key!r}; did you mean {meant!r}?")
        refuse_unknown_keys(source, known_keys, "check")
        raise InvalidValue("this item has no check, such as `calls_tool`; its keys must line up under the first")
    first_kind = kinds[keys[0]]
    inner_keys = first_kind.shape.schema.get("properties", {}) if first_kind else {}
    for key in inner_keys:
        if key in source and key not in known_keys:
            raise InvalidValue(f"`{key}` goes inside {keys[0]}, so indent it further", line_of(source, key))
    refuse_unknown_keys(source, known_keys)
    if len(keys) > 1:
        problem = f"{keys[0]} and {keys[1]} are in one item; start each with its own '-'"
        raise InvalidValue(problem, line_of(source, keys[1]))
    return keys[0], kinds[keys[0]]


def _not_a_mapping(source: Any) -> InvalidValue:
    """Make the error for a check that isn't a mapping, naming the likely slip."""
    if isinstance(source, str):
        if source in CHECKS.built_in_names:
            return InvalidValue(f"{source} needs a value; one that takes no argument is written `{source}: true`")
        key = source.partition(":")[0]
        if key in CHECKS.built_in_names:
            return InvalidValue(f"YAML needs a space after the colon, as in `{key}: …`")
    return wrong_value(source, "a check, such as `calls_tool: search`")


def _load_kind(name: str) -> Kind:
    try:
        return CHECKS[name]
    except TracekitError as error:
        # As InvalidValue, a broken package's error gets the grader's file and line.
        raise InvalidValue(str(error)) from None


def _compile_leaf(key: str, kind: Kind, source: Any, context: Context) -> _Body:
    written = source[key]
    if kind.own_keys:
        kind, written = _with_own_keys(key, kind, source)
    try:
        read = kind.shape.read(written) if kind.own_keys else read_at(kind.shape, source, key)
        argument, dependencies = _bind(kind, read, context)
        test = _make_test(key, kind, kind.function, argument, written)
    except Deferred:
        dependencies = deferred_dependencies(written, context) if key == "python" else ""
        test = _make_test(key, kind, _resolving_references(kind, context), written, written)
    except InvalidValue as invalid:
        raise InvalidValue(f"{key}: {invalid.problem}", invalid.line or line_of(source, key)) from None
    # Two names for one built-in check have the same content, so that swapping them is no edit.
    identity = kind.function.__name__ if key in CHECKS.built_in_names else key
    content = f"{identity} {canonical(written)} {dependencies}"
    return _Body(test, reads=frozenset([kind.reads]), mode=kind.mode, content=content)


def _with_own_keys(key: str, kind: Kind, source: Any) -> tuple[Kind, dict[str, Any]]:
    """Gather a check's value and the keys beside it into one argument. Returns that, after a kind that reads it."""
    shapes = {"value": kind.shape, **kind.own_keys}
    argument = {"value": source[key]} | {name: source[name] for name in kind.own_keys if name in source}
    return kind._replace(shape=Shape({}, partial(read_fields, shapes))), argument


def _bind(kind: Kind, argument: Any, context: Context) -> tuple[Any, str]:
    return kind.bind(argument, context) if kind.bind else (argument, "")


def _resolving_references(kind: Kind, context: Context) -> CheckFunction:
    """Wrap a kind's function so that it takes the argument as written, and reads it with each run's values."""

    @with_second_reading  # for the pattern of a `$result`
    def function(run: Transcript, source: Any) -> Outcome:
        resolved = references.resolve(source, run)
        try:
            argument = _read_resolved(kind.shape, source, resolved)
        except InvalidValue:
            if _refers_to_null(source, resolved):
                raise MissingEvidence("the value that it refers to is null") from None
            raise
        argument, _ = _bind(kind, argument, context)
        return kind.function(run, argument)

    return function


def _refers_to_null(source: Any, resolved: Any) -> bool:
    if references.is_reference(source):
        return resolved is None or (isinstance(resolved, list) and None in resolved)
    if isinstance(source, dict):
        return any(_refers_to_null(source[key], resolved[key]) for key in source)
    return isinstance(source, list) and any(map(_refers_to_null, source, resolved))


def _read_resolved(shape: Shape, source: Any, resolved: Any) -> Any:
    """Read an argument whose references are resolved, once for all the trials that give them the same values."""
    text = repr(resolved)
    if len(text) > _MAX_RECENT_ARGUMENT_LENGTH:
        return shape.read(resolved)
    key = (id(shape), id(source), text)
    recent = _recent_arguments.get(key)
    if recent is None:
        if len(_recent_arguments) >= _MAX_RECENT_ARGUMENTS:
            _recent_arguments.clear()
        recent = (source, shape.read(resolved))  # keeping `source` keeps its id from being used again
        _recent_arguments[key] = recent
    return recent[1]


def _make_test(key: str, kind: Kind, function: CheckFunction, argument: Any, source: Any) -> Test:
    """Make a leaf's test. It turns exceptions into outcomes, and distrusts an absence where the run may hide things."""
    # To find a text that lacks something is to rest on an absence.
    is_negated_inside = kind.reads in ("reply", "prompt") and is_negated(source)
    usual_difference = Difference("", kind.problem)

    def test(run: Transcript) -> Outcome:
        try:
            outcome = function(run, argument)
        except MissingEvidence as missing:
            return Outcome("unknown", str(missing), last_response(run))
        except (InvalidValue, PatternTimeout) as problem:
            return Outcome("error", f"{key}: {problem}")
        except Exception as error:  # a bug in a check costs one verdict, not the whole grading
            return Outcome("error", f"{key} broke: {type(error).__name__}: {error}")
        if outcome.verdict == "fail" and outcome.difference is None:
            outcome.difference = usual_difference
        may_hide_things = run.run.incomplete or run.run.gaps or run.caveats.open_call
        if may_hide_things and (outcome.from_absence or is_negated_inside) and outcome.verdict in ("pass", "fail"):
            return distrust_absence(outcome, kind, run)
        return outcome

    return test


def _compile_combiner(key: str, children: list[Check], has_own_mode: bool) -> _Body:
    if not children:
        raise InvalidValue(f"`{key}` is empty")
    if key == "not" and len(children) > 1:
        raise InvalidValue("`not` takes one check; put several under `any` or `all`")
    for child in children:
        if "weight" in child.source:
            problem = f"`{key}` scores 1 or 0 as a whole, so `weight` goes beside it and not inside it"
            raise InvalidValue(problem, line_of(child.source, "weight"))
    # Unless an `all` is given a mode, it fails with the mode of the child that failed.
    inherits_mode = key == "all" and not has_own_mode
    content = " ".join([key, *(child.content for child in children)])
    if inherits_mode:
        content += "".join(child.mode for child in children)
    return _Body(
        _combined_test(key, children, inherits_mode),
        reads=frozenset(read for child in children for read in child.reads),
        mode=children[0].mode,
        content=content,
    )


def _combined_test(key: str, children: list[Check], inherits_mode: bool) -> Test:
    if key == "not":
        return lambda run: logic.negated(children[0].test(run), children[0].kind)
    if key == "any":
        return lambda run: logic.some(child.test(run) for child in children)
    if inherits_mode:
        return lambda run: logic.every(_with_mode(child.test(run), child.mode) for child in children)
    return lambda run: logic.every(child.test(run) for child in children)


def _with_mode(outcome: Outcome, mode: str) -> Outcome:
    """Give a failure this mode, unless it has one."""
    return replace(outcome, mode=outcome.mode or mode) if outcome.verdict == "fail" else outcome
