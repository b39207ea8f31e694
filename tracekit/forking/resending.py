"""Recording forks with no command: tracekit calls the model itself, and takes tool results from stored runs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial

import httpx
from msgspec.structs import replace

from tracekit.core.jsonish import Json
from tracekit.core.run import Fork
from tracekit.core.settings import Settings
from tracekit.core.transcript import PLACEHOLDER, Call, Message, Round, Transcript
from tracekit.forking.inheritance import inherited_facts, inherited_record
from tracekit.forking.plan import ForkPlan
from tracekit.forking.request import ForkRequest
from tracekit.forking.stored_results import StoredResults
from tracekit.project.project import Project
from tracekit.providers.client import complete, new_http_client
from tracekit.record.launch import Ending, Launch
from tracekit.record.launcher import Launcher
from tracekit.scenarios.running import TrialsSummary, play_until_stopped, proxy_url_for, summarise_trials
from tracekit.scenarios.spending_cap import SpendingCap
from tracekit.transcripts.forks import outcome_fact
from tracekit.transcripts.protocols import apply_protocol, protocol_for
from tracekit.transcripts.replies import answer_tools_of


def fork_without_command(
    project: Project,
    plan: ForkPlan,
    request: ForkRequest,
    *,
    name: str | None,
    repeat: int,
    jobs: int,
    timeout: float | None,
    max_cost: float | None,
    upstreams: Mapping[str, str],
) -> TrialsSummary:
    """Record `repeat` forks, each of which begins by sending `request`."""
    request.model.upstream(upstreams)  # raises if the model can't be reached
    record = inherited_record(plan, project.catalog)
    facts = inherited_facts(plan, project.catalog)
    results = StoredResults(plan, project.catalog)
    fork = replace(plan.fork, goes_on=_why_the_run_goes_on(plan, project))

    trial_counts = {plan.parent.run.scenario: repeat}
    launcher = Launcher.for_recording(
        project, name=name, upstreams=upstreams, trial_counts=trial_counts, has_forks=True
    )
    cap = SpendingCap(launcher.recorder, max_cost, project.settings.prices)
    runner = _ForkRunner(
        scenario=plan.parent.run.scenario,
        fork=fork,
        request=request,
        record=record,
        facts=facts,
        results=results,
        settings=project.settings,
        launcher=launcher,
        cap=cap,
        timeout=timeout,
        warn=cache(project.warn),  # each warning is given once
    )
    launcher.serve(partial(runner.run_all, repeat, jobs), handler=cap)
    return summarise_trials(launcher, cap, not_started=repeat - runner.finished_count)


@dataclass(kw_only=True)
class _ForkRunner:
    """Runs each fork as one launch."""

    scenario: str
    fork: Fork
    request: ForkRequest
    record: bytes  # of the inherited rounds
    facts: Json
    results: StoredResults
    settings: Settings
    launcher: Launcher
    cap: SpendingCap
    timeout: float | None
    warn: Callable[[str], None]
    finished_count: int = 0

    async def run_all(self, repeat: int, jobs: int) -> None:
        async with new_http_client(trust_env=False) as http:

            async def run_unless_capped(_: int) -> int:
                if not self.cap.stop_reason:
                    await self._run(http)
                return 0

            await self.launcher.commands.run_each(range(repeat), run_unless_capped, jobs=jobs)

    async def _run(self, http: httpx.AsyncClient) -> None:
        launch = self.launcher.new_launch(self.scenario)
        launch.fork = self.fork
        launch.ending = Ending(problem="it could not be run")  # this stands if the block raises
        async with self.launcher.proxy.admitting(launch):
            self.launcher.recorder.add_inheritance(launch, self.record)
            self.launcher.recorder.add_facts(launch, self.facts)
            stopped = self.launcher.commands.stopped
            launch.ending = await play_until_stopped(self._play(launch, http), stopped, self.timeout)
            if launch in self.cap.refused_launches:
                launch.ending = Ending(problem=self.cap.stop_reason)
        self.finished_count += 1

    async def _play(self, launch: Launch, http: httpx.AsyncClient) -> Ending:
        """Call the model until it answers, or makes a call that no stored run has. That bounds the loop."""
        model = self.request.model
        base_url = proxy_url_for(model, launch, self.launcher)
        prompt = self.request.prompt.copy()
        calls: list[Call] = []
        while True:
            response = await complete(http, base_url, model, prompt)
            reply = response.message
            if self._has_calls_in_text(reply):
                return Ending(problem="only the agent's command can answer a call that is written as text")
            if _is_answer(reply.client_calls, self.settings):
                return Ending(problem=self.fork.goes_on)
            for call in reply.client_calls:
                calls.append(call)
                result = self.results.result_of_last(calls)
                if result is None:
                    return Ending(problem=f"no stored run has a result for its call to {call.name}")
                if PLACEHOLDER in result.message.text:
                    self.warn(f"a stored result of {call.name} is sent with {PLACEHOLDER} in place of a secret")
                self.launcher.recorder.add_facts(launch, outcome_fact(len(calls), result.call))
                prompt.add(replace(result.message, call_id=call.id, name=call.name))

    def _has_calls_in_text(self, reply: Message) -> bool:
        """Say whether the scenario's text protocol finds anything but an answer in a reply."""
        protocol = protocol_for(self.scenario, self.settings)
        if not protocol or reply.client_calls:
            return False
        read = replace(reply)
        round_ = Round(seq=1, message=0)
        apply_protocol(protocol, [round_], [read])
        return bool(read.calls or round_.malformed)


def _is_answer(calls: Sequence[Call], settings: Settings) -> bool:
    """Say whether a response with these calls is the model's answer, which waits for no tool."""
    answer_tools = answer_tools_of(None if settings.answer_tools is None else tuple(settings.answer_tools))
    return all(call.name in answer_tools for call in calls if call.awaits_result)


def _why_the_run_goes_on(plan: ForkPlan, project: Project) -> str | None:
    """Say why the forked conversation's answer doesn't end the run. Returns None if it does."""
    parent = plan.parent
    if not plan.round.main:
        return "only the agent's command can take this answer back to the main conversation"
    # A parent that stalled or broke down never came to the rest of its script.
    stimulus = project.graders().stimuli.get(parent.run.scenario)
    scripted_turns = len(stimulus.script["turns"]) if stimulus and stimulus.script else 0
    detail = parent.detail
    # A turn whose model call failed has no round, so it is found by its message.
    has_later_question = any(
        message.role == "user" and message.conversation == plan.round.conversation
        for message in _messages_left_unanswered(parent)
    )
    if has_later_question or plan.round.turn < max(parent.turns, scripted_turns):
        return f"the scenario goes on to turn {plan.round.turn + 1}, and a fork never speaks for the user"
    later_rounds = parent.rounds[plan.fork.round - 1 :]
    work = [round_ for round_ in later_rounds if detail.conversations[round_.conversation].relation != "side"]
    if any(round_.main and _is_answer(round_.calls, project.settings) for round_ in work[:-1]):
        return "the parent went on after an answer, so only the agent's command can say whether this one ends the run"
    return parent.run.fork.goes_on if parent.run.fork else None


def _messages_left_unanswered(run: Transcript) -> list[Message]:
    """Return the messages after the last response of a run that broke off."""
    return run.messages[run.rounds[-1].message + 1 :] if run.run.incomplete else []
