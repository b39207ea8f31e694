"""Checks on what the agent's model was shown."""

from collections import Counter
from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple

from tracekit.checks.kind import WRONG_PROMPT, CheckFunction, Evidence, check, from_absence, from_evidence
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
from tracekit.core.verdicts import VERBS, Difference, Outcome
from tracekit.transcripts.turns import user_opening
from tracekit.transcripts.wording import user_words

_FORK_AT_THE_START = "fork at `--round 1` to have only the new text"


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
        text = _text_of(run, step, run.request(step))
    last_prompts[step.conversation] = _LastPrompt(step, text)
    return text, _positions_to_cite(run, step)


def _text_of(run: Transcript, step: Step, positions: list[int]) -> GrowingText:
    """Join the tools of a step, and these messages."""
    tools = [f"{tool.name}\n{tool.description}\n{tool.parameters}" for tool in run.detail.tools(step)]
    return GrowingText("\n".join([*tools, *_texts(run, positions)]))


def _edited_prompt(run: Transcript) -> GrowingText | None:
    """Return a fork's first request as `--replace` would have made it, unless that is the only one in scope."""
    first = run.first_step
    if not (first and run.run.fork and run.run.fork.is_edited):
        return None
    last = next((run.step(round_) for round_ in reversed(run.rounds) if round_.main), first)
    if last is first:
        return None
    system = [position for position in run.request(last) if run.messages[position].role == "system"]
    others = [position for position in run.request(first) if run.messages[position].role != "system"]
    return _text_of(run, last, system + others)


def _on_the_prompt(function: Callable[[Transcript, Any, GrowingText, Evidence], Outcome]) -> CheckFunction:
    """Give a check the prompt's text and positions. A fork may have two prompts, on which the check has to agree."""

    @wraps(function)
    def check_prompts(run: Transcript, argument: Any) -> Outcome:
        text, positions = _prompt(run)
        outcome = function(run, argument, text, positions)
        edited_text = _edited_prompt(run)
        edited = outcome if edited_text is None else function(run, argument, edited_text, positions)
        if edited.verdict != outcome.verdict:
            raise MissingEvidence(
                f"it {VERBS[outcome.verdict]} on the inherited prompt, but {VERBS[edited.verdict]} after --replace "
                f"({edited.reason}); {_FORK_AT_THE_START}"
            )
        return outcome

    return check_prompts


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
@_on_the_prompt
def prompt_contains(run: Transcript, terms: list[SearchTerm], text: GrowingText, positions: Evidence) -> Outcome:
    """The prompt mentions this; of a list, each one."""
    absent = absent_terms(terms, text)
    if absent:
        reason = f"missing {format_terms(absent)} in a prompt of {plural(len(text), 'character')}"
        return from_absence("fail", reason, positions)
    return from_evidence("pass", f"found {format_terms(terms)} in the prompt", positions)


@check(MENTIONS, reads="prompt", mode=WRONG_PROMPT, problem="the prompt has a forbidden text")
@with_second_reading
@_on_the_prompt
def prompt_not_contains(run: Transcript, terms: list[SearchTerm], text: GrowingText, positions: Evidence) -> Outcome:
    """The prompt mentions none of these."""
    present = present_terms(terms, text)
    if present:
        evidence = _messages_with(run, present, positions)
        return from_evidence("fail", f"found {format_terms(present)} in the prompt", evidence)
    return from_absence("pass", f"none of {format_terms(terms)} in the prompt", positions)


@check(mapping_with(required={"text": TEXT, "count": COUNT}), reads="prompt", mode=WRONG_PROMPT)
@_on_the_prompt
def prompt_occurrences(run: Transcript, expected: dict[str, Any], text: GrowingText, positions: Evidence) -> Outcome:
    """The prompt mentions the text exactly this many times."""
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
    if tokens + _most_tokens_added(run) > limit:
        raise MissingEvidence(f"{tokens:,} prompt tokens, and --replace may have added more; {_FORK_AT_THE_START}")
    return from_evidence("pass", f"{tokens:,} prompt tokens ≤ {limit:,}", evidence)


def _most_tokens_added(run: Transcript) -> int:
    """Count the bytes of the words that `--replace` added to a fork's prompt. No token is shorter than a byte."""
    edited = _edited_prompt(run)
    if edited is None:
        return 0
    inherited, _ = _prompt(run)
    added = Counter(str(edited).split()) - Counter(str(inherited).split())
    return len(" ".join(added.elements()).encode(errors="replace"))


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
