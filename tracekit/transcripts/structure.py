"""This module works out how a run's conversations stand to each other, and which of them may have answered the user.

Sub-agents and housekeeping are set aside first. The rest are joined into *lines*: conversations that are one agent, or
that passed the user on from one to the next. The line that spoke last answered the user, unless another still could
have. Each that could gives a `Reading`.
"""

import re
from typing import NamedTuple

from tracekit.core.transcript import Call, Detail, Relation
from tracekit.transcripts import wording
from tracekit.transcripts.draft import TranscriptDraft
from tracekit.transcripts.speakers import Speaker, is_handoff, opening_text
from tracekit.transcripts.sub_agents import CallFinder, type_asked_for

# A run may have hundreds of conversations, as when each of its documents has a system prompt of its own.
_MAX_COMPARED = 32
_TITLE = re.compile(r"\btitle\b", re.IGNORECASE)
_STOP_WORD = re.compile(r"\b(?:STOP|END|DONE|TERMINATE)\b")


class Line:
    """The conversations of one agent, or of several that passed the user on."""

    def __init__(self, first: Speaker) -> None:
        self.speakers = [first]

    @property
    def conversations(self) -> tuple[int, ...]:
        return tuple(speaker.conversation for speaker in self.speakers)

    @property
    def last(self) -> Speaker:
        return max(self.speakers, key=lambda speaker: speaker.last_seq)

    @property
    def has_tools(self) -> bool:
        return any(speaker.tools for speaker in self.speakers)

    @property
    def is_mute(self) -> bool:
        return not self.last.output.strip()

    @property
    def gives_label(self) -> bool:
        """Whether it ends with no more than a label, or with nothing."""
        return wording.is_label(self.last.output)

    @property
    def is_judging(self) -> bool:
        return wording.asks_for_judgement(self.last.prompt)

    def encloses(self, other: "Line") -> bool:
        return self.speakers[0].first_seq < other.speakers[0].first_seq and self.last.last_seq > other.last.last_seq

    def reads(self, other: "Line") -> bool:
        return self.last.reads(other.last, self.last.entry)

    def shares_question(self, other: "Line") -> bool:
        return any(speaker.shares_question(other.last, speaker.entry) for speaker in self.speakers)


class Candidate(NamedTuple):
    """A line that may have answered the user."""

    line: Line
    user: Line | None = None  # a line that would then be a simulated user


def find_candidates(speakers: list[Speaker], draft: TranscriptDraft, detail: Detail) -> list[Candidate]:
    """Set each conversation's relation and note. Returns those that may have answered, the likeliest first."""
    _find_sub_agents(speakers, draft, detail)
    if draft.main is not None:
        named = [speaker for speaker in speakers if speaker.conversation in draft.main]
        if named:
            return [Candidate(_line_of(named))]

    for speaker in speakers:
        if _relation(speaker, detail) is None and speaker.is_housekeeping:
            _describe(speaker, detail, "side", "asks for a title, or other housekeeping")
    top_level = [speaker for speaker in speakers if _relation(speaker, detail) is None] or speakers[:1]
    lines = sorted(_join_into_lines(top_level, speakers, detail), key=lambda line: line.last.last_seq)
    answerers = _possible_answerers(lines[-_MAX_COMPARED:], detail)
    for line in lines:
        _describe_line(line, lines[-_MAX_COMPARED:], detail, may_answer=line in answerers)
    return _with_simulated_users(answerers, lines[-_MAX_COMPARED:])


def _line_of(speakers: list[Speaker]) -> Line:
    line = Line(speakers[0])
    line.speakers = speakers
    return line


def _relation(speaker: Speaker, detail: Detail) -> Relation | None:
    return detail.conversations[speaker.conversation].relation


def _describe(speaker: Speaker, detail: Detail, relation: Relation | None, note: str) -> None:
    conversation = detail.conversations[speaker.conversation]
    conversation.relation = conversation.relation or relation
    conversation.note = conversation.note or note


def _number(speaker: Speaker) -> int:
    return speaker.conversation + 1


# Sub-agents


def _find_sub_agents(speakers: list[Speaker], draft: TranscriptDraft, detail: Detail) -> None:
    rounds = sorted((round_ for speaker in speakers for round_ in speaker.rounds), key=lambda round_: round_.seq)
    finder = CallFinder(rounds, detail)
    for speaker in speakers:
        conversation = detail.conversations[speaker.conversation]
        if conversation.relation == "side" or speaker.conversation in (draft.main or ()):
            continue
        call_id = draft.served_calls.get(speaker.conversation)
        call = finder.by_id(call_id) if call_id else finder.served_by(speaker)
        if call:
            conversation.agent = conversation.agent or type_asked_for(call)
            conversation.begun_by = _place_of(call, detail)
            _describe(speaker, detail, "sub-agent", f"serves the call to {call.name} in [{call.message}]")
        elif draft.main is not None:
            is_sub_agent = bool(call_id or conversation.agent or speaker.tools)
            _describe(speaker, detail, "sub-agent" if is_sub_agent else "side", "the log sets it apart")
        elif not speaker.tools and all(finder.waiting_during(speaker, step) for step in speaker.steps):
            _describe(speaker, detail, "side", "ran while the agent waited for a tool")


