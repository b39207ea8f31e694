"""Choosing the workspace and the verifier of each launch of a replay."""

from functools import cache
from pathlib import Path

from tracekit.core.workspace import Workspace
from tracekit.project.project import Project
from tracekit.project.workspaces import Setup, named_workspace, setup_from_options
from tracekit.replay.plan import PlannedLaunch
from tracekit.workspaces.copies import Original


def setups_for(
    project: Project, plan: list[PlannedLaunch], workspace: Path | None, verifier: str | None
) -> list[Setup | None]:
    """Return each launch's setup. A run that had a workspace gets one again, or its edits would land in the project.

    What the options don't give comes from the scenario's grader, and failing that the workspace is the recorded one.
    A recorded verifier is never run, since a store may come from a pull request.
    """
    load_graders = cache(project.graders)
    digest_of = cache(Original.digest)
    changed: set[Original] = set()
    setups = []
    for planned in plan:
        recorded = _recorded_workspace(project, planned)
        if recorded is None:
            setups.append(setup_from_options(project, workspace, verifier))
            continue
        scenario = planned.scenario or ""
        folder = workspace or named_workspace(project, load_graders(), scenario) or project.root / recorded.source
        command = load_graders().verifier(scenario) if verifier is None else verifier
        setup = setup_from_options(project, folder, command)
        if setup and digest_of(setup.original) != recorded.digest:
            changed.add(setup.original)
        setups.append(setup)
    for original in changed:
        project.warn(f"the workspace {original} is not as it was when it was recorded, so requests may differ")
    return setups


def _recorded_workspace(project: Project, planned: PlannedLaunch) -> Workspace | None:
    result = project.catalog.transcript(planned.runs[0]).detail.workspace if planned.runs else None
    return result.workspace if result else None
