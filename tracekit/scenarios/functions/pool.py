"""The workers of one `run`: starting them when they are needed, and reusing them."""

import asyncio
import os
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tracekit.core import jsonish
from tracekit.core.grouping import grouped
from tracekit.core.text import clip
from tracekit.record.launch import Ending, Launch
from tracekit.record.launcher import Launcher
from tracekit.scenarios.functions.process import Answer, WorkerProcess
from tracekit.scenarios.functions.responses import is_a_models_response
from tracekit.scenarios.functions.targets import Target, UncallableFunction, find_target
from tracekit.scenarios.plan import PlannedScenario

# An import may load a model or build an index, so it is given at least this long, however short --timeout is.
_MIN_IMPORT_TIMEOUT_SECONDS = 120
# So many idle workers are kept beyond --jobs, for a plan that goes back and forth between files or models.
_SPARE_WORKERS = 8
_MAX_PROBLEM_CHARS = 300


class _Purpose(NamedTuple):
    """What a worker has imported. Its code may have read TRACEKIT_MODEL then, so it serves one model."""

    source: str
    model: str | None


@dataclass(frozen=True, eq=False)
class Worker:
    """A process that has tried to import some code."""

    purpose: _Purpose
    process: WorkerProcess
    # A client that is made at import time keeps its base URL, so all of a worker's launches have this token.
    token: str
    imported: Answer


class WorkerPool:
    """Lends a worker to each trial of a `function`."""

    def __init__(self, launcher: Launcher, *, root: Path, python: str, jobs: int, timeout: float | None) -> None:
        self._launcher = launcher
        self._root = root.absolute()
        # A link is not resolved, since that would lead out of its virtual environment.
        self._python = os.path.abspath(python) if os.sep in python else python
        self._max_idle = jobs + _SPARE_WORKERS
        self._timeout = timeout
        self._idle: list[Worker] = []  # the one that was used last comes last
        self._targets: dict[tuple[str, Path], Target] = {}

    async def check(self, plan: Iterable[PlannedScenario]) -> None:
        """Raise UncallableFunction if a function can't be imported, or doesn't take its arguments."""
        functions = [planned for planned in plan if planned.stimulus.function]
        for of_one_purpose in grouped(functions, self._purpose).values():
            if self._launcher.commands.stopped.is_set():
                return
            # The rows of a table make the same call with other values.
            calls = {(self._target(one).name, *(one.stimulus.arguments or ())): one for one in of_one_purpose}
            async with self.lending(of_one_purpose[0]) as worker:
                for planned in calls.values():
                    await self._check_call(worker, planned)

    @asynccontextmanager
    async def lending(self, planned: PlannedScenario) -> AsyncIterator[Worker]:
        """Give a worker for this scenario, which no other trial gets until the block has ended."""
        purpose = self._purpose(planned)
        ready = [worker for worker in self._idle if worker.purpose == purpose and worker.process.is_alive]
        if ready:
            worker = ready[-1]
            self._idle.remove(worker)
        else:
            worker = await self._start(purpose)
        try:
            yield worker
        finally:
            await self._take_back(worker)

    async def call(self, worker: Worker, launch: Launch, planned: PlannedScenario) -> Ending:
        """Call the function for a launch that was admitted under the worker's token, and store what comes of it."""
        recorder = self._launcher.recorder
        # This begins the run, so that its time is the function's, and a kill leaves it incomplete.
        recorder.add_facts(launch, {})
        answer = worker.imported
        subject = "its function's import"
        if not answer.problem:
            subject = "its function"
            answer = await self._ask_to_call(worker, launch, planned)

        if answer.value is not None:
            reply = jsonish.loads(answer.value)
            if is_a_models_response(reply):
                return Ending(1, f"{subject} returned the model's whole response; return only its text, or None")
            recorder.add_facts(launch, {"final_reply": reply})
        if answer.traceback:
            recorder.add_facts(launch, {"traceback": answer.traceback})
        if answer.problem:
            # It is redacted before it is clipped, since half of a secret would not be recognised.
            return Ending(1, f"{subject} {clip(recorder.secrets.text(answer.problem), _MAX_PROBLEM_CHARS)}")
        return Ending(0)

    async def aclose(self) -> None:
        await asyncio.gather(*(worker.process.close() for worker in self._idle))

    async def _ask_to_call(self, worker: Worker, launch: Launch, planned: PlannedScenario) -> Answer:
        variables: dict[str, str | None] = {"TRACEKIT_SCENARIO": planned.scenario, "TRACEKIT_TRIAL": str(launch.trial)}
        folder = self._root
        if launch.workspace:
            variables |= launch.workspace.variables
            folder = launch.workspace.folder
        return await worker.process.ask(
            "call",
            timeout=self._timeout,
            name=self._target(planned).name,
            arguments=planned.stimulus.arguments or {},
            variables=variables,
            folder=str(folder.absolute()),
        )

    async def _check_call(self, worker: Worker, planned: PlannedScenario) -> None:
        answer = worker.imported
        subject = "its import"
        if not answer.problem:
            subject = "it"
            answer = await worker.process.ask(
                "check",
                timeout=self._import_timeout,
                name=self._target(planned).name,
                argument_names=list(planned.stimulus.arguments or ()),
            )
        if not answer.problem or self._launcher.commands.stopped.is_set():
            return
        lines = [f"can't call {planned.stimulus.function} for {planned.scenario}: {subject} {answer.problem}"]
        if answer.traceback:
            lines.append(answer.traceback.rstrip())
        if answer.problem.startswith("raised ModuleNotFoundError"):
            lines.append(f"It ran under {self._python}. Activate your virtual environment, or give --python.")
        raise UncallableFunction(self._launcher.recorder.secrets.text("\n".join(lines)))

    async def _start(self, purpose: _Purpose) -> Worker:
        """Start a worker, and have it import its code. What that sends is relayed, but belongs to no trial."""
        proxy = self._launcher.proxy
        launch = Launch(is_stored=False)
        variables = proxy.variables(launch)
        if purpose.model:
            variables["TRACEKIT_MODEL"] = purpose.model
        async with proxy.admitting(launch):
            process = await WorkerProcess.start(
                self._launcher.commands, python=self._python, variables=variables, folder=self._root
            )
            imported = await process.ask("load", timeout=self._import_timeout, source=purpose.source)
        return Worker(purpose=purpose, process=process, token=launch.token, imported=imported)

    async def _take_back(self, worker: Worker) -> None:
        if worker.imported.problem or not worker.process.is_alive:
            await worker.process.close()
            return
        self._idle.append(worker)
        if len(self._idle) > self._max_idle:
            await self._idle.pop(0).process.close()

    @property
    def _import_timeout(self) -> float | None:
        return None if self._timeout is None else max(self._timeout, _MIN_IMPORT_TIMEOUT_SECONDS)

    def _purpose(self, planned: PlannedScenario) -> _Purpose:
        return _Purpose(self._target(planned).source, planned.model.name if planned.model else None)

    def _target(self, planned: PlannedScenario) -> Target:
        function = planned.stimulus.function
        assert function is not None
        folder = planned.stimulus.folder
        if (function, folder) not in self._targets:
            self._targets[function, folder] = find_target(function, grader_folder=folder, root=self._root)
        return self._targets[function, folder]
