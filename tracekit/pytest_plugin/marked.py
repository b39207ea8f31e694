"""Recording, replaying and grading the tests that have the `tracekit` marker. Each is a scenario."""

import os
import time
from contextlib import AbstractContextManager
from dataclasses import dataclass

from tracekit.core.errors import TracekitError
from tracekit.grading.evaluator import Evaluator
from tracekit.grading.results import RunResult
from tracekit.project.project import Project
from tracekit.public.blocks import Session, SharedAddress, recording_block, replaying_block
from tracekit.replay.plan import ReplayableRuns
from tracekit.replay.replaying import ReplayOptions
from tracekit.store.layout import recording_name

_NO_TRAFFIC = (
    "no request came through. A client made before the test began has gone to the real provider; make it in the "
    "test or a fixture, or run pytest under `tracekit record` or `tracekit replay`."
)


@dataclass(frozen=True, kw_only=True)
class MarkedTests:
    """What the marked tests of one pytest process share."""

    mode: str  # the value of --tracekit
    project: Project
    evaluator: Evaluator
    runs: ReplayableRuns  # as they were before the first test
    recording: str  # the name under which tests are recorded
    address: SharedAddress

    @classmethod
    def load(cls, mode: str) -> "MarkedTests":
        project = Project()
        evaluator = project.evaluator()
        project = project.anchored()  # only now, so that the checks' places stay short
        return cls(
            mode=mode,
            project=project,
            evaluator=evaluator,
            runs=ReplayableRuns.select(project),
            recording=_new_recording_name(),
            address=SharedAddress(),
        )

    def block(self, scenario: str, trial: int | None) -> AbstractContextManager[Session]:
        """Return the block that records or replays a test."""
        is_stored = bool(self.runs.trials(scenario))
        if self.mode == "record" or (self.mode == "record-misses" and not is_stored):
            return recording_block(self.project, self.address, scenario=scenario, name=self.recording)
        if not is_stored:
            raise TracekitError(f"{scenario} has not been recorded; run `pytest --tracekit=record-misses`")
        options = ReplayOptions(on_miss="fail" if self.mode == "replay" else "record")
        planned = self.runs.plan(scenario, trial)[0]
        return replaying_block(self.project, self.address, runs=self.runs, planned=planned, options=options)

    def problems(self, session: Session) -> list[str]:
        """List the reasons why a test can't pass. A failure on a known gap is not one."""
        if not any(transcript.detail.steps for transcript in session.runs):
            return [_NO_TRAFFIC]
        problems = []
        for transcript in session.runs:
            problems += run_problems(self.evaluator.grade(transcript))
        self.project.remember_graders(self.evaluator)
        return problems


def run_problems(result: RunResult) -> list[str]:
    """List the reasons why a run fails CI. It is empty if the run doesn't."""
    if result.ci_verdict in ("pass", None):
        return []
    problems = [
        f"{check.name} ({check.place}): {check.verdict}: {check.outcome.reason}"
        for check in result.checks
        if check.verdict != "pass" and not check.is_known_failure
    ]
    return problems or [f"the run is incomplete: {result.run.incomplete}"]


def _new_recording_name() -> str:
    # The workers of one xdist run share a recording.
    xdist_run = os.environ.get("PYTEST_XDIST_TESTRUNUID")
    if xdist_run:
        return f"pytest-{time.strftime('%Y%m%d')}-{xdist_run[:8]}"
    return recording_name(None, "pytest")
