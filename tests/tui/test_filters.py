import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracekit.core.errors import TracekitError
from tracekit.project.selection import Selection, format_filter
from tracekit.tui.filters import parse_filter


@pytest.mark.parametrize("line", ["--where \"model = 'a b'\" --scenario=x*", "--scenario 'x*' --where model = 'a b'"])
def test_a_condition_is_read_with_or_without_quotes(line):
    assert parse_filter(line) == Selection(scenario="x*", where="model = 'a b'")


@pytest.mark.parametrize("line", ["refund", "--model", "--model a b", "--model 'a", "--verdict red"])
def test_wrong_filters_are_refused(line):
    with pytest.raises(TracekitError):
        parse_filter(line)


@given(st.text("ab '\"\\-=*", min_size=1).filter(lambda text: not text.startswith("--")))
def test_a_filter_reads_back_as_it_was_shown(value):
    selection = Selection(scenario=value, where=value)
    assert parse_filter(format_filter(selection)) == selection
