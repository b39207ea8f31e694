"""A speaker is one of the agent's conversations, with the evidence of the part that it played in its run."""

import re
from bisect import bisect_left
from functools import cached_property

from tracekit.core.transcript import Call, Detail, Round, Step
from tracekit.transcripts import wording
from tracekit.transcripts.replies import AnswerTools

# Requests that tools make for their own housekeeping.
_HOUSEKEEPING = re.compile(
    r"\btitle\b[^.]{0,80}\b(?:conversation|chat|session|thread)\b"
    r"|\b(?:conversation|chat|session|thread)\b[^.]{0,40}\btitle\b"
    r"|\btitle generator\b|\bisNewTopic\b|\bnext_speaker\b|\Aquota\Z|\AWarmup\Z",
    re.IGNORECASE,
)
_HOUSEKEEPING_SEARCH_LENGTH = 600
_HANDOFF_NAME = re.compile(r"transfer|hand_?off|hand_?over|rout(?:e|er|ing)(?![a-z])|escalat|switch_", re.IGNORECASE)


def is_handoff(call: Call) -> bool:
    """Say whether a call is named like one that passes the user on to another agent."""
    return _HANDOFF_NAME.search(call.name) is not None


def opening_text(detail: Detail, step: Step) -> str:
    """Return what the user, or whoever stands in for the user, newly said to a step."""
    return "\n".join(wording.user_words(detail.messages[position].text) for position in step.opening)


def identifying_prompt(detail: Detail, step: Step) -> str:
    """Return the text that says whose step this is: its system prompt, or else its first user message."""
    system: list[str] = []
    for start, stop in step.prompt:
        for position in range(start, stop):
            message = detail.messages[position]
            if message.role != "system":
                return "\n".join(system) or wording.user_words(message.text)
            system.append(message.text)
    return "\n".join(system)


class Speaker:
    """The steps and rounds of one conversation. What is asked of it is worked out when it is first needed."""

    def __init__(
        self, conversation: int, steps: list[Step], rounds: list[Round], detail: Detail, answer_tools: AnswerTools
    ) -> None:
        self.conversation = conversation
        self.steps = steps
        self.rounds = rounds
        self._detail = detail
        self._answer_tools = answer_tools

    @property
    def first_seq(self) -> int:
        return self.steps[0].seq

    @property
    def last_seq(self) -> int:
        return self.steps[-1].seq

    @cached_property
    def prompt(self) -> str:
        return identifying_prompt(self._detail, self.steps[0])

    @cached_property
    def tools(self) -> frozenset[str]:
        """The tools with which it can do work. A tool that only gives its answer a form is not one."""
        names = set()
        answer_forms = set()
        for step in self.steps:
            offered = [tool.name for tool in self._detail.tools(step)]
            if step.forces_call and len(offered) == 1:
                answer_forms.update(offered)
            else:
                names.update(offered)
        for round_ in self.rounds:
            names.update(call.name for call in round_.calls if call.name not in answer_forms or call.result)
        return frozenset(name for name in names if name not in self._answer_tools)

    @cached_property
    def is_housekeeping(self) -> bool:
        """Whether it asks for a session's title or the like, in words that say so."""
        texts = (self.prompt, opening_text(self._detail, self.steps[0]))
        if self.tools:
            return False
        is_brief = all(wording.is_label(round_.answer) for round_ in self.rounds)
        return is_brief and any(_HOUSEKEEPING.search(text[:_HOUSEKEEPING_SEARCH_LENGTH]) for text in texts)

    def round_before(self, seq: int) -> Round | None:
        count = bisect_left(self.rounds, seq, key=lambda round_: round_.seq)
        return self.rounds[count - 1] if count else None

    def output_before(self, seq: int) -> str:
        """Return its latest answer before a step. A last call that gives an answer its form counts as one."""
        round_ = self.round_before(seq)
        if round_ is None:
            return ""
        if round_.answer.strip() or not round_.calls or round_.calls[-1].name in self.tools:
            return round_.answer
        call = round_.calls[-1]
        return call.name if is_handoff(call) else call.arguments

    @cached_property
    def output(self) -> str:
        """Its last answer, which is blank if it ended by calling a tool and saying nothing."""
        return self.output_before(len(self._detail.steps) + 1)

    def open_calls_before(self, seq: int) -> list[Call]:
        """Return the calls that it was left waiting on when a step began."""
        round_ = self.round_before(seq)
        if round_ is None or round_.answers_by_call:
            return []
        return [call for call in round_.calls if call.awaits_result and not self._has_read_result(call, seq)]

    def _has_read_result(self, call: Call, seq: int) -> bool:
        if call.result_message is None or self._detail.messages[call.result_message].conversation != self.conversation:
            return False
        return call.result_message < (self._detail.steps[seq - 1].response or len(self._detail.messages))

    def question_before(self, seq: int) -> str:
        """Return the latest thing that it was asked before a step."""
        count = bisect_left(self._asked_steps, seq, key=lambda step: step.seq)
        return opening_text(self._detail, self._asked_steps[count - 1]) if count else ""

    @cached_property
    def _asked_steps(self) -> list[Step]:
        return [step for step in self.steps if step.opening]

    @property
    def entry(self) -> Step:
        """The step at which it was last given something to answer."""
        return self._asked_steps[-1] if self._asked_steps else self.steps[0]

    def input_at(self, step: Step) -> str:
        """Return what a step was given to work on: its opening, or else the last message of its history."""
        if step.opening or not step.prompt:
            return opening_text(self._detail, step)
        _, stop = step.prompt[-1]
        return self._detail.messages[stop - 1].text if stop else ""

    def reads(self, other: "Speaker", step: Step) -> bool:
        """Say whether one of its steps was given the other's latest answer to work on."""
        output = other.output_before(step.seq)
        if wording.uses_answer(self.input_at(step), output):
            # A route's name may well be a word of the user's question.
            return not wording.uses_answer(other.question_before(step.seq), output) or not wording.is_label(output)
        return not wording.is_label(output) and wording.quotes(identifying_prompt(self._detail, step), output)

    def shares_question(self, other: "Speaker", step: Step) -> bool:
        """Say whether one of its steps was asked what the other had last been asked."""
        return wording.overlaps(opening_text(self._detail, step), other.question_before(step.seq))

    def hears_verbatim(self, other: "Speaker") -> bool:
        """Say whether it was ever given the other's answer as the whole of a user's message."""
        return any(
            wording.is_copy(opening_text(self._detail, step), other.output_before(step.seq))
            for step in self.steps
            if step.opening
        )
