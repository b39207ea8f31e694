"""The JSON form of a run's workspace, which exports write and imports read. Text stays text, so it can be scrubbed."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from tracekit.core.transcript import PLACEHOLDER
from tracekit.core.workspace import (
    MAX_CHANGED_FILES,
    Diff,
    FileChange,
    FileMode,
    Verification,
    Workspace,
    WorkspaceResult,
)


class _Binary(Struct):
    """Bytes that aren't UTF-8."""

    base64: bytes


_Content = str | _Binary


class _FileEntry(Struct, omit_defaults=True):
    """A `FileChange`, under the same names."""

    path: _Content
    status: Literal["added", "changed", "deleted"]
    mode: FileMode = "file"
    before: _Content = ""
    after: _Content = ""
    is_binary: bool = False
    is_redacted: bool = False
    has_only_old_secrets: bool = False
    left_out: str | None = None
    placeholders: int = 0  # how many it was exported with; any more are from an import or a scrub


class WorkspaceEntry(Struct, omit_defaults=True):
    """A `WorkspaceResult`."""

    path: str
    source: str
    digest: str
    files: Annotated[list[_FileEntry], Meta(max_length=MAX_CHANGED_FILES)] = []
    problem: str | None = None
    verifications: list[Verification] = []

    @classmethod
    def of(cls, result: WorkspaceResult) -> "WorkspaceEntry":
        return cls(
            path=result.workspace.path,
            source=result.workspace.source,
            digest=result.workspace.digest,
            files=[_entry(change) for change in result.diff.files],
            problem=result.diff.problem,
            verifications=result.verifications,
        )

    def result(self) -> WorkspaceResult:
        diff = Diff([_change(entry) for entry in self.files], self.problem)
        return WorkspaceResult(Workspace(self.path, self.source, self.digest), diff, self.verifications)


def _entry(change: FileChange) -> _FileEntry:
    return _FileEntry(
        path=_as_content(change.path),
        status=change.status,
        mode=change.mode,
        before=_as_content(change.before),
        after=_as_content(change.after),
        is_binary=change.is_binary,
        is_redacted=change.is_redacted,
        has_only_old_secrets=change.has_only_old_secrets,
        left_out=change.left_out,
        placeholders=_count_placeholders(change),
    )


def _change(entry: _FileEntry) -> FileChange:
    change = FileChange(
        path=_as_bytes(entry.path),
        status=entry.status,
        mode=entry.mode,
        before=_as_bytes(entry.before),
        after=_as_bytes(entry.after),
        is_binary=entry.is_binary,
        is_redacted=entry.is_redacted,
        has_only_old_secrets=entry.has_only_old_secrets,
        left_out=entry.left_out,
    )
    if _count_placeholders(change) != entry.placeholders:
        change.is_redacted = True
        change.has_only_old_secrets = False
    return change


def _count_placeholders(change: FileChange) -> int:
    return change.path.count(PLACEHOLDER.encode()) + change.after.count(PLACEHOLDER.encode())


def _as_content(data: bytes) -> _Content:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return _Binary(data)


def _as_bytes(content: _Content) -> bytes:
    return content.encode(errors="replace") if isinstance(content, str) else content.base64
