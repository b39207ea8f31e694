"""The commands that check or change a store: `label`, `tag`, `copy`, `verify`, `prune`, `scrub` and `checkout`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
from msgspec.structs import replace
from typer import Argument, Exit, Option

from tracekit.cli import completion, console, options
from tracekit.core.errors import TracekitError
from tracekit.core.text import plural
from tracekit.core.verdicts import FAILED, FINE, INCONCLUSIVE

if TYPE_CHECKING:
    from tracekit.project.project import Project
    from tracekit.project.selection import Selection


def label(
    project: "Project",
    runs: Annotated[
        list[str],
        Argument(metavar="RUN...", help="Any unique prefix of each run's id.", autocompletion=completion.RUNS),
    ],
    scenario: Annotated[
        str | None,
        Option(
            "--as",
            metavar="NAME",
            help="Move them to one recording, as the trials of this scenario.",
            autocompletion=completion.SCENARIOS,
        ),
    ] = None,
    fact: Annotated[
        list[str] | None,
        Option(metavar="KEY=VALUE", help="Add a fact; VALUE is JSON if it parses. Repeatable."),
    ] = None,
    name: options.NameOption = None,
) -> None:
    """Give stored runs a scenario name, or add facts to them.

    \b
    Example:
      tracekit label 3fa8 91c2 --as refund --fact reward=1
    """
    from tracekit.grading.output import run_spans
    from tracekit.upkeep.labelling import label_runs

    fact_texts = options.pairs(fact, "--fact", "KEY=VALUE, such as reward=1")
    facts = {key: _parse_fact(text) for key, text in fact_texts.items()}
    for run, previous_recording in label_runs(project, runs, scenario=scenario, facts=facts, name=name):
        if run.recording == previous_recording:
            place = f"in {run.recording}"
        else:
            place = f"and moved it from {previous_recording} to {run.recording}"
        console.err().line("Labelled ", *run_spans(run), f" {place}")


def _parse_fact(text: str) -> object:
    """Read a fact's value as JSON, or else as text."""
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return text.encode(errors="replace").decode()


def copy(
    project: "Project",
    selection: "Selection",
    to: Annotated[Path, Option("--to", metavar="DIR", help="The destination store's folder. It is created if needed.")],
    runs: options.RunsArgument = None,
) -> None:
    """Copy runs into another store, with their ids, bytes and labels, and nothing of other runs.

    \b
    Example:
      tracekit copy 3fa8 --to bug-report/traces
    """
    from tracekit.upkeep.copying import copy_runs

    project.require_store()
    selected_runs = project.select_or_warn(replace(selection, ids=tuple(runs or ())))
    report = copy_runs(project, selected_runs, to)
    summary = f"Copied {plural(report.added, 'run')} to {to}"
    if report.already_there:
        summary += f"; {report.already_there:,} already there"
    console.err().line(summary)


def verify(
    project: "Project",
    format: options.TextOrJson = "text",
) -> None:
    """Check every stored record against its checksum, and say which runs any damage affects.

    It exits with 1 if a file is damaged.

    \b
    Example:
      tracekit verify
    """
    from tracekit.upkeep import verifying
    from tracekit.upkeep.output import print_verify_report

    report = verifying.verify(project)
    if format == "json":
        console.print_json(report)
    else:
        print_verify_report(console.out(), report, project.store)
    raise Exit(FAILED if report.is_damaged else FINE)


def prune(
    project: "Project",
    recording: Annotated[
        list[str] | None,
        Option(
            "--recording",
            metavar="NAME",
            help="This recording, or `latest`. Repeatable.",
            autocompletion=completion.RECORDINGS,
        ),
    ] = None,
    older_than: Annotated[
        str | None, Option("--older-than", metavar="AGE", help="Runs older than this, such as 12h, 30d or 8w.")
    ] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Don't ask first.")] = False,
    dry_run: options.DryRunOption = False,
) -> None:
    """Delete runs by recording or by age. Pinned runs stay, as do those of a recorder that is still running.

    \b
    Example:
      tracekit prune --older-than 90d
    """
    from tracekit.upkeep import pruning
    from tracekit.upkeep.output import print_prune_plan

    age = None if older_than is None else pruning.age_in_seconds(older_than)
    plan = pruning.plan_pruning(project, recordings=recording or (), older_than=age)
    screen = console.err()
    print_prune_plan(screen, plan)

    count = plural(len(plan.to_delete), "run")
    if not plan.to_delete:
        screen.line("Nothing to delete")
    elif dry_run:
        screen.line(f"Would delete {count}")
    elif yes or _confirm(f"Delete {count} for good?"):
        report = pruning.prune(project, plan.to_delete)
        for reason, runs in report.kept.items():
            console.warn(f"kept {plural(runs, 'run')}: {reason}")
        console.err().line(f"Deleted {plural(report.deleted, 'run')}, freeing {report.freed_bytes / 1024:,.0f} kB")
    else:
        screen.line("Nothing was deleted")


