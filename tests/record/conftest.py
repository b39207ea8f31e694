"""A recording proxy for tests to send requests through."""

import asyncio
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from tracekit.record.launch import Launch
from tracekit.record.launcher import Launcher
from tracekit.record.proxy import outbound


@pytest.fixture
def recording(tk):
    """The real proxy on a real socket, but in a thread, which spares each test the start of a process."""

    @contextmanager
    def start(scenario="s", intercept=False, **upstreams):
        outbound.tls_context.cache_clear()
        outbound.outbound_proxy.cache_clear()
        proxy = SimpleNamespace(warnings=[])
        ready = threading.Event()
        project = tk.project
        project.warn = proxy.warnings.append

        async def serve():
            launcher = Launcher.for_recording(
                project, name=None, upstreams=upstreams, trial_counts={}, intercept=intercept
            )
            launch = Launch(scenario)
            stopped = asyncio.Event()
            loop = asyncio.get_running_loop()
            async with launcher.serving_launch(launch):
                proxy.variables = launcher.proxy.variables(launch)
                proxy.url = proxy.variables["TRACEKIT_URL"]
                proxy.stop = lambda: loop.call_soon_threadsafe(stopped.set)
                ready.set()
                await stopped.wait()

        thread = threading.Thread(target=asyncio.run, args=[serve()], daemon=True)
        thread.start()
        assert ready.wait(30)
        try:
            yield proxy
        finally:
            proxy.stop()
            thread.join(30)
        assert not thread.is_alive()

    return start
