"""Arranging graded runs for the overview: in groups, and within a group by scenario."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from msgspec import Struct

from tracekit.core.grouping import grouped
from tracekit.grading.grading import Grading
from tracekit.grading.results import RunResult

Grouping = Literal["category", "cause", "check", "recording", "model", "failure mode", "scenario and model"]

GRID: Grouping = "scenario and model"
# The others, in the order in which one key goes through them.
LIST_GROUPINGS: tuple[Grouping, ...] = ("category", "cause", "check", "recording", "model", "failure mode")
NO_MODEL = "no model"

_GROUP_OF_VERDICT = {
    "pass": "passed",
    "unknown": "unknown",
    "error": "error in a check",
    "fail": "other",
    None: "ungraded",
}
# With fewer failures than this, the list itself says as much as their causes would.
_MIN_FAILURES_TO_SHOW_CAUSES = 6
_TOP_CAUSES = 3


def model_name(result: RunResult) -> str:
    return result.run.model or NO_MODEL


# The name of a run's group, for the groupings in which it has just one.
_GROUP_NAME: dict[Grouping, Callable[[RunResult], str]] = {
    "category": lambda result: result.category or ("no category" if result.verdict else "ungraded"),
    "recording": lambda result: result.run.recording,
    "model": model_name,
    "failure mode": lambda result: result.failure_mode or _GROUP_OF_VERDICT[result.verdict],
    GRID: lambda result: "",
}


class GroupKey(NamedTuple):
    """What tells a group from the others. Two checks may have causes of the same name."""

    name: str
    check: str | None = None


class Trials(Struct, eq=False, gc=False):
    """A scenario's runs within one group. It is one row of the overview."""

    scenario: str  # as `Run.name` has it, so that each imported session has a row of its own
    unordered: list[RunResult]
    why_left_out: str = ""  # why the totals don't cover them, if they don't
    is_flip: bool = False  # it is listed among the flips, and not in a group
    group: GroupKey | None = None
    branch: str = ""  # for forks that are listed under their parent's row: of which trial, and at which round

    @property
    def results(self) -> list[RunResult]:
        """The results by trial. They are sorted on demand, since few of a large store's scenarios are ever shown."""
        return sorted(self.unordered, key=lambda result: result.run.trial)


class Group(NamedTuple):
    """A category, cause, check, recording, model or failure mode in the overview."""

    name: str
    check: str | None  # for a cause or a check, the check that its runs didn't pass
    scenarios: list[Trials]  # only the ones that are shown
    grading: Grading  # of all its current runs, whether or not they are shown

    @property
    def key(self) -> GroupKey:
        return GroupKey(self.name, self.check)


class TopCauses(NamedTuple):
    """The commonest causes, and how many there are in all."""

    groups: list[Group]
    count_in_all: int


def needs_attention(result: RunResult) -> bool:
    """Whether a run was graded and didn't pass."""
    return result.verdict not in ("pass", None)


def group_scenarios(
    grading: Grading, grouping: Grouping, *, show_everything: bool, kept_scenarios: frozenset[str] = frozenset()
) -> list[Group]:
    """Arrange a grading's runs in groups, in the order in which they are shown.

    Without `show_everything`, only the current scenarios that didn't pass, have a broken pin or are kept are shown.
    """
    current = _split(grading.covered, grading, grouping)
    left_out = _left_out_trials(grading, grouping) if show_everything else {}
    forks = _left_out_forks(grading)
    always_shown = kept_scenarios | {result.run.name for result in grading.broken_pins}

    groups = []
    for key in current | left_out:
        results = current.get(key, [])
        shown = [
            trials
            for trials in _by_scenario(results, key)
            if show_everything or trials.scenario in always_shown or any(map(needs_attention, trials.unordered))
        ]
        shown += left_out.get(key, [])
        if shown:
            groups.append(_group(key, list(_with_forks(shown, forks)), grading.subset(results)))
    return _in_display_order(groups, grouping)


def top_causes(grading: Grading) -> TopCauses | None:
    """Find the causes to put at the head of the list. Returns None unless many runs fail, and some of them alike."""
    if grading.failed < _MIN_FAILURES_TO_SHOW_CAUSES:
        return None
    causes = _split([result for result in grading.covered if needs_attention(result)], grading, "cause")
    commonest = sorted(causes, key=lambda key: _commonest_first(key, causes[key]))[:_TOP_CAUSES]
    groups = [_group(key, _by_scenario(causes[key], key), grading.subset(causes[key])) for key in commonest]
    some_cause_is_shared = any(len(results) > 1 for results in causes.values())
    return TopCauses(groups, len(causes)) if some_cause_is_shared else None


