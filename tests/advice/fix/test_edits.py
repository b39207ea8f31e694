"""The edit that is proposed for each sort of mistake."""

import pytest

from tests.advice.fix.support import Found, acted, by_models, fixed_check, pin, verdicts
from tests.support.chat import run, said, used, user
from tracekit.advice.fix.edits.phrases import excerpt

BOOK = ("book", {"seat": "4A", "pay": [{"amount": 375}]})
MAIL = ("mail", {"to": "ann", "body": "Your seat is booked, thank you."})


@pytest.mark.parametrize(
    ("check", "fixed"),
    [
        (
            "calls_tool: {tool: book, args: {pay: [{amount: 290}]}}",
            "calls_tool: {tool: book, args: {pay: [{amount: 375}]}}",
        ),
        (
            "tool_args: {name: book, arguments: {seat: 4B, meal: fish}}",
            "tool_args: {name: book, arguments: {seat: 4A}}",
        ),
        (
            "calls_tool: {tool: book, args: {seat: {$one_of: [1A, 2A]}}}",
            "calls_tool: {tool: book, args: {seat: {$one_of: [1A, 2A, '4A']}}}",
        ),
        ("calls_tool: [book, refund, mail]", "calls_tool: [book, mail]"),
        ("calls_in_order: [book, mail, refund]", "calls_in_order: [book, mail]"),
        ("calls_match: {expected: [book, mail, refund]}", "calls_match: {expected: [book, mail]}"),
        ("calls_match: {expected: [mail], order: exact}", "calls_match: {expected: [book, mail], order: exact}"),
        (
            "calls_match: {expected: [{tool: book, args: {seat: 4A}}]}",
            "calls_match: {expected: [{tool: book, args: {seat: 4A}}, {tool: mail, args: {to: ann}}]}",
        ),
        (
            "calls_match: {expected: [{tool: hold, args: {seat: 4A}}, mail]}",
            "calls_match: {expected: [{tool: book, args: {seat: 4A}}, mail]}",
        ),
        ("max_tool_calls: 1", "max_tool_calls: 2"),
        ("min_reply_chars: 80", "min_reply_chars: 64"),
        ("reply_mentions_all: [seat, 290]", "reply_mentions_all: [seat, 375]"),
        ("reply_mentions_any: [B52]", "reply_mentions_any: [A17]"),
        ("reply_mentions_any: cancelled", "reply_mentions_any: [cancelled, canceled]"),
        ("reply_mentions_all: [cancelled]", "reply_mentions_all: [{$one_of: [cancelled, canceled]}]"),
        (r"reply_matches: '\$290\b'", r"reply_matches: '\$375\b'"),
        ("reply_matches: cancelled|refunded", "reply_matches: cancelled|canceled|refunded"),
        ("reply_matches: (is|was) never changed", "reply_matches: (is|was) (never|not) changed"),
        ("fact: {db.total: 290}", "fact: {db.total: 375}"),
        ("all: [{max_rounds: 1}, {calls_tool: [book, refund]}]", "all: [{max_rounds: 3}, {calls_tool: [book]}]"),
        ("{max_tool_calls: 1, each: turn}", "{max_tool_calls: 2, each: turn}"),
    ],
)
def test_runs_that_agree_get_the_least_edit_that_passes_them(tk, check, fixed):
    reply = "Order A17 was not changed, but canceled. Your 2 seats cost $375."
    tk.add(*by_models(BOOK, MAIL, reply=reply, facts={"db": {"total": 375}}))
    assert fixed_check(tk, check) == fixed
    assert verdicts(tk) == ["pass"] * 3


@pytest.mark.parametrize(
    ("check", "fixed"),
    [
        ("does_not_call: [book, refund]", "does_not_call: [refund]"),
        ("only_tools: [book]", "only_tools: [book, mail]"),
        ("reply_mentions_none: [ok]", r"reply_mentions_none: [{$matches: '\bok\b'}]"),
        ("reply_mentions_none: [booked, sorry]", "reply_mentions_none: [sorry]"),
        ("reply_not_matches: sorry|booked|error", "reply_not_matches: sorry|error"),
        ("calls_in_order: [mail, book]", "calls_in_order: [book, mail]"),
        ("calls_in_order: [verify, book]", "calls_in_order: [book]"),
        (
            "calls_match: {expected: [], only: mail}",
            "calls_match: {expected: [{tool: mail, args: {to: ann}}], only: mail}",
        ),
        ("calls_tool: booking", "calls_tool: {tool: [booking, book]}"),
        ("max_tool_calls: 0", "max_tool_calls: 2"),
        ("{max_tool_calls: 1, contract: true}", "{max_tool_calls: 2, contract: true}"),
        ("{max_tool_calls: 1, mode: permission violation}", "{max_tool_calls: 2, mode: permission violation}"),
        ("fact: {solved: true}", "fact: {solved: false}"),
        ("prompt_contains: order 12", "prompt_contains: order 13"),
        ("reply_mentions_any: [confirmed]", "reply_mentions_any: [confirmed, happily booked]"),
    ],
)
def test_some_edits_take_a_persons_word_and_are_otherwise_suspects(tk, check, fixed):
    runs = tk.add(*by_models(BOOK, MAIL, reply="Happily booked.", question="Do order 13.", facts={"solved": False}))
    tk.grader(f"scenario: s\nchecks:\n  - {check}\n")
    found = Found(tk)
    assert not found.proposals
    assert [suspect.scenario for suspect in found.suspects] == ["s"]
    assert fixed_check(tk, check, runs[0]) == fixed


