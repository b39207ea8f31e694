"""What the overview says of a whole group of runs: the row of a cause or a check, and its summary in the preview."""

from collections import Counter
from collections.abc import Iterator
from math import fsum

from rich.text import Text

from tracekit.core.text import plural
from tracekit.grading.grading import Grading
from tracekit.grading.results import RunResult
from tracekit.tui.blocks import Block
from tracekit.tui.groups import Group, model_name
from tracekit.tui.text import Span, dotted, fit, line

_BAR_WIDTH = 8
_MAX_NAMED = 4
_REMARKS_GAP = 2


def mean_score(results: list[RunResult]) -> float | None:
    """Average the scores that these runs have. Returns None if their graders use no scores."""
    if not any(result.uses_scores for result in results):
        return None
    scores = [result.score for result in results if result.score is not None]
    return fsum(scores) / len(scores) if scores else None


def tag_spans(results: list[RunResult], grading: Grading) -> Iterator[Span]:
    """Name the tags of some runs, each with a count unless all of the runs have it."""
    if not grading.tags:
        return
    counts = Counter(name for result in results for name in grading.tags.get(result.run.id, ()))
    for name, count in counts.most_common():
        yield f"#{name} " if count == len(results) else f"#{name} ({count:,}) ", "magenta"


def cause_row(group: Group, margin: Span, grading: Grading, width: int) -> Text:
    """Draw a cause or a check on one line, with a bar for its share of all the runs that didn't pass."""
    results = group.grading.covered
    not_passed = grading.total - grading.passed
    filled = max(round(_BAR_WIDTH * len(results) / not_passed), 1) if results and group.check else 0
    is_known_gap = bool(results) and group.grading.failed_on_known_gaps == len(results)
    colour = "red" if group.grading.failed and not is_known_gap else "yellow"
    count = f"{len(results):,}".rjust(len(f"{len(grading.covered):,}"))
    left = line(margin, (count, "bold"), " ", (("■" * filled).ljust(_BAR_WIDTH), colour), " ")

    remarks = list(tag_spans(results, grading))
    if is_known_gap:
        remarks.append(("known gap ", "yellow"))
    names_its_check = not group.check or group.name.startswith(group.check)
    check = line(("" if names_its_check else f"{group.check} · ", "dim"))

    name = line((group.name, "bold"))
    room = width - left.cell_len - _REMARKS_GAP
    room_beside_remarks = room - line(*remarks).cell_len
    if name.cell_len > room_beside_remarks:
        # A cause that has to be cut gives way to its check's name too, up to half of the row.
        name = fit(name, min(name.cell_len, max(room_beside_remarks - check.cell_len, room // 2)))
    return fit(line(left, name, " " * _REMARKS_GAP, *remarks, check, (_where(group), "dim")), width)


def _where(group: Group) -> str:
    """Name or count the scenarios of a group's current runs, and count its other runs."""
    names = [trials.scenario for trials in group.scenarios if not trials.why_left_out]
    left_out = sum(len(trials.unordered) for trials in group.scenarios if trials.why_left_out)
    scenarios = plural(len(names), "scenario") if len(names) > 1 else "".join(names)
    return dotted(scenarios, f"+{left_out:,} older or stale" if left_out else "")


def summary_blocks(group: Group) -> Iterator[Block]:
    """Say where a cause or a check occurs, above the preview of one of its runs."""
    results = group.grading.covered
    if len(results) < 2:
        return
    scenarios = _commonest(Counter(result.run.name for result in results))
    lines = [line((f"One of {len(results):,} runs", "cyan"), (f"  {scenarios}", "dim"))]
    models = Counter(map(model_name, results))
    if len(models) > 1:
        lines.append(line((f"by {len(models):,} models", "cyan"), (f"  {_commonest(models)}", "dim")))
    yield Block("group", lambda width, is_open: lines)


def _commonest(counts: Counter[str]) -> str:
    named = [f"{name} ×{count:,}" if count > 1 else name for name, count in counts.most_common(_MAX_NAMED)]
    if len(counts) > _MAX_NAMED:
        named.append(f"{len(counts) - _MAX_NAMED:,} more")
    return ", ".join(named)
