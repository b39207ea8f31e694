"""This module follows one agent's calls in order, since a call's meaning can depend on those before it.

A shell may keep its folder, a command may go on running under an id, and an editor may have a file open.
"""

import posixpath
from typing import Any

from msgspec import Struct

from tracekit.core.acts import UNKNOWN, UNKNOWN_COMMAND, Act
from tracekit.core.jsonish import Json, as_dict, as_text
from tracekit.core.transcript import PLACEHOLDER, Call, Message
from tracekit.transcripts.acts import results
from tracekit.transcripts.acts.commands import acts_of_commands, typed_text, with_status_hidden
from tracekit.transcripts.acts.files import acts_of_file_tool
from tracekit.transcripts.acts.outcomes import with_outcomes
from tracekit.transcripts.acts.paths import resolve
from tracekit.transcripts.acts.results import Ending
from tracekit.transcripts.acts.table import Meaning, Shell

_SESSION_ARGUMENTS = ("session_id", "bash_id", "task_id")
_SHELLS = {"bash", "sh", "zsh", "dash", "ksh", "fish", "ssh", "su", "tmux", "screen"}
# Claude Code reports no error when one of these exits with 1.
_MAY_EXIT_WITH_ONE = {"grep", "egrep", "fgrep", "rg", "find", "diff", "test", "["}


class Terminal(Struct):
    """A shell or a running command, which later calls come back to."""

    folder: str | None
    started_by: Call | None = None
    reads_commands: bool = True  # what is typed into it goes to a shell
    unfinished_line: str = ""


class Follower:
    """What one agent's calls have left behind so far."""

    def __init__(self, folder: str | None, messages: list[Message], *, keeps_folder: bool, has_own_bash: bool) -> None:
        """`keeps_folder` is False for a sub-agent. `has_own_bash` is set if `bash` is the provider's own tool."""
        self.shell = Terminal(folder)
        self._first_folder = folder
        self._messages = messages
        self._keeps_folder = keeps_folder
        self._has_own_bash = has_own_bash
        self._sessions: dict[str, Terminal] = {}
        self._open_file: str | None = None

    def follow(self, call: Call, meanings: tuple[Meaning, ...]) -> list[Act] | None:
        """Return a call's acts, and set its outcome from its result. Returns None if no meaning fits it."""
        arguments = _arguments_of(call)
        result = results.text_of(call)
        self._open_file = results.open_file_after(result) or self._open_file
        if call.name == "bash" and arguments.get("restart"):
            self.shell = Terminal(self._first_folder)

        fitting = [meaning for meaning in meanings if self._fits(meaning, arguments)]
        acts: list[Act] = []
        for meaning in fitting:
            value = _first_argument(arguments, meaning.arguments)
            if meaning.runs_commands or meaning.content == "session":
                acts += self._run(call, meaning, value, arguments, result)
            else:
                acts += self._use_files(call, meaning, value, arguments, result)
        if call.name in ("open", "create") and acts:
            self._open_file = results.open_file_after(result) or acts[0].path
        if not fitting:
            return None
        if fitting[0].content == "keys":
            result = results.output_after_typing(as_text(_first_argument(arguments, fitting[0].arguments)), result)
        return with_outcomes(call, acts, results.output_in(result))

    def _fits(self, meaning: Meaning, arguments: Json) -> bool:
        if _first_argument(arguments, meaning.arguments) is None:
            return False
        # Other programs have an `edit` or an `insert` that takes text too.
        is_for_open_file = self._open_file is not None or "replacement_text" in arguments
        return meaning.content != "text for the open file" or is_for_open_file

    def _use_files(self, call: Call, meaning: Meaning, value: Any, arguments: Json, result: str) -> list[Act]:
        if meaning.content == "text for the open file":
            acts = [Act("edit", path=self._open_file or UNKNOWN, creates=False)]
        else:
            acts = acts_of_file_tool(meaning, value, arguments, result, self._folder_of(call, meaning, arguments))
        if any(act.kind == "edit" for act in acts):
            self._set_ending(call, results.edit_ending(call, result))
        return acts

    def _run(self, call: Call, meaning: Meaning, value: Any, arguments: Json, result: str) -> list[Act]:
        """Follow a call that starts a command, types into one, or waits for one."""
        if meaning.exit_code_pattern:
            ending = results.ending_by_pattern(meaning.exit_code_pattern, result)
        else:
            ending = results.command_ending(call, result)
        self._set_ending(call, ending)
        session_id = _first_argument(arguments, _SESSION_ARGUMENTS)
        session = self._sessions.get(as_text(session_id))
        if session and session.started_by and call.exit_code is not None:
            self._set_ending(session.started_by, Ending.of_code(call.exit_code), is_in_its_result=False)
        if meaning.content == "session":
            return []
        if meaning.content == "keys" or str(arguments.get("is_input")).lower() == "true":
            # Of a session that the run doesn't show, nothing is known.
            terminal = self.shell if session_id is None else session or Terminal(folder=None)
            return _type_into(terminal, value)

        acts, end_folder = self._start(call, meaning, value, arguments, result)
        if ending and ending.session:
            reads_commands = any(_may_read_commands(act) for act in acts)
            self._sessions[ending.session] = Terminal(end_folder, started_by=call, reads_commands=reads_commands)
        if call.ok and call.exit_code is None:
            if not meaning.reports_failure:
                return with_status_hidden(acts)
            if call.name in results.CLAUDE_SHELLS:
                if _may_hide_failure(acts):
                    return with_status_hidden(acts)
                self._set_ending(call, Ending.of_code(0))
        return acts

    def _start(
        self, call: Call, meaning: Meaning, value: Any, arguments: Json, result: str
    ) -> tuple[list[Act], str | None]:
        """Return a command's acts and the folder that it ends in, and move the shell if it keeps that."""
        shell = self._shell_of(call, meaning, arguments, result)
        folder = self._folder_of(call, meaning._replace(shell=shell), arguments)
        acts, end_folder = acts_of_commands(meaning.content, value, folder, self._first_folder)

        reported_folder = results.folder_after(result)
        if reported_folder:
            self.shell.folder = resolve(reported_folder, None)
        elif shell == "kept if it succeeds":
            is_running = results.claude_ending(call, result, call.ok) is not None
            if call.ok is not False and not is_running and self._keeps_folder:
                # A search that found nothing has failed, although no error is reported.
                may_have_failed = call.exit_code is None and _may_hide_failure(acts)
                is_in_doubt = may_have_failed and end_folder != folder and not results.has_output(result)
                self.shell.folder = None if is_in_doubt else end_folder
        elif shell != "fresh" and end_folder != self.shell.folder:
            has_moved = shell == "kept" and "cd: " not in result
            self.shell.folder = end_folder if has_moved else None
        return acts, end_folder

    def _shell_of(self, call: Call, meaning: Meaning, arguments: Json, result: str) -> Shell:
        """Tell apart the tools that are named `bash`."""
        if call.name != "bash" or meaning.shell != "unknown":
            return meaning.shell
        if self._has_own_bash:
            return "kept"
        is_opencode_or_inspect = not arguments.keys().isdisjoint(("description", "workdir", "cmd"))
        return "fresh" if is_opencode_or_inspect or results.is_from_mini_swe_agent(result) else "unknown"

    def _folder_of(self, call: Call, meaning: Meaning, arguments: Json) -> str | None:
        """Return the folder in which a call begins."""
        given = _first_argument(arguments, meaning.folder_arguments)
        if isinstance(given, str) and given:
            return resolve(given.replace(PLACEHOLDER, UNKNOWN), self._first_folder)
        if call.partial and meaning.runs_commands:
            return None  # the folder may be among the arguments that a script computed
        return self._first_folder if meaning.shell == "fresh" else self.shell.folder

    def _set_ending(self, call: Call, ending: Ending | None, *, is_in_its_result: bool = True) -> None:
        """Give a call its outcome, unless its source has already given an exit code."""
        if ending is None or call.exit_code is not None or (call.ok is False and ending.ok is not False):
            return
        call.ok = ending.ok
        call.exit_code = ending.exit_code
        if is_in_its_result and call.result_message is not None:
            message = self._messages[call.result_message]
            if message.role == "tool":
                message.ok = ending.ok
                message.exit_code = ending.exit_code


