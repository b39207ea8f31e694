"""Running the agent's command once for each fork."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from tracekit.core.errors import TracekitError
from tracekit.forking.command.edits import LiveEdits
from tracekit.forking.command.following import Follower
from tracekit.forking.command.handler import ForkHandler
from tracekit.forking.command.inheritance import Inheritance
from tracekit.forking.plan import ForkPlan
from tracekit.project.project import Project
from tracekit.record.commands import STDERR_FD, check_runnable
from tracekit.record.launch import Ending, Launch
from tracekit.record.launcher import Launcher
from tracekit.replay.local_names import LocalNames
from tracekit.replay.masks import Masks
from tracekit.replay.plan import PlannedLaunch
from tracekit.replay.setups import setups_for
from tracekit.scenarios.running import TrialsSummary, summarise_trials


class CommandForks:
    """Forks of one run by one command. What would stop them from starting is refused when this is made."""

    def __init__(
        self,
        project: Project,
        plan: ForkPlan,
        command: list[str],
        *,
        mask_paths: Sequence[str] = (),
        mask_patterns: Sequence[str] = (),
        workspace: Path | None = None,
        verifier: str | None = None,
    ) -> None:
        self._project = project
        self._plan = plan
        self._command = command
        self._parent = plan.parent.run
        self._inheritance = Inheritance(plan.parent, project.catalog.exchanges(plan.parent), plan.fork.round)
        self._edits = LiveEdits(plan, self._inheritance)
        settings = project.settings.replay
        self._masks = Masks.parse(
            project.secrets(),
            paths=[*settings.mask_paths, *mask_paths],
            patterns=[*settings.mask_patterns, *mask_patterns],
        )
        planned = PlannedLaunch(self._parent.scenario, self._parent.trial, [self._parent])
        [self._setup] = setups_for(project, [planned], workspace, verifier)
        check_runnable(command, workspace=self._setup.original.folder if self._setup else None)

    def run(
        self,
        *,
        name: str | None,
        repeat: int,
        jobs: int,
        timeout: float | None,
        max_cost: float | None,
        upstreams: Mapping[str, str],
        intercept: bool = False,
    ) -> TrialsSummary:
        """Make the forks. If the agent strays before any has gone live, nothing is kept, and that is an error."""
        launcher = Launcher.for_recording(
            self._project,
            name=name,
            upstreams=upstreams,
            trial_counts={self._parent.scenario: repeat},
            command=self._command,
            intercept=intercept,
            interactive=min(jobs, repeat) == 1,
            has_workspaces=self._setup is not None,
            has_forks=True,
        )
        handler = ForkHandler(self._project, launcher.recorder, self._inheritance, self._edits, max_cost)
        followers = handler.followers.values()

        async def fork_once(_: int) -> int:
            if not handler.cap.stop_reason and not any(follower.problem for follower in followers):
                await self._launch(launcher, handler, timeout)
            return 0

        launcher.serve(lambda: launcher.commands.run_each(range(repeat), fork_once, jobs=jobs), handler=handler)

        problems = [
            "\n  ".join([follower.problem, *follower.explanation]) for follower in followers if follower.problem
        ]
        has_gone_live = any(follower.is_live for follower in followers)
        if problems and not has_gone_live:
            launcher.recorder.discard()
            raise TracekitError(f"{problems[0]}\nNo model was called, and no fork is kept.")
        for problem in dict.fromkeys(problems):
            self._project.warn(problem)
        if has_gone_live and not handler.cap.refused_launches:
            for old in sorted(self._edits.unapplied):
                self._project.warn(f"--replace changed nothing: no live request's prompt or tools had {old!r}")

        return summarise_trials(launcher, handler.cap, not_started=repeat - len(followers))

    async def _launch(self, launcher: Launcher, handler: ForkHandler, timeout: float | None) -> None:
        scenario = self._parent.scenario
        launch = Launch(scenario, launcher.recorder.next_trial(scenario), command=self._command, fork=self._plan.fork)
        launch.ending = Ending(1, "its command could not be run")
        self._masks.secrets.add(launch.token)
        local_names = LocalNames()
        follower = Follower(self._inheritance, self._edits, self._masks, local_names, launcher.recorder.warn)
        handler.followers[launch] = follower
        async with launcher.admitting(launch, self._setup, timeout=timeout):
            stored_workspace = self._plan.parent.detail.origin.workspace
            if launch.workspace and stored_workspace:
                local_names.add_workspaces([stored_workspace], str(launch.workspace.folder))
            ending = await launcher.run_command(
                launch, timeout=timeout, variables=self._variables(), stdout=STDERR_FD, abort=follower.should_abort
            )
            follower.finish(ending)
            problem = handler.cap.stop_reason if launch in handler.cap.refused_launches else follower.problem
            launch.ending = ending._replace(problem=problem or ending.problem)

    def _variables(self) -> dict[str, str]:
        """Return what `run` told the parent's command, since an agent may choose its input or its model by that."""
        variables = {"TRACEKIT_SCENARIO": self._parent.scenario, "TRACEKIT_TRIAL": str(self._parent.trial)}
        model = self._plan.parent.detail.conversation(self._plan.step).model
        if model and "TRACEKIT_MODEL" not in os.environ:
            variables["TRACEKIT_MODEL"] = model
        return variables
