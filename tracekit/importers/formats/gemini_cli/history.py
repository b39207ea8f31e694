"""The lines of a saved Gemini CLI session, and the messages that they come to after updates and rewinds.

A session in JSON Lines is a header, and then messages, which are written again whenever they change, and edits. The
older form, one JSON document, is a header that holds its `messages`.
"""

from typing import Any

from tracekit.core.gaps import EVERYTHING, Gap, unknown_content
from tracekit.core.jsonish import Json, as_dicts, as_str
from tracekit.importers.formats.omissions import listed_objects

_PATCH_KEYS = ("updates", "removeIds", "orderIds")


def is_header(line: Json) -> bool:
    if "sessionId" not in line or "type" in line:
        return False
    # The chat format allows any key beside its `messages`.
    if any("role" in message for message in as_dicts(line.get("messages"))):
        return False
    return "projectHash" in line or ("startTime" in line and "messages" in line)


class History:
    """The messages of one session as they happened, without those that the user rewound.

    Gemini CLI also edits the file to match the model's context: it masks old results, and drops what it has
    summarised. Those edits don't undo anything, so the first form of each message is kept.
    """

    def __init__(self, session_id: str) -> None:
        self.session_id = session_id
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
            self.gaps.append(unknown_content("record", next(iter(line), None), EVERYTHING))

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


def read_history(lines: list[Json]) -> History:
    history = History(as_str(next(filter(is_header, lines), {}).get("sessionId")))
    for line in lines:
        history.add_line(line)
    return history
