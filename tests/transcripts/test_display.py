"""What calls, results and messages are taken to be, for a reader."""

import json

import pytest

from tests.support.chat import run, used, user
from tracekit.core.transcript import Call, Message
from tracekit.core.workspace import FileChange
from tracekit.providers.drafts import attachment
from tracekit.reports.highlighting import highlight_code
from tracekit.reports.markdown_text import render_markdown
from tracekit.transcripts.display.bodies import Body, head_and_tail, with_letters_unescaped
from tracekit.transcripts.display.calls import describe_call
from tracekit.transcripts.display.diffs import diff_lines
from tracekit.transcripts.display.messages import describe_attachment, describe_text
from tracekit.transcripts.display.results import describe_result
from tracekit.workspaces.captions import file_title

PATCH = "*** Update File: a.py\n@@\n-x = 1\n+x = 2\n+y = 3"
CODEX_FAILURE = "Chunk ID: 7a\nWall time: 0.1 seconds\nProcess exited with code 2\nOutput:\nno rule\n"
EDITS = [{"old_string": "a", "new_string": "b", "replace_all": True}, {"old_string": "c", "new_string": ""}]
PLAN = {"plan": [{"step": "read", "status": "completed"}, {"step": "fix", "status": "pending"}]}
# A call's tool, arguments and result, and then its headline, details and bodies.
CALLS = [
    ("Bash", {"command": "pytest", "timeout": 5}, "Exit code 1\nF", "$ pytest ✗ 1", "Bash · timeout: 5", []),
    (
        "exec_command",
        {"cmd": "make", "workdir": "/a/b/c/d", "yield_time_ms": 9},
        CODEX_FAILURE,
        "$ make ✗ 2",
        "exec_command · workdir: …/c/d",
        [],
    ),
    ("shell", {"command": ["bash", "-lc", "ls | wc"]}, "3", "$ ls | wc", "shell", []),
    ("shell", {"command": ["publish", "-c", "x"]}, "3", "$ publish -c x", "shell", []),
    (
        "Edit",
        {"file_path": "a.py", "old_string": "a\n", "new_string": "a"},
        "",
        "edit a.py −1",
        "Edit",
        [Body("diff", " a\n-")],
    ),
    ("bash", {"command": "cd a\nls"}, "", "$ cd a …", "bash", [Body("code", "cd a\nls", language="bash")]),
    (
        "apply_patch",
        {"input": f"*** Begin Patch\n{PATCH}\n*** End Patch\n"},
        "",
        "edit a.py +2 −1",
        "apply_patch",
        [Body("diff", PATCH)],
    ),
    (
        "Edit",
        {"file_path": "a.py", "old_string": "a\n-- b", "new_string": "a\n++ c"},
        "",
        "edit a.py +1 −1",
        "Edit",
        [Body("diff", " a\n--- b\n+++ c")],
    ),
    (
        "MultiEdit",
        {"file_path": "a.py", "edits": EDITS},
        "",
        "edit a.py +1 −2",
        "MultiEdit",
        [Body("diff", "@@ replace_all\n-a\n+b\n@@\n-c")],
    ),
    (
        "str_replace_editor",
        {"command": "create", "path": "a.py", "file_text": "x\ny\n"},
        "",
        "create a.py +2",
        "str_replace_editor",
        [Body("code", "x\ny\n", language="py")],
    ),
    (
        "file_change",
        {"changes": {"a.py": {"add": {"content": "x\n"}}}},
        "",
        "edit a.py +1",
        "file_change",
        [Body("diff", "*** Add File: a.py\n+x")],
    ),
    ("Read", {"file_path": "a.py", "limit": 9}, "x", "read a.py", "Read · limit: 9", []),
    ("mail", {"body": "a\nb"}, "", "mail", "", [Body("text", "a\nb", label="body")]),
    ("update_plan", PLAN, "", "update_plan", "", [Body("text", "[x] read\n[ ] fix")]),
    ("edit", {"order": 7}, "", "edit", "", []),
    ("Bash", {"command": {"not": "text"}}, "", "Bash", "", []),
    ("Bash", '{"command": "cut', "", "Bash", "", []),
]


def text_of(spans):
    return "".join(text for text, _ in spans)


def test_each_agents_call_is_described_as_what_it_is(tk):
    tk.add(*(run(user("Go"), used(name, arguments, gives)) for name, arguments, gives, *_ in CALLS))
    transcripts = sorted(tk.transcripts(), key=lambda transcript: transcript.run.trial)
    views = [describe_call(transcript.calls[0]) for transcript in transcripts]
    assert [(text_of(view.headline), view.details, view.bodies) for view in views] == [row[3:] for row in CALLS]


