"""Turning a check, as a grader file has it, into a function of a transcript."""

from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from tracekit.checks import logic, references
from tracekit.checks.families import KINDS, kind_named
from tracekit.checks.kind import Context, Fault, Kind, Reads
from tracekit.checks.logic import Test
from tracekit.checks.patterns import RanAway
from tracekit.checks.scopes import cut_short, scoped
from tracekit.checks.shapes import AMOUNT, FLAG, TEXT, Deferred, Shape, choice, read_at, refuse_unknown_keys, wrong
from tracekit.checks.values import Invalid, Missing, line_of
from tracekit.core.keys import digest
from tracekit.core.transcript import Transcript
from tracekit.core.verdicts import Outcome

COMBINERS = {
    "any": "At least one of these checks passes.",
    "all": "Each of these checks passes.",
    "not": "This check fails.",
}
# Other tools' checks on a reply. By spelling alone, the nearest would be one on the prompt.
_OTHER_TOOLS_NAMES = {
    **dict.fromkeys(("contains", "icontains", "includes"), "reply_mentions_all"),
    **dict.fromkeys(("not_contains", "not-contains"), "reply_mentions_none"),
    "regex": "reply_matches",
}


def _read_turn(value: Any) -> int:
    if type(value) is not int or value == 0:
        raise wrong(value, "a turn's number, from 1, or -1 for the last")
    return value


