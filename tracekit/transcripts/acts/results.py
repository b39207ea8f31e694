"""This module reads what a tool's result says, in each agent's words: how the call ended, and where its shell is."""

import re
from functools import cache
from typing import NamedTuple

from tracekit.core import jsonish
from tracekit.core.jsonish import as_dict, as_str
from tracekit.core.patterns import TimedPattern
from tracekit.core.transcript import Call

_timed_pattern = cache(TimedPattern)


class Ending(NamedTuple):
    """How a call ended. Both `ok` and `exit_code` are None while its command is still running."""

    ok: bool | None
    exit_code: int | None = None
    session: str | None = None  # the id under which the command goes on running

    @classmethod
    def of_code(cls, code: str | int) -> "Ending":
        return cls(ok=int(code) == 0, exit_code=int(code))


# A command's own output may quote anything, so each pattern is tied to the start or the end of the result.
_CODE = r"(?P<code>-?\d{1,10})"
_MAX_TRAILER_LENGTH = 1000
_CODEX_TOOLS = ("exec_command", "shell_command", "shell", "local_shell", "container.exec", "write_stdin")
# Codex may repeat the command first, over many lines, so this is the line after the first wall time.
_CODEX_HEADER = re.compile(
    rf"^(?:Exit code: (?P<early_code>-?\d{{1,10}})\n)?Wall time: [\d.]+ seconds\n"
    rf"(?:Process exited with code {_CODE}$|Process running with session ID (?P<session>\w+)$)?",
    re.MULTILINE,
)
_CODEX_OPENINGS = {
    "Script completed\n": True,
    "Script failed\n": False,
    "Script terminated\n": False,
    "Success. Updated the following files:": True,
    "apply_patch verification failed": False,
    "exec command rejected by user": False,
    "patch rejected by user": False,
    "failed to parse function arguments": False,
    "unsupported call: ": False,
}
_CODEX_ABORTED = re.compile(r"(?:Wall time: [\d.]+ seconds\n)?aborted(?: by user.*)?")

# This is how a script of Codex's code mode prints the whole result of a command.
_CODEX_PRINTED_RESULT = re.compile(rf'\{{"chunk_id":"\w+","wall_time_seconds":[\d.e-]+,(?:"exit_code":{_CODE}[,}}])?')

CLAUDE_SHELLS = ("Bash", "PowerShell")
_CLAUDE_EXIT_CODE = re.compile(rf"(?:Error: )?Exit code {_CODE}\b")
_CLAUDE_BACKGROUND = re.compile(
    r"Command (?:running in background|was manually backgrounded|.{0,100}moved to the background)"
    r"(?:.{0,30}?\bID: (?P<session>\w+))?"
)
_CLAUDE_TASK_STATUS = re.compile(rf"(?:<\w+>[^<\n]*</\w+>\s*)*?<exit_code>{_CODE}</exit_code>")

GEMINI_SHELL = "run_shell_command"
# Newer versions leave out an exit code of 0.
_GEMINI_TRAILER = re.compile(
    r"(?:\nExit Code: (?P<code>-?\d{1,10}|\(none\)))?(?:\nSignal: (?P<signal>.*))?(?:\nBackground PIDs: .*)?"
    r"(?P<group>\nProcess Group PGID: .*)?(?:\n</untrusted_context>)?\s*\Z"
)
_GEMINI_BACKGROUND = ("Command moved to background", "Command is running in background")

_OPENHANDS_TRAILER = re.compile(
    rf"\[(?:Command finished|The command completed) with exit code {_CODE}\.?\](?:\n\[.*\])*\s*\Z"
)
_MINI_SWE_AGENT_HEADER = re.compile(rf"(?:<exception>.*</exception>\s*)?<returncode>{_CODE}</returncode>")
_CURSOR_HEADER = re.compile(rf"Exit code: {_CODE}\n")
_OPENCODE_STOPPED = re.compile(
    r"<(bash|shell)_metadata>\n.*(?:terminated command|aborted the command).*\n</\1_metadata>\s*\Z"
)
_EXIT_CODE_KEYS = ("exit_code", "exitCode", "returncode", "return_code")

_EDIT_FAILED = re.compile(
    r"ERROR:|Error: |Your proposed edit has introduced new syntax error|No replacement was performed"
    r"|File already exists at|No file open"
)
_FILE_CREATED = re.compile(
    r"File created successfully at|Successfully created and wrote to new file|Created new file: "
    r'|\{.{0,1000}?"diffString": ?"--- /dev/null'
)
_FILE_CHANGED = re.compile(
    r"The file .{1,1000} has been (?:updated|edited)|Successfully (?:overwrote|modified) file"
    r"|File updated\.|Text replaced\."
)
_FILE_WAS_THERE = re.compile(r"(?:<tool_use_error>)?File has not been read yet|(?:ERROR:\n.*)?File already exists at")

