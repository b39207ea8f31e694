"""The Changes tab: how a run left its workspace, and the verifier's result."""

import re
from collections import Counter
from collections.abc import Iterator

from rich.text import Text

from tracekit.core.text import plural
from tracekit.core.transcript import Transcript
from tracekit.core.workspace import FileChange, Verification, WorkspaceResult
from tracekit.tui.blocks import Block, FoldableText, fold, headed, note
from tracekit.tui.text import Span, line, sign
from tracekit.workspaces.captions import diff_text, file_title

_NO_WORKSPACE = "This run had no workspace. `record --workspace`, or a grader's `workspace`, keeps a run's changes."
_DIFF_LINE = re.compile(r"(?m)^(?:(?P<green>\+.*)|(?P<red>-.*)|(?P<cyan>@.*))")
# With more files than this, the tab opens as a list of their names.
_MAX_FILES_UNFOLDED = 12


def change_blocks(transcript: Transcript) -> Iterator[Block]:
    result = transcript.detail.workspace
    if result is None:
        yield note("none", line((_NO_WORKSPACE, "dim")))
        return
    files = result.diff.files
    diffs = [diff_text(change) for change in files]
    yield note("summary", _summary(result, diffs))
    for clause in result.diff.lacks:
        yield note(("lacks", clause), line((f"? {clause}", "yellow")))

    starts_open = len(files) <= _MAX_FILES_UNFOLDED
    file_blocks = [_file_block(change, diff, starts_open) for change, diff in zip(files, diffs, strict=True)]
    yield from headed("Files", file_blocks)
    if result.verifications:
        yield from headed("Verifier", _verifier_blocks(result.verifications[-1]))


def _summary(result: WorkspaceResult, diffs: list[str]) -> Text:
    spans: list[Span] = [
        (plural(len(diffs), "changed file"), "bold"),
        _line_counts("\n".join(diffs)),
        (f"  in a copy of {result.workspace.source}  ", "dim"),
    ]
    if result.verifications:
        last = result.verifications[-1]
        spans += [sign(last.verdict), f" the verifier {last.summary}"]
    return line(*spans)


def _line_counts(diff: str) -> Text:
    counts = Counter(text[:1] for text in diff.split("\n"))
    added = f" +{counts['+']:,}" if counts["+"] else ""
    removed = f" −{counts['-']:,}" if counts["-"] else ""
    return line((added, "green"), (removed, "red"))


def _file_block(change: FileChange, diff: str, starts_open: bool) -> Block:
    key = ("file", change.path)
    title = line((file_title(change), "bold"), _line_counts(diff))
    if not diff:
        return note(key, line("  ", title))
    hunks = FoldableText(diff, highlight=_DIFF_LINE, margin=2).block((key, "hunks"))
    hunks.starts_open = True
    hunks.text = f"{file_title(change)}\n{diff}"  # so that a search finds the file's name
    return fold(key, title, lambda: [hunks], starts_open=starts_open)


def _verifier_blocks(verification: Verification) -> Iterator[Block]:
    command = line(("$ ", "bold blue"), (verification.command, "bold"), " ", sign(verification.verdict))
    yield note("verifier", line(command, (f" {verification.summary}", "dim")))
    if verification.output.strip():
        output = FoldableText(verification.output, margin=2).block("output")
        output.starts_open = True
        yield output
