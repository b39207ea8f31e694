"""Rebuilding the files that a run left in its workspace, from the original and the stored diff."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from tracekit.core.errors import TracekitError
from tracekit.core.transcript import Transcript
from tracekit.core.workspace import Diff, WorkspaceResult
from tracekit.project.project import Project
from tracekit.project.workspaces import named_workspace, original_at
from tracekit.workspaces.copies import Copy, Original
from tracekit.workspaces.rebuilding import apply_diff


def check_out(project: Project, transcript: Transcript, folder: Path, workspace: Path | None = None) -> Diff:
    """Rebuild a run's files in a new or empty folder. If that fails, the folder is left as it was."""
    run = transcript.run
    result = transcript.detail.workspace
    if result is None:
        raise TracekitError(f"{run.title} had no workspace, so none of its files were kept")
    was_there = folder.exists()
    if was_there and (not folder.is_dir() or any(folder.iterdir())):
        raise TracekitError(f"{folder} is not an empty folder; name a new one")

    places = [workspace] if workspace else _places_of_original(project, run.scenario, result)
    try:
        original = find_original(project, result, places)
    except TracekitError as error:
        commit = f" at commit {run.git_commit:.12}" if run.git_commit else ""
        raise TracekitError(f"{error}; --workspace DIR takes a copy of it as it was{commit}") from None
    folder = folder.resolve()
    if folder.is_relative_to(original.folder):
        raise TracekitError(f"that folder is inside the workspace {original}; name one outside it")

    folder.mkdir(parents=True, exist_ok=True)
    try:
        rebuild(result, original, folder)
    except TracekitError:
        shutil.rmtree(folder, ignore_errors=True)
        if was_there:
            folder.mkdir(exist_ok=True)
        raise
    return result.diff


def _places_of_original(project: Project, scenario: str, result: WorkspaceResult) -> Iterable[Path | None]:
    yield project.root / result.workspace.source
    # The graders are loaded only if it has moved, so that a mistake in one doesn't stand in the way.
    yield named_workspace(project, project.graders(), scenario)


def find_original(project: Project, result: WorkspaceResult, places: Iterable[Path | None]) -> Original:
    """Return the first of these folders whose content is what the run began with."""
    problem = ""
    for place in filter(None, places):
        original = original_at(project, place)
        if not original.folder.is_dir():
            problem = problem or f"the workspace {original} is not there"
        elif original.require().digest() == result.workspace.digest:
            return original
        else:
            problem = f"the workspace {original} has changed since the run was recorded"
    raise TracekitError(problem)


def rebuild(result: WorkspaceResult, original: Original, folder: Path) -> Copy:
    copy = Copy.make(original, folder)
    apply_diff(result, copy)
    return copy
