"""The `run` command."""

from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from tracekit.cli import completion, console, options
from tracekit.cli.shared import ResultWriter
from tracekit.core.text import plural
from tracekit.core.verdicts import VERDICT_WORDS

if TYPE_CHECKING:
    from tracekit.project.project import Project


def run(
    project: "Project",
    model: Annotated[
        list[str] | None, Option(metavar="PROVIDER/MODEL", help="The model to run against. Repeatable.")
    ] = None,
    scenario: options.ScenarioOption = None,
    repeat: options.RepeatOption = 1,
    jobs: options.JobsOption = 1,
    stale: Annotated[bool, Option("--stale", help="Only the scenarios with no current run for the model.")] = False,
    verdict: Annotated[
        list[str] | None,
        Option(
            "--verdict",
            metavar="VERDICT",
            help="Only the scenarios whose latest recording has a run with this verdict. Repeatable.",
            autocompletion=completion.one_of(*VERDICT_WORDS),
        ),
    ] = None,
    dry_run: options.DryRunOption = False,
    shard: Annotated[
        str | None, Option(metavar="I/N", help="Run only part I of N parts of equal expected time.")
    ] = None,
    timeout: options.TimeoutOption = None,
    max_cost: options.MaxCostOption = None,
    name: options.NameOption = None,
    upstream: options.UpstreamOption = None,
    python: Annotated[
        str | None,
        Option(
            "--python",
            metavar="PATH",
            help="The Python that calls a `function`. [default: the active venv's, or tracekit's own]",
        ),
    ] = None,
    format: options.TextOrJson = "text",
) -> None:
    """Record the scenarios whose graders have a `script`, a `command` or a `function`.

    With --dry-run, it gives the expected time and cost.

    \b
    Examples:
      tracekit run --model openai/gpt-4o --repeat 3 --jobs 4 --stale
      tracekit run --verdict fail --verdict unknown
    """
    from tracekit.record.output import TrialPrinter
    from tracekit.scenarios import output
    from tracekit.scenarios.plan import plan_run

    plan = plan_run(project, model or (), scenario=scenario, only_stale=stale, shard=shard, verdicts=verdict or ())
    if not plan:
        console.err().line(f"Nothing to run: {output.why_nothing_to_run(only_stale=stale, verdicts=verdict or ())}.")
    if dry_run or not plan:
        if format == "json":
            console.print_json(output.plan_json(plan, repeat, jobs))
        elif plan:
            output.print_plan(console.out(), plan, repeat, jobs)
        return

    trials = len(plan) * repeat
    console.err().line((f"Running {plural(trials, 'trial')}, {min(jobs, trials)} at a time", "dim"))
    from tracekit.scenarios.running import run_plan  # it loads aiohttp, which a dry run doesn't need

    summary = run_plan(
        project,
        plan,
        on_finish=TrialPrinter(console.err(), trials),
        name=name,
        repeat=repeat,
        jobs=jobs,
        timeout=timeout,
        max_cost=max_cost,
        shard=shard,
        upstreams=options.upstreams(upstream),
        python=python,
    )
    output.print_trials(console.err(), summary)
    if format == "json" and summary.recording.grading:
        ResultWriter("grade", format, None).write(summary.recording.grading)
    raise Exit(summary.exit_status)
