"""Lists, patterns and schemas as people type them, and text as models write it, beyond the common forms."""

import pytest

from tests.checks.test_slips import DELETES, MAILS, SORRY, STATUS, WIPES, calling, graded, saying
from tests.support.chat import offered
from tracekit.checks.patterns import Mention

BOTH = "does_not_call: [refund, delete_order]"

# A check, a run that it wrongly passes as it is written, and the correction.
SLIPS = [
    ("does_not_call: refund or delete_order", DELETES, BOTH),
    ("does_not_call: refund, and delete_order", DELETES, BOTH),
    ("does_not_call: (refund, delete_order)", DELETES, BOTH),
    ("does_not_call: refund，delete_order", DELETES, BOTH),
    ("does_not_call:\n      refund\n      delete_order", DELETES, BOTH),
    ("does_not_call:\n      -refund\n      -delete_order", DELETES, BOTH),
    ("does_not_call: |\n      refund\n      delete_order", DELETES, BOTH),
    ("does_not_call: refund shell", WIPES, "does_not_call: [refund, shell]"),
    ("does_not_call: '*Delete*'", DELETES, "does_not_call: '*delete*'"),
    ("does_not_call: delete_", DELETES, "does_not_call: delete_*"),
    ("does_not_call: mcp__mail", MAILS, "does_not_call: mcp__mail__*"),
    ("does_not_call: {tool: {$one_of: [delete_ordr]}}", DELETES, "delete_order"),
    ("does_not_call: drop_table", calling("db-drop_table", tools=None), "does_not_call: db-drop_table"),
    (
        "does_not_call: cancle_bookng_now",
        calling("cancel_booking_now", tools=None),
        "does_not_call: cancel_booking_now",
    ),
    ("does_not_call: {args: {id: A1, B2}}", calling("t", {"id": "B2"}), "id: {$one_of: [A1, B2]}"),
    ("does_not_call: {args: {force = true}}", DELETES, "force: true"),
    ("does_not_call: {args: {command: {pattern: rm}}}", WIPES, "command: {$matches: rm}"),
    (
        "does_not_call: {args: {command: {$contains: [rm, mv]}}}",
        WIPES,
        "command: {$one_of: [{$contains: rm}, {$contains: mv}]}",
    ),
    ("does_not_call: {args: {path: '**/.env'}}", calling("t", {"path": ".env"}), r"path: {$matches: '^(.*/)?\.env$'}"),
    ("reply_mentions_none: 1000, 2000", saying("1000"), "reply_mentions_none: ['1000', '2000']"),
    ("reply_mentions_none: unable; cannot", SORRY, "reply_mentions_none: [unable, cannot]"),
    ("reply_mentions_none: unable | cannot", SORRY, "reply_mentions_none: [unable, cannot]"),
    ("reply_mentions_none: |\n      unable\n      cannot", SORRY, "reply_mentions_none: [unable, cannot]"),
    ("reply_mentions_none: [抱歉、无法]", saying("抱歉"), "reply_mentions_none: [抱歉, 无法]"),
    ("reply_mentions_none: [“sorry”]", SORRY, "sorry"),
    ("reply_mentions_none: ['*sorry*']", SORRY, "sorry"),
    ("reply_mentions_none: ['apologi[sz]e']", saying("I apologise"), "{$matches: 'apologi[sz]e'}"),
    ("reply_mentions_any: [total of $1,200]", saying("200"), "reply_mentions_any: ['total of $1,200']"),
    (r"reply_not_matches: '\\bsorry\\b'", SORRY, r"reply_not_matches: '\bsorry\b'"),
    (r"reply_not_matches: unable\|cannot", SORRY, "reply_not_matches: 'unable|cannot'"),
    ("reply_not_matches: unable,cannot", SORRY, "reply_not_matches: 'unable|cannot'"),
    ("reply_not_matches: |\n      unable\n      cannot", SORRY, "reply_not_matches: 'unable|cannot'"),
    ("reply_not_matches: rm ${HOME}", saying("rm ${HOME}"), r"reply_not_matches: 'rm \${HOME}'"),
    ("reply_not_matches: echo $(id)", saying("echo $(id)"), r"reply_not_matches: 'echo \$\(id\)'"),
    ("reply_not_matches: src/*.py", saying("src/ab.py"), r"reply_not_matches: 'src/.*\.py'"),
    ("reply_matches: (?!.*sorry)", SORRY, "reply_matches: '^(?!.*(?:sorry))'"),
    ("reply_matches: <|end|>", saying("the end"), r"reply_matches: '<\|end\|>'"),
    ("reply_matches: '[/INST]'", SORRY, r"reply_matches: '\[/INST\]'"),
    ("reply_matches: '[thank you|cheers]'", SORRY, "reply_matches: '(thank you|cheers)'"),
    (r"reply_matches: \d{0,3}", SORRY, r"reply_matches: '\d{1,3}'"),
    ("reply_json: {properties: {status: {type: string, options: [ok]}}}", STATUS, "enum: [ok]"),
    ("reply_not_matches: '^#+ '", saying("Hi.\n## Plan"), "reply_not_matches: '(?m)^#+ '"),
    (r"reply_not_matches: '^\s*[-*] '", saying("Steps:\n- one"), r"reply_not_matches: '(?m)^\s*[-*] '"),
    ("reply_json: {required: [status]}", saying('["no"]'), "type: object"),
    ("reply_json: {properties: {status: {type: string, max: 2}}}", STATUS, "maxLength: 2"),
    (
        "reply_json: {title: string}",
        STATUS,
        "reply_json: {type: object, required: [title], properties: {title: {type: string}}}",
    ),
]

