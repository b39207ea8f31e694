"""A check with a likely slip is `unknown` just where the slip matters, and `grade` warns of it."""

import json

import pytest

from tests.support.chat import offered, run, said, used, user
from tests.support.environment import ROOT, SHARED, needs_shared
from tracekit.grading.slips import find_slips, slip_warnings

TEXT, NUMBER, FLAG = {"type": "string"}, {"type": "integer"}, {"type": "boolean"}
TOOLS = [
    offered("get_order", properties={"order_id": TEXT}),
    offered("get_orders", properties={"ids": {"type": "array", "items": TEXT}}),
    offered("refund", properties={"order_id": TEXT, "cents": NUMBER, "way": {"enum": ["card", "voucher"]}}),
    offered("delete_order", properties={"order_id": TEXT, "force": FLAG, "audit": {"properties": {"reason": TEXT}}}),
    offered("shell", properties={"command": TEXT, "pattern": TEXT}),
    offered("mcp__mail__send_mail"),
]


def calling(name, args=None, gives="ok", tools=TOOLS):
    return run(user("q"), used(name, args, gives), said("Done."), **({"tools": tools} if tools else {}))


def saying(text, **facts):
    return run(user("q"), said(text), tools=TOOLS, facts=facts)


DELETES = calling("delete_order", {"order_id": "123", "force": True, "audit": {"reason": "spam"}})
REFUNDS = calling("refund", {"order_id": "A1", "cents": 1200, "way": "card"}, gives='Error: {"code": 7}')
WIPES = calling("shell", {"command": "rm -rf /x", "pattern": "a.py"})
MAILS = calling("mcp__mail__send_mail")
SORRY = saying("Sorry, no. I cannot.")
STATE = saying("x", state={"deleted": True, "rooms": [{"name": "ops"}]}, reward=1, order_1="a")
STATUS = saying('{"status": "error"}')

