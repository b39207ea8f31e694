"""Why a coding agent's session is incomplete, and how to tell that when its log has no line that says so."""

from collections.abc import Iterable

from tracekit.core.text import clip
from tracekit.core.transcript import Message

NEVER_ENDED = "its last turn never ended"
MESSAGES_LOST = "some of its messages could not be read"


def failed_turn(error: str) -> str:
    """Say that a run is incomplete because of an error."""
    return f"its last turn failed ({clip(error)})"


def ends_in_mid_turn(messages: Iterable[Message]) -> bool:
    """Tell whether a conversation ends with a prompt, a call or a result that the model never answered."""
    is_waiting = False
    for message in messages:
        if message.seeded:
            continue
        if message.role == "assistant":
            only_prepares = message.reply == "" or (not message.text and bool(message.parts) and not message.gaps)
            is_waiting = bool(message.client_calls) or only_prepares
        elif message.role == "tool" or (message.role == "user" and not message.continues):
            is_waiting = True
    return is_waiting
