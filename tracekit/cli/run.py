from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from tracekit.cli import console, options
from tracekit.cli.shared import Out
from tracekit.core.text import plural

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
    dry_run: options.DryRunOption = False,
    shard: Annotated[str | None, Option(metavar="I/N", help="Only this slice of N, of equal expected time.")] = None,
    timeout: options.TimeoutOption = None,
    max_cost: Annotated[float | None, Option(min=0, metavar="USD", help="Stop once this much is spent.")] = None,
    name: options.NameOption = None,
    upstream: options.UpstreamOption = None,
    format: options.TextOrJson = "text",
) -> None:
    """Record the scenarios whose graders have a `script` or a `command`.

    With --dry-run, it gives the expected time and cost.

    \b
    Example:
      tracekit run --model openai/gpt-4o --repeat 3 --jobs 4 --stale
    """
    from tracekit.record.output import TrialPrinter
    from tracekit.reports import documents
    from tracekit.scenarios import output
    from tracekit.scenarios.running import plan_run, run_planned

    planned = plan_run(project, model or (), scenario=scenario, only_stale=stale, shard=shard)
    if not planned:
        console.err().line(
            "Nothing to run: " + ("every scenario has a current run." if stale else "this slice is empty.")
        )
    if dry_run or not planned:
        if format == "json":
            console.print_json(documents.plan_json(planned, repeat, jobs))
        elif planned:
            output.print_plan(console.out(), planned, repeat, jobs)
        return
    trials = len(planned) * repeat
    console.err().line((f"Running {plural(trials, 'trial')}, {min(jobs, trials)} at a time", "dim"))
    ran = run_planned(
        project,
        planned,
        TrialPrinter(console.err(), trials),
        name=name,
        repeat=repeat,
        jobs=jobs,
        timeout=timeout,
        max_cost=max_cost,
        shard=shard,
        upstreams=options.upstreams(upstream),
    )
    output.print_ran(console.err(), ran)
    if format == "json" and ran.recorded.grading:
        Out("grade", format, None).write(ran.recorded.grading)
    raise Exit(ran.exit_status)
