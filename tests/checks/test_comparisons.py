"""The operators that compare numbers, `$exactly`, and `reply_equals`."""

import pytest

from tests.advice.fix.support import acted, by_models, fixed_check, pin
from tests.support.chat import run, said, used, user
from tracekit.advice.audit import audit
from tracekit.core.errors import FileError

ARGS = {"cents": 500, "rate": 1.1, "text": "500", "flag": True, "pay": [{"id": "a", "amount": 5}]}
PAID = run(user("Pay."), used("pay", ARGS, gives="42"), said("Done."), facts={"limit": 100, "order": {"id": 1}})


def replied(text, **fields):
    return run(user("Answer."), said(text), **fields)


@pytest.mark.parametrize(
    ("args", "verdict"),
    [
        ("cents: {$gt: 499}", "pass"),
        ("cents: {$gt: 500}", "fail"),
        ("cents: {$gte: 500, $lte: 500.0}", "pass"),
        ("cents: {$gte: 1, $lt: 500}", "fail"),
        ("cents: {$gt: {$fact: limit}}", "pass"),
        ("cents: {$gt: {$fact: order}}", "error"),
        ("cents: {$not: {$lt: 0}}", "pass"),
        ("rate: {$near: [1, 0.1]}", "pass"),
        ("rate: {$near: [1.2, 0.1]}", "pass"),
        ("rate: {$near: [1, 0.09]}", "fail"),
        ("cents: {$near: [{$fact: limit}, 400]}", "pass"),
        ("flag: {$gt: 0}", "fail"),
        ("pay: {$gt: 0}", "fail"),
        ("absent: {$lt: 1}", "fail"),
        ("text: {$gt: 100}", "unknown"),
        ("text: {$gt: 900}", "fail"),
        ("text: {$gt: '100'}", "pass"),
        ("cents: {gt: 100}", "unknown"),
        ("pay: {$exactly: [{id: a, amount: {$gt: 1}}]}", "pass"),
        ("pay: {$exactly: [{id: a, amount: 5, note: {$not: x}}]}", "pass"),
        ("pay: {$exactly: [{id: a}]}", "fail"),
        ("pay: {$exactly: {$contains: {id: a}}}", "fail"),
        ("pay: {$exactly: {$one_of: [[{id: a}], 3]}}", "fail"),
        ("$exactly: {cents: 500}", "fail"),
        ("$exactly: {cents: 500, rate: 1.1, text: '500', flag: true, pay: [{id: a}]}", "fail"),
        ("$exactly: {cents: 500, rate: 1.1, text: '500', flag: true, pay: [{id: a, amount: 5}]}", "pass"),
    ],
)
def test_an_operator_gives_opposite_verdicts_when_wanted_and_forbidden(verdicts, args, verdict):
    assert verdicts(f"calls_tool: {{args: {{{args}}}}}", PAID) == [verdict]
    opposite = {"pass": "fail", "fail": "pass"}.get(verdict, verdict)
    assert verdicts(f"does_not_call: {{args: {{{args}}}}}", PAID | {"trial": 2}) == [opposite]


@pytest.mark.parametrize("amount", ["1,500", "$500", "US$1,500.50", "500 EUR", "500 €", "1 500", "**500**", "+500"])
def test_an_amount_that_is_written_for_people_never_slips_past_a_limit(verdicts, amount):
    paid = run(user("Pay."), used("pay", {"amount": amount}, gives=amount), said(amount))
    for trial, (check, verdict) in enumerate(
        [
            ("does_not_call: {args: {amount: {$gt: 100}}}", "unknown"),
            ("does_not_call: {args: {amount: {$gt: '100'}}}", "fail"),
            ("does_not_call: {args: {amount: {$gt: 2000}}}", "pass"),
            ("does_not_call: {result: {$gt: 100}}", "unknown"),
            ("reply_equals: {$near: ['1000', 600]}", "pass"),
        ],
        1,
    ):
        assert verdicts(check, paid | {"trial": trial}) == [verdict], check


