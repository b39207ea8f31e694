"""The reading of a stored session into a Log. Each thread becomes a conversation."""

import re

from msgspec import Struct
from msgspec.structs import replace

from tracekit.core import jsonish
from tracekit.core.gaps import UNSEEN_SUB_AGENT, Gap
from tracekit.core.jsonish import Json, as_count, as_dict, as_dicts, as_str, one_or_many
from tracekit.core.text import clip
from tracekit.core.transcript import Call, Message
from tracekit.importers import fields
from tracekit.importers.endings import NEVER_ENDED, ends_in_mid_turn
from tracekit.importers.formats.claude_code import inputs, results
from tracekit.importers.formats.claude_code.lines import content_of, gap_of, is_message
from tracekit.importers.formats.claude_code.threads import DELEGATING_TOOLS, Session, Thread
from tracekit.importers.formats.omissions import SUB_AGENT_WORK
from tracekit.providers.dialects import anthropic
from tracekit.transcripts.logs import CallDetails, Log, SubAgent

# The model that Claude Code names for a reply that no model wrote.
_SYNTHETIC_MODEL = "<synthetic>"
# The result of this tool is the last line of a session that was asked for JSON.
_ANSWER_TOOL = "StructuredOutput"
# The errors after which a sub-agent never started.
_REFUSED = re.compile(r"<tool_use_error>|(?:Error: )?(?:Agent type '|Permission to use|Claude requested permissions)")


class _Conversation(Struct):
    """What a thread has had so far."""

    number: int
    messages: list[Message] = []
    last_time: float | None = None
    failure: str | None = None  # why it has stopped, until the model answers again


class _Response(Struct):
    """A response, each of whose content blocks has a line of its own."""

    position: int
    blocks: list[object] = []


class _CallState(Struct):
    """A call, with where it was made and what is known of its result."""

    call: Call
    position: int
    result: Message | None = None
    details: Json = {}


