"""The token counts of a rollout, which reports those of one response up to three times."""

from tracekit.core.jsonish import Json, as_dict, as_str
from tracekit.core.transcript import Usage
from tracekit.importers import fields


def read_usage(counts: Json) -> Usage | None:
    return fields.make_usage(
        input=counts.get("input_tokens"),
        output=counts.get("output_tokens"),
        cache_read=counts.get("cached_input_tokens"),
        cache_write=counts.get("cache_write_input_tokens"),
    )


class UsageCounter:
    """The state that tells whether a report of tokens is new. Each method returns the usage only if it is."""

    def __init__(self) -> None:
        self._total: object = None
        self._response_ids: set[str] = set()
        self._last_recorded: Usage | None = None

    def from_record(self, record: Json) -> Usage | None:
        """Read a `token_usage_record`, which newer releases write for each response."""
        response_id = as_str(record.get("response_id"))
        if response_id and response_id in self._response_ids:
            return None
        self._response_ids.add(response_id)
        self._last_recorded = read_usage(as_dict(record.get("usage")))
        return self._last_recorded

    def from_event(self, event: Json) -> Usage | None:
        """Read a `token_count` event. The same count is sent again whenever the rate limits are."""
        info = as_dict(event.get("info"))
        if not info or info.get("total_token_usage") == self._total:
            return None
        self._total = info.get("total_token_usage")
        was_recorded = self._last_recorded is not None
        self._last_recorded = None
        return None if was_recorded else read_usage(as_dict(info.get("last_token_usage")))
