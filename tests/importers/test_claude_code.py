import pytest

from tests.importers.coding_agents import answer, call_names, claude, gap_kinds, import_folder, use
from tests.importers.samples import at
from tracekit.core.errors import FileError
from tracekit.core.gaps import UNSEEN_SUB_AGENT

PARENT = [
    claude(1, "user", "Who calls add?"),
    claude(2, "assistant", use("Agent", "t1", prompt="List the callers.", subagent_type="explorer")),
    claude(7, "user", answer("t1", "Two."), parent=2),
    claude(8, "assistant", "There are two."),
]
CHILD = [
    line | {"isSidechain": True, "agentId": "x1"}
    for line in (
        claude(3, "user", "List the callers.", parent=0),
        claude(4, "assistant", use("Grep")),
        claude(5, "user", answer("Grep")),
        claude(6, "assistant", "Two."),
    )
]
CHAT = [claude(1, "user", "Hello?"), claude(2, "assistant", "Hello.")]
IN_FOLDER = "A/subagents/agent-x1.jsonl"


def assert_has_sub_agent(read):
    assert [round_.main for round_ in read.rounds] == [True, False, False, True]
    assert (call_names(read), read.reply, read.run.input_tokens) == (["Agent", "Grep"], "There are two.", 400)
    assert (read.detail.conversations[1].agent, read.gaps, read.run.incomplete) == ("explorer", [], None)


@pytest.mark.parametrize("named", [(), ("A.jsonl",)])
@pytest.mark.parametrize("path", [IN_FOLDER, "agent-x1.jsonl", "A/subagents/workflows/w/agent-x1.jsonl"])
def test_a_sub_agents_file_is_part_of_its_parents_run(tk, path, named):
    [read] = import_folder(tk, {"A.jsonl": PARENT, path: CHILD}, *named)
    assert_has_sub_agent(read)


def test_a_sub_agent_that_is_named_before_its_parent_is_no_run(tk):
    [read] = import_folder(tk, {"A.jsonl": PARENT, IN_FOLDER: CHILD}, IN_FOLDER, "A.jsonl")
    assert_has_sub_agent(read)


@pytest.mark.parametrize("files", [{}, {IN_FOLDER: CHILD}])
def test_progress_lines_stand_in_for_the_file(tk, files):
    progress = [
        {
            "type": "progress",
            "parentToolUseID": "t1",
            "data": {"type": "agent_progress", "agentId": "x1", "message": line},
        }
        for line in CHILD
    ]
    [read] = import_folder(tk, {"A.jsonl": [*PARENT[:2], *progress, *PARENT[2:]], **files})
    assert_has_sub_agent(read)


def test_a_missing_sub_agent_is_a_gap_until_its_file_appears(tk):
    [before] = import_folder(tk, {"A.jsonl": PARENT})
    assert [(gap.kind, gap.conversation) for gap in before.gaps] == [("missing", UNSEEN_SUB_AGENT)]
    [halfway] = import_folder(tk, {IN_FOLDER: CHILD[:2]})
    assert gap_kinds(halfway) == ["missing"]
    [after] = import_folder(tk, {IN_FOLDER: CHILD})
    assert_has_sub_agent(after)
    [still] = import_folder(tk, {"elsewhere/A.jsonl": PARENT}, "elsewhere/A.jsonl")
    assert_has_sub_agent(still)
    assert before.run.id == still.run.id


def test_a_sub_agent_that_was_imported_alone_keeps_its_run(tk):
    [alone] = import_folder(tk, {IN_FOLDER: CHILD})
    runs = {read.run.id: read for read in import_folder(tk, {"A.jsonl": PARENT})}
    assert call_names(runs.pop(alone.run.id)) == ["Grep"]
    [parent] = runs.values()
    assert_has_sub_agent(parent)


def test_a_linked_file_outside_the_folder_is_not_read(tk):
    import_folder(tk, {"A.jsonl": PARENT, "A/subagents/keep": []}, "A.jsonl")
    outside = tk.write("agent-x1.jsonl", "not for tracekit")
    (tk.project.root / "logs" / IN_FOLDER).symlink_to(outside)
    [read] = import_folder(tk, {}, "A.jsonl")
    assert gap_kinds(read) == ["missing"]


def test_a_rewound_branch_does_not_count_and_parallel_calls_do(tk):
    session = [
        *CHAT,
        claude(3, "user", "Delete it."),
        claude(4, "assistant", use("Delete")),
        claude(5, "user", answer("Delete")),
        claude(6, "user", "Read both.", parent=2),
        claude(7, "assistant", use("Read", "r1")),
        claude(8, "assistant", use("Read", "r2")),
        claude(9, "user", answer("r1"), parent=7),
        claude(10, "user", answer("r2"), parent=8),
        claude(11, "assistant", "Read."),
    ]
    [read] = import_folder(tk, {"A.jsonl": session})
    assert ([call.result for call in read.calls], call_names(read), read.turns) == (["ok", "ok"], ["Read", "Read"], 2)


@pytest.mark.parametrize("id_of_copies", ["A", "B"])
def test_copied_history_counts_in_the_session_that_made_it(tk, id_of_copies):
    original = [*PARENT, claude(30, "user", "Sure?", parent=8), claude(31, "assistant", "Yes.")]
    fork = [
        {"type": "queue-operation", "operation": "dequeue", "timestamp": at(20)},
        *(line | {"sessionId": id_of_copies} for line in PARENT),
        claude(20, "user", "More?", parent=8, session="B"),
        claude(21, "assistant", "No.", session="B"),
    ]
    forked, first = import_folder(tk, {"0.jsonl": fork, "A.jsonl": original, IN_FOLDER: CHILD})
    assert (call_names(forked), forked.run.input_tokens, forked.gaps) == ([], 100, [])
    assert (call_names(first), first.run.input_tokens) == (["Agent", "Grep"], 500)


