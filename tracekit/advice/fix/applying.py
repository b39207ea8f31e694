"""Writing fixes into the grader files, and remembering what was shown, so that a file which has changed is refused."""

from collections.abc import Iterable, Sequence

import msgspec
from msgspec import Struct

from tracekit.advice.fix.patches import PatchedFile
from tracekit.advice.fix.proof import Proved, Refuted
from tracekit.advice.fix.proposals import Proposal
from tracekit.advice.fix.search import Search
from tracekit.advice.fix.writing import edits_by_file, write_edits
from tracekit.core.errors import TracekitError
from tracekit.core.keys import digest
from tracekit.index.cache import Cache
from tracekit.project.project import Project

_MAX_REMEMBERED = 10_000


class Request(Struct, frozen=True):
    """The evidence that a search was given, besides its filters."""

    named: tuple[str, ...] = ()
    truth: str | None = None


class _Shown(Struct):
    """How a fix was found, and the digest that each of its files had then."""

    request: Request
    files: dict[str, str]


class ShownFixes:
    """The fixes that `fix` has shown. They are only in the cache: without it, `--apply` needs the same arguments."""

    def __init__(self, project: Project) -> None:
        self._cache = Cache.of(project.store)
        self._entry = f"fixes-{digest(str(project.graders_path.resolve()))}"
        try:
            self._shown = msgspec.msgpack.decode(self._cache.get(self._entry) or b"", type=dict[str, _Shown])
        except msgspec.DecodeError:
            self._shown = {}

    def request_for(self, fix_ids: Sequence[str]) -> Request | None:
        """Return the evidence with which these fixes were found, if that is known and the same for all."""
        requests = {self._shown[fix_id].request for fix_id in fix_ids if fix_id in self._shown}
        return requests.pop() if len(requests) == 1 else None

    def remember(self, proposals: list[Proposal], request: Request) -> None:
        for proposal in proposals:
            self._shown.pop(proposal.id, None)
            self._shown[proposal.id] = _Shown(
                request, {patch.file.path: patch.file.digest for patch in proposal.patches}
            )
        if proposals:
            self._save()

    def refuse_changed_files(self, fix_ids: Sequence[str], files: Iterable[PatchedFile]) -> None:
        """Raise an error if a fix's file isn't as it was when the fix was shown."""
        digests = {file.path: file.digest for file in files}
        for fix_id in fix_ids:
            if fix_id not in self._shown:
                continue
            for path, shown_digest in self._shown[fix_id].files.items():
                if digests.get(path) != shown_digest:
                    problem = f"{path} has changed since {fix_id} was proposed, so nothing was written"
                    raise TracekitError(f"{problem}; run `tracekit fix` again to see what it would do now")

    def note_written(self, file: PatchedFile, content: bytes) -> None:
        """Let the other fixes for a file still be applied after one of them has changed it."""
        for shown in self._shown.values():
            if shown.files.get(file.path) == file.digest:
                shown.files[file.path] = digest(content)
        self._save()

    def _save(self) -> None:
        latest = dict(list(self._shown.items())[-_MAX_REMEMBERED:])
        self._cache.put(self._entry, msgspec.msgpack.encode(latest))


def prove_together(proposals: list[Proposal], search: Search) -> Proved:
    """Prove fixes as one edit, since two that are harmless alone may together let a bad run pass."""
    try:
        return search.prover.prove([patch for proposal in proposals for patch in proposal.patches])
    except Refuted as refuted:
        raise TracekitError(f"these fixes can't be applied together, since {refuted}") from None


def apply(proposals: list[Proposal], search: Search, project: Project, shown: ShownFixes) -> Proved:
    """Write fixes, and return what they do together. Nothing is written if any of their files has changed."""
    proved = prove_together(proposals, search)
    root = search.evidence.grading.graders.sources.root
    assert root is not None
    edits = edits_by_file((patch for proposal in proposals for patch in proposal.patches), root)
    write_edits(list(edits.values()))
    # The next `grade` then shows the fixes' flips.
    project.remember_graders(search.evidence.grading.evaluator)
    for file, edit in edits.items():
        assert edit.after is not None
        shown.note_written(file, edit.after)
    return proved
