"""Finding and replacing secrets in headers, URLs, command lines and bodies. `docs/secrets.md` has the rules."""

import copy
import fnmatch
import os
import re
import threading
from collections.abc import Mapping
from functools import partial
from typing import Any, AnyStr
from urllib.parse import unquote

from tracekit.core.exchange import REPLAYED_MODEL_HEADER, Headers
from tracekit.core.settings import SecretSettings
from tracekit.core.transcript import PLACEHOLDER
from tracekit.store.redaction.credentials import (
    MIN_LENGTH,
    find_keys_by_shape,
    is_credential,
    is_opaque,
    is_setting_a_key,
    may_have_escaped_key,
    named_values,
    secrets_in,
    spellings,
    unescapable_part,
)
from tracekit.store.redaction.edits import Edit, apply_edits, in_bytes, merge_edits
from tracekit.store.redaction.escapes import Unescaped
from tracekit.store.redaction.format_words import is_format_word
from tracekit.store.redaction.nested import Finder, find_as_it_reads
from tracekit.store.redaction.private_keys import PRIVATE_KEY_WORD, find_private_keys
from tracekit.store.redaction.structure import fit_edits
from tracekit.store.redaction.user_patterns import UserPattern

# Cookies and short-lived tokens keep coming, and each one remembered costs a search of every new piece.
_MAX_LEARNED = 256

# Globs for the headers whose values are stored.
_KEPT_HEADERS = (
    "accept", "accept-encoding", "accept-language", "content-type", "content-encoding", "cache-control",
    "user-agent", "originator", "x-app", "x-stainless-*", "x-goog-api-client", "server", "vary",
    "x-claude-code-agent-id",
    "anthropic-version", "anthropic-beta", "openai-beta", "openai-version", "openai-model",
    "request-id", "x-request-id", "x-amzn-requestid", "openai-processing-ms",
    "retry-after", "retry-after-ms", "x-should-retry", "x-ratelimit-*", "anthropic-ratelimit-*",
    "x-amzn-errortype", "x-amzn-bedrock-*-count", "x-amzn-bedrock-content-type",
    "x-goog-upload-command", "x-goog-upload-offset", "x-goog-upload-protocol", "x-goog-upload-status",
    REPLAYED_MODEL_HEADER,
)  # fmt: skip
# These describe one hop or one moment, and mean nothing beside a decoded body and its timings.
_DROPPED_HEADERS = frozenset({"content-length", "transfer-encoding", "connection", "keep-alive", "date"})
# The query parameters whose values are stored.
_KEPT_PARAMETERS = frozenset({
    "alt", "$alt", "api-version", "beta", "stream", "starting_after", "after", "before", "limit", "order",
    "model", "include", "include[]", "force", "inline", "upload_protocol", "pageSize", "purpose",
})  # fmt: skip

# A Google project id, or an AWS account id.
_ACCOUNT_IN_PATH = re.compile(r"(?<=/projects/)[^/]+(?=/locations/)|(?:(?<=:)|(?<=%3[Aa]))\d{12}(?=:|%3[Aa])")
_URL = re.compile(r"\b[a-z][\w+]{0,30}://[^\s'\"]+")
_URL_LOGIN = re.compile(r"(?P<scheme>\w+://)(?P<login>[^/@]*)@")
_WORD_OF_HEAD = re.compile(rb"[\w.-]+")

# The options and variables of a command line whose values are hidden however short they are.
_ALWAYS_SECRET_NAME = re.compile(r"(?:passw(?:or)?d|secret|api[_-]?key)$", re.I)
# Where a word of a command line starts and ends.
_WORD_START = r"""(?<![^\s='"])"""
_WORD_END = r"""(?![^\s'"])"""
_LONG_WORD = re.compile(_WORD_START + r"[\w-]{16,}+" + _WORD_END)


