"""The threads of a session: the main one, and one for each sub-agent.

Over the releases, a sub-agent's lines have been in the session's file, in its progress lines, and in files of their
own. This module sorts them into threads, finds the call that each serves, and puts all lines in one order.
"""

import re
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from msgspec import Struct

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, as_dict, as_dicts, as_str
from tracekit.importers import fields
from tracekit.importers.formats.claude_code.inputs import details_of_result, read_input
from tracekit.importers.formats.claude_code.lines import (
    COPIED_HISTORY,
    SUB_AGENT_FILE,
    SUB_AGENT_PROGRESS,
    content_of,
    is_message,
)
from tracekit.importers.formats.claude_code.rewinds import rewound_uuids

DELEGATING_TOOLS = ("Agent", "Task")

_AGENT_ID_IN_RESULT = re.compile(r"\bagentId: ([\w-]+)")


class Thread(Struct, eq=False):
    """One agent's side of a session."""

    agent_type: str = ""
    call_ids: list[str] = []  # of the calls that it serves; a sub-agent that is resumed has several
    prompt: str | None = None


class Entry(NamedTuple):
    """A line, with the thread that it belongs to."""

    line: Json
    thread: Thread


class Session:
    """The lines of a stored record that count, in the order in which they happened."""

    def __init__(self, lines: list[Json]) -> None:
        self.main = Thread()
        self.copied: set[str] = set()  # the uuids of the lines that an earlier session wrote
        self._threads: dict[str, Thread] = {}  # by a sub-agent's id, or else its call's or its first line's
        self._threads_by_uuid: dict[str, Thread] = {}
        own_entries, entries_from_files = self._sort_into_threads(lines)
        self._link_calls(own_entries + entries_from_files)
        entries = self._merge(own_entries, _without_repeats(entries_from_files, own_entries))
        self.entries = self._without_rewound(_without_repeats(entries, []))

    @property
    def sub_agents(self) -> list[Thread]:
        return list(self._threads.values())

    def _sort_into_threads(self, lines: list[Json]) -> tuple[list[Entry], list[Entry]]:
        """Return the entries of the session's own file, and those of its sub-agents' files."""
        files = [line for line in lines if line.get("type") == SUB_AGENT_FILE]
        from_files = [entry for file in files for entry in self._entries_of_file(file)]
        threads_with_files = {entry.thread for entry in from_files if is_message(entry.line)}
        own = []
        for line in lines:
            kind = line.get("type")
            progress = as_dict(line.get("data")) if kind == "progress" else {}
            if kind == COPIED_HISTORY:
                self.copied.update(map(as_str, fields.as_list(line.get("uuids"))))
            elif progress.get("type") in SUB_AGENT_PROGRESS:
                thread = self._thread(as_str(progress.get("agentId")), as_str(line.get("parentToolUseID")))
                # Later lines may name this one as their parent, so it stays in the main thread too.
                own.append(Entry(line | {"type": "tool_progress"}, self.main))
                if thread not in threads_with_files:
                    message = {"timestamp": line.get("timestamp"), "uuid": line.get("uuid")}
                    own.append(Entry(message | as_dict(progress.get("message")), thread))
            elif kind != SUB_AGENT_FILE:
                own.append(Entry(line, self._thread_of(line)))
            if line.get("forkedFrom"):
                self.copied.add(as_str(line.get("uuid")))
        self.copied.discard("")
        return own, from_files

    def _entries_of_file(self, file: Json) -> list[Entry]:
        lines = as_dicts(file.get("lines"))
        agent_id = next((line["agentId"] for line in lines if as_str(line.get("agentId"))), as_str(file.get("agentId")))
        thread = self._thread(agent_id, as_str(file.get("toolUseId")))
        thread.agent_type = as_str(file.get("agentType"))
        return [Entry(line, thread) for line in lines]

    def _thread(self, agent_id: str, call_id: str = "") -> Thread:
        thread = self._threads.setdefault(agent_id or call_id, Thread())
        if call_id and call_id not in thread.call_ids:
            thread.call_ids.append(call_id)
        return thread

    def _thread_of(self, line: Json) -> Thread:
        uuid = as_str(line.get("uuid"))
        call_id = as_str(line.get("parent_tool_use_id"))
        if call_id and is_message(line):
            return self._thread("", call_id)
        if not line.get("isSidechain"):
            return self.main
        agent_id = as_str(line.get("agentId"))
        thread = None if agent_id else self._threads_by_uuid.get(as_str(line.get("parentUuid")))
        thread = thread or self._thread(agent_id or uuid or "side")
        if uuid:
            self._threads_by_uuid[uuid] = thread
        return thread

    def _link_calls(self, entries: list[Entry]) -> None:
        """Find the calls that each thread serves: by the agent's id in a result, or else by the prompt."""
        delegations: dict[str, Json] = {}  # the arguments, by call id
        for line, thread in entries:
            if thread is not self.main and thread.prompt is None and line.get("type") == "user" and is_message(line):
                thread.prompt = "".join(message.text for message in read_input(line)[-1:]).strip()
            for block in _blocks(line):
                if block.get("type") == "tool_use" and block.get("name") in DELEGATING_TOOLS:
                    delegations[as_str(block.get("id"))] = as_dict(block.get("input"))
                elif block.get("type") == "tool_result":
                    self._link_result(line, block, delegations)

        served = {call_id for thread in self.sub_agents for call_id in thread.call_ids}
        unserved: dict[str | None, deque[str]] = {}  # by prompt
        for call_id, arguments in delegations.items():
            if call_id not in served:
                unserved.setdefault(as_str(arguments.get("prompt")).strip(), deque()).append(call_id)
        order = {call_id: number for number, call_id in enumerate(delegations)}
        for thread in self.sub_agents:
            if not thread.call_ids and unserved.get(thread.prompt):
                thread.call_ids.append(unserved[thread.prompt].popleft())
            for call_id in sorted(order.keys() & thread.call_ids, key=order.__getitem__):
                thread.agent_type = thread.agent_type or as_str(delegations[call_id].get("subagent_type"))

    def _link_result(self, line: Json, result: Json, delegations: dict[str, Json]) -> None:
        call_id = as_str(result.get("tool_use_id"))
        agent_id = as_str(details_of_result(line).get("agentId"))
        if not agent_id and call_id in delegations:
            agent_id = "".join(_AGENT_ID_IN_RESULT.findall(jsonish.as_text(result.get("content")))[-1:])
        if agent_id in self._threads:
            self._thread(agent_id, call_id)

    def _merge(self, own: list[Entry], from_files: list[Entry]) -> list[Entry]:
        """Put the entries of other files among the session's own by their times, but never before their call."""
        if not from_files:
            return own
        times = list(accumulate((_time_of(entry) for entry in own), max))
        first_message = next((position for position, entry in enumerate(own) if is_message(entry.line)), 0)
        call_positions = {call_id: position for position, entry in enumerate(own) for call_id in _call_ids(entry.line)}
        placed: list[tuple[int, float, Entry]] = [(position, -1, entry) for position, entry in enumerate(own)]
        latest_times: dict[Thread, float] = {}
        for entry in from_files:
            thread = entry.thread
            time = max(_time_of(entry), latest_times.get(thread, 0))
            latest_times[thread] = time
            earliest = call_positions.get(thread.call_ids[0], first_message) if thread.call_ids else first_message
            by_time = bisect_right(times, time) - 1 if time and times and times[-1] else 0
            placed.append((max(by_time, earliest), time, entry))
        return [entry for _, _, entry in sorted(placed, key=lambda item: item[:2])]

    def _without_rewound(self, entries: list[Entry]) -> list[Entry]:
        """Leave out the rewound lines, and the sub-agents that only rewound or copied calls started."""
        rewound = rewound_uuids([line for line, thread in entries if thread is self.main])
        if not rewound and not self.copied:
            return entries
        kept = []
        void_calls: set[str] = set()
        for entry in entries:
            uuid = as_str(entry.line.get("uuid"))
            if entry.thread is self.main:
                is_left_out = uuid in rewound
            else:
                is_left_out = bool(entry.thread.call_ids) and void_calls.issuperset(entry.thread.call_ids)
            if is_left_out or uuid in self.copied:
                void_calls.update(_call_ids(entry.line))
            if not is_left_out:
                kept.append(entry)
        return kept


def _without_repeats(entries: list[Entry], earlier: list[Entry]) -> list[Entry]:
    """Leave out the messages and attachments that were written twice, or that a sub-agent's file copied."""
    seen = {as_str(entry.line.get("uuid")): [entry.line] for entry in earlier}
    kept = []
    for entry in entries:
        uuid = as_str(entry.line.get("uuid"))
        namesakes = seen.setdefault(uuid, [])
        if not uuid:
            kept.append(entry)
        elif not any(_payload(line) == _payload(entry.line) for line in namesakes):
            namesakes.append(entry.line)
            kept.append(entry)
    return kept


def _payload(line: Json) -> object:
    return content_of(line) if is_message(line) else (line.get("type"), line.get("attachment"))


def _time_of(entry: Entry) -> float:
    return fields.as_timestamp(entry.line.get("timestamp")) or 0


def _blocks(line: Json) -> list[Json]:
    return as_dicts(content_of(line)) if is_message(line) else []


def _call_ids(line: Json) -> Iterator[str]:
    return (as_str(block.get("id")) for block in _blocks(line) if block.get("type") == "tool_use")
