"""A launch's time in a workspace: its copy is made before it begins, and read and tested once it has ended."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import ExitStack, asynccontextmanager
from typing import TYPE_CHECKING

from tracekit.core.workspace import WORKSPACE_KEY, Verification
from tracekit.record.commands import Commands
from tracekit.record.launch import Launch
from tracekit.record.proxy.proxy import Proxy
from tracekit.record.verifier import run_verifier
from tracekit.workspaces.copies import Copy, folder_for_copy
from tracekit.workspaces.diffs import take_diff
from tracekit.workspaces.verifiers import ROOT_VARIABLE, names_in

if TYPE_CHECKING:
    from tracekit.project.project import Project
    from tracekit.project.workspaces import Setup


@asynccontextmanager
async def admitting_in_workspace(
    launch: Launch, setup: "Setup", project: "Project", proxy: Proxy, commands: Commands, *, timeout: float | None
) -> AsyncIterator[None]:
    """Admit a launch with a fresh copy. Files are handled in threads, so that other trials' requests don't wait."""
    warn = proxy.recorder.warn if proxy.recorder else project.warn
    cleanup = ExitStack()
    try:
        folder = cleanup.enter_context(folder_for_copy(setup.original))
        copy = await asyncio.to_thread(Copy.make, setup.original, folder)
        launch.workspace = copy
        launch.stimulus = {**(launch.stimulus or {}), WORKSPACE_KEY: copy.digest}
        async with proxy.admitting(launch):
            yield
            if proxy.recorder:
                proxy.recorder.stop_clock(launch)
                # This comes first, so that what the verifier writes isn't taken for the agent's work.
                launch.diff = await asyncio.to_thread(take_diff, copy, project.settings.max_diff_mb)
            if setup.verifier and copy.is_there and not commands.stopped.is_set():
                secrets = proxy.recorder.secrets if proxy.recorder else project.secrets()
                launch.verification = await run_verifier(
                    setup.verifier, copy, launch.label, commands, secrets, timeout=timeout
                )
            if launch.ending.status and launch.command:
                # A prompt's words often name folders, so only files count.
                words = " ".join(launch.command[1:]).split()
                files = [word for word in words if os.path.isfile(project.root / word)]
                _warn_of_outside_paths("command", files, copy, project, warn)
            if launch.verification:
                explain_failure(launch.verification, copy, project, warn)
    finally:
        await asyncio.to_thread(cleanup.close)


def explain_failure(verification: Verification, copy: Copy, project: "Project", warn: Callable[[str], None]) -> None:
    if verification.verdict != "pass":
        _warn_of_outside_paths("verifier", names_in(verification.command, {}), copy, project, warn)


def _warn_of_outside_paths(
    noun: str, names: Iterable[str], copy: Copy, project: "Project", warn: Callable[[str], None]
) -> None:
    """Explain the likeliest reason for a failure: a path is written from the project's root, or from its graders."""
    for name in names:
        if os.path.lexists(copy.folder / name) or os.path.lexists(copy.original.folder / name):
            continue
        for folder in (project.root, project.graders_path):
            if os.path.exists(folder / name):
                path = os.path.relpath(folder / name, project.root)
                warn(
                    f"the {noun} runs in a copy of {copy.original}, which has no {name}; "
                    f"give its absolute path, which in a shell command is ${ROOT_VARIABLE}/{path}"
                )
                break
