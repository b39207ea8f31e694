"""Which tape answers each request, and the account of what was played and what was missed."""

from collections.abc import Callable
from typing import NamedTuple

from tracekit.core.exchange import WEBSOCKET, Exchange, Headers
from tracekit.core.run import Run
from tracekit.core.text import plural
from tracekit.record.launch import RunLabel, Start, Target
from tracekit.replay.differences import explain
from tracekit.replay.library import Library, Playing
from tracekit.replay.matching import Masks
from tracekit.replay.tape import Tape


class Miss(NamedTuple):
    title: str
    lines: list[str]

    def __str__(self) -> str:
        return "\n".join([self.title, *(f"  {line}" for line in self.lines)])


class Deck:
    """With `goes_live`, a tape's first miss, and every request after it, is for the upstream to answer."""

    def __init__(self, library: Library, masks: Masks, on_miss: Callable[[Miss], None], *, goes_live: bool) -> None:
        self.library, self.masks, self.goes_live = library, masks, goes_live
        self.played = self.live = 0
        self.misses: list[Miss] = []
        self._on_miss = on_miss
        self._playing: dict[Start, Playing] = {}
        self._tapes: dict[tuple[Start, RunLabel], Tape] = {}
        self._opened: set[str] = set()

    def load(self, start: Start, playing: Playing) -> None:
        self._playing[start] = playing

    def take(
        self, target: Target, method: str, headers: Headers, body: bytes, *, may_go_live: bool = True
    ) -> Exchange | Miss | None:
        """The stored exchange, or the miss, or None where the request is to go upstream."""
        tape = self._tape(target.start, target.label)
        if not (tape.went_live and may_go_live):
            # The credentials in these are what has to be found in the body.
            self.masks.secrets.learn(headers)
            asked = self.masks.canonical(method, target.path, headers, body)
            if exchange := tape.take(asked):
                self.played += 1
                return exchange
            miss = Miss(f"no stored response for {asked.route} in {tape.name}", explain(tape, asked))
            self._on_miss(miss)
            if not (self.goes_live and may_go_live):
                self.misses.append(miss)
                return miss
            tape.went_live = True
        self.live += 1
        return None

    def has_turns(self, target: Target) -> bool:
        """Whether the run spoke over a WebSocket."""
        return any(one.route.startswith(WEBSOCKET) for one in self._tape(target.start, target.label).requests())

    def skip(self, target: Target, method: str, headers: Headers) -> None:
        """Count a request with no body as asked for, if it was stored."""
        self._tape(target.start, target.label).take(self.masks.canonical(method, target.path, headers, b""))

    def unused(self) -> list[str]:
        """What was stored for these starts and never asked for."""
        for start, playing in self._playing.items():
            if unopened := [run for run in playing.runs if run.id not in self._opened]:
                self._tapes[start, RunLabel("")] = self._open(unopened, "")
        return [
            f"{tape.name} has {plural(len(left), 'exchange')} never asked for, from {left[0].method} {left[0].path}"
            for tape in self._tapes.values()
            if not tape.went_live and (left := tape.unused())
        ]

    def _tape(self, start: Start, label: RunLabel) -> Tape:
        playing, scenario = self._playing[start], label.scenario or start.scenario
        label = RunLabel(scenario, label.trial or playing.trial) if scenario else RunLabel()
        if label.scenario == playing.scenario and label.trial in (None, playing.trial):
            label = RunLabel()
        if (tape := self._tapes.get((start, label))) is None:
            runs = playing.runs
            if label.scenario:
                runs = [run for run in self.library.trials(label.scenario) if run.trial == label.trial][:1]
            wanted = f"{label.scenario or playing.scenario} #{label.trial or playing.trial}, which was never recorded"
            tape = self._tapes[start, label] = self._open(runs, wanted)
        return tape

    def _open(self, runs: list[Run], otherwise: str) -> Tape:
        self._opened.update(run.id for run in runs)
        name = f"{runs[0].scenario} #{runs[0].trial}" if len(runs) == 1 else runs[0].recording if runs else otherwise
        return Tape(name, self.library.exchanges(runs), self.masks)
