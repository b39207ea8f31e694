"""Running a verifier in a copy of a workspace."""

import os
import tempfile
import time
from typing import IO

from tracekit.core.workspace import Verification
from tracekit.record.commands import Commands
from tracekit.store.redaction.secrets import Secrets
from tracekit.workspaces.copies import Copy
from tracekit.workspaces.verifiers import input_states, verifier_key

DEFAULT_TIMEOUT_SECONDS = 600
_KEPT_OUTPUT_CHARS = 32_000
# Far more is redacted than is kept, so that the cut can't leave part of a secret.
_READ_OUTPUT_BYTES = 1 << 20


async def run_verifier(
    command: str, copy: Copy, commands: Commands, secrets: Secrets, *, timeout: float | None
) -> Verification:
    root = copy.original.root
    inputs_before = input_states(command, root)
    with tempfile.TemporaryFile() as output:
        ending = await commands.run(
            ["sh", "-c", f"exec </dev/null 2>&1; {command}"],
            copy.variables,
            timeout=timeout or DEFAULT_TIMEOUT_SECONDS,
            stdout=output.fileno(),
            folder=copy.folder,
        )
        text = _end_of(output, secrets)
    # What the verifier has written to, such as a report, is no input.
    inputs = {
        name: state.digest for name, state in input_states(command, root).items() if inputs_before.get(name) == state
    }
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
