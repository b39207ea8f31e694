"""Gemini CLI's checkpoints, which `/chat save` and `/chat share` write: a history in the shape of the Gemini API."""

from collections.abc import Iterator

from tracekit.core import jsonish
from tracekit.core.gaps import EVERYTHING, Gap, unknown_content
from tracekit.core.jsonish import Json, as_dicts
from tracekit.importers.endings import MESSAGES_LOST, NEVER_ENDED
from tracekit.importers.files.inputs import InputFile
from tracekit.importers.formats import omissions
from tracekit.importers.formats.gemini_cli import tools
from tracekit.importers.importer import FoundRun
from tracekit.providers.drafts import flag_text_beside_results, join_assistant_items
from tracekit.transcripts.logs import Log

# Gemini CLI puts these in the model's mouth, after its own opening and after a summary.
_GIVEN_REPLIES = ("Got it. Thanks for the context!", "Got it. Thanks for the additional context!")
_SUMMARISED = Gap("missing", "a summary has replaced the start of the conversation", EVERYTHING)


def _is_content(item: Json) -> bool:
    # OpenTelemetry's and the AI SDK's messages have `parts` too, but each of those has a type.
    if item.keys() != {"role", "parts"} or item["role"] not in ("user", "model"):
        return False
    return not any("type" in block for block in as_dicts(item["parts"]))


def is_checkpoint(first_record: Json) -> bool:
    """Recognise a checkpoint, which is a list of contents, or an object with that list as its `history`."""
    if "messages" in first_record:
        return False
    return _is_content(first_record) or any(map(_is_content, as_dicts(first_record.get("history"))[:1]))


def split_checkpoints(source: InputFile) -> Iterator[FoundRun]:
    lists: dict[int | None, list[Json]] = {}  # by the array that holds them
    for value, record in source.objects():
        if isinstance(record.get("history"), list):
            yield _as_run(record, problem=None)
        else:
            lists.setdefault(value.array, []).append(record)
    problem = MESSAGES_LOST if source.bad_records else None
    for contents in lists.values():
        yield _as_run({"history": contents}, problem)


def _as_run(checkpoint: Json, problem: str | None) -> FoundRun:
    stable_items = [jsonish.canonical(content) for content in checkpoint["history"]]
    return FoundRun(jsonish.dumps(checkpoint).encode(), key="", stable_items=stable_items, problem=problem)


def read_checkpoint(checkpoint: Json) -> Log:
    log = Log([])
    messages = []
    for content in omissions.listed_objects(checkpoint.get("history"), "a list of messages", log.gaps):
        if content.get("role") in ("user", "model"):
            messages += tools.read_content(content["role"], content.get("parts"))
        else:
            log.gaps.append(unknown_content("role", content.get("role"), EVERYTHING))
    for message in flag_text_beside_results(join_assistant_items(messages)):
        if message.role == "user" and tools.is_injected(message.text):
            message.continues = True
            if "<state_snapshot>" in message.text:
                log.gaps.append(_SUMMARISED)
        message.seeded = message.role == "assistant" and message.text in _GIVEN_REPLIES
        log.add(message)
        for name in filter(None, map(tools.sub_agent_name, message.calls)):
            log.add_gap(omissions.unseen_sub_agent(name))
    if log.messages and (log.messages[-1].role != "assistant" or log.messages[-1].calls):
        log.incomplete = NEVER_ENDED
    return log
