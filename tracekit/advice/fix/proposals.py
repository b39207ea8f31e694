"""What `fix` finds: proposals, and suspects for which it has none."""

from dataclasses import dataclass
from typing import NamedTuple

from tracekit.advice.fix.evidence import STRONGEST_FIRST, Basis, models_of
from tracekit.advice.fix.patches import Patch
from tracekit.advice.fix.proof import Flip, Proved
from tracekit.core.grouping import grouped
from tracekit.core.jsonish import Json
from tracekit.core.keys import digest
from tracekit.core.run import SHORT_ID, Run
from tracekit.core.text import some_of

# A fix's id begins so that it is never taken for a run's, which may stand beside it on the command line.
ID_PREFIX = "fix-"


@dataclass(frozen=True, eq=False, kw_only=True)
class Proposal:
    """An edit to the graders that the runs support, and that has been proved."""

    patches: list[Patch]  # one, unless a run fails several checks
    check: str
    place: str
    basis: Basis
    changes: tuple[str, ...]
    support: list[Run]  # the runs that support it
    proved: Proved
    doubt: str = ""  # about the edit itself
    moves_bound: bool = False
    corrects_slip: bool = False  # its support is then the runs on which the slip made the check `unknown`

    @property
    def id(self) -> str:
        return ID_PREFIX + digest(*sorted(patch.identity for patch in self.patches))[:SHORT_ID]

    @property
    def scenarios(self) -> list[str]:
        """The scenarios of the runs that support it or that it flips."""
        runs = [*self.support, *(flip.run for flip in self.flips)]
        scenarios = [run.scenario for run in runs] or [name for patch in self.patches for name in _scenarios(patch)]
        return list(dict.fromkeys(scenarios))

    @property
    def flips(self) -> list[Flip]:
        return self.proved.flips

    @property
    def losses(self) -> list[Run]:
        """The runs that stop passing, other than those that ought to."""
        wanted = {run.id for run in self.support}
        return [flip.run for flip in self.flips if flip.is_loss and flip.run.id not in wanted]

    @property
    def diff(self) -> str:
        by_file = grouped(self.patches, lambda patch: patch.file)
        return "".join(file.diff(patches) for file, patches in by_file.items())

    @property
    def warnings(self) -> list[str]:
        warnings = []
        if self.doubt:
            warnings.append(f"Read it with care, since {self.doubt}.")
        if self.proved.also_changed:
            warnings.append(f"Through a YAML anchor, it also changes {some_of(self.proved.also_changed)}.")
        silent_agent = "A silent agent, which says and does nothing, would then pass"
        if self.proved.silent_scenarios:
            warnings.append(f"{silent_agent} {some_of(self.proved.silent_scenarios)}.")
        elif self.proved.check_passes_silence:
            warnings.append(f"{silent_agent} this check.")
        if self.basis == "consensus" and self._may_be_a_regression:
            warnings.append("The runs that pass are all from earlier recordings, so the agent may have got worse.")
        return warnings

    @property
    def _may_be_a_regression(self) -> bool:
        losses = self.losses
        if not losses or not self.support or not set(models_of(losses)) <= set(models_of(self.support)):
            return False
        recordings = {run.recording for run in self.support}
        earliest = min(run.time for run in self.support)
        return all(run.time < earliest and run.recording not in recordings for run in losses)

    @property
    def rank(self) -> tuple[int, bool, int, int]:
        """A sort key that puts the best-supported first. Agreement on doing nothing counts for less."""
        return (
            STRONGEST_FIRST.index(self.basis),
            self.proved.check_passes_silence,
            -len(models_of(self.support)),
            len(self.losses) - len(self.support),
        )

    def as_json(self) -> Json:
        return {
            "id": self.id,
            "scenarios": self.scenarios,
            "check": self.check,
            "place": self.place,
            "basis": self.basis,
            "summary": " ".join([f"{'; '.join(self.changes)}.", *self.warnings]),
            "diff": self.diff,
            "flips": [{"run": flip.run.id, "before": flip.before, "after": flip.after} for flip in self.flips],
            "support": [run.id for run in self.support],
        }


def _scenarios(patch: Patch) -> list[str]:
    return patch.grader.scenario if patch.grader else []


class Suspect(NamedTuple):
    """A check that looks wrong for a scenario, but has no edit that the runs support."""

    scenario: str
    check: str
    place: str
    detail: str


class Findings(NamedTuple):
    """All that one search found."""

    proposals: list[Proposal]
    suspects: list[Suspect]

    def as_json(self) -> Json:
        return {
            "fixes": [proposal.as_json() for proposal in self.proposals],
            "suspects": [suspect._asdict() for suspect in self.suspects],
        }
