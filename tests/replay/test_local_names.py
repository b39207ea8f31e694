"""A replay has another workspace and other ids. Its requests still match, and its responses name the new ones."""

import base64
import json
import random

import pytest

from tests.coding_agents.model import responses_stream
from tests.replay.stored_run import Run, called, result
from tests.support.calc import BROKEN
from tests.support.chat import user
from tests.support.upstream import Says, anthropic_body, anthropic_stream, openai_body, openai_stream, sse
from tracekit.core import jsonish
from tracekit.core.wire import eventstream
from tracekit.core.wire.events import read_events
from tracekit.replay.local_names import LocalNames

OLD = "/tmp/tracekit-old/my calc é"
NEW = "/var/longer/tracekit-new/my calc é"
OLD_SESSION = "265333cd-46c6-4362-8bfd-3346ab952bcf"
NEW_SESSION = "5a7ddc01-44aa-4f39-975b-7768c644503f"


def moved():
    names = LocalNames()
    names.add_workspaces([OLD], NEW)
    return names


def joined(body, *path):
    """Join the strings that a stream's events have at some path."""
    fragments = []
    for value in read_events(body).items:
        try:
            for key in path:
                value = value[key]
        except (KeyError, IndexError):
            continue
        fragments.append(value)
    return "".join(fragments)


def delta(fragment, index=0):
    return {"type": "content_block_delta", "index": index, "delta": {"partial_json": fragment}}


@pytest.mark.parametrize(
    ("stream", "path"),
    [
        (anthropic_stream, ["delta", "partial_json"]),
        (openai_stream, ["choices", 0, "delta", "tool_calls", 0, "function", "arguments"]),
    ],
)
def test_a_streamed_call_names_the_new_workspace(stream, path):
    body = b"".join(stream(Says(calls=[("Edit", {"file_path": f"{OLD}/a.py", "also": OLD})])))
    assert json.loads(joined(moved().renew(body), *path)) == {"file_path": f"{NEW}/a.py", "also": NEW}


def test_the_deltas_and_the_finished_item_of_a_response_agree():
    body = moved().renew(b"".join(responses_stream(Says(calls=[("exec", f"cat '{OLD}/a.py'")]), "m")))
    assert joined(body, "delta") == joined(body, "item", "input") == f"cat '{NEW}/a.py'"


@pytest.mark.parametrize("make_body", [anthropic_body, openai_body])
def test_a_whole_response_names_the_new_workspace(make_body):
    body = json.dumps(make_body(Says(f"See {OLD}", [("Read", {"paths": [OLD]})])), indent=2).encode()
    expected = body.replace(b"/tmp/tracekit-old", b"/var/longer/tracekit-new")
    assert json.loads(moved().renew(body)) == json.loads(expected)


def test_a_path_is_found_as_a_key_and_with_its_slashes_escaped():
    def call(folder):
        escaped = json.dumps({"path": folder}).replace("/", "\\/")
        return {"input": {"files": {f"{folder}/a.py": "x", "b.py": "y"}}, "arguments": escaped}

    assert moved().renew(json.dumps(call(OLD)).encode()) == jsonish.dumps(call(NEW)).encode()


def test_a_path_is_found_however_interleaved_calls_split_it():
    chance = random.Random(1)
    text = f"{OLD}{OLD}/a é {OLD[:-12]} {OLD}"
    for _ in range(100):
        events = []
        for index in (0, 1):
            cuts = sorted(chance.choices(range(len(text)), k=chance.randrange(30)))
            events.append([delta(text[start:end], index) for start, end in zip([0, *cuts], [*cuts, None], strict=True)])
        turns = [index for index in (0, 1) for _ in events[index]]
        chance.shuffle(turns)
        renewed = read_events(moved().renew(b"".join(sse([events[index].pop(0) for index in turns])))).items
        for index in (0, 1):
            fragments = [event["delta"]["partial_json"] for event in renewed if event["index"] == index]
            assert "".join(fragments) == text.replace(OLD, NEW)


def test_bedrocks_frames_are_rewritten_with_their_checksums():
    def frame(fragment):
        wrapped = base64.b64encode(json.dumps(delta(fragment)).encode()).decode()
        return eventstream.Frame(b"", json.dumps({"bytes": wrapped}).encode()).encode()

    torn = frame("more")[:20]
    body = moved().renew(frame(OLD[:9]) + frame(OLD[9:]) + torn)
    assert joined(body, "delta", "partial_json") == NEW
    assert body.endswith(torn)


