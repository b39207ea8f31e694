"""What is known of a run besides its messages."""

import shlex
import time
from collections.abc import Iterator

from tracekit.core import jsonish
from tracekit.core.transcript import Transcript
from tracekit.tui.blocks import Block, Content, headed, note
from tracekit.tui.text import line


def fact_blocks(transcript: Transcript) -> Iterator[Block]:
    run, origin = transcript.run, transcript.detail.origin
    made = {
        "id": run.id,
        "recording": run.recording,
        "model": run.model,
        "started": run.started_at and time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(run.started_at)),
        "commit": run.git_commit and run.git_commit + " (dirty)" * bool(origin.git_dirty),
        "client": run.client,
        "command": origin.command and shlex.join(origin.command),
        "exit status": origin.exit_status,
        "retries": run.retries or None,
        "imported from": origin.format,
    }
    margin = min(max(map(len, [*transcript.facts, *made])) + 2, 24)
    facts = [
        Content(jsonish.dumps(value), (name, "cyan"), folds_to=12, margin=margin).block(("fact", name))
        for name, value in transcript.facts.items()
    ]
    none = note("none", line(("None. `tracekit label RUN --fact KEY=VALUE` adds one.", "dim")))
    yield from headed("Facts", facts or [none])
    known = {name: str(value) for name, value in made.items() if value is not None}
    yield from headed(
        "Run", (Content(value, (name, "dim"), margin=margin).block(name) for name, value in known.items())
    )
