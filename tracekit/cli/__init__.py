"""The `tracekit` command.

A command is a function in one of these modules, with a line in `COMMANDS`. Its parameters are its options, and its
docstring is its help. A parameter such as `project` or `selection` stands for a group of options; see `shared`. A
command imports its feature only when it runs, since start-up is most of a small re-grade.
"""

import gc
import io
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from tracekit.cli.console import QuickExit, exit_on_broken_pipe, exit_quickly, fail
from tracekit.cli.shared import with_shared_options
from tracekit.core.errors import TracekitError
from tracekit.core.version import __version__

# Each command's module and function, in the order of `--help`.
COMMANDS = {
    "record": "record:record",
    "replay": "replay:replay",
    "run": "run:run",
    "fork": "fork:fork",
    "import": "import_:import_",
    "label": "upkeep:label",
    "tag": "upkeep:tag",
    "grade": "grade:grade",
    "fix": "fix:fix",
    "pin": "advice:pin",
    "audit": "advice:audit",
    "init": "advice:init",
    "list": "reports:list_",
    "show": "reports:show",
    "sql": "exporting:sql",
    "browse": "browse:browse",
    "report": "reports:report",
    "compare": "reports:compare",
    "timing": "reports:timing",
    "export": "exporting:export",
    "checkout": "upkeep:checkout",
    "copy": "upkeep:copy",
    "verify": "upkeep:verify",
    "prune": "upkeep:prune",
    "scrub": "upkeep:scrub",
    "skill": "skill:skill",
}
# What follows the options of these is the user's own command, with options of its own.
_TAKE_A_COMMAND = ("record", "replay")


class _Command(TyperCommand):
    """A command that answers a stray argument, as in `tracekit grade refund`, with the option that was likely meant."""

    allow_extra_args = True

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        extra = super().parse_args(ctx, args)
        if extra and not ctx.resilient_parsing:
            ctx.fail(f"Got the unexpected argument {extra[0]!r}.{self._advice_on(extra[0])}")
        return extra

    def _advice_on(self, argument: str) -> str:
        option = "graders" if argument.endswith((".yaml", ".yml")) else "scenario"
        takes_arguments = any(parameter.param_type_name == "argument" for parameter in self.params)
        if not takes_arguments and any(parameter.name == option for parameter in self.params):
            return f" Did you mean to put --{option} before it?"
        return ""


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"tracekit {__version__}")
        raise typer.Exit


def _about(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Record an LLM agent once, then re-grade, replay and browse its runs for free.

    Exit status: 0 fine; 1 something failed; 2 the call, a grader or an input file is wrong;
    3 nothing failed, but something is unknown or nothing was graded; 70 tracekit crashed. `record` and
    `replay` exit as their command did, or with 124 on a timeout.
    """


def build_app(only: str | None = None) -> typer.Typer:
    """Make the typer app. If `only` names a command, the other commands are not loaded."""
    app = typer.Typer(
        callback=_about,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    names = [only] if only in COMMANDS else list(COMMANDS)
    for name in names:
        module, _, function = COMMANDS[name].partition(":")
        command = getattr(import_module(f"tracekit.cli.{module}"), function)
        settings = {"allow_interspersed_args": name not in _TAKE_A_COMMAND}
        short_help = command.__doc__.partition("\n")[0]
        register = app.command(name, cls=_Command, short_help=short_help, context_settings=settings)
        register(with_shared_options(name, command))
    return app


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        try:
            app = build_app(only=sys.argv[1] if len(sys.argv) > 1 else None)
            app(prog_name="tracekit")
        finally:
            sys.stdout.flush()
            # Exiting would otherwise search all those objects for cycles, several times over.
            gc.freeze()
    except QuickExit as leaving:
        exit_quickly(leaving.status)
    except BrokenPipeError:
        exit_on_broken_pipe()
    except TracekitError as error:
        fail(str(error))
    except OSError as error:
        if error.filename:
            fail(f"{error.filename}: {error.strerror}")
        fail(error.strerror or str(error))
