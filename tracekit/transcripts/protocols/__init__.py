"""The registry of text protocols, for models that write their tool calls as text. Each is a module here."""

from importlib import import_module
from itertools import takewhile

from tracekit.core.errors import TracekitError
from tracekit.core.text import did_you_mean
from tracekit.core.transcript import Message, Part, Round
from tracekit.transcripts.protocols.protocol import Protocol

PROTOCOLS = (
    "native",  # which is none
    "json-actions",
)


def _protocol_named(name: str) -> Protocol | None:
    if name not in PROTOCOLS:
        raise TracekitError(f"tracekit.toml: unknown protocol {name!r}{did_you_mean(name, PROTOCOLS)}")
    return None if name == "native" else import_module(f"{__name__}.{name.replace('-', '_')}")


def apply(name: str, rounds: list[Round], messages: list[Message]) -> None:
    """Turn the calls written in each response, and the results written after it, into ordinary ones."""
    protocol = _protocol_named(name)
    responses = {one.message for one in rounds}
    for one in rounds:
        message = messages[one.message]
        if protocol is None or message.calls:
            continue
        action = protocol.read_action(message.text)
        if action.text != message.text:
            message.parts += (Part("raw", message.text),)
        message.text, message.calls = action.text, action.calls
        one.status, one.malformed = action.status, action.malformed
        later = (
            at for at in range(one.message + 1, len(messages)) if messages[at].conversation == message.conversation
        )
        for position in takewhile(lambda at: at not in responses, later):
            results = protocol.read_results(messages[position].text) if messages[position].role == "user" else None
            if results is not None:
                messages[position].continues = True
                for call, result in zip(action.calls, results, strict=False):
                    call.result, call.result_message = result, position
