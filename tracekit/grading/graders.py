"""Grader files are loaded here. Any mistake in one is reported with its file and line, before any run is graded."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from tracekit.checks.answers import Judgements
from tracekit.checks.calls import CALL, CallPattern
from tracekit.checks.compiler import Check, compile_checks
from tracekit.checks.kind import Context
from tracekit.checks.readings import under_each_reading
from tracekit.checks.references import is_reference, validate_reference
from tracekit.checks.shapes import TEXT, Shape, list_of, mapping_of, read_fixed_keys, refuse_unknown_keys, wrong_value
from tracekit.checks.slips.meaning import SlipSearch
from tracekit.checks.user_python.loading import UserCode
from tracekit.checks.values import InvalidValue, YamlMap, as_typed, line_of, written
from tracekit.core.errors import FileError
from tracekit.core.grouping import grouped
from tracekit.core.jsonish import one_or_many
from tracekit.core.keys import digest
from tracekit.core.patterns import BadPattern, check_pattern
from tracekit.grading.sources import Sources, is_grader_file
from tracekit.grading.stimulus import STIMULUS_FIELDS, Fingerprint, Stimuli, Stimulus, read_stimulus
from tracekit.grading.yaml_reader import read_yaml

if TYPE_CHECKING:
    from tracekit.grading.cases.cases import Cases

_PASS_IF_PATTERN = r"^([0-9]{1,6}) */ *([0-9]{1,6})$"
_WILDCARD = re.compile(r"[*?[]")
_WORDS_FOR_NO_GAP = ("", "false", "no", "off", "null", "none")


class PassIf(NamedTuple):
    """A scenario's `pass_if`: it needs at least this many trials, and this share of them must pass."""

    passes: int
    trials: int

    def __str__(self) -> str:
        return f"{self.passes}/{self.trials}"


def _read_pass_if(value: Any) -> PassIf:
    match = re.match(_PASS_IF_PATTERN, value) if isinstance(value, str) else None
    if match:
        pass_if = PassIf(passes=int(match[1]), trials=int(match[2]))
        if 0 < pass_if.passes <= pass_if.trials:
            return pass_if
    raise wrong_value(value, "passes/trials, such as 2/3, with at least one pass and no more passes than trials")


def _read_reply_from(value: Any) -> str:
    """Read an entry of `reply_from`: an agent's name, or a pattern for its prompt."""
    entry: str = TEXT.read(value)
    try:
        check_pattern(entry)
    except BadPattern as error:
        raise InvalidValue(str(error)) from None
    return entry


def _read_known_gap(value: Any) -> str | None:
    """Read why a grader's failures are excused. Returns None for `false` and the like, which excuse nothing."""
    if not value or written(value).strip().lower() in _WORDS_FOR_NO_GAP:
        return None
    reason: str = TEXT.read(value)
    return reason


def _read_verifier(value: Any) -> str:
    """Read a verifier as a shell command. A list is the words of one."""
    words: list[str] = list_of(TEXT).read(value)
    if not "".join(words).strip():
        raise InvalidValue("it is empty, and an empty command always passes")
    if not isinstance(value, list):
        return words[0]
    if " " in words[0] and not words[0].startswith(("/", "$")):
        raise InvalidValue("a list is the words of one command; write several as one text, with && between them")
    return " ".join(map(_shell_word, words))


def _shell_word(word: str) -> str:
    """Quote a word, but for the variable that leads from a workspace to the project."""
    if word.startswith("$TRACEKIT_ROOT/"):
        return '"$TRACEKIT_ROOT"' + shlex.quote(word.removeprefix("$TRACEKIT_ROOT"))
    return shlex.quote(word)


# A grader's keys are these fields, these lists of checks, `category`, those of cases, and the fields of a stimulus.
GRADER_FIELDS: dict[str, Shape] = {
    "scenario": list_of(TEXT),
    "why": TEXT,
    "known_gap": Shape({"type": ["string", "number", "boolean", "null"]}, _read_known_gap),
    "pass_if": Shape({"type": "string", "pattern": _PASS_IF_PATTERN}, _read_pass_if),
    "phases": mapping_of(CALL),
    "reply_from": list_of(Shape(TEXT.schema, _read_reply_from)),
    "verifier": Shape(list_of(TEXT).schema, _read_verifier),
}
CHECK_LISTS = ("when", "given", "checks")
_KEYS = (*GRADER_FIELDS, *CHECK_LISTS, "category", "cases", "rows_with", *STIMULUS_FIELDS)


