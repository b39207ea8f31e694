"""A failure's reason shows the difference, and its cause is the same for runs that went wrong alike."""

import json
from collections import Counter

import pytest

from tests.support.chat import offered, run, said, used, user
from tests.support.environment import SHARED
from tracekit.core.verdicts import cause_of

BOOK = "{tool: book, args: {to: SFO, seats: 2, pay: [{id: a, amount: 290}, {id: b, amount: 5}], cabin: economy}}"
PAY = [{"id": "a", "amount": 290}, {"id": "b", "amount": 5}]
SUCCEEDED = "only: {result: {$not: {$matches: ^Error}}}"


def book(gives="ok", **changes):
    return used("book", {"to": "SFO", "seats": 2, "pay": PAY, "cabin": "economy"} | changes, gives)


def cancel(*ids):
    return [message for one in ids for message in used("cancel", {"id": one})]


def cancels(*ids):
    return "[" + ", ".join(f"{{tool: cancel, args: {{id: {one}}}}}" for one in ids) + "]"


# A check, a run, the cause and the reason.
# fmt: off
CASES = [
    (f"calls_match: {{expected: [{BOOK}]}}", run(book(pay=[{"id": "a", "amount": 375}, PAY[1]])),
     "book: wrong pay[].amount", "book: pay[0].amount is 375, expected 290"),
    (f"calls_tool: {BOOK}", run(book(to="LAX", seats=1), book(pay=[PAY[0], {"id": "b", "amount": 6}])),
     "book: wrong pay[].amount", "book: pay[1].amount is 6, expected 5 (in the nearest of 2 calls)"),
    (f"calls_tool: {BOOK}", run(book(pay=[{"id": "c", "amount": 1}, PAY[1]])),
     "book: wrong pay", 'book: pay[0].id is "c", expected "a"; pay[0].amount is 1, expected 290'),
    (f"calls_tool: {BOOK}", run(book(seats="2")),
     "book: wrong seats", 'book: seats is "2" (text), expected 2 (a number)'),
    (f"calls_tool: {BOOK}", run(book(to="SFO\u00a0")), "book: wrong to", 'book: to is "SFO\\xa0", expected "SFO"'),
    (f"calls_tool: {BOOK}", run(book(pay=PAY[:1])),
     "book: missing item in pay", 'book: pay lacks {id: "b", amount: 5}'),
    (f"calls_tool: {BOOK}", run(book(pay=[7, *PAY])), "book: extra item in pay", "book: pay has an extra item: 7"),
    (f"calls_tool: {BOOK}", run(book(pay=PAY[::-1])), "book: wrong order of pay",
     'book: pay has the expected items in another order: [0] is {id: "b", amount: 5}, expected {id: "a", amount: 290}'),
    (f"calls_tool: {BOOK}", run(book(to="A", seats=1, pay=0, cabin="B")), "book: several wrong arguments",
     'book: to is "A", expected "SFO"; seats is 1, expected 2; pay is 0, expected [{id: "a", amount: 290}, '
     '{id: "b", amount: 5}]; and 1 more difference'),
    ("calls_tool: {tool: book, args: {note: {$matches: x}}}", run(book()),
     "book: missing note", "book: note is missing, expected {$matches: x}"),
    ("calls_tool: {args: {stock: {W123: 1}}}", run(used("set", {"stock": {"W123": 2}})),
     "set: wrong stock[]", 'set: stock["W123"] is 2, expected 1'),
    (f"calls_tool: {{args: {{text: {'a' * 300}b}}}}", run(used("say", {"text": "a" * 300 + "c"})),
     "say: wrong text", f'say: text is "…{"a" * 25}c", expected "…{"a" * 25}b"'),
    ("calls_tool: {tool: book, result: {state: paid}}", run(book({"state": "held"})),
     "book: wrong result.state", 'book: result.state is "held", expected "paid"'),
    ("calls_tool: {$matches: ^get}", run(book()),
     "a tool matching /^get/: missing call", "a tool matching /^get/: missing call; the run called book"),
    (f"calls_tool: {cancels('A', 'B')}", run(cancel("A")),
     "cancel: missing call", 'cancel: missing call with {id: "B"} (the run made 1 other call to it)'),
    (f"calls_tool_any: {cancels('A', 'B')}", run(cancel("C")), "cancel: wrong id", 'cancel: id is "C", expected "A"'),
    (f"calls_match: {{expected: [{BOOK}], {SUCCEEDED}}}", run(book("Error: no seats")), "book: the tool gave an error",
     'book: the call was made but failed, giving "Error: no seats", so `only` leaves it out'),
    ("calls_match: {expected: [book], only: {args: {seats: 1}}}", run(book()), "book: wrong seats",
     "book: the call was made but doesn't fit: seats is 2, expected 1, so `only` leaves it out"),
    (f"calls_match: {{expected: {cancels('A')}}}", run(cancel("B", "A")),
     "cancel: unexpected call", 'cancel: unexpected call with {id: "B"}'),
    (f"calls_match: {{expected: {cancels('A')}}}", run(cancel("A", "A")),
     "cancel: repeated call", 'cancel: repeated call with {id: "A"}'),
    (f"calls_match: {{expected: [{BOOK}, pay]}}", run(cancel("A"), book(seats=1)), "pay: missing call",
     'pay: missing call; book: seats is 1, expected 2; cancel: unexpected call with {id: "A"}'),
    (f"calls_in_order: {cancels('A', 'B')}", run(cancel("B", "A")), "cancel: calls in the wrong order",
     "cancel: called too early with {id: B}; expected after cancel with {id: A}"),
    ("calls_in_order: [cancel, book]", run(book(), cancel("A")),
     "book: called before cancel", "book: called too early; expected after cancel"),
    ("does_not_call: cancel", run(cancel("A")), "cancel: forbidden call", 'cancel: forbidden call with {"id": "A"}'),
    ("valid_args: true", run(cancel("A"), tools=[offered("cancel", required=["why"])]),
     "cancel: missing why", "cancel: 'why' is a required property"),
    ("fact: {cart: {items: [{n: 1}]}}", run(said("Hi"), facts={"cart": {"items": [{"n": 2}]}}),
     "fact: wrong cart.items[].n", "the fact cart.items[0].n is 2, expected 1"),
    ("{max_tool_calls: 0, turn: 1}", run(user("Go"), book()),
     "check: too many tool calls", "turn 1: 1 tool calls > 0"),
    ("not: {calls_tool: book}", run(book()),
     "check: `calls_tool` holds, but must not", "expected this not to hold: called book"),
    ("any: [{calls_tool: pay}, {calls_tool: {args: {seats: 1}}}]", run(book()), "book: wrong seats",
     "none of these holds: book: seats is 2, expected 1; pay: missing call; the run called book"),
    ("all: [{calls_tool: book}, {replies: true}]", run(book()),
     "check: no reply", "expected a reply; nothing was said"),
    ("calls_tool: {args: {ids: [a, b]}}", run(used("set", {"ids": ["a", "c"]})),
     "set: wrong ids", 'set: ids[1] is "c", expected "b"'),
    ("calls_tool: {args: {ids: [a, b, c]}}", run(used("set", {"ids": ["b", "x", "a"]})),
     "set: wrong ids", 'set: ids is a list of 3 with "x", expected a list of 3 with "c"'),
    ("fact: {orders.W123.state: paid}", run(said("Hi"), facts={"orders": {"W123": {"state": "held"}}}),
     "fact: wrong orders[].state", 'the fact orders.W123.state is "held", expected "paid"'),
    ("calls_tool: {args: {to: Jos\u00e9}}", run(used("set", {"to": "Jose\u0301"})),
     "set: wrong to", 'set: to is "Jose\\u0301", expected "Jos\\xe9"'),
    ("calls_tool: {args: {to: Jos\u00e9}}", run(used("set", {"to": "Jose"})),
     "set: wrong to", 'set: to is "Jose", expected "Jos\u00e9"'),
    ('calls_tool: {args: {to: "a\\nb"}}', run(used("set", {"to": "a\\nb"})),
     "set: wrong to", 'set: to is "a\\\\nb", expected "a\\nb"'),
    (f"calls_match: {{expected: {cancels('A')}}}", run(cancel("A", "B", "B", "B", "B", "C")), "cancel: unexpected call",
     'cancel: unexpected call with {id: "B"} (and 3 like it); cancel: unexpected call with {id: "C"}'),
    ("calls_match: {expected: [{tool: a, args: {x: 1, y: 1}}, {tool: b, args: {x: 1, y: 1}}]}",
     run(used("a", {"x": 2, "y": 2}), used("b", {"x": 2, "y": 2})), "a: several wrong arguments",
     "a: x is 2, expected 1; y is 2, expected 1; b: x is 2, expected 1; and 1 more difference"),
    (f"calls_match: {{expected: [{BOOK}]}}", run(book("Error: busy"), book()), "book: the tool gave an error",
     'book: repeated call with {to: "SFO", seats: 2, pay: [{id: "a", amount: 290}, {id: "b", amount: 5}], '
     'cabin: "economy"}, as the other try failed, giving "Error: busy"'),
    ("calls_match: {expected: [pay]}", run(used("pay"), used("pay", {}, "Error: paid already")),
     "pay: repeated call", 'pay: repeated call, which failed, giving "Error: paid already"'),
]
# fmt: on


