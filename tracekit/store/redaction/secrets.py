"""What must not be stored, in headers, URLs, command lines and bodies."""

import os
import re
import threading
from collections.abc import Mapping
from fnmatch import translate
from urllib.parse import unquote

from tracekit.core.exchange import Headers
from tracekit.core.settings import SecretSettings
from tracekit.store.redaction.credentials import (
    MIN_LENGTH,
    is_credential,
    is_opaque,
    is_setting_a_key,
    named_values,
    secrets_in,
    spellings,
)
from tracekit.store.redaction.key_shapes import shaped_like_keys
from tracekit.store.redaction.spans import PLACEHOLDER, Span, matches, merged, replaced

# Cookies and short-lived tokens keep coming, and each one remembered costs a search of every new piece.
_MAX_LEARNED = 256

_KEPT_HEADERS = (
    *("accept", "accept-encoding", "accept-language", "content-type", "content-encoding", "cache-control"),
    *("user-agent", "originator", "x-app", "x-stainless-*", "x-goog-api-client", "server", "vary"),
    *("anthropic-version", "anthropic-beta", "openai-beta", "openai-version", "openai-model"),
    *("request-id", "x-request-id", "x-amzn-requestid", "openai-processing-ms"),
    *("retry-after", "retry-after-ms", "x-should-retry", "x-ratelimit-*", "anthropic-ratelimit-*"),
    *("x-amzn-errortype", "x-amzn-bedrock-*-count", "x-amzn-bedrock-content-type"),
    *("x-goog-upload-command", "x-goog-upload-offset", "x-goog-upload-protocol", "x-goog-upload-status"),
)
# These describe one hop or one moment, and mean nothing beside a decoded body and its timings.
_DROPPED_HEADERS = frozenset({"content-length", "transfer-encoding", "connection", "keep-alive", "date"})
_KEPT_PARAMETERS = frozenset({
    "alt", "$alt", "api-version", "beta", "stream", "starting_after", "after", "before", "limit", "order",
    "model", "include", "include[]", "force", "inline", "upload_protocol", "pageSize", "purpose",
})  # fmt: skip


_ACCOUNT_IN_PATH = re.compile(r"(?<=/projects/)[^/]+(?=/locations/)|(?:(?<=:)|(?<=%3[Aa]))\d{12}(?=:|%3[Aa])")
_URL = re.compile(r"\b[a-z][\w+]*://[^\s'\"]+")
_ALWAYS_SECRET = re.compile(r"(?:passw(?:or)?d|secret|api[_-]?key)$", re.I)
_WORD = re.compile(r"""(?<![^\s='"])[\w-]{16,}+(?![^\s'"])""")


