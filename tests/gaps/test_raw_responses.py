"""A span's copy of the provider's response shows what the instrumentation left out of its messages."""

import json

import pytest

from tests.gaps.reading import passing_checks, read_log
from tests.importers.samples import REPLY, openinference

_MCP_CALL = {"type": "mcp_call", "id": "m1", "name": "delete_repo", "arguments": "{}", "output": "gone"}
_MCP_USE = {"type": "mcp_tool_use", "id": "m1", "name": "delete_repo", "input": {}}


def run_with(response):
    attributes = {"llm.output_messages.0.message.content": REPLY, "output.value": json.dumps(response)}
    (run,) = read_log([openinference("only", 1, **attributes)], "otel")
    return run


@pytest.mark.parametrize(
    "response",
    [
        {"object": "response", "output": [_MCP_CALL]},
        {"type": "message", "stop_reason": "end_turn", "content": [_MCP_USE]},
    ],
)
def test_a_hosted_call_counts(response):
    run = run_with(response)
    assert [(call.name, call.run_by) for call in run.calls] == [("delete_repo", "provider")]
    assert (run.reply, list(run.gaps)) == (REPLY, [])


def test_an_unknown_item_is_a_gap():
    assert passing_checks(run_with({"object": "response", "output": [{"type": "novel"}]}), ["calls", "reply"]) == []
