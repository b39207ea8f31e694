"""Giving runs a scenario or facts after they were stored."""

from collections.abc import Container, Sequence
from typing import NamedTuple

from tracekit.core.errors import TracekitError
from tracekit.core.jsonish import Json
from tracekit.core.run import Run
from tracekit.project.project import Project
from tracekit.project.selection import Selection
from tracekit.store.layout import REWRITE_LOCK, recording_name
from tracekit.store.publishing import Publication
from tracekit.store.records import Label
from tracekit.store.writer import Writer


class LabelledRun(NamedTuple):
    """A run as it is after labelling, and the recording that it was in before."""

    run: Run
    previous_recording: str


def label_runs(
    project: Project,
    prefixes: Sequence[str],
    *,
    scenario: str | None = None,
    facts: Json | None = None,
    name: str | None = None,
) -> list[LabelledRun]:
    """Label the runs whose ids begin with `prefixes`. They keep their ids.

    With a scenario, they become the trials of one recording, in the order given. `name` names that recording.
    """
    if not (scenario or facts):
        raise TracekitError("there is nothing to label them with; give --as NAME or --fact KEY=VALUE")
    if name and not scenario:
        raise TracekitError("--name goes with --as NAME")
    project.require_store()

    # A prune that rewrote these runs meanwhile would leave their labels behind.
    with project.store.lock(REWRITE_LOCK):
        secrets = project.secrets()
        recording = recording_name(name)
        project.refresh()
        runs_by_id = _select_in_order(project, prefixes)
        last_trial = _last_trial(project, recording, scenario, ignored_ids=runs_by_id) if name else 0

        labels_by_home: dict[str, list[Label]] = {}
        for trial, run in enumerate(runs_by_id.values(), last_trial + 1):
            if scenario:
                label = Label(run.id, recording=recording, scenario=secrets.text(scenario), trial=trial)
            else:
                label = Label(run.id)
            home = project.catalog.transcript(run).detail.origin.home
            labels_by_home.setdefault(home, []).append(label)

        with Publication(project.store) as publication:
            for home, labels in labels_by_home.items():
                with Writer.staged(project.store, recording, secrets, home, publication) as writer:
                    for label in labels:
                        writer.add_label(label, facts or {})

    project.refresh()
    return [LabelledRun(project.catalog.find(run.id).run, run.recording) for run in runs_by_id.values()]


def _select_in_order(project: Project, prefixes: Sequence[str]) -> dict[str, Run]:
    """Find runs in the order of their prefixes. One selection of them all would give them in the store's order."""
    runs_by_id = {}
    for prefix in prefixes:
        [run] = project.select(Selection(ids=(prefix,)))
        runs_by_id[run.id] = run
    return runs_by_id


def _last_trial(project: Project, recording: str, scenario: str | None, *, ignored_ids: Container[str]) -> int:
    """Return the highest trial number of a scenario in a recording, or 0 if there is none."""
    # The recording need not exist yet, and the scenario is not a glob, so a selection can't say this.
    trials = [
        run.trial
        for run in project.select()
        if run.recording == recording and run.scenario == scenario and run.id not in ignored_ids
    ]
    return max(trials, default=0)
