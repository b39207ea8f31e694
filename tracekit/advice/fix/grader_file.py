"""A grader file as text: making a patch for it, loading the patched graders, and showing the patch as a diff."""

import bisect
import difflib
import glob
import json
import posixpath
import re
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

from tracekit.advice.fix.rewriting import Rewriter, Splice, spliced
from tracekit.checks.compiler import Check
from tracekit.checks.kind import Context
from tracekit.checks.user_code import UserCode
from tracekit.checks.values import canonical
from tracekit.core.errors import FileError
from tracekit.core.grouping import grouped
from tracekit.core.keys import digest
from tracekit.grading.graders import CHECK_LISTS, Grader, Graders, read_graders
from tracekit.grading.sources import is_grader_file
from tracekit.grading.yaml_layout import Entry, Layout, Node
from tracekit.grading.yaml_reader import decode_yaml

_CONTEXT_LINES = 3
_HUNK_NUMBER = re.compile(r"(?<= [-+])\d+")
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_BYTE_ORDER_MARK = "\ufeff"


class Patch(NamedTuple):
    """One edit to a grader file."""

    file: "GraderFile"
    grader: Grader | None  # None where it adds a grader
    scenario: str | None  # the scenario that it adds a check for, if it adds one
    splices: tuple[Splice, ...]
    check: Any  # the check that it is meant to write
    identity: str  # a digest of what it changes, which doesn't depend on where in the file that is


class Reloaded(NamedTuple):
    """A grader as a patched file has it, beside today's. One that is added has no earlier version."""

    before: Grader | None
    after: Grader


