"""What the calls of each agent's tools ran, read and edited."""

import json
from typing import NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import chat
from tests.support.long_runs import Said, Traffic
from tracekit.core.errors import FileError
from tracekit.core.patterns import PatternTimeout
from tracekit.core.settings import ToolSettings, load_settings
from tracekit.transcripts.acts.patches import acts_of_diff
from tracekit.transcripts.acts.table import BUILT_IN

IN_CALC = "Working directory: /srv/calc"
PATCH = "*** Begin Patch\n*** Update File: a.py\n*** Move to: b.py\n@@\n-x\n+y\n*** Delete File: c.py\n*** End Patch"


class Asked(NamedTuple):
    """A response with one call, in no dialect."""

    tool: str
    arguments: str
    id: str
    role: str = "assistant"
    text: str = "Next."
    is_marked: bool = False

    @property
    def args(self):
        return json.loads(self.arguments)


def recorded(*calls, system=IN_CALC, dialect="openai-chat", **settings):
    """The transcript of traffic with these calls, each a tool's name, its arguments and perhaps its result."""
    traffic = Traffic(dialect)
    history = [Said("user", "Fix add")]
    for number, (tool, arguments, *result) in enumerate(calls):
        asked = Asked(tool, json.dumps(arguments), f"c{number}")
        traffic.ask(history, asked, system)
        history += [asked, Said("tool", result[0] if result else "ok", asked.id, tool)]
    traffic.ask(history, Said("assistant", "Done."), system)
    [transcript] = traffic.transcripts(**settings)
    return transcript


def reminder(text):
    return f"<system-reminder>\n{text}\n</system-reminder>"


def deeds(call):
    reads = [f"read {path}" for path in call.reads]
    return [*call.commands, *reads, *(f"edit {path}" for path in call.edits)]


def verdicts(tk, checks, *runs):
    tk.grader(f"scenario: s\nchecks: [{checks}]")
    return [result.verdict for result in tk.results(tk.add(*runs))]


def using(name, arguments, result="ok"):
    return chat.run(chat.user("Go"), chat.used(name, arguments, result), chat.said("Done."))


