"""This module makes a request's headers from the variables that the provider's own SDK reads."""

import os

from tracekit.core.errors import TracekitError


def headers_for(provider: str) -> dict[str, str]:
    """Return the headers, with their names in lower case."""
    if provider == "openai":
        headers = {
            "authorization": _bearer("OPENAI_API_KEY"),
            "openai-organization": _variable("OPENAI_ORG_ID"),
            "openai-project": _variable("OPENAI_PROJECT_ID"),
            **_custom_headers("OPENAI_CUSTOM_HEADERS"),
        }
    elif provider == "anthropic":
        key = _variable("ANTHROPIC_API_KEY")
        headers = {
            "anthropic-version": "2023-06-01",
            "x-api-key": key,
            "authorization": "" if key else _bearer("ANTHROPIC_AUTH_TOKEN"),
            **_custom_headers("ANTHROPIC_CUSTOM_HEADERS"),
        }
    else:
        headers = {"x-goog-api-key": _variable("GOOGLE_API_KEY") or _variable("GEMINI_API_KEY")}
    return {"content-type": "application/json"} | {name: value for name, value in headers.items() if value}


def _variable(name: str) -> str:
    value = os.environ.get(name, "").strip()
    if not value.isascii():
        raise TracekitError(f"{name} has a character that isn't ASCII, so it can't be sent in a header")
    return value


def _bearer(name: str) -> str:
    token = _variable(name)
    return f"Bearer {token}" if token else ""


def _custom_headers(variable: str) -> dict[str, str]:
    """Read one `Name: value` from each line. Other lines are skipped, as the SDKs do."""
    headers = {}
    for line in _variable(variable).splitlines():
        name, colon, value = line.partition(":")
        if colon:
            headers[name.strip().lower()] = value.strip()
    return headers
