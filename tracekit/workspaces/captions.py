"""How a run's workspace is worded, alike in `show`, the browser and the HTML report."""

from codecs import BOM_UTF8
from collections.abc import Iterator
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
    if change.before and change.after:
        notes += _invisible_changes(change.before, change.after)
    title = f"{change.status} {change.shown_name}"
    return f"{title} ({', '.join(notes)})" if notes else title


def _invisible_changes(before: bytes, after: bytes) -> Iterator[str]:
    """Describe the changes to a text file that its hunks leave out."""
    old_ends = _line_ends(before)
    new_ends = _line_ends(after)
    if old_ends and new_ends and old_ends != new_ends:
        yield f"line ends from {old_ends} to {new_ends}"
    if before.endswith(b"\n") != after.endswith(b"\n"):
        yield "last newline added" if after.endswith(b"\n") else "last newline removed"
    if before.startswith(BOM_UTF8) != after.startswith(BOM_UTF8):
        yield "byte order mark added" if after.startswith(BOM_UTF8) else "byte order mark removed"


def _line_ends(content: bytes) -> str:
    pairs = content.count(b"\r\n")
    counts = {"LF": content.count(b"\n") - pairs, "CRLF": pairs, "CR": content.count(b"\r") - pairs}
    return " and ".join(name for name, count in counts.items() if count)
