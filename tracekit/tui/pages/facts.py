"""The Facts tab: a run's facts, what became of its workspace, and how the run was made."""

import re
import shlex
import time
from collections.abc import Hashable, Iterator

from tracekit.core import jsonish
from tracekit.core.transcript import Transcript
from tracekit.tui.blocks import Block, FoldableText, headed, note
from tracekit.tui.text import line
from tracekit.workspaces.captions import Passage, passages

_MAX_MARGIN = 24
_DIFF_LINE = re.compile(r"(?m)^(?:(?P<green>\+.*)|(?P<red>-.*)|(?P<dim>@.*))")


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

    workspace = transcript.detail.workspace
    if workspace:
        blocks = [_passage_block(("workspace", number), one) for number, one in enumerate(passages(workspace))]
        yield from headed("Workspace", blocks)

    known_details = [
        FoldableText(str(value), label=(name, "dim"), margin=margin).block(name)
        for name, value in details.items()
        if value is not None
    ]
    yield from headed("Run", known_details)


def _passage_block(key: Hashable, passage: Passage) -> Block:
    title = (passage.title, "cyan")
    if not passage.text:
        return note(key, line(title))
    highlight = _DIFF_LINE if passage.is_diff else None
    block = FoldableText(passage.text, label=title, highlight=highlight, folded_lines=12, margin=2).block(key)
    block.text = f"{passage.title}\n{passage.text}"  # so that a search finds a file's name
    return block


def _run_details(transcript: Transcript) -> dict[str, object]:
    """Say how a run was made. What isn't known is None."""
    run = transcript.run
    origin = transcript.detail.origin
    commit = run.git_commit
    if commit and origin.git_dirty:
        commit += " (dirty)"
    return {
        "id": run.id,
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
