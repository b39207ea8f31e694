"""Suggesting the masks that would hide the differences between two requests."""

import re
import shlex
from collections.abc import Callable
from typing import Any

from tracekit.core.patterns import escaped
from tracekit.core.text import shared_length
from tracekit.replay.masks import MASKED

# What tends to differ from one day or machine to the next, most specific first.
_VOLATILE_TEXT = (
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*",
    r"\d{4}-\d\d-\d\d",
    r"([A-Z][a-z]+day, )?[A-Z][a-z]+ \d\d?, \d{4}",
    r"\d\d?:\d\d:\d\d",
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    r"\b\d+(\.\d+)? ?(ms|s|seconds)\b",
    r"0x[0-9a-f]{6,}",
)
# The label of a value that says when or where a tool ran, and not what it found.
_INCIDENTAL_LABEL = r"(?i)\b(pid|(request|session|trace|run)[ _-]?id|time|timestamp|duration|elapsed)\W{0,2}[:=] ?\W?"
# The content of a message after the first two. An agent that writes its calls as text gets their results there.
_LATER_CONTENT = re.compile(r"(messages|input|contents)\.(?![01]\.)\d+\.(content|parts)\b")
# A character of a file's path, or a stretch of one that an earlier pattern has masked.
_IN_PATH = rf"(?:[\w./-]|{re.escape(MASKED)})"
# A pattern is looked for among this many characters on each side of a difference.
_MARGIN_CHARS = 1000
_MAX_PLACES_IN_A_TEXT = 6

_FindPattern = Callable[[str, str], str | None]


class MaskSuggester:
    """Gathers masks, one difference at a time."""

    def __init__(self) -> None:
        self._patterns: list[str] = []
        self._paths: list[str] = []

    @property
    def count(self) -> int:
        return len(self._patterns) + len(self._paths)

    def hide(self, path: str, stored: Any, sent: Any) -> None:
        """Add what it takes to hide the difference between two values: patterns, or else their path."""
        if self._hide_by_patterns(stored, sent, _label_pattern):
            return
        if path and not path[-1].isdigit() and not _LATER_CONTENT.match(path) and path not in self._paths:
            self._paths.append(path)

    def hide_in_result(self, stored: Any, sent: Any) -> bool:
        """Add patterns for what is incidental in a tool's result. Returns False if more than that differs.

        With the result itself masked, a replay would say that the tests pass whatever they did.
        """
        return self._hide_by_patterns(stored, sent, _incidental_value_pattern)

    def _hide_by_patterns(self, stored: Any, sent: Any, pattern_by_label: _FindPattern) -> bool:
        if not isinstance(stored, str) or not isinstance(sent, str):
            return False
        stored, sent = _around_difference(stored, sent)
        # Patterns apply in order, so new ones are looked for in what the earlier ones leave.
        patterns = _patterns_that_hide(_masked(stored, self._patterns), _masked(sent, self._patterns), pattern_by_label)
        if patterns is None:
            return False
        self._patterns += patterns
        return True

    def options(self) -> list[str]:
        """Return the masks as options, quoted for a shell."""
        options = [f"--mask-pattern {shlex.quote(pattern)}" for pattern in self._patterns]
        return options + [f"--mask-path {shlex.quote(path)}" for path in self._paths]


def _around_difference(stored: str, sent: str) -> tuple[str, str]:
    """Leave out all but a margin of the start and the end that two texts share."""
    prefix, suffix = shared_ends(stored, sent)
    start = max(prefix - _MARGIN_CHARS, 0)
    dropped = max(suffix - _MARGIN_CHARS, 0)
    return stored[start : len(stored) - dropped], sent[start : len(sent) - dropped]


def _patterns_that_hide(stored: str, sent: str, pattern_by_label: _FindPattern) -> list[str] | None:
    """Find patterns that make two texts the same when they are masked. Returns None if there are none."""
    if stored == sent:
        return []
    patterns: list[str] = []
    for pattern in _VOLATILE_TEXT:
        if _matches(pattern, _masked(stored, patterns)) != _matches(pattern, _masked(sent, patterns)):
            patterns.append(pattern)

    # What still differs is masked one place at a time, since each pattern is found where the texts first diverge.
    for _ in range(_MAX_PLACES_IN_A_TEXT):
        masked_stored = _masked(stored, patterns)
        masked_sent = _masked(sent, patterns)
        if masked_stored == masked_sent:
            return patterns
        next_pattern = _folders_pattern(masked_stored, masked_sent) or pattern_by_label(masked_stored, masked_sent)
        if next_pattern is None or next_pattern in patterns:
            return None
        patterns.append(next_pattern)
    return None


def _matches(pattern: str, text: str) -> list[str]:
    return [match[0] for match in re.finditer(pattern, text)]


def _masked(text: str, patterns: list[str]) -> str:
    for pattern in patterns:
        text = re.sub(pattern, MASKED, text)
    return text


def _folders_pattern(stored: str, sent: str) -> str | None:
    """Return a pattern for the two working directories, if the texts diverge inside a path."""
    shared_path = _search_before_difference(rf"/{_IN_PATH}*\Z", stored, sent)
    if not shared_path:
        return None
    stored_names = _leading_path(stored[shared_path.start() :])
    sent_names = _leading_path(sent[shared_path.start() :])
    if stored_names == sent_names:
        return None
    # The end that both share is a file inside the directory. A top-level folder, which splits in two, always stays.
    while len(stored_names) > 2 and len(sent_names) > 2 and stored_names[-1] == sent_names[-1]:
        stored_names.pop()
        sent_names.pop()
    folders = sorted(["/".join(stored_names), "/".join(sent_names)], key=len, reverse=True)
    return "|".join(map(escaped, folders))


def _label_pattern(stored: str, sent: str) -> str | None:
    """Return a pattern for what follows a label such as "Session:", if one stands just before the difference."""
    label = _search_before_difference(r"[^\n]{3,40}[:=] ?(?=\S*\Z)", stored, sent)
    return escaped(label[0].lstrip()) + ".*" if label else None


def _incidental_value_pattern(stored: str, sent: str) -> str | None:
    """Return a pattern for the one word after a label such as "pid:", if the texts diverge in it."""
    label = _search_before_difference(_INCIDENTAL_LABEL + r"(?=[\w.-]*\Z)", stored, sent)
    return escaped(label[0]) + r"[\w.-]+" if label else None


def _search_before_difference(pattern: str, stored: str, sent: str) -> re.Match[str] | None:
    shared = stored[: shared_length(stored, sent)]
    return re.compile(pattern).search(shared, max(len(shared) - _MARGIN_CHARS, 0))


def _leading_path(text: str) -> list[str]:
    """Split the path that a text begins with at its slashes."""
    path = re.match(rf"{_IN_PATH}*", text)
    return path[0].rstrip(".").split("/") if path else []


def shared_ends(first: str, second: str) -> tuple[int, int]:
    """Count the characters that two texts share at their start, and those of the rest that they share at their end."""
    prefix = shared_length(first, second)
    return prefix, shared_length(first[prefix:][::-1], second[prefix:][::-1])
