"""This module reads the steps of Gemini's Interactions API as messages."""

from collections.abc import Sequence
from typing import Any

from tracekit.core import jsonish
from tracekit.core.gaps import Gap
from tracekit.core.jsonish import Json, as_dicts, as_str
from tracekit.core.transcript import Call, Message, Role
from tracekit.providers.dialects.blocks import (
    ProviderResult,
    add_call,
    add_provider_result,
    add_text,
    list_blocks,
    result_text,
)
from tracekit.providers.drafts import MessageDraft, attachment, error_text, flag_text_beside_results

CONTENT_TYPES = ("text", "image", "audio", "document", "video")
HOSTED_TOOLS = (
    "code_execution",
    "file_search",
    "google_maps",
    "google_search",
    "processing",
    "retrieval",
    "tool_search",
    "url_context",
)
_HOSTED_CALLS = {f"{tool}_call": tool for tool in HOSTED_TOOLS}
_HOSTED_RESULTS = {f"{tool}_result" for tool in HOSTED_TOOLS}
_MODEL_STEPS = {
    "model_output",
    "thought",
    "function_call",
    "mcp_server_tool_call",
    "mcp_server_tool_result",
    *_HOSTED_CALLS,
    *_HOSTED_RESULTS,
}
# A delta of one of these types fills in the fields of its step.
STEPS_WITH_DELTAS = {"function_result", *_MODEL_STEPS} - {"model_output", "thought"}
_INPUT_ROLES: dict[str, Role] = {"user_input": "user", "system_input": "system"}
# The results of these have no way to say that the tool failed.
_RESULTS_WITHOUT_STATUS = (
    "file_search_result",
    "google_maps_result",
    "mcp_server_tool_result",
    "processing_result",
    "tool_search_result",
)


def read_input(value: Any) -> list[Message]:
    """Read a request's input, which is a string, the user's content, or steps."""
    gaps: list[Gap] = []
    drafts: list[MessageDraft] = []

    def draft_for(role: Role) -> MessageDraft:
        if not drafts or drafts[-1].role != role:
            drafts.append(MessageDraft(role))
        return drafts[-1]

    for step in list_blocks(value, gaps):
        kind = "" if isinstance(step, str) else as_str(step.get("type"))
        if isinstance(step, str) or kind in CONTENT_TYPES:
            _add_content(draft_for("user"), step)
        elif kind in _INPUT_ROLES:
            drafts.append(MessageDraft(_INPUT_ROLES[kind]))
            _add_content(drafts[-1], step.get("content"))
        elif kind == "function_result":
            drafts.append(MessageDraft("tool"))
            drafts[-1].add_result(_read_result(step), step.get("call_id"), step.get("name"), ok=_succeeded(step))
        elif kind in _MODEL_STEPS:
            _add_model_step(draft_for("assistant"), step)
        else:
            draft_for("user").add_unknown("step", kind, step)
    if gaps:
        draft_for("user").gaps += gaps
    return flag_text_beside_results([message for draft in drafts for message in draft.messages()])


def role_of_step(step: Any) -> str:
    """Return "assistant" for a step of the model's, and "" for any other, which the next may add content to."""
    return "assistant" if isinstance(step, dict) and as_str(step.get("type")) in _MODEL_STEPS else ""


def read_output(steps: Sequence[Json | str]) -> Message:
    """Read a response's steps. A fetched response repeats its input among them, which is left out."""
    draft = MessageDraft("assistant")
    for step in steps:
        if isinstance(step, str):
            draft.add(step)
        elif step.get("type") == "function_result":
            _add_result_of_agent(draft, step)
        elif as_str(step.get("type")) not in _INPUT_ROLES:
            _add_model_step(draft, step)
    return draft.message()


def _add_model_step(draft: MessageDraft, step: Json) -> None:
    kind = as_str(step.get("type"))
    if kind == "model_output":
        _add_content(draft, step.get("content"))
        if step.get("error"):
            draft.gaps.append(Gap("cut-short", f"a step of a response failed ({error_text(step)})"))
    elif kind == "thought":
        draft.add_fragment("reasoning", "".join(as_str(item.get("text")) for item in as_dicts(step.get("summary"))))
    elif kind == "function_call":
        add_call(draft, step.get("name"), step.get("arguments"), step.get("id"))
    elif kind == "mcp_server_tool_call":
        add_call(draft, step.get("name"), step.get("arguments"), step.get("id"), run_by="provider")
    elif kind in _HOSTED_CALLS:
        add_call(draft, _HOSTED_CALLS[kind], step.get("arguments"), step.get("id"), run_by="provider")
    elif kind in _HOSTED_RESULTS or kind == "mcp_server_tool_result":
        _add_hosted_result(draft, step)
    else:
        draft.add_unknown("step", kind, step)


def _add_result_of_agent(draft: MessageDraft, step: Json) -> None:
    """Add the result of a function that was called in the same response, and so was run by a hosted agent."""
    for item in draft.content:
        if isinstance(item, Call) and item.id == step.get("call_id"):
            item.run_by = "provider"
            _add_hosted_result(draft, step)
            return


def _add_hosted_result(draft: MessageDraft, step: Json) -> None:
    text = result_text(_read_result(step), draft.gaps)
    add_provider_result(draft, ProviderResult(as_str(step.get("call_id")), text, _succeeded(step)))


def _read_result(step: Json) -> MessageDraft:
    """Read a tool's result, which is a list of content or any other JSON."""
    draft = MessageDraft("tool")
    result = step.get("result")
    if isinstance(result, list) and any(item.get("type") in CONTENT_TYPES for item in as_dicts(result)):
        _add_content(draft, result)
    else:
        draft.add(jsonish.as_text(result))
    return draft


def _succeeded(step: Json) -> bool | None:
    if step.get("is_error"):
        return False
    return None if step.get("type") in _RESULTS_WITHOUT_STATUS else True


def _add_content(draft: MessageDraft, content: Any) -> None:
    for block in list_blocks(content, draft.gaps):
        if isinstance(block, str):
            draft.add(block)
        elif block.get("type") == "text":
            add_text(draft, block.get("text"))
        elif block.get("type") in CONTENT_TYPES:
            draft.add(attachment("image" if block["type"] == "image" else "file", block))
        elif block.get("type") == "function" and draft.role == "tool":  # a tool that a search has loaded
            draft.add(attachment("other", block))
        else:
            draft.add_unknown("block", block.get("type"), block)