class Grader(Struct, eq=False):
    """One mapping of a grader file: the scenarios that it covers, and their checks."""

    path: str  # as messages show it
    line: int
    scenario: list[str]  # names and globs
    checks: list[Check] = []
    when: list[Check] = []  # if one fails, the grader doesn't apply to the run
    given: list[Check] = []  # unless all pass, its checks are `unknown`
    category: Any = None  # text, or a reference
    why: str | None = None
    known_gap: str | None = None
    stimulus: Stimulus | None = None
    pass_if: PassIf | None = None
    phases: dict[str, CallPattern] = {}  # in order, each with the call that begins it
    reply_from: list[str] = []  # who answers the user, in place of the setting of that name
    verifier: str | None = None
    slip_searches: dict[Check, SlipSearch] = {}  # for those of its checks and conditions that could hold a slip
    # With cases, `scenario` has the names of the rows, and `stimulus` and `why` are those of the first.
    cases: "Cases | None" = None

    @property
    def conditions(self) -> list[Check]:
        return [*self.when, *self.given]

    @property
    def conditions_and_checks(self) -> list[Check]:
        return [*self.when, *self.given, *self.checks]

    def as_written(self, check: Check) -> Check:
        """Return one of its checks without the search for slips, which could turn its verdict to `unknown`."""
        search = self.slip_searches.get(check)
        return search.check if search else check

    @property
    def leaves(self) -> list[Check]:
        """Every check other than `any`, `all` and `not`, including those in `when` and `given`."""
        return [leaf for check in self.conditions_and_checks for leaf in check.leaves()]

    @property
    def has_double_braces(self) -> bool:
        """Whether some check has `{{` in its text, as one that was written for a table of cases has."""
        return any("{{" in repr(check.source) for check in self.conditions_and_checks)

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}"


def is_glob(scenario: str) -> bool:
    return bool(_WILDCARD.search(scenario))


class Graders:
    """One version of the graders, compiled, which can be looked up by scenario. `load_graders` makes it."""

    def __init__(self, graders: list[Grader], sources: Sources, judgements: Judgements) -> None:
        self.all = graders
        self.sources = sources
        self.judgements = judgements
        self.stimuli = _Stimuli(self.all)
        self.has_cases = any(grader.cases for grader in self.all)
        self._positions = {grader: position for position, grader in enumerate(self.all)}
        self._by_name: dict[str, list[Grader]] = {}  # the graders that have a name or glob
        for grader in self.all:
            for scenario in dict.fromkeys(grader.scenario):
                self._by_name.setdefault(scenario, []).append(grader)
        # Globs are found by their text before the first wildcard, since there may be one for every scenario.
        names = dict.fromkeys(name for grader in self.all if not grader.cases for name in grader.scenario)
        self._globs_by_start = grouped(filter(is_glob, names), lambda glob: _WILDCARD.split(glob)[0])
        self._start_lengths = {len(start) for start in self._globs_by_start}

    def names_matching(self, scenario: str) -> list[str]:
        """Return the names and globs in the graders' `scenario` that cover a scenario."""
        names = [scenario] if scenario in self._by_name else []
        for length in self._start_lengths:
            start = scenario[:length]
            for glob in self._globs_by_start.get(start, ()):
                # Most globs are a start and a star, and those need no compiling.
                if glob == f"{start}*" or fnmatchcase(scenario, glob):
                    names.append(glob)
        return names

    def matching(self, scenario: str) -> tuple[Grader, ...]:
        """Return the graders that cover a scenario, in the order in which they are written."""
        names = self.names_matching(scenario)
        if len(names) == 1:
            return tuple(self._by_name[names[0]])
        graders = {grader for name in names for grader in self._by_name[name]}
        return tuple(sorted(graders, key=self._positions.__getitem__))

    def verifier(self, scenario: str) -> str | None:
        """Return a scenario's verifier. Raises FileError if two graders give it different ones."""
        graders = [grader for grader in self.matching(scenario) if grader.verifier]
        for other in graders[1:]:
            if other.verifier != graders[0].verifier:
                raise FileError(other.path, other.line, f"{scenario!r} already has a verifier, at {graders[0].place}")
        return graders[0].verifier if graders else None

    def whys(self, scenario: str) -> list[str]:
        """Return the `why` of each of a scenario's graders that has one."""
        whys = [grader.cases.why(scenario) if grader.cases else grader.why for grader in self.matching(scenario)]
        return [why for why in whys if why]

    def case_place(self, scenario: str) -> str | None:
        """Return the table and the line of a scenario's row, if it is a case."""
        if not self.has_cases:
            return None
        for grader in self.matching(scenario):
            if grader.cases:
                return grader.cases.place(scenario)
        return None

    def warnings(self) -> list[str]:
        """List the placeholders that nothing fills, and the columns that are likely misread."""
        if not self.has_cases and not any(grader.has_double_braces for grader in self.all):
            return []
        from tracekit.grading.cases.warnings import case_warnings

        return case_warnings(self.all)

    @property
    def has_judge(self) -> bool:
        return any(leaf.asks_judge for grader in self.all for leaf in grader.leaves)


