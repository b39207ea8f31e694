"""Claude Code's notifications that a background agent or command has ended.

One joins whichever request comes next: as a message of its own, as a block, or at the end of a tool's result. So they
are taken out of the requests before those are compared.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from tracekit.core import jsonish
from tracekit.core.exchange import Exchange, shared_start
from tracekit.replay.history import is_later_message
from tracekit.replay.masks import Masks

_TASK_BEGUN = re.compile(rb"/tasks/\w+\.output|Monitor started \(task ")
_TASK_ID = re.compile(r"<task-id>([^<]*)")
# What may lead up to a notification, in the same text or in a block of its own.
_TOOLS_USED = r"<tools-used-before-summary>[^<]*</tools-used-before-summary>"
_PREAMBLE = r"\[SYSTEM NOTIFICATION[^<]{0,2000}+"
_BODY = r"<task-notification>(?:(?!</?task-notification>).)*+</task-notification>"
_NOTIFICATION = re.compile(rf"(?:{_PREAMBLE})?(?P<body>{_BODY})\s*|{_TOOLS_USED}\s*", re.DOTALL)
_EMPTY_REMINDER = re.compile(r"<system-reminder>\s*</system-reminder>\s*")
_CALL_ID = re.compile(r"<tool-use-id>([^<]*)")
_ENDING = re.compile(r"<status>[^<]*</status>|\(exit code \d+\)")
_FAILED = "<status>failed</status>"
# What a watched command printed. How its lines are shared among notifications depends on their timing.
_EVENT = re.compile(r"<event>(.*)</event>", re.DOTALL)


class Notifications:
    """The notifications of a stored run, and the way to leave them out of a request."""

    def __init__(self, exchanges: list[Exchange], masks: Masks) -> None:
        self._masks = masks
        self.has_background_work = False
        # By the id of a task, the requests that were the first to tell of one of its endings.
        self.first_told: dict[str, list[Exchange]] = {}
        self._endings: dict[str, set[str]] = {}  # by the id of the call that began the task
        self._without: dict[bytes, bytes] = {}  # by piece; empty for one that has nothing else
        self._event_lines: set[str] = set()
        seen: set[str] = set()
        for exchange, piece in _new_pieces(exchanges):
            if _TASK_BEGUN.search(piece):
                self.has_background_work = True
            if b"<task-id>" not in piece:
                continue
            for notification in re.findall(_BODY, piece.decode(errors="replace")):
                task_id = _TASK_ID.search(notification)
                if task_id and notification not in seen:
                    seen.add(notification)
                    self.has_background_work = True
                    self.first_told.setdefault(task_id[1], []).append(exchange)
                    call_id, ending = _call_and_ending(notification)
                    self._endings.setdefault(call_id, set()).add(ending)
                    self._event_lines.update(_event_lines_in(_unescaped(notification)))

    def leave_out(self, pieces: Sequence[bytes]) -> Sequence[bytes]:
        """Return a request's pieces without its notifications, and without the answers that were only repeated."""
        if not self.has_background_work:
            return pieces
        kept: list[bytes] = []
        follows_notification = False
        for piece in pieces:
            if piece not in self._without:
                self._without[piece] = self._piece_without(piece)
            rest = self._without[piece]
            is_repeated = follows_notification and kept[-1:] == [rest]
            if rest and not is_repeated:
                kept.append(rest)
            follows_notification = not rest
        return kept

    def before_last_answer(self, pieces: Sequence[bytes]) -> list[bytes] | None:
        """If a request only adds notifications to the model's answer, return the request which had that answer."""
        kept = list(self.leave_out(pieces))
        if len(kept) == len(pieces):
            return None
        for position in reversed(range(len(kept))):
            if is_later_message(kept[position]):
                message = jsonish.as_dict(jsonish.loads_or(kept.pop(position).partition(b",")[2]))
                return kept if message.get("role") == "assistant" else None
        return None

    def _piece_without(self, piece: bytes) -> bytes:
        start = piece.find(b"{")
        is_message = start > 0 and piece[:start].strip() in (b"[", b",")
        message = jsonish.loads_or(piece[start:]) if is_message else None
        if not isinstance(message, dict) or message.get("role") not in ("user", "system", "assistant"):
            return piece
        is_models = message["role"] == "assistant"
        message["content"] = self._content_without(message.get("content"), is_models=is_models)
        if not message["content"] and not is_models and is_later_message(piece):
            return b""
        return piece[:start] + jsonish.canonical(message)

    def _content_without(self, content: Any, *, is_models: bool) -> Any:
        """Return content as a list of blocks, with no mark for caching: both depend on which message is the last."""
        if isinstance(content, str):
            content = [{"type": "text", "text": content}]
        if not isinstance(content, list):
            return content
        blocks = []
        for block in content:
            if isinstance(block, dict):
                block.pop("cache_control", None)
                if block.get("type") == "tool_result":
                    block["content"] = self._content_without(block.get("content"), is_models=False)
                elif isinstance(block.get("text"), str) and not is_models:
                    block["text"] = self._text_without(block["text"])
                    if not block["text"]:
                        continue
            blocks.append(block)
        return blocks

    def _text_without(self, text: str) -> str:
        text = _NOTIFICATION.sub(self._what_must_match, text)
        # The client trims a text before it adds to it.
        return _EMPTY_REMINDER.sub("", text).strip()

    def _what_must_match(self, notification: re.Match[str]) -> str:
        """Keep a notification that tells something which the stored ones didn't, so that its request misses."""
        body = notification["body"] or ""
        news = [line for line in _event_lines_in(body) if not self._was_printed(line)]
        if not self._ends_as_stored(body):
            _, ending = _call_and_ending(body)
            news.insert(0, ending)
        # The news leads, since a diff shows only the start. On lines of its own, it is recognised in a retry.
        return "\n".join(["", *news, notification[0]]) if news else ""

    def _ends_as_stored(self, notification: str) -> bool:
        call_id, ending = _call_and_ending(notification)
        if call_id in self._endings:
            return ending in self._endings[call_id]
        # The stored run never heard of an end. A task may be quicker now, but a server that crashes is news.
        return _FAILED not in ending

    def _was_printed(self, line: str) -> bool:
        return line in self._event_lines or self._masked(line) in self._masked_event_lines

    @cached_property
    def _masked_event_lines(self) -> set[str]:
        return set(map(self._masked, self._event_lines))

    def _masked(self, line: str) -> str:
        return self._masks.mask_text(self._masks.clean(line.encode(errors="replace")).decode(errors="replace"))


def _unescaped(text_in_json: str) -> str:
    return jsonish.as_str(jsonish.loads_or(f'"{text_in_json}"'))


def _event_lines_in(notification: str) -> list[str]:
    event = _EVENT.search(notification.partition("<result>")[0])
    return event[1].splitlines() if event else []


def _call_and_ending(notification: str) -> tuple[str, str]:
    """Return the id of the call that began a notification's task, and how the task ended."""
    before_result = notification.partition("<result>")[0]
    call_id = _CALL_ID.search(before_result)
    return call_id[1] if call_id else "", " ".join(_ENDING.findall(before_result))


def _new_pieces(exchanges: list[Exchange]) -> Iterator[tuple[Exchange, bytes]]:
    """Yield the pieces of each request, but for the start that it shares with the one before it."""
    last_pieces: Sequence[bytes] = ()
    for exchange in exchanges:
        pieces = exchange.request_pieces
        for piece in pieces[shared_start(last_pieces, pieces) :]:
            yield exchange, piece
        last_pieces = pieces
