"""This module follows what assignments and the shell's own commands, such as `cd` and `set`, do to its state."""

from collections.abc import Callable

from tracekit.core.acts import UNKNOWN
from tracekit.transcripts.acts.shell.expansion import NAME, Expander
from tracekit.transcripts.acts.shell.programs.command import Options, folder_at, renamed
from tracekit.transcripts.acts.shell.state import State
from tracekit.transcripts.acts.shell.syntax.nodes import Array, Text, Word
from tracekit.transcripts.acts.shell.syntax.words import ASSIGNMENT

DECLARATIONS = frozenset({"export", "local", "declare", "typeset", "readonly"})
_REMEMBERED_FOLDERS = 20


def assigned_name(word: Word) -> str | None:
    """Return the variable that a word such as `name=value` assigns to, or None if it is no assignment."""
    first = word[0]
    assignment = ASSIGNMENT.match(first.text) if isinstance(first, Text) and not first.is_quoted else None
    return assignment["name"] if assignment else None


def assign(word: Word, expander: Expander) -> str:
    """Carry out an assignment, and return it as an argument."""
    last = word[-1]
    if isinstance(last, Array):
        text = expander.text(word[:-1])
        values = tuple(expander.arguments(last.items))
    else:
        text = expander.text(word)
        values = (renamed(text, text.partition("=")[2]),)
    assignment = ASSIGNMENT.match(text)
    if assignment and (assignment["index"] or assignment["appends"]):
        expander.state.variables.pop(assignment["name"], None)
    elif assignment:
        expander.state.variables[assignment["name"]] = values
    return text


def set_options(state: State, arguments: list[str]) -> None:
    """Follow `set`, or the same options of a new shell."""
    for index, argument in enumerate(arguments):
        if argument == "--" or not argument.startswith(("-", "+")):
            if index > 0 and arguments[index - 1].endswith("o"):
                continue
            state.variables.pop("@", None)  # the rest are the script's new arguments
            return
        names = set()
        if "e" in argument and not argument.startswith("--"):
            names.add("errexit")
        if argument.endswith("o"):
            names.update(arguments[index + 1 : index + 2])
        state.options = state.options | names if argument.startswith("-") else state.options - names


def _cd(state: State, arguments: list[str]) -> None:
    target = next(iter(Options(arguments).operands), "~")
    folder = state.previous_folder if target == "-" else folder_at(target, state.folder)
    state.previous_folder = state.folder
    state.folder = folder


def _pushd(state: State, arguments: list[str]) -> None:
    is_plain = len(arguments) == 1 and not arguments[0].startswith(("+", "-"))
    state.pushed_folders = (*state.pushed_folders[-_REMEMBERED_FOLDERS:], state.folder) if is_plain else ()
    _cd(state, arguments if is_plain else [UNKNOWN])


def _popd(state: State, arguments: list[str]) -> None:
    state.previous_folder = state.folder
    state.folder = state.pushed_folders[-1] if state.pushed_folders and not arguments else None
    state.pushed_folders = state.pushed_folders[:-1]


def _shift(state: State, arguments: list[str]) -> None:
    before = state.variables.pop("@", None)
    if before is not None and not arguments and UNKNOWN not in before[:1]:
        state.variables["@"] = before[1:]


def _forget_named(state: State, arguments: list[str]) -> None:
    for name in NAME.findall(" ".join(arguments)):
        state.variables.pop(name, None)


def _unset(state: State, arguments: list[str]) -> None:
    _forget_named(state, arguments)
    for name in arguments:
        state.functions.pop(name, None)


def _printf(state: State, arguments: list[str]) -> None:
    if arguments[:1] == ["-v"]:
        _forget_named(state, arguments[1:2])


def _declare(state: State, arguments: list[str]) -> None:
    options = Options(arguments)
    if options.has("-f"):
        state.exported_functions = state.exported_functions.union(options.operands)
    elif options.flags.keys() - {"-x", "-r", "-a", "-g"}:  # others, such as `-n`, change what an assignment means
        _forget_named(state, arguments)


def _exit(state: State, arguments: list[str]) -> None:
    if not exits_with_failure(arguments):
        state.may_have_ended = True


def exits_with_failure(arguments: list[str]) -> bool:
    """Say whether the arguments of `exit` or `return` give a status that isn't 0."""
    return len(arguments) == 1 and arguments[0].isdecimal() and bool(arguments[0].strip("0"))


BUILTINS: dict[str, Callable[[State, list[str]], None]] = {
    "cd": _cd,
    "pushd": _pushd,
    "popd": _popd,
    "set": set_options,
    "shift": _shift,
    "unset": _unset,
    "printf": _printf,
    "exit": _exit,
    "return": _exit,
    **dict.fromkeys(["read", "readarray", "mapfile", "getopts", "let"], _forget_named),
    **dict.fromkeys(DECLARATIONS, _declare),
}
