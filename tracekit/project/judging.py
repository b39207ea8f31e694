"""Finding the questions that have no kept answer, and having a judge answer them or estimating what it costs."""

import asyncio
import os
from contextlib import suppress

from msgspec import Struct

from tracekit.checks.answers import Answer, AnswerFile, Question, answer_key, kept_judgements, name_judge
from tracekit.core.errors import TracekitError
from tracekit.core.run import Run
from tracekit.core.terminal import Screen
from tracekit.core.text import dollars, plural
from tracekit.core.transcript import Usage
from tracekit.grading.evaluator import Evaluator
from tracekit.project.judge_client import JudgeClient, JudgeUsage, judge_prompt
from tracekit.project.project import Project
from tracekit.project.selection import Selection
from tracekit.providers import prices
from tracekit.providers.client import Model
from tracekit.providers.endpoints import resolve_upstreams

# For an estimate of the cost. An answer is a label and a reason of a sentence or two.
_BYTES_PER_TOKEN = 4
_TOKENS_PER_ANSWER = 80


class JudgeEstimate(Struct):
    """What a judge would be asked. Its fields are the keys of `tracekit grade --dry-run --format json`."""

    judge: str
    questions: int
    input_tokens: int
    output_tokens: int
    cost: float | None  # None if the judge isn't priced
    more_may_follow: bool


def ask_judge(project: Project, judge: str, selection: Selection, *, jobs: int = 8) -> JudgeUsage:
    """Ask `judge` every open question about the runs that the totals cover, and keep its answers in the store."""
    model = Model.parse(judge)
    runs = [result.run for result in project.grade(selection).covered]
    usage = JudgeUsage()
    asked_keys: set[str] = set()
    # An answer can open further questions, such as those behind a judge in `when` or `given`.
    while not usage.stopped_by:
        open_questions, completed_answers = _open_questions(project, judge, runs)
        _keep_completed(project, completed_answers)
        questions = [question for key, question in open_questions.items() if key not in asked_keys]
        if not questions:
            break
        answers = AnswerFile(project.store, project.secrets())
        client = JudgeClient(model, project.settings.prices, answers, usage)
        asyncio.run(client.ask_all(questions, jobs, project.progress))
        asked_keys.update(open_questions)
    _remember_judge(project, judge)
    return usage


def _remember_judge(project: Project, judge: str) -> None:
    """Have later commands count this judge's answers, or else say that they won't."""
    try:
        name_judge(project.store, judge)
    except TracekitError as error:
        project.warn(f"other commands won't count the answers of {judge}: {error}")
    if project.settings.judge not in (None, judge):
        project.warn(f"other commands count the answers of {project.settings.judge}, which tracekit.toml names")
        return
    counted = project.settings.judge or kept_judgements(project.store).judge
    if counted not in (None, judge):
        project.warn(f"other commands still count the answers of {counted}, and not those of {judge}")


def _open_questions(project: Project, judge: str, runs: list[Run]) -> tuple[dict[str, Question], list[Answer]]:
    """Find the questions that have no answer, by key, and the kept answers that didn't say what was shown."""
    graders = project.graders(judge)
    if not graders.has_judge:
        return {}, []
    for warning in graders.warnings():  # before any answer is paid for
        project.warn(warning)
    questions: list[Question] = []
    completed_answers: list[Answer] = []
    graders.judgements.open_questions = questions
    graders.judgements.completed_answers = completed_answers
    evaluator = Evaluator(graders)
    for transcript in project.catalog.transcripts(runs, "Finding questions"):
        evaluator.evaluate(transcript)
    return {answer_key(question.key, question.shown): question for question in questions}, completed_answers


def _keep_completed(project: Project, answers: list[Answer]) -> None:
    if not answers:
        return
    # In a store that can't be written to, they go on counting as they are.
    with suppress(TracekitError):
        file = AnswerFile(project.store, project.secrets())
        for answer in {(answer.question, answer.shown): answer for answer in answers}.values():
            file.keep(answer)


def estimate(project: Project, judge: str | None, selection: Selection) -> JudgeEstimate:
    """Work out what `ask_judge` would ask, of `judge` or else of the judge that counts. Nothing is sent or kept."""
    judge = judge or project.graders().judgements.judge
    if judge is None:
        raise TracekitError("--dry-run tells what a judge would be asked, so name one with --judge PROVIDER/MODEL")
    model = Model.parse(judge)
    upstream = resolve_upstreams({}, os.environ)[model.provider]
    grading = project.grade(selection, remember=False)
    if grading.why_empty:
        project.warn(grading.why_empty)
    questions, _ = _open_questions(project, judge, [result.run for result in grading.covered])

    usages = [_likely_usage(question) for question in questions.values()]
    costs = [prices.cost(usage, (model.name,), project.settings.prices, upstream) for usage in usages]
    conditions = [check for grader in grading.graders.all for check in grader.conditions]
    return JudgeEstimate(
        judge=judge,
        questions=len(questions),
        input_tokens=sum(usage.input or 0 for usage in usages),
        output_tokens=sum(usage.output or 0 for usage in usages),
        cost=None if None in costs else sum(cost or 0 for cost in costs),
        more_may_follow=bool(questions) and any(check.asks_judge for check in conditions),
    )


def _likely_usage(question: Question) -> Usage:
    size = sum(len(message.text.encode(errors="replace")) for message in judge_prompt(question))
    return Usage(input=size // _BYTES_PER_TOKEN, output=_TOKENS_PER_ANSWER)


def print_estimate(screen: Screen, planned: JudgeEstimate) -> None:
    if not planned.questions:
        screen.line(f"There is nothing new to ask {planned.judge}.")
        return
    tokens = f"about {planned.input_tokens:,} tokens in, {planned.output_tokens:,} out"
    cost = dollars(None) if planned.cost is None else f"about {dollars(planned.cost)}"
    screen.line(f"Would ask {planned.judge} {plural(planned.questions, 'question')}: {tokens} · {cost}")
    if planned.more_may_follow:
        screen.line("More may follow, once the judge has answered those in `when` or `given`.")
    screen.line(("The tokens are estimated from the text's length, and leave out any reasoning.", "dim"))


def print_usage(screen: Screen, judge: str, usage: JudgeUsage) -> None:
    if not usage.questions:
        screen.line(f"There was nothing new to ask {judge}.")
        return
    spent = f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out · {dollars(usage.cost)}"
    failed = f" · {usage.failed:,} got no usable answer" if usage.failed else ""
    screen.line(f"Asked {judge} {plural(usage.questions, 'question')}: {spent}{failed}")
    if usage.stopped_by:
        screen.line((f"Stopped asking, since the judge can't be used: {usage.stopped_by}", "fail"))
