"""Giving a transcript what was kept of its workspace, with a gap for whatever that lacks."""

from collections.abc import Iterable, Iterator

from tracekit.core.gaps import Gap
from tracekit.core.text import some_of
from tracekit.core.transcript import Transcript
from tracekit.core.workspace import Diff, Workspace, WorkspaceResult
from tracekit.store.records import Changes, Label

_NOT_STORED = "the workspace's diff was not stored"


def add_workspace(
    transcript: Transcript, workspace: Workspace, changes: Changes | None, labels: Iterable[Label]
) -> None:
    diff = changes.diff if changes else Diff(problem=_NOT_STORED)
    stored = [changes.verification if changes else None, *(label.verification for label in labels)]
    # A prune writes a label twice, so that it merges with those of other branches.
    distinct = {(verification.at, verification.key): verification for verification in stored if verification}
    transcript.detail.workspace = WorkspaceResult(workspace, diff, [distinct[key] for key in sorted(distinct)])
    transcript.caveats.gaps += _gaps_in(diff)
    transcript.run.gaps = len(transcript.caveats.gaps)


def _gaps_in(diff: Diff) -> Iterator[Gap]:
    if diff.problem:
        yield Gap("missing", diff.problem, ("changes",))
    for reason in dict.fromkeys(change.left_out for change in diff.files if change.left_out):
        names = [change.shown_name for change in diff.files if change.left_out == reason]
        yield Gap("missing", f"the content of {some_of(names)} is not kept: {reason}", ("changes",))
    redacted = [change.shown_name for change in diff.files if change.is_redacted]
    if redacted:
        yield Gap("redacted", f"a secret was redacted from the changed file {some_of(redacted)}", ("changes",))