class Secrets:
    """A redactor, which hides the credentials that it has seen, well-known key shapes and the user's patterns."""

    def __init__(self, settings: SecretSettings, environ: Mapping[str, str] = os.environ) -> None:
        self._patterns = [UserPattern(source, number) for number, source in enumerate(settings.patterns, 1)]
        self._refuses_timeouts = False
        kept_headers = [*_KEPT_HEADERS, *map(str.lower, settings.keep_headers)]
        self._kept_headers = re.compile("|".join(map(fnmatch.translate, kept_headers)))
        self._permanent: tuple[bytes, ...] = ()  # the spellings of the secrets given to `add`
        self._learned: dict[str, tuple[bytes, ...]] = {}  # the spellings of each secret seen, least recent first
        self._known: tuple[bytes, ...] = ()  # all the spellings of both kinds
        self._escapable: dict[str, bytes] = {}  # each spelling that JSON may escape, with a part that it won't
        self._lock = threading.Lock()  # large exchanges are stored from other threads
        for name, value in environ.items():
            if is_setting_a_key(name, value):
                self.add(value)
            elif name.upper().endswith(("_URL", "_PROXY", "_ENDPOINT")):
                self.url(value)  # to learn its credentials

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the lock, which can't be pickled or copied."""
        return {name: value for name, value in vars(self).items() if name != "_lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._lock = threading.Lock()

    def refusing_timeouts(self) -> "Secrets":
        """Return a copy that raises PatternTimeout, where this one would hide the text that it couldn't search."""
        secrets = copy.copy(self)
        secrets._refuses_timeouts = True
        return secrets

    def add(self, secret: str) -> None:
        """Hide this value from now on. Unlike a learned credential, it is never forgotten."""
        with self._lock:
            new = tuple(spelling for spelling in spellings(secret.strip()) if spelling not in self._permanent)
            if new:
                self._permanent += new
                self._update_known()

    def learn(self, headers: Headers, url: str = "") -> None:
        """Hide the credentials in these headers and this URL from now on."""
        for name, value in headers:
            if len(value) < MIN_LENGTH:
                continue
            name = name.lower()
            if is_credential(name, value) and not self._kept_headers.match(name):
                # A cookie's attributes, after the semicolon, are not secret.
                self._learn_credential(value.partition(";")[0] if name == "set-cookie" else value)
        if "?" in url:
            self.url(url)

    def _learn_credential(self, credential: str) -> None:
        if len(credential) < MIN_LENGTH:
            return
        for secret in secrets_in(credential):
            secret_spellings = spellings(secret)
            if not secret_spellings:
                continue
            with self._lock:
                # It is put back last, so that a key in use outlasts any number of cookies.
                was_known = self._learned.pop(secret, None) is not None
                self._learned[secret] = secret_spellings
                if len(self._learned) > _MAX_LEARNED:
                    least_recent = next(iter(self._learned))
                    del self._learned[least_recent]
                if not was_known:
                    self._update_known()

    def _update_known(self) -> None:
        self._known = tuple(set(self._permanent).union(*self._learned.values()))
        parts = {secret.decode(): unescapable_part(secret) for secret in self._known}
        self._escapable = {secret: part for secret, part in parts.items() if part is not None}

    def headers(self, headers: Headers) -> Headers:
        """Redact headers, and learn their credentials. Names come out in lower case, and values by allow-list."""
        self.learn(headers)
        redacted = []
        for name, value in headers:
            name = name.lower()
            if name not in _DROPPED_HEADERS:
                redacted.append((name, self._header_value(name, value)))
        return redacted

    def _header_value(self, name: str, value: str) -> str:
        if name == "location":
            return self.url(value)
        if self._kept_headers.match(name):
            return self.head_text(value)
        return PLACEHOLDER

    def url(self, url: str) -> str:
        """Redact a URL or a path, and learn its credentials. It loses its login, and most of its query's values."""
        address, question_mark, query = url.partition("?")
        match = _URL_LOGIN.match(address)
        if match:
            password = match["login"].rpartition(":")[2]
            self._learn_credential(unquote(password))
            address = match["scheme"] + address[match.end() :]
        address = _ACCOUNT_IN_PATH.sub(PLACEHOLDER, address)
        parameters = [self._query_parameter(parameter) for parameter in query.split("&")]
        return self.head_text(address + question_mark + "&".join(parameters))

    def _query_parameter(self, parameter: str) -> str:
        name, equals, value = parameter.partition("=")
        if not equals or unquote(name) in _KEPT_PARAMETERS:
            return parameter
        if is_credential(name, value):
            self._learn_credential(unquote(value))
        return f"{name}={PLACEHOLDER}"

    def command(self, arguments: list[str]) -> list[str]:
        """Redact a command line. It loses the values that are named like credentials or look like them."""
        passwords = self._learn_from_command(arguments)
        any_password = "|".join(sorted(map(re.escape, passwords)))
        redacted = []
        for argument in arguments:
            argument = _URL.sub(lambda match: self.url(match[0]), argument)
            if any_password:
                argument = re.sub(f"{_WORD_START}(?:{any_password}){_WORD_END}", PLACEHOLDER, argument)
            argument = self.text(argument)
            # The command is stored before any header can show that a bare argument was a key.
            redacted.append(_LONG_WORD.sub(_hide_if_opaque, argument))
        return redacted

    def _learn_from_command(self, arguments: list[str]) -> set[str]:
        """Learn a command line's credentials. Returns the values that it must lose even if too short to learn."""
        passwords = set()
        for name, value in named_values(arguments):
            is_login = name.lower().endswith(("authorization", "auth")) and not os.path.exists(value)
            if is_login or is_setting_a_key(name, value):
                self._learn_credential(value)
                is_option_or_variable = value.startswith(("-", "$"))
                if _ALWAYS_SECRET_NAME.search(name) and not is_option_or_variable:
                    passwords.add(value)
        return passwords

    def text(self, text: str) -> str:
        """Redact plain text."""
        # Bytes that weren't UTF-8, in a header or an argument, come out as U+FFFD.
        return self.redact(text.encode("utf-8", "surrogatepass")).decode("utf-8", "replace")

    def head_text(self, text: str) -> str:
        """Redact a path or a header. The words that tell its format stay, such as `completions`."""
        data = text.encode("utf-8", "surrogatepass")
        edits = self.edits(data)
        if edits:
            for word in _WORD_OF_HEAD.finditer(data):
                if is_format_word(word[0].decode()):
                    edits = [edit for edit in edits if edit.start < word.start() or edit.end > word.end()]
        return apply_edits(data, edits).decode("utf-8", "replace")

    def redact(self, data: bytes) -> bytes:
        """Redact a body. JSON stays JSON, also inside a string: a number that held a secret becomes a string."""
        return apply_edits(data, self.edits(data))

    def edits(self, data: bytes) -> list[Edit]:
        """Return the edits that redact a body, in order and without overlaps."""
        edits = self._find_credentials(data)
        plain_data = data
        if may_have_escaped_key(data):
            # In Latin-1, a position in the text is a position in the bytes.
            unescaped = Unescaped.within_words(data.decode("latin-1"))
            plain_data = unescaped.text.encode("latin-1", "replace")
            edits += map(unescaped.to_written, self._find_credentials(plain_data))
        for find in self._finders(plain_data):
            text = data.decode("utf-8", "surrogateescape")
            edits += in_bytes(find_as_it_reads(find, text), text)
        return fit_edits(data.decode("latin-1"), merge_edits(edits)) if edits else edits

    def _finders(self, data: bytes) -> list[Finder]:
        """Return the slow searches, which unescape each JSON string, that may find something in a body."""
        finders: list[Finder] = [find_private_keys] if PRIVATE_KEY_WORD in data else []
        for secret, part in self._escapable.items():
            if part in data:
                finders.append(partial(_occurrences, secret))
        for pattern in self._patterns:
            finders.append(pattern.find_or_raise if self._refuses_timeouts else pattern.find)
        return finders

    def _find_credentials(self, data: bytes) -> list[Edit]:
        if len(data) < MIN_LENGTH:
            return []
        edits = list(find_keys_by_shape(data))
        for secret in self._known:
            if secret in data:
                edits += _occurrences(secret, data)
        return edits


def _occurrences(secret: AnyStr, text: AnyStr) -> list[Edit]:
    edits = []
    start = text.find(secret)
    while start >= 0:
        end = start + len(secret)
        edits.append(Edit(start, end))
        start = text.find(secret, end)
    return edits


def _hide_if_opaque(match: re.Match[str]) -> str:
    return PLACEHOLDER if is_opaque(match[0]) else match[0]