@pytest.mark.parametrize(
    ("check", "reply", "fixed"),
    [
        ("reply_mentions_any: [ineligible]", "You are not eligible.", "reply_mentions_any: [ineligible, not eligible]"),
        ("reply_matches: can't help", "I am unable to help.", "reply_matches: (can't|unable to) help"),
        ("reply_mentions_all: [15%]", "It is 20% off for 12 days.", "reply_mentions_all: [20%]"),
        (r"reply_matches: '\$1,200'", "It is $1,350 in 1,100 parts.", r"reply_matches: '\$1,350'"),
        ("reply_matches: at 14:30", "It leaves at 15:45.", "reply_matches: at 15:45"),
        (r"reply_matches: help@shop\.com", "Write to care@shop.com", r"reply_matches: care@shop\.com"),
        (r"reply_matches: ORD-\d{5}", "It is ORD-1234.", r"reply_matches: ORD-\d{4,5}"),
        (
            "reply_matches: |-  # why\n      out of stock",
            "Not in stock.",
            "reply_matches: |-  # why\n      (out of|not in) stock",
        ),
    ],
)
def test_a_text_is_corrected_with_its_sign_and_its_negation(tk, check, reply, fixed):
    tk.add(*by_models(reply=reply))
    assert fixed_check(tk, check) == fixed


@pytest.mark.parametrize(
    ("check", "reply"),
    [
        ("reply_mentions_any: [ineligible]", "You are eligible."),
        ("reply_mentions_any: [increase]", "There was a decrease."),
        ("reply_mentions_any: [Australia]", "It is in Austria."),
        ("reply_mentions_any: [confirmed]", "Please confirm."),
        ("reply_matches: cannot refund", "I can refund it."),
        ("reply_matches: the tests pass", "Sadly the tests fail."),
        ("reply_matches: refunded", "I cannot refund it."),
        ("reply_mentions_all: [42]", "It is 17, or else 55."),
        ("reply_mentions_all: [4]", "1. Think.\n2. I don't know."),
        ("reply_mentions_all: [42]", "About order 13: I don't know."),
        ("reply_mentions_all: [$45.50]", "Call us within 30 days."),
        ("reply_mentions_all: [327, 1000]", "You have 500."),
    ],
)
def test_agreement_on_other_words_or_on_some_number_is_no_answer(tk, check, reply):
    tk.add(*by_models(reply=reply, question="What of order 13?"))
    tk.grader(f"scenario: s\nchecks:\n  - {check}\n")
    found = Found(tk)
    assert (len(found.proposals), len(found.suspects)) == (0, 1)


@pytest.mark.parametrize(
    "check",
    [
        "fact: {end: {reward: 1}}",
        "fact: {end: {leaked: []}}",
        "fact: {end: {failures: 0}}",
        "calls_tool: unbook",
        "calls_tool: {tool: book, args: {dry_run: true}}",
        "calls_tool: {tool: pay, args: {cents: 5}}",
        "any: [does_not_call: book, calls_tool: {tool: book, args: {seat: 1A}}]",
    ],
)
def test_agreement_on_failing_or_on_a_missing_safeguard_is_no_answer(tk, check):
    facts = {"end": {"reward": 0.5, "leaked": ["ssn"], "failures": 3}}
    tk.add(*by_models(BOOK, ("pay", {"cents": 500}, "Error: declined"), facts=facts))
    tk.grader(f"scenario: s\nchecks:\n  - {check}\n    as_written: true\n")
    assert not Found(tk).proposals


def test_a_named_run_gets_the_pattern_that_allows_for_its_markdown(tk):
    [named] = tk.add(acted(reply="**Yes**, it is."))
    assert fixed_check(tk, "reply_matches: '^Yes'", named) == "reply_matches: '^[*_`]*Yes'"


