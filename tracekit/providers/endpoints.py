"""This module knows where each provider's SDK sends its requests, and how to tell it to send them elsewhere."""

import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

from tracekit.core.errors import TracekitError
from tracekit.core.jsonish import Json
from tracekit.providers.aws_config import SERVICE_VARIABLE, AwsConfig


class Endpoint(NamedTuple):
    """A provider's API, as its SDK finds it."""

    variables: tuple[str, ...]  # the environment variables that set the base URL, in order of precedence
    default: str | None = None  # the public base URL
    suffix: str = ""  # the start of the API's path, if the SDK expects it in the base URL
    key_variables: tuple[str, ...] = ()
    is_on_aws: bool = False  # its requests may be signed for their host
    # Anthropic's clients for the clouds have variables of their own, and read none of the cloud's.
    is_anthropic_on_a_cloud: bool = False
    cloud: str | None = None  # the provider whose `--upstream` stands in for this one too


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
        variables=(SERVICE_VARIABLE,),
        default="https://bedrock-runtime.{region}.amazonaws.com",
        key_variables=("AWS_BEARER_TOKEN_BEDROCK",),
        is_on_aws=True,
    ),
    "ollama": Endpoint(variables=("OLLAMA_HOST",), default="http://127.0.0.1:11434"),
    "anthropic-bedrock": Endpoint(
        variables=("ANTHROPIC_BEDROCK_BASE_URL",),
        default="https://bedrock-runtime.{region}.amazonaws.com",
        key_variables=("AWS_BEARER_TOKEN_BEDROCK",),
        is_on_aws=True,
        is_anthropic_on_a_cloud=True,
        cloud="bedrock",
    ),
    "anthropic-mantle": Endpoint(
        variables=("ANTHROPIC_BEDROCK_MANTLE_BASE_URL",),
        default="https://bedrock-mantle.{region}.api.aws/anthropic",
        suffix="/anthropic",
        key_variables=("AWS_BEARER_TOKEN_BEDROCK",),
        is_on_aws=True,
        is_anthropic_on_a_cloud=True,
    ),
    "anthropic-aws": Endpoint(
        variables=("ANTHROPIC_AWS_BASE_URL",),
        default="https://aws-external-anthropic.{region}.api.aws",
        key_variables=("ANTHROPIC_AWS_API_KEY",),
        is_on_aws=True,
        is_anthropic_on_a_cloud=True,
    ),
    "anthropic-vertex": Endpoint(
        variables=("ANTHROPIC_VERTEX_BASE_URL",),
        default="https://aiplatform.googleapis.com/v1",
        suffix="/v1",
        is_anthropic_on_a_cloud=True,
        cloud="vertex",
    ),
    # No default: the client refuses a base URL if it is also given the name of a resource.
    "anthropic-foundry": Endpoint(
        variables=("ANTHROPIC_FOUNDRY_BASE_URL",),
        key_variables=("ANTHROPIC_FOUNDRY_API_KEY",),
        is_anthropic_on_a_cloud=True,
    ),
    # No default: the client builds its URL from a project and a workspace.
    "anthropic-google-cloud": Endpoint(variables=("ANTHROPIC_GOOGLE_CLOUD_BASE_URL",), is_anthropic_on_a_cloud=True),
}
_GLOBAL_VERTEX = "https://aiplatform.googleapis.com"
_PUBLIC_AWS_URL = re.compile(
    r"https://(bedrock-runtime(-fips)?|bedrock-mantle|aws-external-anthropic)"
    r"\.(?P<region>[\w-]+)\.(amazonaws\.com|api\.aws)(/anthropic)?"
)
_OLLAMA_PORT = "11434"
_MAX_PORT = 65535
# The proxy's own paths begin with these words, so no upstream can have them as its name.
_RESERVED_NAMES = ("run", "facts", "cursor")


def endpoint(provider: str) -> Endpoint:
    """Return a provider's endpoint. A name that isn't in `ENDPOINTS` gets NAME_BASE_URL and NAME_API_KEY."""
    if provider in ENDPOINTS:
        return ENDPOINTS[provider]
    prefix = provider.upper().replace("-", "_")
    return Endpoint(variables=(f"{prefix}_BASE_URL",), key_variables=(f"{prefix}_API_KEY",))


