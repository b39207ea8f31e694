"""The parameters `project`, `selection` and `out`, each of which stands for several options.

A command that names one of them in its signature gets its options, and is called with the object that they make.
"""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from tracekit.cli import completion, console, options
from tracekit.core.verdicts import VERDICT_WORDS
from tracekit.reports import formats

if TYPE_CHECKING:
    from tracekit.grading.grading import Grading


class ResultWriter:
    """Writes a command's result as `--format` and `--output` ask."""

    def __init__(self, command: str, format: str | None, output: Path | None) -> None:
        self.path = output
        self.format = format or formats.suggested_by(output)
        self._write = formats.writer(command, self.format)

    def write(self, result: object, grading: "Grading | None" = None) -> None:
        """Write a result. Unless that is text on standard output, the summary or warnings go to standard error."""
        with console.destination(self.path, self.format) as stream:
            self._write(result, stream)
        if grading is None:
            return
        from tracekit.grading.output import print_summary, print_warnings

        if console.is_a_file(self.path):
            print_summary(console.err(), grading)
        elif self.format != "text":
            print_warnings(console.err(), grading)


def _text_option(flag: str, metavar: str, help: str, offers: completion.Completer | None = None) -> Any:
    return Annotated[str | None, Option(flag, metavar=metavar, help=help, autocompletion=offers)]


_SELECTION_OPTIONS = {
    "recording": _text_option("--recording", "NAME", "Only this recording, or `latest`.", completion.RECORDINGS),
    "scenario": options.ScenarioOption,
    "model": _text_option("--model", "GLOB", "Only these models.", completion.MODELS),
    "verdict": _text_option(
        "--verdict",
        "VERDICT",
        "Only runs with this verdict: pass, fail, unknown, error or ungraded.",
        completion.one_of(*VERDICT_WORDS),
    ),
    "check": _text_option("--check", "NAME", "Only runs that fail this check."),
    "tag": _text_option("--tag", "TAG", "Only runs that have this tag."),
    "where": _text_option("--where", "SQL", "Only runs that match this SQL condition on the `runs` view."),
}
_PROJECT_OPTIONS = {
    "store": _text_option("--store", "DIR|URL", "The store. [default: $TRACEKIT_STORE, or traces/]"),
    "graders": _text_option("--graders", "PATH", "The graders. [default: $TRACEKIT_GRADERS, or graders/]"),
}


def _out_options(command_name: str) -> dict[str, Any]:
    choices: Any = Literal[formats.formats_of(command_name)]
    return {"format": Annotated[choices | None, options.FORMAT], "output": options.OutputOption}


def with_shared_options(name: str, command: Callable[..., None]) -> Callable[..., None]:
    """Wrap a command in a function whose signature, which typer reads, has the options in place of the parameters."""
    declared = inspect.signature(command).parameters
    if "project" not in declared:
        return command
    shared: dict[str, Any] = {}
    if "out" in declared:
        shared |= _out_options(name)
    # A command declares a filter itself if it gives that option a meaning of its own.
    filters = {option: annotation for option, annotation in _SELECTION_OPTIONS.items() if option not in declared}
    if "selection" in declared:
        shared |= filters
    shared |= _PROJECT_OPTIONS

    @wraps(command)
    def run(**arguments: Any) -> None:
        from tracekit.project.project import Project
        from tracekit.project.selection import Selection

        if "selection" in declared:
            arguments["selection"] = Selection(**{option: arguments.pop(option) for option in filters})
        if "out" in declared:
            arguments["out"] = ResultWriter(name, arguments.pop("format"), arguments.pop("output"))
        store = arguments.pop("store")
        graders = arguments.pop("graders")
        try:
            command(project=Project(store, graders, warn=console.warn, progress=console.progress), **arguments)
        # typer would exit with 1 on either of these, which says that a check failed.
        except BrokenPipeError:
            console.exit_on_broken_pipe()
        except EOFError as error:
            raise RuntimeError("unexpected end of input") from error
        finally:
            console.progress.clear()

    parameters = [parameter for parameter in declared.values() if parameter.name not in ("project", "selection", "out")]
    for option, annotation in shared.items():
        parameters.append(
            inspect.Parameter(option, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        )
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return run
