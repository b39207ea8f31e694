"""What a judge is shown of a run. Besides the run's bytes, that depends on settings such as `[roles]`."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from tracekit.checks.memo import once_per_run
from tracekit.core.keys import digest
from tracekit.core.transcript import Message, Transcript
from tracekit.transcripts.captions import unexpected_reply


class ShownMessage(NamedTuple):
    """A message as the judge gets it."""

    number: int
    message: Message
    is_context: bool  # it is a response, but not one of those to be judged


def shown_messages(transcript: Transcript) -> Iterator[ShownMessage]:
    """Yield the messages of the agent's conversations, up to the end of the scope."""
    judged = {round_.message for round_ in transcript.rounds}
    conversations = transcript.detail.conversations
    for number, message in enumerate(transcript.messages[: _end_of_scope(transcript)]):
        if not conversations[message.conversation].role:
            yield ShownMessage(number, message, is_context=message.role == "assistant" and number not in judged)


def _end_of_scope(transcript: Transcript) -> int:
    """Return the position after the scope's last message."""
    if not transcript.is_narrowed:
        return len(transcript.messages)
    responses = [round_.message for round_ in transcript.rounds]
    return max([*responses, *(call.result_message or 0 for call in transcript.calls)]) + 1


def shown_key(transcript: Transcript) -> str:
    """Make a key of who is shown to say what. It is stored with answers, so it must never change.

    The messages' texts are left out: the run's digest stands for them, and outlasts a scrub.
    """
    numbers, context_lines = _lines_as_context(transcript.whole)
    lines = context_lines[: bisect_left(numbers, _end_of_scope(transcript))]
    for number in [round_.message for round_ in transcript.rounds]:
        place = bisect_left(numbers, number)
        if number in numbers[place : place + 1]:
            lines[place] = _line(number, transcript.messages[number], is_context=False)
    reply = unexpected_reply(transcript)
    if reply and transcript.declared_reply is not None:
        lines.append(f"declared {reply.text}")
    elif reply:
        round_ = transcript.reply_round
        lines.append(f"reply {round_.message} {round_.answers_by_call}" if round_ else "no reply")
    return digest("\n".join(lines))


@once_per_run
def _lines_as_context(run: Transcript) -> tuple[list[int], list[str]]:
    """Return the numbers of the messages that a judge may be shown, and their lines if no response were judged."""
    shown = list(shown_messages(run))
    lines = [_line(number, message, is_context=message.role == "assistant") for number, message, _ in shown]
    return [one.number for one in shown], lines


def _line(number: int, message: Message, *, is_context: bool) -> str:
    return f"{number} {message.role} {len(message.calls)} {is_context}"
