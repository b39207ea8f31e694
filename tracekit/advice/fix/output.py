"""Printing proposals and suspects."""

import textwrap
from itertools import pairwise

from tracekit.advice.fix.evidence import Evidence
from tracekit.advice.fix.proof import Flip
from tracekit.advice.fix.proposals import Findings, Proposal, Suspect
from tracekit.advice.fix.suspects import runs_of_models
from tracekit.core.grouping import grouped
from tracekit.core.terminal import Screen, Span, verdict_span
from tracekit.core.text import clip, plural, shared_length, some_of

_MAX_PROPOSALS = 30
_MAX_SUSPECTS = 15
_MAX_FLIPS = 12
_MAX_CHANGES = 8
_MIN_WIDTH = 30
_DIFF_INDENT = 4
_DIFF_STYLES = {"+": "pass", "-": "fail", "@": "note"}
_SUPPORT = {
    "named": "You named {runs}",
    "pins": "Supported by your pins: {runs}",
    "truth": "Supported by --truth: {runs}",
    "consensus": "Consensus: {runs}",
}


def print_findings(screen: Screen, findings: Findings, evidence: Evidence) -> None:
    proposals, suspects = findings
    for proposal in proposals[:_MAX_PROPOSALS]:
        print_proposal(screen, proposal, evidence)
    screen.rest(len(proposals) - _MAX_PROPOSALS)
    _print_suspects(screen, suspects)

    fixes = f"{len(proposals):,} {'fix' if len(proposals) == 1 else 'fixes'}" if proposals else "No fix"
    screen.section((f"{fixes} proposed, {plural(len(suspects), 'suspect')}.", "bold"), " Nothing was changed.")
    if proposals:
        one_by_one = "--apply alone offers them one by one"
        screen.line(f"`tracekit fix --apply {proposals[0].id}` writes that fix; {one_by_one}.")
    elif not evidence.named:
        screen.line(
            "If a run ought to pass, name it: `tracekit fix RUN`. If it ought to fail: `tracekit pin RUN fail`."
        )


def print_proposal(screen: Screen, proposal: Proposal, evidence: Evidence) -> None:
    title = f"{some_of(proposal.scenarios)}  {proposal.check}"
    screen.section((proposal.id, "note"), "  ", (title, "bold"), "  ", (proposal.place, "dim"))
    for change in proposal.changes[:_MAX_CHANGES]:
        _paragraph(screen, change)
    screen.rest(len(proposal.changes) - _MAX_CHANGES)
    _paragraph(screen, describe_support(proposal), "dim")
    for warning in proposal.warnings:
        _paragraph(screen, warning, "unknown")
    screen.line()
    _print_diff(screen, proposal.diff)
    screen.line()
    print_flips(screen, proposal.flips)
    _print_still_failing(screen, proposal, evidence)
    if proposal.basis == "consensus" and proposal.losses:
        _paragraph(screen, "If the runs that stop passing are right too, pin one as a pass to accept both.", "dim")


def describe_support(proposal: Proposal) -> str:
    if not proposal.support:
        return "It is a likely slip."
    if proposal.corrects_slip:
        return f"It is a likely slip, which leaves this check unknown on {runs_of_models(proposal.support)}."
    return _SUPPORT[proposal.basis].format(runs=runs_of_models(proposal.support)) + "."


def _print_diff(screen: Screen, diff: str) -> None:
    lines = diff.replace("\r\n", "\n").removesuffix("\n").split("\n")
    lines = [line for line in lines if not line.startswith(("--- a/", "+++ b/"))]
    if screen.width:
        lines = _fitted(lines, max(screen.width - _DIFF_INDENT, _MIN_WIDTH))
    for line in lines:
        screen.line((line, _DIFF_STYLES.get(line[:1], "dim")), indent=_DIFF_INDENT)


def _fitted(lines: list[str], width: int) -> list[str]:
    """Cut a diff's long lines of context, and the start that a changed line shares with its new form."""
    fitted = [clip(line, width - 1) if line.startswith(" ") else line for line in lines]
    for position, (old, new) in enumerate(pairwise(lines)):
        if old.startswith("-") and new.startswith("+") and len(new) > width:
            shared = shared_length(old[1:], new[1:])
            if shared > width // 2:
                start = shared - width // 3
                fitted[position : position + 2] = [f"- …{old[start:]}", f"+ …{new[start:]}"]
    return fitted


def describe_flips(flips: list[Flip]) -> str:
    losses = sum(flip.is_loss for flip in flips)
    count = plural(len(flips), "flip") if flips else "No flips"
    return f"{count}, {losses:,} of them from a pass" if losses else count


def print_flips(screen: Screen, flips: list[Flip]) -> None:
    screen.line(describe_flips(flips), indent=2)
    losses = [flip for flip in flips if flip.is_loss]
    ordered = [*losses, *(flip for flip in flips if not flip.is_loss)]
    rows: list[list[Span]] = [
        [verdict_span(before), "→", verdict_span(after), run.title, (run.short_id, "dim"), run.model or run.recording]
        for run, before, after in ordered[:_MAX_FLIPS]
    ]
    screen.table([], rows, indent=4)
    screen.rest(len(flips) - _MAX_FLIPS)


def _print_still_failing(screen: Screen, proposal: Proposal, evidence: Evidence) -> None:
    flipped = {flip.run.id for flip in proposal.flips}
    unmoved = [run for run in proposal.support if run.id not in flipped and evidence.results[run.id].verdict != "pass"]
    checks = [check for run in unmoved for check in evidence.results[run.id].checks if check.verdict != "pass"]
    names = list(dict.fromkeys(check.name for check in checks if check.name != proposal.check))
    if names:
        ids = some_of([run.short_id for run in unmoved])
        _paragraph(screen, f"{ids} would still not pass {some_of(names)}.", "dim")


def _print_suspects(screen: Screen, suspects: list[Suspect]) -> None:
    if not suspects:
        return
    screen.section(("Suspects", "bold"), ("  checks that may be wrong, but have no fix", "dim"))
    by_check = list(grouped(suspects, lambda suspect: (suspect.place, suspect.check)).values())
    for first, *others in by_check[:_MAX_SUSPECTS]:
        screen.line((f"{first.scenario}  {first.check}", "bold"), "  ", (first.place, "dim"), indent=2)
        _paragraph(screen, first.detail, indent=4)
        if others:
            _paragraph(screen, f"Also in {some_of([other.scenario for other in others])}.", "dim", indent=4)
    screen.rest(len(by_check) - _MAX_SUSPECTS)


def _paragraph(screen: Screen, text: str, style: str = "", indent: int = 2) -> None:
    width = screen.width
    for line in textwrap.wrap(text, max(width - indent, _MIN_WIDTH)) if width else [text]:
        screen.line((line, style), indent=indent)
