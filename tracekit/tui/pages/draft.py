"""The counts of the stored runs that pass and fail a draft of a check."""

from collections import Counter
from collections.abc import Iterator

from rich.text import Text

from tracekit.advice.drafting import Tally
from tracekit.core.text import clip
from tracekit.core.verdicts import Verdict
from tracekit.tui.text import COLOURS, Span, indented, line, pass_meter, rule, sign, verdict_text, with_name_cut, wrap

_LABEL_WIDTH = 12
_MAX_REASON_LENGTH = 300


def tally_lines(tally: Tally, width: int) -> list[Text]:
    outcome = tally.own_outcome
    own = line(verdict_text(outcome.verdict), f"  {clip(outcome.reason, _MAX_REASON_LENGTH)}")
    first, *rest = wrap(own, width - _LABEL_WIDTH)
    stored = _counts(tally.stored)
    if tally.uncounted:
        stored += line((f"  counting {tally.uncounted:,} more…", "cyan"))
    lines = [
        line(_label("Scenarios"), _counts(tally.covered)),
        line(_label("All runs"), stored),
        line(_label("This run"), first),
        *indented(rest[:1], _LABEL_WIDTH),
    ]
    if tally.examples:
        lines += [Text(), rule(line(("Runs of these scenarios that don't pass", "bold")), width)]
        lines += _example_lines(tally, width)
    return lines


def _label(text: str) -> Span:
    return text.ljust(_LABEL_WIDTH), "dim"


def _counts(verdicts: Counter[Verdict]) -> Text:
    total = verdicts.total()
    if not total:
        return line(("no stored run matches", "yellow"))
    spans: list[Span] = [pass_meter(verdicts["pass"], total), (f" {verdicts['pass']:,} of {total:,} pass", "bold")]
    for verdict in ("fail", "unknown", "error"):
        if verdicts[verdict]:
            spans.append((f"  {verdicts[verdict]:,} {verdict}", COLOURS[verdict]))
    return line(*spans)


def _example_lines(tally: Tally, width: int) -> Iterator[Text]:
    for run, outcome in tally.examples:
        reason = clip(outcome.reason, _MAX_REASON_LENGTH)
        after = line(f" #{run.trial}", (f"  {run.short_id}  ", "dim"))
        yield line(with_name_cut(line(sign(outcome.verdict), " "), line(run.name), after, width // 2), reason)
