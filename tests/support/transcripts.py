"""Transcripts that are put together by hand, for tests of how they are shown."""

from msgspec.structs import replace

from tracekit.core.gaps import unknown_content
from tracekit.core.transcript import Call, Caveats, Conversation, Detail, Message, Reading, Round, Step, Transcript


def handed_over(stored):
    """Give a stored run a handoff, a sub-agent, every sort of call, gaps, doubt, and a reply that isn't its text."""
    calls = (
        Call("web_search", '{"query": "refunds"}', result="a page about refunds", run_by="provider", ok=True),
        Call("shell", '{"command": "ls"}', result="no such file", result_message=2, ok=False, exit_code=2),
        Call("read", '{"path": "a"}', nested=True),
    )
    messages = [
        Message("user", "Refund A17", turn=1),
        Message("assistant", "Let me look.Now the shell.", turn=1, calls=calls, order=(12, "call", 14, "call")),
        Message("tool", "no such file", turn=1, name="shell", ok=False, exit_code=2),
        Message("user", "Find the policy", turn=1, conversation=1),
        Message("assistant", "Thirty days", turn=1, conversation=1),
        Message("system", "You do billing", turn=1, conversation=2),
        Message("assistant", "<think>Hm</think>Refunded.", turn=1, conversation=2),
    ]
    conversations = [
        Conversation(main=True, agent="triage", relation="main"),
        Conversation(agent="researcher", relation="sub-agent", note="serves the call to shell in [1]", begun_by=(1, 1)),
        Conversation(main=True, agent="billing", relation="main", note="took over from conversation 1"),
    ]
    steps = [
        Step(seq=1, conversation=0, response=1, stop_reason="tool_use"),
        Step(seq=2, conversation=1, response=4),
        Step(seq=3, conversation=2, response=6, stop_reason="max_tokens"),
    ]
    rounds = [
        Round(seq=1, message=1, turn=1, text=messages[1].text, calls=calls, reply=""),
        Round(seq=2, message=4, turn=1, text=messages[4].text, main=False, conversation=1),
        Round(seq=3, message=6, turn=1, text=messages[6].text, conversation=2, reply="Refunded."),
    ]
    gap = unknown_content("block", "<b>\x1b[2J")
    caveats = Caveats(
        gaps=[replace(gap, message=position) for position in (2, 6)],
        readings=[
            Reading((0, 2), "conversation 3 answered the user", 'reply_from = ["billing"]'),
            Reading((0,), "conversation 1 answered the user", 'reply_from = ["triage"]'),
        ],
    )
    detail = Detail(stored.detail.origin, conversations, messages, steps, toolsets=[])
    return Transcript(stored.run, rounds, {}, detail, caveats)
