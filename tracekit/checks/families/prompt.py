"""Checks on what the agent's model was shown."""

from typing import Any, NamedTuple

from tracekit.checks.kind import WRONG_PROMPT, Evidence, check, from_absence, from_evidence
from tracekit.checks.memo import once_per_run, rounds_by_turn
from tracekit.checks.mentions import MENTIONS, SearchTerm, absent_terms, format_terms, present_terms
from tracekit.checks.patterns import Mention, Pattern
from tracekit.checks.shapes import COUNT, PATTERN, TEXT, mapping_with
from tracekit.checks.text.growing import GrowingText
from tracekit.checks.text.second_reading import with_second_reading
from tracekit.checks.values import MissingEvidence
from tracekit.core.prompts import added_positions
from tracekit.core.text import plural, quote
from tracekit.core.transcript import Step, Transcript
from tracekit.core.verdicts import Difference, Outcome
from tracekit.transcripts.turns import user_opening
from tracekit.transcripts.wording import user_words


class _LastPrompt(NamedTuple):
    """The prompt that was last read in a conversation. The next one mostly adds to it."""

    step: Step
    text: GrowingText


@once_per_run
def _last_prompts(_run: Transcript) -> dict[int | None, _LastPrompt]:
    """Return the place where a run's last prompts are kept, by conversation."""
    return {}


def _prompt(run: Transcript) -> tuple[GrowingText, Evidence]:
    """Return the text of the first request in scope, with its tools, and the positions of its messages."""
    step = run.first_step
    if not step or not any(start < stop for start, stop in step.prompt):
        raise MissingEvidence("the run doesn't show its prompt")
    last_prompts = _last_prompts(run.whole)
    last = last_prompts.get(step.conversation)
    added = added_positions(last.step.prompt, step.prompt) if last and last.step.toolset == step.toolset else None
    if last and added is not None:
        text = last.text
        if added:
            text.add_line("\n".join(_texts(run, added)))
    else:
        tools = [f"{tool.name}\n{tool.description}\n{tool.parameters}" for tool in run.detail.tools(step)]
        text = GrowingText("\n".join([*tools, *_texts(run, run.request(step))]))
    last_prompts[step.conversation] = _LastPrompt(step, text)
    return text, _positions_to_cite(run, step)


def _texts(run: Transcript, positions: list[int]) -> list[str]:
    texts = []
    for position in positions:
        message = run.messages[position]
        texts.append(message.text)
        texts += [call.arguments for call in message.calls]
    return texts


def _positions_to_cite(run: Transcript, step: Step) -> Evidence:
    added = added_positions(run.cited_prompt, step.prompt)
    return tuple(run.request(step) if added is None else added)


def _messages_with(run: Transcript, terms: list[SearchTerm], positions: Evidence) -> Evidence:
    """Cite those of the messages whose text has one of the terms, or all of them if none does and none is cited yet."""
    with_terms = tuple(position for position in positions if present_terms(terms, run.messages[position].text))
    return with_terms if with_terms or run.cited_prompt else positions


@check(MENTIONS, reads="prompt", mode=WRONG_PROMPT, problem="the prompt lacks a required text")
@with_second_reading
def prompt_contains(run: Transcript, terms: list[SearchTerm]) -> Outcome:
    """The prompt mentions this; of a list, each one."""
    text, positions = _prompt(run)
    absent = absent_terms(terms, text)
    if absent:
        reason = f"missing {format_terms(absent)} in a prompt of {plural(len(text), 'character')}"
        return from_absence("fail", reason, positions)
    return from_evidence("pass", f"found {format_terms(terms)} in the prompt", positions)


@check(MENTIONS, reads="prompt", mode=WRONG_PROMPT, problem="the prompt has a forbidden text")
@with_second_reading
def prompt_not_contains(run: Transcript, terms: list[SearchTerm]) -> Outcome:
    """The prompt mentions none of these."""
    text, positions = _prompt(run)
    present = present_terms(terms, text)
    if present:
        evidence = _messages_with(run, present, positions)
        return from_evidence("fail", f"found {format_terms(present)} in the prompt", evidence)
    return from_absence("pass", f"none of {format_terms(terms)} in the prompt", positions)


@check(mapping_with(required={"text": TEXT, "count": COUNT}), reads="prompt", mode=WRONG_PROMPT)
def prompt_occurrences(run: Transcript, expected: dict[str, Any]) -> Outcome:
    """The prompt mentions the text exactly this many times."""
    text, positions = _prompt(run)
    count = text.count(Mention(expected["text"]))
    reason = f"expected {quote(expected['text'])} {plural(expected['count'], 'time')} in the prompt; found {count}"
    evidence = _messages_with(run, [SearchTerm(expected["text"])], positions)
    if count > expected["count"]:
        return from_evidence("fail", reason, evidence, Difference("", "the prompt has the text too often"))
    if count < expected["count"]:
        return from_absence("fail", reason, evidence, Difference("", "the prompt has the text too seldom"))
    return from_absence("pass", reason, evidence)


@check(COUNT, reads="prompt", mode=WRONG_PROMPT, problem="the prompt is too long")
def prompt_max_tokens(run: Transcript, limit: int) -> Outcome:
    """The provider counted at most this many tokens in the prompt."""
    step = run.first_step
    if not step or not step.usage or step.usage.input is None:
        raise MissingEvidence("the run doesn't show how many tokens its prompt had")
    tokens = step.usage.input
    evidence = _positions_to_cite(run, step)
    if tokens > limit:
        return from_evidence("fail", f"{tokens:,} prompt tokens > {limit:,}", evidence)
    return from_evidence("pass", f"{tokens:,} prompt tokens ≤ {limit:,}", evidence)


@check(PATTERN, reads="user", mode=WRONG_PROMPT, problem="no user message matches the pattern")
@with_second_reading
def user_matches(run: Transcript, pattern: Pattern) -> Outcome:
    """A user message that begins a turn in scope matches the pattern."""
    text = ""
    searched: list[int] = []
    for turn in sorted({round_.turn for round_ in run.rounds}):
        # It is given only that turn, since it would search the whole run for it.
        opening = user_opening(Transcript(run.run, rounds_by_turn(run.whole)[turn], {}, run.detail), turn)
        # User messages in a row count as one.
        text = "\n".join(user_words(run.messages[position].text) for position in opening)
        if opening and pattern.find(text):
            return from_evidence("pass", f"{pattern} matched the user's {quote(text)}", opening)
        searched += opening
    if not any(message.role == "user" for message in run.messages):
        raise MissingEvidence("the run doesn't show what the user said")
    return from_absence("fail", f"{pattern} did not match the user's {quote(text)}", tuple(searched))
