"""Two globs are compared without listing files, so the answers are held to those that a listing gives."""

from itertools import product
from random import Random

from tracekit.checks.acts.globs import covers, matches, overlaps, split

NAMES = ("a", "b", "ab", "ba")
PATHS = [path for depth in range(1, 5) for path in product(NAMES, repeat=depth)]
PARTS = (*NAMES, "*", "**", "a*", "*b", "?", "[ab]a")


def test_no_cover_is_claimed_and_no_overlap_is_denied_wrongly():
    random = Random(1)
    globs = [tuple(random.choices(PARTS, k=random.randint(1, 3))) for _ in range(60)]
    files = {glob: {path for path in PATHS if matches(glob, path)} for glob in globs}
    for glob, other in product(globs, repeat=2):
        if covers(glob, other):
            assert files[other] <= files[glob], (glob, other)
        if files[glob] & files[other]:
            assert overlaps(glob, other), (glob, other)


def test_many_double_stars_do_not_blow_up():
    assert not matches(split("**/a/" * 40 + "b"), split("a/" * 200 + "c"))
