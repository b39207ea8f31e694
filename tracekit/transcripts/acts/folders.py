"""This module finds the folder that an agent works in, from what it was told."""

import re
from collections.abc import Iterable

from tracekit.core.jsonish import as_dict, as_str
from tracekit.core.transcript import PLACEHOLDER, Call, Message
from tracekit.transcripts.acts import results
from tracekit.transcripts.acts.paths import resolve
from tracekit.transcripts.acts.table import FOLDER_ARGUMENTS

_PATH = r"((?:/|[A-Za-z]:[\\/])[^\n<>]*?)"
_SHELL_PROMPT = r"^\w{1,32}@[\w.-]{1,64}:(/[^\s#$]*)[#$](?: |$)"
# The surest comes first.
_STATEMENTS = tuple(
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        rf"<cwd>{_PATH}</cwd>",  # Codex
        # Claude Code and OpenCode. An update only says where the shell has gone.
        rf"^(?<!Environment update\n)[ -]{{0,4}}(?:Primary working|Working|Current working) directory: {_PATH}\r?$",
        rf"\*\*Workspace Directories:\*\*\n +- {_PATH}$",  # Gemini CLI
        rf"^I'm currently working in the directory: {_PATH}$",  # older Gemini CLI
        rf"^Workspace Path: {_PATH}$",  # Cursor
        rf"^\(Current directory: {_PATH}\)$",  # SWE-agent
        rf"<uploaded_files>\n{_PATH}\n</uploaded_files>",  # SWE-agent, OpenHands
        rf"^Your current working directory is:? {_PATH}\.?$",  # OpenHands
        _SHELL_PROMPT,  # Terminus
    )
)
_CHANGES_FOLDER = re.compile(r"(?:\b|\\n)(?:cd|pushd)\b")
_PWD = re.compile(r"""(?:\S*sh -l?c ['"]?)?pwd *(?:&&|;|\n|['"]?$)""")
_PRINTED_FOLDER = re.compile(r"(/[^\n:]*)$", re.MULTILINE)


def folder_in_prompt(prompt: Iterable[Message]) -> str | None:
    """Return the folder that a prompt says the agent is in. Demonstrations come first, so the last message counts."""
    texts = [message.text for message in prompt if message.role in ("system", "user")]
    for statement in _STATEMENTS:
        for text in reversed(texts):
            stated = statement.search(text)
            if stated and PLACEHOLDER not in stated[1]:
                return resolve(stated[1].strip(), None)
    return None


def folder_in_results(calls: Iterable[Call]) -> str | None:
    """Return the folder that a result says the shell is in, unless a command may have moved it by then."""
    for call in calls:
        # A terminal's screen shows the prompt at which the command was typed.
        prompt = re.search(_SHELL_PROMPT, call.result or "", re.MULTILINE) if call.name == "bash_command" else None
        if prompt:
            return resolve(prompt[1], None)
        printed = _PRINTED_FOLDER.match(results.output_in(call.result or "")) if _begins_with_pwd(call) else None
        if printed:
            return resolve(printed[1], None)
        if _CHANGES_FOLDER.search(call.arguments):
            return None
        folder = results.folder_after(call.result or "")
        if folder:
            return resolve(folder, None)
    return None


def _begins_with_pwd(call: Call) -> bool:
    """Say whether a call's output begins with the folder that the agent is in, as that of `pwd && ls` does."""
    arguments = as_dict(call.args)
    names_a_folder = any(arguments.get(name) for name in FOLDER_ARGUMENTS)
    return not names_a_folder and bool(_PWD.match(as_str(arguments.get("command"))))
