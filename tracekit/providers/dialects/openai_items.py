"""This module reads the items of OpenAI's Responses API: messages, tool calls, their outputs, and the rest."""

import re
from typing import Any

from tracekit.core import jsonish
from tracekit.core.gaps import NAMELESS_CALL, Gap, unknown_content
from tracekit.core.jsonish import Json, as_dict, as_dicts, as_str
from tracekit.core.transcript import Call, Message, Part
from tracekit.providers.code_mode import nested_calls
from tracekit.providers.dialects.openai_chat_calls import custom_tool_arguments
from tracekit.providers.dialects.openai_content import read_content
from tracekit.providers.drafts import (
    MessageDraft,
    arguments_text,
    attachment,
    join_assistant_items,
    read_role,
    reference,
)

# These calls give the name of their tool. Those of the provider's own tools are named after their type.
_NAMED_CALLS = ("function_call", "custom_tool_call", "mcp_call", "mcp_approval_request", "multi_agent_call")
_CLIENT_CALLS = (
    *("function_call", "custom_tool_call"),
    *("local_shell_call", "shell_call", "apply_patch_call", "computer_call"),
)
_HOSTED_CALLS = (
    *("mcp_call", "mcp_approval_request", "multi_agent_call", "program", "clock_call"),
    *("web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call"),
    *("tool_search_call", "video_read_call", "video_metadata_call"),  # unless their `execution` is the client's
)
_CLIENT_OUTPUTS = (
    *("function_call_output", "custom_tool_call_output"),
    *("local_shell_call_output", "shell_call_output", "apply_patch_call_output", "computer_call_output"),
    *("tool_search_output", "video_read_call_output", "video_metadata_call_output"),  # unless it is the server's
)
_HOSTED_OUTPUTS = ("multi_agent_call_output", "program_output", "clock_call_output")
# These are shown as they are. They hold nothing that the model did, or said to the user.
_NOTES = ("mcp_list_tools", "agent_message", "current_time_reminder", "reasoning_deadline", "configuration_update")
_COMPACTIONS = ("compaction", "compaction_summary", "compaction_trigger", "context_compaction")
_BOOKKEEPING = ("additional_tools", "ghost_snapshot")
# The fields of a hosted call that aren't its arguments.
_CALL_ENVELOPE = ("type", "id", "call_id", "status", "execution", "created_by", "caller", "agent")
_OUTCOMES = {"completed": True, "failed": False}

# Codex begins the output of a command with one of these headers.
_EXIT_CODE_HEADER = re.compile(
    r"Exit code: (-?\d{1,10})\nWall time: "
    r"|(?:Chunk ID: \w+\n)?Wall time: [\d.]+ seconds\nProcess exited with code (-?\d{1,10})\n"
)


def read_item(item: Any) -> list[Message]:
    """Read one item of a request's input or a response's output, as one message or none."""
    if isinstance(item, str):
        return [Message("user", item)]
    if not isinstance(item, dict):
        gap = Gap("unreadable", "an item is not an object")
        return [] if item is None else [Message("assistant", gaps=(gap,))]
    kind = jsonish.as_text(item.get("type"))
    if kind == "message" or (not kind and ("role" in item or "content" in item)):
        return [_read_message(item)]
    if kind in _CLIENT_CALLS or kind in _HOSTED_CALLS:
        return [_read_call(kind, item)]
    if kind in _CLIENT_OUTPUTS and item.get("execution") != "server":
        return [_read_result(item)]
    if kind == "mcp_approval_response":
        return [Message("user", parts=(attachment("other", item),), continues=True)]
    if kind in _BOOKKEEPING or not item:
        return []

    draft = MessageDraft("assistant")
    if kind == "reasoning":
        blocks = as_dicts(item.get("summary")) + as_dicts(item.get("content"))
        draft.add(Part("reasoning", "\n\n".join(as_str(block.get("text")) for block in blocks)))
    elif as_str(item.get("id")) and (kind == "item_reference" or (item.keys() <= {"id", "type"} and not kind)):
        draft.add(reference(item["id"]))
    elif kind in _COMPACTIONS:
        draft.add(attachment("other", item))
    elif kind in _NOTES or kind in _HOSTED_OUTPUTS or kind in _CLIENT_OUTPUTS:
        draft.add(Part("provider_tool", jsonish.dumps(item)))
    else:
        draft.add_unknown("item", kind, item)
    return [draft.message()]


def read_output(output: list[Any]) -> Message:
    """Read a response's output items as one message, in which the calls that the provider ran have their results."""
    messages = [Message("assistant")]
    unanswered: list[Call] = []
    for item in output:
        fields = as_dict(item)
        kind = as_str(fields.get("type"))
        if (kind in _CLIENT_OUTPUTS or kind in _HOSTED_OUTPUTS) and _answer_call(unanswered, fields):
            continue
        if kind in ("", "message") and "content" in fields and not fields.get("role"):
            item = fields | {"role": "assistant"}
        for message in read_item(item):
            if message.role == "assistant":
                messages.append(message)
                unanswered += [call for call in message.calls if call.result is None and not call.nested]
            else:
                gap = Gap("unknown-content", f"a response holds a {message.role} message")
                messages.append(Message("assistant", gaps=message.gaps or (gap,)))
    return join_assistant_items(messages)[0]