class Secrets:
    """Finds what must not be stored: credentials seen so far, well-known key shapes and the user's patterns."""

    def __init__(self, settings: SecretSettings, environ: Mapping[str, str] = os.environ) -> None:
        self._patterns = [re.compile(pattern) for pattern in settings.patterns]
        kept = (*_KEPT_HEADERS, *map(str.lower, settings.keep_headers))
        self._kept_header = re.compile("|".join(map(translate, kept))).match
        self._permanent: tuple[bytes, ...] = ()
        self._learned: dict[str, tuple[bytes, ...]] = {}
        self._known: tuple[bytes, ...] = ()
        self._lock = threading.Lock()  # large exchanges are stored from other threads
        for name, value in environ.items():
            if is_setting_a_key(name, value):
                self.add(value)
            elif name.upper().endswith(("_URL", "_PROXY", "_ENDPOINT")):
                self.url(value)

    def add(self, secret: str) -> None:
        """Replace this value from now on."""
        with self._lock:
            self._permanent += spellings(secret.strip())
            self._refresh()

    def _learn(self, credential: str) -> None:
        if len(credential) < MIN_LENGTH:
            return
        # A signature is new in every request, and the key that it names is not.
        for secret in filter(spellings, secrets_in(credential)):
            with self._lock:
                # Put back last, so that a key in use outlasts any number of cookies.
                was_known = self._learned.pop(secret, None)
                self._learned[secret] = spellings(secret)
                if len(self._learned) > _MAX_LEARNED:
                    del self._learned[next(iter(self._learned))]
                if not was_known:
                    self._refresh()

    def _refresh(self) -> None:
        self._known = tuple(set(self._permanent).union(*self._learned.values()))

    def learn(self, headers: Headers, url: str = "") -> None:
        """Replace the credentials among these from now on."""
        for name, value in headers:
            if len(value) >= MIN_LENGTH and is_credential(name := name.lower(), value) and not self._kept_header(name):
                self._learn(value.partition(";")[0] if name == "set-cookie" else value)
        if "?" in url:
            self.url(url)

    def headers(self, headers: Headers) -> Headers:
        """Lower-case names, with values only where the allow-list has the name. Credentials are learned."""
        self.learn(headers)
        named = [(name.lower(), value) for name, value in headers]
        return [(name, self._kept_value(name, value)) for name, value in named if name not in _DROPPED_HEADERS]

    def _kept_value(self, name: str, value: str) -> str:
        if name == "location":
            return self.url(value)
        return self.text(value) if self._kept_header(name) else PLACEHOLDER

    def url(self, url: str) -> str:
        """A URL or path without its user and password, and with query values only by allow-list."""
        address, mark, query = url.partition("?")
        if userinfo := re.match(r"(\w+://)([^/@]*)@", address):
            self._learn(unquote(userinfo[2].rpartition(":")[2]))
            address = userinfo[1] + address[userinfo.end() :]
        parameters = []
        for parameter in query.split("&"):
            name, equals, value = parameter.partition("=")
            if equals and unquote(name) not in _KEPT_PARAMETERS:
                if is_credential(name, value):
                    self._learn(unquote(value))
                parameter = f"{name}={PLACEHOLDER}"
            parameters.append(parameter)
        return self.text(_ACCOUNT_IN_PATH.sub(PLACEHOLDER, address) + mark + "&".join(parameters))

    def command(self, arguments: list[str]) -> list[str]:
        """A command line, without the values that are named like credentials or look like them."""
        short = set()
        for name, value in named_values(arguments):
            is_login = name.lower().endswith(("authorization", "auth")) and not os.path.exists(value)
            if is_login or is_setting_a_key(name, value):
                self._learn(value)
                if _ALWAYS_SECRET.search(name) and not value.startswith(("-", "$")):
                    short.add(re.escape(value))
        given = re.compile(rf"""(?<![^\s='"])(?:{"|".join(sorted(short)) or "(?!)"})(?![^\s'"])""")

        def safe(argument: str) -> str:
            argument = given.sub(PLACEHOLDER, _URL.sub(lambda found: self.url(found[0]), argument))
            # The command is stored before any header can show that a bare argument was a key.
            return _WORD.sub(lambda found: PLACEHOLDER if is_opaque(found[0]) else found[0], self.text(argument))

        return [safe(argument) for argument in arguments]

    def text(self, text: str) -> str:
        for pattern in self._patterns:
            text = pattern.sub(lambda found: found[0] and PLACEHOLDER, text)
        # Bytes that weren't UTF-8, in a header or an argument, come out as U+FFFD.
        data = text.encode("utf-8", "surrogatepass")
        return replaced(data, merged(self._credentials(data))).decode("utf-8", "replace")

    def redact(self, data: bytes) -> bytes:
        """JSON stays JSON: a number that held a secret becomes a string."""
        return replaced(data, self.find(data))

    def find(self, data: bytes) -> list[Span]:
        """Where the secrets are, in order and without overlaps."""
        spans = self._credentials(data)
        if self._patterns:
            spans += matches(self._patterns, data)
        return merged(spans) if spans else spans

    def _credentials(self, data: bytes) -> list[Span]:
        spans: list[Span] = []
        if len(data) >= MIN_LENGTH:
            spans += shaped_like_keys(data)
            for secret in self._known:
                at = data.find(secret)
                while at >= 0:
                    spans.append((at, at + len(secret)))
                    at = data.find(secret, at + len(secret))
        return spans
