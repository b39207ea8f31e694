"""The markup in which ShareGPT data sets write calls, results and tools as text: Hermes's tags, and Glaive's."""

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any

from tracekit.core import jsonish
from tracekit.core.gaps import Gap
from tracekit.core.jsonish import Json, as_dict, as_dicts, as_str, one_or_many
from tracekit.core.transcript import Message, Part
from tracekit.importers.formats import omissions
from tracekit.providers.drafts import MessageDraft

# A tag in backticks is only being talked about. A call that lacks its closing tag runs up to the next, or to the end.
_MARKUP = re.compile(
    r"\A\s*<think>(?P<reasoning>.*?)</think>\s*"
    r"|(?<!`)<(?P<tag>tool_call|functioncall)>(?P<call>.*?)(?:</(?P=tag)>|(?=<(?P=tag)>)|\Z)\s*",
    re.DOTALL,
)
_RESULT = re.compile(r"<tool_response>(.*?)(?:</tool_response>|\Z)", re.DOTALL)
# Glaive puts the arguments in single quotes, and escapes nothing in them.
_QUOTED_ARGUMENTS = re.compile(r"""\{\s*"name":\s*"([^"]+)",\s*"arguments":\s*'(.*)'\s*\}""", re.DOTALL)
_END_OF_TEXT = "<|endoftext|>"
_GLAIVE_TOOLS_FOLLOW = "Use them if required -"
_GLAIVE_SPEAKER = re.compile(r"(?:\A|\n|(?<=<\|endoftext\|>))\s{0,8}(USER|ASSISTANT|FUNCTION RESPONSE): ?")
_GLAIVE_ROLES = {"USER": "human", "ASSISTANT": "gpt", "FUNCTION RESPONSE": "observation"}
_ARGUMENT_KEYS = ("arguments", "parameters")
_CALL_KEYS = {"name", "id", "type", *_ARGUMENT_KEYS}
_MAX_LITERAL_LENGTH = 200_000


def _parse(text: str) -> Any:
    """Parse JSON, or the Python literal that many data sets have in its place. Returns None if it is neither."""
    text = text.strip().removeprefix("\\n").removesuffix("\\n")  # some have escaped their line breaks twice
    value = jsonish.loads_or(text)
    if value is None and text.startswith(("{", "[")) and len(text) < _MAX_LITERAL_LENGTH:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return jsonish.loads(json.dumps(ast.literal_eval(text)))
    return value


def add_response_text(draft: MessageDraft, text: str) -> None:
    """Add the text of a response, with its reasoning and its tagged calls read."""
    if text.rstrip().endswith(_END_OF_TEXT):
        text = text.rstrip().removesuffix(_END_OF_TEXT).rstrip()
    position = 0
    for match in _MARKUP.finditer(text):
        before = text[position : match.start()]
        if before.strip():
            draft.add(before)
        if match["tag"]:
            add_calls(draft, match["call"])
        elif match["reasoning"].strip():
            draft.add(Part("reasoning", match["reasoning"].strip()))
        position = match.end()
    if text[position:]:
        draft.add(text[position:])


def add_function_call_turn(draft: MessageDraft, value: Any) -> None:
    """Add a turn that is nothing but calls, though reasoning may come first, and the calls may be in tags."""
    if not isinstance(value, str) or _parse(value) is not None:
        add_calls(draft, value)
    elif "<tool_call>" in value or "<functioncall>" in value:
        add_response_text(draft, value)
    else:
        reasoning, closing, calls = value.rpartition("</think>")
        if closing:
            add_response_text(draft, reasoning + closing)
        add_calls(draft, calls)


def add_calls(draft: MessageDraft, written: Any) -> None:
    """Add a call or a list of calls, given as JSON or as its text."""
    value = written
    if isinstance(written, str):
        quoted = _QUOTED_ARGUMENTS.fullmatch(written.strip())
        value = {"name": quoted[1], "arguments": quoted[2]} if quoted else _parse(written)
    if not (value and isinstance(value, dict | list)):
        draft.add(Part("raw", jsonish.as_text(written)))
        draft.gaps.append(Gap("unreadable", "a tool call is not valid JSON"))
        return
    for item in one_or_many(value):
        function = as_dict(as_dict(item).get("function")) or as_dict(item)
        arguments = next((function[key] for key in _ARGUMENT_KEYS if key in function), None)
        call = omissions.add_call(draft, function.get("name"), arguments, as_str(as_dict(item).get("id")))
        if call and arguments is None and function.keys() - _CALL_KEYS:
            draft.gaps.append(Gap("unreadable", f"the arguments of {call.name} were not found", ("arguments",)))


def is_tagged_result(text: str) -> bool:
    return text.lstrip().startswith("<tool_response>")


def read_tagged_results(text: str) -> list[Message]:
    """Read the results in a turn, and then any text beside them."""
    messages = []
    for body in _RESULT.findall(text):
        envelope = as_dict(_parse(body))
        if "content" in envelope and envelope.keys() <= {"name", "content", "tool_call_id"}:
            # Its id is of no use, since the calls are written without theirs.
            messages.append(Message("tool", jsonish.as_text(envelope["content"]), name=as_str(envelope.get("name"))))
        else:
            messages.append(Message("tool", body.strip()))
    rest = _RESULT.sub("", text).strip()
    if rest:
        messages.append(Message("user", rest, continues=True))
    return messages


def tools_in_prompt(system: str) -> list[Json] | None:
    """Return the tools that a system prompt lists, or None if it has no list that can be read."""
    if _GLAIVE_TOOLS_FOLLOW in system:
        listing = system.partition(_GLAIVE_TOOLS_FOLLOW)[2]
    elif "</tools>" in system:
        # Hermes's prompt also names the tags, with nothing between them.
        listing = max((piece.rpartition("<tools>")[2] for piece in system.split("</tools>")[:-1]), key=len)
    else:
        return None
    # The tools are a list, or else objects that follow one another.
    tools = _parse(listing) or _parse("[" + re.sub(r"\}\s*\n\{", "},{", listing) + "]")
    return as_dicts(tools) or None


def split_glaive_chat(chat: str) -> list[Json]:
    """Split the one text in which Glaive keeps a conversation into turns."""
    _, *pieces = _GLAIVE_SPEAKER.split(chat)
    speeches = zip(pieces[::2], pieces[1::2], strict=True)
    return [{"from": _GLAIVE_ROLES[speaker], "value": text.strip()} for speaker, text in speeches]
