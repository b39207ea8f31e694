"""The pytest plugin. pytest loads it in every project, so the rest of tracekit waits for a marked test."""

import os
import re
from collections.abc import Generator
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from tracekit.public.blocks import Session
    from tracekit.pytest_plugin.marked import MarkedTests

# This process's own URL at the proxy of the `tracekit record` or `replay` that started pytest, if one did.
_OUTER_PROXY = pytest.StashKey[str]()
_MARKED_TESTS: "pytest.StashKey[MarkedTests]" = pytest.StashKey()
# A marked test's recording or replay: the stack that ends it, and its session.
_BLOCK = pytest.StashKey[tuple[ExitStack, "Session"]]()
_SCENARIO = pytest.StashKey[str]()  # of a marked test
# A test's report carries its scenario, since only reports get from an xdist worker to the controller.
_REPORT_ATTRIBUTE = "tracekit_scenario"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--tracekit",
        choices=("replay", "record", "record-misses"),
        default="replay",
        help="What tests marked `tracekit` do: replay (the default), record afresh, or go live only on a miss.",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Under `tracekit record` or `replay`, give this process a label of its own before any client is made."""
    url = os.environ.get("TRACEKIT_URL")
    if not url:
        return
    # An xdist worker inherits its controller's cursor, which is replaced.
    without_cursor = re.sub(r"/cursor/[^/]+$", "", url)
    own_url = f"{without_cursor}/cursor/{os.getpid()}"
    early_config.stash[_OUTER_PROXY] = own_url
    for name, value in list(os.environ.items()):
        if value.startswith(url):
            os.environ[name] = own_url + value.removeprefix(url)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "tracekit(scenario=None, trial=None): record, replay and grade this test.")
    config.pluginmanager.register(_SuiteGate(), "tracekit-suite")


# This runs after the hook that skips tests, and before the one that sets up fixtures, which may make clients.
def pytest_runtest_setup(item: pytest.Item) -> None:
    marker = item.get_closest_marker("tracekit")
    scenario, trial = _marker_arguments(*marker.args, **marker.kwargs) if marker else _marker_arguments()
    scenario = scenario or item.nodeid
    url = item.config.stash.get(_OUTER_PROXY, None)
    if url:
        from tracekit.pytest_plugin.outer import move_cursor

        move_cursor(url, scenario, trial)
    elif marker:
        _begin_block(item, scenario, trial)


def _marker_arguments(scenario: str | None = None, trial: int | None = None) -> tuple[str | None, int | None]:
    """Read the marker's arguments, whether they were given by position or by name."""
    return scenario, trial


def _begin_block(item: pytest.Item, scenario: str, trial: int | None) -> None:
    from tracekit.core.errors import TracekitError
    from tracekit.pytest_plugin.marked import MarkedTests

    config = item.config
    block = ExitStack()
    try:
        if _MARKED_TESTS not in config.stash:
            config.stash[_MARKED_TESTS] = MarkedTests.load(config.getoption("--tracekit"))
        session = block.enter_context(config.stash[_MARKED_TESTS].block(scenario, trial))
    except TracekitError as error:
        raise pytest.fail.Exception(_message(str(error)), pytrace=False) from None
    item.stash[_BLOCK] = (block, session)
    item.stash[_SCENARIO] = scenario


def _message(problem: str) -> str:
    """Format a problem for pytest's output. It may quote a reply, so control characters are escaped."""
    from tracekit.core.text import printable

    return f"tracekit: {printable(problem)}"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None]:
    """End a marked test's block as soon as the test has run, and fail the test if its graders do."""
    if _BLOCK not in item.stash:
        return (yield)
    from tracekit.core.errors import TracekitError

    block, session = item.stash[_BLOCK]
    try:
        with block:
            yield
        problems = item.config.stash[_MARKED_TESTS].problems(session)
    except TracekitError as error:
        problems = [str(error)]
    if problems:
        pytest.fail("\n".join(map(_message, problems)), pytrace=False)
    return None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item: pytest.Item) -> Generator[None]:
    """End the block of a test that never ran, as when one of its fixtures failed."""
    try:
        return (yield)
    finally:
        if _BLOCK in item.stash:
            block, _ = item.stash[_BLOCK]
            block.close()
            del item.stash[_BLOCK]


@pytest.fixture
def tracekit_facts(request: pytest.FixtureRequest) -> Any:
    """A function that adds facts to this test's run, as in `tracekit_facts(reward=1)`."""
    url = request.config.stash.get(_OUTER_PROXY, None)
    if url:
        from tracekit.pytest_plugin.outer import post_facts

        return partial(post_facts, url)
    if _BLOCK not in request.node.stash:
        pytest.fail("tracekit_facts is for tests marked with @pytest.mark.tracekit", pytrace=False)
    _, session = request.node.stash[_BLOCK]
    return session.add_facts


class _SuiteGate:
    """The hooks that grade the store once the marked tests have passed."""

    def __init__(self) -> None:
        self._scenarios: set[str] = set()
        self._problems: list[str] = []

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if _SCENARIO in item.stash:
            setattr(report, _REPORT_ATTRIBUTE, item.stash[_SCENARIO])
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
        from tracekit.pytest_plugin.suite import suite_problems

        try:
            self._problems = list(suite_problems(self._scenarios))
        except TracekitError as error:
            self._problems = [str(error)]
        if self._problems:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if not self._problems:
            return
        terminalreporter.section(
            "tracekit: the tests passed, but the session fails as `tracekit grade` would", red=True
        )
        for problem in self._problems:
            terminalreporter.line(_message(problem))
