"""This package holds the text protocols, for models that write their tool calls as text.

A built-in protocol is a module here with a `PROTOCOL`, and is listed in `PROTOCOLS`. Installed packages add others
through entry points; see `protocol.adapt`.
"""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from tracekit.core.errors import TracekitError
from tracekit.core.gaps import Gap
from tracekit.core.registry import Registry
from tracekit.core.settings import Settings
from tracekit.core.transcript import Message, Round, Step
from tracekit.transcripts.protocols.following import Neighbours
from tracekit.transcripts.protocols.protocol import (
    Action,
    ProtocolFailed,
    RunProtocol,
    TextProtocol,
    UnreadableResults,
    adapt,
    apply_action,
)
from tracekit.transcripts.protocols.unread import flag_unread_calls

__all__ = ["NATIVE", "PROTOCOLS", "apply_protocol", "flag_unread_calls", "protocol_for"]

# Under the name `native`, the model makes its calls through the provider's API, and no text protocol applies.
NATIVE = None

PROTOCOLS: Registry[TextProtocol | RunProtocol | None] = Registry(
    noun="protocol",
    built_in={
        "native": "tracekit.transcripts.protocols:NATIVE",
        "json-actions": "tracekit.transcripts.protocols.json_actions:PROTOCOL",
        "smolagents": "tracekit.transcripts.protocols.smolagents:PROTOCOL",
        "terminus": "tracekit.transcripts.protocols.terminals:TERMINUS",
        "bash-blocks": "tracekit.transcripts.protocols.terminals:BASH_BLOCKS",
    },
    entry_point_group="tracekit.protocols",
    adapt=adapt,
)

_UNREADABLE_RESULTS = Gap("unreadable", "the results of a response's calls can't be parsed", ("results",))
_UNREAD_CALLS = Gap("unreadable", "results came back for calls that can't be read in the response", ("calls",))


def protocol_for(scenario: str, settings: Settings) -> TextProtocol | RunProtocol | None:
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


def apply_protocol(
    protocol: TextProtocol | RunProtocol, rounds: list[Round], messages: list[Message], steps: Sequence[Step] = ()
) -> str | None:
    """Turn the calls written in each reply, and the results written after it, into ordinary ones.

    Returns the reason why the run is incomplete if a package's protocol failed, else None. The other rounds are still
    read, since what they show is evidence.
    """
    if isinstance(protocol, RunProtocol):
        protocol.read_run(rounds, messages, steps)
        return None
    neighbours = Neighbours(rounds, messages)
    first_failure = None
    for round_ in rounds:
        reply = messages[round_.message]
        if reply.client_calls:  # the model made native calls after all
            continue
        try:
            action = protocol.read_action(_written_in(reply))
            apply_action(action, round_, reply)
            for position in neighbours.after(round_.message):
                if messages[position].role == "user":
                    _read_results(protocol, action, reply, messages[position], position)
        except ProtocolFailed as failure:
            first_failure = first_failure or str(failure)
    return first_failure


def _written_in(response: Message) -> str:
    """Return a response's text, together with any prefill that it goes on from."""
    if response.reply and response.reply.endswith(response.text):
        return response.reply
    return response.text


def _read_results(protocol: TextProtocol, action: Action, reply: Message, message: Message, position: int) -> None:
    """Give the results in the user message at `position`, if it holds results, to a reply's calls."""
    try:
        results = protocol.read_results(message.text)
    except UnreadableResults:
        message.continues = True
        if action.calls:
            reply.gaps += (_UNREADABLE_RESULTS,)
        elif action.malformed:
            reply.gaps += (_UNREAD_CALLS,)
        return
    if results is None:
        return
    message.continues = True
    if len(results) > len(action.calls):
        reply.gaps += (_UNREAD_CALLS,)
    for call, result in zip(action.calls, results, strict=False):
        call.result = result
        call.result_message = position
