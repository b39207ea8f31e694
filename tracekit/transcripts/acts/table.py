"""The table from tools to what their calls mean.

Agents share names such as `bash` and `edit`, and other programs use them for other things. So a meaning applies only
to a call that has one of its arguments. To add a tool, add its name or its argument to a row.
"""

from typing import Literal, NamedTuple

from tracekit.core.acts import UNKNOWN_COMMAND, UNKNOWN_EDIT, UNKNOWN_READ, Act
from tracekit.core.settings import ToolSettings

# What the argument holds.
Content = Literal[
    "command",  # a script, or a list of one command's words
    "commands",  # a list of scripts
    "powershell",  # a script that is like a POSIX shell's only in how it starts a program
    "keys",  # text that is typed into a terminal
    "cell",  # a cell of a notebook, in which some lines are commands
    "session",  # the id of a command that is still running, and whose output the call fetches
    "file to read",  # or a list of them
    "globs to read",
    "place to search",  # a file or a folder
    "file to write",  # whole, so that it may be new
    "file to create",
    "file to change",
    "tree to delete",
    "file for the editor",  # which the argument `command` says to view, create or change
    "text for the open file",
    "patch",
    "changes",  # Codex's account of the files that a patch changed
]
# Whether a call begins in the folder where the last command ended.
Shell = Literal["fresh", "kept", "kept if it succeeds", "unknown"]

FOLDER_ARGUMENTS = ("workdir", "working_directory", "workingDirectory", "dir_path", "directory", "cwd")


class Meaning(NamedTuple):
    """What a tool does with one of its arguments."""

    content: Content
    arguments: tuple[str, ...]  # the names that the argument has had; a dot leads into an object
    shell: Shell = "fresh"
    folder_argument: str | None = None  # the one that says where it works, in place of the usual ones
    # The tool reports an error when its command fails. Most don't, and then only an exit code shows success.
    reports_failure: bool = False
    exit_code_pattern: str | None = None  # finds the exit code in a result, in place of the usual ways

    @property
    def runs_commands(self) -> bool:
        return self.content in ("command", "commands", "powershell", "keys", "cell")

    @property
    def folder_arguments(self) -> tuple[str, ...]:
        if self.folder_argument:
            return (self.folder_argument,)
        return FOLDER_ARGUMENTS if self.runs_commands or self.content == "patch" else ()

    @property
    def unknown_acts(self) -> tuple[Act, ...]:
        """What a call may have done if its argument can't be read."""
        if self.runs_commands:
            return UNKNOWN_COMMAND
        if self.content in ("file to read", "globs to read", "place to search"):
            return (UNKNOWN_READ,)
        if self.content == "file for the editor":
            return (UNKNOWN_READ, UNKNOWN_EDIT)
        return () if self.content == "session" else (UNKNOWN_EDIT,)