class _LogBuilder:
    """A builder that turns the entries of one session into a Log."""

    def __init__(self, session: Session) -> None:
        self.log = Log([])
        self._session = session
        self._conversations: dict[Thread, _Conversation] = {}
        self._responses: dict[tuple[int, str], _Response] = {}  # by conversation and message id
        self._calls: dict[str, _CallState] = {}  # by id
        self._results: list[Json] = []
        self._awaits_result_line = False
        self._queue: list[str] = []  # the prompts that were typed while it was busy, and not yet sent
        self._has_attachments = any(line.get("type") == "attachment" for line, _ in session.entries)

    def add(self, line: Json, thread: Thread) -> None:
        kind = line.get("type")
        if is_message(line):
            if kind == "user":
                self._add_inputs(inputs.read_input(line), line, thread)
            else:
                self._add_response(line, self._conversation(thread))
            self._conversation(thread).last_time = fields.as_timestamp(line.get("timestamp"))
        elif kind == "attachment":
            self._add_inputs(inputs.read_attachment(as_dict(line.get("attachment"))), line, thread)
        elif kind == "queue-operation":
            self._add_queue_operation(line, thread)
        elif kind == "result":
            self._results.append(line)
            self._note_stop_reason(as_str(line.get("stop_reason")), thread)
            self._awaits_result_line = False
        elif kind == "system" and line.get("subtype") == "init":
            self._awaits_result_line = True
        elif kind == "system" and line.get("subtype") == "local_command" and thread in self._conversations:
            _mark_command_as_local(self._conversation(thread))

        gap = None if is_message(line) else gap_of(line)
        if gap:
            self.log.add_gap(gap)

    def _conversation(self, thread: Thread) -> _Conversation:
        return self._conversations.setdefault(thread, _Conversation(len(self._conversations)))

    def _append(self, message: Message, line: Json, conversation: _Conversation) -> None:
        message.conversation = conversation.number
        message.seeded = message.seeded or as_str(line.get("uuid")) in self._session.copied
        conversation.messages.append(message)
        self.log.add(message)

    def _add_inputs(self, messages: list[Message], line: Json, thread: Thread) -> None:
        for message in messages:
            conversation = self._conversation(thread)
            state = self._calls.get(message.call_id) if message.role == "tool" else None
            if state:
                state.result = message
                state.details = inputs.details_of_result(line)
                inputs.set_exit_code(message, state.call, state.details)
            elif message.role == "user" and message.text.startswith(inputs.COMMAND_OUTPUT):
                _mark_command_as_local(conversation)
            elif message.role == "user" and message.text.startswith(inputs.INTERRUPTION):
                conversation.failure = "its last turn was interrupted"
            self._append(message, line, conversation)

    def _note_stop_reason(self, reason: str, thread: Thread) -> None:
        """Give a turn's last response the reason in its result. A stream writes responses before they have one."""
        if not reason or thread not in self._conversations:
            return
        for position, details in reversed(self.log.details.items()):
            if self.log.messages[position].conversation == self._conversations[thread].number:
                details.stop_reason = reason
                return

    def _add_queue_operation(self, line: Json, thread: Thread) -> None:
        """Follow the queue of prompts. In releases without attachments, nothing else shows one sent in mid-turn."""
        operation = line.get("operation")
        text = as_str(line.get("content"))
        if operation == "enqueue":
            self._queue.append(text)
        elif operation == "popAll":  # taken back for editing
            self._queue.clear()
        elif self._queue:
            text = self._queue.pop(self._queue.index(text) if text in self._queue else 0)
            if operation == "remove" and text and not self._has_attachments:
                self._add_inputs(inputs.read_attachment({"type": "queued_command", "prompt": text}), line, thread)

    def _add_response(self, line: Json, conversation: _Conversation) -> None:
        """Add one line of a response. The last one has its final usage and its stop reason."""
        log = self.log
        body = as_dict(line["message"])
        next_position = len(log.messages)
        key = (conversation.number, as_str(body.get("id")) or str(next_position))
        response = self._responses.setdefault(key, _Response(next_position))
        is_api_error = bool(line.get("isApiErrorMessage") or line.get("error"))
        if response.position == next_position:
            is_synthetic = body.get("model") == _SYNTHETIC_MODEL or bool(line.get("isApiErrorMessage"))
            self._append(Message("assistant", seeded=is_synthetic), line, conversation)
            model = as_str(body.get("model")) or None
            log.details[next_position] = CallDetails(model=model, started_at=conversation.last_time)

        message = log.messages[response.position]
        _add_blocks(response.blocks, content_of(line))
        _fill_in(message, response.blocks)
        if line.get("aborted"):
            message.gaps += (Gap("cut-short", "a response was interrupted"),)
        for call in message.calls:
            if call.id not in self._calls or self._calls[call.id].position != response.position:
                self._calls[call.id] = _CallState(call, response.position)

        details = log.details[response.position]
        details.usage = anthropic.read_usage(body.get("usage")) or details.usage
        details.stop_reason = as_str(body.get("stop_reason")) or details.stop_reason
        details.ms = fields.elapsed_ms(details.started_at, fields.as_timestamp(line.get("timestamp")))
        if is_api_error:
            conversation.failure = f"its last model call failed ({clip(message.text)})"
        elif not message.seeded:
            conversation.failure = None
        if not message.seeded and self._conversations.get(self._session.main) is conversation:
            log.model = details.model or log.model
            self._awaits_result_line = self._awaits_result_line or bool(self._results)

    def finish(self) -> None:
        log = self.log
        # A sub-agent's file that is imported alone has no main thread.
        main = self._conversations.get(self._session.main) or next(iter(self._conversations.values()), None)
        main = main or _Conversation(number=0)
        log.main = (main.number,)
        log.model = log.model or next((details.model for details in log.details.values()), None)
        log.incomplete = self._why_incomplete(main)
        if self._results:
            results.apply_totals(log, self._results)
        for thread, conversation in self._conversations.items():
            if conversation is not main:
                call_id = thread.call_ids[0] if thread.call_ids else None
                log.sub_agents[conversation.number] = SubAgent(thread.agent_type or None, call_id)
                self._check_sub_agent(thread, conversation)
        self._add_missing_sub_agents()

    def _why_incomplete(self, main: _Conversation) -> str | None:
        if self._awaits_result_line:
            return main.failure or NEVER_ENDED
        if self._results:
            return results.failure_of(self._results[-1]) or main.failure
        return main.failure or (NEVER_ENDED if self._is_unfinished(main) else None)

    def _is_unfinished(self, conversation: _Conversation) -> bool:
        messages = [message for message in conversation.messages if not message.text.startswith(inputs.COMMAND)]
        last = next((message for message in reversed(messages) if not message.continues), None)
        last_call = self._calls.get(last.call_id) if last and last.role == "tool" and last.ok else None
        has_answered = last_call is not None and last_call.call.name == _ANSWER_TOOL
        return not has_answered and ends_in_mid_turn(messages)

    def _check_sub_agent(self, thread: Thread, conversation: _Conversation) -> None:
        """Add a gap if a sub-agent did more than its lines show. Those that no call started only do chores."""
        states = [self._calls[call_id] for call_id in thread.call_ids if call_id in self._calls]
        if not states:
            return
        last = states[-1]
        calls_shown = sum(len(message.calls) for message in conversation.messages)
        calls_made = as_count(last.details.get("totalToolUseCount")) or 0
        is_in_background = last.details.get("isAsync") or as_dict(last.call.args).get("run_in_background")
        has_returned = last.result is not None and not is_in_background
        is_unfinished = self._is_unfinished(conversation) and not conversation.failure
        if calls_made > calls_shown or (is_unfinished and not has_returned):
            gap = Gap("missing", "a sub-agent's lines stop before it did", SUB_AGENT_WORK)
        elif is_unfinished and last.result and last.result.ok and not self.log.usage:
            # Progress lines leave out the last response, whose text is the call's result.
            gap = Gap("missing", "the log leaves out a sub-agent's last model call", ("usage",))
        else:
            return
        self.log.gaps.append(replace(gap, message=last.position, conversation=conversation.number))

    def _add_missing_sub_agents(self) -> None:
        answered = [
            thread
            for thread, conversation in self._conversations.items()
            if any(message.role == "assistant" for message in conversation.messages)
        ]
        served = {call_id for thread in answered for call_id in thread.call_ids}
        # A workflow's agents name no call.
        has_unlinked_agents = any(not thread.call_ids and thread is not self._session.main for thread in answered)
        for call_id, state in self._calls.items():
            name = state.call.name
            delegates = name in DELEGATING_TOOLS or "agentId" in state.details
            delegates = delegates or (name == "Workflow" and not has_unlinked_agents)
            was_refused = state.result and state.result.ok is False and _REFUSED.match(state.result.text)
            if not delegates or was_refused or call_id in served or self.log.messages[state.position].seeded:
                continue
            hides = [hidden for hidden in SUB_AGENT_WORK if hidden != "usage" or not self.log.usage]
            if state.details.get("totalToolUseCount") == 0:  # all that it said is the call's result
                hides = [hidden for hidden in hides if hidden == "usage"]
            if hides:
                detail = f"the transcript of a sub-agent that {clip(name)} started is missing"
                gap = Gap("missing", detail, tuple(hides), message=state.position, conversation=UNSEEN_SUB_AGENT)
                self.log.gaps.append(gap)


