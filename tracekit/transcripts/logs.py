"""This module defines the `Log` that importers give, and builds a transcript's draft from one.

A log has no requests to compare, so every assistant message that isn't seeded is a model call.
"""

from collections.abc import Hashable
from itertools import takewhile
from operator import itemgetter

from msgspec import Struct, field
from msgspec.structs import replace

from tracekit.core.exchange import Exchange
from tracekit.core.gaps import Gap
from tracekit.core.jsonish import Json
from tracekit.core.run import Fork
from tracekit.core.settings import Settings
from tracekit.core.transcript import Call, Conversation, Message, Step, Tool, Usage
from tracekit.core.workspace import WorkspaceResult
from tracekit.providers import prices
from tracekit.providers.decoding import DecodedExchange
from tracekit.providers.dialect import Request, Response
from tracekit.providers.stop_reasons import gaps_of_stop
from tracekit.transcripts.draft import TranscriptDraft, pair_result, role_of
from tracekit.transcripts.traffic import draft_from_traffic


class CallDetails(Struct):
    """The details that a source gives about one model call."""

    usage: Usage | None = None
    cost: float | None = None
    model: str | None = None
    started_at: float | None = None
    ms: int | None = None
    stop_reason: str | None = None  # in the provider's words; one that isn't a finish becomes a gap
    has_unlisted_tools: bool = False
    forces_call: bool = False
    # These are for a call that wasn't simply sent its conversation so far, with the run's tools.
    tools: list[Tool] | None = None
    prompt: tuple[tuple[int, int], ...] | None = None
    opening: tuple[int, ...] | None = None


class ObservedCall(Struct):
    """A model call from a source that keeps each whole request. A call in `reply` may bring its `result`."""

    request: Request
    reply: Message
    details: CallDetails
    error: str = ""
    nested: bool = False  # made from inside a tool call


class SubAgent(Struct):
    """What a source says about a conversation other than the main one."""

    name: str | None = None  # such as the type that its parent asked for
    call_id: str | None = None  # of the call that it serves


class Log(Struct):
    """One run, as an importer reads it from the run's own record."""

    # In order. `Message.conversation` tells sub-agents apart, counting from 0 in the order of appearance.
    messages: list[Message]
    model: str | None = None
    tools: list[Tool] | None = None  # None if the source doesn't keep them
    facts: Json = {}
    details: dict[int, CallDetails] = {}  # by position in `messages`
    usage: Usage | None = None  # of the whole run, if the source has its own total
    cost: float | None = None
    started_at: float | None = None
    seconds: float | None = None
    client: str | None = None
    git_commit: str | None = None
    folder: str | None = None  # the agent's working folder
    incomplete: str | None = None  # why the source doesn't show the run to its end
    # The conversations that answer the user, such as both sides of a handoff. With None, they are worked out.
    main: tuple[int, ...] | None = (0,)
    sub_agents: dict[int, SubAgent] = {}  # by conversation
    workspace: WorkspaceResult | None = None  # only tracekit's own exports have one
    fork: Fork | None = None  # likewise
    gaps: list[Gap] = []  # those that belong to no message; see `add_gap`
    observed_calls: list[ObservedCall] = []  # in place of `messages`; these are linked as recorded traffic is

    def add(self, message: Message, details: CallDetails | None = None) -> None:
        if details:
            self.details[len(self.messages)] = details
        self.messages.append(message)

    def add_gap(self, gap: Gap) -> None:
        """Add a gap that belongs to no message, such as an unknown record. It lies after the messages so far."""
        self.gaps.append(replace(gap, message=len(self.messages) - 1 if self.messages else None))


