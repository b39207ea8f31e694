"""Telling a credential by its name, and the ways in which its value may be written."""

import base64
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from urllib.parse import quote

# Shorter values, such as the "local" that a local server takes for a key, would match ordinary text.
MIN_LENGTH = 16
_CREDENTIAL_NAME = re.compile(r"auth|key|token|secret|cookie|passw|credential|signature|jwt|^sig$", re.I)
_NOT_A_CREDENTIAL = re.compile(r"idempotency|websocket|www-authenticate|ratelimit|^:", re.I)
_KEY_VARIABLE = re.compile(r"(?:^|_)(?:API_?KEY|KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)(?:_|$)", re.I)
_NAMES_A_PLACE = re.compile(r"_(?:FILE|PATH|DIR|URL|URI|ENDPOINT|NAME)$", re.I)
# `NAME=value`, `Name: value` or `--name value`, also inside the script of a `sh -c`.
_NAMED_VALUE = re.compile(
    r"""(?<![\w-])(?=([\w-]+)(?:=|:\s*|(?<=\w)\s+)["']?((?:(?:Bearer|Basic) )?[^\s"']{1,4096}))"""
)


def is_opaque(word: str) -> bool:
    runs = re.findall(r"[A-Za-z0-9]{16,}", word)
    return any(not (run.isalpha() or run.isdigit()) for run in runs) and not os.path.exists(word)


def named_values(arguments: list[str]) -> Iterator[tuple[str, str]]:
    for before, argument in zip(["", *arguments], arguments, strict=False):
        if re.fullmatch(r"-[\w-]+", before):
            yield before, argument
        for found in _NAMED_VALUE.finditer(argument):
            if found[1].startswith("-") or not argument[found.end(1)].isspace():
                yield found[1], found[2]


def is_setting_a_key(name: str, value: str) -> bool:
    """Of a variable or an option. One that only says where a key is kept is none."""
    name = name.replace("-", "_")
    return bool(_KEY_VARIABLE.search(name)) and not (_NAMES_A_PLACE.search(name) or os.path.exists(value))


def is_credential(name: str, value: str) -> bool:
    return _names_a_credential(name) or value.startswith("Bearer ")


@lru_cache(maxsize=256)
def _names_a_credential(name: str) -> bool:
    return bool(_CREDENTIAL_NAME.search(name) and not _NOT_A_CREDENTIAL.search(name))


@lru_cache(maxsize=256)
def secrets_in(credential: str) -> list[str]:
    scheme, _, rest = credential.partition(" ")
    if scheme.startswith("AWS4-"):
        return re.findall(r"Credential=(\w+)", rest)
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return [rest, *base64.b64decode(rest).decode().split(":", 1)]
    # A scheme and its token, or cookies.
    words = re.split(r"[;\s]+", credential)
    return [*words, *(word.partition("=")[2] for word in words)] if "=" in credential.rstrip("=") else words


@lru_cache(maxsize=256)
def spellings(secret: str) -> tuple[bytes, ...]:
    """A secret as it is, and as JSON and URLs escape it."""
    if len(secret) < MIN_LENGTH:
        return ()
    escaped = json.dumps(secret)[1:-1]
    forms = {secret, escaped, json.dumps(secret, ensure_ascii=False)[1:-1], quote(secret, safe="", errors="replace")}
    # PHP escapes slashes, also in JSON inside JSON; Go, Gson and .NET each escape some signs for the sake of HTML.
    forms |= {escaped.replace("/", slash) for slash in ("\\/", "\\\\/", "\\\\\\/")}
    for signs, digits in (("<>&", "x"), ("<>&='", "x"), ("<>&'+", "X")):
        forms.add(escaped.translate({ord(sign): f"\\u{ord(sign):04{digits}}" for sign in signs}))
    return tuple(form.encode("utf-8", "replace") for form in forms)