_FOLDER_TRAILER = re.compile(
    r"(?:\[Current working directory: (.+)\](?:\n\[.*\])*"  # OpenHands
    r"|\(Current directory: (.+)\)\nbash-\$"  # SWE-agent
    r"|Shell cwd was reset to (.+))\s*\Z"  # Claude Code
)
_REMINDER_START = "\n<system-reminder>"
_REMINDER_END = "</system-reminder>"
_FOLDER_REMINDER = re.compile(r"# Environment update\n - Primary working directory: (.+?)(?: \(was .*\))?$", re.M)
_PROMPT = re.compile(r"^(?:\(.{1,64}\) )?(?:\S{1,100}@\S{1,200}|bash-[\d.]+)?[#$](?: |$)", re.MULTILINE)
_OPEN_FILE_TRAILER = re.compile(r"\(Open file: (/.+)\)\n\(Current directory: .+\)\nbash-\$\s*\Z")


def text_of(call: Call) -> str:
    """Return a call's result. In Gemini's API that is an object, with the text under `output`."""
    text = call.result or ""
    fields = _json_fields(text)
    return as_str(fields["output"]) if fields.keys() == {"output"} else text


def _json_fields(text: str) -> jsonish.Json:
    """Return the fields of a result that is a JSON object. Any other result has none."""
    return as_dict(jsonish.loads_or(text)) if text.startswith("{") else {}


def output_in(text: str) -> str:
    """Return what a command printed. Some agents put that into JSON, beside the exit code."""
    fields = _json_fields(text)
    outputs = [fields[key] for key in ("stdout", "stderr", "output") if isinstance(fields.get(key), str)]
    return "\n".join(outputs) if outputs else text


def output_of_script(text: str) -> str:
    """Return what a script printed in Codex's code mode, with the output of any whole result taken out of its JSON."""
    return "\n".join(map(output_in, text.split("\n")))


def output_after_typing(keys: str, screen: str) -> str:
    """Return what a terminal shows between some typed text and the next prompt. The rest is other commands'."""
    _, echo, output = screen.replace("\r\n", "\n").rpartition(f"{keys.strip()}\n")
    return _PROMPT.split(output, maxsplit=1)[0] if echo else ""


def codex_ending(text: str, tool: str) -> Ending | None:
    """Read how a call ended from the words with which Codex begins its output."""
    header = _CODEX_HEADER.search(text) if tool in _CODEX_TOOLS else None
    if header and (header["code"] or header["early_code"]):
        return Ending.of_code(header["code"] or header["early_code"])
    if header and header["session"]:
        return Ending(ok=None, session=header["session"])
    if _CODEX_ABORTED.fullmatch(text):
        return Ending(ok=False)
    return next((Ending(ok) for opening, ok in _CODEX_OPENINGS.items() if text.startswith(opening)), None)


def ending_of_nested_commands(script_result: str, count: int) -> Ending | None:
    """Read how a script's commands ended. Nothing says which result is whose, so all must be there and agree."""
    codes = _CODEX_PRINTED_RESULT.findall(script_result)
    if len(codes) == count and len(set(codes)) == 1 and codes[0]:
        return Ending.of_code(codes[0])
    return None


def claude_ending(call: Call, text: str, ok: bool | None) -> Ending | None:
    """Read how one of Claude Code's commands ended, if it failed or has only started."""
    failure = None if ok else _CLAUDE_EXIT_CODE.match(text)
    if failure:
        return Ending(ok=False, exit_code=int(failure["code"]))
    if ok is False:
        return Ending(ok=False)
    background = _CLAUDE_BACKGROUND.match(text)
    if background or as_dict(call.args).get("run_in_background"):
        return Ending(ok=None, session=background["session"] if background else None)
    return None


def gemini_ending(text: str) -> Ending:
    """Read the lines that end the result of Gemini CLI's command. Having an `output` doesn't make it a success."""
    trailer = _GEMINI_TRAILER.search(text[-_MAX_TRAILER_LENGTH:])
    assert trailer  # every part of the pattern is optional
    if trailer["signal"] not in (None, "0", "(none)"):
        return Ending(ok=False)
    if trailer["code"] not in (None, "(none)"):
        return Ending.of_code(trailer["code"])
    if trailer["group"] and not trailer["code"] and not text.startswith(_GEMINI_BACKGROUND):
        return Ending.of_code(0)
    return Ending(ok=None)


