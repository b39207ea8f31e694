"""A call as what it is: a command, an edit with its diff, a read, or some other tool with its arguments."""

import posixpath
import shlex
from collections import Counter
from typing import Any, Literal

from msgspec import Struct

from tracekit.core import jsonish
from tracekit.core.acts import SHELLS, Act
from tracekit.core.jsonish import Json, as_dict, as_str
from tracekit.core.text import clip, plural
from tracekit.core.transcript import Call
from tracekit.transcripts.acts.table import BUILT_IN, FOLDER_ARGUMENTS, Content
from tracekit.transcripts.display import diffs
from tracekit.transcripts.display.bodies import (
    Body,
    Styled,
    code_of_file,
    describe_fields,
    split_fields,
    with_letters_unescaped,
)
from tracekit.transcripts.display.diffs import showing_line_ends

CallKind = Literal["command", "edit", "read", "tool"]

_COMMAND_LANGUAGES: dict[Content, str] = {
    "command": "bash",
    "commands": "bash",
    "keys": "bash",
    "powershell": "powershell",
    "cell": "python",
}
_EDIT_VERBS: dict[Content, str] = {
    "file to write": "write",
    "file to create": "create",
    "file to change": "edit",
    "tree to delete": "delete",
    "file for the editor": "edit",
    "text for the open file": "edit",
}
# The arguments that hold a file's new text.
_NEW_TEXT_ARGUMENTS = (
    "content",
    "contents",
    "file_text",
    "fileText",
    "new_source",
    "new_str",
    "insert_text",
    "code_edit",
    "replacement_text",
    "text",
)
# The tools whose argument is a program, and which have no acts of their own.
_SCRIPT_LANGUAGES = {
    ("exec", "input"): "javascript",
    ("python", "code"): "python",
    ("code_interpreter", "code"): "python",
}
# Codex and Terminus send these with every command. They say how long to wait and how much to read.
_ROUTINE_ARGUMENTS = ("yield_time_ms", "max_output_tokens", "duration")
# For each tool that keeps a list of things to do: the argument that holds it, and the field with an item's text.
_CHECKLISTS = {
    "TodoWrite": ("todos", "content"),
    "todowrite": ("todos", "content"),
    "write_todos": ("todos", "description"),
    "update_plan": ("plan", "step"),
}
_CHECKBOXES = {"pending": "[ ]", "in_progress": "[>]", "completed": "[x]"}
_FOLDER_LEVELS_SHOWN = 2
_MAX_COMMAND_IN_HEADLINE = 300
_SHORTENED_COMMAND = 60
_MAX_PATHS_IN_HEADLINE = 2


class CallView(Struct, kw_only=True):
    """A call, described for a reader."""

    call: Call
    kind: CallKind
    verb: str  # "$", "edit", "read" and the like, or else the tool's name
    subject: str = ""  # the command or the paths, on one line
    added: int = 0
    removed: int = 0
    # What the headline and the bodies don't show. It is JSON for the kind "tool", and otherwise a line of fields.
    arguments: str = ""
    bodies: list[Body] = []
    fields: Json = {}  # for the kind "tool": all its arguments, parsed

    @property
    def title(self) -> list[Styled]:
        """What the call asks for, with the counts of the lines that it adds and removes."""
        spans = [(self.verb, "bold" if self.kind == "tool" else "bold blue")]
        if self.subject:
            spans.append((f" {self.subject}", "bold"))
        if self.added:
            spans.append((f" +{self.added:,}", "green"))
        if self.removed:
            spans.append((f" −{self.removed:,}", "red"))
        return spans

    @property
    def ending(self) -> Styled:
        """How the call ended. Success is worth a sign only for a command."""
        if self.call.ok is not False and has_failed(self.call):
            return " ✗ by its output", "bold red"
        if self.kind != "command" or not self.call.ok or self.call.exit_code:
            return describe_failure(self.call)
        return (" ✓", "green") if all(act.printed_ok for act in _hidden_commands(self.call)) else (" exit 0", "dim")

    @property
    def headline(self) -> list[Styled]:
        """The call on one line, such as `$ pytest ✗ 1`."""
        return [*self.title, self.ending]

    @property
    def details(self) -> str:
        """The tool's name, which a check may need, and the other arguments. It is "" where the verb is that name."""
        if self.kind == "tool":
            return ""
        return f"{self.call.name} · {self.arguments}" if self.arguments else self.call.name


