"""Leaving out of a comparison of two runs the values that a replay ignores, such as temporary paths and timings."""

from dataclasses import replace
from typing import Any

from tracekit.core import jsonish
from tracekit.core.transcript import Call, Transcript
from tracekit.project.project import Project
from tracekit.replay.local_names import LocalNames
from tracekit.replay.masks import Masks
from tracekit.transcripts.display.calls import walkable_arguments


def masks_of(project: Project) -> Masks:
    """Return the built-in masks, and the patterns under [replay]. Its paths lead into requests, and so don't apply."""
    return Masks.parse(project.secrets(), paths=(), patterns=project.settings.replay.mask_patterns)


class RunMask:
    """The project's masks, together with the local names of one run."""

    def __init__(self, masks: Masks, transcript: Transcript) -> None:
        local_names = LocalNames()
        workspace = transcript.detail.origin.workspace
        if workspace:
            local_names.add_workspaces([workspace], workspace)
        for message in transcript.messages:
            local_names.notice(_as_sent(message.text))
        is_coding_agent = any(call.acts for call in transcript.calls)
        self._masks = replace(masks, local_names=local_names, for_coding_agent=is_coding_agent)

    def value(self, value: Any) -> Any:
        """Mask the text in a JSON value."""
        cleaned = jsonish.loads_or(self._masks.clean(_as_sent(value)), value)
        return self._masks.mask_value(cleaned, paths=())

    def call(self, call: Call) -> tuple[str, bytes]:
        """Return a key that is equal for two calls which ask for the same thing, but for masked values."""
        arguments = walkable_arguments(call)
        # Once they are parsed, NaN and Infinity can't be told from each other, or from null.
        if arguments is None or (arguments and not jsonish.is_standard(call.arguments)):
            arguments = call.arguments
        return call.name, jsonish.canonical(self.value(arguments))


def _as_sent(value: Any) -> bytes:
    """Write a value as a request has it, since the built-in masks look for JSON's escapes."""
    return jsonish.dumps(value).encode(errors="replace")
