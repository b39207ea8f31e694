"""This module finds the conversations that work inside another one's tool call, and the call that each serves."""

from collections.abc import Iterator
from functools import cached_property

from tracekit.core.transcript import Call, Detail, Round, Step
from tracekit.transcripts import wording
from tracekit.transcripts.speakers import Speaker, is_handoff, opening_text

# The arguments with which frameworks ask for a type of sub-agent.
_TYPE_ARGUMENTS = ("subagent_type", "agent_type", "agent_name", "agent", "coworker")


def type_asked_for(call: Call) -> str:
    """Return the type of sub-agent that a call asks for. An agent that is used as a tool has that tool's name."""
    args = call.args
    if isinstance(args, dict):
        for key in _TYPE_ARGUMENTS:
            if isinstance(args.get(key), str) and args[key]:
                return str(args[key])
    return call.name


class CallFinder:
    """The calls of a run, among which a conversation's place is looked for."""

    def __init__(self, rounds: list[Round], detail: Detail) -> None:
        self._detail = detail
        self._calls = [
            (round_.conversation, call) for round_ in rounds if not round_.answers_by_call for call in round_.calls
        ]
        self._served: set[int] = set()  # the calls that have a sub-agent, by object id

    def by_id(self, call_id: str) -> Call | None:
        return self._first_calls_by_id.get(call_id)

    def waiting_during(self, speaker: Speaker, step: Step) -> list[Call]:
        """Return the other conversations' calls that were made before a step, and went on with their results after."""
        messages = self._detail.messages
        return [
            call
            for conversation, call in self._waiting_calls.get(_last_position(step), ())
            if speaker.conversation not in (conversation, messages[call.result_message or 0].conversation)
        ]

    def served_by(self, speaker: Speaker) -> Call | None:
        """Return the call that a conversation works for, or None if nothing shows that it works for one."""
        first = speaker.steps[0]
        task = opening_text(self._detail, first)
        waiting = self.waiting_during(speaker, first)
        if not waiting or not self.waiting_during(speaker, speaker.steps[-1]):
            return self._started_in_background(speaker, task)

        def evidence(call: Call) -> tuple[bool, bool, bool]:
            gave_task = any(wording.passes_on(task, text) for text in wording.texts_in(call.args))
            got_answer = wording.passes_on(call.result or "", speaker.output)
            return got_answer, gave_task, id(call) not in self._served

        call = max(waiting, key=evidence)
        got_answer, gave_task, _ = evidence(call)
        # A background agent may begin and end during another call of its parent, whose result then has its report.
        starter = None if gave_task else self._started_in_background(speaker, task)
        if starter:
            return starter
        if not (gave_task or got_answer or (speaker.tools and not is_handoff(call))):
            return None
        self._served.add(id(call))
        return call

    def _started_in_background(self, speaker: Speaker, task: str) -> Call | None:
        """Return the call whose argument is this very task, if its caller went on without waiting."""
        position = _last_position(speaker.steps[0])
        messages = self._detail.messages
        key = wording.copy_key(task)
        for conversation, call in reversed(self._calls_by_argument.get(key, [])):
            if conversation == speaker.conversation or call.message > position or call.result_message is None:
                continue
            if messages[call.result_message].conversation == conversation and not is_handoff(call):
                # A search for the user's own question, which a later stage is asked too, starts nobody.
                was_asked = self._first_user_messages.get(key, call.message) < call.message
                return None if was_asked else call
        return None

    @cached_property
    def _first_calls_by_id(self) -> dict[str, Call]:
        return {call.id: call for _, call in reversed(self._calls)}

    @cached_property
    def _waiting_calls(self) -> dict[int, list[tuple[int, Call]]]:
        """The calls, with their conversations, by each position from their own up to that of their result."""
        resumed_positions = _results_that_resume(self._detail)
        waiting: dict[int, list[tuple[int, Call]]] = {}
        for made in self._calls:
            _, call = made
            if call.result_message is not None and call.result_message in resumed_positions:
                for position in range(call.message, call.result_message):
                    waiting.setdefault(position, []).append(made)
        return waiting

    @cached_property
    def _calls_by_argument(self) -> dict[str, list[tuple[int, Call]]]:
        """The calls, with their conversations, by the `copy_key` of each text among their arguments."""
        calls: dict[str, list[tuple[int, Call]]] = {}
        for conversation, call in self._calls:
            for text in wording.texts_in(call.args):
                if text.strip():
                    calls.setdefault(wording.copy_key(text), []).append((conversation, call))
        return calls

    @cached_property
    def _first_user_messages(self) -> dict[str, int]:
        """The position at which the user first said each thing, by its `copy_key`."""
        positions: dict[str, int] = {}
        for position, message in enumerate(self._detail.messages):
            if message.role == "user" and message.text.strip():
                positions.setdefault(wording.copy_key(message.text), position)
        return positions


def _last_position(step: Step) -> int:
    """Return the position of the newest message that a step has, which places it in time."""
    if step.response is not None:
        return step.response
    return max((stop for _, stop in step.prompt), default=1) - 1


def _results_that_resume(detail: Detail) -> set[int]:
    """Find the messages that a step carried on from. Those first sent with the user's next message are only history."""
    positions: set[int] = set()
    for step in detail.model_calls:
        if step.opening:
            continue
        for position in _newest_first(step):
            if detail.messages[position].role == "assistant":
                break
            positions.add(position)
    return positions


def _newest_first(step: Step) -> Iterator[int]:
    for start, stop in reversed(step.prompt):
        yield from reversed(range(start, stop))
