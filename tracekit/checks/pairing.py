"""The algorithms that pair expected calls with the calls that were made. Both are known by their list positions."""

from tracekit.checks.calls import CallPattern
from tracekit.core.transcript import Call

# For each expected call, the positions of the calls made that fit it.
Candidates = list[list[int]]
# From the position of an expected call to the position of the call that it is paired with.
Pairing = dict[int, int]


def find_candidates(expected: list[CallPattern], calls: list[Call]) -> tuple[Candidates, Candidates]:
    """Return the calls that certainly fit each expected call, and the calls that possibly do."""
    certain = []
    possible = []
    for pattern in expected:
        fits = [pattern.test(call) for call in calls]
        certain.append([position for position, fit in enumerate(fits) if fit])
        possible.append([position for position, fit in enumerate(fits) if fit is not False])
    return certain, possible


def pair_in_order(candidates: Candidates) -> Pairing:
    """Pair each expected call with a later call than the one before it. Stops at the first that has none."""
    pairing: Pairing = {}
    previous = -1
    for expected, positions in enumerate(candidates):
        later = [position for position in positions if position > previous]
        if not later:
            break
        previous = later[0]
        pairing[expected] = previous
    return pairing


def pair_in_any_order(candidates: Candidates) -> Pairing:
    """Find a largest pairing, by augmenting paths. Taking the first call that fits could miss one."""
    pairing: Pairing = {}
    owners: dict[int, int] = {}  # the pairing reversed
    for start in range(len(candidates)):
        call, reached_from = _search_for_free_call(start, candidates, owners)
        # Walk back to `start`. Each expected call on the way takes the free call, and frees the one that it had.
        while call is not None:
            expected = reached_from[call]
            freed = pairing.get(expected)
            pairing[expected] = call
            owners[call] = expected
            call = freed
    return pairing


def _search_for_free_call(
    start: int, candidates: Candidates, owners: dict[int, int]
) -> tuple[int | None, dict[int, int]]:
    """Search breadth first from an expected call, through the owners of its candidates, for a call with no owner.

    Returns that call or None, and for each call on the way, the expected call that it was reached from.
    """
    reached_from: dict[int, int] = {}
    queue = [start]
    for expected in queue:
        for call in candidates[expected]:
            if call in reached_from:
                continue
            reached_from[call] = expected
            if call not in owners:
                return call, reached_from
            queue.append(owners[call])
    return None, reached_from
