"""What the app rests on, without a screen."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.chat import run, said, used, user
from tracekit.analysis.alignment import align, request_changes
from tracekit.api.browsing.filters import filter_words, read_filter
from tracekit.grading.selection import Selection
from tracekit.model.errors import TracekitError
from tracekit.tui.blocks import Content
from tracekit.tui.editor import editor_command


@pytest.mark.parametrize("line", ["--where \"model = 'a b'\" --scenario=x*", "--scenario 'x*' --where model = 'a b'"])
def test_a_condition_is_read_with_or_without_quotes(line):
    assert read_filter(line) == Selection(scenario="x*", where="model = 'a b'")


@pytest.mark.parametrize("line", ["refund", "--model", "--model a b", "--model 'a", "--verdict red"])
def test_wrong_filters_are_refused(line):
    with pytest.raises(TracekitError):
        read_filter(line)


@given(st.text("ab '\"\\-=*", min_size=1).filter(lambda text: not text.startswith("--")))
def test_a_filter_reads_back_as_it_was_shown(value):
    selection = Selection(scenario=value, where=value)
    assert read_filter(filter_words(selection)) == selection


def test_an_extra_call_leaves_the_rest_aligned(tk):
    tk.add(run(user("Go"), used("b"), said("Yes")), run(user("Go"), used("a"), used("b", {"x": 1}), said("No")))
    assert align(*tk.transcripts()) == [(0, 0), (None, 1), (1, 3), (3, 5)]


@given(st.lists(st.integers(0, 9)), st.lists(st.integers(0, 9)))
def test_changes_account_for_both_requests(before, after):
    changes = list(request_changes(before, after))
    assert [at for how, positions in changes if how != "new" for at in positions] == before
    assert [at for how, positions in changes if how != "dropped" for at in positions] == after


@pytest.mark.parametrize(
    "text",
    ["word " * 3000, "x" * 9000, "日本語\n" * 3000, "[" * 5000 + "]" * 5000, '{"a": [1.50, 1e3], "a": "{"}'],
    ids=len,
)
def test_unfolded_content_fits_and_loses_nothing(text):
    block = Content(text).block("key")
    lines = [line for one in (block, *block.children()) for line in one.draw(60, True)]
    assert max(line.cell_len for line in lines) <= 60
    assert "".join("".join(line.plain for line in lines).split()) == "".join(text.split())


def test_editors_are_told_the_line_in_their_own_way(monkeypatch):
    assert editor_command("/g.yaml", 7) == ["vi", "+7", "/g.yaml"]
    monkeypatch.setenv("EDITOR", "code --wait")
    assert editor_command("/g.yaml", 7) == ["code", "--wait", "--goto", "/g.yaml:7"]
