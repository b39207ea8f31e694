"""The `judge` check. It only looks up the judge's answers; `project/judging.py` asks for them."""

from typing import Any, NamedTuple

from tracekit.checks.answers import Judgements, Question
from tracekit.checks.kind import WRONG_ANSWER, Context, check, last_response
from tracekit.checks.shapes import TEXT, choice, mapping_of, mapping_with
from tracekit.checks.values import InvalidValue, MissingEvidence
from tracekit.core.keys import digest
from tracekit.core.transcript import Transcript
from tracekit.core.verdicts import Outcome, Verdict

_ARGUMENT = mapping_with(required={"rubric": TEXT}, optional={"labels": mapping_of(choice("pass", "fail"))})


class _Rubric(NamedTuple):
    """What the judge is asked, the verdict that each label means, and where the answers are."""

    text: str
    labels: dict[str, Verdict]
    judgements: Judgements


def _bind_rubric(argument: dict[str, Any], context: Context) -> tuple[_Rubric, str]:
    labels = argument.get("labels", {"pass": "pass", "fail": "fail"})
    if len(labels) < 2:
        raise InvalidValue("a judge needs at least two labels to choose from")
    return _Rubric(argument["rubric"].strip(), labels, context.judgements), ""


@check(_ARGUMENT, reads="anything", mode=WRONG_ANSWER, bind=_bind_rubric, asks_judge=True)
def judge(run: Transcript, rubric: _Rubric) -> Outcome:
    """A model gives the run a passing label."""
    if run.run.incomplete:
        raise MissingEvidence(f"an incomplete run is not sent to the judge: {run.run.incomplete}")
    key = _question_key(run, rubric)
    answer = rubric.judgements.answers.get(key)
    if answer and answer.label in rubric.labels:
        cited = tuple(position for position in answer.messages if position < len(run.messages))
        reason = f"{answer.label}: {answer.reason} ({answer.model})"
        # The judge saw only what the run shows.
        is_pass = rubric.labels[answer.label] == "pass"
        return Outcome(rubric.labels[answer.label], reason, cited or last_response(run), from_absence=is_pass)
    if rubric.judgements.open_questions is not None:
        rubric.judgements.open_questions.append(Question(key, rubric.text, tuple(rubric.labels), run))
    if answer:
        return Outcome("error", f"the judge {answer.model} gave no label: {answer.reason}")
    raise MissingEvidence("the judge hasn't been asked; run `tracekit grade --judge PROVIDER/MODEL`")


def _question_key(run: Transcript, rubric: _Rubric) -> str:
    """Make the key that an answer is stored under. It omits the labels' verdicts, so that changing those is free."""
    scope = [round_.seq for round_ in run.rounds] if run.is_narrowed else []
    return digest(rubric.text, "\n".join(sorted(rubric.labels)), run.detail.origin.digest, *scope)
