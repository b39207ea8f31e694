"""This package writes the requests that tracekit itself sends: a script's, the judge's and a fork's.

A `Prompt` is all that a model is to be given, in no provider's format. There is one module for each dialect that it
can be written in, and `stored` makes one from a round of a stored run.
"""

from typing import NamedTuple

from tracekit.core.jsonish import Json
from tracekit.providers.requests import anthropic, gemini, openai_chat, openai_responses
from tracekit.providers.requests.headers import headers_for
from tracekit.providers.requests.model import Model
from tracekit.providers.requests.pairing import check_tool_names, paired
from tracekit.providers.requests.prompt import Prompt, Writer
from tracekit.providers.requests.settings import DELIVERY_FIELDS

WRITERS = {module.WRITER.dialect: module.WRITER for module in (openai_chat, openai_responses, anthropic, gemini)}


class HttpRequest(NamedTuple):
    """A model call, ready to send."""

    writer: Writer
    path: str
    body: Json
    headers: dict[str, str]


def build_request(model: Model, prompt: Prompt) -> HttpRequest:
    """Write a prompt as a request that the model accepts. Raises TracekitError if there can be none."""
    headers = headers_for(model.provider)
    original = prompt.original_for(model)
    if original:
        writer = WRITERS[original.dialect]
        body = {name: value for name, value in original.body.items() if name not in DELIVERY_FIELDS}
        if "{model}" not in writer.path:
            body["model"] = model.name
        added = paired(prompt.entries[original.length :], model, writer.dialect)
        body[writer.history_field] = body[writer.history_field] + writer.write_history(model, added)
    else:
        writer = WRITERS[prompt.dialect_for(model)]
        if prompt.is_stored:
            check_tool_names(prompt.tools, model)
        entries = paired(prompt.entries, model, writer.dialect)
        body = writer.write_body(model, entries, prompt.tools, prompt.parameters_for(model))
    if prompt.original and prompt.original.was_sent_to(model):
        headers = prompt.original.headers | headers
    return HttpRequest(writer, writer.path.format(model=model.name.removeprefix("models/")), body, headers)
