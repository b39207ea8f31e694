"""Under `each`, a prompt's history is read once, and the outcome is that of reading each prompt whole."""

import json
from random import Random

import pytest

from tests.checks.test_growth import lines_run
from tests.support.chat import run, said, system, used, user
from tests.support.long_runs import long_run
from tracekit.checks.judge_input import shown_key, shown_messages
from tracekit.checks.patterns import Mention
from tracekit.checks.text import growing
from tracekit.core.keys import digest

FRAGMENTS = [
    *["be", "brief", "be brief", "**be**", "*be", "brief*", "_be", "be_", "look_up", "```", "```json", "`be`"],
    *['"be\\nbrief"', "{", ",", "5", "-*5", "5*", "1,000", "ha", "ha ha", "中", "文", "—", "", "\n", "\n\n", ">"],
    *["some other words"] * 12,
]
MENTIONS = ["be brief", "brief be", "look_up", "*be", "5", "-5", "1000", "ha ha", "中文", "—", " be", "words some"]


def test_a_growing_text_has_the_mentions_of_the_whole(monkeypatch):
    monkeypatch.setattr(growing, "_MIN_PASSAGE_LETTERS", 12)
    random = Random(1)
    for _ in range(150):
        lines = [" ".join(random.choices(FRAGMENTS, k=random.randint(0, 3))) for _ in range(25)]
        text = growing.GrowingText(lines[0])
        for count in range(2, len(lines)):
            text.add_line(lines[count - 1])
            whole = "\n".join(lines[:count])
            assert (str(text), len(text)) == (whole, len(whole))
            for mention in map(Mention, random.sample(MENTIONS, 4)):
                expected = mention.count(whole)
                assert (text.count(mention), text.has(mention)) == (expected, expected > 0), (mention.text, whole)


def conversation(turns, scenario="s"):
    messages = [system("Be brief.")]
    for number in range(turns):
        messages += [user(f"Where is order {number}?"), used("get", gives="It is **here**. " * 70), said("Here.")]
    return run(*messages, scenario=scenario)


@pytest.mark.parametrize(
    ("check", "verdict", "reason", "evidence"),
    [
        ("prompt_contains: be brief", "pass", "it holds in 5 turns", range(18)),
        ("prompt_not_contains: order 3", "fail", "turn 4: found [order 3]", [13]),
        ("prompt_not_contains: here. where is order 3", "fail", "turn 4: found", range(14)),
        ("prompt_not_contains: {$matches: order 1.*order 3}", "fail", "turn 4: found", range(14)),
        ("prompt_occurrences: {text: be brief, count: 1}", "pass", "it holds in 5 turns", [0]),
        ("prompt_occurrences: {text: where is, count: 1}", "fail", "turn 2: expected", [1, 5]),
        ("not: {prompt_contains: order 3}", "fail", "turn 4: expected this not to hold", range(14)),
    ],
)
def test_what_each_turns_prompt_gives(outcomes, check, verdict, reason, evidence):
    [outcome] = outcomes(f"{{{check}, each: turn}}", conversation(5))
    assert (outcome.verdict, outcome.evidence) == (verdict, tuple(evidence))
    assert outcome.reason.startswith(reason)


def test_the_history_is_searched_and_cited_once(tk, monkeypatch):
    checks = [
        {"prompt_contains": "order 0", "each": "turn"},
        {"prompt_not_contains": "it is not here", "each": "round"},
        {"prompt_occurrences": {"text": "be brief", "count": 1}, "each": "turn"},
        {"not": {"prompt_contains": "password"}, "each": "turn"},
    ]
    tk.add(conversation(20, "short"), conversation(200, "long"))
    tk.grader(json.dumps({"scenario": "*", "checks": checks}))
    [grader] = tk.project.evaluator().graders.matching("short")
    transcripts = {transcript.run.scenario: transcript for transcript in tk.transcripts()}
    searched = []
    count = Mention.count

    def measured_count(mention, text, **options):
        searched.append(len(text))
        return count(mention, text, **options)

    monkeypatch.setattr(Mention, "count", measured_count)

    def work(check, scenario):
        searched.clear()
        lines, outcome = lines_run(check.test, transcripts[scenario])
        assert outcome.verdict == "pass"
        return lines, sum(searched)

    for check in grader.checks:
        for short, long in zip(work(check, "short"), work(check, "long"), strict=True):
            assert long <= 15 * short, check.source


@pytest.mark.parametrize("shape", ["sub-agents", "turns", "asides"])
def test_the_key_of_what_a_judge_is_shown_has_a_line_for_each_message(shape):
    [whole] = long_run(6, shape=shape).transcripts()
    for scope in [whole, *(whole.narrowed([round_]) for round_ in whole.rounds if round_.main)]:
        lines = [
            f"{number} {message.role} {len(message.calls)} {is_context}"
            for number, message, is_context in shown_messages(scope)
        ]
        assert shown_key(scope) == digest("\n".join(lines))
