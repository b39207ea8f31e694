"""A phrase's first searches do without its pattern where they can, and must find just what the pattern does."""

from hypothesis import given, settings
from hypothesis import strategies as st

from tracekit.checks.patterns import Mention
from tracekit.checks.text.phrases import Phrase

PIECES = [
    "1",
    "0",
    "25",
    "300",
    "1,300",
    ".",
    ".5",
    ".0",
    ",",
    " ",
    " ",
    "-",
    " - ",
    "$",
    "%",
    "a",
    "usd",
    "\n",
    "'",
    "中",
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=4).map("".join)


@settings(max_examples=1500)
@given(phrase=TEXTS.filter(str.strip), before=TEXTS, after=TEXTS, lead=st.sampled_from(["", " "]), other=TEXTS)
def test_the_shortcuts_agree_with_the_pattern(phrase, before, after, lead, other):
    practised = Phrase(phrase)
    for _ in range(25):
        practised.count(phrase)
    for text in (before + lead + phrase + after, before + phrase.replace(",", "") + after, before + other + after):
        assert (Phrase(phrase).count(text, one_is_enough=True) > 0) == (practised.count(text) > 0), text
        assert Phrase(phrase).count(text) == practised.count(text), text
        assert practised.may_be_in(text) or not practised._pattern.search(text), text


@settings(max_examples=300)
@given(st.lists(st.sampled_from(["a", "B", "ab", "*", "**", "_", "`", " ", "\n", "\\", '"', "\u0301"])).map("".join))
def test_a_word_is_found_whenever_it_is_counted(text):
    mention = Mention("ab")
    assert bool(mention.count(text, one_is_enough=True)) == bool(mention.count(text))
