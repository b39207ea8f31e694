"""Finding the problems that fail `grade`, but that belong to no single test. They fail the pytest session.

Such a problem is a grader which matches no run, a `pass_if`, a stored trial that wasn't replayed, or a damaged store.
"""

from collections.abc import Iterator

from tracekit.project.project import Project
from tracekit.pytest_plugin.marked import run_problems


def suite_problems(scenarios: set[str]) -> Iterator[str]:
    """List what keeps `grade` from exiting with 0, leaving out the runs of scenarios that weren't tested."""
    project = Project()
    evaluator = project.evaluator()
    if not evaluator.graders.all:  # the tests only record and replay
        return
    grading = project.grade(evaluator=evaluator)
    # With no current run at all, as when the tests replay stale ones, the idle graders say so.
    yield from (objection.message for objection in grading.objections if objection.kind != "nothing-graded")
    for gate in grading.gates:
        if gate.scenario in scenarios and gate.verdict != "pass":
            yield f"{gate.scenario}: pass_if {gate.rule}: {gate.reason}"
    excused = grading.outvoted | grading.within_rate
    for result in grading.graded:
        run = result.run
        if run.scenario in scenarios and run.id not in excused:
            yield from (f"{grading.titles.of(run)} {run.short_id}: {problem}" for problem in run_problems(result))
