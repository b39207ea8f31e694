"""The readers for Inspect's messages, and for what a model event says about its call."""

from typing import Any

from tracekit.core import jsonish
from tracekit.core.gaps import Gap, unknown_content
from tracekit.core.jsonish import Json, as_dict, as_str
from tracekit.core.transcript import Call, Message, Part, Usage
from tracekit.importers import fields
from tracekit.importers.formats import omissions
from tracekit.providers.dialects import openai_chat
from tracekit.providers.drafts import ROLES, MessageDraft, arguments_text, attachment, error_text
from tracekit.transcripts.logs import CallDetails

ATTACHMENT_SCHEMES = ("attachment://", "tc://")

_FILE_BLOCKS = ("audio", "video", "document")
# The keys of `data` blocks that hold a provider's own state.
_HARMLESS_DATA = {"compaction_metadata", "fallback_metadata", "advisor_metadata"}
# These tools return a command's output whatever its exit code is, so the lack of an error doesn't show success.
_COMMAND_TOOLS = ("bash", "bash_session", "python")


def read_message(item: Json) -> Message:
    role = ROLES.get(as_str(item.get("role")))
    draft = MessageDraft(role or "user")
    _add_content(draft, item.get("content"))
    if role == "assistant":
        for entry in fields.as_items(item.get("tool_calls")):
            _add_call(draft, as_dict(entry))
    message = draft.message()

    if message.text.startswith(ATTACHMENT_SCHEMES):
        message.gaps += (Gap("missing", "the log lacks the attachment that holds a message's text"),)
    if role == "assistant":
        message.seeded = item.get("source") == "input"
    elif role == "tool":
        _complete_result(message, item)
    else:
        # A tool's images are sent on in a user message, which begins no turn.
        message.continues = bool(item.get("tool_call_id"))
    return message


def read_tool_event(event: Json) -> Message:
    """Read a tool event as the message that has its result."""
    content = event.get("result")
    if isinstance(content, int | float):
        content = str(content)
    return read_message(event | {"role": "tool", "content": content, "tool_call_id": event.get("id")})


def _complete_result(message: Message, item: Json) -> None:
    message.call_id = jsonish.as_text(item.get("tool_call_id"))
    message.name = as_str(item.get("function"))
    error = error_text(item) or as_str(item.get("tool_error"))
    if error or item.get("failed"):
        message.text = error or message.text
        message.ok = False
    elif message.name not in _COMMAND_TOOLS:
        message.ok = True


def _add_content(draft: MessageDraft, content: Any) -> None:
    for block in fields.as_items(content):
        if isinstance(block, str):
            draft.add(block)
        else:
            _add_block(draft, as_dict(block))


def _add_block(draft: MessageDraft, block: Json) -> None:
    kind = block.get("type")
    if kind == "text" and isinstance(block.get("text"), str):
        draft.add(Part("refusal", block["text"]) if block.get("refusal") else block["text"])
    elif kind == "reasoning":
        readable_key = "summary" if block.get("redacted") else "reasoning"
        draft.add(Part("reasoning", as_str(block.get(readable_key))))
    elif kind == "tool_use" and as_str(block.get("name")):
        draft.add(_read_provider_call(block))
    elif kind == "image":
        draft.add(attachment("image", block))
    elif kind in _FILE_BLOCKS:
        draft.add(attachment("file", block))
    elif kind == "data" and as_dict(block.get("data")).keys() <= _HARMLESS_DATA:
        _add_data(draft, block)
    else:
        draft.add_unknown("block", kind, block)


def _read_provider_call(block: Json) -> Call:
    error = jsonish.as_text(block.get("error"))
    arguments = block.get("arguments")
    if isinstance(arguments, str) and arguments and jsonish.loads_or(arguments) is None:
        arguments = {"input": arguments}  # code, or a query
    return Call(
        name=block["name"],
        arguments=arguments_text(arguments),
        id=jsonish.as_text(block.get("id")),
        result=error or jsonish.as_text(block.get("result")),
        run_by="provider",
        ok=not error,
    )


def _add_data(draft: MessageDraft, block: Json) -> None:
    """Add a block of a provider's own state. Inspect keeps a call to Anthropic's advisor in one."""
    advisor = as_dict(as_dict(as_dict(block.get("data")).get("advisor_metadata")).get("block"))
    if advisor.get("type") == "server_tool_use":
        arguments = arguments_text(advisor.get("input"))
        draft.add(Call(as_str(advisor.get("name")), arguments, as_str(advisor.get("id")), run_by="provider"))
    else:
        draft.add(attachment("other", block))


def _add_call(draft: MessageDraft, entry: Json) -> None:
    call = omissions.add_call(draft, entry.get("function"), entry.get("arguments"), jsonish.as_text(entry.get("id")))
    if call is None:
        return
    name = call.name
    if entry.get("parse_error"):
        draft.gaps.append(Gap("unreadable", f"Inspect could not parse the arguments of {name}", ("arguments",)))
    elif any(f'"{scheme}' in call.arguments for scheme in ATTACHMENT_SCHEMES):
        draft.gaps.append(Gap("missing", f"the log lacks an attachment in the arguments of {name}", ("arguments",)))


def gap_of_role(item: Json) -> Gap | None:
    """Return the gap of a message whose role isn't known, since it may be the model's."""
    if as_str(item.get("role")) in ROLES:
        return None
    return unknown_content("role", item.get("role"), ("calls", "results", "text", "prompt"))


def read_usage(counts: Json) -> Usage | None:
    usage = fields.make_usage(
        counts.get("input_tokens"),
        counts.get("output_tokens"),
        cache_read=counts.get("input_tokens_cache_read"),
        cache_write=counts.get("input_tokens_cache_write"),
    )
    # What the counts include depends on the provider and the release. Today's leave cached tokens out of the input.
    return fields.with_whole_counts(
        usage, total=counts.get("total_tokens"), reasoning=counts.get("reasoning_tokens"), assume_cache_apart=True
    )


def read_details(event: Json) -> CallDetails:
    output = as_dict(event.get("output"))
    counts = as_dict(output.get("usage"))
    started_at = fields.as_timestamp(event.get("timestamp"))
    tool_choice = event.get("tool_choice")
    stop_reason = as_str(first_choice(output).get("stop_reason")) or None
    if stop_reason == "unknown" and not counts:
        stop_reason = None  # Inspect's default, on a scripted response that no provider gave
    return CallDetails(
        usage=read_usage(counts),
        cost=fields.as_amount(counts.get("total_cost")),
        model=as_str(output.get("model") or event.get("model")) or None,
        started_at=started_at,
        ms=fields.elapsed_ms(started_at, fields.as_timestamp(event.get("completed"))),
        stop_reason=stop_reason,
        forces_call=tool_choice == "any" or isinstance(tool_choice, dict),
        tools=openai_chat.read_tools(event.get("tools")),
    )


def first_choice(output: Json) -> Json:
    """Return the choice that Inspect goes on with, or {} if there is none."""
    choices = jsonish.as_dicts(output.get("choices"))
    return choices[0] if choices else {}
