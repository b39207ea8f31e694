"""Redacting what is kept of a workspace. Files are searched whole, since a private key spans many lines."""

from msgspec.structs import replace

from tracekit.core.workspace import Diff, FileChange, Verification, Workspace
from tracekit.store.redaction.secrets import Secrets
from tracekit.workspaces.lines import with_secrets_restored


def redact_workspace(workspace: Workspace, secrets: Secrets) -> Workspace:
    return replace(workspace, path=secrets.text(workspace.path), source=secrets.text(workspace.source))


def redact_diff(diff: Diff, secrets: Secrets) -> Diff:
    files = [_redact_change(change, secrets) for change in diff.files]
    return Diff(files, diff.problem and secrets.text(diff.problem))


def _redact_change(change: FileChange, secrets: Secrets) -> FileChange:
    path = secrets.redact(change.path)
    after = secrets.redact(change.after)
    before = secrets.redact(change.before)
    redacted = replace(change, path=path, before=before, after=after)
    if path != change.path or after != change.after or (change.is_redacted and before != change.before):
        was_exact = change.has_only_old_secrets or not change.is_redacted
        is_restorable = path == change.path and with_secrets_restored(after, before, change.before) == change.after
        redacted.is_redacted = True
        redacted.has_only_old_secrets = was_exact and is_restorable
    return redacted


def redact_verification(verification: Verification, secrets: Secrets) -> Verification:
    [command] = secrets.command([verification.command])
    inputs = {secrets.text(name): digest for name, digest in verification.inputs.items()}
    return replace(verification, command=command, output=secrets.text(verification.output), inputs=inputs)