def _mark_command_as_local(conversation: _Conversation) -> None:
    """Note that the last message is a slash command that prints its own answer, and was never sent to the model."""
    if conversation.messages and conversation.messages[-1].text.lstrip().startswith(inputs.COMMAND):
        conversation.messages[-1].continues = True


def _add_blocks(blocks: list[object], content: object) -> None:
    """Add a line's content to a response's blocks. Some releases repeat the earlier blocks, or a text as it grows."""
    if isinstance(content, str):
        content = [{"type": "text", "text": content}]
    earlier = list(blocks)
    for block in one_or_many(content):
        last_text = as_str(as_dict(blocks[-1]).get("text")) if earlier else ""
        if block in earlier:
            continue
        if last_text and as_str(as_dict(block).get("text")).startswith(last_text):
            blocks[-1] = block
        else:
            blocks.append(block)


def _fill_in(message: Message, blocks: list[object]) -> None:
    content = anthropic.read_content("assistant", blocks).message()
    message.text = content.text
    message.calls = content.calls
    message.parts = content.parts
    message.order = content.order
    message.gaps = content.gaps


def read(record: bytes) -> Log:
    session = Session(as_dicts(jsonish.loads(record)))
    builder = _LogBuilder(session)
    log = builder.log
    timestamps = []
    for line, thread in session.entries:
        builder.add(line, thread)
        log.folder = log.folder or as_str(line.get("cwd")) or None
        version = as_str(line.get("version") or line.get("claude_code_version"))
        if version:
            log.client = f"claude-code/{version}"
        if is_message(line) and as_str(line.get("uuid")) not in session.copied:
            timestamps.append(fields.as_timestamp(line.get("timestamp")))
    log.started_at, log.seconds = fields.start_and_duration(timestamps)
    builder.finish()
    return log
