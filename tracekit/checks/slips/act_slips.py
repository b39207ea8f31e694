"""What the searches for slips in commands and in globs have in common."""

import re
from collections.abc import Iterator
from typing import Literal

from tracekit.checks.memo import once_per_run
from tracekit.checks.slips.corrections import EvidentSlip, SlipIfSeen, Spot, Suspect, new_items, shown
from tracekit.checks.slips.names import placeholders_in
from tracekit.checks.slips.tool_slips import placeholder_correction
from tracekit.core.acts import Act, ActKind
from tracekit.core.transcript import Transcript

# The files that a glob is for: those of the calls, or those in the workspace's diff.
Files = ActKind | Literal["change"]


@once_per_run
def acts_of(run: Transcript, kind: Files) -> list[Act]:
    if kind == "change":
        workspace = run.detail.workspace
        return [Act("edit", path=change.name) for change in workspace.diff.files] if workspace else []
    return list(dict.fromkeys([act for call in run.calls for act in call.acts if act.kind == kind]))


def unfilled_placeholder(spot: Spot, anything: str, noun: str) -> Iterator[Suspect]:
    """Find a command or a glob that is only a placeholder. One such as `$EDITOR` is the shell's variable."""
    text = spot.value
    is_a_variable = text.startswith("$") and text.isupper()
    if text in placeholders_in(text) and not is_a_variable:
        yield SlipIfSeen(placeholder_correction(spot, anything, noun), lambda run: bool(run.calls))


def list_in_one_text(spot: Spot, position: int, separator: re.Pattern[str], noun: str) -> Iterator[Suspect]:
    text = spot.items()[position].value
    parts = [part for part in separator.split(text) if part]
    if len(parts) > 1:
        yield EvidentSlip(new_items(spot, position, parts, f"{shown(text)} is one {noun}, and not a list"))