def has_failed(call: Call) -> bool:
    """Whether a call failed, or its output shows that one of its commands did."""
    return call.ok is False or any(act.printed_ok is False for act in _hidden_commands(call))


def _hidden_commands(call: Call) -> list[Act]:
    """List the commands of which a call's success says nothing, such as `pytest` in `pytest | tail`."""
    return [act for act in call.acts if act.kind == "run" and act.status == "hidden"]


def describe_failure(call: Call) -> Styled:
    """Word a failure or an exit code other than 0, such as ` ✗ 1`. The text is "" if there is neither."""
    code = f" {call.exit_code}" if call.exit_code else ""
    if call.ok is False:
        return f" ✗{code}", "bold red"
    return f" exit{code}" if code else "", "dim"


def is_plain(call: Call) -> bool:
    """Whether a call is surely no more than a name with JSON. This is far quicker than describing it."""
    is_known_tool = call.name in BUILT_IN or call.name in _CHECKLISTS
    return not call.acts and not is_known_tool and "\\n" not in call.arguments


def walkable_arguments(call: Call) -> Any:
    """Parse a call's arguments. Returns None if they aren't JSON, or nest too deeply to be walked."""
    return None if jsonish.too_deep(call.arguments.encode(errors="replace")) else call.args


def describe_call(call: Call, *, whole: bool = False) -> CallView:
    """Describe a call. Unless `whole`, its routine arguments are left out, and a long folder is shortened."""
    arguments = as_dict(walkable_arguments(call))  # parsed afresh, so each step can take out what it shows
    view = _built_in(call, arguments) or _declared(call)
    others, texts = split_fields(arguments)
    if view:
        view.arguments = describe_fields(others if whole else _shortened(others))
        view.bodies += texts
        return view
    view = CallView(call=call, kind="tool", verb=clip(call.name), arguments=call.arguments, fields=arguments)
    if not whole:
        view.arguments = with_letters_unescaped(call.arguments)
        texts += _take_checklist(call.name, others)
    if texts:
        view.arguments = jsonish.dumps(others) if others else ""
        view.bodies = [_as_script(body, call.name) for body in texts]
    return view


def _shortened(arguments: Json) -> Json:
    shortened = {name: value for name, value in arguments.items() if name not in _ROUTINE_ARGUMENTS}
    for name in FOLDER_ARGUMENTS:
        levels = as_str(shortened.get(name)).strip("/").split("/")
        if len(levels) > _FOLDER_LEVELS_SHOWN + 1:
            shortened[name] = "/".join(["…", *levels[-_FOLDER_LEVELS_SHOWN:]])
    return shortened


def _take_checklist(tool: str, arguments: Json) -> list[Body]:
    """Take a list of things to do out of a call's arguments, and write a line for each. Most tools have none."""
    if tool not in _CHECKLISTS:
        return []
    name, field = _CHECKLISTS[tool]
    items = arguments.get(name)
    if not items or not isinstance(items, list) or not all(as_str(as_dict(item).get(field)) for item in items):
        return []
    lines = []
    for item in arguments.pop(name):
        status = as_str(item.get("status"))
        lines.append(f"{_CHECKBOXES.get(status, f'[{status}]')} {item[field]}")
    return [Body("text", "\n".join(lines))]


def _as_script(body: Body, tool: str) -> Body:
    language = _SCRIPT_LANGUAGES.get((tool, body.label))
    return Body("code", body.text, language=language) if language else body


def _built_in(call: Call, arguments: Json) -> CallView | None:
    """Describe a call of a tool that is in the table of tools. Returns None if no meaning fits it."""
    if call.name == "apply_patch" and isinstance(arguments.get("operation"), dict):
        arguments.update(arguments.pop("operation"))
    for meaning in BUILT_IN.get(call.name, ()):
        for name in meaning.arguments:
            view = _with_meaning(call, meaning.content, name, arguments) if arguments.get(name) else None
            if view:
                return view
    return None


