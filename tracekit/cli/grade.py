"""The `grade` command."""

import gc
from contextlib import nullcontext
from typing import TYPE_CHECKING, Annotated

from msgspec.structs import replace
from typer import Exit, Option

from tracekit.cli import console, options
from tracekit.cli.shared import ResultWriter
from tracekit.core.errors import TracekitError

if TYPE_CHECKING:
    from tracekit.grading.grading import Grading
    from tracekit.project.project import Project
    from tracekit.project.selection import Selection
    from tracekit.upkeep.reverifying import Reverification

_OBJECTS_BETWEEN_COLLECTIONS = 500_000
_QUESTIONS_AT_A_TIME = 8


def grade(
    project: "Project",
    selection: "Selection",
    out: ResultWriter,
    against: Annotated[
        str | None,
        Option(metavar="GIT_REF|PATH", help="Fail only on regressions from the project at this git ref or path."),
    ] = None,
    min_pass_rate: Annotated[
        str | None, Option(metavar="RATE", help="Pass if at least this share of the runs pass, such as 95%.")
    ] = None,
    require_all: Annotated[
        bool, Option("--require-all", help="Exit with 3 if a scenario in the totals is not in the newest recording.")
    ] = False,
    watch: Annotated[
        bool, Option("--watch", help="Grade again whenever the graders, the settings or the runs change.")
    ] = False,
    judge: Annotated[
        str | None, Option(metavar="PROVIDER/MODEL", help="Ask this model the rubrics that it hasn't answered yet.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Say how many questions the judge would get, and their cost. Ask none.")
    ] = False,
    run_verifiers: Annotated[
        bool, Option("--run-verifiers", help="Rebuild each run's workspace, and run today's verifier on it.")
    ] = False,
    jobs: Annotated[
        int | None,
        Option(
            "--jobs",
            "-j",
            min=1,
            metavar="J",
            help="How many judge questions or verifiers at a time. [default: 8, or 1]",
        ),
    ] = None,
    cluster: Annotated[
        str | None, Option(metavar="ADDRESS", help="Grade on the workers of this Dask scheduler.")
    ] = None,
    no_cache: Annotated[
        bool, Option("--no-cache", help="Evaluate every check again, even those that haven't changed.")
    ] = False,
    every_run: options.AllOption = False,
) -> None:
    """Grade the stored runs offline, and show which verdicts flipped.

    \b
    Example:
      tracekit grade --against main
    """
    from tracekit.grading.rates import read_rate
    from tracekit.grading.slips import slip_warnings

    selection = replace(selection, every_run=every_run)
    rate = None if min_pass_rate is None else read_rate(min_pass_rate)
    # In `--judge --dry-run`, the second option is taken for the value of the first.
    if dry_run or judge == "--dry-run":
        _estimate_judge(project, selection, out, None if judge == "--dry-run" else judge)
        return

    def grade_once() -> "Grading":
        if judge:
            from tracekit.project.judging import ask_judge, print_usage

            print_usage(console.err(), judge, ask_judge(project, judge, selection, jobs=jobs or _QUESTIONS_AT_A_TIME))
        project.require_graders()
        reverification = _run_verifiers(project, selection, jobs or 1) if run_verifiers else None
        with project.on_cluster(cluster) if cluster else nullcontext():
            evaluator = project.evaluator(flips=True, against=against, judge=judge)
            if reverification:
                evaluator = reverification.with_flips(evaluator, project)
            grading = project.grade(
                selection, evaluator, afresh=True, no_cache=no_cache, min_pass_rate=rate, require_all=require_all
            )
            if cluster:
                grading.word_reasons(grading.selected)
            # With a cluster, no run is read on this machine, so only the slips that show in the graders are warned of.
            grading = grading.with_notices(slip_warnings(grading.subset([]) if cluster else grading))
            out.write(grading, grading=grading)
            return grading

    if not watch:
        # Nearly all that one grading makes is in use until it ends, so a search for garbage would find little.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        grading = grade_once()
        if cluster or grading.evaluator.has_user_code:
            raise Exit(grading.exit_status)
        raise console.QuickExit(grading.exit_status)
    from threading import Event

    from tracekit.project import watching

    for _ in watching.watch(project, Event()):
        project.refresh()
        console.clear_terminal()
        try:
            project.refresh_settings()
            grade_once()
        except TracekitError as error:
            console.print_error(str(error))
        console.err().line((f"Watching {project.graders_path} and {project.store}. Press Ctrl-C to stop.", "dim"))


def _run_verifiers(project: "Project", selection: "Selection", jobs: int) -> "Reverification":
    from tracekit.upkeep.reverifying import print_reverification, run_verifiers

    reverification = run_verifiers(project, selection, jobs=jobs)
    print_reverification(console.err(), reverification)
    if reverification.stop_status:
        raise Exit(reverification.stop_status)
    return reverification


def _estimate_judge(project: "Project", selection: "Selection", out: ResultWriter, judge: str | None) -> None:
    from tracekit.core.json_output import encode_json
    from tracekit.core.terminal import screen_on
    from tracekit.project.judging import estimate, print_estimate

    project.require_graders()
    planned = estimate(project, judge, selection)
    format = "json" if out.format == "json" else "text"
    with console.destination(out.path, format) as stream:
        if format == "json":
            stream.write(encode_json(planned) + b"\n")
        else:
            with screen_on(stream) as screen:
                print_estimate(screen, planned)
