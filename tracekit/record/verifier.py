"""Running a verifier in a copy of a workspace."""

import os
import tempfile
import time
from typing import IO

from tracekit.core.run import UNLABELLED
from tracekit.core.workspace import Verification
from tracekit.record.commands import Commands
from tracekit.record.launch import RunLabel
from tracekit.store.redaction.secrets import Secrets
from tracekit.workspaces.copies import Copy
from tracekit.workspaces.verifiers import input_states, verifier_key

DEFAULT_TIMEOUT_SECONDS = 600
_KEPT_OUTPUT_CHARS = 32_000
# Far more is redacted than is kept, so that the cut can't leave part of a secret.
_READ_OUTPUT_BYTES = 1 << 20


async def run_verifier(
    command: str, copy: Copy, label: RunLabel, commands: Commands, secrets: Secrets, *, timeout: float | None = None
) -> Verification:
    root = copy.original.root
    variables = copy.variables | {"TRACEKIT_SCENARIO": label.scenario or UNLABELLED, "TRACEKIT_TRIAL": str(label.trial)}
    environment = {name: value or "" for name, value in {**os.environ, **variables}.items()}
    inputs_before = input_states(command, root, environment)
    with tempfile.TemporaryFile() as output:
        ending = await commands.run(
            ["sh", "-c", f"exec </dev/null 2>&1; {command}"],
            variables,
            timeout=timeout or DEFAULT_TIMEOUT_SECONDS,
            stdout=output.fileno(),
            folder=copy.folder,
        )
        text = _end_of(output, secrets)
    # What the verifier has written to, such as a report, is no input.
    inputs_after = input_states(command, root, environment)
    inputs = {name: state.digest for name, state in inputs_after.items() if inputs_before.get(name) == state}
    return Verification(
        command=command,
        key=verifier_key(command),
        at=time.time(),
        exit_status=None if ending.problem else ending.status,
        problem=ending.problem and ending.problem.removeprefix("its command "),
        output=text,
        inputs=inputs,
    )


def _end_of(output: IO[bytes], secrets: Secrets) -> str:
    size = output.seek(0, os.SEEK_END)
    output.seek(max(size - _READ_OUTPUT_BYTES, 0))
    text = secrets.redact(output.read()).decode(errors="replace")
    return text if len(text) <= _KEPT_OUTPUT_CHARS else "…" + text[-_KEPT_OUTPUT_CHARS:]
