"""A check is evaluated as it is written and as it was likely meant. If the two disagree, its verdict is `unknown`."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, NamedTuple

from tracekit.checks.compiler import Check, compile_check
from tracekit.checks.kind import Context
from tracekit.checks.logic import Test
from tracekit.checks.matchers import is_negated
from tracekit.checks.slips.corrections import Correction, EvidentSlip, Spot, Suspect, with_value
from tracekit.checks.slips.suspects import find_suspects
from tracekit.checks.values import InvalidValue
from tracekit.core.text import clip
from tracekit.core.transcript import Transcript
from tracekit.core.verdicts import VERBS, Outcome, Verdict

_MAX_CORRECTIONS = 20
# Each suspect goes through the calls of these by itself. The full search is quicker on the rest of a long run.
_MAX_ROUNDS_TO_CLEAR = 50
_MAX_REASON_LENGTH = 160
# When one of these passes, what it describes was found in the run, and so was spelt rightly.
_KINDS_THAT_FIND = ("calls_tool", "tool_args", "calls_tool_any", "fact")


class _Version:
    """A check as it is written, or after some corrections."""

    def __init__(self, check: Check, context: Context) -> None:
        self.check = check
        self.suspects = list(find_suspects(check, Spot(check.source, (), check.line)))
        self._context = context
        self._corrected: dict[object, _Version | None] = {}

    def corrected(self, correction: Correction) -> "_Version | None":
        """Return the check with one more correction, or None if that wouldn't load."""
        identity = correction.identity
        if identity not in self._corrected:
            source = with_value(self.check.source, correction.keys, correction.value)
            try:
                check = compile_check(source, self.check.line, self._context)
                self._corrected[identity] = _Version(check, self._context)
            except InvalidValue:
                self._corrected[identity] = None
        return self._corrected[identity]


class _SuspectsByTool(dict[str, list[Suspect]]):
    """The suspects that a call to each tool concerns. It is a dict so that each tool is worked out once."""

    def __init__(self, suspects: list[Suspect]) -> None:
        self._suspects = suspects

    def __missing__(self, tool: str) -> list[Suspect]:
        self[tool] = [suspect for suspect in self._suspects if suspect.concerns_tool and suspect.concerns_tool(tool)]
        return self[tool]


class _Meaning(NamedTuple):
    """What a check likely means, and the corrections that lead there."""

    check: Check
    corrections: list[Correction]


