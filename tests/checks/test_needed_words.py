"""A pattern skips its second reading on a text that lacks all of its needed words, so no match may lack them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tracekit.checks.patterns import Pattern
from tracekit.checks.slips.pattern_slips import compiled
from tracekit.checks.text.variations import minds_case, words_needed_by

OPENINGS = ["(", "(?:", "(?-i:", "(?=", "(?!", "(?<!", "(?>", "(?|", "(?(1)", "(?P<ab>"]
ATOMS = ["a", "b", "ab", "Ba", ".", "[ab]", r"\b", " ", "|", "?", "*", "+", "{0,1}", "{2}", "(?i)", "(?P=ab)", r"\1"]
ATOMS += ["1", "{1", "1}", "{ 1}", r"\141"]


def _series_of(parts):
    series = st.lists(parts, min_size=1, max_size=4).map("".join)
    return series | st.builds("{}{})".format, st.sampled_from(OPENINGS), series)


@settings(max_examples=600)
@given(st.recursive(st.sampled_from(ATOMS), _series_of, max_leaves=10))
def test_every_match_has_a_needed_word(source):
    pattern = compiled(source)
    words = words_needed_by(source)
    if pattern and words:
        for text in ["", "a", "b", "aa", "bb", "ab", "Ba", "a b", "aab", "abb", "bab", "aBa", "a1", "1"]:
            searched = text if minds_case(source) else text.lower()
            assert not pattern.search(text) or any(word in searched for word in words), text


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
