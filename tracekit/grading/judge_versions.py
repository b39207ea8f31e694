"""Noticing that the answers under one judge's name came from several models, as when a provider moves an alias."""

from collections import Counter

from tracekit.checks.answers import Answer
from tracekit.core.text import plural
from tracekit.grading.evaluator import Evaluator
from tracekit.grading.grading import Grading


def mixed_judge_warnings(grading: Grading) -> list[str]:
    """Return a warning if the verdicts in the totals rest on the answers of more than one model."""
    if len(_count_by_model(list(grading.graders.judgements.answers.values()))) < 2:
        return []
    counts = _count_by_model(_used_answers(grading))
    if len(counts) < 2:
        return []
    shares = ", ".join(f"{plural(count, 'answer')} from {model}" for model, count in counts.most_common())
    return [
        f"the judge {grading.judge} is more than one model: {shares}; give --judge one of those to have it answer all"
    ]


def _count_by_model(answers: list[Answer]) -> Counter[str]:
    return Counter(answer.answered_by for answer in answers if answer.answered_by)


def _used_answers(grading: Grading) -> list[Answer]:
    """Grade the runs again to see which answers are used. Those to earlier rubrics and runs are still kept."""
    used: list[Answer] = []
    judgements = grading.graders.judgements
    judgements.used_answers = used
    try:
        evaluator = Evaluator(grading.graders)
        for transcript in grading.catalog.transcripts([result.run for result in grading.graded]):
            evaluator.evaluate(transcript)
    finally:
        judgements.used_answers = None
    return used
