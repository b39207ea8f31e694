"""Naming runs, or adding facts to them, after the event."""

from collections.abc import Sequence
from typing import NamedTuple

from tracekit.core.errors import TracekitError
from tracekit.core.jsonish import Json
from tracekit.core.run import Run
from tracekit.project.project import Project
from tracekit.store.layout import REWRITING, recording_name
from tracekit.store.records import Label
from tracekit.store.writer import Writer


class Labelled(NamedTuple):
    run: Run
    was_in: str  # its recording before


def label_runs(
    project: Project,
    prefixes: Sequence[str],
    *,
    scenario: str | None = None,
    facts: Json | None = None,
    name: str | None = None,
) -> list[Labelled]:
    """With a scenario, the runs become the trials of one recording, in the order given. They keep their ids."""
    if not (scenario or facts):
        raise TracekitError("there is nothing to label them with; give --as NAME or --fact KEY=VALUE")
    if name and not scenario:
        raise TracekitError("--name goes with --as NAME")
    project.require_store()
    # A prune that rewrote these runs meanwhile would leave their labels behind.
    with project.store.lock(REWRITING):
        secrets, recording = project.secrets(), recording_name(name)
        transcripts = {one.run.id: one for one in map(project.catalog.find, prefixes)}
        others = (run for run in (project.catalog.runs if name else ()) if run.id not in transcripts)
        last_trial = max((run.trial for run in others if (run.recording, run.scenario) == (name, scenario)), default=0)
        by_home: dict[str, list[Label]] = {}
        for trial, (run_id, transcript) in enumerate(transcripts.items(), last_trial + 1):
            label = Label(run_id, recording, secrets.text(scenario), trial) if scenario else Label(run_id)
            by_home.setdefault(transcript.detail.origin.home, []).append(label)
        for home, labels in by_home.items():
            with Writer.staged(project.store, recording, secrets, amends=home) as writer:
                for label in labels:
                    writer.add_label(label, facts or {})
    project.refresh()
    return [Labelled(project.catalog.find(run_id).run, one.run.recording) for run_id, one in transcripts.items()]
