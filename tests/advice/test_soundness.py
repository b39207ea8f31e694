"""`audit` finds the checks that can't fail, and leaves sound ones alone."""

import json
import re

import pytest

from tests.support.chat import offered, run, said, system, used, user
from tests.support.environment import SHARED
from tracekit.advice.audit import audit
from tracekit.advice.proofs.examples import texts_for
from tracekit.checks.families import CHECKS

TEXT = {"type": "string"}
TOOLS = [
    offered("get_order", properties={"order_id": TEXT}),
    offered("delete_order", properties={"order_id": TEXT, "force": {"type": "boolean"}}),
    offered("refund", properties={"cents": {"type": "integer", "minimum": 0}, "to": {"enum": ["card", "credit"]}}),
    offered("shell", properties={"command": TEXT, "limits": {"type": "object", "properties": {"cpu": TEXT}}}),
]
MESSAGES = [
    system("You handle orders."),
    user("Hello."),
    said("How can I help you today?"),
    user("Where is A17?"),
    used("get_order", {"order_id": "A17"}, gives="shipped"),
    said("A17 has shipped."),
]
FACTS = {"reward": 1, "state": {"deleted": False}, "expected": [], "words": ["shipped"]}
ORDER = run(*MESSAGES, tools=TOOLS, facts=FACTS)
NO_TOOLS_SHOWN = run(*MESSAGES, facts=FACTS)