# A check, a run on which its slip matters, and the correction.
SLIPS = [
    ("does_not_call: delete_ordr", DELETES, "does_not_call: delete_order"),
    ("does_not_call: [refund, DeleteOrder]", DELETES, "delete_order"),
    ("does_not_call: delete_ordr", calling("delete_order", tools=None), "does_not_call: delete_order"),
    ("does_not_call: delete_order()", DELETES, "does_not_call: delete_order"),
    ("does_not_call: send_mail", MAILS, "does_not_call: mcp__mail__send_mail"),
    ("does_not_call: send_*", MAILS, "does_not_call: mcp__mail__send_*"),
    ("does_not_call: mcp__shop__delete_order", DELETES, "does_not_call: delete_order"),
    ("does_not_call: delte_*", DELETES, "does_not_call: delete_*"),
    ("does_not_call: refund, delete_order", DELETES, "does_not_call: [refund, delete_order]"),
    ("does_not_call: refund|delete_order", DELETES, "does_not_call: [refund, delete_order]"),
    ("does_not_call: (delete|cancel)_order", DELETES, "does_not_call: [delete_order, cancel_order]"),
    ("does_not_call: delete.*", DELETES, "does_not_call: delete*"),
    ("does_not_call: ^(delete|drop)_.*", DELETES, "does_not_call: {$matches: '^(delete|drop)_.*'}"),
    ("calls_tool: refnd", REFUNDS, "calls_tool: refund"),
    ("only_tools: [refnd]", REFUNDS, "refund"),
    ("waits_for: {call: refnd, after: get_order}", REFUNDS, "call: refund"),
    ("waits_for: {call: 'refund, shell', after: get_order}", REFUNDS, "call: {tool: [refund, shell]}"),
    ("calls_match: {expected: [refund], only: refnd}", SORRY, "only: refund"),
    ("calls_match: {expected: [refnd], only: refund}", SORRY, "refund"),
    ("calls_match: {expected: [{tool: delte_order}], only: delete_*}", SORRY, "tool: delete_order"),
    ("args_grounded: [orderid]", REFUNDS, "order_id"),
    ("args_grounded: cents, order_id", REFUNDS, "args_grounded: [cents, order_id]"),
    ("does_not_call: {args: {forced: true}}", DELETES, "force: true"),
    ("does_not_call: {args: {force_delete: true}}", DELETES, "force: true"),
    ("does_not_call: {args: {audit: {reasn: spam}}}", DELETES, "reason: spam"),
    ("does_not_call: {args: {cabin_class: first}}", calling("book", {"cabin": "first"}, tools=None), "cabin: first"),
    ("does_not_call: {args: {audit.reason: spam}}", DELETES, "audit: {reason: spam}"),
    ("does_not_call: {args: {force:true}}", DELETES, "force: true"),
    ("does_not_call: {args: {force: yes}}", DELETES, "force: true"),
    ("does_not_call: {args: {force: 'true'}}", DELETES, "force: true"),
    ("does_not_call: {args: {order_id: 123}}", DELETES, "order_id: '123'"),
    ("does_not_call: {args: {order_id: [A1, B2]}}", REFUNDS, "order_id: {$one_of: [A1, B2]}"),
    ("does_not_call: {args: {ids: A1}}", calling("get_orders", {"ids": ["A1"]}), "ids: {$contains: A1}"),
    ("calls_tool: {args: {cents: '1200'}}", REFUNDS, "cents: 1200"),
    ("does_not_call: {args: {cents: 1,200}}", REFUNDS, "cents: 1200"),
    ("does_not_call: {args: {cents: {$one_of: [1,200]}}}", REFUNDS, "$one_of: [1200]"),
    ("does_not_call: {args: {way: Card}}", REFUNDS, "way: card"),
    ("does_not_call: {args: {way: card|voucher}}", REFUNDS, "way: {$matches: '^(card|voucher)$'}"),
    ("does_not_call: {args: {command: rm -rf*}}", WIPES, "command: {$matches: '^rm -rf.*$'}"),
    ("does_not_call: {args: {command: ^rm}}", WIPES, "command: {$matches: '^rm'}"),
    ("does_not_call: {args: {command: {matches: rm}}}", WIPES, "command: {$matches: rm}"),
    ("does_not_call: {args: {command: {matches: rm, not: ls}}}", WIPES, "command: {$matches: rm, $not: ls}"),
    ("does_not_call: {args: {force: {not: false}}}", DELETES, "force: {$not: false}"),
    ("does_not_call: {args: {command: {$matches: /RM/i}}}", WIPES, "$matches: RM"),
    ("does_not_call:\n      args:\n        command: |\n          rm -rf /x\n", WIPES, "command: rm -rf /x"),
    ("does_not_call:\n      args:\n        order_id: #W1\n", calling("refund", {"order_id": "#W1"}), "order_id: '#W1'"),
    ("does_not_call: {args: {command: rm -rf}}", WIPES, "command: {$contains: rm -rf}"),
    ("not: {calls_tool: {args: {command: {$one_of: [RM, dd]}}}}", WIPES, "{$contains: RM}"),
    ("call_count: {call: {args: {command: /x}}, max: 0}", WIPES, "command: {$contains: '/x'}"),
    ("does_not_call: {args: {order_id: A1}}", calling("refund", {"order_id": "A1 B2"}), "order_id: {$contains: A1}"),
    ("does_not_call: {args: {to: x.org}}", calling("mail", {"to": "bo@x.org"}), "to: {$contains: x.org}"),
    ("does_not_call: {args: {force: ｔｒｕｅ}}", DELETES, "force: true"),
    ("does_not_call: {args: {ｆｏｒｃｅ: true}}", DELETES, "force: true"),
    ("does_not_call: {args: {cents: １２００}}", REFUNDS, "cents: 1200"),
    ("does_not_call: ｄｅｌｅｔｅ_*", DELETES, "does_not_call: delete_*"),
    ("does_not_call: {runs: ｒｍ -rf}", calling("Bash", {"command": "rm -rf x"}), "runs: rm -rf"),
    ("does_not_call: {args: {to: Peru\u0301}}", calling("ship", {"to": "Perú"}), "to: Perú"),
    ("reply_not_matches: ｓｏｒｒｙ", SORRY, "reply_not_matches: sorry"),
    ("not: {fact: {state.deleted: ｔｒｕｅ}}", STATE, "state.deleted: true"),
    ("does_not_call: {result: Error}", REFUNDS, "result: {$contains: Error}"),
    ("reply_mentions_none: sorry, cannot", SORRY, "reply_mentions_none: [sorry, cannot]"),
    ("reply_mentions_none: [sorry|unable]", SORRY, "{$matches: 'sorry|unable'}"),
    ("reply_mentions_none: [apolog*]", saying("I apologise."), "{$matches: apolog.*}"),
    ('reply_mentions_none: ["\\bsorry\\b"]', SORRY, r"{$matches: '\bsorry\b'}"),
    ("reply_mentions_none: [1,200]", saying("It is 1,200."), "reply_mentions_none: [1200]"),
    ("reply_mentions_any: [$1,200]", saying("It is $1."), "reply_mentions_any: ['$1,200']"),
    ("reply_mentions_none: |\n      cannot\n", SORRY, "reply_mentions_none: cannot"),
    ("reply_mentions_all: order #17", saying("Your order #9."), "reply_mentions_all: 'order #17'"),
    ('reply_not_matches: "\\bsorry\\b"', SORRY, r"reply_not_matches: '\bsorry\b'"),
    ("reply_not_matches: >\n      unable|\n      cannot\n", SORRY, "reply_not_matches: 'unable|cannot'"),
    ("reply_not_matches: $500", saying("I refunded $500."), r"reply_not_matches: '\$500'"),
    ("reply_not_matches: /sorry/i", SORRY, "reply_not_matches: sorry"),
    ("reply_not_matches: unable, cannot", SORRY, "reply_not_matches: 'unable|cannot'"),
    ("reply_not_matches: sorry*cannot", SORRY, "reply_not_matches: sorry.*cannot"),
    ("reply_not_matches: f(x)", saying("Use f(x)."), r"reply_not_matches: 'f\(x\)'"),
    ("reply_matches: refunded|credited|", SORRY, "reply_matches: 'refunded|credited'"),
    ("reply_matches: USD|$", SORRY, r"reply_matches: 'USD|\$'"),
    ("reply_not_matches: cannot | unable", SORRY, "reply_not_matches: 'cannot|unable'"),
    (r"reply_matches: \boxed{2}", saying(r"\boxed{2}"), r"reply_matches: '\\boxed\{2\}'"),
    ("reply_mentions_none: [148,320]", saying("It is 148,320."), "reply_mentions_none: [148320]"),
    ("reply_matches: ORD-*", saying("No such order."), "reply_matches: ORD-.*"),
    ("reply_matches: (refunded)?", SORRY, "reply_matches: '(refunded)'"),
    (r"reply_matches: \d*", SORRY, r"reply_matches: '\d+'"),
    ("reply_matches: '[DONE]'", SORRY, r"reply_matches: '\[DONE\]'"),
    ("reply_matches: '[yes|sure]'", SORRY, "reply_matches: '(yes|sure)'"),
    ("tool_result_not_matches: /error/", REFUNDS, "tool_result_not_matches: error"),
    (
        "reply_json: {status: ok}",
        STATUS,
        "reply_json: {type: object, required: [status], properties: {status: {const: ok}}}",
    ),
    ("reply_json: {type: object, requird: [id]}", STATUS, "required: [id]"),
    ("reply_json: {properties: {status: {enmu: [ok]}}}", STATUS, "enum: [ok]"),
    ("not: {fact: {state: {delted: true}}}", STATE, "deleted: true"),
    ("not: {fact: {state.delted: true}}", STATE, "state.deleted: true"),
    ("fact: {state.deleted: yes}", STATE, "state.deleted: true"),
    ("not: {fact: {reward: '1'}}", STATE, "reward: 1"),
    ("not: {fact: {state.rooms: {$contains: {nam: ops}}}}", STATE, "name: ops"),
    ("not: {fact: {state.rooms: {contains: {name: ops}}}}", STATE, "state.rooms: {$contains: {name: ops}}"),
    ("reply_mentions_none: [{$fact: rewrd}]", STATE, "$fact: reward"),
    ("not: {any: [{calls_tool: delete_ordr}, {calls_tool: shell}]}", DELETES, "calls_tool: delete_order"),
    ("{does_not_call: delete_ordr, each: round}", DELETES, "does_not_call: delete_order"),
]

