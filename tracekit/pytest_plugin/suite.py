"""Failing a pytest session on what `grade` fails on, and no single test shows.

That is a grader which matches no run, a `pass_if`, a stored trial that wasn't replayed, or a damaged store.
"""

from collections.abc import Generator, Iterator

import pytest

SCENARIO = pytest.StashKey[str]()  # of a marked test
# A test's report carries its scenario, since only reports get from an xdist worker to the controller.
_REPORT_ATTRIBUTE = "tracekit_scenario"


class SuiteGate:
    """The hooks that grade the store once the marked tests have passed."""

    def __init__(self) -> None:
        self._scenarios: set[str] = set()
        self._problems: list[str] = []

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if SCENARIO in item.stash:
            setattr(report, _REPORT_ATTRIBUTE, item.stash[SCENARIO])
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        scenario = getattr(report, _REPORT_ATTRIBUTE, None)
        if scenario and report.when == "call" and report.passed:
            self._scenarios.add(scenario)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        is_worker = hasattr(session.config, "workerinput")
        if is_worker or not self._scenarios or session.exitstatus != pytest.ExitCode.OK:
            return
        from tracekit.core.errors import TracekitError

        try:
            self._problems = list(_problems(self._scenarios))
        except TracekitError as error:
            self._problems = [str(error)]
        if self._problems:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if not self._problems:
            return
        from tracekit.core.text import printable

        terminalreporter.section(
            "tracekit: the tests passed, but the session fails as `tracekit grade` would", red=True
        )
        for problem in self._problems:
            terminalreporter.line(f"tracekit: {printable(problem)}")


def _problems(scenarios: set[str]) -> Iterator[str]:
    """List what keeps `grade` from exiting with 0, leaving out the runs of scenarios that weren't tested."""
    from tracekit.project.project import Project
    from tracekit.pytest_plugin.marked import problems_of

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
            yield from (f"{run.title} {run.short_id}: {problem}" for problem in problems_of(result))
