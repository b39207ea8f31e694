"""Cursor's agent transcripts, which have no results, model, usage or session id."""

import re
from collections.abc import Sequence
from typing import Any

from tracekit.core import jsonish
from tracekit.core.gaps import EVERYTHING, Gap, unknown_content, unreadable
from tracekit.core.jsonish import Json, as_dict, as_str
from tracekit.core.transcript import Call, Message, Part
from tracekit.importers.endings import NEVER_ENDED, failed_turn
from tracekit.importers.formats import omissions
from tracekit.providers.dialects import anthropic
from tracekit.providers.drafts import MessageDraft, arguments_text, flag_text_beside_results
from tracekit.transcripts.logs import Log, SubAgent

TURN_ENDED = "turn_ended"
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
    if line.get("type") == TURN_ENDED:
        return "status" in line
    if "type" in line or "content" in line or "role" not in line:
        return False
    return "content" in as_dict(line.get("message"))


def read_transcript(lines: list[Json], sub_agent_files: Sequence[list[Json]] = ()) -> Log:
    reader = _TranscriptReader(sub_agent_files)
    log = reader.log
    log.incomplete = reader.add_conversation(lines, conversation=0)
    while reader.unclaimed_files:
        reader.add_sub_agent(reader.unclaimed_files[0], SubAgent())

    if any(message.calls for message in log.messages):
        log.gaps.append(_NO_RESULTS)
    # The versions that mark the end of a turn also record calls.
    elif not any(line.get("type") == TURN_ENDED for line in lines):
        log.gaps.append(_NO_CALLS)
    return log


class _TranscriptReader:
    """A reader of a transcript and those of its sub-agents, which only their prompts link to a call."""

    def __init__(self, sub_agent_files: Sequence[list[Json]]) -> None:
        self.log = Log([])
        self.unclaimed_files = [lines for lines in sub_agent_files if _prompts_in(lines)]
        if len(self.unclaimed_files) < len(sub_agent_files):
            self.log.gaps.append(omissions.unseen_sub_agent("unnamed"))
        # A call can resume a sub-agent, whose file then has several prompts.
        self._later_prompts = [prompt for lines in self.unclaimed_files for prompt in _prompts_in(lines)[1:]]

    def add_conversation(self, lines: list[Json], conversation: int) -> str | None:
        """Add the lines of one file. Returns why they are incomplete, or None."""
        incomplete = None
        for line in lines:
            role = line.get("role")
            content = as_dict(line.get("message")).get("content")
            if role == "user":
                for message in read_prompt(content):
                    message.conversation = conversation
                    self.log.add(message)
                    if not message.continues:
                        incomplete = NEVER_ENDED
            elif role == "assistant":
                response = self._add_response(content, conversation)
                incomplete = NEVER_ENDED if response.calls else None
            elif line.get("type") != TURN_ENDED:
                noun = "role" if role else "record"
                self.log.add_gap(unknown_content(noun, role or line.get("type"), EVERYTHING))
            elif line.get("status") == "success":
                incomplete = None
            else:
                incomplete = failed_turn(jsonish.as_text(line.get("error") or line.get("status")))
        return incomplete

    def add_sub_agent(self, lines: list[Json], sub_agent: SubAgent) -> None:
        self.unclaimed_files.remove(lines)
        conversation = len(self.log.sub_agents) + 1
        self.log.sub_agents[conversation] = sub_agent
        if self.add_conversation(lines, conversation) == NEVER_ENDED:  # it may still run in the background
            self.log.add_gap(omissions.unfinished_sub_agent(sub_agent.name or "unnamed"))

    def _add_response(self, content: Any, conversation: int) -> Message:
        draft = MessageDraft("assistant")
        add_blocks(draft, content)
        response = draft.message()
        response.conversation = conversation
        self.log.add(response)
        for call in response.calls:
            if call.name in _DELEGATING_TOOLS:
                self._follow_delegation(call)
        return response

    def _follow_delegation(self, call: Call) -> None:
        name = as_str(as_dict(call.args).get("subagent_type"))
        prompt = as_str(as_dict(call.args).get("prompt")).strip()
        lines = next((lines for lines in self.unclaimed_files if _prompts_in(lines)[0] == prompt), None)
        if lines:
            call.id = call.id or f"task-{len(self.log.sub_agents) + 1}"
            self.add_sub_agent(lines, SubAgent(name or None, call.id))
        elif prompt not in self._later_prompts:
            self.log.add_gap(omissions.unseen_sub_agent(name or call.name))


def _prompts_in(lines: list[Json]) -> list[str]:
    contents = [as_dict(line.get("message")).get("content") for line in lines if line.get("role") == "user"]
    return [read_prompt(content)[-1].text.strip() for content in contents]


def read_prompt(content: Any) -> list[Message]:
    """Read a user's line. What Cursor put around the query becomes a message of its own, which begins no turn."""
    if not isinstance(content, str | list):
        return [Message("user", gaps=(unreadable("the content of a message"),))]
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


def add_blocks(draft: MessageDraft, content: Any) -> None:
    """Add the content of an assistant's line to its message."""
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    if blocks is None:
        draft.gaps.append(unreadable("the content of a message"))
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
