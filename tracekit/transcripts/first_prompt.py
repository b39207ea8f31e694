"""The start of a session's first prompt, which is its title where it has no scenario."""

from tracekit.core.text import clip
from tracekit.core.transcript import Transcript
from tracekit.transcripts.speakers import opening_text
from tracekit.transcripts.wording import as_typed

_MAX_LENGTH = 60
_MAX_SEARCHED = 2000


def first_prompt(transcript: Transcript) -> str | None:
    """Return the first words that the user typed, on one line, or None if the run has none."""
    for round_ in transcript.rounds:
        if not round_.main:
            continue
        typed = prompt_on_one_line(opening_text(transcript.detail, transcript.step(round_)))
        if typed:
            return clip(typed, _MAX_LENGTH)
    return None


def prompt_on_one_line(prompt: str) -> str:
    """Put the start of a prompt on one line, with a slash command as it was typed."""
    return " ".join(as_typed(prompt).strip()[:_MAX_SEARCHED].split())
