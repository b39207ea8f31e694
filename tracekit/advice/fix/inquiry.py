"""The search for the best edit to one check."""

import statistics
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from tracekit.advice.fix.edits.candidate import Candidate, Style, unmarked
from tracekit.advice.fix.edits.narrowings import narrowings
from tracekit.advice.fix.edits.repairs import repairs
from tracekit.advice.fix.edits.tester import CheckTester
from tracekit.advice.fix.evidence import STRONGEST_FIRST, Basis, CheckOnRun, CheckRecord, Evidence, outweigh
from tracekit.advice.fix.grader_file import GraderFile
from tracekit.advice.fix.patches import Patch
from tracekit.advice.fix.proof import Prover, Refuted
from tracekit.advice.fix.proposals import Proposal
from tracekit.checks.slips.corrections import with_value
from tracekit.checks.values import canonical
from tracekit.core.grouping import grouped, interleaved
from tracekit.core.run import Run
from tracekit.core.text import some_of
from tracekit.core.transcript import Transcript
from tracekit.core.verdicts import Verdict
from tracekit.grading.agreement import caution_about
from tracekit.grading.slips import Slip

# Edits are made from a few runs, and tried on more. Only the best are proved, on all.
_RUNS_EDITED_FROM = 12
_RUNS_TRIED = 60
_EDITS_PER_RUN = 24
_MAX_PROOFS = 5
_MAX_ANSWERS_JOINED = 4
# A run that needs a bound this many times the usual one has not failed in the same way as the others.
_OUTLIER_RATIO = 2


class _Scored(NamedTuple):
    """A candidate, with how it does on the sample."""

    candidate: Candidate
    support: list[Run]  # the runs that it would set right
    losses: int  # the runs that would no longer pass the check, of which nothing is known


