"""Answering a fork's tool calls from the stored runs that made the same calls in the same order."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from tracekit.core.run import UNLABELLED
from tracekit.core.transcript import Call, Message, Transcript
from tracekit.forking.plan import ForkPlan
from tracekit.index.catalog import Catalog

_Identity = tuple[str, bytes]


class StoredResult(NamedTuple):
    """A tool's result, and the call of a stored run that got it."""

    call: Call
    message: Message


class _StoredCall(NamedTuple):
    """A call of a stored run, with its result if a fork can use that."""

    identity: _Identity
    result: StoredResult | None


class StoredResults:
    """The calls with which each run of a scenario went on, among those that began with the fork's inherited calls."""

    def __init__(self, plan: ForkPlan, catalog: Catalog) -> None:
        parent = plan.parent
        inherited = [call for round_ in parent.rounds[: plan.fork.round - 1] for call in _client_calls(round_.calls)]
        identities = [call.identity for call in inherited]
        results = [call.result for call in inherited]

        runs = [parent.run]
        if parent.run.scenario != UNLABELLED:
            runs += [run for run in catalog.runs if run.scenario == parent.run.scenario and run.id != parent.run.id]
        with_same_results: list[list[_StoredCall]] = []
        with_other_results: list[list[_StoredCall]] = []
        for transcript in catalog.transcripts(runs):
            first_calls = _client_calls(transcript.calls)[: len(inherited)]
            if [call.identity for call in first_calls] == identities:
                has_same_results = [call.result for call in first_calls] == results
                group = with_same_results if has_same_results else with_other_results
                group.append(_stored_calls(transcript)[len(inherited) :])
        self._continuations = with_same_results + with_other_results

    def result_of_last(self, calls: Sequence[Call]) -> StoredResult | None:
        """Return the stored result of the last of a fork's own calls, or None if no run made them all."""
        identities = [call.identity for call in calls]
        for continuation in self._continuations:
            made = continuation[: len(calls)]
            if [call.identity for call in made] == identities and made[-1].result:
                return made[-1].result
        return None


def _client_calls(calls: Sequence[Call]) -> list[Call]:
    return [call for call in calls if call.awaits_result]


def _is_whole_result(message: Message) -> bool:
    """Say whether a message is a tool's result with all its content. A transcript has only the start of an image."""
    has_attachment = any(part.kind in ("image", "file") for part in message.parts)
    return message.role == "tool" and not message.gaps and not has_attachment


def _stored_calls(transcript: Transcript) -> list[_StoredCall]:
    """List a run's calls. One that began a sub-agent or a handoff has no usable result, as the fork would lack that."""
    conversations = transcript.detail.conversations
    work = [round_ for round_ in transcript.rounds if conversations[round_.conversation].relation != "side"]
    handing_over = {round_.seq for round_, following in pairwise(work) if following.conversation != round_.conversation}
    stored = []
    for round_ in transcript.rounds:
        for call in _client_calls(round_.calls):
            result = None if call.result_message is None else transcript.messages[call.result_message]
            if result and _is_whole_result(result) and round_.seq not in handing_over:
                stored.append(_StoredCall(call.identity, StoredResult(call, result)))
            else:
                stored.append(_StoredCall(call.identity, None))
    return stored
