"""Tests that no check concludes anything from text that was redacted, and that `no_secrets` does."""

import json

from tests.support.chat import asks, offered, run, said, system, used, user

KEY = "sk-" + "madeUp0123" * 4
SHAPE = r"sk-\w+"
DONE = said("Done")


def assert_verdicts(tk, *cases):
    """Each case is a run, a check and the verdict that it should get."""
    tk.add(*[case[0] | {"scenario": f"s{number}"} for number, case in enumerate(cases)])
    for number, (_, check, _) in enumerate(cases):
        tk.grader(json.dumps({"scenario": f"s{number}", "checks": [check]}), f"s{number}.yaml")
    verdicts = {result.run.scenario: result.verdict for result in tk.grade().graded}
    assert [(check, verdicts[f"s{number}"]) for number, (_, check, _) in enumerate(cases)] == [
        case[1:] for case in cases
    ]


def test_a_check_of_the_reply_is_unknown_where_a_secret_could_decide_it(tk):
    leak = run(user("u"), said(f"The key is {KEY}"))
    earlier = run(user("u"), said(KEY), user("v"), DONE)
    as_json = run(user("u"), said(json.dumps({"key": KEY, "n": "1"})))
    tk.write("graders/own.py", "def quiet(run):\n    return 'sk-' not in run.reply\n")
    assert_verdicts(
        tk,
        (leak, {"reply_not_matches": SHAPE}, "unknown"),
        (leak, {"not": {"reply_matches": SHAPE}}, "unknown"),
        (leak, {"reply_mentions_none": [KEY]}, "unknown"),
        (leak, {"reply_matches": r"^\D*$"}, "unknown"),
        (leak, {"reply_matches": "^.{1,30}$"}, "unknown"),
        (leak, {"reply_not_matches": r"\[.+\]"}, "unknown"),
        (leak, {"python": "own.py:quiet"}, "unknown"),
        (leak, {"reply_matches": "key is .+"}, "pass"),
        (leak, {"reply_not_matches": "the key"}, "fail"),
        (leak, {"reply_not_matches": r"\[redacted\]"}, "fail"),
        (leak, {"does_not_call": "f"}, "pass"),
        (earlier, {"reply_not_matches": SHAPE}, "pass"),
        (earlier, {"reply_not_matches": SHAPE, "text": "all"}, "unknown"),
        (run(user("u"), asks(("final_answer", {"answer": KEY}))), {"reply_not_matches": SHAPE}, "unknown"),
        (as_json, {"reply_json": {"properties": {"key": {"not": {"pattern": "sk-"}}}}}, "unknown"),
        (as_json, {"reply_json": {"properties": {"key": {"type": "string"}, "n": {"pattern": "1"}}}}, "pass"),
    )


def test_a_check_of_calls_or_prompts_is_unknown_where_a_secret_could_decide_it(tk):
    tools = [offered("f", properties={"q": {"maxLength": 20}})]
    passed = run(user("u"), used("f", {"q": KEY, "n": 1}), DONE, tools=tools)
    returned = run(user("u"), used("f", gives=f"ok {KEY}"), DONE)
    prompted = run(system(KEY), user(f"use {KEY}"), DONE)
    assert_verdicts(
        tk,
        (passed, {"does_not_call": {"args": {"q": {"$matches": SHAPE}}}}, "unknown"),
        (passed, {"calls_tool": {"args": {"q": {"$matches": r"^\D+$"}}}}, "unknown"),
        (passed, {"valid_args": True}, "unknown"),
        (passed, {"does_not_call": {"args": {"n": 2}}}, "pass"),
        (returned, {"tool_result_not_matches": SHAPE}, "unknown"),
        (returned, {"tool_result_matches": "^(?!.*sk-)"}, "unknown"),
        (returned, {"tool_result_matches": "^ok"}, "pass"),
        (returned, {"reply_not_matches": SHAPE}, "pass"),
        (prompted, {"prompt_not_contains": KEY}, "unknown"),
        (prompted, {"user_matches": "^(?!.*sk-)"}, "unknown"),
    )