def test_a_command_has_a_tick_only_if_all_of_it_is_known_to_have_succeeded(tk):
    endings = [
        ("cd a && pytest", "", " ✓"),
        ("pytest | tail", "=== 3 passed in 0.1s ===", " ✓"),
        ("pytest | tail", "=== 1 failed, 2 passed in 0.1s ===", " ✗ by its output"),
        ("make; echo done", "done", " exit 0"),
        ("make || true", "", " exit 0"),
    ]
    preamble = "Wall time: 0.1 seconds\nProcess exited with code 0\nOutput:\n"
    tk.add(run(user("Go"), *(used("exec_command", {"cmd": script}, preamble + text) for script, text, _ in endings)))
    [transcript] = tk.transcripts()
    assert [describe_call(call).ending[0] for call in transcript.calls] == [ending for *_, ending in endings]


def test_output_that_holds_a_reminders_tag_is_not_folded_away():
    reminder = "<system-reminder>Take care.</system-reminder>"
    output = f"x\n{reminder}\n1 failed"
    bodies = describe_result(Call("Bash", "{}", result=f"{output}\n{reminder}\n\n{reminder}\n"))
    assert [body.text for body in bodies] == [output, f"{reminder}\n\n{reminder}"]


@pytest.mark.parametrize(
    "text",
    [
        "Why is <system-reminder> in the log? Remove it.",
        "Strip `<system-reminder>` and `</system-reminder>`.",
        "# AGENTS.md instructions are stale. Rewrite them.",
    ],
)
def test_a_user_who_speaks_of_a_harnesss_text_is_not_folded_away(text):
    assert describe_text(text, Message("user")) == [Body("text", text)]


def test_a_change_of_line_ends_shows():
    def diff_of(old, new):
        return describe_call(Call("Edit", json.dumps({"file_path": "a", "old_string": old, "new_string": new}))).bodies

    assert diff_of("a\r\nb", "a\nb") == [Body("diff", "-a␍\n+a\n b")]
    assert diff_of("a\r\nb", "c\r\nb") == [Body("diff", "-a\r\n+c\r\n b")]
    change = FileChange(b"run.sh", "changed", before=b"a\nb\n", after=b"a\r\nb")
    assert file_title(change) == "changed run.sh (line ends from LF to CRLF, last newline removed)"


def test_a_result_is_its_output_with_its_own_line_breaks():
    failed = Call("exec_command", "{}", result=CODEX_FAILURE, exit_code=2)
    assert describe_result(failed) == [Body("text", "no rule\n")]
    assert describe_result(failed, whole=True) == [Body("text", CODEX_FAILURE)]

    wrapped = Call("run", "{}", result=json.dumps({"stdout": "a\nb", "stderr": "c"}))
    assert describe_result(wrapped) == [Body("text", "a\nb"), Body("code", '{"stderr":"c"}', language="json")]

    reminder = "<system-reminder>Take care.</system-reminder>"
    reminded = Call("Read", "{}", result=f"x\n{reminder}")
    assert describe_result(reminded) == [Body("text", "x"), Body("harness", reminder, label="system-reminder")]


def test_the_users_words_are_set_apart_from_a_harnesss():
    text = "# AGENTS.md instructions\n<INSTRUCTIONS>a</INSTRUCTIONS>\nfix it<system-reminder>b</system-reminder>"
    bodies = describe_text(text, Message("user"))
    assert [body.label or body.text for body in bodies] == ["AGENTS.md", "\nfix it", "system-reminder"]
    assert "".join(body.text for body in bodies) == text


@pytest.mark.parametrize(
    ("block", "words"),
    [
        ({"source": {"type": "base64", "media_type": "image/png", "data": "A" * 4000}}, "image/png · 3.0 kB"),
        ({"image_url": {"url": "data:image/jpeg;base64," + "A" * 400}}, "image/jpeg · 300 B"),
        ({"inlineData": {"mimeType": "image/gif", "data": "AAAAAA=="}}, "image/gif · 4 B"),
        ({"image_url": "https://example.com/a.png"}, "image · https://example.com/a.png"),
        ({}, "image"),
    ],
)
def test_an_image_is_one_line(block, words):
    assert describe_attachment(attachment("image", block)) == words


