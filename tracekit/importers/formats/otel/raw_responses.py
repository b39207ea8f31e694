"""OpenInference keeps a provider's whole response beside its own messages, which leave out what it doesn't know."""

from tracekit.core.jsonish import Json, as_dict
from tracekit.core.transcript import Message
from tracekit.importers.formats.otel.messages import read_attribute
from tracekit.providers.dialects import anthropic, openai_responses


def add_what_was_left_out(reply: Message, attributes: Json) -> None:
    """Give a reply the hosted calls and the unknown content that only the provider's own response shows."""
    whole = _read_response(as_dict(read_attribute(attributes, "output.value")))
    if whole is None:
        return
    listed_ids = {call.id for call in reply.calls} - {""}
    listed_names = {call.name.removesuffix("_call") for call in reply.calls}
    for call in whole.calls:
        if call.run_by == "provider" and call.id not in listed_ids and call.name not in listed_names:
            reply.calls += (call,)
    reply.gaps += tuple(gap for gap in whole.gaps if gap not in reply.gaps)


def _read_response(body: Json) -> Message | None:
    if body.get("object") == "response":
        return openai_responses.read_response([body]).message
    if body.get("type") == "message" and "stop_reason" in body:
        return anthropic.read_response([body]).message
    return None
