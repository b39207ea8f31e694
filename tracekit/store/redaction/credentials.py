"""Recognising a credential by its name or by its shape, and listing the ways in which its value may be written."""

import base64
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from urllib.parse import quote

from tracekit.store.redaction.edits import Edit

# Shorter values, such as the "local" that a local server takes for a key, would match ordinary text.
MIN_LENGTH = 16

# Names of headers and query parameters.
_CREDENTIAL_NAME = re.compile(r"auth|key|token|secret|cookie|passw|credential|signature|jwt|^sig$", re.I)
_NOT_A_CREDENTIAL = re.compile(r"idempotency|websocket|www-authenticate|ratelimit|^:", re.I)
# Names of environment variables and command-line options.
_KEY_VARIABLE = re.compile(r"(?:^|_)(?:API_?KEY|KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)(?:_|$)", re.I)
_LOCATION_VARIABLE = re.compile(r"_(?:FILE|PATH|DIR|URL|URI|ENDPOINT|NAME)$", re.I)
# `NAME=value`, `Name: value` or `--name value`, also inside the script of a `sh -c`.
_NAMED_VALUE = re.compile(
    r"""(?<![\w-])(?=([\w-]+)(?:=|:\s*|(?<=\w)\s+)["']?((?:(?:Bearer|Basic) )?[^\s"']{1,4096}))"""
)

# The shapes of well-known keys. Each choice begins with a literal, which lets a search skip ahead.
_KEY_SHAPE = re.compile(
    rb"(?:sk-[\w-]{20,}|sk_(?:live|test)_\w{20,}|rk_(?:live|test)_\w{20,}"
    rb"|AIza[\w-]{35,}|ya29\.[\w.-]{20,}|A[KS]IA[A-Z0-9]{16}(?![A-Z0-9])"
    rb"|gh[pousr]_\w{36,}|github_pat_\w{40,}|glpat-[\w-]{20,}|xox[abprs]-[\w-]{20,}|hf_[A-Za-z0-9]{30,}"
    rb"|gsk_\w{40,}|xai-[A-Za-z0-9]{40,}|pplx-[A-Za-z0-9]{40,}|csk-[A-Za-z0-9]{40,}"
    rb"|nvapi-[\w-]{40,}|r8_\w{35,}|ABSK[A-Za-z0-9+/=]{60,}|npm_[A-Za-z0-9]{36,}|pypi-AgE[\w-]{50,}"
    rb"|tvly-[\w-]{32,}|lsv2_(?:pt|sk)_\w{32,}|whsec_[A-Za-z0-9+/]{32,}|SG\.[\w-]{22}\.[\w-]{43,}"
    rb"|eyJ[\w-]{10,2000}+\.eyJ[\w-]{10,}+\.[\w-]{10,})"
)
# Where a key may start. Many escapes end in a letter or a digit, though what they stand for is neither.
_KEY_START = (
    rb"(?<![A-Za-z0-9])"
    rb"|(?<=\\[befnrtv0])|(?<=\\[0-7]{3})|(?<=\\x[0-9a-fA-F]{2})|(?<=\\u[0-9a-fA-F]{4})|(?<=\\U[0-9a-fA-F]{8})"
    rb"|(?<=%[0-9a-fA-F]{2})|(?<=%25[0-9a-fA-F]{2})"
    rb"|(?<=[\[;0-9][mA-HJKhl])|(?<=\(B)"  # the end of a terminal's code
    rb"|(?=sk-(?:proj|svcacct|ant-api|or-v1)[-0-9]|AIzaSy|AKIA|ghp_|github_pat_|glpat-|xox.-)"  # these end no word
)
_KEY_SHAPE_AT_WORD_START = re.compile(rb"(?:%s)%s" % (_KEY_START, _KEY_SHAPE.pattern))

