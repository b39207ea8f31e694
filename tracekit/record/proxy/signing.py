"""Signing an AWS request again, since SigV4 covers the host and the path that a base URL changes."""

import configparser
import hmac
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from urllib.parse import quote, unquote

from tracekit.core.exchange import Headers, header

SCHEME = "AWS4-HMAC-SHA256"
CANNOT_SIGN = (
    "a request is signed with AWS credentials that tracekit doesn't have, so its upstream will refuse it. "
    "Record with --intercept, which keeps the signature, or export them first: "
    'eval "$(aws configure export-credentials --format env)"'
)

_AUTHORIZATION = re.compile(
    SCHEME
    + r" Credential=(?P<key>[^/]+)/(?P<scope>[^,\s]+),\s*SignedHeaders=(?P<names>[^,\s]+),\s*Signature=(?P<mac>\w+)"
)


def signed_again(
    method: str, headers: Headers, body: bytes, sent: tuple[str, str], due: tuple[str, str]
) -> Headers | None:
    """The headers for the host and path that are `due`, or None without the key that signed for those `sent`.

    The client's own signature is checked first, so that nobody gets to use a key which they don't hold.
    """
    if not (found := _AUTHORIZATION.fullmatch(header(headers, "authorization"))):
        return None
    for secret in _secret_keys(found["key"]):
        theirs, ours = (_signature(secret, found, method, headers, body, *place) for place in (sent, due))
        if hmac.compare_digest(theirs.encode(), found["mac"].encode()):
            renewed = found[0][: found.start("mac")] + ours
            return [(name, renewed if name.lower() == "authorization" else value) for name, value in headers]
    return None


def _secret_keys(key_id: str) -> Iterator[str]:
    if os.environ.get("AWS_ACCESS_KEY_ID") == key_id:
        yield os.environ.get("AWS_SECRET_ACCESS_KEY", "")
    for variable, default in (("AWS_SHARED_CREDENTIALS_FILE", "credentials"), ("AWS_CONFIG_FILE", "config")):
        profiles = configparser.RawConfigParser(strict=False)
        with suppress(configparser.Error, UnicodeError):
            profiles.read(os.path.expanduser(os.environ.get(variable) or f"~/.aws/{default}"))
        for profile in profiles.values():
            if profile.get("aws_access_key_id") == key_id:
                yield profile.get("aws_secret_access_key", "")


def _signature(
    secret: str, given: re.Match[str], method: str, headers: Headers, body: bytes, host: str, target: str
) -> str:
    path, _, query = target.partition("?")
    parameters = sorted(
        tuple(quote(unquote(part), safe="") for part in one.partition("=")[::2]) for one in query.split("&") if one
    )
    values = {
        name: ",".join(" ".join(value.split()) for key, value in [("host", host), *headers] if key.lower() == name)
        for name in given["names"].split(";")
    }
    canonical = [
        method,
        quote(path),
        "&".join(map("=".join, parameters)),
        "".join(f"{name}:{value}\n" for name, value in values.items()),
        given["names"],
        header(headers, "x-amz-content-sha256") or sha256(body).hexdigest(),
    ]
    hashed = sha256("\n".join(canonical).encode("utf-8", "surrogateescape")).hexdigest()
    key = f"AWS4{secret}".encode()
    for part in (
        *given["scope"].split("/"),
        "\n".join([SCHEME, header(headers, "x-amz-date"), given["scope"], hashed]),
    ):
        key = hmac.digest(key, part.encode("utf-8", "surrogateescape"), "sha256")
    return key.hex()
