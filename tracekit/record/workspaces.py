"""A launch's time in a workspace: its copy is made before it begins, and read and tested once it has ended."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager
from typing import TYPE_CHECKING

from tracekit.core.workspace import WORKSPACE_KEY
from tracekit.record.commands import Commands
from tracekit.record.launch import Launch
from tracekit.record.proxy.proxy import Proxy
from tracekit.record.verifier import run_verifier
from tracekit.workspaces.copies import Copy, folder_for_copy
from tracekit.workspaces.diffs import take_diff
from tracekit.workspaces.verifiers import ROOT_VARIABLE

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
            if setup.verifier and not commands.stopped.is_set():
                secrets = proxy.recorder.secrets if proxy.recorder else project.secrets()
                launch.verification = await run_verifier(
                    setup.verifier, copy, launch.label, commands, secrets, timeout=timeout
                )
            if launch.ending.status and launch.command:
                _warn_of_outside_files("command", " ".join(launch.command[1:]), copy, warn)
            if launch.verification and launch.verification.exit_status:
                _warn_of_outside_files("verifier", launch.verification.command, copy, warn)
    finally:
        await asyncio.to_thread(cleanup.close)


def _warn_of_outside_files(noun: str, command: str, copy: Copy, warn: Callable[[str], None]) -> None:
    """Explain the likeliest reason why a command failed: it names a file from the project's root."""
    for word in command.split():
        is_in_project = not os.path.isabs(word) and os.path.isfile(copy.original.root / word)
        if is_in_project and not os.path.lexists(copy.folder / word):
            warn(
                f"the {noun} runs in a copy of {copy.original}, which has no {word}; "
                f"give its absolute path, which in a shell command is ${ROOT_VARIABLE}/{word}"
            )
