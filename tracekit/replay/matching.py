"""A request in the form in which it is compared: without its spacing, key order, secrets and volatile values."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from tracekit.core import jsonish
from tracekit.core.errors import TracekitError
from tracekit.core.exchange import Headers, header
from tracekit.store.redaction.secrets import Secrets
from tracekit.store.redaction.spans import PLACEHOLDER

MASKED = "[masked]"

# Ids and nonces that real clients make anew for each process or request.
VOLATILE_PATHS = (
    "metadata.user_id",  # Claude Code
    "prompt_cache_key",  # Codex
    "client_metadata",
    "input.*.id",
    "input.*.internal_chat_message_metadata_passthrough",
    "contents.*.parts.*.functionCall.id",  # Gemini CLI
    "contents.*.parts.*.functionResponse.id",
    "user_prompt_id",
    "request.session_id",
)
# Likewise in their text: what follows each of these labels.
_VOLATILE_AFTER = {
    label: re.compile(re.escape(label) + value)
    for label, value in (
        (b"x-anthropic-billing-header:", rb'[^"\\]*'),  # Claude Code
        (b"Chunk ID: ", rb"[0-9a-f]+"),  # Codex, in a command's result
        (b"Wall time", rb":? [\d.]+ seconds"),
        (b"Process Group PGID: ", rb"\d+"),  # Gemini CLI, likewise
    )
}
_A_SECRET = re.compile(rb'[^"\\\s]*')


class Canonical(NamedTuple):
    route: str  # method and path
    body: bytes

    def fits(self, asked: "Canonical") -> bool:
        """Whether a request is this stored one, with any one word where a secret was redacted."""
        first, *rest = self.body.split(PLACEHOLDER.encode())
        if self.route != asked.route or not asked.body.startswith(first):
            return False
        at = len(first)
        for text in rest:
            word = _A_SECRET.match(asked.body, at)
            found = asked.body.rfind(text, at, (word.end() if word else at) + len(text))
            if found < 0:
                return False
            at = found + len(text)
        return at == len(asked.body)


class Masks:
    def __init__(self, secrets: Secrets, paths: Iterable[str] = (), patterns: Iterable[str] = ()) -> None:
        self.secrets = secrets
        self._paths = [re.findall(r"[^.[\]]+", path.removeprefix("$")) for path in (*VOLATILE_PATHS, *paths)]
        if not all(self._paths):
            raise TracekitError("a mask's path names a field, such as metadata.session or messages.*.name")
        try:
            self._patterns = [re.compile(pattern) for pattern in patterns]
        except re.error as error:
            raise TracekitError(f"bad mask pattern {error.pattern!r}: {error}") from None

    def canonical(self, method: str, path: str, headers: Headers, body: bytes) -> Canonical:
        """`body` is content-decoded. Stored and new requests both pass through here."""
        address, _, query = self._masked_text(self.secrets.url(path)).partition("?")
        route = f"{method} {address}{'?' * bool(query)}{'&'.join(sorted(query.split('&')))}"
        body = self.secrets.redact(body)
        for label, pattern in _VOLATILE_AFTER.items():
            body = pattern.sub(label, body) if label in body else body
        if boundary := re.search(r'boundary="?([^";]+)', header(headers, "content-type")):
            body = body.replace(b"--" + boundary[1].encode(errors="replace"), b"--boundary")
        if (value := jsonish.loads_or(body)) is None:
            masked = self._masked_text(body.decode(errors="surrogateescape"))
            return Canonical(route, masked.encode(errors="surrogateescape"))
        for steps in self._paths:
            _remove(value, steps)
        return Canonical(route, jsonish.canonical(self._masked(value) if self._patterns else value))

    def _masked(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._masked(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._masked(item) for item in value]
        return self._masked_text(value) if isinstance(value, str) else value

    def _masked_text(self, text: str) -> str:
        for pattern in self._patterns:
            text = pattern.sub(MASKED, text)
        return text


def _remove(value: Any, steps: list[str]) -> None:
    step, *rest = steps
    if isinstance(value, dict):
        for key in list(value) if step == "*" else [step] * (step in value):
            if rest:
                _remove(value[key], rest)
            else:
                del value[key]
    elif isinstance(value, list):
        for position in range(len(value)):
            if step in ("*", str(position), str(position - len(value))):
                if rest:
                    _remove(value[position], rest)
                else:
                    value[position] = MASKED
