"""This module makes the readings of a run, each with the setting that would make it the only one, and applies them."""

import json
import re
from collections.abc import Sequence

from msgspec.structs import replace

from tracekit.core.grouping import grouped
from tracekit.core.settings import Settings, is_agent_name
from tracekit.core.transcript import Detail, Reading, Round, Step, Transcript
from tracekit.transcripts.draft import TranscriptDraft, name_for_prompt
from tracekit.transcripts.prompt_patterns import is_in_prompt
from tracekit.transcripts.replies import AnswerTools, answer_by_call, answer_tools_line
from tracekit.transcripts.speakers import Speaker, identifying_prompt
from tracekit.transcripts.structure import Candidate, find_candidates
from tracekit.transcripts.turns import turns_of_steps

_MAX_READINGS = 12
_ANSWER_LIKE_NAME = re.compile(r"answer|respon|reply|final|output|result|message|done|complete", re.IGNORECASE)
# A stretch of a prompt that can stand in a pattern as it is, and has no number that might change from run to run.
_PHRASE = re.compile(r"[^\W\d](?:[^\W\d]|[ ,'-])*")
_PATTERN_LENGTH = 40
_MAX_PHRASES_TRIED = 200


def find_readings(
    draft: TranscriptDraft,
    detail: Detail,
    steps: list[Step],
    rounds: list[Round],
    *,
    settings: Settings,
    answer_tools: AnswerTools,
) -> list[Reading]:
    """Return the plausible readings, the likeliest first. `steps` are the agent's model calls, and aren't empty."""
    if len(detail.conversations) == 1:
        _name_agents(detail, steps[:1], settings)
        readings = [Reading((0,), "", "")]
    else:
        steps_by_conversation = grouped(steps, lambda step: step.conversation or 0)
        rounds_by_conversation = grouped(rounds, lambda round_: round_.conversation)
        _name_agents(detail, [own_steps[0] for own_steps in steps_by_conversation.values()], settings)
        speakers = [
            Speaker(conversation, own_steps, rounds_by_conversation.get(conversation, []), detail, answer_tools)
            for conversation, own_steps in steps_by_conversation.items()
        ]
        candidates = find_candidates(speakers, draft, detail)[:_MAX_READINGS]
        readings = [_reading_of(candidate, speakers, detail, settings) for candidate in candidates]

    if settings.reply_from:
        # The setting covers every scenario, so a run that has none of its agents is read as if there were no setting.
        has_named_agent = any(detail.conversations[position].agent for position in readings[0].main)
        readings = _readings_from(settings.reply_from, detail, readings, expects_them=has_named_agent)
    if settings.answer_tools is None:
        readings = _with_unlisted_answer_tool(readings, rounds, detail)
    return readings


def _name_agents(detail: Detail, first_steps: list[Step], settings: Settings) -> None:
    if settings.agents:
        for step in first_steps:
            conversation = detail.conversation(step)
            name = name_for_prompt(identifying_prompt(detail, step), settings.agents)
            conversation.agent = name or conversation.agent


def readings_under(reply_from: Sequence[str], run: Transcript) -> list[Reading]:
    """Return a run's readings under a grader's own `reply_from`."""
    main = tuple(position for position, conversation in enumerate(run.detail.conversations) if conversation.main)
    inferred = run.caveats.readings or [Reading(main, "", "")]
    if not main:
        return inferred
    readings = _readings_from(reply_from, run.detail, inferred, expects_them=True)
    if len(readings) == 1 and any(reading.last_call_answers for reading in inferred):
        return _with_unlisted_answer_tool(readings, run.rounds, run.detail)
    return readings


def _readings_from(
    reply_from: Sequence[str], detail: Detail, inferred: list[Reading], *, expects_them: bool
) -> list[Reading]:
    """Return the reading that `reply_from` gives. If none of its agents spoke, the user may have had no answer."""
    main = []
    for position, steps in grouped(detail.model_calls, lambda step: step.conversation or 0).items():
        conversation = detail.conversations[position]
        if conversation.role or conversation.is_aside:
            continue
        prompt = identifying_prompt(detail, steps[0])
        if any(_is_listed(entry, conversation.agent, prompt) for entry in reply_from):
            main.append(position)
    if main:
        return [Reading(_with_their_lines(main, detail), "", "")]
    if not expects_them:
        return inferred
    described = [reading if reading.claim else _described(reading, detail) for reading in inferred]
    return [*described, Reading((), f"nobody answered, since none of {list(reply_from)} spoke", "")]


def _with_their_lines(listed: list[int], detail: Detail) -> tuple[int, ...]:
    """Add the conversations that passed the user to or from these, unless they have names that could be listed."""
    lines = {detail.conversations[position].line for position in listed} - {None}
    return tuple(
        position
        for position, conversation in enumerate(detail.conversations)
        if position in listed or (conversation.line in lines and conversation.agent is None)
    )


def _is_listed(entry: str, agent: str | None, prompt: str) -> bool:
    if entry == agent or is_agent_name(entry):
        return entry == agent
    return is_in_prompt(entry, prompt)


def _described(reading: Reading, detail: Detail) -> Reading:
    prompts = {step.conversation or 0: identifying_prompt(detail, step) for step in reversed(detail.model_calls)}
    claim = f"{_title(reading.main[-1], detail)} answered the user"
    return replace(reading, claim=claim, setting=_reply_from_line(reading.main, prompts, detail))


