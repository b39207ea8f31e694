"""Which unlabelled runs of a standing recorder have fallen quiet, while their lane goes on with other traffic.

The recorder decodes nothing, so it can't tell one conversation from another. It only notes its `--idle` time, and each
run is closed here, once the lane has been split.
"""

from collections.abc import Iterable
from math import inf

from tracekit.core.exchange import Exchange
from tracekit.store.reader import StoredLane


def idle_cutoff(lane: StoredLane) -> float:
    """Return the moment by which a run must have ended, for the lane to show that its quiet time has passed since."""
    if lane.opening.idle_seconds is None:
        return -inf
    known_until = -inf
    for number, exchange in enumerate(lane.exchanges, 1):
        # An exchange that is missing was lost or is still under way, and may belong to any run.
        if exchange.number != number:
            break
        known_until = exchange.started_at
    return known_until - lane.opening.idle_seconds


def ended_by(exchanges: Iterable[Exchange], moment: float) -> bool:
    return all(exchange.started_at + exchange.ms / 1000 <= moment for exchange in exchanges)