class _UnansweredCalls:
    """The calls of one conversation that have no result yet, by reply."""

    __slots__ = ("_by_feature", "_count", "_latest")

    def __init__(self) -> None:
        self._latest: list[Call] = []
        self._count = 0
        # The earlier replies' calls, each with its reply's number, under everything by which a result may find them.
        self._by_feature: dict[Hashable, list[tuple[int, Call, list[Call]]]] = {}

    def add(self, calls: list[Call]) -> None:
        self._count += 1
        for call in self._latest:
            has_id = bool(call.id)
            for feature in (call.id, (has_id, call.name), (has_id, "")):
                self._by_feature.setdefault(feature, []).append((self._count, call, self._latest))
        self._latest = calls

    def pair(self, result: Message, position: int) -> bool:
        """Give a result to the latest reply that could be meant, if any. Ids repeat, even within a run."""
        if pair_result(self._latest, result, position):
            return True
        # Two ids have to be the same. If either is missing, the tool's name decides.
        features = [(False, result.name), result.call_id or (True, result.name)]
        candidates = []
        for feature in features:
            waiting = self._by_feature.get(feature, [])
            while waiting and not any(call is waiting[-1][1] for call in waiting[-1][2]):
                waiting.pop()
            candidates += waiting[-1:]
        if not candidates:
            return False
        _, _, calls = max(candidates, key=itemgetter(0))
        return pair_result(calls, result, position)


class _ConversationState(Struct, gc=False):
    """What one conversation of a log has had so far. Other conversations' messages may come between its own."""

    start: int  # its latest unbroken range of positions is from `start` up to `stop`
    stop: int
    toolset: int | None
    earlier_ranges: tuple[tuple[int, int], ...] = ()
    opening: tuple[int, ...] = ()  # the user's messages since the last reply
    unanswered_calls: _UnansweredCalls = field(default_factory=_UnansweredCalls)


def draft_from_log(log: Log, format: str, settings: Settings) -> TranscriptDraft:
    """Build the draft of an imported run. `format` is the importer's name, which its steps have as their dialect."""
    if log.observed_calls:
        draft = _draft_from_observed_calls(log.observed_calls, format, settings)
        draft.gaps += log.gaps
        return draft
    draft = _draft_from_messages(log, format, settings)
    if log.details:
        for step in draft.steps:
            details = log.details.get(step.response or 0)
            if details:
                _set_logged_figures(step, details, settings)
                _set_logged_request(step, details, draft)
                _set_logged_stop(step, details, draft)
    for conversation, sub_agent in log.sub_agents.items():
        if conversation < len(draft.conversations):
            draft.conversations[conversation].agent = draft.conversations[conversation].agent or sub_agent.name
            if sub_agent.call_id:
                draft.served_calls[conversation] = sub_agent.call_id
    return draft


def _draft_from_messages(log: Log, format: str, settings: Settings) -> TranscriptDraft:
    """Make a step for each reply, whose prompt is its conversation so far, and pair the results with their calls."""
    steps: list[Step] = []
    draft = TranscriptDraft(messages=log.messages, steps=steps, main=log.main, gaps=log.gaps, folder=log.folder)
    main_toolset = None if log.tools is None else draft.add_toolset(log.tools)
    states: list[_ConversationState] = []
    for position, message in enumerate(log.messages):
        conversation = message.conversation
        while conversation >= len(states):
            toolset = main_toolset if len(states) in (log.main or (0,)) else None
            states.append(_ConversationState(start=position, stop=position, toolset=toolset))
            draft.conversations.append(_conversation_starting_at(position, log, settings))
        state = states[conversation]
        if state.stop != position:  # another conversation's messages came between
            state.earlier_ranges += ((state.start, state.stop),)
            state.start = position
        state.stop = position + 1

        if message.seeded:
            state.opening = ()
        elif message.role == "assistant":
            seq = len(steps) + 1
            prompt = (*state.earlier_ranges, (state.start, position))
            steps.append(
                Step(
                    seq=seq,
                    conversation=conversation,
                    prompt=prompt,
                    response=position,
                    opening=state.opening,
                    toolset=state.toolset,
                    model=log.model,
                    dialect=format,
                )
            )
            state.opening = ()
            client_calls = message.client_calls if message.calls else None
            if client_calls:
                state.unanswered_calls.add(client_calls)
        elif message.role == "user":
            state.opening += (position,)
        elif message.role == "tool" and not state.unanswered_calls.pair(message, position) and steps:
            # The result of a handoff is in the conversation that took over.
            caller = steps[-1].conversation or 0
            if log.main and caller in log.main and conversation in log.main:
                states[caller].unanswered_calls.pair(message, position)
    return draft