@pytest.mark.parametrize(
    "body",
    [
        b"".join(anthropic_stream(Says("Nothing to change", thinking=f"Signed, in {OLD}"))),
        json.dumps({"parts": [{"text": OLD, "thought": True, "thoughtSignature": "c2ln"}]}).encode(),
        json.dumps({"reasoning_details": [{"text": OLD, "signature": "c2ln"}]}).encode(),
        b'data: {"text": "/tmp/tracekit-old/to',
        b"\xff no JSON",
        b"",
    ],
)
def test_what_needs_no_change_or_must_not_have_one_keeps_its_bytes(body):
    assert moved().renew(body) == body


def test_requests_match_across_workspaces_but_not_across_files():
    def prompt(folder, dashed, name):
        return [user(f"In {folder}, with notes in /notes/{dashed}/memory, fix {folder}/{name}")]

    run = Run([(prompt(OLD, "-tmp-tracekit-old-my-calc--", "a.py"), "Done")], local_names=moved())
    new_dashed = "-var-longer-tracekit-new-my-calc--"
    assert "fix [workspace]/b.py" in run.miss(prompt(NEW, new_dashed, "b.py"))
    assert run.answer(prompt(NEW, new_dashed, "a.py")) == "Done"


@pytest.mark.parametrize(
    ("introduction", "mention", "old", "new"),
    [
        ("Done.\nagentId: {0} (use SendMessage with to: '{0}')", "to\n{0}", "a4de46aeac5988f33", "aa3416ef68e447516"),
        (f"ID: {{0}}. See /t/{OLD_SESSION}/tasks/{{0}}.output", "task_id: {0}", "b6vr1csvx", "b05izwi42"),
        (f"Saved to: /t/{OLD_SESSION}/tool-results/{{0}}.txt", "cat {0}.txt", "bwr7tczd4", "bqz6c0msy"),
        ("Saved to: /t/{0}/tool-results/x.txt", "ls /t/{0}", OLD_SESSION, NEW_SESSION),
        ("See {0}/-calc/notes", "ls {0}/-calc", "/tmp/claude-0", "/private/tmp/claude-501"),
        ("Memory is at `{0}/.claude/projects/x`", "ls {0}/.claude/skills", "/root", "/home/runner"),
        ("- `r0` = `{0}/skills/.system`", "cat {0}/skills/a/SKILL.md", "/root/.codex", "/srv/codex"),
        ("Process running with session ID {0}\nOutput:", "write_stdin({{session_id:{0}}})", "47857", "9120"),
        (
            '{{"wall_time_seconds":0.25,"session_id":{0},"original_token_count":0}}',
            "const id = {0};",
            "47857",
            "9120",
        ),
    ],
)
def test_an_id_that_the_client_made_up_is_ignored_and_the_model_gets_to_use_the_new_one(
    introduction, mention, old, new
):
    def rounds(name):
        first = [user("Go"), called("one"), result("one", introduction.format(name))]
        return first, [*first, called("two", text=mention.format(name)), result("two", "ok")]

    stored_first, stored_second = rounds(old)
    run = Run([(stored_first, mention.format(old)), (stored_second, "Done")])
    first, second = rounds(new)
    assert run.answer(first) == mention.format(new)
    assert run.answer(second) == "Done"


def test_two_agents_keep_their_own_ids():
    def launched(*ids):
        return [user("Go"), *[result(f"call{number}", f"agentId: {name}") for number, name in enumerate(ids)]]

    run = Run([(launched("a111111111", "a222222222"), "Stop a222222222, not a111111111")])
    assert run.answer(launched("a333333333", "a444444444")) == "Stop a444444444, not a333333333"


def test_neighbouring_calls_of_a_whole_response_each_get_the_new_id():
    names = LocalNames()
    stored, sent = b"agentId: a111111111", b"agentId: a222222222"
    names.notice(stored)
    names.notice(sent)
    names.pair([stored], [sent])
    body = json.dumps(anthropic_body(Says(calls=[("Stop", {"ids": ["a111111111"] * 2})] * 2))).encode()
    assert json.loads(names.renew(body)) == json.loads(body.replace(b"a111111111", b"a222222222"))