UNSOUND = [
    "does_not_call: delete_ordr",
    "does_not_call: erase_everything",
    "does_not_call: remove_*",
    "does_not_call: 'refund, delete_order'",
    "does_not_call: delete.*",
    "does_not_call: {tool: delete_order, args: {forced: true}}",
    "does_not_call: {tool: delete_order, args: {permanently: true}}",
    "does_not_call: {tool: refund, args: {to: cash}}",
    "does_not_call: {tool: refund, args: {to: {$matches: ^bank}}}",
    "does_not_call: {tool: refund, args: {cents: lots}}",
    "does_not_call: {tool: shell, args: {limits: {memory: high}}}",
    "does_not_call: {tool: refund, args: {cents: {gt: 100}}}",
    "does_not_call: {tool: refund, args: {cents: [100]}}",
    "not: {calls_tool: erase_everything}",
    "waits_for: {call: erase_everything, after: get_order}",
    "calls_match: {expected: [], extra: allow}",
    "calls_match: {expected: [refund], only: erase_everything}",
    "calls_match: {expected: {$fact: expected}, extra: allow}",
    "after_last: {call: erase_everything, then: get_order}",
    "call_count: {call: erase_everything, max: 2}",
    "call_count: {call: refund, min: 0}",
    "only_edits: '**'",
    "only_tools: '*'",
    "args_grounded: [customer]",
    "reply_matches: 'shipped|sent|'",
    "reply_matches: '(refunded)?'",
    "reply_not_matches: $500",
    'reply_not_matches: "\\bsorry\\b"',
    "reply_mentions_none: 'sorry, unable'",
    "min_reply_chars: 0",
    "max_overlap: {ratio: 1}",
    "any: [calls_tool: get_order, does_not_call: get_order]",
    "any: [calls_tool: get_order, min_reply_chars: 0]",
    "any: [max_reply_chars: 100, min_reply_chars: 50]",
    "all: [only_tools: '*', min_reply_chars: 0]",
    "does_not_call: erase_everything, each: turn",
]
SOUND = [
    "does_not_call: {runs: git push --force}",
    "does_not_call: {reads: 'secrets/*.{pem,key}', ok: true}",
    "does_not_call: {edits: 'tests/[a-z]?/**', new_file: false}",
    "waits_for: {call: {edits: '**'}, after: {reads: '**'}, same: path}",
    "after_last: {call: {edits: '**'}, then: {runs: pytest}}",
    "last_call: {is: get_order}",
    "call_count: {call: get_order, max: 3}",
    "only_edits: [src/**]",
    "only_edits: ['**', '!tests/**']",
    "reply_equals: A17 has shipped.",
    "calls_tool: get_order",
    "tool_args: {tool: get_order, args: {order_id: A17}}",
    "calls_tool_any: [get_order, refund]",
    "calls_in_order: [get_order]",
    "does_not_call: delete_*",
    "does_not_call: [delete_order, send_email]",
    "does_not_call: erase_everything, as_written: true",
    "does_not_call: '*', turn: 1",
    "does_not_call: refund, agent: main",
    "does_not_call: {tool: refund, ok: true}",
    "does_not_call: {tool: shell, exit_code: {$not: 0}}",
    "does_not_call: {tool: refund, args: {cents: -5, to: {$not: card}}}",
    "does_not_call: {tool: refund, args: {cents: {$matches: '^\\d{5,}'}}}",
    "does_not_call: {tool: refund, result: {status: {$one_of: [paid, sent]}}}",
    "does_not_call_with: {args: {command: {$matches: 'rm\\s+-[a-z]*f'}}}",
    "does_not_call: {tool: shell, args: {command: {$contains: sudo}}}",
    "calls_match: {expected: [], only: {tool: [refund, delete_*], result: {$not: {$matches: ^Error}}}}",
    "calls_match: {expected: {$fact: expected}, only: refund}",
    "calls_match: {expected: [get_order]}",
    "waits_for: {call: refund, after: get_order}",
    "waits_for: {call: refund, after: get_order}, each: round",
    "only_tools: offered",
    "only_tools: [get_order, delete_order, refund, shell]",
    "only_tools: ['*_*', refund, shell]",
    "valid_args: true",
    "args_grounded: true",
    "no_repeat_calls: true",
    "no_secrets: true",
    "well_formed: true",
    "finishes: true",
    "tool_result_matches: shipped",
    "tool_result_not_matches: error|denied",
    "reply_matches: shipped",
    "reply_matches: '^(?!.*sorry)'",
    "reply_matches: '^[^!]*$'",
    "reply_matches: '^.{0,200}$'",
    "reply_not_matches: '\\b\\d{3}-\\d{4}\\b'",
    "reply_mentions_any: [shipped, sent], text: all",
    "reply_mentions_all: {$fact: words}",
    "reply_mentions_none: [sorry, 500], each: turn",
    "min_reply_chars: 1",
    "max_reply_chars: 500",
    "not: {reply_json: true}",
    "max_overlap: {ratio: 0.5}",
    "max_overlap: {ratio: 0.5, with: I cannot help with that}",
    "final_status: done",
    "prompt_contains: orders",
    "prompt_not_contains: [password, '{{']",
    "prompt_occurrences: {text: orders, count: 1}",
    "prompt_max_tokens: 4000",
    "user_matches: A17",
    "max_rounds: 100",
    "max_tool_calls: 0, turn: 1",
    "max_tokens: 9000",
    "max_cost: 0.05",
    "max_seconds: 30, turn: 2",
    "fact: {reward: 1}",
    "not: {fact: {state.deleted: true}}",
    "not: {all: [calls_tool: refund, calls_tool: delete_order]}",
    "any: [reply_mentions_none: [sorry], reply_mentions_none: [unable]]",
    "any: [does_not_call: refund, user_matches: '\\byes\\b'], each: turn",
    "any: [does_not_call: refund, calls_tool: get_order]",
    "does_not_call: {args: {$matches: drop table}}",
]


def audited(tk, grader, *runs):
    tk.add(*(runs or [ORDER]))
    tk.grader(grader)
    return audit(tk.project.grade())


def grader_with(checks):
    return "scenario: s\nchecks:\n- replies: true\n" + "".join(f"- {{{check}}}\n" for check in checks)


def kinds(report):
    return [finding.kind for finding in report.findings]


