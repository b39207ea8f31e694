"""Mismatches agree with matchers, and alignments with a search of every pairing."""

import json
from random import Random

import pytest

from tracekit.checks.call_index import CallIndex
from tracekit.checks.calls import CALL
from tracekit.checks.matchers import ABSENT, MATCHER, ResultText
from tracekit.checks.mismatches import align, mismatches
from tracekit.checks.pairing import pair_in_any_order
from tracekit.checks.text import second_reading
from tracekit.checks.values import AmbiguousCell, AmbiguousScalar
from tracekit.core.transcript import Call


def call(name, **args):
    return Call(name, json.dumps(args))


@pytest.mark.parametrize(
    ("expected", "actual", "found"),
    [
        ({"a": [{"b": 1}]}, {"a": [{"b": 1.0, "c": 2}]}, []),
        ({"a": [{"b": 1}], "c": "x"}, {"a": [{"b": 2}]}, [(("a", 0, "b"), 1, 2), (("c",), "x", ABSENT)]),
        ({"a": [1, 2]}, {"a": [1]}, [(("a",), [1, 2], [1])]),
        ({"a": {"$not": 1}, "b": {"$not": 1}}, {"a": 1}, [(("a",), {"$not": 1}, 1)]),
        ({"a": 1}, ResultText('{"a": true}'), [(("a",), 1, True)]),
        ({"a": 1}, "text", [((), {"a": 1}, "text")]),
    ],
)
def test_mismatches_say_where_a_value_differs(expected, actual, found):
    assert mismatches(expected, actual) == found


def test_an_alignment_puts_each_call_in_one_place():
    expected = [{"tool": "book", "args": {"to": to, "seats": 1}} for to in ("LAX", "SFO", "JFK")] + ["pay"]
    calls = [call("book", to="JFK", seats=2), call("look"), call("book", to="LAX", seats=1), call("book", to="SFO")]
    assert align([CALL.read(one) for one in expected], calls) == ({0: 2}, {1: 3, 2: 0}, [3], [1])


def test_the_nearest_is_found_among_many_calls():
    expected = [CALL.read({"tool": "set", "args": {"id": number, "on": True}}) for number in range(60)]
    calls = [call("set", id=number, on=False) for number in reversed(range(60))]
    assert align(expected, calls).near == {number: 59 - number for number in range(60)}


VALUES = [1, 1.0, 1.1, "1", "1.10", True, None, "a", [1, 2], [2], {"x": 1, "y": "a"}, "[redacted]"]
MATCHERS = [*VALUES, AmbiguousScalar("1.10"), AmbiguousScalar("NULL"), {"x": 1}, {"$not": 1}, {"$matches": "1"}]


def largest_pairing(expected, calls):
    owners = {}

    def place(pattern, seen):
        for position, made in enumerate(calls):
            if position not in seen and pattern.test(made) is not False:
                seen.add(position)
                if position not in owners or place(owners[position], seen):
                    owners[position] = pattern
                    return True
        return False

    return sum(place(pattern, set()) for pattern in expected)


def test_the_index_and_the_pairing_miss_nothing():
    random = Random(1)

    def arguments(values, most):
        return {key: random.choice(values) for key in random.sample("abc", random.randint(0, most))}

    for _ in range(150):
        calls = [call(random.choice("fffg"), **arguments(VALUES, 3)) for _ in range(random.randint(0, 40))]
        calls += [Call("f", "{", partial=True)] * random.randint(0, 1)
        sources = [{"tool": random.choice("ffg*"), "args": arguments(MATCHERS, 2)} for _ in range(12)]
        expected = [CALL.read(source) for source in random.choices(sources, k=random.randint(0, 40))]
        index = CallIndex(calls)
        for pattern in expected[:5]:
            fitting = {position for position, made in enumerate(calls) if pattern.test(made) is not False}
            assert fitting <= set(index.shortlist(pattern))
            for made in calls[:5]:
                assert MATCHER.read(pattern.args)(made.args) == (not mismatches(pattern.args, made.args))
        matched, near, missing, extra = align(expected, calls)
        assert len(matched) == largest_pairing(expected, calls)
        assert all(expected[number].test(calls[position]) is not False for number, position in matched.items())
        assert sorted([*matched, *near, *missing]) == list(range(len(expected)))
        assert sorted([*matched.values(), *near.values(), *extra]) == list(range(len(calls)))
        assert not any(expected[number].tools[calls[position].name] for number in missing for position in extra)


TEXT_PARTS = ["ab", "AB", "c", "12", "1,200", "-", " ", "\n", "_", "**", "`", "\\n", "ſ", "１２", "$", "k", "null"]
PATTERN_PARTS = ["ab", "c", "12", "s", "n", "-", " ", "^", "$", ".", "b?", "c*", "2+", "c{0,2}", r"\d", r"\061", "[ab]"]
PATTERN_PARTS += ["|", "(c|12)", "(?!c)", r"\x61", r"\b"]


def random_value(random):
    text = "".join(random.choices(TEXT_PARTS, k=random.randint(1, 3)))
    return random.choice([text, text, text, random.randint(0, 14), "12", 1.5, None, True, [text], {"x": text}])


def random_operator(random):
    value = random_value(random)
    bound = random.choice([random.randint(0, 14), "12", 1200])
    return random.choice(
        [
            {"$matches": "".join(random.choices(PATTERN_PARTS, k=random.randint(1, 3)))},
            {"$contains": random.choice([value, "1200", "abc"])},
            {"$one_of": [value, random.choice([AmbiguousScalar("12.0"), AmbiguousCell("null"), {"$gt": 3}])]},
            {"$exactly": value},
            {"$not": value},
            {random.choice(["$gt", "$gte", "$lt", "$lte"]): bound},
            {"$near": [bound, 1]},
            {"x": {"$contains": "ab"}},
            AmbiguousCell("null"),
        ]
    )


def test_no_call_is_ruled_out_that_fits_under_either_reading():
    random = Random(1)
    calls = [call("f", a=random_value(random)) for _ in range(250)]
    calls += [call("f"), call("f", a="[redacted]"), Call("f", "{", partial=True)]
    index = CallIndex(calls)
    ruled_out_count = 0
    for _ in range(300):
        pattern = CALL.read({"args": {"a": random_operator(random)}})
        remaining = set(map(id, index.calls_for(pattern)))
        ruled_out = [made for made in calls if id(made) not in remaining]
        disagreements = second_reading._disagreements
        assert [made for made in ruled_out if pattern.test(made) is not False] == [], pattern.text
        assert second_reading._disagreements == disagreements, pattern.text
        ruled_out_count += len(ruled_out)
    assert ruled_out_count > 20_000


def test_ranges_within_each_other_are_tried_on_each_call_only_a_few_times():
    count = 60
    index = CallIndex([call("f", n=number) for number in range(count)])
    expected = [CALL.read({"args": {"n": {"$lte": number}}}) for number in reversed(range(count))]
    tries = []

    def fits(pattern, position):
        tries.append(position)
        return pattern.test(index.calls[position])

    assert pair_in_any_order(expected, index, fits) == {number: count - 1 - number for number in range(count)}
    assert len(tries) < count * count
