"""The diffs of the edits that calls ask for, and what each line of a diff is."""

import re
from collections.abc import Iterator
from difflib import unified_diff
from typing import Any, Literal

from tracekit.core.jsonish import Json, as_dict, as_dicts, as_str

LineKind = Literal["file", "hunk", "added", "removed", "context"]

# Each agent's names for the text to find and the text to put in its place.
_REPLACEMENT_ARGUMENTS = (
    ("old_string", "new_string"),
    ("oldString", "newString"),
    ("old_str", "new_str"),
    ("oldText", "newText"),
    ("search", "replace"),
)
# Matching lines takes quadratic time, so a longer text is shown as removed and added whole.
_MAX_LINES_TO_MATCH = 1000
_FILE_HEADER = re.compile(r"\*\*\* |diff --git |index \w+\.\.|(?:new|deleted) file mode |rename (?:from|to) ")
_PATCH_ENVELOPE = re.compile(r"\A\s*\*\*\* Begin Patch\r?\n|\n\*\*\* End Patch\s*\Z")
_KINDS_BY_SIGN: dict[str, LineKind] = {"+": "added", "-": "removed", "@": "hunk"}


def take_replacements(arguments: Json) -> str | None:
    """Take the old and new texts out of a call's arguments, and return their diff. Returns None if it has none."""
    edits = arguments.get("edits")
    if isinstance(edits, list) and edits and all(_replacement_names(as_dict(edit)) for edit in edits):
        hunks = []
        for edit in arguments.pop("edits"):
            diff = _take_replacement(edit)
            options = [name for name, value in edit.items() if value]  # such as `replace_all`
            hunks += [" ".join(["@@", *options]), diff]
        return "\n".join(hunks)
    return _take_replacement(arguments) if _replacement_names(arguments) else None


def _replacement_names(edit: Json) -> tuple[str, str] | None:
    for old, new in _REPLACEMENT_ARGUMENTS:
        if isinstance(edit.get(old), str) and isinstance(edit.get(new, ""), str):
            return old, new
    return None


def _take_replacement(edit: Json) -> str:
    names = _replacement_names(edit)
    assert names
    return _diff(edit.pop(names[0]), edit.pop(names[1], ""))


def _diff(old: str, new: str) -> str:
    """Compare two texts, with all of their lines. It has no line numbers, since their place in the file isn't known."""
    # Where only one of them ends its last line, the edit joins two lines or splits one, and that has to show.
    ends_differ = old and new and old.endswith("\n") != new.endswith("\n")
    old_lines = old.split("\n") if ends_differ else _lines(old)
    new_lines = new.split("\n") if ends_differ else _lines(new)
    longest = max(len(old_lines), len(new_lines))
    if old_lines == new_lines or longest > _MAX_LINES_TO_MATCH:
        return "\n".join([f"-{line}" for line in old_lines] + [f"+{line}" for line in new_lines])
    _, _, _, *lines = unified_diff(old_lines, new_lines, n=longest)
    return "\n".join(lines)


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def showing_line_ends(diff: str) -> str:
    """Make carriage returns visible, if they are all that sets some removed line apart from an added one."""
    if "\r" not in diff:
        return diff
    lines = diff.split("\n")
    removed = {line[1:] for line in lines if line.startswith("-")}
    added = {line[1:] for line in lines if line.startswith("+")}
    has_gained = any(f"{line}\r" in added for line in removed - added)
    has_lost = any(f"{line}\r" in removed for line in added - removed)
    return diff.replace("\r", "␍") if has_gained or has_lost else diff


def without_envelope(patch: str) -> str:
    """Leave out the lines with which every patch for `apply_patch` begins and ends."""
    return _PATCH_ENVELOPE.sub("", patch)


def diff_of_changes(changes: Any) -> str:
    """Write Codex's list of changes, or its object of them by path, as a patch."""
    if isinstance(changes, dict):
        changes = [as_dict(change) | {"path": path} for path, change in changes.items()]
    lines = []
    for change in as_dicts(changes):
        details = change | as_dict(change.get("kind"))
        kind = as_str(details.get("type")) or as_str(details.get("kind"))
        for name in ("add", "update", "delete"):  # older versions nest the details under the kind
            if name in change:
                kind = name
                details |= as_dict(change[name])
        lines.append(f"*** {kind.title() or 'Update'} File: {as_str(change.get('path'))}")
        if details.get("move_path"):
            lines.append(f"*** Move to: {details['move_path']}")
        sign = "-" if kind == "delete" else "+"
        lines += [sign + line for line in _lines(as_str(details.get("content")))]
        lines += _lines(as_str(details.get("unified_diff") or details.get("diff")))
    return "\n".join(lines)


def diff_lines(diff: str) -> Iterator[tuple[LineKind, str]]:
    """Yield each line of a unified diff, or of a patch for `apply_patch`, with what it is."""
    lines = diff.split("\n")
    for number, line in enumerate(lines):
        if _FILE_HEADER.match(line) or _names_files(lines, number) or _names_files(lines, number - 1):
            yield "file", line
        else:
            yield _KINDS_BY_SIGN.get(line[:1], "context"), line


def _names_files(lines: list[str], start: int) -> bool:
    """Whether the `---` and `+++` lines begin here. A hunk's own lines can look like them, so a hunk must follow."""
    if not 0 <= start < len(lines) - 2:
        return False
    return lines[start].startswith("--- ") and lines[start + 1].startswith("+++ ") and lines[start + 2].startswith("@@")
