"""The runs that checks are learnt from, and the trial of a check on them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Set
from functools import cached_property
from typing import Any, NamedTuple

from tracekit.checks.answers import Judgements
from tracekit.checks.compiler import compile_check
from tracekit.checks.kind import Context
from tracekit.checks.readings import under_each_reading
from tracekit.checks.user_python.loading import UserCode
from tracekit.checks.values import InvalidValue
from tracekit.core.grouping import grouped
from tracekit.core.transcript import Call, Transcript
from tracekit.transcripts.wording import texts_in

Source = dict[str, Any]  # a check, as a grader's mapping

# Most formats have no flag for a call that failed, and its result begins with this word by convention.
# It is no error where the word begins a file's name, or names a field that is empty, as in `{"error": null}`.
_ERROR_RESULT = r"^\W*error\b(?![./-]\w|\W: ?(null|none|false|0\b|\W\W\s*[,}]))"
_WORD = re.compile(r"[^\W_]+")
_CONTEXT = Context(folder="", code=UserCode({}, None), judgements=Judgements())


class LearntCheck(NamedTuple):
    """A check that every passing run of a lesson passes."""

    source: Source
    caught: frozenset[int]  # the positions of the failing runs that fail it


class Lesson:
    """Some runs of one task that ought to pass, and some that ought to fail."""

    def __init__(
        self, passing: list[Transcript], failing: list[Transcript], refusing_tools: Set[str] = frozenset()
    ) -> None:
        """`passing` is not empty. `refusing_tools` are known from other runs to refuse calls now and then."""
        self.passing = passing
        self.failing = failing
        self.runs = [*passing, *failing]
        refused = {call.name for run in self.runs for call in run.calls if is_refused(call)}
        # A check can tell a refused call from another only by a result or a flag, which a last call may lack.
        unanswered = {call.name for run in passing for call in run.calls if call.result is None and call.ok is None}
        self._refusing_tools = {*refusing_tools, *refused} - unanswered
        self.passing_calls = [self._calls_by_tool(run) for run in passing]
        self.failing_calls = [self._calls_by_tool(run) for run in failing]

    def _calls_by_tool(self, run: Transcript) -> dict[str, list[Call]]:
        """Group a run's calls, without those that were refused and so changed nothing."""
        calls = [call for call in run.calls if not (call.name in self._refusing_tools and is_refused(call))]
        return grouped(calls, lambda call: call.name)

    def unless_refused(self, tools: Iterable[str]) -> Source:
        """Return the keys that keep a pattern for these tools from matching a refused call, if they refuse any."""
        tools = set(tools)
        if tools.isdisjoint(self._refusing_tools):
            return {}
        calls = [call for run in self.runs for call in run.calls if call.name in tools]
        if calls and all(call.ok is not None and call.ok != is_refused(call) for call in calls):
            return {"ok": True}
        return {"result": {"$not": {"$matches": _ERROR_RESULT}}}

    def try_check(self, source: Source) -> LearntCheck | None:
        """Try a check on the runs. Returns None unless every passing run passes it."""
        try:
            test = under_each_reading(compile_check(source, None, _CONTEXT).test, [])
        except InvalidValue:  # such as for a tool with no name
            return None
        if any(test(run).verdict != "pass" for run in self.passing):
            return None
        caught = [position for position, run in enumerate(self.failing) if test(run).verdict == "fail"]
        return LearntCheck(source, frozenset(caught))

    def separating(self, sources: Iterable[Source]) -> Iterator[LearntCheck]:
        """Yield those of the checks that every passing run passes, and that catch a failing run."""
        for source in sources:
            candidate = self.try_check(source)
            if candidate and candidate.caught:
                yield candidate

    def was_in_prompt(self, text: str) -> bool:
        """Say whether the system, the user or a tool's schema gave the first passing run all of a text's words."""
        return words_in(text) <= self._prompt_words

    def was_given(self, text: str) -> bool:
        """Say whether a text's words come from a prompt or a tool, and so are not the model's own.

        What a tool makes up for each run, such as a new record's id, doesn't count, if the runs show that it does.
        """
        return all(word in self._prompt_words or word in self._result_words for word in words_in(text))

    def was_made_up(self, text: str) -> bool:
        """Say whether a tool gave the first passing run a word of this text, and not another that asked the same."""
        return any(word in self._made_up_words and not self.was_given(word) for word in words_in(text))

    @cached_property
    def _made_up_words(self) -> set[str]:
        # Only the very same call will do here. Another sum or another query rightly has another result.
        first, *others = [{call.identity: call for call in reversed(run.calls)} for run in self.runs]
        words: set[str] = set()
        for calls in others:
            for identity, call in calls.items():
                if identity in first and call.result and not is_refused(call):
                    words |= words_in(first[identity].result or "") - words_in(call.result)
        return words

    @cached_property
    def _prompt_words(self) -> set[str]:
        run = self.passing[0]
        texts = [message.text for message in run.messages if message.role in ("system", "user")]
        texts += {tool.parameters for tool in run.detail.offered_tools}
        return words_in(" ".join(texts))

    @cached_property
    def _result_words(self) -> set[str]:
        """The words of the first passing run's results that no other run's result of a like call lacks."""
        words_by_call = _result_words_by_call(self.passing[0])
        for run in self.runs[1:]:
            for key, words in _result_words_by_call(run).items():
                if key in words_by_call:
                    words_by_call[key] &= words
        return {word for words in words_by_call.values() for word in words}

    def runs_with_argument(self, value: str) -> int:
        """Count the runs that have this text as an argument of some call."""
        return self._runs_by_argument[value]

    @cached_property
    def _runs_by_argument(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        for run in self.runs:
            counts.update({text for call in run.calls for text in texts_in(call.args)})
        return counts


def _result_words_by_call(run: Transcript) -> dict[tuple[str, ...], set[str]]:
    """Return the words that each call's result adds to its arguments. Calls that differ only in wording are alike."""
    words_by_call: dict[tuple[str, ...], set[str]] = {}
    for call in run.calls:
        key = (call.name, *sorted(text for text in texts_in(call.args) if " " not in text))
        if call.result and not is_refused(call) and key not in words_by_call:
            words_by_call[key] = words_in(call.result) - words_in(call.arguments)
    return words_by_call


def is_refused(call: Call) -> bool:
    """Say whether a call ended in an error."""
    return call.ok is False or re.match(_ERROR_RESULT, call.result or "", re.IGNORECASE) is not None


def words_in(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))
