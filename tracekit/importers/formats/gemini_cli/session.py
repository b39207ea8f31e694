"""Reading a saved Gemini CLI session as a log."""

from tracekit.core.gaps import EVERYTHING, unknown_content
from tracekit.core.jsonish import Json, add_counts, as_dict, as_dicts, as_str
from tracekit.core.transcript import Call, Message, Part, Usage
from tracekit.importers import fields
from tracekit.importers.endings import NEVER_ENDED, failed_turn
from tracekit.importers.formats import omissions
from tracekit.importers.formats.gemini_cli import tools
from tracekit.importers.formats.gemini_cli.history import History, read_history
from tracekit.providers.drafts import MessageDraft
from tracekit.transcripts.acts.results import GEMINI_SHELL
from tracekit.transcripts.logs import CallDetails, Log, SubAgent

# These are shown to the user, and no model wrote them.
_NOTICES = ("info", "warning", "error")
_OK_BY_STATUS = {"success": True, "error": False, "cancelled": False}
_MESSAGE_KEYS = {"id", "timestamp", "type", "content", "displayContent", "thoughts", "tokens", "model", "toolCalls"}


def read_session(lines: list[Json], sub_agent_files: list[list[Json]]) -> Log:
    sub_agents = {history.session_id: history for history in map(read_history, sub_agent_files) if history.session_id}
    log = Log([], client="gemini-cli")
    reader = _ConversationReader(log, read_history(lines), sub_agents, conversation=0)
    reader.read()
    log.model = reader.model
    log.incomplete = reader.incomplete
    log.started_at, log.seconds = fields.start_and_duration(reader.times)
    return log


