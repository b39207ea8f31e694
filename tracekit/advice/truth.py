"""Measuring the graders, or one check, against what each run's verdict is known to be."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from msgspec import Struct

from tracekit.core import jsonish
from tracekit.core.errors import TracekitError
from tracekit.core.run import Run
from tracekit.core.text import clip, did_you_mean
from tracekit.core.verdicts import Verdict
from tracekit.grading.grading import Grading
from tracekit.grading.pins import pin_key
from tracekit.grading.results import RunResult
from tracekit.index.catalog import Catalog

_FACT_PREFIX = "fact:"
_WORDS: dict[str, Verdict] = {
    **dict.fromkeys(("pass", "passed", "true", "yes", "1"), "pass"),
    **dict.fromkeys(("fail", "failed", "false", "no", "0"), "fail"),
}


class Agreement(Struct):
    """How verdicts compare with the truth. Its fields are the keys of `truth` in `tracekit audit --format json`."""

    both_pass: int
    both_fail: int
    false_pass: int  # the verdict is a pass, and the truth a failure
    false_fail: int
    unknown: int  # the verdict is `unknown` or `error`
    kappa: float | None  # Cohen's, without the unknown; None if all are on one side, so that chance explains it all
    disagreements: list[str]  # the ids of the false passes, and then of the false failures


def validate_truth(truth: str | None) -> None:
    """Raise TracekitError unless this is a value for `--truth`."""
    if truth is None or truth == "pins":
        return
    if not truth.startswith(_FACT_PREFIX) or truth == _FACT_PREFIX:
        raise TracekitError(f"--truth takes `pins` or `fact:PATH`, such as fact:reward, not {truth!r}")


def known_verdicts(grading: Grading, truth: str | None) -> dict[str, Verdict]:
    """Return what the selected runs' verdicts ought to be, by run id, whether or not a grader applies to them.

    `truth` is the value of `--truth`. The pins always count, and a run's pin overrules its fact. A run with neither is
    left out. Raises TracekitError if no run has the fact, or if its value is not a verdict.
    """
    validate_truth(truth)
    runs = [result.run for result in grading.selected]
    verdicts: dict[str, Verdict] = {}
    if truth is not None and truth != "pins":
        verdicts = _verdicts_from_fact(grading.catalog, runs, truth.removeprefix(_FACT_PREFIX))
    return verdicts | {run.id: grading.pins[run.id].verdict for run in runs if run.id in grading.pins}


def measure(grading: Grading, truth: str, check_name: str | None = None) -> Agreement:
    """Compare the verdicts of the selected runs with the truth. A run that lacks either is left out."""
    verdicts = dict(_verdicts(grading, check_name))
    # A fact is measured by itself, so that the figures for a benchmark don't depend on the pins.
    measured = replace(grading, selected=list(verdicts), pins=grading.pins if truth == "pins" else {})
    truths = known_verdicts(measured, truth)
    for result in verdicts:
        # A run's pin only stands in for that of the check, since the run may fail for another reason.
        pin = measured.pins.get(pin_key(result.run.id, check_name))
        if pin:
            truths[result.run.id] = pin.verdict
    if verdicts and not truths:
        raise TracekitError("none of the graded runs is pinned; `tracekit pin RUN pass|fail` pins one")

    pairs = {
        result.run.id: (verdict, truths[result.run.id])
        for result, verdict in verdicts.items()
        if result.run.id in truths
    }
    counts = Counter(pairs.values())
    false_passes = [run_id for run_id, pair in pairs.items() if pair == ("pass", "fail")]
    false_failures = [run_id for run_id, pair in pairs.items() if pair == ("fail", "pass")]
    both_pass = counts["pass", "pass"]
    both_fail = counts["fail", "fail"]
    disagreements = false_passes + false_failures
    return Agreement(
        both_pass=both_pass,
        both_fail=both_fail,
        false_pass=len(false_passes),
        false_fail=len(false_failures),
        unknown=len(pairs) - both_pass - both_fail - len(disagreements),
        kappa=_kappa(both_pass, both_fail, len(false_passes), len(false_failures)),
        disagreements=disagreements,
    )


def _verdicts(grading: Grading, check_name: str | None) -> Iterator[tuple[RunResult, Verdict]]:
    if check_name is None:
        yield from ((result, result.verdict) for result in grading.selected if result.verdict)
        return
    names = set()
    for result in grading.selected:
        for check in result.checks:
            names.add(check.name)
            if check.name == check_name:
                yield result, check.verdict
    if names and check_name not in names:
        raise TracekitError(f"no selected run has the check {check_name!r}{did_you_mean(check_name, names)}")


def _verdicts_from_fact(catalog: Catalog, runs: list[Run], path: str) -> dict[str, Verdict]:
    truths = {}
    known_names: set[str] = set()
    for run in runs:
        facts = catalog.transcript(run).facts
        try:
            value = jsonish.lookup(facts, path)
        except LookupError:
            known_names.update(facts)
            continue
        if value is None:
            continue
        verdict = _as_verdict(value)
        if verdict is None:
            found = f"the fact {path} of {run.title_and_id} is {clip(jsonish.dumps(value), 60)}"
            raise TracekitError(f"{found}; a truth is true or false, pass or fail, or a number from 0 to 1")
        truths[run.id] = verdict
    if runs and not truths:
        suggestion = did_you_mean(path, known_names) if known_names else ""
        raise TracekitError(f"no selected run has a value for the fact {path!r}{suggestion}")
    return truths


def _as_verdict(value: Any) -> Verdict | None:
    """Read a fact as a verdict. Partial credit is no pass."""
    if isinstance(value, int | float) and 0 <= value <= 1:
        return "pass" if value == 1 else "fail"
    return _WORDS.get(value.strip().lower()) if isinstance(value, str) else None


def _kappa(both_pass: int, both_fail: int, false_pass: int, false_fail: int) -> float | None:
    passes = both_pass + false_pass
    failures = both_fail + false_fail
    true_passes = both_pass + false_fail
    true_failures = both_fail + false_pass
    by_chance = passes * true_failures + failures * true_passes
    if not by_chance:
        return None
    return 2 * (both_pass * both_fail - false_pass * false_fail) / by_chance
