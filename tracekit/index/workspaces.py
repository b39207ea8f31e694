"""Giving a transcript what was kept of its workspace, with a gap for whatever that lacks."""

from collections.abc import Iterable

from msgspec.structs import replace

from tracekit.core.gaps import Gap
from tracekit.core.transcript import Transcript
from tracekit.core.workspace import Diff, WorkspaceResult
from tracekit.store.reader import StoredLane
from tracekit.store.records import Label


def stored_workspace(lane: StoredLane) -> WorkspaceResult | None:
    if lane.opening.workspace is None:
        return None
    if lane.changes is None:
        return WorkspaceResult(lane.opening.workspace, Diff(problem="the workspace's diff was not stored"), [])
    verification = lane.changes.verification
    return WorkspaceResult(lane.opening.workspace, lane.changes.diff, [verification] if verification else [])


def add_workspace(transcript: Transcript, result: WorkspaceResult, labels: Iterable[Label]) -> None:
    verifications = [*result.verifications, *(label.verification for label in labels if label.verification)]
    # A prune writes a label twice, so that it merges with those of other branches.
    distinct = {(verification.at, verification.key): verification for verification in verifications}
    transcript.detail.workspace = replace(result, verifications=[distinct[key] for key in sorted(distinct)])

    gaps = transcript.caveats.gaps
    gaps += [Gap("missing", lack, ("changes",)) for lack in result.diff.lacks]
    if result.diff.redaction:
        gaps.append(Gap("redacted", result.diff.redaction, ("changes",)))
    transcript.run.gaps = len(gaps)
