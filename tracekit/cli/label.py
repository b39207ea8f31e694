from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from tracekit.cli import completion, console, options

if TYPE_CHECKING:
    from tracekit.project.project import Project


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
    """Name runs, or add facts to them, after the event.

    \b
    Example:
      tracekit label 3fa8 91c2 --as refund --fact reward=1
    """
    from tracekit.grading.output import run_spans
    from tracekit.upkeep.labelling import label_runs

    facts = {key: _value(text) for key, text in options.pairs(fact, "--fact", "KEY=VALUE, such as reward=1").items()}
    for run, was_in in label_runs(project, runs, scenario=scenario, facts=facts, name=name):
        place = f"in {was_in}" if run.recording == was_in else f"and moved it from {was_in} to {run.recording}"
        console.err().line("Labelled ", *run_spans(run), f" {place}")


def _value(text: str) -> object:
    import msgspec

    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return text.encode(errors="replace").decode()