def resolve_upstreams(chosen: Mapping[str, str], environ: Mapping[str, str]) -> dict[str, str]:
    """Return each provider's base URL: the chosen one, else the one that its client would use by itself."""
    upstreams: dict[str, str] = {}
    aws = AwsConfig(environ)
    for provider in (*ENDPOINTS, *chosen):
        if not re.fullmatch(r"[a-z][a-z0-9_-]*", provider) or provider in _RESERVED_NAMES:
            raise TracekitError(f"{provider!r} can't name an upstream; use a lower-case word such as 'openai'")
        api = endpoint(provider)
        if provider in chosen:
            upstreams[provider] = _checked_base_url(provider, chosen[provider], origin=f"--upstream {provider}")
        elif api.cloud and api.cloud in chosen:
            cloud_url = _checked_base_url(api.cloud, chosen[api.cloud], origin=f"--upstream {api.cloud}")
            base, mark, query = cloud_url.partition("?")
            upstreams[provider] = base.rstrip("/").removesuffix(api.suffix) + api.suffix + mark + query
        else:
            url = own_url(provider, environ, aws)
            # A client whose URL makes no sense is left to say so itself, since the agent may never use that client.
            if url and _is_http_url(url):
                upstreams[provider] = url.rstrip("/")
    return upstreams


def own_url(provider: str, environ: Mapping[str, str], aws: AwsConfig) -> str | None:
    """Return the base URL that a provider's client finds without tracekit, or None if that isn't known."""
    api = endpoint(provider)
    variable = next((name for name in api.variables if environ.get(name)), None)
    if provider == "bedrock" and (variable is None or aws.ignores_endpoints):
        return aws.bedrock_url().strip()
    if variable is None:
        return api.default and api.default.format(region=aws.region)
    if provider == "ollama":
        return _ollama_url(environ[variable])
    if api.is_anthropic_on_a_cloud:
        return environ[variable].strip()
    return _checked_base_url(provider, environ[variable], origin=variable)


def _checked_base_url(provider: str, url: str, origin: str) -> str:
    """Normalise a base URL, or raise an error that names the option or variable that it came from."""
    url = url.strip()
    if provider == "ollama" and url and "://" not in url:
        url = _ollama_url(url)
    if not _is_http_url(url):
        # The value isn't repeated, since it may hold a password.
        raise TracekitError(f"{origin} must be a URL such as http://127.0.0.1:8089{endpoint(provider).suffix}")
    return url.rstrip("/")


def _ollama_url(value: str) -> str:
    """Read a value of OLLAMA_HOST as Ollama does. Any part may be missing, and a bad port counts as missing."""
    value = value.strip().strip("\"'").strip()
    if value == "ollama.com":
        return "https://ollama.com"
    scheme, has_scheme, rest = value.partition("://")
    if not has_scheme:
        scheme = "http"
        rest = value
    authority, slash, path = rest.partition("/")
    login, at, address = authority.rpartition("@")
    if address.count(":") > 1 and not address.startswith("["):
        address = f"[{address}]"  # an IPv6 address with no port

    host = address
    port = ""
    if ":" in address and not address.endswith("]"):
        host, _, port = address.rpartition(":")
    if not (re.fullmatch(r"[0-9]{1,5}", port) and int(port) <= _MAX_PORT):
        port = "" if has_scheme else _OLLAMA_PORT
    address = host or "127.0.0.1"
    if port:
        address += f":{port}"
    return f"{scheme}://{login}{at}{address}{slash}{path}"


def _is_http_url(url: str) -> bool:
    try:
        parsed = urlsplit(url)
        return parsed.scheme in ("http", "https") and bool(parsed.hostname) and parsed.port != 0
    except ValueError:
        return False


def in_region(provider: str, base: str, path: str, authorization: str) -> str:
    """Move a public base URL to the region that the request names, as the client would have done without the proxy."""
    if "vertex" in (provider, endpoint(provider).cloud) and base.removesuffix("/v1") == _GLOBAL_VERTEX:
        match = re.search(r"/locations/([a-z0-9-]+)", path)
        location = match[1] if match else "global"
        if location in ("us", "eu"):
            return base.replace("//aiplatform.", f"//aiplatform.{location}.rep.")
        if location != "global":
            return base.replace("//aiplatform.", f"//{location}-aiplatform.")
    public_host = _PUBLIC_AWS_URL.fullmatch(base) if endpoint(provider).is_on_aws else None
    if public_host:
        signature_scope = re.search(r"/\d{8}/(?P<region>[a-z0-9-]+)/[a-z-]+/aws4_request", authorization)
        if signature_scope:
            return base[: public_host.start("region")] + signature_scope["region"] + base[public_host.end("region") :]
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
    if provider == "anthropic" or endpoint(provider).is_anthropic_on_a_cloud:
        return {"type": "error", "error": {"type": error_type, "message": message}}
    if provider in ("gemini", "vertex"):
        status_name = "UNAVAILABLE" if status >= 500 else "INVALID_ARGUMENT"
        return {"error": {"code": status, "message": message, "status": status_name}}
    if provider == "bedrock":
        return {"message": message}
    if provider == "ollama":
        return {"error": message}
    return {"error": {"message": message, "type": error_type, "param": None, "code": None}}
