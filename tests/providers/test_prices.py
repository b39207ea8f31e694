"""The cost of a model call, by listed prices and by the user's own."""

import pytest

from tracekit.core.settings import Price
from tracekit.core.transcript import Usage
from tracekit.providers.prices import cost

MILLION = Usage(1_000_000, 0)


@pytest.mark.parametrize(
    "model", ["gpt-4o-2024-08-06", "openai/gpt-4o", "claude-haiku-4-5", "gemini-2.5-flash", "us.amazon.nova-pro-v1:0"]
)
def test_listed_models_are_priced_and_cached_tokens_cost_less(model):
    assert 0 < cost(Usage(1000, 10, cache_read=900), (model,), {}) < cost(Usage(1000, 10), (model,), {})


def test_what_is_unknown_is_not_priced():
    assert cost(MILLION, ("a-model-of-our-own",), {}) is None
    assert cost(Usage(5, None), ("gpt-4o",), {}) is None
    assert cost(None, ("gpt-4o",), {}) is None


def test_the_users_prices_come_first_and_an_exact_name_before_a_glob():
    own = {"gpt-*": Price(1, 2, cache_read=0.5), "gpt-4o": Price(0, 0)}
    assert cost(Usage(3_000_000, 1_000_000, 1_000_000, 1_000_000), ("gpt-5",), own) == 1 + 0.5 + 1 + 2
    assert cost(MILLION, ("unknown", "gpt-4o"), own) == 0
