"""What Gemini CLI's own tools and prompts look like, in every form of its logs."""

import re
from typing import Any

from tracekit.core import jsonish
from tracekit.core.gaps import unreadable
from tracekit.core.jsonish import as_dict, as_str, one_or_many
from tracekit.core.transcript import Call, Message
from tracekit.providers.dialects import gemini
from tracekit.transcripts.acts.results import GEMINI_SHELL, gemini_ending

# Some versions have one tool for all sub-agents, and others a tool for each.
_DELEGATING_TOOLS = ("invoke_agent", "delegate_to_agent")
_BUILT_IN_AGENTS = ("codebase_investigator", "cli_help", "generalist", "browser_agent")
_SUB_AGENT_REPORT = re.compile(r"Subagent '[^'\n]+' finished")

# Text that Gemini CLI itself writes in the user's name.
_INJECTED_TEXT = re.compile(
    r"\s*(?:<(?:session_context|hook_context|state_snapshot)>|This is the Gemini CLI\. We are setting up"
    r"|\[System: |System: (?:Potential loop detected|Please continue)|Please continue\.\Z)"
)


def sub_agent_name(call: Call, result: str = "") -> str | None:
    """Return the name of the sub-agent that a call started, or None if it is an ordinary call."""
    if call.name in _DELEGATING_TOOLS:
        return as_str(as_dict(call.args).get("agent_name")) or call.name
    if call.name in _BUILT_IN_AGENTS or _SUB_AGENT_REPORT.match(result):
        return call.name
    return None


def is_injected(text: str) -> bool:
    return bool(_INJECTED_TEXT.match(text))


def read_content(role: str, content: Any) -> list[Message]:
    """Read content, which is a string, a block, or a list of either, as its tool results and then a message."""
    items = one_or_many(content)
    blocks = [{"text": item} if isinstance(item, str) else item for item in items]
    readable = [block for block in blocks if isinstance(block, dict)]
    messages = gemini.read_message({"role": role, "parts": readable})
    if len(readable) < len(blocks):
        messages[-1].gaps += (unreadable("the content of a message"),)
    for message in messages:
        if message.role == "tool":
            _unwrap_result(message)
    return messages


def _unwrap_result(result: Message) -> None:
    """Take a result's text out of its `output` or `error`, and note how the call went."""
    response = as_dict(jsonish.loads_or(result.text))
    if response.keys() == {"error"}:
        result.text = jsonish.as_text(response["error"])
        result.ok = False
    elif response.keys() == {"output"}:
        result.text = jsonish.as_text(response["output"])
        if result.name == GEMINI_SHELL:
            ending = gemini_ending(result.text)
            result.ok = ending.ok
            result.exit_code = ending.exit_code