def _conversation_starting_at(position: int, log: Log, settings: Settings) -> Conversation:
    following = (log.messages[index] for index in range(position, len(log.messages)))
    system = takewhile(lambda message: message.role == "system", following)
    return Conversation(role=role_of(system, settings), model=log.model)


def _set_logged_figures(step: Step, details: CallDetails, settings: Settings) -> None:
    """Copy a call's usage, times, model and cost to its step. It is priced here if the source gives no cost."""
    step.usage = details.usage
    step.started_at = details.started_at
    step.ms = details.ms
    step.model = details.model or step.model
    step.cost = details.cost
    if step.cost is None:
        step.cost = prices.cost(step.usage, (step.model,), settings.prices, timestamp=step.started_at)


def _set_logged_request(step: Step, details: CallDetails, draft: TranscriptDraft) -> None:
    """Replace what was assumed about a call's request with whatever the source says about it."""
    if details.tools is not None:
        step.toolset = draft.add_toolset(details.tools)
    if details.prompt is not None:
        step.prompt = details.prompt
    if details.opening is not None:
        step.opening = details.opening
    step.has_unlisted_tools = details.has_unlisted_tools
    step.forces_call = details.forces_call


def _set_logged_stop(step: Step, details: CallDetails, draft: TranscriptDraft) -> None:
    """Note why a response stopped. If that wasn't a finish, the response has a gap."""
    step.stop_reason = details.stop_reason
    if step.response is not None:
        response = draft.messages[step.response]
        response.gaps += tuple(gap for gap in gaps_of_stop(details.stop_reason) if gap not in response.gaps)


def _draft_from_observed_calls(model_calls: list[ObservedCall], format: str, settings: Settings) -> TranscriptDraft:
    """Link whole requests as if they were recorded traffic."""
    draft, _ = draft_from_traffic([_as_decoded(observed, format) for observed in model_calls], settings)
    outside_tools = set()  # the conversations with a model call that no tool made
    for step, observed in zip(draft.steps, model_calls, strict=True):
        # These came from the placeholder exchange.
        step.number = None
        step.method = None
        step.path = None
        step.stream = None
        _set_logged_figures(step, observed.details, settings)
        _set_logged_stop(step, observed.details, draft)
        if not observed.request.tools:
            step.toolset = None  # the source may just not have kept them
        conversation = step.conversation or 0
        if not observed.nested:
            outside_tools.add(conversation)
        if step.response is not None:
            _add_missing_results(draft, draft.messages[step.response].calls, conversation)
    for position, nested in enumerate(draft.conversations):
        if outside_tools and position not in outside_tools and not nested.role:
            nested.relation = "sub-agent"
    return draft


def _as_decoded(observed: ObservedCall, format: str) -> DecodedExchange:
    placeholder = Exchange(started_at=0, provider="", method="", path="")
    return DecodedExchange(
        placeholder,
        ended="failed" if observed.error else "whole",
        streamed=False,
        error=observed.error,
        dialect=format,
        request=observed.request,
        response=Response(observed.reply),
    )


def _add_missing_results(draft: TranscriptDraft, calls: tuple[Call, ...], conversation: int) -> None:
    """Add a message for each result that came with its call, and that no later request carried."""
    for call in calls:
        if call.result is not None and call.result_message is None and call.awaits_result:
            call.result_message = len(draft.messages)
            result = Message("tool", call.result, call_id=call.id, name=call.name, conversation=conversation)
            draft.messages.append(result)
