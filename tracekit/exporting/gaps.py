"""Choosing the gaps that a chat export must carry: those that an import wouldn't find again by itself."""

from tracekit.core.gaps import Gap
from tracekit.core.transcript import Step, Transcript
from tracekit.importers.formats.chat.extras import GapEntry

# An import finds the gaps of this kind again, unless its project has set the protocol.
_FOUND_IN_TEXT = "text-protocol"


def gaps_by_message(transcript: Transcript) -> dict[int, tuple[GapEntry, ...]]:
    """Return the gaps of each message that has any, by its position.

    The format can't say that a model call broke off, so the gap of one that did goes on its response.
    """
    gaps = {position: message.gaps for position, message in enumerate(transcript.messages) if message.gaps}
    for gap in transcript.gaps:
        step = _step_that_found(gap, transcript)
        if step is None or step.response is None or step.ended == "whole" or gap.kind != "cut-short":
            continue
        own_gaps = gaps.get(step.response, ())
        if all(own.detail != gap.detail for own in own_gaps):
            gaps[step.response] = (gap, *own_gaps)
    return {
        position: tuple(GapEntry(gap.kind, gap.detail, gap.hides) for gap in own_gaps if gap.kind != _FOUND_IN_TEXT)
        for position, own_gaps in gaps.items()
    }


def placeless_gaps(transcript: Transcript) -> list[GapEntry]:
    """Return the gaps that belong to no message, among them those of model calls that gave no response."""
    entries = []
    for gap in transcript.gaps:
        # An import finds the gaps of a workspace again in its diff.
        if "changes" in gap.hides or _comes_from_a_message(gap, transcript):
            continue
        entry = GapEntry(gap.kind, gap.detail, gap.hides, after=gap.message, conversation=gap.conversation)
        if gap.seq is not None and "prompt" not in gap.hides:
            responses = [step.response for step in transcript.detail.steps[: gap.seq] if step.response is not None]
            entry.after = max(responses, default=None)
        if entry.after is None:
            entry.turn = gap.turn
        entries.append(entry)
    return entries


def _comes_from_a_message(gap: Gap, transcript: Transcript) -> bool:
    step = _step_that_found(gap, transcript)
    if step is not None:
        return step.response is not None
    if gap.message is None or gap.hides != ("prompt",):
        return False
    return gap.kind == "redacted" or any(own.detail == gap.detail for own in transcript.messages[gap.message].gaps)


def _step_that_found(gap: Gap, transcript: Transcript) -> Step | None:
    """Return the model call that a gap lies in. An exchange's own gap has a step too, but no conversation."""
    if gap.seq is None or gap.conversation is None:
        return None
    return transcript.detail.steps[gap.seq - 1]
