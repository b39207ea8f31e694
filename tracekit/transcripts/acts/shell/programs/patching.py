"""This module finds the edits of the programs that take a patch. They are known if it is in the command's text."""

from tracekit.core.acts import UNKNOWN, UNKNOWN_EDIT, Act
from tracekit.transcripts.acts.patches import acts_of_diff, acts_of_patch
from tracekit.transcripts.acts.shell.programs.command import Command, Options, file_acts, folder_at


def edits_of_apply_patch(command: Command) -> list[Act]:
    patch = command.arguments[0] if command.arguments else command.stdin or ""
    return _with_unseen_edits(acts_of_patch(patch, command.folder), patch)


def edits_of_patch(command: Command) -> list[Act]:
    options = Options(command.arguments, "-p -i -d -o -r -F -z -B --strip --input --directory --output --fuzz")
    if options.has("--dry-run --help --version"):
        return []
    folder = folder_at(options.value("-d --directory"), command.folder)
    named = options.values("-o --output") or options.operands[:1]
    if named:
        return file_acts("edit", named, folder)
    diff = None if options.has("-i --input") else command.stdin
    # Without `-p`, it takes every folder off a name.
    return edits_of_diff(diff, folder, options.value("-p --strip") or "99")


def edits_of_diff(diff: str | None, folder: str | None, strip: str) -> list[Act]:
    """Return the edits of a diff that is on a command's standard input. `strip` is the value of `-p`."""
    if diff is None or not strip.isdecimal() or len(strip) > 2:
        return [UNKNOWN_EDIT]
    return _with_unseen_edits(acts_of_diff(diff, folder, int(strip)), diff)


def _with_unseen_edits(edits: list[Act], patch: str) -> list[Act]:
    """Add an unknown edit if a line of a patch begins with unknown text, which may name more files."""
    may_name_more = patch.startswith(UNKNOWN) or f"\n{UNKNOWN}" in patch
    return [*edits, UNKNOWN_EDIT] if may_name_more and UNKNOWN_EDIT not in edits else edits
