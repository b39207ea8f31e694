"""How the CPU time and the memory of every command and check grow, at ten times the rounds, runs and scenarios."""

import os
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from benchmarks import airline
from benchmarks.growth import checks, commands
from benchmarks.growth.commands import Cost
from benchmarks.growth.projects import Size, sample
from benchmarks.harness import medians, tracekit_seconds
from benchmarks.tables import Row, attempt, memory, ratio
from tracekit.checks.families import CHECKS
from tracekit.cli import COMMANDS

FACTOR = 10
# Noise only ever adds time, so growth above this is measured a second time, and the least costs count.
MEASURE_AGAIN_ABOVE = 15
# The smaller size on each axis. Traffic has to be sent or written in full, so the commands that do that get less.
SMALL = {"rounds": 200, "runs": 100, "scenarios": 70}
SMALL_WITH_TRAFFIC = {"rounds": 50, "runs": 25, "scenarios": 25}
# A cost below these can't be told from noise, and counts as this much.
COMMAND_FLOOR = Cost(cpu_seconds=0.05, megabytes=4)
CHECK_FLOOR = Cost(cpu_seconds=0.01, megabytes=0.1)
LONG_RUN_ROUNDS = 2_000
AUDITED_RUNS = 20_000
GROUPS = ("commands", "checks", "limits")


class Growth(NamedTuple):
    """The costs at two sizes, without start-up."""

    small: Cost
    large: Cost
    against_bytes: bool

    @property
    def time(self):
        growth = self.large.cpu_seconds / self.small.cpu_seconds
        if self.against_bytes:
            return growth * FACTOR * self.small.traffic_bytes / self.large.traffic_bytes
        return growth

    @property
    def memory(self):
        return self.large.megabytes / self.small.megabytes

    def __str__(self):
        return f"{self.time:.1f}, {self.memory:.1f}"


def least(costs):
    return Cost(*map(min, zip(*costs, strict=True)))


def net(cost, start_up, floor):
    """Take start-up off a cost."""
    return cost._replace(
        cpu_seconds=max(cost.cpu_seconds - start_up.cpu_seconds, floor.cpu_seconds),
        megabytes=max(cost.megabytes - start_up.megabytes, floor.megabytes),
    )


def growth_cells(cost_at, sizes, floor, against_bytes=False):
    """Return the growth along each axis in `sizes`, as text. `cost_at` gives the cost at a size."""
    start_ups = [cost_at(Size())]
    cells = []
    for axis, count in sizes.items():
        smalls = []
        larges = []
        for is_repeat in (False, True):
            if is_repeat:
                start_ups.append(cost_at(Size()))
            smalls.append(cost_at(Size(**{axis: count})))
            larges.append(cost_at(Size(**{axis: count * FACTOR})))
            small = net(least(smalls), least(start_ups), floor)
            large = net(least(larges), least(start_ups), floor)
            growth = Growth(small, large, against_bytes)
            if max(growth.time, growth.memory) <= MEASURE_AGAIN_ABOVE:
                break
        cells.append(str(growth))
    return cells


def command_row(scratch, use, axes):
    sizes = SMALL_WITH_TRAFFIC if use.passes_traffic else SMALL
    cells = growth_cells(
        lambda size: commands.cost(use, sample(scratch, size)),
        {axis: sizes[axis] for axis in axes},
        COMMAND_FLOOR,
        against_bytes=use.passes_traffic,
    )
    command, bracket, remark = use.title.partition(" (")
    title = f"`{command}`{bracket}{remark}"
    if use.passes_traffic:
        title += ", by its bytes"
    return Row(("command", *axes), (title, *cells))


def check_row(scratch, name, axes):
    sizes = {axis: SMALL[axis] for axis in axes}
    cells = growth_cells(lambda size: checks.cost(name, sample(scratch, size)), sizes, CHECK_FLOOR)
    return Row(("check", *axes), (f"`{name}`", *cells))


def limit_rows(scratch):
    long_run = sample(scratch, Size(rounds=LONG_RUN_ROUNDS))
    what = f"Memory to replay a run of {LONG_RUN_ROUNDS:,} rounds"
    yield memory(f"{what}, with masks", commands.cost(commands.REPLAY_WITH_MASKS, long_run).megabytes)
    yield memory(f"{what}, going live at the last", commands.cost(commands.REPLAY_GOING_LIVE, long_run).megabytes)

    folder = airline.copy_project(scratch / "airline", AUDITED_RUNS)
    [grade_seconds] = medians(partial(tracekit_seconds, folder, "grade"), times=3)
    what = f"Auditing {AUDITED_RUNS:,} runs, against grading them again with no edit"
    yield ratio(what, tracekit_seconds(folder, "audit"), grade_seconds)


@contextmanager
def on_one_core():
    """Keep commands from starting workers, which they would do at the larger size alone."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def missing_rows():
    """Return the commands and built-in checks that nothing here measures."""
    missing = COMMANDS.keys() - {use.command for use in commands.USES}
    missing |= set(CHECKS.built_in_names) - checks.ARGUMENTS.keys()
    return sorted(missing)


def measure(scratch, *parts):
    """Yield the rows. `parts` narrow them to some axes, and to some groups, commands or checks."""
    axes = [axis for axis in SMALL if axis in parts] or list(SMALL)
    wanted = set(parts) - SMALL.keys() or set(GROUPS)
    unknown = wanted - {*GROUPS, *COMMANDS, *checks.ARGUMENTS}
    if unknown:
        groups = ", ".join([*GROUPS, *SMALL])
        raise ValueError(f"unknown row {unknown.pop()!r}; give a command, a check, or one of {groups}")

    with on_one_core():
        for use in commands.USES:
            if wanted & {"commands", use.command}:
                yield attempt(f"growth of {use.title}", command_row, scratch, use, axes)
        for name in checks.ARGUMENTS:
            if wanted & {"checks", name}:
                yield attempt(f"growth of {name}", check_row, scratch, name, axes)
    if "limits" in wanted:
        yield from limit_rows(scratch)
    if missing_rows():
        raise LookupError(f"benchmarks/growth has no row for {', '.join(missing_rows())}")
