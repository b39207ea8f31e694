"""The start of a session's first prompt, which is its title where it has no scenario."""

import re

from tracekit.core.text import clip
from tracekit.core.transcript import Transcript
from tracekit.transcripts.speakers import opening_text

_MAX_LENGTH = 60
_MAX_SEARCHED = 2000
# Claude Code writes a slash command as its name and its arguments, each in a tag.
_SLASH_COMMAND = re.compile(r"<command-(?:name|args)>([^<]*)")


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
    start = prompt.strip()[:_MAX_SEARCHED]
    if start.startswith("<command-"):
        start = " ".join(_SLASH_COMMAND.findall(start))
    return " ".join(start.split())
