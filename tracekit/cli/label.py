from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from tracekit.cli import console, options

if TYPE_CHECKING:
    from tracekit.api.project import Project


def label(
    project: "Project",
    runs: Annotated[list[str], Argument(metavar="RUN...", help="Any unique prefix of each run's id.")],
    scenario: Annotated[
        str | None, Option("--as", metavar="NAME", help="Make them the trials of this scenario.")
    ] = None,
    fact: Annotated[
        list[str] | None,
        Option(metavar="KEY=VALUE", help="Add a fact; VALUE is JSON if it parses. Repeatable."),
    ] = None,
    name: options.NameOption = None,
) -> None:
    """Name runs, or add facts to them, after the event.

    \b
    Example:
      tracekit label 3fa8 91c2 --as refund --fact reward=1
    """
    from tracekit.api.upkeep.labelling import label_runs
    from tracekit.reports.terminal.grade_text import run_spans

    facts = {key: _value(text) for key, text in options.pairs(fact, "--fact", "KEY=VALUE, such as reward=1").items()}
    for run in label_runs(project, runs, scenario=scenario, facts=facts, name=name):
        console.err().line("Labelled ", *run_spans(run), f" in {run.recording}")


def _value(text: str) -> object:
    import msgspec

    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return text.encode(errors="replace").decode()