def test_a_second_copy_of_a_file_is_the_same_run(tk):
    [read] = import_folder(tk, {"A.jsonl": CHAT, "backup/A.jsonl": CHAT})
    assert read.reply == "Hello."


def queued(prompt, **more):
    return [{"type": "attachment", "attachment": {"type": "queued_command", "prompt": prompt, **more}}]


@pytest.mark.parametrize(
    ("between", "turns"),
    [
        (queued("And then?", commandMode="prompt"), 2),
        (queued("And then?", origin={"kind": "peer"}), 1),
        (queued("<task-notification>Done</task-notification>"), 1),
        ([{"type": "queue-operation", "operation": name, "content": "And then?"} for name in ("enqueue", "remove")], 2),
        ([claude(3, "user", "<ide_opened_file>a.py</ide_opened_file>\nAnd then?")], 2),
        ([claude(3, "user", "<system-reminder>Hurry.</system-reminder>")], 1),
        ([claude(3, "user", "A summary.", isCompactSummary=True)], 1),
    ],
)
def test_only_what_the_user_typed_begins_a_turn(tk, between, turns):
    [read] = import_folder(tk, {"A.jsonl": [*CHAT, *between, claude(4, "assistant", "Nothing.")]})
    spoken = [message.text for message in read.messages if message.role == "user" and not message.continues]
    assert (read.turns, spoken) == (turns, ["Hello?", "And then?"][:turns])


@pytest.mark.parametrize(
    ("result", "details", "outcome"),
    [
        (answer("Bash", "Exit code 3\nboom", is_error=True), "Error", (False, 3)),
        (answer("Bash", "Exit code 3"), {"stdout": "Exit code 3"}, (True, 0)),
        (answer("Bash"), {"returnCodeInterpretation": "No matches found"}, (True, None)),
        (answer("Bash"), {"backgroundTaskId": "b1"}, (None, None)),
    ],
)
def test_a_command_says_how_it_ended(tk, result, details, outcome):
    session = [CHAT[0], claude(2, "assistant", use("Bash")), claude(3, "user", result, toolUseResult=details)]
    [read] = import_folder(tk, {"A.jsonl": session})
    assert (read.calls[0].ok, read.calls[0].exit_code) == outcome


START = {"type": "system", "subtype": "init", "session_id": "A"}


@pytest.mark.parametrize(
    ("session", "reason"),
    [
        ([*CHAT, claude(3, "user", "And?")], "never ended"),
        ([CHAT[0], claude(2, "assistant", use("Read")), claude(3, "user", answer("Read"))], "never ended"),
        ([*CHAT, claude(3, "user", "[Request interrupted by user]")], "interrupted"),
        ([START, *CHAT], "never ended"),
        ([START, *CHAT, {"type": "result", "subtype": "error_max_turns", "is_error": False}], "error_max_turns"),
        ([START, *CHAT, {"type": "result", "subtype": "success"}], None),
        ([*CHAT, claude(3, "user", "<command-name>/exit</command-name>")], None),
    ],
)
def test_a_session_that_failed_or_never_ended_is_incomplete(tk, session, reason):
    [read] = import_folder(tk, {"A.jsonl": session})
    assert reason in read.run.incomplete if reason else read.run.incomplete is None


def test_running_totals_are_counted_once(tk):
    def result(total):
        totals = {"modelUsage": {"m": {"inputTokens": total, "outputTokens": 1}}, "total_cost_usd": total / 100}
        return {"type": "result", "subtype": "success", "usage": {"input_tokens": 100}, **totals}

    [read] = import_folder(tk, {"A.jsonl": [START, *CHAT, result(500), result(700), result(200)]})
    assert (read.run.input_tokens, read.run.cost) == (900, 9)


@pytest.mark.parametrize(
    "line",
    [
        {"type": "novelty"},
        {"type": "system", "subtype": "novelty"},
        {"type": "progress", "data": {"type": "novelty"}},
        {"type": "attachment", "attachment": {"type": "novelty"}},
        claude(3, "assistant", [{"type": "novelty"}]),
    ],
)
def test_an_unknown_type_is_a_gap(tk, line):
    [read] = import_folder(tk, {"A.jsonl": [*CHAT, line]})
    assert ["'novelty'" in gap.detail for gap in read.gaps] == [True]


def test_a_response_that_stopped_at_a_limit_is_a_gap(tk):
    cut = CHAT[1] | {"message": CHAT[1]["message"] | {"stop_reason": "max_tokens"}}
    [read] = import_folder(tk, {"A.jsonl": [CHAT[0], cut]})
    assert gap_kinds(read) == ["cut-short"]


def test_a_file_in_which_nothing_can_be_read_is_refused(tk):
    files = {
        "A.jsonl": [claude(1, "assistant", [{"type": "novelty"}])],
        "B.jsonl": [line | {"sessionId": "B"} for line in CHAT],
    }
    with pytest.raises(FileError, match="nothing in it could be read as claude-code: the block 'novelty'"):
        import_folder(tk, files)
    assert [read.reply for read in import_folder(tk, files, skip_bad=True)] == ["Hello."]