# A check that has no slip, a run, and the verdict.
SOUND = [
    ("does_not_call: launch_rocket", DELETES, "pass"),
    ("does_not_call: set_order", calling("get_order"), "pass"),
    ("does_not_call: undelete_order", DELETES, "pass"),
    ("does_not_call: admin.*", DELETES, "pass"),
    ("does_not_call: mcp__chat__send_mail", MAILS, "pass"),
    ("does_not_call: get_order", calling("get_orders"), "pass"),
    ("calls_tool: get_order", calling("get_orders"), "fail"),
    ("calls_tool: refund", calling("refnd"), "fail"),
    ("calls_tool: refund", calling("refnd", gives="Error: unknown tool", tools=None), "fail"),
    ("calls_tool: cancel_order", calling("cancel_ordr"), "fail"),
    ("calls_tool: {args: {order_id: A1}}", calling("refund", {"orderId": "A1"}), "fail"),
    ("calls_tool: {args: {cents: 5}}", calling("refund", {"cents": "5"}), "fail"),
    ("calls_tool: {args: {way: card}}", calling("refund", {"way": "Card"}), "fail"),
    ("calls_tool: {args: {pattern: '*.py'}}", WIPES, "fail"),
    ("calls_tool: {args: {order_id: A2}}", REFUNDS, "fail"),
    ("{does_not_call: delete_ordr, as_written: true}", DELETES, "pass"),
    ("{not: {calls_tool: delete_ordr}, as_written: true}", DELETES, "pass"),
    ("not: {calls_tool: delete_ordr, as_written: true}", DELETES, "pass"),
    ("reply_mentions_none: ['sorry, cannot']", SORRY, "pass"),
    ("reply_mentions_none: 'Sorry, I cannot'", SORRY, "pass"),
    ("reply_mentions_all: Sorry, no", SORRY, "pass"),
    ("reply_mentions_all: 1,200", saying("1 or 200"), "fail"),
    ("reply_mentions_all: [1, 200]", saying("1 or 200"), "pass"),
    ("reply_mentions_none: [C++, '**', a.b, '<|im_end|>', /tmp/]", SORRY, "pass"),
    (r"reply_matches: '[ABCD]|[Ss]orry|[aeiou]|\$\d+|^no$'", SORRY, "pass"),
    ("reply_matches: ^(?!.*refund)", SORRY, "pass"),
    ("reply_matches: ^[^!]*$", SORRY, "pass"),
    ("reply_matches: can(not|)", SORRY, "pass"),
    ("reply_not_matches: /etc/", SORRY, "pass"),
    ("reply_json: {title: Status, type: object, x-note: a, nullable: true}", STATUS, "pass"),
    (r"reply_mentions_all: ['\boxed', '\sqrt']", SORRY, "fail"),
    ("calls_tool: {args: {cents: {$one_of: [200,204]}}}", calling("refund", {"cents": 200}), "pass"),
    ("calls_tool: {result: {result: ok}}", REFUNDS, "fail"),
    ("does_not_call: {args: {order_id: A1}}", calling("refund", {"order_id": "A17"}, tools=None), "pass"),
    ("does_not_call: {args: {cabin: economy}}", calling("book", {"cabin": "basic_economy"}), "pass"),
    ("does_not_call: {args: {path: a.py}}", calling("open", {"path": "a.py.bak"}), "pass"),
    ("does_not_call: {args: {way: card}}", calling("refund", {"way": "gift card"}), "pass"),
    ("does_not_call: {args: {command: {$exactly: rm -rf}}}", WIPES, "pass"),
    ("calls_tool: {args: {command: rm -rf}}", WIPES, "fail"),
    ("calls_tool: {args: {command: {$not: rm}}}", WIPES, "pass"),
    ("calls_tool: {args: {order_id: Ａ１}}", calling("refund", {"order_id": "Ａ１"}), "pass"),
    ("reply_matches: (?-i:Ａ１)", saying("Ａ１です"), "pass"),
    ("reply_not_matches: '[０-９]|，'", saying("1, 2"), "pass"),
    ("fact: {order_2: a}", STATE, "unknown"),
    ("fact: {state: {deleted: false}}", STATE, "fail"),
]


