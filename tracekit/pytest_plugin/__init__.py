"""The pytest plugin. pytest loads it in every project, so the rest of tracekit waits for a marked test."""

import os
import re
from collections.abc import Generator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from tracekit.public.blocks import Session
    from tracekit.pytest_plugin.marked import MarkedTests

_OUTER_PROXY = pytest.StashKey[str]()
_MARKED_TESTS: "pytest.StashKey[MarkedTests]" = pytest.StashKey()
_BLOCK = pytest.StashKey[tuple[ExitStack, "Session"]]()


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
    if url := os.environ.get("TRACEKIT_URL"):
        # An xdist worker inherits its controller's.
        own = early_config.stash[_OUTER_PROXY] = f"{re.sub(r'/cursor/[^/]+$', '', url)}/cursor/{os.getpid()}"
        os.environ.update(
            {name: own + value[len(url) :] for name, value in os.environ.items() if value.startswith(url)}
        )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "tracekit(scenario=None, trial=None): record, replay and grade this test.")


# After the hook that skips tests and before the one that sets up fixtures, which may make clients.
def pytest_runtest_setup(item: pytest.Item) -> None:
    marker, config = item.get_closest_marker("tracekit"), item.config
    scenario, trial = _label(item.nodeid, *(marker.args if marker else ()), **(marker.kwargs if marker else {}))
    if url := config.stash.get(_OUTER_PROXY, None):
        from tracekit.pytest_plugin.outer import move_cursor

        move_cursor(url, scenario, trial)
    elif marker:
        from tracekit.core.errors import TracekitError
        from tracekit.pytest_plugin.marked import MarkedTests

        block = ExitStack()
        try:
            if _MARKED_TESTS not in config.stash:
                config.stash[_MARKED_TESTS] = MarkedTests(config.getoption("--tracekit"))
            item.stash[_BLOCK] = block, block.enter_context(config.stash[_MARKED_TESTS].block(scenario, trial))
        except TracekitError as error:
            raise pytest.fail.Exception(f"tracekit: {error}", pytrace=False) from None


def _label(default: str, scenario: str | None = None, trial: int | None = None) -> tuple[str, int | None]:
    return scenario or default, trial


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None]:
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
        pytest.fail("\n".join(f"tracekit: {problem}" for problem in problems), pytrace=False)
    return None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item: pytest.Item) -> Generator[None]:
    try:
        return (yield)
    finally:
        if _BLOCK in item.stash:
            item.stash[_BLOCK][0].close()
            del item.stash[_BLOCK]


@pytest.fixture
def tracekit_facts(request: pytest.FixtureRequest) -> Any:
    """A function that adds facts to this test's run, as in `tracekit_facts(reward=1)`."""
    if url := request.config.stash.get(_OUTER_PROXY, None):
        from functools import partial

        from tracekit.pytest_plugin.outer import post_facts

        return partial(post_facts, url)
    if _BLOCK not in request.node.stash:
        pytest.fail("tracekit_facts is for tests marked with @pytest.mark.tracekit", pytrace=False)
    return request.node.stash[_BLOCK][1].add_facts
