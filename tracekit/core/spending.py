"""Adding up what runs used. A figure that a run lacks is never taken for zero."""

from collections.abc import Iterable
from typing import NamedTuple

from tracekit.core.run import Run
from tracekit.core.text import dollars, plural


class Sum(NamedTuple):
    """The sum of a figure that some runs may lack."""

    known: float | None  # None where no run has the figure
    is_partial: bool

    @classmethod
    def of(cls, figures: list[float | None]) -> "Sum":
        known = [figure for figure in figures if figure is not None]
        if not known:
            return cls(known=None, is_partial=False)
        return cls(known=sum(known), is_partial=len(known) < len(figures))

    @property
    def exact(self) -> float | None:
        return None if self.is_partial else self.known


class Spending(NamedTuple):
    """The model calls, tokens and cost of some runs."""

    model_calls: int
    input_tokens: Sum
    output_tokens: Sum
    cost: Sum

    @classmethod
    def of(cls, runs: Iterable[Run]) -> "Spending":
        runs = [run for run in runs if run.model_calls]
        return cls(
            model_calls=sum([run.model_calls for run in runs]),
            input_tokens=Sum.of([run.input_tokens for run in runs]),
            output_tokens=Sum.of([run.output_tokens for run in runs]),
            cost=Sum.of([run.cost for run in runs]),
        )

    @property
    def tokens_are_partial(self) -> bool:
        return self.input_tokens.is_partial or self.output_tokens.is_partial

    @property
    def tokens_text(self) -> str:
        """The token counts in words, or "" where none were reported."""
        if self.input_tokens.known is None or self.output_tokens.known is None:
            return ""
        text = f"{self.input_tokens.known:,} tokens in, {self.output_tokens.known:,} out"
        return f"at least {text}" if self.tokens_are_partial else text

    @property
    def cost_text(self) -> str:
        text = dollars(self.cost.known)
        return f"at least {text}" if self.cost.is_partial else text


def spending(runs: list[Run]) -> list[str]:
    """Describe what runs used, in phrases: their model calls, and any tokens and cost that are known."""
    spent = Spending.of(runs)
    phrases = [plural(spent.model_calls, "model call")]
    if spent.tokens_text:
        phrases.append(spent.tokens_text)
    if spent.tokens_text or spent.cost.known is not None:
        phrases.append(spent.cost_text)
    return phrases
