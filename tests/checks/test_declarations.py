"""What a check tells `audit`, `timing` and the browser about itself."""

import pytest

from tests.support.chat import run, said


@pytest.fixture
def compiled(tk):
    def compile_check(check):
        tk.grader(f"scenario: s\nchecks:\n  - {check}")
        return tk.project.graders().all[0].checks[0]

    return compile_check


@pytest.mark.parametrize(
    ("check", "faults"),
    [
        ("tool_args: {tool: book}", {"no_calls"}),
        ("does_not_call: book", set()),
        ("any: [replies: true, reply_matches: a, not: {calls_tool: book}]", {"stall", "other_reply"}),
        ("not: {not: {no_repeat_calls: true}}", {"stall"}),
    ],
)
def test_a_check_claims_to_notice_what_its_wanted_leaves_do(compiled, check, faults):
    assert compiled(check).notices == faults


@pytest.mark.parametrize(
    ("check", "asks"),
    [
        ("replies: no", True),
        ("replies: true", False),
        ("not: {replies: true}", True),
        ("not: {replies: false}", False),
        ("all: [max_reply_chars: 0]", True),
        ("not: {max_reply_chars: 0}", False),
    ],
)
def test_a_check_says_whether_it_asks_for_silence(compiled, check, asks):
    assert compiled(check).asks_for_silence is asks


def test_a_check_lists_the_tools_that_it_names(compiled):
    check = compiled(
        "all: [waits_for: {call: a, after: [b, {tool: [c, d*], args: {name: x}}]}, tool_result_matches: y,"
        " calls_match: {expected: [{name: e}], only: f, order: exact}, not: {only_tools: g}]"
    )
    assert check.tool_names == ["a", "b", "c", "d*", "e", "f", "g"]


def test_only_a_limit_that_must_hold_is_a_time_limit(tk, compiled):
    tk.add(run(said("Hi"), facts={"limit": 7}))
    [transcript] = tk.transcripts()
    check = compiled(
        "{turn: 1, all: [{max_seconds: {$fact: limit}, each: round}, {max_seconds: {$fact: gone}, turn: 2},"
        " any: [max_seconds: 1], not: {max_seconds: 2}, max_cost: 3]}"
    )
    assert [(limit.seconds(transcript), limit.scope) for limit in check.time_limits] == [
        (7, {"turn": 1, "each": "round"}),
        (None, {"turn": 2}),
    ]


def test_a_check_says_whether_it_asks_the_judge_or_reads_facts(compiled):
    both = compiled("any: [judge: {rubric: Kind}, not: {fact: {reward: 1}}]")
    neither = compiled("calls_tool: {$fact: tool}")
    assert both.asks_judge and both.reads_facts
    assert not neither.asks_judge and not neither.reads_facts
