"""Comparing the two versions of a changed text file, line by line."""

import difflib
from collections import Counter
from collections.abc import Iterator

from tracekit.core.text import shared_length
from tracekit.core.workspace import FileChange

# difflib takes quadratic time, so it gets at most this many lines between a file's first and last difference.
_MAX_ALIGNED_LINES = 1000
_CONTEXT_LINES = 3


def added_lines(change: FileChange) -> list[str]:
    return [line[1:] for line in diff_lines(change) if line.startswith("+")]


def diff_lines(change: FileChange) -> Iterator[str]:
    """Yield the hunks of a unified diff, whose headers have just the new file's line. A new line end is no change."""
    if change.is_binary:
        return
    before = _lines(change.before)
    after = _lines(change.after)
    start = shared_length(before, after)
    end = shared_length(before[start:][::-1], after[start:][::-1])
    start = max(start - _CONTEXT_LINES, 0)
    end = max(end - _CONTEXT_LINES, 0)
    before = before[start : len(before) - end]
    after = after[start : len(after) - end]

    if max(len(before), len(after)) > _MAX_ALIGNED_LINES:
        yield f"@@ from line {start + 1}"
        yield from (f"-{line}" for line in _surplus(before, over=after))
        yield from (f"+{line}" for line in _surplus(after, over=before))
        return
    for hunk in difflib.SequenceMatcher(None, before, after).get_grouped_opcodes(_CONTEXT_LINES):
        _, _, _, first_line, _ = hunk[0]
        yield f"@@ line {start + first_line + 1}"
        for tag, old_start, old_end, new_start, new_end in hunk:
            if tag == "equal":
                yield from (f" {line}" for line in after[new_start:new_end])
            else:
                yield from (f"-{line}" for line in before[old_start:old_end])
                yield from (f"+{line}" for line in after[new_start:new_end])


def _lines(content: bytes) -> list[str]:
    return [line.decode("utf-8-sig", "replace") for line in content.splitlines()]


def _surplus(lines: list[str], *, over: list[str]) -> Iterator[str]:
    """Yield the lines that the other version lacks, or has less often."""
    unused = Counter(over)
    for line in lines:
        unused[line] -= 1
        if unused[line] < 0:
            yield line


def with_secrets_restored(after: bytes, before: bytes, unredacted_before: bytes) -> bytes:
    """Put back into a redacted file the secrets of the lines that it shares with its earlier version."""
    redacted_lines = before.splitlines(keepends=True)
    real_lines = unredacted_before.splitlines(keepends=True)
    if len(redacted_lines) != len(real_lines):  # a secret spanned lines
        return after
    real = dict(zip(redacted_lines, real_lines, strict=True))
    return b"".join([real.get(line, line) for line in after.splitlines(keepends=True)])
