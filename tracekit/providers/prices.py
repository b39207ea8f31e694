"""What a call cost: by the user's own prices, else by the table that `genai-prices` ships."""

import warnings
from collections.abc import Mapping
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import TYPE_CHECKING

from tracekit.core.settings import Price
from tracekit.core.transcript import Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider


def cost(
    usage: Usage | None,
    models: tuple[str | None, ...],
    own_prices: Mapping[str, Price],
    upstream: str = "",
    at: float | None = None,
) -> float | None:
    """US dollars, for the first of `models` that has a price. An unknown model is None, never free."""
    if usage is None or usage.input is None or usage.output is None:
        return None
    names = [model for model in models if model]
    read = min(usage.cache_read, usage.input)
    written = min(usage.cache_write, usage.input - read)
    for model in names:
        matching = (price for glob, price in own_prices.items() if fnmatchcase(model, glob))
        if price := own_prices.get(model) or next(matching, None):
            return (
                (usage.input - read - written) * price.input
                + read * (price.input if price.cache_read is None else price.cache_read)
                + written * (price.input if price.cache_write is None else price.cache_write)
                + usage.output * price.output
            ) / 1e6
    for model in names:
        if listed := _listed(model, upstream):
            import genai_prices

            counted = genai_prices.Usage(
                input_tokens=usage.input,
                output_tokens=usage.output,
                cache_read_tokens=read,
                cache_write_tokens=written,
            )
            when = datetime.fromtimestamp(at, UTC) if at else None
            with warnings.catch_warnings(action="ignore"):
                return float(listed[1].calc_price(counted, listed[0], genai_request_timestamp=when).total_price)
    return None


@lru_cache(maxsize=1024)
def _listed(model: str, upstream: str) -> "tuple[Provider, ModelInfo] | None":
    from genai_prices.data_snapshot import get_snapshot  # 400 ms, so only once a call reports usage

    prefix, _, bare = model.rpartition("/")
    # The same model has other prices at other hosts, so the upstream's own is looked for first.
    attempts = [(model, None, upstream), (model, None, None), (bare, prefix, None), (bare, "aws", None)]
    for name, provider, url in attempts:
        if provider == "aws" and "." not in name.partition("-")[0]:
            continue
        try:
            return get_snapshot().find_provider_model(name, None, provider or None, url or None)
        except (LookupError, ValueError):
            continue
    return None
