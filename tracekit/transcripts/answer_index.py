"""This module finds the earlier answer that a message echoes, however many calls began or ended alike.

`echoes.py` weighs one candidate. Thousands of conversations may have one prompt or one stock reply, so a crowd of
candidates is sorted by the things that are weighed, and only those that could win are tried.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import partial
from itertools import chain

from tracekit.transcripts.echoes import call_ids, is_edited_copy, is_only_the_prefill, match_echo
from tracekit.transcripts.model_calls import Answer, ModelCall

# Up to this many candidates are simply all tried.
_FEW = 8


class _Candidates:
    """Some answers, in the order in which they came. They are sorted into groups only when that is asked for."""

    __slots__ = ("_first_open", "_groups", "answers")

    def __init__(self) -> None:
        self.answers: list[Answer] = []
        self._first_open = 0  # the calls of those before it have been continued
        self._groups: dict[str, tuple[int, dict[Hashable, _Candidates]]] = {}  # with how many are in them so far

    def having(self, name: str, feature: Callable[[Answer], Hashable], value: Hashable) -> "_Candidates":
        """Return those whose feature has some value. `name` names the feature."""
        count, groups = self._groups.get(name) or (0, {})
        for answer in self.answers[count:]:
            _add_to_group(groups, feature(answer), answer)
        self._groups[name] = (len(self.answers), groups)
        return groups.get(value) or _Candidates()

    def first(self, fits: Callable[[Answer], bool]) -> Answer | None:
        """Return the first that fits and whose call hasn't been continued, or else the first that fits."""
        answers = self.answers
        while self._first_open < len(answers) and answers[self._first_open].call.is_continued:
            self._first_open += 1
        later = (answers[index] for index in range(self._first_open, len(answers)))
        still_open = (answer for answer in later if not answer.call.is_continued)
        return next(filter(fits, chain(still_open, answers)), None)


def _add_to_group(groups: dict[Hashable, _Candidates], value: Hashable, answer: Answer) -> None:
    if value not in groups:
        groups[value] = _Candidates()
    groups[value].answers.append(answer)


class AnswerIndex:
    """The answers of the calls so far."""

    def __init__(self) -> None:
        self._by_history: dict[Hashable, _Candidates] = {}  # by role and the hash of the history before them
        self._by_key: dict[Hashable, _Candidates] = {}  # by role and key
        self._by_call: dict[ModelCall, list[Answer]] = {}

    def add(self, answer: Answer, history_hash: int) -> None:
        call = answer.call
        _add_to_group(self._by_history, (call.role, history_hash), answer)
        if not call.is_aside:  # an aside is only ever continued with its whole history
            _add_to_group(self._by_key, (call.role, answer.key), answer)
        self._by_call.setdefault(call, []).append(answer)

    def echoed_by(self, call: ModelCall, index: int, history_hash: int) -> list[Answer]:
        """Find the answer that `call.history[index]` best echoes, with any other choice of its call that fits as well.

        `history_hash` is that of the messages before it. In a tie between calls, the earliest wins.
        """
        with_same_history = self._by_history.get((call.role, history_hash))
        best = self._best_with_same_history(call, index, with_same_history) if with_same_history else []
        if best:
            return best
        with_same_reply = self._by_key.get((call.role, call.keys[index]))
        return self._best_with_same_reply(call, index, with_same_reply) if with_same_reply else []

    def _best_with_same_history(self, call: ModelCall, index: int, candidates: _Candidates) -> list[Answer]:
        if len(candidates.answers) <= _FEW:
            return _best(call, index, candidates.answers)
        best = self._best_of_crowd(call, index, candidates.having("key", _key, call.keys[index]))
        if best:
            return best
        echo = call.history[index]

        def is_edited(answer: Answer) -> bool:
            return not answer.replaces_prefill and is_edited_copy(echo, answer.message)

        return self._best_of_crowd(call, index, candidates, is_edited)

    def _best_with_same_reply(self, call: ModelCall, index: int, candidates: _Candidates) -> list[Answer]:
        """Narrow a crowd by the messages before the echo, one at a time, and try those that share the most first."""
        narrowings = [candidates]
        while len(narrowings[-1].answers) > _FEW and len(narrowings) <= index:
            distance = len(narrowings)
            key = call.keys[index - distance]
            narrowings.append(narrowings[-1].having("before", partial(_key_before, distance), key))
        for narrowed in reversed(narrowings):
            best = self._best_of_crowd(call, index, narrowed)
            if best:
                return best
        return []

    def _best_of_crowd(
        self, call: ModelCall, index: int, crowd: _Candidates, is_edited: Callable[[Answer], bool] | None = None
    ) -> list[Answer]:
        """Find the best of candidates that differ only in their call ids, their system prompt and being continued."""
        if len(crowd.answers) <= _FEW:
            return _best(call, index, crowd.answers)
        key = call.keys[index]
        for group in _likeliest_groups(call, index, crowd):
            answer = group.first(is_edited or (lambda answer: not is_only_the_prefill(key, answer)))
            if answer and match_echo(call, index, answer):
                return _best(call, index, self._by_call[answer.call])
        return []


def _likeliest_groups(call: ModelCall, index: int, crowd: _Candidates) -> Iterator[_Candidates]:
    """Yield ever wider parts of a crowd, in the order of `EchoMatch`: call ids count for more than a system prompt."""
    ids = call_ids(call.history[index])
    groups = [crowd.having("ids", _call_ids, ids), crowd] if ids else [crowd]
    for group in groups:
        yield group.having("system", _system_text, call.system_text)
        yield group


def _best(call: ModelCall, index: int, answers: Iterable[Answer]) -> list[Answer]:
    best: list[Answer] = []
    best_match = None
    for answer in answers:
        match = match_echo(call, index, answer)
        if match is None:
            continue
        if best_match is None or match > best_match:
            best = [answer]
            best_match = match
        elif match == best_match and answer.call is best[0].call and answer.key != best[0].key:
            best.append(answer)
    return best


def _key(answer: Answer) -> int:
    return answer.key


def _key_before(distance: int, answer: Answer) -> int | None:
    return answer.keys_before[-distance] if distance <= len(answer.keys_before) else None


def _call_ids(answer: Answer) -> tuple[str, ...]:
    return call_ids(answer.message)


def _system_text(answer: Answer) -> str:
    return answer.call.system_text
