"""The rate gate: judging a whole suite by the share of its runs that pass, as `min_pass_rate` asks."""

from typing import NamedTuple

from tracekit.core.errors import TracekitError
from tracekit.core.lazy_regex import lazy_regex
from tracekit.core.text import percent, plural

_RATE = lazy_regex(r"(?P<number>[0-9]+\.?[0-9]*|\.[0-9]+) *(?P<percent>%?)")


def read_rate(written: str | float) -> float:
    """Read a rate such as `95%` or `0.95`, and return it as a share. Raises TracekitError if it is neither."""
    match = _RATE.fullmatch(str(written).strip())
    if match:
        # Moving the point, rather than dividing, gives the very float that `passed / runs` gives at that rate.
        share = float(match["number"] + "e-2") if match["percent"] else float(match["number"])
        if share <= 1:
            return share
    raise TracekitError(f"{written!r} is not a pass rate; write a percentage such as 95%, or a share such as 0.95")


def format_rate(share: float) -> str:
    return f"{share * 100:.10g}%"


class RateGate(NamedTuple):
    """The verdict of `min_pass_rate` on the graded runs. A run that fails only on known gaps counts as passed."""

    minimum: float
    passed: int
    runs: int

    @property
    def share(self) -> float:
        return self.passed / self.runs

    @property
    def holds(self) -> bool:
        return self.share >= self.minimum

    @property
    def reason(self) -> str:
        relation = "meets" if self.holds else "is below"
        tally = f"{self.passed:,} of {plural(self.runs, 'run')}"
        return (
            f"the pass rate, {percent(self.share, 1)} ({tally}), {relation} the minimum of {format_rate(self.minimum)}"
        )