def _place_of(call: Call, detail: Detail) -> tuple[int, int]:
    # Two calls of one message may be equal, so this goes by identity.
    is_the_call = [sibling is call for sibling in detail.messages[call.message].calls]
    return call.message, is_the_call.index(True)


# Lines


def _join_into_lines(speakers: list[Speaker], everyone: list[Speaker], detail: Detail) -> list[Line]:
    asides = [speaker for speaker in everyone if detail.conversations[speaker.conversation].is_aside][-_MAX_COMPARED:]
    lines: dict[Speaker, Line] = {}
    for count, speaker in enumerate(speakers):
        earlier = speakers[max(count - _MAX_COMPARED, 0) : count]
        earlier.sort(key=lambda other: -_latest_seq_before(other, speaker.first_seq))
        predecessor = _predecessor(speaker, earlier, detail) or _summarised_predecessor(
            speaker, earlier, asides, detail
        )
        if predecessor:
            lines[speaker] = lines[predecessor]
            lines[speaker].speakers.append(speaker)
        else:
            lines[speaker] = Line(speaker)
    return list(dict.fromkeys(lines.values()))


def _latest_seq_before(speaker: Speaker, seq: int) -> int:
    round_ = speaker.round_before(seq)
    return round_.seq if round_ else 0


def _predecessor(speaker: Speaker, earlier: list[Speaker], detail: Detail) -> Speaker | None:
    """Return the conversation that this one carries on. `earlier` has the one that spoke most recently first."""
    for other in earlier:
        if any(_takes_over(speaker, other, call, detail) for call in other.open_calls_before(speaker.first_seq)):
            _describe(speaker, detail, None, f"took over from conversation {_number(other)}")
            return other

    first = speaker.steps[0]
    question = opening_text(detail, first)
    if not question or any(
        wording.uses_answer(question, other.output_before(first.seq)) for other in earlier if other.tools
    ):
        return None
    for count, other in enumerate(earlier):
        if wording.uses_answer(question, other.output_before(first.seq)) or speaker.shares_question(other, first):
            continue
        is_alike = wording.begin_alike(speaker.prompt, other.prompt) or wording.are_mostly_alike(
            speaker.prompt, other.prompt
        )
        is_same_agent = is_alike and bool(speaker.tools) == bool(other.tools)
        # A router that was asked the same thing since shows that the question is the user's, and a new one.
        routers = [between for between in earlier[:count] if wording.is_label(between.output_before(first.seq))]
        was_routed = any(speaker.shares_question(router, first) for router in routers)
        gave_an_answer = not wording.is_label(other.output_before(first.seq))
        if is_same_agent or (speaker.tools and other.tools) or (was_routed and gave_an_answer):
            _describe(speaker, detail, None, f"carries on from conversation {_number(other)}")
            return other
    return None


def _summarised_predecessor(
    speaker: Speaker, earlier: list[Speaker], asides: list[Speaker], detail: Detail
) -> Speaker | None:
    """Return the conversation that spoke last, if this one has a new question, and a summary as its system prompt."""
    first = speaker.steps[0]
    summaries = [aside.output_before(first.seq) for aside in asides]
    if not earlier or not first.opening or not any(wording.passes_on(speaker.prompt, text) for text in summaries):
        return None
    _describe(speaker, detail, None, f"carries on from a summary of conversation {_number(earlier[0])}")
    return earlier[0]


def _takes_over(speaker: Speaker, other: Speaker, call: Call, detail: Detail) -> bool:
    """Say whether a conversation began in answer to a call that the other one was left waiting on."""
    if call.result_message is not None and detail.messages[call.result_message].conversation == speaker.conversation:
        return True
    # A router whose call only gives its answer a form never spoke to the user.
    if call.name not in other.tools:
        return False
    if is_handoff(call) or speaker.tools:
        return True
    # The result went into a prompt that answers the same question, as in retrieval.
    answers = not wording.is_label(speaker.output) and not wording.asks_for_judgement(speaker.prompt)
    return answers and speaker.shares_question(other, speaker.steps[0])


# Who answered


