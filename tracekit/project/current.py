"""Which runs are current, and what to say when newer runs hide failures or lean on old passes.

A scenario's current runs are those of its latest recording. A run that an import found again is in that recording too.
A kept replay takes the place of the run that it replays, and of no other. A fork takes no run's place.
"""

from collections.abc import Hashable, Iterable, Set

from tracekit.core.grouping import grouped
from tracekit.core.run import UNLABELLED, Run, originals_of
from tracekit.core.text import plural, some_of
from tracekit.grading.results import RunResult, scenario_of


def without_forks(runs: Iterable[Run]) -> list[Run]:
    """Leave out the forks, which share their first rounds with another run, and so are no trials of their own."""
    return [run for run in runs if not run.fork]


def older_ids(runs: list[Run], *, per_model: bool = False) -> set[str]:
    """Return the ids of the runs that later ones among `runs` have superseded. Unlabelled runs are never older."""
    runs = without_forks(runs)
    if len({run.recording for run in runs}) < 2 and not any(run.repeats for run in runs):
        return set()
    subjects: list[Hashable] = [(run.scenario, run.model) if per_model else run.scenario for run in runs]
    subject_by_id = {run.id: subject for run, subject in zip(runs, subjects, strict=True)}
    replays = [run for run in runs if run.replays and subject_by_id.get(run.replays) == subject_by_id[run.id]]
    replay_ids = {run.id for run in replays}

    latest: dict[Hashable, tuple[str, float]] = {}  # by subject: its latest recording, and the time of that
    for run, subject in zip(runs, subjects, strict=True):
        if run.id not in replay_ids and (subject not in latest or run.time >= latest[subject][1]):
            latest[subject] = (run.recording, run.time)
    for run, subject in zip(runs, subjects, strict=True):
        for recording, time in run.repeats:
            if subject not in latest or time >= latest[subject][1]:
                latest[subject] = (recording, time)

    older = _superseded_by_replays(replays)
    for run, subject in zip(runs, subjects, strict=True):
        recording, time = latest.get(subject, (run.recording, run.time))
        is_newer_replay = run.id in replay_ids and run.time >= time
        if not (run.is_in(recording) or is_newer_replay):
            older.add(run.id)
    return older - {run.id for run in runs if run.scenario == UNLABELLED}


def _superseded_by_replays(replays: list[Run]) -> set[str]:
    """Return the ids of the runs that were replayed, and of all but the last replay of each."""
    originals = originals_of(replays)
    superseded = set(originals.values())
    for of_one_run in grouped(replays, lambda replay: originals[replay.id]).values():
        last = max(of_one_run, key=lambda replay: replay.time)
        superseded.update(replay.id for replay in of_one_run if replay is not last)
    return superseded


def newest(runs: list[Run]) -> list[Run]:
    """Keep, for each scenario, the current runs among `runs`."""
    older = older_ids(runs)
    return [run for run in without_forks(runs) if run.id not in older]


def latest_recording(runs: list[Run]) -> str:
    """Return the recording that was added last, even if all of its runs had been seen before. `runs` is not empty."""
    last = runs[-1]
    repeats = [repeat for run in runs for repeat in run.repeats]
    with_own_runs = {run.recording for run in runs} if repeats else set()
    later = [(time, name) for name, time in repeats if name not in with_own_runs and time >= last.time]
    return max(later)[1] if later else last.recording


def _newest_recording(runs: list[Run]) -> str | None:
    appearances = [(run.recording, run.time) for run in runs if run.scenario != UNLABELLED]
    appearances += [repeat for run in runs for repeat in run.repeats]
    if not appearances:
        return None
    recording, _ = max(reversed(appearances), key=lambda appearance: appearance[1])
    return recording


def missing_from_newest(covered: list[RunResult]) -> list[str]:
    """Return the scenarios that the totals have, and that the newest recording among them lacks."""
    runs = [result.run for result in covered if result.verdict]
    # One that no grader matches counts too, since its scenarios may be misnamed.
    recording = _newest_recording([result.run for result in covered])
    if recording is None:
        return []
    present = {run.scenario for run in runs if run.is_in(recording)}
    return sorted({run.scenario for run in runs} - present - {UNLABELLED})


def recording_notices(selected: list[RunResult], older: Set[str], *, requires_all: bool) -> list[str]:
    """Say where newer runs make the totals look better than like-for-like runs would. `selected` is in store order."""
    if not older or not selected:
        return []
    current = [result for result in selected if result.run.id not in older and not result.run.fork]
    superseded = [result for result in selected if result.run.id in older]
    notices = (
        _hidden_failures(current, superseded),
        None if requires_all else _borrowed_passes(current, superseded),
        latest_is_older([result.run for result in selected], older),
    )
    return [notice for notice in notices if notice]


def _hidden_failures(current: list[RunResult], superseded: list[RunResult]) -> str | None:
    """Report the failures of a scenario's previous recording, if the current one has fewer trials or other models."""
    failing_scenarios = {result.run.scenario for result in superseded if result.ci_verdict == "fail"}
    now = grouped([result for result in current if result.run.scenario in failing_scenarios], scenario_of)
    before = grouped([result for result in superseded if result.run.scenario in now], scenario_of)
    replayed_ids = {result.run.replays for result in (*current, *superseded)}

    hidden: dict[str, int] = {}
    causes: set[str] = set()
    for scenario, results in before.items():
        recording = _newest_recording([result.run for result in results])
        previous = [result for result in results if result.run.is_in(recording or "")]
        failures = [result for result in previous if result.ci_verdict == "fail" and result.run.id not in replayed_ids]
        models = {result.run.model for result in now[scenario]}
        has_other_model = any(result.run.model not in models for result in failures)
        if failures and (has_other_model or len(now[scenario]) < len(previous)):
            hidden[scenario] = len(failures)
            causes.add("another model" if has_other_model else "fewer trials")
    if not hidden:
        return None
    failures_text = plural(sum(hidden.values()), "earlier failure")
    return (
        f"the totals leave out {failures_text} of {some_of(list(hidden))}, recorded again with "
        f"{' or '.join(sorted(causes))}; --all includes them"
    )


def _borrowed_passes(current: list[RunResult], superseded: list[RunResult]) -> str | None:
    """Report the passes that the totals take from a recording of which the newest one has redone only a part."""
    missing = set(missing_from_newest(current))
    if not missing:
        return None
    partly_redone = {result.run.recording for result in superseded}
    borrowed = [
        result
        for result in current
        if result.run.scenario in missing and result.verdict == "pass" and result.run.recording in partly_redone
    ]
    if not borrowed:
        return None
    recording = _newest_recording([result.run for result in current])
    scenarios = list(dict.fromkeys(map(scenario_of, borrowed)))
    return (
        f"the newest recording, {recording}, lacks {some_of(scenarios)}, so the totals count "
        f"{plural(len(borrowed), 'passing run')} from earlier ones; with --require-all, that exits with 3"
    )


def latest_is_older(runs: list[Run], older: Set[str]) -> str | None:
    """Report that the recording which `latest` names has no current run."""
    latest = latest_recording(runs)
    if any(run.is_in(latest) and run.id not in older for run in runs):
        return None
    return f"{latest} was added last, and so is `latest`, but it is not current: other recordings began later"
