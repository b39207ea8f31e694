"""`{$fact: path}` and `{$result: pattern}`: values that each run supplies for itself."""

import re
from typing import Any

from tracekit.checks.patterns import Pattern
from tracekit.checks.values import Data, Invalid, Missing, Spelled
from tracekit.core import jsonish
from tracekit.core.transcript import Transcript

REFERENCES = ("$fact", "$result")


def is_reference(value: Any) -> bool:
    return isinstance(value, dict) and not isinstance(value, Data) and any(key in value for key in REFERENCES)


def check_reference(reference: dict[str, Any]) -> None:
    [(key, argument), *others] = sorted(reference.items(), key=lambda pair: pair[0] not in REFERENCES)
    if others or not isinstance(argument, str) or not argument:
        raise Invalid(f"{key} stands alone in its mapping, and takes {'a path' if key == '$fact' else 'a pattern'}")
    if key == "$result":
        Pattern(argument)


def fact(transcript: Transcript, path: str) -> Any:
    try:
        return jsonish.lookup(transcript.facts, path)
    except LookupError:
        has = ", ".join(list(transcript.facts)[:8]) or "none"
        raise Missing(f"the run has no fact {path!r} (its facts: {has})") from None


def resolve(value: Any, transcript: Transcript) -> Any:
    """`value` with each reference replaced by what it is in this run."""
    if isinstance(value, list):
        return [resolve(item, transcript) for item in value]
    if not isinstance(value, dict):
        return value
    if "$fact" in value:
        return _as_data(fact(transcript, value["$fact"]))
    if "$result" in value:
        return _in_latest_result(Pattern(value["$result"]), transcript.whole)
    return {key: resolve(item, transcript) for key, item in value.items()}


def _as_data(value: Any) -> Any:
    if isinstance(value, dict):
        return Data({key: _as_data(item) for key, item in value.items()})
    return [_as_data(item) for item in value] if isinstance(value, list) else value


def _in_latest_result(pattern: Pattern, run: Transcript) -> str:
    for call in reversed(run.calls):
        found = pattern.search(call.result or "")
        if found and (text := found[1] if found.re.groups else found[0]):
            return Spelled(text) if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", text) else text
    raise Missing(f"no tool result matches {pattern}")
