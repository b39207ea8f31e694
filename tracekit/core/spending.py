"""What runs used. A figure that a run lacks is never taken for zero."""

from collections.abc import Iterable
from typing import NamedTuple

from tracekit.core.run import Run
from tracekit.core.text import dollars, plural


class Sum(NamedTuple):
    known: float | None  # None where no run has the figure
    is_partial: bool

    @classmethod
    def of(cls, figures: list[float | None]) -> "Sum":
        known = [figure for figure in figures if figure is not None]
        return cls(sum(known) if known else None, 0 < len(known) < len(figures))

    @property
    def exact(self) -> float | None:
        return None if self.is_partial else self.known


class Spending(NamedTuple):
    model_calls: int
    input_tokens: Sum
    output_tokens: Sum
    cost: Sum

    @classmethod
    def of(cls, runs: Iterable[Run]) -> "Spending":
        runs = [run for run in runs if run.model_calls]
        return cls(
            sum([run.model_calls for run in runs]),
            Sum.of([run.input_tokens for run in runs]),
            Sum.of([run.output_tokens for run in runs]),
            Sum.of([run.cost for run in runs]),
        )

    @property
    def tokens_are_partial(self) -> bool:
        return self.input_tokens.is_partial or self.output_tokens.is_partial

    @property
    def tokens_text(self) -> str:
        """Empty where none were reported."""
        sent, received = self.input_tokens.known, self.output_tokens.known
        if sent is None or received is None:
            return ""
        return f"{'at least ' * self.tokens_are_partial}{sent:,} tokens in, {received:,} out"

    @property
    def cost_text(self) -> str:
        return "at least " * self.cost.is_partial + dollars(self.cost.known)


def spending(runs: list[Run]) -> list[str]:
    spent = Spending.of(runs)
    shows_cost = bool(spent.tokens_text) or spent.cost.known is not None
    return list(
        filter(None, [plural(spent.model_calls, "model call"), spent.tokens_text, spent.cost_text * shows_cost])
    )
