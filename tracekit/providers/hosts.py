"""This module lists the hosts that `--intercept` opens, and decides where a request for one of them goes."""

import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import SplitResult, urlsplit

from tracekit.providers.endpoints import endpoint, upstream_url

_PUBLIC_HOSTS = {
    "openai": r"(\w+\.)?api\.openai\.com",
    "anthropic": r"api\.anthropic\.com",
    "gemini": r"generativelanguage\.googleapis\.com",
    "vertex": r"([\w-]+-)?aiplatform(\.\w+\.rep)?\.googleapis\.com",
    "azure": r"[\w-]+\.(openai|cognitiveservices|services\.ai)\.azure\.com",
    "bedrock": r"bedrock-runtime(-fips)?\.[\w-]+\.(amazonaws\.com(\.cn)?|api\.aws)",
    "anthropic-aws": r"aws-external-anthropic\.[\w-]+\.api\.aws",
    "anthropic-google-cloud": r"claude\.googleapis\.com",
    "bedrock-mantle": r"bedrock-mantle\.[\w-]+\.api\.aws",
    # Codex CLI and Gemini CLI use these when they are signed in with an account.
    "chatgpt": r"chatgpt\.com",
    "code-assist": r"cloudcode-pa\.googleapis\.com",
    "ollama-cloud": r"ollama\.com",
    "cerebras": r"api\.cerebras\.ai",
    "deepseek": r"api\.deepseek\.com",
    "fireworks": r"api\.fireworks\.ai",
    "groq": r"api\.groq\.com",
    "huggingface": r"router\.huggingface\.co",
    "mistral": r"api\.mistral\.ai",
    "openrouter": r"openrouter\.ai",
    "perplexity": r"api\.perplexity\.ai",
    "together": r"api\.together\.(xyz|ai)",
    "vercel": r"ai-gateway\.vercel\.sh",
    "xai": r"api\.x\.ai",
}
# The path in these vendors' base URLs, where it isn't /v1. An upstream that stands in for one has a path of its own.
_BASE_PATHS = {"groq": "/openai/v1", "openrouter": "/api/v1", "fireworks": "/inference/v1"}


class Site(NamedTuple):
    """The scheme, host and port of a URL."""

    scheme: str
    host: str
    port: int

    @classmethod
    def of(cls, url: SplitResult) -> "Site":
        return cls(url.scheme, url.hostname or "", url.port or _default_port(url.scheme))

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        if self.port == _default_port(self.scheme):
            return f"{self.scheme}://{host}"
        return f"{self.scheme}://{host}:{self.port}"


class Route(NamedTuple):
    """Where an intercepted request is sent, and how it is recorded."""

    provider: str
    upstream: str
    path: str  # as it would have come under the provider's base URL, so that either way of recording replays the other
    url: str


def is_intercepted(site: Site, upstreams: Mapping[str, str]) -> bool:
    """Return whether requests to a site are intercepted: it is a provider's public host, or has an upstream."""
    return bool(_public_provider(site)) or any(Site.of(urlsplit(url)) == site for url in upstreams.values())


def route(site: Site, path: str, upstreams: Mapping[str, str]) -> Route:
    """Route a request to an intercepted site.

    It goes where it was sent, unless that is a provider's public host and the provider's upstream is elsewhere.
    """
    original_url = f"{site}{path}"
    bases = {name: urlsplit(url) for name, url in upstreams.items()}
    providers_at_site = [name for name, base in bases.items() if Site.of(base) == site]
    # A cloud's host is recorded under the cloud's name, whichever client calls it.
    providers_at_site = [name for name in providers_at_site if not _borrows_site(name, site, providers_at_site)]
    providers_at_site.sort(key=lambda name: len(bases[name].path), reverse=True)
    for name in providers_at_site:
        if _is_under(path, bases[name].path):
            recorded_path = endpoint(name).suffix + path.removeprefix(bases[name].path)
            return Route(provider=name, upstream=upstreams[name], path=recorded_path, url=original_url)

    provider = _public_provider(site) or providers_at_site[0]
    has_upstream_elsewhere = provider in bases and provider not in providers_at_site
    # Another public host of the same provider, such as another region's, doesn't stand in for this one.
    if has_upstream_elsewhere and _public_provider(Site.of(bases[provider])) != provider:
        return _route_to_stand_in(provider, upstreams[provider], path)
    return Route(provider=provider, upstream=str(site), path=path, url=original_url)


def _borrows_site(provider: str, site: Site, providers_at_site: list[str]) -> bool:
    """Say whether a provider is one of Anthropic's clients for a cloud, and the site is that cloud's."""
    api = endpoint(provider)
    is_anothers_host = _public_provider(site) not in (None, provider)
    return api.is_anthropic_on_a_cloud and (is_anothers_host or api.cloud in providers_at_site)


def _route_to_stand_in(provider: str, upstream: str, path: str) -> Route:
    """Route a request for a provider's public host to the upstream that stands in for it."""
    public_base_path = _BASE_PATHS.get(provider, "/v1")
    # `upstream_url` itself keeps these providers from having /v1 twice.
    is_adjusted_later = bool(endpoint(provider).suffix) or provider == "anthropic"
    if not is_adjusted_later and urlsplit(upstream).path.endswith("/v1") and _is_under(path, public_base_path):
        path = path.removeprefix(public_base_path)
    return Route(provider=provider, upstream=upstream, path=path, url=upstream_url(provider, upstream, path))


def bypasses_interception(entry: str, upstreams: Mapping[str, str]) -> bool:
    """Return whether an entry of NO_PROXY would take a client past tracekit to a host that it intercepts."""
    upstream_hosts = [urlsplit(url).hostname or "" for url in upstreams.values() if url.startswith("https:")]
    matches_every_host = not entry.strip("*. ")
    if matches_every_host:
        return True
    domain = entry.strip().lstrip("*.").lower().partition(":")[0]
    if any(f".{host}".endswith(f".{domain}") for host in upstream_hosts):
        return True
    # The public hosts are patterns, so try the domain itself and the likely hosts under it.
    likely_hosts = (domain, f"api.{domain}", f"api.openai.{domain}")
    return any(_public_provider(Site("https", host, 443)) for host in likely_hosts)


def _public_provider(site: Site) -> str | None:
    """Return the provider whose public host this is, or None."""
    if site.scheme != "https" or site.port != 443:
        return None
    for provider, pattern in _PUBLIC_HOSTS.items():
        if re.fullmatch(pattern, site.host):
            return provider
    return None


def _default_port(scheme: str) -> int:
    return 443 if scheme == "https" else 80


def _is_under(path: str, base: str) -> bool:
    return path == base or path.startswith((f"{base}/", f"{base}?"))
