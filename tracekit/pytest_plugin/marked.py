"""Tests as scenarios: what the pytest plugin does for a marked test."""

import os
import time
from contextlib import AbstractContextManager

from tracekit.core.errors import TracekitError
from tracekit.project.project import Project
from tracekit.public.blocks import Door, Session, recording_block, replaying_block
from tracekit.replay.library import Library
from tracekit.replay.replaying import Playback
from tracekit.store.layout import recording_name

_NO_TRAFFIC = (
    "no request came through. A client made before the test began has gone to the real provider; make it in the "
    "test or a fixture, or run pytest under `tracekit record` or `tracekit replay`."
)


class MarkedTests:
    def __init__(self, mode: str) -> None:
        self._mode, self._project, self._door = mode, Project(), Door()
        self._evaluator = self._project.evaluator()
        self._project.remember_graders(self._evaluator)
        self._library = Library(self._project.catalog)
        # The workers of one xdist run share a recording.
        shared = os.environ.get("PYTEST_XDIST_TESTRUNUID")
        self._name = f"pytest-{time.strftime('%Y%m%d')}-{shared[:8]}" if shared else recording_name(None, "pytest")

    def block(self, scenario: str, trial: int | None) -> AbstractContextManager[Session]:
        is_stored = bool(self._library.trials(scenario))
        if self._mode == "record" or (self._mode == "record-misses" and not is_stored):
            return recording_block(self._project, scenario, self._name, {}, self._door)
        if not is_stored:
            raise TracekitError(f"{scenario} has not been recorded; run `pytest --tracekit=record-misses`")
        how = Playback("fail" if self._mode == "replay" else "record")
        return replaying_block(self._project, self._library, self._library.plan(scenario, trial)[0], how, self._door)

    def problems(self, session: Session) -> list[str]:
        """Why the test can't pass: the checks that didn't, known gaps aside."""
        if not any(transcript.detail.steps for transcript in session.runs):
            return [_NO_TRAFFIC]
        problems = []
        for transcript in session.runs:
            mark = self._evaluator.grade(transcript)
            if mark.ci_verdict not in ("pass", None):
                problems += [
                    f"{check.name} ({check.place}): {check.verdict}: {check.outcome.reason}"
                    for check in mark.checks
                    if check.verdict != "pass" and not (check.known_gap and check.verdict == "fail")
                ] or [f"the run is incomplete: {transcript.run.incomplete}"]
        return problems
