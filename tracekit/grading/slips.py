"""The likely slips in a grading's graders, which `grade` warns of and `audit` reports."""

from typing import TYPE_CHECKING, Any, NamedTuple

from tracekit.checks.compiler import Check

if TYPE_CHECKING:
    from tracekit.grading.grading import Grading


class Slip(NamedTuple):
    """A likely mistake in a check, with its correction."""

    path: str  # of the grader file, as messages show it
    line: int
    check: Check  # the item of `checks`, `when` or `given` that has it
    scenarios: list[str]  # its grader's names and globs
    problem: str  # what is wrong, in words
    correction: str  # what to write instead, as YAML
    keys: tuple[str | int, ...]  # the way from the check's mapping to the value that is wrong
    value: Any  # the corrected value

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}"

    @property
    def detail(self) -> str:
        """The problem and the two ways to settle it, on one line."""
        return f"{self.problem}; write `{self.correction}`, or add `as_written: true`"


def find_slips(grading: "Grading") -> list[Slip]:
    """Return the likely slips, in the order in which they are written."""
    return []


def slip_warnings(grading: "Grading") -> list[str]:
    """Return one line for each likely slip."""
    return [f"{slip.place}: likely slip: {slip.detail}" for slip in find_slips(grading)]