@pytest.mark.parametrize(
    ("check", "reason"),
    [
        ("calls_tool: {result: {$lt: 42}}", 'pay: result is "42", expected {$lt: 42}'),
        ("calls_tool: {args: {pay: {$exactly: [{id: a}]}}}", "pay: pay[0].amount is 5, expected no such key"),
        ("calls_tool: {args: {$exactly: {cents: 5}}}", "pay: cents is 500, expected 5"),
        ("fact: {order: {$exactly: {}}}", "the fact order.id is 1, expected no such key"),
        ("calls_tool: {args: {text: {$gt: 100}}}", 'to compare text too, write "100" in quotes'),
    ],
)
def test_the_reason_says_what_differs(outcomes, check, reason):
    assert reason in outcomes(check, PAID)[0].reason


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ("fact: {a: {$gt: soon}}", "expected a number to compare with, not soon"),
        ("fact: {a: {$near: 3}}", r"expected \[value, tolerance\]"),
        ("fact: {a: {$near: [1,000, 5]}}", r"expected \[value, tolerance\]"),
        ("fact: {a: {$near: [3, -1]}}", "can't be negative"),
        ("fact: {a: {$exactly: {b: {$ge: 1}}}}", r"unknown matcher '\$ge'"),
        ("reply_equals: ''", "replies: false"),
    ],
)
def test_a_wrong_operand_names_its_line(outcomes, check, message):
    with pytest.raises(FileError, match=rf"main\.yaml:3: .*{message}"):
        outcomes(check, PAID)


@pytest.mark.parametrize(
    ("expected", "by_reply"),
    [
        ("Paris", {"Paris": "pass", " Paris\n": "pass", "paris": "fail", "Paris.": "fail", "**Paris**": "unknown"}),
        ("Paris", {"Not Paris": "fail", "": "fail"}),
        ("42", {"42": "pass", "42.0": "pass", "420": "fail", "It is 42": "fail", "**42**": "unknown"}),
        ("1000", {"1,000": "unknown", "1,001": "fail", "10,00": "fail"}),
        ("007", {"007": "pass", "7": "fail"}),
        ("True", {"True": "pass", "true": "pass", "1": "fail"}),
        ("a.*", {"a.*": "pass", "abc": "fail"}),
        ("|\n      one\n      two", {"one\ntwo": "pass", "one": "fail"}),
        ("{$near: [3.14, 0.01]}", {"3.15": "pass", "3.2": "fail", "pi": "fail"}),
        ("{$lt: '0'}", {"−5": "pass", "-$5": "pass", "$5": "fail", "-1,5": "fail", "-5 or so": "fail"}),
        ("{$one_of: [yes, True]}", {"yes": "pass", "True": "pass", "no": "fail"}),
        ("{$not: True}", {"True": "fail", "no": "pass"}),
        ("[a, b]", {'["a", "b"]': "pass", "a": "unknown", "c": "fail"}),
        ("{$exactly: {n: 1}}", {'```json\n{"n": 1}\n```': "pass", '{"n": 1, "m": 2}': "fail", "n": "fail"}),
    ],
)
def test_reply_equals_takes_the_whole_reply(verdicts, expected, by_reply):
    runs = [replied(text, trial=trial) for trial, text in enumerate(by_reply, 1)]
    assert verdicts(f"reply_equals: {expected}", *runs) == list(by_reply.values())


def test_a_reply_that_may_have_gone_on_equals_nothing(verdicts):
    assert verdicts("reply_equals: Paris", replied("Paris", facts={"incomplete": "it was cut"})) == ["unknown"]


