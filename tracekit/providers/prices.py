"""This module prices a model call: by the user's own prices, else by the table that `genai-prices` ships."""

import warnings
from collections.abc import Mapping
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import TYPE_CHECKING

from msgspec.structs import replace

from tracekit.core.settings import Price
from tracekit.core.transcript import Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

_TOKENS_PER_PRICE = 1e6


def cost(
    usage: Usage | None,
    models: tuple[str | None, ...],
    own_prices: Mapping[str, Price],
    upstream: str = "",
    timestamp: float | None = None,
) -> float | None:
    """Return the US dollars that a call cost at the time `timestamp`, for the first of `models` that has a price.

    What another model used, such as an advisor, has that model's price.
    Returns None if the usage or any model is unknown, so that such a call never counts as free.
    """
    if usage is None:
        return None
    shares = [(_own_share(usage), [model for model in models if model])]
    shares += [(share, [model]) for model, share in usage.by_other_models]
    total = 0.0
    for share, names in shares:
        dollars = _cost_of_one_model(share, names, own_prices, upstream, timestamp)
        if dollars is None:
            return None
        total += dollars
    return total


def _own_share(usage: Usage) -> Usage:
    """Return a call's usage without what other models used."""
    for _, other in usage.by_other_models:
        usage = replace(
            usage,
            input=None if usage.input is None else max(usage.input - (other.input or 0), 0),
            output=None if usage.output is None else max(usage.output - (other.output or 0), 0),
            cache_read=max(usage.cache_read - other.cache_read, 0),
            cache_write=max(usage.cache_write - other.cache_write, 0),
            cache_write_1h=max(usage.cache_write_1h - other.cache_write_1h, 0),
        )
    return usage


def _cost_of_one_model(
    usage: Usage, names: list[str], own_prices: Mapping[str, Price], upstream: str, timestamp: float | None
) -> float | None:
    if usage.input is None or usage.output is None:
        return None
    cache_read = min(usage.cache_read, usage.input)
    cache_write = min(usage.cache_write, usage.input - cache_read)
    for model in names:
        price = _own_price(model, own_prices)
        if price:
            uncached = usage.input - cache_read - cache_write
            return (
                uncached * price.input
                + cache_read * (price.input if price.cache_read is None else price.cache_read)
                + cache_write * (price.input if price.cache_write is None else price.cache_write)
                + usage.output * price.output
            ) / _TOKENS_PER_PRICE
    for model in names:
        listing = _find_listing(model, upstream)
        if listing:
            hour_writes = min(usage.cache_write_1h, cache_write)
            tokens = replace(usage, cache_read=cache_read, cache_write=cache_write, cache_write_1h=hour_writes)
            return _listed_cost(listing, tokens, timestamp)
    return None


def _own_price(model: str, own_prices: Mapping[str, Price]) -> Price | None:
    """Return the user's price for a model: under its exact name, else under the first glob that matches."""
    if model in own_prices:
        return own_prices[model]
    for glob, price in own_prices.items():
        if fnmatchcase(model, glob):
            return price
    return None


def _listed_cost(listing: "tuple[Provider, ModelInfo]", usage: Usage, timestamp: float | None) -> float:
    import genai_prices

    provider, model = listing
    tokens = genai_prices.Usage(
        input_tokens=usage.input,
        output_tokens=usage.output,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
        cache_write_1h_tokens=usage.cache_write_1h,
    )
    requested_at = datetime.fromtimestamp(timestamp, UTC) if timestamp else None
    with warnings.catch_warnings(action="ignore"):
        price = model.calc_price(tokens, provider, genai_request_timestamp=requested_at, price_context=_context(usage))
    return float(price.total_price)


def _context(usage: Usage) -> dict[str, str]:
    """Return what selects a variant of a model's prices, in the words of `genai-prices`."""
    context = {}
    if usage.service_tier == "batch":
        context["processing"] = "batch"
    elif usage.service_tier:
        context["service_tier"] = usage.service_tier
    if usage.speed:
        context["speed"] = usage.speed
    return context


@lru_cache(maxsize=1024)
def _find_listing(model: str, upstream: str) -> "tuple[Provider, ModelInfo] | None":
    """Look a model up in the table of `genai-prices`."""
    from genai_prices.data_snapshot import get_snapshot  # it takes 400 ms, so it waits until a call reports usage

    prefix, _, bare_name = model.rpartition("/")
    # The same model has other prices at other hosts, so the upstream's own price is looked for first.
    lookups = [(model, None, upstream), (model, None, None), (bare_name, prefix, None), (bare_name, "aws", None)]
    is_bedrock_id = "." in bare_name.partition("-")[0]  # such as us.amazon.nova-pro-v1:0
    for name, provider_id, url in lookups:
        if provider_id == "aws" and not is_bedrock_id:
            continue
        try:
            return get_snapshot().find_provider_model(name, None, provider_id or None, url or None)
        except (LookupError, ValueError):
            continue
    return None
