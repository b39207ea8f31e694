import pytest

from tests.support.chat import run, said, used, user
from tracekit.core.transcript import Call, Conversation, Detail, Message, Round, Step, Transcript
from tracekit.transcripts.outline import Outline


def test_a_result_is_shown_under_its_call(tk):
    tk.add(run(user("Go"), used("search"), said("Found"), user("Thanks"), said("Welcome")))
    (transcript,) = tk.transcripts()
    outline = Outline.of(transcript)
    assert [entry.position for entry in outline.entries if entry.is_under_call] == [2]
    assert [(entry.position, entry.turn) for entry in outline.top_level_entries] == [
        (0, 1),
        (1, 1),
        (3, 1),
        (4, 2),
        (5, 2),
    ]
    assert outline.conversations[0].entries == outline.top_level_entries


def test_what_is_set_apart_from_the_main_conversation(tk):
    tk.add(run(user("Go"), said("Yes")))
    (stored,) = tk.transcripts()
    detail = Detail(
        origin=stored.detail.origin,
        conversations=[Conversation(role="judge"), Conversation(main=True), Conversation()],
        messages=[
            Message("user", "Rate this", conversation=0),
            Message("system", "Be brief", conversation=1, seeded=True),
            Message("user", "An example", conversation=1, seeded=True),
            Message("assistant", "???", conversation=1),
            Message("user", "Find a title", conversation=2),
        ],
        steps=[Step(seq=1, response=3), Step(seq=2, ended="failed"), Step(seq=3)],
        toolsets=[],
    )
    outline = Outline.of(Transcript(stored.run, [Round(seq=1, message=3, malformed="no action")], {}, detail))
    assert [entry.conversation_kind for entry in outline.entries] == ["role", "main", "main", "main", "side"]
    assert [conversation.position for conversation in outline.other_conversations] == [0, 2]
    assert [entry.position for entry in outline.main_entries] == [1, 2, 3]
    assert [entry.position for entry in outline.entries if entry.is_seeded_history] == [2]
    assert outline.entries[3].remark == "malformed: no action"
    assert [step.seq for step in outline.unanswered_steps] == [2, 3]
    assert [step.seq for step in outline.broken_steps] == [2]


def outline_of_chain(tk, parents):
    """Outline a main conversation and some sub-agents, each begun by the one call of the conversation that is given."""
    tk.add(run(user("Go"), said("Yes")))
    (stored,) = tk.transcripts()
    sub_agents = [Conversation(agent="helper", relation="sub-agent", begun_by=(parent, 0)) for parent in parents]
    conversations = [Conversation(main=True), *sub_agents]
    calls = (Call("delegate", "{}"),)
    messages = [Message("assistant", calls=calls, conversation=position) for position in range(len(conversations))]
    detail = Detail(stored.detail.origin, conversations, messages, steps=[], toolsets=[])
    return Outline.of(Transcript(stored.run, [], {}, detail))


@pytest.mark.parametrize(
    ("parents", "depths", "order"),
    [
        pytest.param([0, 0, 1], [0, 1, 1, 2], [0, 1, 3, 2], id="a tree"),
        pytest.param([2, 1, 3], [0, 0, 0, 0], [0, 1, 2, 3], id="loops, as a damaged log may have"),
        pytest.param(range(7), [0, 1, 2, 3, 4, 5, 0, 0], list(range(8)), id="too deep"),
    ],
)
def test_each_sub_agent_is_shown_once_and_under_its_call_if_it_can_be(tk, parents, depths, order):
    outline = outline_of_chain(tk, parents)
    assert [conversation.depth for conversation in outline.conversations] == depths
    assert [entry.position for entry in outline.entries_as_nested] == order