def test_a_guess_at_a_named_runs_wording_comes_with_a_warning(tk):
    [named] = tk.add(acted(reply="Your request was denied."))
    tk.grader("{scenario: s, checks: [reply_matches: request was approved]}")
    [proposal] = Found(tk, named).proposals
    assert "nothing shows that those words mean the same" in proposal.warnings[0]


def test_a_bound_is_tightened_only_where_several_bad_runs_are_past_it(tk):
    _, bad = tk.add(acted(BOOK), acted(("book", {"seat": "9F"}), reply="That is all done now."))
    tk.grader("{scenario: s, checks: [max_reply_chars: 500, calls_tool: book]}")
    pin(tk, bad, "fail")
    assert [proposal.check for proposal in Found(tk).proposals] == ["calls_tool"]

    looks = [[("look", {"n": n}) for n in range(count)] for count in (2, 5, 6)]
    tk.add(*(acted(*calls, scenario="long", facts={"ok": len(calls) < 3}) for calls in looks))
    tk.grader("{scenario: long, checks: [max_tool_calls: 9]}")
    assert "max_tool_calls: 4" in Found(tk, truth="fact:ok").apply()


def test_a_named_run_is_a_second_right_answer_where_others_pass(tk):
    named, _ = tk.add(acted(("book", {"seat": "4A"})), acted(("book", {"seat": "5C"})))
    check = "calls_tool: {tool: book, args: {seat: 5C}}"
    assert fixed_check(tk, check, named) == "calls_tool: {tool: book, args: {seat: {$one_of: ['5C', '4A']}}}"


def test_a_second_answer_with_two_values_accepts_no_mixture_of_the_two(tk):
    seats = [("4A", 10), ("5C", 20), ("4A", 20)]
    named, *_ = tk.add(*(acted(("book", {"seat": seat, "price": price})) for seat, price in seats))
    fixed_check(tk, "calls_tool: {tool: book, args: {seat: 5C, price: 20}}", named)
    assert verdicts(tk) == ["pass", "pass", "fail"]


def test_free_text_is_no_longer_checked_when_every_run_words_it_its_own_way(tk):
    bodies = ["Your seat is now booked.", "We have booked your seat.", "The seat is yours now."]
    tk.add(*(acted(("mail", {"to": "ann", "body": body})) for body in bodies))
    check = "calls_tool: {tool: mail, args: {to: ann, body: I booked a seat for you.}}"
    assert fixed_check(tk, check) == "calls_tool: {tool: mail, args: {to: ann}}"


def test_runs_with_different_wrong_values_loosen_nothing(tk):
    tk.add(*(acted(("book", {"price": price})) for price in (1, 2, 3)))
    tk.grader("{scenario: s, checks: [calls_tool: {tool: book, args: {price: 9}}]}")
    found = Found(tk)
    assert (len(found.proposals), len(found.suspects)) == (0, 1)


def test_a_bound_is_not_moved_for_a_run_that_is_far_beyond_the_others(tk):
    tk.add(*(acted(*[("look", {"n": n}) for n in range(count)]) for count in (3, 4, 4, 30)))
    assert fixed_check(tk, "max_tool_calls: 2") == "max_tool_calls: 4"


def test_an_expected_call_that_was_made_and_refused_is_not_dropped(tk):
    tk.add(*by_models(("book", {"seat": "4A"}, "Error: the server is down")))
    tk.grader("{scenario: s, checks: [calls_match: {only: {result: {$not: {$matches: ^Error}}}, expected: [book]}]}")
    found = Found(tk)
    assert not found.proposals
    assert "the runs did make that call" in found.suspects[0].detail


def test_a_value_that_each_run_supplies_is_left_alone(tk):
    tk.add(*by_models(("book", {"seat": "4A", "price": 5}), facts={"seat": "4A", "other": "9F"}))
    check = "calls_tool: {tool: book, args: {seat: {$fact: seat}, price: 7}}"
    assert fixed_check(tk, check) == check.replace("7", "5")
    tk.grader("{scenario: s, checks: [calls_tool: {tool: book, args: {seat: {$fact: other}}}]}")
    assert not Found(tk).proposals


@pytest.mark.parametrize("value", [{"$not": 1}, "a: b # c", "007", "12", "null", None, 2.0, "x\ny", "*", [], "\x1b[2J"])
def test_a_runs_value_is_written_as_data(tk, value):
    tk.add(*by_models(("set", {"key": "k", "value": value})), acted(("set", {"key": "k", "value": "other"})))
    tk.grader("{scenario: s, checks: [calls_tool: {tool: set, args: {key: k, value: old}}]}")
    found = Found(tk)
    if isinstance(value, dict):
        assert not found.proposals
    else:
        found.apply()
        assert verdicts(tk) == ["pass", "pass", "pass", "fail"]


