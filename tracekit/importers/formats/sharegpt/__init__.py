"""The importer for ShareGPT data sets, in which each record has its turns under `conversations`."""

from collections.abc import Iterator
from typing import Any

from tracekit.core import jsonish
from tracekit.core.gaps import Gap
from tracekit.core.jsonish import Json, as_dicts, as_str
from tracekit.core.transcript import Message, Tool
from tracekit.importers import fields
from tracekit.importers.files.inputs import InputFile
from tracekit.importers.files.scanning import compact
from tracekit.importers.formats import omissions
from tracekit.importers.formats.sharegpt import markup
from tracekit.importers.formats.sharegpt.turns import add_turn
from tracekit.importers.importer import FoundRun, Importer
from tracekit.providers.dialects import openai_chat
from tracekit.transcripts.logs import Log

_PREFERENCE_PAIR = Gap("unknown-choice", "the last answer is a pair of `chosen` and `rejected`")


def _turns(record: Json) -> list[Any] | None:
    """Return the turns of a record, or None if it has none. A table may hold them as JSON text."""
    conversations = record.get("conversations")
    if isinstance(conversations, list):
        return conversations
    chat = as_str(record.get("chat"))
    if chat.lstrip().startswith("USER:"):
        return markup.split_glaive_chat(chat)
    return fields.as_list(conversations) or None


def recognises(source: InputFile) -> bool:
    for record in source.preview_without_chats:
        if any("from" in turn or "role" in turn for turn in as_dicts(_turns(record))):
            return True
        # A value that is too long for the preview is None there.
        if "conversations" in record and record["conversations"] is None:
            return True
    return False


def split(source: InputFile) -> Iterator[FoundRun]:
    for value, record in source.objects():
        if _turns(record) is None:
            source.report_bad(value.line, "it has no list of `conversations`")
        else:
            yield FoundRun(compact(value.raw), scenario=as_str(record.get("scenario")) or None)


def read(record: bytes) -> Log:
    line = jsonish.loads(record)
    log = Log([], model=as_str(line.get("model")) or None)
    if as_str(line.get("system")):
        log.add(Message("system", line["system"]))
    for turn in omissions.listed_objects(_turns(line), "a turn", log.gaps):
        add_turn(log, turn)
    log.tools = _read_tools(line, log.messages)
    log.facts = {key: fields.as_score(line[key]) for key in fields.SCORE_KEYS if key in line}
    if line.get("chosen") and line.get("rejected"):
        log.add_gap(_PREFERENCE_PAIR)
    # Hermes Agent writes these.
    if line.get("completed") is False or line.get("partial") is True:
        log.incomplete = "its record says that it was not completed"
    return log


def _read_tools(line: Json, messages: list[Message]) -> list[Tool] | None:
    tools = line.get("tools")
    if isinstance(tools, str):
        tools = jsonish.loads_or(tools)
    if not tools and messages and messages[0].role == "system":
        tools = markup.tools_in_prompt(messages[0].text) or tools
    if not isinstance(tools, list):
        return None
    # A table may hold each tool as JSON text.
    return openai_chat.read_tools([jsonish.loads_or(tool) if isinstance(tool, str) else tool for tool in tools])


IMPORTER = Importer(recognises, split, read)
