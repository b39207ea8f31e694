"""What the agent's model was shown."""

from typing import Any

from tracekit.checks.kind import WRONG_PROMPT, family, saw, saw_none
from tracekit.checks.mentions import MENTIONS, Wanted, listed, split_by_presence
from tracekit.checks.patterns import Mention, Pattern
from tracekit.checks.shapes import COUNT, PATTERN, TEXT, record
from tracekit.checks.values import Missing
from tracekit.core.text import plural, quote
from tracekit.core.transcript import Transcript
from tracekit.core.verdicts import Outcome

KINDS, check = family("prompt")


def _prompt(run: Transcript) -> tuple[str, tuple[int, ...]]:
    step = run.first_step
    if not step or not (positions := run.request(step)):
        raise Missing("the run doesn't show its prompt")
    texts = [f"{one.name}\n{one.description}\n{one.parameters}" for one in run.detail.tools(step)]
    for message in (run.messages[position] for position in positions):
        texts += [message.text, *(call.arguments for call in message.calls)]
    return "\n".join(texts), tuple(positions)


def _holding(run: Transcript, wanted: list[Wanted], positions: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(at for at in positions if split_by_presence(wanted, run.messages[at].text)[0]) or positions


@check(MENTIONS, WRONG_PROMPT)
def prompt_contains(run: Transcript, wanted: list[Wanted]) -> Outcome:
    """The prompt mentions this; of a list, each one."""
    text, positions = _prompt(run)
    if absent := split_by_presence(wanted, text)[1]:
        return saw(False, f"missing {listed(absent)} in a prompt of {plural(len(text), 'character')}", positions)
    return saw(True, f"found {listed(wanted)} in the prompt", positions)


@check(MENTIONS, WRONG_PROMPT)
def prompt_not_contains(run: Transcript, unwanted: list[Wanted]) -> Outcome:
    """The prompt mentions none of these."""
    text, positions = _prompt(run)
    if present := split_by_presence(unwanted, text)[0]:
        return saw(False, f"found {listed(present)} in the prompt", _holding(run, present, positions))
    return saw(True, f"none of {listed(unwanted)} in the prompt", positions)


@check(record({"text": TEXT, "count": COUNT}), WRONG_PROMPT)
def prompt_occurrences(run: Transcript, wanted: dict[str, Any]) -> Outcome:
    """The prompt mentions the text exactly this many times."""
    text, positions = _prompt(run)
    found = Mention(wanted["text"]).count(text.casefold())
    reason = f"expected {quote(wanted['text'])} {plural(wanted['count'], 'time')} in the prompt; found {found}"
    return saw(found == wanted["count"], reason, _holding(run, [Wanted(wanted["text"])], positions))


@check(COUNT, WRONG_PROMPT)
def prompt_max_tokens(run: Transcript, most: int) -> Outcome:
    """The provider counted at most this many tokens in the prompt."""
    step = run.first_step
    if not step or not step.usage or (tokens := step.usage.input) is None:
        raise Missing("the run doesn't show how many tokens its prompt had")
    reason = f"{tokens:,} prompt tokens {'>' if tokens > most else '≤'} {most:,}"
    return saw(tokens <= most, reason, tuple(run.request(step)))


@check(PATTERN, WRONG_PROMPT)
def user_matches(run: Transcript, pattern: Pattern) -> Outcome:
    """A user message that begins a turn in scope matches the pattern."""
    turns = {one.turn for one in run.rounds}
    firsts = {one.turn: one for one in reversed(run.whole.rounds) if one.main and one.turn in turns}
    openings = [run.step(one).opening for _, one in sorted(firsts.items())]
    # User messages in a row count as one.
    texts = ["\n".join(run.messages[position].text for position in opening) for opening in openings]
    for opening, text in zip(openings, texts, strict=True):
        if opening and pattern.search(text):
            return saw(True, f"{pattern} matched the user's {quote(text)}", opening)
    if not any(message.role == "user" for message in run.messages):
        raise Missing("the run doesn't show what the user said")
    evidence = tuple(position for opening in openings for position in opening)
    return saw_none(False, f"{pattern} did not match the user's {quote(texts[-1] if texts else '')}", evidence)
