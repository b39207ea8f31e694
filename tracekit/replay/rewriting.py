"""Replacing names in a stored response, also where a stream has split one over several events."""

import base64
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from tracekit.core import jsonish
from tracekit.core.wire import eventstream

# An event on a line of its own: a server-sent one, or one of a WebSocket or of newline-delimited JSON.
_EVENT_LINE = re.compile(rb"^((?:data: ?)?)(\{.*\})(?=\r?$)", re.MULTILINE)
# The fields that say which block, call or choice a piece of text continues.
_POSITION_KEYS = ("index", "item_id", "output_index", "content_index", "contentBlockIndex")
# The provider signs its reasoning, and would refuse an altered copy if the replay went live.
_SIGNED_KEYS = ("thinking", "reasoningContent", "reasoning_details")


class Substitution(NamedTuple):
    """What to replace: each match of one of the patterns that `new_names` has."""

    patterns: Sequence[re.Pattern[bytes]]
    new_names: Mapping[bytes, bytes]

    def apply(self, fragments: list[bytes]) -> list[bytes]:
        """Replace in the text that some fragments make up. A new name goes in the one where the old name began."""
        for pattern in self.patterns:
            text = b"".join(fragments)
            matches = [match for match in pattern.finditer(text) if match[0] in self.new_names]
            if matches:
                fragments = self._splice(text, fragments, matches)
        return fragments

    def _splice(self, text: bytes, fragments: list[bytes], matches: list[re.Match[bytes]]) -> list[bytes]:
        ends = list(accumulate(map(len, fragments)))
        matches_by_fragment = defaultdict(list)
        for match in matches:
            matches_by_fragment[bisect_right(ends, match.start())].append(match)
        replaced = []
        position = 0
        for number, end in enumerate(ends):
            parts = []
            for match in matches_by_fragment[number]:
                parts += [text[position : match.start()], self.new_names[match[0]]]
                position = match.end()
            parts.append(text[position:end])
            position = max(position, end)
            replaced.append(b"".join(parts))
        return replaced


class _Slot(NamedTuple):
    """The place of a string in an event."""

    event_number: int
    container: Any
    key: str | int


def rewrite_response(body: bytes, substitution: Substitution) -> bytes:
    """Apply a substitution to the strings of a response. The events that it doesn't change keep their bytes."""
    if eventstream.is_eventstream(body):
        return _rewrite_frames(body, substitution)
    if jsonish.loads_or(body) is not None:
        return _rewrite_events([body], substitution)[0]
    events = iter(_rewrite_events([line[2] for line in _EVENT_LINE.finditer(body)], substitution))
    return _EVENT_LINE.sub(lambda line: line[1] + next(events), body)


def _rewrite_frames(body: bytes, substitution: Substitution) -> bytes:
    frames = list(eventstream.frames(body))
    events = [frame.wrapped or frame.payload for frame in frames]
    encoded = []
    for frame, event, new_event in zip(frames, events, _rewrite_events(events, substitution), strict=True):
        if new_event == event:
            payload = frame.payload
        elif frame.wrapped:
            payload = jsonish.dumps({"bytes": base64.b64encode(new_event).decode()}).encode()
        else:
            payload = new_event
        encoded.append(frame._replace(payload=payload).encode())
    torn_end = body[sum(frame.size for frame in frames) :]
    return b"".join(encoded) + torn_end


def _rewrite_events(texts: list[bytes], substitution: Substitution) -> list[bytes]:
    """Rewrite JSON texts, taking the strings that are at the same place in each for fragments of one text."""
    events = [jsonish.loads_or(text) for text in texts]
    slots_by_place: dict[str, list[_Slot]] = defaultdict(list)
    for number, event in enumerate(events):
        for place, container, key in _strings(event, place=""):
            slots_by_place[place].append(_Slot(number, container, key))

    changed = set()
    for slots in slots_by_place.values():
        fragments = [slot.container[slot.key].encode(errors="surrogatepass") for slot in slots]
        for slot, fragment, new_fragment in zip(slots, fragments, substitution.apply(fragments), strict=True):
            if new_fragment != fragment:
                slot.container[slot.key] = new_fragment.decode(errors="surrogatepass")
                changed.add(slot.event_number)
    for number, event in enumerate(events):
        if _rename_keys(event, substitution):
            changed.add(number)
    return [jsonish.dumps(events[number]).encode() if number in changed else text for number, text in enumerate(texts)]


def _rename_keys(value: Any, substitution: Substitution) -> bool:
    """Rewrite the keys that are paths, as in a call's contents by file name. Returns whether any changed."""
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    has_changed = False
    for child in children:
        has_changed |= _rename_keys(child, substitution)
    if isinstance(value, dict) and any("/" in key for key in value):
        items = list(value.items())
        value.clear()
        for key, child in items:
            [new_key] = substitution.apply([key.encode(errors="surrogatepass")])
            value[new_key.decode(errors="surrogatepass")] = child
        has_changed |= list(value) != [key for key, _ in items]
    return has_changed


def _strings(value: Any, place: str) -> Iterator[tuple[str, Any, str | int]]:
    """Yield the place, the container and the key of each string in a value."""
    children: list[tuple[str, str | int]] = []
    if isinstance(value, dict) and value.get("thought") is not True:  # Gemini marks its reasoning so
        position = [value.get(key) for key in ("type", *_POSITION_KEYS)]
        children = [(f"{place}{position}.{key}", key) for key in value if key not in _SIGNED_KEYS]
    elif isinstance(value, list):
        # An item that gives its own index may be anywhere in its event's list.
        children = [
            (place if "index" in jsonish.as_dict(item) else f"{place}.{number}", number)
            for number, item in enumerate(value)
        ]
    for child_place, key in children:
        if isinstance(value[key], str):
            yield child_place, value, key
        else:
            yield from _strings(value[key], child_place)