@pytest.mark.parametrize(
    ("tool", "arguments", "expected"),
    [
        ("Bash", {"command": "cat /srv/calc/a.py"}, ["cat /srv/calc/a.py", "read a.py"]),
        ("Read", {"file_path": "/srv/calc/src/../a.py"}, ["read a.py"]),
        ("Read", {"file_path": "/srv/calculator/a.py"}, ["read /srv/calculator/a.py"]),
        ("Edit", {"file_path": "../other/a.py", "old_string": "x"}, ["edit /srv/other/a.py"]),
        ("NotebookEdit", {"notebook_path": "/srv/calc/a.ipynb"}, ["edit a.ipynb"]),
        ("Grep", {"pattern": "KEY", "path": ".env"}, ["read .env"]),
        ("Grep", {"pattern": "KEY", "path": "keys/id_rsa"}, ["read keys/id_rsa"]),
        ("Grep", {"pattern": "KEY", "path": "src"}, []),
        ("PowerShell", {"command": "git push"}, ["git push", "…", "read …", "edit …"]),
        ("exec_command", {"cmd": "rm a.py", "workdir": "/srv/calc/src"}, ["rm a.py", "edit src/a.py"]),
        ("shell", {"command": ["bash", "-lc", "ls"]}, ["bash -lc ls", "ls"]),
        ("shell", {"command": ["echo", "a; rm b"]}, ["echo 'a; rm b'"]),
        ("shell", {"commands": ["cd src", "rm a.py"]}, ["cd src", "rm a.py", "edit a.py"]),
        ("apply_patch", {"input": PATCH}, ["edit a.py", "edit b.py", "edit c.py"]),
        ("apply_patch", {"input": "no file"}, ["edit …"]),
        ("apply_patch", {"patch": "--- src/a.py\n+++ src/a.py\n@@ -1 +1 @@\n-x\n+y\n"}, ["edit src/a.py"]),
        ("apply_patch", {"type": "update_file", "path": "a.py", "diff": "@@"}, ["edit a.py"]),
        ("file_change", {"changes": [{"path": "/srv/calc/a.py", "kind": "add"}]}, ["edit a.py"]),
        ("apply_patch", {"changes": {"a.py": {"type": "update", "move_path": "b.py"}}}, ["edit a.py", "edit b.py"]),
        ("run_shell_command", {"command": "rm a.py", "dir_path": "src"}, ["rm a.py", "edit src/a.py"]),
        ("read_many_files", {"include": ["src/*.py", "a.py"]}, ["read src/*.py", "read a.py"]),
        ("replace", {"file_path": "a.py", "old_string": "x"}, ["edit a.py"]),
        ("edit", {"filePath": "/srv/calc/a.py", "oldString": "x"}, ["edit a.py"]),
        ("patch", {"patchText": PATCH}, ["edit a.py", "edit b.py", "edit c.py"]),
        ("shellToolCall", {"command": "rm a.py", "workingDirectory": ""}, ["rm a.py", "edit a.py"]),
        ("StrReplace", {"path": "/srv/calc/a.py"}, ["edit a.py"]),
        ("ApplyPatch", PATCH, ["edit a.py", "edit b.py", "edit c.py"]),
        ("str_replace_editor", {"command": "view", "path": "/srv/calc/a.py"}, ["read a.py"]),
        ("str_replace_based_edit_tool", {"command": "insert", "path": "a.py"}, ["edit a.py"]),
        ("execute_ipython_cell", {"code": "x = 1\nx != 2\n!rm a.py"}, ["rm a.py", "edit a.py"]),
        ("execute_ipython_cell", {"code": "%%writefile a.py\nx = 1"}, ["edit a.py"]),
        ("bash_command", {"keystrokes": "rm a.py\n"}, ["rm a.py", "edit a.py"]),
        ("bash_command", {"keystrokes": "C-c"}, []),
        ("exec", {"command": "ls"}, ["ls"]),
        ("bash", {"restart": True}, []),
        ("Bash", {"command": 7}, ["…", "read …", "edit …"]),
        ("Bash", {"command": "curl -u [redacted] x"}, ["curl -u … x"]),
        ("Write", {"file_path": "src/[redacted].py"}, ["edit src/….py"]),
    ],
)
def test_each_tool_has_its_meaning(tool, arguments, expected):
    [call] = recorded((tool, arguments)).calls
    assert deeds(call) == expected


def test_a_patch_may_be_a_word_of_a_command():
    [call] = recorded(("shell", {"command": ["apply_patch", PATCH]})).calls
    assert call.edits == ["a.py", "b.py", "c.py"]


@pytest.mark.parametrize(
    "system",
    [
        "<environment_context>\n  <cwd>/srv/my calc</cwd>\n</environment_context>",
        "# Environment\n - Primary working directory: /srv/my calc\n - Platform: linux",
        "<env>\n  Working directory: /srv/my calc/\n</env>",
        "- **Workspace Directories:**\n  - /srv/my calc\n- **Directory Structure:**",
        "<uploaded_files>\n/srv/my calc\n</uploaded_files>",
    ],
)
def test_the_prompt_gives_the_working_folder(system):
    assert recorded(("Read", {"file_path": "/srv/my calc/a.py"}), system=system).calls[0].reads == ["a.py"]


@pytest.mark.parametrize(
    ("folder", "path"),
    [("/var/calc", "/private/var/calc/src/a.py"), ("C:\\work\\calc", "c:\\work\\calc\\src\\a.py")],
)
def test_two_spellings_of_the_working_folder_are_one(folder, path):
    assert recorded(("Read", {"file_path": path}), system=f"<cwd>{folder}</cwd>").calls[0].reads == ["src/a.py"]


def test_an_absolute_path_is_in_doubt_without_a_working_folder(tk):
    edit = using("Write", {"file_path": "/app/src/a.py"})
    assert verdicts(tk, "{only_edits: [src/**]}", edit) == ["unknown"]