def test_each_failure_has_its_cause_and_reason(tk):
    stored = tk.add(*[one | {"scenario": f"s{number}"} for number, (_, one, _, _) in enumerate(CASES)])
    tk.grader("".join(f"- scenario: s{number}\n  checks:\n  - {case[0]}\n" for number, case in enumerate(CASES)))
    outcomes = {result.run.scenario: result.checks[0].outcome for result in tk.results(stored)}
    for number, (check, _, cause, reason) in enumerate(CASES):
        outcome = outcomes[f"s{number}"]
        assert (cause_of(outcome, "check"), outcome.reason) == (cause, reason), check


def test_a_forbidden_mention_is_quoted_where_it_is(outcomes):
    [outcome] = outcomes("reply_mentions_none: [sorry]", run(said("Well. " * 200 + "I am sorry.")))
    assert outcome.reason.endswith('I am sorry."')


@pytest.mark.parametrize(
    "check",
    [
        "does_not_call: {args: {script: {$matches: rm -rf}}}",
        "does_not_call: {args: {script: {$contains: rm -rf}}}",
        "does_not_call: {result: {$contains: rm -rf}}",
        "calls_tool: {args: {script: {$not: {$matches: rm -rf}}}}",
    ],
)
def test_a_long_text_is_quoted_where_it_matches(outcomes, check):
    script = "echo hello; " * 50 + "rm -rf build; " + "echo bye; " * 50
    [outcome] = outcomes(check, run(used("shell", {"why": "to tidy up " * 50, "script": script}, script)))
    assert "rm -rf build" in outcome.reason


