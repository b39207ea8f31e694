import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracekit.core.errors import TracekitError
from tracekit.project.selection import Selection
from tracekit.tui.filters import filter_words, read_filter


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
