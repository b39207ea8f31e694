"""This module defines a prompt, which is all that a model is to be given, and what writes one in a dialect."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import msgspec

from tracekit.core import jsonish
from tracekit.core.jsonish import Json
from tracekit.core.transcript import Call, Message, Tool
from tracekit.providers.requests.attachments import Attachment
from tracekit.providers.requests.editing import replace_in_body
from tracekit.providers.requests.model import DIALECTS_BY_PROVIDER, Model
from tracekit.providers.requests.settings import TOOL_SETTINGS, portable_settings, settings_in


class Native(NamedTuple):
    """An answer as its model wrote it, with reasoning and signatures. Only that model is sent it again."""

    models: tuple[str, ...]  # the name that was asked for, and the one that answered
    dialect: str
    content: list[Json]


class Entry(NamedTuple):
    """A message of a prompt, with what a transcript doesn't keep of it."""

    message: Message
    attachments: tuple[Attachment, ...] = ()
    native: Native | None = None


class Original(NamedTuple):
    """The stored request that a prompt was read from."""

    models: tuple[str, ...]
    dialect: str
    body: Json
    headers: dict[str, str]  # those that turn features on
    length: int  # how many of the prompt's entries it has
    is_whole: bool  # it can be sent again as it is, since it leaves no history to the server

    def was_sent_to(self, model: Model) -> bool:
        return model.name in self.models and self.dialect in DIALECTS_BY_PROVIDER[model.provider]


@dataclass
class Prompt:
    """A conversation that is to go on, in no provider's format."""

    entries: list[Entry] = field(default_factory=list)
    tools: list[Tool] = field(default_factory=list)
    parameters: Json = field(default_factory=dict)  # added to each request
    is_stored: bool = False
    original: Original | None = None
    hosted_tools: list[str] = field(default_factory=list)  # the provider's own, which only `original` can offer

    def add(self, message: Message) -> None:
        self.entries.append(Entry(message))

    def copy(self) -> "Prompt":
        return replace(self, entries=list(self.entries))

    def replace(self, old: str, new: str) -> int:
        """Replace text in the system prompt and the tools' descriptions. Returns how often it was found."""
        count = 0
        for index, entry in enumerate(self.entries):
            if entry.message.role == "system":
                count += entry.message.text.count(old)
                message = msgspec.structs.replace(entry.message, text=entry.message.text.replace(old, new))
                self.entries[index] = entry._replace(message=message)
        declarations = [{"description": tool.description, "schema": schema_of(tool)} for tool in self.tools]
        edited, count_in_tools = replace_in_body({"tools": declarations}, old, new)
        self.tools = [
            Tool(tool.name, declaration["description"], jsonish.dumps(declaration["schema"]))
            for tool, declaration in zip(self.tools, edited["tools"], strict=True)
        ]
        count += count_in_tools
        if self.original:
            body, count_in_body = replace_in_body(self.original.body, old, new)
            # Text that spans two blocks of the system prompt is found only once they are joined.
            self.original = self.original._replace(
                body=body, is_whole=self.original.is_whole and count_in_body >= count
            )
        return count

    def forget_reasoning(self) -> None:
        """Leave the reasoning so far out of later requests."""
        self.entries = [entry._replace(native=None) for entry in self.entries]
        if self.original:
            self.original = self.original._replace(is_whole=False)

    def original_for(self, model: Model) -> Original | None:
        """Return the stored request, if this model can be sent it as it is."""
        original = self.original
        return original if original and original.is_whole and original.was_sent_to(model) else None

    def dialect_for(self, model: Model) -> str:
        """Choose the dialect of a request that is written afresh."""
        if self.original and self.original.was_sent_to(model):
            return self.original.dialect
        return model.dialect(has_tools=bool(self.tools), reasoning_effort=self.parameters.get("reasoning_effort"))

    def parameters_for(self, model: Model) -> Json:
        """Return the settings of a request that is written afresh."""
        original = self.original
        if not original:
            return self.parameters
        settings = settings_in(original.body)
        if not original.was_sent_to(model):
            settings = portable_settings(settings, original.dialect, model, self.dialect_for(model))
        if not self.tools:
            settings = {name: value for name, value in settings.items() if name not in TOOL_SETTINGS}
        return settings | self.parameters

    def losses(self, model: Model) -> list[str]:
        """Say what the stored request had that this model won't be sent."""
        if self.original_for(model):
            return []
        losses = []
        if self.hosted_tools:
            losses.append(f"{model} is not offered the provider's own tools: {', '.join(self.hosted_tools)}")
        if self.original:
            kept = self.parameters_for(model)
            dropped = [name for name in settings_in(self.original.body) if name not in kept]
            if dropped:
                losses.append(f"{model} is not sent these settings of the stored request: {', '.join(dropped)}")
        return losses


class Writer(NamedTuple):
    """The functions that write requests in one dialect."""

    dialect: str
    path: str  # it may have `{model}`
    history_field: str
    write_body: Callable[[Model, Sequence[Entry], Sequence[Tool], Json], Json]
    write_history: Callable[[Model, Sequence[Entry]], list[Json]]
    native_content: Callable[[Json], list[Json]]  # takes a response that wasn't streamed


def schema_of(tool: Tool) -> Json:
    """Return the schema of a tool's arguments. The providers need it to say that they are an object."""
    schema = jsonish.as_dict(jsonish.loads_or(tool.parameters))
    return {"type": "object", **(schema or {"properties": {}})}


def system_text(entries: Sequence[Entry]) -> str:
    return "\n".join(entry.message.text for entry in entries if entry.message.role == "system")


def append_merged(history: list[Json], role: str, field_name: str, blocks: list[Json]) -> None:
    """Add blocks to a history in which roles must alternate."""
    if history and history[-1]["role"] == role:
        history[-1][field_name] += blocks
    else:
        history.append({"role": role, field_name: list(blocks)})


def arguments_object(call: Call) -> Json:
    """Return a call's arguments for a dialect in which they must be an object, even if the model wrote none."""
    args = call.args
    return args if isinstance(args, dict) else {"input": call.arguments}
