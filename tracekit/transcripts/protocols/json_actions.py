"""`json-actions`: the first JSON object in a response is its calls, or its final answer."""

import json
import re
from itertools import islice

from tracekit.core import jsonish
from tracekit.core.jsonish import Json
from tracekit.core.transcript import Call
from tracekit.transcripts.protocols.protocol import Action

_THINKING = re.compile(r"<think>.*?(?:</think>|\Z)", re.S)
_FENCE = re.compile(r"```\w*")
_OBJECT_START = re.compile(r'\{\s*["}]')
# Each failed attempt may read to the end of the text.
_MAX_ATTEMPTS = 200


def read_action(text: str) -> Action:
    visible = _THINKING.sub("", text)
    found = _first_object(visible)
    if found is None:
        return Action(text, malformed="no JSON object found")
    action, prose = found
    if "calls" in action or "tool" in action:
        wanted = action.get("calls", [action])
        if not (wanted and isinstance(wanted, list) and all(map(_is_call, wanted))):
            return Action(text, malformed='each call needs a "tool" name, and "args" must be an object')
        return Action(prose, tuple(Call(one["tool"], jsonish.dumps(one.get("args") or {})) for one in wanted))
    if "final" in action:
        return Action(jsonish.as_text(action["final"]), status=jsonish.as_text(action.get("status")) or "done")
    return Action(text, malformed='the object has neither "calls", "tool" nor "final"')


def read_results(text: str) -> list[str] | None:
    label, _, rest = text.lstrip().partition(":")
    if label == "Observations":
        results = jsonish.loads_or(rest)
        return [jsonish.as_text(result) for result in results] if isinstance(results, list) else []
    return [] if label == "Parse error" else None


def _first_object(text: str) -> tuple[Json, str] | None:
    """It, and the text around it."""
    for start in islice(_OBJECT_START.finditer(text), _MAX_ATTEMPTS):
        try:
            _, end = json.JSONDecoder(strict=False).raw_decode(text, start.start())
            action = jsonish.loads(text[start.start() : end])
        except (ValueError, RecursionError):
            continue
        return action, _FENCE.sub("", text[: start.start()] + text[end:]).strip()
    return None


def _is_call(value: object) -> bool:
    return isinstance(value, dict) and isinstance(value.get("tool"), str) and isinstance(value.get("args") or {}, dict)
