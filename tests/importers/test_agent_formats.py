"""Tests of the importers for Gemini CLI, OpenCode, Cursor and ShareGPT."""

import gzip
import io
from copy import deepcopy

import pytest

from tests.importers import agent_samples as sample
from tests.importers.agent_samples import (
    AGENT_SAMPLES,
    cursor_line,
    cursor_use,
    gemini_call,
    gemini_reply,
    gemini_user,
    opencode_export,
    opencode_message,
    opencode_step,
    opencode_tool,
    sharegpt,
    text,
)
from tests.importers.samples import ARGS, ASKED, REPLY, RESULT, SAMPLES, document, imported, lines
from tracekit.core.gaps import UNSEEN_SUB_AGENT
from tracekit.importers.files.inputs import InputFile
from tracekit.importers.formats import IMPORTERS, detect_format
from tracekit.importing.files import import_files

NEVER_ENDED = "its last turn never ended"


def opened(content):
    return InputFile("input", io.BytesIO(content), on_bad=lambda error: None)


def logs(records, format=None):
    """Read records without a store."""
    source = opened(lines(records))
    importer = IMPORTERS[format or detect_format(source)]
    return [importer.read(run.record) for run in importer.split(source)]


def gaps_of(log):
    return [*log.gaps, *(gap for message in log.messages for gap in message.gaps)]


def call_names(read):
    return [call.name for call in read.calls]


@pytest.mark.parametrize("name", AGENT_SAMPLES)
def test_every_form_tells_the_same_story(tk, name):
    records = AGENT_SAMPLES[name]
    assert detect_format(opened(lines(records))) == name.split()[0]
    [read] = imported(tk, records)
    result = None if name == "cursor transcript" else RESULT
    assert [(call.name, call.args, call.result) for call in read.calls] == [("weather", ARGS, result)]
    assert (read.reply, read.run.model_calls, read.turns, read.run.incomplete) == (REPLY, 2, 1, None)
    assert not [gap for gap in read.gaps if {"calls", "text", "arguments"}.intersection(gap.hides)]
    if name.split()[1] in ("json", "lines", "stream", "export", "events"):
        assert (read.run.input_tokens, read.run.output_tokens) == (20, 8)

    saved_on_windows = lines(records).decode().replace("\n", "\r\n").encode("utf-16")
    assert len(imported(tk, gzip.compress(saved_on_windows))) == 1
    assert len(imported(tk, document(records))) == 1


@pytest.mark.parametrize("name", SAMPLES)
def test_other_formats_are_not_taken(name):
    assert detect_format(opened(SAMPLES[name])) not in ("gemini-cli", "opencode", "cursor", "sharegpt")


