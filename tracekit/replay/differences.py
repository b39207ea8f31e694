"""Explaining a miss: how a request differs from the nearest stored one, and the mask that would hide that."""

import re
import shlex
from bisect import bisect_left
from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import Any, NamedTuple

from tracekit.core import jsonish
from tracekit.core.text import clip
from tracekit.replay.matching import MASKED, Canonical
from tracekit.replay.tape import Tape

_CANDIDATES, _SHOWN, _CONTEXT, _MAX_MASKS = 30, 4, 40, 8
_ABSENT = object()
# What tends to differ from one day or machine to the next, most specific first.
_VOLATILE_TEXT = (
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*",
    r"\d{4}-\d\d-\d\d",
    r"(\w+day, )?[A-Z][a-z]+ \d\d?, \d{4}",
    r"\d\d?:\d\d:\d\d",
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
)


class Difference(NamedTuple):
    path: str
    stored: Any
    asked: Any


def explain(tape: Tape, asked: Canonical) -> list[str]:
    if tape.has(asked):
        return ["This request was stored, but it has been made more often now than it was then."]
    stored = tape.requests()
    if not (same_route := [one for one in stored if one.route == asked.route]):
        routes = ", ".join(islice(dict.fromkeys(one.route for one in stored), 3))
        return [f"Nothing was stored for that method and path; the run has {routes or 'no exchanges'}."]
    value = _value(asked)
    likely = dict.fromkeys([*same_route[:1], *sorted(same_route, key=lambda one: abs(len(one.body) - len(asked.body)))])
    compared = (list(_differences(_value(one), value, "")) for one in islice(likely, _CANDIDATES))
    differences = min(compared, key=lambda found: sum(map(_size, found)))
    lines = ["Against the nearest stored request:"]
    for path, was, now in differences[:_SHOWN]:
        was, now = (_text(one) for one in (was, now))
        start = max(len(_lead(was, now)) - _CONTEXT, 0)
        lines += [
            f"  {path or 'body'}",
            *(f"    {sign} {'…' * bool(start)}{clip(text[start:], 150)}" for sign, text in (("-", was), ("+", now))),
        ]
    if len(differences) > _SHOWN:
        lines.append(f"  and {len(differences) - _SHOWN} more differences")
    if masks := _masks(differences)[:_MAX_MASKS]:
        words = [word for mask in masks for word in mask]
        lines.append(f"If that doesn't matter, mask it: {shlex.join(words)}")
    return lines


def _lead(was: str, now: str) -> str:
    """What two texts begin with."""
    return was[: bisect_left(range(1, len(was) + 1), True, key=lambda size: was[:size] != now[:size])]


def _value(request: Canonical) -> Any:
    return jsonish.loads_or(request.body, request.body.decode(errors="replace"))


def _text(value: Any) -> str:
    return "(absent)" if value is _ABSENT else value if isinstance(value, str) and value else jsonish.dumps(value)


def _size(difference: Difference) -> int:
    was, now = _text(difference.stored), _text(difference.asked)
    start = len(_lead(was, now))
    return 1 + len(was) + len(now) - 2 * (start + len(_lead(was[start:][::-1], now[start:][::-1])))


def _differences(stored: Any, asked: Any, path: str) -> Iterator[Difference]:
    pairs: Iterator[tuple[object, tuple[Any, Any]]]
    if isinstance(stored, dict) and isinstance(asked, dict):
        pairs = ((key, (stored.get(key, _ABSENT), asked.get(key, _ABSENT))) for key in stored | asked)
    elif isinstance(stored, list) and isinstance(asked, list):
        pairs = enumerate(zip_longest(stored, asked, fillvalue=_ABSENT))
    else:
        if isinstance(stored, str) and isinstance(asked, str) and stored.count("\n") == asked.count("\n"):
            lines = zip(stored.split("\n"), asked.split("\n"), strict=True)
            yield from (Difference(path, was, now) for was, now in lines if was != now)
        elif type(stored) is not type(asked) or stored != asked:
            yield Difference(path, stored, asked)
        return
    for key, (was, now) in pairs:
        yield from _differences(was, now, f"{path}.{key}".removeprefix("."))


def _masks(differences: list[Difference]) -> list[tuple[str, str]]:
    """Options that hide the differences. Patterns apply in order, so each is found in what the earlier ones leave."""
    patterns: list[str] = []
    paths: list[str] = []
    for path, was, now in differences:
        if isinstance(was, str) and isinstance(now, str):
            for pattern in patterns:
                was, now = re.sub(pattern, MASKED, was), re.sub(pattern, MASKED, now)
            if (found := _patterns(was, now)) is not None:
                patterns += found
                continue
        if path and not path[-1].isdigit():
            paths.append(path)
    return [("--mask-pattern", one) for one in patterns] + [("--mask-path", one) for one in dict.fromkeys(paths)]


def _patterns(was: str, now: str) -> list[str] | None:
    """Those that make two texts the same, if there are some."""
    patterns, ours, theirs = [], was, now
    for pattern in (*_VOLATILE_TEXT, *_folders(was, now)):
        if any(found[0] not in theirs for found in re.finditer(pattern, ours)):
            patterns.append(pattern)
            ours, theirs = re.sub(pattern, MASKED, ours), re.sub(pattern, MASKED, theirs)
    if ours == theirs:
        return patterns
    label = re.search(r"[^\n]{3,40}[:=] ?(?=\S*$)", _lead(was, now))
    return [_escaped(label[0].lstrip()) + ".*"] if label else None


def _folders(was: str, now: str) -> list[str]:
    """A pattern for the two working directories, where the texts part inside a path."""
    start = re.search(r"/[\w./-]*$", _lead(was, now))
    paths = [re.match(r"[\w./-]*", text[start.start() :]) for text in (was, now)] if start else []
    if not paths:
        return []
    ours, theirs = (found[0].rstrip(".").split("/") if found else [] for found in paths)
    while len(ours) > 2 < len(theirs) and ours[-1] == theirs[-1]:
        del ours[-1], theirs[-1]
    folders = sorted(("/".join(ours), "/".join(theirs)), key=len, reverse=True)
    return ["|".join(map(_escaped, folders))]


def _escaped(text: str) -> str:
    return re.sub(r"[][\\.^$*+?{}|()]", r"\\\g<0>", text)