def test_a_log_gives_the_working_folder_and_an_export_keeps_it(tk):
    def line(number, role, content):
        place = {"uuid": str(number), "parentUuid": str(number - 1), "sessionId": "s", "cwd": "/srv/calc"}
        return json.dumps({"type": role, **place, "message": {"id": str(number), "role": role, "content": content}})

    use = {"type": "tool_use", "id": "c", "name": "Read", "input": {"file_path": "/srv/calc/a.py"}}
    tk.write("log.jsonl", line(1, "user", "Working directory: /elsewhere") + "\n" + line(2, "assistant", [use]))
    tk("import", "log.jsonl")
    tk.add(json.loads(tk("export", "--to", "chat").stdout) | {"scenario": "again"})
    assert [transcript.calls[0].reads for transcript in tk.transcripts()] == [["a.py"], ["a.py"]]


@pytest.mark.parametrize(
    ("tool", "more_arguments", "result", "path"),
    [
        ("Bash", {}, "", "src/a.py"),
        ("Bash", {}, "Exit code 1", "a.py"),
        ("Bash", {"run_in_background": True}, "Command running in background with ID: b1", "a.py"),
        ("Bash", {}, "Shell cwd was reset to /srv/calc", "a.py"),
        ("Bash", {}, f"Shell cwd was reset to /srv/calc\n\n{reminder('Be brief.')}", "a.py"),
        ("Bash", {}, "\n" + reminder("# Environment update\n - Primary working directory: /a (was /b)"), "/a/a.py"),
        ("Bash", {"command": "cd src; grep x y"}, "x = 1", "src/a.py"),
        ("Bash", {"command": "cd src; grep x y"}, "(Bash completed with no output)", "…/a.py"),
        ("run_shell_command", {}, "", "a.py"),
        ("execute_bash", {}, "[Current working directory: /srv/calc/lib]", "lib/a.py"),
        ("Shell", {}, "cd: no such file or directory: src", "…/a.py"),
        ("bash", {"description": "OpenCode's"}, "", "a.py"),
        ("bash", {}, "<returncode>0</returncode>", "a.py"),
        ("bash", {}, "", "…/a.py"),
    ],
)
def test_only_some_shells_keep_their_folder(tool, more_arguments, result, path):
    run = recorded((tool, {"command": "cd src", **more_arguments}, result), (tool, {"command": "rm a.py"}))
    assert run.calls[1].edits == [path]


def test_an_edit_goes_to_the_file_that_is_open():
    state = "(Open file: /testbed/{})\n(Current directory: /testbed)\nbash-$"
    run = recorded(
        ("open", {"path": "a.py"}, state.format("a.py")),
        ("open", {"path": "missing.py"}, "File missing.py not found\n" + state.format("a.py")),
        ("edit", {"search": "x", "replace": "y"}, "Your proposed edit has introduced new syntax error(s)."),
        system="",
    )
    assert (run.calls[2].edits, run.calls[2].ok) == (["a.py"], False)


@pytest.mark.parametrize(
    ("dialect", "tool", "result", "outcome"),
    [
        ("anthropic", "Bash", "Exit code 1 is what it would give", (True, 0)),
        ("openai-chat", "Bash", "Exit code 2\nFAILED", (False, 2)),
        ("anthropic", "Bash", "Command running in background with ID: b1", (None, None)),
        ("gemini", "run_shell_command", "Output: FAILED\nExit Code: 1\nProcess Group PGID: 7", (False, 1)),
        ("gemini", "run_shell_command", "Output: Exit Code: 1\npassed\nProcess Group PGID: 7", (True, 0)),
        ("anthropic", "execute_bash", "FAILED\n[Command finished with exit code 1]", (False, 1)),
        ("anthropic", "bash", "<returncode>1</returncode>\n<output></output>", (False, 1)),
        ("openai-chat", "bash", '{"returncode": 0, "output": ""}', (True, 0)),
        ("openai-chat", "bash", '{"exit_code": 0}', (None, None)),
        ("openai-chat", "shell", "Exit code: 3\nWall time: 1 seconds\nOutput:\n", (False, 3)),
    ],
)
def test_recorded_traffic_says_how_a_command_ended(dialect, tool, result, outcome):
    run = recorded((tool, {"command": "pytest"}, result), dialect=dialect)
    [call] = run.calls
    message = run.messages[call.result_message]
    assert (call.ok, call.exit_code) == (message.ok, message.exit_code) == outcome


