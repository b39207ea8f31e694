"""The page of proposed fixes: each with its support, its diff and its flips."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import groupby

from rich.text import Text

from tracekit.advice.fix.output import describe_flips, describe_support
from tracekit.advice.fix.proof import Flip
from tracekit.advice.fix.proposals import Proposal, Suspect
from tracekit.core.run import Run
from tracekit.core.text import some_of
from tracekit.tui.blocks import Block, fold_arrow, headed, note
from tracekit.tui.fixes import Offers
from tracekit.tui.text import indented, line, plain, spread, verdict_text, wrap

_INDENT = 2
_SIGN_WIDTH = 2
_MAX_FLIPS = 12
_MAX_WORDS_COMPARED = 2000  # the comparison is quadratic
_WORD = re.compile(r"\w+|\W")


def offer_blocks(offers: Offers, run: Run | None) -> Iterator[Block]:
    if run:
        yield from headed("For this run", _blocks_for_run(offers))
        blocks = (_proposal_block(one, starts_open=not offers.for_run) for one in offers.if_run_is_right)
        yield from headed("Only if you know that this run is right", blocks)
    blocks = (_proposal_block(one, starts_open=run is None) for one in offers.others)
    yield from headed("For other runs" if run else "Fixes", blocks)
    if not run and not offers.others:
        yield note("none", plain("No fix is proposed. If a failed run ought to pass, choose it and press x."))
    yield from headed("Suspects: checks that may be wrong, but have no fix", map(_suspect_block, offers.suspects))


def _blocks_for_run(offers: Offers) -> Iterator[Block]:
    for proposal in offers.for_run:
        yield _proposal_block(proposal, starts_open=True)
    if not offers.for_run:
        reasons = ["The other runs support no fix, so the check may well be right.", *offers.notes]
        yield note("none", plain("\n".join(reasons)))


def _proposal_block(proposal: Proposal, *, starts_open: bool) -> Block:
    title = line((f"{some_of(proposal.scenarios)}  {proposal.check}", "bold"))
    flip_count = line((describe_flips(proposal.flips), "yellow" if proposal.losses else "cyan"))
    summary = [plain(change) for change in proposal.changes]
    if proposal.basis != "named":
        summary.append(plain(describe_support(proposal), "dim"))
    summary += [plain(warning, "yellow") for warning in proposal.warnings]

    def draw(width: int, is_open: bool) -> list[Text]:
        heading = spread(line(fold_arrow(is_open), title, "  ", flip_count), line((proposal.place, "dim")), width)
        rows = [row for text in summary for row in wrap(text, width - _INDENT)]
        if is_open:
            rows.append(Text())
            for changed in _changed_lines(proposal.diff):
                first, *rest = wrap(changed[_SIGN_WIDTH:], width - _INDENT - _SIGN_WIDTH)
                rows += [changed[:_SIGN_WIDTH] + first, *indented(rest, _SIGN_WIDTH)]
        if is_open and proposal.flips:
            rows += [Text(), *_flip_lines(proposal.flips)]
        return [heading, *indented(rows, _INDENT)]

    key = (proposal.id, proposal.basis)
    # It has no other blocks to show, but only a block with `children` folds.
    return Block(key, draw, children=tuple, starts_open=starts_open, gap=True, subject=proposal)


def _changed_lines(diff: str) -> Iterator[Text]:
    """Draw the lines that a diff removes and adds. A grader's lines are long, so the context is left out."""
    lines = [text.removesuffix("\r") for text in diff.split("\n") if not text.startswith(("--- a/", "+++ b/"))]
    for is_change, group in groupby(lines, lambda text: text.startswith(("-", "+"))):
        if not is_change:
            continue
        changed = list(group)
        removed = [plain(f"− {text[1:].strip()}", "red") for text in changed if text.startswith("-")]
        added = [plain(f"+ {text[1:].strip()}", "green") for text in changed if text.startswith("+")]
        if len(removed) == len(added):
            for old, new in zip(removed, added, strict=True):
                _mark_differences(old, new)
        yield from removed + added


def _mark_differences(old: Text, new: Text) -> None:
    """Highlight the words in which a line and its new form differ, apart from their signs."""
    old_words = list(_WORD.finditer(old.plain, _SIGN_WIDTH))
    new_words = list(_WORD.finditer(new.plain, _SIGN_WIDTH))
    if len(old_words) + len(new_words) > _MAX_WORDS_COMPARED:
        return
    matcher = SequenceMatcher(None, [word[0] for word in old_words], [word[0] for word in new_words], autojunk=False)
    for operation, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if operation != "equal":
            for word in old_words[old_start:old_end]:
                old.stylize("reverse", *word.span())
            for word in new_words[new_start:new_end]:
                new.stylize("reverse", *word.span())


def _flip_lines(flips: list[Flip]) -> Iterator[Text]:
    losses_first = sorted(flips, key=lambda flip: not flip.is_loss)
    for run, before, after in losses_first[:_MAX_FLIPS]:
        origin = f"  {run.short_id}  {run.model or run.recording}"
        yield line(verdict_text(before), " → ", verdict_text(after), f"  {run.title}", (origin, "dim"))
    if len(flips) > _MAX_FLIPS:
        yield line((f"and {len(flips) - _MAX_FLIPS:,} more", "dim"))


def _suspect_block(suspect: Suspect) -> Block:
    def draw(width: int, is_open: bool) -> list[Text]:
        title = line((f"{suspect.scenario}  {suspect.check}", "bold"))
        detail = wrap(plain(suspect.detail), width - _INDENT)
        return [spread(title, line((suspect.place, "dim")), width), *indented(detail, _INDENT)]

    return Block(suspect, draw, gap=True)