# Text that says that a key comes next, such as `"api_key": "`. Each such text has one of the words.
_KEY_INTRODUCTION = re.compile(
    rb"(?:(?:authorization|(?:authorization|access|refresh|id|session)_?token|client_?secret|api[_-]?key)"
    rb"""\\*["']\s?:\s?\\*["']|bearer |(?:client_secret|_token|x-amz-signature|x-goog-signature)=)\Z""",
    re.I,
)
# The end of a setting's name. Most other keys and tokens are ids, such as that of a next page.
_NAME_OF_KEY = (
    rb"(?i:(?:api|access|secret|account|subscription|private|encryption|signing)[_-]?key(?:_base)?|secret|passw(?:or)?d"
    rb"|(?:api|auth|access|refresh|session|security|private)[_-]?token)"
    rb"|_TOKEN|_PASS|(?<!PUBLIC)(?<!CACHE)(?<!IDEMPOTENCY)_KEY"
)
# What stands between a name and its value in .env, YAML, XML, a header or code.
_ASSIGNMENT = rb"""(?:\\*["']\]?)? *(?:: str =|:=|=>|[:=>]) *"""
_QUOTE = rb"""(?:\\*["'])?"""
_SETTING_OF_KEY = re.compile(
    rb"(?:(?:%s)%s|--[a-z-]*(?:api-key|token|secret|password) |(?i:authorization)%s%s(?i:basic|token) )%s\Z"
    % (_NAME_OF_KEY, _ASSIGNMENT, _ASSIGNMENT, _QUOTE, _QUOTE)
)
# Where a line's text begins: also in a JSON string, after its indentation, or after a line number and an arrow.
_LINE_START = rb"""(?:\A|[\n\t"]|\\[nt]|\xe2\x86\x92|  )"""
# A bare name is taken for a credential's only in a query, at the start of a line of YAML, and in `.netrc`.
_BARE_NAME_OF_KEY = re.compile(
    rb"(?:(?:[?&]|&amp;|\\u0026)(?:key|token)=|%s(?:oauth_)?token: %s|(?:%s| )password +)\Z"
    % (_LINE_START, _QUOTE, _LINE_START)
)
_USER_OF_URL = re.compile(rb"://[\w.%+-]*:\Z")
_KEY_INTRODUCTION_WORD = re.compile(rb"authorization|token|secret|key|bearer|signature|pass|://")
_MAX_INTRODUCTION_BYTES = 40
# What code has in place of a key, such as `settings.CLIENT_SECRET` or `YOUR_API_KEY_HERE`.
_NAME_IN_CODE = re.compile(rb"(?:~/\.?)?(?:[a-z_]+[./])+(?:[a-z_]+|[A-Z_]+)|[A-Z]+(?:_[A-Z]+)+")
# What a key has and a name or a path hasn't: a long run of letters and digits, base64, Azure's mark, or a UUID.
_RANDOM_PART = re.compile(
    rb"(?=[A-Za-z]*+[0-9])(?=[0-9]*+[A-Za-z])[A-Za-z0-9]{16}"
    rb"|\A(?=.*[0-9])(?=.*[a-z])(?=(?:[^A-Z]*+[A-Z]){6})[\w+/-]+\Z|\A\w{3}\dQ~[\w.~-]{30}"
    rb"|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
)
_MAX_SAMPLE_BYTES = 100

# Every key is a long stretch of these characters. With them as 1 and the rest as 0, a quick `find` locates each one.
_KEY_CHARACTER_MASK = bytes(1 if re.fullmatch(rb"[\w.+/~-]", bytes([byte])) else 0 for byte in range(256))
_LONG_STRETCH = b"\x01" * 20
# In base64 that is longer than this, a key shape is chance unless it comes first, after any escape.
_MAX_SEARCHED_BASE64 = 400
_MAX_ESCAPE_BYTES = 10

# The escapes that may stand inside a key: those of its own characters, and a terminal's codes.
_ESCAPE_IN_KEY = re.compile(rb"\\(?=[/ux0e])(?i:/|u00(?:1b|2[bdef]|3[0-9d]|[46][1-9a-f]|[57][0-9a]|5f)|x1b|033|e\[)")


def is_credential(name: str, value: str) -> bool:
    """Tell whether a header or a query parameter carries a credential."""
    return _is_credential_name(name) or value.startswith("Bearer ")


@lru_cache(maxsize=256)
def _is_credential_name(name: str) -> bool:
    return bool(_CREDENTIAL_NAME.search(name) and not _NOT_A_CREDENTIAL.search(name))


def is_setting_a_key(name: str, value: str) -> bool:
    """Tell whether a variable or an option holds a key. One that only says where a key is kept does not."""
    name = name.replace("-", "_")
    if not _KEY_VARIABLE.search(name):
        return False
    return not _LOCATION_VARIABLE.search(name) and not os.path.exists(value)


def named_values(arguments: list[str]) -> Iterator[tuple[str, str]]:
    """Yield the name and value of each option, variable and header in a command line."""
    previous = ""
    for argument in arguments:
        if re.fullmatch(r"-[\w-]+", previous):
            yield previous, argument
        for match in _NAMED_VALUE.finditer(argument):
            name, value = match.groups()
            # Only an option is given its value after a space. Any other two words are just text.
            if name.startswith("-") or not argument[match.end(1)].isspace():
                yield name, value
        previous = argument