_ROWS: list[tuple[str, Meaning]] = [
    # Claude Code
    ("Bash", Meaning("command", ("command",), shell="kept if it succeeds", reports_failure=True)),
    ("Monitor", Meaning("command", ("command",))),
    ("PowerShell", Meaning("powershell", ("command",), shell="unknown", reports_failure=True)),
    ("BashOutput TaskOutput", Meaning("session", ("bash_id", "task_id"))),
    ("Read NotebookRead", Meaning("file to read", ("file_path", "notebook_path"), shell="kept")),
    ("Grep", Meaning("place to search", ("path",), shell="kept")),
    ("Write", Meaning("file to write", ("file_path",), shell="kept")),
    ("Edit MultiEdit NotebookEdit", Meaning("file to change", ("file_path", "notebook_path"), shell="kept")),
    # Codex, and OpenAI's own tools
    ("exec_command shell_command shell local_shell container.exec", Meaning("command", ("cmd", "command"))),
    ("command_execution", Meaning("command", ("command",), reports_failure=True)),
    ("shell", Meaning("commands", ("commands",))),
    ("write_stdin", Meaning("keys", ("chars",))),
    ("apply_patch", Meaning("patch", ("input", "patch", "patchText"))),
    ("apply_patch", Meaning("file to write", ("path", "operation.path"))),
    ("apply_patch file_change", Meaning("changes", ("changes",))),
    ("view_image", Meaning("file to read", ("path",))),
    # Gemini CLI
    ("run_shell_command", Meaning("command", ("command",))),
    ("read_file", Meaning("file to read", ("file_path", "absolute_path", "path", "target_file"))),
    ("read_many_files", Meaning("globs to read", ("paths",))),
    ("read_many_files", Meaning("globs to read", ("include",))),
    ("grep_search search_file_content", Meaning("place to search", ("dir_path", "path"))),
    ("write_file", Meaning("file to write", ("file_path", "path"))),
    ("replace", Meaning("file to change", ("file_path",))),
    # OpenCode
    ("read", Meaning("file to read", ("filePath", "file_path", "path"))),
    ("grep", Meaning("place to search", ("path",))),
    ("write", Meaning("file to write", ("filePath", "file_path", "path"))),
    ("edit multiedit", Meaning("file to change", ("filePath", "file_path", "path"))),
    ("patch", Meaning("patch", ("patchText",))),
    # Cursor
    ("Shell shellToolCall run_terminal_cmd", Meaning("command", ("command",), shell="kept", reports_failure=True)),
    ("writeShellStdinToolCall", Meaning("keys", ("chars",), shell="kept")),
    ("Read ReadFile readToolCall", Meaning("file to read", ("path",))),
    ("grepToolCall", Meaning("place to search", ("path",))),
    ("Write writeToolCall editToolCall applyAgentDiffToolCall", Meaning("file to write", ("path",))),
    ("edit_file", Meaning("file to write", ("target_file", "path", "file_path"))),
    ("StrReplace search_replace EditNotebook", Meaning("file to change", ("path", "file_path", "target_notebook"))),
    ("Delete deleteToolCall delete_file", Meaning("tree to delete", ("path", "target_file"))),
    ("ApplyPatch", Meaning("patch", ("input", "patch"))),
    # OpenHands
    ("execute_bash terminal", Meaning("command", ("command",), shell="kept")),
    ("execute_ipython_cell", Meaning("cell", ("code",))),
    ("str_replace_editor file_editor", Meaning("file for the editor", ("path",))),
    # SWE-agent
    ("open", Meaning("file to read", ("path",), shell="kept")),
    ("search_file", Meaning("file to read", ("file",), shell="kept")),
    ("create", Meaning("file to create", ("filename",), shell="kept")),
    ("edit insert", Meaning("text for the open file", ("replacement_text", "replace", "text"))),
    # Terminus
    ("bash_command", Meaning("keys", ("keystrokes",), shell="kept")),
    # OpenClaw, whose other tools are named as OpenCode's are. Codex's `exec` takes JavaScript, as `input`.
    ("exec", Meaning("command", ("command",))),
    # Anthropic's own tools. OpenCode, SWE-agent, mini-SWE-agent and Inspect have a `bash` too.
    ("bash", Meaning("command", ("command", "cmd"), shell="unknown")),
    ("bash_code_execution", Meaning("command", ("command",), shell="unknown")),
    ("str_replace_based_edit_tool text_editor text_editor_code_execution", Meaning("file for the editor", ("path",))),
]

BUILT_IN: dict[str, tuple[Meaning, ...]] = {}
for _names, _meaning in _ROWS:
    for _name in _names.split():
        BUILT_IN[_name] = (*BUILT_IN.get(_name, ()), _meaning)


def meanings_in_settings(tool: ToolSettings) -> tuple[Meaning, ...]:
    """Turn a tool's entry in `tracekit.toml` into its meanings."""
    arguments: dict[Content, str | list[str]] = {
        "file to read": tool.reads,
        "command": tool.runs,
        "file to write": tool.edits,
        "patch": tool.patch,
    }
    return tuple(
        Meaning(
            content,
            arguments=(name,),
            shell="kept" if tool.keeps_folder else "fresh",
            folder_argument=tool.folder,
            exit_code_pattern=tool.exit_code,
        )
        for content, names in arguments.items()
        for name in ([names] if isinstance(names, str) else names)
    )
