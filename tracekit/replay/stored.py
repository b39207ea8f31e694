"""The stored responses of one run, and the search for the one that answers a request."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from heapq import nsmallest

from msgspec import structs

from tracekit.core.exchange import WEBSOCKET, Exchange, Headers, header
from tracekit.replay.canonical import Canonicalizer, CanonicalRequest
from tracekit.replay.differences import MADE_TOO_OFTEN, MISS_TITLES, MissExplainer
from tracekit.replay.history import cut_after
from tracekit.replay.local_names import LocalNames
from tracekit.replay.masks import Masks
from tracekit.replay.notifications import Notifications
from tracekit.replay.order import RecordedOrder
from tracekit.replay.redacted import RedactedRequests

_MAX_CANDIDATES = 30
_MAX_ROUTES_SHOWN = 3
# A client that carries on after a miss usually misses every time, and only the first few are ever shown.
_MAX_EXPLAINED = 10
# How the user agents of Claude Code and Codex begin.
_CODING_AGENTS = ("claude-cli/", "codex")


@dataclass(eq=False)
class _StoredRequest:
    """A request that was made once or more. Its canonical form is made again from `first` when a miss needs it."""

    route: str
    size: int
    first: Exchange
    unused: deque[Exchange] = field(default_factory=deque)
    last_used: Exchange | None = None


class StoredResponses:
    """The responses of one run, by request. Each is given once, and identical requests get theirs in recorded order."""

    def __init__(
        self,
        name: str,
        exchanges: list[Exchange],
        masks: Masks,
        local_names: LocalNames | None = None,
        new_canonicalizer: Callable[[Masks], Canonicalizer] = Canonicalizer,
    ) -> None:
        self.name = name
        self.went_live = False
        self._exchanges = [exchange for exchange in exchanges if _has_answer(exchange)]
        self._local_names = local_names or LocalNames()
        is_coding_agent = any(map(_is_from_coding_agent, self._exchanges))
        masks = replace(masks, local_names=self._local_names, for_coding_agent=is_coding_agent)
        self._canonicalizer = new_canonicalizer(masks)
        self._notifications = Notifications(self._exchanges if is_coding_agent else [], masks)
        first_told = self._notifications.first_told
        self.order = RecordedOrder(self._exchanges if first_told else [], first_told)
        self._requests: dict[bytes, _StoredRequest] = {}  # by key, in recorded order
        self._redacted = RedactedRequests(is_unused=self._is_unused)
        self._unindexed = deque(self._exchanges)
        self._last_pieces: list[bytes] = []
        self._explainer = MissExplainer()
        self._explained_count = 0

    @cached_property
    def used_websocket(self) -> bool:
        return any(exchange.method == WEBSOCKET for exchange in self._exchanges)

    def canonical(self, method: str, path: str, headers: Headers, body: bytes) -> CanonicalRequest:
        """Put a new request in canonical form. `body` has been decompressed."""
        # The request that is due is indexed first, so that the store's copies of its pieces are the ones kept.
        if self._unindexed:
            self._index_next()
        self._last_pieces = self._canonicalizer.without_copies(cut_after(self._last_pieces, body))
        return self._canonicalizer.request(method, path, headers, self._notifications.leave_out(self._last_pieces))

    def take(
        self, request: CanonicalRequest, choose: Callable[[Sequence[Exchange]], Exchange] | None = None
    ) -> Exchange | None:
        """Use up an exchange that answers the request that `canonical` last gave: the next, or the one chosen."""
        # Indexing only as far as is needed spreads its cost over the requests, so that the first isn't held up.
        while self._unindexed and (choose or not self._is_unused(request.key)):
            self._index_next()
        key = request.key if self._is_unused(request.key) else self._redacted.find(request)
        if key is None:
            return None
        unused = self._requests[key].unused
        exchange = choose(unused) if choose else unused[0]
        unused.remove(exchange)
        self._requests[key].last_used = exchange
        self._local_names.pair(self._compared_pieces(exchange), self._notifications.leave_out(self._last_pieces))
        return self._with_new_names(exchange)

    def repeat_answer(self, method: str, path: str, headers: Headers) -> Exchange | None:
        """Give the last answer again, if all that is new in the last request is a notification that came after it.

        When the run was recorded, the model had seen that notification before it answered.
        """
        pieces = self._notifications.before_last_answer(self._last_pieces)
        if pieces is None:
            return None
        stored = self._requests.get(self._canonicalizer.request(method, path, headers, pieces).key)
        return self._with_new_names(stored.last_used) if stored and stored.last_used else None

    def unused(self) -> list[Exchange]:
        exchanges = [exchange for stored in self._requests.values() for exchange in stored.unused]
        return sorted([*exchanges, *self._unindexed], key=lambda exchange: exchange.started_at)

    def explain_miss(self, request: CanonicalRequest) -> list[str]:
        """Say why `take` found no answer to a request. Returns nothing for a retry, or after the first few misses."""
        if self._explained_count == _MAX_EXPLAINED:
            return []
        self._explained_count += 1
        if request.key in self._requests:
            return [MADE_TOO_OFTEN]
        unused_first = sorted(self._requests.values(), key=lambda stored: not stored.unused)
        same_route = [stored for stored in unused_first if stored.route == request.route]
        if not same_route:
            routes = list(dict.fromkeys(stored.route for stored in unused_first))
            listed = ", ".join(routes[:_MAX_ROUTES_SHOWN]) or "no exchanges"
            return [f"Nothing was stored for that method and path; the run has {listed}."]
        return self._explainer.explain(request, self._likeliest(request, same_route))

    def _likeliest(self, request: CanonicalRequest, stored: list[_StoredRequest]) -> Iterator[CanonicalRequest]:
        """Yield the stored requests that are worth comparing: the next that was due, and those closest in size."""
        by_size = nsmallest(_MAX_CANDIDATES, stored, key=lambda candidate: abs(candidate.size - request.size))
        for candidate in list(dict.fromkeys([stored[0], *by_size]))[:_MAX_CANDIDATES]:
            yield self.canonical_of(candidate.first)

    def _index_next(self) -> None:
        # It stays in the queue if a pattern times out, and so is still counted as unused.
        request = self.canonical_of(self._unindexed[0])
        exchange = self._unindexed.popleft()
        if request.key not in self._requests:
            self._requests[request.key] = _StoredRequest(request.route, request.size, first=exchange)
            self._redacted.add(request)
        self._requests[request.key].unused.append(exchange)

    def canonical_of(self, exchange: Exchange) -> CanonicalRequest:
        return self._canonicalizer.request(
            exchange.method, exchange.path, exchange.request_headers, self._compared_pieces(exchange)
        )

    def _compared_pieces(self, exchange: Exchange) -> Sequence[bytes]:
        return self._notifications.leave_out(exchange.request_pieces)

    def _with_new_names(self, exchange: Exchange) -> Exchange:
        return structs.replace(exchange, response_body=self._local_names.renew(exchange.response_body))

    def _is_unused(self, key: bytes) -> bool:
        return key in self._requests and bool(self._requests[key].unused)


def _has_answer(exchange: Exchange) -> bool:
    """Say whether an exchange can answer a request. The miss of a kept replay has to miss again."""
    return not exchange.too_large and not exchange.error.startswith(MISS_TITLES)


def _is_from_coding_agent(exchange: Exchange) -> bool:
    return header(exchange.request_headers, "user-agent").lower().startswith(_CODING_AGENTS)
