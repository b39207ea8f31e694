"""The `judge` check. It only looks answers up; asking for them is `grading.judging`'s job."""

from typing import Any, NamedTuple

from tracekit.checks.answers import Judgements, Question
from tracekit.checks.kind import WRONG_ANSWER, Context, Kind
from tracekit.checks.shapes import TEXT, choice, mapping, record
from tracekit.checks.values import Invalid, Missing
from tracekit.core.keys import digest
from tracekit.core.transcript import Transcript
from tracekit.core.verdicts import Outcome, Verdict


class _Rubric(NamedTuple):
    text: str
    labels: dict[str, Verdict]
    judgements: Judgements


def judge(run: Transcript, rubric: _Rubric) -> Outcome:
    if run.run.incomplete:
        raise Missing(f"an incomplete run is not put to the judge: {run.run.incomplete}")
    scope = [one.seq for one in run.rounds] if run.is_narrowed else []
    # What each label means for the verdict is left out, so that changing that is free.
    key = digest(rubric.text, "\n".join(sorted(rubric.labels)), run.detail.origin.digest, *scope)
    answer = rubric.judgements.answers.get(key)
    if answer and answer.label in rubric.labels:
        cited = tuple(position for position in answer.messages if position < len(run.messages))
        evidence = cited or tuple(one.message for one in run.rounds[-1:])
        return Outcome(rubric.labels[answer.label], f"{answer.label}: {answer.reason} ({answer.model})", evidence)
    if rubric.judgements.open_questions is not None:
        rubric.judgements.open_questions.append(Question(key, rubric.text, tuple(rubric.labels), run))
    if answer:
        return Outcome("error", f"the judge {answer.model} gave no label: {answer.reason}")
    raise Missing("the judge hasn't been asked; run `tracekit grade --judge PROVIDER/MODEL`")


def _bind(argument: dict[str, Any], context: Context) -> tuple[_Rubric, str]:
    labels = argument.get("labels", {"pass": "pass", "fail": "fail"})
    if len(labels) < 2:
        raise Invalid("a judge needs at least two labels to choose from")
    return _Rubric(argument["rubric"].strip(), labels, context.judgements), ""


_SHAPE = record({"rubric": TEXT}, {"labels": mapping(choice("pass", "fail"))})
KINDS = {
    "judge": Kind(
        "judge",
        judge,
        _SHAPE,
        WRONG_ANSWER,
        "anything",
        "A model gives the run a passing label.",
        _bind,
        asks_judge=True,
    )
}
