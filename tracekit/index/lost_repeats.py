"""Finding the runs that a recording has lost, since all that it had of them was a label.

An import that finds a run in the store already only labels it as a *repeat*. If another branch prunes the run, or the
first import is reverted, the label is left without it.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from msgspec import Struct

from tracekit.core.grouping import grouped
from tracekit.core.run import Run
from tracekit.core.text import plural
from tracekit.store.homes import Fault, Home
from tracekit.store.layout import amendment_path

if TYPE_CHECKING:
    from tracekit.store.reader import HomeContents


class StrayRepeat(Struct, array_like=True):
    """A repeat whose label amends a segment that is gone. A prune may have kept its run in another."""

    path: str
    run: str
    recording: str
    scenario: str
    time: float


def stray_repeats(home: Home, contents: "HomeContents") -> list[StrayRepeat]:
    if not (contents.labels and home.has_only_amendments):
        return []
    return [
        StrayRepeat(
            path=amendment_path(home.name, stamp),
            run=label.run,
            recording=label.repeated_in,
            scenario=label.repeated_as,
            time=label.repeated_at,
        )
        for stamp, label in zip(contents.label_stamps, contents.labels, strict=True)
        if label.repeated_in and label.repeated_as
    ]


def faults_of_lost_repeats(strays: Iterable[StrayRepeat], runs: list[Run]) -> list[Fault]:
    """Report as damage the repeats that `runs` lack, unless a later recording would have superseded them anyway."""
    ids = {run.id for run in runs}
    last_times: dict[str, float] = {}  # by scenario
    for run in runs:
        last_times[run.scenario] = max(last_times.get(run.scenario, 0), run.time, *(time for _, time in run.repeats))
    lost = [stray for stray in strays if stray.run not in ids and stray.time >= last_times.get(stray.scenario, 0)]

    faults = []
    for path, in_file in grouped(lost, lambda stray: stray.path).items():
        problem = (
            f"says that {in_file[0].recording} repeats {plural(len(in_file), 'run')} that the store no longer has, "
            "as after a merge with a prune; import that recording's files again"
        )
        faults.append(Fault(path, problem, is_damage=True))
    return faults