class SlipSearch:
    """The search for slips in one item of a grader's `checks`, `when` or `given`."""

    def __init__(self, check: Check, context: Context, harmless_verdict: Verdict) -> None:
        """`harmless_verdict` is the one that raises no alarm: a pass, or for `when`, the failure that skips the run."""
        self.check = check
        self._written = _Version(check, context)
        self._harmless_verdict = harmless_verdict

    @property
    def has_suspects(self) -> bool:
        return bool(self._written.suspects)

    @cached_property
    def content(self) -> str:
        """What the verdicts depend on beyond the check's own content, such as its quotes. It is mostly empty."""
        evident = [suspect.correction for suspect in self._written.suspects if isinstance(suspect, EvidentSlip)]
        role = "" if self._harmless_verdict == "pass" else self._harmless_verdict
        return role + "".join(correction.text for correction in evident)

    def make_test(self) -> Test:
        """Make the check's test, which is `unknown` on the runs where a slip would change the verdict."""
        check = self.check
        test_as_written = check.test
        suspects = self._written.suspects
        suspects_of_any_run = [suspect for suspect in suspects if suspect.concerns_tool is None]
        needs_calls = len(suspects_of_any_run) < len(suspects)
        all_by_tool = _SuspectsByTool(suspects)
        # When `calls_match` passes, each of its expected calls has matched.
        unsettled = [suspect for suspect in suspects if suspect.literal_keys[:2] != ("calls_match", "expected")]
        after_a_pass_by_tool = _SuspectsByTool(unsettled)
        is_found_by_passing = check.kind in _KINDS_THAT_FIND and not self.content and not is_negated(check.argument)
        may_match_too_much = any(suspect.may_match_too_much for suspect in suspects)
        sure_verdict = "pass" if is_found_by_passing and not may_match_too_much else None

        # This is on the hot path of a re-grade. Most runs call no tool that concerns any suspect.
        def test(run: Transcript) -> Outcome:
            outcome = test_as_written(run)
            if outcome.verdict == sure_verdict:
                return outcome
            suspects_by_tool = after_a_pass_by_tool if outcome.verdict == "pass" else all_by_tool
            relevant = suspects_of_any_run
            if needs_calls:
                for name in {call.name for call in run.calls}:
                    if suspects_by_tool[name]:
                        relevant = relevant + suspects_by_tool[name]
            return self._after_search(outcome, relevant, run) if relevant else outcome

        return test

    def _after_search(self, outcome: Outcome, suspects: list[Suspect], run: Transcript) -> Outcome:
        try:
            for suspect in set(suspects):
                if suspect.corrections(run, thorough=False):
                    return self._with_doubt(outcome, run)[0]
        except Exception as error:  # as with a bug in a check, this costs one verdict and not the whole grading
            problem = f"{type(error).__name__}: {error}"
            return Outcome("error", f"the search for slips broke ({problem}); `as_written: true` turns it off")
        return outcome

    def is_cleared_by(self, runs: list[Transcript]) -> bool:
        """Say whether these runs show, without their prompts being read, that the check has no slip."""
        starts = [run.narrowed(run.rounds[:_MAX_ROUNDS_TO_CLEAR]) for run in runs]
        return all(suspect.is_cleared_by(starts) for suspect in self._written.suspects)

    def corrections_on(self, run: Transcript | None) -> list[Correction]:
        """Return the corrections to the grader that a run bears out, even if they leave its verdict as it is.

        Without a run, these are the ones that show in the check's text.
        """
        if run is None:
            return self._follow(_evident_corrections).corrections
        firm = self._likely_meaning(run, thorough=True, may_be_tentative=False).corrections
        _, deciding = self._with_doubt(self.check.test(run), run)
        # Once it has cost a verdict, a slip is reported whatever other runs have, unless they have its very name.
        deciding = [one if one.name else one._replace(is_refuted_by=None) for one in deciding]
        return [correction for correction in [*deciding, *firm] if not correction.is_in_a_cell]

    def _with_doubt(self, outcome: Outcome, run: Transcript) -> tuple[Outcome, list[Correction]]:
        """Return the outcome to report, with the corrections that made it `unknown`."""
        if outcome.verdict == "error":
            return outcome, []
        meaning = self._likely_meaning(run, thorough=False, may_be_tentative=outcome.verdict == self._harmless_verdict)
        if not meaning.corrections:
            return outcome, []
        meant = meaning.check.test(run)
        if meant.verdict in (outcome.verdict, "error"):
            return outcome, []
        lines = [f"likely slip: {correction.advice}" for correction in meaning.corrections]
        lines += [_alternative("as written", outcome), _alternative("as corrected", meant)]
        evidence = tuple(dict.fromkeys([*meant.evidence, *outcome.evidence]))
        return Outcome("unknown", "\n".join(lines), evidence), meaning.corrections

    def _likely_meaning(self, run: Transcript, *, thorough: bool, may_be_tentative: bool) -> _Meaning:
        def corrections_of(suspect: Suspect) -> Iterable[Correction]:
            corrections = suspect.corrections(run, thorough)
            return [correction for correction in corrections if may_be_tentative or not correction.is_tentative]

        return self._follow(corrections_of)

    def _follow(self, corrections_of: Callable[[Suspect], Iterable[Correction]]) -> _Meaning:
        """Make one correction at a time, since one may uncover the next: a tool's name, and then its argument's."""
        version = self._written
        made: dict[Any, Correction] = {}
        while len(made) < _MAX_CORRECTIONS:
            offered = (correction for suspect in version.suspects for correction in corrections_of(suspect))
            for correction in offered:
                corrected = None if correction.identity in made else version.corrected(correction)
                if corrected:
                    made[correction.identity] = correction
                    version = corrected
                    break
            else:
                break
        return _Meaning(version.check, list(made.values()))


def _evident_corrections(suspect: Suspect) -> list[Correction]:
    return [suspect.correction] if isinstance(suspect, EvidentSlip) else []


def _alternative(lead: str, outcome: Outcome) -> str:
    return f"{lead}, it {VERBS[outcome.verdict]} ({clip(outcome.reason, _MAX_REASON_LENGTH)})"