def paths_in(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, child in children:
        yield (*path, key)
        yield from paths_in(child, (*path, key))


def with_value(records, path, value):
    changed = deepcopy(records)
    parent = changed
    for key in path[:-1]:
        parent = parent[key]
    parent[path[-1]] = value
    return changed


@pytest.mark.parametrize("name", AGENT_SAMPLES)
def test_a_value_of_any_type_anywhere_is_no_crash(name):
    records = AGENT_SAMPLES[name]
    for path in paths_in(records):
        for value in (None, 7, "", [[]], {"a": {}}):
            logs(with_value(records, path, value), name.split()[0])


@pytest.mark.parametrize("name", [name for name in AGENT_SAMPLES if "glaive" not in name])
def test_an_unknown_type_or_role_anywhere_is_a_gap(name):
    records = [record for record in AGENT_SAMPLES[name] if record != gemini_reply(2)]  # a later line replaces it
    known_gaps = gaps_of(logs(records)[0])
    for path in paths_in(records):
        if path[-1] in ("type", "role", "from"):
            for log in logs(with_value(records, path, "novel"), name.split()[0]):
                assert [gap for gap in gaps_of(log) if gap not in known_gaps], path


@pytest.mark.parametrize(
    "early, whole",
    [
        (sample.GEMINI_LINES[:5], sample.GEMINI_LINES),
        ([sample.gemini_header(messages=[gemini_user(1, ASKED), gemini_reply(2)])], [sample.GEMINI_JSON]),
        ([sample.gemini_header(messages=sample.GEMINI_MESSAGES[:2])], sample.GEMINI_LINES),
        (sample.GEMINI_STREAM[:3], sample.GEMINI_STREAM),
        ([opencode_export(*sample.OPENCODE_MESSAGES[:2])], [opencode_export(*sample.OPENCODE_MESSAGES)]),
        (sample.OPENCODE_EVENTS[:2], sample.OPENCODE_EVENTS),
        (sample.CURSOR[:2], sample.CURSOR),
        (sample.CURSOR_STREAM[:3], sample.CURSOR_STREAM),
    ],
)
def test_a_session_that_grows_stays_one_run(tk, early, whole):
    [first] = imported(tk, early)
    assert first.run.incomplete == NEVER_ENDED
    imported(tk, whole)
    [read] = imported(tk, early)
    assert (read.run.id, read.reply, read.run.incomplete) == (first.run.id, REPLY, None)


DELETES = [gemini_user(6, "Delete it."), gemini_reply(7, "", gemini_call("delete", id="c2"))]


def test_gemini_leaves_out_what_the_user_rewound(tk):
    [read] = imported(tk, [*sample.GEMINI_LINES, *DELETES, gemini_reply(8, "Gone."), {"$rewindTo": "m6"}])
    assert (call_names(read), read.reply, read.run.incomplete) == (["weather"], REPLY, None)


def test_gemini_keeps_the_calls_of_a_turn_that_it_rolled_back_itself(tk):
    results = gemini_user(8, gemini_call("delete", id="c2")["result"])
    [read] = imported(tk, [*sample.GEMINI_LINES, *DELETES, results, {"$rewindTo": "m6"}])
    assert (call_names(read), read.run.incomplete) == (["weather", "delete"], NEVER_ENDED)


SUMMARY = [
    gemini_user(6, [{"text": "<state_snapshot>We talked.</state_snapshot>"}]),
    gemini_user(7, [{"text": "Got it."}]) | {"type": "gemini"},
    gemini_user(8, [{"text": ASKED}]),
    gemini_user(9, [{"functionCall": {"id": "c1", "name": "weather", "args": ARGS}}]) | {"type": "gemini"},
]


@pytest.mark.parametrize(
    "edit",
    [
        [{"$set": {"messages": SUMMARY}}],
        [*SUMMARY, {"$patch": {"removeIds": ["m1", "m2", "m3", "m5"]}}],
        [{"$patch": {"updates": [{"id": "m2", "toolCalls": [{"id": "c1", "result": "masked"}]}]}}],
    ],
)
def test_gemini_edits_of_the_context_neither_undo_nor_repeat_anything(tk, edit):
    [read] = imported(tk, [*sample.GEMINI_LINES, *edit])
    assert [(call.name, call.result) for call in read.calls] == [("weather", RESULT)]
    assert (read.reply, read.turns, read.run.model_calls, read.run.incomplete) == (REPLY, 1, 2, None)


@pytest.mark.parametrize(
    "output, status, outcome",
    [
        ("Output: no\nError: (none)\nExit Code: 2\nSignal: 0\nProcess Group PGID: 9", "success", (False, 2)),
        ("<untrusted_context>\nOutput: no\nExit Code: 3\n</untrusted_context>", "success", (False, 3)),
        ("Output: a\nExit Code: 1\nb\nProcess Group PGID: 9", "success", (True, 0)),
        ("Output: \nSignal: 9\nProcess Group PGID: 9", "success", (False, None)),
        ("Command moved to background", "success", (None, None)),
        ("Denied", "cancelled", (False, None)),
    ],
)
def test_gemini_commands_have_their_exit_codes(tk, output, status, outcome):
    reply = gemini_reply(2, "", gemini_call("run_shell_command", output, status=status))
    [read] = imported(tk, [sample.gemini_header(), gemini_user(1, ASKED), reply])
    assert [(call.ok, call.exit_code) for call in read.calls] == [outcome]


@pytest.mark.parametrize(
    "records",
    [
        [*sample.GEMINI_LINES[:6], gemini_user(4, "No quota") | {"type": "error"}],
        [*sample.GEMINI_STREAM[:4], {"type": "result", "status": "error", "error": {"message": "No quota"}}],
        [*sample.CURSOR[:3], {"type": "turn_ended", "status": "error", "error": "No quota"}],
        [*sample.CURSOR_STREAM[:4], sample.cursor_event("result", subtype="error", result="No quota")],
        [*sample.OPENCODE_EVENTS, {"type": "error", "sessionID": "ses_1", "error": {"data": {"message": "No quota"}}}],
        [opencode_export(opencode_message(2, "assistant", [], error={"data": {"message": "No quota"}}))],
    ],
)
def test_a_session_that_failed_is_incomplete(records):
    assert [log.incomplete for log in logs(records)] == ["its last turn failed (No quota)"]


@pytest.mark.parametrize(
    "records",
    [
        [sample.gemini_header(), gemini_reply(2, "", gemini_call("reviewer", agentId="g2"))],
        [sample.gemini_header(), gemini_reply(2, "", gemini_call("codebase_investigator"))],
        [sample.GEMINI_STREAM[0], sample.GEMINI_STREAM[2] | {"tool_name": "invoke_agent"}],
        sample.opencode_events(*opencode_step(opencode_tool("task"))),
        [cursor_line("assistant", cursor_use("Task"))],
        sample.cursor_call_events("taskToolCall", {"success": {}}, args={}),
    ],
)
def test_a_sub_agent_that_is_not_in_the_log_is_a_gap(records):
    [log] = logs(records)
    assert [gap.kind for gap in log.gaps if gap.conversation == UNSEEN_SUB_AGENT] == ["missing"]


def test_opencode_reads_exit_codes_invalid_calls_and_several_steps_in_one_message(tk):
    parts = [
        *opencode_step(opencode_tool("bash", metadata={"exit": 3}), reason="tool-calls"),
        *opencode_step(opencode_tool("invalid", input={"tool": "drop"}), reason="tool-calls"),
        *opencode_step(opencode_tool("read", status="error", error="No file"), reason="tool-calls"),
        *opencode_step(text("Sun"), reason="length", total=None, output=4),
    ]
    [read] = imported(tk, [opencode_export(sample.OPENCODE_MESSAGES[0], opencode_message(2, "assistant", parts))])
    outcomes = [(call.name, call.ok, call.exit_code) for call in read.calls]
    assert outcomes == [("bash", False, 3), ("drop", False, None), ("read", False, None)]
    assert (read.run.model_calls, read.run.output_tokens, read.run.cost) == (4, 16, 2)
    assert [gap.kind for gap in read.gaps] == ["missing", "cut-short"]


def test_opencode_summaries_commands_and_undone_turns_are_not_the_agents_answer(tk):
    export = opencode_export(
        *sample.OPENCODE_MESSAGES,
        opencode_message(6, "user", [text("The following tool was executed by the user", synthetic=True)]),
        opencode_message(7, "assistant", [opencode_tool("bash")], finish="stop"),
        opencode_message(8, "user", [{"type": "compaction"}]),
        opencode_message(9, "assistant", opencode_step(text("So far: weather.")), summary=True),
        opencode_message(10, "user", [text("Delete it.")]),
        opencode_message(11, "assistant", opencode_step(opencode_tool("delete"))),
        revert={"messageID": "msg_10"},
    )
    [read] = imported(tk, [export])
    assert (call_names(read), read.reply, read.turns, read.run.incomplete) == (["weather"], REPLY, 1, None)


def test_a_sanitized_opencode_export_does_not_replace_the_whole_one(tk):
    imported(tk, [opencode_export(*sample.OPENCODE_MESSAGES)])
    runs = imported(tk, [opencode_export(*sample.OPENCODE_MESSAGES, directory="[redacted:session-directory:ses_1]")])
    assert sorted([gap.kind for gap in read.gaps] for read in runs) == [[], ["redacted"]]


def test_opencode_exports_may_begin_with_its_banner(tk):
    [read] = imported(tk, b"Exporting session: ses_1" + document(opencode_export(*sample.OPENCODE_MESSAGES)))
    assert read.reply == REPLY


def test_cursor_keeps_its_own_words_apart_from_the_users(tk):
    notice = "<system_notification>Done</system_notification><user_query>Briefly inform the user about the task result."
    imported(tk, sample.CURSOR)
    grown = [*sample.CURSOR[:3], cursor_line("user", text(f"{notice}</user_query>")), *sample.CURSOR[2:]]
    [read] = imported(tk, grown)
    assert [message.text for message in read.messages if message.role == "user" and not message.continues] == [ASKED]
    assert read.messages[0].text == "<timestamp>Sunday</timestamp>"
    assert read.run.model_calls == 3


def test_cursor_shows_the_tool_behind_an_mcp_call(tk):
    request = {"server": "git", "toolName": "delete_repo", "arguments": {"name": "shop"}}
    [read] = imported(tk, [sample.CURSOR[0], cursor_line("assistant", cursor_use("CallMcpTool", request))])
    assert [(call.name, call.args) for call in read.calls][1:] == [("delete_repo", {"name": "shop"})]


def test_a_cursor_transcript_that_may_predate_recorded_calls_has_a_gap():
    [old] = logs([sample.CURSOR[0], sample.CURSOR[2]])
    [new] = logs([sample.CURSOR[0], *sample.CURSOR[2:]])
    assert ([gap.hides for gap in old.gaps], new.gaps) == ([("calls",)], [])


def test_cursor_calls_of_one_response_are_one_round(tk):
    failed = sample.cursor_call_events("shellToolCall", {"failure": {"exitCode": 2}}, "c2", args={"command": "ls"})
    [read] = imported(tk, [*sample.CURSOR_STREAM[:4], *failed, *sample.CURSOR_STREAM[4:]])
    assert [(call.ok, call.exit_code) for call in read.calls] == [(True, None), (False, 2)]
    assert read.run.model_calls == 2


@pytest.mark.parametrize("record", [sample.LLAMA_FACTORY, sample.HERMES, sample.GLAIVE])
def test_sharegpt_knows_the_tools_wherever_they_are_listed(record):
    assert [tool.name for tool in logs([record])[0].tools] == ["weather"]


def test_sharegpt_pairs_parallel_calls_with_their_results(tk):
    calls = "<think>Both.</think>[{'name': 'a', 'arguments': {'x': True}}, {'name': 'b', 'arguments': {}}]"
    [read] = imported(tk, [sharegpt(("human", ASKED), ("function_call", calls), ("observation", '["1", "2"]'))])
    assert [(call.name, call.args, call.result) for call in read.calls] == [("a", {"x": True}, "1"), ("b", {}, "2")]


@pytest.mark.parametrize(
    "record",
    [
        sharegpt(("gpt", '<tool_call>{"name": "drop", "argum')),
        sharegpt(("function_call", '{"arguments": {}}')),
        sharegpt(("gpt", {"text": "Hi"})),
        sharegpt(("human", ASKED), chosen={"value": "a"}, rejected={"value": "b"}),
        {"conversations": [{"from": "gpt", "value": "", "actions": ["drop"]}]},
    ],
)
def test_what_sharegpt_cannot_read_is_a_gap(record):
    [gap] = gaps_of(logs([record])[0])
    assert "calls" in gap.hides


def imported_folder(tk, files):
    for name, records in files.items():
        path = tk.write(f"logs/{name}", lines(records))
    import_files(tk.project, [next(folder for folder in path.parents if folder.name == "logs")])
    return tk.transcripts()


GEMINI_DELEGATES = gemini_reply(2, "", gemini_call("invoke_agent", args={"agent_name": "scout"}, agentId="g2"))
OPENCODE_TASK = opencode_tool("task", input={"subagent_type": "scout"}, metadata={"sessionId": "ses_2"})
OPENCODE_DELEGATES = opencode_export(
    opencode_message(1, "user", [text("Ask.")]),
    opencode_message(2, "assistant", opencode_step(OPENCODE_TASK, reason="tool-calls")),
    opencode_message(9, "assistant", opencode_step(text("Ok"))),
)
CURSOR_DELEGATES = cursor_line("assistant", cursor_use("Task", {"subagent_type": "scout", "prompt": ASKED}))


@pytest.mark.parametrize(
    "parent, sub_agent",
    [
        (
            {
                "session-1.jsonl": [
                    sample.gemini_header(),
                    gemini_user(1, "Ask."),
                    GEMINI_DELEGATES,
                    gemini_reply(9, "Ok"),
                ]
            },
            {"g1/g2.jsonl": [sample.gemini_header("g2", kind="subagent"), *sample.GEMINI_MESSAGES]},
        ),
        (
            {
                "t1/t1.jsonl": [
                    cursor_line("user", text("Ask.")),
                    CURSOR_DELEGATES,
                    cursor_line("assistant", text("Ok")),
                ]
            },
            {"t1/subagents/t2.jsonl": sample.CURSOR},
        ),
        (
            {"parent.json": [OPENCODE_DELEGATES]},
            {"child.json": [opencode_export(*sample.OPENCODE_MESSAGES, id="ses_2", parentID="ses_1")]},
        ),
    ],
)
def test_a_sub_agent_with_a_file_of_its_own_is_part_of_the_run(tk, parent, sub_agent):
    [alone] = imported_folder(tk, parent)
    [read] = imported_folder(tk, sub_agent)
    assert (read.run.id, read.reply, read.turns, read.run.incomplete) == (alone.run.id, "Ok", 1, None)
    assert call_names(read)[1:] == ["weather"]
    assert [conversation.agent for conversation in read.detail.conversations] == [None, "scout"]
    assert [gap for gap in alone.gaps if "calls" in gap.hides]
    assert not [gap for gap in read.gaps if "calls" in gap.hides]


def gemini_with_sub_agent(*messages):
    return {
        "session-1.jsonl": [sample.gemini_header(), gemini_user(1, "Ask."), GEMINI_DELEGATES, gemini_reply(9, "Ok")],
        "g1/g2.jsonl": [sample.gemini_header("g2", kind="subagent"), *messages],
    }


@pytest.mark.parametrize("calls", [[], [gemini_call("complete_task", id="c2")]])
def test_a_gemini_sub_agent_may_end_without_text(tk, calls):
    [read] = imported_folder(tk, gemini_with_sub_agent(*sample.GEMINI_MESSAGES[:2], gemini_reply(5, "", *calls)))
    assert not read.gaps


@pytest.mark.parametrize(
    "files",
    [
        gemini_with_sub_agent(*sample.GEMINI_MESSAGES[:2]),
        {
            "t1/t1.jsonl": [cursor_line("user", text("Ask.")), CURSOR_DELEGATES, cursor_line("assistant", text("Ok"))],
            "t1/subagents/t2.jsonl": sample.CURSOR[:2],
        },
        {
            "parent.json": [OPENCODE_DELEGATES],
            "child.json": [opencode_export(*sample.OPENCODE_MESSAGES[:2], id="ses_2", parentID="ses_1")],
        },
    ],
)
def test_a_sub_agent_whose_file_stops_in_the_middle_of_its_turn_may_have_made_more_calls(tk, files):
    [read] = imported_folder(tk, files)
    assert call_names(read)[1:] == ["weather"]
    assert [gap.detail for gap in read.gaps if "calls" in gap.hides] == [
        "the messages of the sub-agent 'scout' stop in the middle of its turn"
    ]