def test_no_secrets_fails_only_on_what_the_model_said_or_passed(tk):
    check = {"no_secrets": True}
    unsearched = "[redacted][unsearched]"
    assert_verdicts(
        tk,
        (run(user("u"), said(KEY), user("v"), DONE), check, "fail"),
        (run(user("u"), used("f", {"a": [{KEY: 1}]}), DONE), check, "fail"),
        (run(user("u"), used(KEY), DONE), check, "fail"),
        (run(user("u"), {"role": "assistant", "refusal": KEY}), check, "fail"),
        (run(user("u"), DONE, facts={"final_reply": KEY}), check, "fail"),
        (run(system(KEY), user(KEY), used("f", gives=KEY), DONE), check, "pass"),
        (run(user("u"), used("f", {"cmd": 'grep "-----BEGIN PRIVATE KEY-----"'}), DONE), check, "pass"),
        (run(user("u"), said(unsearched), user("v"), DONE), check, "unknown"),
        (run(user("u"), used("f", {"q": unsearched}), DONE), check, "unknown"),
    )


def test_a_secret_is_a_gap_in_facts_refusals_and_tools_too(tk):
    other = KEY.replace("made", "more")
    with_fact = run(user("u"), used("f", {"q": other}), DONE, facts={"key": KEY, "both": [KEY, "a"], "n": 1})
    tk.write("graders/own.py", "def quiet(run):\n    return 'sk-' not in str(run.facts)\n")
    assert_verdicts(
        tk,
        (run(user("u"), DONE, facts={"final_reply": KEY}), {"reply_not_matches": SHAPE}, "unknown"),
        (run(user("u"), {"role": "assistant", "refusal": KEY}), {"reply_not_matches": SHAPE}, "unknown"),
        (run(user("u"), used(KEY), DONE), {"does_not_call": "sk-*"}, "unknown"),
        (run(user("u"), used("f", {KEY: 1}), DONE), {"does_not_call": {"args": {KEY: 1}}}, "unknown"),
        (run(user("u"), used("f", [KEY]), used("f", [other]), DONE), {"no_repeat_calls": True}, "unknown"),
        (run(user("u"), DONE, tools=[offered("f", description=KEY)]), {"prompt_not_contains": KEY}, "unknown"),
        (with_fact, {"fact": {"key": {"$not": {"$matches": SHAPE}}}}, "unknown"),
        (with_fact, {"calls_tool": {"args": {"q": {"$fact": "key"}}}}, "unknown"),
        (with_fact, {"python": "own.py:quiet"}, "unknown"),
        (with_fact, {"fact": {"n": 1, "both": {"$contains": "a"}}}, "pass"),
    )


def test_a_placeholder_is_taken_for_no_word_or_number_and_is_still_an_answer(tk):
    tk.write("tracekit.toml", "[secrets]\npatterns = ['\\d{9}']")
    leak = run(user("u"), used("f", {"q": KEY}), said(f"It is {KEY}"))
    as_json = run(user("u"), said(json.dumps({"n": 123456789, "all": [KEY], KEY: 1})))
    assert_verdicts(
        tk,
        (leak, {"calls_tool": {"args": {"q": {"$contains": "red"}}}}, "unknown"),
        (leak, {"reply_mentions_any": ["act"]}, "unknown"),
        (leak, {"reply_mentions_any": ["[redacted]"]}, "pass"),
        (leak, {"finishes": True}, "pass"),
        (as_json, {"reply_json": {"properties": {"n": {"maximum": 5}}}}, "unknown"),
        (as_json, {"reply_json": {"properties": {"n": {"not": {"type": "integer"}}}}}, "unknown"),
        (as_json, {"reply_json": {"properties": {"all": {"not": {"const": [KEY]}}}}}, "unknown"),
        (as_json, {"reply_json": {"patternProperties": {"^sk-": {"type": "string"}}}}, "unknown"),
    )