def _arguments_of(call: Call) -> Json:
    parsed = call.args
    if isinstance(parsed, str):  # a free-form tool's text
        return {"input": parsed}
    if call.name == "write_stdin" and isinstance(parsed, dict) and not call.partial:
        return {"chars": ""} | parsed  # it may only wait
    return as_dict(parsed)


def _first_argument(arguments: Json, names: tuple[str, ...]) -> Any:
    """Return the value of the first of these arguments that a call has, or None."""
    for name in names:
        value: Any = arguments
        for key in name.split("."):
            value = as_dict(value).get(key)
        if value is not None:
            return value
    return None


def _type_into(terminal: Terminal, keys: Any) -> list[Act]:
    """Return the acts of what was typed. A line that came in parts counts whole too."""
    if not isinstance(keys, str):
        return list(UNKNOWN_COMMAND)
    if not terminal.reads_commands or not keys:
        return []
    text = typed_text(keys)
    acts, end_folder = acts_of_commands("keys", text, terminal.folder)
    if terminal.unfinished_line and not text.startswith("\n"):
        # The first part may instead have gone to some other program, as the `q` that leaves a pager does.
        text = terminal.unfinished_line + text
        acts += [act for act in acts_of_commands("keys", text, terminal.folder)[0] if act not in acts]
    terminal.unfinished_line = text.rpartition("\n")[2][-1000:]
    terminal.folder = end_folder
    return acts


def _may_read_commands(act: Act) -> bool:
    """Say whether a command may be a shell, or start one, as `docker exec -it box sh` does."""
    if act.kind != "run":
        return False
    return UNKNOWN in act.words[0] or act.words[0] == "ssh" or posixpath.basename(_last_operand(act)) in _SHELLS


def _last_operand(act: Act) -> str:
    return next((word for word in reversed(act.words) if not word.startswith("-")), "")


def _may_hide_failure(acts: list[Act]) -> bool:
    """Say whether Claude Code would take an exit code of 1 for success. It goes by the last command alone."""
    runs = [act for act in acts if act.kind == "run"]
    # A command's own acts may follow it, as with `find -exec`.
    last_commands = [act.words for act in runs if act.status == "same" or act is runs[-1]]
    programs = {words[1] if words[0] == "git" and len(words) > 1 else words[0] for words in last_commands}
    return not programs.isdisjoint(_MAY_EXIT_WITH_ONE)