class GraderFile:
    """One file of today's graders."""

    def __init__(self, path: str, content: bytes, graders: list[Grader], context: Context) -> None:
        """`path` is within the graders, and `graders` are all that the file holds, in order."""
        self.path = path
        self.shown_path = graders[0].path
        self.content = content
        self.context = context
        self._graders = graders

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

    @cached_property
    def _layout(self) -> Layout:
        return Layout(self._text)

    @cached_property
    def _rewriter(self) -> Rewriter:
        return Rewriter(self._text)

    @cached_property
    def _nodes(self) -> dict[Grader, Node]:
        nodes = []
        for document in self._layout.documents:
            if document.kind == "list":
                nodes += [entry.value for entry in document.entries]
            elif document.kind == "mapping":
                nodes.append(document)
        return dict(zip(self._graders, nodes, strict=True))

    # Making patches

    def replacing(self, grader: Grader, check: Check, source: Any) -> Patch:
        """Make the patch that gives one of a grader's checks, or conditions, another source."""
        key = next(key for key in CHECK_LISTS if check in getattr(grader, key))
        entry = self._nodes[grader].entry(key)
        if _is_a_list(entry):
            entry = entry.value.entry(getattr(grader, key).index(check))
        splices = self._rewriter.change(entry, check.source, source)
        return Patch(self, grader, None, tuple(splices), source, self._identity(grader.scenario, check.source, source))

    def adding(self, grader: Grader, scenario: str, source: Any) -> Patch:
        """Make the patch that adds a check for a scenario: to this grader if it has no others, else in a new one."""
        is_its_own = grader.scenario == [scenario] and not (grader.when or grader.given or grader.known_gap)
        entry = self._nodes[grader].entry("checks")
        identity = self._identity(scenario, source)
        if is_its_own and entry.value.kind == "list":
            sources = [check.source for check in grader.checks]
            splices = self._rewriter.change(entry, sources, [*sources, source])
            return Patch(self, grader, scenario, tuple(splices), source, identity)
        last_document = [document for document in self._layout.documents if document.kind != "scalar"][-1]
        splices = self._rewriter.append(last_document, {"scenario": glob.escape(scenario), "checks": [source]})
        return Patch(self, None, scenario, tuple(splices), source, identity)

    def _identity(self, *values: Any) -> str:
        return digest(self.path, *map(canonical, values))

    # What patches come to

    def patched(self, patches: list[Patch]) -> bytes:
        """Return the file's bytes with the patches made, in the encoding that it has."""
        marks = self._decoded.removesuffix(self._text)
        return (marks + spliced(self._text, _splices_of(patches))).encode(json.detect_encoding(self.content))

    def reloaded(self, patches: list[Patch]) -> list[Reloaded]:
        """Load the graders that the patches may have changed. Raises FileError if they don't load."""
        by_grader = grouped(patches, lambda patch: patch.grader)
        if self._layout.has_anchors:
            graders = self._read(spliced(self._text, _splices_of(patches)))
            earlier = [*self._graders, *[None] * len(by_grader.get(None, []))]
            if len(graders) != len(earlier):
                raise FileError(self.shown_path, None, "the edit changes the number of graders")
            return [Reloaded(before, after) for before, after in zip(earlier, graders, strict=True)]

        # Without anchors each grader stands alone, so a file of thousands isn't read again for each proposal.
        reloaded = []
        for grader, own in by_grader.items():
            text = self._own_text(grader, own) if grader else self._added_text(own)
            reloaded += [Reloaded(grader, after) for after in self._read(text)]
        return reloaded

    def _own_text(self, grader: Grader, patches: list[Patch]) -> str:
        node = self._nodes[grader]
        splices = _splices_of(patches)
        end = max([node.end, *(splice.end for splice in splices)])
        margin = node.start - self._line_starts[self._line_at(node.start)]
        return " " * margin + spliced(self._text, splices, node.start, end) + "\n"

    def _added_text(self, patches: list[Patch]) -> str:
        text = "".join(splice.text for splice in _splices_of(patches))
        # After an item between brackets, the new one begins with its comma.
        return f"[{text[1:]}]" if text.startswith(",") else text

    def _read(self, text: str) -> list[Grader]:
        return list(read_graders(text.encode(), self.shown_path, self.context))

    def diff(self, patches: list[Patch]) -> str:
        """Write the patches as a unified diff. Only the lines around them are compared."""
        splices = _splices_of(patches)
        first = max(self._line_at(min(splice.start for splice in splices)) - _CONTEXT_LINES, 0)
        last = self._line_at(max(splice.end for splice in splices)) + _CONTEXT_LINES
        start = self._line_starts[first]
        end = self._line_starts[last + 1] if last + 1 < len(self._line_starts) else len(self._text)
        before = _LINE.findall(self._text[start:end])
        after = _LINE.findall(spliced(self._text, splices, start, end))

        lines = []
        for line in difflib.unified_diff(before, after, f"a/{self.shown_path}", f"b/{self.shown_path}"):
            if line.startswith("@@"):
                line = _HUNK_NUMBER.sub(lambda number: str(int(number[0]) + first), line)
            lines.append(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n")
        return "".join(lines)

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(line_break.end() for line_break in re.finditer("\n", self._text))]

    def _line_at(self, position: int) -> int:
        return bisect.bisect_right(self._line_starts, position) - 1


def grader_files(graders: Graders) -> dict[str, GraderFile]:
    """Return the files that hold the graders, by their paths as messages show them."""
    sources = graders.sources
    code = UserCode(sources.files, sources.root)
    by_path = grouped(graders.all, lambda grader: grader.path)
    files = {}
    for path, content in sources.files.items():
        if is_grader_file(path) and sources.shown(path) in by_path:
            context = Context(folder=posixpath.dirname(path), code=code, judgements=graders.judgements)
            files[sources.shown(path)] = GraderFile(path, content, by_path[sources.shown(path)], context)
    return files


def clash(patches: list[Patch]) -> bool:
    """Say whether any two of these patches change the same characters."""
    spans = sorted((patch.file.path, splice.start, splice.end) for patch in patches for splice in patch.splices)
    return any(first[0] == second[0] and second[1] < first[2] for first, second in pairwise(spans))


def _splices_of(patches: list[Patch]) -> list[Splice]:
    return [splice for patch in patches for splice in patch.splices]


def _is_a_list(entry: Entry) -> bool:
    return (entry.value.target or entry.value).kind == "list"
