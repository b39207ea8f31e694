import gc
import signal
import socket

import pytest
from hypothesis import HealthCheck, settings

from tests.support.environment import isolate
from tests.support.upstream import Upstream
from tests.support.warm import WarmProcess
from tests.support.workspace import Workspace

isolate()
# A shell's background job ignores Ctrl-C, and the commands that the tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# As the command does. By default the collector takes a fifth of the time that importing the SDKs does.
gc.set_threshold(100_000, 20, 100)


def pytest_addoption(parser):
    parser.addoption("--cold", action="store_true", help="Start a new Python for every tracekit command.")


def pytest_configure(config):
    config.addinivalue_line("markers", "cold: start a new Python for each tracekit command, and don't fork a warm one")


def pytest_collection_finish():
    # What the tests have imported stays to the end, and each full collection would spend 0.4 s on it.
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True, scope="session")
def keep_imports_frozen():
    """To save time, the browser freezes and thaws all objects once. Here that would thaw the tests' imports too."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gc, "freeze", lambda: None)
        patch.setattr(gc, "unfreeze", lambda: None)
        yield


@pytest.fixture(scope="session")
def warm_process():
    process = WarmProcess()
    yield process
    process.close()


@pytest.fixture
def tk(request, tmp_path, monkeypatch, warm_process):
    monkeypatch.chdir(tmp_path)
    is_cold = request.config.getoption("cold") or request.node.get_closest_marker("cold")
    return Workspace(tmp_path, warm=None if is_cold else warm_process)


@pytest.fixture
def upstream(monkeypatch):
    """A model on loopback, which the providers' variables point to."""
    server = Upstream()
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    yield server
    server.close()


@pytest.fixture
def dead_url():
    """A loopback port of our own, on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"