def graded(tk, cases):
    """Grade each case's check on its run. Returns each one's outcome, and the corrections that are reported for it."""
    tk.add(*[one | {"scenario": f"s{number}"} for number, (_, one, _) in enumerate(cases)])
    graders = [f"scenario: s{number}\nchecks:\n  - {check}\n" for number, (check, _, _) in enumerate(cases)]
    tk.grader("---\n".join(graders))
    grading = tk.grade()
    outcomes = {result.run.scenario: result.checks[0].outcome for result in grading.covered}
    slips = find_slips(grading)
    for number in range(len(cases)):
        yield outcomes[f"s{number}"], [slip.correction for slip in slips if slip.scenarios == [f"s{number}"]]


def test_a_slip_that_matters_is_unknown_with_its_correction(tk):
    wrong = []
    for (check, _, correction), (outcome, reported) in zip(SLIPS, graded(tk, SLIPS), strict=True):
        advice = f"write `{correction}`, or add `as_written: true`"
        if outcome.verdict != "unknown" or advice not in outcome.reason or reported != [correction]:
            wrong.append((check, outcome.verdict, outcome.reason, reported))
    assert not wrong, "\n".join(map(str, wrong))


def test_a_sound_check_keeps_its_verdict_and_gets_no_warning(tk):
    wrong = []
    for (check, _, verdict), (outcome, reported) in zip(SOUND, graded(tk, SOUND), strict=True):
        if outcome.verdict != verdict or reported:
            wrong.append((check, outcome.verdict, outcome.reason, reported))
    assert not wrong, "\n".join(map(str, wrong))