def _possible_answerers(lines: list[Line], detail: Detail) -> list[Line]:
    """Return the lines that nothing rules out, the likeliest first. `lines` are in the order in which they ended."""
    serious = [line for count, line in enumerate(lines) if not _is_incidental(line, lines[:count])]
    possible = [
        line
        for count, line in enumerate(serious)
        if not any(_supersedes(later, line, detail) for later in serious[count + 1 :])
    ]
    possible.reverse()
    # A guard's verdict or a silence is the less likely answer, unless it is the silence of a call that failed.
    return sorted(possible, key=lambda line: line.gives_label and line.last.steps[-1].ended == "whole")


def _is_incidental(line: Line, earlier: list[Line]) -> bool:
    """Say whether a line only put a label on a question that an earlier one answered, as a title or a guard does."""
    if line.has_tools or not line.gives_label or any(map(line.reads, earlier)):
        return False
    asked_the_same = [other for other in earlier if line.shares_question(other)]
    if asked_the_same and _TITLE.search(line.last.prompt):
        return True
    # A short answer can look like a label, so it takes more: the other had tools, or this one was told to judge.
    answered = [
        other
        for other in asked_the_same
        if not other.gives_label and (other.has_tools or (line.is_judging and not other.is_judging))
    ]
    return bool(answered) and not line.is_mute


def _supersedes(later: Line, earlier: Line, detail: Detail) -> bool:
    """Say whether a line that ended later shows that an earlier one didn't give the run's last answer."""
    if _are_in_dialogue(later, earlier):
        return False
    # Two full answers to one question may be an agent's and a guard's or a memory's, in either order.
    both_answered = later.shares_question(earlier) and not earlier.gives_label and not later.reads(earlier)
    if both_answered and (earlier.has_tools or not earlier.is_judging or later.is_judging):
        return False
    if later.encloses(earlier):
        return later.has_tools or not (earlier.has_tools or later.gives_label)
    if later.is_mute:
        return earlier.is_mute
    if not later.reads(earlier):
        # The earlier one was a router, a guard of the input, or an attempt that failed.
        if later.has_tools:
            return earlier.gives_label or not earlier.has_tools
        return earlier.gives_label and not later.gives_label and later.shares_question(earlier)
    # An agent that has the user's own question takes a plan or a summary as context.
    question = opening_text(detail, later.last.entry)
    is_asked_by_user = not wording.quotes(question, earlier.last.output)
    return later.has_tools and not earlier.has_tools and bool(question) and is_asked_by_user


def _are_in_dialogue(first: Line, second: Line) -> bool:
    """Say whether each of two lines reads the other's answers, and one gets them as a user's messages would come."""
    one = first.last
    other = second.last
    if not (one.hears_verbatim(other) or other.hears_verbatim(one)):
        return False
    one_reads = any(one.reads(other, step) for step in one.steps if step.opening)
    return one_reads and any(other.reads(one, step) for step in other.steps if step.opening)


def _with_simulated_users(answerers: list[Line], lines: list[Line]) -> list[Candidate]:
    """Turn lines into candidates. One in a dialogue gives two, since its partner may or may not be the agent's."""
    candidates = []
    for line in answerers:
        partners = [other for other in lines if other is not line and _are_in_dialogue(line, other)]
        if any(_is_user_of(line, partner) for partner in partners):
            continue
        candidates += [Candidate(line, user=partner) for partner in partners if partner.last.prompt]
        candidates.append(Candidate(line))
    return sorted(candidates, key=lambda candidate: bool(candidate.user) and not candidate.line.has_tools)


def _is_user_of(line: Line, partner: Line) -> bool:
    """Say whether a line can only be its partner's user: it has no tools, and its last words were no answer."""
    if line.has_tools or not partner.has_tools or not partner.last.hears_verbatim(line.last):
        return False
    spoke_last = line.last.last_seq > partner.last.last_seq
    return not spoke_last or line.gives_label or _STOP_WORD.search(line.last.output) is not None


def _describe_line(line: Line, lines: list[Line], detail: Detail, *, may_answer: bool) -> None:
    """Give a line the relation that it has unless it is the main one, and say whose answers it read."""
    is_side = not (may_answer or line.has_tools) and line.gives_label
    sources = [other for other in lines if other is not line and line.reads(other)]
    note = ""
    if sources:
        note = f"read the answer of conversation {_number(sources[-1].last)}"
    elif is_side and not line.is_mute:
        note = "gave no more than a label, such as a route, a verdict or a title"
    for speaker in line.speakers:
        detail.conversations[speaker.conversation].line = line.speakers[0].conversation
        _describe(speaker, detail, "side" if is_side else "stage", note if speaker is line.last else "")
