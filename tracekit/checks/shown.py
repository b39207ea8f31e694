"""What a judge is shown of a run. Besides the run's bytes, that depends on settings such as `[roles]`."""

from collections.abc import Iterator
from typing import NamedTuple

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
    messages = transcript.messages
    if transcript.is_narrowed:
        last = max([*judged, *(call.result_message or 0 for call in transcript.calls)])
        messages = messages[: last + 1]
    conversations = transcript.detail.conversations
    for number, message in enumerate(messages):
        if not conversations[message.conversation].role:
            yield ShownMessage(number, message, is_context=message.role == "assistant" and number not in judged)


def shown_key(transcript: Transcript) -> str:
    """Make a key of who is shown to say what. It is stored with answers, so it must never change.

    The messages' texts are left out: the run's digest stands for them, and outlasts a scrub.
    """
    lines = [
        f"{number} {message.role} {len(message.calls)} {is_context}"
        for number, message, is_context in shown_messages(transcript)
    ]
    reply = unexpected_reply(transcript)
    if reply and transcript.declared_reply is not None:
        lines.append(f"declared {reply.text}")
    elif reply:
        round_ = transcript.reply_round
        lines.append(f"reply {round_.message} {round_.answers_by_call}" if round_ else "no reply")
    return digest("\n".join(lines))
