"""Noticing that a store or its graders have changed, from a thread that can be stopped.

This polls. File events can't be had for a folder that isn't there yet, as a store isn't before its first
recording, and they don't come from network mounts.
"""

import time
from collections.abc import Iterator
from contextlib import suppress
from threading import Event

from tracekit.checks import answers
from tracekit.checks.user_python.input_files import INPUT_FILES, Stamp, stamp_of
from tracekit.core.errors import TracekitError
from tracekit.grading.pins import pins_path
from tracekit.grading.sources import read_sources
from tracekit.project.project import Project
from tracekit.store.tags import tag_files

_LEAST_PAUSE_SECONDS = 0.25
# With thousands of files a poll takes a while, and polling may take no more than this share of a core.
_BUSY_SHARE = 0.05
# An editor empties or removes a file that it saves, and that moment must not be taken for an edit.
_SETTLE_SECONDS = 0.05


def watch(project: Project, stop: Event) -> Iterator[None]:
    """Yield at once, and again after any change to the runs, graders, pins or settings, or what the checks read."""
    edited_files = _state_of_edited_files(project)
    runs = _state_of_store(project)
    pause = _LEAST_PAUSE_SECONDS
    yield
    inputs = _state_of_inputs()
    while not stop.wait(pause):
        began = time.thread_time()
        before = (edited_files, runs)
        while (latest := _state_of_edited_files(project)) != edited_files and not stop.wait(_SETTLE_SECONDS):
            edited_files = latest
        runs = _state_of_store(project)
        earlier_inputs = inputs
        inputs = _state_of_inputs()
        # That a check has read one more file is no change.
        has_new_input = any(inputs.get(path, stamp) != stamp for path, stamp in earlier_inputs.items())
        pause = max(_LEAST_PAUSE_SECONDS, (time.thread_time() - began) / _BUSY_SHARE)
        if (edited_files, runs) != before or has_new_input:
            yield


def _state_of_graders(project: Project) -> object:
    pins = pins_path(project.graders_path)
    # Whoever reads them next will say what is wrong.
    with suppress(TracekitError, OSError):
        return read_sources(project.graders_path, project.root).files, pins.read_bytes() if pins.is_file() else None
    return None


def state_of_settings(project: Project) -> object:
    """Return a value that changes whenever `tracekit.toml` does."""
    with suppress(OSError):
        path = project.find_settings()
        return (path, path.read_bytes()) if path else None
    return None


def _state_of_edited_files(project: Project) -> object:
    return _state_of_graders(project), state_of_settings(project)


def _state_of_inputs() -> dict[str, Stamp]:
    return {path: stamp_of(path) for path in INPUT_FILES.paths}


def _state_of_store(project: Project) -> object:
    with suppress(OSError):
        return project.store.files(), project.store.files(answers.FOLDER, answers.SUFFIX), tag_files(project.store)
    return None
