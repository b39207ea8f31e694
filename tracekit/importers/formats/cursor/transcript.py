"""Cursor's agent transcripts, which have no results, model, usage or session id."""

import re
from collections.abc import Iterator
from typing import Any

from tracekit.core import jsonish
from tracekit.core.gaps import Gap, unknown_content
from tracekit.core.jsonish import Json, as_dict, as_str
from tracekit.core.transcript import Call, Message, Part
from tracekit.importers.files.inputs import InputFile
from tracekit.importers.files.scanning import compact
from tracekit.importers.formats import omissions
from tracekit.importers.importer import FoundRun
from tracekit.providers.dialects import anthropic
from tracekit.providers.drafts import MessageDraft, arguments_text, flag_text_beside_results
from tracekit.transcripts.logs import Log

_TURN_ENDED = "turn_ended"
# It stands for the model's reasoning, after the text of a response.
_HIDDEN_REASONING = "[REDACTED]"
_QUERY_OPENING = "<user_query>"
_QUERY_CLOSING = "</user_query>"
# Text that Cursor itself writes in the user's name, as when a background task has finished.
_INJECTED_TEXT = re.compile(
    r"\s*(?:<(?:system_notification|system_reminder|timestamp|user_info)>"
    r"|Briefly inform the user about the task result|Perform any necessary follow-up actions)"
)
_DELEGATING_TOOLS = ("Task", "Subagent", "Agent")
# These run the tool that their `toolName` names.
_DISPATCHING_TOOLS = ("CallMcpTool", "CallDynamicTool")

_NO_RESULTS = Gap("missing", "Cursor's transcripts leave out the results of tool calls", ("results",))
_NO_CALLS = Gap("missing", "the transcript may be from a version of Cursor that leaves out tool calls", ("calls",))


def is_transcript_line(line: Json) -> bool:
    if line.get("type") == _TURN_ENDED:
        return "status" in line
    if "type" in line or "content" in line or "role" not in line:
        return False
    return "content" in as_dict(line.get("message"))


def split_transcript(source: InputFile) -> Iterator[FoundRun]:
    lines = []
    stable_items = []
    follows_response = False
    for value, line in source.objects():
        lines.append(compact(value.raw))
        # Cursor removes the line that ends a turn when the next one begins, so the end is noted in either case.
        if follows_response and line.get("role") != "assistant":
            stable_items.append(b"end of turn")
        if line.get("type") != _TURN_ENDED:
            stable_items.append(lines[-1])
        follows_response = line.get("role") == "assistant"
    if lines:
        problem = "some of its messages could not be read" if source.bad_records else None
        yield FoundRun(b"[%s]" % b",\n".join(lines), key="", stable_items=stable_items or lines, problem=problem)


def read_transcript(lines: list[Json]) -> Log:
    log = Log([])
    for line in lines:
        role = line.get("role")
        content = as_dict(line.get("message")).get("content")
        if role == "user":
            prompts = read_prompt(content)
            log.messages += prompts
            if any(not prompt.continues for prompt in prompts):
                log.incomplete = omissions.NEVER_ENDED
        elif role == "assistant":
            _add_response(log, content)
        elif line.get("type") != _TURN_ENDED:
            log.add_gap(unknown_content("role", role) if role else unknown_content("record", line.get("type")))
        elif line.get("status") == "success":
            log.incomplete = None
        else:
            log.incomplete = omissions.failed_turn(jsonish.as_text(line.get("error") or line.get("status")))

    if any(message.calls for message in log.messages):
        log.gaps.append(_NO_RESULTS)
    # The versions that mark the end of a turn also record calls.
    elif not any(line.get("type") == _TURN_ENDED for line in lines):
        log.gaps.append(_NO_CALLS)
    return log


def read_prompt(content: Any) -> list[Message]:
    """Read a user's line. What Cursor put around the query becomes a message of its own, which begins no turn."""
    if not isinstance(content, str | list):
        return [Message("user", gaps=(omissions.unreadable("the content of a message"),))]
    messages = flag_text_beside_results(anthropic.read_content("user", content).messages())
    prompt = messages[-1]
    if prompt.role != "user":
        return messages
    before, opening, rest = prompt.text.partition(_QUERY_OPENING)
    query, closing, after = rest.rpartition(_QUERY_CLOSING)
    if opening and closing:
        prompt.text = query.strip()
        context = f"{before}{after}".strip()
        if context:
            messages.insert(-1, Message("user", context, continues=True))
    if _INJECTED_TEXT.match(prompt.text):
        prompt.continues = True
    return messages


def _add_response(log: Log, content: Any) -> None:
    draft = MessageDraft("assistant")
    add_blocks(draft, content)
    response = draft.message()
    log.add(response)
    log.incomplete = omissions.NEVER_ENDED if response.calls else None
    for call in response.calls:
        if call.name in _DELEGATING_TOOLS:
            log.add_gap(omissions.unseen_sub_agent(as_str(as_dict(call.args).get("subagent_type")) or call.name))


def add_blocks(draft: MessageDraft, content: Any) -> None:
    """Add the content of an assistant's line to its message."""
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    if blocks is None:
        draft.gaps.append(omissions.unreadable("the content of a message"))
    for block in omissions.listed_objects(blocks, "the content of a message", draft.gaps):
        kind = block.get("type")
        if kind == "text":
            _add_text(draft, block.get("text"))
        elif kind == "thinking":
            draft.add(Part("reasoning", as_str(block.get("thinking"))))
        elif kind == "tool_use":
            _add_call(draft, block)
        else:
            draft.add_unknown("block", kind, block)


def _add_text(draft: MessageDraft, text: Any) -> None:
    if as_str(text).rpartition("\n")[2] == _HIDDEN_REASONING:
        draft.add(Part("reasoning", _HIDDEN_REASONING))
        text = text.removesuffix(_HIDDEN_REASONING).rstrip()
    omissions.add_text(draft, text)


def _add_call(draft: MessageDraft, block: Json) -> None:
    arguments = block.get("input")
    if isinstance(arguments, str) and jsonish.loads_or(arguments) is None:
        arguments = {"input": arguments}  # a tool such as ApplyPatch takes plain text
    call = omissions.add_call(draft, block.get("name"), arguments, as_str(block.get("id")))
    if call and call.name in _DISPATCHING_TOOLS:
        request = as_dict(call.args)
        if as_str(request.get("toolName")):
            draft.add(Call(request["toolName"], arguments_text(request.get("arguments")), nested=True))
