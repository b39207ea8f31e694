"""The `judge` check. It only looks up the judge's answers; `project/judging.py` asks for them."""

from typing import Any, NamedTuple

from msgspec.structs import replace

from tracekit.checks.answers import CANNOT_TELL, NOT_ASKED, Answer, Judgements, Question, answer_key
from tracekit.checks.judge_input import shown_key
from tracekit.checks.kind import WRONG_ANSWER, Context, check, from_absence, from_evidence, last_response
from tracekit.checks.shapes import JSON, TEXT, Shape, choice, mapping_of, mapping_with, wrong_value
from tracekit.checks.values import InvalidValue, MissingEvidence, written
from tracekit.core import jsonish
from tracekit.core.keys import digest
from tracekit.core.transcript import Transcript
from tracekit.core.verdicts import Difference, Outcome, Verdict
from tracekit.transcripts.captions import unexpected_reply


def _read_reference(value: Any) -> str:
    """Read the answer that a run is compared with. One that isn't text, as a fact may be, is given as JSON."""
    if value is None:
        raise wrong_value(value, "the answer to compare with")
    return jsonish.dumps(JSON.read(value)) if isinstance(value, dict | list) else written(value)


_ARGUMENT = mapping_with(
    required={"rubric": TEXT},
    optional={"labels": mapping_of(choice("pass", "fail")), "reference": Shape({}, _read_reference)},
)


class _Rubric(NamedTuple):
    """What the judge is asked, the verdict that each label means, and where the answers are."""

    text: str
    reference: str | None
    labels: dict[str, Verdict]
    judgements: Judgements


def _bind_rubric(argument: dict[str, Any], context: Context) -> tuple[_Rubric, str]:
    labels = argument.get("labels", {"pass": "pass", "fail": "fail"})
    if len(labels) < 2:
        raise InvalidValue("a judge needs at least two labels to choose from")
    return _Rubric(argument["rubric"].strip(), argument.get("reference"), labels, context.judgements), ""


@check(_ARGUMENT, reads="anything", mode=WRONG_ANSWER, bind=_bind_rubric, asks_judge=True)
def judge(run: Transcript, rubric: _Rubric) -> Outcome:
    """A model gives the run a passing label."""
    if run.run.incomplete:
        raise MissingEvidence(f"an incomplete run is not sent to the judge: {run.run.incomplete}")
    if rubric.reference is not None and not rubric.reference.strip():
        raise MissingEvidence("the reference is blank, so the judge has nothing to compare with")
    judgements = rubric.judgements
    # The key of what is shown covers all the history, so it isn't made for nothing.
    if not judgements.answers and judgements.open_questions is None:
        raise _not_asked(judgements)
    question = Question(
        _question_key(run, rubric), shown_key(run), rubric.text, tuple(rubric.labels), run, rubric.reference
    )
    answer = _find_answer(question, judgements)
    has_outdated_pass = False
    if _has_only_redacted_inputs(run):
        question = _explaining_redactions(question)
        # A judge that wasn't told of the redactions may have passed what it couldn't see. A failure stands.
        earlier_verdict = rubric.labels.get(answer.label) if answer and answer.label else None
        has_outdated_pass = earlier_verdict == "pass"
        earlier_failure = answer if earlier_verdict == "fail" else None
        answer = judgements.answers.get(answer_key(question.key, question.shown), earlier_failure)
    if answer and answer.label in rubric.labels:
        if judgements.used_answers is not None:
            judgements.used_answers.append(answer)
        cited = tuple(position for position in answer.messages if position < len(run.messages))
        reason = f"{answer.label}: {answer.reason} ({answer.model})"
        evidence = cited or last_response(run)
        if rubric.labels[answer.label] == "pass":
            # The judge saw only what the run shows.
            return from_absence("pass", reason, evidence)
        return from_evidence("fail", reason, evidence, Difference("", f"the judge said {answer.label!r}"))
    if answer and answer.label == CANNOT_TELL:
        raise MissingEvidence(f"the judge can't tell without a redacted secret: {answer.reason} ({answer.model})")
    if judgements.open_questions is not None:
        judgements.open_questions.append(question)
    if answer:
        return Outcome("error", f"the judge {answer.model} gave no label: {answer.reason}")
    if has_outdated_pass:
        raise MissingEvidence(
            "the judge passed this run, but wasn't told that a secret is redacted from it; "
            f"run `tracekit grade --judge {judgements.judge}` to ask again"
        )
    raise _not_asked(judgements)


def _has_only_redacted_inputs(run: Transcript) -> bool:
    """Say whether there are redactions, and none is in what the model wrote, where no pass could count."""
    redactions = [gap for gap in run.gaps_in_scope if gap.kind == "redacted"]
    return bool(redactions) and all(gap.is_redacted_input for gap in redactions)


def _explaining_redactions(question: Question) -> Question:
    labels = tuple(dict.fromkeys([*question.labels, CANNOT_TELL]))
    return question._replace(shown=digest(question.shown, "redactions"), labels=labels, explains_redactions=True)


def _not_asked(judgements: Judgements) -> MissingEvidence:
    return MissingEvidence(f"{NOT_ASKED}; run `tracekit grade --judge {judgements.judge or 'PROVIDER/MODEL'}`")


def _find_answer(question: Question, judgements: Judgements) -> Answer | None:
    """Find the answer to a question. One that doesn't say what was shown counts, unless that is known to differ."""
    answer = judgements.answers.get(answer_key(question.key, question.shown))
    if answer:
        return answer
    answer = judgements.answers.get(question.key)
    if answer is None or _was_shown_otherwise(answer, question.transcript):
        return None
    if judgements.completed_answers is not None and answer.label is not None:
        judgements.completed_answers.append(replace(answer, shown=question.shown))
    return answer


def _was_shown_otherwise(answer: Answer, run: Transcript) -> bool:
    """Say whether such an answer cites a role's message, or is from before the fact `final_reply` was shown."""
    conversations = run.detail.conversations
    cited = [run.messages[position] for position in answer.messages if position < len(run.messages)]
    if any(conversations[message.conversation].role for message in cited):
        return True
    return run.declared_reply is not None and unexpected_reply(run) is not None


def _question_key(run: Transcript, rubric: _Rubric) -> str:
    """Make the key that an answer is stored under. It omits the labels' verdicts, so that changing those is free."""
    scope = [round_.seq for round_ in run.rounds] if run.is_narrowed else []
    key = digest(rubric.text, "\n".join(sorted(rubric.labels)), rubric.judgements.digest_of(run), *scope)
    return key if rubric.reference is None else digest(key, rubric.reference)
