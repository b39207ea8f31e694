"""Choosing the stored runs that a replay is answered from, and the launches that replay them."""

from bisect import bisect_left
from functools import cached_property
from typing import NamedTuple

from tracekit.core.errors import TracekitError
from tracekit.core.exchange import Exchange
from tracekit.core.grouping import grouped
from tracekit.core.run import UNLABELLED, Run
from tracekit.core.text import did_you_mean
from tracekit.index.catalog import Catalog
from tracekit.project.current import newest, without_forks
from tracekit.project.project import Project
from tracekit.project.selection import Selection, recording_named
from tracekit.replay.differences import MISS_TITLES

# A command is looked for among this many runs, so that choosing a recording never reads a whole large store.
_RECENT_RUNS = 1000


class PlannedLaunch(NamedTuple):
    """A launch to make, with the runs that answer those of its requests that carry no label."""

    scenario: str | None
    trial: int
    runs: list[Run]


class ReplayableRuns:
    """The runs that a replay may use: those of one recording, or else of the latest one that has each scenario."""

    def __init__(self, catalog: Catalog, runs: list[Run], recording: str | None) -> None:
        self._catalog = catalog
        self._runs = runs
        self._recording = recording
        self._trials: dict[str, list[Run]] = {}
        self._has_missed: dict[str, bool] = {}  # by recording

    @classmethod
    def select(cls, project: Project, recording: str | None = None) -> "ReplayableRuns":
        catalog = project.catalog
        if recording is not None:
            recording = recording_named(recording, catalog)
        return cls(catalog, without_forks(Selection(recording=recording).match(catalog)), recording)

    def trials(self, scenario: str) -> list[Run]:
        """Return a scenario's runs in the order of their trials, from the latest recording where it has exchanges."""
        if scenario not in self._trials:
            self._trials[scenario] = self._find_trials(scenario)
        return self._trials[scenario]

    def trial(self, scenario: str, trial: int | None) -> Run | None:
        """Return the run among a scenario's `trials` that has some number."""
        runs = self.trials(scenario)
        position = bisect_left(runs, trial or 0, key=lambda run: run.trial)
        return runs[position] if position < len(runs) and runs[position].trial == trial else None

    def exchanges(self, runs: list[Run]) -> dict[str, list[Exchange]]:
        """Read the exchanges of some runs, by run id."""
        # In the store's order, each file is read once.
        in_order = self._catalog.in_order(runs)
        return {
            transcript.run.id: self._catalog.exchanges(transcript) for transcript in self._catalog.transcripts(in_order)
        }

    def workspaces(self, runs: list[Run]) -> set[str]:
        """Return the paths of the copies that some runs were made in."""
        origins = [transcript.detail.origin for transcript in self._catalog.transcripts(runs)]
        return {origin.workspace for origin in origins if origin.workspace}

    def plan(self, scenario: str | None, trial: int | None, command: list[str] | None = None) -> list[PlannedLaunch]:
        """Plan the launches that replay a scenario.

        With no scenario, they replay the latest recording of the command, or else the latest of all.
        """
        self._catalog.require_runs()
        if scenario and scenario != UNLABELLED:
            launches = self._plan_scenario(scenario)
        else:
            launches = self._plan_recording(command)
        chosen = [launch for launch in launches if trial is None or launch.trial == trial]
        if not chosen:
            available = ", ".join(str(launch.trial) for launch in launches)
            raise TracekitError(f"there is no trial {trial} to replay, only {available}")
        return chosen

    def _plan_scenario(self, scenario: str) -> list[PlannedLaunch]:
        runs = self.trials(scenario)
        if runs:
            return _launch_for_each(runs)
        where = f"the recording {self._recording}" if self._recording else str(self._catalog.store)
        if scenario in self._by_scenario:
            raise TracekitError(f"the runs of {scenario!r} in {where} hold no exchanges to replay")
        raise TracekitError(f"{where} has no scenario {scenario!r}{did_you_mean(scenario, self._by_scenario)}")

    def _plan_recording(self, command: list[str] | None) -> list[PlannedLaunch]:
        recording = self._latest_recording_of(command) or self._latest_recording()
        runs_by_launch: dict[int, list[Run]] = {}
        whole_launches: list[Run] = []  # the runs that each were one whole launch of a command
        of_this_command: list[Run] = []
        for transcript in self._catalog.transcripts(Selection(recording=recording).match(self._catalog)):
            lane = self._catalog.lane(transcript)
            runs_by_launch.setdefault(lane.opening.launch_trial, []).append(transcript.run)
            if lane.closing and lane.closing.ended_at:
                whole_launches.append(transcript.run)
                if transcript.detail.origin.command == command:
                    of_this_command.append(transcript.run)

        # Where each run was one launch of a command, those of this command are the ones meant.
        candidates = of_this_command or whole_launches
        if len({run.scenario for run in candidates}) == 1:
            return _launch_for_each(candidates)

        launches = []
        for number, runs in sorted(runs_by_launch.items()):
            unlabelled = [run for run in runs if run.scenario == UNLABELLED]
            launches.append(PlannedLaunch(None, number, unlabelled or runs))
        return launches

    def _latest_recording_of(self, command: list[str] | None) -> str | None:
        if command:
            for transcript in self._catalog.transcripts(reversed(self._runs[-_RECENT_RUNS:])):
                is_of_command = transcript.rounds and transcript.detail.origin.command == command
                if is_of_command and not self._is_passed_over(transcript.run.recording):
                    return transcript.run.recording
        return None

    def _latest_recording(self) -> str:
        for run in reversed(self._runs):
            if self._has_exchanges(run) and not self._is_passed_over(run.recording):
                return run.recording
        raise TracekitError(f"there are no exchanges to replay in {self._catalog.store}; `tracekit record` makes some")

    def _find_trials(self, scenario: str) -> list[Run]:
        remaining = self._by_scenario.get(scenario, [])
        while remaining:
            latest = newest(remaining)
            passed_over = {run.id for run in latest if self._is_passed_over(run.recording)}
            if passed_over:
                remaining = [run for run in remaining if run.id not in passed_over]
                continue
            with_exchanges = [run for run in latest if self._has_exchanges(run)]
            if with_exchanges:
                return sorted(with_exchanges, key=lambda run: run.trial)
            tried = {run.id for run in latest}
            remaining = [run for run in remaining if run.id not in tried]
        return []

    @cached_property
    def _by_scenario(self) -> dict[str, list[Run]]:
        return grouped(self._runs, lambda run: run.scenario)

    def _is_passed_over(self, recording: str) -> bool:
        """Say whether a recording is a kept replay that missed, and wasn't asked for. It lacks the later responses."""
        if recording not in self._has_missed:
            transcripts = self._catalog.transcripts(self._replays_by_recording.get(recording, []))
            errors = (step.error for transcript in transcripts for step in transcript.detail.steps)
            self._has_missed[recording] = any(error.startswith(MISS_TITLES) for error in errors)
        return self._recording is None and self._has_missed[recording]

    @cached_property
    def _replays_by_recording(self) -> dict[str, list[Run]]:
        """The runs that may be kept replays. One with no label doesn't say what it replays."""
        replays = [run for run in self._runs if run.replays or run.scenario == UNLABELLED]
        return grouped(replays, lambda run: run.recording)

    def _has_exchanges(self, run: Run) -> bool:
        return any(step.number is not None for step in self._catalog.transcript(run).detail.steps)


def _launch_for_each(runs: list[Run]) -> list[PlannedLaunch]:
    return [PlannedLaunch(run.scenario, run.trial, [run]) for run in sorted(runs, key=lambda run: run.trial)]
