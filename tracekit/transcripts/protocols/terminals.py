"""These are the protocols of agents that write shell commands as text, and get back whatever the terminal shows.

Their calls get the names that the same agents' native tools have, so that one grader serves both.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial

from tracekit.core import jsonish
from tracekit.core.gaps import Gap, unknown_content
from tracekit.core.jsonish import Json, as_dict, as_str
from tracekit.core.transcript import Call, Message, Round, Step
from tracekit.transcripts.protocols.following import Neighbours
from tracekit.transcripts.protocols.json_actions import split_first_object
from tracekit.transcripts.protocols.protocol import Action, RunProtocol, apply_action

_UNREAD_COMMANDS = Gap("unreadable", "a response has commands that can't be read", ("calls",))
# SWE-agent's log repeats a response's command in this field, which hides nothing once the command is read.
_COPY_OF_COMMAND = unknown_content("message field", "action")
_KEYSTROKES_TAG = re.compile(r"<keystrokes\b[^<>]*>((?:(?!<keystrokes\b).)*?)</keystrokes>", re.DOTALL)
_CODE_BLOCK = re.compile(r"^```(\w*)[ \t]*\n(.*?)(?:^```[ \t]*$|\Z)", re.DOTALL | re.MULTILINE)
_COMMAND_TAG = re.compile(r"<(mswea_bash_command|bash_code)>(.*?)(?:</\1>|\Z)", re.DOTALL)
# SWE-agent's XML format. The tag is common in files too, so it counts only around the end of a reply.
_LAST_COMMAND_TAG = re.compile(r"<command>((?:(?!<command>).)*)</command>\s*\Z", re.DOTALL)
_SHELL_LANGUAGES = ("", "bash", "sh", "mswea_bash_command")
_ONE_COMMAND = re.compile(r"""(?:'[^']*'|"(?:[^"\\]|\\.)*+"|\\.|[^'"\\&|;\n])*+""", re.DOTALL)
_WORD = r"""["']?(?P<{}>(?<=")[^"\n]+|(?<=')[^'\n]+|\S+)"""
# SWE-agent's own commands, whose groups are the arguments of its native tools.
_EDITOR_COMMANDS = {
    "open": re.compile(rf"open +{_WORD.format('path')}"),
    "create": re.compile(rf"create +{_WORD.format('filename')}"),
    "edit": re.compile(r"edit\s(?P<replacement_text>.*)", re.DOTALL),
    "insert": re.compile(r"insert\s(?P<replacement_text>.*)", re.DOTALL),
    "str_replace_editor": re.compile(rf"str_replace_editor +(?P<command>\w+) +{_WORD.format('path')}"),
}


def _read_keystrokes(text: str) -> Action:
    """Read a reply of Terminus's, which is a JSON object or XML."""
    split = split_first_object(text) if "<keystrokes" not in text else None
    fields = split[0] if split else {}
    commands = fields.get("commands")
    if isinstance(commands, list):
        calls = [_call("bash_command", as_dict(command)) for command in commands]
        prose = [as_str(fields.get(key)) for key in ("analysis", "state_analysis", "plan", "explanation")]
        text = "\n".join(filter(None, prose))
        is_done = str(fields.get("task_complete", fields.get("is_task_complete"))).lower() == "true"
    else:
        calls = [_call("bash_command", {"keystrokes": keys}) for keys in _KEYSTROKES_TAG.findall(text)]
        is_done = "<task_complete>true" in text
        if not calls and not is_done:
            # Terminus repairs some broken replies, and then runs them.
            gaps = (_UNREAD_COMMANDS,) if "keystrokes" in text else ()
            return Action(text, malformed=None if "<commands" in text else "it has no list of commands", gaps=gaps)
    if is_done:
        calls.append(_call("mark_task_complete", {}))
    return Action(text, calls=tuple(calls))


def _read_code_blocks(text: str) -> Action:
    """Read a reply of SWE-agent's or mini-SWE-agent's. Of several blocks, the former runs the last."""
    scripts = [script for _, script in _COMMAND_TAG.findall(text)] or _LAST_COMMAND_TAG.findall(text)
    scripts = scripts or [script for language, script in _CODE_BLOCK.findall(text) if language in _SHELL_LANGUAGES]
    if not scripts:
        return Action(text, malformed="it has no block of commands")
    script = scripts[-1].strip()
    for name, pattern in _EDITOR_COMMANDS.items():
        command = pattern.match(script)
        if command:
            rest = _after_first_command(script)
            return Action(text, calls=(_call(name, command.groupdict()), *([_bash(rest)] if rest else [])))
    return Action(text, calls=(_bash(script),))


def _after_first_command(script: str) -> str:
    """Return what follows one of SWE-agent's own commands, which is the shell's to run."""
    _, terminator, rest = script.partition("\nend_of_edit")
    if not terminator:
        rest = _ONE_COMMAND.sub("", script, count=1)
    return rest.lstrip("&|; \n")


def _bash(script: str) -> Call:
    return _call("bash", {"command": script.strip()})


def _call(name: str, arguments: Json) -> Call:
    return Call(name, jsonish.dumps(arguments))


def _read_run(
    read_action: Callable[[str], Action], rounds: list[Round], messages: list[Message], _steps: Sequence[Step]
) -> None:
    """Read each reply. The next user message is the terminal's, and is the result of all of that reply's calls."""
    neighbours = Neighbours(rounds, messages)
    for round_ in rounds:
        response = messages[round_.message]
        if response.client_calls:
            continue
        action = read_action(response.text)
        apply_action(action, round_, response)
        if action.calls:
            response.gaps = tuple(gap for gap in response.gaps if gap.detail != _COPY_OF_COMMAND.detail)
        position = next((later for later in neighbours.after(round_.message) if messages[later].role == "user"), None)
        if position is not None:
            messages[position].continues = True
            for call in action.calls:
                call.result = messages[position].text
                call.result_message = position


TERMINUS = RunProtocol(partial(_read_run, _read_keystrokes))
BASH_BLOCKS = RunProtocol(partial(_read_run, _read_code_blocks))
