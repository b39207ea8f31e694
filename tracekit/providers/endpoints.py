"""Where each provider's SDK sends its requests, and how it is told to send them elsewhere."""

import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

from tracekit.core.errors import TracekitError
from tracekit.core.jsonish import Json


class Endpoint(NamedTuple):
    variables: tuple[str, ...]
    default: str | None = None
    suffix: str = ""  # the part of the API's path that this SDK expects in its base URL
    key_variables: tuple[str, ...] = ()


ENDPOINTS = {
    "openai": Endpoint(("OPENAI_BASE_URL", "OPENAI_API_BASE"), "https://api.openai.com/v1", "/v1", ("OPENAI_API_KEY",)),
    "anthropic": Endpoint(
        ("ANTHROPIC_BASE_URL",),
        "https://api.anthropic.com",
        "",
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    ),
    "gemini": Endpoint(
        ("GOOGLE_GEMINI_BASE_URL",),
        "https://generativelanguage.googleapis.com",
        "",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    ),
    # No default: given a base URL, google-genai drops a project that came from the environment, and its login.
    "vertex": Endpoint(("GOOGLE_VERTEX_BASE_URL",)),
    "azure": Endpoint(("AZURE_OPENAI_ENDPOINT",), None, "", ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN")),
    "bedrock": Endpoint(
        ("AWS_ENDPOINT_URL_BEDROCK_RUNTIME",),
        "https://bedrock-runtime.{region}.amazonaws.com",
        "",
        ("AWS_BEARER_TOKEN_BEDROCK",),
    ),
    "ollama": Endpoint(("OLLAMA_HOST",), "http://127.0.0.1:11434"),
}
# These are path segments of the proxy's own.
_RESERVED = ("run", "facts", "cursor")


def endpoint(provider: str) -> Endpoint:
    """Any other name is a further endpoint, reached through NAME_BASE_URL."""
    prefix = provider.upper().replace("-", "_")
    return ENDPOINTS.get(provider) or Endpoint((f"{prefix}_BASE_URL",), None, "", (f"{prefix}_API_KEY",))


def resolve_upstreams(chosen: Mapping[str, str], environ: Mapping[str, str]) -> dict[str, str]:
    """Each provider's base URL: the chosen one, else what its variable holds, else its public endpoint."""
    upstreams = {}
    region = environ.get("AWS_REGION") or environ.get("AWS_DEFAULT_REGION") or "us-east-1"
    for provider in (*ENDPOINTS, *chosen):
        if not re.fullmatch(r"[a-z][a-z0-9_-]*", provider) or provider in _RESERVED:
            raise TracekitError(f"{provider!r} can't name an upstream; use a lower-case word such as 'openai'")
        known = endpoint(provider)
        variable = next((name for name in known.variables if environ.get(name)), None)
        if provider in chosen:
            upstreams[provider] = _checked(provider, chosen[provider], f"--upstream {provider}")
        elif variable:
            upstreams[provider] = _checked(provider, environ[variable], variable)
        elif known.default:
            upstreams[provider] = known.default.format(region=region)
    return upstreams


def _checked(provider: str, url: str, origin: str) -> str:
    url = url.strip()
    if provider == "ollama" and "://" not in url:
        url = f"http://{url}" if re.search(r":\d+", url) else f"http://{url}:11434"
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        # The value isn't repeated, since it may hold a password.
        raise TracekitError(f"{origin} must be a URL such as http://127.0.0.1:8089{endpoint(provider).suffix}")
    return url.rstrip("/")


def in_region(provider: str, base: str, path: str, authorization: str) -> str:
    """A public endpoint moves to the region that the request names, as the client's own would have."""
    if provider == "vertex" and base == "https://aiplatform.googleapis.com":
        found = re.search(r"/locations/([a-z0-9-]+)", path)
        if found and found[1] in ("us", "eu"):
            return f"https://aiplatform.{found[1]}.rep.googleapis.com"
        if found and found[1] != "global":
            return f"https://{found[1]}-aiplatform.googleapis.com"
    is_public_bedrock = provider == "bedrock" and re.fullmatch(r"https://bedrock-runtime\.[\w-]+\.amazonaws\.com", base)
    if is_public_bedrock and (found := re.search(r"/\d{8}/([a-z0-9-]+)/bedrock/aws4_request", authorization)):
        return f"https://bedrock-runtime.{found[1]}.amazonaws.com"
    return base


def upstream_url(provider: str, base: str, path: str) -> str:
    """Where a request goes that the client sent to `path` under the provider's name."""
    base, _, base_query = base.partition("?")
    if suffix := endpoint(provider).suffix:
        if re.match(rf"{suffix}(?:[/?]|$)", path):
            path = path.removeprefix(suffix)
    elif provider == "anthropic":
        # The Vercel SDK wants /v1 in the base URL, and the others add it themselves.
        if base.endswith("/v1") and path.startswith("/v1/"):
            path = path.removeprefix("/v1")
        elif not base.endswith("/v1") and path.startswith("/messages"):
            path = "/v1" + path
    if base_query:
        path += ("&" if "?" in path else "?") + base_query
    return base.rstrip("/") + path


def error_body(provider: str, status: int, message: str) -> Json:
    """An error in the shape that the provider's SDK reads."""
    kind = "api_error" if status >= 500 else "invalid_request_error"
    if provider == "anthropic":
        return {"type": "error", "error": {"type": kind, "message": message}}
    if provider in ("gemini", "vertex"):
        name = "UNAVAILABLE" if status >= 500 else "INVALID_ARGUMENT"
        return {"error": {"code": status, "message": message, "status": name}}
    if provider == "bedrock":
        return {"message": message}
    if provider == "ollama":
        return {"error": message}
    return {"error": {"message": message, "type": kind, "param": None, "code": None}}
