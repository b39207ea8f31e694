"""This module knows where each provider's SDK sends its requests, and how to tell it to send them elsewhere."""

import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

from tracekit.core.errors import TracekitError
from tracekit.core.jsonish import Json


class Endpoint(NamedTuple):
    """A provider's API, as its SDK finds it."""

    variables: tuple[str, ...]  # the environment variables that set the base URL, in order of precedence
    default: str | None = None  # the public base URL
    suffix: str = ""  # the start of the API's path, if the SDK expects it in the base URL
    key_variables: tuple[str, ...] = ()


ENDPOINTS = {
    "openai": Endpoint(
        variables=("OPENAI_BASE_URL", "OPENAI_API_BASE"),
        default="https://api.openai.com/v1",
        suffix="/v1",
        key_variables=("OPENAI_API_KEY",),
    ),
    "anthropic": Endpoint(
        variables=("ANTHROPIC_BASE_URL",),
        default="https://api.anthropic.com",
        key_variables=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    ),
    "gemini": Endpoint(
        variables=("GOOGLE_GEMINI_BASE_URL",),
        default="https://generativelanguage.googleapis.com",
        key_variables=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    ),
    # No default: given a base URL, google-genai drops a project that came from the environment, and its login.
    "vertex": Endpoint(variables=("GOOGLE_VERTEX_BASE_URL",)),
    "azure": Endpoint(
        variables=("AZURE_OPENAI_ENDPOINT",),
        key_variables=("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"),
    ),
    "bedrock": Endpoint(
        variables=("AWS_ENDPOINT_URL_BEDROCK_RUNTIME",),
        default="https://bedrock-runtime.{region}.amazonaws.com",
        key_variables=("AWS_BEARER_TOKEN_BEDROCK",),
    ),
    "ollama": Endpoint(variables=("OLLAMA_HOST",), default="http://127.0.0.1:11434"),
}
# The proxy's own paths begin with these words, so no upstream can have them as its name.
_RESERVED_NAMES = ("run", "facts", "cursor")


def endpoint(provider: str) -> Endpoint:
    """Return a provider's endpoint. A name that isn't in `ENDPOINTS` gets NAME_BASE_URL and NAME_API_KEY."""
    if provider in ENDPOINTS:
        return ENDPOINTS[provider]
    prefix = provider.upper().replace("-", "_")
    return Endpoint(variables=(f"{prefix}_BASE_URL",), key_variables=(f"{prefix}_API_KEY",))


def resolve_upstreams(chosen: Mapping[str, str], environ: Mapping[str, str]) -> dict[str, str]:
    """Return each provider's base URL: the chosen one, else the one in its variable, else the public one."""
    upstreams = {}
    region = environ.get("AWS_REGION") or environ.get("AWS_DEFAULT_REGION") or "us-east-1"
    for provider in (*ENDPOINTS, *chosen):
        if not re.fullmatch(r"[a-z][a-z0-9_-]*", provider) or provider in _RESERVED_NAMES:
            raise TracekitError(f"{provider!r} can't name an upstream; use a lower-case word such as 'openai'")
        api = endpoint(provider)
        variables_set = [name for name in api.variables if environ.get(name)]
        if provider in chosen:
            upstreams[provider] = _checked_base_url(provider, chosen[provider], origin=f"--upstream {provider}")
        elif variables_set:
            variable = variables_set[0]
            upstreams[provider] = _checked_base_url(provider, environ[variable], origin=variable)
        elif api.default:
            upstreams[provider] = api.default.format(region=region)
    return upstreams


def _checked_base_url(provider: str, url: str, origin: str) -> str:
    """Normalise a base URL, or raise an error that names the option or variable that it came from."""
    url = url.strip()
    if provider == "ollama" and "://" not in url:
        has_port = re.search(r":\d+", url)
        url = f"http://{url}" if has_port else f"http://{url}:11434"
    if not _is_http_url(url):
        # The value isn't repeated, since it may hold a password.
        raise TracekitError(f"{origin} must be a URL such as http://127.0.0.1:8089{endpoint(provider).suffix}")
    return url.rstrip("/")


def _is_http_url(url: str) -> bool:
    try:
        parsed = urlsplit(url)
        return parsed.scheme in ("http", "https") and bool(parsed.hostname) and parsed.port != 0
    except ValueError:
        return False


def in_region(provider: str, base: str, path: str, authorization: str) -> str:
    """Move a public base URL to the region that the request names, as the client would have done without the proxy."""
    if provider == "vertex" and base == "https://aiplatform.googleapis.com":
        match = re.search(r"/locations/([a-z0-9-]+)", path)
        location = match[1] if match else "global"
        if location in ("us", "eu"):
            return f"https://aiplatform.{location}.rep.googleapis.com"
        if location != "global":
            return f"https://{location}-aiplatform.googleapis.com"
    if provider == "bedrock" and re.fullmatch(r"https://bedrock-runtime\.[\w-]+\.amazonaws\.com", base):
        signature_scope = re.search(r"/\d{8}/(?P<region>[a-z0-9-]+)/bedrock/aws4_request", authorization)
        if signature_scope:
            return f"https://bedrock-runtime.{signature_scope['region']}.amazonaws.com"
    return base


def upstream_url(provider: str, base: str, path: str) -> str:
    """Return the upstream URL for a request that the client sent to `path` under the provider's name."""
    base, _, base_query = base.partition("?")
    suffix = endpoint(provider).suffix
    if suffix:
        if re.match(rf"{suffix}(?:[/?]|$)", path):
            path = path.removeprefix(suffix)
    elif provider == "anthropic":
        # The Vercel SDK wants /v1 in the base URL, and the others add it themselves.
        if base.endswith("/v1") and path.startswith("/v1/"):
            path = path.removeprefix("/v1")
        elif not base.endswith("/v1") and path.startswith("/messages"):
            path = "/v1" + path
    if base_query:
        separator = "&" if "?" in path else "?"
        path += separator + base_query
    return base.rstrip("/") + path


def error_body(provider: str, status: int, message: str) -> Json:
    """Build an error response in the shape that the provider's SDK reads."""
    error_type = "api_error" if status >= 500 else "invalid_request_error"
    if provider == "anthropic":
        return {"type": "error", "error": {"type": error_type, "message": message}}
    if provider in ("gemini", "vertex"):
        status_name = "UNAVAILABLE" if status >= 500 else "INVALID_ARGUMENT"
        return {"error": {"code": status, "message": message, "status": status_name}}
    if provider == "bedrock":
        return {"message": message}
    if provider == "ollama":
        return {"error": message}
    return {"error": {"message": message, "type": error_type, "param": None, "code": None}}