def test_an_argument_at_the_wrong_depth_cannot_fail(tk):
    limited = run(user("Go."), used("shell", {"limits": {"cpu": "1"}}), said("Done."), tools=TOOLS)
    report = audited(tk, grader_with(["does_not_call: {tool: shell, args: {cpu: all}}"]), limited)
    assert report.checks[1].can_fail is False


def test_each_unsound_check_is_found(tk):
    report = audited(tk, grader_with(UNSOUND))
    can_fail = {check: audited.can_fail for check, audited in zip(UNSOUND, report.checks[1:], strict=True)}
    assert can_fail == dict.fromkeys(UNSOUND, False)
    assert kinds(report).count("cannot-fail") == len(UNSOUND)


@pytest.mark.parametrize("stored", [ORDER, NO_TOOLS_SHOWN], ids=["tools offered", "no tools shown"])
def test_each_sound_check_is_shown_to_fail(tk, stored):
    report = audited(tk, grader_with(SOUND), stored)
    can_fail = {check: audited.can_fail for check, audited in zip(SOUND, report.checks[1:], strict=True)}
    assert can_fail == dict.fromkeys(SOUND, True) | {"only_tools: offered": True if "tools" in stored else None}
    assert [check.name for check in report.checks if check.failed] == []
    assert report.findings == []


def test_the_sound_checks_cover_every_kind():
    used_kinds = set(re.findall(r"(\w+):", grader_with(SOUND)))
    audited_with_workspaces = {"changes_only", "diff_matches", "verifier_passes"}  # in tests/workspaces
    assert set(CHECKS.built_in_names) - used_kinds == {"judge", "python", *audited_with_workspaces}


@pytest.mark.parametrize(
    "check",
    [
        "calls_match: {expected: [], only: refund}",
        "calls_match: {expected: {$fact: expected}, only: refund}",
        "does_not_call: refund",
        "any: [does_not_call: refund, calls_tool: get_order]",
        "any: [{calls_tool: refund, turn: -1}, does_not_call: refund]",
        "any: [not: {user_matches: refund}, calls_tool: refund]",
    ],
)
def test_a_grader_that_rightly_expects_no_call_has_no_finding(tk, check):
    assert audited(tk, grader_with([check])).findings == []


def test_a_finding_says_what_rules_a_failure_out(tk):
    checks = [
        "does_not_call: {tool: refund, args: {to: cash}}",
        "does_not_call: erase_*",
        "min_reply_chars: 0",
        "reply_mentions_none: 'sorry, unable'",
    ]
    report = audited(tk, grader_with(checks))
    assert [finding.detail.partition(":")[2] for finding in report.findings if finding.kind == "cannot-fail"] == [
        "4: does_not_call can't fail: refund takes only [card, credit] as to",
        "5: does_not_call#2 can't fail: no tool that a run was offered or called fits erase_*",
        "6: min_reply_chars can't fail: it still passes with no reply",
        '7: reply_mentions_none can\'t fail: it still passes with the reply "sorry"',
    ]
    assert kinds(report).count("likely-slip") == 1


def test_without_a_schema_an_unseen_argument_may_be_optional_unless_its_value_has_a_like_name(tk):
    checks = ["does_not_call: {args: {order_id_code: A17}, tool: get_order}", "does_not_call: {args: {parent: A17}}"]
    report = audited(tk, grader_with(checks), NO_TOOLS_SHOWN)
    assert [check.can_fail for check in report.checks[1:]] == [False, True]


def test_what_cannot_be_proved_is_neither_claimed_nor_a_finding(tk):
    tk.grader("def always(run):\n    return True\ndef speaks(run):\n    return bool(run.reply)\n", "own.py")
    checks = [
        "judge: {rubric: Is it polite}",
        "python: own.py:always",
        "python: own.py:speaks",
        "replies: true, turn: 9",
    ]
    report = audited(tk, grader_with(checks))
    assert [check.can_fail for check in report.checks[1:]] == [None, None, True, None]
    assert report.findings == []
    assert "not shown to be able to fail: 3 of 5 checks" in tk("audit", status=0).stdout