def command_ending(call: Call, text: str) -> Ending | None:
    """Read how a call that ran or awaited a command ended. Returns None if its result doesn't say."""
    if call.name in CLAUDE_SHELLS:
        return claude_ending(call, text, call.ok)
    if call.name == GEMINI_SHELL:
        return None if call.ok is False else gemini_ending(text)
    ending = codex_ending(text, call.name)
    if ending:
        return ending
    trailer = text[-_MAX_TRAILER_LENGTH:]
    stated = (
        _OPENHANDS_TRAILER.search(trailer)
        or _MINI_SWE_AGENT_HEADER.match(text)
        or _CURSOR_HEADER.match(text)
        or _CLAUDE_TASK_STATUS.match(text[:_MAX_TRAILER_LENGTH])
    )
    if stated:
        # Older versions of OpenHands give -1 for a command that is still running.
        is_running = stated.re is _OPENHANDS_TRAILER and stated["code"] == "-1"
        return Ending(ok=None) if is_running else Ending.of_code(stated["code"])
    if _OPENCODE_STOPPED.search(trailer):
        return Ending(ok=False)
    return _ending_in_json(text)


def _ending_in_json(text: str) -> Ending | None:
    fields = _json_fields(text)
    # A command may itself print JSON, so the object must also hold the command's output.
    if not any(name.startswith(("output", "stdout")) for name in fields):
        return None
    fields = as_dict(fields.get("metadata")) | fields  # where Codex's `shell` has it
    for key in _EXIT_CODE_KEYS:
        if type(fields.get(key)) is int and abs(fields[key]) < 10**10:
            return Ending.of_code(fields[key])
    return None


def ending_by_pattern(pattern: str, text: str) -> Ending | None:
    """Read an exit code with the user's own pattern. Its last match counts. Raises PatternTimeout."""
    codes = [match[1] for match in _timed_pattern(pattern).finditer(text) if re.fullmatch(_CODE, match[1] or "")]
    return Ending.of_code(codes[-1]) if codes else None


def edit_ending(call: Call, text: str) -> Ending | None:
    """Read how an edit ended. Many agents say that it failed only in the text."""
    if _EDIT_FAILED.match(text):
        return Ending(ok=False)
    if call.ok is not None:
        return None
    if _FILE_CREATED.match(text) or _FILE_CHANGED.match(text):
        return Ending(ok=True)
    return codex_ending(text, call.name)


def was_created(text: str) -> bool | None:
    """Say whether the file that a call wrote was new, if its result shows that."""
    if _FILE_CREATED.match(text):
        return True
    return False if _FILE_CHANGED.match(text) or _FILE_WAS_THERE.match(text) else None


def is_from_mini_swe_agent(text: str) -> bool:
    return bool(_MINI_SWE_AGENT_HEADER.match(text) or re.match(r'\{\s*"returncode"', text))


def folder_after(text: str) -> str | None:
    """Return the folder in which a result says that the shell now is."""
    output, reminders = split_reminders(text)
    update = _FOLDER_REMINDER.search(reminders)
    if update:
        return update[1]
    trailer = _FOLDER_TRAILER.search(output[-_MAX_TRAILER_LENGTH:])
    return next(filter(None, trailer.groups())) if trailer else None


def has_output(text: str) -> bool:
    """Say whether one of Claude Code's commands printed anything."""
    output, _ = split_reminders(text)
    return output.strip() not in ("", "(Bash completed with no output)", "No matches found")


def split_reminders(text: str) -> tuple[str, str]:
    """Split a result from the reminders that Claude Code adds to its end."""
    if not text.rstrip().endswith(_REMINDER_END):
        return text, ""
    # The output may itself hold such a tag, so only the unbroken row of reminders at its end is taken.
    _, *reminders = text.split(_REMINDER_START)
    start = len(text)
    for reminder in reversed(reminders):
        if not reminder.rstrip().endswith(_REMINDER_END):
            break
        start -= len(_REMINDER_START) + len(reminder)
    return text[:start], text[start:]


def open_file_after(text: str) -> str | None:
    """Return the file that SWE-agent says is now open."""
    trailer = _OPEN_FILE_TRAILER.search(text[-_MAX_TRAILER_LENGTH:])
    return trailer[1] if trailer else None
