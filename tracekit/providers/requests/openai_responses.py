"""This module writes requests to OpenAI's Responses API. They carry the whole history, so the server keeps none."""

from collections.abc import Sequence

from tracekit.core.jsonish import Json, as_dict, as_dicts
from tracekit.core.transcript import Tool
from tracekit.providers.requests.attachments import Attachment
from tracekit.providers.requests.model import Model
from tracekit.providers.requests.openai_chat import declaration
from tracekit.providers.requests.prompt import Entry, Writer


def write_body(model: Model, entries: Sequence[Entry], tools: Sequence[Tool], parameters: Json) -> Json:
    body: Json = {"model": model.name, "input": write_history(model, entries), "store": False}
    if model.is_openai_reasoning_model:
        body["include"] = ["reasoning.encrypted_content"]
    if tools:
        # Unlike Chat Completions, this API makes a schema strict unless it is told not to.
        body["tools"] = [{"type": "function", **declaration(tool), "strict": False} for tool in tools]
    return body | _translated(parameters)


def _translated(parameters: Json) -> Json:
    """Rename the settings of Chat Completions, since a script doesn't know which API its model will need."""
    settings = dict(parameters)

    def nest(outer: str, inner: str, value: object) -> None:
        settings[outer] = {**as_dict(settings.get(outer)), inner: value}

    for name in ("max_tokens", "max_completion_tokens"):
        if name in settings:
            settings["max_output_tokens"] = settings.pop(name)
    if "reasoning_effort" in settings:
        nest("reasoning", "effort", settings.pop("reasoning_effort"))
    if "verbosity" in settings:
        nest("text", "verbosity", settings.pop("verbosity"))
    if "response_format" in settings:
        answer_format = dict(as_dict(settings.pop("response_format")))
        schema = as_dict(answer_format.pop("json_schema", None))
        nest("text", "format", answer_format | schema)
    if "function" in as_dict(settings.get("tool_choice")):
        settings["tool_choice"] = {"type": "function", **as_dict(settings["tool_choice"]["function"])}
    return settings


def write_history(model: Model, entries: Sequence[Entry]) -> list[Json]:
    items: list[Json] = []
    custom_call_ids = set()
    for entry in entries:
        message = entry.message
        if entry.native and entry.native.content:
            items += _own_items(entry.native.content)
            custom_call_ids |= {
                item.get("call_id") for item in entry.native.content if item.get("type") == "custom_tool_call"
            }
        elif message.role == "tool":
            kind = "custom_tool_call_output" if message.call_id in custom_call_ids else "function_call_output"
            items.append({"type": kind, "call_id": message.call_id, "output": _content(entry)})
        else:
            if message.text or not message.calls:
                items.append({"role": message.role, "content": _content(entry)})
            items += [
                {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}
                for call in message.calls
            ]
    return items


def _own_items(output: list[Json]) -> list[Json]:
    """Return a response's items to send back. Reasoning that is only an id would have to be on the server."""
    kept = [
        item
        for item in output
        if item.get("type") != "reasoning" or item.get("encrypted_content") or item.get("content")
    ]
    if len(kept) == len(output):
        return output
    # The API refuses an item whose id ties it to reasoning that isn't there.
    return [_without_id(item) for item in kept]


def _without_id(item: Json) -> Json:
    if item.get("type") == "message":
        text = "".join(block.get("text", "") for block in as_dicts(item.get("content")))
        return {"role": "assistant", "content": text}
    return {name: value for name, value in item.items() if name != "id"}


def _content(entry: Entry) -> str | list[Json]:
    if not entry.attachments:
        return entry.message.text
    text = [{"type": "input_text", "text": entry.message.text}] if entry.message.text else []
    return text + [_attachment(attachment) for attachment in entry.attachments]


def _attachment(attachment: Attachment) -> Json:
    if attachment.is_image:
        return {"type": "input_image", "image_url": attachment.url, "detail": "auto"}
    if attachment.link:
        return {"type": "input_file", "file_url": attachment.link}
    return {"type": "input_file", "filename": "document.pdf", "file_data": attachment.url}


def native_content(response: Json) -> list[Json]:
    """Return the output of a response, or of the event that closes a stream."""
    return as_dicts((as_dict(response.get("response")) or response).get("output"))


WRITER = Writer("openai-responses", "/v1/responses", "input", write_body, write_history, native_content)
