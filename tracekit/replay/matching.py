"""Comparing a request with the stored ones.

Requests are compared in a canonical form, without their spacing, key order, secrets and masked values. When none
matches, `explain_miss` says how the nearest differs, and which mask would hide that.
"""

import re
import shlex
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, NamedTuple

from tracekit.core import jsonish
from tracekit.core.errors import TracekitError
from tracekit.core.exchange import Headers, header
from tracekit.core.text import clip
from tracekit.core.transcript import PLACEHOLDER
from tracekit.store.redaction.secrets import Secrets

# The canonical form

_MASKED = "[masked]"
_REDACTED = PLACEHOLDER.encode()
_SECRET_WORD = re.compile(rb'[^"\\\s]*')

# Ids and nonces that real clients make anew for each process or request.
_VOLATILE_PATHS = (
    "metadata.user_id",  # Claude Code
    "prompt_cache_key",  # Codex
    "client_metadata",
    "input.*.id",
    "input.*.internal_chat_message_metadata_passthrough",
    "contents.*.parts.*.functionCall.id",  # Gemini CLI
    "contents.*.parts.*.functionResponse.id",
    "user_prompt_id",
    "request.session_id",
)
# Their text has such values too, each after a label.
_VOLATILE_AFTER_LABEL = {
    label: re.compile(re.escape(label) + value)
    for label, value in (
        (b"x-anthropic-billing-header:", rb'[^"\\]*'),  # Claude Code
        (b"Chunk ID: ", rb"[0-9a-f]+"),  # Codex, in a command's result
        (b"Wall time", rb":? [\d.]+ seconds"),
        (b"Process Group PGID: ", rb"\d+"),  # Gemini CLI, likewise
    )
}


class CanonicalRequest(NamedTuple):
    """A request in the form in which it is compared."""

    route: str  # method and path
    body: bytes

    @property
    def has_redactions(self) -> bool:
        return _REDACTED in self.body

    def matches_despite_redactions(self, request: "CanonicalRequest") -> bool:
        """Say whether a request is this stored one, with any one word where a secret was redacted."""
        prefix, *texts_after_secrets = self.body.split(_REDACTED)
        if self.route != request.route or not request.body.startswith(prefix):
            return False
        position = len(prefix)
        for text in texts_after_secrets:
            word = _SECRET_WORD.match(request.body, position)
            word_end = word.end() if word else position
            text_start = request.body.rfind(text, position, word_end + len(text))
            if text_start < 0:
                return False
            position = text_start + len(text)
        return position == len(request.body)


