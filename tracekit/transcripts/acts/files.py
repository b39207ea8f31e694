"""This module gives the acts of the tools that read and edit files."""

import posixpath
import re
from typing import Any

from tracekit.core.acts import UNKNOWN, UNKNOWN_EDIT, Act
from tracekit.core.jsonish import Json, as_dict, as_dicts, as_str, one_or_many
from tracekit.core.transcript import PLACEHOLDER
from tracekit.transcripts.acts import results
from tracekit.transcripts.acts.patches import acts_of_diff, acts_of_patch
from tracekit.transcripts.acts.paths import looks_like_file, resolve
from tracekit.transcripts.acts.table import Content, Meaning

_CREATES_BY_OPERATION = {"create_file": True, "update_file": False, "delete_file": False}


def acts_of_file_tool(meaning: Meaning, value: Any, arguments: Json, result: str, folder: str | None) -> list[Act]:
    """Return what a call did with the argument `value`, which names files or is a patch."""
    if meaning.content == "changes":
        return _acts_of_changes(value, folder)
    texts = one_or_many(value)
    if not all(isinstance(text, str) for text in texts):
        return list(meaning.unknown_acts)
    acts = []
    for text in texts:
        text = text.replace(PLACEHOLDER, UNKNOWN)
        if meaning.content == "patch":
            acts += _acts_of_any_patch(text, folder)
        elif text:
            acts += _acts_on_path(meaning.content, resolve(text, folder), arguments, result)
    return acts


def _acts_of_any_patch(text: str, folder: str | None) -> list[Act]:
    if re.search(r"^\*\*\* (?:Begin Patch|\w+ File:)", text, re.MULTILINE):
        return acts_of_patch(text, folder)
    has_git_prefixes = re.search(r'^(?:--- "?a/|\+\+\+ "?b/|diff --git "?a/)', text, re.MULTILINE)
    return acts_of_diff(text, folder, strip=1 if has_git_prefixes else 0)


def _acts_on_path(content: Content, path: str, arguments: Json, result: str) -> list[Act]:
    if content == "file to read" or (content == "file for the editor" and arguments.get("command") == "view"):
        return [Act("read", path=path)]
    if content == "globs to read":
        is_glob = any(character in path for character in "*?[")
        return [Act("read", path=path, is_glob=is_glob, is_tree=not is_glob and not _looks_like_file(path))]
    if content == "place to search":
        # As in the shell, to search a folder is not to read all that is in it.
        return [Act("read", path=path)] if _looks_like_file(path) else []
    if content == "tree to delete":
        return [Act("edit", path=path, is_tree=not _looks_like_file(path), creates=False)]
    creates = results.was_created(result)
    return [Act("edit", path=path, creates=_asks_to_create(content, arguments) if creates is None else creates)]


def _looks_like_file(path: str) -> bool:
    """Say whether a path is a file's as it would be in a shell command, or has any dot in its name."""
    return looks_like_file(path) or "." in posixpath.basename(path).rstrip(".")


def _asks_to_create(content: Content, arguments: Json) -> bool | None:
    if content == "file to create":
        return True
    if content == "file for the editor":
        return arguments.get("command") == "create"
    if content == "file to change":
        # To replace no text is how these tools make a file.
        return "" in (arguments.get("old_string"), arguments.get("oldString"))
    return _CREATES_BY_OPERATION.get(as_str(as_dict(arguments.get("operation", arguments)).get("type")))


def _acts_of_changes(changes: Any, folder: str | None) -> list[Act]:
    """Read Codex's list of changes, or its object of them by path."""
    if isinstance(changes, dict):
        changes = [as_dict(change) | {"path": path} for path, change in changes.items()]
    acts = []
    for change in as_dicts(changes):
        details = as_dict(change.get("kind")) or change
        is_added = "add" in (change.get("kind"), details.get("type")) or "add" in change
        path = as_str(change.get("path")).replace(PLACEHOLDER, UNKNOWN) or UNKNOWN
        acts.append(Act("edit", path=resolve(path, folder), creates=is_added))
        new_path = as_str(as_dict(details.get("update", details)).get("move_path"))
        if new_path:
            acts.append(Act("edit", path=resolve(new_path.replace(PLACEHOLDER, UNKNOWN), folder), creates=True))
    return acts or [UNKNOWN_EDIT]
