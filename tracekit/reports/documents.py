"""The JSON that `run --dry-run` prints. Scripts are written against these keys, so they are only ever added to."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tracekit.core.jsonish import Json

if TYPE_CHECKING:
    from tracekit.scenarios.plan import Planned


def plan_json(planned: "Sequence[Planned]", repeat: int, jobs: int) -> Json:
    """A total is null unless all of its terms are known."""
    from tracekit.scenarios.plan import wall_seconds  # it loads httpx

    scenarios = [
        {
            "name": one.scenario,
            "model": one.model and str(one.model),
            "trials": repeat,
            "seconds": one.seconds and one.seconds * repeat,
            "cost": one.cost and one.cost * repeat,
        }
        for one in planned
    ]
    seconds = None if any(one.seconds is None for one in planned) else wall_seconds(planned, repeat, jobs)
    cost = None if any(one.cost is None for one in planned) else sum(one.cost or 0 for one in planned) * repeat
    return {"scenarios": scenarios, "seconds": seconds, "cost": cost}
