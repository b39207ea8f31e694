"""A reason is worded when it is shown, and is the one that its check gave."""

import pytest

from tests.support.chat import run, said, user
from tracekit.core.patterns import TimedPattern
from tracekit.core.verdicts import Outcome
from tracekit.grading import reasons

REPLIES = ["One.", "Two.", "Done.", "Three.", "Done, twice."]


@pytest.fixture
def worded(tk, monkeypatch):
    """The ids of the runs on which a check is evaluated again, once for each check."""
    tk.add(*[run(user("go"), said(reply)) for reply in REPLIES])
    run_ids = []
    evaluate_again = reasons.evaluate_again

    def noting_evaluate_again(plan, key, transcript, memo):
        run_ids.append(transcript.run.id)
        return evaluate_again(plan, key, transcript, memo)

    monkeypatch.setattr(reasons, "evaluate_again", noting_evaluate_again)
    return run_ids


def forget_reasons(tk):
    for path in tk.path.glob("traces/.cache/*.reasons"):
        path.unlink()


def outcomes(grading):
    return [[check.outcome for check in result.checks] for result in grading.selected]


def evaluated_directly(grading):
    transcripts = grading.catalog.transcripts(result.run for result in grading.selected)
    return [[check.outcome for check in grading.evaluator.grade(one).checks] for one in transcripts]


@pytest.mark.parametrize("in_bulk", [False, True])
@pytest.mark.parametrize(
    "conditions", ["", "when: [reply_not_matches: Two],", "given: [reply_not_matches: T], known_gap: soon,"]
)
def test_every_outcome_is_the_one_that_its_check_gives(tk, worded, conditions, in_bulk):
    tk.grader(f"{{scenario: s, {conditions} checks: [reply_matches: Done, max_reply_chars: 4]}}")
    tk.grader("{scenario: s, checks: [reply_matches: Done]}", "other.yaml")
    for is_first in (True, False):
        grading = tk.grade()
        if not is_first:
            forget_reasons(tk)
        if in_bulk:
            grading.word_reasons(grading.selected)
        assert outcomes(grading) == evaluated_directly(grading)
    assert worded


def test_reading_one_reason_words_no_other(tk, worded):
    tk.grader("{scenario: s, checks: [reply_matches: Done, max_reply_chars: 4]}")
    result = tk.grade().selected[3]
    assert not worded
    assert result.checks[0].outcome.reason == '/Done/ did not match "Three."'
    assert worded == [result.run.id]


def test_reading_a_cause_words_no_reason(tk, worded):
    tk.grader("{scenario: s, checks: [max_reply_chars: 4]}")
    causes = [result.checks[0].cause for result in tk.grade().selected]
    assert causes == [None] * 2 + ["max_reply_chars: the reply is too long"] * 3
    assert not worded


def test_a_scrub_before_wording_changes_no_verdict(tk):
    tk.add(*[run(user("go"), said(f"{reply} made-up-passphrase")) for reply in REPLIES])
    tk.grader("{scenario: s, checks: [reply_matches: Done]}")
    grading = tk.grade()
    tk("scrub", "--secret", "made-up-passphrase", status=0)
    [outcome] = outcomes(grading)[1]
    assert outcome.verdict == "fail"
    assert outcome.reason.startswith("the reason could not be worded: ") and "removed or replaced" in outcome.reason


def test_reasons_that_were_worded_in_bulk_are_kept_for_the_checks_that_stay(tk, worded):
    def count_worded(limit, **options):
        worded.clear()
        tk.grader(f"{{scenario: s, checks: [reply_matches: Done, max_reply_chars: {limit}]}}")
        grading = tk.project.grade(afresh=True, **options)
        grading.word_reasons(grading.selected)
        assert outcomes(grading) == evaluated_directly(grading)
        return len(worded)

    assert count_worded(4) == 0  # a first grading keeps them all
    assert count_worded(5) == len(REPLIES)
    assert count_worded(5) == 0
    assert count_worded(5, no_cache=True) == 2 * len(REPLIES)


def test_a_python_check_is_not_called_again_for_its_reason(tk, worded):
    tk.grader("from itertools import count\ncalls = count()\ndef check(run):\n    assert False, next(calls)", "own.py")
    tk.grader("{scenario: s, checks: [python: own.py:check]}")
    grading = tk.grade()
    grading.word_reasons(grading.selected)
    assert [outcome.reason[-1] for [outcome] in outcomes(grading)] == list("01234")
    assert not worded


def test_a_timeout_in_wording_changes_no_verdict_and_is_not_kept(tk, worded, monkeypatch):
    def time_out(*_):
        TimedPattern.timeout_count += 1
        return Outcome("error", "the pattern ran for over 1 s")

    tk.grader("{scenario: s, checks: [reply_matches: Done]}")
    with monkeypatch.context() as patch:
        patch.setattr(reasons, "evaluate_again", time_out)
        grading = tk.grade()
        forget_reasons(tk)
        grading.word_reasons(grading.selected)
        [outcome] = outcomes(grading)[1]
    assert (outcome.verdict, outcome.reason) == ("fail", "the reason could not be worded: the pattern ran for over 1 s")

    grading = tk.grade()
    grading.word_reasons(grading.selected)
    assert outcomes(grading) == evaluated_directly(grading)
