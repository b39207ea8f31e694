"""What an audit finds. The fields here are keys of `tracekit audit --format json`."""

from msgspec import Struct

from tracekit.grading.graders import Grader


class Finding(Struct, frozen=True):
    """One weakness or mistake in a scenario's graders."""

    scenario: str
    kind: str
    detail: str


def finding_at(grader: Grader, line: int | None, kind: str, problem: str) -> Finding:
    """Make a finding about one line of a grader, whichever of its scenarios are run."""
    return Finding(", ".join(grader.scenario), kind, f"{grader.path}:{line or grader.line}: {problem}")