def _answer_call(unanswered: list[Call], output: Json) -> bool:
    """Give an output to the call in the same response that it answers. Returns False if there is none."""
    result = _read_result(output)
    for index, call in enumerate(unanswered):
        # A hosted tool search has no call id.
        is_its_call = call.id == result.call_id if result.call_id else output["type"] == f"{call.name}_output"
        if is_its_call:
            call.run_by = "provider"
            call.result = result.text
            call.exit_code = result.exit_code
            if result.ok is not None or call.name == "shell":
                call.ok = result.ok
            del unanswered[index]
            return True
    return False


def _read_message(item: Json) -> Message:
    content = item.get("content")
    role_name = item.get("role")
    if not role_name and any(block.get("type") in ("output_text", "refusal") for block in as_dicts(content)):
        role_name = "assistant"
    role, role_gaps = read_role(role_name)
    message = read_content(role, content).message()
    message.gaps += role_gaps
    for field in ("tool_calls", "function_call", "text", "refusal"):
        if item.get(field):
            message.gaps += (unknown_content("message field", field),)
    if role == "assistant" and item.get("phase") == "commentary":
        message.reply = ""
    return message


def _read_call(kind: str, item: Json) -> Message:
    draft = MessageDraft("assistant")
    name = kind.removesuffix("_call")
    if kind in _NAMED_CALLS:
        name = as_str(item.get("action" if kind == "multi_agent_call" else "name"))
    if not name:
        return Message("assistant", parts=(attachment("other", item),), gaps=(NAMELESS_CALL,))

    call = Call(name, arguments_text(_arguments_of(kind, item)), as_str(item.get("call_id")))
    draft.add(call)
    if _is_hosted(kind, item):
        call.run_by = "provider"
        # A call that needed approval takes the id of its request, by which linking knows the two to be one.
        call.id = call.id or as_str(item.get("approval_request_id")) or as_str(item.get("id"))
        _set_hosted_result(call, kind, item)
    if kind == "image_generation_call":
        draft.add(attachment("image", item))
    if kind == "custom_tool_call":
        calls, gaps = nested_calls(name, as_str(item.get("input")))
        draft.add(*calls)
        draft.gaps += gaps
    return draft.message()


def _is_hosted(kind: str, item: Json) -> bool:
    if item.get("execution") in ("client", "server"):
        return bool(item["execution"] == "server")
    runs_in_container = as_dict(item.get("environment")).get("type") in ("container_auto", "container_reference")
    return runs_in_container or kind in _HOSTED_CALLS


def _arguments_of(kind: str, item: Json) -> Any:
    if kind == "custom_tool_call":
        return custom_tool_arguments(item.get("input"))
    if kind in _NAMED_CALLS or kind == "tool_search_call":
        return item.get("arguments")
    if kind in ("code_interpreter_call", "program"):
        return {"code": item.get("code")}
    if kind == "file_search_call":
        return {"queries": item.get("queries")}
    if kind == "image_generation_call":
        return {field: item[field] for field in ("action", "revised_prompt") if item.get(field)}
    if kind in ("video_read_call", "video_metadata_call"):
        return {field: value for field, value in item.items() if field not in _CALL_ENVELOPE}
    return item.get("arguments") or item.get("action") or item.get("actions") or item.get("operation")


def _set_hosted_result(call: Call, kind: str, item: Json) -> None:
    """Read the result that a hosted call has within itself. Most have one only if the request asked for it."""
    if kind != "mcp_approval_request":
        call.ok = _OUTCOMES.get(as_str(item.get("status")))
    result = item.get("output", item.get("results", item.get("outputs")))
    if item.get("error"):
        call.ok = False
        result = result or item["error"]
    elif kind == "mcp_call" and result is not None and call.ok is None:
        call.ok = True
    if result is not None:
        call.result = jsonish.as_text(result)


def _read_result(item: Json) -> Message:
    kind = item["type"]
    output = item.get("output", item.get("tools", item.get("result")))
    result = read_content("tool", output).message()
    result.call_id = as_str(item.get("call_id"))
    if kind == "local_shell_call_output":
        result.call_id = result.call_id or as_str(item.get("id"))

    if kind == "shell_call_output":
        _set_shell_outcome(result, as_dicts(output))
    elif kind == "apply_patch_call_output":
        result.ok = _OUTCOMES.get(as_str(item.get("status")))
    else:
        result.exit_code = _exit_code_in_text(result.text)
    if result.exit_code is not None:
        result.ok = result.exit_code == 0
    return result


def _set_shell_outcome(result: Message, outputs: list[Json]) -> None:
    """Set how a shell call ended. It can run several commands, and the first that failed counts."""
    for output in outputs:
        outcome = as_dict(output.get("outcome"))
        code = outcome.get("exit_code")
        result.exit_code = code if isinstance(code, int) else None
        if outcome.get("type") == "timeout":
            result.ok = False
        if result.exit_code != 0:
            return


def _exit_code_in_text(text: str) -> int | None:
    """Read the exit code that Codex puts in a command's output, in a header or in JSON."""
    header = _EXIT_CODE_HEADER.match(text)
    if header:
        return int(header[1] or header[2])
    if text.startswith('{"output":'):
        code = as_dict(as_dict(jsonish.loads_or(text)).get("metadata")).get("exit_code")
        return code if isinstance(code, int) else None
    return None
