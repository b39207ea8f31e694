"""This module gives the acts of the tools that run commands, whatever form they take them in."""

import re
from typing import Any

from msgspec.structs import replace

from tracekit.core.acts import UNKNOWN, UNKNOWN_COMMAND, Act
from tracekit.core.transcript import PLACEHOLDER
from tracekit.transcripts.acts.table import Content

# The parser would take the placeholder for a glob, so this plain word stands in for it meanwhile.
_REDACTED_WORD = "tracekitRedactedText"
_SHELL_CELL = re.compile(r"\s*%%(?:bash|sh|script (?:ba)?sh)\b.*\n")
_CELL_COMMAND = re.compile(r"^[ \t]*(?:(?:\w+ *= *)?!(?!=)|%(?=(?:pip|cd|rm|mv|cp|cat|mkdir)\b))(.+)", re.MULTILINE)
_CELL_TO_FILE = re.compile(r"\s*%%(?:write)?file +(?:-a +)?(.+)")
# These are tmux's names for keys, which Terminus and OpenHands take in place of text.
_KEY_NAME = re.compile(r"[CM]-\w|Enter|Escape|Tab|BSpace|Up|Down|Left|Right|PageUp|PageDown|Home|End")
_CONTROL_CHARACTERS = re.compile(r"[\x01-\x08\x0b\x0c\x0e-\x1f\x7f]")


def acts_of_commands(
    content: Content, value: Any, folder: str | None, repository: str | None = None
) -> tuple[list[Act], str | None]:
    """Return the acts of the commands in an argument, and the folder in which they end."""
    if isinstance(value, str):
        acts, end_folder = _follow(_script_of_cell(value) if content == "cell" else value, folder, repository)
        if content == "cell" and not _SHELL_CELL.match(value) and not _CELL_TO_FILE.match(value):
            acts += _acts_of_python(value)
        if content == "powershell":
            return [*acts, *UNKNOWN_COMMAND], None
        return (with_status_hidden(acts) if content in ("keys", "cell") else acts), end_folder
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        return list(UNKNOWN_COMMAND), None
    if content == "commands" or (value and " " in value[0] and not value[0].startswith("/")):
        return _acts_of_scripts(value, folder), folder

    from tracekit.transcripts.acts.shell import acts_of_words

    words = [word.replace(PLACEHOLDER, _REDACTED_WORD) for word in value]
    return _with_redactions_unknown(acts_of_words(words, folder)), folder


def _follow(script: str, folder: str | None, repository: str | None = None) -> tuple[list[Act], str | None]:
    if not script.strip():
        return [], folder
    # The parser takes time to load, and most runs have no commands.
    from tracekit.transcripts.acts.shell import follow_script

    acts, end_folder = follow_script(script.replace(PLACEHOLDER, _REDACTED_WORD), folder, repository)
    return _with_redactions_unknown(acts), end_folder and end_folder.replace(_REDACTED_WORD, UNKNOWN)


def _with_redactions_unknown(acts: list[Act]) -> list[Act]:
    restored: list[Act] = []
    for act in acts:
        if act.words and _REDACTED_WORD in act.words[0]:
            restored += UNKNOWN_COMMAND
        else:
            words = tuple(word.replace(_REDACTED_WORD, UNKNOWN) for word in act.words)
            restored.append(replace(act, words=words, path=act.path.replace(_REDACTED_WORD, UNKNOWN)))
    return restored


def _acts_of_scripts(scripts: list[str], folder: str | None) -> list[Act]:
    """Read scripts that one call ran apart. The call's exit code is that of the first to fail."""
    acts = [act for script in scripts for act in _follow(script, folder)[0]]
    if len(scripts) == 1:
        return acts
    return [replace(act, status="if-ok") if act.status == "same" else act for act in acts]


def _script_of_cell(code: str) -> str:
    """Return the shell commands in an IPython cell."""
    header = _SHELL_CELL.match(code)
    if header:
        return code[header.end() :]
    written = _CELL_TO_FILE.match(code)
    if written:
        return f"> {written[1]}"
    # IPython fills in `{name}` from Python's variables.
    return "\n".join(re.sub(r"\$?\{\w+\}", "${python}", line) for line in _CELL_COMMAND.findall(code))


def _acts_of_python(code: str) -> list[Act]:
    from tracekit.transcripts.acts.shell.programs.inline import acts_of_code

    return acts_of_code(code)


def typed_text(keys: str) -> str:
    """Return the text in some keystrokes, with a new line for each key that ends or drops the line so far."""
    if _KEY_NAME.fullmatch(keys.strip()):
        return "\n"
    return _CONTROL_CHARACTERS.sub("\n", keys.replace("\r", "\n"))


def with_status_hidden(acts: list[Act]) -> list[Act]:
    """Say of commands that the call's outcome shows nothing about theirs."""
    return [replace(act, status="hidden") for act in acts]
