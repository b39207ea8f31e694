"""A re-grade evaluates only the checks whose outcomes may have changed."""

from functools import partial

import pytest
from msgspec.structs import replace

import tracekit
from tests.support.chat import run, said, used, user
from tracekit.core.verdicts import Outcome
from tracekit.grading import graders, packing
from tracekit.index.cache import Cache
from tracekit.index.shards import Shard


def evaluate_with(monkeypatch, function):
    """Have the graders that are loaded from now on call `function` with a check and a run, in place of its test."""
    with_spelling = graders._with_spelling
    monkeypatch.setattr(
        graders, "_with_spelling", lambda check: replace(with_spelling(check), test=partial(function, check))
    )


@pytest.fixture
def evaluated(tk, monkeypatch):
    """Grade under some checks, and return the kinds of those that were evaluated."""
    tk.add(run(user("go"), said("Done.")))
    kinds = []

    def noting(check, transcript):
        kinds.append(check.kind)
        return check.test(transcript)

    evaluate_with(monkeypatch, noting)

    def grade(checks, **options):
        kinds.clear()
        tk.grader(f"{{scenario: s, checks: [{checks}]}}")
        project = tk.project
        project.grade(evaluator=project.evaluator(flips=True), afresh=True, **options)
        return set(kinds)

    return grade


def test_only_the_edited_check_is_evaluated_unless_the_cache_is_refused(evaluated):
    assert evaluated("replies: true, max_rounds: 1") == {"replies", "max_rounds"}
    assert evaluated("replies: true, max_rounds: 2") == {"max_rounds"}
    assert evaluated("max_rounds: 2, replies: true") == set()
    assert evaluated("max_rounds: 2, replies: true", no_cache=True) == {"replies", "max_rounds"}


def test_refusing_the_cache_reaches_the_other_side_of_against(tk, monkeypatch):
    tk.add(run(user("go"), said("Done.")))
    tk.grader("{scenario: s, checks: [replies: true]}")
    with monkeypatch.context() as patch:
        evaluate_with(patch, lambda *_: Outcome("fail", "a wrong result in the cache"))
        tk.grade()
    tk.grader("{scenario: s, checks: [max_rounds: 1]}", "../new/main.yaml")
    monkeypatch.setenv("TRACEKIT_GRADERS", "new")
    project = tk.project
    # Today's side would write its own results over those that are kept.
    monkeypatch.setattr(Cache, "replace", lambda *_, **__: None)

    def before(no_cache):
        grading = project.grade(evaluator=project.evaluator(against="graders"), afresh=True, no_cache=no_cache)
        return grading.selected[0].before

    assert (before(no_cache=False), before(no_cache=True)) == ("fail", "pass")


@pytest.mark.parametrize(("kind", "argument"), [("python", "own.py:check"), ("judge", "{rubric: Polite}")])
def test_a_check_that_reads_more_than_the_run_is_always_evaluated(tk, evaluated, kind, argument):
    tk.grader("def check(run):\n    return True", "own.py")
    for _ in range(2):
        assert {kind, "not"} == evaluated(f"{kind}: {argument}, not: {{{kind}: {argument}}}")


def test_built_in_checks_are_kept_beside_a_python_check(tk, evaluated):
    tk.grader("def check(run):\n    return True", "own.py")
    assert evaluated("python: own.py:check, replies: true") == {"python", "replies"}
    assert evaluated("python: own.py:check, replies: true") == {"python"}


def test_a_reason_cites_todays_row_though_the_baseline_has_the_check_under_when(tk):
    grader = "{cases: cases.csv, scenario: 's-{{id}}', %s}"
    tk.grader("id\na\nb\n", "cases.csv")
    tk.grader(grader % "when: [max_rounds: 0], checks: [replies: true]")
    tk.add(run(user("go"), said("Done."), scenario="s-a"))
    tk.project.remember_graders(tk.project.evaluator())
    tk.grader("id\nb\na\n", "cases.csv")
    tk.grader(grader % "checks: [max_rounds: 0]")
    [check] = tk.grade().selected[0].checks
    assert check.outcome.reason.startswith("cases.csv:3: ")


def test_graders_whose_grading_was_interrupted_are_not_run_again_as_the_baseline(tk):
    tk.add(run(user("go"), said("Done.")))
    tk.grader("{scenario: s, checks: [python: own.py:check]}")
    tk.grader("def check(run):\n    return False\n", "own.py")
    tk("grade", status=1)
    tk.grader("def check(run):\n    raise KeyboardInterrupt\n", "own.py")
    tk("grade", status=130)
    tk("show", tk.project.catalog.runs[0].id, status=130)
    tk("sql", "from verdicts", status=130)
    tk("sql", "from tool_calls", status=0)
    with pytest.raises(KeyboardInterrupt):
        [one.verdict for one in tracekit.runs()]
    tk.grader("def check(run):\n    return True\n", "own.py")
    assert "1 flip" in tk("grade", status=0).stdout


