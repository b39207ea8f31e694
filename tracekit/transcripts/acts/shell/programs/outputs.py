"""This module says what the few predictable programs print, for when it is piped on or substituted."""

import re
from itertools import takewhile

from tracekit.core.acts import UNKNOWN
from tracekit.transcripts.acts.paths import is_inside, looks_like_file
from tracekit.transcripts.acts.shell.limits import MAX_CHARACTERS
from tracekit.transcripts.acts.shell.programs.command import Command, Glob, Options, printed_folder
from tracekit.transcripts.acts.shell.programs.find import found_files
from tracekit.transcripts.acts.shell.programs.searches import SEARCHERS, output_of_search
from tracekit.transcripts.acts.shell.syntax.words import unescape

_SILENT = frozenset({"cd", "true", ":", "set", "export"})
# These print code for `eval` that only sets up the environment.
_SET_UP = re.compile(
    r"(?:pyenv|rbenv|nodenv) (?:virtualenv-)?init|(?:conda|mamba|micromamba) shell[. ]|brew shellenv|(?:fnm|opam) env"
    r"|mise activate|direnv (?:hook|export)|poetry env activate|ssh-agent"
)
_ECHO_OPTION = re.compile(r"-[neE]+")


def output_of(command: Command, repository: str | None) -> str:
    """Return what a command prints. A `Glob` stands for the names of the files that match it."""
    arguments = command.arguments
    match command.program:
        case "echo":
            return _echo(arguments)
        case "printf" if arguments:
            return _printf(arguments[0], arguments[1:])
        case "cat" if arguments in ([], ["-"]):
            return UNKNOWN if command.stdin is None else command.stdin
        case "pwd":
            return printed_folder(command.folder) + "\n"
        case "git" if arguments == ["rev-parse", "--show-toplevel"]:
            return printed_folder(repository if _is_within(command.folder, repository) else None) + "\n"
        case "which" if len(arguments) == 1:
            return f"{UNKNOWN}/{arguments[0]}\n"
        case "command" if len(arguments) == 2 and arguments[0] == "-v":
            return f"{UNKNOWN}/{arguments[1]}\n"
        case "mktemp" if not Options(arguments).operands and not Options(arguments).has("-p --tmpdir"):
            return "/tmp/tmp.XXXXXXXXXX\n"  # its real name is new, so no grader can ask for it
        case "find" if not {"-exec", "-execdir", "-printf", "-ls"}.intersection(arguments):
            files = found_files(command)
            return files[0] if len(files) == 1 else UNKNOWN
        case "ls" if len(arguments) == 1 and isinstance(arguments[0], Glob) and looks_like_file(arguments[0]):
            return arguments[0]
    if command.program in SEARCHERS.split():
        return output_of_search(command)
    is_set_up = _SET_UP.match(" ".join([command.program, *arguments[:2]]))
    return "" if is_set_up or command.program in _SILENT else UNKNOWN


def _is_within(folder: str | None, outer: str | None) -> bool:
    if folder is None or outer is None:
        return False
    return is_inside(folder, outer) and not folder.startswith("..")


def _echo(arguments: list[str]) -> str:
    options = list(takewhile(_ECHO_OPTION.fullmatch, arguments))
    words = arguments[len(options) :]
    if any(isinstance(word, Glob) for word in words):
        return words[0] if len(words) == 1 else UNKNOWN
    letters = "".join(options)
    text = " ".join(words)
    if "e" in letters:
        text = unescape(text)
    return text if "n" in letters else text + "\n"


def _printf(template: str, values: list[str]) -> str:
    """Fill a template that has no `%`, or one `%s`, which is used again for each value."""
    before, placeholder, after = unescape(template).partition("%s")
    if "%" in before + after or template.startswith("-") or any(isinstance(value, Glob) for value in values):
        return UNKNOWN
    if not placeholder:
        return before
    if len(template) * len(values) > MAX_CHARACTERS:
        return UNKNOWN
    return "".join(before + value + after for value in values or [""])
