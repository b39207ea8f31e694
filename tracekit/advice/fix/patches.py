"""A patch to a grader file or a table of cases: what it holds, the bytes that it gives, and its diff."""

import bisect
import codecs
import difflib
import json
import os
import re
from abc import ABC, abstractmethod
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from tracekit.advice.fix.rewriting import Splice, spliced
from tracekit.core.keys import digest
from tracekit.grading.graders import Grader
from tracekit.grading.yaml_reader import decode_yaml

_CONTEXT_LINES = 3
_HUNK_NUMBER = re.compile(r"(?<= [-+])\d+")
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_BYTE_ORDER_MARK = "\ufeff"


class Patch(NamedTuple):
    """One edit to a grader file, or to a table of cases."""

    file: "PatchedFile"
    grader: Grader | None  # None where it adds a grader
    scenario: str | None  # the scenario that it adds a check for, if it adds one
    splices: tuple[Splice, ...]
    check: Any  # the check that it is meant to write
    identity: str  # a digest of what it changes, which doesn't depend on where in the file that is


class Reloaded(NamedTuple):
    """A grader as a patched file has it, beside today's. One that is added has no earlier version."""

    before: Grader | None
    after: Grader


class PatchedFile(ABC):
    """A file that patches are made for."""

    def __init__(self, path: str, shown_path: str, content: bytes, root: Path) -> None:
        """`path` is from the graders' folder, and `root` is the project's."""
        self.path = path
        self.shown_path = shown_path
        # `git apply` and `patch` refuse a path that leads out of their folder.
        leads_out = os.path.isabs(shown_path) or shown_path.startswith(os.pardir)
        self._diff_path = os.path.relpath(shown_path, root) if leads_out else shown_path
        self.content = content

    @cached_property
    def digest(self) -> str:
        return digest(self.content)

    @cached_property
    def _decoded(self) -> str:
        return decode_yaml(self.content, self.shown_path)

    @cached_property
    def _text(self) -> str:
        # The parser doesn't count a doubled byte order mark among the characters.
        return self._decoded.lstrip(_BYTE_ORDER_MARK)

    @abstractmethod
    def reloaded(self, patches: list[Patch]) -> list[Reloaded]:
        """Load the graders that the patches may have changed. Raises FileError if they don't load."""

    def patched(self, patches: list[Patch]) -> bytes:
        """Return the file's bytes with the patches made, in the encoding that it has."""
        marks = self._decoded.removesuffix(self._text)
        return (marks + spliced(self._text, splices_of(patches))).encode(json.detect_encoding(self.content))

    def diff(self, patches: list[Patch]) -> str:
        """Write the patches as a unified diff. Only the lines around them are compared."""
        splices = splices_of(patches)
        first = max(self._line_at(min(splice.start for splice in splices)) - _CONTEXT_LINES, 0)
        last = self._line_at(max(splice.end for splice in splices)) + _CONTEXT_LINES
        start = self._line_starts[first]
        end = self._line_starts[last + 1] if last + 1 < len(self._line_starts) else len(self._text)
        before = _LINE.findall(self._text[start:end])
        after = _LINE.findall(spliced(self._text, splices, start, end))
        if first == 0 and self.content.startswith(codecs.BOM_UTF8):
            before[0] = _BYTE_ORDER_MARK + before[0]
            after[0] = _BYTE_ORDER_MARK + after[0]

        lines = []
        for line in difflib.unified_diff(before, after, f"a/{self._diff_path}", f"b/{self._diff_path}"):
            if line.startswith("@@"):
                line = _HUNK_NUMBER.sub(lambda number: str(int(number[0]) + first), line)
            lines.append(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n")
        return "".join(lines)

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(line_break.end() for line_break in re.finditer("\n", self._text))]

    def _line_at(self, position: int) -> int:
        return bisect.bisect_right(self._line_starts, position) - 1


def clash(patches: list[Patch]) -> bool:
    """Say whether any two of these patches change the same characters."""
    spans = sorted((patch.file.path, splice.start, splice.end) for patch in patches for splice in patch.splices)
    return any(first[0] == second[0] and second[1] < first[2] for first, second in pairwise(spans))


def splices_of(patches: list[Patch]) -> list[Splice]:
    return [splice for patch in patches for splice in patch.splices]