@dataclass(frozen=True)
class Masks:
    """What is ignored in a request: secrets, the fields at some paths, and the text that matches some patterns."""

    secrets: Secrets
    paths: list[list[str]]  # each as its keys
    patterns: list[re.Pattern[str]]

    @classmethod
    def parse(cls, secrets: Secrets, paths: Iterable[str], patterns: Iterable[str]) -> "Masks":
        """Read the user's masks, and add the built-in ones."""
        split_paths = [re.findall(r"[^.[\]]+", path.removeprefix("$")) for path in (*_VOLATILE_PATHS, *paths)]
        if not all(split_paths):
            raise TracekitError("a mask's path names a field, such as metadata.session or messages.*.name")
        try:
            return cls(secrets, split_paths, [re.compile(pattern) for pattern in patterns])
        except re.error as error:
            raise TracekitError(f"bad mask pattern {error.pattern!r}: {error}") from None

    def canonical(self, method: str, path: str, headers: Headers, body: bytes) -> CanonicalRequest:
        """Put a stored request or a new one in canonical form. `body` has been decompressed."""
        return CanonicalRequest(f"{method} {self._canonical_path(path)}", self._canonical_body(headers, body))

    def _canonical_path(self, path: str) -> str:
        path, _, query = self._mask_text(self.secrets.url(path)).partition("?")
        if not query:
            return path
        return f"{path}?{'&'.join(sorted(query.split('&')))}"

    def _canonical_body(self, headers: Headers, body: bytes) -> bytes:
        body = self.secrets.redact(body)
        for label, pattern in _VOLATILE_AFTER_LABEL.items():
            if label in body:
                body = pattern.sub(label, body)
        boundary = re.search(r'boundary="?([^";]+)', header(headers, "content-type"))
        if boundary:
            body = body.replace(b"--" + boundary[1].encode(errors="replace"), b"--boundary")

        value = jsonish.loads_or(body)
        if value is None:
            return self._mask_text(body.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        for keys in self.paths:
            _mask_path(value, keys)
        if self.patterns:
            value = self._mask_strings(value)
        return jsonish.canonical(value)

    def _mask_strings(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._mask_strings(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._mask_strings(item) for item in value]
        return self._mask_text(value) if isinstance(value, str) else value

    def _mask_text(self, text: str) -> str:
        for pattern in self.patterns:
            text = pattern.sub(_MASKED, text)
        return text


def _mask_path(value: Any, keys: list[str]) -> None:
    """Mask what is at a path, in place. A field is deleted, and an item of a list is replaced."""
    key, *rest = keys
    if isinstance(value, dict):
        names = list(value) if key == "*" else [key]
        for name in names:
            if name not in value:
                continue
            if rest:
                _mask_path(value[name], rest)
            else:
                del value[name]
    elif isinstance(value, list):
        for position in range(len(value)):
            if key not in ("*", str(position), str(position - len(value))):
                continue
            if rest:
                _mask_path(value[position], rest)
            else:
                value[position] = _MASKED


# Explaining a miss

_MAX_CANDIDATES = 30
_MAX_ROUTES_SHOWN = 3
_MAX_DIFFERENCES_SHOWN = 4
_MAX_MASKS_SHOWN = 8
_CONTEXT_CHARS = 40
_MAX_LINE_CHARS = 150
_ABSENT = object()


class _Difference(NamedTuple):
    """A value, or one line of a string, that differs between a stored request and a new one."""

    path: str
    stored: Any
    sent: Any


def explain_miss(request: CanonicalRequest, stored: list[CanonicalRequest]) -> list[str]:
    """Say why none of a run's requests answers this one. Those that haven't been used come first in `stored`."""
    if request in stored:
        return ["This request was stored, but it has been made more often now than it was then."]
    same_route = [candidate for candidate in stored if candidate.route == request.route]
    if not same_route:
        routes = list(dict.fromkeys(candidate.route for candidate in stored))
        listed = ", ".join(routes[:_MAX_ROUTES_SHOWN]) or "no exchanges"
        return [f"Nothing was stored for that method and path; the run has {listed}."]

    differences = _differences_from_nearest(request, same_route)
    lines = ["Against the nearest stored request:"]
    for difference in differences[:_MAX_DIFFERENCES_SHOWN]:
        lines += _difference_lines(difference)
    if len(differences) > _MAX_DIFFERENCES_SHOWN:
        lines.append(f"  and {len(differences) - _MAX_DIFFERENCES_SHOWN} more differences")
    options = _suggest_masks(differences)[:_MAX_MASKS_SHOWN]
    if options:
        lines.append(f"If that doesn't matter, mask it: {' '.join(options)}")
    return lines


def _differences_from_nearest(request: CanonicalRequest, stored: list[CanonicalRequest]) -> list[_Difference]:
    # Only the likely ones are compared: the next that was due, and those that are closest in size.
    by_size = sorted(stored, key=lambda candidate: abs(len(candidate.body) - len(request.body)))
    candidates = list(dict.fromkeys([stored[0], *by_size]))[:_MAX_CANDIDATES]
    sent = _parsed_body(request)
    comparisons = (list(_compare(_parsed_body(candidate), sent, path="")) for candidate in candidates)
    return min(comparisons, key=lambda differences: sum(map(_size, differences)))


def _parsed_body(request: CanonicalRequest) -> Any:
    return jsonish.loads_or(request.body, request.body.decode(errors="replace"))


def _compare(stored: Any, sent: Any, path: str) -> Iterator[_Difference]:
    if isinstance(stored, dict) and isinstance(sent, dict):
        for key in stored | sent:
            yield from _compare(stored.get(key, _ABSENT), sent.get(key, _ABSENT), _child_path(path, key))
    elif isinstance(stored, list) and isinstance(sent, list):
        for position, (stored_item, sent_item) in enumerate(zip_longest(stored, sent, fillvalue=_ABSENT)):
            yield from _compare(stored_item, sent_item, _child_path(path, position))
    elif isinstance(stored, str) and isinstance(sent, str) and stored.count("\n") == sent.count("\n"):
        for stored_line, sent_line in zip(stored.split("\n"), sent.split("\n"), strict=True):
            if stored_line != sent_line:
                yield _Difference(path, stored_line, sent_line)
    elif type(stored) is not type(sent) or stored != sent:
        yield _Difference(path, stored, sent)


def _child_path(path: str, key: str | int) -> str:
    return f"{path}.{key}".removeprefix(".")


def _size(difference: _Difference) -> int:
    """Measure a difference by the characters between the start and the end that its two sides share."""
    stored = _as_text(difference.stored)
    sent = _as_text(difference.sent)
    prefix = len(_common_prefix(stored, sent))
    suffix = len(_common_prefix(stored[prefix:][::-1], sent[prefix:][::-1]))
    return 1 + len(stored) + len(sent) - 2 * (prefix + suffix)


def _difference_lines(difference: _Difference) -> list[str]:
    """Show both sides of a difference, from a little before the place where they diverge."""
    stored = _as_text(difference.stored)
    sent = _as_text(difference.sent)
    start = max(len(_common_prefix(stored, sent)) - _CONTEXT_CHARS, 0)
    ellipsis = "…" if start else ""
    return [
        f"  {difference.path or 'body'}",
        f"    - {ellipsis}{clip(stored[start:], _MAX_LINE_CHARS)}",
        f"    + {ellipsis}{clip(sent[start:], _MAX_LINE_CHARS)}",
    ]


def _as_text(value: Any) -> str:
    if value is _ABSENT:
        return "(absent)"
    if isinstance(value, str) and value:
        return value
    return jsonish.dumps(value)


def _common_prefix(first: str, second: str) -> str:
    # Comparing slices by bisection is far quicker on a long prompt than a loop over its characters.
    lengths = range(1, len(first) + 1)
    return first[: bisect_left(lengths, True, key=lambda length: first[:length] != second[:length])]


# Suggesting masks

# What tends to differ from one day or machine to the next, most specific first.
_VOLATILE_TEXT = (
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*",
    r"\d{4}-\d\d-\d\d",
    r"(\w+day, )?[A-Z][a-z]+ \d\d?, \d{4}",
    r"\d\d?:\d\d:\d\d",
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
)


def _suggest_masks(differences: list[_Difference]) -> list[str]:
    """Return the options that would hide the differences, quoted for a shell."""
    patterns: list[str] = []
    paths: list[str] = []
    for path, stored, sent in differences:
        if isinstance(stored, str) and isinstance(sent, str):
            # Patterns apply in order, so a new one is looked for in what the earlier ones leave.
            for pattern in patterns:
                stored = re.sub(pattern, _MASKED, stored)
                sent = re.sub(pattern, _MASKED, sent)
            new_patterns = _patterns_that_hide(stored, sent)
            if new_patterns is not None:
                patterns += new_patterns
                continue
        if path and not path[-1].isdigit():
            paths.append(path)
    options = [f"--mask-pattern {shlex.quote(pattern)}" for pattern in patterns]
    options += [f"--mask-path {shlex.quote(path)}" for path in dict.fromkeys(paths)]
    return options


def _patterns_that_hide(stored: str, sent: str) -> list[str] | None:
    """Find patterns that make two texts the same when they are masked. Returns None if there are none."""
    candidates = list(_VOLATILE_TEXT)
    folders = _folders_pattern(stored, sent)
    if folders is not None:
        candidates.append(folders)

    patterns = []
    masked_stored = stored
    masked_sent = sent
    for pattern in candidates:
        if any(match[0] not in masked_sent for match in re.finditer(pattern, masked_stored)):
            patterns.append(pattern)
            masked_stored = re.sub(pattern, _MASKED, masked_stored)
            masked_sent = re.sub(pattern, _MASKED, masked_sent)
    if masked_stored == masked_sent:
        return patterns

    # Failing that, mask what follows a label such as "Session:" that stands just before the difference.
    label = re.search(r"[^\n]{3,40}[:=] ?(?=\S*$)", _common_prefix(stored, sent))
    if label:
        return [_escape(label[0].lstrip()) + ".*"]
    return None


def _folders_pattern(stored: str, sent: str) -> str | None:
    """Return a pattern for the two working directories, if the texts diverge inside a path."""
    shared_path = re.search(r"/[\w./-]*$", _common_prefix(stored, sent))
    if not shared_path:
        return None
    stored_names = _leading_path(stored[shared_path.start() :])
    sent_names = _leading_path(sent[shared_path.start() :])
    # The end that both share is a file inside the directory. A top-level folder, which splits in two, always stays.
    while len(stored_names) > 2 and len(sent_names) > 2 and stored_names[-1] == sent_names[-1]:
        stored_names.pop()
        sent_names.pop()
    folders = sorted(["/".join(stored_names), "/".join(sent_names)], key=len, reverse=True)
    return "|".join(map(_escape, folders))


def _leading_path(text: str) -> list[str]:
    """Split the path that a text begins with at its slashes."""
    path = re.match(r"[\w./-]*", text)
    return path[0].rstrip(".").split("/") if path else []


def _escape(text: str) -> str:
    """Escape text for a pattern. Unlike `re.escape`, this leaves spaces and dashes readable."""
    return re.sub(r"[][\\.^$*+?{}|()]", r"\\\g<0>", text)
