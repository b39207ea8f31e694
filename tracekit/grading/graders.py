"""Loading grader files. Anything wrong stops here, with its file and line, before any run is graded."""

import posixpath
import re
from collections.abc import Iterator
from fnmatch import translate
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from tracekit.checks.answers import Judgements
from tracekit.checks.calls import CALL, CallPattern
from tracekit.checks.compiler import Check, compile_checks, read_fixed
from tracekit.checks.kind import Context
from tracekit.checks.references import check_reference, is_reference
from tracekit.checks.shapes import TEXT, Shape, many, mapping, refuse_unknown_keys, wrong
from tracekit.checks.user_code import UserCode
from tracekit.checks.values import Invalid, Map, line_of
from tracekit.core.errors import FileError
from tracekit.grading import stimulus
from tracekit.grading.sources import Sources, is_grader_file
from tracekit.grading.stimulus import Stimulus, read_stimulus
from tracekit.grading.yaml_reader import read_yaml


def _read_category(value: Any) -> Any:
    if not is_reference(value):
        return TEXT.read(value)
    check_reference(value)
    return value


class PassIf(NamedTuple):
    """At least this many trials, and this share of them passing."""

    passes: int
    trials: int

    def __str__(self) -> str:
        return f"{self.passes}/{self.trials}"


_SHARE = r"^([0-9]{1,6}) */ *([0-9]{1,6})$"


def _read_pass_if(value: Any) -> PassIf:
    found = re.match(_SHARE, value) if isinstance(value, str) else None
    if not found or not 0 < int(found[1]) <= int(found[2]):
        raise wrong(value, "passes/trials, such as 2/3, with from one pass to as many as there are trials")
    return PassIf(int(found[1]), int(found[2]))


CHECK_LISTS = ("when", "given", "checks")
FIELDS: dict[str, Shape] = {
    "scenario": many(TEXT),
    "why": TEXT,
    "known_gap": TEXT,
    "pass_if": Shape({"type": "string", "pattern": _SHARE}, _read_pass_if),
    "phases": mapping(CALL),
}
KEYS = (*FIELDS, "category", *CHECK_LISTS, *stimulus.FIELDS)


class Grader(Struct, eq=False):
    path: str  # as messages show it
    line: int
    scenario: list[str]  # names and globs
    checks: list[Check] = []
    when: list[Check] = []
    given: list[Check] = []
    category: Any = None  # text, or a reference
    why: str | None = None
    known_gap: str | None = None
    stimulus: Stimulus | None = None
    pass_if: PassIf | None = None
    phases: dict[str, CallPattern] = {}  # in order, each with the call that begins it

    @property
    def leaves(self) -> list[Check]:
        """Every check that is no `any`, `all` or `not`, its conditions' included."""
        return [leaf for check in (*self.when, *self.given, *self.checks) for leaf in check.leaves()]

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}"


def is_glob(scenario: str) -> bool:
    return bool(re.search(r"[*?[]", scenario))


class Graders:
    """One version of the graders, loaded."""

    def __init__(self, sources: Sources, judgements: Judgements | None = None) -> None:
        self.sources = sources
        self.judgements = judgements or Judgements()
        self.all = list(self._load())
        self._named: dict[str, set[int]] = {}
        self._globs = []
        self.stimuli = _stimuli(self.all)
        for position, grader in enumerate(self.all):
            for scenario in grader.scenario:
                self._named.setdefault(scenario, set()).add(position)
                if is_glob(scenario):
                    self._globs.append((re.compile(translate(scenario)).match, position))

    def matching(self, scenario: str) -> tuple[Grader, ...]:
        found = {position for matches, position in self._globs if matches(scenario)}
        return tuple([self.all[position] for position in sorted(found.union(self._named.get(scenario, ())))])

    def whys(self, scenario: str) -> list[str]:
        """Why the scenario exists, as its graders say."""
        return [grader.why for grader in self.matching(scenario) if grader.why]

    @property
    def has_judge(self) -> bool:
        return any(leaf.asks_judge for grader in self.all for leaf in grader.leaves)

    def _load(self) -> Iterator[Grader]:
        code = UserCode(self.sources.files, self.sources.root)
        for path, content in self.sources.files.items():
            if not is_grader_file(path):
                continue
            shown, context = self.sources.shown(path), Context(posixpath.dirname(path), code, self.judgements)
            for document in read_yaml(content, shown):
                items = document if isinstance(document, list) else [] if document is None else [document]
                for position, item in enumerate(items):
                    try:
                        yield _read_grader(item, shown, context)
                    except Invalid as invalid:
                        line = invalid.line or getattr(item, "line", None) or line_of(items, position) or 1
                        raise FileError(shown, line, invalid.problem) from None


def _stimuli(graders: list[Grader]) -> dict[str, Stimulus]:
    holders: dict[str, Grader] = {}
    for grader in graders:
        for scenario in grader.scenario if grader.stimulus else ():
            if (first := holders.setdefault(scenario, grader)) is not grader:
                raise FileError(grader.path, grader.line, f"{scenario!r} already has a stimulus, at {first.place}")
    return {scenario: grader.stimulus for scenario, grader in holders.items() if grader.stimulus}


def _read_grader(source: Any, path: str, context: Context) -> Grader:
    if not isinstance(source, Map):
        raise wrong(source, "a grader: a mapping with `scenario` and `checks`")
    refuse_unknown_keys(source, KEYS)
    if "scenario" not in source:
        raise Invalid("`scenario` is missing; use '*' for every run")
    fields = {key: read_fixed(shape, source, key) for key, shape in FIELDS.items() if key in source}
    for key in CHECK_LISTS:
        if source.get(key) is not None:
            fields[key] = compile_checks(source, key, context)
    if "category" in source:
        try:
            fields["category"] = _read_category(source["category"])
        except Invalid as invalid:
            raise Invalid(f"category: {invalid.problem}", source.lines["category"]) from None
    given = read_stimulus(source, Path(path).parent)
    if given and any(map(is_glob, fields["scenario"])):
        raise Invalid("a grader with a stimulus must name its scenarios, not glob them", source.lines["scenario"])
    return Grader(path, source.line, stimulus=given, **fields)
