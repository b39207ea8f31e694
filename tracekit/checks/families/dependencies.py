"""The check that the values in a call came from something that the model had been shown."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from tracekit.checks.calls import NameFilter
from tracekit.checks.earlier_results import CallGroup, call_places, first_gap, is_imported
from tracekit.checks.kind import DEPENDENCY_VIOLATION, calling_responses, check, from_absence, from_evidence
from tracekit.checks.memo import once_per_run
from tracekit.checks.shapes import TEXT, TRUE_WORDS, Shape, list_of
from tracekit.checks.text.words import WordSearch
from tracekit.checks.values import MissingEvidence, whole_as_int, written
from tracekit.core.transcript import Call, Round, Transcript
from tracekit.core.verdicts import Difference, Outcome

# A name whose last word is "id" or "ids", in any style: order_id, ORDER-ID, orderId, OrderIDs.
_ID_NAME = re.compile(r"(?:^|[\W_])(?i:ids?)$|[a-z0-9]I[Dd][Ss]?$|[A-Z]Ids?$")


class _Sources:
    """The texts of a whole run that a value in a call could have come from."""

    def __init__(self, run: Transcript) -> None:
        self._run = run

    def has_earlier(self, value: str, call: Call) -> bool:
        """Say whether the agent was shown a value before the call, as a whole word and ignoring case."""
        run = self._run
        for position in self._shown.texts_with(value, before=call.message):
            message = run.messages[position]
            conversation = run.detail.conversations[message.conversation]
            is_from_parent = conversation.relation == "sub-agent" and message.role != "tool"
            # What a model's call put in a sub-agent's prompt is grounded only if that call was.
            if not (is_from_parent and _has_any(self._arguments.texts_with(value, before=position))):
                return True
        return _has_any(self._inline_results.texts_with(value, before=call_places(run)[id(call)]))

    def may_lack_some(self, call: Call, round_: Round) -> bool:
        """Say whether the agent may have been shown more before a call than the run has."""
        run = self._run
        if is_imported(run) and (not self._has_prompt or self._all_calls.first_unanswered < call.message):
            return True
        # A provider may keep the results of its own tools to itself.
        if any(other is not call and other.message <= call.message for other in self._first_kept_results):
            return True
        return first_gap(run, ("prompt", "results", "calls")) < round_.seq

    @cached_property
    def _shown(self) -> WordSearch:
        conversations = self._run.detail.conversations
        texts = {}
        for position, message in enumerate(self._run.messages):
            if message.role != "assistant" and not conversations[message.conversation].role:
                texts[position] = message.text
        return WordSearch(texts)

    @cached_property
    def _arguments(self) -> WordSearch:
        rounds = sorted(self._run.rounds, key=lambda round_: round_.message)
        return WordSearch({round_.message: " ".join([call.arguments for call in round_.calls]) for round_ in rounds})

    @cached_property
    def _inline_results(self) -> WordSearch:
        """The results that came within a response, as those of the provider's tools do, by their calls' places."""
        calls = enumerate(self._run.calls)
        return WordSearch({place: call.result or "" for place, call in calls if not call.awaits_result})

    @cached_property
    def _has_prompt(self) -> bool:
        return bool(self._run.prompt)

    @cached_property
    def _all_calls(self) -> CallGroup:
        return CallGroup(self._run.calls, self._run)

    @cached_property
    def _first_kept_results(self) -> list[Call]:
        """The first two of the provider's calls that have no result. One may be the very call that is in question."""
        return [call for call in self._run.calls if call.run_by == "provider" and call.result is None][:2]


@once_per_run
def _sources_of(run: Transcript) -> _Sources:
    return _Sources(run)


def _has_any(numbers: Iterable[int]) -> bool:
    return any(True for _ in numbers)


_TEXTS = list_of(TEXT)


def _read_argument_names(value: Any) -> NameFilter:
    if written(value).lower() in TRUE_WORDS:
        return NameFilter([lambda name: bool(_ID_NAME.search(name))])
    if value is False:
        value = None  # so that it is refused, and not taken for an argument named "false"
    return NameFilter(_TEXTS.read(value))


@check(
    Shape(_TEXTS.schema, _read_argument_names),
    reads="calls",
    mode=DEPENDENCY_VIOLATION,
    hidden_by=("calls", "arguments"),
)
def args_grounded(run: Transcript, names: NameFilter) -> Outcome:
    """The values of these arguments (with `true`: id, *_id, *Ids…) were in earlier system, user or tool text."""
    sources = _sources_of(run.whole)
    for round_ in run.rounds:
        for call in round_.calls:
            for name, value in _named_values(call.args, names):
                if sources.has_earlier(value, call):
                    continue
                if sources.may_lack_some(call, round_):
                    raise MissingEvidence(
                        f"the run doesn't show all the text that {name} {value!r} could have come from"
                    )
                reason = f"{name} {value!r} in the call to {call.name} is in no earlier system, user or tool text"
                return from_evidence("fail", reason, (call.message,), Difference(call.name, "made-up", name))
    if any(call.partial for call in run.calls):
        raise MissingEvidence("the run doesn't show all the arguments of its calls")
    return from_absence("pass", "every identifier came from earlier text", calling_responses(run))


def _named_values(value: Any, names: NameFilter, name: str | None = None) -> Iterator[tuple[str, str]]:
    """Yield the name and text of each string or number, at any depth, whose key is one of the names."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _named_values(item, names, key if names[key] else None)
    elif isinstance(value, list):
        for item in value:
            yield from _named_values(item, names, name)
    elif name and value not in (None, "") and not isinstance(value, bool):
        yield name, written(whole_as_int(value))