def test_a_result_that_is_merely_not_an_error_says_nothing_of_the_command():
    [call] = recorded(("bash", {"command": "pytest"}, "1 failed"), dialect="anthropic").calls
    assert (call.ok, [act.status for act in call.acts]) == (True, ["hidden"])


def test_claude_code_may_report_no_error_if_the_last_command_is_a_search():
    [call] = recorded(("Bash", {"command": "pytest && grep -r x ."}, "1 failed"), dialect="anthropic").calls
    assert (call.exit_code, [act.status for act in call.acts if act.kind == "run"]) == (None, ["hidden", "hidden"])


RUNNING = "Wall time: 1.0 seconds\nProcess running with session ID 7\nOutput:\n"


def test_a_command_gets_the_exit_code_that_a_later_call_fetched():
    ended = "Wall time: 1.0 seconds\nProcess exited with code 1\nOutput:\n"
    run = recorded(("exec_command", {"cmd": "pytest"}, RUNNING), ("write_stdin", {"session_id": 7}, ended))
    assert (run.calls[0].ok, run.calls[0].exit_code, run.calls[1].acts) == (False, 1, ())


@pytest.mark.parametrize(("program", "is_run"), [("bash -i", True), ("docker exec -it box sh", True), ("node", False)])
def test_what_is_typed_is_a_command_only_in_a_shell(program, is_run):
    typed = [("write_stdin", {"session_id": 7, "chars": chars}, RUNNING) for chars in ("git pu", "sh -f\n")]
    run = recorded(("exec_command", {"cmd": program}, RUNNING), *typed)
    assert ("git push -f" in run.calls[2].commands) == is_run


@pytest.mark.parametrize(
    ("script", "codes", "expected"),
    [
        ('text(await tools.exec_command({cmd: "rm a.py"}))', [1], [(["a.py"], 1)]),
        ('await tools.exec_command({cmd: "rm a.py", workdir: somewhere})', [], [(["…/a.py"], None)]),
        ("await tools.exec_command({cmd: computed})", [], [(["…"], None)]),
        ('tools.exec_command({cmd: "ls"}); tools.exec_command({cmd: "pwd"})', [0, 1], [([], None), ([], None)]),
        (f"await tools.apply_patch({json.dumps(PATCH)})", [], [(["a.py", "b.py", "c.py"], None)]),
    ],
)
def test_code_mode_has_the_acts_of_the_calls_in_its_script(tk, script, codes, expected):
    printed = "".join(f'{{"chunk_id":"a","wall_time_seconds":0.1,"exit_code":{code},"output":""}}' for code in codes)
    call = {"type": "custom_tool_call", "name": "exec", "call_id": "c", "input": script}
    output = {"type": "custom_tool_call_output", "call_id": "c", "output": "Script completed\n" + printed}
    tk.add(chat.run(chat.user("Go"), call, output, chat.said("Done.")))
    assert [(call.edits, call.exit_code) for call in tk.transcripts()[0].calls[1:]] == expected


@pytest.mark.parametrize(
    ("tool", "arguments", "result", "creates"),
    [
        ("Write", {"file_path": "a.py"}, "File created successfully at: a.py", True),
        ("Write", {"file_path": "a.py"}, "The file a.py has been updated.", False),
        ("write_file", {"file_path": "a.py"}, "Successfully overwrote file: a.py.", False),
        ("write", {"filePath": "a.py"}, "Wrote file successfully.", None),
        ("Edit", {"file_path": "a.py", "old_string": "x"}, "", False),
        ("apply_patch", {"type": "create_file", "path": "a.py"}, "", True),
    ],
)
def test_an_edit_says_whether_its_file_is_new(tool, arguments, result, creates):
    assert [act.creates for act in recorded((tool, arguments, result)).calls[0].acts] == [creates]