MODIFIERS = {
    "name": TEXT,
    "turn": Shape({"type": "integer", "not": {"const": 0}}, _read_turn),
    "each": choice("turn", "round"),
    "text": choice("last", "all"),
    "mode": TEXT,
    "contract": FLAG,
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
        except (Missing, Invalid, RanAway):
            return None
        return seconds


class Check(Struct, eq=False):
    kind: str
    name: str | None  # as the grader gives it
    line: int | None
    mode: str
    contract: bool
    content: str  # equal for two checks that must give the same verdict on any run
    test: Test  # never raises
    argument: Any  # as written
    scope: dict[str, Any]  # its `turn`, `each` and `text`
    reads: frozenset[Reads]
    children: list["Check"]
    definition: Kind | None  # None for `any`, `all` and `not`

    def leaves(self) -> list["Check"]:
        return [leaf for child in self.children for leaf in child.leaves()] or [self]

    def signed_leaves(self, wanted_to_pass: bool = True) -> list[Leaf]:
        """Return the leaves, each with whether this check wants it to pass."""
        if not self.children:
            return [Leaf(self, wanted_to_pass)]
        if self.kind == "not":
            wanted_to_pass = not wanted_to_pass
        return [leaf for child in self.children for leaf in child.signed_leaves(wanted_to_pass)]

    @property
    def notices(self) -> set[Fault]:
        """The faults that this check claims to notice. A negated leaf claims none."""
        faults = set()
        for leaf, wanted_to_pass in self.signed_leaves():
            if wanted_to_pass and leaf.definition and leaf.definition.notices:
                faults.add(leaf.definition.notices)
        return faults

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


def compile_checks(container: Any, key: Any, context: Context) -> list[Check]:
    """The list of checks under a key. One check may stand alone."""
    value = container[key]
    if not isinstance(value, list):
        return [_compile(value, line_of(container, key), context)]
    return [_compile(item, line_of(value, position), context) for position, item in enumerate(value)]


def read_fixed(shape: Shape, container: Any, key: str) -> Any:
    """Read a key that is the same for every run."""
    try:
        return read_at(shape, container, key)
    except Deferred:
        raise Invalid(f"{key!r} can't refer to a run's facts or results", line_of(container, key)) from None
    except Invalid as invalid:
        raise Invalid(f"{key}: {invalid.problem}", invalid.line) from None


def _compile(source: Any, line: int | None, context: Context) -> Check:
    try:
        name, kind = _kind_of(source)
        given = {key: read_fixed(shape, source, key) for key, shape in MODIFIERS.items() if key in source}
        children = [] if kind else compile_checks(source, name, context)
        if kind:
            test, depends_on = _leaf(kind, source, context)
            reads, mode, content = (
                frozenset([kind.reads]),
                kind.mode,
                f"{kind.run.__name__} {_spelling(source[name])}",
            )
            content = f"{name if kind.reads == 'anything' else ''} {content} {depends_on}"
        else:
            test = _combined(name, children, has_own_mode="mode" in given)
            reads = frozenset(what for child in children for what in child.reads)
            mode, content = children[0].mode, " ".join([name, *(child.content for child in children)])
            content += "".join(child.mode for child in children if name == "all" and "mode" not in given)
        if "text" in given and "reply" not in reads:
            raise Invalid(f"`text` is for reply checks, and {name} is not one", line_of(source, "text"))
    except Invalid as invalid:
        invalid.line = invalid.line or line
        raise
    scope: dict[str, Any] = {key: given[key] for key in ("turn", "each", "text") if key in given}
    contract = given.get("contract", False) or any(child.contract for child in children)
    test, content = scoped(test, scope, reads), digest(content, repr(scope))
    mode = given.get("mode", mode)
    return Check(
        name, given.get("name"), line, mode, contract, content, test, source[name], scope, reads, children, kind
    )


def _spelling(value: Any) -> str:
    """Tells 1 from "1", and doesn't change with the order of a mapping."""
    if isinstance(value, dict):
        return f"{{{sorted((key, _spelling(item)) for key, item in value.items())}}}"
    return str([_spelling(item) for item in value]) if isinstance(value, list) else f"{type(value).__name__} {value}"


def _kind_of(source: Any) -> tuple[str, Kind | None]:
    if not isinstance(source, dict):
        if isinstance(source, str) and source in KINDS:
            raise Invalid(f"{source} needs a value; one that takes no argument is written `{source}: true`")
        if isinstance(source, str) and (name := source.partition(":")[0]) in KINDS:
            raise Invalid(f"YAML needs a space after the colon, as in `{name}: …`")
        raise wrong(source, "a check, such as `calls_tool: search`")
    kinds = {key: None if key in COMBINERS else kind_named(key) for key in source if key not in MODIFIERS}
    found = [key for key, kind in kinds.items() if kind or key in COMBINERS]
    if not found and (foreign := next((key for key in source if key in _OTHER_TOOLS_NAMES), None)):
        raise Invalid(f"unknown check {foreign!r}; did you mean {_OTHER_TOOLS_NAMES[foreign]!r}?")
    refuse_unknown_keys(source, {*KINDS, *COMBINERS, *MODIFIERS, *found}, "key" if found else "check")
    if not found:
        raise Invalid("this item has no check, such as `calls_tool`; its keys must line up under the first")
    if len(found) > 1:
        raise Invalid(
            f"{found[0]} and {found[1]} are in one item; start each with its own '-'",
            line_of(source, found[1]),
        )
    return found[0], kinds[found[0]]


def _leaf(kind: Kind, source: Any, context: Context) -> tuple[Test, str]:
    function, argument, depends_on = kind.run, None, ""
    try:
        argument = read_at(kind.shape, source, kind.name)
        if kind.bind:
            argument, depends_on = kind.bind(argument, context)
    except Deferred:

        def function(run: Transcript, _: Any) -> Outcome:
            try:
                resolved = kind.shape.read(value := references.resolve(source[kind.name], run))
            except Invalid:
                if value is None or (isinstance(value, list) and None in value):
                    raise Missing("the fact that it refers to is null") from None
                raise
            return kind.run(run, kind.bind(resolved, context)[0] if kind.bind else resolved)

    except Invalid as invalid:
        raise Invalid(f"{kind.name}: {invalid.problem}", invalid.line or line_of(source, kind.name)) from None

    def test(run: Transcript) -> Outcome:
        try:
            outcome = function(run, argument)
        except Missing as missing:
            return Outcome("unknown", str(missing), tuple(one.message for one in run.rounds[-1:]))
        except (Invalid, RanAway) as problem:
            return Outcome("error", f"{kind.name}: {problem}")
        except Exception as error:  # a check's fault costs one verdict, not the whole grading
            return Outcome("error", f"{kind.name} broke: {type(error).__name__}: {error}")
        if run.run.incomplete and outcome.from_absence and outcome.verdict in ("pass", "fail"):
            return cut_short(outcome, run)
        return outcome

    return test, depends_on


def _combined(name: str, children: list[Check], has_own_mode: bool) -> Test:
    if not children or (name == "not" and len(children) > 1):
        raise Invalid("`not` takes one check; put several under `any` or `all`" if children else f"`{name}` is empty")
    if name == "not":
        return lambda run: logic.negated(children[0].test(run))
    if name == "all" and not has_own_mode:
        return lambda run: logic.every(_with_mode(child.test(run), child.mode) for child in children)
    decide = logic.some if name == "any" else logic.every
    return lambda run: decide(child.test(run) for child in children)


def _with_mode(outcome: Outcome, mode: str) -> Outcome:
    return replace(outcome, mode=outcome.mode or mode) if outcome.verdict == "fail" else outcome
