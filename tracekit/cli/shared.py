"""Parameters that stand for several options: `project`, `selection` and `out`."""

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


class Out:
    """Where a command's result goes, and in which of the report formats."""

    def __init__(self, command: str, format: str | None, output: Path | None) -> None:
        self._path, self._format = output, format or formats.suggested_by(output)
        self._write = formats.writer(command, self._format)

    def write(self, result: object, summed_up: "Grading | None" = None) -> None:
        """Unless the result is itself text on standard output, standard error gets the gist of `summed_up`."""
        is_to_file = console.is_a_file(self._path)
        with console.destination(self._path, self._format) as stream:
            self._write(result, stream)
        if summed_up and (is_to_file or self._format != "text"):
            from tracekit.grading.output import print_summary, print_warnings

            print_gist = print_summary if is_to_file else print_warnings
            print_gist(console.err(), summed_up)


def _text_option(name: str, metavar: str, help: str, offers: completion.Completer | None = None) -> tuple[str, Any]:
    return name, Annotated[str | None, Option(f"--{name}", metavar=metavar, help=help, autocompletion=offers)]


_VERDICTS = completion.one_of(*VERDICT_WORDS)
_SELECTION = dict([
    _text_option("recording", "NAME", "Only this recording, or `latest`.", completion.RECORDINGS),
    ("scenario", options.ScenarioOption),
    _text_option("model", "GLOB", "Only these models.", completion.MODELS),
    _text_option("verdict", "VERDICT", "Only runs that are pass, fail, unknown, error or ungraded.", _VERDICTS),
    _text_option("where", "SQL", "Only runs for which this holds in the `runs` view."),
])  # fmt: skip
_PROJECT = dict([
    _text_option("store", "DIR|URL", "The store. [default: $TRACEKIT_STORE, or traces/]"),
    _text_option("graders", "PATH", "The graders. [default: $TRACEKIT_GRADERS, or graders/]"),
])  # fmt: skip


def with_shared_options(name: str, command: Callable[..., None]) -> Callable[..., None]:
    """Put options in place of those parameters, and make the parameters from them."""
    own = dict(inspect.signature(command).parameters)
    own.pop("project")
    has_out, has_selection = (own.pop(parameter, None) is not None for parameter in ("out", "selection"))
    shared = (_SELECTION if has_selection else {}) | _PROJECT
    if has_out:
        choices: Any = Literal[formats.formats_of(name)]
        shared = {"format": Annotated[choices | None, options.FORMAT], "output": options.OutputOption, **shared}

    @wraps(command)
    def run(**given: Any) -> None:
        from tracekit.project.project import Project
        from tracekit.project.selection import Selection

        if has_selection:
            given["selection"] = Selection(**{option: given.pop(option) for option in _SELECTION})
        if has_out:
            given["out"] = Out(name, given.pop("format"), given.pop("output"))
        store, graders = given.pop("store"), given.pop("graders")
        try:
            command(project=Project(store, graders, warn=console.warn, progress=console.progress), **given)
        except BrokenPipeError:  # typer would exit with 1, which says that something failed
            console.leave_broken_pipe()
        finally:
            console.progress.clear()

    for option, annotation in shared.items():
        own[option] = inspect.Parameter(option, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
    run.__annotations__ = {option: parameter.annotation for option, parameter in own.items()}
    run.__signature__ = inspect.Signature(list(own.values()))  # type: ignore[attr-defined]
    return run
