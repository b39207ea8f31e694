"""Masks: what is ignored when a request is compared with the stored ones."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from tracekit.core.errors import TracekitError
from tracekit.core.patterns import BadPattern, TimedPattern
from tracekit.replay.local_names import LocalNames
from tracekit.store.redaction.secrets import Secrets

MASKED = "[masked]"

# Paths into a JSON value, each as its keys. An empty one stands for the value itself.
Paths = tuple[tuple[str, ...], ...]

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
# How long the tests took. The first group is kept. Prose such as "the job finished in 9.5s" must not match.
_TEST_TIME = re.compile(
    rb"(\d (?:subtests )?(?:x?passed|x?failed|skipped|deselected|errors?|warnings?) in |no tests ran in "  # pytest
    rb"|Ran \d+ tests? in "  # unittest
    rb"|filtered out; finished in )"  # cargo
    rb"\d+\.\d{2,3}s(?: \([\d:]+\))?"
)
# It is much quicker to search for this first.
_IN_SECONDS = re.compile(rb" in \d+\.\d+s")
# What varies in a coding agent's own wording. The first group is kept, and the label only makes the search quick.
_VOLATILE_FOR_CODING_AGENTS = (
    # Claude Code
    (b"<total_tokens>", re.compile(rb"(<total_tokens>)\d+(?= tokens left)")),
    # Claude Code, in a sub-agent's result
    (b"duration_ms: ", re.compile(rb"(duration_ms: )\d+(?=(?:\\n)?</usage>)")),
    # Claude Code, in the result of a message to a sub-agent
    (b"[agent]", re.compile(rb'(\[agent\]\\",\\"ref\\":\\")[0-9a-f]+')),
    # Codex's code mode, where a command's result is JSON inside a string
    (b"wall_time_seconds", re.compile(rb'(chunk_id\\+": ?\\+")[0-9a-f]+')),
    (b"wall_time_seconds", re.compile(rb'((?:wall_time_seconds|original_token_count)\\+": ?)[\d.e-]+')),
    # Codex, in a command's result
    (b"Original token count: ", re.compile(rb"(Original token count: )\d+")),
)


@dataclass(frozen=True)
class Masks:
    """What is ignored in a request: secrets, local names, the fields at some paths, and the matches of some patterns.

    Applying a pattern may raise PatternTimeout.
    """

    secrets: Secrets
    paths: Paths
    patterns: list[TimedPattern]
    local_names: LocalNames = field(default_factory=LocalNames)  # each run has its own
    for_coding_agent: bool = False  # another client may use the same words for something that matters

    @classmethod
    def parse(cls, secrets: Secrets, paths: Iterable[str], patterns: Iterable[str]) -> "Masks":
        """Read the user's masks, and add the built-in ones."""
        split_paths = [tuple(re.findall(r"[^.[\]]+", path.removeprefix("$"))) for path in (*_VOLATILE_PATHS, *paths)]
        if not all(split_paths):
            raise TracekitError("a mask's path names a field, such as metadata.session or messages.*.name")
        try:
            return cls(secrets, tuple(split_paths), [TimedPattern(pattern) for pattern in patterns])
        except BadPattern as error:
            raise TracekitError(f"bad mask pattern {error.source!r}: {error.problem}") from None

    def mask_url(self, url: str) -> str:
        """Mask a request's path and query, and sort the query."""
        path, _, query = self.mask_text(self.secrets.url(url)).partition("?")
        if not query:
            return path
        return f"{path}?{'&'.join(sorted(query.split('&')))}"

    def clean(self, piece: bytes) -> bytes:
        """Take the secrets, and the text that is known to vary, out of a piece of a body."""
        piece = self.local_names.mask(self.secrets.redact(piece))
        for label, pattern in _VOLATILE_AFTER_LABEL.items():
            if label in piece:
                piece = pattern.sub(label, piece)
        if _IN_SECONDS.search(piece):
            piece = _TEST_TIME.sub(rb"\1", piece)
        if self.for_coding_agent:
            for label, pattern in _VOLATILE_FOR_CODING_AGENTS:
                if label in piece:
                    piece = pattern.sub(rb"\1", piece)
        return piece

    def mask_value(self, value: Any, paths: Paths) -> Any:
        """Mask a JSON value at some paths into it, and by the patterns. The value itself is left as it is."""
        if () in paths:
            value = MASKED
        if not paths and not self.patterns:
            return value
        if isinstance(value, dict):
            fields = {key: paths_into_field(paths, key) for key in value}
            return {key: self.mask_value(value[key], rest) for key, rest in fields.items() if () not in rest}
        if isinstance(value, list):
            return [
                self.mask_value(item, paths_into_item(paths, position, len(value)))
                for position, item in enumerate(value)
            ]
        return self.mask_text(value) if isinstance(value, str) else value

    def mask_text(self, text: str) -> str:
        for pattern in self.patterns:
            text = pattern.sub(MASKED, text)
        return text


def paths_into_field(paths: Paths, key: str) -> Paths:
    """Return the rest of each path that goes through an object's field. A field where one ends is left out."""
    return tuple(path[1:] for path in paths if path and path[0] in ("*", key))


def paths_into_item(paths: Paths, position: int, length: int) -> Paths:
    """Return the rest of each path that goes through a list's item. An item where one ends becomes `MASKED`."""
    keys = ("*", str(position), str(position - length))
    return tuple(path[1:] for path in paths if path and path[0] in keys)


def named_positions(paths: Paths, length: int) -> list[int]:
    """Return the positions in a list that some path gives by number."""
    numbers = [int(path[0]) for path in paths if re.fullmatch(r"-?[0-9]{1,9}", path[0])]
    return [number % length for number in numbers if -length <= number < length]