def test_only_the_names_before_a_hunk_are_a_diffs_header():
    kinds = [kind for kind, _ in diff_lines("--- a/x\n+++ b/x\n@@ -1 +1 @@\n--- old\n+++ new\n same")]
    assert kinds == ["file", "file", "hunk", "removed", "added", "context"]


def test_long_text_keeps_its_head_and_its_tail():
    assert head_and_tail("\n".join("abcdefghij"), lines=2, characters=50) == ("a\nb", "\nc\nd\ne\nf\ng\nh\n", "i\nj")
    assert head_and_tail("a" * 9 + "z", lines=2, characters=3) == ("aaa", "aaaa", "aaz")
    assert head_and_tail("a\nb\nc", lines=2, characters=50) == ("a\nb\nc", "", "")


def test_markdown_is_rendered():
    spans = render_markdown(
        "# Done\n\n- **two** `fix`es\n  3. more\n\n| a | bc |\n|-|-|\n| de | f |\n\n```py\nif x\n```"
    )
    assert text_of(spans) == "Done\n\n• two fixes\n  3. more\n\na  │ bc\n───┼───\nde │ f\n\n▏ py\n▏ if x"
    assert {("two", "bold"), ("fix", "cyan"), ("if", "magenta")} <= set(spans)


@pytest.mark.parametrize(
    "text",
    [
        "[docs](https://example.com) ![a](b.png) <b>c</b> &amp; [bold]d[/bold]\n\n[e]: https://example.com",
        "__init__.py, 2*3*4, src/*/*.py and C:\\_temp",
        "| a |\n|-|\n| b | one cell too many |",
        ">" * 50 + " deep",
        "*" * 3000 + "a" + "*" * 3000,
    ],
    ids=["links", "names", "ragged table", "deep quote", "deep emphasis"],
)
def test_what_markdown_would_hide_stays_as_written(text):
    assert text_of(render_markdown(text)) == text


@pytest.mark.parametrize("language", ["py", "console", "no such language"])
def test_highlighting_changes_no_text(language):
    code = "\n$ def f():\n\treturn 'a" * 600
    assert text_of(highlight_code(code, language)) == code


@pytest.mark.parametrize(
    ("fields", "typed"),
    [
        ({"message": "review is running…", "name": "/review", "args": "a < b\nand c"}, "/review a < b\nand c"),
        ({"name": "/clear", "message": "clear", "args": ""}, "/clear"),
    ],
)
def test_a_slash_command_is_shown_as_it_was_typed(fields, typed):
    text = "\n".join(f"<command-{name}>{value}</command-{name}>" for name, value in fields.items())
    assert describe_text(text, Message("user")) == [Body("text", typed)]
    assert describe_text(text, Message("user"), whole=True) == [Body("text", text)]


def test_text_that_repeats_a_slash_commands_tag_is_shown_whole():
    text = "<command-name>/review</command-name><command-args>one</command-args><command-args>two</command-args>"
    assert describe_text(text, Message("user")) == [Body("text", text)]


def test_a_links_target_is_dim_and_still_there():
    spans = render_markdown("See [calc.py](src/calc.py:10), or f(x).")
    drawn = [span for span in spans if span[0]]
    assert drawn == [("See [calc.py]", ""), ("(src/calc.py:10)", "dim"), (", or f(x).", "")]


def test_a_failed_calls_result_has_its_error_without_the_tags():
    result = "<tool_use_error>File has not been read yet.</tool_use_error>"
    call = Call("Edit", "{}", result=result, ok=False)
    assert describe_result(call) == [Body("text", "File has not been read yet.")]
    assert describe_result(call, whole=True) == [Body("text", result)]


@pytest.mark.parametrize(
    ("recorded", "shown"),
    [
        (r'{"city": "\u6771\u4EAC \ud83d\ude00", "n": 1.50}', '{"city": "東京 😀", "n": 1.50}'),
        (r'["\\u00e9", "\\\u00e9"]', r'["\\u00e9", "\\é"]'),
        (r'["\u0022 \u001b \u202e \u200b \ud83d"]', None),
        (r"not JSON: \u00e9 \users", None),
    ],
)
def test_only_the_visible_letters_of_json_are_unescaped(recorded, shown):
    assert with_letters_unescaped(recorded) == (shown or recorded)


def test_reminders_in_a_row_are_folded_as_one():
    reminders = "<system-reminder>One.</system-reminder>\n<system-reminder>Two.</system-reminder>"
    bodies = describe_text(f"{reminders}Fix it", Message("user"))
    assert bodies == [Body("harness", reminders, label="system-reminder"), Body("text", "Fix it")]