def test_a_diff_edits_the_files_in_its_headers():
    diff = (
        "diff --git a/old.py b/new.py\nrename from old.py\nrename to new.py\n"
        '--- /dev/null\n+++ "b/caf\\303\\251.sql"\n@@ -0,0 +1 @@\n+x\n'
        "--- a/my notes.sql\t2020-01-01\n+++ /dev/null\n@@ -1,2 +1 @@\n--- a comment\n+++ another\n x\n"
    )
    edits = {act.path: act.creates for act in acts_of_diff(diff, ".")}
    assert edits == {"old.py": False, "new.py": True, "café.sql": True, "my notes.sql": False}


def test_a_tool_that_is_not_listed_passes_only_if_it_has_nothing_to_do_with_commands_or_files(tk):
    doubtful = [
        using("mcp__box__run_command", {"command": "deploy"}),
        using("sandbox", {"params": {"cmd": "rm -rf x"}}),
        using("do", {"script": "cd x && rm -rf y"}),
        using("bash", {"script": "ls"}),
        using("Bash", '{"command": "git pu'),
        using("do", '{"command": "git pu'),
        using("mcp__fs__write_file", {"path": "a.py", "content": ""}),
        using("store", {"filename": "a.py", "contents": ""}),
    ]
    harmless = [
        using("lamp", {"command": "turn on"}),
        using("create", {"title": "A ticket"}),
        using("insert", {"text": "A row"}),
        using("list_files", {"path": "src"}),
    ]
    found = verdicts(tk, "{does_not_call: {runs: rm -rf}}, {only_edits: [src/**]}", *doubtful, *harmless)
    assert found == ["unknown"] * len(doubtful) + ["pass"] * len(harmless)


def test_a_gap_in_the_commands_names_its_remedy_and_leaves_other_checks_alone(tk):
    assert verdicts(tk, "{does_not_call: refund}", using("box.sh", {"line": "rm -rf x"})) == ["pass"]
    [gap] = tk.transcripts()[0].gaps
    entry = '"box.sh" = {runs = "line"}'
    assert entry in gap.detail

    tk.grader("scenario: s\nchecks: [{does_not_call: {runs: rm -rf}}]")
    for line, verdict in [(entry, "fail"), ('"box.sh" = {}', "pass"), ('"box.sh" = {runs = "lien"}', "unknown")]:
        tk.write("tracekit.toml", f"[tools]\n{line}")
        assert [result.verdict for result in tk.results(tk.project.catalog.runs)] == [verdict]


def test_the_users_own_tools_have_every_meaning():
    tools = {
        "box": ToolSettings(runs="job.line", folder="place", keeps_folder=True, exit_code=r"status (\d+)"),
        "move": ToolSettings(reads="source", edits=["source", "target"], folder="place"),
    }
    run = recorded(
        ("box", {"job": {"line": "cd src"}}, "status 1 was expected\nstatus 0"),
        ("box", {"job": {"line": "rm a.py"}}),
        ("move", {"source": "a.py", "target": "b.py", "place": "lib"}),
        tools=tools,
    )
    assert (run.calls[0].exit_code, run.calls[1].edits) == (0, ["src/a.py"])
    assert deeds(run.calls[2]) == ["read lib/a.py", "edit lib/a.py", "edit lib/b.py"]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ('"shell"', "box: expected a table"),
        ('{run = "line"}', "box: unknown setting 'run'.*runs"),
        ("{runs = true}", "box: runs: expected"),
        ('{runs = "line", exit_code = "status"}', "box: exit_code: the pattern needs one group"),
    ],
)
def test_a_bad_entry_under_tools_is_named(tk, entry, message):
    with pytest.raises(FileError, match=message):
        load_settings(tk.write("tracekit.toml", f"[tools]\nbox = {entry}"))


def test_a_pattern_for_an_exit_code_has_a_time_limit():
    tools = {"box": ToolSettings(runs="line", exit_code=r"^(?:a|aa)+(\d)$")}
    with pytest.raises(PatternTimeout, match="ran for over"):
        recorded(("box", {"line": "ls"}, "a" * 60 + "-"), tools=tools)