def is_opaque(word: str) -> bool:
    """Tell whether a word looks random: it has a long stretch of mixed letters and digits, and names no file."""
    stretches = re.findall(r"[A-Za-z0-9]{16,}", word)
    is_mixed = any(not stretch.isalpha() and not stretch.isdigit() for stretch in stretches)
    return is_mixed and not os.path.exists(word)


def find_keys_by_shape(data: bytes) -> Iterator[Edit]:
    """Find each value that has a well-known key's shape, or that is introduced as a key."""
    mask = data.translate(_KEY_CHARACTER_MASK) + b"\x00"
    start = mask.find(_LONG_STRETCH)
    while start >= 0:
        end = mask.find(0, start)
        before = data[max(start - _MAX_INTRODUCTION_BYTES, 0) : start]
        # Nearly every stretch is an id or a name, and the first search of each pair rejects it five times sooner.
        may_be_introduced = _KEY_INTRODUCTION_WORD.search(before.lower())
        if may_be_introduced and _is_introduced(before, data[start:end], after=data[end : end + 1]):
            yield Edit(start, end)
        elif end - start > _MAX_SEARCHED_BASE64 and _is_base64(data[start:end]):
            yield from _leading_key(data, start, end)
        elif _KEY_SHAPE.search(data, start, end):
            for match in _KEY_SHAPE_AT_WORD_START.finditer(data, start, end):
                yield Edit(*match.span())
        start = mask.find(_LONG_STRETCH, end)


def _is_introduced(before: bytes, value: bytes, after: bytes) -> bool:
    """Tell whether the text around a value says that it is a key."""
    sample = value[:_MAX_SAMPLE_BYTES]
    if _KEY_INTRODUCTION.search(before):
        return not _NAME_IN_CODE.fullmatch(sample)
    is_password_of_url = after == b"@" and _USER_OF_URL.search(before)
    is_named = _SETTING_OF_KEY.search(before) or _BARE_NAME_OF_KEY.search(before)
    return bool((is_password_of_url or is_named) and _RANDOM_PART.search(sample))


def _is_base64(stretch: bytes) -> bool:
    mixes_alphabets = (b"/" in stretch or b"+" in stretch) and (b"-" in stretch or b"_" in stretch)
    return b"." not in stretch and not mixes_alphabets


def _leading_key(data: bytes, start: int, end: int) -> Iterator[Edit]:
    for position in range(start, start + _MAX_ESCAPE_BYTES):
        match = _KEY_SHAPE_AT_WORD_START.match(data, position, end)
        if match:
            yield Edit(*match.span())


def may_have_escaped_key(data: bytes) -> bool:
    """Tell whether a body has an escape or a colour code that could break up a key."""
    return b"\x1b" in data or (b"\\" in data and _ESCAPE_IN_KEY.search(data) is not None)


@lru_cache(maxsize=256)
def secrets_in(credential: str) -> list[str]:
    """Split a credential, such as an `Authorization` header's value, into the values that may be secret."""
    scheme, _, rest = credential.partition(" ")
    if scheme.startswith("AWS4-"):
        # A signature is new in every request, and the key that it names is not.
        return re.findall(r"Credential=(\w+)", rest)
    if scheme.lower() == "basic":
        with suppress(ValueError):
            user_and_password = base64.b64decode(rest).decode().split(":", 1)
            return [rest, *user_and_password]
    # What is left is a scheme and its token, or cookies.
    words = re.split(r"[;\s]+", credential)
    has_cookies = "=" in credential.rstrip("=")  # a last `=` is the padding of base64
    if has_cookies:
        return words + [word.partition("=")[2] for word in words]
    return words


@lru_cache(maxsize=256)
def spellings(secret: str) -> tuple[bytes, ...]:
    """Return a secret as it is, and as JSON and URLs escape it. Returns nothing if it is too short to search for."""
    if len(secret) < MIN_LENGTH:
        return ()
    in_json = json.dumps(secret, ensure_ascii=False)[1:-1]
    in_urls = [quote(secret, safe=safe, errors="replace") for safe in ("", "/")]
    return tuple(form.encode("utf-8", "replace") for form in {secret, in_json, *in_urls})


def unescapable_part(secret: bytes) -> bytes | None:
    """Return the longest part of a secret that no encoder escapes, or None if it has only a key's characters."""
    if re.fullmatch(rb"[\w.+/=%-]+", secret):
        return None
    return max(re.split(rb"[^\w.-]+", secret), key=len)
