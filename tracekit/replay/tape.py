"""The stored answers for one run."""

from collections import deque
from collections.abc import Iterable

from tracekit.core.exchange import Exchange
from tracekit.replay.matching import Canonical, Masks
from tracekit.store.redaction.spans import PLACEHOLDER


class Tape:
    """Each answer is given once. Identical requests get theirs in recorded order."""

    def __init__(self, name: str, exchanges: Iterable[Exchange], masks: Masks) -> None:
        self.name = name
        self.went_live = False
        self._waiting: dict[Canonical, deque[Exchange]] = {}
        for one in exchanges:
            if not one.too_large:
                request = masks.canonical(one.method, one.path, one.request_headers, one.request_body)
                self._waiting.setdefault(request, deque()).append(one)
        self._with_secrets = [request for request in self._waiting if PLACEHOLDER.encode() in request.body]

    def take(self, asked: Canonical) -> Exchange | None:
        waiting = self._waiting.get(asked)
        if not waiting:
            # A secret that was known when this was recorded may be another value now, or none that is known.
            fitting = (self._waiting[one] for one in self._with_secrets if self._waiting[one] and one.fits(asked))
            waiting = next(fitting, None)
        return waiting.popleft() if waiting else None

    def has(self, asked: Canonical) -> bool:
        return asked in self._waiting

    def requests(self) -> list[Canonical]:
        """Those not yet asked for come first, in recorded order."""
        return sorted(self._waiting, key=lambda request: not self._waiting[request])

    def unused(self) -> list[Exchange]:
        return sorted((one for waiting in self._waiting.values() for one in waiting), key=lambda one: one.started_at)
