"""Matching the stored requests that had a secret, which may be another value now, or none that is known."""

import re
from collections import deque
from collections.abc import Callable
from functools import cache
from itertools import compress
from typing import NamedTuple

from tracekit.replay.canonical import REDACTED, CanonicalRequest, Part

_SECRET_WORD = re.compile(rb'[^"\\\s]*')

# For each part of a request, 1 if it has no redactions and 0 if it has.
_Layout = bytes


class _Candidate(NamedTuple):
    """A stored request with redactions."""

    order: int
    key: bytes
    redacted_parts: list[Part]


class RedactedRequests:
    """An index of requests with redactions, by the parts that have none."""

    def __init__(self, is_unused: Callable[[bytes], bool]) -> None:
        """`is_unused` says whether the request with some key still has a response to give."""
        self._is_unused = is_unused
        self._count = 0
        # By the number of parts, then by layout, then by the key of the parts without redactions.
        self._candidates: dict[int, dict[_Layout, dict[bytes, deque[_Candidate]]]] = {}
        self._texts: dict[Part, list[bytes]] = {}  # what lies around the redactions of each part
        self._fitting: set[tuple[Part, Part]] = set()

    def add(self, request: CanonicalRequest) -> None:
        """Add a stored request, if it has redactions."""
        redacted_parts = [part for part in request.parts if part.has_redactions]
        if not redacted_parts:
            return
        for part in redacted_parts:
            if part not in self._texts:
                self._texts[part] = part.make_text().split(REDACTED)
        layout = bytes([not part.has_redactions for part in request.parts])
        by_key = self._candidates.setdefault(len(layout), {}).setdefault(layout, {})
        candidates = by_key.setdefault(request.key_of(compress(request.parts, layout)), deque())
        candidates.append(_Candidate(self._count, request.key, redacted_parts))
        self._count += 1

    def find(self, request: CanonicalRequest) -> bytes | None:
        """Return the key of the first unused request that is this one, but for one word at each redaction."""
        found = []
        for layout, by_key in self._candidates.get(len(request.parts), {}).items():
            candidates = by_key.get(request.key_of(compress(request.parts, layout)))
            if candidates:
                sent_parts = [part for part, is_plain in zip(request.parts, layout, strict=True) if not is_plain]
                found.append(self._first_that_fits(candidates, sent_parts))
        first = min(filter(None, found), default=None)
        return first.key if first else None

    def _first_that_fits(self, candidates: deque[_Candidate], sent_parts: list[Part]) -> _Candidate | None:
        @cache
        def text_of(part: Part) -> bytes:
            return part.make_text()

        def fits(stored: Part, sent: Part) -> bool:
            if stored is sent or (stored, sent) in self._fitting:
                return True
            if not _is_texts_around_words(text_of(sent), self._texts[stored]):
                return False
            self._fitting.add((stored, sent))
            return True

        while candidates and not self._is_unused(candidates[0].key):
            candidates.popleft()
        for candidate in candidates:
            if self._is_unused(candidate.key) and all(map(fits, candidate.redacted_parts, sent_parts)):
                return candidate
        return None


def is_same_but_for_secrets(stored: str, sent: str) -> bool:
    """Say whether a text is a stored one, with any one word for each redaction."""
    stored_texts = stored.encode(errors="surrogatepass").split(REDACTED)
    return _is_texts_around_words(sent.encode(errors="surrogatepass"), stored_texts)


def _is_texts_around_words(sent: bytes, texts: list[bytes]) -> bool:
    """Say whether `sent` is these texts, with any one word between each and the next."""
    prefix, *texts_after_secrets = texts
    if not sent.startswith(prefix):
        return False
    position = len(prefix)
    for text in texts_after_secrets:
        word = _SECRET_WORD.match(sent, position)
        word_end = word.end() if word else position
        text_start = sent.rfind(text, position, word_end + len(text))
        if text_start < 0:
            return False
        position = text_start + len(text)
    return position == len(sent)
