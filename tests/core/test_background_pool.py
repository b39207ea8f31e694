"""The pool of a program that has threads, such as the browser."""

import os
from concurrent.futures import ThreadPoolExecutor

from tracekit.core import workers


def test_long_work_goes_to_other_processes_from_any_thread_and_short_work_stays(monkeypatch):
    monkeypatch.setattr(workers, "_core_count", lambda: 2)

    def added_niceness(seconds):
        return {niceness - os.nice(0) for niceness in workers.background_pool(os.nice, [0, 0], seconds)}

    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(added_niceness, 0.1).result() == {0}
        assert min(thread.submit(added_niceness, 60).result()) > 0
