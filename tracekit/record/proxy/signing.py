"""Signing an AWS request again, since SigV4 covers the host and the path that a base URL changes."""

import hmac
import os
import re
from hashlib import sha256
from typing import NamedTuple
from urllib.parse import quote, unquote

from tracekit.core.exchange import Headers, header
from tracekit.providers.aws_config import AwsConfig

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


class SignedRequest(NamedTuple):
    """What a signature covers, apart from the request's destination."""

    method: str
    headers: Headers
    body: bytes


class Destination(NamedTuple):
    """The host and path that a request is signed for."""

    host: str
    path: str  # with its query


def sign_again(request: SignedRequest, *, signed_for: Destination, going_to: Destination) -> Headers | None:
    """Return the request's headers with a signature for its new destination, or None if its key isn't at hand.

    The client's own signature is checked first, so that nobody gets to use a key which they don't hold.
    """
    authorization = _AUTHORIZATION.fullmatch(header(request.headers, "authorization"))
    if not authorization:
        return None
    # Where no variable names the home folder, an SDK still finds it.
    config = AwsConfig({"HOME": os.path.expanduser("~"), **os.environ})
    for secret in config.secret_keys(authorization["key"]):
        expected = _signature(secret, authorization, request, signed_for)
        if hmac.compare_digest(expected.encode(), authorization["mac"].encode()):
            before_signature = authorization[0][: authorization.start("mac")]
            renewed = before_signature + _signature(secret, authorization, request, going_to)
            return [(name, renewed if name.lower() == "authorization" else value) for name, value in request.headers]
    return None


def _signature(secret: str, authorization: re.Match[str], request: SignedRequest, destination: Destination) -> str:
    scope = authorization["scope"]
    canonical_request = _canonical_request(request, destination, authorization["names"])
    request_hash = sha256(_encode(canonical_request)).hexdigest()
    string_to_sign = "\n".join([SCHEME, header(request.headers, "x-amz-date"), scope, request_hash])

    key = f"AWS4{secret}".encode()
    for component in scope.split("/"):
        key = hmac.digest(key, _encode(component), "sha256")
    return hmac.digest(key, _encode(string_to_sign), "sha256").hex()


def _canonical_request(request: SignedRequest, destination: Destination, signed_names: str) -> str:
    path, _, query = destination.path.partition("?")
    headers = [("host", destination.host), *request.headers]
    lines = [
        request.method,
        quote(path),
        _canonical_query(query),
        _canonical_headers(headers, signed_names),
        signed_names,
        header(request.headers, "x-amz-content-sha256") or sha256(request.body).hexdigest(),
    ]
    return "\n".join(lines)


def _canonical_query(query: str) -> str:
    parameters = []
    for parameter in query.split("&"):
        if parameter:
            name, _, value = parameter.partition("=")
            parameters.append((quote(unquote(name), safe=""), quote(unquote(value), safe="")))
    return "&".join(f"{name}={value}" for name, value in sorted(parameters))


def _canonical_headers(headers: Headers, signed_names: str) -> str:
    lines = []
    for signed_name in dict.fromkeys(signed_names.split(";")):
        values = [" ".join(value.split()) for name, value in headers if name.lower() == signed_name]
        lines.append(f"{signed_name}:{','.join(values)}\n")
    return "".join(lines)


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")
