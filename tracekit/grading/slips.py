"""The likely slips in a grading's graders, which `grade` warns of and `audit` reports.

A verdict takes account of a slip from its own run alone. The search here looks at a sample of the runs, so it also
finds the slips that change no verdict, and it drops those for a name that some other run does have.
"""

import re
from collections import Counter
from collections.abc import Hashable, Iterator
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, NamedTuple

from tracekit.checks.compiler import Check
from tracekit.checks.slips.corrections import Correction
from tracekit.core.run import Run
from tracekit.core.text import printable
from tracekit.core.transcript import Transcript
from tracekit.grading.graders import Grader
from tracekit.index.catalog import Catalog
from tracekit.index.shards import SECTIONS, ShardReader

if TYPE_CHECKING:
    from tracekit.grading.grading import Grading

# The sample is bounded, so that a large store costs no more than a small one. Opening a shard is the slow part.
_RUNS_PER_GRADER = 24
_RUNS_PER_SCENARIO = 8
_MAX_SAMPLED_RUNS = 400
_MAX_SAMPLED_SHARDS = 8
_RUNS_PER_UNKNOWN_CHECK = 3
_MAX_UNKNOWN_RUNS = 30
# Only a grader that seems to have a slip pays for this wider search.
_MAX_SHARDS_SEARCHED_FOR_A_NAME = 32


class Slip(NamedTuple):
    """A likely mistake in a check, with its correction."""

    path: str  # of the grader file, as messages show it
    line: int
    check: Check  # the item of `checks`, `when` or `given` that has it
    scenarios: list[str]  # its grader's names and globs
    problem: str  # what is wrong, in words
    correction: str  # what to write instead, as YAML
    # The way from the check's mapping to the value that is wrong, once the check's earlier slips are corrected.
    keys: tuple[str | int, ...]
    value: Any  # the corrected value
    detail: str  # the problem and the two ways to settle it, on one line

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}"


class _Candidate(NamedTuple):
    """A correction that some run bears out, and that another may yet refute."""

    grader: Grader
    check: Check
    correction: Correction


def find_slips(grading: "Grading") -> list[Slip]:
    """Return the likely slips, in the order in which they are written."""
    graders = [grader for grader in grading.graders.all if grader.slip_searches]
    if not graders:
        return []
    catalog = grading.catalog
    undecided = islice(_undecided_runs(grading), _MAX_UNKNOWN_RUNS)
    runs = {run.id: run for run in chain(_sample(grading, graders), undecided)}
    transcripts = list(catalog.transcripts(catalog.in_order(runs.values())))

    slips: dict[Hashable, Slip] = {}
    refuted = set()
    for grader, check, correction in _candidates(grading, graders, transcripts):
        line = correction.line or check.line or grader.line
        # Graders that share a check through a YAML anchor share its line too. One line may have a slip twice.
        key = (grader.path, line, correction.keys, correction.problem)
        if key in slips:
            scenarios = list(dict.fromkeys(slips[key].scenarios + grader.scenario))
            slips[key] = slips[key]._replace(scenarios=scenarios)
        elif (key in refuted and correction.is_refuted_by) or _is_refuted(correction, transcripts, catalog):
            refuted.add(key)
        else:
            slips[key] = Slip(
                path=grader.path,
                line=line,
                check=check,
                scenarios=grader.scenario,
                problem=printable(correction.problem),
                correction=correction.text,
                keys=correction.keys,
                value=correction.value,
                detail=correction.advice,
            )
    return sorted(slips.values(), key=lambda slip: (slip.path, slip.line))


def slip_warnings(grading: "Grading") -> list[str]:
    """Return one line for each likely slip."""
    return list(dict.fromkeys([f"{slip.place}: likely slip: {slip.detail}" for slip in find_slips(grading)]))


def _candidates(grading: "Grading", graders: list[Grader], transcripts: list[Transcript]) -> Iterator[_Candidate]:
    runs_by_grader: dict[Grader, list[Transcript]] = {grader: [] for grader in graders}
    for transcript in transcripts:
        for grader in grading.graders.matching(transcript.run.scenario):
            runs_by_grader.get(grader, []).append(transcript)
    for grader, runs in runs_by_grader.items():
        for check, search in grader.slip_searches.items():
            if search.is_cleared_by(runs):
                continue
            for run in [None, *runs]:
                for correction in search.corrections_on(run):
                    yield _Candidate(grader, check, correction)


def _sample(grading: "Grading", graders: list[Grader]) -> Iterator[Run]:
    """Choose some runs for each grader, from several scenarios and few shards."""
    quota = max(min(_RUNS_PER_GRADER, _MAX_SAMPLED_RUNS // len(graders)), 1)
    wanted = dict.fromkeys(graders, quota)
    seen_scenarios: Counter[str] = Counter()
    shards: set[int] = set()
    taken = 0
    for result in grading.covered or grading.selected:
        run = result.run
        if seen_scenarios[run.scenario] >= _RUNS_PER_SCENARIO:
            continue
        seen_scenarios[run.scenario] += 1
        matching = [grader for grader in grading.graders.matching(run.scenario) if grader in wanted]
        if not matching:
            seen_scenarios[run.scenario] = _RUNS_PER_SCENARIO
            continue
        shard, _ = grading.catalog.places[run.id]
        if shard not in shards:
            if len(shards) == _MAX_SAMPLED_SHARDS:
                return
            shards.add(shard)
        yield run
        taken += 1
        for grader in matching:
            wanted[grader] -= 1
            if not wanted[grader]:
                del wanted[grader]
        if not wanted or taken == _MAX_SAMPLED_RUNS:
            return


def _undecided_runs(grading: "Grading") -> Iterator[Run]:
    """Choose a few runs for each check that is `unknown`, since a slip may be why."""
    searched_places = {
        (grader.path, check.line)
        for grader in grading.graders.all
        for check in (grader.checks if grader.when or grader.given else grader.slip_searches)
    }
    for group in grading.check_groups:
        check = group.check
        if check.verdict == "unknown" and (check.path, check.line) in searched_places:
            yield from islice((run for run in group.runs if not run.incomplete), _RUNS_PER_UNKNOWN_CHECK)


def _is_refuted(correction: Correction, sample: list[Transcript], catalog: Catalog) -> bool:
    """Say whether some run has the very thing that was written. A name is looked for beyond the sample."""
    is_refuted_by = correction.is_refuted_by
    if is_refuted_by is None:
        return False
    if any(map(is_refuted_by, sample)):
        return True
    if correction.name is None:
        return False
    # Names lie in a shard as plain text, so most shards are ruled out without being decoded.
    longest_part = max(re.split(r"[*?\[\].]", correction.name), key=len).encode(errors="replace")
    step = len(catalog.shards) // _MAX_SHARDS_SEARCHED_FOR_A_NAME + 1
    for shard in catalog.shards[::step]:
        has_the_text = any(longest_part in shard.section(section) for section in SECTIONS)
        if has_the_text and any(map(is_refuted_by, ShardReader(shard))):
            return True
    return False