class _ConversationReader:
    """A reader that adds one session to a log: the run's own, or a sub-agent's."""

    def __init__(self, log: Log, history: History, sub_agents: dict[str, History], conversation: int) -> None:
        """`sub_agents` has the sessions that no call has claimed yet, and is shared among the readers of a log."""
        self.model: str | None = None
        self.incomplete: str | None = None
        self.times: list[float] = []
        self.ends_with_no_call = False  # its last message is a response that shows no call
        self._log = log
        self._history = history
        self._sub_agents = sub_agents
        self._conversation = conversation
        records = history.messages.values()
        self._names_models = any(record.get("model") for record in records)
        self._recorded_ids = {as_str(call.get("id")) for item in records for call in as_dicts(item.get("toolCalls"))}
        self._recorded_ids.discard("")
        self._answered_ids: set[str] = set()
        self._prompts: list[Message] = []  # those of the latest record, if it was the user's

    def read(self) -> None:
        for message_id, record in self._history.messages.items():
            kind = record.get("type")
            if kind == "user":
                self._add_prompt(record)
            elif kind == "gemini" and self._is_given(record):
                self._add_given_reply(record)
            elif kind == "gemini":
                self._add_response(record, message_id)
            elif kind not in _NOTICES:
                self._log.add_gap(unknown_content("message", kind, EVERYTHING))
            elif kind == "error" and self.incomplete:
                self.incomplete = failed_turn(as_str(record.get("content")))
        self._log.gaps += self._history.gaps

    def _add(self, message: Message, details: CallDetails | None = None) -> None:
        message.conversation = self._conversation
        self.ends_with_no_call = message.role == "assistant" and not message.calls
        self._log.add(message, details)

    def _note_time(self, record: Json) -> float | None:
        timestamp = fields.as_timestamp(record.get("timestamp"))
        if timestamp:
            self.times.append(timestamp)
        return timestamp

    def _add_prompt(self, record: Json) -> None:
        messages = tools.read_content("user", record.get("content"))
        has_results = messages[0].role == "tool"
        self._prompts = []
        for message in messages:
            if message.role == "user":
                message.continues = has_results or tools.is_injected(message.text)
                self._prompts.append(message)
                self._add(message)
            elif message.call_id not in self._answered_ids:  # newer versions write each result twice
                self._add(message)
        if any(not prompt.continues for prompt in self._prompts):
            self._note_time(record)
            self.incomplete = NEVER_ENDED

    def _is_given(self, record: Json) -> bool:
        """Tell whether Gemini CLI wrote a reply itself, as it does when it copies the history after a summary."""
        if not (self._names_models and isinstance(record.get("content"), list)):
            return False
        return not (record.get("model") or record.get("tokens") or record.get("toolCalls"))

    def _add_given_reply(self, record: Json) -> None:
        if any(not prompt.continues for prompt in self._prompts):
            self.incomplete = None
        reply = tools.read_content("model", record["content"])[-1]
        for message in (*self._prompts, reply):
            message.seeded = True
        self._prompts = []
        self._add(reply)

    def _add_response(self, record: Json, message_id: str) -> None:
        self._prompts = []
        draft = self._read_words(record, message_id)
        recorded_calls = []
        for entry in omissions.listed_objects(record.get("toolCalls"), "a list of tool calls", draft.gaps):
            call = omissions.add_call(draft, entry.get("name"), entry.get("args"), as_str(entry.get("id")))
            if call:
                recorded_calls.append((call, entry))
        response = draft.message()

        started_at = self.times[-1] if self.times else None
        details = CallDetails(
            usage=_read_usage(as_dict(record.get("tokens"))),
            model=as_str(record.get("model")) or None,
            started_at=started_at,
            ms=fields.elapsed_ms(started_at, self._note_time(record)),
        )
        self._add(response, details)
        self.model = details.model or self.model
        # Older versions record a call only once it has finished, so a response with nothing in it may have had one.
        self.incomplete = None if response.text and not response.calls else NEVER_ENDED
        if _ends_sub_agent(response):
            self.incomplete = None
        for call, entry in recorded_calls:
            self._add_outcome(call, entry)

    def _read_words(self, record: Json, message_id: str) -> MessageDraft:
        """Read a response's thoughts and text, and the calls that only its content shows."""
        draft = MessageDraft("assistant")
        content = tools.read_content("model", record.get("content"))[-1]
        if not any(part.kind == "reasoning" for part in content.parts):
            for thought in as_dicts(record.get("thoughts")):
                text = fields.join_known("\n", as_str(thought.get("subject")), as_str(thought.get("description")))
                draft.add(Part("reasoning", text or ""))
        draft.add(*[item for item in content.in_order() if not isinstance(item, Call)])
        draft.gaps += content.gaps
        draft.gaps += [unknown_content("field", key) for key in record if key not in _MESSAGE_KEYS and record[key]]
        if not record.get("toolCalls"):
            revised = self._history.revised_content.get(message_id)
            calls = content.calls or (tools.read_content("model", revised)[-1].calls if revised else ())
            for call in calls:
                if call.id not in self._recorded_ids:
                    draft.add(call)
                    self._add_sub_agent(call, session_id="", result="")
        return draft

    def _add_outcome(self, call: Call, entry: Json) -> None:
        """Add the sub-agent that a call started, if any, and then the call's result."""
        result = _read_result(call, entry)
        self._add_sub_agent(call, as_str(entry.get("agentId")), result.text if result else "")
        self._note_time(entry)
        # A command that exits with an error is a "success" too.
        if call.name != GEMINI_SHELL or entry.get("status") != "success":
            call.ok = _OK_BY_STATUS.get(as_str(entry.get("status")))
        if result:
            if call.ok is False:
                result.ok = False
            self._answered_ids.add(call.id)
            self._add(result)

    def _add_sub_agent(self, call: Call, session_id: str, result: str) -> None:
        name = tools.sub_agent_name(call, result)
        history = self._sub_agents.pop(session_id, None)
        if history and any(record.get("type") == "user" for record in history.messages.values()):
            conversation = len(self._log.sub_agents) + 1
            self._log.sub_agents[conversation] = SubAgent(name or call.name, call.id)
            reader = _ConversationReader(self._log, history, self._sub_agents, conversation)
            reader.read()
            # Some versions leave out the call to `complete_task`, so the last response looks empty.
            has_returned = bool(result) and reader.ends_with_no_call
            if reader.incomplete and not has_returned:
                self._log.add_gap(omissions.unfinished_sub_agent(name or call.name))
        elif name or session_id:
            self._log.add_gap(omissions.unseen_sub_agent(name or call.name))


def _ends_sub_agent(response: Message) -> bool:
    return any(call.name == "complete_task" for call in response.calls)


def _read_result(call: Call, entry: Json) -> Message | None:
    if not entry.get("result"):
        return None
    messages = tools.read_content("user", entry["result"])
    results = [message for message in messages if message.role == "tool"]
    # After an edit of the history, each call has the results of all the calls that were made with it.
    if len(results) > 1:
        results = [result for result in results if result.call_id == call.id]
    result = results[0] if results else Message("tool")
    if messages[-1].role == "user":  # what came beside the result, such as an image
        result.text = fields.join_known("\n", result.text, messages[-1].text) or ""
        result.parts += messages[-1].parts
        result.gaps += messages[-1].gaps
    result.call_id = call.id
    result.name = call.name
    return result


def _read_usage(tokens: Json) -> Usage | None:
    return fields.make_usage(
        input=add_counts(tokens.get("input"), tokens.get("tool")),
        output=add_counts(tokens.get("output"), tokens.get("thoughts")),
        cache_read=tokens.get("cached"),
    )