def _group(key: GroupKey, scenarios: list[Trials], grading: Grading) -> Group:
    _ = grading.total  # counted now, rather than on the thread that draws it
    return Group(key.name, key.check, scenarios, grading)


def _split(results: list[RunResult], grading: Grading, grouping: Grouping) -> dict[GroupKey, list[RunResult]]:
    """Sort runs into groups. By cause or by check, a run is in a group for each check that it didn't pass."""
    if grouping in _GROUP_NAME:
        return {GroupKey(name): members for name, members in grouped(results, _GROUP_NAME[grouping]).items()}

    groups: dict[GroupKey, list[RunResult]] = defaultdict(list)
    failures = {}
    for result in results:
        if needs_attention(result):
            failures[result.run.id] = result
        else:
            groups[GroupKey(_GROUP_OF_VERDICT[result.verdict])].append(result)
    for group in grading.result_cache.check_groups([result.run for result in failures.values()]):
        check = group.check
        if check.verdict != "pass":
            name = check.name if grouping == "check" else group.cause or f"{check.name}: {check.verdict}"
            groups[GroupKey(name, check.name)] += [failures[run.id] for run in group.runs]
    return dict(groups)


def _by_scenario(results: list[RunResult], group: GroupKey) -> list[Trials]:
    by_scenario = grouped(results, lambda result: result.run.name)
    rows = [Trials(scenario, trials, group=group) for scenario, trials in by_scenario.items()]
    if group.check:
        rows.sort(key=lambda trials: (-len(trials.unordered), trials.scenario))
    return rows


def _commonest_first(key: GroupKey, results: list[RunResult]) -> tuple[bool, int, int, str]:
    """Make a sort key for a cause or a check. Runs that fail only on known gaps count last."""
    unexcused = sum([result.ci_verdict != "pass" for result in results])
    return key.check is None, -unexcused, -len(results), key.name


def _in_display_order(groups: list[Group], grouping: Grouping) -> list[Group]:
    def largest_failure_first(group: Group) -> tuple[bool, int]:
        return group.grading.passed == group.grading.total, -len(group.grading.covered)

    if grouping == "recording":
        return groups[::-1]
    if grouping == "failure mode":
        return sorted(groups, key=largest_failure_first)
    if grouping in ("cause", "check"):
        return sorted(groups, key=lambda group: _commonest_first(group.key, group.grading.covered))
    return sorted(groups, key=lambda group: (group.grading.total == 0, group.name))


def _left_out_forks(grading: Grading) -> dict[str, list[RunResult]]:
    """Gather the forks that the totals don't cover, by their parent's id."""
    forks = defaultdict(list)
    if grading.fork_count:
        for result in grading.selected:
            if result.run.fork:
                forks[result.run.fork.parent].append(result)
    return forks


def _with_forks(rows: list[Trials], forks: dict[str, list[RunResult]]) -> Iterator[Trials]:
    """Follow each row with the forks of its runs: a row for each time that one was forked."""
    for trials in rows:
        yield trials
        parents = [result.run for result in trials.results if result.run.id in forks] if forks else []
        for parent in parents:
            attempts = grouped(forks[parent.id], lambda result: (result.run.fork, result.run.recording))
            for (fork, recording), results in attempts.items():
                assert fork
                branch = f"#{parent.trial} from round {fork.round}"
                row = Trials(trials.scenario, results, why_left_out=f"forks: {recording}", branch=branch)
                yield from _with_forks([row], forks)


def _left_out_trials(grading: Grading, grouping: Grouping) -> dict[GroupKey, list[Trials]]:
    """Gather the runs that the totals don't cover, by their group. Forks are among them only without their parent."""
    if len(grading.selected) == len(grading.covered):
        return {}

    def row_of(result: RunResult) -> tuple[str, str]:
        run = result.run
        if run.fork:
            return run.name, f"forks: {run.recording}"
        return run.name, f"{'stale' if run.id in grading.stale else 'older'}: {run.recording}"

    left_out = [
        result for result in grading.selected if result.run.id in grading.stale or result.run.id in grading.older
    ]
    selected_ids = {result.run.id for result in grading.selected}
    for parent_id, forks in _left_out_forks(grading).items():
        if parent_id not in selected_ids:
            left_out += forks
    return {
        key: [
            Trials(scenario, trials, why_left_out=why, group=key)
            for (scenario, why), trials in grouped(results, row_of).items()
        ]
        for key, results in _split(left_out, grading, grouping).items()
    }
