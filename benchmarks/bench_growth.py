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
# Noise only ever adds time, so growth above this is measured again, up to so many times, and the least costs count.
MEASURE_AGAIN_ABOVE = 15
MAX_MEASUREMENTS = 3
SMALLEST = Size()
# The smaller size on each axis. Traffic has to be sent or written in full, so the commands that do that get less.
SMALL = {"rounds": 200, "runs": 100, "scenarios": 70}
SMALL_WITH_TRAFFIC = {"rounds": 50, "runs": 25, "scenarios": 25}
# A cost below these can't be told from noise, and counts as this much.
COMMAND_FLOOR = Cost(cpu_seconds=0.05, megabytes=4)
CHECK_FLOOR = Cost(cpu_seconds=0.01, megabytes=0.1)
# A smaller cost than this is swayed by an error in start-up. The command is then measured at larger sizes.
CLEAR_OF_NOISE_SECONDS = 0.3
ENLARGEMENT = 3
ENLARGED_MARK = "†"
# At those sizes, start-up and the smaller size are each measured so many times, since they cost little.
SMALL_MEASUREMENTS = 3
LONG_RUN_ROUNDS = 2_000
AUDITED_RUNS = 20_000
# The commands that read a run with sub-agents from the store, from the cache, and request by request.
WITH_SUB_AGENTS = ("grade (with no index)", "grade", "show --requests", "report --format html", "export --to chat")
SHAPE_COLUMNS = ("shape", "rounds")
GROUPS = ("commands", "checks", "shapes", "limits")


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
    def is_over_limit(self):
        return max(self.time, self.memory) > MEASURE_AGAIN_ABOVE

    @property
    def is_swayed_by_noise(self):
        """Whether the smaller cost is too little to rely on. Where the larger is little too, that can't matter."""
        matters = self.large.cpu_seconds > FACTOR * COMMAND_FLOOR.cpu_seconds
        return matters and self.small.cpu_seconds < CLEAR_OF_NOISE_SECONDS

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


class Gauge:
    """Measures the growth of one command or check. `cost_at` gives its cost at a size, and `base` is the smallest."""

    def __init__(self, cost_at, floor, against_bytes=False, base=SMALLEST):
        self._cost_at = cost_at
        self._floor = floor
        self._against_bytes = against_bytes
        self._base = base
        self._start_ups = [cost_at(base)]

    def cell(self, axis, count, may_enlarge=False):
        """Return the growth along an axis, from `count` to ten times that, as text."""
        smalls = [self._cost(axis, count)]
        larges = [self._cost(axis, count * FACTOR)]
        is_enlarged = may_enlarge and self._growth(smalls, larges).is_swayed_by_noise
        if is_enlarged:
            count *= ENLARGEMENT
            smalls = [self._small_cost(axis, count) for _ in range(SMALL_MEASUREMENTS)]
            larges = [self._cost(axis, count * FACTOR)]
        while self._growth(smalls, larges).is_over_limit and len(larges) < MAX_MEASUREMENTS:
            smalls.append(self._small_cost(axis, count))
            larges.append(self._cost(axis, count * FACTOR))
        growth = self._growth(smalls, larges)
        return f"{growth} {ENLARGED_MARK}" if is_enlarged else str(growth)

    def _cost(self, axis, count):
        return self._cost_at(self._base._replace(**{axis: count}))

    def _small_cost(self, axis, count):
        """Measure the smaller size just after another start-up, since the machine's speed drifts."""
        self._start_ups.append(self._cost_at(self._base))
        return self._cost(axis, count)

    def _growth(self, smalls, larges):
        start_up = least(self._start_ups)
        small = net(least(smalls), start_up, self._floor)
        large = net(least(larges), start_up, self._floor)
        return Growth(small, large, self._against_bytes)


def command_gauge(scratch, use, base=SMALLEST):
    return Gauge(lambda size: commands.cost(use, sample(scratch, size)), COMMAND_FLOOR, use.passes_traffic, base)


def command_title(use):
    command, bracket, remark = use.title.partition(" (")
    title = f"`{command}`{bracket}{remark}"
    return f"{title}, by its bytes" if use.passes_traffic else title


def command_row(scratch, use, axes):
    sizes = SMALL_WITH_TRAFFIC if use.passes_traffic else SMALL
    gauge = command_gauge(scratch, use)
    cells = []
    for axis in axes:
        # Three times the rounds would be nine times the bytes to send.
        is_by_bytes = use.passes_traffic and axis == "rounds"
        cells.append(gauge.cell(axis, sizes[axis], may_enlarge=not is_by_bytes))
    return Row(("command", *axes), (command_title(use), *cells))


def check_row(scratch, name, axes):
    gauge = Gauge(lambda size: checks.cost(name, sample(scratch, size)), CHECK_FLOOR)
    return Row(("check", *axes), (f"`{name}`", *(gauge.cell(axis, SMALL[axis]) for axis in axes)))


def sub_agents_row(scratch, use):
    gauge = command_gauge(scratch, use, base=Size(has_sub_agents=True))
    title = f"{command_title(use)}, with a new sub-agent in every round"
    return Row(SHAPE_COLUMNS, (title, gauge.cell("rounds", SMALL["rounds"])))


def operators_row(scratch, title):
    gauge = Gauge(lambda size: checks.cost_by_operators(title, sample(scratch, size)), CHECK_FLOOR)
    return Row(SHAPE_COLUMNS, (f"`calls_match` by operators: {title}", gauge.cell("rounds", SMALL["rounds"])))


def shape_rows(scratch):
    for use in commands.USES:
        if use.title in WITH_SUB_AGENTS:
            yield attempt(f"growth of {use.title} with sub-agents", sub_agents_row, scratch, use)
    for title in checks.BY_OPERATORS:
        yield attempt(f"growth of calls_match with {title}", operators_row, scratch, title)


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
        if "shapes" in wanted:
            yield from shape_rows(scratch)
    if "limits" in wanted:
        yield from limit_rows(scratch)
    if missing_rows():
        raise LookupError(f"benchmarks/growth has no row for {', '.join(missing_rows())}")