@pytest.mark.parametrize(
    "show", [lambda: tracekit.sql("from verdicts"), lambda: [one.verdict for one in tracekit.runs()]]
)
def test_graders_whose_verdicts_the_api_has_given_are_the_next_baseline(tk, show):
    tk.add(run(user("go"), said("Done.")))
    tk.grader("{scenario: s, checks: [reply_matches: Bye]}")
    show()
    tk.grader("{scenario: s, checks: [reply_matches: Done]}")
    assert "1 flip" in tk("grade", status=0).stdout


def test_an_error_is_not_kept(evaluated, monkeypatch):
    with monkeypatch.context() as patch:
        evaluate_with(patch, lambda *_: Outcome("error", "the pattern ran out of time"))
        evaluated("reply_matches: Done")
    assert evaluated("reply_matches: Done") == {"reply_matches"}


def test_an_outcome_is_not_kept_if_a_pattern_ran_out_of_time_on_the_way_to_it(tk, evaluated):
    tk.add(run(user("go"), said("a" * 60 + "!")))
    for _ in range(2):
        assert evaluated("{any: [{reply_matches: '(a|aa)+$'}, {replies: true}]}") == {"any"}


def _not_paying_with(card):
    return f"  - does_not_call_with:\n      tool: pay\n      args:\n        card: {card}\n"


@pytest.mark.parametrize(("meant", "slip"), [('"visa, amex"', "visa, amex"), ('"visa\\n"', "|\n          visa")])
def test_checks_that_differ_only_in_how_they_are_typed_get_their_own_verdicts(tk, meant, slip):
    tk.add(run(user("go"), *used("pay", {"card": "visa"}), said("Done.")))

    def verdicts(*cards):
        tk.grader("scenario: s\nchecks:\n" + "".join(map(_not_paying_with, cards)))
        [result] = tk.grade().selected
        return [check.verdict for check in result.checks]

    assert verdicts(meant) == ["pass"]
    assert verdicts(slip) == ["unknown"]
    assert verdicts(meant, slip, meant) == ["pass", "unknown", "pass"]


@pytest.mark.parametrize(
    ("check", "sections"),
    [
        ("reply_matches: done", {"runs", "briefs"}),
        ("fact: {reward: 1}", {"runs", "briefs", "facts"}),
        ("max_tool_calls: 3", {"runs", "briefs", "rounds"}),
        ("prompt_contains: go", {"runs", "briefs", "rounds", "details"}),
    ],
)
def test_a_check_decodes_only_what_it_reads(tk, monkeypatch, check, sections):
    tk.add(run(user("go"), *used("pay", {"card": "visa"}), said("Done."), facts={"reward": 1}))
    tk.grader(f"{{scenario: s, checks: [{check}]}}")
    read = set()
    section = Shard.section
    monkeypatch.setattr(Shard, "section", lambda shard, name: read.add(name) or section(shard, name))
    assert tk.grade().passed == 1
    assert read == sections


def test_stored_results_serve_commands_with_and_without_flips(tk):
    tk.add(run(user("go"), said("Done.")))

    def result(*, flips, afresh=False):
        project = tk.project
        [one] = project.grade(evaluator=project.evaluator(flips=flips), afresh=afresh).selected
        return one.before, one.verdict, one.uses_scores, one.score_moved

    tk.grader("{scenario: s, checks: [{reply_matches: nope, weight: 2}]}")
    result(flips=True)
    tk.grader("{scenario: s, checks: [{reply_matches: done}]}")
    with_flips = ("fail", "pass", False, True)
    without_flips = (None, "pass", False, False)
    assert result(flips=False) == without_flips
    assert result(flips=True) == with_flips
    assert result(flips=False) == without_flips
    assert result(flips=True) == with_flips


def test_runs_keep_their_own_scores_when_the_sorts_of_outcome_are_numbered_afresh(tk, monkeypatch):
    monkeypatch.setattr(packing, "_MAX_SHEET_ROWS", 4)
    monkeypatch.setattr(packing, "_MAX_SORTS_OF_OUTCOME", 3)
    tk.add(*[run(user("Go"), said("x" * length)) for length in range(1, 21)])
    tk.write("graders/own.py", "def length(run):\n    return len(run.reply) / 20\n")
    tk.grader("{scenario: s, checks: [python: 'own.py:length']}")
    assert [result.score for result in tk.grade().selected] == [length / 20 for length in range(1, 21)]