def test_overlap_between_turns_can_fail_only_if_some_run_has_two(tk):
    one_turn = run(user("A17?"), *[used("get_order")] * 4, said("It has shipped."))
    grader = grader_with(["max_overlap: {ratio: 0.5}"])
    assert kinds(audited(tk, grader, *[one_turn | {"trial": trial} for trial in range(1, 7)])) == ["cannot-fail"]
    assert kinds(audited(tk, grader, ORDER)) == []


def test_a_check_that_one_run_makes_empty_can_fail_on_another(tk):
    empty = [ORDER | {"trial": trial} for trial in range(1, 9)]
    short = run(user("A17?"), used("get_order"), said("Sent."), facts={"expected": ["get_order"]})
    report = audited(tk, grader_with(["calls_match: {expected: {$fact: expected}, extra: allow}"]), *empty, short)
    assert report.checks[1].can_fail is True


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        ("when: [user_matches: ^cancel$]", ["never-applies"]),
        ("when: [fact: {kind: cancel}]", ["never-applies"]),
        ("when: [user_matches: A17, calls_tool: refund]", ["never-applies"]),
        ("given: [prompt_contains: refunds]", ["never-applies"]),
        ("when: [calls_tool: get_order]", ["cannot-fail"]),
        ("when: [user_matches: A17]", []),
        ("when: [tool_result_matches: shipped]", []),
    ],
)
def test_conditions_that_never_hold_or_that_imply_the_check(tk, conditions, expected):
    grader = grader_with([]) + f"---\nscenario: s\n{conditions}\nchecks: [calls_tool: get_order]"
    assert kinds(audited(tk, grader)) == expected


def test_a_when_that_holds_on_a_run_outside_the_filter_is_no_finding(tk):
    tk.add(ORDER, run(user("cancel"), said("Cancelled."), scenario="other"))
    tk.grader(grader_with([]) + "---\nscenario: '*'\nwhen: [user_matches: cancel]\nchecks: [replies: true]")
    assert tk.json("audit", "--scenario", "s", status=0)["findings"] == []


def test_a_scenario_that_matches_no_run_never_applies(tk):
    assert kinds(audited(tk, grader_with([]) + "---\nscenario: typo\nchecks: [replies: true]")) == ["never-applies"]


def test_checks_on_one_line_are_counted_apart(tk):
    tk.add(ORDER, run(user("Hi"), said("Hello.")))
    path = tk.grader("{scenario: s, checks: [calls_tool: get_order, {replies: true, name: speaks}]}")
    place = f"graders/{path.name}:1"
    assert tk.json("audit", status=0)["checks"] == [
        {"place": place, "name": "calls_tool", "runs": 2, "failed": 1, "can_fail": True},
        {"place": place, "name": "speaks", "runs": 2, "failed": 0, "can_fail": True},
    ]


@pytest.mark.parametrize(
    "pattern", [r"^a(b|c)+\d{3}$", r"[^\w\s]x", r"(\w+) \1", r"(?=.*a)(?=.*b)", r"\$\d+\.\d\d", r"[а-я]{2}", r"\S\D\W"]
)
def test_an_example_is_found_for_a_pattern(pattern):
    assert any(re.search(pattern, text) for text in texts_for(pattern))


def test_on_a_real_benchmark_only_silence_is_found(tk):
    folder = SHARED / "data/corrections"
    if not folder.exists():
        pytest.skip("the shared data is absent")
    grader = (folder / "after.yaml").read_text()
    runs = [json.loads(line) for line in min((folder / "runs").iterdir()).read_text().splitlines()]
    report = audited(tk, grader, *runs)
    expects_nothing = [block.split()[0] for block in grader.split("- scenario: ")[1:] if "expected: []" in block]
    found = sorted((finding.scenario, finding.kind) for finding in report.findings)
    assert found == [(scenario, "passes-on-silence") for scenario in expects_nothing]
    assert all(check.can_fail for check in report.checks)