def _with_unlisted_answer_tool(readings: list[Reading], rounds: list[Round], detail: Detail) -> list[Reading]:
    """Add the reading in which a last call, which nobody answered, is the answer itself."""
    extended = []
    for reading in readings:
        last = _last_round_of(reading, rounds)
        if last is None or not _may_answer_by_call(last, detail):
            extended.append(reading)
            continue
        name = last.calls[-1].name
        claim = reading.claim or f"the last call, to {name}, was no answer"
        extended.append(replace(reading, claim=claim, setting=reading.setting or answer_tools_line()))
        claim = f"the last call, to {name}, was the answer"
        extended.append(replace(reading, claim=claim, setting=answer_tools_line(name), last_call_answers=True))
    return extended


def _may_answer_by_call(last: Round, detail: Detail) -> bool:
    """Say whether a round ends in a call that could be its answer, and isn't already taken for that."""
    if not last.calls or last.calls[-1].args == {}:
        return False
    if last.answers_by_call:
        return last.reply is None and last.status is None
    call = last.calls[-1]
    if call.result is not None or not call.awaits_result:
        return False
    return detail.steps[last.seq - 1].forces_call or _ANSWER_LIKE_NAME.search(call.name) is not None


def _last_round_of(reading: Reading, rounds: list[Round]) -> Round | None:
    for round_ in reversed(rounds):
        if round_.conversation in reading.main:
            return round_
    return None


# The settings that settle a doubt


def _reading_of(candidate: Candidate, speakers: list[Speaker], detail: Detail, settings: Settings) -> Reading:
    main = candidate.line.conversations
    prompts = {speaker.conversation: speaker.prompt for speaker in speakers}
    claim = f"{_title(candidate.line.last.conversation, detail)} answered the user"
    if candidate.user is None:
        return Reading(main, claim, _reply_from_line(main, prompts, detail))

    user = candidate.user.last.conversation
    pattern = json.dumps(_pattern_for(user, main, prompts), ensure_ascii=False)
    setting = f"simulated_user = {pattern}  # under [roles]" if settings.roles else f"roles.user = {pattern}"
    return Reading(main, f"{_title(user, detail)} is a simulated user", setting, ignored=candidate.user.conversations)


def _title(position: int, detail: Detail) -> str:
    agent = detail.conversations[position].agent
    return f"conversation {position + 1} ({agent})" if agent else f"conversation {position + 1}"


def _reply_from_line(main: tuple[int, ...], prompts: dict[int, str], detail: Detail) -> str:
    others = [position for position in prompts if position not in main and not detail.conversations[position].is_aside]
    entries = [detail.conversations[position].agent or _pattern_for(position, others, prompts) for position in main]
    # Conversations that have one prompt can't be told apart by a setting.
    if any(
        _is_listed(entry, detail.conversations[other].agent, prompts[other]) for entry in entries for other in others
    ):
        return ""
    return f"reply_from = {json.dumps(list(dict.fromkeys(entries)), ensure_ascii=False)}"


def _pattern_for(position: int, others: Sequence[int], prompts: dict[int, str]) -> str:
    """Make a short pattern that finds one conversation's prompt, and none of the others'."""
    prompt = prompts[position]
    other_prompts = [prompts[other].casefold() for other in others]
    for match in _PHRASE.findall(prompt)[:_MAX_PHRASES_TRIED]:
        for phrase in (_shortened(match), match.strip()):
            is_distinctive = not any(phrase.casefold() in other for other in other_prompts)
            if is_distinctive and not is_agent_name(phrase):
                return phrase
    start = re.sub(r"[^\w ]|\d", ".", prompt[:_PATTERN_LENGTH])
    return f"^{start}$" if len(prompt) <= _PATTERN_LENGTH else f"^{start}"


def _shortened(phrase: str) -> str:
    if len(phrase) > _PATTERN_LENGTH:
        phrase = phrase[:_PATTERN_LENGTH].rpartition(" ")[0]
    return phrase.strip(" ,'-")


# Applying a reading


def apply_reading(reading: Reading, rounds: list[Round], detail: Detail) -> list[int]:
    """Set the rounds' `main`, `turn` and reply as a reading has them. Returns the turn of each step."""
    turns = turns_of_steps(detail, reading.main)
    for round_ in rounds:
        round_.main = round_.conversation in reading.main
        round_.turn = turns[round_.seq - 1]
    last = _last_round_of(reading, rounds) if reading.last_call_answers else None
    if last and last.calls:
        name = last.calls[-1].name
        for round_ in {round_.turn: round_ for round_ in rounds if round_.main}.values():
            if round_.calls and round_.calls[-1].name == name:
                answer_by_call(round_, round_.calls[-1])
    return turns


def as_read(run: Transcript, reading: Reading) -> Transcript:
    """Return a whole run as one reading has it, with no doubt left."""
    rounds = [replace(round_) for round_ in run.rounds if round_.conversation not in reading.ignored]
    apply_reading(reading, rounds, run.detail)
    summary = run.run
    if reading.ignored:
        # Without its totals, the checks add up the rounds that are left.
        calls = sum(len(round_.calls) for round_ in rounds)
        summary = replace(
            run.run, model_calls=len(rounds), tool_calls=calls, input_tokens=None, output_tokens=None, cost=None
        )
    gaps = [gap for gap in run.gaps if gap.conversation not in reading.ignored]
    caveats = replace(run.caveats, gaps=gaps, readings=[])
    if reading.last_call_answers:
        caveats.open_call = None
    return type(run)(summary, rounds, run.facts, run.detail, caveats)
