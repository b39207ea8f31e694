"""A check's work grows in step with a run's calls, rounds and turns, and with the calls that it expects."""

import json
import sys
from random import Random

import pytest

from tests.support.chat import run, said, used, user
from tests.support.coding import commands
from tracekit.checks.text.overlap import TextSeries, overlap, words_of
from tracekit.checks.text.words import WordSearch


def expected(count, **args):
    return [{"tool": "get", "args": {"project": "ROOT", "id": f"ID-{number}", **args}} for number in range(count)]


def checks(count):
    alternatives = [{"tool": "get", "args": {"id": {"$matches": f"^ID-{number}$"}}} for number in range(count)]
    missed = [{"tool": "get", "args": {"id": {"$contains": f"NO-{number}"}}} for number in range(count)]
    options = [{"tool": "get", "args": {"id": {"$one_of": [f"ID-{number}", "none"]}}} for number in range(count)]
    amounts = [{"tool": "get", "args": {"amount": {"$near": [number, 0.5]}}} for number in range(count)]
    return [
        {"calls_match": {"expected": {"$fact": "reversed"}, "only": "get"}},
        {"calls_match": {"expected": expected(count, page=2)}},
        {"calls_match": {"expected": ["get"] * (count // 2) + expected(count // 2)}},
        {"calls_match": {"expected": expected(count), "only": {"result": "none"}}},
        {"calls_match": {"expected": alternatives}},
        {"calls_match": {"expected": alternatives[::-1]}},
        {"calls_match": {"expected": options[::-1]}},
        {"calls_match": {"expected": amounts[::-1]}},
        {"calls_match": {"expected": missed}},
        {"does_not_call": missed},
        {"calls_in_order": expected(count)[::-1]},
        {"calls_tool": [{"tool": "get", "args": {"id": f"NO-{number}"}} for number in range(count)]},
        {"does_not_call": expected(count, page=2)},
        {"waits_for": {"call": {"args": {"id": {"$not": "ID-0"}}}, "after": "get"}, "each": "round"},
        {"args_grounded": True, "each": "round"},
        {"no_repeat_calls": True},
        {"max_overlap": {"ratio": 0.9}, "each": "turn"},
        {"user_matches": "go", "each": "turn"},
        {"reply_mentions_none": [{"$result": "(ID-1) "}], "each": "turn"},
        {"all": [{"max_rounds": 1, "agent": "main", "each": "round"}], "each": "turn"},
        {"python": "own.py:is_fine", "each": "turn"},
    ]


def long_run(count):
    messages = []
    for number in range(count):
        arguments = {"project": "ROOT", "id": f"ID-{number}", "page": 1, "amount": number}
        messages += [
            user("go ROOT ID-0"),
            used("get", arguments, f"next is ID-{number + 1} \\n"),
            said(f"Is there anything else? I found a{number} b{number} c{number}"),
        ]
    return run(*messages, scenario=f"s{count}", facts={"reversed": expected(count)[::-1]})


def lines_run(function, *args):
    """Count the lines of Python that a call runs."""
    count = 0

    def trace(_frame, _event, _argument):
        nonlocal count
        count += 1
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        result = function(*args)
    finally:
        sys.settrace(previous)
    return count, result


def test_ten_times_the_run_is_at_most_fifteen_times_the_work(tk):
    sizes = (20, 200)
    tk.add(*map(long_run, sizes))
    tk.write("graders/own.py", "def is_fine(run):\n    return bool(run.reply)\n")
    tk.grader(json.dumps([{"scenario": f"s{count}", "checks": checks(count)} for count in sizes]))
    graders = tk.project.evaluator().graders
    work = {}
    for transcript in tk.transcripts():
        [grader] = graders.matching(transcript.run.scenario)
        work[transcript.run.scenario] = [lines_run(check.test, transcript) for check in grader.checks]
    for check, (small, first), (large, second) in zip(checks(2), work["s20"], work["s200"], strict=True):
        assert first.verdict == second.verdict, check
        assert first.verdict in ("pass", "fail"), first.reason
        assert large <= 15 * small, check


def test_checks_on_commands_and_files_grow_in_step_too(tk):
    def steps(count):
        for number in range(count):
            yield f"cat src/m{number}/*.py docs/{number}.md"
            yield f"sed -i s/a/b/ src/m{number}/main.py docs/{number}.md && pytest"

    tk.add(commands(*steps(10)), commands(*steps(100)))
    tk.grader("""
        scenario: s
        checks:
          - waits_for: {call: {edits: "**", new_file: false}, after: {reads: "**"}, same: path}
          - calls_in_order: [{runs: pytest}, {edits: docs/**}, {runs: mypy}]
          - {after_last: {call: {edits: "**"}, then: {runs: pytest}}, each: round}
          - last_call: {of: {runs: mypy}, is: {ok: true}}
          - call_count: {call: {runs: pytest -x}, max: 1}
          - only_edits: [src/**]
    """)
    short, long = tk.transcripts()
    for check in tk.project.graders().all[0].checks:
        small, first = lines_run(check.test, short)
        large, second = lines_run(check.test, long)
        assert first.verdict == second.verdict and first.verdict in ("pass", "fail"), first.reason
        assert large <= 15 * small, check.source


def test_a_series_finds_the_greatest_overlap():
    random = Random(1)
    texts = [" ".join(random.choices("aaabbbcdefg", k=random.randint(1, 9))) for _ in range(120)]
    series = TextSeries(texts)
    words = list(map(words_of, texts))
    for number in range(1, len(texts)):
        greatest = max(overlap(words[number], other, other_is_given=False) for other in words[:number])
        assert series.closest(words[number], before=number)[0] == pytest.approx(greatest)


def test_an_index_of_words_finds_what_a_search_does():
    random = Random(1)
    pieces = ["a", "B1", "-", " ", "\\n", "\\u00e9", "é", "\u2011", "订", "_", "7"]
    texts = {number: "".join(random.choices(pieces, k=8)) for number in range(30)}
    indexed = WordSearch(texts)
    for _ in range(300):
        word = "".join(random.choices(pieces, k=random.randint(1, 3)))
        assert set(indexed.texts_with(word, before=25)) == set(WordSearch(texts).texts_with(word, before=25))
