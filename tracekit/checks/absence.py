"""When a verdict that rests on something not being in a run can't be trusted: the run is incomplete, or has a gap."""

from collections.abc import Iterable

from tracekit.checks.kind import Kind, Reads
from tracekit.checks.scopes import AllText, unknown_as_incomplete
from tracekit.core.gaps import Gap, Hidden
from tracekit.core.transcript import PLACEHOLDER, Transcript
from tracekit.core.verdicts import Outcome

# What a gap must hide to matter to a check, unless its kind says otherwise.
_HIDDEN_BY: dict[Reads, tuple[Hidden, ...]] = {
    "calls": ("calls",),
    "reply": ("text",),
    "prompt": ("prompt", "results"),
    "user": ("prompt",),
    "figures": ("usage",),
    "facts": (),
    "anything": ("calls", "arguments", "results", "text", "prompt", "usage"),
}


def distrust_absence(outcome: Outcome, kind: Kind, run: Transcript) -> Outcome:
    """Return an outcome that rests on an absence, or `unknown` if the run may hide what it didn't find."""
    # Even an incomplete run shows the whole of a request.
    if run.run.incomplete and kind.reads != "prompt":
        return unknown_as_incomplete(outcome, run)
    gaps = _gaps_that_matter(kind, run)
    # A call that nobody ran may break a rule, but can't be the call that was expected.
    if outcome.verdict == "pass" and "calls" in _hidden_by(kind):
        gaps = gaps or gaps_hiding(["attempts"], run)
    if not gaps:
        return _unless_reply_is_unseen(outcome, kind, run)
    gap = gaps[0]
    evidence = outcome.evidence if gap.message is None else (gap.message,)
    return Outcome("unknown", f"the run has a gap: {gap.detail}; apart from that, {outcome.reason}", evidence)


def _unless_reply_is_unseen(outcome: Outcome, kind: Kind, run: Transcript) -> Outcome:
    """Doubt a verdict on the reply of a program that may have handed a tool's result straight to its user."""
    name = run.caveats.open_call
    rests_on_reply = kind.reads == "reply" and kind.hidden_by is None and kind.asks_for_silence is None
    if name is None or not rests_on_reply or run.declared_reply is not None:
        return outcome
    if not run.has_last_round:
        return outcome
    from tracekit.transcripts.replies import answer_tools_line

    lines = [
        f"the program ended on a call to {name}, which may have given its answer; apart from that, {outcome.reason}",
        "if its result was the answer, post that as the fact final_reply; else add a line at the top of tracekit.toml",
        f"if the arguments were the answer:\n  {answer_tools_line(name)}",
        f"if the call was no answer:\n  {answer_tools_line()}",
    ]
    return Outcome("unknown", "\n".join(lines), outcome.evidence)


def gaps_hiding(hidden: Iterable[Hidden], run: Transcript) -> list[Gap]:
    """Return the gaps in a scope that may hide any of these things."""
    return _hiding(hidden, run.gaps_in_scope)


def _hiding(hidden: Iterable[Hidden], gaps: list[Gap]) -> list[Gap]:
    wanted = set(hidden)
    return [gap for gap in gaps if not wanted.isdisjoint(gap.hides)]


def _hidden_by(kind: Kind) -> tuple[Hidden, ...]:
    return _HIDDEN_BY[kind.reads] if kind.hidden_by is None else kind.hidden_by


def _gaps_that_matter(kind: Kind, run: Transcript) -> list[Gap]:
    hidden = _hidden_by(kind)
    if kind.hidden_by is not None:
        return gaps_hiding(hidden, run)
    if kind.reads == "prompt":
        return _in_prompt(_hiding(hidden, run.gaps), run)
    gaps = gaps_hiding(hidden, run)
    # A judge is told of these, and says so itself if its label depends on one.
    if kind.asks_judge:
        return [gap for gap in gaps if not gap.is_redacted_input]
    # A redaction can't decide whether there was an answer, which is all that a check for stalls asks.
    if kind.reads == "reply" and kind.notices == "stall":
        return _in_reply([gap for gap in gaps if gap.kind != "redacted"], run)
    # The reply may come from a fact, a refusal or a call's arguments, where no gap hides "text".
    if kind.reads == "reply" and PLACEHOLDER in run.reply:
        return [*_in_reply(gaps, run), Gap("redacted", "a secret was redacted from the reply")]
    if kind.reads == "reply":
        return _in_reply(gaps, run)
    if kind.reads == "user":
        return [gap for gap in gaps if gap.message is None or run.messages[gap.message].role != "system"]
    return gaps


def _in_prompt(gaps: list[Gap], run: Transcript) -> list[Gap]:
    """Keep the gaps that lie in the scope's prompt, or have no place."""
    step = run.first_step
    positions = {None, *(run.request(step) if step else ())}
    return [gap for gap in gaps if gap.message in positions]


def _in_reply(gaps: list[Gap], run: Transcript) -> list[Gap]:
    """Keep the gaps that could hide some of the reply, or a later one."""
    if run.declared_reply is not None and not isinstance(run, AllText):
        return []
    conversations = {round_.conversation for round_ in run.rounds if round_.main}
    if conversations:
        gaps = [gap for gap in gaps if gap.conversation is None or gap.conversation in conversations]
    reply_round = run.reply_round
    if reply_round is None or isinstance(run, AllText):
        return gaps

    def is_before_reply(gap: Gap) -> bool:
        if gap.seq is not None:
            # A continuation's reply takes in the rounds before it.
            return gap.seq < reply_round.seq and reply_round.reply is None
        # What lies just before the reply's message may be the start of it.
        return gap.message is not None and gap.message < reply_round.message - 1

    return [gap for gap in gaps if not is_before_reply(gap)]
