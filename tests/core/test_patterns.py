"""A pattern that is only text is searched for without being compiled."""

import random
import re

from tracekit.core.patterns import compile_search, escaped

FLAGS = re.IGNORECASE | re.DOTALL


def test_plain_text_is_found_just_where_re_finds_it():
    chance = random.Random(1)
    for _ in range(3000):
        source = escaped("".join(chance.choices("iIsk.\\( \n", k=chance.randint(1, 2))))
        text = "".join(chance.choices("iIsSkK.\\( \néİıſẞΣ\N{KELVIN SIGN}", k=6))
        found = compile_search(source, FLAGS)(text)
        expected = re.search(source, text, FLAGS)
        assert (found and (found.span(), found[0])) == (expected and (expected.span(), expected[0]))
