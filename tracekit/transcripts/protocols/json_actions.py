"""This is the protocol `json-actions`, in which the first JSON object in a reply is its calls or its final answer."""

import json
import re
from itertools import islice

from tracekit.core import jsonish
from tracekit.core.jsonish import Json
from tracekit.core.transcript import Call
from tracekit.transcripts.protocols.protocol import Action, TextProtocol, UnreadableResults

_THINKING = re.compile(r"<think>.*?(?:</think>|\Z)", re.DOTALL)
_CODE_FENCE = re.compile(r"```\w*")
_OBJECT_START = re.compile(r'\{\s*["}]')
# Each failed attempt to parse an object may read to the end of the text.
_MAX_ATTEMPTS = 200


def read_action(text: str) -> Action:
    split = split_first_object(_THINKING.sub("", text))
    if split is None:
        return Action(text, malformed="no JSON object found")
    action, prose = split
    if "calls" in action or "tool" in action:
        entries = action.get("calls", [action])
        are_calls = isinstance(entries, list) and entries and all(map(_is_call, entries))
        if not are_calls:
            return Action(text, malformed='each call needs a "tool" name, and "args" must be an object')
        calls = tuple(Call(entry["tool"], jsonish.dumps(entry.get("args") or {})) for entry in entries)
        return Action(prose, calls=calls)
    if "final" in action:
        return Action(jsonish.as_text(action["final"]), status=jsonish.as_text(action.get("status")) or "done")
    return Action(text, malformed='the object has neither "calls", "tool" nor "final"')


def read_results(text: str) -> list[str] | None:
    label, _, rest = text.lstrip().partition(":")
    if label == "Observations":
        results = jsonish.loads_or(rest)
        if not isinstance(results, list):
            raise UnreadableResults
        return [jsonish.as_text(result) for result in results]
    if label == "Parse error":  # it has no results, but isn't the user speaking either
        return []
    return None


def split_first_object(text: str) -> tuple[Json, str] | None:
    """Return the first JSON object in a text, and the text around it without code fences. Returns None if none."""
    for match in islice(_OBJECT_START.finditer(text), _MAX_ATTEMPTS):
        start = match.start()
        try:
            _, end = json.JSONDecoder(strict=False).raw_decode(text, start)
            action = jsonish.loads(text[start:end])
        except (ValueError, RecursionError):
            continue
        prose = _CODE_FENCE.sub("", text[:start] + text[end:]).strip()
        return action, prose
    return None


def _is_call(entry: object) -> bool:
    return isinstance(entry, dict) and isinstance(entry.get("tool"), str) and isinstance(entry.get("args") or {}, dict)


PROTOCOL = TextProtocol(read_action, read_results)