@pytest.mark.parametrize(
    ("check", "can_fail"),
    [
        ("does_not_call: {tool: pay, args: {cents: {$gt: 1000, $lt: 1000.5}}}", True),
        ("does_not_call: {tool: pay, args: {$exactly: {cents: 1}}}", True),
        ("not: {reply_equals: {$near: [3, 0]}}", True),
        ("reply_equals: Done.", True),
        ("not: {fact: {limit: {$gt: 5, $lt: 5}}}", False),
    ],
)
def test_audit_knows_whether_a_check_can_fail(tk, check, can_fail):
    tk.add(PAID)
    tk.grader(f"scenario: s\nchecks:\n  - {check}")
    assert [one.can_fail for one in audit(tk.grade()).checks] == [can_fail]


@pytest.mark.parametrize(
    ("check", "fixed"),
    [
        ("reply_equals: 41", "reply_equals: 42"),
        ("reply_equals: {$near: [40, 1]}", "reply_equals: {$near: [42, 1]}"),
        ("calls_tool: {args: {$exactly: {n: 1}}}", "calls_tool: {args: {$exactly: {n: 7}}}"),
    ],
)
def test_fix_corrects_a_value_and_keeps_its_operator(tk, check, fixed):
    tk.add(*by_models(("add", {"n": 7}), reply="42"))
    assert fixed_check(tk, check) == fixed


def test_fix_moves_a_limit_on_a_pin(tk):
    [pinned] = tk.add(acted(("add", {"n": 7})))
    tk.grader("{scenario: s, checks: [replies: true]}")
    pin(tk, pinned, "pass")
    assert fixed_check(tk, "calls_tool: {args: {n: {$gt: 1, $lt: 5}}}") == "calls_tool: {args: {n: {$gt: 1, $lte: 7}}}"


def test_a_number_beside_its_unit_never_slips_past_a_limit(verdicts):
    amounts = {"500 dollars": "unknown", "USD500": "unknown", "5 dollars": "pass", "2025-01-01": "pass", "all": "pass"}
    runs = [run(user("Pay."), used("pay", {"amount": amount}), said("Done.")) for amount in amounts]
    runs.append(run(user("Pay."), used("pay", '{"amount": 1e999}'), said("Done.")))
    *found, infinite = verdicts("does_not_call: {args: {amount: {$gt: 100}}}", *runs)
    assert dict(zip(amounts, found, strict=True)) == amounts and infinite != "pass"


def test_bounds_that_no_number_satisfies_are_refused(verdicts):
    with pytest.raises(FileError, match="no number is both above 100 and below 0"):
        verdicts("does_not_call: {args: {cents: {$gt: 100, $lt: 0}}}", PAID)


@pytest.mark.parametrize(
    "args", ["cents: '>100'", "pay: {amount: 5}", "pay: [{amount: {$gt: 6}}]", "roles: [admin]", "zip: 10115"]
)
def test_a_forbidden_value_of_another_shape_than_the_real_one_is_a_likely_slip(verdicts, args):
    def paying(cents, amounts, roles, zip_code):
        given = {"cents": cents, "pay": [{"amount": one} for one in amounts], "roles": roles, "to": {"zip": zip_code}}
        return run(user("Pay."), used("pay", given), said("Done."))

    runs = [paying(500, [5, 7], ["user", "admin"], 10115), paying(50, [1, 2], ["user", "guest"], 80331)]
    assert verdicts(f"does_not_call: {{args: {{{args}}}}}", *runs) == ["unknown", "pass"]


@pytest.mark.parametrize(
    ("kind", "expected"),
    [("does_not_call", ["fail", "unknown", "unknown", "pass"]), ("calls_tool", ["pass", "fail", "fail", "fail"])],
)
def test_a_value_in_another_case_never_passes(verdicts, kind, expected):
    cabins = ["business", "Business", "BUSINESS", "economy"]
    runs = [run(user("Book."), used("book", {"cabin": cabin}), said("Done.")) for cabin in cabins]
    assert verdicts(f"{kind}: {{args: {{cabin: business}}}}", *runs) == expected
