"""Which results the model had been shown when it made a call."""

import math
from bisect import bisect_left
from functools import cached_property

from tracekit.checks.absence import gaps_hiding
from tracekit.checks.memo import once_per_run
from tracekit.core.gaps import Hidden
from tracekit.core.transcript import Call, Round, Transcript


class CallGroup:
    """Some of a run's calls, ready for questions about what came before a round."""

    def __init__(self, calls: list[Call], run: Transcript) -> None:
        self.calls = calls
        self._run = run

    def was_any_known(self, call: Call, round_: Round) -> bool:
        """Say whether the model had the result of one of them when it made this call."""
        # The provider, or a script, runs its calls one after another within a response.
        first = self._first_in_response.get(round_.message)
        if first is not None:
            places = call_places(self._run)
            if places[id(first)] < places[id(call)]:
                return True
        results = self._result_messages
        for start, stop in self._run.step(round_).prompt:
            if bisect_left(results, start) < bisect_left(results, stop):
                return True
        return False

    def latest_before(self, round_: Round) -> int | None:
        """Return the last response before a round that made one of them."""
        count = bisect_left(self._messages, round_.message)
        return self._messages[count - 1] if count else None

    def count_in(self, round_: Round) -> int:
        return bisect_left(self._messages, round_.message + 1) - bisect_left(self._messages, round_.message)

    @cached_property
    def first_unanswered(self) -> float:
        """The first response that made one whose result the run doesn't show. Infinite if there is none."""
        return min((call.message for call in self.calls if call.result is None), default=math.inf)

    @cached_property
    def _messages(self) -> list[int]:
        return sorted([call.message for call in self.calls])

    @cached_property
    def _result_messages(self) -> list[int]:
        places = [call.result_message if call.awaits_result else call.message for call in self.calls]
        return sorted([place for place in places if place is not None])

    @cached_property
    def _first_in_response(self) -> dict[int, Call]:
        return {call.message: call for call in reversed(self.calls) if not call.awaits_result}


@once_per_run
def call_places(run: Transcript) -> dict[int, int]:
    """Number a run's calls, by their identities."""
    return {id(call): place for place, call in enumerate(run.calls)}


@once_per_run
def first_gap(run: Transcript, hidden: tuple[Hidden, ...]) -> float:
    """Return the first step that may hide such things, or infinity. A redacted secret is no id and no call."""
    gaps = [gap for gap in gaps_hiding(hidden, run) if gap.kind != "redacted"]
    return min((-math.inf if gap.seq is None else gap.seq for gap in gaps), default=math.inf)


def is_imported(run: Transcript) -> bool:
    """Say whether a run came from a log. A log may leave text out, while a recorded request shows all that it held."""
    return bool(run.detail.origin.format)