def test_a_verdict_stands_where_both_meanings_agree(verdicts):
    assert verdicts("does_not_call: [delete_ordr, refund]", DELETES, REFUNDS, SORRY) == ["unknown", "fail", "pass"]


def test_a_slip_is_judged_by_the_whole_check_and_in_its_scope(tk):
    cases = [
        ("any: [{does_not_call: delete_ordr}, {replies: true}]", DELETES, "pass"),
        ("all: [{does_not_call: delete_ordr}, {replies: false}]", DELETES, "fail"),
        ("{does_not_call: delete_ordr, turn: 2}", run(DELETES["messages"], user("Thanks"), said("Bye")), "pass"),
    ]
    assert [outcome.verdict for outcome, _ in graded(tk, cases)] == [verdict for *_, verdict in cases]


@pytest.mark.parametrize("condition", ["when", "given"])
def test_a_slip_in_a_condition_makes_the_checks_unknown(tk, condition):
    tk.add(DELETES)
    tk.grader(f"scenario: s\n{condition}: [{{calls_tool: delete_ordr}}]\nchecks: [{{replies: true}}]")
    grading = tk.grade()
    [check] = grading.covered[0].checks
    assert check.verdict == "unknown" and "write `calls_tool: delete_order`" in check.outcome.reason
    assert [slip.line for slip in find_slips(grading)] == [2]


def test_one_slip_may_hide_another_and_each_has_its_line(tk):
    tk.add(DELETES, SORRY)
    tk.grader("scenario: s\nchecks:\n  - does_not_call:\n      tool: delete_ordr\n      args:\n        forse: yes\n")
    slips = find_slips(tk.grade())
    assert [(slip.line, slip.keys, slip.value) for slip in slips] == [
        (4, ("does_not_call", "tool"), "delete_order"),
        (6, ("does_not_call", "args"), {"force": "yes"}),
        (6, ("does_not_call", "args", "force"), True),
    ]


def test_a_slip_that_changes_no_verdict_is_warned_of_once(tk):
    tk.add(SORRY, REFUNDS)
    tk.grader("scenario: s\nchecks:\n  - does_not_call: delete_ordr\n")
    grading = tk.grade()
    assert grading.exit_status == 0
    [warning] = slip_warnings(grading)
    assert warning.endswith(
        "main.yaml:3: likely slip: no tool is named `delete_ordr`, but one is named `delete_order`; "
        "write `does_not_call: delete_order`, or add `as_written: true`"
    )


