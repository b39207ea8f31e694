"""The `fix` command."""

import sys
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from tracekit.cli import completion, console, options
from tracekit.core.errors import TracekitError
from tracekit.core.text import did_you_mean, some_of

if TYPE_CHECKING:
    from tracekit.advice.fix.proposals import Proposal
    from tracekit.advice.fix.search import Search
    from tracekit.project.project import Project
    from tracekit.project.selection import Selection

_ANSWERS = """y: apply this fix
n: skip it
a: apply it and all the rest
q: stop, and write those that were chosen"""


def fix(
    project: "Project",
    selection: "Selection",
    runs: Annotated[
        list[str] | None,
        Argument(
            metavar="[RUN...]",
            help="Runs that should pass, each by any unique prefix of its id.",
            autocompletion=completion.RUNS,
        ),
    ] = None,
    truth: Annotated[
        str | None,
        Option(metavar="fact:PATH|pins", help="Read expected verdicts from this fact, as well as from the pins."),
    ] = None,
    apply: Annotated[
        bool, Option("--apply", help="Write the fixes whose ids follow. With none, offer them one by one.")
    ] = False,
    format: options.TextOrJson = "text",
) -> None:
    """Find the checks that are wrong, and propose their corrections.

    \b
    Examples:
      tracekit fix
      tracekit fix 3fa8
      tracekit fix --apply fix-1b9deb4d
    """
    from tracekit.advice.fix import applying
    from tracekit.advice.fix.evidence import Evidence
    from tracekit.advice.fix.output import print_findings, print_flips
    from tracekit.advice.fix.proposals import ID_PREFIX, Findings
    from tracekit.advice.fix.search import Search

    words = [word for argument in runs or [] for word in argument.split(",")]
    fix_ids = list(dict.fromkeys(word for word in words if word.startswith(ID_PREFIX)))
    if fix_ids and not apply:
        raise TracekitError(f"{fix_ids[0]} is a fix, not a run; `tracekit fix --apply {fix_ids[0]}` writes it")
    if apply and not fix_ids and not (sys.stdin.isatty() and format == "text"):
        raise TracekitError(f"--apply needs the ids of fixes, which begin with {ID_PREFIX}, or a terminal to ask in")

    project.require_graders()
    shown = applying.ShownFixes(project)
    request = applying.Request(tuple(word for word in words if word not in fix_ids), truth)
    if fix_ids and request == applying.Request():
        request = shown.request_for(fix_ids) or request
    search = Search(Evidence(project, selection, request.named, request.truth))
    shown.refuse_changed_files(fix_ids, [*search.files.values(), *search.tables.values()])
    for note in search.evidence.notes():
        console.warn(note)
    findings = search.findings()
    shown.remember(findings.proposals, request)

    has_something_to_apply = bool(fix_ids or findings.proposals)
    if not apply or not has_something_to_apply:
        if format == "json":
            console.print_json(findings.as_json())
        else:
            print_findings(console.out(), findings, search.evidence)
        return

    chosen = _with_ids(findings.proposals, fix_ids) if fix_ids else _ask(findings.proposals, search)
    if not chosen:
        console.err().line("Nothing was changed.")
        return
    proved = applying.apply(chosen, search, project, shown)
    paths = list(dict.fromkeys(patch.file.shown_path for proposal in chosen for patch in proposal.patches))
    screen = console.err() if format == "json" else console.out()
    screen.section((f"Applied {some_of([proposal.id for proposal in chosen])} to {some_of(paths)}", "bold"))
    if format == "json":
        console.print_json(Findings(chosen, []).as_json())
    else:
        print_flips(screen, proved.flips)
    for proposal in chosen:
        for warning in proposal.warnings:
            console.warn(f"{proposal.id}: {warning}")


def _with_ids(proposals: "list[Proposal]", fix_ids: list[str]) -> "list[Proposal]":
    by_id = {proposal.id: proposal for proposal in proposals}
    for fix_id in fix_ids:
        if fix_id not in by_id:
            advice = "it may be applied already, or need the runs and options with which it was proposed"
            choices = did_you_mean(fix_id, by_id) if by_id else ""
            raise TracekitError(f"{fix_id} is not proposed now, so nothing was written; {advice}{choices}")
    return [by_id[fix_id] for fix_id in fix_ids]


def _ask(proposals: "list[Proposal]", search: "Search") -> "list[Proposal]":
    """Offer each proposal in turn, and return those that were chosen."""
    from tracekit.advice.fix.applying import prove_together
    from tracekit.advice.fix.output import print_proposal

    screen = console.out()
    chosen: list[Proposal] = []
    answer = ""
    for number, proposal in enumerate(proposals, 1):
        if answer != "a":
            print_proposal(screen, proposal, search.evidence)
            answer = _answer(f"({number}/{len(proposals)}) Apply this fix [y,n,a,q,?]? ")
        if answer == "q":
            break
        if answer in ("y", "a"):
            try:
                prove_together([*chosen, proposal], search)
                chosen.append(proposal)
            except TracekitError as error:
                console.warn(f"{proposal.id} is left out: {error}")
    return chosen


def _answer(question: str) -> str:
    sys.stdout.flush()
    while True:
        print(question, end="", file=sys.stderr, flush=True)
        line = sys.stdin.readline()
        if not line:
            print(file=sys.stderr)
            return "q"
        answer = line.strip().lower()
        if answer in ("y", "yes", "n", "no", "a", "all", "q", "quit"):
            return answer[0]
        print(_ANSWERS, file=sys.stderr)