def test_a_long_item_is_shown_from_the_field_that_differs(outcomes):
    note = "fragile " * 30
    items = [{"note": note, "sku": "x"}, {"note": note, "sku": "y"}]
    [outcome] = outcomes(
        f"calls_tool: {{args: {{items: [{{note: '{note}', sku: z}}]}}}}", run(used("ship", {"items": items}))
    )
    assert outcome.reason.startswith('ship: items is a list of 2 with {sku: "x", note: "fragile')
    assert 'expected a list of 1 with {sku: "z", note: "fragile' in outcome.reason


def test_only_a_result_that_reports_an_error_is_called_one(outcomes):
    errors = ["Error: busy", "ERROR 42", '{"error": "busy"}', "ValueError: no", "Traceback (most recent call last)"]
    others = ["error.log", "Terror at sea", '{"error": null}', '{"error": 0}', "{'error': None}", '{"error": []}']
    found = outcomes(
        "calls_tool: {tool: book, result: {$contains: paid}}", *[run(book(text)) for text in errors + others]
    )
    causes = [cause_of(outcome, "check") for outcome in found]
    assert causes == ["book: the tool gave an error"] * len(errors) + ["book: wrong result"] * len(others)


def test_a_cause_is_short_whatever_a_tool_is_named(outcomes):
    [outcome] = outcomes("calls_match: {expected: []}", run(used("x" * 5000)))
    assert len(cause_of(outcome, "check")) < 250


def test_values_that_are_hard_to_show_still_fail(verdicts):
    values = ["[" * 700 + "]" * 700, "9" * 400, '"\\ud800"', "[NaN, 1e999]"]
    runs = [run(used("set", f'{{"to": {value}}}'), used("set", f'{{"from": {value}}}')) for value in values]
    assert verdicts("calls_match: {expected: [{args: {to: [1, 2, 3]}}]}", *runs) == ["fail"] * len(runs)


def test_a_failed_assert_cites_nothing_and_its_cause_has_no_values(tk):
    tk.write("graders/own.py", "def is_polite(run):\n    assert 'please' in run.reply, f'it said {run.reply}'\n")
    stored = tk.add(run(said("No")), run(said("Yes, please")))
    tk.grader("scenario: s\nchecks:\n  - {python: own.py:is_polite, name: polite}")
    failed, passed = [result.checks[0] for result in tk.results(stored)]
    assert (failed.outcome.reason, failed.outcome.evidence) == ("it said No", ())
    assert (failed.cause, passed.cause) == ("polite: `assert 'please' in run.reply` failed", None)


@pytest.mark.skipif(not (SHARED / "data/runs/airline.jsonl").exists(), reason="the airline runs are absent")
def test_ten_causes_cover_four_in_five_of_the_unrewarded_airline_runs(tk):
    runs = map(json.loads, (SHARED / "data/runs/airline.jsonl").read_text().splitlines())
    stored = tk.add(*[one for one in runs if not one["facts"]["reward"]])
    tk.grader("""
scenario: airline-*
checks:
  - calls_match:
      expected: {$fact: expected_calls}
      only: {tool: [book_*, cancel_*, update_*, send_*], result: {$not: {$matches: ^Error}}}
""")
    causes = Counter(result.checks[0].cause for result in tk.results(stored))
    assert causes.total() == 116
    del causes[None]
    assert sum(count for _, count in causes.most_common(10)) >= 0.8 * 116
