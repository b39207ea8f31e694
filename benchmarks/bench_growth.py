"""How the CPU time and the memory of every command and check grow, at ten times the rounds, runs and scenarios."""

import os
import sys
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from benchmarks import airline
from benchmarks.growth import checks, commands
from benchmarks.growth.commands import Cost
from benchmarks.growth.projects import Size, sample
from benchmarks.harness import TRACEKIT, Row, medians, memory, ratio, run
from tracekit.checks.families import CHECKS
from tracekit.cli import COMMANDS

FACTOR = 10
AT_MOST = 15
# The smaller size on each axis. Traffic has to be sent or written in full, so the commands that do that get less.
SMALL = {"rounds": 200, "runs": 100, "scenarios": 70}
SMALL_WITH_TRAFFIC = {"rounds": 50, "runs": 25, "scenarios": 25}
# A cost below these can't be told from noise, and counts as this much.
COMMAND_FLOOR = Cost(cpu_seconds=0.05, megabytes=4)
CHECK_FLOOR = Cost(cpu_seconds=0.01, megabytes=0.1)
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

    @property
    def holds(self):
        return max(self.time, self.memory) <= AT_MOST

    def __str__(self):
        text = f"{self.time:.1f}x, {self.memory:.1f}x"
        if self.holds:
            return text
        seconds = f"{self.small.cpu_seconds:.3g} to {self.large.cpu_seconds:.3g} s"
        return f"**{text}** ({seconds}, {self.small.megabytes:.3g} to {self.large.megabytes:.3g} MB)"


def least(costs):
    return Cost(*map(min, zip(*costs, strict=True)))


def net(cost, start_up, floor):
    return cost._replace(
        cpu_seconds=max(cost.cpu_seconds - start_up.cpu_seconds, floor.cpu_seconds),
        megabytes=max(cost.megabytes - start_up.megabytes, floor.megabytes),
    )


def growth_row(title, cost_at, sizes, floor, against_bytes=False):
    """Measure along each axis in `sizes`. `cost_at` gives the cost at a size."""
    start_ups = [cost_at(Size())]
    growths = {}
    for axis, count in sizes.items():
        smalls = []
        larges = []
        # Noise only ever adds time, so a figure that is over is measured again, and the least costs count.
        for attempt in range(2):
            if attempt:
                start_ups.append(cost_at(Size()))
            smalls.append(cost_at(Size(**{axis: count})))
            larges.append(cost_at(Size(**{axis: count * FACTOR})))
            small, large = (net(least(costs), least(start_ups), floor) for costs in (smalls, larges))
            growths[axis] = Growth(small, large, against_bytes)
            if growths[axis].holds:
                break
    measured = "; ".join(f"{axis} {growth}" for axis, growth in growths.items())
    holds = all(growth.holds for growth in growths.values())
    return Row(f"growth of {title}", measured, f"≤ {AT_MOST}x", holds)


def command_row(scratch, use, axes):
    sizes = SMALL_WITH_TRAFFIC if use.passes_traffic else SMALL
    command, bracket, remark = use.title.partition(" (")
    title = f"`{command}`{bracket}{remark}"
    return growth_row(
        f"{title}, by its bytes" if use.passes_traffic else title,
        lambda size: commands.cost(use, sample(scratch, size)),
        {axis: sizes[axis] for axis in axes},
        COMMAND_FLOOR,
        against_bytes=use.passes_traffic,
    )


def check_row(scratch, name, axes):
    sizes = {axis: SMALL[axis] for axis in axes}
    return growth_row(f"the check `{name}`", lambda size: checks.cost(name, sample(scratch, size)), sizes, CHECK_FLOOR)


def limit_rows(scratch):
    long_run = sample(scratch, Size(rounds=2000))
    for what, use in [("with masks", commands.REPLAY_WITH_MASKS), ("going live at last", commands.REPLAY_GOING_LIVE)]:
        yield memory(f"replay of 2,000 rounds {what}, memory", commands.cost(use, long_run).megabytes, 300)

    def seconds(command):
        return run([*TRACEKIT, command], scratch / "airline").seconds

    airline.make_project(scratch / "airline", 20_000).unlink()
    [grade] = medians(partial(seconds, "grade"), times=3)
    yield ratio("`audit` of 20,000 runs, against their `grade`", seconds("audit"), grade, AT_MOST)


@contextmanager
def on_one_core():
    """Keep commands from starting workers, which they would do at the larger size alone."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def require_every_row():
    missing = COMMANDS.keys() - {use.command for use in commands.USES}
    missing |= set(CHECKS.built_in_names) - checks.ARGUMENTS.keys()
    if missing:
        sys.exit(f"benchmarks/growth has no row for {', '.join(sorted(missing))}")


def measure(scratch, *parts):
    """Yield the rows. `parts` narrow them to some axes, and to some groups, commands or checks."""
    require_every_row()
    axes = [axis for axis in SMALL if axis in parts] or list(SMALL)
    wanted = set(parts) - SMALL.keys() or set(GROUPS)
    unknown = wanted - {*GROUPS, *COMMANDS, *checks.ARGUMENTS}
    if unknown:
        sys.exit(f"unknown part {unknown.pop()!r}; give a command, a check, or one of {', '.join([*GROUPS, *SMALL])}")

    with on_one_core():
        for use in commands.USES:
            if use.command in COMMANDS and wanted & {"commands", use.command}:
                yield command_row(scratch, use, axes)
        for name in checks.ARGUMENTS:
            if wanted & {"checks", name}:
                yield check_row(scratch, name, axes)
    if "limits" in wanted:
        yield from limit_rows(scratch)