def _with_meaning(call: Call, content: Content, name: str, arguments: Json) -> CallView | None:
    if content == "changes" and isinstance(arguments[name], list | dict):
        return _edit(call, "edit", _paths(call.edits), diffs.diff_of_changes(arguments.pop(name)))
    text = _as_one_text(arguments[name], content)
    if text is None or content in ("session", "place to search", "changes"):
        return None
    if content == "text for the open file":
        return _file_edit(call, "edit", _paths(call.edits), arguments)
    del arguments[name]
    if content in _COMMAND_LANGUAGES:
        return _command(call, text, _COMMAND_LANGUAGES[content])
    if content == "patch":
        return _edit(call, "edit", _paths(call.edits), diffs.without_envelope(text))

    # An act's path is relative to the working folder, and so is shorter than the argument.
    is_placed = len(call.acts) == 1 and call.acts[0].is_known
    path = call.acts[0].path if is_placed else text
    verb = _EDIT_VERBS.get(content, "read")
    if content == "file for the editor" and arguments.get("command") in ("view", "create", "str_replace"):
        verb = {"view": "read", "create": "create", "str_replace": "edit"}[arguments.pop("command")]
    if verb == "read":
        return CallView(call=call, kind="read", verb=verb, subject=path)
    return _file_edit(call, verb, path, arguments)


def _as_one_text(value: Any, content: Content) -> str | None:
    """Join a list of words, of scripts or of paths. Returns None for a value that is neither text nor such a list."""
    if isinstance(value, str):
        return value
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        return None
    if content == "commands":
        return "\n".join(value)
    is_shell_script = len(value) == 3 and posixpath.basename(value[0]) in SHELLS and value[1] in ("-c", "-lc")
    return value[2] if is_shell_script else shlex.join(value)


def _declared(call: Call) -> CallView | None:
    """Describe a call by its acts alone, as for a tool under [tools] in `tracekit.toml`."""
    if not all(act.is_known for act in call.acts) or call.name in BUILT_IN:
        return None
    if call.commands:
        return CallView(call=call, kind="command", verb="$", subject=clip("; ".join(call.commands)))
    if call.edits:
        return CallView(call=call, kind="edit", verb="edit", subject=_paths(call.edits))
    if call.reads:
        return CallView(call=call, kind="read", verb="read", subject=_paths(call.reads))
    return None


def _command(call: Call, script: str, language: str) -> CallView:
    script = script.strip()
    first_line, has_more_lines, _ = script.partition("\n")
    if not has_more_lines and len(script) <= _MAX_COMMAND_IN_HEADLINE:
        return CallView(call=call, kind="command", verb="$", subject=script)
    subject = f"{first_line[:_SHORTENED_COMMAND]} …"
    bodies = [Body("code", script, language=language)]
    return CallView(call=call, kind="command", verb="$", subject=subject, bodies=bodies)


def _file_edit(call: Call, verb: str, path: str, arguments: Json) -> CallView:
    diff = diffs.take_replacements(arguments)
    if diff is None and isinstance(arguments.get("diff"), str):
        verb = "edit"
        diff = arguments.pop("diff")
    if diff is not None:
        return _edit(call, verb, path, diff)
    view = CallView(call=call, kind="edit", verb=verb, subject=path)
    for name in _NEW_TEXT_ARGUMENTS:
        if isinstance(arguments.get(name), str):
            text = arguments.pop(name)
            view.added = len(text.splitlines())
            view.bodies = [code_of_file(text, path)]
            break
    return view


def _edit(call: Call, verb: str, subject: str, diff: str) -> CallView:
    counts = Counter(kind for kind, _ in diffs.diff_lines(diff))
    return CallView(
        call=call,
        kind="edit",
        verb=verb,
        subject=subject,
        added=counts["added"],
        removed=counts["removed"],
        bodies=[Body("diff", showing_line_ends(diff))],
    )


def _paths(paths: list[str]) -> str:
    paths = list(dict.fromkeys(paths))
    return ", ".join(paths) if len(paths) <= _MAX_PATHS_IN_HEADLINE else plural(len(paths), "file")