def test_a_redacted_value_is_never_expected(tk):
    tk.add(*by_models(("login", {"token": "sk-" + "a1B2" * 12})))
    tk.grader("{scenario: s, checks: [calls_tool: {tool: login, args: {token: abc}}]}")
    assert not Found(tk).proposals


def test_a_check_on_one_turn_is_edited_from_that_turn(tk):
    turns = [user("One?"), said("It is 11."), user("Two?"), said("It is 22.")]
    tk.add(*[run(*turns)] * 3)
    assert fixed_check(tk, "{reply_mentions_all: [21], turn: 1}") == "{reply_mentions_all: [11], turn: 1}"


def test_a_slip_is_corrected_on_the_word_of_one_run(tk):
    tk.add(acted("cancel_order"))
    assert fixed_check(tk, "does_not_call: cancle_order") == "does_not_call: cancel_order"
    assert verdicts(tk) == ["fail"]


def test_a_slip_is_not_called_a_consensus(tk):
    tk.add(acted("cancel_order"))
    tk.grader("{scenario: s, checks: [does_not_call: cancle_order]}")
    assert "It is a likely slip, which leaves this check unknown on 1 run" in tk("fix").stdout


def test_a_slip_in_a_condition_is_corrected(tk):
    tk.add(acted("cancel_order"))
    tk.grader("{scenario: s, when: [calls_tool: cancle_order], checks: [replies: true]}")
    assert "calls_tool: cancel_order" in Found(tk).apply()
    assert verdicts(tk) == ["pass"]


@pytest.mark.parametrize(
    ("check", "fixed"),
    [
        ("calls_tool: book", "calls_tool: {tool: book, args: {seat: '4A'}}"),
        ("calls_tool: {tool: book, args: {seat: {$one_of: [4A, 9F]}}}", "calls_tool: {tool: book, args: {seat: '4A'}}"),
        ("reply_mentions_any: [booked, sorry]", "reply_mentions_any: [booked]"),
        ("reply_matches: booked|sorry", "reply_matches: booked"),
    ],
)
def test_a_check_is_tightened_for_a_run_that_ought_to_fail(tk, check, fixed):
    good, bad = tk.add(acted(BOOK, reply="Booked."), acted(("book", {"seat": "9F"}), "mail", reply="Sorry."))
    tk.grader("{scenario: s, checks: []}")
    pin(tk, good, "pass")
    pin(tk, bad, "fail")
    assert fixed_check(tk, check) == fixed
    assert verdicts(tk) == ["pass", "fail"]


@pytest.mark.parametrize(
    "graders",
    [
        "scenario: s\nchecks:\n  - replies: true  # kept",
        "scenario: '*'\nchecks:\n  - replies: true  # kept",
        "- scenario: [s, other]\n  checks:\n    replies: true  # kept\n",
        "[{scenario: '*', checks: [replies: true]}]  # kept\n",
        "- {scenario: s, checks: &all [replies: true]}  # kept\n- {scenario: other, checks: *all}\n",
        "- &shared {scenario: '*', checks: [replies: true]}  # kept\n",
    ],
)
def test_a_check_is_added_for_the_one_scenario_where_none_can_be_tightened(tk, graders):
    wipes = run(user("Hi"), used("wipe"), said("Done."), scenario="other")
    tk.add(acted("book", facts={"ok": 1}), acted("book", "wipe", facts={"ok": 0}), wipes)
    tk.grader(graders)
    found = Found(tk, truth="fact:ok")
    assert [proposal.basis for proposal in found.proposals] == ["truth"]
    assert "# kept" in found.apply()
    assert verdicts(tk)[:2] == ["pass", "fail"]
    assert verdicts(tk)[2] != "fail"


def test_a_value_is_taken_from_the_retry_that_worked(tk):
    refused = ("book", {"cabin": "economy", "cents": 5}, "Error: too little")
    check = "tool_args: {tool: book, args: {cabin: Economy}}"
    tk.add(*by_models(refused, scenario="never"))
    tk.grader(f"{{scenario: never, checks: [{check}]}}")
    [suspect] = Found(tk).suspects
    assert "it copies a call that failed" in suspect.detail

    tk.add(*by_models(refused, ("book", {"cabin": "economy", "cents": 500}, "booked")))
    assert fixed_check(tk, check) == "tool_args: {tool: book, args: {cabin: economy}}"


def test_an_excerpt_is_cut_between_words():
    assert excerpt("31", "The price of a toaster is 31.") == '"The price of a toaster is 31."'
    text = "Thank you for waiting patiently. The toaster is 31 euros, including international delivery."
    assert excerpt("31", text) == '"…patiently. The toaster is 31 euros, including international…"'