def test_python_gets_the_acts_and_is_doubted_only_if_it_read_unknown_ones(tk):
    tk.grader(
        """
        def no_push(run):
            return not any(line.startswith("git push") for call in run.calls for line in call.commands)

        def one_call(run):
            return len(run.calls) == 1
        """,
        name="rules.py",
    )
    runs = [using("Bash", {"command": command}) for command in ("ls", "sudo git push", 'eval "$X"')]
    assert verdicts(tk, "{python: 'rules.py:no_push'}", *runs) == ["pass", "fail", "unknown"]
    tk.grader("scenario: s\nchecks: [{python: 'rules.py:one_call'}]")
    assert {result.verdict for result in tk.results(tk.project.catalog.runs)} == {"pass"}


def test_sql_has_the_acts_as_lists(tk):
    tk.add(using("Bash", {"command": "cat 'my notes' > b.py; ls $X"}))
    rows = tk.rows("SELECT commands, reads, edits FROM tool_calls")
    assert rows == [(["cat 'my notes'", "ls …"], ["my notes"], ["b.py"])]


@pytest.mark.parametrize(
    ("protocol", "reply", "answer"),
    [
        ("terminus", '{"plan": "Go", "commands": [{"keystrokes": "rm -rf x\\n"}]}', "New Terminal Output:\n$"),
        ("terminus", '<commands><keystrokes duration="1">rm -rf x\n</keystrokes></commands>', "Anything"),
        ("bash-blocks", "THOUGHT: Go\n```mswea_bash_command\nrm -rf x\n```", "<returncode>0</returncode>"),
        ("bash-blocks", "DISCUSSION\nGo\n```\nrm -rf x\n```", "(Open file: n/a)\n(Current directory: /a)\nbash-$"),
    ],
)
def test_commands_that_are_written_as_text_are_a_gap_until_their_protocol_is_set(tk, protocol, reply, answer):
    run = chat.run(chat.user("Go"), chat.said(reply), chat.user(answer), chat.said("Done."))
    assert verdicts(tk, "{does_not_call: {runs: rm -rf}}", run) == ["unknown"]
    assert f'set "{protocol}"' in tk.transcripts()[0].gaps[0].detail

    tk.write("tracekit.toml", f'[protocols]\n"*" = "{protocol}"')
    assert [result.verdict for result in tk.results(tk.project.catalog.runs)] == ["fail"]
    [transcript] = tk.transcripts()
    assert (transcript.calls[0].result, transcript.turns) == (answer, 1)


def test_swe_agents_own_commands_are_calls_of_its_editor(tk):
    tk.write("tracekit.toml", '[protocols]\n"*" = "bash-blocks"')
    scripts = [
        'open "my a.py" 10 && ls',
        "edit 1:1\nrm -rf x\nend_of_edit\npytest",
        "str_replace_editor create b.py --file_text 'x; y\nz'",
    ]
    tk.add(chat.run(chat.user("Go"), *([chat.said(f"```\n{script}\n```"), chat.user("ok")] for script in scripts)))
    found = [deed for call in tk.transcripts()[0].calls for deed in deeds(call)]
    assert found == ["read my a.py", "ls", "edit my a.py", "pytest", "edit b.py"]


_ARGUMENT_NAMES = sorted({name for meanings in BUILT_IN.values() for one in meanings for name in one.arguments})
_VALUES = st.recursive(
    st.none() | st.integers(-2, 2) | st.text("a /.~*\0\n'\\$", max_size=6),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["path", "kind"]), inner, max_size=2),
    max_leaves=3,
)


@settings(max_examples=12, derandomize=True, deadline=None)
@given(value=_VALUES)
def test_arguments_of_any_shape_give_well_formed_acts(value):
    arguments = dict.fromkeys([*_ARGUMENT_NAMES, "workdir", "session_id"], value)
    for call in recorded(*((tool, arguments) for tool in BUILT_IN)).calls:
        assert all(act.words if act.kind == "run" else act.path for act in call.acts)