def _confirm(question: str) -> bool:
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    if not answer:
        print(file=sys.stderr)
        raise TracekitError("nothing was deleted, since no answer came; --yes deletes without asking")
    return answer.strip().lower() in ("y", "yes")


def scrub(
    project: "Project",
    secret: Annotated[
        list[str] | None,
        Option("--secret", metavar="VALUE", help="Also this value; with -, each line of standard input. Repeatable."),
    ] = None,
    dry_run: options.DryRunOption = False,
) -> None:
    """Replace secrets in the runs and judge's answers that are already stored.

    It looks for all that a new recording would hide: well-known key shapes, the keys in the environment, and
    the patterns under [secrets] in tracekit.toml. Runs keep their ids.

    It exits with 1 if a file could not be scrubbed.

    \b
    Example:
      printenv LEAKED_TOKEN | tracekit scrub --secret -
    """
    from tracekit.upkeep import scrubbing

    report = scrubbing.scrub(project, _secret_values(secret or []), dry_run=dry_run)
    for path in report.changed:
        console.out().line(f"{project.store}/{path}")
    for path, reason in report.skipped.items():
        console.warn(f"{project.store}/{path} was left as it is: {reason}")

    count = plural(len(report.changed), "file")
    if dry_run:
        console.err().line(f"Would scrub {count}")
    elif report.changed:
        console.err().line(f"Scrubbed {count}. Copies and git's history still have what was in them.")
    else:
        console.err().line(f"Scrubbed {count}")
    raise Exit(FAILED if report.skipped else FINE)


def _secret_values(arguments: list[str]) -> list[str]:
    """Return the values of --secret, with the lines of standard input in place of `-`."""
    values = [argument for argument in arguments if argument != "-"]
    if "-" in arguments:
        piped_values = [line.strip() for line in sys.stdin if line.strip()]
        if not piped_values:
            raise TracekitError("--secret - found no secret on standard input")
        values += piped_values
    return values


def tag(
    project: "Project",
    selection: "Selection",
    name: Annotated[str, Argument(metavar="TAG", help="One word, such as fixture-bug.")],
    runs: options.RunsArgument = None,
    note: Annotated[
        str | None, Option(metavar="TEXT", help="Why the runs have the tag. It replaces any earlier note.")
    ] = None,
    remove: Annotated[bool, Option("--remove", help="Remove the tag. With no RUN or filter, from all runs.")] = False,
) -> None:
    """Tag runs, chosen by id or by filters. A tag changes no verdict.

    \b
    Examples:
      tracekit tag fixture-bug 3fa8 91c2 --note "the order A17 is missing"
      tracekit tag fixture-bug --check confirms
      tracekit list --tag fixture-bug
    """
    from tracekit.upkeep.tagging import tag_runs, untag_runs

    if remove and note is not None:
        raise TracekitError("--note doesn't go with --remove")
    if not (runs or selection.has_filters or remove):
        raise TracekitError(
            f"say which runs get the tag {name!r}: give their ids after it, or a filter such as --check"
        )
    project.require_store()
    selected = project.select_or_warn(replace(selection, ids=tuple(runs or ())))
    if remove:
        untagged = untag_runs(project, selected, name)
        console.err().line(f"Removed the tag {name} from {plural(len(untagged), 'run')}")
    else:
        tag_runs(project, selected, name, note or "")
        console.err().line(f"Tagged {plural(len(selected), 'run')} as {name}")


def checkout(
    project: "Project",
    run: options.RunArgument,
    folder: Annotated[Path, Argument(metavar="DIR", help="A new or empty folder.", show_default=False)],
    workspace: Annotated[
        Path | None, Option(metavar="DIR", help="A copy of the original workspace, if that has changed since.")
    ] = None,
) -> None:
    """Rebuild the files that a run left in its workspace.

    It exits with 3 if some are missing, since the diff was over a limit.

    \b
    Example:
      tracekit checkout 3fa8 /tmp/trial
    """
    from tracekit.upkeep.checkout import check_out

    transcript = project.catalog.find(run)
    diff = check_out(project, transcript, folder, workspace)
    console.err().line(f"Rebuilt {transcript.run.title} in {folder}, with {plural(len(diff.files), 'changed file')}")
    if diff.redaction:
        console.warn(diff.redaction)
    for lack in diff.lacks:
        console.warn(lack)
    if diff.lacks:
        raise Exit(INCONCLUSIVE)