class Inquiry:
    """Looks for an edit to one check. If it finds none, `obstacle` says why."""

    def __init__(self, record: CheckRecord, slips: list[Slip], file: GraderFile, evidence: Evidence) -> None:
        self.record = record
        self.misjudged = [tried for tried in record.tried if evidence.is_misjudged(tried)]
        self.failing = evidence.failing_witnesses(record.tried)
        self.passing = evidence.passing_witnesses(record.tried)
        self.obstacle = ""  # the best edit that was turned down, and why
        self.shared_changes: Counter[tuple[str, str]] = Counter()  # how many runs need each, by scenario and change
        self._slips = slips
        self._file = file
        self._evidence = evidence
        self._tester = CheckTester(file.context, record.grader.reply_from)

    @property
    def place(self) -> str:
        grader, check, _ = self.record
        return f"{grader.path}:{check.line or grader.line}"

    @property
    def has_slips(self) -> bool:
        return bool(self._slips)

    @property
    def needs_search(self) -> bool:
        return bool(self.misjudged or self._slips or self._may_have_consensus)

    @cached_property
    def _may_have_consensus(self) -> bool:
        return outweigh([tried.run for tried in self.failing], self.passing)

    @cached_property
    def sample(self) -> list[CheckOnRun]:
        """The results that candidates are tried on: some of each sort, beginning with those that a person named."""
        statements = self._evidence.statements
        known = [tried for tried in self.record.tried if tried.run.id in statements]
        passing = [tried for tried in self.record.tried if tried.check.verdict == "pass"]
        groups = [self._strongest_first(self.misjudged), self._strongest_first(known), self.failing, passing]
        return list({tried.run.id: tried for group in groups for tried in _varied_sample(group, _RUNS_TRIED)}.values())

    def _strongest_first(self, results: list[CheckOnRun]) -> list[CheckOnRun]:
        return sorted(results, key=lambda tried: STRONGEST_FIRST.index(self._evidence.statements[tried.run.id].basis))

    def propose(self, prover: Prover) -> Proposal | None:
        """Return the best proposal. What is known of runs outweighs their agreement, and that a slip alone."""
        proposal = self._from_statements(prover) if self.misjudged else None
        if proposal is None and self._may_have_consensus and self._witnesses_that_acted:
            proposal = self._from_consensus(prover)
        if proposal is None and self._without_slips.changes and not self._evidence.named:
            proposal = self._from_slips(prover)
        return proposal

    @cached_property
    def _without_slips(self) -> Candidate:
        """The check with its likely slips corrected. All other edits begin from that."""
        source = self.record.check.source
        changes = []
        for slip in self._slips:
            # Slips that were found on different runs may be corrections of the same place.
            with suppress(LookupError, TypeError):
                source = with_value(source, slip.keys, slip.value)
                changes.append(f"write `{slip.correction}`, since {slip.problem}")
        return Candidate(unmarked(source), tuple(changes))

    def _read(self, run: Run) -> Transcript:
        return self._tester.as_read(self._evidence.transcript(run))

    def _repairs(self, run: Run) -> list[Candidate]:
        return list(islice(repairs(self._without_slips, self._read(run), self._tester), _EDITS_PER_RUN))

    def _verdicts(self, candidate: Candidate) -> Iterator[tuple[CheckOnRun, Verdict]]:
        transcripts = [self._evidence.transcript(tried.run) for tried in self.sample]
        return zip(self.sample, self._tester.verdicts(candidate.value, transcripts), strict=True)

    # Named runs, pins and the truth

    def _from_statements(self, prover: Prover) -> Proposal | None:
        scored = [self._score_by_statements(candidate) for candidate in _distinct(self._stated_candidates())]
        useful = [one for one in scored if one.support]
        useful.sort(
            key=lambda one: (self._weight(one.support), one.losses, one.candidate.is_guess, one.candidate.style)
        )
        sound = [one for one in useful if not self._goes_against_a_statement(one.candidate)]
        # If none is sound, the proof of the best says why.
        for one in sound[:_MAX_PROOFS] or useful[:1]:
            proposal = self._prove(one.candidate, prover, self.misjudged, basis=None)
            if proposal and proposal.support:
                return proposal
        return None

    def _stated_candidates(self) -> Iterator[Candidate]:
        evidence = self._evidence
        if self._without_slips.changes:
            yield self._without_slips
        misjudged = _varied_sample(self._strongest_first(self.misjudged), _RUNS_EDITED_FROM)
        ought_to_pass = [tried.run for tried in misjudged if evidence.expected_verdict(tried.run) == "pass"]
        for run in ought_to_pass:
            yield from self._repairs(run)
        if len(ought_to_pass) > 1:
            for first in self._repairs(ought_to_pass[0])[:_MAX_ANSWERS_JOINED]:
                yield self._accepting_all(first, ought_to_pass[1:])

        good = [
            tried.run
            for tried in self.sample
            if tried.check.verdict == "pass" and evidence.expected_verdict(tried.run) != "fail"
        ]
        good.sort(key=lambda run: evidence.expected_verdict(run) != "pass")
        for run in (tried.run for tried in misjudged if evidence.expected_verdict(tried.run) == "fail"):
            right = next((self._read(other) for other in good if other.scenario == run.scenario), None)
            edits = narrowings(self._without_slips.value, self._read(run), right, self._tester)
            yield from map(self._without_slips.then, islice(edits, _EDITS_PER_RUN))

    def _accepting_all(self, candidate: Candidate, runs: list[Run]) -> Candidate:
        """Widen an edit, which lets one run pass, for a few others that are right in other ways."""
        still_failing = (run for run in map(self._read, runs) if not self._tester.passes(candidate.value, run))
        for run in islice(still_failing, _MAX_ANSWERS_JOINED):
            for edit in repairs(Candidate(candidate.value, ()), run, self._tester):
                # A correction would undo the edits before it.
                if edit.style is not Style.CORRECT or edit.bound is not None:
                    candidate = candidate.then(edit)
                    break
        return candidate

    def _score_by_statements(self, candidate: Candidate) -> _Scored:
        support = []
        losses = 0
        for tried, verdict in self._verdicts(candidate):
            expected = self._evidence.expected_verdict(tried.run)
            if verdict == expected and self._evidence.is_misjudged(tried):
                support.append(tried.run)
            elif expected is None and tried.check.verdict == "pass" and verdict != "pass":
                losses += 1
        return _Scored(candidate, support, losses)

    def _goes_against_a_statement(self, candidate: Candidate) -> bool:
        for tried, verdict in self._verdicts(candidate):
            expected = self._evidence.expected_verdict(tried.run)
            if expected == "pass" and tried.check.verdict == "pass" and verdict != "pass":
                return True
            is_only_failure = tried.check.verdict == "fail" and len(tried.result.failed_checks) == 1
            if expected == "fail" and is_only_failure and verdict != "fail":
                return True
        return False

    def _weight(self, runs: list[Run]) -> list[int]:
        """Make a sort key by which one named run outweighs any number of pins, and so on."""
        counts = Counter(self._evidence.statements[run.id].basis for run in runs)
        return [-counts[basis] for basis in STRONGEST_FIRST]

    # Consensus

    @cached_property
    def _witnesses_that_acted(self) -> list[CheckOnRun]:
        """The failing runs of the sample, but for any that said and did nothing."""
        failing = {tried.run.id for tried in self.failing}
        sampled = [tried for tried in self.sample if tried.run.id in failing]
        return [tried for tried in sampled if tried.run.tool_calls or self._evidence.transcript(tried.run).reply]

    def _from_consensus(self, prover: Prover) -> Proposal | None:
        candidates: list[Candidate] = []
        for tried in _varied_sample(self._witnesses_that_acted, _RUNS_EDITED_FROM):
            edits = self._repairs(tried.run)
            candidates += edits
            if edits:
                self.shared_changes.update((tried.run.scenario, change) for change in edits[0].changes)
        witnesses = {tried.run.id for tried in self._witnesses_that_acted}
        scored = []
        for candidate in _distinct(_without_outliers(candidates)):
            passed = [tried.run for tried, verdict in self._verdicts(candidate) if verdict == "pass"]
            scored.append(_Scored(candidate, [run for run in passed if run.id in witnesses], losses=0))
        # A looser edit always lets more runs through, so it comes after any closer one that they agree on.
        scored.sort(
            key=lambda one: (bool(one.candidate.caution), one.candidate.style is Style.LOOSEN, -len(one.support))
        )

        share_sampled = len(witnesses) / len(self.failing)
        passing = self.passing[: int(len(self.passing) * share_sampled)]
        agreed = [one for one in scored if outweigh(one.support, passing)]
        for candidate, _, _ in agreed[:_MAX_PROOFS]:
            if candidate.caution:
                if candidate.style is not Style.LOOSEN or caution_about(self.record.check):
                    self._reject(candidate, candidate.caution)
                continue
            proposal = self._prove(candidate, prover, self.failing, "consensus")
            # A looser edit is tried only if the proof refuted this one, as it does for the sake of a pin.
            if proposal:
                return proposal if self._is_agreed_everywhere(proposal, candidate) else None
        return None

    def _is_agreed_everywhere(self, proposal: Proposal, candidate: Candidate) -> bool:
        """Say whether the support outweighs the passes: in all, and in each scenario where the edit costs a pass."""
        if not self._stays_in_its_check(proposal, candidate):
            return False
        support = grouped(proposal.support, lambda run: run.scenario)
        passing = grouped(self.passing, lambda run: run.scenario)
        for scenario in dict.fromkeys(run.scenario for run in proposal.losses if run.scenario in passing):
            if len(support.get(scenario, [])) <= len(passing[scenario]):
                self._reject(candidate, f"{scenario} shares the check, and its runs would stop passing")
                return False
        return outweigh(proposal.support, self.passing)

    def _stays_in_its_check(self, proposal: Proposal, candidate: Candidate) -> bool:
        others = proposal.proved.also_changed
        if others:
            self._reject(candidate, f"a YAML anchor would pass it on to {some_of(others)}")
        return not others

    # Slips

    def _from_slips(self, prover: Prover) -> Proposal | None:
        doubted = [tried for tried in self.record.tried if tried.check.verdict == "unknown"]
        proposal = self._prove(self._without_slips, prover, doubted, "consensus")
        cautions = [caution_about(check) for check in [self.record.check, *self.record.check.leaves()]]
        if proposal is None or not self._stays_in_its_check(proposal, self._without_slips):
            return None
        proposal = replace(proposal, corrects_slip=True)
        if not any(cautions):
            return proposal
        transcripts = [self._evidence.transcript(run) for run in proposal.support]
        as_written = self._tester.verdicts(self.record.check.source, transcripts)
        for run, verdict in zip(proposal.support, as_written, strict=True):
            if verdict == "fail" and proposal.proved.check_verdicts[run.id] == "pass":
                self._reject(self._without_slips, max(cautions))
                return None
        return proposal

    # The proof

    def _prove(
        self, candidate: Candidate, prover: Prover, sought: list[CheckOnRun], basis: Basis | None
    ) -> Proposal | None:
        """Prove an edit for the `sought` results. With no `basis`, it has that of the runs which it sets right."""
        patch = self._patch_for(candidate)
        if not patch.splices:
            return None
        try:
            proved = prover.prove([patch])
        except Refuted as refuted:
            self._reject(candidate, str(refuted))
            return None
        support = [tried.run for tried in sought if self._is_set_right(tried, proved.check_verdicts.get(tried.run.id))]
        if basis is None:
            bases = {self._evidence.statements[run.id].basis for run in support}
            basis = min(bases, key=STRONGEST_FIRST.index, default="consensus")
        return Proposal(
            patches=[patch],
            check=self.record.name,
            place=self.place,
            basis=basis,
            changes=candidate.changes,
            support=support,
            proved=proved,
            doubt=candidate.caution if candidate.is_guess else "",
            moves_bound=candidate.bound is not None,
        )

    def _patch_for(self, candidate: Candidate) -> Patch:
        return self._file.replacing(self.record.grader, self.record.check, candidate.value)

    def _is_set_right(self, tried: CheckOnRun, verdict: Verdict | None) -> bool:
        expected = self._evidence.expected_verdict(tried.run)
        if expected is None and tried.check.verdict == "unknown":
            return verdict in ("pass", "fail")
        return verdict == (expected or "pass")

    def _reject(self, candidate: Candidate, why: str) -> None:
        self.obstacle = self.obstacle or f"The nearest edit is this: {'; '.join(candidate.changes)}. But {why}."


def _varied_sample(results: list[CheckOnRun], count: int) -> list[CheckOnRun]:
    """Take the first few results of each scenario and model in turn, so that a sample has some of each."""
    groups = grouped(results, lambda tried: (tried.run.scenario, tried.run.model))
    return list(islice(interleaved(groups.values()), count))


def _distinct(candidates: Iterable[Candidate]) -> list[Candidate]:
    by_value: dict[str, Candidate] = {}
    for candidate in candidates:
        by_value.setdefault(canonical(candidate.value), candidate)
    return list(by_value.values())


def _without_outliers(candidates: list[Candidate]) -> list[Candidate]:
    bounds = [candidate.bound for candidate in candidates if candidate.bound is not None]
    if not bounds:
        return candidates
    usual = statistics.median_low(bounds)
    return [
        candidate
        for candidate in candidates
        if candidate.bound is None or usual / _OUTLIER_RATIO <= candidate.bound <= usual * _OUTLIER_RATIO
    ]
