"""What `run` would do, how it is getting on, and what it did."""

from collections.abc import Sequence

from tracekit.core.terminal import Screen, Span
from tracekit.core.text import dollars, duration, plural
from tracekit.record.output import print_recorded
from tracekit.scenarios.plan import Planned, wall_seconds
from tracekit.scenarios.running import Ran


def print_plan(screen: Screen, planned: Sequence[Planned], repeat: int, jobs: int) -> None:
    rows: list[list[Span]] = [
        [
            *(one.scenario, str(one.model or ""), str(repeat)),
            duration(one.seconds and one.seconds * repeat) or ("never run", "dim"),
            ("unknown", "dim") if one.cost is None else dollars(one.cost * repeat),
        ]
        for one in planned
    ]
    screen.table(("scenario", "model", "trials", "time", "cost"), rows, right=(2, 3, 4))
    costs, times = (
        [one for one in figures if one is not None]
        for figures in zip(*((one.cost, one.seconds) for one in planned), strict=True)
    )

    def total(known: list[float], figure: str, what: str) -> str:
        return f"{what} unknown" if not known else f"{'about' if len(known) == len(planned) else 'at least'} {figure}"

    wall = total(times, duration(wall_seconds(planned, repeat, jobs)), "time")
    screen.section(
        (f"{plural(len(planned) * repeat, 'trial')}: ", "bold"),
        f"{wall}, {total(costs, dollars(sum(costs) * repeat), 'cost')}",
    )


def print_ran(screen: Screen, ran: Ran) -> None:
    print_recorded(screen, ran.recorded)
    if ran.not_started or (ran.stopped_by and any(run.incomplete for run in ran.recorded.runs)):
        reason = ran.stopped_by or "it was interrupted"
        screen.line((f"Stopped with {plural(ran.not_started, 'trial')} not started: {reason}", "unknown"))
