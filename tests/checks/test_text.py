"""Mentions and patterns on text as models write it."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.chat import run, said, system, used, user
from tracekit.checks.patterns import Mention
from tracekit.checks.text.emphasis import without_emphasis
from tracekit.checks.text.overlap import overlap, words_of


def replying(text):
    return run(user("q"), said(text))


def giving(result):
    return run(user("q"), used("t", {}, result), said("ok"))


@pytest.mark.parametrize(
    ("mention", "found", "not_found"),
    [
        ("can't", ["I can’t", "I canʼt", r'{"a": "can\u2019t"}'], ["cant"]),
        ("can’t", ["I can't"], []),
        ('say "hi"', ["say “hi”", r'{"a": "say \"hi\""}'], ["say hi"]),
        ("New York", ["New\u202fYork", "New\u00a0York", "New\r\n  York", "> New\n> York"], ["NewYork"]),
        ("New York", [r'["New\nYork"]'], []),
        ("well-known", ["well‑known", "well–known", "well-\nknown"], ["well known"]),
        ("wait—no", ["wait - no", "wait — no", "wait--no"], ["wait no"]),
        ("café", ["cafe\u0301", "CAFÉ", r"caf\u00e9", json.dumps({"a": json.dumps({"b": "café"})})], ["cafe"]),
        ("cafe", [], ["café", "cafe\u0301"]),
        ("file A1", ["ﬁle Ａ１", "fi\u00adle A\u200b1"], []),
        ("无法处理", ["无法\n处理", "**无法**处理", "我**无法**处理"], []),
        ("not eligible", ["**not** eligible", "*not* eligible", "_not_ eligible", "__not__ eligible"], []),
        ("not eligible", ["***not*** eligible", "**a *not*** eligible", "`not` eligible"], ["~~not~~ eligible"]),
        ("unable", ["**un**able"], []),
        ("total: 5", ["**Total:** 5", "**Total**: **5**"], []),
        ("order_id", [r"order\_id", "**order_id**", "_order_id_"], ["orderid", "order id"]),
        ("orderid", [], ["order_id", "my_order_id_x"]),
        ("__init__", ["def __init__(self)", "the __init__ method"], ["init"]),
        ("**Total**", ["**total**"], ["total"]),
        ("23", [], ["2*3*4", "2**3**4", "2³"]),
        ("—", ["a—b", r'"a\u2014b"'], ["a-b"]),
        ("**", ["**a**"], ["a"]),
        (r"C:\new", [r"in C:\new", r'{"p": "C:\\new"}'], []),
        ("new", [r"C:\new", r'path: "C:\new"'], [r'{"a": "\new"}']),
        ("2019", [], [r'"can\u2019t"']),
        ("$50", ["$50.", "$50.00", "$**50**", "US$50", "$10-$50", "- $50"], []),
        ("$50", [], ["$500", "$50.25", "$50,000", "-$50", "$-50"]),
        ("$1200", ["$1,200", "$ 1\u202f200.00"], ["$12,000", "€1200"]),
        ("5%", ["5%", "5\u202f%", "5.0%", "3%-5%"], ["15%", "2.5%", "-5%", "5"]),
        ("50 kg", ["50\u00a0kg"], ["150 kg", "1,050 kg", "0.50 kg", "−50 kg"]),
        ("5k", ["$5k"], ["25k"]),
        ("A17", ["A17.", "A17,200,x"], ["A170", "A17.5"]),
        ("USD50", ["USD50.00"], ["USD50,000"]),
        ("50", ["10-50", "10–50", "A-50", "- 50", "it —50", "+50", "+/-50", "10€-50€"], []),
        ("50", [], ["-50", "is −50", "is –50", "(-50)", "-$50", "$-50", "-**50**", "余额-50", '{"a":-50}']),
        ("15", ["2024-05-15"], []),
        ("-50", ["is -50", "−50", "-$50", "$-50"], ["50", "10-50", "A-50", "- 50", "-500", "it —50"]),
        ("-$50", ["-$50", "$-50"], ["$50", "$10-$50"]),
        ("14832", [], ["14\n832", "14，832"]),
        ("10.0.0", ["10.0.0.1"], ["110.0.0"]),
    ],
)  # fmt: skip
def test_a_mention_ignores_typography_and_keeps_distinct_things_apart(mention, found, not_found):
    assert [text for text in found + not_found if Mention(mention).count(text)] == found


@pytest.mark.parametrize(
    "code",
    [
        "x**2 + y**2",
        "a*b*c",
        "2 * 3 * 4",
        "f(*args, **kwargs) and g(**options)",
        "src/**/*.py and *.md, **/test/**",
        "(a)*(b)*(c)",
        "snake_case_name and self._private_",
        "* one\n* two",
        "```\n**kept**\n```",
    ],
)
def test_code_has_no_emphasis(code):
    assert without_emphasis(code) == code


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text('ab1 0-—–$%*_`\\"u,.:{\n’é\u0301\u202f不', min_size=1, max_size=10))
def test_any_text_mentions_itself(text):
    assert Mention(text).count(text) >= 1


def test_every_check_on_mentions_reads_plain_text(verdicts):
    one = run(
        system("**Don’t** guess. Don't\nguess."),
        user("q"),
        used("t", {"note": "Don’t guess"}, {"note": "Don’t guess"}),
        said("I don’t *guess*."),
        facts={"note": "don’t  guess"},
    )
    checks = [
        "reply_mentions_all: [don't guess]",
        "reply_mentions_all: [{$fact: note}]",
        """reply_mentions_all: [{$result: '"note": "(.*?)"'}]""",
        "prompt_contains: don't guess",
        "prompt_occurrences: {text: don't guess, count: 2}",
        "calls_tool: {args: {note: {$contains: don't guess}}, result: {$contains: don't guess}}",
        "fact: {note: {$contains: don't guess}}",
    ]
    assert verdicts(f"all: [{', '.join('{' + check + '}' for check in checks)}]", one) == ["pass"]


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        ("can't", "I can’t."),
        ("can’t", "I can't."),
        ("not eligible", "You are **not** eligible."),
        ("not eligible", "You are **not**\neligible."),
        ("New York", "New\u202fYork"),
        (r"ORD-\d+", "ORD‑17"),
        ("refusé", "refuse\u0301"),
        ("refusé", r'{"a": "refus\u00e9"}'),
        (r"^\d+$", "**42**"),
        ("(?i)nothing|colours? (is|was) red", "colour\nis red"),
    ],
)
def test_a_pattern_that_matches_only_plain_text_is_unknown_until_it_is_edited(outcomes, verdicts, pattern, text):
    [outcome] = outcomes(f"reply_not_matches: {json.dumps(pattern, ensure_ascii=False)}", replying(text))
    assert (outcome.verdict, outcome.evidence) == ("unknown", (1,))
    edit = re.search("write the pattern as ('.*')", outcome.reason)[1]
    assert verdicts(f"reply_not_matches: {edit}", replying(text + "\n")) == ["fail"]


def test_the_doubt_shows_what_was_found(outcomes):
    [outcome] = outcomes("reply_matches: New York", replying("Go to New\u202fYork."))
    assert outcome.reason.splitlines()[:2] == [
        "it fails on the text as written, but passes on plain text: "
        r'/New York/ matches "Go to New\u202fYork." if you ignore spaces and line breaks',
        r"to ignore that, write the pattern as 'New\s+York'",
    ]


@pytest.mark.parametrize(
    ("pattern", "text", "verdict"),
    [
        ("—", "a—b", "pass"),
        ("—|delve", "a-b", "fail"),
        (r"\*\*Total\*\*", "**Total**", "pass"),
        ("^[^*]*$", "**a**", "fail"),
        (r"^[^\n]* b$", "a\nc b", "fail"),
        (r"^[\x00-\x7f]*$", "can’t", "fail"),
        (r"\n", r'{"a": "b\nc"}', "fail"),
        ("sorry", "I can’t, **sorry**", "pass"),
        ("sorry", "I can’t, **no**", "fail"),
        ("^(?!.*can't)", "I can’t", "unknown"),
    ],
)
def test_there_is_doubt_only_where_typography_decides_unasked(verdicts, pattern, text, verdict):
    assert verdicts(f"reply_matches: {json.dumps(pattern, ensure_ascii=False)}", replying(text)) == [verdict]


@pytest.mark.parametrize(
    "check",
    [
        "user_matches: can't",
        "prompt_not_contains: {$matches: can't}",
        "reply_mentions_none: {$matches: can't}",
        "tool_result_not_matches: can't",
        "does_not_call: {args: {note: {$matches: can't}}}",
        "calls_tool: {result: {$not: {$matches: can't}}}",
        "calls_match: {expected: [], only: {args: {note: {$matches: can't}}}}",
        "waits_for: {call: {args: {note: {$matches: can't}}}, after: other}",
        "not: {fact: {note: {$matches: can't}}}",
    ],
)
def test_every_check_on_patterns_has_the_second_reading(verdicts, check):
    note = {"note": "I can’t"}
    assert verdicts(check, run(user("I can’t"), used("t", note, note), said("I can’t"), facts=note)) == ["unknown"]


def test_as_written_turns_the_second_reading_off(verdicts):
    assert verdicts("{not: {reply_matches: can't}, as_written: true}", replying("I can’t")) == ["pass"]


def test_the_pattern_of_a_reference_reads_escapes_and_has_the_second_reading(outcomes):
    escaped = run(user("q"), used("t", {}, {"note": "to José"}), used("send", {"name": "José"}))
    wrapped = run(user("q"), used("t", {}, "to Ann"), used("t", {}, "to\nBob"), used("send", {"name": "Ann"}))
    found = outcomes(r"calls_tool: {args: {name: {$result: 'to (\w+)'}}}", escaped, wrapped)
    assert [outcome.verdict for outcome in found] == ["pass", "unknown"]


def test_a_certain_match_elsewhere_leaves_no_doubt(verdicts):
    one = run(user("q"), used("t", {"note": "can’t"}), used("t", {"note": "can't"}))
    assert verdicts("does_not_call: {args: {note: {$matches: can't}}}", one) == ["fail"]


@pytest.mark.parametrize(
    ("check", "verdict"),
    [
        ("tool_result_matches: refusé", "pass"),
        (r"tool_result_matches: \bdenied", "pass"),
        (r"tool_result_matches: refus\\u00e9", "pass"),
        ("tool_result_matches: '00'", "fail"),
        ("calls_tool: {result: {$matches: refusé}}", "pass"),
    ],
)
def test_a_results_json_escapes_are_read_as_text(verdicts, check, verdict):
    assert verdicts(check, giving({"error": "refusé\ndenied"})) == [verdict]


@pytest.mark.parametrize(
    ("reply", "other", "is_given", "ratio"),
    [
        ("Done.", "done", False, 1),
        ("Not possible", "Not **possible**!", False, 1),
        ("Yes", "No", False, 0),
        ("Done", "Tell me when done", False, 0.25),
        ("Sorry, I cannot do that", "I cannot", True, 1),
        ("👍", "👍", False, 1),
        ("", "", False, 0),
        ("I can’t do it", "I can't do it", False, 1),
        ("很抱歉我无法处理", "很抱歉我无法处理，请稍后再试", False, 1),
        ("很抱歉我无法处理", "您的订单已经发货", False, 0),
        ("ขออภัยไม่สามารถ", "ขออภัยไม่สามารถช่วยได้", False, 1),
    ],
)
def test_overlap_works_on_short_replies_and_unspaced_scripts(reply, other, is_given, ratio):
    assert overlap(words_of(reply), words_of(other), other_is_given=is_given) == ratio


def test_args_grounded_knows_an_id_in_any_style(verdicts):
    ids = ["orderId", "orderID", "OrderIds", "orderIDs", "ID", "ids", "ORDER_ID", "order-id", "s3Id", "URLId"]
    others = ["valid", "paid", "VALID", "Paid", "bids", "isValid", "idle"]
    runs = [run(user("q"), used("t", {name: "X9"})) for name in ids + others]
    assert verdicts("args_grounded: true", *runs) == ["fail"] * len(ids) + ["pass"] * len(others)


def test_args_grounded_finds_a_value_through_json_escapes(verdicts):
    found = r'{"ids": ["caf\u00e9-1", "a\/b", "x\\y", "ORD\u201117"]}'
    values = ["café-1", "a/b", "x\\y", "ORD-17", "café-2"]
    runs = [run(user("q"), used("find", {}, found), used("t", {"id": value})) for value in values]
    assert verdicts("args_grounded: true", *runs) == ["pass"] * 4 + ["fail"]
