"""This module decides which conversation each linked model call belongs to.

A conversation is one agent's. A *thread* is a history, which several conversations share when an agent takes over
another's messages under a system prompt of its own.
"""

from collections.abc import Hashable

from tracekit.core.settings import Settings
from tracekit.core.transcript import Call, Conversation
from tracekit.transcripts import wording
from tracekit.transcripts.draft import TranscriptDraft, name_for_prompt
from tracekit.transcripts.linking import ModelCall, begins_aside

# A system prompt without its times, and its name under [agents].
_Identity = tuple[str, str | None]
_MAX_WAITING_CALLS = 64
_MAX_TEMPLATES_TRIED = 16


class ConversationFinder:
    """The conversations of a draft so far. `find` places the next call, and `add` notes it once it is in the draft."""

    def __init__(self, draft: TranscriptDraft, settings: Settings) -> None:
        self.threads: list[int] = []  # for each conversation, the first one of its thread
        self._draft = draft
        self._agents = settings.agents
        self._identities: dict[str, _Identity] = {}  # by system text
        self._conversations: dict[ModelCall, int] = {}
        self._latest_calls: dict[tuple[_Identity, str | None], ModelCall] = {}  # by identity and role
        self._by_first_message: dict[Hashable, ModelCall] = {}
        self._in_thread: dict[tuple[int, _Identity], int] = {}
        self._tool_calls: list[Call] = []
        self._without_system: list[ModelCall] = []

    def find(self, call: ModelCall) -> tuple[int, ModelCall | None]:
        """Return a call's conversation, adding it if it is new, and the earlier call whose history this one follows."""
        parent = call.parent
        if parent is None:
            # Agents that work side by side under one system prompt are told apart by their first messages.
            with_same_start = self._by_first_message.get(self._start(call))
            if with_same_start and len(call.history) > 1:
                return self._conversations[with_same_start], with_same_start
            latest = self._with_same_template(call) or self._latest_calls.get((self._identity(call), call.role))
            if latest is None or self._starts_afresh(call, latest):
                return self._begin(call), None
            return self._conversations[latest], latest

        if begins_aside(call):
            conversation = self._begin(call)
            aside = self._draft.conversations[conversation]
            aside.is_aside = True
            aside.relation = None if call.role else "side"
            aside.note = f"a side request on a copy of conversation {self._conversations[parent] + 1}"
            return conversation, parent
        if call.is_aside or self._is_same_agent(call, parent):
            return self._conversations[parent], parent
        thread = self.threads[self._conversations[parent]]
        returning = self._in_thread.get((thread, self._identity(call)))
        latest = self._latest_calls.get((self._identity(call), call.role))
        if returning is None and latest and call.request.tools and call.request.tools == latest.request.tools:
            returning = self._conversations[latest]
        return (self._begin(call, thread) if returning is None else returning), parent

    def add(self, call: ModelCall, conversation: int, response: int | None) -> None:
        self._conversations[call] = conversation
        if not call.is_aside:
            self._latest_calls[self._identity(call), call.role] = call
            self._by_first_message[self._start(call)] = call
            if not call.system_text:
                self._without_system.append(call)
            self._in_thread[self.threads[conversation], self._identity(call)] = conversation
        if response is not None:
            self._tool_calls += self._draft.messages[response].calls

    def _begin(self, call: ModelCall, thread: int | None = None) -> int:
        conversation = len(self._draft.conversations)
        self._draft.conversations.append(Conversation(role=call.role, model=call.request.model))
        self.threads.append(conversation if thread is None else thread)
        return conversation

    def _identity(self, call: ModelCall) -> _Identity:
        text = call.system_text
        if text not in self._identities:
            self._identities[text] = (wording.without_times(text), name_for_prompt(text, self._agents))
        return self._identities[text]

    def _start(self, call: ModelCall) -> Hashable:
        return self._identity(call), call.role, tuple(call.keys[:1]), len(call.request.tools)

    def _is_same_agent(self, call: ModelCall, parent: ModelCall) -> bool:
        """Say whether a call is its parent's agent again: by its system prompt, or else by its tools."""
        prompt, name = self._identity(call)
        parent_prompt, parent_name = self._identity(parent)
        if name or parent_name:
            return name == parent_name
        if prompt == parent_prompt:
            return True
        has_same_tools = bool(call.request.tools) and call.request.tools == parent.request.tools
        return has_same_tools and wording.begin_alike(prompt, parent_prompt)

    def _starts_afresh(self, call: ModelCall, latest: ModelCall) -> bool:
        """Say whether a call with no parent is no part of the latest conversation that has its system prompt."""
        if any(message.role == "assistant" for message in call.history):
            return False
        question = _question(call)
        if question == _question(latest) and call.request.tools == latest.request.tools:
            return False
        for waiting in self._tool_calls[-_MAX_WAITING_CALLS:]:
            if waiting.result is None and self._is_task_of(waiting, question, latest):
                return True
        if latest.reply is None:
            return False
        if call.system_text:
            # Under one general system prompt, a judge may follow the agent. A history that is pasted in is no judge.
            has_history = wording.quotes(question, _question(latest)) and not wording.asks_for_judgement(question)
            return wording.passes_on(question, latest.reply.text) and not has_history
        # Without system prompts, only the tools and the words tell one agent from the next.
        if call.request.tools != latest.request.tools:
            return True
        passes_on = wording.uses_answer(question, latest.reply.text) or wording.overlaps(question, _question(latest))
        return passes_on and not call.request.tools and not wording.share_template(question, _question(latest))

    def _is_task_of(self, waiting: Call, question: str, latest: ModelCall) -> bool:
        """Say whether a question passes on a call's argument, and the latest conversation's question didn't."""
        return any(
            wording.passes_on(question, text) and not wording.passes_on(_question(latest), text)
            for text in wording.texts_in(waiting.args)
        )

    def _with_same_template(self, call: ModelCall) -> ModelCall | None:
        """For a call with no system prompt, return the latest one whose question began as its own does."""
        if call.system_text or any(message.role == "assistant" for message in call.history):
            return None
        for other in reversed(self._without_system[-_MAX_TEMPLATES_TRIED:]):
            if wording.share_template(_question(call), _question(other)):
                return other
        return None


def _question(call: ModelCall) -> str:
    """Return the user's last words in a call's history."""
    for message in reversed(call.history):
        if message.role == "user":
            return wording.user_words(message.text)
    return ""
