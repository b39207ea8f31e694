"""The graders' last edit, from which flips are counted."""

import os
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import msgspec

from tracekit.checks.user_python.loading import without_layout
from tracekit.checks.values import canonical
from tracekit.core.errors import FileError
from tracekit.core.jsonish import one_or_many
from tracekit.core.keys import cache_key, digest
from tracekit.core.transcript import PLACEHOLDER
from tracekit.grading.sources import Files, Sources, is_grader_file, is_table
from tracekit.grading.yaml_reader import read_yaml
from tracekit.index.cache import Cache

_ENTRY_PREFIX = "graders-"
# For each file that a scrub changed, what it meant before, by the digest of what is left of it.
_SCRUBBED_ENTRY = "scrubbed-graders"
# The usual placeholder has brackets, which YAML and patterns would read as their own.
_PLAIN_PLACEHOLDER = b"redacted"


class EditHistory:
    """The last two versions of the graders whose verdicts were shown. The earlier one is the baseline for flips."""

    def __init__(self, graders: Path, cache: Cache) -> None:
        self._cache = cache
        self._entry = _ENTRY_PREFIX + cache_key(os.path.relpath(graders.resolve(), cache.folder.resolve()))

    def before_last_edit(self, current: Sources) -> Sources | None:
        """Return the graders as they were before they became `current`, if that is known. This changes nothing."""
        *earlier, _ = self._versions_up_to(current.files)
        if not earlier:
            return None
        files = dict(earlier[0])
        # Today's copy of an unedited file still has whatever a scrub took out of this one.
        scrubbed = _scrubbed_meanings(self._cache)
        for path in files.keys() & current.files.keys():
            if scrubbed and digest(files[path]) in scrubbed and self._is_same(path, files[path], current.files[path]):
                files[path] = current.files[path]
        return current._replace(files=files)

    def remember(self, current: Sources) -> None:
        """Make `current` the version that the next edit is compared with. Call it only with graders that load."""
        if current.files:
            self._cache.put(self._entry, msgspec.msgpack.encode(self._versions_up_to(current.files)))

    def _versions_up_to(self, current: Files) -> list[Files]:
        cached = self._cache.get(self._entry)
        if not cached:
            return [current]
        versions: list[Files] = msgspec.msgpack.decode(cached)
        *earlier, latest = versions
        if self._is_edit(latest, current):
            return [latest, current]
        return [*earlier, current]

    def _is_edit(self, before: Files, after: Files) -> bool:
        """Say whether a grader, a table or a Python file has changed. A comment, a layout or a README is no edit."""
        for path in before.keys() | after.keys():
            counts = is_grader_file(path) or is_table(path) or path.endswith(".py")
            if counts and not self._is_same(path, before.get(path, b""), after.get(path, b"")):
                return True
        return False

    def _is_same(self, path: str, kept: bytes, current: bytes) -> bool:
        if kept == current:
            return True
        meaning = _meaning(path, current)
        return meaning in (_meaning(path, kept), _scrubbed_meanings(self._cache).get(digest(kept)))


def scrubbed_histories(cache: Cache, redact: Callable[[bytes], bytes]) -> dict[str, bytes]:
    """Return the entries that hold edit histories, by name, with their secrets taken out."""
    entries = {}
    meanings = _scrubbed_meanings(cache)
    for entry in cache.folder.glob(f"{_ENTRY_PREFIX}*"):
        cached = cache.get(entry.name)
        if not cached:
            continue
        versions: list[Files] = msgspec.msgpack.decode(cached)
        for files in versions:
            for path, content in list(files.items()):
                left = _without_secrets(content, redact)
                if redact(os.fsencode(path)) != os.fsencode(path):
                    del files[path]
                elif left != content:
                    files[path] = left
                    meanings[digest(left)] = meanings.get(digest(content)) or _meaning(path, content)
        entries[entry.name] = msgspec.msgpack.encode(versions)
    if meanings:
        entries[_SCRUBBED_ENTRY] = msgspec.msgpack.encode(meanings)
    return entries


def _without_secrets(content: bytes, redact: Callable[[bytes], bytes]) -> bytes:
    placeholder = PLACEHOLDER.encode()
    # Where the user wrote the placeholder, it stays.
    pieces = [redact(piece).replace(placeholder, _PLAIN_PLACEHOLDER) for piece in content.split(placeholder)]
    return redact(placeholder.join(pieces))


def _scrubbed_meanings(cache: Cache) -> dict[str, str]:
    cached = cache.get(_SCRUBBED_ENTRY)
    return msgspec.msgpack.decode(cached, type=dict[str, str]) if cached else {}


@lru_cache(maxsize=64)
def _meaning(path: str, content: bytes) -> str:
    """Make a digest of what a file says, which its comments and layout don't change."""
    if path.endswith(".py"):
        return digest(without_layout(content))
    if not is_grader_file(path):
        return digest(content)
    try:
        documents = read_yaml(content, path)
    except FileError:
        return digest(content)
    graders = []
    for document in documents:
        if document is not None:
            graders += one_or_many(document)
    return digest(canonical(graders))
