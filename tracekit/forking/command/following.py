"""Following one launch along its parent's path, up to the point where it goes live or strays."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from tracekit.core.exchange import Exchange
from tracekit.core.patterns import PatternTimeout
from tracekit.core.run import UNLABELLED
from tracekit.core.transcript import Message
from tracekit.forking.command.edits import LiveEdits
from tracekit.forking.command.histories import HistoryCanonicalizer
from tracekit.forking.command.inheritance import Inheritance
from tracekit.forking.command.openings import Opening
from tracekit.providers.decoding import decode
from tracekit.record.launch import Ending
from tracekit.replay.canonical import CanonicalRequest
from tracekit.replay.local_names import LocalNames
from tracekit.replay.masks import Masks
from tracekit.replay.order import PATIENCE_SECONDS
from tracekit.replay.stored import StoredResponses


class Strayed(Exception):
    """The agent's requests no longer follow the parent's, so no stored response fits."""


class Follower:
    """Answers one launch's requests from the parent, for as long as they have the parent's histories.

    No model call goes live until every inherited round has been asked for, and none is inherited after that.
    """

    def __init__(
        self,
        inheritance: Inheritance,
        edits: LiveEdits,
        masks: Masks,
        local_names: LocalNames,
        warn: Callable[[str], None],
    ) -> None:
        self.problem: str | None = None  # why the fork was stopped
        self.explanation: list[str] = []
        self.should_abort = asyncio.Event()  # the agent goes on asking, although the fork was stopped
        self._inheritance = inheritance
        self._edits = edits
        self._first_live: Exchange | None = None
        self._secrets = masks.secrets
        self._warn = warn
        self._title = inheritance.parent.run.title
        self._responses = StoredResponses(self._title, inheritance.exchanges, masks, local_names, self._canonicalizer)
        # The inherited exchanges that the agent has yet to ask for.
        self._awaited = {exchange.number: exchange for exchange in inheritance.required}
        self._unused_openers = {exchange.number: exchange for exchange in inheritance.openers}
        self._progress = asyncio.Event()

    @property
    def is_live(self) -> bool:
        return self._first_live is not None

    def _canonicalizer(self, masks: Masks) -> HistoryCanonicalizer:
        self._histories = HistoryCanonicalizer(masks)
        return self._histories

    async def answer(self, sent: Exchange) -> Exchange | None:
        """Return the stored exchange that answers a request, or None if it is to go upstream. Raises Strayed."""
        if self.problem:
            self.should_abort.set()
            raise Strayed(self.problem)
        if self.is_live:
            self._check_is_the_same_run(sent)
            return None
        try:
            return await self._answer(sent)
        except PatternTimeout as timeout:
            self._stop(f"the agent's requests can't be compared with those of {self._title}", [str(timeout)])
        raise Strayed(self.problem)

    def finish(self, ending: Ending) -> None:
        """Note that the command has ended."""
        if not self.is_live:
            cause = f": {ending.failure}" if ending.failure else ""
            self._stop(f"the agent ended without asking for round {self._next_round} of {self._title}{cause}", [])

    async def _answer(self, sent: Exchange) -> Exchange | None:
        # The credentials in the headers are what has to be redacted in the body.
        self._secrets.learn(sent.request_headers)
        request = self._canonical(sent)
        stored = self._take(request, sent)
        if stored and self._inheritance.is_kept(stored):
            self._awaited.pop(stored.number, None)
            self._unused_openers.pop(stored.number, None)
            self._progress.set()
            await self._responses.order.wait_for_turn(stored)
            return stored
        if decode(sent).request is None:
            return None  # it isn't a model call, so the fork doesn't go live yet
        if stored:
            await self._responses.order.wait_for_turn(stored)

        explanation = [] if stored else self._explain(request)
        await self._wait_for_other_conversations()
        if self._awaited:
            self._stop(f"the agent's requests no longer follow {self._title} at round {self._next_round}", explanation)
        missing = None if self.is_live else self._edits.text_not_found(sent)
        if missing:
            self._stop(f"--replace would change nothing: no prompt or tool from this round on has {missing!r}", [])
        if self.problem:
            raise Strayed(self.problem)
        if not self.is_live:
            if not stored:
                heading = f"the first live request differs from those of {self._title} in more than its system prompt"
                self._warn("\n  ".join([heading, *explanation]))
            self._first_live = sent
            self._responses.order.give_up()
        return None

    def _check_is_the_same_run(self, sent: Exchange) -> None:
        """An unlabelled run is one conversation, so the command's other work would be graded as part of its fork."""
        if self._inheritance.parent.run.scenario != UNLABELLED or self._first_live is None:
            return
        request = decode(sent).request
        if request is None or request.previous_response_id or request.conversation_id:
            return
        has_history = any(message.role in ("assistant", "tool") for message in request.messages)
        if not has_history and _user_texts(request.messages) != _user_texts(_messages_of(self._first_live)):
            problem = f"the agent began another conversation, but {self._title} is only one; record with --scenario"
            self._stop(problem, [])
            raise Strayed(self.problem)

    @property
    def _next_round(self) -> int:
        first_awaited = next(iter(self._awaited.values()), None)
        if first_awaited is None:
            return self._inheritance.forked_at
        return self._inheritance.round_of(self._inheritance.step(first_awaited))

    def _stop(self, problem: str, explanation: list[str]) -> None:
        if not self.problem:
            self.problem = problem
            self.explanation = explanation
        self._responses.order.give_up()
        self._progress.set()

    def _explain(self, request: CanonicalRequest) -> list[str]:
        # The positions in a history leave out its system messages, so they are no use in a mask.
        return [line for line in self._responses.explain_miss(request) if "--mask-path" not in line]

    def _explain_without_mask_advice(self, request: CanonicalRequest) -> list[str]:
        return [line for line in self._responses.explain_miss(request) if "--mask-" not in line]

    def _canonical(self, sent: Exchange) -> CanonicalRequest:
        return self._responses.canonical(sent.method, sent.path, sent.request_headers, sent.request_body)

    def _take(self, request: CanonicalRequest, sent: Exchange) -> Exchange | None:
        choose = partial(self._with_nearest_prompt, sent)
        stored = self._responses.take(request, choose)
        if stored is None and self._equate_with_an_opener(request, sent):
            stored = self._responses.take(self._canonical(sent), choose)
        if stored is None and self._awaited:
            stored = self._responses.repeat_answer(sent.method, sent.path, sent.request_headers)
        return stored

    def _with_nearest_prompt(self, sent: Exchange, candidates: Sequence[Exchange]) -> Exchange:
        """Choose among stored requests with one history, such as a guard's and the agent's, by their system prompts."""
        if len(candidates) == 1:
            return candidates[0]
        words = _system_words(_messages_of(sent))
        return min(candidates, key=lambda stored: len(words ^ _system_words(self._inheritance.messages(stored))))

    def _equate_with_an_opener(self, request: CanonicalRequest, sent: Exchange) -> bool:
        """Find the conversation that a request begins, although its examples or its first message were edited."""
        if not self._unused_openers:
            return False
        opening = Opening.of(_messages_of(sent), self._histories.masks)
        stored = {
            number: Opening.of(self._inheritance.messages(opener), self._histories.masks)
            for number, opener in self._unused_openers.items()
        }
        kept = {number: stored[number].kept_in(opening, self._inheritance.argument_words) for number in stored}
        number = max(kept, key=lambda number: kept[number])
        if not kept[number]:
            return False
        opener = self._unused_openers[number]
        if stored[number] != opening:
            round_ = self._inheritance.round_of(self._inheritance.step(opener))
            heading = f"the user's message at round {round_} was edited, and is answered as in {self._title}"
            self._warn("\n  ".join([heading, *self._explain_without_mask_advice(request)]))
        self._histories.equate_openings(request, self._responses.canonical_of(opener))
        return True

    async def _wait_for_other_conversations(self) -> None:
        """Give agents that work side by side the time to ask for their inherited rounds."""
        if len(self._inheritance.parent.detail.conversations) == 1:
            return
        with suppress(TimeoutError):
            while self._awaited and not self.problem:
                self._progress.clear()
                await asyncio.wait_for(self._progress.wait(), self._seconds_to_wait())

    def _seconds_to_wait(self) -> float:
        """Allow twice as long for the next inherited round as its agent once took to come to it."""
        due = next(iter(self._awaited.values()))
        step = self._inheritance.step
        earlier = [
            exchange.started_at
            for exchange in self._inheritance.required
            if exchange.started_at < due.started_at and step(exchange).conversation == step(due).conversation
        ]
        since = max(earlier, default=self._inheritance.required[0].started_at)
        return PATIENCE_SECONDS + 2 * (due.started_at - since)


def _messages_of(sent: Exchange) -> Sequence[Message]:
    request = decode(sent).request
    return request.messages if request else []


def _user_texts(messages: Sequence[Message]) -> list[str]:
    return [message.text for message in messages if message.role == "user"]


def _system_words(messages: Sequence[Message]) -> set[str]:
    return {word for message in messages if message.role == "system" for word in message.text.split()}
