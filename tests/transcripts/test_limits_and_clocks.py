"""Patterns for prompts that run out of time, and runs that were recorded while the clock stepped back."""

import pytest

from tests.support.traffic import chat, store_traffic
from tracekit.core import patterns
from tracekit.core.errors import TracekitError
from tracekit.store.records import Opening
from tracekit.store.writer import Writer
from tracekit.transcripts import prompt_patterns

SLOW = "(a|aa)+ b$"
PROMPT = {"role": "system", "content": "a" * 60 + "! b"}
QUESTION = {"role": "user", "content": "Hi"}
ANSWER = {"role": "assistant", "content": "Hello"}


@pytest.mark.parametrize(
    ("settings", "grader"),
    [
        (f"[roles]\nuser = '{SLOW}'", ""),
        (f"[agents]\nwriter = '{SLOW}'", ""),
        (f"reply_from = ['{SLOW}']", ""),
        ("", f"reply_from: ['{SLOW}']"),
    ],
)
def test_a_slow_pattern_stops_the_command_once(tk, monkeypatch, settings, grader):
    monkeypatch.setattr(patterns, "TIMEOUT_SECONDS", 0.02)
    monkeypatch.setattr(prompt_patterns, "_timeouts", {})
    store_traffic(tk, chat([PROMPT, QUESTION], ANSWER))
    tk.write("tracekit.toml", settings)
    tk.write("graders/s.yaml", f"scenario: s\n{grader}\nchecks: [{{does_not_call: rm}}]")
    for _ in range(2):
        with pytest.raises(TracekitError, match=r"the pattern /\(a\|aa\)\+ b\$/ ran for over .* under \[roles\]"):
            tk.grade()
        monkeypatch.setattr(prompt_patterns, "compile_search", None)  # it isn't tried again


def store_timed(tk, starts, ended_at):
    """Store a command that began at 10,000 s, with a call of two seconds at each of `starts`."""
    project = tk.project
    with Writer.staged(project.store, "r", project.secrets()) as writer:
        lane = writer.open_lane(Opening("0" * 16, "s", 1, 10_000))
        for count, started_at in enumerate(starts):
            history = [QUESTION, ANSWER] * count + [QUESTION]
            writer.add_exchange(lane, chat(history, ANSWER, number=lane.next_number(), started_at=started_at, ms=2000))
        writer.close_lane(lane, ended_at=ended_at)
    tk.write("graders/s.yaml", "scenario: s\nchecks: [{max_seconds: 1}]")


@pytest.mark.parametrize(
    ("starts", "ended_at"),
    [
        ([10_000], 6_402),
        ([10_000], 10_000.5),
        ([6_400], 6_402),
        ([10_000, 6_402], 6_404),
        ([10_000, 6_402], None),
        ([10_000, 9_990, 10_000], 10_002),
        ([], 6_402),
    ],
)
def test_time_is_unknown_if_the_clock_stepped_back(tk, starts, ended_at):
    store_timed(tk, starts, ended_at)
    [transcript] = tk.transcripts()
    assert (transcript.run.seconds, transcript.seconds, transcript.turn(1).seconds) == (None, None, None)
    assert [step.ms for step in transcript.detail.steps] == [2000] * len(starts)
    assert [result.verdict for result in tk.results([transcript.run])] == ["unknown"]


def test_calls_that_overlap_are_no_step_of_the_clock(tk):
    store_timed(tk, [10_000, 10_000.1], 10_002.1)
    assert [transcript.seconds for transcript in tk.transcripts()] == [2.1]
