"""A shard's list of runs comes back from the cache as it was."""

import pytest
from msgspec.structs import astuple, replace

from tracekit.core.run import Fork, Run
from tracekit.index.listings import Listing, decode_listing, encode_listing
from tracekit.store.homes import Fault

PLAIN = Run("a1", "nightly", "refund", trial=1, time=0.5)
FULL = replace(
    PLAIN,
    id="b2",
    model="gpt-4o",
    stalled=True,
    cost=0.0,
    input_tokens=0,
    stimulus={"input": "c3"},
    repeats=(("later", 1.5),),
    fork=Fork("a1", round=2),
    inherited_steps=frozenset({1}),
)


@pytest.mark.parametrize("runs", [[], [PLAIN], [FULL], [PLAIN, FULL, replace(PLAIN, id="c3"), replace(FULL, id="d4")]])
def test_a_listing_comes_back_whole(runs):
    listing = Listing(runs, [Fault("one.trace", "is empty", is_damage=True)], stray_repeats=[])
    decoded = decode_listing(encode_listing(listing))
    assert decoded == listing
    assert [list(map(type, astuple(run))) for run in decoded.runs] == [list(map(type, astuple(run))) for run in runs]
