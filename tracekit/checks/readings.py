"""A check is evaluated under each plausible reading of a run. If they disagree, its verdict is `unknown`."""

from collections.abc import Sequence

from tracekit.checks.logic import Test
from tracekit.core.text import clip
from tracekit.core.transcript import Reading, Transcript
from tracekit.core.verdicts import VERBS, Outcome

_MAX_READINGS_NAMED = 4
_MAX_REASON_LENGTH = 100


def under_each_reading(test: Test, reply_from: Sequence[str]) -> Test:
    """Wrap the test of one of a grader's checks. `reply_from` is the grader's, and may be empty."""

    def test_each_reading(run: Transcript) -> Outcome:
        if not run.caveats.readings and not reply_from:
            return test(run)
        return _agreed_outcome(test, run, reply_from)

    return test_each_reading


def _agreed_outcome(test: Test, run: Transcript, reply_from: Sequence[str]) -> Outcome:
    from tracekit.transcripts.readings import as_read, readings_under  # most gradings never need it

    readings = readings_under(reply_from, run) if reply_from else run.caveats.readings
    outcomes = [test(as_read(run, reading)) for reading in readings]
    if len({outcome.verdict for outcome in outcomes}) == 1:
        return min(outcomes, key=lambda outcome: outcome.score or 0)  # a doubt never raises a score

    # Of two readings with one main conversation and one verdict, the first says enough.
    alternatives: dict[object, str] = {}
    for reading, outcome in zip(readings, outcomes, strict=True):
        alternatives.setdefault((reading.main, outcome.verdict), _alternative(reading, outcome))
    lines = list(alternatives.values())[:_MAX_READINGS_NAMED]
    evidence = tuple(dict.fromkeys(position for outcome in outcomes for position in outcome.evidence))
    remedy = "one line at the top of tracekit.toml"
    if any(reading.main and not reading.setting for reading in readings):
        remedy = "the fact final_reply, or a system prompt of its own for each agent,"
    lead = f"it depends on how the run is read; {remedy} settles that"
    if reply_from and not readings[-1].main:
        lead = f"no agent in the grader's reply_from spoke in this run; is {reply_from[0]!r} a name under [agents]?"
    return Outcome("unknown", "\n".join([lead, *lines]), evidence)


def _alternative(reading: Reading, outcome: Outcome) -> str:
    line = f"if {reading.claim}, it {VERBS[outcome.verdict]} ({clip(outcome.reason, _MAX_REASON_LENGTH)})"
    return f"{line}:\n  {reading.setting}" if reading.setting else line
