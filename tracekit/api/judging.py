"""Asking a judge the questions that grading has no kept answer to."""

from tracekit.api.project import Project
from tracekit.checks.judgements import Question
from tracekit.grading.answers import AnswerFile
from tracekit.grading.judging import Asked, Judge
from tracekit.grading.selection import Selection
from tracekit.grading.work import Marker
from tracekit.providers.client import Model


def ask_judge(project: Project, judge: str, selection: Selection, *, every_run: bool = False, jobs: int = 8) -> Asked:
    """Only the runs that the totals cover are paid for."""
    model, asked = Model.parse(judge), Asked()
    covered = [run for run, _ in project.grading(project.results(), selection, every_run=every_run).covered]
    graders, put = project.graders(judge), set[str]()
    # An answer can open further questions, such as those behind a judge in `when` or `given`.
    while graders.has_judge and not asked.stopped_by:
        graders.judgements.open_questions = gathered = list[Question]()
        marker = Marker(graders, None, [])
        for transcript in project.catalog.transcripts(covered, "Finding questions"):
            marker.grade(transcript)
        if not (questions := {question.key: question for question in gathered if question.key not in put}):
            break
        answers = AnswerFile(project.store, project.secrets())
        Judge(model, project.settings.prices, answers, asked).ask_all(list(questions.values()), jobs, project.progress)
        graders, put = project.graders(judge), put | questions.keys()
    return asked
