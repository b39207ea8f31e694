"""Running planned trials through one recorder."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import httpx

from tracekit.core.jsonish import Json
from tracekit.providers.client import CallFailed, complete, new_http_client
from tracekit.providers.endpoints import endpoint
from tracekit.record.commands import Commands, Finished, run_all
from tracekit.record.launch import RunLabel, Start
from tracekit.record.proxy.proxy import Proxy
from tracekit.record.recorder import Recorder
from tracekit.scenarios import script
from tracekit.scenarios.budget import Budget
from tracekit.scenarios.plan import Planned


class Runner:
    def __init__(
        self,
        recorder: Recorder,
        budget: Budget,
        root: Path,
        timeout: float | None,
        facts: Json,
        on_finish: Callable[[Finished], None],
    ) -> None:
        """`facts` are added to every run."""
        self._recorder, self._budget, self._root = recorder, budget, root
        self._timeout, self._facts, self._on_finish = timeout, facts, on_finish

    async def run(self, trials: Sequence[tuple[Planned, int]], upstreams: Mapping[str, str], jobs: int) -> int:
        """Gives the status of the signal that stopped them, or 0."""
        commands = Commands(alone=False)
        with commands.passing_signals():
            async with (
                Proxy(upstreams, self._recorder, self._recorder.warn, answer=self._budget.guarding) as proxy,
                new_http_client(trust_env=False) as http,
            ):
                await run_all([partial(self._trial, proxy, commands, http, *one) for one in trials], jobs, commands)
        return commands.stop_status

    async def _trial(
        self, proxy: Proxy, commands: Commands, http: httpx.AsyncClient, planned: Planned, trial: int
    ) -> int:
        if self._budget.stopped_by:
            return 0
        stimulus, began = planned.stimulus, time.monotonic()
        start = Start(planned.scenario, trial, stimulus.fingerprint(self._root), stimulus.command)
        proxy.admit(start)
        status: int | None = None
        problem: str | None = "it could not be run"
        try:
            if self._facts:
                self._recorder.add_facts(start, RunLabel(), self._facts)
            if stimulus.command:
                named = {"TRACEKIT_MODEL": planned.model.name} if planned.model else {}
                variables = {**proxy.variables(start), "TRACEKIT_SCENARIO": planned.scenario, **named}
                # Standard output is kept for tracekit's own results.
                status, problem = await commands.run(
                    stimulus.command, variables, self._timeout, stdout=2, folder=self._root
                )
            else:
                problem = await self._play(proxy, commands, http, planned, start)
            if start in self._budget.refused:
                problem = self._budget.stopped_by
        finally:
            await proxy.dismiss(start, status, problem)
        title = f"{planned.scenario} #{trial} {planned.model or ''}".strip()
        self._on_finish(Finished.since(began, title, status, problem))
        return 0

    async def _play(
        self, proxy: Proxy, commands: Commands, http: httpx.AsyncClient, planned: Planned, start: Start
    ) -> str | None:
        source, model = planned.stimulus.script, planned.model
        assert source is not None and model is not None
        values = script.draw_values(source)
        # Written even when there are none, so that a trial which gets no further is still a run.
        self._recorder.add_facts(start, RunLabel(), values)
        base_url = proxy.variables(start)[endpoint(model.provider).variables[0]]
        playing = asyncio.create_task(script.play(source, values, partial(complete, http, base_url, model)))
        stopped = asyncio.create_task(commands.stopped.wait())
        await asyncio.wait([playing, stopped], timeout=self._timeout, return_when=asyncio.FIRST_COMPLETED)
        stopped.cancel()
        if not playing.done():
            playing.cancel()
            await asyncio.wait([playing])
            return "it was interrupted" if commands.stopped.is_set() else f"it timed out after {self._timeout:g} s"
        try:
            if not playing.result():
                self._recorder.add_facts(start, RunLabel(), {"stalled": True})
        except CallFailed as failure:
            return f"a model call failed ({failure})"
        return None