def test_the_receipt_for_a_message_to_an_agent_is_ignored():
    def history(agent, receipt):
        pin = json.dumps({"pin": {"name": agent, "ref": receipt}}, separators=(",", ":"))
        return [user("Go"), result("one", f"agentId: {agent}"), result("two", pin)]

    assert Run([(history("a111111111", "2c71cd"), "Done")]).answer(history("a222222222", "1007de")) == "Done"


def test_text_that_only_looks_like_an_id_still_counts():
    def history(agent, commit):
        return [user("Go"), result("one", f"agentId: {agent}"), result("two", f"HEAD is {commit}")]

    run = Run([(history("a111111111", "a5e6f70"), "Done")])
    assert "+ HEAD is a5e6f71" in run.miss(history("a222222222", "a5e6f71"))


@pytest.mark.parametrize(
    ("was", "now", "other"),
    [
        ("1 passed in 0.01s", "1 passed in 61.52s (0:01:01)", "1 failed in 0.01s"),
        ("== 1 failed in 0.01s ==\n", "== 1 failed in 0.20s ==\n", "== 2 failed in 0.01s ==\n"),
        ("0 filtered out; finished in 0.00s", "0 filtered out; finished in 0.31s", "1 filtered out; finished in 0.00s"),
        ("Ran 2 tests in 0.001s\n\nOK", "Ran 2 tests in 0.030s\n\nOK", "Ran 3 tests in 0.001s\n\nOK"),
        ("1\nduration_ms: 118</usage>", "1\nduration_ms: 9</usage>", "2\nduration_ms: 118</usage>"),
        (
            '{"chunk_id":"6f3576","wall_time_seconds":0.25,"exit_code":0,"original_token_count":12}',
            '{"chunk_id":"77891e","wall_time_seconds":9.8e-6,"exit_code":0,"original_token_count":13}',
            '{"chunk_id":"6f3576","wall_time_seconds":0.25,"exit_code":1,"original_token_count":12}',
        ),
    ],
)
def test_how_long_a_tool_took_is_ignored_and_what_it_found_is_not(was, now, other):
    run = Run([([user("Go"), result("one", was)], "Done")])
    assert "A tool gave another result" in run.miss([user("Go"), result("one", other)])
    assert run.answer([user("Go"), result("one", now)]) == "Done"


@pytest.mark.parametrize(
    ("text", "was", "now"),
    [
        ("Assigned to agentId: {}", "a1000001", "a2000002"),
        ("Open /customers/{}/scratchpad", OLD_SESSION, NEW_SESSION),
        ("Delete /home/{}/.claude/projects/x", "alice", "bob"),
        ("The export is running with session ID {}", "1001", "2002"),
        ('{{"wall_time_seconds": {}}}', "1.5", "900"),
        ("Original token count: {}", "10", "90000"),
        ("She ran in {}s", "9.58", "12.01"),
        ("The backup finished in {}s", "1.5", "900.5"),
        ("Lap 3 passed in {}s, which is a record", "61.5", "75.0"),
    ],
)
def test_the_same_words_from_an_ordinary_agent_count(text, was, now):
    run = Run([([user(text.format(was))], "Done")], client="OpenAI/Python 2.0")
    assert now in run.miss([user(text.format(now))])


AGENT_THAT_SAYS_WHERE_IT_IS = """
import json, os, urllib.request
body = json.dumps({"model": "m", "messages": [{"role": "user", "content": os.getcwd()}]}).encode()
answer = json.load(urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body))
open(answer["choices"][0]["message"]["content"], "w").write("fixed")
"""


def test_a_replayed_edit_lands_in_the_new_copy(tk, upstream):
    source = tk.write("calc/calc.py", BROKEN)
    upstream.model = lambda request: Says(request["messages"][0]["content"] + "/calc.py")
    command = ["--workspace", "calc", "--jobs", 2, "--", *tk.script(AGENT_THAT_SAYS_WHERE_IT_IS)]
    tk("record", "--scenario", "s", "--repeat", 2, *command, status=0)
    tk("replay", "--name", "again", *command, status=0)
    edits = [change.after for run in tk.transcripts() for change in run.detail.workspace.diff.files]
    assert edits == [b"fixed"] * 4
    assert (source.read_text(), len(upstream.received)) == (BROKEN, 2)