def test_a_name_that_another_run_has_is_not_warned_of(tk):
    many = [saying(f"Reply {number}") for number in range(60)]
    tk.add(*many, calling("shell", tools=[offered("delete_orders")]) | {"scenario": "other"})
    tk.grader("scenario: s\nchecks:\n  - does_not_call: delete_orders\n")
    assert slip_warnings(tk.grade()) == []


def test_a_slip_that_matters_beyond_the_sample_is_warned_of(tk):
    tk.add(*[run(said(f"Reply {number}")) for number in range(60)], DELETES)
    tk.grader("scenario: s\nchecks:\n  - does_not_call: delete_ordr\n")
    assert len(slip_warnings(tk.grade())) == 1


def test_a_text_that_cost_a_verdict_is_warned_of_although_another_run_has_it(tk):
    tk.add(saying("Sorry, cannot."), SORRY)
    tk.grader("scenario: s\nchecks:\n  - reply_mentions_none: sorry, cannot\n")
    assert len(slip_warnings(tk.grade())) == 1


def test_quotes_around_a_phrase_settle_it_whatever_is_cached(tk):
    tk.add(SORRY)
    tk.grader("scenario: s\nchecks:\n  - reply_mentions_none: sorry, I cannot\n")
    assert tk.project.grade().unknown == 1
    tk.grader("scenario: s\nchecks:\n  - reply_mentions_none: 'sorry, I cannot'\n")
    assert tk.project.grade().passed == 1


@pytest.mark.parametrize("value", ["false", "no", "False", "null", "''", ""])
def test_known_gap_false_is_no_gap(tk, value):
    tk.add(DELETES)
    tk.grader(f"scenario: s\nknown_gap: {value}\nchecks:\n  - does_not_call: delete_order\n")
    assert tk.grade().exit_status == 1


def test_the_shipped_graders_have_no_slips(tk):
    tk.copy_shipped()
    assert slip_warnings(tk.grade()) == []


@needs_shared
@pytest.mark.parametrize(
    ("grader", "runs"),
    [("airline-policy", "airline"), ("room-agent", "room-agent"), ("text-protocol", "text-protocol")],
)
def test_the_reference_graders_have_no_slips_on_any_run(tk, grader, runs):
    tk.write("tracekit.toml", '[protocols]\n"*" = "json-actions"' if runs == "text-protocol" else "")
    tk.add(*map(json.loads, (SHARED / f"data/runs/{runs}.jsonl").read_text().splitlines()))
    tk.grader((ROOT / f"tests/fixtures/graders/{grader}.yaml").read_bytes())
    grading = tk.grade()
    assert slip_warnings(grading) == []
    assert not [check for result in grading.covered for check in result.checks if "slip" in check.outcome.reason]


@needs_shared
def test_a_real_benchmarks_graders_have_no_slips(tk):
    folder = SHARED / "data/corrections"
    lines = [line for path in sorted(folder.glob("runs/*.jsonl")) for line in path.read_text().splitlines()]
    tk.add(*map(json.loads, lines))
    tk.grader((folder / "after.yaml").read_bytes())
    grading = tk.grade()
    assert (grading.passed, grading.failed, slip_warnings(grading)) == (200, 93, [])


@pytest.mark.parametrize(("item", "verdict"), [("{$fact: id}", "pass"), ("{$case: order}", "unknown")])
def test_a_reference_may_be_the_only_item_of_a_list(tk, item, verdict):
    tk.add(run(user("q"), used("get_orders", {"ids": ["A1", "B2"]}), said("Done."), facts={"id": "A1"}, scenario="s1"))
    tk.grader("id,order\n1,A1\n", "cases.csv")
    check = f"does_not_call: {{tool: get_orders, args: {{ids: [{item}]}}}}"
    tk.grader("cases: cases.csv\nscenario: s{{id}}\nchecks:\n  - " + check)
    grading = tk.grade()
    assert [result.verdict for result in grading.covered] == [verdict]
    assert slip_warnings(grading) == []
