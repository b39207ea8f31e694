"""The lines of a saved Gemini CLI session, and the messages that they come to after updates and rewinds.

A session in JSON Lines is a header, and then messages, which are written again whenever they change, and edits. The
older form, one JSON document, is a header that holds its `messages`.
"""

from collections.abc import Iterator
from typing import Any

from tracekit.core import jsonish
from tracekit.core.gaps import Gap, unknown_content
from tracekit.core.jsonish import Json, as_dict, as_dicts, as_str
from tracekit.importers.files.inputs import InputFile
from tracekit.importers.formats.omissions import listed_objects
from tracekit.importers.importer import FoundRun
from tracekit.importers.sessions import split_sessions

_PATCH_KEYS = ("updates", "removeIds", "orderIds")


def is_header(line: Json) -> bool:
    if "sessionId" not in line or "type" in line:
        return False
    # The chat format allows any key beside its `messages`.
    if any("role" in message for message in as_dicts(line.get("messages"))):
        return False
    return "projectHash" in line or ("startTime" in line and "messages" in line)


def split_saved_sessions(source: InputFile) -> Iterator[FoundRun]:
    for run in split_sessions(source, lambda line: as_str(line["sessionId"]) if is_header(line) else None):
        assert isinstance(run.record, bytes)
        run.stable_items = list(dict.fromkeys(_stable_items(jsonish.loads(run.record))))
        yield run


def _stable_items(lines: list[Json]) -> Iterator[bytes]:
    """Yield what a session keeps as it grows, even when Gemini CLI rewrites it, or converts it to JSON Lines."""
    for line in lines:
        if "$rewindTo" in line:
            yield jsonish.canonical(line)
        for message in (line, *as_dicts(line.get("messages")), *as_dicts(as_dict(line.get("$set")).get("messages"))):
            if "type" in message:
                yield jsonish.canonical([message.get("id"), message.get("timestamp")])
            for call in as_dicts(message.get("toolCalls")):
                yield jsonish.canonical([call.get("id"), call.get("name"), call.get("args")])
                if call.get("result"):
                    yield jsonish.canonical(["result", call.get("id")])


class History:
    """The messages of one session as they happened, without those that the user rewound.

    Gemini CLI also edits the file to match the model's context: it masks old results, and drops what it has
    summarised. Those edits don't undo anything, so the first form of each message is kept.
    """

    def __init__(self, header: Json) -> None:
        self.header = header
        self.gaps: list[Gap] = []
        self.messages: dict[str, Json] = {}  # by id
        # The later content of a message, by its id. It shows calls that were never recorded as `toolCalls`.
        self.revised_content: dict[str, Any] = {}

    def add_line(self, line: Json) -> None:
        if is_header(line):
            for message in listed_objects(line.get("messages"), "a list of messages", self.gaps):
                self._put(message)
        elif "type" in line:
            self._put(line)
        elif isinstance(line.get("$rewindTo"), str):
            self._rewind(line["$rewindTo"])
        elif isinstance(line.get("$set"), dict):
            self._revise(line["$set"].get("messages"))
        elif isinstance(line.get("$patch"), dict):
            self._revise(line["$patch"].get("updates"))
            self.gaps += [unknown_content("patch", key) for key in line["$patch"] if key not in _PATCH_KEYS]
        else:
            self.gaps.append(unknown_content("record", next(iter(line), None)))

    def _put(self, message: Json) -> None:
        self.messages[as_str(message.get("id")) or f"unnamed {len(self.messages)}"] = message

    def _revise(self, messages: Any) -> None:
        for message in listed_objects(messages, "a list of messages", self.gaps):
            message_id = as_str(message.get("id"))
            if message_id in self.messages:
                self.messages[message_id] = message | self.messages[message_id]
                self.revised_content[message_id] = message.get("content")
            elif "type" in message:
                self._put(message)

    def _rewind(self, message_id: str) -> None:
        ids = list(self.messages)
        if message_id not in self.messages:
            self.gaps.append(Gap("missing", "the session was rewound to a message that is not in the log"))
            return
        rewound_ids = ids[ids.index(message_id) :]
        types = [self.messages[rewound_id].get("type") for rewound_id in rewound_ids]
        speakers = [kind for kind in types if kind in ("user", "gemini")]
        # Gemini CLI writes the same line when a request fails or is cancelled. The turn's calls have then been run,
        # and nobody took them back.
        if speakers[-1:] == ["user"]:
            return
        for rewound_id in rewound_ids:
            del self.messages[rewound_id]


def read_histories(lines: list[Json]) -> dict[str, History]:
    """Return the sessions in a record by their ids: the run's own, and then those of its sub-agents."""
    first_header = next(filter(is_header, lines), {})
    current = History(first_header)
    histories = {as_str(first_header.get("sessionId")): current}
    for line in lines:
        if is_header(line):
            current = histories.setdefault(as_str(line["sessionId"]), History(line))
        current.add_line(line)
    return histories
