"""How a run's workspace is worded, alike in `show`, the browser and the HTML report."""

from typing import NamedTuple

from tracekit.core.workspace import FileChange, WorkspaceResult
from tracekit.workspaces.lines import diff_lines


class Passage(NamedTuple):
    """A changed file with its hunks, or a verifier with its output."""

    title: str
    text: str
    is_diff: bool


def passages(result: WorkspaceResult) -> list[Passage]:
    """Describe each changed file, and then the verifier that ran last."""
    found = [Passage(file_title(change), diff_text(change), is_diff=True) for change in result.diff.files]
    if not found and not result.diff.problem:
        found.append(Passage("no file changed", "", is_diff=False))
    if result.verifications:
        last = result.verifications[-1]
        found.append(
            Passage(f"the verifier {last.summary}", f"$ {last.command}\n{last.output}".rstrip(), is_diff=False)
        )
    return found


def diff_text(change: FileChange) -> str:
    return "\n".join(diff_lines(change))


def file_title(change: FileChange) -> str:
    notes: list[str] = []
    if change.mode != "file":
        notes.append(change.mode)
    if change.is_binary:
        notes.append(f"binary, {len(change.after):,} bytes")
    if change.left_out:
        notes.append("not kept")
    title = f"{change.status} {change.shown_name}"
    return f"{title} ({', '.join(notes)})" if notes else title
