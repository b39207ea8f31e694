"""This module defines the draft of a transcript, and the rules that apply to it whatever its source is."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from tracekit.core.gaps import Gap
from tracekit.core.settings import Settings
from tracekit.core.transcript import Call, Conversation, Message, Step, Tool
from tracekit.transcripts.prompt_patterns import is_in_prompt


class TranscriptDraft(Struct):
    """A run's conversations, messages and steps as its source gave them, still without rounds, turns or totals."""

    conversations: list[Conversation] = []
    messages: list[Message] = []
    steps: list[Step] = []
    toolsets: list[list[Tool]] = []
    main: tuple[int, ...] | None = None  # the conversations that answer the user, if the source says which those are
    served_calls: dict[int, str] = {}  # by a sub-agent's conversation: the id of its call, if the source gives that
    gaps: list[Gap] = []  # those that belong to no message
    folder: str | None = None  # the working folder, if the source gives it

    def add_toolset(self, tools: list[Tool]) -> int:
        """Add a list of offered tools, unless the draft has it already. Returns its index in `toolsets`."""
        if tools not in self.toolsets:
            self.toolsets.append(tools)
        return self.toolsets.index(tools)


def system_text(system: Iterable[Message]) -> str:
    """Join system messages into one prompt."""
    return "\n".join(message.text for message in system)


def role_of(system: Iterable[Message], settings: Settings) -> str | None:
    """Return the name under [roles] of whoever has this system prompt, or None for the agent."""
    if not settings.roles:
        return None
    return name_for_prompt(system_text(system), settings.roles)


def name_for_prompt(prompt: str, patterns: Mapping[str, str]) -> str | None:
    """Return the first name whose pattern is found in a prompt."""
    for name, pattern in patterns.items():
        if is_in_prompt(pattern, prompt):
            return name
    return None


def pair_result(unanswered: list[Call], result: Message, position: int) -> bool:
    """Give the tool result at `position` to the call that it answers, and remove that call from `unanswered`.

    `unanswered` holds the calls of one response. Returns False if the result answers none of them.
    """
    # Results nearly always come in the order of their calls, and this runs for each one in a store.
    is_in_order = unanswered and result.call_id and unanswered[0].id == result.call_id
    index = 0 if is_in_order else _find_answered_call(unanswered, result)
    if index is None:
        return False
    call = unanswered.pop(index)
    call.result = result.text
    call.result_message = position
    if result.exit_code is not None:
        call.exit_code = result.exit_code
        call.ok = result.exit_code == 0
    if result.ok is not None:
        call.ok = result.ok
    result.name = result.name or call.name
    return True


def _find_answered_call(calls: list[Call], result: Message) -> int | None:
    """Return the index of the call that a result answers: by its id, else by the tool's name."""
    for index, call in enumerate(calls):
        if call.id and call.id == result.call_id:
            return index
    # Gemini and Ollama calls have no ids, and some clients add their own afterwards.
    for index, call in enumerate(calls):
        both_have_ids = call.id and result.call_id
        name_fits = not result.name or result.name == call.name
        if name_fits and not both_have_ids:
            return index
    return None
