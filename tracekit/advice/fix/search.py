"""The whole search: an `Inquiry` into each check that looks wrong, and new checks for runs that wrongly pass."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from tracekit.advice.fix.cell_inquiry import CellInquiry, cell_inquiries
from tracekit.advice.fix.edits.bounds import BOUNDS
from tracekit.advice.fix.edits.candidate import shown
from tracekit.advice.fix.edits.values import literal
from tracekit.advice.fix.evidence import STRONGEST_FIRST, CheckRecord, Evidence
from tracekit.advice.fix.grader_file import grader_files
from tracekit.advice.fix.inquiry import Inquiry
from tracekit.advice.fix.proof import Prover, Refuted
from tracekit.advice.fix.proposals import Findings, Proposal, Suspect
from tracekit.advice.fix.suspects import suspects_of
from tracekit.advice.fix.table_file import table_files
from tracekit.advice.learning.separating import separating_checks
from tracekit.checks.compiler import Check
from tracekit.core.grouping import grouped
from tracekit.core.progress import counted
from tracekit.core.run import Run
from tracekit.core.text import some_of
from tracekit.grading.slips import find_slips

_RUNS_LEARNT_FROM = 30
_MAX_NEW_CHECKS_PROVED = 5


class Search:
    """One search for fixes."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self.prover = Prover(evidence)
        self.files = grader_files(evidence.grading.graders, evidence.root)
        contexts = {path: file.context for path, file in self.files.items()}
        self.tables = table_files(evidence.grading.graders, contexts, evidence.root)

    def findings(self) -> Findings:
        evidence = self.evidence
        inquiries = list(self._inquiries())
        open_inquiries = [inquiry for inquiry in inquiries if inquiry.needs_search]
        evidence.keep_open(tried.run for inquiry in open_inquiries for tried in inquiry.sample)

        proposals: dict[Inquiry, Proposal] = {}
        for inquiry in counted(open_inquiries, "Trying edits", evidence.grading.catalog.progress):
            proposal = inquiry.propose(self.prover)
            if proposal:
                proposals[inquiry] = proposal

        suspects = list(self._suspects(inquiries, proposals))
        proposals = _preferring_cells(proposals)
        stricter = [proposal for proposal in proposals.values() if self._only_tightens(proposal)]
        fixes = self._joined([proposal for proposal in proposals.values() if not self._only_tightens(proposal)])
        caught = {run.id for proposal in fixes for run in proposal.support}
        fixes += self._least_tightening(stricter, caught)
        for scenario, runs in self._wrong_passes(caught).items():
            suspects.append(self._about_wrong_passes(scenario, runs))
        return Findings(sorted(fixes, key=lambda proposal: proposal.rank), suspects)

    def _suspects(self, inquiries: list[Inquiry], proposals: dict[Inquiry, Proposal]) -> Iterator[Suspect]:
        """Find the suspects. Those of a check that reads cells are its rows."""
        settled: dict[Check, set[str]] = defaultdict(set)
        for inquiry, proposal in proposals.items():
            settled[inquiry.record.check].update(run.id for run in proposal.support)
        with_cells = {inquiry.record.check for inquiry in inquiries if isinstance(inquiry, CellInquiry)}
        for inquiry in inquiries:
            if isinstance(inquiry, CellInquiry) or inquiry.record.check not in with_cells:
                yield from suspects_of(inquiry, settled[inquiry.record.check], self.evidence)

    def _inquiries(self) -> Iterator[Inquiry]:
        evidence = self.evidence
        selected = evidence.grading.restricted_to(evidence.selected)
        scenarios = {result.run.scenario for result in selected.selected}
        graders = {grader for scenario in scenarios for grader in selected.graders.matching(scenario)}
        slips = grouped(find_slips(selected), lambda slip: id(slip.check.source))
        records = evidence.check_records()
        # A condition has no results of its own, but it may have a slip.
        conditions = {
            id(check.source): CheckRecord(grader, check, [])
            for grader in selected.graders.all
            for check in grader.conditions
        }
        for record in [*records, *conditions.values()]:
            is_selected = record.grader in graders or any(tried.run.id in evidence.selected for tried in record.tried)
            if is_selected:
                own_slips = slips.pop(id(record.check.source), [])
                file = self.files[record.grader.path]
                yield Inquiry(record, own_slips, file, evidence.about(record))
                yield from cell_inquiries(record, file, self.tables, evidence)

    def _joined(self, proposals: list[Proposal]) -> list[Proposal]:
        """Make one proposal of those that flip a run only together, because it fails several checks."""
        whole = [proposal for proposal in proposals if not _is_partial(proposal)]
        partial = [proposal for proposal in proposals if _is_partial(proposal)]
        for group in grouped(partial, lambda proposal: proposal.support[0].id).values():
            whole += self._as_one(group) if len(group) > 1 else group
        return whole

    def _as_one(self, group: list[Proposal]) -> list[Proposal]:
        patches = [patch for proposal in group for patch in proposal.patches]
        try:
            proved = self.prover.prove(patches)
        except Refuted:
            return group
        # It takes its check, place and basis from the first of the group.
        joined = replace(
            group[0],
            patches=patches,
            changes=tuple(f"{proposal.check}: {change}" for proposal in group for change in proposal.changes),
            support=list({run.id: run for proposal in group for run in proposal.support}.values()),
            proved=proved,
            doubt=max(proposal.doubt for proposal in group),  # any one that isn't empty
            moves_bound=False,
        )
        return [joined]

    # Runs that pass, and ought to fail

    def _only_tightens(self, proposal: Proposal) -> bool:
        is_stated = proposal.basis != "consensus"
        return is_stated and all(self.evidence.expected_verdict(run) == "fail" for run in proposal.support)

    def _least_tightening(self, edits: list[Proposal], caught: set[str]) -> list[Proposal]:
        """Choose among these edits and new checks, since one that fails a bad run is enough. It adds to `caught`."""
        wrong_passes = self._wrong_passes(caught)
        self.evidence.keep_open(run for scenario in wrong_passes for run in self.evidence.runs_by_scenario[scenario])
        new_checks = [self._with_new_check(scenario, runs) for scenario, runs in wrong_passes.items()]
        options = [option for option in [*edits, *new_checks] if option and self._leaves_a_pass(option)]
        # Any two runs differ in length or in time, so one run that is past a bound may be so by chance.
        options.sort(key=lambda one: (one.moves_bound and len(one.support) == 1, len(one.losses), -len(one.support)))
        chosen = []
        for option in options:
            if any(run.id not in caught for run in option.support):
                chosen.append(option)
                caught.update(run.id for run in option.support)
        return chosen

    def _leaves_a_pass(self, proposal: Proposal) -> bool:
        """Say whether an edit tells bad runs from others. A bound, or one that costs passes, must leave a pass."""
        if not proposal.moves_bound and not proposal.losses:
            return True
        flipped = {flip.run.id for flip in proposal.flips}
        runs = self.evidence.runs_by_scenario[proposal.support[0].scenario]
        return any(self.evidence.results[run.id].verdict == "pass" and run.id not in flipped for run in runs)

    def _wrong_passes(self, caught: set[str]) -> dict[str, list[Run]]:
        """Return, by scenario, the selected runs that ought to fail and still pass."""
        evidence = self.evidence
        results = [evidence.results[run_id] for run_id in evidence.statements if run_id in evidence.selected]
        runs = [
            result.run
            for result in results
            if result.verdict == "pass" and evidence.expected_verdict(result.run) == "fail"
        ]
        return grouped((run for run in runs if run.id not in caught), lambda run: run.scenario)

    def _good_runs(self, scenario: str) -> list[Run]:
        """Return the runs that ought to pass, or failing any, those that do and of which nothing is known."""
        evidence = self.evidence
        runs = evidence.runs_by_scenario[scenario]
        stated = [run for run in runs if evidence.expected_verdict(run) == "pass"]
        return stated or [
            run for run in runs if evidence.results[run.id].verdict == "pass" and not evidence.expected_verdict(run)
        ]

    def _with_new_check(self, scenario: str, wrong: list[Run]) -> Proposal | None:
        """Propose a check that the wrongly passing runs of a scenario fail, and its good runs pass."""
        evidence = self.evidence
        graders = [grader for grader in evidence.grading.graders.matching(scenario) if grader.checks]
        grader = min(graders, key=lambda grader: grader.scenario != [scenario])
        passing = [evidence.transcript(run) for run in self._good_runs(scenario)[:_RUNS_LEARNT_FROM]]
        failing = [evidence.transcript(run) for run in wrong[:_RUNS_LEARNT_FROM]]
        for source in map(literal, separating_checks(passing, failing)[:_MAX_NEW_CHECKS_PROVED]):
            patch = self.files[grader.path].adding(grader, scenario, source)
            try:
                proved = self.prover.prove([patch])
            except Refuted:
                continue
            support = [run for run in wrong if proved.check_verdicts.get(run.id) == "fail"]
            if support:
                kind = next(iter(source))
                return Proposal(
                    patches=[patch],
                    check=kind,
                    place=grader.place,
                    basis=min((evidence.statements[run.id].basis for run in support), key=STRONGEST_FIRST.index),
                    changes=(f"add the check {shown(source)}",),
                    support=support,
                    proved=proved,
                    moves_bound=kind in BOUNDS,
                )
        return None

    def _about_wrong_passes(self, scenario: str, wrong: list[Run]) -> Suspect:
        why = "There is no good run to compare with."
        if self._good_runs(scenario):
            why = "No simple check tells that from the good runs."
        detail = f"{some_of([run.short_id for run in wrong])} ought to fail, but every check passes. {why}"
        first_check = self.evidence.results[wrong[0].id].checks[0]
        return Suspect(scenario, first_check.name, first_check.place, detail)


def _preferring_cells(proposals: dict[Inquiry, Proposal]) -> dict[Inquiry, Proposal]:
    """Keep one proposal for each cell, and none that edits a check for all its cases where their cells will do."""
    of_cells = {inquiry: proposal for inquiry, proposal in proposals.items() if isinstance(inquiry, CellInquiry)}
    corrected = {(inquiry.record.check, run.id) for inquiry, proposal in of_cells.items() for run in proposal.support}
    kept: dict[Inquiry, Proposal] = {}
    cells = set()
    for inquiry, proposal in proposals.items():
        if isinstance(inquiry, CellInquiry):
            [patch] = proposal.patches
            cell = (patch.file, patch.splices[0].start)
            if cell not in cells:
                kept[inquiry] = proposal
            cells.add(cell)
        elif not proposal.support or any((inquiry.record.check, run.id) not in corrected for run in proposal.support):
            kept[inquiry] = proposal
    return kept


def _is_partial(proposal: Proposal) -> bool:
    flipped = {flip.run.id for flip in proposal.flips}
    return proposal.basis != "consensus" and not any(run.id in flipped for run in proposal.support)
