"""What is kept of a run's workspace. Stores hold these for ever: add fields with defaults, and never change one."""

import os
from typing import Annotated, Literal

from msgspec import Meta, Struct

from tracekit.core.text import clip, printable, some_of

# A diff lists no more files than this.
MAX_CHANGED_FILES = 10_000
# The name of a workspace's digest in the fingerprint of a stimulus.
WORKSPACE_KEY = "the workspace"

FileMode = Literal["file", "executable", "link"]


class Workspace(Struct, omit_defaults=True):
    """The copy that a command ran in, and the folder that it was made from."""

    path: str  # of the copy, absolute
    source: str  # of the original, from the project's root
    digest: str  # of the original's content


class FileChange(Struct, omit_defaults=True):
    """A file that a command added, changed or deleted. A link's content is its target."""

    path: bytes  # within the workspace, as the file system spells it
    status: Literal["added", "changed", "deleted"]
    mode: FileMode = "file"
    before: bytes = b""  # kept only if both versions are text
    after: bytes = b""
    is_binary: bool = False
    is_redacted: bool = False  # a secret was taken out of `path` or `after`
    has_only_old_secrets: bool = False  # each is on a line that the original has too, so a rebuild restores it
    left_out: str | None = None  # why its content isn't kept

    @property
    def name(self) -> str:
        return os.fsdecode(self.path)

    @property
    def shown_name(self) -> str:
        return printable(self.path.decode(errors="replace"))


class Diff(Struct, omit_defaults=True):
    """How a workspace differed from its original when the command ended."""

    files: Annotated[list[FileChange], Meta(max_length=MAX_CHANGED_FILES)] = []
    problem: str | None = None  # why changed files may be missing from the list

    @property
    def lacks(self) -> list[str]:
        """A clause for each reason why files, or their content, are missing."""
        clauses = [self.problem] if self.problem else []
        for reason in dict.fromkeys(change.left_out for change in self.files if change.left_out):
            names = [change.shown_name for change in self.files if change.left_out == reason]
            clauses.append(f"the content of {some_of(names)} is not kept: {reason}")
        return clauses

    @property
    def redaction(self) -> str | None:
        """A clause that names the files whose secrets can't be restored, if there are any."""
        names = [change.shown_name for change in self.files if change.is_redacted and not change.has_only_old_secrets]
        return f"a secret was redacted from {some_of(names)} in the workspace" if names else None

    @property
    def omission(self) -> str | None:
        """What keeps the files from being rebuilt exactly, if anything does."""
        lacks = self.lacks
        return lacks[0] if lacks else self.redaction


class Verification(Struct, omit_defaults=True):
    """The result of running a verifier on a run's files."""

    command: str
    key: str  # a digest of the command, from before its secrets were redacted
    at: float
    exit_status: int | None = None  # None if it didn't finish
    problem: str | None = None  # why it didn't, such as "timed out after 60 s"
    output: str = ""  # its end, if it is long
    inputs: dict[str, str] = {}  # a digest of each file or folder that the command names outside the workspace

    @property
    def verdict(self) -> Literal["pass", "fail", "unknown"]:
        if self.exit_status is None:
            return "unknown"
        return "fail" if self.exit_status else "pass"

    @property
    def summary(self) -> str:
        """What it did, as in "the verifier passed"."""
        if self.exit_status is None:
            return self.problem or "did not finish"
        return f"exited with {self.exit_status}" if self.exit_status else "passed"

    @property
    def last_line(self) -> str:
        """The end of its output, where a test runner sums up."""
        return clip(self.output.strip().rpartition("\n")[2].strip("= "))


class WorkspaceResult(Struct, array_like=True):
    """All that a transcript has of its workspace."""

    workspace: Workspace
    diff: Diff
    verifications: list[Verification]  # oldest first
