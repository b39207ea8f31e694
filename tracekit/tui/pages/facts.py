"""The Facts tab: a run's facts, and how the run was made."""

import shlex
import time
from collections.abc import Iterator

from tracekit.core import jsonish
from tracekit.core.transcript import Transcript
from tracekit.tui.blocks import Block, FoldableText, headed, note
from tracekit.tui.text import line

_MAX_MARGIN = 24


def fact_blocks(transcript: Transcript) -> Iterator[Block]:
    details = _run_details(transcript)
    longest_name = max(len(name) for name in [*transcript.facts, *details])
    margin = min(longest_name + 2, _MAX_MARGIN)

    facts = []
    for name, value in transcript.facts.items():
        text = FoldableText(jsonish.dumps(value), label=(name, "cyan"), folded_lines=12, margin=margin)
        facts.append(text.block(("fact", name)))
    if not facts:
        facts.append(note("none", line(("None. `tracekit label RUN --fact KEY=VALUE` adds one.", "dim"))))
    yield from headed("Facts", facts)

    known_details = [
        FoldableText(str(value), label=(name, "dim"), margin=margin).block(name)
        for name, value in details.items()
        if value is not None
    ]
    yield from headed("Run", known_details)


def _run_details(transcript: Transcript) -> dict[str, object]:
    """Say how a run was made. What isn't known is None."""
    run = transcript.run
    origin = transcript.detail.origin
    commit = run.git_commit
    if commit and origin.git_dirty:
        commit += " (dirty)"
    return {
        "id": run.id,
        "scenario": run.scenario,
        "recording": run.recording,
        "model": run.model,
        "started": run.started_at and time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(run.started_at)),
        "commit": commit,
        "client": run.client,
        "command": origin.command and shlex.join(origin.command),
        "exit status": origin.exit_status,
        "retries": run.retries or None,
        "imported from": origin.format,
    }