def load_graders(sources: Sources, judgements: Judgements | None = None) -> Graders:
    """Read and compile one version of the graders. Raises FileError at the first mistake in them."""
    judgements = judgements or Judgements()
    code = UserCode(sources.files_but_tables, sources.root, sources.tables)
    graders: list[Grader] = []
    for path, content in sources.files.items():
        if is_grader_file(path):
            context = Context(folder=posixpath.dirname(path), code=code, judgements=judgements)
            graders += read_graders(content, sources.shown(path), context, sources)
    loaded = Graders(graders, sources, judgements)
    judgements.verifiers.command_of = loaded.verifier
    return loaded


def read_graders(content: bytes, path: str, context: Context, sources: Sources) -> Iterator[Grader]:
    """Yield a file's graders. Each of its YAML documents is a grader, a list of graders, or empty."""
    for document in read_yaml(content, path):
        if document is None:
            continue
        items = one_or_many(document)
        for position, item in enumerate(items):
            try:
                _check_keys(item)
                if "cases" in item:
                    yield from _read_grader_of_cases(item, path, context, sources)
                else:
                    yield _doubting_lack_of_cases(_read_grader(item, path, context), sources)
            except InvalidValue as invalid:
                item_line = item.line if isinstance(item, YamlMap) else line_of(items, position)
                raise FileError(path, invalid.line or item_line or 1, invalid.problem) from None


def _check_keys(source: Any) -> None:
    if not isinstance(source, YamlMap):
        raise wrong_value(source, "a grader: a mapping with `scenario` and `checks`")
    refuse_unknown_keys(source, _KEYS)
    if "rows_with" in source and "cases" not in source:
        raise InvalidValue("`rows_with` chooses among `cases`, and this grader has none", source.lines["rows_with"])
    if "scenario" not in source:
        advice = 'name each row\'s, as in "calc-{{id}}"' if "cases" in source else "use '*' for every run"
        raise InvalidValue(f"`scenario` is missing; {advice}")


def _doubting_lack_of_cases(grader: Grader, sources: Sources) -> Grader:
    """Doubt a `{{name}}` that names a column of another grader's table. Any other may well be a template that leaks."""
    if not grader.has_double_braces:
        return grader
    from tracekit.grading.cases.placeholders import doubting_placeholders, is_in_any_table

    return doubting_placeholders(grader, lambda column: is_in_any_table(column, sources))


def _read_grader_of_cases(source: YamlMap, path: str, context: Context, sources: Sources) -> Iterator[Grader]:
    from tracekit.grading.cases.cases import read_cases  # most projects have none

    yield from compile_cases(read_cases(source, CHECK_LISTS, path, context.folder, sources), path, context)


def compile_cases(cases: "Cases", path: str, context: Context) -> Iterator[Grader]:
    """Yield the graders of some cases, which are mostly one. Raises InvalidValue."""
    from tracekit.grading.cases.placeholders import doubting_placeholders

    for scenarios, variant in cases.variants():
        first = scenarios[0]
        try:
            grader = _read_grader(variant, path, context, cases)
        except InvalidValue as invalid:
            raise cases.with_row_place(first, invalid) from None
        grader = doubting_placeholders(grader, lambda column: column in cases.table.columns)
        yield replace(grader, scenario=scenarios, stimulus=cases.stimulus(first), why=cases.why(first))


