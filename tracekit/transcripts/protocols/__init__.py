"""This package holds the text protocols, for models that write their tool calls as text.

A built-in protocol is a module here with a `PROTOCOL`, and is listed in `PROTOCOLS`. Installed packages add others
through entry points; see `protocol.adapt`.
"""

from fnmatch import fnmatchcase

from tracekit.core.errors import TracekitError
from tracekit.core.registry import Registry
from tracekit.core.settings import Settings
from tracekit.core.transcript import Message, Part, Round
from tracekit.transcripts.protocols.following import positions_after
from tracekit.transcripts.protocols.protocol import ProtocolFailed, TextProtocol, adapt
from tracekit.transcripts.protocols.unread import flag_unread_calls

__all__ = ["NATIVE", "PROTOCOLS", "apply_protocol", "flag_unread_calls", "protocol_for"]

# Under the name `native`, the model makes its calls through the provider's API, and no text protocol applies.
NATIVE = None

PROTOCOLS: Registry[TextProtocol | None] = Registry(
    noun="protocol",
    built_in={
        "native": "tracekit.transcripts.protocols:NATIVE",
        "json-actions": "tracekit.transcripts.protocols.json_actions:PROTOCOL",
    },
    entry_point_group="tracekit.protocols",
    adapt=adapt,
)


def protocol_for(scenario: str, settings: Settings) -> TextProtocol | None:
    """Return the protocol of the first glob under [protocols] that matches a scenario, or None if it has none."""
    try:
        for name in settings.protocols.values():
            if name not in PROTOCOLS:
                PROTOCOLS[name]  # to refuse a misspelt name, even if its glob matches nothing yet
        for glob, name in settings.protocols.items():
            if fnmatchcase(scenario, glob):
                return PROTOCOLS[name]
    except TracekitError as error:
        raise TracekitError(f"tracekit.toml: {error}") from None
    return None


def apply_protocol(protocol: TextProtocol, rounds: list[Round], messages: list[Message]) -> str | None:
    """Turn the calls written in each reply, and the results written after it, into ordinary ones.

    Returns the reason why the run is incomplete if a package's protocol failed, else None. The other rounds are still
    read, since what they show is evidence.
    """
    reply_positions = {round_.message for round_ in rounds}
    first_failure = None
    for round_ in rounds:
        reply = messages[round_.message]
        if reply.calls:  # the model made native calls after all
            continue
        try:
            _read_reply(protocol, round_, reply)
            for position in positions_after(round_.message, messages, reply_positions):
                if messages[position].role == "user":
                    _read_results(protocol, reply, messages[position], position)
        except ProtocolFailed as failure:
            first_failure = first_failure or str(failure)
    return first_failure


def _read_reply(protocol: TextProtocol, round_: Round, reply: Message) -> None:
    """Replace a reply's text with its action. What the model wrote is kept as a raw part."""
    action = protocol.read_action(reply.text)
    if action.text != reply.text:
        reply.parts += (Part("raw", reply.text),)
    reply.text = action.text
    reply.calls = action.calls
    round_.status = action.status
    round_.malformed = action.malformed


def _read_results(protocol: TextProtocol, reply: Message, message: Message, position: int) -> None:
    """Give the results in the user message at `position`, if it holds results, to a reply's calls."""
    results = protocol.read_results(message.text)
    if results is None:
        return
    message.continues = True
    for call, result in zip(reply.calls, results, strict=False):
        call.result = result
        call.result_message = position
