"""Responses that seem whole, but lack something that they say they have."""

import pytest

from tests.gaps.reading import passing_checks, read_traffic
from tests.gaps.wire_samples import WIRE_SAMPLES
from tests.support.chat import said
from tests.support.traffic import exchange

_BEDROCK_OUTPUT = {"message": {"role": "assistant", "content": [{"text": "Hi."}]}}
_SPEECH = {"inlineData": {"mimeType": "audio/wav", "data": "AAAA"}}


def answered_with(dialect, response):
    sample = WIRE_SAMPLES[f"{dialect} plain"]
    return read_traffic([exchange(sample.path, sample.calls[0]["request"], response)])


@pytest.mark.parametrize(
    ("dialect", "response"),
    [
        ("openai-chat", {"choices": [{"message": said("Hi."), "finish_reason": "tool_calls"}]}),
        ("anthropic", {"type": "message", "content": "Hi.", "stop_reason": "tool_use"}),
        ("bedrock-converse", {"output": _BEDROCK_OUTPUT, "stopReason": "tool_use"}),
    ],
)
def test_a_response_that_stopped_for_a_call_and_has_none_may_hide_one(dialect, response):
    run = answered_with(dialect, response)
    assert passing_checks(run, ["calls"]) == []
    assert len(passing_checks(run, ["reply"])) == 3


@pytest.mark.parametrize(
    ("dialect", "response"),
    [
        ("openai-chat", {"choices": [{"message": said(None) | {"audio": {"id": "a1", "data": "AAAA"}}}]}),
        ("gemini", {"candidates": [{"content": {"parts": [_SPEECH]}, "finishReason": "STOP"}]}),
    ],
)
def test_speech_with_no_transcript_may_hide_any_words(dialect, response):
    run = answered_with(dialect, response)
    assert passing_checks(run, ["reply"]) == []
    assert len(passing_checks(run, ["calls"])) == 3


def test_a_last_item_that_was_stopped_counts_though_its_response_is_called_completed():
    item = {"type": "message", "role": "assistant", "status": "incomplete", "content": "I have"}
    run = answered_with("openai-responses", {"status": "completed", "output": [item]})
    assert [gap.kind for gap in run.gaps] == ["cut-short"]
