"""The ways to put something unknown into a JSON document, at every place that a walk of it finds."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

NOVEL = "novel"
# What the unknown thing holds. The checks look for it, so a reader may either show it or make a gap.
HIDDEN = "xyzzy"
CONTENT = {"name": HIDDEN, "text": HIDDEN}

TYPE_KEYS = ("type", "event_type", "event", "subtype", "role", "from", "source")
STOP_KEYS = (
    *("finish_reason", "finishReason", "stop_reason", "stopReason"),
    *("done_reason", "termination_reason", "reason", "status"),
)


class Alteration(NamedTuple):
    """A document with one unknown thing in it."""

    how: str  # "item", "type", "field" or "stop"
    path: tuple[str | int, ...]  # to the item, or to the key that was set
    ancestors: tuple[Any, ...]  # the unaltered lists and objects on that path, from the root
    document: Any

    @property
    def place(self) -> str:
        """The path as text, such as `.choices[0].message.role`."""
        return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path)


def alterations(document: Any) -> Iterator[Alteration]:
    """Yield the document with each possible alteration. JSON that is kept in a string is walked too."""
    if isinstance(document, str):
        yield from _within_text(document)
        return
    if isinstance(document, list):
        yield from _new_items(document)
        children = list(enumerate(document))
    elif isinstance(document, dict):
        yield from _new_values(document)
        children = list(document.items())
    else:
        return
    for step, child in children:
        for inner in alterations(child):
            altered = document.copy()
            altered[step] = inner.document
            yield Alteration(inner.how, (step, *inner.path), (document, *inner.ancestors), altered)


def _within_text(text: str) -> Iterator[Alteration]:
    if not text.startswith(("{", "[")):
        return
    try:
        document = json.loads(text)
    except ValueError:
        return
    for inner in alterations(document):
        yield inner._replace(document=json.dumps(inner.document))


def _new_items(items: list[Any]) -> Iterator[Alteration]:
    for position in range(len(items) + 1):
        neighbour = items[max(position - 1, 0)] if items else {}
        unknown_items = [{"type": NOVEL, NOVEL: CONTENT}]
        if isinstance(neighbour, dict):
            unknown_items.append(_unknown_like(neighbour))
        for item in unknown_items:
            yield Alteration("item", (position,), (items,), [*items[:position], item, *items[position:]])


def _unknown_like(neighbour: dict[str, Any]) -> dict[str, Any]:
    """Make an item of an unknown type, in its neighbour's envelope: the same session, time and index."""
    item = {NOVEL: CONTENT}
    for key, value in neighbour.items():
        if key in TYPE_KEYS:
            item[key] = NOVEL
        elif key.lower().replace("_", "") in ("sessionid", "timestamp", "index", "outputindex", "traceid"):
            item[key] = value
    return item


def _new_values(fields: dict[str, Any]) -> Iterator[Alteration]:
    yield Alteration("field", (NOVEL,), (fields,), fields | {NOVEL: CONTENT})
    for key, value in fields.items():
        if isinstance(value, str) and key in TYPE_KEYS:
            yield Alteration("type", (key,), (fields,), fields | {key: NOVEL, NOVEL: CONTENT})
        elif isinstance(value, str) and key in STOP_KEYS:
            yield Alteration("stop", (key,), (fields,), fields | {key: NOVEL})
