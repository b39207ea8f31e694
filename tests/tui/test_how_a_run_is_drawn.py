"""What the browser says of a run's gaps, conversations, reply and calls."""

import pytest

from tests.reports.test_how_a_run_was_read import in_order
from tests.support.chat import run, said, user
from tests.support.transcripts import handed_over
from tracekit.tui.masking import masks_of
from tracekit.tui.pages.messages import transcript_blocks
from tracekit.tui.pages.pairs import message_pairs


@pytest.fixture
def handoff(tk):
    tk.add(run(user("Go"), said("Yes")))
    return handed_over(tk.transcripts()[0])


def drawn(blocks):
    lines = []
    for block in blocks:
        lines += filter(None, [block.heading, *block.draw(160, False)])
    return "\n".join(line.plain for line in lines)


def test_the_transcript_says_how_it_was_read(handoff):
    blocks = list(transcript_blocks(handoff))
    assert len({block.key for block in blocks}) == len(blocks)
    in_order(
        drawn(blocks),
        "Gaps\n? the block '<b>\\x1b[2J' is not understood ×2",
        'conversation 3 answered the user:  reply_from = ["billing"]',
        "Conversation 1  triage · answers the user",
        "[1] Let me look.",
        "web_search (run by the provider)",
        "← a page about refunds",
        "Now the shell.",
        "$ ls ✗ 2  shell",
        "▸ Sub-agent researcher  1 round · 0 calls · conversation 2",
        "← no such file",
        "read a  (nested)",
        "gap: the block",
        "Conversation 3  billing · answers the user · took over from conversation 1",
        "stop reason: max_tokens",
        "Reply\nRefunded.",
    )


def test_each_side_keeps_its_own_order(tk, handoff):
    other = handed_over(handoff)
    other.messages[1].order = ("call", "call", "call")
    lines = drawn(message_pairs(handoff, other, masks_of(tk.project))).splitlines()
    in_order("\n".join(line[:78] for line in lines), "Let me look.", "web_search", "Now the shell.", "$ ls")
    in_order("\n".join(line[80:] for line in lines), "web_search", "$ ls", "Let me look.Now the shell.")
