"""Comparing requests by their histories alone: without the system prompt, the tools, the model and its parameters."""

import re
from collections.abc import Sequence

from tracekit.core.exchange import Headers
from tracekit.core.jsonish import as_dict
from tracekit.replay.canonical import Canonicalizer, CanonicalRequest, Part, Tree
from tracekit.replay.masks import Masks

HISTORY_FIELDS = ("messages", "input", "contents")
_SYSTEM_ROLES = ("system", "developer")
# Where Gemini, Vertex, Bedrock and Azure name the model. The first group is what leads up to it.
MODEL_IN_PATH = re.compile(r"(/(?:models?|deployments)/)([^/?]+?)(?=:[a-zA-Z]+(?:\?|$)|/)")
_COMPARED_HISTORY = "history"
# These say what form the response has, or stand for history that the provider keeps.
_OTHER_COMPARED_FIELDS = ("stream", "generate", "previous_response_id", "previous_interaction_id")


class HistoryCanonicalizer(Canonicalizer):
    """Gives two model calls the same form if they have the same history. Other requests are compared whole."""

    def __init__(self, masks: Masks) -> None:
        super().__init__(masks)
        self.masks = masks
        self._is_system: dict[Part, bool] = {}
        self._openings: list[tuple[list[Part], list[Part]]] = []  # each as it is sent now, and as it was stored

    def request(self, method: str, path: str, headers: Headers, pieces: Sequence[bytes]) -> CanonicalRequest:
        whole = super().request(method, path, headers, pieces)
        fields = _fields(whole.body)
        if _history_field(fields) is None or "embed" in path.lower():
            return whole
        compared = {key: fields[key] for key in _OTHER_COMPARED_FIELDS if key in fields}
        compared[_COMPARED_HISTORY] = self._as_stored(
            [part for part in _history(whole) if not self._is_system_message(part)]
        )
        return self.request_of(MODEL_IN_PATH.sub(r"\1MODEL", whole.route), compared)

    def equate_openings(self, sent: CanonicalRequest, stored: CanonicalRequest) -> None:
        """From now on, read a history that begins as `sent` does as if it began as `stored` does."""
        self._openings.append((_history(sent), _history(stored)))

    def _as_stored(self, history: list[Part]) -> list[Part]:
        for sent, stored in self._openings:
            if history[: len(sent)] == sent:
                return stored + history[len(sent) :]
        return history

    def _is_system_message(self, part: Part) -> bool:
        if part not in self._is_system:
            self._is_system[part] = as_dict(part.value()).get("role") in _SYSTEM_ROLES
        return self._is_system[part]


def _fields(body: Tree) -> dict[str, Tree]:
    if not isinstance(body, dict):
        return {}
    wrapped = body.get("request")  # as Gemini CLI sends it
    return wrapped if isinstance(wrapped, dict) else body


def _history_field(fields: dict[str, Tree]) -> str | None:
    return next((name for name in HISTORY_FIELDS if isinstance(fields.get(name), list | Part)), None)


def _history(request: CanonicalRequest) -> list[Part]:
    fields = _fields(request.body)
    history = fields.get(_history_field(fields) or _COMPARED_HISTORY)
    if isinstance(history, Part):  # the Responses API takes one text too
        return [history]
    return history if isinstance(history, list) else []
