"""What a fork with a command keeps of its parent: the exchanges before the round at which it goes live."""

from bisect import bisect_left
from functools import cached_property

from tracekit.core.errors import TracekitError
from tracekit.core.exchange import Exchange
from tracekit.core.grouping import grouped
from tracekit.core.transcript import Message, Step, Transcript
from tracekit.forking.command.openings import words_in_arguments
from tracekit.providers.decoding import decode


class Inheritance:
    """A parent's exchanges, divided at a round. They are known by their numbers."""

    def __init__(self, parent: Transcript, exchanges: list[Exchange], forked_at: int) -> None:
        self.parent = parent
        self.forked_at = forked_at
        steps = parent.detail.steps
        self.forked_step = parent.step(parent.rounds[forked_at - 1])
        self._steps = {step.number: step for step in steps if step.number is not None}
        self._exchanges = {exchange.number: exchange for exchange in exchanges}
        self._check_all_is_stored(steps[: self.forked_step.seq - 1])

        retried = self._retried_failures()
        # The later ones are never sent. They tell a request that is to go live from one that is inherited.
        self.exchanges = [exchange for exchange in exchanges if exchange.number not in retried]
        self.kept = [exchange for exchange in self.exchanges if self.is_kept(exchange)]
        self._check_history_is_sent()
        # A client may leave out a side request, such as for a title, and still reach the same state.
        self.required = [exchange for exchange in self.kept if self._is_required(self.step(exchange))]
        by_conversation = grouped(self.kept, lambda exchange: self.step(exchange).conversation)
        self.openers = [kept[0] for conversation, kept in by_conversation.items() if conversation is not None]

    @property
    def forked_exchange(self) -> Exchange | None:
        """The exchange of the round at which the fork goes live, unless the parent was imported."""
        return self._exchanges.get(self.forked_step.number or 0)

    def step(self, exchange: Exchange) -> Step:
        return self._steps[exchange.number]

    def is_kept(self, exchange: Exchange) -> bool:
        return exchange.number in self._steps and self.step(exchange).seq < self.forked_step.seq

    def round_of(self, step: Step) -> int:
        """Return the number of a step's round, or of the next round if it is none."""
        return bisect_left(self.parent.rounds, step.seq, key=lambda round_: round_.seq) + 1

    def messages(self, exchange: Exchange) -> list[Message]:
        """Return the messages of a stored request."""
        if exchange.number not in self._steps:
            return []
        return [self.parent.messages[position] for position in self.parent.request(self.step(exchange))]

    @cached_property
    def argument_words(self) -> set[str]:
        """The words of all the parent's calls. A guard or a router is given the task too, and its calls use none."""
        return words_in_arguments(call for round_ in self.parent.rounds for call in round_.calls)

    def _check_all_is_stored(self, earlier_steps: list[Step]) -> None:
        for step in earlier_steps:
            exchange = self._exchanges.get(step.number or 0)
            where = f"round {self.round_of(step)} of {self.parent.run.title}"
            if exchange is None:
                raise TracekitError(f"{where} has no recorded HTTP response to give a command; fork without one")
            if exchange.too_large and self._is_required(step):
                raise TracekitError(f"{where} can't be answered: {exchange.error}")

    def _check_history_is_sent(self) -> None:
        request = decode(self.forked_exchange).request if self.kept and self.forked_exchange else None
        if request and request.conversation_id:
            raise TracekitError(
                f"the provider keeps the conversation of {self.parent.run.title}, with its later rounds, so a command"
                " can't go back in it; fork without one"
            )

    def _is_required(self, step: Step) -> bool:
        return step.response is not None and self.parent.detail.conversation(step).relation != "side"

    def _retried_failures(self) -> set[int]:
        """Find the failed attempts that the agent needn't meet again.

        One that it went on from in another way, such as by trimming its history, is part of the path to the fork.
        """
        retried = set()
        for attempts in grouped(self._steps.values(), lambda step: (step.conversation, step.prompt)).values():
            last = attempts[-1]
            for step in attempts[:-1]:
                is_failure = step.ended != "whole" and step.response is None
                if is_failure and (last is self.forked_step or self._is_same_request(step, last)):
                    retried.add(step.number or 0)
        return retried

    def _is_same_request(self, step: Step, other: Step) -> bool:
        first = self._exchanges[step.number or 0]
        second = self._exchanges[other.number or 0]
        return first.path == second.path and first.request_pieces == second.request_pieces
