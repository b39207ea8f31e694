"""Choosing the stored runs that a replay is answered from."""

from functools import cached_property
from typing import NamedTuple

from tracekit.core.errors import TracekitError
from tracekit.core.exchange import Exchange
from tracekit.core.grouping import grouped
from tracekit.core.run import UNLABELLED, Run
from tracekit.core.text import did_you_mean
from tracekit.index.catalog import Catalog
from tracekit.project.selection import older_ids, recording_named

# A command is looked for among these, so that choosing a recording never reads a whole large store.
_RECENT_RUNS = 1000


class Playing(NamedTuple):
    """One start of the command, and the runs that answer its requests unless those carry a label."""

    scenario: str | None
    trial: int
    runs: list[Run]


class Library:
    """The runs of one recording, or else for each scenario those of the latest recording that has it."""

    def __init__(self, catalog: Catalog, recording: str | None = None) -> None:
        self.catalog = catalog
        self._recording = recording and recording_named(recording, catalog)
        self._runs = [run for run in catalog.runs if self._recording in (None, run.recording)]
        self._trials: dict[str, list[Run]] = {}

    def trials(self, scenario: str) -> list[Run]:
        if scenario not in self._trials:
            runs = self._by_scenario.get(scenario, [])
            while runs:
                older = older_ids(runs)
                if latest := [run for run in runs if run.id not in older and self._has_exchanges(run)]:
                    runs = sorted(latest, key=lambda run: run.trial)
                    break
                runs = [run for run in runs if run.id in older]
            self._trials[scenario] = runs
        return self._trials[scenario]

    def exchanges(self, runs: list[Run]) -> list[Exchange]:
        found = [one for transcript in self.catalog.transcripts(runs) for one in self.catalog.exchanges(transcript)]
        return sorted(found, key=lambda one: (one.started_at, one.number)) if runs[1:] else found

    def plan(self, scenario: str | None, trial: int | None, command: list[str] | None = None) -> list[Playing]:
        """The starts that replay a scenario, or with none, the latest recording of the command, else the latest."""
        self.catalog.require_runs()
        starts = self._of_scenario(scenario) if scenario and scenario != UNLABELLED else self._of_recording(command)
        chosen = [start for start in starts if trial in (None, start.trial)]
        if not chosen:
            raise TracekitError(
                f"there is no trial {trial} to replay, only {', '.join(str(one.trial) for one in starts)}"
            )
        return chosen

    def _of_scenario(self, scenario: str) -> list[Playing]:
        if not (runs := self.trials(scenario)):
            where = f"the recording {self._recording}" if self._recording else str(self.catalog.store)
            if scenario in self._by_scenario:
                raise TracekitError(f"the runs of {scenario!r} in {where} hold no exchanges to replay")
            raise TracekitError(f"{where} has no scenario {scenario!r}{did_you_mean(scenario, self._by_scenario)}")
        return [Playing(scenario, run.trial, [run]) for run in runs]

    def _of_recording(self, command: list[str] | None) -> list[Playing]:
        latest = self._latest_made_by(command) or next(
            (run.recording for run in reversed(self._runs) if self._has_exchanges(run)), None
        )
        if latest is None:
            raise TracekitError(
                f"there are no exchanges to replay in {self.catalog.store}; `tracekit record` makes some"
            )
        runs = [run for run in self._runs if run.recording == latest]
        by_start: dict[int, list[Run]] = {}
        whole_starts: list[tuple[Run, list[str] | None]] = []
        for transcript in self.catalog.transcripts(runs):
            lane = self.catalog.lane(transcript)
            by_start.setdefault(lane.opening.start, []).append(transcript.run)
            if lane.closing and lane.closing.ended_at:
                whole_starts.append((transcript.run, transcript.detail.origin.command))
        # Where each run was one start of a command, those of this command are the ones meant.
        ours = [run for run, made_by in whole_starts if made_by == command] or [run for run, _ in whole_starts]
        if len({run.scenario for run in ours}) == 1:
            return [Playing(run.scenario, run.trial, [run]) for run in sorted(ours, key=lambda run: run.trial)]
        return [
            Playing(None, number, [run for run in made if run.scenario == UNLABELLED] or made)
            for number, made in sorted(by_start.items())
        ]

    def _latest_made_by(self, command: list[str] | None) -> str | None:
        recent = self.catalog.transcripts(reversed(self._runs[-_RECENT_RUNS:] if command else []))
        return next((one.run.recording for one in recent if one.rounds and one.detail.origin.command == command), None)

    @cached_property
    def _by_scenario(self) -> dict[str, list[Run]]:
        return grouped(self._runs, lambda run: run.scenario)

    def _has_exchanges(self, run: Run) -> bool:
        return any(step.number is not None for step in self.catalog.transcript(run).detail.steps)
