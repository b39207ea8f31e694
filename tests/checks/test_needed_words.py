"""A pattern isn't searched for in a text that lacks all of its needed words, so no match may lack them."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tracekit.checks.patterns import Pattern
from tracekit.checks.slips.pattern_slips import compiled
from tracekit.checks.text.variations import minds_case, words_needed_by
from tracekit.core.patterns import compile_search

OPENINGS = ["(", "(?:", "(?-i:", "(?=", "(?!", "(?<!", "(?>", "(?|", "(?(1)", "(?P<ab>"]
ATOMS = ["a", "b", "ab", "Ba", ".", "[ab]", r"\b", " ", "|", "?", "*", "+", "{0,1}", "{2}", "(?i)", "(?P=ab)", r"\1"]
ATOMS += ["1", "{1", "1}", "{ 1}", r"\141", "(?V1)", "[[a]b]", "(?x)", "#"]
TEXTS = ["", "a", "b", "aa", "bb", "ab", "Ba", "AB", "a b", "aab", "abb", "bab", "aBa", "a1", "1"]


def _series_of(parts):
    series = st.lists(parts, min_size=1, max_size=4).map("".join)
    return series | st.builds("{}{})".format, st.sampled_from(OPENINGS), series)


SOURCES = st.recursive(st.sampled_from(ATOMS), _series_of, max_leaves=10)


@settings(max_examples=600)
@given(SOURCES)
def test_every_match_has_a_needed_word(source):
    words = words_needed_by(source)
    if compiled(source) and words:
        plain_search = compile_search(source, re.IGNORECASE | re.DOTALL)
        for text in TEXTS:
            searched = text if minds_case(source) else text.lower()
            assert not plain_search(text) or any(word in searched for word in words), text


@settings(max_examples=600)
@given(SOURCES)
def test_looking_for_the_words_first_changes_no_search(source):
    pattern = compiled(source)
    if pattern:
        plain_search = compile_search(source, re.IGNORECASE | re.DOTALL)
        for text in TEXTS:
            assert bool(pattern.search(text)) == bool(plain_search(text)), text


@pytest.mark.parametrize(
    ("source", "text"),
    [("sorry|kiss", "ſorry"), ("sorry|kiss", "KİSS"), ("(?V1)[[a]bc]", "a"), ("(?-i:Refund|credit)", "a Refund")],
)
def test_a_match_is_found_where_the_words_look_absent(source, text):
    assert Pattern(source).search(text)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("refunds?|credit", ["refund", "credit"]),
        (r"\b(refund|credit)\b", ["refund", "credit"]),
        ("(out of|not in) stock", ["stock"]),
        ("(refund|credit)? ok", ["ok"]),
        ("(?!refund)no", ["no"]),
        ("(refund|)", []),
        ("(?:paid){e<=1}", []),
        ("no(?i)?", ["n"]),
        ("HAT136|#42", ["hat136", "42"]),
        ("(?-i:Refund|credit)", ["Refund", "credit"]),
        ("(?-i:Refund)|Credit(s)", ["refund", "credit"]),
    ],
)
def test_the_needed_words_are_found_inside_groups(source, words):
    assert words_needed_by(source) == words


def test_a_group_still_gets_its_second_reading():
    assert Pattern("(refund|credit) issued").settled_for("A **refund** issued today") is not None
    assert Pattern("(?-i:Refund issued)").settled_for("A **Refund** issued today") is not None
    assert Pattern("(?-i:Refund issued)").settled_for("A **refund** issued today") is None


@pytest.mark.parametrize(
    ("source", "text"),
    [("to istanbul", "to **İstanbul**"), ("KIRMIZI hat", "**Kırmızı** hat"), ("İzmir ok", "*izmir* ok")],
)
def test_a_turkish_i_still_gets_its_second_reading(source, text):
    assert Pattern(source).settled_for(text) is not None
