"""This module reads the token counts of Anthropic's Messages API, where several models may serve one request."""

from typing import Any

from tracekit.core.jsonish import Json, add_counts, as_count, as_dict, as_dicts, as_str
from tracekit.core.transcript import Usage


def read_usage(usage: Any) -> Usage | None:
    usage = as_dict(usage)
    if not usage:
        return None
    iterations = as_dicts(usage.get("iterations"))
    fallback = fallback_model(usage)
    if fallback:
        # The totals leave out the models that declined, so the iterations alone are counted.
        total = _sum_counts(iterations)
        others = [iteration for iteration in iterations if iteration.get("model") != fallback]
    else:
        # The totals have the model's own messages, and leave out what an advisor or a compaction used.
        others = [iteration for iteration in iterations if iteration.get("type") not in ("message", "fallback_message")]
        total = _sum_counts([usage, *others])
    total.service_tier = as_str(usage.get("service_tier")) or None
    total.speed = as_str(usage.get("speed")) or None
    total.by_other_models = tuple(
        (iteration["model"], _sum_counts([iteration])) for iteration in others if as_str(iteration.get("model"))
    )
    return total


def fallback_model(usage: Json) -> str | None:
    """Return the model that answered after the one that was asked for declined, if one did."""
    for iteration in as_dicts(usage.get("iterations")):
        if iteration.get("type") == "fallback_message":
            return as_str(iteration.get("model")) or None
    return None


def _sum_counts(entries: list[Json]) -> Usage:
    def total(field: str) -> int | None:
        return add_counts(*[entry.get(field) for entry in entries])

    cache_read = sum(as_count(entry.get("cache_read_input_tokens")) or 0 for entry in entries)
    cache_write = sum(as_count(entry.get("cache_creation_input_tokens")) or 0 for entry in entries)
    writes_by_lifetime = [as_dict(entry.get("cache_creation")) for entry in entries]
    return Usage(
        input=add_counts(total("input_tokens"), cache_read, cache_write),
        output=total("output_tokens"),
        cache_read=cache_read,
        cache_write=cache_write,
        cache_write_1h=sum(as_count(writes.get("ephemeral_1h_input_tokens")) or 0 for writes in writes_by_lifetime),
    )
