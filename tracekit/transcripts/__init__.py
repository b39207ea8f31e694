"""This package turns what was stored into transcripts, by the rules in `docs/reading.md`.

There are two ways to get a `TranscriptDraft` (see `draft`):

- For recorded traffic, `linking` finds which earlier call each request continues, and `traffic` builds the draft.
- For an importer's messages, `logs` builds it.

`assembly` then finishes the draft: it applies the text protocol (see `protocols`), and finds the main conversation,
the turns and the totals. `outline` arranges a finished transcript for display.
"""