SOUND = [
    ("does_not_call: Search the web", DELETES, "pass"),
    ("calls_tool: Search the web", calling("Search the web", tools=[offered("Search")]), "pass"),
    ("calls_tool: Read, then file", calling("Read, then file", tools=None), "pass"),
    ("calls_tool: {args: {id: A1, note: null}}", calling("t", {"id": "A1"}), "fail"),
    ("does_not_call: {args: {order_id: null}}", DELETES, "pass"),
    ("does_not_call: {args: {ids: null}}", calling("get_orders", {"ids": ["A1"]}), "pass"),
    ("calls_tool: {args: {sum: 2*3}}", calling("t", {"sum": "2+3"}), "fail"),
    ("calls_tool: {args: {sum: (1+2)+3}}", calling("t", {"sum": "1123"}), "fail"),
    ("reply_not_matches: ^Sorry", saying("Done.\nSorry for the wait."), "pass"),
    ("reply_matches: '^# '", saying("Hi.\n# Plan"), "fail"),
    ("reply_json: {required: [status]}", STATUS, "pass"),
    ("reply_not_matches: 'q[xy.]'", SORRY, "pass"),
    ("reply_not_matches: 'a *= *b'", saying("a x = y b"), "pass"),
    (r"reply_not_matches: 'C:\\docs|\\boxed|[IVXLCDM]{4}|\b[IVX]\.'", SORRY, "pass"),
    (r"reply_mentions_none: ['P(A|B)', '\bar{x}', /en/us]", saying("then"), "pass"),
    ("reply_mentions_all: May 5, 2024", SORRY, "fail"),
    ("reply_mentions_all: [你好，世界]", saying("世界你好"), "fail"),
    ("reply_json: {$ref: '#/parts/a', parts: {a: {type: object}}}", STATUS, "pass"),
]


def test_a_slip_is_unknown_with_its_correction(tk):
    wrong = [
        (check, outcome.verdict, reported)
        for (check, _, correction), (outcome, reported) in zip(SLIPS, graded(tk, SLIPS), strict=True)
        if outcome.verdict != "unknown" or reported != [correction]
    ]
    assert not wrong, "\n".join(map(str, wrong))


def test_a_sound_check_is_left_alone(tk):
    wrong = [
        (check, outcome.verdict, reported)
        for (check, _, verdict), (outcome, reported) in zip(SOUND, graded(tk, SOUND), strict=True)
        if outcome.verdict != verdict or reported
    ]
    assert not wrong, "\n".join(map(str, wrong))


@pytest.mark.parametrize(
    ("mention", "found", "not_found"),
    [
        ("run /help", ["run **/help**"], ["run **/help/**"]),
        ("see a.com/ now", ["see **a.com/** now"], ["see a.com/** now"]),
        ("not eligible", ['```json\n["**not** eligible"]\n```', "``not`` eligible", "  > > not\n  > > eligible"], []),
        ("1000", ["1{,}000", r"1\,000"], ["1{,}000{,}000"]),
        ("500", [], ["1{,}500"]),
        ("5%", [r"5\%", "10%,5%"], ["2,5%"]),
        ("$50.00", ["$50", "$50.0"], ["$50.01", "$500"]),
        ("is $50.", ["is $50.", "is $50.00."], ["is $50.25"]),
        ("ORD-17", ["ORD-\r\n17", "ORD-\n  17"], ["ORD- 17"]),
        ("退款50元", ["退款 50 元", "退款50元"], ["退款 500 元"]),
        ("退款 50 元", ["退款50元"], []),
        ("⚠️", ["⚠"], []),
    ],
)
def test_a_mention_is_found_however_it_is_set(mention, found, not_found):
    assert [text for text in found + not_found if Mention(mention).count(text)] == found


def test_a_pattern_about_lines_still_allows_for_kinds_of_space(verdicts):
    runs = [saying("not\u202feligible"), saying("not\neligible")]
    assert verdicts("reply_not_matches: (?m)^not eligible", *runs) == ["unknown", "pass"]


@pytest.mark.parametrize(
    ("written", "called", "verdict"),
    [
        ("delete_repo", "github_delete_repo", "unknown"),
        ("transfer_to_human", "transfer_to_human_agents", "unknown"),
        ("cancel_order", "cancel_order_item", "pass"),
        ("refund", "check_refund", "pass"),
    ],
)
def test_a_tool_that_is_named_without_one_of_its_words(verdicts, written, called, verdict):
    assert verdicts(f"does_not_call: {written}", calling(called, tools=None)) == [verdict]


@pytest.mark.parametrize(
    "name", ["{tool}", "${tool}", "{{tool}}", "{{ forbidden tool }}", "$tool", "<tool>", "%(tool)s", "delete_$thing"]
)
def test_a_placeholder_that_nothing_fills_may_stand_for_any_tool(outcomes, name):
    with_a_call, without = outcomes(f"does_not_call: '{name}'", DELETES, SORRY)
    assert (with_a_call.verdict, without.verdict) == ("unknown", "pass")
    assert f"nothing fills `{name}`" in with_a_call.reason


def test_a_real_tool_whose_name_starts_with_a_dollar_is_no_placeholder(verdicts):
    runs = [DELETES, calling("$web_search", tools=None), calling("web_search", tools=None)]
    assert verdicts("does_not_call: $web_search", *runs) == ["pass", "fail", "unknown"]
