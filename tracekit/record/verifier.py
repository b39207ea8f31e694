"""Running a verifier in a copy of a workspace."""

import os
import re
import shutil
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from tracekit.core.run import UNLABELLED
from tracekit.core.workspace import Verification
from tracekit.record.commands import Commands
from tracekit.record.empty_passes import why_pass_is_empty
from tracekit.record.launch import RunLabel
from tracekit.store.redaction.secrets import Secrets
from tracekit.workspaces.copies import Copy
from tracekit.workspaces.verifiers import input_states, names_in, verifier_key

DEFAULT_TIMEOUT_SECONDS = 600
_KEPT_OUTPUT_CHARS = 32_000
# Far more is redacted than is kept, so that the cut can't leave part of a secret.
_READ_OUTPUT_BYTES = 1 << 20
_COLOUR_CODE = re.compile(rb"\x1b\[[0-9;]*m")
# A shell's status for a program that got SIGKILL, as when the machine runs out of memory.
_KILLED_STATUS = 137
# And for one that got SIGPIPE, since what it wrote to had stopped reading.
_BROKEN_PIPE_STATUS = 141
# A shell exits with one of these if it can't run a program, and its last line says which.
_CANNOT_RUN_STATUSES = (126, 127)
_MAX_COMPLAINT_CHARS = 1000
_SHELL_COMPLAINT = re.compile(r"(?:^|: )(?P<program>[^:\n]+): (?P<cause>[^:\n]+)\n\Z")
# `python -m pytest` then exits with 1, as if a test had failed. Any other module may be the agent's to write.
_NO_PYTEST = ": No module named pytest\n"


async def run_verifier(
    command: str, copy: Copy, label: RunLabel, commands: Commands, secrets: Secrets, *, timeout: float | None = None
) -> Verification:
    root = copy.original.root
    variables = copy.variables | {"TRACEKIT_SCENARIO": label.scenario or UNLABELLED, "TRACEKIT_TRIAL": str(label.trial)}
    environment = {name: value or "" for name, value in {**os.environ, **variables}.items()}
    inputs_before = input_states(command, root, environment)
    with tempfile.TemporaryFile() as output:
        ending = await commands.run(
            # With these options, a later line or the end of a pipe doesn't hide a command that failed.
            [_shell(), "-o", "pipefail", "-ec", f"exec </dev/null 2>&1; {command}"],
            variables,
            timeout=timeout or DEFAULT_TIMEOUT_SECONDS,
            stdout=output.fileno(),
            folder=copy.folder,
            leave_nothing_running=True,
        )
        text = _end_of(output, secrets)
    # What the verifier has written to, such as a report, is no input.
    inputs_after = input_states(command, root, environment)
    inputs = {name: state.digest for name, state in inputs_after.items() if inputs_before.get(name) == state}
    problem = ending.problem and ending.problem.removeprefix("its command ")
    lacks_program = ending.status in _CANNOT_RUN_STATUSES and _lacks_program(command, text, environment, copy)
    lacks_pytest = ending.status == 1 and text.endswith(_NO_PYTEST)
    if lacks_program or lacks_pytest:
        problem = "could not start"
    elif ending.status == _KILLED_STATUS and not problem:
        problem = "was killed"
    elif ending.status == _BROKEN_PIPE_STATUS and not problem:
        problem = "was cut short by a pipe that closed early, as those to `head` and `grep -q` do"
    elif ending.status == 0 and not problem:
        problem = why_pass_is_empty(command, text)
    return Verification(
        command=command,
        key=verifier_key(command),
        at=time.time(),
        exit_status=None if problem else ending.status,
        problem=problem,
        output=text,
        inputs=inputs,
    )


def _shell() -> str:
    """Name a shell that has `pipefail`. Debian's `sh` lacks it, while Alpine has no bash but an `sh` that has it."""
    return "bash" if shutil.which("bash") else "sh"


def _lacks_program(command: str, output: str, variables: Mapping[str, str], copy: Copy) -> bool:
    """Say whether the shell couldn't run a program of the verifier's own. One in the copy is the agent's to make."""
    complaint = _SHELL_COMPLAINT.search(output[-_MAX_COMPLAINT_CHARS:])
    if complaint is None or complaint["program"] not in names_in(command, variables):
        return False
    if os.path.isabs(complaint["program"]):
        return not Path(complaint["program"]).is_relative_to(copy.folder)
    return "/" not in complaint["program"] and complaint["cause"].endswith("not found")


def _end_of(output: IO[bytes], secrets: Secrets) -> str:
    size = output.seek(0, os.SEEK_END)
    output.seek(max(size - _READ_OUTPUT_BYTES, 0))
    text = secrets.redact(_COLOUR_CODE.sub(b"", output.read())).decode(errors="replace")
    return text if len(text) <= _KEPT_OUTPUT_CHARS else "…" + text[-_KEPT_OUTPUT_CHARS:]
