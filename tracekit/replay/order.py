"""Keeping agents that work side by side in their recorded order.

Stored responses come at once, so a background agent would end at another point of its parent's work than it did. Its
edits might then land too late, or the turn that its notification began might never be asked for.
"""

import asyncio
from bisect import bisect_left
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from tracekit.core.exchange import Exchange, header
from tracekit.core.grouping import grouped

# A request is waited for this long, and twice as long as its agent once took to come to it.
PATIENCE_SECONDS = 5.0
_ROUNDING_SECONDS = 0.002
# How the path of Claude Code's model calls ends: at Anthropic, on Bedrock and on Vertex.
_MODEL_CALLS = ("/messages", "/invoke-with-response-stream", ":streamRawPredict")
_AGENT_HEADER = "x-claude-code-agent-id"


# When a request was made: its time, which is in whole milliseconds, and its number.
_Start = tuple[float, int]


class _Awaited(NamedTuple):
    """A stored request that later responses wait for."""

    started_at: float
    patience: float
    was_made: asyncio.Event


class RecordedOrder:
    """Holds each response back until the requests that came before it have been made again."""

    def __init__(self, exchanges: list[Exchange], first_told: Mapping[str, list[Exchange]]) -> None:
        """`first_told` has, by the id of an agent, the requests that first told its parent that it had ended."""
        model_calls = [exchange for exchange in exchanges if exchange.path.partition("?")[0].endswith(_MODEL_CALLS)]
        by_agent = grouped(sorted(model_calls, key=_start_of), _agent_of)
        self._awaited: dict[_Start, _Awaited] = {}
        for calls in by_agent.values():
            for earlier, call in pairwise([calls[0], *calls]):
                patience = PATIENCE_SECONDS + 2 * (call.started_at - earlier.started_at)
                self._awaited[_start_of(call)] = _Awaited(call.started_at, patience, asyncio.Event())
        self._queue = deque(self._awaited[start] for start in sorted(self._awaited))

        # An agent's last response also waits for its parent's last request that didn't know of it.
        self._not_before: dict[_Start, float] = {}
        for agent, tellings in first_told.items():
            for telling in tellings:
                last_call = _last_before(telling, by_agent.get(agent, []))
                last_unaware = _last_before(telling, by_agent.get(_agent_of(telling), []))
                if last_call and last_unaware:
                    self._not_before[_start_of(last_call)] = last_unaware.started_at

    async def wait_for_turn(self, exchange: Exchange) -> None:
        """Note that a request has been made, and wait until its response is due."""
        start = _start_of(exchange)
        if start not in self._awaited:
            return
        self._awaited[start].was_made.set()
        # A client acts on a response while it streams, so a request that came after its first chunk may depend on it.
        first_chunk_ms = exchange.chunks[0][0] if exchange.chunks else 0
        answered_at = exchange.started_at + first_chunk_ms / 1000 - _ROUNDING_SECONDS
        due_at = max(answered_at, self._not_before.get(start, 0))
        while self._queue and self._queue[0].started_at <= due_at:
            first = self._queue[0]
            with suppress(TimeoutError):
                await asyncio.wait_for(first.was_made.wait(), first.patience)
            first.was_made.set()
            if self._queue and self._queue[0] is first:
                self._queue.popleft()

    def give_up(self) -> None:
        """Hold nothing back any more, since the replay has left the recorded run."""
        while self._queue:
            self._queue.pop().was_made.set()


def _agent_of(exchange: Exchange) -> str:
    """Return the id of the sub-agent that made a request, or "" for the main agent."""
    return header(exchange.request_headers, _AGENT_HEADER)


def _start_of(exchange: Exchange) -> _Start:
    return exchange.started_at, exchange.number


def _last_before(exchange: Exchange, calls: list[Exchange]) -> Exchange | None:
    position = bisect_left(calls, _start_of(exchange), key=_start_of)
    return calls[position - 1] if position else None
