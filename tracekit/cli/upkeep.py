"""`verify`, `prune` and `scrub`."""

import sys
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from tracekit.cli import completion, console, options
from tracekit.core.errors import TracekitError
from tracekit.core.text import plural
from tracekit.core.verdicts import FAILED, FINE

if TYPE_CHECKING:
    from tracekit.project.project import Project


def verify(
    project: "Project",
    format: options.TextOrJson = "text",
) -> None:
    """Read every record against its checksum, and say which runs a damaged file costs.

    Exits with 1 on damage.

    \b
    Example:
      tracekit verify
    """
    from tracekit.upkeep import verifying
    from tracekit.upkeep.output import print_verified

    verified = verifying.verify(project)
    if format == "json":
        console.print_json(verified)
    else:
        print_verified(console.out(), verified, project.store)
    raise Exit(FAILED if verified.is_damaged else FINE)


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
        str | None, Option("--older-than", metavar="AGE", help="Runs that began longer ago, such as 12h, 30d or 8w.")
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
    from tracekit.upkeep.output import print_doomed

    plan = pruning.plan_pruning(
        project, recording or (), None if older_than is None else pruning.age_in_seconds(older_than)
    )
    print_doomed(screen := console.err(), plan)
    if dry_run or not plan.doomed:
        screen.line(f"Would delete {plural(len(plan.doomed), 'run')}" if plan.doomed else "Nothing to delete")
    elif yes or _confirmed(f"Delete {plural(len(plan.doomed), 'run')} for good?"):
        pruned = pruning.prune(project, plan.doomed)
        for reason, runs in pruned.spared.items():
            console.warn(f"kept {plural(runs, 'run')}: {reason}")
        console.err().line(f"Deleted {plural(pruned.deleted, 'run')}, freeing {pruned.freed_bytes / 1024:,.0f} kB")
    else:
        screen.line("Nothing was deleted")


def _confirmed(question: str) -> bool:
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    if not (answer := sys.stdin.readline()):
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
    the patterns under [secrets] in tracekit.toml. Runs keep their ids. Exits with 1 if a file had to be left.

    \b
    Example:
      printenv LEAKED_TOKEN | tracekit scrub --secret -
    """
    from tracekit.upkeep import scrubbing

    values = [value for value in secret or () if value != "-"]
    if "-" in (secret or ()):
        if not (piped := [line.strip() for line in sys.stdin if line.strip()]):
            raise TracekitError("--secret - found no secret on standard input")
        values += piped
    done = scrubbing.scrub(project, values, dry_run=dry_run)
    for path in done.files:
        console.out().line(f"{project.store}/{path}")
    for path, reason in done.unsearched.items():
        console.warn(f"{project.store}/{path} was left as it is: {reason}")
    summary = f"{'Would scrub' if dry_run else 'Scrubbed'} {plural(len(done.files), 'file')}"
    console.err().line(
        summary + ". Copies and git's history still have what was in them." * bool(done.files and not dry_run)
    )
    raise Exit(FAILED if done.unsearched else FINE)
