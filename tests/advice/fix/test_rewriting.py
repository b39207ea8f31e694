"""An edit changes the characters of the value, and no others."""

import textwrap

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from tracekit.advice.fix.rewriting import Rewriter, spliced
from tracekit.checks.values import plain
from tracekit.grading.yaml_layout import Layout
from tracekit.grading.yaml_reader import read_yaml


def rewritten(text, new):
    """Give the key `it` another value."""
    [document] = Layout(text).documents
    [values] = read_yaml(text.encode(), "")
    return spliced(text, Rewriter(text).change(document.entry("it"), values["it"], new))


@pytest.mark.parametrize(
    ("before", "new", "after"),
    [
        ("it: 290  # dollars", 375, "it: 375  # dollars"),
        ("é: '日本😀'\nit: old\nz: 1", "new", "é: '日本😀'\nit: new\nz: 1"),
        ('it: "old"', "it's", 'it: "it\'s"'),
        ("it: 'old'", "it's", "it: 'it''s'"),
        ("it: old", "a: b", "it: 'a: b'"),
        ("it: old", "007", "it: 007"),
        ("it: old", "12", "it: '12'"),
        ("it: [old]", ["a, b"], "it: ['a, b']"),
        ("it: &name old\nz: *name", "new", "it: &name new\nz: *name"),
        ("z: &name {a: 1}\nit: *name", {"a": 2}, "z: &name {a: 2}\nit: *name"),
        ("z: &base {a: 1}\nit: {<<: *base, b: 2}", {"b": 2, "a": 3}, "z: &base {a: 1}\nit: {<<: *base, b: 2, a: 3}"),
        ("it: >\n  folded\n  text\n\n# next\nz: 1", "new", "it: new\n\n# next\nz: 1"),
        ("it: |  # why\n  two\n  lines\nz: 1", "one\n  more\n", "it: |  # why\n  one\n    more\nz: 1"),
        ("it: [a,  b,  c]", ["a", "c"], "it: [a,  c]"),
        ("it: [a,  b,  c]", ["a"], "it: [a]"),
        ("it: [\n  a,  # one\n  b,  # two\n  c\n]", ["a", "c"], "it: [\n  a,  # one\n  c\n]"),
        ("it:\n- a  # one\n# about c\n- c\nz: 1", ["a", "b", "c"], "it:\n- a  # one\n- b\n# about c\n- c\nz: 1"),
        ("it:  # why\n- a\n- b  # gone\nz: 1", [], "it: []  # why\nz: 1"),
        ("it:\r\n  - a\r\n  - b\r\nz: 1\r\n", ["b", "c"], "it:\r\n  - b\r\n  - c\r\nz: 1\r\n"),
        ("it:\n  - a: 1\n    b: 2  # kept", [{"b": 2}], "it:\n  - b: 2  # kept"),
        ("it: [a, b,  # about c\n  c]", ["a", "c"], "it: [a, # about c\n  c]"),
        ("it: [a: 1]", [{"a": 1, "b": 2}], "it: [{a: 1, b: 2}]"),
        (
            "it:\n  - {tool: a, id: 1}  # first\n  - {tool: b, id: 2}  # second",
            [{"tool": "b", "id": 3}],
            "it:\n  - {tool: b, id: 3}  # second",
        ),
    ],
)
def test_comments_quotes_and_layout_are_kept(before, new, after):
    assert rewritten(before, new) == after


def test_a_check_keeps_its_comments_when_it_becomes_one_of_two():
    before = """\
        it:
          name: books
          calls_tool:  # the call
            tool: book  # by name
          turn: 1
        """
    after = """\
        it:
          name: books
          any:
            - calls_tool:  # the call
                tool: book  # by name
            - calls_tool: hold
          turn: 1
        """
    new = {"name": "books", "any": [{"calls_tool": {"tool": "book"}}, {"calls_tool": "hold"}], "turn": 1}
    assert rewritten(textwrap.dedent(before), new) == textwrap.dedent(after)


scalars = st.sampled_from([1, 2, True, "a", "b c", "x: y", "#1", "é😀", "[z]", "two\nlines", "it's", "- q"])
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from("abcde"), inner, max_size=4),
    max_leaves=12,
)


def edited(value, draw):
    """Make a value that shares most of this one, or now and then none of it."""
    if not isinstance(value, list | dict) or not value or draw(st.integers(0, 7)) == 0:
        return draw(st.just(value) | values)
    items = list(value.items() if isinstance(value, dict) else enumerate(value))
    items = [(key, edited(item, draw)) for key, item in items if draw(st.integers(0, 3))]
    for key in draw(st.lists(st.sampled_from("vwxyz"), max_size=2, unique=True)):
        items.insert(draw(st.integers(0, len(items))), (key, draw(values)))
    return dict(items) if isinstance(value, dict) else [item for _, item in items]


@settings(max_examples=300)
@given(
    values, st.sampled_from([True, False, None]), st.sampled_from([10, 80]), st.sampled_from(["\n", "\r\n"]), st.data()
)
def test_any_edit_to_any_layout_reads_back_as_the_new_value(old, is_flow, width, line_break, data):
    document = {"first": 0, "it": old, "last": [0]}
    text = yaml.dump(document, default_flow_style=is_flow, width=width, allow_unicode=True, line_break=line_break)
    new = edited(old, data.draw)
    assert plain(read_yaml(rewritten(text, new).encode(), "")) == [document | {"it": new}]
