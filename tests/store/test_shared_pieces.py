"""A request that shares its start with the last behaves as the list of its pieces would."""

from hypothesis import given
from hypothesis import strategies as st

from tracekit.core.exchange import Pieces, shared_start

few_pieces = st.lists(st.sampled_from([b"a", b"b"]), max_size=4)
steps = st.lists(st.tuples(st.integers(0, 8), few_pieces, st.just([]) | few_pieces), max_size=8)


@given(steps, st.slices(10))
def test_pieces_are_the_lists_that_they_stand_for(steps, part):
    requests = [(Pieces([]), [])]
    for shared, own, head in steps:
        last, last_list = requests[-1]
        requests.append((last.continued(shared, own).after(head), head + last_list[:shared] + own))
    for pieces, as_list in requests:
        assert list(pieces) == as_list and pieces == as_list
        assert pieces[part] == as_list[part]
        assert [pieces[index] for index in range(-len(pieces), len(pieces))] == as_list * 2
        for other, other_list in requests:
            shared = max(count for count in range(len(as_list) + 1) if as_list[:count] == other_list[:count])
            assert shared_start(pieces, other) == shared
