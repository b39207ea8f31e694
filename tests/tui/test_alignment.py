from hypothesis import given
from hypothesis import strategies as st

from tests.support.chat import run, said, used, user
from tracekit.tui.alignment import align, request_changes


def test_an_extra_call_leaves_the_rest_aligned(tk):
    tk.add(run(user("Go"), used("b"), said("Yes")), run(user("Go"), used("a"), used("b", {"x": 1}), said("No")))
    assert align(*tk.transcripts()) == [(0, 0), (None, 1), (1, 3), (3, 5)]


@given(st.lists(st.integers(0, 9)), st.lists(st.integers(0, 9)))
def test_changes_account_for_both_requests(before, after):
    changes = list(request_changes(before, after))
    assert [at for how, positions in changes if how != "new" for at in positions] == before
    assert [at for how, positions in changes if how != "dropped" for at in positions] == after
