"""This module recognises a tool that isn't in the table, but plainly runs commands or works on files.

What such a call did is unknown, since nothing says on which machine or in which folder it did it.
"""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from tracekit.core.acts import UNKNOWN_COMMAND, UNKNOWN_EDIT, UNKNOWN_READ, Act
from tracekit.core.jsonish import Json, as_dict, one_or_many
from tracekit.core.transcript import Call

_SHELL_NAMES = {"bash", "sh", "zsh", "shell", "terminal", "powershell", "pwsh", "ssh", "tmux"}
_RUNNING_NAMES = {"run", "exec", "execute", "command", "cmd", "process", "spawn", "sandbox", "system"}
_EDITING_NAMES = {
    *("write", "edit", "editor", "create", "save", "append", "insert", "replace", "update", "modify", "patch"),
    *("delete", "remove", "rm", "move", "mv", "rename", "copy"),
}
_READING_NAMES = {"read", "view", "open", "cat", "get", "load", "show"}

_COMMAND_ARGUMENTS = {"command", "commands", "cmd", "cmds", "commandline", "cmdline", "shellcommand", "argv"}
_SCRIPT_ARGUMENTS = {"script", "code", "input", "args", "keys", "keystrokes", "text", "line"}
_FILE_ARGUMENTS = {
    *("path", "paths", "file", "files", "filepath", "filepaths", "filename", "filenames"),
    *("targetfile", "relativepath", "absolutepath", "outputpath", "outputfile"),
}
_CONTENT_ARGUMENTS = {"content", "contents", "filetext", "newstring", "newstr", "newtext", "diff", "patch"}

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# Most calls have none of these, and needn't be parsed.
_TELLING_WORDS = ("command", "cmd", "argv", "path", "file", "script", "*** begin patch", "+++ ")
_TELLING_TEXT = re.compile(r'(?:command|cmd|argv|path|file|script)\w{0,9}"\s*:|\*\*\* begin patch|\+\+\+ ')
_SHELL_TEXT = re.compile(
    r"\s*(?:\.?/\S|#!/.*sh\b|(?:sudo|git|rm|mv|cp|ls|cd|cat|sed|grep|echo|curl|bash|sh|make|pip|uv|python3?|pytest"
    r"|npm|npx|node|cargo|docker|kubectl)(?:\s|\Z)|[\w.-]+ (?:\S+ ){0,9}(?:--?[A-Za-z]|&& ))"
)
_PATCH_TEXT = re.compile(r"^(?:\*\*\* Begin Patch|\+\+\+ .*\n@@)", re.MULTILINE)


class Suspicion(NamedTuple):
    """What a call seems to do, with the line of `tracekit.toml` that would say so."""

    acts: tuple[Act, ...]
    action: str  # it follows "seems to"
    key: str
    argument: str


def suspect(call: Call) -> Suspicion | None:
    """Return what a call seems to do, or None if it has nothing to do with commands or files."""
    name = _words_of(call.name)
    names_shell_or_file = not name.isdisjoint(_SHELL_NAMES) or "file" in name or "files" in name
    if not names_shell_or_file and not _has_telling_text(call.arguments):
        return None
    arguments = _with_inner_arguments(as_dict(call.args))
    if call.args is None or call.hides_arguments:
        if re.search(r'"(?:command|cmd)"\s*:', call.arguments):
            return Suspicion(UNKNOWN_COMMAND, "run a command", "runs", "command")
        # Nothing shows that it lacked these.
        arguments = {"command": "", "path": ""} | arguments

    command = _command_argument(name, arguments)
    if command:
        return Suspicion(UNKNOWN_COMMAND, "run a command", "runs", command)
    file = _argument_among(_FILE_ARGUMENTS, arguments)
    is_editing = not name.isdisjoint(_EDITING_NAMES)
    if file and (is_editing or _argument_among(_CONTENT_ARGUMENTS, arguments)):
        return Suspicion((UNKNOWN_EDIT,), "edit a file", "edits", file)
    for argument, value in arguments.items():
        if (is_editing or "apply" in name) and isinstance(value, str) and _PATCH_TEXT.search(value):
            return Suspicion((UNKNOWN_EDIT,), "apply a patch", "patch", argument)
    if is_editing and names_shell_or_file and arguments:
        return Suspicion((UNKNOWN_EDIT,), "edit a file", "edits", next(iter(arguments)))
    if file and not name.isdisjoint(_READING_NAMES):
        return Suspicion((UNKNOWN_READ,), "read a file", "reads", file)
    return None


def _has_telling_text(arguments: str) -> bool:
    text = arguments.lower()
    # Looking for the plain words first is several times quicker than the pattern alone.
    return any(map(text.__contains__, _TELLING_WORDS)) and bool(_TELLING_TEXT.search(text))


@lru_cache(maxsize=1024)
def _words_of(name: str) -> frozenset[str]:
    return frozenset(word.lower() for word in _WORD.findall(name))


def _with_inner_arguments(arguments: Json) -> Json:
    """Add the members of the arguments that are objects, under names such as `params.command`."""
    inner = {f"{name}.{key}": item for name, value in arguments.items() for key, item in as_dict(value).items()}
    return arguments | inner


def _command_argument(name: frozenset[str], arguments: Json) -> str | None:
    command = _argument_among(_COMMAND_ARGUMENTS, arguments)
    if not name.isdisjoint(_SHELL_NAMES):
        return command or _argument_among(_SCRIPT_ARGUMENTS, arguments)
    if command and not name.isdisjoint(_RUNNING_NAMES):
        return command
    # A lamp or a database takes a `command` too, so any other tool's has to look like a shell's.
    argument = command or _argument_among({"script"}, arguments)
    return argument if argument and _looks_like_shell(arguments[argument]) else None


def _looks_like_shell(value: Any) -> bool:
    texts = one_or_many(value)
    return any(isinstance(text, str) and _SHELL_TEXT.match(text) for text in texts)


def _argument_among(names: set[str], arguments: Json) -> str | None:
    """Find an argument that holds text or a list, and has one of these names in any spelling."""
    for name, value in arguments.items():
        if isinstance(value, str | list) and name.rpartition(".")[2].replace("_", "").lower() in names:
            return name
    return None
