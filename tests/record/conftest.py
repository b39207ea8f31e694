import asyncio
import os
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from tracekit.providers.endpoints import resolve_upstreams
from tracekit.record.launch import Start
from tracekit.record.proxy import outbound
from tracekit.record.proxy.proxy import Proxy
from tracekit.record.recording import new_recorder


@pytest.fixture
def recording(tk):
    """The real proxy on a real socket, but in a thread, which spares each test the start of a process."""

    @contextmanager
    def start(scenario="s", intercept=False, **upstreams):
        outbound.trust.cache_clear(), outbound.outbound_proxy.cache_clear()
        project, proxy, ready = tk.project, SimpleNamespace(warnings=[]), threading.Event()
        project.warn = proxy.warnings.append

        async def serve():
            recorder, start, stopped = new_recorder(project, None, None, {}), Start(scenario), asyncio.Event()
            session = Proxy(resolve_upstreams(upstreams, os.environ), recorder, project.warn, intercept=intercept)
            async with session, session.standing(start, 300):
                proxy.variables, loop = session.variables(start), asyncio.get_running_loop()
                proxy.url, proxy.stop = proxy.variables["TRACEKIT_URL"], lambda: loop.call_soon_threadsafe(stopped.set)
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
