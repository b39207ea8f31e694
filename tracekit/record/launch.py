"""A launch is one execution of the recorded command. Its token and labels tell the proxy whose a request is."""

import re
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from tracekit.core.errors import TracekitError
from tracekit.core.run import Fork
from tracekit.core.workspace import Diff, Verification

if TYPE_CHECKING:
    from tracekit.workspaces.copies import Copy


class RunLabel(NamedTuple):
    """The run that a request says it belongs to. What it doesn't say comes from its launch."""

    scenario: str | None = None
    trial: int | None = None


class Ending(NamedTuple):
    """How a launch ended."""

    status: int | None = None  # the command's exit status, or None if there was no command
    problem: str | None = None  # why it didn't get to finish

    @property
    def failure(self) -> str | None:
        """What went wrong: the problem, or else an exit status that isn't 0."""
        if self.problem:
            return self.problem
        return f"its command exited with {self.status}" if self.status else None


def new_token() -> str:
    return secrets.token_hex(16)


def check_token(token: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9_-]{16,200}", token):
        raise TracekitError("a token is 16 or more letters, digits, dashes and underscores")


@dataclass(eq=False)
class Launch:
    """One execution of the recorded command.

    A standing recorder, a `with` block and a trial of a script or a function each count as one launch too, with no
    command.
    """

    scenario: str | None = None
    trial: int = 1
    stimulus: dict[str, str] | None = None  # its fingerprint
    command: list[str] | None = None
    # Labels that a process moves from run to run, for clients whose base URL is fixed once they are made.
    cursors: dict[str, RunLabel] = field(default_factory=dict)
    # In a replay: gives the id of the stored run that the requests under a label are answered from, if that is one.
    replayed_run: Callable[[RunLabel], str | None] | None = None
    fork: Fork | None = None  # its runs are forks
    idle_seconds: float | None = None  # for a standing recorder: after how much quiet a run is over
    is_stored: bool = True  # False while a worker imports a function, since what it sends then belongs to no run
    token: str = field(default_factory=new_token)
    # Its runs are closed with this when the proxy dismisses it.
    ending: Ending = field(default_factory=Ending)
    workspace: "Copy | None" = None  # where it runs
    # What it left there, which is stored with each of its runs.
    diff: Diff | None = None
    verification: Verification | None = None

    @property
    def title(self) -> str:
        return f"{self.scenario or 'start'} #{self.trial}"

    @property
    def label(self) -> RunLabel:
        """The label of the launch's own run."""
        return RunLabel(self.scenario, self.trial)


class Target(NamedTuple):
    """The launch and run that a request belongs to, and where the request is going."""

    launch: Launch
    label: RunLabel
    provider: str
    upstream: str
    path: str
    url: str
    host: str | None = None  # the Host that an intercepted request came with
