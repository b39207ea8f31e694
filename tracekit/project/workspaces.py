"""Finding a project's workspaces, and the verifiers that go with them."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tracekit.core.errors import TracekitError
from tracekit.grading.graders import Graders
from tracekit.workspaces.copies import Original

if TYPE_CHECKING:
    from tracekit.project.project import Project


class Setup(NamedTuple):
    """Where a trial runs, and what tests its files afterwards."""

    original: Original
    verifier: str | None


def original_at(project: "Project", folder: Path) -> Original:
    return Original.at(folder, project.root, project.own_paths)


def named_workspace(project: "Project", graders: Graders, scenario: str) -> Path | None:
    """Return the workspace that a scenario's grader names."""
    stimulus = graders.stimuli.get(scenario)
    return stimulus.workspace_folder(project.root) if stimulus else None


def setup_from_graders(project: "Project", graders: Graders, scenario: str) -> Setup | None:
    folder = named_workspace(project, graders, scenario)
    verifier = graders.verifier(scenario)
    if folder is None and verifier:
        raise TracekitError(
            f"{scenario} has a `verifier`, which runs in a copy of a `workspace`; add one to its grader"
        )
    return setup_from_options(project, folder, verifier)


def setup_from_options(project: "Project", workspace: Path | None, verifier: str | None) -> Setup | None:
    if workspace is None:
        if verifier is not None:
            raise TracekitError("--verifier runs in a copy of a workspace, so it needs --workspace DIR")
        return None
    if verifier is not None and not verifier.strip():
        raise TracekitError("--verifier is empty, and an empty command always passes")
    return Setup(original_at(project, workspace).require(), verifier)
