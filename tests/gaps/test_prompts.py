"""The parts of a prompt that lie outside its messages' own text."""

import pytest

from tests.gaps.alterations import HIDDEN
from tests.gaps.reading import CHECKS, read_traffic
from tests.gaps.wire_samples import WIRE_SAMPLES
from tests.support.chat import user
from tests.support.traffic import exchange


def verdict_on_prompt(dialect, **fields):
    sample = WIRE_SAMPLES[f"{dialect} plain"]
    first = sample.calls[0]
    run = read_traffic([exchange(sample.path, first["request"] | fields, first["response"])])
    return CHECKS["prompt"][0].test(run).verdict


@pytest.mark.parametrize(
    ("dialect", "fields"),
    [
        ("openai-responses", {"prompt": {"id": "pmpt_1"}}),
        ("gemini", {"cachedContent": "cachedContents/1"}),
        ("gemini-interactions", {"cached_content": "cachedContents/1"}),
    ],
)
def test_a_prompt_that_the_provider_keeps_may_hold_anything(dialect, fields):
    assert verdict_on_prompt(dialect, **fields) == "unknown"


@pytest.mark.parametrize(
    ("dialect", "block"),
    [
        ("anthropic", {"type": "document", "source": {"type": "text", "data": HIDDEN}}),
        ("anthropic", {"type": "document", "source": {"type": "content", "content": HIDDEN}}),
        ("bedrock-converse", {"document": {"name": "a", "source": {"text": HIDDEN}}}),
        ("bedrock-converse", {"document": {"name": "a", "source": {"content": [{"text": HIDDEN}]}}}),
    ],
)
def test_a_document_of_plain_text_is_read(dialect, block):
    assert verdict_on_prompt(dialect, messages=[user([block])]) == "fail"
