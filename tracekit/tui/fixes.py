"""Finding the fixes that the browser offers, and applying one. Both are slow, so they run on background threads."""

from typing import NamedTuple

from tracekit.advice.fix.evidence import Evidence
from tracekit.advice.fix.proposals import Proposal, Suspect
from tracekit.advice.fix.search import Search
from tracekit.advice.fix.writing import FileEdit, edits_by_file, write_edits
from tracekit.core.errors import TracekitError
from tracekit.core.run import Run
from tracekit.grading.pins import Pin, read_pins
from tracekit.grading.sources import Sources, read_sources
from tracekit.project.project import Project
from tracekit.project.selection import Selection


class Offers(NamedTuple):
    """What `fix` proposes, grouped by how it relates to the run that the user was looking at."""

    for_run: list[Proposal]  # the other runs support these, and they change this run's failed checks
    if_run_is_right: list[Proposal]  # only `fix RUN` proposes these, on the user's word
    others: list[Proposal]
    suspects: list[Suspect]
    notes: list[str]  # why nothing can be proposed for the run
    # What the proposals were proved under.
    sources: Sources
    pins: dict[str, Pin]


def find_offers(project: Project, selection: Selection, run: Run | None, check_name: str | None) -> Offers:
    """Search as `fix` does, and then as `fix RUN` does. A fix of the named check comes before those of others."""
    evidence = Evidence(project, selection, named=(), truth=None)
    proposals, suspects = Search(evidence).findings()
    for_run: list[Proposal] = []
    if_run_is_right: list[Proposal] = []
    notes: list[str] = []
    if run:
        for_run = [proposal for proposal in proposals if _concerns(proposal, run)]
        named_evidence = Evidence(project, selection, named=[run.id], truth=None)
        notes = list(named_evidence.notes())
        known_ids = {proposal.id for proposal in for_run}
        if_run_is_right = [one for one in Search(named_evidence).findings().proposals if one.id not in known_ids]
    return Offers(
        for_run=sorted(for_run, key=lambda proposal: proposal.check != check_name),
        if_run_is_right=sorted(if_run_is_right, key=lambda proposal: proposal.check != check_name),
        others=[proposal for proposal in proposals if proposal not in for_run],
        suspects=suspects,
        notes=notes,
        sources=evidence.grading.graders.sources,
        pins=dict(evidence.grading.pins),
    )


def _concerns(proposal: Proposal, run: Run) -> bool:
    runs = [*proposal.support, *(flip.run for flip in proposal.flips)]
    return any(other.id == run.id for other in runs)


def apply_offer(project: Project, offers: Offers, proposal: Proposal) -> list[FileEdit]:
    """Write a fix. Its proof holds only for the graders and pins that it was made under, so others are refused."""
    sources = read_sources(project.graders_path, project.root)
    if sources.digest != offers.sources.digest or read_pins(project.graders_path) != offers.pins:
        raise TracekitError("The graders or pins have changed, so nothing was written. Press x to search again.")
    assert sources.root is not None
    edits = list(edits_by_file(proposal.patches, sources.root).values())
    write_edits(edits)
    return edits
