"""Long runs and crowds of like conversations are read rightly, with work in proportion to their size."""

import io
import random
import sys

import pytest
from msgspec.structs import replace

from tests.support.long_runs import DIALECTS, SHAPES, Said, Traffic, chained_run, long_run
from tracekit.core import prompts
from tracekit.core.settings import Settings
from tracekit.core.shared_list import SharedList
from tracekit.core.terminal import Screen
from tracekit.core.transcript import Call, Message
from tracekit.exporting.chat import chat_line
from tracekit.providers.fields import RequestFields
from tracekit.reports.show_requests import print_requests
from tracekit.transcripts.logs import Log, draft_from_log


def lines_run(work):
    """Count the lines of Python that some work takes."""
    count = 0

    def trace(frame, event, argument):
        nonlocal count
        count += 1
        return trace

    earlier = sys.gettrace()
    sys.settrace(trace)
    try:
        work()
    finally:
        sys.settrace(earlier)
    return count


def requests_shown(transcript):
    text = io.StringIO()
    print_requests(Screen(text), transcript)
    return text.getvalue()


@pytest.mark.parametrize(
    ("dialect", "shape"),
    [*((dialect, "marks") for dialect in DIALECTS), *(("openai-chat", shape) for shape in SHAPES[2:])],
)
def test_work_grows_with_the_rounds(dialect, shape, monkeypatch):
    # Sharing costs a little for each request, so both sizes must have it.
    monkeypatch.setattr(prompts, "_MIN_SHARED_RANGES", 8)

    def work(rounds):
        traffic = long_run(rounds, dialect, shape)

        def read_and_write():
            [transcript] = traffic.transcripts()
            assert transcript.reply == "All done."
            chat_line(transcript)
            requests_shown(transcript)

        return lines_run(read_and_write)

    assert work(150) < 2.9 * work(60)


@pytest.mark.parametrize("dialect", ["openai-chat", "anthropic"])
@pytest.mark.parametrize("shape", ["sub-agents", "clock"])
def test_a_history_is_not_gone_through_again_after_another_system_prompt(monkeypatch, dialect, shape):
    counts = []
    extended_alike = SharedList.extended_alike

    def counting(self, items, known):
        counts.append(len(items))
        return extended_alike(self, items, known)

    monkeypatch.setattr(SharedList, "extended_alike", counting)
    long_run(100, dialect, shape).transcripts()
    assert 200 <= sum(counts) < 500


def test_work_grows_with_a_chain_that_the_server_keeps():
    assert lines_run(chained_run(180).transcripts) < 3.5 * lines_run(chained_run(60).transcripts)


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("shape", ["marks", "clock", "cleared", "sub-agents"])
def test_pieces_are_read_as_the_whole_body_is(dialect, shape):
    traffic = long_run(36, dialect, shape)
    [by_pieces] = traffic.transcripts()
    traffic.exchanges = [replace(one, request_pieces=[one.request_body]) for one in traffic.exchanges]
    [whole] = traffic.transcripts()
    assert by_pieces.detail == whole.detail
    assert [call.result.count(f"line {number} ") for number, call in enumerate(by_pieces.calls)] == [40] * 36


@pytest.mark.parametrize(
    "pieces",
    [
        [b'{"messages":', b"[1", b",2,3", b"]}"],
        [b'{"messages":', b"[1", b",[2", b",3]", b"]}"],
        [b'{"messages":', b"[1", b",NaN", b"]}"],
        [b'{"messages":', b"[1", b",2", b'],"messages":[3]}'],
        [b'{"other":{"messages":', b"[1", b",2", b']},"messages":[3]}'],
        [b'{"messages":', b"[1", b",2", b'],"input":', b"[3", b"]}"],
        [b'{"messages":', b"[1", b",2", b"]"],
        [b'{"messages": ', b"[\n 1", b"\n, 2 ", b"\n]}"],
    ],
)
def test_a_body_is_read_alike_however_it_was_cut(pieces):
    def read(pieces):
        fields = RequestFields(pieces, {})
        return fields.get("messages"), fields.get("input"), fields.read_each("messages", lambda item: [item])

    assert read(pieces) == read([b"".join(pieces)])


def test_a_shared_list_behaves_as_a_list():
    chance = random.Random(1)
    pairs = [(SharedList.of([]), [])]
    for _ in range(300):
        shared, plain = chance.choice(pairs[-5:])
        count = max(len(plain) - chance.randrange(40), 0)
        added = chance.choices("ab", k=chance.randrange(50))
        shared = shared.first(count).extended(added)
        plain = plain[:count] + added
        other, other_plain = chance.choice(pairs)
        common = shared.common_length(other)
        assert plain[:common] == other_plain[:common]
        assert common == min(len(plain), len(other_plain)) or plain[common] != other_plain[common]
        assert (list(shared), list(reversed(shared)), shared[-3:]) == (plain, plain[::-1], plain[-3:])
        assert list(shared.flat_map("twice", lambda item: item * 2)) == [item for item in plain for _ in range(2)]
        pairs.append((shared, plain))


def like_conversations(count, client):
    """Begin many conversations alike, and only then carry each on, in another order."""
    traffic = Traffic()
    question = Said("user", "Roll a die.")
    calls = [Said("assistant", "Rolling.", f"call_{number:020}") for number in range(count)]
    for call in calls:
        traffic.ask([question], call)
    random.Random(1).shuffle(calls)
    for call in calls:
        start = [] if client == "trims" else [question]
        echo = call._replace(text="") if client == "edits" else call
        traffic.ask([*start, echo, Said("tool", call.id, call.id)], Said("assistant", f"Saw {call.id}"))
    return traffic


@pytest.mark.parametrize("client", ["echoes", "trims", "edits"])
def test_hundreds_of_like_conversations_are_kept_apart(client):
    runs = like_conversations(300, client).transcripts(scenario=None)
    assert len(runs) == 300
    for run in runs:
        [call] = run.calls
        assert (call.result, run.reply) == (call.id, f"Saw {call.id}")


@pytest.mark.parametrize("client", ["echoes", "trims", "edits"])
def test_work_grows_with_the_like_conversations(client):
    def work(count):
        traffic = like_conversations(count, client)
        return lines_run(lambda: traffic.transcripts(scenario=None))

    assert work(120) < 3.3 * work(40)


def test_hundreds_of_like_calls_that_fail_are_each_retried():
    traffic = Traffic()
    for reply in (None, Said("assistant", "Four.")):
        for _ in range(300):
            traffic.ask([Said("user", "Roll a die.")], reply)
    assert sum(run.run.retries for run in traffic.transcripts(scenario=None)) >= 300


def test_a_logged_result_finds_its_call_however_many_wait():
    calls = [Call("start", "{}", f"c{number}") for number in range(300)]
    messages = [Message("assistant", calls=(call,)) for call in calls]
    messages += [Message("tool", call.id, call_id=call.id) for call in calls]
    draft_from_log(Log(messages), "chat", Settings())
    assert [call.result for call in calls] == [call.id for call in calls]


@pytest.mark.parametrize("shape", ["plain", "sub-agents"])
def test_the_requests_of_a_long_run_show_each_message_once(shape):
    [transcript] = long_run(60, shape=shape).transcripts()
    shown = requests_shown(transcript)
    assert shown.count("Fix the failing test.") == 1
    assert shown.count("line 7 " * 39) == 1
    assert "… [0] to [" in shown.rpartition("Request ")[2]


def test_the_requests_of_a_short_run_are_shown_whole():
    [transcript] = long_run(5).transcripts()
    assert requests_shown(transcript).count("Fix the failing test.") == 6
