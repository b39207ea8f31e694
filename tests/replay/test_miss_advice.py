"""What a miss says: each difference once, and no mask that would hide a tool's result."""

import shlex

import pytest

from tests.replay.stored_run import Run, called, result
from tests.support.chat import user

RESULTS = [
    lambda text: result("one", text),
    lambda text: result("one", [{"type": "text", "text": text}]),
    lambda text: {"role": "tool", "tool_call_id": "one", "content": text},
    lambda text: {"type": "function_call_output", "call_id": "one", "output": text},
    lambda text: {"type": "custom_tool_call_output", "output": [{"type": "input_text", "text": text}]},
    lambda text: {"role": "user", "parts": [{"functionResponse": {"response": {"output": text}}}]},
    lambda text: {"role": "user", "content": [{"toolResult": {"content": [{"text": text}]}}]},
]


def test_the_other_forms_in_which_a_client_retries_are_not_explained_again():
    run = Run([([user("Fix add"), {"role": "system", "content": "Be brief"}], "Done")])
    assert "+ Fix it" in run.miss([user("Fix it"), {"role": "system", "content": "Be brief"}])
    assert run.miss([user("Fix it"), {"role": "system", "content": "Be brief"}], model="older") == ""
    assert run.miss([user("<reminder>\nBe brief\n</reminder>\nFix it")]) == ""
    assert "+ Fix sub" in run.miss([user("Fix sub"), {"role": "system", "content": "Be brief"}])


def test_a_retry_that_still_lacks_something_is_not_explained_again():
    run = Run([([user("Fix add"), user("Be brief")], "Done")])
    assert "(absent)" in run.miss([user("Fix add")])
    assert run.miss([user("Fix add")], stream=False) == ""


def test_a_parent_that_is_told_of_its_sub_agents_miss_is_not_explained():
    run = Run([([user("Look")], "Found"), ([user("Fix add"), result("one", "Found")], "Done")])
    assert "+ Look closer" in run.miss([user("Look closer")])
    assert run.miss([user("Fix add"), result("one", "API Error: 400 tracekit replay: no stored response")]) == ""


@pytest.mark.parametrize("as_result", RESULTS)
@pytest.mark.parametrize(("was", "now"), [("passed", "failed"), ("Output: 5", "Output: 6"), ("a\nb", "c")])
def test_no_mask_is_suggested_for_what_a_tool_found(as_result, was, now):
    run = Run([([user("It is 2026-01-01"), as_result(was)], "Done")])
    told = run.miss([user("It is 2026-01-02"), as_result(now)])
    assert "A tool gave another result" in told
    assert "--mask" not in told


def test_a_later_message_which_may_be_a_result_is_not_masked_whole():
    run = Run([([user("Go"), called("one"), user("passed")], "Done")])
    assert "--mask" not in run.miss([user("Go"), called("one"), user("failed")])


@pytest.mark.parametrize(
    ("was", "now"),
    [("took 12 ms", "took 7.5 ms"), ("<Calc at 0x7f01ab23>", "<Calc at 0x7f99cd00>"), ("pid: 81", "pid: 977")],
)
def test_what_is_incidental_in_a_result_gets_a_mask_that_hides_no_more(was, now):
    def history(text):
        return [user("Go"), result("one", text)]

    rounds = [(history(f"{was}, passed"), "Done")]
    option, pattern = shlex.split(Run(rounds).miss(history(f"{now}, passed")).partition("mask it: ")[2])
    assert option == "--mask-pattern"
    masked = Run(rounds, patterns=[pattern])
    assert "failed" in masked.miss(history(f"{now}, failed"))
    assert masked.answer(history(f"{now}, passed")) == "Done"