def _read_grader(source: YamlMap, path: str, context: Context, cases: "Cases | None" = None) -> Grader:
    fields = {"scenario": [], **read_fixed_keys(GRADER_FIELDS, source)}
    fields["slip_searches"] = {}
    for key in CHECK_LISTS:
        if source.get(key) is None:
            continue
        fields[key] = []
        for check in compile_checks(source, key, context):
            if key != "checks" and "weight" in check.source:
                raise InvalidValue(f"a check under `{key}` has no score, so it takes no `weight`", check.line)
            search = SlipSearch(check, context, harmless_verdict="fail" if key == "when" else "pass")
            check = _under_readings(_with_slip_search(check, search), fields.get("reply_from", []))
            check = _with_spelling(_with_verifier(check, fields.get("verifier")))
            fields[key].append(cases.citing_rows(check) if cases else check)
            if search.has_suspects:
                fields["slip_searches"][fields[key][-1]] = search
    if "category" in source:
        fields["category"] = _read_category(source)
    stimulus = read_stimulus(source, Path(path).parent)
    if stimulus and any(map(is_glob, fields["scenario"])):
        problem = "a grader that says how to run its scenarios must name them, not glob them"
        raise InvalidValue(problem, source.lines["scenario"])
    return Grader(path, source.line, stimulus=stimulus, cases=cases, **fields)


def _with_slip_search(check: Check, search: SlipSearch) -> Check:
    if not search.has_suspects:
        return check
    content = digest(check.content, search.content) if search.content else check.content
    return replace(check, test=search.make_test(), content=content)


def _under_readings(check: Check, reply_from: list[str]) -> Check:
    content = digest(check.content, *reply_from) if reply_from else check.content
    return replace(check, test=under_each_reading(check.test, reply_from), content=content)


def _with_verifier(check: Check, verifier: str | None) -> Check:
    """Make an edit of a grader's verifier count as an edit of the checks that read its result."""
    if verifier and any(leaf.kind == "verifier_passes" for leaf in check.leaves()):
        return replace(check, content=digest(check.content, verifier))
    return check


def _with_spelling(check: Check) -> Check:
    """Keep a check from sharing the outcomes of one that is typed otherwise, unless it is costly to ask twice."""
    if any(leaf.kind == "python" or leaf.asks_judge for leaf in check.leaves()):
        return check
    return replace(check, spelling=digest(as_typed(check.source)))


def _read_category(source: YamlMap) -> Any:
    """Read a grader's `category`. A reference is kept as it is written, to be resolved for each run."""
    value = source["category"]
    try:
        if is_reference(value):
            validate_reference(value)
            return value
        return TEXT.read(value)
    except InvalidValue as invalid:
        raise InvalidValue(f"category: {invalid.problem}", source.lines["category"]) from None


class _Stimuli(Stimuli):
    """Each scenario's stimulus. That of a case is made when it is wanted."""

    def __init__(self, graders: list[Grader]) -> None:
        """Raises FileError if two graders give a scenario one."""
        self._graders: dict[str, Grader] = {}
        for grader in graders:
            if not grader.stimulus:
                continue
            for scenario in grader.scenario:
                first = self._graders.setdefault(scenario, grader)
                if first is not grader:
                    raise FileError(grader.path, grader.line, f"{first.place} already says how to run {scenario!r}")

    def __getitem__(self, scenario: str) -> Stimulus:
        grader = self._graders[scenario]
        stimulus = grader.cases.stimulus(scenario) if grader.cases else grader.stimulus
        assert stimulus is not None
        return stimulus

    def similar_scenario(self, scenario: str) -> tuple[str, Fingerprint]:
        grader = self._graders[scenario]
        own_elements = grader.cases.own_elements(scenario) if grader.cases else None
        return (scenario, {}) if own_elements is None else (grader.scenario[0], own_elements)

    def __contains__(self, scenario: object) -> bool:
        return scenario in self._graders

    def __iter__(self) -> Iterator[str]:
        return iter(self._graders)

    def __len__(self) -> int:
        return len(self._graders)
