"""A grader file as text: making a patch for it, and loading the patched graders."""

import bisect
import glob
import posixpath
import textwrap
from functools import cached_property
from pathlib import Path
from typing import Any

from tracekit.advice.fix.patches import Patch, PatchedFile, Reloaded, splices_of
from tracekit.advice.fix.rewriting import Rewriter, Splice, spliced
from tracekit.checks.compiler import Check
from tracekit.checks.kind import Context
from tracekit.checks.user_python.loading import UserCode
from tracekit.checks.values import canonical
from tracekit.core.errors import FileError
from tracekit.core.grouping import grouped
from tracekit.core.keys import digest
from tracekit.grading.graders import CHECK_LISTS, Grader, Graders, read_graders
from tracekit.grading.sources import Sources, is_grader_file
from tracekit.grading.yaml_layout import Entry, Layout, Node


class GraderFile(PatchedFile):
    """One file of today's graders."""

    def __init__(
        self, path: str, content: bytes, graders: list[Grader], context: Context, sources: Sources, root: Path
    ) -> None:
        """`graders` are all that the file holds."""
        super().__init__(path, graders[0].path, content, root)
        self.context = context
        self._graders = graders
        self._sources = sources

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
        # A mapping with `cases` may have been compiled to several graders.
        by_mapping = grouped(self._graders, lambda grader: grader.cases or grader).values()
        return {grader: node for graders, node in zip(by_mapping, nodes, strict=True) for grader in graders}

    # Making patches

    def replacing(self, grader: Grader, check: Check, source: Any) -> Patch:
        """Make the patch that gives one of a grader's checks, or conditions, another source."""
        key = next(key for key in CHECK_LISTS if check in getattr(grader, key))
        entry = self._nodes[grader].entry(key)
        if _is_a_list(entry):
            entry = entry.value.entry(getattr(grader, key).index(check))
        splices = self._rewriter.change(entry, check.source, source)
        identity = self._identity(self._name_of(grader, check), source)
        return Patch(self, grader, scenario=None, splices=tuple(splices), check=source, identity=identity)

    def _name_of(self, grader: Grader, check: Check) -> list[Any]:
        """Describe a check without its line. One that is written just like an earlier one is told by its number."""
        equals = [
            other
            for namesake in self._by_scenario[tuple(grader.scenario)]
            for other in namesake.conditions_and_checks
            if canonical(other.source) == canonical(check.source)
        ]
        return [grader.scenario, check.source, equals.index(check)]

    @cached_property
    def _by_scenario(self) -> dict[tuple[str, ...], list[Grader]]:
        return grouped(self._graders, lambda grader: tuple(grader.scenario))

    def adding(self, grader: Grader, scenario: str, source: Any, *, is_glob: bool = False) -> Patch:
        """Make the patch that adds a check for a scenario: to this grader if it has no others, else in a new one."""
        has_more_to_it = grader.when or grader.given or grader.known_gap or grader.cases
        is_its_own = grader.scenario == [scenario] and not has_more_to_it
        entry = self._nodes[grader].entry("checks")
        is_shared = self._is_shared(Splice(entry.value.start, entry.value.start, ""))
        if is_its_own and entry.value.kind == "list" and not is_shared:
            sources = [check.source for check in grader.checks]
            splices = self._rewriter.change(entry, sources, [*sources, source])
            return Patch(self, grader, scenario, tuple(splices), source, self._identity(scenario, source))
        return self.adding_grader(scenario, source, is_glob=is_glob)

    def adding_grader(self, scenario: str, source: Any, *, is_glob: bool = False) -> Patch:
        """Make the patch that ends the file with a new grader of one check."""
        pattern = scenario if is_glob else glob.escape(scenario)
        last_document = [document for document in self._layout.documents if document.kind != "scalar"][-1]
        splices = self._rewriter.append(last_document, {"scenario": pattern, "checks": [source]})
        identity = self._identity(scenario, source)
        return Patch(self, grader=None, scenario=scenario, splices=tuple(splices), check=source, identity=identity)

    def _identity(self, *values: Any) -> str:
        return digest(self.path, *map(canonical, values))

    # What patches come to

    def reloaded(self, patches: list[Patch]) -> list[Reloaded]:
        by_grader = grouped(patches, lambda patch: patch.grader)
        if any(grader and grader.cases for grader in by_grader) or any(map(self._is_shared, splices_of(patches))):
            graders = self._read(spliced(self._text, splices_of(patches)))
            earlier = [*self._graders, *[None] * len(by_grader.get(None, []))]
            if len(graders) != len(earlier):
                raise FileError(self.shown_path, None, "the edit changes the number of graders")
            return [Reloaded(before, after) for before, after in zip(earlier, graders, strict=True)]

        # No other grader is affected, so a file of thousands isn't read again for each proposal.
        reloaded = []
        for grader, own in by_grader.items():
            if grader is None:
                reloaded += [Reloaded(None, after) for after in self._read(self._added_text(own))]
            else:
                items = [self._as_item(other, []) for other in self._anchoring(grader)]
                reloaded.append(Reloaded(grader, self._read("".join([*items, self._as_item(grader, own)]))[-1]))
        return reloaded

    @cached_property
    def _shared_nodes(self) -> list[Node]:
        """The values that an alias stands for."""
        return list(dict.fromkeys(alias.target for alias in self._layout.aliases if alias.target))

    def _is_shared(self, splice: Splice) -> bool:
        # An item is added to a block at the end of its last line, after any comment.
        line = self._line_at(splice.start)
        return any(node.start <= splice.end and line <= self._line_at(node.end) for node in self._shared_nodes)

    def _anchoring(self, grader: Grader) -> list[Grader]:
        """List the other graders without whose anchors this one can't be read, in the order of the file."""
        needed: set[Grader] = set()
        waiting = [grader]
        while waiting:
            for alias in self._aliases_by_grader.get(waiting.pop(), []):
                owner = self._grader_at(alias.target.start) if alias.target else grader
                if owner is not grader and owner not in needed:
                    needed.add(owner)
                    waiting.append(owner)
        return sorted(needed, key=lambda other: self._nodes[other].start)

    @cached_property
    def _aliases_by_grader(self) -> dict[Grader, list[Node]]:
        return grouped(self._layout.aliases, lambda alias: self._grader_at(alias.start))

    def _grader_at(self, position: int) -> Grader:
        after = bisect.bisect_right(self._graders, position, key=lambda grader: self._nodes[grader].start)
        return self._graders[after - 1]

    def _as_item(self, grader: Grader, patches: list[Patch]) -> str:
        """Return a grader's own text, with the patches made, as an item of a list."""
        node = self._nodes[grader]
        splices = splices_of(patches)
        start = node.start if node.anchor_start is None else node.anchor_start
        end = max([node.end, *(splice.end for splice in splices)])
        margin = " " * (start - self._line_starts[self._line_at(start)])
        return "-\n" + textwrap.indent(margin + spliced(self._text, splices, start, end), " ") + "\n"

    def _added_text(self, patches: list[Patch]) -> str:
        text = "".join(splice.text for splice in splices_of(patches))
        # After an item between brackets, the new one begins with its comma.
        return f"[{text[1:]}]" if text.startswith(",") else text

    def _read(self, text: str) -> list[Grader]:
        return list(read_graders(text.encode(), self.shown_path, self.context, self._sources))


def grader_files(graders: Graders, root: Path) -> dict[str, GraderFile]:
    """Return the files that hold the graders, by their paths as messages show them."""
    sources = graders.sources
    code = UserCode(sources.files_but_tables, sources.root, sources.tables)
    by_path = grouped(graders.all, lambda grader: grader.path)
    files = {}
    for path, content in sources.files.items():
        if is_grader_file(path) and sources.shown(path) in by_path:
            context = Context(folder=posixpath.dirname(path), code=code, judgements=graders.judgements)
            files[sources.shown(path)] = GraderFile(path, content, by_path[sources.shown(path)], context, sources, root)
    return files


def _is_a_list(entry: Entry) -> bool:
    return (entry.value.target or entry.value).kind == "list"
